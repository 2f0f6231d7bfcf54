/* SPDX-License-Identifier: MIT */
/*
 * Conversations of messages, written as TCP connections. Any thread may call. An int result is 0,
 * or the exit status of a failure that has been printed, after which nothing more is written.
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
	uint64_t rotate; /* the size from which the file is rotated; 0 for never */
};

struct writer {
	struct writer_options options;
	pthread_mutex_t lock;
	struct sink sink;
	bool closed;
	unsigned int file; /* counts rotations, from 1 */
	uint32_t handshakes;
	struct recording *open;
	uint8_t packet[FORGE_MAX_HEADERS + FORGE_MAX_PAYLOAD];
};

struct speaker {
	/* The caller's to set, before writer_begin(). */
	struct endpoint endpoint;
	const void *private_data; /* it must last until writer_end() */
	size_t private_size;

	uint32_t seq;
	uint32_t unacknowledged;
	uint32_t window; /* the last that the other side has announced */
};

/* One conversation; zeroed at first. */
struct recording {
	struct speaker sides[SIDES];
	unsigned int file; /* the one that has its latest handshake */
	struct recording *next, **link;
};

/* writer_close() is due even if this fails. */
int writer_open(struct writer *writer, const struct writer_options *options);
/* End the conversations that are still open. Later calls write nothing. */
int writer_close(struct writer *writer);

int writer_begin(struct writer *writer, struct recording *recording);
int writer_message(struct writer *writer, struct recording *recording, enum side from,
		   const uint8_t *data, uint32_t size);
int writer_end(struct writer *writer, struct recording *recording, enum side first);
/* In place of those three. */
int writer_refusal(struct writer *writer, struct recording *recording);

#endif /* CAPTURE_WRITER_H */
