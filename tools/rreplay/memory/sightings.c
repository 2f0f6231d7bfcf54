/* SPDX-License-Identifier: MIT */
/* Finding keys in messages, in either byte order and at any offset, and addresses near them. */
#include "sightings.h"
#include "capture/span.h"

#include <errno.h>
#include <stdlib.h>

/* An address may be this far from its key, as where one key goes with a table of buffers. */
#define SEARCH_DISTANCE 1024
/* These bound the work for a payload that happens to be full of a key's bytes. */
#define MAX_MENTIONS 1024
#define MAX_SIGHTINGS_PER_MESSAGE 1024
/* No access begins further than this into an announced buffer. */
#define MAX_OFFSET (UINT64_C(1) << 36)
/*
 * Some regions are addressed from 0. But small numbers abound in any message, so they count only
 * right beside the key, and for accesses at small addresses.
 */
#define SMALL_NUMBER (1 << 16)
#define SMALL_ADDRESS (1 << 24)
#define SMALL_GAP 4

struct mention {
	struct used_key *key;
	uint32_t at;
	bool big_endian;
};

/* The search of one message. */
struct search {
	struct sightings *sightings;
	const struct capture_event *message;
	uint32_t step;
	uint32_t limit; /* for sightings->count */
	struct mention mentions[MAX_MENTIONS];
	uint32_t count;
};

struct used_key *sightings_key(const struct sightings *s, enum side owner, uint32_t key)
{
	size_t slot = (uint32_t)(key * 0x9e3779b1U) >> (32 - s->bits);

	while (s->keys[slot].taken && (s->keys[slot].key != key || s->keys[slot].owner != owner))
		slot = (slot + 1) % ((size_t)1 << s->bits);
	return &s->keys[slot];
}

static void add_key(struct sightings *s, const struct capture_event *access)
{
	enum side owner = !access->from;
	struct used_key *key = sightings_key(s, owner, access->key);

	if (!key->taken)
		*key = (struct used_key){ .taken = true,
					  .owner = owner,
					  .key = access->key,
					  .lowest = UINT64_MAX,
					  .newest = NONE,
					  .searched_step = NONE };
	key->lowest = MIN(key->lowest, access->address);
	key->highest = MAX(key->highest, access->address);
	s->owns[owner] = true;
}

int sightings_init(struct sightings *s, const struct script *script)
{
	uint64_t changes = 0;
	uint32_t last[SIDES] = { 0 };

	/* This overestimates the number of keys, except for the very first of each side. */
	for (uint32_t i = 0; i < script->count; i++) {
		const struct capture_event *event = &script->steps[i].event;

		if (is_access(&script->steps[i])) {
			changes += event->key != last[event->from];
			last[event->from] = event->key;
		}
	}
	*s = (struct sightings){ .bits = 10 };
	while (UINT64_C(1) << s->bits < 2 * changes)
		s->bits++;
	s->keys = calloc((size_t)1 << s->bits, sizeof(*s->keys));
	if (!s->keys)
		return ENOMEM;
	for (uint32_t i = 0; i < script->count; i++)
		if (is_access(&script->steps[i]))
			add_key(s, &script->steps[i].event);
	return 0;
}

void sightings_free(struct sightings *s)
{
	free(s->keys);
	free(s->items);
}

static bool is_within_reach(uint64_t base, uint64_t address)
{
	if (base < SMALL_NUMBER)
		return address >= base && address < SMALL_ADDRESS;
	return address >= base && address - base <= MIN(base, MAX_OFFSET);
}

bool sighting_covers(const struct sighting *sighting, uint64_t address)
{
	return is_within_reach(sighting->address, address) &&
	       (sighting->address >= SMALL_NUMBER || sighting->gap <= SMALL_GAP);
}

static void look_up(struct search *search, enum side owner, uint32_t at, bool big_endian)
{
	const uint8_t *bytes = search->message->data + at;
	struct used_key *key = sightings_key(search->sightings, owner,
					     big_endian ? get_be32(bytes) : get_le32(bytes));

	if (key->taken && search->count < MAX_MENTIONS) {
		search->mentions[search->count++] = (struct mention){ key, at, big_endian };
		key->mentioned |= owner == search->message->from;
	}
}

