/* SPDX-License-Identifier: MIT */
/*
 * A model of an RDMA card. Loaded with LD_PRELOAD, it stands in for libibverbs and librdmacm.
 * $VAHANA_TEST_CARD names its profile, and $VAHANA_SEED seeds its delays and orderings.
 *
 * One lock guards everything, and one thread plays the hardware. Each connection is a Unix socket
 * with an abstract name, so its two ends may be in different processes. A program that breaks a
 * rule of the specification is aborted, even where a real driver might let it pass.
 */
#ifndef VAHANA_TEST_CARD_H
#define VAHANA_TEST_CARD_H

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include "profiles.h"

/* The library is built with hidden visibility, and this marks what it stands in for. */
#define EXPORT __attribute__((visibility("default")))
#define CONTROL EXPORT
#include "control.h"

#define MSEC UINT64_C(1000000)
#define MAX_SGE 32
#define MAX_PRIVATE_DATA 255
/* A packet of the model stands for many of a card's, whose MTU is said to be PORT_MTU. */
#define MAX_PAYLOAD 32768
#define PORT_MTU 1024
#define COMP_VECTORS 8

/* card.c */

struct card {
	const struct profile *profile;
	struct ibv_context context; /* the one that librdmacm would have opened */
	bool crashed, flushes_held, port_down, forbidden_device, split_keys;
	unsigned int losses; /* enum card_loss bits */
	int lost;
	unsigned int path_mtu; /* or 0 for no limit */
	unsigned int path_ack_timeout; /* or 0 for the usual one */
	unsigned int held; /* enum card_command bits */
	int waiting; /* commands that are held */
};

extern struct card card;

static inline bool has(enum trait trait)
{
	return card.profile->traits & trait;
}

int card_lock(void);
void card_unlock(const int *unused);
/* Hold the lock until the end of the block. */
#define LOCKED const int locked_ __attribute__((cleanup(card_unlock), unused)) = card_lock()
/* Sleep without the lock until card_changed(), or spuriously. */
void card_wait(void);
void card_changed(void);
/* What a thread has done before card_publish() is ordered before all that follows card_learn(). */
void card_publish(void);
void card_learn(void);

