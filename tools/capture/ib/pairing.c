/* SPDX-License-Identifier: MIT */
/* Gathering what the packets that were read ahead say about each direction, and weighing it. */
#include "pairing.h"
#include "connection.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DIRECTIONS 16384
/* A response may answer a request from just before the capture, or from just after its end. */
#define SLACK 256
/* A PSN this far from the others is not of the same connection. */
#define FAR (1 << 20)
#define EARLIER_BITS 64

struct psn_range {
	bool used;
	uint32_t low, high;
};

/* All that one host sends to one queue pair of another. */
struct direction {
	struct key key;
	struct direction *next;
	struct list link;
	uint64_t number; /* of its latest record */
	/* The CM has announced the queue pair, so from here on it belongs to a later connection. */
	bool frozen;
	bool reliable;
	uint16_t port; /* RoCE v2's UDP source port, or 0 */
	struct psn_range requests, responses;
	uint32_t first; /* the PSN of its first request in the file */
	uint64_t earlier; /* bit N is set if there was a request with N + 1 less than that */
};

/* How well two directions fit. The values are bits, in order of weight. */
enum evidence {
	POSSIBLE = 1, /* nothing speaks against it */
	SAME_END = 2, /* each one's last request is the last that the other answers */
	SAME_PORT = 4, /* most cards derive the UDP port from both queue pairs */
	ANSWERS = 8 /* the responses of one have the PSNs of the other's requests */
};

struct ranking {
	struct direction *best; /* NULL if there is none, or a tie */
	unsigned int score;
	unsigned int answering; /* how many had the evidence ANSWERS */
	unsigned int others; /* how many directions the two hosts have besides */
};

void pairing_init(struct pairing *pairing, struct tracker *tracker)
{
	pairing->tracker = tracker;
	list_init(&pairing->directions);
}

static struct direction **slot_of(struct pairing *pairing, const struct key *key)
{
	struct direction **slot =
		&pairing->buckets[key_hash(pairing->tracker, key) % PAIRING_BUCKETS];

	while (*slot && memcmp(&(*slot)->key, key, sizeof(*key)) != 0)
		slot = &(*slot)->next;
	return slot;
}

void pairing_forget(struct pairing *pairing, uint64_t number)
{
	while (pairing->count &&
	       list_first(&pairing->directions, struct direction, link)->number < number) {
		struct direction *d = list_pop(&pairing->directions, struct direction, link);

		*slot_of(pairing, &d->key) = d->next;
		pairing->count--;
		free(d);
	}
}

static struct direction *touch(struct pairing *pairing, struct key key, uint64_t number)
{
	struct direction **slot = slot_of(pairing, &key), *d = *slot;

	if (d) {
		list_remove(&d->link);
	} else if (pairing->count < MAX_DIRECTIONS && (d = calloc(1, sizeof(*d)))) {
		d->key = key;
		*slot = d;
		pairing->count++;
	} else {
		return NULL;
	}
	d->number = number;
	list_append(&pairing->directions, &d->link);
	return d;
}

static void extend(struct psn_range *range, uint32_t psn)
{
	if (!range->used)
		*range = (struct psn_range){ true, psn, psn };
	else if (psn_ahead(psn, range->high) > 0 && psn_ahead(psn, range->high) < FAR)
		range->high = psn;
	else if (psn_ahead(range->low, psn) > 0 && psn_ahead(range->low, psn) < FAR)
		range->low = psn;
}

static void observe_request(struct direction *d, uint32_t psn)
{
	int32_t earlier = psn_ahead(d->first, psn);

	if (!d->requests.used)
		d->first = psn;
	else if (earlier > 0 && earlier <= EARLIER_BITS)
		d->earlier |= UINT64_C(1) << (earlier - 1);
	extend(&d->requests, psn);
}

