/* SPDX-License-Identifier: MIT */
#include <search.h>
#include <stdlib.h>

#include "pd.h"

/* msk_dereg_mr() is given nothing but a region, so all open domains are listed by their ibv_pd. */
DEFINE_GLOBAL_LOCK(registry_lock)
static void *registry;

static int compare_pds(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)((const struct pd *)a)->domain.pd;
	uintptr_t y = (uintptr_t)((const struct pd *)b)->domain.pd;

	return (x > y) - (x < y);
}

struct pd *pd_find(const struct ibv_mr *mr, bool (*try_get)(struct engine *engine))
{
	const struct pd key = { .domain.pd = mr->pd };
	struct pd **found, *pd = NULL;

	lock(&registry_lock);
	found = tfind(&key, &registry, compare_pds);
	if (found && try_get((*found)->engine))
		pd = *found;
	unlock(&registry_lock);
	return pd;
}

struct pd *pd_new(struct engine *engine, struct list *pds)
{
	struct pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;
	pd->engine = engine;
	if (pds)
		list_append(pds, &pd->node);
	return pd;
}

static void pd_close(struct pd *pd)
{
	struct domain *domain = &pd->domain;

	lock(&registry_lock);
	tdelete(pd, &registry, compare_pds);
	unlock(&registry_lock);
	domain->provider->ops.domain_close(domain);
	domain->pd = NULL;
	domain->pub.context = NULL;
	domain->pub.pd = NULL;
}

int pd_open(struct pd *pd, struct provider *provider, void *device)
{
	bool listed;
	int err;

	assert_held(&provider->cm->lock);
	pd->domain.provider = provider;
	pd->domain.device = device;
	err = provider->ops.domain_open(&pd->domain);
	if (err)
		return err;
	lock(&registry_lock);
	listed = tsearch(pd, &registry, compare_pds);
	unlock(&registry_lock);
	if (listed)
		return 0;
	pd_close(pd);
	return ENOMEM;
}

void pd_free(struct pd *pd)
{
	for (struct pd *twin; pd; pd = twin) {
		twin = pd->twin;
		if (pd->domain.pd)
			pd_close(pd);
		table_reset(&pd->uses);
		table_reset(&pd->regions);
		free(pd);
	}
}
