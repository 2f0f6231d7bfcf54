/* SPDX-License-Identifier: MIT */
/* The program's regions, and the provider's own. */
#include <unistd.h>

#include "verbs.h"

struct ibv_mr *verbs_own_region_new(struct ibv_pd *pd, size_t size, int access)
{
	/* Under RDMAV_FORK_SAFE a child loses whole pages, so these are shared with nothing. */
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	void *memory = aligned_alloc(page, (size + page - 1) / page * page);
	struct ibv_mr *mr = memory ? ibv_reg_mr(pd, memory, size, access) : NULL;
	int err = last_error();

	if (mr)
		return mr;
	free(memory);
	return null_with_errno(err);
}

void verbs_own_region_free(struct ibv_mr *mr)
{
	void *memory = mr->addr;

	ibv_dereg_mr(mr);
	free(memory);
}

/* Where bounce.c does the device's work, it must keep out of what the device would not write. */
static struct ibv_mr *keep_cpu_out(struct domain *domain, struct ibv_mr *mr)
{
	struct verbs_domain *priv = domain->priv;
	struct table_node *node = malloc(sizeof(*node));

	if (!node) {
		ibv_dereg_mr(mr);
		return null_with_errno(ENOMEM);
	}
	lock(&priv->unwritable_lock);
	table_add(&priv->unwritable, node, mr->lkey);
	unlock(&priv->unwritable_lock);
	return mr;
}

bool verbs_cpu_may_write(struct domain *domain, uint32_t key)
{
	struct verbs_domain *priv = domain->priv;
	bool listed;

	lock(&priv->unwritable_lock);
	listed = table_find(&priv->unwritable, key);
	unlock(&priv->unwritable_lock);
	return !listed;
}

struct ibv_mr *verbs_reg(struct domain *domain, void *addr, size_t size, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(domain->pd, addr, size, access);

	return !mr || access & IBV_ACCESS_LOCAL_WRITE ? mr : keep_cpu_out(domain, mr);
}

/* This is rdma-core 34's, and the library is to build and run with older ones too. */
struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access) __attribute__((weak));

struct ibv_mr *verbs_reg_dmabuf(struct domain *domain, int fd, uint64_t offset, size_t size,
				uint64_t iova, int access)
{
	struct ibv_mr *mr = ibv_reg_dmabuf_mr
				    ? ibv_reg_dmabuf_mr(domain->pd, offset, size, iova, fd, access)
				    : null_with_errno(ENOTSUP);

	if (!mr)
		return NULL;
	/* libibverbs leaves the offset there, and has no further use for it. */
	mr->addr = (void *)(uintptr_t)iova;
	return keep_cpu_out(domain, mr);
}

int verbs_dereg(struct domain *domain, struct ibv_mr *mr)
{
	struct verbs_domain *priv = domain ? domain->priv : NULL;
	struct table_node *node = NULL;

	if (priv) {
		lock(&priv->unwritable_lock);
		node = table_find(&priv->unwritable, mr->lkey);
		if (node)
			table_remove(&priv->unwritable, node);
		unlock(&priv->unwritable_lock);
	}
	free(node);
	return ibv_dereg_mr(mr);
}
