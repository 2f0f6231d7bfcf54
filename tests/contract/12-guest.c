/* SPDX-License-Identifier: MIT */
/* Point 12: a good guest in the process. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "harness.h"

static void check_signals_blocked(const char *task, void *arg)
{
	const unsigned long long unblockable = 1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1);
	unsigned long long mask = task_field(task, "SigBlk:", 16) | unblockable;

	/* The signals of faults stay open, which tests/embedding/signals.c checks. */
	for (int sig = 1; sig < 32; sig++)
		if (sig != SIGSEGV && sig != SIGBUS && sig != SIGILL && sig != SIGFPE &&
		    sig != SIGTRAP && sig != SIGABRT && sig != SIGSYS)
			assert_true(mask >> (sig - 1) & 1);
}

TEST(p12_threads_are_named_and_block_signals)
{
	struct sigaction action;

	eventually(each_thread(NULL, NULL) == 0);
	listen_with(&(msk_trans_attr_t){ .worker_count = 3 });
	assert_int_equal(each_thread(check_signals_blocked, NULL), 4);
	assert_ok(sigaction(SIGPIPE, NULL, &action));
	assert_false(action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN);
	skip_if_emulated("the rest would count the emulator's own thread");
	assert_ok(reap(spawn("threads_before_init", "")));
}

TEST(p12_descriptors_close_on_exec)
{
	bool before[MAX_FD];
	int seen = 0;

	eventually(each_thread(NULL, NULL) == 0);
	for (int fd = 0; fd < MAX_FD; fd++)
		before[fd] = fcntl(fd, F_GETFD) >= 0;
	pair_new(&(msk_trans_attr_t){ .stats_prefix = "/tmp/vahana-stats-" });
	for (int fd = 0; fd < MAX_FD; fd++) {
		int flags = fcntl(fd, F_GETFD);

		if (flags < 0 || before[fd])
			continue;
		assert_true(flags & FD_CLOEXEC);
		seen++;
	}
	assert_true(seen > 0);
}

static void add_activity(const char *task, void *total)
{
	*(unsigned long long *)total += task_field(task, "voluntary_ctxt_switches:", 10) +
					task_field(task, "nonvoluntary_ctxt_switches:", 10);
	/* One that runs might never be switched out. */
	if (!task_field(task, "State:\tS", 0))
		*(unsigned long long *)total += (unsigned long long)random();
}

static bool all_stay_asleep(void)
{
	unsigned long long before = 0, after = 0;

	each_thread(add_activity, &before);
	/* A thread might wake itself by a timeout that the fake clock does not know of. */
	pass_real_time(400);
	each_thread(add_activity, &after);
	return before == after;
}

TEST(p12_idle_uses_no_cpu)
{
	struct pair p = pair_new(NULL), closed = pair_new(NULL);
	int tries = 0;

	assert_works(p.client, p.server);
	destroy(closed.client);
	/* On tcp, a message that has no receive is no reason to wake either. */
	if (!on_verbs())
		assert_ok(post_send(ops_new(p.client, 1, MIB)));
	await_rest();
	while (tries < 20 && !all_stay_asleep())
		tries++;
	assert_true(tries < 20);
}

static void live_and_die(void)
{
	const msk_trans_attr_t attr = { .destroy_on_disconnect = 1,
					.use_srq = 1,
					.worker_count = 2 };
	struct pair p = pair_on(listen_with(&attr), NULL);
	struct op *out = ops_new(p.client, 1, 8), *in = ops_new(p.server, 2, 8);

	post_all(post_recv, in, 2);
	assert_ok(post_send(out));
	eventually(in->ok);
	/* The server's engine is left to end on its own worker. */
	assert_ok(ops_dereg(in));
	destroy(p.listener);
	destroy(p.client);
	eventually(in[1].failed);
	assert_ok(ledger_close(NULL));
	eventually(each_thread(NULL, NULL) == 0);
}

TEST(p12_nothing_remains)
{
	int descriptors;
	size_t memory;

	/* rdma-core and the C library keep some things from their first use. */
	for (int i = 0; i < 3; i++)
		live_and_die();
	descriptors = count_descriptors();
	memory = heap_in_use();
	for (int i = 0; i < 20; i++)
		live_and_die();
	assert_int_equal(count_descriptors(), descriptors);
	/* Arenas and their caches blur this; LeakSanitizer gives the exact answer on the host. */
	assert_true(heap_in_use() < memory + 20 * KIB);
}

TEST(p12_exit_without_destroying)
{
	struct end *listener = listen_with(NULL), *server;
	pid_t peer = spawn("exit_in_the_midst", listener->port);
	struct op *in;

	server = accept_child(listener);
	in = ops_new(server, 1, 10);
	assert_ok(post_recv(in));
	assert_ok(msk_finalize_accept(server->t));
	assert_ok(reap(peer));
	eventually(server->disconnects);
	assert_int_equal(in->ok, 1);
}

TEST(p12_no_sigpipe)
{
	struct end *listener = listen_with(NULL), *server;
	pid_t peer = spawn("log_to_closed_pipe", listener->port);
	struct op *out;

	server = accept_child(listener);
	out = ops_new(server, 1, 100 * KIB);
	assert_ok(msk_finalize_accept(server->t));
	/* siw fails a handshake if a message arrives together with the answer. */
	if (on_iwarp_device())
		eventually(server->disconnects);
	while (!msk_wait_send(server->t, &out->d))
		;
	assert_ok(reap(peer));
}

static __attribute__((unused)) int bind_in_child(enum msk_provider provider)
{
	msk_trans_attr_t attr = { .node = test_address(), .port = "0", .server = 1 };
	msk_trans_t *t = NULL;
	int err = msk_init(&t, &attr) ?: msk_set_option(t, MSK_OPT_PROVIDER, provider);

	err = err ?: msk_bind_server(t);
	msk_destroy_trans(&t);
	return err;
}

static void forked_child(int hold, bool verbs)
{
	char byte;

	if (read(hold, &byte, 1) < 0)
		_exit(1);
#ifndef __SANITIZE_THREAD__ /* it cannot follow new threads after a fork */
	if (bind_in_child(MSK_PROVIDER_TCP) ||
	    (verbs && bind_in_child(MSK_PROVIDER_VERBS) != ENOTSUP))
		_exit(2);
#endif
	_exit(0);
}

/* The child holds copies of all the descriptors while the parent carries on, and closes. */
TEST(p12_fork)
{
	struct pair p = pair_new(NULL);
	struct end *late = dial(p.listener, NULL);
	bool verbs = on_verbs();
	int hold[2];
	pid_t child;

	skip_if_emulated(NO_THREADS_AFTER_FORK);
	assert_works(p.client, p.server);
	assert_ok(pipe(hold));
	child = fork();
	if (!child) {
		close(hold[1]);
		forked_child(hold[0], verbs);
	}
	close(hold[0]);
	assert_works(p.server, p.client);
	destroy(p.client);
	eventually(p.server->disconnects);
	destroy(p.listener);
	assert_int_equal(msk_finalize_connect(late->t), ECONNREFUSED);
	close(hold[1]);
	assert_ok(reap(child));
}
