/* SPDX-License-Identifier: MIT */
/*
 * A flow is the reader's state for one connection, and the tracker holds all flows. This is the
 * part that all protocols have in common; each embeds it at the start of a struct of its own.
 *
 * A flow's two ends are numbered 0 and 1 in the order in which they were seen, because it may
 * become clear only later which one is the client. Every flow is parsed in the same way, whichever
 * conversation is chosen, so a conversation gets the same number in each pass over the file.
 */
#ifndef CAPTURE_FLOW_H
#define CAPTURE_FLOW_H

#include "base/list.h"
#include "capture/options.h"
#include "capture/packet/packet.h"

#define FLOW_BUCKETS 32768

/* What the id in a key stands for. */
enum key_type {
	KEY_TCP, /* the two ports */
	KEY_MOOSHIKA, /* the two ports, in mooshika's invented headers */
	KEY_QUEUE_PAIR, /* the destination queue pair */
	KEY_CM_REQUEST /* the ID of a connection request */
};

/* A hash key. It has no padding, so it can be hashed and compared as bytes. */
struct key {
	struct in6_addr from, to;
	uint32_t type, id;
};

/* One of a flow's entries in the hash table. Aliases 0 and 1 match what ends 0 and 1 send. */
struct alias {
	struct key key;
	struct alias *next, **link;
	struct flow *flow;
};

#define ALIAS_CM_REQUEST 2
#define ALIASES 3

struct end {
	struct in6_addr address;
	bool is_lid; /* the address is an InfiniBand LID */
	uint16_t port, private_size;
	uint32_t queue_pair;
	uint8_t *private_data;
};

/*
 * The classes of flows for eviction. Each has its own limit, so that the idle flows of a port scan
 * cannot evict conversations.
 */
enum rank {
	RANK_IDLE, /* has carried no data yet, or is closed */
	RANK_ACTIVE,
	RANK_CHOSEN,
	RANKS
};

struct flow_ops {
	size_t size; /* of the protocol's struct */
	/*
	 * Memory is short, and this flow has waited longest. Get on with at least one packet that
	 * it holds, or report a flaw and drop them all.
	 */
	void (*stop_waiting)(struct flow *flow);
	/* No more packets will come. Process what is held, and judge how the flow has ended. */
	void (*finish)(struct flow *flow);
	/* Free all that the protocol's struct points to. */
	void (*discard)(struct flow *flow);
};

struct flow {
	struct tracker *tracker;
	const struct flow_ops *ops;
	struct alias aliases[ALIASES];
	struct list by_use, by_wait;
	enum rank rank;
	enum kind kind;
	struct end ends[2];
	int client; /* the end that is the client, or -1 while unknown */
	bool closed;
	bool recorded; /* its SYN has the trailer of rmitm or rdump */
	unsigned int notes;
	struct conversation *conversation;
	uint64_t records; /* those of its records that have not been counted as skipped */
	enum skip why_silent; /* what they are counted as, if it never gets a conversation */
	size_t held_bytes;
};

struct buffer {
	uint8_t *data;
	size_t room;
};

struct tracker {
	struct reader_options options; /* a stream of 0 has been replaced by 1 */
	int error; /* the exit status of a failure that has been printed */
	bool file_cut; /* the capture has ended inside a record */
	struct census census;

	struct alias *buckets[FLOW_BUCKETS];
	uint64_t seed;
	struct list ranks[RANKS]; /* least recently used first */
	unsigned int counts[RANKS];
	struct list waiting; /* the flows that hold packets, longest waiting first */
	size_t held_bytes;

	struct conversation *listed[CAPTURE_MAX_LISTED], *chosen;
	struct ready_event *events, *last_event; /* those that are ready for the reader's caller */
	struct buffer spare; /* that of the last event, for the next to reuse */
};

void tracker_init(struct tracker *t, const struct reader_options *options);
void tracker_out_of_memory(struct tracker *t);

uint64_t key_hash(const struct tracker *t, const struct key *key);

/* Build the key for packets that travel in the direction of @p, or in the reverse one. */
static inline struct key key_forward(const struct packet *p, enum key_type type, uint32_t id)
{
	return (struct key){ p->from, p->to, type, id };
}

static inline struct key key_reverse(const struct packet *p, enum key_type type, uint32_t id)
{
	return (struct key){ p->to, p->from, type, id };
}

/* Return the id, for a key, of a TCP segment that goes from one port to another. */
static inline uint32_t id_of_ports(uint16_t from, uint16_t to)
{
	return (uint32_t)from << 16 | to;
}

/* Create a flow whose end 0 is the sender of @packet. Returns NULL if out of memory. */
struct flow *flow_create(struct tracker *t, const struct flow_ops *ops, enum kind kind,
			 const struct packet *packet);
/* Finish @flow, and free it. */
void flow_retire(struct flow *flow);
void flow_destroy(struct flow *flow);

/* Make @key find @flow through the given @alias. Any flow that had this key loses it. */
void flow_set_key(struct flow *flow, int alias, struct key key);
/* Return the flow that has @key, or NULL. *@alias is set to the alias that matched. */
struct flow *flow_find(struct tracker *t, struct key key, int *alias);

/*
 * Find or create the flow of @packet by its addresses and ports, and set *@end to the end that sent
 * it. Returns NULL if out of memory.
 */
struct flow *flow_by_ports(struct tracker *t, const struct flow_ops *ops,
			   const struct packet *packet, int *end);

/* Make @flow the most recently used of its class. Call this after each of its packets. */
void flow_touch(struct flow *flow);

/*
 * Return the least recently used flow of a class that is over its limit, or with @all, any
 * remaining flow. Returns NULL if there is none.
 */
struct flow *flows_next_to_evict(struct tracker *t, bool all);

/* Count @records, which have been added to flow->records, as skipped after all. */
static inline void flow_skip(struct flow *flow, enum skip why, uint32_t records)
{
	flow->records -= records;
	flow->tracker->census.skipped[why] += records;
}

static inline bool flow_has_stopped(const struct flow *flow)
{
	return flow->conversation && flow->conversation->ending == ENDING_FLAWED;
}

#endif /* CAPTURE_FLOW_H */
