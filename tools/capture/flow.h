/* SPDX-License-Identifier: MIT */
/*
 * A flow is the reader's state for one connection. Its two ends are numbered 0 and 1 in the order
 * in which they were seen, because it may become clear only later which one is the client.
 */
#ifndef CAPTURE_FLOW_H
#define CAPTURE_FLOW_H

#include "base/list.h"
#include "reorder.h"
#include "reader.h"

#define FLOW_BUCKETS 32768
/* This many bytes at the start of a stream are enough to identify its protocol. */
#define OPENING_SIZE 16
/* The size of an MPA start-up frame's header, and of an FPDU's length field and DDP header. */
#define IWARP_HEADER_SIZE 20

/* The protocol of a flow, which decides where its messages end. */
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

/* What the id in a key stands for. */
enum key_type {
	KEY_TCP, /* the two ports */
	KEY_MOOSHIKA, /* the two ports, in mooshika's invented headers */
	KEY_QUEUE_PAIR, /* RoCE: the destination queue pair */
	KEY_CM_REQUEST, /* RoCE: the ID of a connection request that awaits its reply */
	KEY_LAST_PSN, /* RoCE: the latest PSN of a flow that lacks its other direction */
	KEY_HOSTS /* RoCE: nothing; finds the latest such flow between two hosts */
};

/* A hash key. It has no padding, so it can be hashed and compared as bytes. */
struct key {
	struct in6_addr from, to;
	uint32_t type, id;
};

/*
 * One of a flow's entries in the hash table. Aliases 0 and 1 match the packets that ends 0 and 1
 * send. ALIAS_SPARE is used while the two directions of a RoCE connection are being paired.
 */
struct alias {
	struct key key;
	struct alias *next, **link;
	struct flow *flow;
};

#define ALIAS_SPARE 2
#define ALIASES 3

/* One end of a flow, and the state of parsing what it sends. */
struct end {
	struct in6_addr address;
	uint16_t port, private_size;
	uint8_t *private_data;

	/*
	 * The position in the stream, in TCP sequence numbers or RoCE packet sequence numbers
	 * (PSNs).
	 */
	bool started, finished;
	uint32_t first, next;
	/*
	 * How far this end is known to have sent, by its own packets and by its peer's ACKs. If
	 * either is ahead of next, the file may have a hole.
	 */
	uint32_t sent, acknowledged;
	struct reorder_node *reorder;
	unsigned int early_segments; /* segments seen while the start of the stream was unknown */
	/* The size of the last RDMA read, if the number of its PSNs is unknown. */
	uint32_t read_size;

	/*
	 * The current frame: its header so far, and the bytes left of its body and to skip after.
	 */
	uint8_t header[IWARP_HEADER_SIZE], header_size;
	uint32_t body, skip;
	/*
	 * For iWARP: the MPA start-up frame has been seen; the body is its private data; it asked
	 * for markers; the current FPDU is the last of its message.
	 */
	bool greeted, in_private_data, wants_markers, last;
	bool framed; /* this end has sent an FPDU, or on RoCE has begun a Send */

	/*
	 * The current message: whether one has begun, its size so far, and how much the file has.
	 */
	bool open;
	uint32_t size, stored;
};

/* The first bytes of a stream, held back while they are too few to identify its protocol. */
struct opening {
	uint8_t bytes[OPENING_SIZE];
	uint8_t size, used;
	uint16_t boundaries; /* bit N is set if a message may end after byte N */
	int end;
	double time;
};

/*
 * The classes of flows for eviction. Each has its own limit, so that the idle flows of a port scan
 * cannot evict conversations.
 */
enum rank {
	RANK_IDLE, /* has carried no message yet, or is closed */
	RANK_ACTIVE,
	RANK_CHOSEN,
	RANKS
};

struct flow {
	struct alias aliases[ALIASES];
	struct list by_use, by_wait;
	enum rank rank;
	enum kind kind;
	struct end ends[2];
	int client; /* the end that is the client, or -1 while unknown */
	bool closed;
	bool ending; /* no more packets will be added: drain the flow, and free it */
	struct conversation *conversation;
	double time;

	size_t reorder_bytes;
	struct opening opening;
	bool send_rtr; /* iWARP: the client may open with an empty Send, which is not a message */
	uint32_t cm_id, mtu; /* RoCE: from the connection request; mtu is 0 if unknown */
	bool unpaired; /* RoCE: only one direction is known */
};

struct flow_table {
	struct alias *buckets[FLOW_BUCKETS];
	uint64_t seed;
	struct list ranks[RANKS]; /* least recently used first */
	unsigned int counts[RANKS];
};

void flows_init(struct flow_table *table);

/* Create a flow whose end 0 is the sender of @packet. Returns NULL if out of memory. */
struct flow *flow_create(struct flow_table *table, const struct packet *packet, enum kind kind);
void flow_destroy(struct flow_table *table, struct flow *flow);

/* Build the key for packets that travel in the direction of @packet, or in the reverse one. */
struct key key_forward(const struct packet *packet, enum key_type type, uint32_t id);
struct key key_reverse(const struct packet *packet, enum key_type type, uint32_t id);

/* Make @key find @flow through the given @alias. Any flow that had this key loses it. */
void flow_set_key(struct flow_table *table, struct flow *flow, int alias, struct key key);
void flow_clear_key(struct flow *flow, int alias);
/* Return the flow that has @key, or NULL. *@alias is set to the alias that matched. */
struct flow *flow_find(struct flow_table *table, struct key key, int *alias);

/*
 * Find or create the flow of @packet by its addresses and ports, and set *@end to the end that sent
 * it. Returns NULL if out of memory.
 */
struct flow *flow_by_ports(struct flow_table *table, const struct packet *packet, int *end);

/* Make @flow the most recently used flow of the class @rank. */
void flow_touch(struct flow_table *table, struct flow *flow, enum rank rank);

/*
 * Return the least recently used flow of a class that is over its limit, or with @all, any
 * remaining flow. Returns NULL if there is none.
 */
struct flow *flows_next_to_evict(struct flow_table *table, bool all);

#endif /* CAPTURE_FLOW_H */
