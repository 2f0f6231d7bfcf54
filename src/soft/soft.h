/* SPDX-License-Identifier: MIT */
/*
 * RDMA in software: iWARP over a carrier of bytes. This is the provider that users know as "tcp",
 * whether the carrier is its socket or shared memory. Its files are listed below from the bottom
 * up; each calls only those before.
 */
#ifndef VAHANA_SOFT_SOFT_H
#define VAHANA_SOFT_SOFT_H

#include <stdlib.h>

#include "base/progress.h"
#include "iwarp/codec.h"
#include "keys.h"
#include "provider/link.h"
#include "provider/srq.h"
#include "scout.h"
#include "shm/bulk.h"
#include "shm/ring.h"
#include "tcp/close.h"

/* Each side may have at most this many reads out. Flushes and atomics count as reads here. */
#define READ_DEPTH 128
/* Responses come in order, so one tag serves as the sink of all reads. */
#define SINK_STAG 1
/* With CRC, a frame must fit whole. */
#define STAGING_SIZE MAX_FRAME_SIZE
#define SPARE_BUFFERS 8
#define SPARE_BATCHES 4
/* An engine's links all share one domain, so any value but NULL can name their device. */
#define SOFT_DEVICE ((void *)1)

/*
 * A FIN cannot pass a closed window, so a link whose program posts no receives cannot tell whether
 * its peer has closed. In the end it sends this empty write. A peer that has closed answers with a
 * reset, and any other takes no notice.
 */
#define DISMISSAL \
	((const struct segment){ .opcode = RDMAP_WRITE, .last = true, .stag = 1, .offset = ~0ULL })

/* A ready-to-receive message with this offset says that the client has taken the shared memory. */
#define SHORTCUT_TAKEN (~1ULL)

#define CORRUPT_RING "the peer has corrupted the shared memory"
#define FAULT_CAUSES "it is unmapped, protected, or beyond what its file can hold"

/* These are the values of request.stage for a read. */
enum {
	READ_ASKED = 1,
	READ_ANSWERED
};

/* The memory that a turn of reading puts payloads in. It is empty between turns. */
struct placement {
	struct pins pins;
	struct iovec sink[QUEUE_MAX_SGE + 1]; /* of the current frame, and one for reading ahead */

	/* Payloads that have been collected for the kernel to place; see place.c. */
	uint8_t opcode;
	uint32_t size;
	int count;
	struct iovec to[2 * QUEUE_MAX_SGE];
	uint8_t bytes[32768];
};

/* A domain has one poller for each worker, which serves the domain's links on that worker. */
struct soft_poller {
	/* The poll lock guards this group. */
	struct poller poller;
	struct soft_link *hot; /* a link so busy that it is read without asking epoll first */
	struct soft_link *last_ready;
	unsigned int hot_streak; /* reads of the hot link that found data, since the last sleep */
	unsigned int hot_tries; /* reads of it that are left before the next look at the others */
	struct list awake; /* links on shared memory that are looked at in every pass */
	unsigned int awake_count;
	bool socket_moved; /* this and the next two are for soft_sockets_are_due() */
	uint64_t socket_busy_until, next_look;
	struct list srq_waiters; /* links that wait for a shared receive */
	uint8_t *spares[SPARE_BUFFERS]; /* unused staging buffers */
	int spare_count;
	struct placement placement;

	/* For the worker alone: while it has rings awake, the time as of its last poll; else 0. */
	uint64_t now;

	/* Any thread may use these. */
	_Atomic(struct batch *) batches[SPARE_BATCHES]; /* unused ones, or NULL */
	atomic_bool srq_refilled;
	atomic_bool any_kicked;
	struct lock kick_lock; /* a leaf lock, for the list */
	struct list kicked; /* links with work that no epoll event will announce */
	char gap[CACHE_LINE]; /* keeps the next worker's poller off this cache line */
};

