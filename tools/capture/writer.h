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

struct writer_options {
	const char *path;
	uint32_t truncate; /* the bytes to keep of each message; 0 for all */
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
};

/* One conversation that is being recorded. The caller zeroes it first. */
struct recording {
	struct recorded_side sides[SIDES];
	unsigned int file; /* the number of the file that has its latest handshake */
	struct recording *next, **link;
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

#endif /* CAPTURE_WRITER_H */
