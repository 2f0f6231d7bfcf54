/* SPDX-License-Identifier: MIT */
/*
 * The writer records conversations of messages as TCP connections in a pcap file. Any thread may
 * call it. An int result is 0, or the exit status of a failure that has been printed; after a
 * failure nothing more is written.
 */
#ifndef CAPTURE_WRITER_H
#define CAPTURE_WRITER_H

#include <pthread.h>

#include "forge.h"
#include "layout.h"
#include "sink.h"

enum writer_format {
	FORMAT_RMITM, /* it has only sends, and no immediate data */
	FORMAT_IWARP
};

struct writer_options {
	const char *path;
	enum writer_format format;
	/*
	 * The calls tell of the past: one thread makes them, with writer_set_time() and
	 * writer_flush().
	 */
	bool batched;
	uint32_t truncate; /* the bytes that writer_message() keeps of each; 0 for all */
	uint64_t rotate; /* rotate the file once it has this size; 0 for never */
};

struct writer {
	struct writer_options options;
	pthread_mutex_t lock;
	struct sink sink;
	bool closed;
	unsigned int file; /* the number of the current file, from 1 */
	uint32_t handshakes;
	struct recording *open;
	unsigned int unanswered; /* the requests that all its conversations remember */
	uint8_t packet[FORGE_MAX_HEADERS + FORGE_MAX_PAYLOAD];
};

/* One side of a recorded conversation. */
struct recorded_side {
	/* The caller sets these three before writer_begin(). */
	struct endpoint endpoint;
	const void *private_data; /* must stay valid until writer_end() */
	size_t private_size;

	uint32_t seq;
	uint32_t unacknowledged;
	uint32_t window; /* the receive window that the other side last announced */

	/* These are for iWARP. */
	uint32_t sends, requests, atomic_responses; /* in this file, which numbers the messages */
	bool writing; /* a write has more parts to come */
	struct request *oldest, *newest; /* its reads and atomics that await a response */
};

/* One conversation that is being recorded. The caller zeroes it first. */
struct recording {
	struct recorded_side sides[SIDES];
	bool midway; /* the caller sets this if it is older than the recording */
	unsigned int file; /* the number of the file that has its latest handshake */
	struct recording *next, **link;
};

enum operation_type {
	OPERATION_SEND,
	OPERATION_WRITE,
	OPERATION_READ,
	OPERATION_FETCH_ADD,
	OPERATION_COMPARE_SWAP,
	OPERATION_RESPONSE /* what a read has brought, or an atomic's word in the host's order */
};

struct operation {
	enum operation_type type;
	enum side from;
	uint32_t size;
	uint32_t stored; /* @data has only the first so many bytes */
	const uint8_t *data;
	bool more; /* it is a part of a write, and not the last */
	bool immediate; /* a send or a write has immediate data, in @operand */
	uint32_t key;
	uint64_t address, operand, swap;
	uint64_t number; /* a side's requests have rising numbers, and a response repeats one */
};

/* Create the file. Call writer_close() even if this fails. */
int writer_open(struct writer *writer, const struct writer_options *options);
/* End the conversations that are still open, and close the file. Later calls write nothing. */
int writer_close(struct writer *writer);

/* Record a conversation's handshake, each of its messages, and its close by the side @first. */
int writer_begin(struct writer *writer, struct recording *recording);
int writer_message(struct writer *writer, struct recording *recording, enum side from,
		   const uint8_t *data, uint32_t size);
int writer_end(struct writer *writer, struct recording *recording, enum side first);
/* Record a refused connection request. Call this instead of the three functions above. */
int writer_refusal(struct writer *writer, struct recording *recording);

/* This is the general form of writer_message(). What the format cannot hold is left out. */
int writer_operation(struct writer *writer, struct recording *recording,
		     const struct operation *operation);
/* Record that @missing bytes of each side are lost here. A side with 0 has lost nothing. */
int writer_hole(struct writer *writer, struct recording *recording, const uint64_t missing[SIDES]);
/* Call this instead of writer_end() for a conversation that outlasts the recording. */
void writer_leave(struct writer *writer, struct recording *recording);

/* A batched writer stamps its packets with this time, and may keep them until it is flushed. */
void writer_set_time(struct writer *writer, uint64_t realtime_ns);
int writer_flush(struct writer *writer);

#endif /* CAPTURE_WRITER_H */
