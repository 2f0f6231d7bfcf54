/* SPDX-License-Identifier: MIT */
/* The verbs provider: libibverbs and librdmacm. */
#ifndef VAHANA_VERBS_H
#define VAHANA_VERBS_H

#include <stdlib.h>

#include "conn.h"
#include "domain.h"
#include "engine.h"
#include "shared.h"

/*
 * A failed completion tells nothing but its wr_id, so the low bits of that give the kind. The rest
 * is the connection, whose queues complete in order, or for a shared receive, the request.
 */
enum wr_kind {
	WR_SEND,
	WR_RECV,
	WR_MARKER,
	WR_PROBE,
	WR_SHARED,
	WR_KIND_MASK = 7
};

/* Requests in one call of ibv_post_send(). */
#define POST_BATCH 32
/* Send slots beyond the application's, for the marker and the probe. */
#define OWN_SENDS 2
/* Soft-RoCE takes 7 to mean for ever, and would never report a dead peer. */
#define RETRY_COUNT 6

struct verbs_domain {
	struct ibv_device_attr attr;
	struct ibv_context **pinned;
	struct ibv_mr *sink; /* what flushes read goes here, and is never looked at */
};

/* One of a worker's completion queues, under its poll lock. worker.priv is the first. */
struct verbs_cq {
	struct ibv_cq *cq;
	struct verbs_cq *next;
	bool armed;
	struct worker *worker;
	struct domain *domain;
	struct watch watch;
	unsigned int room; /* entries not reserved yet */
	unsigned int shared_depth; /* entries reserved for shared receives */
	unsigned int bucket_mask;
	struct verbs_link *buckets[]; /* those with shared receives, by qp_num */
};

struct verbs_link {
	struct ibv_qp *qp;
	uint32_t max_inline;
	struct conn *conn;
	struct rdma_cm_id *id;
	struct rdma_cm_id *ipv4_id; /* of a listener on "::", where that takes a second */

	/* Under the cm lock. */
	bool unanswered; /* a request that has been neither accepted nor refused */
	uint8_t offered_responder_resources;
	uint8_t offered_initiator_depth;
	uint8_t offered_retry_count;

	/* Under the poll lock. */
	struct verbs_cq *cq;
	unsigned int reserved; /* entries of cq */
	uint32_t qp_num;
	struct verbs_link *next_in_bucket;
	struct timer flush_timer; /* runs while it is closing */
	bool marker_out;
	bool probe_out;
	uint64_t completed_at_pulse;

	/* Under the conn lock: active requests from which no completion is to come. */
	unsigned int written_off;
};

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

/* cm.c */
int verbs_cm_start(struct engine *engine);
void verbs_cm_stop(struct engine *engine);
int verbs_listen(struct conn *conn);
int verbs_resolve(struct conn *conn, uint16_t src_port);
int verbs_connect(struct conn *conn);
int verbs_accept(struct conn *conn);
void verbs_release(struct conn *conn);

/* retry.c. The first comes before rdma_connect(), the second in place of rdma_accept(). */
int verbs_set_ack_timeout(struct conn *conn);
int verbs_accept_with_retries(struct verbs_link *link, struct rdma_conn_param *param);
/* cm. For an iWARP client that has just connected. */
void verbs_speak_first(struct conn *conn);

/* probe.c */
enum pulse verbs_pulse(struct conn *conn);

/* ports.c */
bool verbs_iwarp_present(void);
unsigned int verbs_capabilities(const struct ibv_context *context,
				const struct ibv_device_attr *attr);

/* qp.c */
int verbs_open(struct conn *conn);
void verbs_close(struct conn *conn);
/* poll. Report the link closed if the last completion of a closing queue pair is in. */
void verbs_check_flushed(struct verbs_link *link);
void verbs_qp_destroy(struct verbs_link *link);

/* post.c */
void verbs_send(struct conn *conn);
void verbs_recv(struct conn *conn);
void verbs_recv_all(struct conn *conn);
/* Fill in all but wr_id. @scratch has room for QUEUE_MAX_SGE. */
void verbs_fill_recv(struct ibv_recv_wr *wr, struct request *req, struct ibv_sge *scratch,
		     const struct ibv_context *context);

/* cq.c; poll */
int verbs_cq_reserve(struct verbs_link *link, unsigned int entries);
void verbs_cq_unreserve(struct verbs_link *link);
void verbs_cq_add_shared(struct verbs_link *link);
void verbs_cq_remove_shared(struct verbs_link *link);
struct verbs_link *verbs_cq_find_shared(struct verbs_cq *cq, uint32_t qp_num);
bool verbs_arm(struct worker *worker);
void verbs_cq_free_all(struct worker *worker);

/* poll.c; poll */
bool verbs_poll(struct worker *worker);
void verbs_cq_drain(struct verbs_cq *cq);
uint64_t verbs_advance(struct conn *conn);

/* srq.c */
int verbs_shared_open(struct shared *shared);
void verbs_shared_close(struct shared *shared);
void verbs_shared_post(struct shared *shared);
/* cm. A queue pair is about to be made on the result, or has been destroyed. */
struct ibv_srq *verbs_shared_attach(struct shared *shared);
void verbs_shared_detach(struct shared *shared);

#endif
