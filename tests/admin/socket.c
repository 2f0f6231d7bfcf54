/* SPDX-License-Identifier: MIT */
/* The admin socket itself: where it is, who may use it, and what readers cannot do. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "reader.h"

#define NOBODY 65534

static int count_files(const char *directory)
{
	struct dirent **files;
	int count = scandir(directory, &files, NULL, NULL);

	for (int i = 0; i < count; i++)
		free(files[i]);
	if (count >= 0)
		free(files);
	return count - 2;
}

static char *path_in(const char *directory, const char *name)
{
	char *path = scratch(300);

	snprintf(path, 300, "%s/%s", directory, name);
	return path;
}

/* Return a socket that is bound to @path, and does not listen yet. */
static int bind_to_path(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = owned_descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	assert_ok(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

TEST(a_process_has_one_private_socket_and_leaves_nothing_behind)
{
	int descriptors = descriptors_at_rest();
	char *directory = admin_start(), *other = directory_new();
	struct stat file;

	assert_int_equal(count_files(directory), 1);
	assert_ok(stat(socket_path(directory, getpid()), &file));
	assert_int_equal(file.st_mode, S_IFSOCK | 0600);
	assert_int_equal(each_thread(NULL, NULL), 1);
	assert_ok(rmdir(other) ?: msk_set_admin(other));
	assert_true(count_files(directory) == 0 && count_files(other) == 1);
	assert_int_equal(report_of(other, 0)->row_count, 0);
	assert_ok(msk_set_admin(""));
	assert_true(count_files(other) == 0 && count_descriptors() == descriptors);
	eventually(each_thread(NULL, NULL) == 0);
}

TEST(a_directory_that_will_not_do_gives_the_cause)
{
	char *directory = directory_new(), name[100] = "", *deep;

	assert_int_equal(msk_set_admin(path_in(directory, "no/such")), ENOENT);
	assert_non_null(strstr(msk_last_error(), "no/such: No such file"));
	assert_int_equal(msk_set_admin("/dev/null"), ENOTDIR);
	deep = path_in(directory, memset(name, 'x', sizeof(name) - 1));
	assert_int_equal(msk_set_admin(deep), ENAMETOOLONG);
	assert_non_null(strstr(msk_last_error(), "may have 87"));
	rmdir(deep);
	eventually(each_thread(NULL, NULL) == 0);
}

TEST(stale_sockets_are_removed_and_nothing_else)
{
	char *directory = directory_new(), *own = path_in(directory, "");

	bind_to_path(path_in(directory, "vahana.1"));
	bind_to_path(path_in(directory, "vahana.2.7"));
	bind_to_path(path_in(directory, "another.3"));
	assert_ok(close(creat(path_in(directory, "vahana.4"), 0600)));
	/* This one is of a live process with the same ID, in another PID namespace. */
	assert_ok(listen(bind_to_path(socket_path(directory, getpid())), 1));
	assert_ok(msk_set_admin(directory));
	assert_int_equal(count_files(directory), 4);
	assert_ok(access(path_in(directory, "another.3"), F_OK));
	assert_ok(access(path_in(directory, "vahana.4"), F_OK));
	snprintf(own, 300, "%s.1", socket_path(directory, getpid()));
	assert_ok(close(connect_to_path(own)));
}

/* It gives 0 if it has a socket in @directory while it listens, and still has it afterwards. */
ROLE(listen_and_look, directory)
{
	msk_trans_attr_t attr = { .server = 1, .node = test_address(), .port = "0" };
	const char *path = socket_path(directory, getpid());
	msk_trans_t *t;

	if (msk_init(&t, &attr) || each_thread(NULL, NULL) || msk_bind_server(t) || chdir("/"))
		return 2;
	msk_destroy_trans(&t);
	return access(path, F_OK) != 0;
}

static int listen_in_child(const char *directory, const char *variable, const char *log)
{
	pid_t pid;

	setenv("VAHANA_ADMIN", variable, 1);
	setenv("VAHANA_LOG_FILE", log, 1);
	pid = spawn("listen_and_look", directory);
	unsetenv("VAHANA_ADMIN");
	unsetenv("VAHANA_LOG_FILE");
	return reap(pid);
}

TEST(the_variable_serves_a_socket_from_the_first_bind_until_the_exit)
{
	char *directory = directory_new(), *log = path_in(directory, "log"), text[300] = "";

	assert_int_equal(listen_in_child(directory, directory, log), 0);
	assert_int_equal(listen_in_child(directory, "", log), 1);
	assert_int_equal(count_files(directory), 0);
	assert_int_equal(listen_in_child(directory, "/dev/null/x", log), 1);
	assert_true(read(owned_descriptor(open(log, O_RDONLY)), text, sizeof(text) - 1) > 0);
	assert_non_null(strstr(text, "cannot serve an admin socket in /dev/null/x: Not a dir"));
}

ROLE(fork_and_die, directory)
{
	int lifeline[2];
	char byte;

	if (msk_set_admin(directory) || pipe(lifeline))
		return 1;
	if (fork())
		raise(SIGKILL);
	close(lifeline[1]);
	/* The pipe ends with the parent. The child must not keep that one's socket alive. */
	if (read(lifeline[0], &byte, 1) == 0)
		close(creat(socket_path(directory, 0), 0600));
	for (int i = 0; i < PATIENCE_MS && !access(socket_path(directory, 0), F_OK); i++)
		pass_real_time(1);
	_exit(0);
}

TEST(a_forked_child_does_not_keep_its_parents_socket)
{
	char *directory = directory_new();
	pid_t parent = spawn("fork_and_die", directory);

	assert_int_equal(reap(parent), 128 + SIGKILL);
	eventually(!access(socket_path(directory, 0), F_OK));
	assert_ok(access(socket_path(directory, parent), F_OK));
	assert_int_equal(connect_to_path(socket_path(directory, parent)), -1);
}

static int serve_in_child(const char *directory)
{
	msk_trans_attr_t attr = { .server = 1, .node = "127.0.0.1", .port = "0" };
	const struct report *report;
	msk_trans_t *t;

	if (msk_init(&t, &attr) || msk_set_providers(t, "tcp") || msk_bind_server(t))
		return 1;
	report = report_of(directory, 0);
	return report->row_count != 1 || report->totals.established || report->process.recordings;
}

TEST(a_forked_child_gets_a_socket_and_totals_of_its_own)
{
	char *directory;
	struct pair p;
	int status;
	pid_t pid;

#ifdef __SANITIZE_THREAD__
	skip_because("TSan cannot start a thread after a fork");
#endif
	skip_if_emulated(NO_THREADS_AFTER_FORK);
	directory = admin_start();
	p = pair_new(NULL);
	record(directory, (struct admin_request){ 0 });
	await_rest();
	pid = fork();
	if (!pid)
		_exit(serve_in_child(directory));
	assert_true(waitpid(pid, &status, 0) == pid && status == 0);
	assert_works(p.client, p.server);
	assert_true(report_of(directory, 0)->row_count == 3);
	assert_int_equal(report_of(directory, 0)->process.recordings, 1);
}

/* It gives 0 if it is served, 1 if it cannot connect, and 2 if it is turned away. */
ROLE(ask_as_nobody, path)
{
	const struct admin_request request = { .magic = ADMIN_MAGIC, .command = ADMIN_REPORT };
	struct admin_answer answer;
	int fd;

	if (setuid(NOBODY))
		_exit(3);
	fd = connect_to_path(path);
	send(fd, &request, sizeof(request), MSG_NOSIGNAL);
	_exit(fd < 0 ? 1 : read_answer(fd, &answer) ? 0 : 2);
}

TEST(another_user_is_turned_away_whatever_the_mode)
{
	char *directory = admin_start(), *path = socket_path(directory, getpid());
	int result;

	assert_ok(chmod(directory, 0755));
	result = geteuid() ? 3 : reap(spawn("ask_as_nobody", path));
	if (result == 3)
		skip_because("it needs to become another user");
	assert_int_equal(result, 1);
	assert_ok(chmod(path, 0666));
	assert_int_equal(reap(spawn("ask_as_nobody", path)), 2);
}

static int answer_to(const char *directory, struct admin_request request)
{
	struct admin_answer answer = { 0 };

	assert_true(read_answer(owned_descriptor(ask(directory, request)), &answer));
	assert_true(!answer.err == !*answer.sentence);
	return answer.err;
}

TEST(a_bad_request_gets_the_cause)
{
	char *directory = admin_start(), noise[500] = "GET / HTTP/1.0\r\n";
	int fd = owned_descriptor(connect_to_path(socket_path(directory, getpid())));
	struct admin_request request = { .command = ADMIN_RECORD, .ring_size = 1 };
	struct admin_answer answer = { 0 };

	assert_int_equal(write(fd, noise, sizeof(noise)), sizeof(noise));
	assert_true(read_answer(fd, &answer) && answer.err == EPROTO);
	assert_int_equal(answer_to(directory, (struct admin_request){ .command = 99 }), ENOTSUP);
	assert_int_equal(answer_to(directory, request), EINVAL);
	request.ring_size = ADMIN_MAX_RING + 1;
	assert_int_equal(answer_to(directory, request), EINVAL);
	request.ring_size = ADMIN_MIN_RING + 1;
	for (int i = 0; i < 4; i++)
		assert_ok(answer_to(directory, request));
	assert_int_equal(answer_to(directory, request), EBUSY);
}

static bool is_closed(int fd)
{
	return socket_shows(fd, POLLHUP);
}

TEST(silent_readers_keep_out_nobody_and_end_no_recording)
{
	char *directory = admin_start();
	struct recorder *recorder = record(directory, (struct admin_request){ 0 });
	struct pair p = pair_new(NULL);
	int silent[50];

	for (int i = 0; i < 50; i++) {
		silent[i] = connect_to_path(socket_path(directory, getpid()));
		assert_int_equal(write(silent[i], "V", 1), 1);
	}
	assert_works(p.client, p.server);
	assert_int_equal(report_of(directory, 0)->row_count, 3);
	assert_true(is_closed(silent[0]) && !is_closed(silent[49]));
	pass_time(31000);
	eventually(is_closed(silent[49]));
	assert_false(is_closed(recorder->fd));
	for (int i = 0; i < 50; i++)
		close(silent[i]);
}

TEST(a_reader_that_leaves_early_does_no_harm)
{
	char *directory = admin_start();
	struct admin_request request = { .ring_size = ADMIN_MIN_RING };
	struct pair p = pair_new(NULL);

	for (int i = 0; i < 20; i++) {
		request.command = i % 2 ? ADMIN_REPORT : ADMIN_RECORD;
		close(ask(directory, request));
		assert_works(p.client, p.server);
	}
	eventually(report_of(directory, 0)->process.recordings == 0);
}

ROLE(end_main_thread, directory)
{
	if (msk_set_admin(directory))
		return 1;
	pthread_exit(NULL);
}

TEST(the_socket_does_not_keep_alive_a_program_whose_threads_have_ended)
{
	char *directory = directory_new();

#ifdef __SANITIZE_THREAD__
	skip_because("TSan has a thread of its own");
#endif
	skip_if_emulated("qemu-user has threads of its own");
	assert_int_equal(reap(spawn("end_main_thread", directory)), 0);
	assert_int_equal(count_files(directory), 0);
}
