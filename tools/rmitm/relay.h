/* SPDX-License-Identifier: MIT */
/* One client and its own connection to the target. */
#ifndef RMITM_RELAY_H
#define RMITM_RELAY_H

#include <stdatomic.h>

#include "fault.h"
#include "options.h"

/* How long, beyond --delay, a closed side's messages wait for the other to take one. */
#define PATIENCE_SECONDS 30

/* What all relays share. */
struct proxy {
	const struct options *options;
	struct writer writer;
	struct msk_pd *target_pd; /* so that connections to the target share their threads */
	atomic_bool failed; /* the file cannot be written */

	pthread_mutex_t lock;
	pthread_cond_t emptied;
	struct relay *relays;
	unsigned int clients; /* so far */
};

/* A buffer goes round: a receive on its own side, perhaps the queue, a send on the other. */
struct block {
	struct relay *relay;
	enum side side;
	msk_data_t data;
	struct block *next;
	double due;
};

struct end {
	msk_trans_t *trans; /* NULL once it is being destroyed */
	struct ibv_mr *mr;
	bool closed;
	unsigned int undelivered; /* its messages that are queued or being sent */
	struct fault faults[FAULT_KINDS];
};

struct relay {
	struct proxy *proxy;
	struct relay *next; /* under the proxy's lock */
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
	struct block *queue, **queue_tail;
};

/* What both of a relay's transports need. */
msk_trans_attr_t relay_attributes(const struct options *options);
/* tool_open(), with the patience of a relay. */
int relay_open(msk_trans_t **trans, msk_trans_attr_t *attr, const struct options *options);
/* Serve @client, a request not yet accepted, on a thread of its own. */
void relay_start(struct proxy *proxy, msk_trans_t *client);
/* Have all of them close, and wait a few seconds. True if they have. */
bool relay_stop_all(struct proxy *proxy);

/* forward.c. The relay's lock is held, but for the callback. */
void forward_post_receive(struct block *block);
/* Send what is due, and wait for more, until there is no reason to go on. */
void forward_until_closed(struct relay *relay);
void forward_on_disconnect(msk_trans_t *trans);

#endif /* RMITM_RELAY_H */
