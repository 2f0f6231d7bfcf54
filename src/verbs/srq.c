/* SPDX-License-Identifier: MIT */
/* The device's side of a shared receive queue. */
#include "verbs.h"

#define TICKET_SHIFT 3

static struct ibv_srq *create_srq(struct srq *srq)
{
	struct ibv_srq_init_attr init = {
		.attr = { .max_wr = srq->queue.depth, .max_sge = srq->queue.max_sge },
	};

	return ibv_create_srq(srq->domain->pd, &init);
}

static void free_ticket(struct verbs_srq *shared, struct ticket *ticket)
{
	ticket->req = NULL;
	ticket->serial++;
	ticket->missing = false;
	ticket->next_free = shared->free_tickets;
	shared->free_tickets = ticket;
}

static void free_all_tickets(struct verbs_srq *shared)
{
	shared->free_tickets = NULL;
	for (unsigned int i = shared->core->queue.depth; i--;)
		free_ticket(shared, &shared->tickets[i]);
}

int verbs_srq_open(struct srq *srq)
{
	const struct verbs_domain *domain = srq->domain->priv;
	struct verbs_srq *shared =
		calloc(1, sizeof(*shared) + srq->queue.depth * sizeof(struct ticket));
	int err;

	if (!shared)
		return ENOMEM;
	shared->srq = domain->attr.max_srq ? create_srq(srq) : null_with_errno(EOPNOTSUPP);
	err = shared->srq ? 0 : last_error();
	if (err && err != EOPNOTSUPP && err != ENOSYS) {
		free(shared);
		return err;
	}
	shared->core = srq;
	srq->refs++;
	list_init(&shared->pairs);
	list_init(&shared->hungry);
	list_init(&shared->unsized);
	free_all_tickets(shared);
	srq->priv = shared;
	srq->domain->pub.srq = shared->srq;
	return 0;
}

static void post_to_device(struct verbs_srq *shared)
{
	struct ibv_sge scratch[QUEUE_MAX_SGE];
	struct ibv_recv_wr wr, *bad;
	struct request *req;

	while ((req = srq_take(shared->core))) {
		struct ticket *ticket = shared->free_tickets;

		wr.wr_id = (uint64_t)ticket->serial << 32 |
			   (uint64_t)(ticket - shared->tickets) << TICKET_SHIFT | WR_SHARED;
		verbs_fill_recv(&wr, req, scratch, shared->srq->context);
		if (unlikely(ibv_post_srq_recv(shared->srq, &wr, &bad))) {
			/* The receive is offered again with the next post. */
			srq_untake(shared->core, req);
			return;
		}
		shared->free_tickets = ticket->next_free;
		shared->largest = max(shared->largest, req->length);
		ticket->req = req;
	}
}

void verbs_srq_post(struct srq *srq)
{
	struct verbs_srq *shared = verbs_srq_of(srq);

	if (likely(shared->srq))
		post_to_device(shared);
	else
		bounce_offer(shared);
}

struct ticket *verbs_srq_ticket(struct verbs_srq *shared, uint64_t id)
{
	struct ticket *ticket = &shared->tickets[(uint32_t)id >> TICKET_SHIFT];

	assert_held(&shared->core->lock);
	return ticket->serial == id >> 32 && !shared->core->closed ? ticket : NULL;
}

struct request *verbs_srq_redeem(struct verbs_srq *shared, uint64_t id)
{
	struct ticket *ticket = verbs_srq_ticket(shared, id);
	struct request *req;

	if (unlikely(!ticket))
		return NULL;
	req = ticket->req;
	free_ticket(shared, ticket);
	return req;
}

void verbs_srq_post_again(struct verbs_srq *shared, struct ticket *ticket)
{
	srq_untake(shared->core, ticket->req);
	free_ticket(shared, ticket);
	post_to_device(shared);
}

/*
 * With no queue pair left, it is certain that no buffer is in use. A new SRQ then gets all the
 * receives that have not completed, which brings back any that reclaim.c has not.
 */
static void replace(struct verbs_srq *shared)
{
	struct srq *srq = shared->core;
	struct ibv_srq *fresh = create_srq(srq);

	if (!fresh)
		return;
	lock(&srq->lock);
	if (ibv_destroy_srq(shared->srq)) {
		/* The application has queue pairs of its own on the old SRQ, so that stays. */
		ibv_destroy_srq(fresh);
	} else {
		shared->srq = fresh;
		WRITE_ONCE(srq->domain->pub.srq, fresh);
		free_all_tickets(shared);
		srq_restart(srq);
	}
	unlock(&srq->lock);
}

void verbs_srq_settle(struct verbs_srq *shared)
{
	if (!list_empty(&shared->pairs) || shared->reclaim.running)
		return;
	timer_stop(&shared->reclaim.timer);
	shared->reclaim.wanted = shared->reclaim.calling_roll = false;
	if (!shared->core->closed) {
		if (shared->srq)
			replace(shared);
		return;
	}
	if (shared->srq)
		ibv_destroy_srq(shared->srq);
	srq_put(shared->core);
	free(shared);
}

void verbs_srq_close(struct srq *srq)
{
	verbs_srq_settle(verbs_srq_of(srq));
}

void verbs_srq_attach(struct verbs_srq *shared, struct verbs_qp *pair)
{
	pair->shared = shared;
	list_append(&shared->pairs, &pair->shared_node);
}

void verbs_srq_detach(struct verbs_srq *shared, struct verbs_qp *pair)
{
	list_remove(&pair->shared_node);
	verbs_srq_settle(shared);
}
