/* SPDX-License-Identifier: MIT */
/*
 * The verbs provider, on libibverbs and librdmacm. Its files are listed below from the bottom up;
 * each calls only those before it.
 */
#ifndef VAHANA_VERBS_VERBS_H
#define VAHANA_VERBS_VERBS_H

#include <stdlib.h>

#include "diagnose.h"
#include "netwatch.h"
#include "ports.h"
#include "provider/link.h"
#include "provider/srq.h"

/*
 * A failed completion tells nothing but its wr_id, so the low bits of that give the kind. The rest
 * points at the struct verbs_qp, whose queues complete in order, or names a shared receive's
 * ticket.
 */
enum wr_kind {
	WR_SEND,
	WR_RECV,
	WR_MARKER,
	WR_PROBE,
	WR_SHARED,
	WR_BOUNCE,
	WR_KIND_MASK = 7
};

/* One call of ibv_post_send() takes at most this many requests. */
#define POST_BATCH 32
/* A send queue has this many slots beyond the application's, for the marker and the probe. */
#define OWN_SENDS 2
/* Soft-RoCE takes 7 to mean for ever, and would never report a dead peer. */
#define RETRY_COUNT 6
/* The largest exponent, which stands in for a timeout of 0, or none, where one is needed. */
#define MAX_ACK_TIMEOUT 31
/* A queue pair in the error state gets this long to flush its requests. siw never does that. */
#define FLUSH_LIMIT (250 * MSEC)

#define DEVICE_FAILED "this host's RDMA device %s has failed"
#define NO_SRQ_BUFFERS "the buffers that stand in for a shared receive queue (see ulimit -l)"

struct verbs_cm {
	struct rdma_event_channel *channel;
	struct watch watch;
};

struct verbs_domain {
	struct ibv_device_attr attr;
	struct ibv_context *
		*pinned; /* librdmacm keeps these devices open until the list is freed */
	struct ibv_mr *sink; /* the byte that a flush reads goes here, and is never looked at */
	struct verbs_cq *cqs; /* of all workers, under the CM lock */
	uint32_t max_message; /* under the CM lock; 0 until a link has asked its port */
	void *mlx5; /* from verbs_mlx5_find() */
	struct reader *reader; /* under the CM lock; NULL until a link watches the device */
	struct lock unwritable_lock; /* a leaf */
	struct table unwritable; /* the keys of regions that the CPU must not write */
};

/* A completion queue, which some links of one worker and one domain share under its poll lock. */
struct verbs_cq {
	struct poller poller;
	struct ibv_cq *cq;
	struct verbs_cq *next;
	bool armed;
	bool polls_short; /* a poll may return fewer entries than there are */
	struct worker *worker;
	struct watch watch;
	unsigned int room; /* entries not reserved yet, under the CM lock */
	unsigned int srq_depth; /* entries reserved for shared receives, under the CM lock */
	unsigned int flushing; /* queue pairs that have begun to close, and are not destroyed */
	unsigned int bucket_mask;
	struct verbs_qp *buckets[]; /* the queue pairs with shared receives, by qp_num */
};

/* Where a loopback queue pair is to live. The port's number is 0 until a client has shown that. */
struct loopback_path {
	struct ibv_ah_attr address;
	uint16_t pkey_index;
};

/* The search for lost shared receives. The CM lock guards it, or its errand while that runs. */
struct reclaim {
	struct timer timer;
	struct errand errand;
	bool wanted; /* a queue pair has ended since the last round began */
	bool running;
	bool calling_roll;
	bool debug;
	uint64_t lap_time;
	struct loopback_path path, path_in_use;
};

/*
 * A shared receive that the device has. Its wr_id names this and its serial number, so that the
 * completion of a receive that has been given up for lost is known for what it is.
 */
struct ticket {
	struct request *req; /* or NULL if it is free */
	struct ticket *next_free;
	uint32_t serial;
	bool missing; /* see reclaim.c */
};

/* It lasts until the core has closed it and its last queue pair is destroyed. */
struct verbs_srq {
	struct srq *core;
	struct ibv_srq *srq; /* NULL if the device has none; replaced under the CM and SRQ locks */
	struct list pairs; /* under the CM lock */
	struct reclaim reclaim;

	/* The SRQ lock guards the rest. */
	uint32_t largest; /* of the receives so far */
	struct list hungry,
		unsized; /* the queue pairs that wait for a buffer, or to hear its size */
	struct ticket *free_tickets;
	struct ticket tickets[];
};

/* A queue pair's part of bounce.c. */
struct bounce {
	struct ring *ring;
	struct poller poller; /* it has a user while the queue pair waits to be called */
	unsigned int out; /* receives that have not completed */
	bool stopped;
	uint64_t stuck_since;
	atomic_bool called;

	/* The SRQ lock guards these. */
	struct list node;
	bool queued;
	struct request *granted;
};