struct soft_domain {
	struct ibv_pd pd; /* only its address matters */
	struct keys keys;
	bool srq_wanted; /* under the SRQ lock: a link has found no shared receive */
	atomic_bool srq_fed; /* the program has posted a shared receive */
	struct soft_poller pollers[];
};

/* For how many ticks of a timer the stream has not got far enough from a position. */
struct deadline_count {
	uint64_t position;
	unsigned int ticks;
};

/* The state of the inbound stream, under the poll lock. */
struct soft_rx {
	/*
	 * Bytes from head to tail have been read but not used yet. The staging buffer is borrowed
	 * from the poller, and given back after each turn if those bytes fit in carry.
	 */
	uint8_t *buffer;
	uint32_t head, tail;
	uint8_t carry[MAX_HEADER_SIZE];

	/* The current frame. */
	bool verified; /* its CRC is right; this is set before in_frame */
	bool in_frame;
	struct segment seg;
	uint8_t header[MAX_HEADER_SIZE];
	uint32_t left; /* bytes of its payload that are still to come */
	const struct ibv_sge *sink; /* where the payload goes, or NULL for rx.control */
	uint32_t sink_offset;
	int sink_access;
	struct ibv_sge target; /* the memory of the peer's latest write or atomic operation */
	uint8_t control[MAX_CONTROL_SIZE];

	/* The current messages. One tagged and one untagged may be under way at once. */
	uint32_t msn[QUEUE_COUNT];
	struct request *receive;
	uint32_t received;
	struct window window;
	struct request *read;
	uint32_t read_so_far;
	uint32_t reads_answered;
	bool in_write;
	bool rtr_awaited;
	bool rtr_response_awaited;

	bool had_frame; /* at least one whole frame has come in */
	bool owes_output; /* something that was read calls for a turn of writing */
	bool stalled; /* the next frame has no receive */
	bool large; /* the last frame was too large for staging to pay */
	bool stopped; /* nothing more will be delivered */
	uint64_t bytes;
	uint64_t response_bytes;
	uint32_t messages;
	struct deadline_count message_count, receive_count;
	unsigned int pause, longest_pause; /* between two receives, in ticks */
	uint32_t discards_msn; /* the message for which tx.discards was last renewed */
};

/* An answer that this side owes to a read or an atomic operation of the peer's. */
struct response {
	struct ibv_sge source;
	bool atomic;
	uint32_t msn; /* of the read's request */
	uint32_t tag; /* the read's sink tag, or the atomic request's id */
	union {
		uint64_t sink_offset;
		uint64_t earlier; /* the word's value before the atomic operation */
	};
};

/* The peer may send new reads while a thread is still writing the answers to its earlier ones. */
#define RESPONSE_RING (2 * READ_DEPTH)

/* What a frame that has been sent contributes to its request or response. */
struct frame_info {
	uint32_t payload;
	bool last;
};

/* The state of the outbound stream, under the link lock. */
struct soft_tx {
	bool busy; /* a thread is writing without the lock, and owns the next group meanwhile */
	bool blocked; /* the carrier is full */
	bool gated; /* a server may send nothing until it has had a frame from the client */
	bool one_by_one; /* a batch has faulted, so each has one frame until the culprit is found */
	int error; /* nothing more can be written, but what has been received is still delivered */
	unsigned int discards; /* sends and writes that may yet succeed though the peer has gone */
	uint32_t max_frame; /* see soft_max_frame() */
	uint64_t max_frame_until;
	uint64_t bytes;
	uint64_t promised_bytes; /* the value of bytes at the end of the last whole message */
	uint64_t request_bytes; /* the value of bytes when this side's requests last waited */

	bool responding; /* the current message is a response, not a request */
	uint32_t offset; /* of the current message's next frame */
	uint32_t msn[QUEUE_COUNT];
	struct window window;
	/* The rest of a partly sent frame is copied here, so other writes start a frame. */
	uint8_t *spill;
	uint32_t spill_head, spill_tail;
	struct frame_info spilled;

