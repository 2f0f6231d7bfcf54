/* SPDX-License-Identifier: MIT */
/*
 * Searching messages for the keys that the accesses of a script use. A sighting is such a key with
 * eight bytes near it that could be an address for it. Most protocols yield one for each buffer.
 */
#ifndef RREPLAY_SIGHTINGS_H
#define RREPLAY_SIGHTINGS_H

#include "plan.h"

#define KEY_SIZE 4
#define ADDRESS_SIZE 8
/* A key and an address belong to one descriptor if at most this many bytes lie between them. */
#define DESCRIPTOR_GAP 8

struct used_key {
	bool taken;
	enum side owner;
	uint32_t key;
	uint64_t lowest, highest; /* of the addresses at which its accesses begin */
	bool mentioned; /* some message of the owner's so far has had it */
	uint32_t newest; /* of its sightings */
	uint32_t searched_step, searched_to; /* how far addresses have been looked for */
};

struct sighting {
	uint64_t address;
	uint32_t step;
	uint32_t address_at, key_at, gap;
	bool address_big_endian, key_big_endian;
	bool echo; /* it is in a message of the side that does not own the memory */
	uint32_t older; /* the previous sighting of the same key */
	uint32_t region;
};

struct sightings {
	struct used_key *keys; /* a hash table */
	unsigned int bits;
	bool owns[SIDES];
	struct sighting *items;
	uint32_t count;
};

/* These two return 0 or ENOMEM. Collect the keys of @script's accesses. */
int sightings_init(struct sightings *s, const struct script *script);
/* Add the sightings in the message that is step @index. */
int sightings_search(struct sightings *s, const struct script *script, uint32_t index);
void sightings_free(struct sightings *s);

/* Return the entry for @owner's @key, which is not taken if no access uses the key. */
struct used_key *sightings_key(const struct sightings *s, enum side owner, uint32_t key);
/* Return whether an access at @address can be to the memory that @sighting announces. */
bool sighting_covers(const struct sighting *sighting, uint64_t address);

#endif /* RREPLAY_SIGHTINGS_H */
