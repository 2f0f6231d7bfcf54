/* SPDX-License-Identifier: MIT */
/* A protection domain. An engine has one for each provider and device that it has used. */
#ifndef VAHANA_CORE_PD_H
#define VAHANA_CORE_PD_H

#include "base/table.h"
#include "provider/provider.h"

struct engine;

struct pd {
	struct domain domain;
	struct engine *engine;
	struct list node; /* in engine.pds */

	/* This leaf lock guards the table, which uses.c explains. */
	struct lock uses_lock;
	struct table uses;

	/* This changes under the CM lock and that one together, so either is enough to read it. */
	struct table regions; /* those that the library has registered, by lkey; see twin.c */
	struct cond unpinned; /* goes with the leaf lock, as the regions' pins do */

	_Atomic uint64_t registered_bytes; /* in those regions */

	/* The CM lock guards these. */
	struct srq *srq;
	unsigned int fixed_regions; /* how many of the regions no twin can have */
	struct pd *twin; /* or NULL; once it is set, it stays */
	bool twin_complete; /* the twin has all the other regions */
};

static inline struct pd *pd_of(struct msk_pd *pub)
{
	return container_of(pub, struct pd, domain.pub);
}

/* Make a protection domain that has no device yet, and append it to @pds unless that is NULL. */
struct pd *pd_new(struct engine *engine, struct list *pds);
void pd_free(struct pd *pd);
/* Give it its provider and device. The caller holds the CM lock. */
int pd_open(struct pd *pd, struct provider *provider, void *device);

/*
 * Return the open protection domain that @mr belongs to, or NULL. @try_get is called while the
 * domain cannot go away; it takes a reference to the engine, or returns false if that is ending.
 */
struct pd *pd_find(const struct ibv_mr *mr, bool (*try_get)(struct engine *engine));

#endif
