/* SPDX-License-Identifier: MIT */
/* Servers, clients and calls for the tests. All are cleaned up, and checked, after each test. */
#ifndef VAHANA_TEST_CALLS_RIG_H
#define VAHANA_TEST_CALLS_RIG_H

#include <vahana-calls.h>

#include "contract/harness.h"
#include "says.h"

#define MAX_HELD 128
#define NO_DEADLINE (-1)
/* A payload of several pieces, and the last of them short. */
#define LARGE (600 * KIB + 7)
#define IOV(base, size) (&(struct iovec){ (void *)(base), size })

/* Each byte depends on @seed and on its place, so that a piece in the wrong place shows. */
void pattern_fill(void *bytes, size_t size, uint32_t seed, size_t offset);
bool pattern_holds(const void *bytes, size_t size, uint32_t seed, size_t offset);
uint8_t *pattern_new(size_t size, uint32_t seed);

struct held {
	msk_request_t *request; /* NULL once it has been answered */
	const uint8_t *head;
	size_t size;
};

/* A server that sends each payload back with its size as the status, or holds its requests. */
struct service {
	msk_endpoint_t *endpoint;
	msk_trans_t *listener;
	char port[8];
	atomic_bool holds;
	/* If set, this gets the requests instead. */
	void (*_Atomic hook)(struct service *service, msk_request_t *request);
	void *context;
	atomic_int requests, held_count;
	struct held held[MAX_HELD];
};

/* Attributes may be NULL. @port is "0" for any. */
msk_trans_t *transport_for(const msk_trans_attr_t *given, int backlog, const char *port);
struct service *service_on(msk_trans_t *listener);
struct service *service_new(const msk_trans_attr_t *attr);
struct service *service_that_holds(const msk_trans_attr_t *attr);
/* Wait for the request that is held as number @index, from 0. */
struct held *await_held(struct service *service, int index);
int answer(struct held *held, int status, const void *bytes, size_t size);

struct caller {
	msk_endpoint_t *endpoint;
};

struct caller *caller_on(msk_trans_t *trans);
struct caller *caller_new(const char *port, const msk_trans_attr_t *attr);

/* What a callback was given. After the test, each that was @expected must have come once. */
struct note {
	bool expected;
	atomic_int calls;
	int err, status;
	size_t size;
	char sentence[320];
	pthread_t thread;
	void (*hook)(struct note *note); /* runs before the call is counted */
	void *context;

	/* Of a call. */
	uint64_t id;
	uint8_t *request, *reply;
	size_t request_size, capacity;
};

struct note *note_new(void);
/* The argument of these two is a note. */
void note_reply(int err, int status, size_t size, void *arg);
void note_transfer(int err, void *note);
/* Enter a callback in the note's account, if @result is 0. */
int note_expect(struct note *note, int result);
/* Wait for the callback, and return its error. */
int outcome(struct note *note);

/* A note with a request of its own pattern, and room for a reply. */
struct note *call_new(size_t size, size_t capacity);
int call_start(struct caller *caller, struct note *call, int timeout_ms);
struct note *call_begin(struct caller *caller, size_t size, size_t capacity, int timeout_ms);
void assert_echoed(struct note *call);
void assert_echoes(struct caller *caller, size_t size);

struct note *take_begin(struct held *held, size_t offset, void *bytes, size_t size);
/* Make a call whose callback blocks the client's worker, until the test opens the gate or ends. */
struct note *call_that_blocks(struct gate **gate);
/* The counters of the server's end of @held's connection. */
struct msk_stats stats_of(const struct held *held);

#endif