	unsigned int reads_out;
	unsigned int max_reads;
	struct response *responses; /* a ring, made when first needed */
	unsigned int response_head, response_count;
	unsigned int responses_in_write; /* those that the busy thread is sending */
	bool refused; /* a response was left out, and the peer would take the next one for it */
};

/* The state of the MPA exchange, under the CM lock. */
struct handshake {
	uint8_t bytes[MPA_MAX_SIZE];
	size_t size; /* of the peer's frame so far */
	struct mpa_frame frame; /* the peer's */
	struct soft_link *sl;
	struct soft_listener *listener; /* while the client's request is incomplete */
	int mailbox; /* a client's, if it has offered shared memory; or -1 */
	struct scout *scout; /* a client's, if its request has long been unanswered */
	struct list node;
};

/* The CM thread's watch on a message that has gone out in part; see tx.c. */
struct backstop {
	bool armed; /* under the link lock: the watch is in the CM's loop, or the timer runs */
	uint32_t events; /* under the link lock too: what the watch is for */
	struct watch watch;
	struct timer timer;
	uint64_t bytes; /* tx.bytes when the timer started */
};

/* An outbound ring gives its pages back when it has been idle for a tick of this timer. */
struct trim {
	atomic_bool wanted; /* changed under the link lock */
	struct timer timer;
	uint64_t bytes; /* tx.bytes at the last tick */
};

struct soft_link {
	struct link *link; /* NULL until a client's request is complete */
	struct tcp_socket socket; /* on a worker, its watch changes under the link lock too */
	/* Once the link is established, these three change under the poll and link locks. */
	struct carrier *carrier; /* what the frames after the handshake go through */
	struct ring *ring; /* that carrier, unless it is the socket */
	struct ring *granted; /* a server's, until its client says whether it has taken it */
	struct timer timer; /* on the CM's loop while link is NULL, and later on the worker's */
	struct handshake *handshake; /* until the link is established */
	struct soft_poller *poller;
	struct keys *keys;
	bool crc;
	bool extended; /* both ends have agreed on Vahana's extension of MPA */
	struct backstop backstop;
	struct trim trim;

	/* The link lock guards this group. muted and polled change under the poll lock too. */
	struct soft_tx tx;
	bool muted; /* input is not watched, because the link is stalled */
	bool polled; /* input is not watched, because the worker reads it in every pass */
	unsigned int receives; /* posted, and not yet taken */
	bool wants_receive; /* the next post of a receive must kick the link */
	uint8_t terminate[MAX_TERMINATE_SIZE];
	uint8_t terminate_size;

	/* The poll lock guards this group. */
	struct soft_rx rx;
	struct timer receive_timer;
	bool idle_wakeup; /* input was reported while stalled, and nothing has moved since */
	bool peer_gone; /* the peer will send no more than the carrier holds */
	bool closing; /* set under the link lock too */
	bool fin_sent;
	struct progress linger;
	struct list srq_waiter_node;
	struct list awake_node;
	unsigned int idle_passes;

	struct list kicked_node;
};

static inline struct soft_domain *soft_domain_of(const struct domain *domain)
{
	return domain->priv;
}

static inline struct soft_link *soft_link_of(struct watch *watch)
{
	return container_of(watch, struct soft_link, socket.watch);
}

/* Return how many bytes a read or a flush asks for. */
static inline uint32_t read_size(const struct request *req)
{
	return req->op == OP_FLUSH ? 1 : req->length;
}

/* Return whether @req, with @ahead unsent requests before it, may go out now. */
static inline bool soft_request_ready(const struct soft_link *sl, const struct request *req,
				      unsigned int ahead)
{
	if (!req || ahead == queue_room(&sl->link->sq))
		return false;
	return req->op < OP_READ || req->stage || sl->tx.reads_out < sl->tx.max_reads;
}

