/* SPDX-License-Identifier: MIT */
/*
 * Deciding where each stand-in lies, and when it is set. All rests on two facts: an access is over
 * once a later message of the peer has come, and the peer cannot rely on new contents before we
 * have sent it a message.
 */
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

struct scheduler {
	struct plan *plan;
	struct script *script;
	enum side side;
	/* For each step, the first message from there on of our side, and of the peer, or the end.
	 */
	uint32_t *next_ours, *next_theirs;
	struct slot *slots; /* one for each region */
	struct slot_queue queues[SIZE_CLASSES];
};

static void index_messages(struct scheduler *s)
{
	uint32_t count = s->script->count;

	s->next_ours[count] = s->next_theirs[count] = count;
	for (uint32_t i = count; i--;) {
		const struct step *step = &s->script->steps[i];
		bool ours = step->event.from == s->side;

		s->next_ours[i] = is_message(step) && ours ? i : s->next_ours[i + 1];
		s->next_theirs[i] = is_message(step) && !ours ? i : s->next_theirs[i + 1];
	}
}

/* Return our first message before which the peer's access @index is known to be over. */
static uint32_t over_by(const struct scheduler *s, uint32_t index)
{
	const struct step *step = &s->script->steps[index];

	/* The player waits for a write that it checks. */
	if (step->event.type == EVENT_WRITE && !step->overwritten)
		return s->next_ours[index];
	return s->next_ours[s->next_theirs[index]];
}

/* What earlier accesses have done to the bytes of an access. */
struct overlap {
	uint32_t over_by; /* our first message before which all of them are over, or 0 if none */
	bool differs;
};

static uint8_t byte_at(const struct capture_event *access, uint64_t address)
{
	return address - access->address < access->stored ? access->data[address - access->address]
							  : 0;
}

/* Return the part of a region's table of bytes that belongs to @access. */
static uint32_t *entries_of(uint32_t *table, const struct region *region, const struct step *access)
{
	return table + (access->event.address - region->address - region->low);
}

/*
 * A write is checked before our next message, by which time later ones may have changed its bytes.
 * So go backwards, and keep for each byte the last write to it before that message.
 */
static void find_overwritten(struct scheduler *s, const struct region *region, uint32_t *table)
{
	struct step *steps = s->script->steps;

	for (uint32_t i = region->last_access; i != NONE; i = steps[i].previous_access) {
		const struct capture_event *write = &steps[i].event;
		uint32_t *last = entries_of(table, region, &steps[i]);

		script_pass(s->script, i);
		for (uint32_t at = 0; write->type == EVENT_WRITE && at < write->size; at++) {
			uint64_t address = write->address + at;

			if (!last[at] || s->next_ours[last[at]] != s->next_ours[i])
				last[at] = i;
			else if (byte_at(&steps[last[at]].event, address) !=
				 byte_at(write, address))
				steps[i].overwritten = true;
		}
	}
}

/* @users has, for each byte of the access @index, the latest access to it, or 0. */
static struct overlap take_bytes(struct scheduler *s, uint32_t index, uint32_t *users)
{
	struct step *steps = s->script->steps;
	const struct capture_event *access = &steps[index].event;
	struct overlap overlap = { 0 };

	for (uint32_t at = 0; at < access->size; at++) {
		uint64_t address = access->address + at;

		if (users[at]) {
			overlap.differs |= byte_at(&steps[users[at]].event, address) !=
					   byte_at(access, address);
			overlap.over_by = MAX(overlap.over_by, over_by(s, users[at]));
		}
		steps[index].opens |= !users[at];
		users[at] = index;
	}
	return overlap;
}

/*
 * A read needs its bytes put in place, and a write is better off with others there, to show that it
 * has come. But memory that has the right bytes already is left alone: the peer may be reading back
 * what it wrote, or may not be waiting for any message of ours.
 */
static void schedule_access(struct scheduler *s, uint32_t index, uint32_t *users)
{
	struct step *step = &s->script->steps[index];
	struct overlap overlap = take_bytes(s, index, users);

	script_pass(s->script, index);
	if (overlap.differs && overlap.over_by < index) {
		struct step *message = &s->script->steps[overlap.over_by];

		step->next_chore = message->first_chore;
		message->first_chore = index;
	} else if (overlap.differs && step->event.type == EVENT_READ) {
		plan_obstruct(s->plan, s->script, index,
			      "finds memory changed, but no messages show when that happened");
	}
}

