/* SPDX-License-Identifier: MIT */
/* Tracing each access back to the sighting that announced its memory. */
#include "capture/span.h"
#include "sightings.h"

#include <errno.h>

/* An access is to one of this many latest sightings of its key. That allows for deep queues. */
#define LOOK_BACK 2048

struct tracer {
	struct plan *plan;
	struct script *script;
	struct sightings sightings;
};

#define for_each_older(s, t, newest)                                                \
	for (uint32_t index_ = (newest), left_ = LOOK_BACK;                         \
	     left_-- && index_ != NONE && ((s) = &(t)->sightings.items[index_], 1); \
	     index_ = (s)->older)

static int add_field(struct tracer *t, const struct sighting *s, struct field field)
{
	struct plan *plan = t->plan;
	struct step *step = &t->script->steps[s->step];
	struct field *grown = plan_grow(plan->fields, plan->field_count, sizeof(*grown));

	if (!grown)
		return ENOMEM;
	plan->fields = grown;
	field.region = s->region;
	field.next = step->first_field;
	step->first_field = plan->field_count;
	plan->fields[plan->field_count++] = field;
	return 0;
}

/* In a list of descriptors with one key, the nearest key may be the neighbour's, so take both. */
static int add_neighbouring_keys(struct tracer *t, const struct sighting *s)
{
	const struct capture_event *message = &t->script->steps[s->step].event;
	uint32_t at = s->address_at - MIN(s->address_at, DESCRIPTOR_GAP + KEY_SIZE);
	uint32_t end =
		MIN(s->address_at + ADDRESS_SIZE + DESCRIPTOR_GAP + KEY_SIZE, message->stored);
	bool after = s->key_at > s->address_at;
	int err = 0;

	for (; !err && at + KEY_SIZE <= end; at++) {
		bool other_side =
			after ? at + KEY_SIZE <= s->address_at : at >= s->address_at + ADDRESS_SIZE;

		if (other_side && get_integer(message->data + at, KEY_SIZE, s->key_big_endian) ==
					  t->plan->regions[s->region].key)
			err = add_field(t, s,
					(struct field){ .offset = at,
							.size = KEY_SIZE,
							.big_endian = s->key_big_endian });
	}
	return err;
}

static int attach(struct tracer *t, struct sighting *s, uint32_t index, bool announces)
{
	struct region *region = &t->plan->regions[index];

	s->region = index;
	if (announces) {
		region->announcements++;
		region->first_message = MIN(region->first_message, s->step);
	}
	return add_field(t, s,
			 (struct field){ .offset = s->address_at,
					 .size = ADDRESS_SIZE,
					 .big_endian = s->address_big_endian,
					 .announces = announces }) ?:
	       add_field(t, s,
			 (struct field){ .offset = s->key_at,
					 .size = KEY_SIZE,
					 .big_endian = s->key_big_endian,
					 .announces = announces }) ?:
	       add_neighbouring_keys(t, s);
}

/* Return whether @a is a likelier announcement than @b, which has the same step and address. */
static bool is_likelier(const struct sighting *a, const struct sighting *b)
{
	bool a_agrees = a->address_big_endian == a->key_big_endian;
	bool b_agrees = b->address_big_endian == b->key_big_endian;

	if ((a->region != NONE) != (b->region != NONE))
		return a->region != NONE;
	return a_agrees != b_agrees ? a_agrees : a->gap <= b->gap;
}

/*
 * An access usually begins at an announced address. Otherwise it is to the nearest address below
 * its own. A large transfer is split, though, and a later part may begin where some buffer of long
 * ago did: so to go on with a newer region counts before the address of one that has been used.
 */
static struct sighting *find_announcement(struct tracer *t, const struct used_key *key,
					  uint64_t address)
{
	struct sighting *s, *best = NULL, *continued = NULL;

	for_each_older(s, t, key->newest) {
		if (best && best->address == address && s->step != best->step)
			break;
		if (s->echo || !sighting_covers(s, address))
			continue;
		if (!continued && s->region != NONE &&
		    address - s->address <= t->plan->regions[s->region].high)
			continued = s;
		if (!best || s->address > best->address ||
		    (s->address == best->address && s->step == best->step && is_likelier(s, best)))
			best = s;
	}
	if (best && best->address == address && best->region == NONE)
		return best;
	return continued && best && continued->step > best->step ? continued : best;
}

static int new_region(struct tracer *t, const struct used_key *key, uint64_t address,
		      uint32_t *index)
{
	struct plan *plan = t->plan;
	struct region *grown = plan_grow(plan->regions, plan->region_count, sizeof(*grown));

	if (!grown)
		return ENOMEM;
	plan->regions = grown;
	*index = plan->region_count++;
	plan->regions[*index] = (struct region){ .owner = key->owner,
						 .key = key->key,
						 .address = address,
						 .low = UINT64_MAX,
						 .first_message = NONE,
						 .first_access = NONE,
						 .last_access = NONE,
						 .next_opening = NONE };
	return 0;
}

