/* SPDX-License-Identifier: MIT */
/* The calls that connect and ask, as guests: cancelled, on a small stack, and when they fail. */
#include <pthread.h>

#include "additions/steps.h"
#include "network.h"

struct caller {
	int (*call)(msk_trans_t *t);
	struct end *end;
	_Atomic(pthread_t) thread;
	atomic_bool started;
	int result;
};

static void *make_call(void *arg)
{
	struct caller *caller = arg;

	caller->thread = pthread_self();
	caller->started = true;
	caller->result = caller->call(caller->end->t);
	return NULL;
}

static struct caller *call_in_thread(int (*call)(msk_trans_t *t), struct end *end,
				     const pthread_attr_t *attr)
{
	struct caller *caller = scratch(sizeof(*caller));
	pthread_t thread;

	caller->call = call;
	caller->end = end;
	assert_ok(pthread_create(&thread, attr, make_call, caller));
	eventually(caller->started);
	return caller;
}

static bool was_cancelled(struct caller *caller)
{
	void *result;

	assert_ok(pthread_join(caller->thread, &result));
	return result == PTHREAD_CANCELED;
}

/* The domain must still work, and the transport must be as after msk_disconnect(). */
static void assert_ended_by_cancel(struct caller *caller, struct end *listener)
{
	const msk_trans_attr_t attr = { .pd = msk_getpd(caller->end->t) };
	struct pair p;

	assert_true(was_cancelled(caller));
	assert_int_equal(msk_get_reason(caller->end->t, NULL), ECANCELED);
	p = pair_on(listener, &attr);
	assert_works(p.client, p.server);
	destroy(caller->end);
}

TEST(finalizing_a_client_can_be_cancelled)
{
	struct end *listener = listen_with(NULL), *client = dial(listener, NULL);
	struct op *in = ops_new(client, 1, 8);
	struct caller *caller;

	assert_ok(post_recv(in));
	caller = call_in_thread(msk_finalize_connect, client, NULL);
	accept_child(listener);
	assert_ok(pthread_cancel(caller->thread));
	assert_ended_by_cancel(caller, listener);
	assert_int_equal(in->failed, 1);
	assert_int_equal(client->disconnects, 0);
}

static _Atomic(pthread_t) doomed;

static int doomed_connect(msk_trans_t *t)
{
	doomed = pthread_self();
	return msk_connect(t);
}

static int doomed_accept(msk_trans_t *t)
{
	doomed = pthread_self();
	return msk_finalize_accept(t);
}

/* The CM thread logs an event before it acts on it, so the caller is still waiting then. */
static void cancel_at_event(int bit, const char *line, void *event)
{
	if (strstr(line, event))
		pthread_cancel(doomed);
}

TEST(resolving_and_accepting_can_be_cancelled)
{
	struct end *listener, *end;
	struct caller *caller;

	if (!on_verbs())
		skip_because("on tcp these two calls do not wait");
	listener = listen_with(NULL);
	end = end_new(&(msk_trans_attr_t){ .debug = MSK_DEBUG_SETUP }, 0, listener->port);
	msk_set_log_callback(cancel_at_event, "ADDR_RESOLVED");
	caller = call_in_thread(doomed_connect, end, NULL);
	assert_ended_by_cancel(caller, listener);

	end = pair_begin(listener, NULL).server;
	end->t->debug = MSK_DEBUG_SETUP;
	msk_set_log_callback(cancel_at_event, "ESTABLISHED");
	caller = call_in_thread(doomed_accept, end, NULL);
	assert_ended_by_cancel(caller, listener);
	msk_set_log_callback(NULL, NULL);
}

static int cancel_self_and_start(msk_trans_t *t)
{
	struct end *end = t->private_data;

	pthread_cancel(pthread_self());
	msk_get_src_port(t);
	return msk_start_finalize(t, step_ended, end->context);
}

static int cancel_self_and_connect(msk_trans_t *t)
{
	pthread_cancel(pthread_self());
	return msk_connect(t);
}

TEST(a_pending_cancel_ends_only_the_calls_that_block)
{
	struct end *listener = listen_with(NULL), *client = end_new(NULL, 0, listener->port);
	struct step *finalized = client->context = scratch(sizeof(*finalized));

	assert_true(was_cancelled(call_in_thread(cancel_self_and_connect, client, NULL)));
	assert_ok(msk_connect(client->t));
	assert_false(was_cancelled(call_in_thread(cancel_self_and_start, client, NULL)));
	assert_ok(msk_finalize_accept(accept_child(listener)->t));
	eventually(finalized->calls);
	assert_ok(finalized->err);
}