/* What reclaim.c has found out about a queue pair in this round. */
struct roll {
	bool due, begun, asked;
	uint32_t psn;
	uint64_t packets;
	uint64_t asked_at;
	unsigned int sent_when_asked;
	unsigned int arrivals;
};

/* A queue pair. Destroying it can take a minute, so it may outlast its link. */
struct verbs_qp {
	struct link *link; /* cleared under the CM and poll locks */
	struct ibv_qp *qp;
	struct verbs_cq *cq;
	struct verbs_srq *shared; /* or NULL */
	struct errands *errands;
	struct loop *cm;
	atomic_uint refs; /* the link's, and one for each errand that uses it */
	struct errand errand; /* closes it, and in the end destroys it */
	struct errand check; /* see probe.c */

	/* The CM lock guards this group. */
	unsigned int reserved; /* entries of cq */
	bool live; /* its handshake has begun, so a peer may reach it */
	struct list shared_node;
	uint8_t peer_ack_timeout; /* if this side has not adopted it, and 0 otherwise */

	/* The poll lock guards this group. */
	bool closing; /* set under the CM lock too */
	uint32_t qp_num;
	struct verbs_qp *next_in_bucket;
	struct timer flush_timer; /* runs while the link waits for the flush */
	struct timer repeat_timer; /* see verbs_speak_first() */
	bool marker_out, probe_out, checking;
	unsigned int completed_at_probe;
	uint64_t probe_answered_at;
	unsigned int arrivals; /* of shared receives */
	unsigned int orphans; /* requests of the link that has gone, which have yet to complete */
	struct bounce bounce;

	/* The link lock guards these. */
	unsigned int written_off; /* active requests that have failed or were never posted */
	bool retries_exceeded;
	bool stopped_unasked; /* the link has ended, and this host may be the cause */
	struct subscriber *subscriber; /* NULL unless it watches; set under the CM lock too */

	/* Only the errand of reclaim.c uses these. */
	struct roll roll;
	struct list roll_node;
};

/* The step of setting up that a link is in. An event that reports another's success is ignored. */
enum verbs_step {
	STEP_NONE,
	STEP_RESOLVE,
	STEP_HANDSHAKE
};

struct verbs_link {
	struct verbs_qp *pair; /* NULL until the link is opened, and between two addresses */
	struct ibv_qp *qp; /* a copy of pair->qp, which every post needs */
	uint32_t max_inline;
	struct link *link;
	struct rdma_cm_id *id; /* NULL while a client is between two addresses */
	struct rdma_cm_id *ipv4_id; /* for a listener on "::" that needs a second id */
	struct netwatch
		*netwatch; /* for a listener on one address, whose id may be NULL meanwhile */
	bool id_outdated; /* that listener needs a new id, even on the same port */

	/* The CM lock guards this group. */
	enum verbs_step step;
	struct rdma_cm_id *scout; /* see scout.c */
	bool scout_unanswered; /* a scout has been sent, and the host has shown no sign of life */
	bool answer_final; /* a client has had an answer that rules out trying another address */
	bool maybe_refused; /* it has had a rejection that may have been a program's */
	bool unanswered; /* a connection request that has been neither accepted nor refused */
	bool wants_mark; /* its client has more addresses to try; see refusal.c */
	uint8_t offered_responder_resources;
	uint8_t offered_initiator_depth;
	uint8_t offered_retry_count;
};

static inline struct verbs_domain *verbs_domain_of(const struct link *link)
{
	return link->domain->priv;
}

static inline struct verbs_qp *verbs_qp_of(const struct link *link)
{
	return ((struct verbs_link *)link->priv)->pair;
}

static inline struct verbs_srq *verbs_srq_of(const struct srq *srq)
{
	return srq->priv;
}

static inline bool verbs_has_own_requests(const struct verbs_qp *pair)
{
	return pair->marker_out || pair->probe_out || pair->bounce.out;
}

/* The link's statistics would not do for this, since they count a send only at its callback. */
static inline unsigned int verbs_sends_completed(struct link *link)
{
	assert_held(&link->lock);
	return link->sq.taken - link->sq.active;
}

static inline uint64_t ack_timeout_ns(unsigned int exponent)
{
	return UINT64_C(4096) << exponent;
}

static inline uint64_t wr_id(const void *object, enum wr_kind kind)
{
	return (uintptr_t)object | kind;
}

static inline void *wr_object(uint64_t id)
{
	return (void *)(uintptr_t)(id & ~(uint64_t)WR_KIND_MASK);
}

/* Drivers answer a post with an errno value, its negative, or -1. */
static inline int post_error(int result)
{
	return result == -1 ? last_error() : abs(result);
}

static inline bool is_iwarp(const struct ibv_context *context)
{
	return context->device->transport_type == IBV_TRANSPORT_IWARP;
}