static void find_mentions(struct search *search, enum side owner)
{
	if (!search->sightings->owns[owner])
		return;
	for (uint32_t at = 0; at + KEY_SIZE <= search->message->stored; at++) {
		look_up(search, owner, at, true);
		look_up(search, owner, at, false);
	}
}

/*
 * Give @sighting the mention of @key that fits it best. One in the same byte order counts before a
 * nearer one, because a key such as 0x200 reads the same in the other order one byte further on.
 */
static bool choose_mention(const struct search *search, const struct used_key *key,
			   struct sighting *sighting)
{
	uint64_t best = UINT64_MAX;

	for (uint32_t i = 0; i < search->count; i++) {
		const struct mention *m = &search->mentions[i];
		int64_t gap = MAX((int64_t)m->at - (sighting->address_at + ADDRESS_SIZE),
				  (int64_t)sighting->address_at - (m->at + KEY_SIZE));
		uint64_t cost =
			gap + (m->big_endian == sighting->address_big_endian ? 0 : DESCRIPTOR_GAP);

		if (m->key != key || gap < 0 || cost >= best)
			continue;
		best = cost;
		sighting->key_at = m->at;
		sighting->key_big_endian = m->big_endian;
		sighting->gap = (uint32_t)gap;
	}
	return best != UINT64_MAX;
}

static bool may_be_base(const struct used_key *key, uint64_t value)
{
	return value <= key->highest && is_within_reach(value, MAX(key->lowest, value));
}

static int try_address(struct search *search, struct used_key *key, uint32_t at, bool big_endian)
{
	struct sightings *s = search->sightings;
	struct sighting *grown, sighting = {
		.address = get_integer(search->message->data + at, ADDRESS_SIZE, big_endian),
		.step = search->step,
		.address_at = at,
		.address_big_endian = big_endian,
		.echo = key->owner != search->message->from,
		.older = key->newest,
		.region = NONE,
	};

	if (s->count == search->limit || !choose_mention(search, key, &sighting) ||
	    !sighting_covers(&sighting, MAX(key->lowest, sighting.address)))
		return 0;
	grown = plan_grow(s->items, s->count, sizeof(*grown));
	if (!grown)
		return ENOMEM;
	s->items = grown;
	key->newest = s->count;
	s->items[s->count++] = sighting;
	return 0;
}

/* Try each offset near @mention that has not been tried for its key yet. */
static int find_addresses(struct search *search, const struct mention *mention)
{
	struct used_key *key = mention->key;
	uint32_t distance = key->owner == search->message->from ? SEARCH_DISTANCE : DESCRIPTOR_GAP;
	uint32_t at = mention->at - MIN(mention->at, distance + ADDRESS_SIZE);
	uint32_t end =
		MIN(mention->at + KEY_SIZE + distance + ADDRESS_SIZE, search->message->stored);
	int err = 0;

	if (key->searched_step == search->step)
		at = MAX(at, key->searched_to);
	for (; !err && at + ADDRESS_SIZE <= end; at++) {
		uint64_t value = get_be64(search->message->data + at);

		if (may_be_base(key, value))
			err = try_address(search, key, at, true);
		if (!err && may_be_base(key, __builtin_bswap64(value)))
			err = try_address(search, key, at, false);
	}
	key->searched_step = search->step;
	key->searched_to = at;
	return err;
}

int sightings_search(struct sightings *s, const struct script *script, uint32_t index)
{
	struct search search;
	int err = 0;

	search.sightings = s;
	search.message = &script->steps[index].event;
	search.step = index;
	search.limit = s->count + MAX_SIGHTINGS_PER_MESSAGE;
	search.count = 0;
	find_mentions(&search, search.message->from);
	find_mentions(&search, !search.message->from);
	for (uint32_t i = 0; !err && i < search.count; i++)
		err = find_addresses(&search, &search.mentions[i]);
	return err;
}
