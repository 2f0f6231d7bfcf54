/* SPDX-License-Identifier: MIT */
/*
 * A flow is what the reader knows of one connection. Its two ends are numbered 0 and 1 as they
 * were met, since which is the client may come out only later.
 */
#ifndef CAPTURE_FLOW_H
#define CAPTURE_FLOW_H

#include <sys/queue.h>

#include "backlog.h"
#include "reader.h"

#define FLOW_BUCKETS 32768
/* Enough of a stream to tell its protocol. */
#define OPENING_SIZE 16
/* An MPA start-up frame's header, or an FPDU's length and DDP header. */
#define IWARP_HEADER_SIZE 20

enum kind {
	KIND_UNDECIDED,
	KIND_RMITM,
	KIND_MOOSHIKA,
	KIND_9P,
	KIND_PUSH,
	KIND_SEGMENT,
	KIND_IWARP,
	KIND_ROCE
};

enum key_type {
	KEY_TCP,
	KEY_MOOSHIKA,
	KEY_QUEUE_PAIR,
	KEY_CM_REQUEST,
	KEY_LAST_PSN,
	KEY_HOSTS
};

/* It has no padding, so it is hashed and compared as bytes. */
struct key {
	struct in6_addr from, to;
	uint32_t type, id;
};

/* One way to find a flow. The first two stand for what its ends send. */
struct alias {
	struct key key;
	struct alias *next, **link;
	struct flow *flow;
};

#define ALIAS_SPARE 2
#define ALIASES 3

/* One end, and what it sends. */
struct end {
	struct in6_addr address;
	uint16_t port, private_size;
	uint8_t *private_data;

	/* In TCP's sequence numbers, or RoCE's. */
	bool started, finished;
	uint32_t first, next;
	uint32_t sent, acknowledged; /* how far it must have got, by its own word and its peer's */
	struct backlog *backlog;
	unsigned int unplaced; /* segments met before it was started */
	uint32_t read_size; /* of an RDMA read that took an unknown number of PSNs */

	/* The frame that it is in: a header, a body, and bytes to skip. */
	uint8_t header[IWARP_HEADER_SIZE], header_size;
	uint32_t body, skip;
	bool greeted, in_private_data, wants_markers, last; /* iWARP */
	bool framed; /* it has sent an FPDU, or over RoCE begun a Send */

	/* The message that it is in. */
	bool open;
	uint32_t size, stored;
};

/* The first bytes of a stream, kept while they are too few to tell its protocol. */
struct opening {
	uint8_t bytes[OPENING_SIZE];
	uint8_t size, used;
	uint16_t boundaries; /* a bit for each byte that may end a message */
	int end;
	double time;
};

/* Each has a bound of its own, so that a port scan does not push conversations out. */
enum rank {
	RANK_IDLE, /* no message yet, or closed */
	RANK_TALKING,
	RANK_CHOSEN,
	RANKS
};

TAILQ_HEAD(flow_list, flow);

struct flow {
	struct alias aliases[ALIASES];
	TAILQ_ENTRY(flow) by_use, by_wait;
	enum rank rank;
	enum kind kind;
	struct end ends[2];
	int client; /* which end; -1 while unknown */
	bool closed;
	bool ending; /* nothing more will come: it is to be drained and freed */
	struct conversation *conversation;
	double time;

	size_t backlog_cost;
	struct opening opening;
	bool send_rtr; /* iWARP: an empty Send may open the stream, and is no message */
	uint32_t cm_id, mtu; /* RoCE */
	bool unpaired; /* RoCE: only one direction is known */
};

struct flow_table {
	struct alias *buckets[FLOW_BUCKETS];
	uint64_t seed;
	struct flow_list ranks[RANKS]; /* least recently used first */
	unsigned int counts[RANKS];
};

void flows_init(struct flow_table *table);

/* End 0 is the sender of @packet. NULL if memory is short. */
struct flow *flow_create(struct flow_table *table, const struct packet *packet, enum kind kind);
void flow_destroy(struct flow_table *table, struct flow *flow);

/* The key for packets that go the way of @packet, or the opposite way. */
struct key key_along(const struct packet *packet, enum key_type type, uint32_t id);
struct key key_against(const struct packet *packet, enum key_type type, uint32_t id);

/* A flow that had this key loses it. */
void flow_name(struct flow_table *table, struct flow *flow, int alias, struct key key);
void flow_unname(struct flow *flow, int alias);
struct flow *flow_find(struct flow_table *table, struct key key, int *alias);

/* Find or make the flow of @packet by its ports, and tell which @end sent it. */
struct flow *flow_by_ports(struct flow_table *table, const struct packet *packet, int *end);

void flow_touch(struct flow_table *table, struct flow *flow, enum rank rank);

/* One that has to go because there are too many, or with @all any that is left. */
struct flow *flows_surplus(struct flow_table *table, bool all);

#endif /* CAPTURE_FLOW_H */
