/* SPDX-License-Identifier: MIT */
/* Domains and regions, and the table of operations. */
#include "tcp.h"

static int tcp_domain_open(struct domain *domain)
{
	struct tcp_domain *priv = calloc(1, sizeof(*priv));

	if (!priv || keys_init(&priv->keys)) {
		free(priv);
		return ENOMEM;
	}
	domain->owner = &priv->owner;
	domain->priv = priv;
	return 0;
}

static void tcp_domain_close(struct domain *domain)
{
	keys_fini(&tcp_domain_of(domain)->keys);
	free(domain->priv);
}

static void tcp_describe(struct domain *domain, FILE *out)
{
	fprintf(out, "provider: tcp\ndevice: none\ntransport: iWARP\nmax_sge: %d\nmax_reads: %d\n",
		QUEUE_MAX_SGE, READ_DEPTH);
}

static struct ibv_mr *tcp_reg(struct domain *domain, void *addr, size_t size, int access)
{
	return keys_add(&tcp_domain_of(domain)->keys, domain->owner, addr, size, access);
}

static int tcp_dereg(struct domain *domain, struct ibv_mr *mr)
{
	keys_remove(&tcp_domain_of(domain)->keys, mr);
	return 0;
}

/* Receives stay in the core's queues until a message takes one, so there is nothing to make. */
const struct provider tcp_provider = {
	.id = MSK_PROVIDER_TCP,
	.always_batch = true,
	.start = tcp_start,
	.stop = tcp_stop,
	.domain_open = tcp_domain_open,
	.domain_close = tcp_domain_close,
	.describe = tcp_describe,
	.reg = tcp_reg,
	.dereg = tcp_dereg,
	.shared_post = tcp_shared_post,
	.listen = tcp_listen,
	.resolve = tcp_resolve,
	.connect = tcp_connect,
	.accept = tcp_accept,
	.close = tcp_close,
	.release = tcp_release,
	.send = tcp_send,
	.recv = tcp_recv,
	.poll = tcp_poll,
	.arm = tcp_arm,
	.advance = tcp_advance,
	.pulse = tcp_pulse,
};
