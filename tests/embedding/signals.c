/* SPDX-License-Identifier: MIT */
/* A fault in a callback reaches the program's handler. */
#include <signal.h>

#include "contract/harness.h"

static sigjmp_buf recovery;

static void recover(int sig)
{
	siglongjmp(recovery, sig);
}

/* A signal that is raised while it is blocked stays pending. A real fault would kill. */
static void fault(struct op *op)
{
	int sig = *(int *)op->context;

	if (sigsetjmp(recovery, 1))
		op->result = sig;
	else
		raise(sig);
}

static bool handler_runs(struct pair p, int sig)
{
	struct op *in = ops_new(p.server, 1, 8);
	struct sigaction old;

	in->hook = fault;
	in->context = &sig;
	assert_ok(sigaction(sig, &(struct sigaction){ .sa_handler = recover }, &old));
	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	eventually(in->ok);
	assert_ok(sigaction(sig, &old, NULL));
	return in->result == sig;
}

TEST(the_signals_of_faults_reach_their_handlers)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT };
	struct pair p = pair_new(NULL);

	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		assert_true(handler_runs(p, faults[i]));
	assert_false(handler_runs(p, SIGUSR1));
}

TEST(sigabrt_is_left_to_a_program_that_blocks_it)
{
	sigset_t all, old;
	struct pair p;

	sigfillset(&all);
	assert_ok(pthread_sigmask(SIG_SETMASK, &all, &old));
	p = pair_new(NULL);
	assert_ok(pthread_sigmask(SIG_SETMASK, &old, NULL));
	assert_true(handler_runs(p, SIGSEGV));
	assert_false(handler_runs(p, SIGABRT));
}
