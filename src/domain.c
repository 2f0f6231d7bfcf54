/* SPDX-License-Identifier: MIT */
#include <search.h>
#include <stdlib.h>

#include "domain.h"
#include "engine.h"

/* msk_dereg_mr() is given nothing but the region, so open domains are listed by their owner. */
static struct lock registry_lock;
static void *registry;

static void registry_enter(void)
{
	lock(&registry_lock);
}

static void registry_leave(void)
{
	unlock(&registry_lock);
}

/* A forked child must not inherit the lock from a thread that it does not have. */
static __attribute__((constructor)) void registry_init(void)
{
	pthread_atfork(registry_enter, registry_leave, registry_leave);
}

static int compare_owners(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)((const struct domain *)a)->owner;
	uintptr_t y = (uintptr_t)((const struct domain *)b)->owner;

	return (x > y) - (x < y);
}

struct domain *domain_get_by_region(const struct ibv_mr *mr)
{
	const struct domain key = { .owner = mr->pd };
	struct domain **found, *domain = NULL;

	registry_enter();
	found = tfind(&key, &registry, compare_owners);
	if (found && engine_try_get((*found)->engine))
		domain = *found;
	registry_leave();
	return domain;
}

struct domain *domain_new(struct engine *engine)
{
	struct domain *domain = calloc(1, sizeof(*domain));

	if (!domain)
		return NULL;
	domain->engine = engine;
	list_init(&domain->senders);
	list_append(&engine->domains, &domain->node);
	return domain;
}

static void domain_close(struct domain *domain)
{
	registry_enter();
	tdelete(domain, &registry, compare_owners);
	registry_leave();
	domain->engine->provider->domain_close(domain);
	domain->owner = NULL;
	domain->pub.context = NULL;
	domain->pub.pd = NULL;
}

static int domain_open(struct domain *domain, void *device)
{
	bool listed;
	int err;

	domain->device = device;
	err = domain->engine->provider->domain_open(domain);
	if (err)
		return err;
	registry_enter();
	listed = tsearch(domain, &registry, compare_owners);
	registry_leave();
	if (listed)
		return 0;
	domain_close(domain);
	return ENOMEM;
}

void domain_free(struct domain *domain)
{
	if (domain->owner)
		domain_close(domain);
	free(domain);
}

int domain_for_device(struct engine *engine, void *device, struct domain **out)
{
	struct domain *domain;

	/* Only the last one can be without a device. */
	list_for_each(domain, &engine->domains, node) {
		*out = domain;
		if (!domain->owner)
			return domain_open(domain, device);
		if (domain->device == device)
			return 0;
	}
	*out = domain_new(engine);
	return *out ? domain_open(*out, device) : ENOMEM;
}
