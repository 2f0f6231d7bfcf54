/* SPDX-License-Identifier: MIT */
#include "base/clock.h"
#include "endpoint.h"
#include "greeting.h"

#define refuse(...) msk_set_last_error(EINVAL, "cannot make a %s: " __VA_ARGS__)

int endpoint_check(const struct endpoint_ops *ops, const msk_trans_t *trans, bool listener)
{
	if (!trans)
		return refuse("the transport is NULL", ops->name);
	if (listener ? trans->server <= 0 : trans->server != MSK_CLIENT)
		return refuse("the transport is not a %s", ops->name,
			      listener ? "listener" : "client");
	if (LOAD_ACQUIRE(trans->state) != MSK_INIT)
		return refuse("the transport has been used already", ops->name);
	if (trans->sq_depth < MAX_SENDS + MAX_OPERATIONS)
		return refuse("sq_depth is %d, and must be at least %d", ops->name, trans->sq_depth,
			      MAX_SENDS + MAX_OPERATIONS);
	if (trans->rq_depth < MIN_RECEIVES)
		return refuse("rq_depth is %d, and must be at least %d", ops->name, trans->rq_depth,
			      MIN_RECEIVES);
	return 0;
}

int endpoint_refuse(const struct msk_endpoint *endpoint, const char *action)
{
	if (!endpoint)
		return msk_set_last_error(EINVAL, "cannot %s: the endpoint is NULL", action);
	return msk_set_last_error(EINVAL, "cannot %s: the endpoint is a %s", action,
				  endpoint->ops->name);
}

void endpoint_init(struct msk_endpoint *endpoint, const struct endpoint_ops *ops,
		   msk_trans_t *trans)
{
	pthread_condattr_t monotonic;

	endpoint->ops = ops;
	endpoint->trans = trans;
	msk_ref(trans);
	memory_init(&endpoint->memory, ops->access, ops->bounce_units);
	/* The second reference is that of being active. */
	endpoint->refs = 2;
	endpoint->active = 1;
	list_init(&endpoint->connections);
	light_init(&endpoint->lock);
	pthread_mutex_init(&endpoint->sleep, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&endpoint->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
}

static void endpoint_free(struct msk_endpoint *endpoint)
{
	memory_fini(&endpoint->memory);
	pthread_cond_destroy(&endpoint->changed);
	pthread_mutex_destroy(&endpoint->sleep);
	light_fini(&endpoint->lock);
	endpoint->ops->free(endpoint);
}

void endpoint_abandon(struct msk_endpoint *endpoint)
{
	msk_unref(endpoint->trans);
	endpoint_free(endpoint);
}

void endpoint_put(struct msk_endpoint *endpoint)
{
	if (atomic_fetch_sub(&endpoint->refs, 1) == 1)
		endpoint_free(endpoint);
}

bool endpoint_wait_drops_lock(struct msk_endpoint *endpoint, uint64_t deadline)
{
	struct timespec at = to_timespec(deadline);
	int state, err;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&endpoint->sleep);
	light_unlock(&endpoint->lock);
	err = deadline ? pthread_cond_timedwait(&endpoint->changed, &endpoint->sleep, &at)
		       : pthread_cond_wait(&endpoint->changed, &endpoint->sleep);
	pthread_mutex_unlock(&endpoint->sleep);
	pthread_setcancelstate(state, NULL);
	light_lock(&endpoint->lock);
	return !err;
}

void endpoint_wake(struct msk_endpoint *endpoint)
{
	pthread_mutex_lock(&endpoint->sleep);
	pthread_cond_broadcast(&endpoint->changed);
	pthread_mutex_unlock(&endpoint->sleep);
}

void endpoint_add_locked(struct msk_endpoint *endpoint, struct connection *connection)
{
	list_append(&endpoint->connections, &connection->node);
	endpoint->connection_count++;
	endpoint->active++;
	endpoint_get(endpoint);
}

void endpoint_remove(struct msk_endpoint *endpoint, struct connection *connection)
{
	light_lock(&endpoint->lock);
	list_remove(&connection->node);
	if (!--endpoint->connection_count)
		endpoint_wake(endpoint);
	light_unlock(&endpoint->lock);
}

/* The transport goes last, so that its gone callback tells the application that all is over. */
static void finish(struct msk_endpoint *endpoint)
{
	memory_clear(&endpoint->memory);
	msk_unref(endpoint->trans);
	light_lock(&endpoint->lock);
	endpoint->finished = true;
	endpoint_wake(endpoint);
	light_unlock(&endpoint->lock);
	endpoint_put(endpoint);
}

/* A listener may stop long before the destroy, which is therefore active while it is under way. */
void endpoint_deactivate(struct msk_endpoint *endpoint)
{
	bool last;

	light_lock(&endpoint->lock);
	last = !--endpoint->active && endpoint->destroying;
	light_unlock(&endpoint->lock);
	if (last)
		finish(endpoint);
}

/* All begin to close before any is waited for, so that stuck peers linger side by side. */
static void destroy_connections_drops_lock(struct msk_endpoint *endpoint)
{
	struct connection *connection;

	list_for_each(connection, &endpoint->connections, node)
		msk_disconnect(connection->trans);
	while (!list_empty(&endpoint->connections)) {
		msk_trans_t *trans =
			list_pop(&endpoint->connections, struct connection, node)->trans;

		msk_ref(trans);
		light_unlock(&endpoint->lock);
		msk_destroy_trans(&(msk_trans_t *){ trans });
		msk_unref(trans);
		light_lock(&endpoint->lock);
	}
}

/* Returns false if a destroy has begun already, as it may have for a callback. */
static bool stop(struct msk_endpoint *endpoint)
{
	bool first;

	light_lock(&endpoint->lock);
	first = !atomic_exchange(&endpoint->destroying, true);
	if (first) {
		endpoint->active++;
		endpoint->ops->stop(endpoint);
		destroy_connections_drops_lock(endpoint);
	}
	light_unlock(&endpoint->lock);
	return first;
}

/* Callbacks may read the pointer while this waits; if it does not wait, they may free it. */
static void destroy(struct msk_endpoint *endpoint, msk_endpoint_t **place, bool waits)
{
	if (!waits)
		*place = NULL;
	if (!stop(endpoint))
		return;
	msk_destroy_trans(&(msk_trans_t *){ endpoint->trans });
	endpoint_deactivate(endpoint);
	light_lock(&endpoint->lock);
	while (waits && !endpoint->finished)
		endpoint_wait_drops_lock(endpoint, 0);
	light_unlock(&endpoint->lock);
	if (waits)
		*place = NULL;
	endpoint_put(endpoint);
}

/*
 * With the last reference, this thread is the one that makes the gone callback and joins the
 * rest.
 */
PUBLIC void msk_endpoint_destroy(msk_endpoint_t **endpoint)
{
	struct msk_endpoint *doomed = endpoint ? *endpoint : NULL;
	msk_trans_t *trans;

	if (!doomed)
		return;
	trans = doomed->trans;
	msk_ref(trans);
	destroy(doomed, endpoint, endpoint_may_wait(doomed));
	msk_unref(trans);
}

PUBLIC int msk_endpoint_register(msk_endpoint_t *endpoint, void *addr, size_t size)
{
	if (!endpoint)
		return endpoint_refuse(NULL, "register memory");
	return memory_register(&endpoint->memory, addr, size);
}

PUBLIC int msk_endpoint_unregister(msk_endpoint_t *endpoint, void *addr)
{
	if (!endpoint)
		return endpoint_refuse(NULL, "unregister memory");
	return memory_unregister(&endpoint->memory, addr);
}