static int connect_and_ask(msk_trans_t *t)
{
	int err = msk_connect(t);

	return err ?: msk_get_src_port(t) ? msk_finalize_connect(t) : -1;
}

static void drop_line(int bit, const char *line, void *arg)
{
}

TEST(connecting_needs_little_stack)
{
	msk_trans_attr_t attr = { .privport = !geteuid(), .debug = MSK_DEBUG_EVENT };
	struct caller *caller;
	struct end *listener;
	pthread_attr_t small;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip_because("the sanitizers need stack of their own");
#endif
	need_two_addresses();
	attr.node = name_for(test_address(), second_address());
	listener = listen_with(
		&(msk_trans_attr_t){ .node = second_address(), .port = reserved_port() });
	assert_ok(pthread_attr_init(&small));
	if (pthread_attr_setstacksize(&small, 16 * KIB))
		skip_because("this system has no stacks that small");
	msk_set_log_callback(drop_line, NULL);
	caller = call_in_thread(connect_and_ask, end_new(&attr, 0, listener->port), &small);
	assert_false(
		was_cancelled(call_in_thread(msk_finalize_accept, accept_child(listener), &small)));
	assert_false(was_cancelled(caller));
	assert_ok(caller->result);

	attr.node = name_for("224.0.0.1", "224.0.0.2");
	caller = call_in_thread(connect_and_ask, end_new(&attr, 0, listener->port), &small);
	assert_false(was_cancelled(caller));
	assert_int_not_equal(caller->result, 0);
	msk_set_log_callback(NULL, NULL);
	pthread_attr_destroy(&small);
}

static void assert_failure(int result, int err, const char *part)
{
	assert_int_equal(result, err);
	if (!strstr(msk_last_error(), part))
		fail_msg("\"%s\" is not in \"%s\"", part, msk_last_error());
}

TEST(each_mistake_in_connecting_has_its_sentence)
{
	struct pair p = pair_new(NULL);
	struct end *fresh = end_new(NULL, 0, "65536");
	msk_loop_t *loop;

	assert_failure(msk_connect(NULL), EINVAL, "connect: the transport is NULL");
	assert_failure(msk_connect(p.listener->t), EINVAL, "is a listener, not a client");
	assert_failure(msk_connect(p.client->t), EINVAL, "connect: that has been done");
	assert_failure(msk_finalize_connect(p.client->t), EINVAL, "finalize: that has been done");
	assert_failure(msk_finalize_accept(p.client->t), EINVAL, "is a client, not a listener's");
	assert_failure(msk_finalize_connect(fresh->t), EINVAL, "not resolved yet");
	assert_failure(msk_start_connect(fresh->t, NULL, NULL), EINVAL, "the callback is NULL");
	assert_failure(msk_start_finalize(p.listener->t, step_ended, NULL), EINVAL, "a listener");
	assert_failure(msk_connect(fresh->t), EINVAL, "a port is a number up to 65535");
	assert_failure(msk_finalize_connect(fresh->t), EINVAL, "has failed or been closed");

	fresh = end_new(NULL, 0, p.listener->port);
	loop = msk_loop_new(fresh->t);
	assert_failure(msk_connect(fresh->t), ENOTSUP, "without threads");
	destroy(fresh);
	assert_ok(msk_loop_destroy(&loop));
}

TEST(each_mistake_in_asking_has_its_sentence)
{
	msk_trans_t *t = pair_new(NULL).client->t;
	uint32_t value;

	assert_failure(errno_of(msk_getpd(NULL)), EINVAL, "the domain");
	assert_failure(errno_of(msk_get_src_addr(NULL)), EINVAL, "the local address");
	assert_failure(errno_of(msk_get_dst_addr(NULL)), EINVAL, "the peer's address");
	assert_failure(msk_get_src_port(NULL), 0, "the local port");
	assert_failure(msk_get_dst_port(NULL), 0, "the peer's port");
	assert_failure((int)msk_get_capabilities(NULL), 0, "the capabilities");
	assert_failure(msk_get_reason(NULL, NULL), EINVAL, "the reason");
	assert_failure(msk_get_imm(t, NULL), EINVAL, "its place is NULL");
	assert_failure(msk_get_imm(t, &value), ENODATA, "the last receive had none");
	assert_failure(msk_get_counters(t, NULL, 0), EINVAL, "their place is NULL");
}
