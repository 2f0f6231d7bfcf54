/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <sys/random.h>

#include "keys.h"

/* This bit of region.pins says that a thread is waiting to free the region. */
#define REMOVED (1U << 31)
/* Messages often take turns between a few regions, such as one for headers and one for data. */
#define RECENT_PINS 4
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

void keys_fini(struct keys *keys)
{
	table_reset(&keys->table);
}

static bool add_if_unused(struct keys *keys, struct region *region, uint32_t key)
{
	bool unused;

	region->mr.lkey = key;
	region->mr.rkey = key;
	lock(&keys->lock);
	unused = !table_find(&keys->table, key);
	if (unused)
		table_add(&keys->table, &region->node, key);
	unlock(&keys->lock);
	return unused;
}

static int add_with_random_key(struct keys *keys, struct region *region)
{
	uint32_t key;

	while (getrandom(&key, sizeof(key), 0) == sizeof(key))
		if (key && add_if_unused(keys, region, key))
			return 0;
	return last_error();
}

struct ibv_mr *keys_add(struct keys *keys, struct ibv_pd *pd, void *addr, size_t size, int access,
			const uint32_t *key)
{
	struct region *region = malloc(sizeof(*region));
	int err;

	if (!region)
		return null_with_errno(ENOMEM);
	*region = (struct region){ .mr = { .pd = pd, .addr = addr, .length = size },
				   .access = access };
	if (key)
		err = add_if_unused(keys, region, *key) ? 0 : EEXIST;
	else
		err = add_with_random_key(keys, region);
	if (!err)
		return &region->mr;
	free(region);
	return null_with_errno(err);
}

bool keys_remove(struct keys *keys, struct ibv_mr *mr)
{
	struct region *region = container_of(mr, struct region, mr);
	bool had_window;

	lock(&keys->lock);
	table_remove(&keys->table, &region->node);
	had_window = region->had_window;
	keys->removals += had_window;
	region->pins |= REMOVED;
	while (region->pins != REMOVED)
		cond_wait(&keys->unpinned, &keys->lock, NULL);
	unlock(&keys->lock);
	free(region);
	return had_window;
}

bool keys_open_window(struct keys *keys, uint32_t key, int access, struct window *window)
{
	uint64_t now = trust_clock();
	struct table_node *node;
	struct region *region;
	bool trusted;

	lock(&keys->lock);
	node = table_find(&keys->table, key);
	region = node ? container_of(node, struct region, node) : NULL;
	trusted = region && (region->access & access) == access && trust_holds(&region->trust, now);
	if (trusted && window) {
		region->had_window = true;
		*window = (struct window){ (uintptr_t)region->mr.addr, region->mr.length,
					   region->trust.until, key, keys->removals };
	}
	unlock(&keys->lock);
	return trusted;
}

static struct region *pin_new(struct pins *pins, uint32_t key)
{
	struct keys *keys = pins->keys;
	struct region *region = NULL;
	struct table_node *node;

	ASSERT(pins->count < MAX_PINS);
	if (!pins->count)
		pins->now = trust_clock();
	lock(&keys->lock);
	node = table_find(&keys->table, key);
	if (likely(node)) {
		region = container_of(node, struct region, node);
		region->pins++;
		pins->at[pins->count++] = region;
	}
	unlock(&keys->lock);
	return region;
}

static inline struct region *pin(struct pins *pins, uint32_t key)
{
	for (unsigned int back = 1; back <= min(pins->count, RECENT_PINS); back++)
		if (likely(pins->at[pins->count - back]->node.key == key))
			return pins->at[pins->count - back];
	return pin_new(pins, key);
}

void pins_note_copy(struct pins *pins, int err)
{
	struct region *doubted = pins->doubted;

	pins->doubted = NULL;
	if (!err && doubted)
		trust_confirm(&doubted->trust, &doubted->mr, doubted->access);
	for (unsigned int i = 0; unlikely(err == EFAULT) && i < pins->count; i++)
		trust_withdraw(&pins->at[i]->trust);
}

void pins_release(struct pins *pins)
{
	pins->doubted = NULL;
	while (pins->count) {
		if (likely(--pins->at[--pins->count]->pins != REMOVED))
			continue;
		lock(&pins->keys->lock);
		cond_broadcast(&pins->keys->unpinned);
		unlock(&pins->keys->lock);
	}
}

static inline enum reach reach(const struct region *region, const struct ibv_sge *range, int access)
{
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

enum reach keys_check(struct pins *pins, const struct ibv_sge *range, int access)
{
	return reach(pin(pins, range->lkey), range, access);
}

int keys_map(struct pins *pins, const struct ibv_sge *sge, uint32_t offset, uint32_t size,
	     int access, struct iovec *iov)
{
	/* The program cannot know when a peer reads or writes, and may be changing the mapping. */
	bool posted = !(access & REMOTE_ACCESS);
	int count = 0;

	pins->trusted = posted;
	for (; size; sge++) {
		struct region *region;
		uint32_t length;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		region = pin(pins, sge->lkey);
		if (unlikely(reach(region, sge, access) != REACH_OK))
			return -1;
		if (posted && unlikely(!trust_holds(&region->trust, pins->now))) {
			pins->trusted = false;
			pins->doubted = region;
		}
		length = min(size, sge->length - offset);
		iov[count++] = (struct iovec){ (void *)(uintptr_t)(sge->addr + offset), length };
		size -= length;
		offset = 0;
	}
	return count;
}
