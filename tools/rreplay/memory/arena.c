/* SPDX-License-Identifier: MIT */
/* Laying out the stand-ins in one arena, in which those of finished regions are used again. */
#include "plan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* Stand-ins are reused only in an arena of this size, to leave a slower peer some slack. */
#define ROOMY_ARENA (1 << 20)
#define MAX_ARENA (UINT64_C(1) << 36)
/* A stand-in keeps the alignment of the captured buffer, up to this. */
#define ALIGNMENT 64
/* Sizes are rounded up to one of this many steps for each power of two, so that they recur. */
#define STEPS_PER_DOUBLING 8
#define SIZE_CLASSES (64 * STEPS_PER_DOUBLING)
#define MAX_BUSY_SLOTS 256

/* A stand-in's place, and the step from which it is free again. */
struct slot {
	uint64_t offset;
	uint32_t free_from;
	struct slot *next;
};

struct slot_queue {
	struct slot *oldest, *newest;
};

struct layout {
	struct plan *plan;
	const struct script *script;
	struct slot *slots; /* one for each region */
	struct slot_queue queues[SIZE_CLASSES];
};

/* Round *@size up, and return the queue for slots of that size. */
static struct slot_queue *queue_for(struct layout *s, uint64_t *size)
{
	unsigned int power = 63 - __builtin_clzll(*size);
	uint64_t step = MAX((UINT64_C(1) << power) / STEPS_PER_DOUBLING, ALIGNMENT);

	*size = roundup(*size, step);
	power = 63 - __builtin_clzll(*size);
	return &s->queues[power * STEPS_PER_DOUBLING +
			  (*size * STEPS_PER_DOUBLING >> power) % STEPS_PER_DOUBLING];
}

static void enqueue(struct slot_queue *queue, struct slot *slot)
{
	slot->next = NULL;
	*(queue->oldest ? &queue->newest->next : &queue->oldest) = slot;
	queue->newest = slot;
}

/* A slot that is still busy goes to the back, or it would keep the others from being reused. */
static struct slot *take_free_slot(struct slot_queue *queue, uint32_t now)
{
	for (int tries = 0; queue->oldest && tries < MAX_BUSY_SLOTS; tries++) {
		struct slot *slot = queue->oldest;

		queue->oldest = slot->next;
		if (slot->free_from <= now)
			return slot;
		enqueue(queue, slot);
	}
	return NULL;
}

static void place(struct layout *s, uint32_t index)
{
	struct plan *plan = s->plan;
	struct region *region = &plan->regions[index];
	uint64_t skew = (region->address + region->low) % ALIGNMENT;
	uint64_t end =
		region->written ? MAX(region->high + GUARD_SIZE, region->capacity) : region->high;
	uint64_t size = skew + end - region->low;
	struct slot_queue *queue = queue_for(s, &size);
	struct slot *slot = &s->slots[index], *old = NULL;

	if (plan->arena_size >= ROOMY_ARENA)
		old = take_free_slot(queue, region->first_message);
	slot->offset = old ? old->offset : plan->arena_size;
	slot->free_from = region->free_from;
	enqueue(queue, slot);
	region->arena_offset = slot->offset + skew;
	plan->arena_size += old ? 0 : size;
	if (plan->arena_size > MAX_ARENA)
		plan_obstruct(plan, s->script, region->first_access,
			      "needs more than 64 GiB of memory to be registered at once");
}

int plan_arena(struct plan *plan, const struct script *script)
{
	struct layout s = { .plan = plan, .script = script };

	s.slots = calloc(plan->region_count + 1, sizeof(*s.slots));
	if (!s.slots)
		return ENOMEM;
	for (uint32_t step = 0; step < script->count; step++)
		for (uint32_t i = script->steps[step].first_opening; i != NONE;
		     i = plan->regions[i].next_opening)
			place(&s, i);
	free(s.slots);
	return 0;
}
