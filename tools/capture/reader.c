/* SPDX-License-Identifier: MIT */
/* The reader's main loop: decoding records, passing them to their protocols, and retiring flows. */
#include "reader.h"
#include "file/source.h"
#include "flow/assembly.h"
#include "ib/ib.h"
#include "packet/fragments.h"
#include "tcp/tcp.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <string.h>

/*
 * The most memory for the packets that all flows together hold, and again for those that are read
 * ahead. For comparison, Linux lets one TCP receive window grow to 6 MiB by default.
 */
#define MAX_HELD_BYTES (24 << 20)

/* A packet that has been read ahead, to pair the queue pair of an earlier one. */
struct early_packet {
	struct list link;
	struct packet packet;
	size_t cost;
	uint8_t copy[];
};

struct reader {
	struct source source;
	bool exhausted; /* the source has no more records */
	uint32_t unknown_link; /* the latest link type that could not be decoded */
	struct fragments fragments;
	struct list ahead;
	size_t ahead_bytes;
	struct pairing pairing;
	struct rotation rotation;
	struct tracker tracker;
	bool given; /* the caller has been given the first of the tracker's events */
};

static bool is_infiniband(const struct packet *p)
{
	return p->transport == TRANSPORT_ROCE || p->transport == TRANSPORT_INFINIBAND;
}

static void dispatch(struct reader *r, const struct packet *p)
{
	if (is_infiniband(p))
		ib_input(&r->tracker, &r->pairing, p);
	else if (p->transport == TRANSPORT_MOOSHIKA)
		mooshika_input(&r->tracker, p);
	else if (p->transport == TRANSPORT_TCP)
		tcp_input(&r->tracker, &r->rotation, p);
	else
		tcp_empty_message(&r->tracker, p);
}

static void end_of_records(struct reader *r)
{
	struct tracker *t = &r->tracker;
	const struct parser *parser = &r->source.parser;

	r->exhausted = true;
	t->file_cut = *r->source.cut;
	fragments_clear(&r->fragments);
	if (!t->census.packets && parser->interface_count)
		r->unknown_link = parser->interfaces->link_type;
	if (!t->error && t->census.skipped[SKIP_LINK_TYPE] == t->census.packets &&
	    !packet_link_known(r->unknown_link))
		t->error = tool_error(EINVAL, "the capture has the unknown link type %u (%s)",
				      r->unknown_link,
				      pcap_datalink_val_to_name((int)r->unknown_link) ?: "no name");
}

/* Read and decode one record. Returns true if that has given a packet for some protocol. */
static bool read_packet(struct reader *r, struct packet *p)
{
	struct census *census = &r->tracker.census;
	struct record record;
	enum skip skip;

	r->tracker.error = source_next(&r->source, &record);
	if (!record.bytes.data) {
		end_of_records(r);
		return false;
	}
	*p = (struct packet){ .time = record.time,
			      .fills_snapshot = record.fills_snapshot,
			      .number = ++census->packets,
			      .file = r->source.captures,
			      .records = 1 };
	skip = packet_decode(p, record.link_type, record.bytes, &r->fragments);
	if (skip == SKIP_LINK_TYPE)
		r->unknown_link = record.link_type;
	if (skip)
		census->skipped[skip] += p->records;
	return !skip && p->transport != TRANSPORT_NONE;
}

static uint8_t *copy_span(uint8_t *to, struct span *span)
{
	const uint8_t *from = span->data;

	span->data = to;
	return span->stored ? mempcpy(to, from, span->stored) : to;
}

static void keep_for_later(struct reader *r, const struct packet *p)
{
	size_t cost = sizeof(struct early_packet) + p->payload.stored + p->trailer.stored;
	struct early_packet *early = malloc(cost);

	if (!early) {
		tracker_out_of_memory(&r->tracker);
		return;
	}
	*early = (struct early_packet){ .packet = *p, .cost = cost };
	copy_span(copy_span(early->copy, &early->packet.payload), &early->packet.trailer);
	list_append(&r->ahead, &early->link);
	r->ahead_bytes += cost;
	if (is_infiniband(p))
		pairing_observe(&r->pairing, p);
}

