/* SPDX-License-Identifier: MIT */
/* Putting an event together from its packets, and queueing it for the reader's caller. */
#ifndef CAPTURE_ASSEMBLY_H
#define CAPTURE_ASSEMBLY_H

#include "conversation.h"

/* An event in the making. The protocol fills in its address, key and immediate data. */
struct assembly {
	bool open;
	struct capture_event event;
	struct buffer buffer;
};

struct ready_event {
	struct ready_event *next;
	struct capture_event event;
	struct buffer buffer;
};

/* Begin an event that @end has posted. The roles must be known by now. */
void assembly_begin(struct flow *flow, struct assembly *a, int end, enum event_type type);
/* Return whether the event may have @size bytes. If not, record that as a flaw. */
bool assembly_fits(struct flow *flow, const struct assembly *a, uint64_t size);
void assembly_add(struct flow *flow, struct assembly *a, struct span bytes);
/*
 * Count the event, if one is open, and queue it if it is wanted. A read or a write of no bytes does
 * nothing for the peer's program, so it is no event, unless it has immediate data.
 */
void assembly_finish(struct flow *flow, struct assembly *a, double time);
/* If an event is open, record that the file ends inside it. */
void assembly_check_closed(struct flow *flow, const struct assembly *a);
void assembly_free(struct assembly *a);

/* Take the first event off the tracker's queue, which must have one, and free it. */
void ready_event_drop(struct tracker *t);

#endif /* CAPTURE_ASSEMBLY_H */
