/* SPDX-License-Identifier: MIT */
/*
 * A domain's regions, by key. As on a device, a key is checked each time that it is used. Whoever
 * touches registered memory holds the table's lock for reading meanwhile, so the memory of a region
 * that has been removed is left alone.
 */
#ifndef VAHANA_SOFT_KEYS_H
#define VAHANA_SOFT_KEYS_H

#include <pthread.h>
#include <sys/uio.h>
#include <infiniband/verbs.h>

#include "base/lock.h"

struct region {
	struct ibv_mr mr;
	int access;
	struct region *next;
};

struct keys {
	pthread_rwlock_t lock;
	struct region **buckets;
	uint32_t mask;
	uint32_t count;
};

enum reach {
	REACH_OK,
	REACH_NO_KEY,
	REACH_BOUNDS,
	REACH_ACCESS
};

int keys_init(struct keys *keys);
void keys_fini(struct keys *keys);
struct ibv_mr *keys_add(struct keys *keys, struct ibv_pd *pd, void *addr, size_t size, int access);
void keys_remove(struct keys *keys, struct ibv_mr *mr);

static inline void keys_hold(struct keys *keys)
{
	lock_note_taken(keys, RANK_KEYS);
	pthread_rwlock_rdlock(&keys->lock);
}

static inline void keys_release(struct keys *keys)
{
	lock_note_released(keys, RANK_KEYS);
	pthread_rwlock_unlock(&keys->lock);
}

/* The caller holds the table for these two. */
enum reach keys_check(const struct keys *keys, const struct ibv_sge *range, int access);
/*
 * Describe @size bytes from @offset of a scatter list in @iov, which has room for one entry for
 * each element. Returns how many it took, or -1 if one of the elements is out of reach.
 */
int keys_map(const struct keys *keys, const struct ibv_sge *sge, uint32_t offset, uint32_t size,
	     int access, struct iovec *iov);

#endif
