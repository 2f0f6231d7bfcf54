/* SPDX-License-Identifier: MIT */
/* The tcp provider: iWARP on ordinary sockets. */
#ifndef VAHANA_TCP_H
#define VAHANA_TCP_H

#include <stdlib.h>

#include "conn.h"
#include "domain.h"
#include "engine.h"
#include "keys.h"
#include "shared.h"
#include "wire.h"

/* Reads at once, each way. */
#define READ_DEPTH 128
/* Responses come in order, so one tag serves as the sink of all our reads. */
#define SINK_STAG 1
#define STAGING_SIZE 65536
#define SPARE_BUFFERS 8

/* request.stage, for those that the peer answers. All of them count as reads. */
enum {
	READ_ASKED = 1,
	READ_ANSWERED
};

struct tcp_domain {
	struct ibv_pd owner; /* only its address matters */
	struct keys keys;
	bool shared_wanted; /* under the shared lock: a connection has found no buffer */
};

/* worker.priv, under the poll lock. */
struct tcp_poller {
	struct tcp_link *hot; /* worth reading without asking epoll */
	struct tcp_link *last_ready;
	unsigned int hot_streak; /* reads of it that found something, since the last sleep */
	unsigned int hot_tries; /* left before the next look at the other sockets */
	struct list hungry; /* links that wait for a shared receive */
	uint8_t *spares[SPARE_BUFFERS]; /* staging buffers */
	int spare_count;

	/* From any thread. */
	atomic_bool fed; /* there are shared receives again */
	atomic_bool any_kicked;
	struct lock kick_lock; /* no other is taken under it */
	struct list kicked; /* links with work that no event will announce */
	char gap[CACHE_LINE]; /* before the next worker's */
};

/* The state of the inbound stream, under the poll lock. */
struct tcp_rx {
	/* Bytes read but not yet used. Between reads a few stay in carry, and more keep buffer. */
	uint8_t *buffer;
	uint32_t head, tail;
	uint8_t carry[MAX_HEADER_SIZE];

	/* The frame. */
	bool in_frame;
	struct segment seg;
	uint8_t header[MAX_HEADER_SIZE];
	uint32_t left; /* of its payload */
	uint32_t crc;
	const struct ibv_sge *sink; /* where that goes; NULL for control */
	uint32_t sink_offset;
	int sink_access;
	struct ibv_sge target; /* the sink of a write */
	uint8_t control[MAX_CONTROL_SIZE];

	/* The messages. One tagged and one untagged may be under way at once. */
	uint32_t msn[QUEUE_COUNT];
	struct request *receive;
	uint32_t received;
	struct request *read;
	uint32_t read_so_far;
	bool in_write;
	bool rtr_awaited;
	bool rtr_response_awaited;

	bool heard; /* a whole frame has come in */
	bool owes_output; /* something that was read calls for a turn of writing */
	bool stalled; /* the next frame has no receive */
	bool large; /* the last frame was too large for staging to pay */
	bool stopped; /* nothing more will be delivered */
	uint64_t bytes;
	uint64_t response_bytes;
	uint32_t messages;
	uint64_t mark; /* what the timer compares with */
};

struct response {
	struct ibv_sge source;
	bool atomic;
	uint32_t tag; /* of the sink, or of the atomic request */
	union {
		uint64_t sink_offset;
		uint64_t earlier; /* the word before an atomic operation */
	};
};

/* Twice the depth: the peer may ask again for those that have been sent but not yet retired. */
#define RESPONSE_RING (2 * READ_DEPTH)

/* A frame, as far as its message is concerned. */
struct frame_note {
	uint32_t payload;
	bool last;
};

/* The state of the outbound stream, under the conn lock. */
struct tcp_tx {
	bool busy; /* a thread is writing, without the lock; the next group is its own */
	bool blocked; /* the socket is full */
	bool gated; /* a responder says nothing before it has had a frame */
	int error; /* the socket is dead, but what it has received is still delivered */
	uint64_t bytes;
	uint64_t own_bytes; /* those of them that our own requests have had to wait for */

	bool responding; /* the current message is a read response, not a request */
	uint32_t offset; /* of its next frame */
	uint32_t msn[QUEUE_COUNT];
	/* The rest of a frame that went out in part, so that all else starts at a frame's start. */
	uint8_t *spill;
	uint32_t spill_head, spill_tail;
	struct frame_note spilled;

	unsigned int reads_out;
	unsigned int max_reads;
	struct response *responses; /* a ring, made when first needed */
	unsigned int response_head, response_count;
	unsigned int responses_in_hand; /* of the thread that is writing */
};

struct tcp_link {
	struct conn *conn; /* NULL until a request is complete */
	struct watch watch;
	struct loop *loop; /* where it is watched, if anywhere; changed under the conn lock too */
	struct timer timer; /* on the CM's loop without conn, later on the worker's */
	struct handshake *handshake; /* until it is established */
	struct tcp_poller *poller;
	struct keys *keys;
	bool crc;

	/* Under the conn lock. */
	struct tcp_tx tx;
	uint32_t events; /* watched for */
	bool muted; /* not for input, which is stalled; changed under the poll lock too */
	bool polled; /* likewise, since the worker is spinning on it */
	unsigned int receives; /* posted, and not yet taken */
	bool wants_receive; /* the next post must kick it */
	uint8_t terminate[MAX_TERMINATE_SIZE];
	uint8_t terminate_size;

