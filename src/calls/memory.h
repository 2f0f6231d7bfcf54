/* SPDX-License-Identifier: MIT */
/*
 * An endpoint's memory for RDMA. memory.c keeps the application's ranges registered in each domain
 * that has a connection, and piece.c cuts payloads into pieces that a device can reach.
 */
#ifndef VAHANA_CALLS_MEMORY_H
#define VAHANA_CALLS_MEMORY_H

#include "base/list.h"
#include "bounce.h"
#include "payload.h"

struct memory {
	int access; /* for all of its regions */
	unsigned int bounce_units; /* for each domain */

	/*
	 * Registering is slow, and traffic must not wait for it. So a change of the ranges or their
	 * regions holds the first lock throughout, and the second only to publish its result.
	 * Either is enough for reading those, and the second guards all the rest.
	 */
	pthread_mutex_t changes, lock;
	void *tree; /* of ranges, for tfind() */
	struct list ranges;
	struct list domains;
};

struct memory_domain {
	struct list node;
	struct msk_pd *pd;
	struct list users;
	bool bounce_opened;
	struct bounce bounce;
};

/* The memory of one call to msk_endpoint_register(). */
struct range {
	uintptr_t start;
	size_t size;
	struct list node;
	struct list regions;
	unsigned int pieces; /* that are moving */
};

/* A connection's hold on its endpoint's memory. The connection's lock guards it. */
struct memory_user {
	struct list node;
	struct memory *memory;
	struct memory_domain *domain; /* NULL unless it has joined */
	msk_trans_t *trans;
	unsigned int units; /* of the domain's bounce buffer, that it has */

	/* A small buffer of its own, so that it moves on even if others have all of that. */
	msk_pool_t *pool;
	msk_data_t *reserve;
	bool reserve_taken;
};

void memory_init(struct memory *memory, int access, unsigned int bounce_units);
/* Give up all that is registered. It must have no users. */
void memory_clear(struct memory *memory);
void memory_fini(struct memory *memory);

int memory_register(struct memory *memory, void *addr, size_t size);
int memory_unregister(struct memory *memory, void *addr);

/*
 * @user must be zeroed, and @trans must have a device. Leaving is harmless if joining has
 * failed.
 */
int memory_join(struct memory *memory, struct memory_user *user, msk_trans_t *trans);
void memory_leave(struct memory_user *user);

/* The caller holds memory.lock for these two. */

/* Find the range that has @addr, and its region in @user's domain. */
struct range *memory_find(const struct memory_user *user, const void *addr, struct ibv_mr **mr);
/* The bounce buffer is made when it is first needed, since many programs make only small calls. */
struct bounce *memory_bounce(const struct memory_user *user);

#endif
