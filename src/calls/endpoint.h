/* SPDX-License-Identifier: MIT */
/* What clients and servers have in common: a transport, connections, memory, and their end. */
#ifndef VAHANA_CALLS_ENDPOINT_H
#define VAHANA_CALLS_ENDPOINT_H

#include "light.h"
#include "memory.h"

/* A connection has at most this many sends out, and a server as many reads and writes besides. */
#define MAX_SENDS 8
#define MAX_OPERATIONS 8

struct endpoint_ops {
	const char *name; /* "client" or "server" */
	int access; /* for the regions of payloads */
	unsigned int bounce_units;
	/*
	 * The endpoint is being destroyed, and its lock is held. From now on, or at the last
	 * callback of its transport, the role owes one endpoint_deactivate().
	 */
	void (*stop)(struct msk_endpoint *endpoint);
	void (*free)(struct msk_endpoint *endpoint);
};

struct msk_endpoint {
	const struct endpoint_ops *ops;
	msk_trans_t *trans; /* the application's, to which it has a reference while it is active */
	struct memory memory;
	atomic_uint refs; /* the application's, and one for each connection or waiting thread */

	/* This comes before the lock of a server's connection, and that before the memory's. */
	struct light_lock lock;
	atomic_bool destroying;
	struct list connections;
	unsigned int connection_count; /* includes those that only their requests keep */
	unsigned int active; /* its transport, and the connections that may yet call back */
	bool finished; /* the last callback has returned */

	/* A sleeper takes the mutex before it lets go of the lock, and so misses no change. */
	pthread_mutex_t sleep;
	pthread_cond_t changed;
};

/* An endpoint's view of a connection, to whose transport it has a reference. */
struct connection {
	struct list node;
	msk_trans_t *trans;
};

/* Check what both roles ask of the application's transport. */
int endpoint_check(const struct endpoint_ops *ops, const msk_trans_t *trans, bool listener);
/* @endpoint must be zeroed. */
void endpoint_init(struct msk_endpoint *endpoint, const struct endpoint_ops *ops,
		   msk_trans_t *trans);
/* Undo that, and free the endpoint. The application keeps its transport. */
void endpoint_abandon(struct msk_endpoint *endpoint);
/* Set the last error for a call that was given NULL or the other role, and return EINVAL. */
int endpoint_refuse(const struct msk_endpoint *endpoint, const char *action) COLD;

static inline void endpoint_get(struct msk_endpoint *endpoint)
{
	atomic_fetch_add(&endpoint->refs, 1);
}

void endpoint_put(struct msk_endpoint *endpoint);

/*
 * Return whether the caller may sleep for the endpoint. No callback may, even on other threads: it
 * would hold up its worker's connections, and the endpoint may be waiting for one of those.
 */
static inline bool endpoint_may_wait(const struct msk_endpoint *endpoint)
{
	return !msk_check_wait(NULL) && !msk_check_wait(endpoint->trans);
}

/* Sleep until woken, or until @deadline unless that is 0. Returns false at the deadline. */
bool endpoint_wait_drops_lock(struct msk_endpoint *endpoint, uint64_t deadline);
/* The caller holds the lock. */
void endpoint_wake(struct msk_endpoint *endpoint);

/* The connection is active, and has a reference. The endpoint must not be being destroyed. */
void endpoint_add_locked(struct msk_endpoint *endpoint, struct connection *connection);
/* A connection, or the endpoint's transport, has made its last callback. */
void endpoint_deactivate(struct msk_endpoint *endpoint);
/* The connection has no requests left either. Its reference stays until its memory goes. */
void endpoint_remove(struct msk_endpoint *endpoint, struct connection *connection);

#endif
