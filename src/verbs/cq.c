/* SPDX-License-Identifier: MIT */
/*
 * A worker's completion queues. One that overflows is lost for all its connections, so each
 * reserves an entry for every request that it can have out, and a full one gets a successor.
 */
#include <fcntl.h>

#include "verbs.h"

#define FIRST_SIZE 1024
#define ENTRIES_PER_BUCKET 16

static void channel_ready(struct watch *watch, uint32_t events)
{
	struct verbs_cq *cq = container_of(watch, struct verbs_cq, watch);
	struct ibv_cq *fired;
	void *context;

	if (!ibv_get_cq_event(cq->cq->channel, &fired, &context)) {
		ibv_ack_cq_events(fired, 1);
		cq->armed = false;
	} else if (errno == EIO) {
		/* The device has gone, and the descriptor would be ready for ever. */
		loop_remove(&cq->worker->loop, watch);
	}
}

/* A device that has gone will never agree, and has nothing more to wake us for. */
static bool cq_arm(struct verbs_cq *cq)
{
	int result = ibv_req_notify_cq(cq->cq, 0);

	cq->armed = !result || post_error(result) == EIO;
	return cq->armed;
}

/* A queue that cannot be armed keeps its worker polling, which costs CPU time and loses nothing. */
bool verbs_arm(struct worker *worker)
{
	for (struct verbs_cq *cq = worker->priv; cq; cq = cq->next)
		if (!cq->armed && !cq_arm(cq))
			return false;
	/* Arming covers only the completions that come after it. */
	return !verbs_poll(worker);
}

static void cq_free(struct verbs_cq *cq, struct ibv_comp_channel *channel)
{
	if (cq->cq)
		ibv_destroy_cq(cq->cq);
	if (channel)
		ibv_destroy_comp_channel(channel);
	free(cq);
}

void verbs_cq_free_all(struct worker *worker)
{
	struct verbs_cq *cq;

	while ((cq = worker->priv)) {
		worker->priv = cq->next;
		cq_free(cq, cq->cq->channel);
	}
}

static int cq_open(struct verbs_cq *cq, struct ibv_comp_channel *channel)
{
	struct worker *worker = cq->worker;
	int vectors = max(channel->context->num_comp_vectors, 1), err;

	if (fcntl(channel->fd, F_SETFL, O_NONBLOCK))
		return last_error();
	cq->cq = ibv_create_cq(channel->context, (int)cq->room, NULL, channel,
			       (int)(worker - worker->engine->workers) % vectors);
	if (!cq->cq)
		return last_error();
	/* The worker may be asleep already. */
	err = ibv_req_notify_cq(cq->cq, 0);
	if (err)
		return post_error(err);
	cq->armed = true;
	cq->watch = (struct watch){ .fd = channel->fd, .ready = channel_ready };
	return loop_add(&worker->loop, &cq->watch, EPOLLIN);
}

static int cq_new(struct conn *conn, unsigned int size, struct verbs_cq **out)
{
	struct ibv_comp_channel *channel;
	unsigned int buckets = 1;
	struct verbs_cq *cq;
	int err;

	while (buckets < size / ENTRIES_PER_BUCKET)
		buckets *= 2;
	cq = calloc(1, sizeof(*cq) + buckets * sizeof(struct verbs_link *));
	if (!cq)
		return ENOMEM;
	cq->worker = conn->worker;
	cq->domain = conn->domain;
	cq->room = size;
	cq->bucket_mask = buckets - 1;
	channel = ibv_create_comp_channel(conn->domain->pub.context);
	err = channel ? cq_open(cq, channel) : last_error();
	if (err) {
		cq_free(cq, channel);
		return conn_blame(conn, "making a completion queue (see ulimit -l)", err);
	}
	cq->next = conn->worker->priv;
	conn->worker->priv = cq;
	*out = cq;
	return 0;
}

/* All the shared receives could complete on any one queue, but they count only once there. */
static unsigned int shared_need(const struct verbs_cq *cq, const struct conn *conn)
{
	unsigned int depth = conn->shared ? conn->shared->queue.depth : 0;

	return cq ? depth - min(depth, cq->shared_depth) : depth;
}

/* Each is twice the last, so that a worker has few to poll however many it serves. */
static int cq_find_room(struct conn *conn, unsigned int entries, struct verbs_cq **out)
{
	unsigned int limit =
		(unsigned int)((struct verbs_domain *)conn->domain->priv)->attr.max_cqe;
	unsigned int size = FIRST_SIZE;

	for (struct verbs_cq *cq = conn->worker->priv; cq; cq = cq->next) {
		if (cq->domain != conn->domain)
			continue;
		*out = cq;
		if (cq->room >= entries + shared_need(cq, conn))
			return 0;
		size = max(size, 2 * (unsigned int)cq->cq->cqe);
	}
	entries += shared_need(NULL, conn);
	if (entries > limit)
		return conn_blame(conn, "the two depths add up to more than the device allows",
				  EINVAL);
	return cq_new(conn, max(min(size, limit), entries), out);
}

int verbs_cq_reserve(struct verbs_link *link, unsigned int entries)
{
	struct verbs_cq *cq;
	unsigned int need;
	int err = cq_find_room(link->conn, entries, &cq);

	if (err)
		return err;
	need = shared_need(cq, link->conn);
	cq->shared_depth += need;
	cq->room -= entries + need;
	link->cq = cq;
	link->reserved = entries;
	return 0;
}

void verbs_cq_unreserve(struct verbs_link *link)
{
	link->cq->room += link->reserved;
}

/* Devices number their queue pairs in sequence, so the low bits spread them well. */
static struct verbs_link **slot_of(struct verbs_cq *cq, uint32_t qp_num)
{
	struct verbs_link **slot = &cq->buckets[qp_num & cq->bucket_mask];

	while (*slot && (*slot)->qp_num != qp_num)
		slot = &(*slot)->next_in_bucket;
	return slot;
}

void verbs_cq_add_shared(struct verbs_link *link)
{
	link->qp_num = link->qp->qp_num;
	*slot_of(link->cq, link->qp_num) = link;
}

void verbs_cq_remove_shared(struct verbs_link *link)
{
	*slot_of(link->cq, link->qp_num) = link->next_in_bucket;
}

struct verbs_link *verbs_cq_find_shared(struct verbs_cq *cq, uint32_t qp_num)
{
	return *slot_of(cq, qp_num);
}
