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
 * points at the link, whose queues complete in order, or for a shared receive at the request.
 */
enum wr_kind {
	WR_SEND,
	WR_RECV,
	WR_MARKER,
	WR_PROBE,
	WR_SHARED,
	WR_KIND_MASK = 7
};

/* One call of ibv_post_send() takes at most this many requests. */
#define POST_BATCH 32
/* A send queue has this many slots beyond the application's, for the marker and the probe. */
#define OWN_SENDS 2
/* Soft-RoCE takes 7 to mean for ever, and would never report a dead peer. */
#define RETRY_COUNT 6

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
};

/* A completion queue, which some links of one worker and one domain share under its poll lock. */
struct verbs_cq {
	struct poller poller;
	struct ibv_cq *cq;
	struct verbs_cq *next;
	bool armed;
	struct worker *worker;
	struct watch watch;
	unsigned int room; /* entries not reserved yet */
	unsigned int srq_depth; /* entries reserved for shared receives */
	unsigned int bucket_mask;
	struct verbs_link *buckets[]; /* the links with shared receives, by qp_num */
};

/* The step of setting up that a link is in. An event that reports another's success is ignored. */
enum verbs_step {
	STEP_NONE,
	STEP_RESOLVE,
	STEP_HANDSHAKE
};

struct verbs_link {
	struct ibv_qp *qp;
	uint32_t max_inline;
	struct link *link;
	struct rdma_cm_id *id; /* NULL while a client is between two addresses */
	struct rdma_cm_id *ipv4_id; /* for a listener on "::" that needs a second id */
	struct netwatch *netwatch; /* for a listener on one address, whose id may be NULL meanwhile */
	bool id_outdated; /* that listener needs a new id, even on the same port */

	/* The CM lock guards this group. */
	enum verbs_step step;
	struct rdma_cm_id *scout; /* see scout.c */
	bool scout_unanswered; /* a scout has been sent, and the host has shown no sign of life */
	bool answer_final; /* a client has had an answer that rules out trying another address */
	bool unanswered; /* a connection request that has been neither accepted nor refused */
	bool wants_mark; /* its client has more addresses to try; see refusal.c */
	uint8_t offered_responder_resources;
	uint8_t offered_initiator_depth;
	uint8_t offered_retry_count;

	/* The poll lock guards this group. */
	struct verbs_cq *cq;
	unsigned int reserved; /* entries of cq */
	uint32_t qp_num;
	struct verbs_link *next_in_bucket;
	struct timer flush_timer; /* runs while the link is closing */
	bool marker_out;
	bool probe_out;
	uint64_t completed_at_probe;

	/* Under the link lock: active requests that have failed or were never posted. */
	unsigned int written_off;
};

static inline struct verbs_domain *verbs_domain_of(const struct link *link)
{
	return link->domain->priv;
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

/* post.c */
void verbs_send(struct link *link);
void verbs_recv(struct link *link);
/* Post as many of the link's unsent receives as there is room for. */
void verbs_recv_all(struct link *link);
/* Fill in all of @wr but wr_id. @scratch has room for QUEUE_MAX_SGE elements. */
void verbs_fill_recv(struct ibv_recv_wr *wr, struct request *req, struct ibv_sge *scratch,
		     const struct ibv_context *context);

/* srq.c */
int verbs_srq_open(struct srq *srq);
void verbs_srq_close(struct srq *srq);
void verbs_srq_post(struct srq *srq);
/* Count a queue pair that is about to be made on the result, or one that has been destroyed. */
struct ibv_srq *verbs_srq_attach(struct srq *srq);
void verbs_srq_detach(struct srq *srq);

/* poll.c. The caller holds the poll lock. */
unsigned int verbs_poll(struct poller *poller);
void verbs_poll_link(struct link *link);
void verbs_cq_drain(struct verbs_cq *cq);
uint64_t verbs_advance(struct link *link);
/* Report the link closed, if it is closing and its queue pair's last completion is in. */
void verbs_check_flushed(struct verbs_link *vl);
/* Enter a link with shared receives in its completion queue's table, or take it out. */
void verbs_track_qp(struct verbs_link *vl);
void verbs_untrack_qp(struct verbs_link *vl);

/* cq.c */
int verbs_cq_reserve(struct verbs_link *vl, unsigned int entries);
void verbs_cq_unreserve(struct verbs_link *vl);
void verbs_cq_free_all(struct verbs_domain *domain);

/* qp.c */
int verbs_open(struct link *link);
void verbs_close(struct link *link);
void verbs_qp_destroy(struct verbs_link *vl);
/* Destroy a client's queue pair, but keep its receives for the one that verbs_open() makes next. */
void verbs_qp_withdraw(struct verbs_link *vl);

/* probe.c */
enum probe_result verbs_probe(struct link *link, unsigned int *silent_ms);
/* An iWARP client calls this once it is connected, so that its server may send. */
void verbs_speak_first(struct link *link);

/* retry.c. The first comes before rdma_connect(), and the second replaces rdma_accept(). */
int verbs_set_ack_timeout(struct verbs_link *vl);
int verbs_accept_with_retries(struct verbs_link *vl, struct rdma_conn_param *param);

/* scout.c. The result is in scout_unanswered. */
void verbs_scout_start(struct link *link);
void verbs_scout_event(struct verbs_link *vl, const struct rdma_cm_event *event);
void verbs_scout_stop(struct verbs_link *vl);

/* refusal.c. The first two are for a server, and the others for a client that is rejected. */
bool verbs_asks_for_mark(const struct rdma_conn_param *request);
void verbs_refuse(struct rdma_cm_id *id, bool wants_mark, const void *data, size_t size);
bool verbs_program_refused(const struct verbs_link *vl, const struct rdma_cm_event *event);
/* Leave link.peer_data as the server's program gave it. */
void verbs_erase_mark(struct link *link);

/* id.c */
struct verbs_link *verbs_wrap_id(struct rdma_cm_id *id);
void verbs_attach(struct verbs_link *vl, struct link *link);
/* Give the link an id, and link.priv too if it has none. */
int verbs_create_id(struct link *link);
/* Destroy the id, if there is one, and all that depends on it. */
void verbs_destroy_id(struct verbs_link *vl);
void verbs_release(struct link *link);
int verbs_blame(struct link *link, const char *step, int err);
void verbs_learn_source(struct verbs_link *vl);
/* Like rdma_bind_addr(), this fails with -1 and errno. */
int verbs_bind_id(struct rdma_cm_id *id, sockaddr_union_t addr);

/* resolve.c */
int verbs_resolve(struct link *link);
/* Start a slice of address resolution. This too fails with -1 and errno. */
int verbs_resolve_address(struct verbs_link *vl);
/* Set answer_final from the @event that has ended a step. */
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
