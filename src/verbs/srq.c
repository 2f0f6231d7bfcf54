/* SPDX-License-Identifier: MIT */
/* The device's side of a shared receive queue. */
#include "verbs.h"

struct verbs_srq {
	struct ibv_srq *srq; /* replaced under both the CM lock and the SRQ lock */
	unsigned int qps; /* under the CM lock */
};

static struct ibv_srq *create_srq(struct srq *srq)
{
	struct ibv_srq_init_attr init = {
		.attr = { .max_wr = srq->queue.depth, .max_sge = srq->queue.max_sge },
	};

	return ibv_create_srq(srq->domain->pd, &init);
}

int verbs_srq_open(struct srq *srq)
{
	struct verbs_srq *priv = calloc(1, sizeof(*priv));
	int err;

	if (!priv)
		return ENOMEM;
	priv->srq = create_srq(srq);
	if (!priv->srq) {
		err = last_error();
		free(priv);
		return err;
	}
	srq->priv = priv;
	srq->domain->pub.srq = priv->srq;
	return 0;
}

void verbs_srq_close(struct srq *srq)
{
	struct verbs_srq *priv = srq->priv;

	ibv_destroy_srq(priv->srq);
	free(priv);
}

void verbs_srq_post(struct srq *srq)
{
	struct verbs_srq *priv = srq->priv;
	struct ibv_sge scratch[QUEUE_MAX_SGE];
	struct ibv_recv_wr wr, *bad;
	struct request *req;

	while ((req = srq_take(srq))) {
		wr.wr_id = wr_id(req, WR_SHARED);
		verbs_fill_recv(&wr, req, scratch, priv->srq->context);
		if (unlikely(ibv_post_srq_recv(priv->srq, &wr, &bad))) {
			/* The receive is offered again with the next post. */
			srq_untake(srq, req);
			return;
		}
	}
}

struct ibv_srq *verbs_srq_attach(struct srq *srq)
{
	struct verbs_srq *priv = srq->priv;

	priv->qps++;
	return priv->srq;
}

/*
 * Soft-RoCE forgets the buffer that a dying queue pair was filling, and nothing tells which one
 * that was. Only with no queue pair left is it certain that no buffer is in use. At that point a
 * new SRQ replaces the old one, and gets all the receives that have not completed.
 */
void verbs_srq_detach(struct srq *srq)
{
	struct verbs_srq *priv = srq->priv;
	struct ibv_srq *fresh;

	if (--priv->qps)
		return;
	fresh = create_srq(srq);
	if (!fresh)
		return;
	lock(&srq->lock);
	if (ibv_destroy_srq(priv->srq)) {
		/* The application has queue pairs of its own on the old SRQ, so that stays. */
		ibv_destroy_srq(fresh);
	} else {
		priv->srq = fresh;
		WRITE_ONCE(srq->domain->pub.srq, fresh);
		srq_restart(srq);
	}
	unlock(&srq->lock);
}