static bool needs_pairing(struct reader *r, const struct packet *p)
{
	return is_infiniband(p) && ib_needs_pairing(&r->tracker, p);
}

static void dispatch_earliest(struct reader *r)
{
	struct early_packet *early = list_pop(&r->ahead, struct early_packet, link);
	struct packet p;

	if (needs_pairing(r, &early->packet))
		while (!r->tracker.error && !r->exhausted && r->ahead_bytes < MAX_HELD_BYTES)
			if (read_packet(r, &p))
				keep_for_later(r, &p);
	dispatch(r, &early->packet);
	pairing_forget(&r->pairing, early->packet.number + 1);
	r->ahead_bytes -= early->cost;
	free(early);
}

static void dispatch_next(struct reader *r)
{
	struct packet p;

	if (!read_packet(r, &p))
		return;
	if (needs_pairing(r, &p))
		keep_for_later(r, &p);
	else
		dispatch(r, &p);
}

/* Take one step, which may queue events. Returns false when nothing is left to do. */
static bool advance(struct reader *r)
{
	struct tracker *t = &r->tracker;
	bool ended = r->exhausted && list_empty(&r->ahead);
	struct flow *flow = flows_next_to_evict(t, ended);

	if (flow) {
		if (!ended && !flow->closed)
			conversation_note(flow, NOTE_EVICTED);
		flow_retire(flow);
	} else if (t->held_bytes > MAX_HELD_BYTES) {
		flow = list_first(&t->waiting, struct flow, by_wait);
		flow->ops->stop_waiting(flow);
	} else if (!list_empty(&r->ahead)) {
		dispatch_earliest(r);
	} else if (!ended) {
		dispatch_next(r);
	}
	return flow || !ended;
}

static bool is_finished(const struct tracker *t)
{
	return t->error || (t->options.selection == SELECT_ONE && t->chosen &&
			    t->chosen->ending == ENDING_FLAWED);
}

int reader_next(struct reader *r, struct capture_event *event)
{
	struct tracker *t = &r->tracker;

	if (r->given)
		ready_event_drop(t);
	while (!t->events && !is_finished(t) && advance(r))
		continue;
	r->given = !t->error && t->events;
	*event = r->given ? t->events->event : (struct capture_event){ 0 };
	return t->error;
}

const struct conversation *reader_conversation(const struct reader *r, unsigned int number)
{
	const struct tracker *t = &r->tracker;

	if (number == t->options.stream)
		return t->chosen;
	return number && number <= MIN(t->census.conversations, CAPTURE_MAX_LISTED)
		       ? t->listed[number - 1]
		       : NULL;
}

const struct census *reader_census(const struct reader *r)
{
	return &r->tracker.census;
}

const char *reader_cut(const struct reader *r)
{
	return *r->source.cut ? r->source.cut : NULL;
}

int reader_open(struct reader **reader, const char *const *paths, unsigned int count,
		const struct reader_options *options)
{
	struct reader *r = calloc(1, sizeof(*r));

	*reader = r;
	if (!r)
		return tool_perror(ENOMEM, "cannot read the capture");
	source_open(&r->source, paths, count);
	tracker_init(&r->tracker, options);
	fragments_init(&r->fragments, &r->tracker.census);
	pairing_init(&r->pairing, &r->tracker);
	list_init(&r->ahead);
	return 0;
}

void reader_close(struct reader *r)
{
	struct tracker *t = r ? &r->tracker : NULL;
	struct flow *flow;

	if (!r)
		return;
	while ((flow = flows_next_to_evict(t, true)))
		flow_destroy(flow);
	while (!list_empty(&r->ahead))
		free(list_pop(&r->ahead, struct early_packet, link));
	while (t->events)
		ready_event_drop(t);
	free(t->spare.data);
	pairing_forget(&r->pairing, UINT64_MAX);
	fragments_clear(&r->fragments);
	conversations_free(t);
	source_close(&r->source);
	free(r);
}
