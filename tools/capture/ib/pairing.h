/* SPDX-License-Identifier: MIT */
/*
 * Pairing the two directions of a connection whose CM messages are not in the file. A packet names
 * only the queue pair that receives it, so the evidence must come from the packets that follow it:
 * a response has the PSN of the request that it answers.
 */
#ifndef CAPTURE_IB_PAIRING_H
#define CAPTURE_IB_PAIRING_H

#include "capture/flow/flow.h"
#include "headers.h"

#define PAIRING_BUCKETS 8192

struct pairing {
	struct tracker *tracker;
	struct direction *buckets[PAIRING_BUCKETS];
	struct list directions; /* the least recently seen first */
	unsigned int count;
};

enum partnership {
	PARTNER_NONE,
	PARTNER_GUESSED,
	PARTNER_SURE
};

void pairing_init(struct pairing *pairing, struct tracker *tracker);
/* Forget the directions that have no packet from record @number on. */
void pairing_forget(struct pairing *pairing, uint64_t number);

/* Take note of a packet that has been read ahead. */
void pairing_observe(struct pairing *pairing, const struct packet *packet);

/* Find the queue pair that answers the packets with @key, and put it in *@partner. */
enum partnership pairing_find(struct pairing *pairing, struct key key, uint32_t *partner);
/* Return the PSN at which the requests with @key begin, if the first in the file has @psn. */
uint32_t pairing_first_psn(struct pairing *pairing, struct key key, uint32_t psn);

#endif /* CAPTURE_IB_PAIRING_H */