static inline bool soft_has_requests(const struct soft_link *sl)
{
	return soft_request_ready(sl, sl->link->sq.unsent, 0) && likely(!sl->link->broken);
}

/* link.c. A new link takes over the socket @fd, and closes it if it cannot be made. */
struct soft_link *soft_link_new(int fd);
void soft_link_free(struct soft_link *sl);
void soft_close_mailbox(struct handshake *handshake);
void soft_free_handshake(struct soft_link *sl);
/* Empty the spill buffer, which has room for any frame. Returns false if there is no memory. */
bool soft_reset_spill(struct soft_tx *tx);
/* Return the size of the largest frame that the peer takes. This needs the link lock. */
uint32_t soft_max_frame(struct soft_link *sl);
/* Have the worker read and write the link in its next pass. */
void soft_kick(struct soft_link *sl);
/* Watch the socket for what tx.blocked, muted and polled call for. This needs the link lock. */
void soft_update_events(struct soft_link *sl);
/* Keep a Terminate to send when the link closes, unless it has failed for another reason. */
void soft_terminate(struct soft_link *sl, enum fault fault, const uint8_t *header,
		    const uint8_t *read);

/* shortcut.c. These three need the CM lock, and return false if the link stays on its socket. */
bool soft_offer_shortcut(struct soft_link *sl);
bool soft_grant_shortcut(struct soft_link *sl, const struct mpa_frame *reply,
			 uint8_t ticket[MPA_TICKET_SIZE]);
bool soft_take_shortcut(struct soft_link *sl);
/* A server with a granted ring has had its first frame. This needs the poll and link locks. */
void soft_settle_shortcut(struct soft_link *sl);

/*
 * turn.c, which builds on batch.c and outbound.c (see batch.h). The caller holds the link lock, and
 * no other thread is writing. All three return 0, EAGAIN if the carrier is full, or the failure.
 */
int soft_flush_spill(struct soft_link *sl);
/* These two need an empty spill buffer. The first writes one batch of requests or of responses. */
int soft_write_turn_drops_lock(struct soft_link *sl);
int soft_write_frame(struct soft_link *sl, const struct segment *seg, const void *payload);

/* short.c. As for those, but between two messages on a ring. Returns whether any has gone out. */
bool soft_put_short_sends(struct soft_link *sl);
/* Deliver those that @bytes begin with, and return their size. This needs the poll lock. */
uint32_t soft_take_short_sends(struct soft_link *sl, const uint8_t *bytes, uint32_t size);

/* tx.c. The caller holds the link lock, except for soft_dismiss_peer(). */
void soft_send_drops_lock(struct link *link);
/* Complete the requests at the head of the send queue that are finished. */
void soft_retire(struct link *link);
/* Write the last frame's rest, the responses and any Terminate. EAGAIN means that some is left. */
int soft_flush_for_close_drops_lock(struct soft_link *sl);
/* This needs the CM lock too. */
void soft_stop_backstop(struct soft_link *sl);
/* Send DISMISSAL, unless other output is under way. */
void soft_dismiss_peer(struct soft_link *sl);

/*
 * The files from fault.c to inbound.c work for rx.c, under the poll lock. Those functions that
 * return bool return false to stop the reading, because the link has stalled or failed.
 */

/* fault.c. The inbound stream ends here, for the reason given. */
void soft_rx_stop(struct soft_link *sl, int err, const char *why) COLD;
/* The peer has broken the protocol with the current frame. */
bool soft_rx_fault(struct soft_link *sl, enum fault fault) COLD;
int soft_fault_to_errno(enum fault fault);
/* Give @req the status that its error callback is to see. */
void soft_blame_request(struct link *link, struct request *req, enum ibv_wc_status status);
/* The memory that the current frame should go to is not registered for that. */
bool soft_sink_unreachable(struct soft_link *sl);
/* Copying the payload of a frame with @opcode to its place has failed with @err. */
bool soft_sink_faulted(struct soft_link *sl, uint8_t opcode, int err) COLD;
/* Check that the peer may access @range. */
bool soft_check_remote(struct soft_link *sl, const struct ibv_sge *range, int access);

