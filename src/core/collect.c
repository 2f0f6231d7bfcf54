/* SPDX-License-Identifier: MIT */
/*
 * Handing a wait to the worker and back costs many times what a card does. So the waiting thread
 * polls in the worker's place, and takes its own request off the done list. It never runs user
 * code: all else that it finds, and its own request if that has failed, is left to the worker.
 */
#include "collect.h"
#include "probes.h"
#include "retire.h"

/* The search for the request passes over this many messages at most. */
#define MAX_OVERTAKEN 64
/* The thread cannot be cancelled while it spins, so MSK_OPT_SPIN_US counts only up to here. */
#define MAX_SPIN_US 1000L

static __thread struct spin own_spin __attribute__((tls_model("initial-exec")));

/*
 * Return the place of the wait on the done list, if it is there and no callback must go first. A
 * receive follows all callbacks, since a program takes an answer to mean that its question has been
 * called back. Any other wait follows those of the send queue.
 */
static struct request **find_due(struct conn *conn, const struct post *post)
{
	struct request **place = &conn->link.done.head;
	enum op op = post->op;

	if (conn->calling & (op == OP_RECV ? CALLING_SENDS | CALLING_RECEIVES : CALLING_SENDS))
		return NULL;
	for (int left = op == OP_RECV ? 0 : MAX_OVERTAKEN; left && *place; left--) {
		if ((*place)->op != OP_RECV)
			break;
		place = &(*place)->next;
	}
	if (!*place || !request_calls(*place, post->callback, post->arg))
		return NULL;
	return (*place)->status ? NULL : place;
}

static void retire(struct conn *conn, struct request **place)
{
	struct request *req = unlink_done(conn, place);

	WRITE_ONCE(req->data->status, IBV_WC_SUCCESS);
	probe_completion(conn, &req->call);
	retire_success(conn, req);
	retire_slot(conn, req);
}

static bool take_own(struct conn *conn, const struct post *post)
{
	struct link *link = &conn->link;
	struct request **place;

	conn_lock(conn);
	place = conn->reason ? NULL : find_due(conn, post);
	if (place)
		retire(conn, place);
	/* This thread's poll has not told the worker of completions, or of room in the queue. */
	if (link->done.head || link->sq.unsent)
		link_schedule(link);
	unlock_lightly(&link->lock);
	return place;
}

static void poll_link(struct conn *conn)
{
	struct link *link = &conn->link;
	struct loop *poll = &link->worker->loop;

	if (!loop_try_lock_last(poll))
		return;
	if (conn_is_open(conn)) {
		link->polled_by_waiter = true;
		link->provider->ops.poll(link);
		link->polled_by_waiter = false;
	}
	unlock_lightly(&poll->lock);
}

static bool spin_again(const struct worker *worker)
{
	long limit_us = worker->pool->spin_us;

	if (unlikely(!own_spin.window))
		spin_init(&own_spin);
	cpu_relax();
	return spin_on(&own_spin, min(limit_us, MAX_SPIN_US));
}

/* A shared receive may complete on any connection, and only the worker logs and times. */
static bool may_collect(const struct conn *conn, enum op op)
{
	return conn->phase == PHASE_RUNNING && conn->link.provider->ops.poll &&
	       !(op == OP_RECV && conn->link.srq) && !(READ_ONCE(conn->pub.debug) & DEBUG_DELIVERY);
}

bool collect_wait(struct conn *conn, const struct post *post, const atomic_bool *done)
{
	struct link *link = &conn->link;
	unsigned int seen = READ_ONCE(link->runs) - 1;
	bool taken = false;

	if (!may_collect(conn, post->op))
		return false;
	for (;;) {
		poll_link(conn);
		if (seen != READ_ONCE(link->runs)) {
			seen = READ_ONCE(link->runs);
			taken = take_own(conn, post);
		}
		if (taken || *done)
			break;
		if (!spin_again(link->worker))
			return false;
	}
	spin_worked(&own_spin);
	worker_count_wait(link->worker);
	return taken;
}
