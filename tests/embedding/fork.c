/* SPDX-License-Identifier: MIT */
/* A callback forks. Whatever the child goes on to do, the parent's traffic is the parent's. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "additions/steps.h"

#define MESSAGES 40
#define HAPPY 42

static _Atomic(pid_t) child;
static void (*child_does)(msk_trans_t *inherited);

/* The rest of exit() would flush the parent's output, and take its memory for leaked. */
static void exit_happy(void)
{
	_exit(HAPPY);
}

static void fork_here(msk_trans_t *t)
{
	pid_t pid = fork();

	if (pid) {
		child = pid;
		return;
	}
	/* If a test fails before it has reaped the child, that must not outlive the suite. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	atexit(exit_happy);
	if (child_does)
		child_does(t);
}

static void fork_in_hook(struct op *op)
{
	fork_here(op->via);
}

static void assert_child_is_happy(void)
{
	pid_t pid;
	int status;

	eventually(child);
	pid = atomic_exchange(&child, 0);
	if (!wait_for(waitpid(pid, &status, WNOHANG) == pid)) {
		kill(pid, SIGKILL);
		reap(pid);
		fail_msg("the child has gone on with its parent's work");
	}
	assert_int_equal(status, HAPPY << 8);
}

static struct pair fork_in_a_receive(void (*action)(msk_trans_t *inherited))
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8), *out = ops_new(p.client, 1, 8);

	child_does = action;
	in->hook = fork_in_hook;
	assert_ok(post_recv(in));
	await_rest();
	assert_ok(post_send(out));
	eventually(in->ok);
	return p;
}

static void assert_all_arrive(struct pair p)
{
	for (int i = 0; i < MESSAGES; i++)
		assert_works(p.client, p.server);
}

TEST(a_child_that_returns_from_the_callback_ends)
{
	struct pair p = fork_in_a_receive(NULL);

	assert_child_is_happy();
	assert_all_arrive(p);
}

static void carry_on_as_the_parent(msk_trans_t *inherited)
{
	msk_trans_attr_t attr = { .node = "", .port = "", .pd = inherited->pd };
	msk_data_t empty = { 0 };
	msk_trans_t *t;

	if (msk_post_send(inherited, &empty, NULL, NULL, NULL) != EINVAL ||
	    !strstr(msk_last_error(), "forked") || msk_wait_recv(inherited, &empty) != EINVAL ||
	    msk_init(&t, &attr) != EINVAL || msk_disconnect(inherited))
		_exit(1);
	msk_destroy_trans(&inherited);
}

TEST(a_child_cannot_use_the_transport_of_the_callback)
{
	struct pair p = fork_in_a_receive(carry_on_as_the_parent);

	assert_child_is_happy();
	assert_all_arrive(p);
}

static void fork_in_notice(msk_trans_t *t, void *arg)
{
	fork_here(t);
}

static void use_the_calls_for_layers(msk_trans_t *inherited)
{
	msk_ref(inherited);
	if (msk_set_timer(inherited, 0, fork_in_notice, NULL) != EINVAL || msk_clone(inherited) ||
	    msk_set_gone_callback(inherited, NULL, NULL) != EINVAL ||
	    msk_check_wait(inherited) != EINVAL || msk_abort(inherited, EIO, NULL))
		_exit(1);
	msk_unref(inherited);
}

TEST(a_timer_and_a_gone_callback_may_fork)
{
	struct pair p = pair_new(NULL), doomed = pair_on(p.listener, NULL);

	child_does = use_the_calls_for_layers;
	await_rest();
	assert_ok(msk_set_timer(p.server->t, 0, fork_in_notice, NULL));
	assert_child_is_happy();
	assert_ok(msk_set_gone_callback(doomed.server->t, fork_in_notice, NULL));
	doomed.server->t->destroy_on_disconnect = 1;
	assert_ok(msk_disconnect(doomed.server->t));
	assert_child_is_happy();
	assert_all_arrive(p);
}

static struct pair unfinished;
static struct end *resolved;

static void finish_the_parents_connections(msk_trans_t *inherited)
{
	if (msk_finalize_accept(unfinished.server->t) != EINVAL ||
	    msk_get_src_port(inherited) == 0 || !msk_get_src_addr(resolved->t) ||
	    msk_finalize_connect(resolved->t) != EINVAL ||
	    msk_set_option(inherited, MSK_OPT_KEEPALIVE_MS, 1) != EINVAL ||
	    msk_set_worker_cpus(inherited, &(int){ 0 }, 1) != EINVAL)
		_exit(1);
}

TEST(a_child_cannot_finish_or_change_its_parents_connections)
{
	struct end *listener = listen_with(NULL);
	struct pair late = { .listener = listener };

	unfinished = pair_begin(listener, NULL);
	late.client = resolved = dial(listener, NULL);
	fork_in_a_receive(finish_the_parents_connections);
	assert_child_is_happy();
	pair_finish(&unfinished);
	late.connecting = finalize_in_background(late.client);
	late.server = accept_child(listener);
	pair_finish(&late);
	assert_all_arrive(late);
}

ROLE(check_signal_mask, unused)
{
	sigset_t mask;

	return pthread_sigmask(SIG_SETMASK, NULL, &mask) || sigismember(&mask, SIGTERM) ? 1 : HAPPY;
}

static void execute(msk_trans_t *inherited)
{
	execl("/proc/self/exe", "embedding", "--child", "check_signal_mask", "", (char *)NULL);
	_exit(1);
}

TEST(a_child_that_executes_a_program_has_no_signal_blocked)
{
	struct pair p = fork_in_a_receive(execute);

	assert_child_is_happy();
	assert_all_arrive(p);
}

static const char *own_port;

static void wait_on_its_own_connection(msk_trans_t *inherited)
{
	msk_trans_attr_t attr = { .node = test_address(), .port = (char *)own_port };
	msk_trans_t *t;

	if (msk_init(&t, &attr) || msk_set_option(t, MSK_OPT_PROVIDER, MSK_PROVIDER_TCP) ||
	    msk_connect(t) || msk_finalize_connect(t) || msk_wait_recv(t, &(msk_data_t){ 0 }))
		_exit(1);
	msk_destroy_trans(&t);
}

TEST(a_child_may_wait_on_a_connection_of_its_own)
{
	struct end *listener = end_new(NULL, 1, "0"), *server;
	struct pair p;

#ifdef __SANITIZE_THREAD__
	skip_because("TSan cannot follow new threads after a fork");
#endif
	skip_if_emulated(NO_THREADS_AFTER_FORK);
	assert_ok(msk_set_option(listener->t, MSK_OPT_PROVIDER, MSK_PROVIDER_TCP));
	own_port = bind_listener(listener)->port;
	p = fork_in_a_receive(wait_on_its_own_connection);
	server = accept_child(listener);
	assert_ok(msk_finalize_accept(server->t));
	assert_all_arrive(p);
	assert_ok(msk_wait_send(server->t, &(msk_data_t){ 0 }));
	assert_child_is_happy();
}

static void fork_at_disconnect(struct end *end)
{
	fork_here(end->t);
}

static void fork_at_step(msk_trans_t *t, int err, void *arg)
{
	fork_here(t);
}

TEST(a_child_ends_after_the_callbacks_of_setting_up_and_of_the_end_too)
{
	struct end *listener = listen_with(NULL), *client = dial(listener, NULL), *server;

	child_does = NULL;
	client->on_disconnect = fork_at_disconnect;
	assert_ok(msk_start_finalize(client->t, fork_at_step, NULL));
	server = accept_child(listener);
	assert_ok(msk_finalize_accept(server->t));
	assert_child_is_happy();
	assert_works(client, server);
	destroy(server);
	assert_child_is_happy();
}

static void fork_at_request(msk_trans_t *listener, msk_trans_t *request, void *requests)
{
	if (request)
		fork_here(request);
	request_came(listener, request, requests);
}

/* In the child, the call that ran the callback fails, and so does every later one. */
static void run_loop(msk_loop_t *loop, pid_t parent)
{
	int err;

	assert_int_equal(poll(&(struct pollfd){ msk_loop_fd(loop), POLLIN, 0 }, 1, PATIENCE_MS), 1);
	err = msk_loop_run(loop);
	if (getpid() == parent)
		assert_ok(err);
	else if (err == ENOTSUP && msk_loop_run(loop) == err && msk_loop_destroy(&loop) == err)
		exit_happy();
	else
		_exit(1);
}

TEST(a_child_comes_out_of_the_loop_that_ran_the_callback)
{
	struct end *listener = end_new(NULL, 1, "0"), *client, *server;
	struct requests *requests = scratch(sizeof(*requests));
	msk_loop_t *loop = msk_loop_new(listener->t);
	pid_t parent = getpid();
	struct step *connected;
	struct op *in;

	child_does = NULL;
	assert_ok(msk_set_request_callback(listener->t, fork_at_request, requests));
	client = dial(bind_listener(listener), NULL);
	connected = start_finalize(client);
	while (!requests->count)
		run_loop(loop, parent);
	assert_child_is_happy();

	server = adopt(requests->children[0]);
	in = ops_new(server, 2, 8);
	in->hook = fork_in_hook;
	post_all(post_recv, in, 2);
	for (struct step *accepted = start_finalize(server); !accepted->calls;) {
		run_loop(loop, parent);
	}
	eventually(connected->calls);
	post_all(post_send, ops_new(client, 2, 8), 2);
	while (!in[1].ok)
		run_loop(loop, parent);
	assert_child_is_happy();
	destroy(server);
	destroy(listener);
	assert_ok(msk_loop_destroy(&loop));
}

static void count_warning(int bit, const char *line, void *count)
{
	*(int *)count += strstr(line, "RDMAV_FORK_SAFE") != NULL;
}

/* Whether libibverbs really keeps a registered @page from a child. */
static bool child_lacks(char *page)
{
	pid_t pid = fork();

	if (!pid)
		_exit(msync(page, 1, MS_ASYNC) != 0);
	return reap(pid);
}

ROLE(register_part_of_a_page, mode)
{
	msk_trans_attr_t attr = { .server = 1, .node = test_address(), .port = "0", .debug = 1 };
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = aligned_alloc(size, 2 * size);
	int warnings = 0;
	msk_trans_t *t;

	if (!strcmp(mode, "ibv_fork_init"))
		ibv_fork_init();
	else
		setenv(mode, "1", 1);
	msk_set_log_callback(count_warning, &warnings);
	if (msk_init(&t, &attr) || msk_bind_server(t) || !msk_reg_mr(t, pages, size, 0) || warnings)
		return 2;
	if (!msk_reg_mr(t, pages + size, 320, 0))
		return 3;
	_exit(warnings != child_lacks(pages + size));
}

TEST(a_region_that_would_take_other_memory_from_a_child_is_logged)
{
	static const char *const modes[] = { "RDMAV_FORK_SAFE", "IBV_FORK_SAFE", "ibv_fork_init",
					     "NONE_OF_THOSE" };

	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		assert_ok(reap(spawn("register_part_of_a_page", modes[i])));
}
