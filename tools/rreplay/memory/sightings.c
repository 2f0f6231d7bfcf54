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
 * Some regions are addressed from 0, or from an offset in a page. But small numbers abound in any
 * message. So they count only beside the key or one word from it, only for accesses at small
 * addresses, and except for 0, only if an access begins exactly there.
 */
#define SMALL_NUMBER (1 << 16)
#define SMALL_ADDRESS (1 << 24)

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
					  .first_mention = NONE,
					  .searched_step = NONE };
	key->lowest = MIN(key->lowest, access->address);
	key->highest = MAX(key->highest, access->address);
	s->owns[owner] = true;
}

static int collect_keys(struct sightings *s, const struct script *script)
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
	uint64_t base = sighting->address;

	if (base && base < SMALL_NUMBER && sighting->region == NONE)
		return address == base;
	return is_within_reach(base, address);
}

static void look_up(struct search *search, enum side owner, uint32_t at, bool big_endian)
{
	const uint8_t *bytes = search->message->data + at;
	struct used_key *key = sightings_key(search->sightings, owner,
					     big_endian ? get_be32(bytes) : get_le32(bytes));

	if (key->taken && search->count < MAX_MENTIONS) {
		search->mentions[search->count++] = (struct mention){ key, at, big_endian };
		if (owner == search->message->from)
			key->first_mention = MIN(key->first_mention, search->step);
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
		.key = key,
		.step = search->step,
		.address_at = at,
		.address_big_endian = big_endian,
		.echo = key->owner != search->message->from,
		.region = NONE,
	};

	if (s->count == search->limit || !choose_mention(search, key, &sighting) ||
	    (sighting.address < SMALL_NUMBER && sighting.gap && sighting.gap != KEY_SIZE))
		return 0;
	grown = plan_grow(s->items, s->count, sizeof(*grown));
	if (!grown)
		return ENOMEM;
	s->items = grown;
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

static int search_message(struct sightings *s, const struct script *script, uint32_t index)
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

/* The higher the result, the likelier that @s is a real announcement. */
static int64_t likelihood(const struct sighting *s)
{
	return (s->address_big_endian == s->key_big_endian ? INT32_MAX : 0) - (int64_t)s->gap;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_place(const struct sighting *a, const struct sighting *b)
{
	return ORDER(a->key, b->key) ?: ORDER(a->echo, b->echo) ?: ORDER(a->address, b->address) ?:
	       ORDER(a->step, b->step);
}

static int by_place_and_likelihood(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return by_place(a, b) ?: ORDER(likelihood(a), likelihood(b)) ?:
	       ORDER(b->address_at, a->address_at) ?:
	       ORDER(a->address_big_endian, b->address_big_endian);
}

int sightings_find(struct sightings *s, const struct script *script, uint32_t count)
{
	int err = collect_keys(s, script);

	for (uint32_t i = 0; !err && i < count; i++) {
		script_pass(script, i);
		if (script->steps[i].event.type == EVENT_SEND)
			err = search_message(s, script, i);
	}
	if (s->count)
		qsort(s->items, s->count, sizeof(*s->items), by_place_and_likelihood);
	return err;
}

struct sighting *sightings_before(const struct sightings *s, const struct used_key *key,
				  uint64_t address, uint32_t step)
{
	const struct sighting wanted = { .key = key, .address = address, .step = step };
	uint32_t low = 0, high = s->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (by_place(&s->items[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && s->items[low - 1].key == key ? &s->items[low - 1] : NULL;
}
