/* SPDX-License-Identifier: MIT */
/* Registering and deregistering memory. */
#include <search.h>
#include <string.h>
#include <sys/resource.h>

#include "drain.h"
#include "provider/srq.h"

static int compare_regions(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void *registration_failed(struct link *link, size_t size, int err)
{
	struct rlimit limit;

	/* The kernel answers a limit of 0 with EPERM. */
	if ((err == ENOMEM || err == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		link_log(link, MSK_DEBUG_EVENT,
			 "cannot register %zu bytes: the memlock limit (ulimit -l) is %ju KiB",
			 size, (uintmax_t)limit.rlim_cur / 1024);
	else
		link_log(link, MSK_DEBUG_EVENT, "cannot register %zu bytes: %s", size,
			 strerror(err));
	return null_with_errno(err);
}

static bool valid_region(const void *addr, size_t size, int access)
{
	if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return false;
	return (addr || (access & IBV_ACCESS_ON_DEMAND)) && size &&
	       size <= UINTPTR_MAX - (uintptr_t)addr;
}

PUBLIC struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access)
{
	struct conn *conn = conn_of(trans);
	struct domain *domain = trans ? conn->link.domain : NULL;
	struct ibv_mr *mr;
	bool listed;

	if (!domain || !valid_region(memaddr, size, access))
		return null_with_errno(EINVAL);
	mr = domain->provider->ops.reg(domain, memaddr, size, access);
	if (!mr)
		return registration_failed(&conn->link, size, last_error());

	loop_lock(&conn->engine->cm);
	listed = tsearch(mr, &conn_pd(conn)->regions, compare_regions);
	loop_unlock(&conn->engine->cm);
	if (!listed) {
		domain->provider->ops.dereg(domain, mr);
		return null_with_errno(ENOMEM);
	}
	engine_get(conn->engine);
	return mr;
}

PUBLIC int msk_dereg_mr(struct ibv_mr *mr)
{
	struct engine *engine;
	bool holds_engine;
	struct pd *pd;
	int err;

	if (!mr)
		return EINVAL;
	pd = pd_find(mr, engine_try_get);
	/* A region from ibv_reg_mr() holds no reference, so it may have outlived its engine. */
	if (!pd)
		return providers_get(MSK_PROVIDER_VERBS).dereg(NULL, mr);
	engine = pd->engine;

	loop_lock(&engine->cm);
	drain_region_drops_lock(pd, mr);
	if (pd->srq)
		srq_revoke(pd->srq, mr);
	holds_engine = tdelete(mr, &pd->regions, compare_regions);
	loop_unlock(&engine->cm);

	err = pd->domain.provider->ops.dereg(&pd->domain, mr);
	if (holds_engine)
		engine_put(engine);
	engine_put(engine);
	return err;
}
