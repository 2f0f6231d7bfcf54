/* SPDX-License-Identifier: MIT */
/* A relay joins one client's connection to a connection of its own to the target. */
#ifndef RMITM_RELAY_H
#define RMITM_RELAY_H

#include <stdatomic.h>

#include "fault.h"
#include "options.h"

/*
 * After one side has closed, how long its remaining messages wait for the other side to take one of
 * them. --delay is added to this.
 */
#define DRAIN_TIMEOUT_SECONDS 30

/* The state that all relays share. */
struct proxy {
	const struct options *options;
	struct writer writer;
	struct msk_pd *target_pd; /* makes the connections to the target share their threads */
	atomic_bool failed; /* the file cannot be written */

	pthread_mutex_t lock;
	pthread_cond_t emptied;
	struct relay *relays;
	unsigned int clients; /* the number of clients so far, for numbering them */
};

/*
 * A message buffer. It is posted as a receive on its own side, may wait in the relay's queue, is
 * posted as a send on the other side, and then starts again.
 */
struct block {
	struct relay *relay;
	enum side side;
	msk_data_t data;
	struct block *next;
	double due; /* when a queued block is to be sent, as a value of tool_now() */
};

/* One of a relay's two connections. */
struct end {
	msk_trans_t *trans; /* NULL once the transport is being destroyed */
	struct ibv_mr *mr;
	bool closed;
	bool sent_immediate; /* only its receive callbacks touch this */
	unsigned int undelivered; /* messages from this side that are queued or being sent */
	struct fault faults[FAULT_KINDS];
};

struct relay {
	struct proxy *proxy;
	struct relay *next; /* guarded by the proxy's lock */
	unsigned int number;
	uint8_t *memory;
	struct block *blocks;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct end ends[SIDES];
	struct recording recording;
	bool started; /* both sides are connected */
	bool stopping;
	enum side first_closed;
	struct block *queue, **queue_tail; /* messages that wait for --delay, or for the start */
};

/* Return the attributes that both of a relay's transports need. */
msk_trans_attr_t relay_attributes(const struct options *options);
/* Call tool_open(), and let closing wait for DRAIN_TIMEOUT_SECONDS plus --delay. */
int relay_open(msk_trans_t **trans, msk_trans_attr_t *attr, const struct options *options);
/*
 * Serve @client, a child that has not been accepted yet, on a new thread. The relay owns @client
 * from now on; on failure, @client is destroyed.
 */
void relay_start_or_destroy(struct proxy *proxy, msk_trans_t *client);
/* Tell every relay to close, and wait a few seconds. Returns true if all of them have ended. */
bool relay_stop_all(struct proxy *proxy);

/*
 * Post @block as a receive on its own side. Once either side is connected, the caller must hold the
 * relay's lock.
 */
void forward_post_receive(struct block *block);
/*
 * Send the queued messages as they fall due. Returns once the relay is told to stop, or a side has
 * closed and its messages are delivered or given up. Call it with the relay's lock held.
 */
void forward_until_closed(struct relay *relay);
/* The disconnect callback of both transports. It takes the relay's lock. */
void forward_on_disconnect(msk_trans_t *trans);

#endif /* RMITM_RELAY_H */
