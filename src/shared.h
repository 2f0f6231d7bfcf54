/* SPDX-License-Identifier: MIT */
/* Shared receives: one queue for each domain, which outlives the connections that draw on it. */
#ifndef VAHANA_SHARED_H
#define VAHANA_SHARED_H

#include "queue.h"

struct conn;

struct shared {
	struct lock lock;
	struct queue queue; /* pending holds only those that the provider has not taken */
	struct list posted; /* those and the active ones, which finish in any order */
	unsigned int posted_count;
	bool closed;

	atomic_uint refs; /* the domain's, and one for each connection */
	struct list node; /* in conn.orphans */
	const struct provider *provider;
	struct domain *domain;
	void *priv; /* the provider's */
};

/* For providers. */

/* shared. The next buffer to fill, or NULL. */
struct request *shared_take(struct shared *shared);
/* shared. The device would not have it. */
void shared_untake(struct shared *shared, struct request *req);
/* poll. A message of @length bytes has come in on @conn; or if @imm is not NULL, that value. */
void shared_complete(struct conn *conn, struct request *req, uint32_t length, const uint32_t *imm);
/* poll. The buffer got no whole message from @conn, which has failed or is closing. */
void shared_return(struct conn *conn, struct request *req);
/* shared. The provider has lost hold of all that it took, and is to be offered it again. */
void shared_restart(struct shared *shared);

/* For the core. */

/* cm. shared_join() is for a child; a listener only counts. */
void shared_count_user(struct conn *conn);
int shared_join(struct conn *conn);
/* cm. The last user to leave closes the queues, and takes them as conn.orphans. */
void shared_leave(struct conn *conn);
/* On the worker: call back the receives that were left in them. */
void shared_cancel_orphans(struct conn *conn);
void shared_put(struct shared *shared);

/* shared */
void shared_submit(struct shared *shared, struct request *req);
/* These take the lock. */
void shared_repost(struct shared *shared, struct request *req);
void shared_put_slot(struct shared *shared, struct request *req);
void shared_wake_sleepers(struct shared *shared);
/* Buffers in @mr are of no more use: fail them in place of putting them back. */
void shared_revoke(struct shared *shared, const struct ibv_mr *mr);

#endif