void violation(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
#define require(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

/* A seeded number below @limit. */
unsigned int random_below(unsigned int limit);
/* Now and then, let go of the lock for a short while. */
void dawdle(void);
/* A firmware command takes its time, without the lock. Returns EIO if the card has crashed. */
int command(enum card_command which);
uint64_t card_now(void);

void *zalloc(size_t size);
/* Objects that the program is given are listed, so that any use after their end is caught. */
void *object_new(size_t size);
void *object_check(const void *object, const char *call);
void object_free(void *object);
#define checked(object) object_check(object, __func__)

static inline int fail(int err)
{
	errno = err;
	return -1;
}

static inline void *fail_null(int err)
{
	errno = err;
	return NULL;
}

/* mailbox.c. A queue of events, with a descriptor that is readable unless the queue is empty. */

struct letter {
	TAILQ_ENTRY(letter) node;
	const void *about;
};

struct mailbox {
	int fd;
	TAILQ_HEAD(, letter) letters;
};

int mailbox_open(struct mailbox *box);
void mailbox_close(struct mailbox *box);
/* The letter is the first member of a block from malloc(). */
void mailbox_put(struct mailbox *box, struct letter *letter, const void *about);
/* If the descriptor blocks, so does this. Otherwise it gives NULL and EAGAIN. */
void *mailbox_take(struct mailbox *box);
/* Take out the first letter about @about, or return NULL. */
void *mailbox_recall(struct mailbox *box, const void *about);

/* device.c */

struct pd {
	struct ibv_pd pub;
	int users;
};

/* Open async_fd, as librdmacm does with the device. */
int async_open(void);
/* @object is the queue pair, or NULL for an event of the port or the device. */
void raise_event(enum ibv_event_type type, void *object);
/* Take back the events about @object, which is being destroyed. */
void recall_events(void *object);
void gid_of_port(union ibv_gid *gid);

/* memory.c */

/* Return where the card finds these bytes, or NULL if the key does not allow that. */
void *memory_find(const struct ibv_pd *pd, uint32_t key, uint64_t addr, size_t size, int access);

struct wqe {
	TAILQ_ENTRY(wqe) node;
	uint64_t wr_id;
	uint64_t length;
	int num_sge;
	struct ibv_sge sge[MAX_SGE];

	/* The rest is for the send queue. */
	struct ibv_send_wr wr;
	uint32_t serial;
	bool finished;
	enum ibv_wc_status status;
	uint8_t inline_data[];
};

TAILQ_HEAD(wqes, wqe);

/* Copy to or from the buffers of @wqe, from @offset on. They return false if a key forbids it. */
bool scatter(const struct ibv_pd *pd, const struct wqe *wqe, uint64_t offset, const void *from,
	     size_t size, int access);
bool gather(const struct ibv_pd *pd, const struct wqe *wqe, uint64_t offset, void *to, size_t size);

/* cq.c */

#define MAX_SCATTER 64

struct cqe {
	TAILQ_ENTRY(cqe) node;
	struct ibv_wc wc;
	struct qp *qp; /* NULL once that is destroyed */
	unsigned int *slots; /* the count of used slots that polling lowers, or NULL */
	unsigned int frees;
	enum {
		CQE_PLAIN,
		CQE_SWALLOWED,
		CQE_ENDS_POLL
	} kind;
	struct wqe *scatter_to; /* the receive that polling copies data to, or NULL */
	uint8_t data[MAX_SCATTER];
};

struct cq {
	struct ibv_cq pub;
	TAILQ_HEAD(, cqe) entries;
	int count, users, vector;
	unsigned int unacked;
	bool armed;
	struct ring *ring; /* for null.c */
};

/* Add a completion, and return it for the caller to fill in further. */
struct cqe *cq_add(struct ibv_cq *pub, struct qp *qp, uint64_t wr_id, enum ibv_wc_status status);
/* It takes an entry of the queue, and polling it lowers @used by @count. */
void cqe_holds_slots(struct ibv_cq *pub, struct cqe *cqe, unsigned int *used, unsigned int count);
/* @qp is being reset, or @destroyed. */
void cq_forget(struct ibv_cq *pub, struct qp *qp, bool destroyed);
void cq_fire(struct cq *cq);
int poll_cq(struct ibv_cq *pub, int count, struct ibv_wc *wc);
int req_notify_cq(struct ibv_cq *pub, int solicited_only);

/* qp.c */

struct receives {
	struct wqes queue;
	unsigned int used, depth, max_sge;
	struct ring *ring; /* for null.c */
};

struct srq {
	struct ibv_srq pub;
	struct receives receives;
	int users;
};

struct qp {
	struct ibv_qp pub;
	TAILQ_ENTRY(qp) node;
	struct ibv_qp_attr attr; /* pub.state is what the program last heard; this has the truth */
	struct ibv_qp_init_attr init;
	bool scatters;
	uint64_t closing_until; /* on iWARP, the end of the wait for the peer's answer; or 0 */
	uint64_t flush_receives_at; /* or 0 if no flush is due */
	struct wire *requests, *answers; /* one and the same, unless it is connected to itself */

	/* As a requester. */
	struct wqes sends;
	struct wqe *next_send;
	uint64_t sent; /* bytes of that one */
	uint32_t serial;
	unsigned int sends_used, unsignalled, reads_out;
	int ration; /* see card_ration() */
	bool awaits_receive, unheard;
	uint64_t gives_up_at;

	/* As a responder. */
	struct receives receives;
	struct wqe *filling;
	bool not_ready; /* the peer waits to hear that there is a receive */
	bool dropping; /* all requests, until the one that was refused comes again */
	uint32_t refused_serial;
};

TAILQ_HEAD(qps, qp);
extern struct qps all_qps;

static inline struct receives *receives_of(struct qp *qp)
{
	return qp->pub.srq ? &((struct srq *)qp->pub.srq)->receives : &qp->receives;
}

static inline bool qp_works(const struct qp *qp)
{
	return qp->attr.qp_state == IBV_QPS_RTR || qp->attr.qp_state == IBV_QPS_RTS;
}

struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init, bool scatters);
int qp_destroy(struct qp *qp);
struct qp *qp_find(uint32_t number);
void receives_discard(struct receives *receives);

/* state.c */

/* The attributes that the way to each state needs. */
#define TO_INIT (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR                                                                                  \
	(IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER | \
	 IBV_QP_MAX_DEST_RD_ATOMIC)
#define TO_RTS                                                                  \
	(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | \
	 IBV_QP_MAX_QP_RD_ATOMIC)

int qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask);
/* The card has met an error, and stops the queue pair. On iWARP that ends the connection too. */
void qp_fail(struct qp *qp);
/* Give back the requests of a queue pair in the error state. */
void qp_flush(struct qp *qp, bool at_once);
/* Drop them all with no completion. */
void qp_discard(struct qp *qp);
/* Attach it to a connection, or take it off that. */
void qp_plug(struct qp *qp, struct wire *wire);
void qp_unplug(struct qp *qp);

/* post.c */