/* memory.c. The first two are for the provider's own buffers, and allocate and free those too. */
struct ibv_mr *verbs_own_region_new(struct ibv_pd *pd, size_t size, int access);
void verbs_own_region_free(struct ibv_mr *mr);
struct ibv_mr *verbs_reg(struct domain *domain, void *addr, size_t size, int access);
struct ibv_mr *verbs_reg_dmabuf(struct domain *domain, int fd, uint64_t offset, size_t size,
				uint64_t iova, int access);
int verbs_dereg(struct domain *domain, struct ibv_mr *mr);
bool verbs_cpu_may_write(struct domain *domain, uint32_t key);

/*
 * events.c. If the link watches its device, act on the events that have come. They tell more than a
 * flush or the peer's leaving, which may be seen first.
 */
void verbs_apply_events_locked(struct verbs_qp *pair);
void verbs_apply_events(struct verbs_qp *pair);

/* failure.c. These end a link because of a post or a completion. */
void verbs_post_failed(struct link *link, const char *call, int result, long refused) COLD;
/* @req is the request that has failed, if that is known. */
void verbs_fail_link_locked(struct verbs_qp *pair, enum ibv_wc_status status,
			    const struct request *req);
void verbs_fail_link(struct verbs_qp *pair, enum ibv_wc_status status);

/* post.c */
void verbs_send(struct link *link);
void verbs_recv(struct link *link);
/* Post as many of the link's unsent receives as there is room for. */
void verbs_recv_all(struct link *link);
/* Fill in all of @wr but wr_id. @scratch has room for QUEUE_MAX_SGE elements. */
void verbs_fill_recv(struct ibv_recv_wr *wr, struct request *req, struct ibv_sge *scratch,
		     const struct ibv_context *context);
/* These two need the poll lock, and set marker_out or probe_out if they succeed. */
void verbs_post_marker(struct verbs_qp *pair);
void verbs_post_probe(struct verbs_qp *pair, bool read);

/* bounce.c. Starting needs the CM lock, offering the SRQ lock, and freeing none. */
int bounce_start(struct verbs_qp *pair);
void bounce_offer(struct verbs_srq *shared);
void bounce_free(struct verbs_qp *pair);
/* The rest need the poll lock. */
void bounce_arrived(struct verbs_qp *pair, uint32_t length, const uint32_t *imm);
/* Deliver what there are buffers for, and post receives again. */
void bounce_serve(struct verbs_qp *pair);
/* Return whether a link that is closing is to wait for messages that have arrived. */
bool bounce_owes_messages(struct verbs_qp *pair);
void bounce_stop(struct verbs_qp *pair);

/* srq.c */
int verbs_srq_open(struct srq *srq);
void verbs_srq_close(struct srq *srq);
void verbs_srq_post(struct srq *srq);
/*
 * These three need the SRQ lock. The first two find the receive with this wr_id, or give NULL if it
 * was given up before. The first also frees its ticket.
 */
struct request *verbs_srq_redeem(struct verbs_srq *shared, uint64_t id);
struct ticket *verbs_srq_ticket(struct verbs_srq *shared, uint64_t id);
void verbs_srq_post_again(struct verbs_srq *shared, struct ticket *ticket);
/* These three need the CM lock. If nothing uses the SRQ, the last two renew it or free it. */
void verbs_srq_attach(struct verbs_srq *shared, struct verbs_qp *pair);
void verbs_srq_detach(struct verbs_srq *shared, struct verbs_qp *pair);
void verbs_srq_settle(struct verbs_srq *shared);

/* poll.c. The caller holds the poll lock. */
unsigned int verbs_poll(struct poller *poller);
void verbs_poll_link(struct link *link);
/* Take all that is in the queue now, and return whether there was anything. */
bool verbs_cq_drain(struct verbs_cq *cq);
uint64_t verbs_advance(struct link *link);
bool verbs_is_flushed(struct verbs_qp *pair);
/* Report the link closed, if it is closing and its queue pair's last completion is in. */
void verbs_check_flushed(struct verbs_qp *pair);
/* Make ready for the completions of a queue pair with shared receives, or forget it. */
void verbs_track_qp(struct verbs_qp *pair);
void verbs_untrack_qp(struct verbs_qp *pair);

/* cq.c. The caller holds the CM lock. */
int verbs_cq_reserve(struct link *link, struct verbs_qp *pair, unsigned int entries);
void verbs_cq_unreserve(struct verbs_qp *pair);
void verbs_cq_free_all(struct verbs_domain *domain);

/* monitor.c. The first two need the CM lock. All do nothing unless a link watches the device. */
int verbs_monitor_start(struct verbs_link *vl);
void verbs_monitor_stop(struct verbs_qp *pair);
void verbs_monitor_close(struct verbs_domain *domain);

