/* SPDX-License-Identifier: MIT */
/*
 * Completion queues. One that overflows is lost for all its links, so each link reserves an entry
 * for every request that it can have out. When a worker's queues are full, it gets another.
 */
#include <fcntl.h>
#include <unistd.h>

#include "verbs.h"

#define FIRST_SIZE 1024
#define ENTRIES_PER_BUCKET 16
#define VENDOR_INTEL 0x8086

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

/* A queue that cannot be armed keeps its worker polling, which costs CPU time and loses nothing. */
static bool cq_arm(struct poller *poller)
{
	struct verbs_cq *cq = container_of(poller, struct verbs_cq, poller);

	if (!cq->armed) {
		int result = ibv_req_notify_cq(cq->cq, 0);

		/* EIO means that the device has gone, and so has nothing to wake the worker for. */
		cq->armed = !result || post_error(result) == EIO;
	}
	/* Arming covers only the completions that come after it. */
	return cq->armed && !verbs_cq_drain(cq);
}

static void cq_free(struct verbs_cq *cq, struct ibv_comp_channel *channel)
{
	if (cq->cq)
		ibv_destroy_cq(cq->cq);
	/*
	 * Once the device has been removed, the queue cannot be destroyed, and keeps the channel.
	 */
	if (channel && ibv_destroy_comp_channel(channel) == EBUSY)
		close(channel->fd);
	free(cq);
}

void verbs_cq_free_all(struct verbs_domain *domain)
{
	struct verbs_cq *cq;

	while ((cq = domain->cqs)) {
		domain->cqs = cq->next;
		cq_free(cq, cq->cq->channel);
	}
}

static int cq_open(struct verbs_cq *cq, struct ibv_comp_channel *channel, int first_vector)
{
	int vectors = max(channel->context->num_comp_vectors, 1);
	int vector = (first_vector % vectors + cq->worker->index) % vectors, err;

	if (fcntl(channel->fd, F_SETFL, O_NONBLOCK))
		return last_error();
	cq->cq = ibv_create_cq(channel->context, (int)cq->room, NULL, channel, vector);
	if (!cq->cq)
		return last_error();
	/* A queue that cannot be armed would keep its worker spinning, so it is not used. */
	err = ibv_req_notify_cq(cq->cq, 0);
	if (err)
		return post_error(err);
	cq->armed = true;
	cq->watch = (struct watch){ .fd = channel->fd, .ready = channel_ready };
	return loop_add(&cq->worker->loop, &cq->watch, EPOLLIN);
}

static int cq_new(struct link *link, unsigned int size, struct verbs_cq **out)
{
	struct verbs_domain *domain = verbs_domain_of(link);
	struct ibv_comp_channel *channel;
	unsigned int buckets = 1;
	struct verbs_cq *cq;
	int err;

	while (buckets < size / ENTRIES_PER_BUCKET)
		buckets *= 2;
	cq = calloc(1, sizeof(*cq) + buckets * sizeof(struct verbs_qp *));
	if (!cq)
		return ENOMEM;
	cq->poller = (struct poller){ .poll = verbs_poll, .arm = cq_arm };
	cq->worker = link->worker;
	cq->polls_short = domain->attr.vendor_id == VENDOR_INTEL;
	cq->room = size;
	cq->bucket_mask = buckets - 1;
	channel = ibv_create_comp_channel(link->domain->pub.context);
	err = channel ? cq_open(cq, channel, link->options.comp_vector) : last_error();
	if (err) {
		cq_free(cq, channel);
		return link_blame(link, "making a completion queue (see ulimit -l)", err);
	}
	cq->next = domain->cqs;
	domain->cqs = cq;
	*out = cq;
	return 0;
}

/* All the shared receives could complete on any one queue, so each reserves for them once. */
static unsigned int srq_need(const struct verbs_cq *cq, const struct link *link)
{
	unsigned int depth = link->srq ? link->srq->queue.depth : 0;

	return cq ? depth - min(depth, cq->srq_depth) : depth;
}

/* Each new queue is twice the largest, so a worker has few to poll however many links it has. */
static int cq_find_room(struct link *link, unsigned int entries, struct verbs_cq **out)
{
	struct verbs_domain *domain = verbs_domain_of(link);
	unsigned int limit = (unsigned int)domain->attr.max_cqe, size = FIRST_SIZE;

	for (struct verbs_cq *cq = domain->cqs; cq; cq = cq->next) {
		if (cq->worker != link->worker)
			continue;
		*out = cq;
		if (cq->room >= entries + srq_need(cq, link))
			return 0;
		size = max(size, 2 * (unsigned int)cq->cq->cqe);
	}
	entries += srq_need(NULL, link);
	if (entries > limit)
		return link_blame(link, "the two depths add up to more than the device allows",
				  EINVAL);
	return cq_new(link, max(min(size, limit), entries), out);
}

int verbs_cq_reserve(struct link *link, struct verbs_qp *pair, unsigned int entries)
{
	struct verbs_cq *cq;
	unsigned int need;
	int err = cq_find_room(link, entries, &cq);

	assert_cm_held(link);
	if (err)
		return err;
	need = srq_need(cq, link);
	cq->srq_depth += need;
	cq->room -= entries + need;
	pair->cq = cq;
	pair->reserved = entries;
	return 0;
}

void verbs_cq_unreserve(struct verbs_qp *pair)
{
	pair->cq->room += pair->reserved;
}