int post_send(struct ibv_qp *pub, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int post_recv(struct ibv_qp *pub, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int post_srq_recv(struct ibv_srq *pub, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* wire.c */

enum packet_type {
	/* Between connection managers. */
	PACKET_REQ,
	PACKET_REP,
	PACKET_RTU,
	PACKET_REJ,
	PACKET_DREQ,
	PACKET_DREP,
	PACKET_EOF, /* never sent: the other end has closed its socket */
	/* From a requester. */
	PACKET_REQUEST,
	/* From a responder. */
	PACKET_ACK,
	PACKET_NAK,
	PACKET_RESPONSE,
	PACKET_NOT_READY,
	/* These spare the model the endless retransmissions by which a card learns the same. */
	PACKET_READY,
	PACKET_SILENCE,
	PACKET_CUT
};

struct packet {
	enum packet_type type;
	uint32_t size; /* of the payload */
	uint32_t serial;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_status status;
	uint32_t rkey, imm;
	uint64_t addr, offset, length, compare_add, swap;
};

struct wire {
	TAILQ_ENTRY(wire) node;
	int fd;
	bool listens, cut, closed, blocked;
	struct id *id;
	struct id *listener; /* until the request has come */
	struct qp *qp;
	TAILQ_HEAD(, outgoing) out;
};

TAILQ_HEAD(wires, wire);
extern struct wires all_wires;

struct wire *wire_new(int fd, bool listens);
/* What has been queued still goes out, and then the thread frees the wire. */
void wire_close(struct wire *wire);
void wire_send(struct wire *wire, const struct packet *packet, const void *payload);
/* Queue the response to a read, whose data is fetched only as it goes out. */
void wire_send_read(struct wire *wire, const struct packet *request);
/* Send what is queued, and return whether the wire can take more. */
bool wire_flush(struct wire *wire);
/* Read one packet, and return false if there is none. @payload has room for MAX_PAYLOAD. */
bool wire_receive(struct wire *wire, struct packet *packet, void *payload);
void wire_free(struct wire *wire);

/* requester.c */

/* Send some packets, and return whether it has more that it could send now. */
bool requester_run(struct qp *qp);
void requester_hear(struct qp *qp, const struct packet *packet, const void *payload);
/* Complete the oldest request. */
void requester_complete(struct qp *qp, enum ibv_wc_status status);

/* responder.c */

void responder_hear(struct qp *qp, const struct packet *packet, const void *payload);
/* Have the peer try again, if it waits for a receive and that is no longer a reason to. */
void responder_run(struct qp *qp);
struct cqe *responder_complete(struct qp *qp, struct wqe *wqe, enum ibv_wc_status status);
/* Answer a request with an error, and stop the queue pair. */
void responder_refuse(struct qp *qp, const struct packet *request, enum ibv_wc_status status);

/* thread.c */

void thread_start(void);
void thread_watch(struct wire *wire, int operation);
void thread_kick(void);

/* id.c */

enum id_state {
	ID_IDLE,
	ID_BOUND,
	ID_LISTENING,
	ID_ADDR_RESOLVED,
	ID_ROUTE_RESOLVED,
	ID_REQ_SENT,
	ID_REP_RECEIVED,
	ID_REQ_RECEIVED,
	ID_REP_SENT,
	ID_CONNECTED,
	ID_DREQ_SENT,
	ID_DREQ_RECEIVED,
	ID_CLOSED
};

struct id {
	struct rdma_cm_id pub;
	enum id_state state;
	int sockets[2]; /* which hold its port, for IPv4 and for IPv6; or -1 */
	struct wire *wires[2]; /* a listener's; a connection has only the first */
	struct rdma_conn_param peer; /* what the peer has asked for, as this side sees it */
	unsigned int unacked;
	bool afonly, reuseaddr, muted;
	uint8_t tos, route_tos;
	int ack_timeout;
};

struct id *id_new(struct rdma_event_channel *channel, void *context, enum rdma_port_space space);
/* Queue an event, and return it for the caller to fill in further. */
struct rdma_cm_event *id_event(struct id *id, enum rdma_cm_event_type type, int status);
/* Give @event a copy of @data, padded to @room bytes unless this is iWARP. */
void event_set_data(struct rdma_cm_event *event, const void *data, size_t size, size_t room);

/* address.c */

/* Return whether the listener's binding covers @addr. */
bool id_covers(const struct id *listener, const struct sockaddr_storage *addr);
/* Return a socket that is connected to whoever listens at the id's destination, or -1. */
int id_dial(struct id *id);

/* connect.c */

void connect_hear(struct wire *wire, const struct packet *packet, const void *payload);
/* librdmacm finishes a client's handshake while it fetches the @event of the reply. */
void connect_fetched(struct rdma_cm_event *event);
/* The id is being destroyed. */
void connect_abandon(struct id *id);
/* The iWARP connection under @qp is to be closed in good order, or has been broken off. */
void connect_begin_close(struct qp *qp);
void connect_abort(struct qp *qp);

/* null.c */

void null_install(struct ibv_context_ops *ops);
struct ring *null_ring_new(unsigned int size);

#endif
