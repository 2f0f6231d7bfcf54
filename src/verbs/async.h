/* SPDX-License-Identifier: MIT */
/* A device's asynchronous events, for the links that have asked for them. */
#ifndef VAHANA_VERBS_ASYNC_H
#define VAHANA_VERBS_ASYNC_H

#include "base/table.h"
#include "provider/link.h"

/* An engine's reader of one device. It lasts as long as its domain. */
struct reader {
	struct ibv_context *context;
	struct loop *cm;
	struct watch device; /* async_fd, which every reader of this device watches */
	struct watch bell; /* an eventfd, which tells that a subscriber is due */

	/* The lock of async.c guards the rest. */
	struct list node;
	bool was_blocking; /* async_fd was so before the device's first reader */
	struct table subscribers; /* by qp_num */
	struct list due;
};

struct event_batch {
	unsigned int count;
	enum ibv_event_type types[LINK_MAX_EVENTS];
};

/* A queue pair's interest in events. It lasts as long as the queue pair has its link. */
struct subscriber {
	struct reader *reader;
	struct link *link;
	struct ibv_qp *qp;
	uint8_t port;
	atomic_bool device_failed;

	/* The lock of async.c guards the rest. */
	struct table_node node;
	struct list due_node;
	struct event_batch waiting;
};

/* async.c. Its lock is a leaf. The caller fills in the constant members of what it adds. */
int async_add_reader(struct reader *reader);
void async_remove_reader(struct reader *reader);
void async_subscribe(struct subscriber *subscriber);
void async_unsubscribe(struct subscriber *subscriber);
/* Pass the device's events to the subscribers of all engines. Returns false if it has gone. */
bool async_read(struct reader *reader);
/* Return a subscriber that has been given events since it was last returned, or NULL. */
struct subscriber *async_next_due(struct reader *reader);
struct event_batch async_take(struct subscriber *subscriber);

#endif
