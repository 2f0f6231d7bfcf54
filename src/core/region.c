/* SPDX-License-Identifier: MIT */
/* Registering and deregistering memory. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/fork.h"
#include "drain.h"
#include "pool.h"
#include "provider/srq.h"
#include "region.h"
#include "twin.h"

/* Each function that uses it has parameters named trans and size. */
#define refuse(err, fmt, ...) \
	error_set(trans, err, "cannot register %zu bytes: " fmt, size, ##__VA_ARGS__)

static int explain_failure(msk_trans_t *trans, const void *addr, size_t size, int err)
{
	struct rlimit limit;

	/* The kernel answers a limit of 0 with EPERM. */
	if ((err == ENOMEM || err == EPERM) && trans->pd->context &&
	    !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY)
		return refuse(err, "the memlock limit (ulimit -l) is %ju KiB",
			      (uintmax_t)limit.rlim_cur / 1024);
	if (err == EFAULT)
		return refuse(err, "the memory at %p is not mapped, or not with that access", addr);
	return refuse(err, "%s", strerror(err));
}

static int check_region(msk_trans_t *trans, uint64_t start, size_t size, int access)
{
	if (!trans)
		return refuse(EINVAL, "the transport is NULL");
	if (conn_is_gone(conn_of(trans)))
		return refuse(EINVAL, DESTROYED);
	if (!conn_of(trans)->pd)
		return refuse(EINVAL, NO_DEVICE_YET);
	if (engine_inherited(conn_of(trans)->engine))
		return refuse(EINVAL, INHERITED);
	if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(EINVAL,
			      "access %#x lets a peer write, and so needs IBV_ACCESS_LOCAL_WRITE",
			      access);
	if (!size)
		return refuse(EINVAL, "a region cannot be empty");
	if (start > UINTPTR_MAX - size)
		return refuse(EINVAL, "from %#jx, they go past the end of the address space",
			      (uintmax_t)start);
	return 0;
}

/*
 * No call tells whether libibverbs keeps registered pages from children: ibv_is_fork_initialized()
 * denies it on a kernel that has no need of that. So the first region is looked at. The mode cannot
 * change once there has been one.
 */
static bool fork_safe_mode(const struct ibv_mr *mr)
{
	static atomic_int mode = -1;

	if (mode < 0)
		mode = fork_omits_page(mr->addr);
	return mode;
}

static void warn_of_shared_pages(msk_trans_t *trans, const struct ibv_mr *mr)
{
	if (!(READ_ONCE(trans->debug) & MSK_DEBUG_EVENT) || !mr->context || !mr->addr ||
	    !(((uintptr_t)mr->addr | mr->length) % (size_t)sysconf(_SC_PAGESIZE)) ||
	    !fork_safe_mode(mr))
		return;
	log_line(MSK_DEBUG_EVENT, trans,
		 "the region of %zu bytes at %p is not whole pages: under RDMAV_FORK_SAFE a forked "
		 "child loses all that shares its pages, and may crash",
		 mr->length, mr->addr);
}

/* Have the new region @mr keep its engine alive. If that fails, it is deregistered. */
static struct ibv_mr *adopt(msk_trans_t *trans, struct ibv_mr *mr, size_t size, int access,
			    bool fixed)
{
	struct pd *pd = conn_of(trans)->pd;
	int err;

	loop_lock(&pd->engine->cm);
	err = registration_add(pd, mr, access, fixed);
	loop_unlock(&pd->engine->cm);
	if (err) {
		pd->domain.provider->ops.dereg(&pd->domain, mr);
		return null_with_errno(
			err == ENOMEM ? refuse(err, "out of memory")
				      : refuse(err, "the clients on tcp cannot have its key"));
	}
	engine_get(pd->engine);
	return mr;
}

PUBLIC struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access)
{
	int err = check_region(trans, (uintptr_t)memaddr, size, access);
	struct domain *domain;
	struct ibv_mr *mr;
	CANCEL_GUARD(guard);

	if (err)
		return null_with_errno(err);
	if (!memaddr && !(access & IBV_ACCESS_ON_DEMAND))
		return null_with_errno(refuse(EINVAL, "the address is NULL"));
	domain = &conn_of(trans)->pd->domain;
	mr = domain->provider->ops.reg(domain, memaddr, size, access);
	if (!mr)
		return null_with_errno(explain_failure(trans, memaddr, size, last_error()));
	warn_of_shared_pages(trans, mr);
	return adopt(trans, mr, size, access, access & IBV_ACCESS_ZERO_BASED);
}

