/* SPDX-License-Identifier: MIT */
/* The defaults for optional operations, which spare the core a check at each call. */
#include "provider.h"

static bool always_available(void)
{
	return true;
}

static int default_start(struct provider *provider)
{
	return 0;
}

static void default_stop(struct provider *provider)
{
}

static struct ibv_mr *no_dmabuf(struct domain *domain, int fd, uint64_t offset, size_t size,
				uint64_t iova, int access)
{
	return null_with_errno(ENOTSUP);
}

static const char *no_explanation(int err)
{
	return NULL;
}

static enum tcp_overlap no_overlap(void *device)
{
	return OVERLAP_NONE;
}

static void no_diagnosis(struct link *link)
{
}

static int default_srq_open(struct srq *srq)
{
	return 0;
}

static void default_srq_close(struct srq *srq)
{
}

static int default_link_op(struct link *link)
{
	return 0;
}

static bool no_trust(struct link *link, uint32_t key)
{
	return false;
}

struct provider_ops provider_ops_with_defaults(const struct provider_ops *ops)
{
	struct provider_ops all = *ops;

	all.available = all.available ?: always_available;
	all.start = all.start ?: default_start;
	all.stop = all.stop ?: default_stop;
	all.reg_dmabuf = all.reg_dmabuf ?: no_dmabuf;
	all.explain_start = all.explain_start ?: no_explanation;
	all.tcp_overlap = all.tcp_overlap ?: no_overlap;
	all.diagnose = all.diagnose ?: no_diagnosis;
	all.srq_open = all.srq_open ?: default_srq_open;
	all.srq_close = all.srq_close ?: default_srq_close;
	all.reserve_port = all.reserve_port ?: default_link_op;
	all.open = all.open ?: default_link_op;
	all.trusts = all.trusts ?: no_trust;
	return all;
}
