/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <sys/random.h>

#include "keys.h"

#define FIRST_BUCKETS 16

int keys_init(struct keys *keys)
{
	pthread_rwlockattr_t attr;

	keys->buckets = calloc(FIRST_BUCKETS, sizeof(struct region *));
	if (!keys->buckets)
		return ENOMEM;
	keys->mask = FIRST_BUCKETS - 1;
	/* Busy workers would otherwise keep a registration waiting for ever. */
	pthread_rwlockattr_init(&attr);
	pthread_rwlockattr_setkind_np(&attr, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(&keys->lock, &attr);
	pthread_rwlockattr_destroy(&attr);
	return 0;
}

void keys_fini(struct keys *keys)
{
	pthread_rwlock_destroy(&keys->lock);
	free(keys->buckets);
}

/* Keys are random, so their low bits are all the hash that is needed. */
static struct region **slot_of(const struct keys *keys, uint32_t key)
{
	struct region **slot = &keys->buckets[key & keys->mask];

	ASSERT(held_locks[RANK_KEYS] == keys);
	while (*slot && (*slot)->mr.lkey != key)
		slot = &(*slot)->next;
	return slot;
}

static void insert(struct keys *keys, struct region *region)
{
	region->next = NULL;
	*slot_of(keys, region->mr.lkey) = region;
}

/* If there is no memory for more buckets, the table works on with longer chains. */
static void grow(struct keys *keys)
{
	struct region **old = keys->buckets, *region;
	uint32_t count = keys->mask + 1;

	keys->buckets = calloc(2 * (size_t)count, sizeof(struct region *));
	if (!keys->buckets) {
		keys->buckets = old;
		return;
	}
	keys->mask = 2 * count - 1;
	for (uint32_t i = 0; i < count; i++) {
		while ((region = old[i])) {
			old[i] = region->next;
			insert(keys, region);
		}
	}
	free(old);
}

static int draw_key(const struct keys *keys, uint32_t *key)
{
	do {
		if (getrandom(key, sizeof(*key), 0) != sizeof(*key))
			return last_error();
	} while (!*key || *slot_of(keys, *key));
	return 0;
}

static void hold_for_writing(struct keys *keys)
{
	lock_note_taken(keys, RANK_KEYS);
	pthread_rwlock_wrlock(&keys->lock);
}

struct ibv_mr *keys_add(struct keys *keys, struct ibv_pd *pd, void *addr, size_t size, int access)
{
	struct region *region = malloc(sizeof(*region));
	uint32_t key;
	int err;

	if (!region)
		return null_with_errno(ENOMEM);
	hold_for_writing(keys);
	err = draw_key(keys, &key);
	if (!err) {
		region->mr = (struct ibv_mr){
			.pd = pd, .addr = addr, .length = size, .lkey = key, .rkey = key
		};
		region->access = access;
		insert(keys, region);
		if (++keys->count > keys->mask)
			grow(keys);
	}
	keys_release(keys);
	if (!err)
		return &region->mr;
	free(region);
	return null_with_errno(err);
}

void keys_remove(struct keys *keys, struct ibv_mr *mr)
{
	struct region *region = container_of(mr, struct region, mr);

	hold_for_writing(keys);
	*slot_of(keys, mr->lkey) = region->next;
	keys->count--;
	keys_release(keys);
	free(region);
}

enum reach keys_check(const struct keys *keys, const struct ibv_sge *range, int access)
{
	const struct region *region = *slot_of(keys, range->lkey);
	uint64_t offset;

	if (unlikely(!region))
		return REACH_NO_KEY;
	if (unlikely((region->access & access) != access))
		return REACH_ACCESS;
	offset = range->addr - (uintptr_t)region->mr.addr;
	if (unlikely(offset > region->mr.length || range->length > region->mr.length - offset))
		return REACH_BOUNDS;
	return REACH_OK;
}

int keys_map(const struct keys *keys, const struct ibv_sge *sge, uint32_t offset, uint32_t size,
	     int access, struct iovec *iov)
{
	int count = 0;

	for (; size; sge++) {
		uint32_t length;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		if (unlikely(keys_check(keys, sge, access) != REACH_OK))
			return -1;
		length = min(size, sge->length - offset);
		iov[count++] = (struct iovec){ (void *)(uintptr_t)(sge->addr + offset), length };
		size -= length;
		offset = 0;
	}
	return count;
}
