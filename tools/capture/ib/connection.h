/* SPDX-License-Identifier: MIT */
/* The state of a connection between two queue pairs, and the two steps that its packets take. */
#ifndef CAPTURE_IB_CONNECTION_H
#define CAPTURE_IB_CONNECTION_H

#include "capture/flow/assembly.h"
#include "capture/flow/held.h"
#include "headers.h"

/* One side as a requester: what it asks, and the responses to its reads. */
struct requester {
	bool started;
	uint32_t next; /* the PSN that is due */
	uint32_t first_crc; /* of the first packet that was passed on */
	uint64_t done; /* how many PSNs have been passed on */
	uint32_t reach; /* the highest PSN that its requests may have used so far */
	bool has_ack;
	uint32_t acknowledged; /* the PSN after the highest that the peer has acknowledged */
	struct held *reorder;

	struct assembly operation;
	uint32_t length; /* what its header promised, if that is a read or a write */
	bool aligned; /* the first packet of an operation has been seen */
	uint64_t number; /* of the latest record so far */
	double time;
};

struct connection {
	struct flow flow;
	struct requester ends[2];
	struct list held; /* all that is in the two reorder queues, in the order of the file */
	bool has_request, has_reply; /* of the CM */
	/* The addresses in the CM's packets, which the connection's other packets have too. */
	struct in6_addr hosts[2];
	uint32_t mtu; /* 0 if unknown */
};

static inline struct connection *connection_of(struct flow *flow)
{
	return container_of(flow, struct connection, flow);
}

/* Return whether the queue pairs of both ends are known. */
static inline bool is_paired(const struct flow *flow)
{
	return flow->aliases[0].link && flow->aliases[1].link;
}

static inline bool is_reading(const struct requester *e)
{
	return e->operation.open && e->operation.event.type == EVENT_READ;
}

/* sequence.c: putting the packets in order. */
/* Create a connection whose end 0 is the sender of @packet. Returns NULL if out of memory. */
struct connection *connection_create(struct tracker *t, const struct packet *packet);
void sequence_start(struct requester *e, uint32_t psn);
/* Return whether @ib, from @end, has a PSN so far off that the queue pair must be in new use. */
bool sequence_is_foreign(const struct connection *c, int end, const struct ib_packet *ib);
/* Take a packet that the end @sender has sent. */
void sequence_add(struct connection *c, int sender, const struct packet *packet,
		  const struct ib_packet *ib);

/* operations.c: turning them into events. */
/* Take the packet that is due in the sequence of requester @end. */
void operation_add(struct connection *c, int end, const struct ib_packet *ib, uint32_t records);
/* End the read of @end, whose response is not in the file, as a truncated one. */
void operation_abandon_read(struct connection *c, int end);

/* cm.c */
/* Take a message of the CM. Returns the flow that it belongs to, or NULL. */
struct flow *cm_input(struct tracker *t, const struct packet *packet, const struct ib_packet *ib);

#endif /* CAPTURE_IB_CONNECTION_H */
