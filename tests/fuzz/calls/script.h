/* SPDX-License-Identifier: MIT */
/*
 * An input is a script. Its first byte sets the scene, and the rest are steps. Those that both
 * targets have are here. Most of what a step makes is valid, so that the fuzzer gets far.
 */
#ifndef VAHANA_FUZZ_SCRIPT_H
#define VAHANA_FUZZ_SCRIPT_H

#include "standin.h"

#define MOST_ELEMENTS 6

/* What a target adds. */
struct role {
	int access; /* the most that its regions may have */
	msk_endpoint_t *(*begin)(int rq_depth);
	/* Take a step of setting up. @fake is NULL or any transport. */
	void (*connect)(struct fake *fake);
	/* Make a record that its peer may well send now. A grant's body goes in @body. */
	struct rec (*likely_rec)(struct fake *fake, uint8_t body[GRANT_BYTES]);
	/* Do something as the application. */
	void (*act)(void);
	/* The endpoint has been destroyed, so let go of the rest. This may be NULL. */
	void (*end)(void);
};

/* The memory of a payload. It is freed at the callback, so that ASan sees any later use. */
struct memory_block {
	uint8_t *bytes;
	size_t size;
	bool registered;
	int count;
	struct iovec iov[MOST_ELEMENTS];
};

extern const struct role role;
/* NULL once it has been destroyed. */
extern msk_endpoint_t *endpoint;

/* The next bytes of the input, or zeros after its end. */
uint32_t draw(int bytes);
/* A size near one of the protocol's edges. */
uint32_t draw_size(void);
/* Give @fake the greeting @hello, or one that the input spells out. */
void draw_greeting(struct fake *fake, struct hello hello);

/* The input chooses how the block is cut, and whether it is registered. */
void block_init(struct memory_block *block, size_t size, uint8_t value);
void block_free(struct memory_block *block);

#endif
