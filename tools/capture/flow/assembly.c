/* SPDX-License-Identifier: MIT */
/* Assembling events and counting them in conversations, whatever protocol carried them. */
#include "assembly.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void assembly_begin(struct flow *flow, struct assembly *a, int end, enum event_type type)
{
	a->open = true;
	a->event = (struct capture_event){ .type = type, .from = side_of(flow, end) };
	if (type == EVENT_SEND)
		conversation_open(flow);
}

bool assembly_fits(struct flow *flow, const struct assembly *a, uint64_t size)
{
	if (size > CAPTURE_MAX_MESSAGE)
		conversation_flaw(flow, "a %s of the %s is over 1 GiB (at least %" PRIu64 " bytes)",
				  event_name(a->event.type), side_name(a->event.from), size);
	return size <= CAPTURE_MAX_MESSAGE;
}

/* The buffer grows only for bytes that are in the file, never for a size that a header claims. */
static void store(struct tracker *t, struct buffer *buffer, size_t offset, struct span bytes)
{
	if (!buffer->data) {
		*buffer = t->spare;
		t->spare = (struct buffer){ 0 };
	}
	if (!buffer->data || offset + bytes.stored > buffer->room) {
		size_t room =
			MAX(offset + bytes.stored, MIN(2 * buffer->room, CAPTURE_MAX_MESSAGE));
		uint8_t *grown = realloc(buffer->data, room);

		if (!grown) {
			tracker_out_of_memory(t);
			return;
		}
		*buffer = (struct buffer){ grown, room };
	}
	memcpy(buffer->data + offset, bytes.data, bytes.stored);
}

static bool may_go_on(struct flow *flow)
{
	return !flow->tracker->error && !flow_has_stopped(flow) && conversation_open(flow);
}

void assembly_add(struct flow *flow, struct assembly *a, struct span bytes)
{
	struct capture_event *event = &a->event;

	if (!bytes.size || !may_go_on(flow) ||
	    !assembly_fits(flow, a, (uint64_t)event->size + bytes.size))
		return;
	/* Once part of an event is missing from the file, store none of the rest. */
	if (event->stored == event->size && bytes.stored) {
		if (is_selected(flow->tracker, flow->conversation))
			store(flow->tracker, &a->buffer, event->stored, bytes);
		event->stored += bytes.stored;
	}
	event->size += bytes.size;
}

static void count(struct party *party, const struct capture_event *event)
{
	party->counts[event->type]++;
	party->bytes[event->type] += event->size;
	party->immediates += event->has_immediate;
	party->invalidations += event->invalidates;
	party->truncated |= event->stored < event->size;
	if (event->type != EVENT_SEND)
		return;
	party->largest = MAX(party->largest, event->size);
	if (event->stored < event->size && !party->first_truncated)
		party->first_truncated = party->counts[EVENT_SEND];
}

static void enqueue(struct tracker *t, struct assembly *a)
{
	struct ready_event *ready = malloc(sizeof(*ready));

	if (!ready) {
		tracker_out_of_memory(t);
		return;
	}
	*ready = (struct ready_event){ .event = a->event, .buffer = a->buffer };
	ready->event.data = a->buffer.data ?: (const uint8_t *)"";
	a->buffer = (struct buffer){ 0 };
	*(t->events ? &t->last_event->next : &t->events) = ready;
	t->last_event = ready;
}

void assembly_finish(struct flow *flow, struct assembly *a, double time)
{
	struct capture_event *event = &a->event;
	bool transfers = event->type == EVENT_READ || event->type == EVENT_WRITE;
	bool counts = a->open && (!transfers || event->size || event->has_immediate);

	a->open = false;
	if (!counts || !may_go_on(flow))
		return;
	event->conversation = flow->conversation;
	event->time = time;
	count(&flow->conversation->parties[event->from], event);
	if (is_selected(flow->tracker, flow->conversation))
		enqueue(flow->tracker, a);
}

void assembly_check_closed(struct flow *flow, const struct assembly *a)
{
	if (a->open)
		conversation_cut(flow, "it ends inside a %s of the %s", event_name(a->event.type),
				 side_name(a->event.from));
}

void assembly_free(struct assembly *a)
{
	free(a->buffer.data);
	*a = (struct assembly){ 0 };
}

void ready_event_drop(struct tracker *t)
{
	struct ready_event *ready = t->events;

	t->events = ready->next;
	if (ready->buffer.room > t->spare.room) {
		free(t->spare.data);
		t->spare = ready->buffer;
	} else {
		free(ready->buffer.data);
	}
	free(ready);
}
