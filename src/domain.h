/* SPDX-License-Identifier: MIT */
/* A protection domain: one for each device that an engine uses, for as long as the engine lasts. */
#ifndef VAHANA_DOMAIN_H
#define VAHANA_DOMAIN_H

#include "list.h"
#include "lock.h"
#include "provider.h"

struct domain {
	struct msk_pd pub;
	struct engine *engine;
	struct list node;

	/* Constant once it is open. */
	void *device; /* whatever the provider named it by */
	struct ibv_pd *owner; /* the pd member of its regions; NULL until it is open */
	void *priv; /* the provider's */

	/*
	 * Connections that have sent since a deregistration last found them idle, so that the next
	 * need not look at all the others. No lock is taken under this one.
	 */
	struct lock senders_lock;
	struct list senders;

	/* Under the cm lock. */
	struct shared *shared;
	void *regions; /* a tsearch() tree of those from msk_reg_mr() */
};

static inline struct domain *domain_of(struct msk_pd *pd)
{
	return container_of(pd, struct domain, pub);
}

/* Add a domain, as yet without a device, to the engine. */
struct domain *domain_new(struct engine *engine);
void domain_free(struct domain *domain);

/* cm. The engine's domain for @device, opened if need be. */
int domain_for_device(struct engine *engine, void *device, struct domain **out);

/* The domain that holds @mr, with a reference to its engine; NULL if it is none of ours. */
struct domain *domain_get_by_region(const struct ibv_mr *mr);

#endif
