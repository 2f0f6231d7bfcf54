/* SPDX-License-Identifier: MIT */
/*
 * The writing side of a recording's ring, which wire.h describes. The reader can change all of that
 * memory. So nothing is read back from it but the tail, and a false tail spoils only the recording.
 */
#ifndef VAHANA_ADMIN_JOURNAL_H
#define VAHANA_ADMIN_JOURNAL_H

#include "base/lock.h"
#include "wire.h"

struct journal {
	struct admin_ring *ring;
	char *events;
	size_t capacity;
	size_t filled; /* the part of that which has its memory */

	/* This leaf lock guards the rest. */
	struct lock lock;
	uint64_t head;
	uint64_t booked; /* room that is kept for events which must not be lost */
	uint64_t lost_events, lost_bytes, lost_connections;
};

/* Make a ring of at least @size bytes. The caller closes *@fd, once it has passed that on. */
int journal_open(struct journal *journal, size_t size, int *fd);
/* Give it a slice of its memory. It can be used once this no longer gives EAGAIN. */
int journal_fill(struct journal *journal, int fd);
void journal_close(struct journal *journal);

/* Return the room that an event with a payload of @stored bytes takes. */
static inline uint64_t event_size(uint64_t stored)
{
	return (sizeof(struct admin_event) + stored + 7) / 8 * 8;
}

struct claim {
	uint64_t stored; /* the size of the payload */
	uint64_t following; /* the event is of use only if there is this much room after it too */
	int booking; /* room to book for a later event; or, negated, room that was booked for it */
};

/* Return the place for an event's payload, or NULL if there is no room. This sets @event's time. */
void *journal_claim(struct journal *journal, struct admin_event *event, struct claim claim);
/* Show the reader @event, whose payload has been put at that @place. */
void journal_publish(const struct admin_event *event, void *place);
void journal_count_loss(struct journal *journal, uint64_t events, uint64_t bytes,
			uint64_t connections);

#endif