	/* Under the poll lock. */
	struct tcp_rx rx;
	bool idle_wakeup; /* input was reported while stalled, and nothing has moved since */
	bool peer_gone; /* it will send no more than the socket holds */
	bool closing; /* set under the conn lock too */
	bool shut; /* the FIN is on its way */
	struct progress linger;
	uint32_t segments_at_pulse;
	struct list hungry_node;

	struct list kicked_node;
};

static inline struct tcp_domain *tcp_domain_of(const struct domain *domain)
{
	return domain->priv;
}

/* What a read or a flush asks for. */
static inline uint32_t read_size(const struct request *req)
{
	return req->op == OP_FLUSH ? 1 : req->length;
}

/* socket.c */
/* For an int option that may be done without. */
void tcp_set_flag(int fd, int level, int name, int value);
struct tcp_link *tcp_link_new(int fd);
void tcp_link_free(struct tcp_link *link);
/* The spill, emptied, with room for any frame; NULL without the memory. */
uint8_t *tcp_spill_space(struct tcp_tx *tx);
int tcp_watch(struct tcp_link *link, struct loop *loop, uint32_t events,
	      void (*ready)(struct watch *watch, uint32_t events));
void tcp_unwatch(struct tcp_link *link);
/* A socket bound to *@addr, which is updated; or a negative errno value. */
int tcp_bound_socket(sockaddr_union_t *addr, bool listener);
int tcp_socket_address(int fd, bool peer, sockaddr_union_t *addr);
/* Once both of its addresses are known. */
void tcp_tune(int fd, const sockaddr_union_t *src, const sockaddr_union_t *dst);
int tcp_socket_error(int fd);
/* Bytes that the peer has not acknowledged, a FIN counting as one. */
unsigned int tcp_unacknowledged(int fd);

/* handshake.c; cm */
struct handshake {
	uint8_t bytes[MPA_MAX_SIZE];
	size_t size; /* so far */
	struct mpa_frame frame; /* the peer's */
	struct tcp_link *link;
	struct tcp_listener *listener; /* while the request is incomplete */
	struct list node;
};

/* Read on in the peer's frame. 0 once it is whole, EAGAIN until then, or the failure. */
int tcp_read_handshake(struct tcp_link *link, bool reply);
void tcp_refuse(struct tcp_link *link, const void *data, size_t size);
int tcp_resolve(struct conn *conn, uint16_t src_port);
int tcp_connect(struct conn *conn);
int tcp_accept(struct conn *conn);

/* listen.c; cm */
int tcp_listen(struct conn *conn);
void tcp_listener_free(struct tcp_listener *listener);

/* poll.c */
int tcp_start(struct engine *engine);
void tcp_stop(struct engine *engine);
/* cm. Move an established link to its worker. */
int tcp_hand_to_worker(struct tcp_link *link);
/* poll. The worker is to forget it. */
void tcp_leave_poller(struct tcp_link *link);
bool tcp_poll(struct worker *worker);
bool tcp_arm(struct worker *worker);
uint64_t tcp_advance(struct conn *conn);
void tcp_recv(struct conn *conn);
void tcp_shared_post(struct shared *shared);
/* conn. Have the worker read and write it. */
void tcp_kick(struct tcp_link *link);
/* conn. Watch for what tx.blocked, muted and polled call for. */
void tcp_update_events(struct tcp_link *link);

/* rx.c; poll. Read and act on what has come in; true if anything moved. */
bool tcp_read(struct tcp_link *link);
void tcp_rx_drop_buffer(struct tcp_link *link);

/* inbound.c; poll, keys. For rx.c. A false result stops it: the link has stalled or failed. */
bool tcp_frame_begin(struct tcp_link *link);
bool tcp_frame_end(struct tcp_link *link);
bool tcp_sink_unreachable(struct tcp_link *link);
bool tcp_check_remote(struct tcp_link *link, const struct ibv_sge *range, int access);
/* The peer has broken the protocol. */
bool tcp_rx_fault(struct tcp_link *link, enum fault fault) COLD;
/* Without keys. The stream is over, for the reason given. */
void tcp_rx_stop(struct tcp_link *link, int err, const char *why) COLD;

/* respond.c; likewise. The request is in rx.control. */
bool tcp_serve_read(struct tcp_link *link);
bool tcp_serve_atomic(struct tcp_link *link);

/* keepalive.c */
void tcp_keepalive_start(struct tcp_link *link);
enum pulse tcp_pulse(struct conn *conn);

/* tx.c; conn */
void tcp_send(struct conn *conn);
/* Complete the requests at the head of the send queue that are finished. */
void tcp_retire(struct conn *conn);
/* Write what the spill holds. 0 once it is empty, else EAGAIN or the failure. */
int tcp_flush_spill(struct tcp_link *link);

/* deadline.c; poll. After reading: bound the wait for whatever is incomplete. */
void tcp_check_deadlines(struct tcp_link *link);

/* close.c */
/* conn. What to tell the peer when the link is closed, unless it has failed already. */
void tcp_terminate(struct tcp_link *link, enum fault fault, const uint8_t *header,
		   const uint8_t *read);
void tcp_close(struct conn *conn);
void tcp_release(struct conn *conn);

#endif
