/* SPDX-License-Identifier: MIT */
/* Making a client, its timer, and the calls with which the application starts and cancels. */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "client.h"

#define CLIENT_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
#define CLIENT_BOUNCE_UNITS 32

#define refuse(err, ...) msk_set_last_error(err, "cannot call: " __VA_ARGS__)

static void fill_sessions(struct client *client)
{
	struct channel *channel;

	list_for_each(channel, &client->endpoint.connections, connection.node) {
		channel->ops->fill(channel);
		channel_flush(channel);
	}
}

static void on_timer(msk_trans_t *trans, void *arg)
{
	struct client *client = arg;
	uint64_t now = now_ns();

	client_lock(client);
	if (now >= client->next_deadline)
		calls_expire(client, now);
	fill_sessions(client);
	client->timer_at = NEVER;
	client_wake_at(client, client->next_deadline);
	calls_deliver_drops_lock(client);
	client_dial_drops_lock(client, now);
	client_unlock(client);
}

static void on_last_timer(msk_trans_t *trans, void *arg)
{
	struct client *client = arg;

	client_lock(client);
	calls_deliver_drops_lock(client);
	client_unlock(client);
	endpoint_deactivate(&client->endpoint);
}

/* A timer that is due runs even if its transport is destroyed at once. */
static void client_stop(struct msk_endpoint *endpoint)
{
	calls_give_up_all(client_of(endpoint));
	endpoint_wake(endpoint);
	msk_set_timer(endpoint->trans, 0, on_last_timer, client_of(endpoint));
}

static void client_free(struct msk_endpoint *endpoint)
{
	call_table_free(client_of(endpoint));
	free(client_of(endpoint));
}

static const struct endpoint_ops client_ops = { "client", CLIENT_ACCESS, CLIENT_BOUNCE_UNITS,
						client_stop, client_free };

static int client_start(struct client *client)
{
	long nonblock = 0;
	int err;

	msk_get_option(client->endpoint.trans, MSK_OPT_NONBLOCK, &nonblock);
	client->nonblock = nonblock;
	list_init(&client->free);
	list_init(&client->waiting);
	list_init(&client->done);
	client->on_timer = on_timer;
	client->timer_at = NEVER;
	client->next_deadline = NEVER;
	if (!call_table_grow(client))
		return msk_set_last_error(ENOMEM, "cannot make a client: out of memory");
	client_lock(client);
	err = client_wake_at(client, 0);
	client_unlock(client);
	return err;
}

PUBLIC msk_endpoint_t *msk_client_new(msk_trans_t *trans)
{
	int err = endpoint_check(&client_ops, trans, false);
	struct client *client;

	if (err)
		return null_with_errno(err);
	client = calloc(1, sizeof(*client));
	if (!client)
		return null_with_errno(
			msk_set_last_error(ENOMEM, "cannot make a client: out of memory"));
	endpoint_init(&client->endpoint, &client_ops, trans);
	err = client_start(client);
	if (!err)
		return &client->endpoint;
	endpoint_abandon(&client->endpoint);
	return null_with_errno(err);
}

/* What the application has asked for. */
struct order {
	const struct iovec *request, *reply;
	int request_count, reply_count;
	int timeout_ms;
	msk_reply_callback_t callback;
	void *arg;
	size_t size, capacity;
	uint64_t deadline; /* 0 until it is known */
};

static int check_order(const msk_endpoint_t *endpoint, struct order *order)
{
	int err;

	if (unlikely(!endpoint || endpoint->ops != &client_ops))
		return endpoint_refuse(endpoint, "call");
	err = payload_measure(order->request, order->request_count, &order->size, "call")
		      ?: payload_measure(order->reply, order->reply_count, &order->capacity,
					 "call");
	if (unlikely(err))
		return err;
	if (unlikely(!order->callback))
		return refuse(EINVAL, "the callback is NULL");
	if (unlikely(order->size > MSK_CALL_MAX_SIZE))
		return refuse(E2BIG, "the request has %zu bytes, and may have %d", order->size,
			      MSK_CALL_MAX_SIZE);
	if (unlikely(order->timeout_ms < -1 || !order->timeout_ms))
		return refuse(order->timeout_ms ? EINVAL : EAGAIN,
			      "a timeout of %d ms leaves no time; -1 stands for no limit",
			      order->timeout_ms);
	return 0;
}

static uint64_t deadline_of(struct order *order)
{
	if (!order->deadline)
		order->deadline =
			order->timeout_ms < 0 ? NEVER : now_ns() + order->timeout_ms * MSEC;
	return order->deadline;
}

/* The caller has a reference, since the client may be destroyed meanwhile. */
static int await_room_drops_lock(struct client *client, struct order *order)
{
	uint64_t deadline = deadline_of(order);
	bool in_time = true;

	client->sleepers++;
	while (client->pending >= SLEEP_AT_CALLS && !client->endpoint.destroying && in_time)
		in_time = endpoint_wait_drops_lock(&client->endpoint,
						   deadline == NEVER ? 0 : deadline);
	client->sleepers--;
	return in_time ? 0
		       : refuse(EAGAIN, "%d calls were pending until the deadline", SLEEP_AT_CALLS);
}

