/* SPDX-License-Identifier: MIT */
/* Tracing each access back to the sighting that announced its memory. */
#include "capture/span.h"
#include "sightings.h"

#include <errno.h>

/* How many addresses below that of an access are looked at: in all, and beyond the nearest. */
#define MAX_ADDRESSES 4096
#define MAX_RIVALS 16
/* A stand-in is not made larger than this for bytes that the file does not touch. */
#define MAX_CAPACITY (4 << 20)
#define VISITS_PER_RELEASE 256

struct tracer {
	struct plan *plan;
	struct script *script;
	struct sightings sightings;
	unsigned int visits;
};

/* Messages are visited in no order here, and each visit brings in some pages around it. */
static const struct capture_event *message_of(struct tracer *t, const struct sighting *s)
{
	if (++t->visits % VISITS_PER_RELEASE == 0)
		script_release(t->script);
	return &t->script->steps[s->step].event;
}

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
	const struct capture_event *message = message_of(t, s);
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

/* Return the likeliest sighting of @address in the latest message before @step that has one. */
static struct sighting *latest_at(struct tracer *t, const struct used_key *key, uint64_t address,
				  uint32_t step)
{
	struct sighting *s = sightings_before(&t->sightings, key, address, step);

	return s && s->address == address ? s : NULL;
}

/* Return whether an access at @address goes on with a region that is newer than @rival. */
static bool continues(const struct tracer *t, const struct sighting *s, uint64_t address,
		      const struct sighting *rival)
{
	return s && s->region != NONE && s->step > rival->step && address >= s->address &&
	       address - s->address <= t->plan->regions[s->region].high;
}

/*
 * An access usually begins at an announced address. Otherwise it is to the nearest address below
 * its own. A large transfer is split, though, and a later part may begin where some buffer of long
 * ago did: so to go on with a newer region counts before the address of one that has been used.
 */
static struct sighting *find_announcement(struct tracer *t, const struct used_key *key,
					  uint64_t address, uint32_t step)
{
	struct sighting *below = sightings_before(&t->sightings, key, address, NONE), *best = NULL;

	for (int left = MAX_ADDRESSES; below && left > 0; left--) {
		struct sighting *s = latest_at(t, key, below->address, step);

		if (best && continues(t, s, address, best))
			return s;
		if (!best && s && sighting_covers(s, address)) {
			if (s->address == address && s->region == NONE)
				return s;
			best = s;
			left = MAX_RIVALS;
		}
		below = sightings_before(&t->sightings, key, below->address, 0);
	}
	return best && continues(t, key->last_used, address, best) ? key->last_used : best;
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

static bool has_same_form(const struct sighting *a, const struct sighting *b)
{
	return a->gap == b->gap && a->address_big_endian == b->address_big_endian &&
	       (a->key_at > a->address_at) == (b->key_at > b->address_at);
}

/*
 * A buffer that is announced again is a new region, so that the old one's stand-in can be reused.
 * But a program may have several requests under way for one buffer. Then it is unknown which of
 * them an access serves, so they all must share a region.
 */
static int give_region(struct tracer *t, const struct used_key *key, struct sighting *chosen)
{
	struct sighting *before = chosen;
	const struct region *old;
	uint32_t index = NONE;
	int err = 0;

	while (before && before->region == NONE)
		before = latest_at(t, key, chosen->address, before->step);
	old = before ? &t->plan->regions[before->region] : NULL;
	if (old && old->passes < old->announcements && !old->low)
		index = before->region;
	else
		err = new_region(t, key, chosen->address, &index);
	for (struct sighting *s = chosen; !err && s != before;
	     s = latest_at(t, key, chosen->address, s->step))
		if (has_same_form(s, chosen))
			err = attach(t, s, index, true);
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
	region->written |= step->event.type == EVENT_WRITE;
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
	struct used_key *key = sightings_key(&t->sightings, !access->from, access->key);
	struct sighting *s = find_announcement(t, key, access->address, index);
	int err;

	if (!s) {
		plan_obstruct(t->plan, t->script, index,
			      key->first_mention < index
				      ? "has an address that is in no message with its key"
				      : "has a key that no earlier message or private data "
					"of the other side announces");
		return 0;
	}
	key->last_used = s;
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
static int attach_repetition(struct tracer *t, struct sighting *s)
{
	const struct sighting *latest = latest_at(t, s->key, s->address, s->step + 1);
	const struct sighting *original = latest ? latest->original : NULL;

	if (!original || s->gap > DESCRIPTOR_GAP || overlaps_field(t, s) ||
	    !(has_same_form(s, original) || s->address > UINT32_MAX))
		return 0;
	return attach(t, s, original->region, false);
}

/*
 * A live peer may write more than the captured one did, up to the size that was announced. That is
 * likely to stand beside the key or the address, in 4 bytes or for NVMe in 3. To take another
 * number for it only wastes memory.
 */
static void guess_capacity(struct tracer *t, const struct sighting *s)
{
	const struct capture_event *message = message_of(t, s);
	struct region *region = &t->plan->regions[s->region];
	const uint32_t places[][2] = { { s->key_at - 4, 4 },
				       { s->key_at + KEY_SIZE, 4 },
				       { s->address_at - 4, 4 },
				       { s->address_at + ADDRESS_SIZE, 4 },
				       { s->key_at - 3, 3 } };

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		uint32_t at = places[i][0], width = places[i][1];
		uint64_t size = (uint64_t)at + width <= message->stored
					? get_integer(message->data + at, width, s->key_big_endian)
					: 0;

		if (size >= region->high && size <= MAX_CAPACITY &&
		    (!region->capacity || size < region->capacity))
			region->capacity = (uint32_t)size;
	}
}

static int complete_regions(struct tracer *t)
{
	struct sighting *items = t->sightings.items;
	int err = 0;

	for (uint32_t i = 0; i < t->sightings.count; i++) {
		struct sighting *s = &items[i];

		if (s->region != NONE) {
			s->original = s;
			guess_capacity(t, s);
		} else if (i && s[-1].key == s->key && s[-1].address == s->address) {
			s->original = s[-1].original;
		}
	}
	for (uint32_t i = t->sightings.count; !err && i--;)
		if (items[i].region == NONE)
			err = attach_repetition(t, &items[i]);
	return err;
}

int plan_regions(struct plan *plan, struct script *script)
{
	struct tracer t = { .plan = plan, .script = script };
	int err = sightings_find(&t.sightings, script, MIN(script->count, plan->obstacle));

	for (uint32_t i = 0; !err && i < MIN(script->count, plan->obstacle); i++)
		if (is_access(&script->steps[i]))
			err = trace(&t, i);
	err = err ?: complete_regions(&t);
	sightings_free(&t.sightings);
	return err;
}