/* Return the latest sighting before @newer that has the same address and a region, or NULL. */
static struct sighting *find_predecessor(struct tracer *t, const struct sighting *newer)
{
	struct sighting *s;

	for_each_older(s, t, newer->older)
		if (s->address == newer->address && s->region != NONE && !s->echo)
			return s;
	return NULL;
}

/*
 * A buffer that is announced again is a new region, so that the old one's stand-in can be reused.
 * But a program may have several requests under way for one buffer. Then it is unknown which of
 * them an access serves, so they all must share a region.
 */
static int give_region(struct tracer *t, const struct used_key *key, struct sighting *chosen)
{
	struct sighting *s, *before = find_predecessor(t, chosen);
	const struct region *old = before ? &t->plan->regions[before->region] : NULL;
	uint32_t index = before ? before->region : NONE, step = chosen->step;
	int err = 0;

	if (!old || old->passes >= old->announcements || old->low)
		err = new_region(t, key, chosen->address, &index);
	err = err ?: attach(t, chosen, index, true);
	for_each_older(s, t, chosen->older) {
		if (err || (before && s->step <= before->step))
			break;
		if (s->address != chosen->address || s->echo || s->step == step ||
		    s->gap != chosen->gap || s->address_big_endian != chosen->address_big_endian)
			continue;
		err = attach(t, s, index, true);
		step = s->step;
	}
	return err;
}

static void add_access(struct tracer *t, uint32_t index, uint32_t region_index)
{
	struct region *region = &t->plan->regions[region_index];
	struct step *step = &t->script->steps[index];
	uint64_t offset = step->event.address - region->address;

	step->region = region_index;
	region->low = MIN(region->low, offset);
	region->high = MAX(region->high, offset + step->event.size);
	region->passes += !offset;
	if (region->first_access == NONE)
		region->first_access = index;
	else
		t->script->steps[region->last_access].next_access = index;
	step->previous_access = region->last_access;
	region->last_access = index;
}

static int trace(struct tracer *t, uint32_t index)
{
	const struct capture_event *access = &t->script->steps[index].event;
	const struct used_key *key = sightings_key(&t->sightings, !access->from, access->key);
	struct sighting *s = find_announcement(t, key, access->address);
	int err;

	if (!s) {
		plan_obstruct(t->plan, t->script, index,
			      key->mentioned ? "has an address that is in no message with its key"
					     : "has a key that no earlier message or private data "
					       "of the other side announces");
		return 0;
	}
	err = s->region == NONE ? give_region(t, key, s) : 0;
	if (!err)
		add_access(t, index, s->region);
	return err;
}

static bool overlaps_field(const struct tracer *t, const struct sighting *s)
{
	const struct field *field;

	for (uint32_t i = t->script->steps[s->step].first_field; i != NONE; i = field->next) {
		field = &t->plan->fields[i];
		if (s->address_at < field->offset + field->size &&
		    field->offset < s->address_at + ADDRESS_SIZE)
			return true;
	}
	return false;
}

/*
 * A reply may quote the request's descriptor, as NFS does, and a buffer may be announced once more
 * without being used. Those places need the live values too. They must have the original's form.
 */
static int attach_repetitions(struct tracer *t)
{
	int err = 0;

	for (uint32_t i = 0; !err && i < t->sightings.count; i++) {
		struct sighting *s = &t->sightings.items[i];
		const struct sighting *before = s->region == NONE && s->gap <= DESCRIPTOR_GAP
							? find_predecessor(t, s)
							: NULL;
		bool same_form =
			before && s->gap == before->gap &&
			s->address_big_endian == before->address_big_endian &&
			(s->key_at > s->address_at) == (before->key_at > before->address_at);

		if (before && (same_form || s->address > UINT32_MAX) && !overlaps_field(t, s))
			err = attach(t, s, before->region, false);
	}
	return err;
}

int plan_regions(struct plan *plan, struct script *script)
{
	struct tracer t = { plan, script, { 0 } };
	int err = sightings_init(&t.sightings, script);

	for (uint32_t i = 0; !err && i < MIN(script->count, plan->obstacle); i++) {
		script_pass(script, i);
		if (script->steps[i].event.type == EVENT_SEND)
			err = sightings_search(&t.sightings, script, i);
		else if (is_access(&script->steps[i]))
			err = trace(&t, i);
	}
	err = err ?: attach_repetitions(&t);
	sightings_free(&t.sightings);
	return err;
}
