/* SPDX-License-Identifier: MIT */
/* The software provider's domains and regions, and its table of operations. */
#include "connect.h"
#include "soft.h"

static int soft_domain_open(struct domain *domain)
{
	int count = domain->provider->workers->count;
	struct soft_domain *priv = calloc(1, sizeof(*priv) + count * sizeof(struct soft_poller));

	if (!priv)
		return ENOMEM;
	for (int i = 0; i < count; i++)
		soft_poller_init(&priv->pollers[i], &priv->keys);
	domain->pd = &priv->pd;
	domain->read_access = IBV_ACCESS_LOCAL_WRITE;
	domain->priv = priv;
	return 0;
}

static void soft_domain_close(struct domain *domain)
{
	struct soft_domain *priv = soft_domain_of(domain);

	for (int i = 0; i < domain->provider->workers->count; i++)
		soft_poller_fini(&priv->pollers[i]);
	keys_fini(&priv->keys);
	free(priv);
}

static void soft_describe(struct domain *domain, FILE *out)
{
	fprintf(out, "provider: tcp\ndevice: none\ntransport: iWARP\nmax_sge: %d\nmax_reads: %d\n",
		QUEUE_MAX_SGE, READ_DEPTH);
}

static struct ibv_mr *soft_reg(struct domain *domain, void *addr, size_t size, int access)
{
	return keys_add(&soft_domain_of(domain)->keys, domain->pd, addr, size, access, NULL);
}

static struct ibv_mr *soft_reg_with_key(struct domain *domain, void *addr, size_t size, int access,
					uint32_t key)
{
	return keys_add(&soft_domain_of(domain)->keys, domain->pd, addr, size, access, &key);
}

static int soft_dereg(struct domain *domain, struct ibv_mr *mr)
{
	struct workers *workers = domain->provider->workers;

	if (!keys_remove(&soft_domain_of(domain)->keys, mr))
		return 0;
	/* A receiver that has missed the removal is done once it has let go of its poll lock. */
	for (int i = 0; i < workers->count; i++) {
		loop_lock(&workers->at[i].loop);
		loop_unlock(&workers->at[i].loop);
	}
	return 0;
}

static void release_locked(struct link *link)
{
	struct soft_link *sl = link->priv;

	assert_cm_held(link);
	if (link->trans->server > 0) {
		soft_listener_free(link->priv);
		return;
	}
	if (sl->handshake && !link_is_client(link))
		soft_refuse(sl, link->local_data, link->local_data_size);
	if (sl->poller) {
		soft_stop_polling(sl);
		poller_remove_user(link->worker, &sl->poller->poller);
	}
	soft_link_free(sl);
}

static void soft_release(struct link *link)
{
	link_lock_poll(link);
	release_locked(link);
	link_unlock_poll(link);
}

static enum probe_result soft_probe(struct link *link, unsigned int *silent_ms)
{
	struct soft_link *sl = link->priv;

	/* What a departed peer has left behind is still delivered, under a deadline of its own. */
	return sl->peer_gone ? PROBE_HEARD : tcp_probe(&sl->socket, silent_ms);
}

static bool soft_trusts(struct link *link, uint32_t key)
{
	return keys_open_window(&soft_domain_of(link->domain)->keys, key, 0, NULL);
}

/* Receives stay in the core's queues until a message takes one, so no queue has to be made. */
const struct provider_ops soft_tcp_ops = {
	.name = "tcp",
	.always_batch = true,
	.domain_open = soft_domain_open,
	.domain_close = soft_domain_close,
	.describe = soft_describe,
	.reg = soft_reg,
	.reg_with_key = soft_reg_with_key,
	.dereg = soft_dereg,
	.srq_post = soft_srq_post,
	.listen = soft_listen,
	.resolve = soft_resolve,
	.reserve_port = soft_reserve_port,
	.scout = soft_scout,
	.retreat = soft_retreat,
	.connect = soft_connect,
	.accept = soft_accept,
	.close = soft_close,
	.release = soft_release,
	.send_drops_lock = soft_send_drops_lock,
	.recv = soft_recv,
	.trusts = soft_trusts,
	.advance = soft_advance,
	.probe = soft_probe,
};
