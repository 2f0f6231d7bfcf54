/* SPDX-License-Identifier: MIT */
/*
 * A domain's regions, by key. As on a device, a key is checked each time that it is used. Whoever
 * touches a region pins it meanwhile, and its removal waits for that. The table's own lock is held
 * only to look up, add or unlink, so registering and deregistering hold up no other traffic.
 */
#ifndef VAHANA_SOFT_KEYS_H
#define VAHANA_SOFT_KEYS_H

#include <sys/uio.h>

#include "base/table.h"
#include "provider/queue.h"
#include "trust.h"

struct region {
	struct ibv_mr mr;
	int access;
	struct table_node node;
	atomic_uint pins;
	struct trust trust;
	bool had_window; /* under the table's lock */
};

/* What a link remembers of a trusted region; see window.h. It starts zeroed. */
struct window {
	uint64_t start, length;
	uint64_t until; /* as in struct trust */
	uint32_t key;
	unsigned int removals; /* the table's count when it was opened */
};

/* It starts zeroed. */
struct keys {
	struct lock lock;
	struct cond unpinned;
	struct table table;
	atomic_uint removals; /* of regions that have had a window */
};

#define MAX_PINS (2 * QUEUE_MAX_SGE)

/* The regions that one thread has pinned, for one turn of reading or writing. */
struct pins {
	struct keys *keys;
	unsigned int count;
	uint64_t now; /* trust_clock() when the first of them was pinned */
	bool trusted; /* the CPU may touch all that keys_map() described last */
	struct region *doubted; /* the last one with a posted buffer that was left to the kernel */
	struct region *at[MAX_PINS];
};

enum reach {
	REACH_OK,
	REACH_NO_KEY,
	REACH_BOUNDS,
	REACH_ACCESS
};

void keys_fini(struct keys *keys);
/* The region gets *@key, or if that is NULL a random one. */
struct ibv_mr *keys_add(struct keys *keys, struct ibv_pd *pd, void *addr, size_t size, int access,
			const uint32_t *key);
/* Returns true if a receiver may still be copying through a window, until it next checks that. */
bool keys_remove(struct keys *keys, struct ibv_mr *mr);
/*
 * Move @window, unless that is NULL, to the region of @key. Returns false unless the region has
 * @access, and is trusted.
 */
bool keys_open_window(struct keys *keys, uint32_t key, int access, struct window *window);

/* Return whether another frame can be checked and mapped. */
static inline bool pins_have_room(const struct pins *pins)
{
	return pins->count <= MAX_PINS - QUEUE_MAX_SGE;
}

/* The kernel has copied all that was left to it, with the result @err. */
void pins_note_copy(struct pins *pins, int err);
void pins_release(struct pins *pins);

/* These two pin the regions that they find. */
enum reach keys_check(struct pins *pins, const struct ibv_sge *range, int access);
/*
 * Describe @size bytes from @offset of a scatter list in @iov, which has room for one entry for
 * each element. Returns how many it took, or -1 if one of the elements is out of reach.
 */
int keys_map(struct pins *pins, const struct ibv_sge *sge, uint32_t offset, uint32_t size,
	     int access, struct iovec *iov);

#endif
