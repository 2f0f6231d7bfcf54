/* SPDX-License-Identifier: MIT */
/* Which connections move to shared memory, and what a program can tell of that. */
#include <fcntl.h>
#include <grp.h>
#include <linux/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "contract/harness.h"

#define NOBODY 65534

static void assert_path(struct pair p, enum msk_path path)
{
	long provider;

	assert_works(p.client, p.server);
	assert_works(p.server, p.client);
	assert_int_equal(path_of(p.client), path);
	assert_int_equal(path_of(p.server), path);
	assert_ok(msk_get_option(p.server->t, MSK_OPT_PROVIDER, &provider));
	assert_int_equal(provider, MSK_PROVIDER_TCP);
}

TEST(a_connection_within_the_host_leaves_its_socket_idle)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, MIB);
	socklen_t size = sizeof(struct tcp_info);
	struct tcp_info info = { 0 };

	assert_path(p, MSK_PATH_SHM);
	assert_ok(post_send(ops_new(p.client, 1, MIB)));
	assert_ok(msk_wait_recv(p.server->t, &in->d));
	assert_ok(getsockopt(socket_of(p.server), IPPROTO_TCP, TCP_INFO, &info, &size));
	skip_if_emulated("qemu-user gives only the first fields of TCP_INFO");
	assert_in_range(info.tcpi_bytes_received, 1, 200);
}

TEST(an_ipv6_listener_shares_memory_with_clients_of_both_versions)
{
	struct end *listener;

	if (access("/proc/net/if_inet6", F_OK))
		skip_because("the host has no IPv6");
	listener = listen_with(&(msk_trans_attr_t){ .node = "::" });
	assert_path(pair_on(listener, &(msk_trans_attr_t){ .node = "::1" }), MSK_PATH_SHM);
	assert_path(pair_on(listener, &(msk_trans_attr_t){ .node = "127.0.0.2" }), MSK_PATH_SHM);
}

static struct pair pair_with_one_side(bool server, enum msk_option option, long value)
{
	struct pair p = { .listener = listen_with(NULL) };

	p.client = dial(p.listener, NULL);
	assert_ok(msk_set_option(server ? p.listener->t : p.client->t, option, value));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(p.listener);
	pair_finish(&p);
	return p;
}

TEST(either_side_can_turn_it_off_and_so_does_crc)
{
	for (int server = 0; server < 2; server++) {
		assert_path(pair_with_one_side(server, MSK_OPT_SHM, 0), MSK_PATH_SOCKET);
		assert_path(pair_with_one_side(server, MSK_OPT_CRC, 1), MSK_PATH_SOCKET);
	}
}

/* Return the option's default with that variable, or -1 if it is refused. */
static long default_with(const char *text)
{
	msk_trans_attr_t attr = { .node = "", .port = "" };
	long value = -1;
	msk_trans_t *t;

	setenv("VAHANA_SHM", text, 1);
	if (!msk_init(&t, &attr))
		msk_get_option(t, MSK_OPT_SHM, &value);
	unsetenv("VAHANA_SHM");
	msk_destroy_trans(&t);
	return value;
}

TEST(the_environment_gives_the_default)
{
	assert_int_equal(default_with("0"), 0);
	assert_int_equal(default_with(" 0\r"), 0);
	assert_int_equal(default_with("1"), 1);
	assert_int_equal(default_with(""), 1);
	assert_int_equal(default_with("01"), -1);
	assert_int_equal(default_with("off"), -1);
	assert_non_null(strstr(msk_last_error(), "VAHANA_SHM is neither 0 nor 1, but \"off\""));
}

TEST(only_a_connection_has_a_path_and_it_cannot_be_set)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);

	assert_int_equal(path_of(p.listener), MSK_PATH_NONE);
	assert_int_equal(path_of(p.server), MSK_PATH_NONE);
	assert_int_equal(msk_set_option(p.server->t, MSK_OPT_PATH, MSK_PATH_SHM), EINVAL);
	assert_int_equal(msk_set_option(p.server->t, MSK_OPT_SHM, 2), EINVAL);
	pair_finish(&p);
	assert_int_equal(msk_set_option(p.server->t, MSK_OPT_SHM, 0), EBUSY);
}

TEST(the_ticket_is_no_part_of_the_private_data)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	struct op *data = ops_new(p.server, 1, MSK_MAX_ACCEPT_DATA);
	const void *got;
	size_t size;

	op_fill(data, 9);
	assert_ok(msk_set_private_data(p.server->t, data->d.data, MSK_MAX_ACCEPT_DATA));
	pair_finish(&p);
	assert_path(p, MSK_PATH_SHM);
	got = msk_get_private_data(p.client->t, &size);
	assert_int_equal(size, MSK_MAX_ACCEPT_DATA);
	assert_memory_equal(got, data->d.data, size);
}

/* A program that has only ever run on tcp may post its receives after its sends have succeeded. */
TEST(a_ring_takes_as_much_without_a_receive_as_a_socket_does)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 3, MIB), *in = ops_new(p.server, 3, MIB);

	op_fill(&out[2], 4);
	post_all(post_send, out, 3);
	eventually(count_ok(out, 3) == 3);
	destroy(p.client);
	post_all(post_recv, in, 3);
	eventually(count_ok(in, 3) == 3);
	assert_true(op_holds(&in[2], MIB, 4));
}