void pairing_observe(struct pairing *pairing, const struct packet *p)
{
	struct direction *d;
	struct ib_packet ib;

	if (ib_decode(&ib, p->payload))
		return;
	if (ib.cm == CM_REQ || ib.cm == CM_REP) {
		d = touch(pairing, key_reverse(p, KEY_QUEUE_PAIR, cm_queue_pair(&ib)), p->number);
		/* Without traffic so far, the reply may be one whose request is not in the file. */
		if (d && (ib.cm == CM_REQ || d->requests.used || d->responses.used))
			d->frozen = true;
	}
	d = ib.cm ? NULL : touch(pairing, key_forward(p, KEY_QUEUE_PAIR, ib.queue_pair), p->number);
	if (!d || d->frozen)
		return;
	d->reliable = ib.reliable;
	d->port = p->from_port;
	if (ib.traits & IB_RESPONSE)
		extend(&d->responses, ib.psn);
	else
		observe_request(d, ib.psn);
}

/* Return how many PSNs lie between two ranges, which is 0 or less if they overlap. */
static int32_t distance(const struct psn_range *a, const struct psn_range *b)
{
	return MAX(psn_ahead(a->low, b->high), psn_ahead(b->low, a->high));
}

static unsigned int weigh(const struct direction *a, const struct direction *b)
{
	const struct psn_range *requests[] = { &a->requests, &b->requests };
	const struct psn_range *responses[] = { &b->responses, &a->responses };
	unsigned int score = POSSIBLE | SAME_END | (a->port && a->port == b->port ? SAME_PORT : 0);

	if (a->reliable != b->reliable)
		return 0;
	for (int i = 0; i < 2; i++) {
		if (!requests[i]->used || !responses[i]->used)
			continue;
		if (distance(requests[i], responses[i]) > SLACK)
			return 0;
		score |= ANSWERS;
		if (requests[i]->high != responses[i]->high)
			score &= ~SAME_END;
	}
	return score & ANSWERS ? score : score & ~SAME_END;
}

static bool goes(const struct direction *d, const struct in6_addr *from, const struct in6_addr *to)
{
	return IN6_ARE_ADDR_EQUAL(&d->key.from, from) && IN6_ARE_ADDR_EQUAL(&d->key.to, to);
}

static bool is_free(struct pairing *pairing, const struct direction *d)
{
	int alias;
	const struct flow *flow = flow_find(pairing->tracker, d->key, &alias);

	return (d->requests.used || d->responses.used) && !(flow && is_paired(flow));
}

static struct ranking rank(struct pairing *pairing, const struct direction *self)
{
	struct ranking r = { 0 };
	struct direction *d;

	list_for_each(d, &pairing->directions, link) {
		bool opposite = goes(d, &self->key.to, &self->key.from);
		unsigned int score = opposite && d != self ? weigh(self, d) : 0;

		r.others += d != self && (opposite || goes(d, &self->key.from, &self->key.to));
		if (!score || !is_free(pairing, d))
			continue;
		r.answering += score >= ANSWERS;
		if (score >= r.score)
			r.best = score > r.score ? d : NULL;
		r.score = MAX(r.score, score);
	}
	return r;
}

/*
 * Two directions are paired only if each is the other's best match. Where nothing speaks for that
 * but that nothing speaks against it, the hosts must have no other direction that it could be.
 */
enum partnership pairing_find(struct pairing *pairing, struct key key, uint32_t *partner)
{
	struct direction *self = *slot_of(pairing, &key);
	struct ranking ours = self ? rank(pairing, self) : (struct ranking){ 0 }, theirs;

	if (!ours.best || (ours.score == POSSIBLE && ours.others > 1))
		return PARTNER_NONE;
	theirs = rank(pairing, ours.best);
	if (theirs.best != self)
		return PARTNER_NONE;
	*partner = ours.best->key.id;
	return ours.answering == 1 && theirs.answering == 1 ? PARTNER_SURE : PARTNER_GUESSED;
}

/* Packets may be out of order in the file. Those that lead up to the first one are of use too. */
uint32_t pairing_first_psn(struct pairing *pairing, struct key key, uint32_t psn)
{
	const struct direction *d = *slot_of(pairing, &key);

	if (!d || !d->requests.used || d->first != psn)
		return psn;
	return (psn - (~d->earlier ? __builtin_ctzll(~d->earlier) : EARLIER_BITS)) & PSN_MASK;
}