/* Make a table with an entry for each byte. Only the pages that accesses reach take any memory. */
static uint32_t *new_table(const struct region *region)
{
	uint64_t size = region->high - region->low;

	return size < SIZE_MAX ? calloc((size_t)size, sizeof(uint32_t)) : NULL;
}

static int schedule_region(struct scheduler *s, const struct region *region)
{
	struct step *steps = s->script->steps;
	uint32_t *table;

	steps[region->first_access].opens = true;
	if (region->first_access == region->last_access)
		return 0;
	table = new_table(region);
	if (!table)
		return ENOMEM;
	find_overwritten(s, region, table);
	free(table);
	table = new_table(region);
	if (!table)
		return ENOMEM;
	for (uint32_t i = region->first_access; i != NONE; i = steps[i].next_access)
		schedule_access(s, i, entries_of(table, region, &steps[i]));
	free(table);
	return 0;
}

/* Round *@size up, and return the queue for slots of that size. */
static struct slot_queue *queue_for(struct scheduler *s, uint64_t *size)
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

static void place(struct scheduler *s, uint32_t index)
{
	struct plan *plan = s->plan;
	struct region *region = &plan->regions[index];
	uint64_t skew = (region->address + region->low) % ALIGNMENT;
	uint64_t size = skew + region->high - region->low;
	struct slot_queue *queue = queue_for(s, &size);
	struct slot *slot = &s->slots[index], *old = NULL;

	if (plan->arena_size >= ROOMY_ARENA)
		old = take_free_slot(queue, region->first_message);
	slot->offset = old ? old->offset : plan->arena_size;
	slot->free_from = s->next_ours[s->next_theirs[region->last_access]];
	enqueue(queue, slot);
	region->arena_offset = slot->offset + skew;
	plan->arena_size += old ? 0 : size;
	if (plan->arena_size > MAX_ARENA)
		plan_obstruct(plan, s->script, region->last_access,
			      "needs more than 64 GiB of memory to be registered at once");
}

static void place_all(struct scheduler *s)
{
	for (uint32_t step = 0; step < s->script->count; step++)
		for (uint32_t i = s->script->steps[step].first_opening; i != NONE;
		     i = s->plan->regions[i].next_opening)
			place(s, i);
}

static void list_openings(struct scheduler *s)
{
	for (uint32_t i = 0; i < s->plan->region_count; i++) {
		struct region *region = &s->plan->regions[i];
		struct step *message = &s->script->steps[region->first_message];

		if (region->owner != s->side)
			continue;
		region->next_opening = message->first_opening;
		message->first_opening = i;
	}
	for (uint32_t i = 0; i < s->script->count; i++) {
		const struct step *step = &s->script->steps[i];

		if (is_access(step) && step->event.from != s->side)
			*(step->event.type == EVENT_READ ? &s->plan->peer_reads
							 : &s->plan->peer_writes) = true;
	}
}

static int schedule(struct scheduler *s)
{
	int err = 0;

	index_messages(s);
	list_openings(s);
	place_all(s);
	for (uint32_t i = 0; !err && s->plan->arena_size <= MAX_ARENA && i < s->plan->region_count;
	     i++)
		if (s->plan->regions[i].owner == s->side)
			err = schedule_region(s, &s->plan->regions[i]);
	return err;
}

int plan_stand_ins(struct plan *plan, struct script *script, enum side side)
{
	struct scheduler s = { .plan = plan, .script = script, .side = side };
	int err = ENOMEM;

	s.next_ours = calloc(script->count + 1, sizeof(uint32_t));
	s.next_theirs = calloc(script->count + 1, sizeof(uint32_t));
	s.slots = calloc(plan->region_count + 1, sizeof(*s.slots));
	if (s.next_ours && s.next_theirs && s.slots)
		err = schedule(&s);
	free(s.next_ours);
	free(s.next_theirs);
	free(s.slots);
	return err;
}