/* mlx5.c. The first gives what the second needs, or NULL for any other device. */
void *verbs_mlx5_find(struct ibv_context *context);
int verbs_mlx5_create_qp(void *found, struct rdma_cm_id *id, struct ibv_pd *pd,
			 struct ibv_qp_init_attr *attr);

/* qp.c */
int verbs_open(struct link *link);

/* retire.c. The first puts it in the error state. After the last put, an errand destroys it. */
void verbs_qp_stop(struct verbs_qp *pair);
/* Take back the requests that the device has not flushed. They get no completions. */
void verbs_qp_reset(struct verbs_qp *pair);
void verbs_qp_put(struct verbs_qp *pair);
/* Part the link from its queue pair, if it has one. */
void verbs_qp_retire(struct verbs_link *vl);
/* The same for a client, which keeps its receives for the one that verbs_open() makes next. */
void verbs_qp_withdraw(struct verbs_link *vl);

/* loopback.c */
struct loopback {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
};

void loopback_learn_path(struct verbs_link *vl, struct loopback_path *path);
/* Closing must follow even if opening fails. */
int loopback_open(struct loopback *loopback, struct ibv_srq *srq, const struct loopback_path *path);
void loopback_close(struct loopback *loopback);
/* Use up the SRQ's next receive, and give its wr_id. Returns ENOENT if there is none. */
int loopback_take(struct loopback *loopback, uint64_t *taken);

/* reclaim.c. @pair is ending, and may take a shared receive with it. This needs the CM lock. */
void reclaim_request(struct verbs_qp *pair);

/*
 * blame.c. These make firmware commands. The last two are for a link that is or is not established.
 */
bool verbs_device_has_failed(struct ibv_qp *qp);
void verbs_explain_silence(struct verbs_link *vl);
void verbs_diagnose(struct link *link);

/* close.c */
void verbs_close(struct link *link);

/* probe.c */
enum probe_result verbs_probe(struct link *link, unsigned int *silent_ms);
/* An iWARP client calls this once it is connected, so that its server may send. */
void verbs_speak_first(struct link *link);

/* retry.c. The first comes before rdma_connect(), and the second replaces rdma_accept(). */
int verbs_set_ack_timeout(struct verbs_link *vl);
int verbs_accept_as_tuned(struct verbs_link *vl, struct rdma_conn_param *param);

/* refusal.c. The first two are for a server, and the others for a client that is rejected. */
bool verbs_asks_for_mark(const struct rdma_conn_param *request);
void verbs_refuse(struct rdma_cm_id *id, bool wants_mark, const void *data, size_t size);
bool verbs_program_refused(const struct verbs_link *vl, const struct rdma_cm_event *event);
/* Return whether the rejection may have come from the server's program, and not its kernel. */
bool verbs_program_may_have_refused(const struct verbs_link *vl, const struct rdma_cm_event *event);
/* Leave link.peer_data as the server's program gave it. */
void verbs_erase_mark(struct link *link);

/* id.c */
struct verbs_link *verbs_wrap_id(struct rdma_cm_id *id);
void verbs_attach(struct verbs_link *vl, struct link *link);
/* Make an id with the link's type of service, whose context is link.priv. */
int verbs_new_id(struct link *link, enum rdma_port_space space, struct rdma_cm_id **out);
/* Give the link an id, and link.priv too if it has none. */
int verbs_create_id(struct link *link);
void verbs_scout_stop(struct verbs_link *vl);
/* Destroy the id, if there is one, and all that depends on it. */
void verbs_destroy_id(struct verbs_link *vl);
void verbs_release(struct link *link);
int verbs_blame(struct link *link, const char *step, int err);
void verbs_learn_source(struct verbs_link *vl);
/* Like rdma_bind_addr(), this fails with -1 and errno. */
int verbs_bind_id(struct rdma_cm_id *id, sockaddr_union_t addr);

/* scout.c. The result is in scout_unanswered. */
void verbs_scout_start(struct link *link);
void verbs_scout_event(struct verbs_link *vl, const struct rdma_cm_event *event);

/* resolve.c */
int verbs_resolve(struct link *link);
/* Start a slice of address resolution. This too fails with -1 and errno. */
int verbs_resolve_address(struct verbs_link *vl);
/* Set answer_final and link.reached from the @event that has ended a step. */
void verbs_request_failed(struct verbs_link *vl, const struct rdma_cm_event *event);
bool verbs_retreat(struct link *link, bool silent);

/* listen.c */
int verbs_listen(struct link *link);
/* Handle RDMA_CM_EVENT_ADDR_CHANGE, for any link. */
void verbs_address_changed(struct verbs_link *vl);

/* cm.c */
int verbs_cm_start(struct provider *provider);
void verbs_cm_stop(struct provider *provider);
int verbs_connect(struct link *link);
int verbs_accept(struct link *link);

#endif
