/* SPDX-License-Identifier: MIT */
/* Each breach of the rules for locks and phases must stop a test build, in a process of its own. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cmocka.h>

#include "core/conn.h"

/* A new transport with both of its locks taken, in the right order. */
static struct conn *locked_transport(void)
{
	msk_trans_attr_t attr = { .node = "", .port = "" };
	msk_trans_t *t;

	if (msk_init(&t, &attr))
		_exit(1);
	loop_lock(&conn_of(t)->engine->cm);
	conn_lock(conn_of(t));
	return conn_of(t);
}

/* Run @act on such a transport in a child, and return whether that aborts. */
static bool aborts(void (*act)(struct conn *conn))
{
	int status;
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (!pid) {
		/* The abort is expected, so it leaves neither a message nor a core file. */
		prctl(PR_SET_DUMPABLE, 0);
		close(STDERR_FILENO);
		alarm(60);
		/* cmocka's handler would have a child that crashes run the remaining cases. */
		signal(SIGSEGV, SIG_DFL);
		act(locked_transport());
		_exit(0);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
	return status;
}

static void keep_the_rules(struct conn *conn)
{
	struct lock leaf = { 0 };

	lock(&leaf);
	unlock(&leaf);
	conn_set_phase(conn, PHASE_RESOLVING);
	conn_set_phase(conn, PHASE_ENDED);
	loop_unlock(&conn->engine->cm);
	conn_set_phase(conn, PHASE_RELEASED);
	conn_unlock(conn);
	worker_before_blocking();
}

static void keeping_the_rules_is_allowed(void **state)
{
	assert_false(aborts(keep_the_rules));
}

/* Only make check in a release build gets this far without assertions. */
static void breach_aborts(void **state)
{
	if (!ASSERTIONS && !getenv("VAHANA_FLAVOUR")) {
		print_message(
			"# skipping: the library was configured without --enable-assertions\n");
		skip();
	}
	assert_true(aborts(*state));
}

static void taking_an_outer_lock_last_aborts(struct conn *conn)
{
	loop_unlock(&conn->engine->cm);
	loop_lock(&conn->engine->cm);
}

static void taking_two_locks_of_one_rank_aborts(struct conn *conn)
{
	lock(&(struct lock){ .rank = RANK_LINK });
}

static void taking_a_lock_twice_aborts(struct conn *conn)
{
	conn_lock(conn);
}

static void releasing_a_lock_that_is_not_held_aborts(struct conn *conn)
{
	conn_unlock(conn);
	conn_unlock(conn);
}

static void a_call_without_its_lock_aborts(struct conn *conn)
{
	conn_unlock(conn);
	conn_stop_posts(conn, MSK_CLOSING);
}

static void setting_up_without_the_cm_lock_aborts(struct conn *conn)
{
	loop_unlock(&conn->engine->cm);
	conn_set_phase(conn, PHASE_RESOLVING);
}

static void blocking_with_a_lock_aborts(struct conn *conn)
{
	conn_unlock(conn);
	worker_before_blocking();
}

static void skipping_a_phase_aborts(struct conn *conn)
{
	conn_set_phase(conn, PHASE_RUNNING);
}

static void going_back_a_phase_aborts(struct conn *conn)
{
	conn_set_phase(conn, PHASE_ENDED);
	conn_set_phase(conn, PHASE_FLUSHING);
}

#define BREACH(act) ((struct CMUnitTest){ #act, breach_aborts, NULL, NULL, act })

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeping_the_rules_is_allowed),
		BREACH(taking_an_outer_lock_last_aborts),
		BREACH(taking_two_locks_of_one_rank_aborts),
		BREACH(taking_a_lock_twice_aborts),
		BREACH(releasing_a_lock_that_is_not_held_aborts),
		BREACH(a_call_without_its_lock_aborts),
		BREACH(setting_up_without_the_cm_lock_aborts),
		BREACH(blocking_with_a_lock_aborts),
		BREACH(skipping_a_phase_aborts),
		BREACH(going_back_a_phase_aborts),
	};

	return cmocka_run_group_tests_name("assertions", tests, NULL, NULL) != 0;
}
