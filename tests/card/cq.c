/* SPDX-License-Identifier: MIT */
/* Completion queues and their channels. */
#include "card.h"

struct comp_channel {
	struct ibv_comp_channel pub;
	struct mailbox box;
};

EXPORT struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	LOCKED;
	struct comp_channel *channel = object_new(sizeof(*channel));

	if (mailbox_open(&channel->box)) {
		object_free(channel);
		return NULL;
	}
	channel->pub = (struct ibv_comp_channel){ .context = context, .fd = channel->box.fd };
	return &channel->pub;
}

static struct mailbox *box_of(struct ibv_comp_channel *channel)
{
	return &((struct comp_channel *)checked(channel))->box;
}

EXPORT int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	LOCKED;
	struct mailbox *box = box_of(channel);

	require(!channel->refcnt, "a completion channel is destroyed before its queue");
	mailbox_close(box);
	object_free(channel);
	return 0;
}

EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				    struct ibv_comp_channel *channel, int comp_vector)
{
	struct cq *cq;
	LOCKED;

	if (cqe < 1 || cqe > card.profile->max_cqe || comp_vector < 0 ||
	    comp_vector >= COMP_VECTORS)
		return fail_null(EINVAL);
	cq = object_new(sizeof(*cq));
	cq->pub = (struct ibv_cq){ context, channel, cq_context, .cqe = cqe };
	cq->vector = comp_vector;
	cq->ring = has(INSTANT) ? null_ring_new((unsigned int)cqe) : NULL;
	TAILQ_INIT(&cq->entries);
	if (channel)
		((struct ibv_comp_channel *)checked(channel))->refcnt++;
	return &cq->pub;
}

static void cqe_free(struct cq *cq, struct cqe *cqe)
{
	TAILQ_REMOVE(&cq->entries, cqe, node);
	if (cqe->slots) {
		*cqe->slots -= cqe->frees;
		cq->count--;
	}
	free(cqe->scatter_to);
	free(cqe);
}

EXPORT int ibv_destroy_cq(struct ibv_cq *cq)
{
	LOCKED;
	struct cq *queue = checked(cq);
	void *letter;

	require(!queue->users, "a completion queue is destroyed before its queue pairs");
	require(!queue->unacked, "ibv_destroy_cq would wait for ever for an acknowledgement");
	for (struct cqe *cqe = TAILQ_FIRST(&queue->entries), *next; cqe; cqe = next) {
		next = TAILQ_NEXT(cqe, node);
		cqe_free(queue, cqe);
	}
	if (cq->channel) {
		while ((letter = mailbox_recall(box_of(cq->channel), cq)))
			free(letter);
		cq->channel->refcnt--;
	}
	free(queue->ring);
	object_free(queue);
	return 0;
}

void cq_fire(struct cq *cq)
{
	mailbox_put(box_of(cq->pub.channel), zalloc(sizeof(struct letter)), cq);
}

struct cqe *cq_add(struct ibv_cq *pub, struct qp *qp, uint64_t wr_id, enum ibv_wc_status status)
{
	struct cqe *cqe = zalloc(sizeof(*cqe));
	struct cq *cq = (struct cq *)pub;

	/* The other members of a failed completion are undefined, and must not be believed. */
	if (status)
		memset(&cqe->wc, 0x5a, sizeof(cqe->wc));
	cqe->wc.wr_id = wr_id;
	cqe->wc.status = status;
	cqe->wc.qp_num = qp->pub.qp_num;
	cqe->qp = qp;
	TAILQ_INSERT_TAIL(&cq->entries, cqe, node);
	if (cq->armed)
		cq_fire(cq);
	cq->armed = false;
	return cqe;
}

void cqe_holds_slots(struct ibv_cq *pub, struct cqe *cqe, unsigned int *used, unsigned int count)
{
	cqe->slots = used;
	cqe->frees = count;
	require(++((struct cq *)pub)->count <= pub->cqe, "a completion queue of %d has overrun",
		pub->cqe);
}

void cq_forget(struct ibv_cq *pub, struct qp *qp, bool destroyed)
{
	static unsigned int nobodys;
	struct cq *cq = (struct cq *)pub;

	for (struct cqe *cqe = TAILQ_FIRST(&cq->entries), *next; cqe; cqe = next) {
		next = TAILQ_NEXT(cqe, node);
		if (cqe->qp != qp)
			continue;
		if (has(PURGES_CQ)) {
			cqe_free(cq, cqe);
		} else if (cqe->slots) {
			*cqe->slots -= cqe->frees;
			cqe->slots = &nobodys;
			cqe->frees = 0;
			cqe->qp = destroyed ? NULL : qp;
		}
	}
}

/* It writes to the addresses of the receive, whatever has become of their region. */
static void scatter_from_cqe(const struct cqe *cqe)
{
	const struct ibv_sge *sge = cqe->scatter_to->sge;

	for (uint32_t done = 0, piece; done < cqe->wc.byte_len; done += piece, sge++) {
		piece = MIN(sge->length, cqe->wc.byte_len - done);
		memcpy((void *)(uintptr_t)sge->addr, cqe->data + done, piece);
	}
}

int poll_cq(struct ibv_cq *pub, int count, struct ibv_wc *wc)
{
	LOCKED;
	struct cq *cq = checked(pub);
	bool ended = false;
	int found = 0;

	for (struct cqe *cqe = TAILQ_FIRST(&cq->entries), *next; cqe && found < count && !ended;
	     cqe = next) {
		require(cqe->qp || !has(CQE_POINTS_AT_QP),
			"ibv_poll_cq follows a pointer to a queue pair that has been destroyed");
		if (cqe->scatter_to)
			scatter_from_cqe(cqe);
		if (cqe->kind == CQE_PLAIN)
			wc[found++] = cqe->wc;
		ended = cqe->kind == CQE_ENDS_POLL;
		next = TAILQ_NEXT(cqe, node);
		cqe_free(cq, cqe);
	}
	if (found)
		card_learn();
	return found;
}

int req_notify_cq(struct ibv_cq *pub, int solicited_only)
{
	LOCKED;
	struct cq *cq = checked(pub);

	require(pub->channel && !solicited_only, "a completion queue is armed with no channel");
	cq->armed = true;
	return 0;
}

EXPORT int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	LOCKED;
	struct letter *letter = mailbox_take(box_of(channel));

	if (!letter)
		return -1;
	*cq = (struct ibv_cq *)letter->about;
	*cq_context = (*cq)->cq_context;
	((struct cq *)*cq)->unacked++;
	free(letter);
	return 0;
}

EXPORT void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	LOCKED;
	struct cq *queue = checked(cq);

	require(nevents <= queue->unacked, "a completion event is acknowledged twice");
	queue->unacked -= nevents;
}