/* place.c. Have @size @bytes put in the first @count entries of placement.sink, now or later. */
bool soft_place_by_kernel(struct soft_link *sl, int count, const uint8_t *bytes, uint32_t size);
/* Finish what that has put off. */
bool soft_place_collected(struct soft_link *sl);

/* Put @size @bytes where keys_map() has just described, in @count entries of placement.sink. */
static inline bool soft_place(struct soft_link *sl, int count, const uint8_t *bytes, uint32_t size)
{
	const struct placement *placement = &sl->poller->placement;

	if (unlikely(!placement->pins.trusted))
		return soft_place_by_kernel(sl, count, bytes, size);
	for (const struct iovec *to = placement->sink; count--; bytes += to++->iov_len)
		memcpy(to->iov_base, bytes, to->iov_len);
	return true;
}

/* terminate.c. The Terminate is in rx.control. */
bool soft_take_terminate(struct soft_link *sl) COLD;

/* respond.c. The peer's request is in rx.control. */
bool soft_serve_read(struct soft_link *sl);
bool soft_serve_atomic(struct soft_link *sl);

/* inbound.c */
bool soft_frame_begin(struct soft_link *sl);
bool soft_frame_end(struct soft_link *sl);

/* rx.c needs the poll lock. Read and act on what has come in, and return whether anything has. */
bool soft_read(struct soft_link *sl);
void soft_rx_drop_buffer(struct soft_link *sl);

/* deadline.c needs the poll lock. After reading, time whatever the link is now waiting for. */
void soft_update_deadlines(struct soft_link *sl);

/* serve.c needs the poll lock. These two take a turn, and see to all that follows from it. */
bool soft_read_link(struct soft_link *sl);
void soft_write_link(struct soft_link *sl, bool writable);
/* Change one of the flags that decide whether the link's input is watched. */
void soft_set_watch_flag(struct soft_link *sl, bool *flag, bool value);
void soft_note_peer_gone(struct soft_link *sl);
/* Have the worker look at the link's ring in every pass. */
void soft_wake_ring(struct soft_link *sl);

/* rings.c needs the poll lock. Serve the links that are awake, and return whether any had work. */
bool soft_poll_rings(struct soft_poller *poller);
/* Put them all to sleep. Returns false if one has work. */
bool soft_arm_rings(struct soft_poller *poller);
/* While there are any, return whether this pass is to make system calls for the sockets. */
bool soft_sockets_are_due(struct soft_poller *poller);
/* The socket of a link on shared memory may have news. */
void soft_answer_bell(struct soft_link *sl);
/* Start the timer of struct trim, if it is wanted. */
void soft_start_trim(struct soft_link *sl);

/* poll.c. @poller must be zeroed. */
void soft_poller_init(struct soft_poller *poller, struct keys *keys);
void soft_poller_fini(struct soft_poller *poller);
/* Move a link whose handshake is over from the CM's loop to its worker's. */
int soft_hand_to_worker(struct soft_link *sl);
/* Have the poller stop reading and writing the link. The caller holds the poll lock. */
void soft_stop_polling(struct soft_link *sl);
uint64_t soft_advance(struct link *link);
void soft_recv(struct link *link);
void soft_srq_post(struct srq *srq);

/* close.c */
void soft_close(struct link *link);

/* handshake.c needs the CM lock. Read the peer's frame; EAGAIN means that more is to come. */
int soft_read_handshake(struct soft_link *sl, bool reply);
void soft_refuse(struct soft_link *sl, const void *data, size_t size);
int soft_send_request(struct soft_link *sl);
int soft_accept(struct link *link);

/* listen.c needs the CM lock. */
int soft_listen(struct link *link);
void soft_listener_free(struct soft_listener *listener);

#endif