static int call_new(struct client *client, const struct order *order, struct call **out)
{
	struct call *call;

	if (unlikely(client->endpoint.destroying))
		return refuse(ECANCELED, "the client is being destroyed");
	if (unlikely(client->pending == MAX_CALLS))
		return refuse(EAGAIN, "%d calls are pending", MAX_CALLS);
	if (unlikely(list_empty(&client->free)) && !call_table_grow(client))
		return refuse(ENOMEM, "out of memory");
	call = list_first(&client->free, struct call, node);
	if (!payload_keep(&call->request, order->request, order->request_count) ||
	    !payload_keep(&call->reply, order->reply, order->reply_count))
		return refuse(ENOMEM, "out of memory");
	call->id += MAX_CALLS;
	call->deadline = NEVER;
	call->callback = order->callback;
	call->arg = order->arg;
	call->size = order->size;
	call->capacity = min(order->capacity, MSK_CALL_MAX_SIZE);
	call->left = call->offered = call->grants = call->reply_size = 0;
	call->status = 0;
	client->pending++;
	*out = call;
	return 0;
}

/* The clock is read after the call has left, so that it adds nothing to the round trip. */
static int start_locked(struct client *client, struct order *order, uint64_t *id)
{
	struct call *call = NULL;
	int err = call_new(client, order, &call);

	if (unlikely(!call))
		return err;
	if (id)
		*id = call->id;
	call->state = CALL_WAITING;
	list_remove(&call->node);
	list_append(&client->waiting, &call->node);
	if (likely(client->current)) {
		session_send_calls(client->current);
		channel_flush(&client->current->channel);
	} else {
		client_wake_at(client, client->retry_at);
	}
	call_set_deadline(client, call, deadline_of(order));
	return 0;
}

static bool must_sleep(const struct client *client)
{
	return unlikely(client->pending >= SLEEP_AT_CALLS) && !client->nonblock &&
	       !client->endpoint.destroying && endpoint_may_wait(&client->endpoint);
}

static int start(struct client *client, struct order *order, uint64_t *id)
{
	bool sleeps;
	int err = 0;

	client_lock(client);
	sleeps = must_sleep(client);
	if (sleeps) {
		endpoint_get(&client->endpoint);
		err = await_room_drops_lock(client, order);
	}
	err = err ?: start_locked(client, order, id);
	client_unlock(client);
	if (sleeps)
		endpoint_put(&client->endpoint);
	return err;
}

PUBLIC int msk_call_start(msk_endpoint_t *client, const struct iovec *request, int request_count,
			  const struct iovec *reply, int reply_count, int timeout_ms,
			  msk_reply_callback_t callback, void *arg, uint64_t *id)
{
	struct order order = { .request = request,
			       .request_count = request_count,
			       .reply = reply,
			       .reply_count = reply_count,
			       .timeout_ms = timeout_ms,
			       .callback = callback,
			       .arg = arg };

	return check_order(client, &order) ?: start(client_of(client), &order, id);
}

/* A thread in msk_call(). */
struct caller {
	sem_t done;
	int err, status;
	size_t size;
	char sentence[320];
};

static void wake_caller(int err, int status, size_t size, void *arg)
{
	struct caller *caller = arg;

	caller->err = err;
	caller->status = status;
	caller->size = size;
	if (err)
		snprintf(caller->sentence, sizeof(caller->sentence), "%s", msk_last_error());
	sem_post(&caller->done);
}

/* The call writes to this thread's stack, so the thread must not be cancelled before its end. */
static int await_reply(struct caller *caller)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	while (sem_wait(&caller->done))
		;
	pthread_setcancelstate(state, NULL);
	return caller->err ? msk_set_last_error(caller->err, "%s", caller->sentence) : 0;
}

PUBLIC int msk_call(msk_endpoint_t *client, const struct iovec *request, int request_count,
		    const struct iovec *reply, int reply_count, int timeout_ms, int *status,
		    size_t *size)
{
	struct caller caller;
	int err = client ? msk_check_wait(client->trans) : 0;

	caller.status = 0;
	caller.size = 0;
	sem_init(&caller.done, 0, 0);
	if (!err)
		err = msk_call_start(client, request, request_count, reply, reply_count, timeout_ms,
				     wake_caller, &caller, NULL)
			      ?: await_reply(&caller);
	sem_destroy(&caller.done);
	if (status)
		*status = caller.status;
	if (size)
		*size = caller.size;
	return err;
}

PUBLIC int msk_call_cancel(msk_endpoint_t *client, uint64_t id)
{
	struct call *call;

	if (!client || client->ops != &client_ops)
		return endpoint_refuse(client, "cancel a call");
	client_lock(client_of(client));
	call = call_find(client_of(client), id);
	if (call)
		call_give_up(client_of(client), call, false);
	client_unlock(client_of(client));
	return call ? 0 : msk_set_last_error(ENOENT, "cannot cancel a call: it has ended already");
}
