/* SPDX-License-Identifier: MIT */
/* Shared receive queues. */
#include "verbs.h"

struct verbs_shared {
	struct ibv_srq *srq; /* replaced under both the cm and the shared lock */
	unsigned int qps;
};

static struct ibv_srq *create_srq(struct shared *shared)
{
	struct ibv_srq_init_attr init = {
		.attr = { .max_wr = shared->queue.depth, .max_sge = shared->queue.max_sge },
	};

	return ibv_create_srq(shared->domain->owner, &init);
}

int verbs_shared_open(struct shared *shared)
{
	struct verbs_shared *priv = calloc(1, sizeof(*priv));
	int err;

	if (!priv)
		return ENOMEM;
	priv->srq = create_srq(shared);
	if (!priv->srq) {
		err = last_error();
		free(priv);
		return err;
	}
	shared->priv = priv;
	shared->domain->pub.srq = priv->srq;
	return 0;
}

void verbs_shared_close(struct shared *shared)
{
	struct verbs_shared *priv = shared->priv;

	ibv_destroy_srq(priv->srq);
	free(priv);
}

void verbs_shared_post(struct shared *shared)
{
	struct verbs_shared *priv = shared->priv;
	struct ibv_sge scratch[QUEUE_MAX_SGE];
	struct ibv_recv_wr wr, *bad;
	struct request *req;

	while ((req = shared_take(shared))) {
		wr.wr_id = wr_id(req, WR_SHARED);
		verbs_fill_recv(&wr, req, scratch, priv->srq->context);
		if (unlikely(ibv_post_srq_recv(priv->srq, &wr, &bad))) {
			/* It is offered again with the next post. */
			shared_untake(shared, req);
			return;
		}
	}
}

struct ibv_srq *verbs_shared_attach(struct shared *shared)
{
	struct verbs_shared *priv = shared->priv;

	priv->qps++;
	return priv->srq;
}

/*
 * Soft-RoCE forgets the buffer that a dying queue pair was filling, and nothing tells which one
 * that was. Only with no queue pair left is it certain that none is in use: then a new queue gets
 * all that have not completed.
 */
void verbs_shared_detach(struct shared *shared)
{
	struct verbs_shared *priv = shared->priv;
	struct ibv_srq *fresh;

	if (--priv->qps)
		return;
	fresh = create_srq(shared);
	if (!fresh)
		return;
	lock(&shared->lock);
	if (ibv_destroy_srq(priv->srq)) {
		/* The application has queue pairs of its own on it. */
		ibv_destroy_srq(fresh);
	} else {
		priv->srq = fresh;
		WRITE_ONCE(shared->domain->pub.srq, fresh);
		shared_restart(shared);
	}
	unlock(&shared->lock);
}
