/* SPDX-License-Identifier: MIT */
/*
 * A stand-in for the transport API, for fuzzing src/calls. It has no threads, no network and a
 * clock of its own, so a run is fast and can be repeated. It behaves as under msk_loop_new():
 * nothing waits, and callbacks run only when the target asks for them.
 */
#ifndef VAHANA_FUZZ_STANDIN_H
#define VAHANA_FUZZ_STANDIN_H

#include <stdio.h>
#include <stdlib.h>
#include <vahana-calls.h>

#include "../../calls-wire/format.h"
#include "../../../src/base/util.h"

#define DEPTH 16
#define TIMEOUT_MS 1000
#define MOST_FAKES 16
#define MOST_IDS 1024
/* One message can hold 136 grants, and the layer ends the connection at the 17th. */
#define MOST_NOTED_GRANTS 256

#define check(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
void check_failed(const char *file, int line, const char *condition) __attribute__((noreturn));

enum verb {
	RECEIVE,
	SEND,
	READ,
	WRITE
};

struct post {
	enum verb verb;
	msk_data_t *data;
	msk_rloc_t rloc;
	ctx_callback_t callback, err_callback;
	void *arg;
};

struct posts {
	unsigned int count;
	struct post at[DEPTH];
};

/* What the messages of a connection have shown, in both directions. */
struct watch {
	long credits, owed; /* of the layer's side */
	unsigned int unreturned; /* the layer's messages whose credits the peer still has */
	unsigned int grant_count;
	struct place grants[MOST_NOTED_GRANTS]; /* that are not released, the oldest first */
	struct id_watch {
		unsigned int calls; /* that have no reply */
		uint32_t size, capacity, left, offered;
	} ids[MOST_IDS];
};

struct fake {
	msk_trans_t trans;
	unsigned int refs;
	bool destroyed, established, finished;
	int reason;
	uint8_t tag; /* the value of each byte that is read from its peer, or may be sent to it */

	msk_trans_callback_t on_gone, on_timer;
	msk_setup_callback_t on_setup;
	msk_request_callback_t on_request;
	void *gone_arg, *timer_arg, *setup_arg, *request_arg;
	uint64_t timer_at;

	uint8_t *greeting; /* the peer's */
	size_t greeting_size;
	struct posts receives, sends;
	struct watch watch;

	/* The message that the target is putting together. */
	size_t draft_size;
	uint8_t draft[MESSAGE_BYTES - HEADER_BYTES];
};

struct world {
	uint64_t now;
	bool iwarp;
	int allowed_access; /* for regions */
	unsigned int fail_in; /* unless this is 0, the layer's nth request from now on fails */
	unsigned int regions;
	struct fake *fakes[MOST_FAKES];
};

extern struct world world;

static inline struct fake *fake_of(msk_trans_t *trans)
{
	return container_of(trans, struct fake, trans);
}

/* transport.c. Returns NULL if there are too many. */
struct fake *fake_new(int server, int rq_depth);
void fake_greet(struct fake *fake, const void *bytes, size_t size);
/* End the step of setup that is under way. */
void fake_finish_step(struct fake *fake, int err);
/* Make the callbacks of timers that are due, and of transports that are ending. */
void world_settle(void);
/* Return whether the request that the layer is making is to fail. */
bool world_fails(void);

/* posts.c. Returns false if no receive is posted. */
bool fake_deliver(struct fake *fake, const uint8_t *bytes, size_t size);
/* Complete the oldest send, read or write, if there is one. */
void fake_complete(struct fake *fake, bool succeeds);
void fake_flush(struct fake *fake);

/* regions.c. Check that @size bytes at @address lie in the region of @key, which has @access. */
void check_region(uint32_t key, uint64_t address, size_t size, int access);

/* watch.c. Check a message that the layer sends, and note one that it gets. */
void watch_sent(struct fake *fake, const uint8_t *bytes, size_t size);
void watch_received(struct fake *fake, const uint8_t *bytes, size_t size);
void check_granted(const struct fake *fake, const struct post *post);
/* Write to each grant that a client's peer has, so that ASan sees any that has been freed. */
void touch_grants(const struct fake *fake);

#endif
