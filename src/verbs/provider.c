/* SPDX-License-Identifier: MIT */
/* The verbs provider's domains, and its table of operations. */
#include <endian.h>
#include <inttypes.h>
#include <unistd.h>

#include "verbs.h"

/* librdmacm keeps its devices open for good, so a forked child would share its parent's. */
static bool inherited_verbs(void)
{
	static _Atomic(pid_t) first_user;
	pid_t self = getpid(), user = 0;

	return !atomic_compare_exchange_strong(&first_user, &user, self) && user != self;
}

static int verbs_start(struct provider *provider)
{
	if (!verbs_device_present())
		return ENODEV;
	return inherited_verbs() ? ENOTSUP : verbs_cm_start(provider);
}

static int verbs_domain_open(struct domain *domain)
{
	struct verbs_domain *priv = calloc(1, sizeof(*priv));
	struct ibv_context *context = domain->device;
	int err;

	if (!priv)
		return ENOMEM;
	err = ibv_query_device(context, &priv->attr);
	if (err)
		goto err_free;
	/*
	 * librdmacm closes a removed device after its last id, but regions may last longer. Before
	 * rdma-core 38 this fails if any other device cannot be opened, which must not stop this
	 * one.
	 */
	priv->pinned = rdma_get_devices(NULL);
	if (!priv->pinned && errno == ENOMEM) {
		err = ENOMEM;
		goto err_free;
	}
	priv->mlx5 = verbs_mlx5_find(context);
	domain->read_access =
		IBV_ACCESS_LOCAL_WRITE | (is_iwarp(context) ? IBV_ACCESS_REMOTE_WRITE : 0);
	domain->pd = ibv_alloc_pd(context);
	if (!domain->pd) {
		err = last_error();
		goto err_unpin;
	}
	priv->sink = verbs_own_region_new(domain->pd, 1, domain->read_access);
	if (!priv->sink) {
		err = last_error();
		goto err_pd;
	}
	domain->pub.context = context;
	domain->pub.pd = domain->pd;
	domain->priv = priv;
	return 0;

err_pd:
	ibv_dealloc_pd(domain->pd);
	domain->pd = NULL;
err_unpin:
	if (priv->pinned)
		rdma_free_devices(priv->pinned);
err_free:
	free(priv);
	return err;
}

static void verbs_domain_close(struct domain *domain)
{
	struct verbs_domain *priv = domain->priv;

	verbs_monitor_close(priv);
	verbs_cq_free_all(priv);
	verbs_own_region_free(priv->sink);
	table_reset(&priv->unwritable);
	/* If the application still has objects of its own in the domain, they need the device. */
	if (ibv_dealloc_pd(domain->pd) != EBUSY && priv->pinned)
		rdma_free_devices(priv->pinned);
	free(priv);
}

static void verbs_describe(struct domain *domain, FILE *out)
{
	const struct ibv_device_attr *attr = &((struct verbs_domain *)domain->priv)->attr;
	struct ibv_context *context = domain->pub.context;
	char firmware[4 * sizeof(attr->fw_ver)];

	log_escape(firmware, sizeof(firmware), attr->fw_ver);
	fprintf(out,
		"provider: verbs\ndevice: %s\ntransport: %s\nfirmware: %s\n"
		"node_guid: %016" PRIx64 "\nmax_depth: %d\nmax_sge: %d\nmax_reads: %d\n",
		ibv_get_device_name(context->device),
		is_iwarp(context) ? "iWARP" : "InfiniBand or RoCE", firmware,
		(uint64_t)be64toh(attr->node_guid), attr->max_qp_wr, attr->max_sge,
		attr->max_qp_rd_atom);
}

const struct provider_ops verbs_ops = {
	.name = "verbs",
	.available = verbs_available,
	.start = verbs_start,
	.stop = verbs_cm_stop,
	.explain_start = verbs_explain_start,
	.tcp_overlap = verbs_tcp_overlap,
	.domain_open = verbs_domain_open,
	.domain_close = verbs_domain_close,
	.describe = verbs_describe,
	.reg = verbs_reg,
	.reg_dmabuf = verbs_reg_dmabuf,
	.dereg = verbs_dereg,
	.srq_open = verbs_srq_open,
	.srq_close = verbs_srq_close,
	.srq_post = verbs_srq_post,
	.listen = verbs_listen,
	.resolve = verbs_resolve,
	.scout = verbs_scout_start,
	.retreat = verbs_retreat,
	.open = verbs_open,
	.connect = verbs_connect,
	.accept = verbs_accept,
	.diagnose = verbs_diagnose,
	.close = verbs_close,
	.release = verbs_release,
	.send_drops_lock = verbs_send, /* which in fact keeps the lock */
	.recv = verbs_recv,
	.poll = verbs_poll_link,
	.advance = verbs_advance,
	.probe = verbs_probe,
};
