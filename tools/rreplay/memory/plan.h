/* SPDX-License-Identifier: MIT */
/*
 * The plan for replaying the reads and writes of a script, which are called its accesses.
 *
 * A captured access names a key and an address that meant something only in the captured run. The
 * memory's owner must have announced them, in a message or in its private data. Each such
 * announcement is a region here, and each place where a message has its key or its address is a
 * field. A replay puts live values in the fields that it sends, and takes them from those that it
 * receives. For each region of its own side it has a stand-in, which is part of one arena.
 *
 * The peer's accesses cannot be seen, so stand-ins are attended to just before each message that
 * our side sends, since the peer may act on that message at once. These steps' members say how:
 *
 *   first_field    the first of a message's fields
 *   region         the region of an access; next_access and previous_access link all to it
 *   first_opening  the first region that a message brings into use
 *   first_refill   the first access for which a stand-in must be set anew before this message,
 *                  the others following through next_refill
 */
#ifndef RREPLAY_PLAN_H
#define RREPLAY_PLAN_H

#include "../script.h"

/* This many bytes behind a stand-in show whether the peer has written more than the file has. */
#define GUARD_SIZE 16

struct field {
	uint32_t next, region;
	uint32_t offset;
	uint8_t size; /* 4 for a key, and 8 for an address */
	bool big_endian;
	bool announces; /* later accesses go by it; otherwise it only repeats the values */
};

struct region {
	enum side owner;
	uint32_t key;
	uint64_t address;
	uint64_t low, high; /* the accesses lie between these offsets from the address */
	uint32_t capacity; /* the size that seems to have been announced, or 0 */
	bool written;
	uint32_t first_message; /* the step that announces it first */
	uint32_t first_access, last_access;
	/* How often it has been announced, and how many accesses have begun at its very address. */
	uint32_t announcements, passes;
	/*
	 * For our side's regions: where the stand-in is, and the next that the same message opens.
	 */
	uint64_t arena_offset;
	uint32_t next_opening;
	uint32_t free_from; /* the step from which its stand-in may serve another region */
};

struct plan {
	struct region *regions;
	struct field *fields;
	uint32_t region_count, field_count;
	uint64_t arena_size;
	bool peer_reads, peer_writes;
	/* The step that cannot be replayed, or NONE, and a sentence that names it and says why. */
	uint32_t obstacle;
	char why[256];
};

/* Both return 0 or ENOMEM, and print nothing. The plan is of no use if it has an obstacle. */
/*
 * Find the regions and fields of @script. @plan must have no obstacle, and be all zeros otherwise.
 */
int plan_regions(struct plan *plan, struct script *script);
/* Then, lay out the stand-ins of @side's regions, and decide when to attend to each. */
int plan_stand_ins(struct plan *plan, struct script *script, enum side side);
/* arena.c has the first half of that. */
int plan_arena(struct plan *plan, const struct script *script);

/* Record that step @index cannot be replayed because of @why, unless an earlier one cannot. */
void plan_obstruct(struct plan *plan, const struct script *script, uint32_t index, const char *why);
/* Free @plan, remove its traces from @script, and leave it ready for plan_regions(). */
void plan_clear(struct plan *plan, struct script *script);

/*
 * Make room for one more item of @size bytes in @array, which has @count. Returns the array, or
 * NULL if out of memory, and then leaves it as it was.
 */
void *plan_grow(void *array, uint32_t count, size_t size);

#endif /* RREPLAY_PLAN_H */
