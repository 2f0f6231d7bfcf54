/* SPDX-License-Identifier: MIT */
/*
 * Deciding when each stand-in is set, and which writes can be checked. All rests on two facts: an
 * access is over once a later message of the peer has come, and the peer cannot rely on new
 * contents before we have sent it a message.
 */
#include "plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct scheduler {
	struct plan *plan;
	struct script *script;
	enum side side;
	/*
	 * For each step, the first message from there on of our side and of the peer, or the end.
	 */
	uint32_t *next_ours, *next_theirs;
};

/*
 * A region's memory, cut at both ends of each of its accesses. So an access has each piece either
 * whole or not at all, and the table's size does not depend on the number of bytes.
 */
struct pieces {
	uint64_t *starts; /* in order; the last is only the end of the one before */
	uint32_t *users; /* for each piece, an access to it, or 0 */
	size_t count;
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

static int by_value(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static int cut_into_pieces(struct pieces *p, const struct step *steps, const struct region *region)
{
	size_t ends = 0;

	for (uint32_t i = region->first_access; i != NONE; i = steps[i].next_access)
		ends += 2;
	*p = (struct pieces){ calloc(ends + 1, sizeof(*p->starts)),
			      calloc(ends + 1, sizeof(*p->users)), 0 };
	if (!p->starts || !p->users)
		return ENOMEM;
	ends = 0;
	for (uint32_t i = region->first_access; i != NONE; i = steps[i].next_access) {
		p->starts[ends++] = steps[i].event.address - region->address;
		p->starts[ends++] = steps[i].event.address - region->address + steps[i].event.size;
	}
	qsort(p->starts, ends, sizeof(*p->starts), by_value);
	for (size_t i = 0; i < ends; i++)
		if (!p->count || p->starts[i] != p->starts[p->count - 1])
			p->starts[p->count++] = p->starts[i];
	return 0;
}

/* Return the piece that begins @offset bytes into @access, which must be 0 or its size. */
static size_t piece_at(const struct pieces *p, const struct region *region,
		       const struct capture_event *access, uint32_t offset)
{
	uint64_t start = access->address - region->address + offset;
	const uint64_t *found = bsearch(&start, p->starts, p->count, sizeof(start), by_value);

	return (size_t)(found - p->starts);
}

/* Return whether two accesses that both have @piece differ there, as far as the file shows. */
static bool differ(const struct pieces *p, size_t piece, const struct region *region,
		   const struct capture_event *a, const struct capture_event *b)
{
	uint64_t in_a = region->address + p->starts[piece] - a->address;
	uint64_t in_b = region->address + p->starts[piece] - b->address;
	uint64_t size = p->starts[piece + 1] - p->starts[piece];

	return in_a + size > a->stored || in_b + size > b->stored ||
	       memcmp(a->data + in_a, b->data + in_b, (size_t)size) != 0;
}

/*
 * A write is checked before our next message, by which time later ones may have changed its bytes.
 * So go backwards, and keep for each piece the last write to it before that message.
 */
static void find_overwritten(struct scheduler *s, const struct region *region, struct pieces *p)
{
	struct step *steps = s->script->steps;

	for (uint32_t i = region->last_access; i != NONE; i = steps[i].previous_access) {
		const struct capture_event *write = &steps[i].event;
		size_t end =
			write->type == EVENT_WRITE ? piece_at(p, region, write, write->size) : 0;

		script_pass(s->script, i);
		for (size_t piece = piece_at(p, region, write, 0); piece < end; piece++) {
			uint32_t last = p->users[piece];

			if (!last || s->next_ours[last] != s->next_ours[i])
				p->users[piece] = i;
			else if (differ(p, piece, region, &steps[last].event, write))
				steps[i].overwritten = true;
		}
	}
	memset(p->users, 0, p->count * sizeof(*p->users));
}

/* Make the access @index the latest user of its pieces. */
static struct overlap take_pieces(struct scheduler *s, const struct region *region, uint32_t index,
				  struct pieces *p)
{
	struct step *steps = s->script->steps;
	const struct capture_event *access = &steps[index].event;
	size_t end = piece_at(p, region, access, access->size);
	struct overlap overlap = { 0 };

	for (size_t piece = piece_at(p, region, access, 0); piece < end; piece++) {
		uint32_t user = p->users[piece];

		if (user) {
			overlap.differs = overlap.differs ||
					  differ(p, piece, region, &steps[user].event, access);
			overlap.over_by = MAX(overlap.over_by, over_by(s, user));
		}
		steps[index].opens |= !user;
		p->users[piece] = index;
	}
	return overlap;
}

/*
 * A read needs its bytes put in place, and a write is better off with others there, to show that it
 * has come. But memory that has the right bytes already is left alone: the peer may be reading back
 * what it wrote, or may not be waiting for any message of ours.
 */
static void schedule_access(struct scheduler *s, uint32_t index, struct overlap overlap)
{
	struct step *step = &s->script->steps[index];

	step->repeats = !step->opens && !overlap.differs;
	step->primed = !overlap.over_by;
	if (overlap.differs && overlap.over_by < index) {
		struct step *message = &s->script->steps[overlap.over_by];

		step->primed = true;
		step->next_refill = message->first_refill;
		message->first_refill = index;
	} else if (overlap.differs && step->event.type == EVENT_READ) {
		plan_obstruct(s->plan, s->script, index,
			      "finds memory changed, but no messages show when that happened");
	}
}

static int schedule_region(struct scheduler *s, const struct region *region)
{
	struct step *steps = s->script->steps;
	struct pieces pieces;
	int err = cut_into_pieces(&pieces, steps, region);

	if (!err)
		find_overwritten(s, region, &pieces);
	for (uint32_t i = region->first_access; !err && i != NONE; i = steps[i].next_access) {
		script_pass(s->script, i);
		schedule_access(s, i, take_pieces(s, region, i, &pieces));
	}
	free(pieces.starts);
	free(pieces.users);
	return err;
}

static void list_openings(struct scheduler *s)
{
	for (uint32_t i = 0; i < s->plan->region_count; i++) {
		struct region *region = &s->plan->regions[i];
		struct step *message = &s->script->steps[region->first_message];

		if (region->owner != s->side)
			continue;
		region->free_from = s->next_ours[s->next_theirs[region->last_access]];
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
	for (uint32_t i = 0; !err && i < s->plan->region_count; i++)
		if (s->plan->regions[i].owner == s->side)
			err = schedule_region(s, &s->plan->regions[i]);
	return err ?: plan_arena(s->plan, s->script);
}

int plan_stand_ins(struct plan *plan, struct script *script, enum side side)
{
	struct scheduler s = { .plan = plan, .script = script, .side = side };
	int err = ENOMEM;

	s.next_ours = calloc(script->count + 1, sizeof(uint32_t));
	s.next_theirs = calloc(script->count + 1, sizeof(uint32_t));
	if (s.next_ours && s.next_theirs)
		err = schedule(&s);
	free(s.next_ours);
	free(s.next_theirs);
	return err;
}