/* The kernel would refuse these too, but with nothing to tell its reasons apart. */
static int check_dmabuf(msk_trans_t *trans, int fd, uint64_t offset, size_t size, uint64_t iova)
{
	if (fcntl(fd, F_GETFD) < 0)
		return refuse(EBADF, "descriptor %d is not open", fd);
	if ((offset ^ iova) % (uint64_t)sysconf(_SC_PAGESIZE))
		return refuse(EINVAL, "offset %#jx and iova %#jx are at different places in a page",
			      (uintmax_t)offset, (uintmax_t)iova);
	return 0;
}

static int explain_dmabuf_failure(msk_trans_t *trans, const struct domain *domain, int fd,
				  size_t size, int err)
{
	/* The second comes from a kernel that is too old to know the request. */
	if (err == ENOTSUP || err == EPROTONOSUPPORT)
		return refuse(ENOTSUP, "%s cannot use a dma-buf",
			      domain->pub.context ? "the device, its driver or libibverbs"
						  : "the tcp provider");
	if (err == EINVAL)
		return refuse(
			err,
			"descriptor %d is not a dma-buf, or not one with that range and access",
			fd);
	return refuse(err, "the dma-buf of descriptor %d: %s", fd, strerror(err));
}

PUBLIC struct ibv_mr *msk_reg_dmabuf(msk_trans_t *trans, int fd, uint64_t offset, size_t size,
				     uint64_t iova, int access)
{
	CANCEL_GUARD(guard);
	int err = check_region(trans, iova, size, access)
			  ?: check_dmabuf(trans, fd, offset, size, iova);
	struct domain *domain;
	struct ibv_mr *mr;

	if (err)
		return null_with_errno(err);
	/* For a client that has fallen back, this is the twin, which refuses. */
	domain = conn_domain(conn_of(trans));
	mr = domain->provider->ops.reg_dmabuf(domain, fd, offset, size, iova, access);
	if (!mr)
		return null_with_errno(
			explain_dmabuf_failure(trans, domain, fd, size, last_error()));
	return adopt(trans, mr, size, access, true);
}

static int deregister(struct ibv_mr *mr)
{
	struct registration *registration;
	struct engine *engine;
	bool holds_engine;
	struct pd *pd;
	int err;

	pd = pd_find(mr, engine_try_get);
	/* A region from ibv_reg_mr() holds no reference, so it may have outlived its engine. */
	if (!pd)
		return providers_get(MSK_PROVIDER_VERBS).dereg(NULL, mr);
	engine = pd->engine;
	if (engine_inherited(engine))
		return 0;

	loop_lock(&engine->cm);
	drain_region_drops_lock(pd, mr);
	if (pd->srq)
		srq_revoke(pd->srq, mr);
	registration = registration_take(pd, mr);
	loop_unlock(&engine->cm);

	holds_engine = registration;
	if (registration)
		registration_free(pd, registration);
	err = pd->domain.provider->ops.dereg(&pd->domain, mr);
	if (holds_engine)
		engine_put(engine);
	engine_put(engine);
	return err;
}

PUBLIC int msk_dereg_mr(struct ibv_mr *mr)
{
	const struct pool_region *pool;
	CANCEL_GUARD(guard);
	int err;

	if (!mr)
		return error_set(NULL, EINVAL, "cannot deregister a region: mr is NULL");
	pool = pool_region_of(mr);
	err = deregister(pool ? pool->original : mr);
	return err ? error_set(NULL, err, "cannot deregister a region: %s", strerror(err)) : 0;
}