/* As another user if that can be done, it sends three messages and is killed. */
ROLE(doomed_client, port)
{
	msk_trans_attr_t attr = { .node = test_address(), .port = (char *)port };
	static uint8_t bytes[100000];
	msk_data_t data = { .data = bytes, .size = sizeof(bytes) };
	msk_trans_t *t;

	if (!geteuid() && !setgroups(0, NULL) && (setgid(NOBODY) || setuid(NOBODY)))
		return 1;
	if (msk_init(&t, &attr) || msk_connect(t) || msk_finalize_connect(t))
		return 2;
	data.mr = msk_reg_mr(t, bytes, sizeof(bytes), 0);
	for (bytes[0] = 0; bytes[0] < 3; bytes[0]++)
		if (msk_wait_send(t, &data))
			return 3;
	return raise(SIGKILL);
}

static bool file_has(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	bool found = false;
	char line[512];

	assert_non_null(file);
	while (!found && fgets(line, sizeof(line), file))
		found = strstr(line, text);
	fclose(file);
	return found;
}

TEST(another_user_who_is_killed_leaves_its_messages_and_nothing_else)
{
	struct end *listener = listen_with(NULL), *server;
	pid_t pid = spawn("doomed_client", listener->port);
	struct op *in;

	server = accept_child(listener);
	assert_true(file_has("/proc/net/unix", "@vahana-shm"));
	in = ops_new(server, 1, 100000);
	assert_ok(msk_finalize_accept(server->t));
	assert_int_equal(reap(pid), 128 + SIGKILL);
	assert_true(file_has("/proc/self/maps", "/memfd:vahana (deleted)"));
	for (int i = 0; i < 3; i++) {
		assert_ok(msk_wait_recv(server->t, &in->d));
		assert_int_equal(in->d.data[0], i);
	}
	eventually(server->disconnects);
	assert_int_equal(msk_get_reason(server->t, NULL), ECONNRESET);
	assert_int_equal(path_of(server), MSK_PATH_SHM);
	assert_false(file_has("/proc/self/maps", "/memfd:vahana"));
	assert_false(file_has("/proc/net/unix", "@vahana-shm"));
}

TEST(a_forked_child_has_none_of_the_memory)
{
	pid_t pid;

	skip_if_emulated("qemu-user ignores MADV_DONTFORK");
	assert_path(pair_new(NULL), MSK_PATH_SHM);
	await_rest();
	pid = fork();
	if (!pid)
		_exit(file_has("/proc/self/maps", "/memfd:vahana"));
	assert_int_equal(reap(pid), 0);
}

#define CANNOT_PREPARE 77

/* Return the path of a connection in a process that has been given this @handicap. */
ROLE(handicapped, handicap)
{
	if (!strcmp(handicap, "file size")) {
		if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, MIB }))
			return CANNOT_PREPARE;
	} else if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
		   mount("none", "/proc/sys/vm", "tmpfs", 0, NULL) ||
		   dprintf(creat("/proc/sys/vm/overcommit_memory", 0444), "2\n") < 0) {
		return CANNOT_PREPARE;
	}
	_exit(path_of(pair_new(NULL).client));
}

static void assert_stays_on_the_socket(const char *handicap)
{
	int result = reap(spawn("handicapped", handicap));

	if (result == CANNOT_PREPARE)
		skip_because("this process may not change its limits or its mounts");
	assert_int_equal(result, MSK_PATH_SOCKET);
}

TEST(a_limit_on_the_size_of_files_raises_no_signal)
{
	assert_stays_on_the_socket("file size");
}

/* The setting itself is the whole host's, so the process is only shown another value. */
TEST(strict_accounting_of_memory_keeps_connections_on_sockets)
{
	assert_stays_on_the_socket("accounting");
}

static void note_result(msk_trans_t *t, int err, void *result)
{
	*(int *)result = err;
}

static bool is_readable(msk_loop_t *loop, int ms)
{
	return poll(&(struct pollfd){ msk_loop_fd(loop), POLLIN, 0 }, 1, ms) == 1;
}

#define run_until(loop, condition)                           \
	while (!(condition)) {                               \
		assert_true(is_readable(loop, PATIENCE_MS)); \
		assert_ok(msk_loop_run(loop));               \
	}

TEST(a_loops_descriptor_tells_of_messages_and_of_room)
{
	struct end *listener = listen_with(NULL), *client = end_new(NULL, 0, listener->port),
		   *server;
	msk_loop_t *loop = msk_loop_new(client->t);
	int resolved = -1, finalized = -1;
	struct op *near, *far;
	struct job *receiving;

	assert_ok(msk_start_connect(client->t, note_result, &resolved));
	run_until(loop, !resolved);
	assert_ok(msk_start_finalize(client->t, note_result, &finalized));
	run_until(loop, socket_shows(socket_of(client), POLLOUT) && !is_readable(loop, 0));
	server = accept_child(listener);
	assert_ok(msk_finalize_accept(server->t));
	run_until(loop, !finalized && !is_readable(loop, 0));
	assert_int_equal(path_of(client), MSK_PATH_SHM);

	near = ops_new(client, 2, 16 * MIB);
	far = ops_new(server, 2, 16 * MIB);
	assert_ok(post_recv(&near[0]) || post_send(&far[0]));
	run_until(loop, near[0].ok);
	assert_ok(post_send(&near[1]));
	run_until(loop, !is_readable(loop, 0));
	receiving = job_start(run_wait_recv, &far[1]);
	run_until(loop, near[1].ok);
	assert_ok(job_result(receiving));
	destroy(client);
	assert_ok(msk_loop_destroy(&loop));
}
