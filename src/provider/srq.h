/* SPDX-License-Identifier: MIT */
/* A shared receive queue. It belongs to a domain, and outlives the links that draw on it. */
#ifndef VAHANA_PROVIDER_SRQ_H
#define VAHANA_PROVIDER_SRQ_H

#include "base/table.h"
#include "provider.h"
#include "queue.h"

struct srq {
	struct lock lock;
	struct queue queue; /* its pending list has only receives that the provider has not taken */
	struct list posted; /* those and the active ones, which complete in any order */
	unsigned int posted_count;
	struct table revoked; /* deregistered regions whose receives may not be marked yet */
	uint32_t revocations;
	bool closed;

	atomic_uint refs;
	struct list node; /* for the core */
	struct overdue *overdue; /* for the core too, under the lock */
	struct domain *domain;
	void *priv; /* the provider's */
};

/* A provider calls these three, with the SRQ lock held. */

/* Return the next receive to fill, or NULL. */
struct request *srq_take(struct srq *srq);
/* A receive from srq_take() has not been used, and is to be taken again later. */
void srq_untake(struct srq *srq, struct request *req);
/* The provider has lost all the receives that it took, and is to be offered them again. */
void srq_restart(struct srq *srq);

/* The rest is for the core and link.c. Opening and closing need the CM lock. */
int srq_open(struct domain *domain, int depth, int max_sge, struct srq **out);
/* After this, srq.posted holds the receives that are left, and belongs to the caller. */
void srq_close(struct srq *srq);
void srq_put(struct srq *srq);

void srq_submit_locked(struct srq *srq, struct request *req);
/* The provider is done with @req, which is then no longer posted. */
void srq_retire(struct request *req);
void srq_retire_locked(struct srq *srq, struct request *req);
/* Post a retired receive again, without a callback. */
void srq_repost(struct request *req);
/* Take back the receive with @callback and @arg, unless the provider has it or has had it. */
bool srq_withdraw(struct srq *srq, ctx_callback_t callback, const void *arg);
void srq_put_slot(struct request *req);
void srq_wake_sleepers(struct srq *srq);
/* From now on, srq_mark_if_revoked() marks the receives that have been posted in @mr. */
void srq_revoke(struct srq *srq, const struct ibv_mr *mr);
/* Give @req a status if its region is gone, so that it fails rather than being posted again. */
void srq_mark_if_revoked(struct request *req);
void srq_mark_if_revoked_locked(struct srq *srq, struct request *req);
/* Fail a receive that cannot be written, which would otherwise end one connection after another. */
void srq_condemn(struct request *req);

#endif
