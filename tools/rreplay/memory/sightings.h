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
	uint32_t first_mention; /* the first of the owner's messages that has it, or NONE */
	struct sighting *last_used; /* the one that its latest access was traced to */
	uint32_t searched_step, searched_to; /* how far addresses have been looked for */
};

struct sighting {
	const struct used_key *key;
	uint64_t address;
	uint32_t step;
	uint32_t address_at, key_at, gap;
	bool address_big_endian, key_big_endian;
	bool echo; /* it is in a message of the side that does not own the memory */
	uint32_t region;
	/* The latest sighting of the same address, up to this one, that has a region. */
	const struct sighting *original;
};

struct sightings {
	struct used_key *keys; /* a hash table */
	unsigned int bits;
	bool owns[SIDES];
	/* By key, with echoes last; then by address and step; and then the likeliest last. */
	struct sighting *items;
	uint32_t count;
};

/* Search the messages among the first @count steps of @script. Returns 0 or ENOMEM. */
int sightings_find(struct sightings *s, const struct script *script, uint32_t count);
void sightings_free(struct sightings *s);

/* Return the entry for @owner's @key, which is not taken if no access uses the key. */
struct used_key *sightings_key(const struct sightings *s, enum side owner, uint32_t key);
/*
 * Return the sighting of @key, other than an echo, that comes last in their order before one with
 * @address in step @step would; or NULL.
 */
struct sighting *sightings_before(const struct sightings *s, const struct used_key *key,
				  uint64_t address, uint32_t step);
/* Return whether an access at @address can be to the memory that @sighting announces. */
bool sighting_covers(const struct sighting *sighting, uint64_t address);

#endif /* RREPLAY_SIGHTINGS_H */
