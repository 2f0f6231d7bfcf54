/* SPDX-License-Identifier: MIT */
/*
 * A client may leave verbs for tcp when its program has registered memory already, and has posted
 * it or told the server its keys. So a device's domain can have a twin on tcp, which holds the same
 * regions under the same keys. Only the provider sees the twin: the program keeps its domain and
 * its regions, and may go on sharing them with clients that have stayed on the device.
 */
#include <stdlib.h>

#include "provider/link.h"
#include "twin.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct registration {
	struct table_node node;
	struct ibv_mr *mr;
	int access;
	bool fixed;
	unsigned int pins; /* under pd.uses_lock */
	/* These are in the twin. The second is there only if a peer needs a key of its own. */
	struct ibv_mr *by_lkey, *by_rkey;
};

static _Atomic uint64_t registered_bytes;

static struct registration *registration_of(struct table_node *node)
{
	return container_of(node, struct registration, node);
}

static int copy_once(struct domain *twin, const struct ibv_mr *mr, int access, uint32_t key,
		     struct ibv_mr **copy)
{
	if (!*copy)
		*copy = twin->provider->ops.reg_with_key(twin, mr->addr, mr->length, access, key);
	return *copy ? 0 : last_error();
}

/* Where the two keys differ, a peer must get nowhere with the local one. */
static int copy_to_twin(struct pd *pd, struct registration *registration)
{
	const struct ibv_mr *mr = registration->mr;
	struct domain *twin = &pd->twin->domain;
	int access = registration->access, err;

	if (registration->fixed)
		return 0;
	if (mr->lkey == mr->rkey)
		return copy_once(twin, mr, access, mr->lkey, &registration->by_lkey);
	err = copy_once(twin, mr, access & ~REMOTE_ACCESS, mr->lkey, &registration->by_lkey);
	if (err || !(access & REMOTE_ACCESS))
		return err;
	return copy_once(twin, mr, access, mr->rkey, &registration->by_rkey);
}

static void remove_copy(struct pd *pd, struct ibv_mr *copy)
{
	if (copy)
		pd->twin->domain.provider->ops.dereg(&pd->twin->domain, copy);
}

void registration_free(struct pd *pd, struct registration *registration)
{
	lock(&pd->uses_lock);
	while (registration->pins)
		cond_wait(&pd->unpinned, &pd->uses_lock, NULL);
	unlock(&pd->uses_lock);
	remove_copy(pd, registration->by_rkey);
	remove_copy(pd, registration->by_lkey);
	free(registration);
}

int registration_add(struct pd *pd, struct ibv_mr *mr, int access, bool fixed)
{
	struct registration *registration = malloc(sizeof(*registration));
	int err;

	if (!registration)
		return ENOMEM;
	*registration = (struct registration){ .mr = mr, .access = access, .fixed = fixed };
	err = pd->twin ? copy_to_twin(pd, registration) : 0;
	if (err) {
		registration_free(pd, registration);
		return err;
	}
	lock(&pd->uses_lock);
	table_add(&pd->regions, &registration->node, mr->lkey);
	unlock(&pd->uses_lock);
	pd->fixed_regions += fixed;
	pd->registered_bytes += mr->length;
	registered_bytes += mr->length;
	return 0;
}

struct registration *registration_take(struct pd *pd, const struct ibv_mr *mr)
{
	struct table_node *node = table_find(&pd->regions, mr->lkey);

	while (node && registration_of(node)->mr != mr)
		node = table_next(node);
	if (!node)
		return NULL;
	lock(&pd->uses_lock);
	table_remove(&pd->regions, node);
	unlock(&pd->uses_lock);
	pd->fixed_regions -= registration_of(node)->fixed;
	pd->registered_bytes -= mr->length;
	registered_bytes -= mr->length;
	return registration_of(node);
}

/* A device may have given the key of a region that is gone to another. */
static bool cpu_can_reach(const struct registration *registration, const struct ibv_sge *range)
{
	const struct ibv_mr *mr = registration->mr;
	uint64_t offset = range->addr - (uintptr_t)mr->addr;

	return !registration->fixed && offset <= mr->length && range->length <= mr->length - offset;
}

struct registration *registration_pin(struct pd *pd, const struct ibv_sge *range)
{
	struct registration *registration = NULL;
	struct table_node *node;

	lock(&pd->uses_lock);
	node = table_find(&pd->regions, range->lkey);
	if (node && cpu_can_reach(registration_of(node), range)) {
		registration = registration_of(node);
		registration->pins++;
	}
	unlock(&pd->uses_lock);
	return registration;
}

void registration_unpin(struct pd *pd, struct registration *registration)
{
	lock(&pd->uses_lock);
	if (!--registration->pins)
		cond_broadcast(&pd->unpinned);
	unlock(&pd->uses_lock);
}

uint64_t registration_bytes(void)
{
	return registered_bytes;
}

bool twin_suits(const struct pd *pd, const struct provider *provider)
{
	return pd && pd->domain.pd && pd->domain.provider != provider && provider->ops.reg_with_key;
}

static bool knows_regions(struct pd *pd, const struct request *req)
{
	for (int i = 0; i < req->num_sge; i++)
		if (req->sge[i].length && !table_find(&pd->regions, req->sge[i].lkey))
			return false;
	return true;
}

const char *twin_obstacle(struct pd *pd, struct link *link)
{
	const struct request *req;

	if (pd->fixed_regions)
		return "not tried, as only the device can reach a dma-buf or a zero-based region";
	lock(&link->lock);
	for (req = link->rq.pending.head; req && knows_regions(pd, req); req = req->next)
		;
	unlock(&link->lock);
	return req ? "not tried, as a posted receive is in no region of msk_reg_mr()" : NULL;
}

struct filling {
	struct pd *pd;
	int err;
};

static void fill_with(struct table_node *node, void *arg)
{
	struct filling *filling = arg;

	filling->err = filling->err ?: copy_to_twin(filling->pd, registration_of(node));
}

/* A twin that a failure has left half full gets the rest from the next client that needs it. */
static int fill(struct pd *pd)
{
	struct filling filling = { pd, 0 };

	if (!pd->twin_complete)
		table_walk(&pd->regions, fill_with, &filling);
	pd->twin_complete = !filling.err;
	return filling.err;
}

static int make(struct pd *pd, struct link *link)
{
	struct pd *twin = pd_new(pd->engine, NULL);
	int err = twin ? pd_open(twin, link->provider, link->device) : ENOMEM;

	if (err)
		pd_free(twin);
	else
		pd->twin = twin;
	return err;
}

int twin_open(struct pd *pd, struct link *link, struct domain **out)
{
	int err = (pd->twin ? 0 : make(pd, link)) ?: fill(pd);

	assert_cm_held(link);
	if (err)
		return link_blame(link, "taking over the device's regions", err);
	*out = &pd->twin->domain;
	return 0;
}
