/* SPDX-License-Identifier: MIT */
/*
 * A link is the provider's half of a connection or a listener: its queues, addresses and options.
 * The functions here are all that a provider can tell the core about it.
 */
#ifndef VAHANA_PROVIDER_LINK_H
#define VAHANA_PROVIDER_LINK_H

#include <stdarg.h>

#include "base/address.h"
#include "base/log.h"
#include "privport.h"
#include "provider.h"
#include "queue.h"
#include "srq.h"
#include "tap.h"

#define LINK_MAX_MESSAGE (UINT32_C(1) << 31)
#define LINK_STEP_SIZE 112
/* The size of a device event's sentence, and how many events may wait; the oldest make way. */
#define LINK_EVENT_SIZE 144
#define LINK_MAX_EVENTS 16

/* The core's handlers behind the link_ functions of the same names below. */
struct link_events {
	struct link *(*connect_request)(struct link *listener, const void *data, size_t size);
	void (*expose)(struct link *link, struct rdma_cm_id *cm_id, struct ibv_qp *qp);
	int (*resolved)(struct link *link);
	void (*agreed)(struct link *link);
	void (*established)(struct link *link);
	void (*abort_and_release)(struct link *link, int err);
	void (*fail)(struct link *link, int err, const char *fmt, va_list args);
	void (*explain)(struct link *link, const char *cause);
	void (*device_event)(struct link *link, enum ibv_event_type type, const char *sentence);
};

/* These are constant from the handshake on. A child starts with its listener's. */
struct link_options {
	int keepalive_ms;
	int linger_ms;
	bool crc;
	bool shm;
	int ack_timeout; /* 4.096 us times 2 to this power, from 1 to 31; or -1 if it is not set */
	int retry_count; /* from 0 to 7 */
	int read_depth; /* from 0 to 255, in each direction; or -1 for the device's best */

	/* Routes and queues depend on these, so they are constant from listen() or resolve() on. */
	int tos; /* the type of service, from 0 to 255; or -1 if it is not set */
	int inline_size; /* the most to ask a device for; with 0, the CPU must touch no payload */
	int comp_vector; /* not negative; worker i uses (comp_vector + i) % the device's vectors */
	int fallback_ms; /* the core's */
	bool watches_device; /* the provider may read the device's asynchronous events */
	msk_event_callback_t event_callback; /* the core's, like its argument */
	void *event_arg;
};

/* The holder of the poll lock writes these, and any thread may read them. */
struct link_counts {
	struct link_traffic {
		_Atomic uint64_t operations, bytes;
	} peer_reads, peer_writes, peer_atomics;
	_Atomic uint64_t receive_waits;
	_Atomic uint64_t waiting_since; /* when the next message found no receive; or 0 */
};

struct link {
	/* The link lock guards this group, and the core's state of the connection too. */
	_Alignas(CACHE_LINE) struct lock lock;
	bool established; /* changed under the CM lock too */
	bool broken; /* the provider is to take no more requests */
	bool abandoned; /* the peer has stopped answering, so closing must not wait for it */
	bool closed; /* the provider has let go of all requests */
	unsigned int
		runs; /* counts completions_end(), for threads that watch it without the lock */
	struct fifo done; /* requests that await their callbacks; failures come last */
	struct task task; /* runs the connection's callbacks */
	struct queue sq, rq;
	const struct link_tap *tap; /* NULL unless the link is being recorded */

	/* Under the poll lock: the thread that polls is to schedule the link, if need be. */
	bool polled_by_waiter;
	struct link_counts counts;

	/* These are set while setting up, and are constant once the link is established. */
	_Alignas(CACHE_LINE) struct provider *provider;
	void *priv; /* the provider's; NULL again after release() */
	struct worker *worker;
	struct domain *domain;
	struct srq *srq; /* if this is set, receives come from there and rq has no slots */
	int max_read_sge; /* the provider may lower it */
	uint32_t max_message; /* and this too */
	unsigned int capabilities; /* MSK_CAP_ bits, which the provider sets */
	bool sends_immediates; /* the provider sets it; iWARP has no send with immediate data */
	bool sees_waits; /* the provider sets it if it calls link_note_wait() */
	_Atomic(enum msk_path) path; /* the provider sets it; a child's may change before traffic */
	struct link_options options;
	const struct msk_trans *trans; /* the attributes, as the application sees them */
	const struct link_events *events;

	/* The CM lock guards the rest. */
	void *device; /* the provider's name for the link's device, once there is one */
	const char *failed_step; /* see link_blame() */
	char step_text[LINK_STEP_SIZE]; /* for a failed_step that cannot be static */
	sockaddr_union_t src, dst;
	/* Where a client is to call from, or AF_UNSPEC. Its port is 0, and its family is dst's. */
	struct sockaddr_storage wanted_src;
	bool wants_privport; /* a client is to have a privileged port */
	bool port_promised; /* the application knows the port in src, so that may not change */
	bool several_addresses; /* dst is not the only address that the core may try */
	bool lacks_tcp_port; /* listen() has failed since its device needs the TCP port too */
	bool wants_proof; /* resolve() is to make sure that the server's port answers */
	/* The provider sets this if the server's program may have seen the client's request. */
	bool reached;
	struct privport privport;
	void *peer_data; /* the private data that the peer has sent */
	size_t peer_data_size;
	size_t local_data_size;
	uint8_t local_data[MSK_MAX_ACCEPT_DATA]; /* the private data to send */
};

/* @link must be zeroed. */
void link_init(struct link *link, const struct msk_trans *trans, const struct link_events *events);

/* Undo what a provider has done to the link's limits. */
void link_reset_limits(struct link *link);

#define assert_cm_held(link) assert_held(&(link)->provider->cm->lock)
#define assert_poll_held(link) assert_held(&(link)->worker->loop.lock)

/* Take or release the poll lock, if the link has a worker. */
void link_lock_poll(struct link *link);
void link_unlock_poll(struct link *link);

#define link_log(link, bits, ...)                                       \
	do {                                                            \
		if (unlikely(READ_ONCE((link)->trans->debug) & (bits))) \
			log_line(bits, (link)->trans, __VA_ARGS__);     \
	} while (0)

static inline bool link_is_client(const struct link *link)
{
	return link->trans->server == MSK_CLIENT;
}

static inline uint64_t link_timeout_ns(const struct link *link)
{
	return (uint64_t)link->trans->timeout * MSEC;
}

static inline uint64_t link_linger_ns(const struct link *link)
{
	return (uint64_t)link->options.linger_ms * MSEC;
}

/* Setting up. The caller holds the CM lock. */

/* Name the step that has failed, in a static phrase for the error message, and return @err. */
static inline int link_blame(struct link *link, const char *step, int err)
{
	link->failed_step = step;
	return err;
}

/* A client could not have the port again that it had for an earlier address. */
static inline int link_blame_promise(struct link *link, int err)
{
	return link_blame(link, "keeping the port that the program was given", err);
}

/* The handshake has shown that the peer would answer no read, flush or atomic operation. */
static inline void link_disable_reads(struct link *link)
{
	link->capabilities &= ~(unsigned int)(MSK_CAP_READ | MSK_CAP_ATOMIC);
}

/* Keep a copy of the peer's private data, unless there is one already. */
int link_set_peer_data(struct link *link, const void *data, size_t size);

/*
 * A connection request has come with this private data. The provider fills in priv, src, dst and
 * device of the child's link that is returned. If that is NULL, it refuses the request.
 */
static inline struct link *link_connect_request(struct link *listener, const void *data,
						size_t size)
{
	return listener->events->connect_request(listener, data, size);
}

/* Show the application these two objects, in the members of struct msk_trans of their names. */
static inline void link_expose(struct link *link, struct rdma_cm_id *cm_id, struct ibv_qp *qp)
{
	link->events->expose(link, cm_id, qp);
}

/*
 * The route is known. The core calls open(), or returns why it cannot. If the application is
 * finalizing already, because an earlier address has failed, it calls connect() too.
 */
static inline int link_resolved(struct link *link)
{
	return link->events->resolved(link);
}

/*
 * The addresses and the private data are final, and the worker is about to serve the peer. A
 * provider that calls link_tap_access() says so first, or a recording could miss the first one.
 */
static inline void link_agreed(struct link *link)
{
	link->events->agreed(link);
}

static inline void link_established(struct link *link)
{
	link->events->established(link);
}

/*
 * Setting up has failed. This calls release(), or for a client with more addresses retreat() and
 * resolve(), so the caller must not hold the poll lock.
 */
static inline void link_abort_and_release(struct link *link, int err)
{
	link->events->abort_and_release(link, err);
}

/* Traffic. */

/* Have the worker look at the connection. */
static inline void link_schedule(struct link *link)
{
	assert_held(&link->lock);
	task_schedule(link->worker, &link->task);
}

/* Hand the provider the sends that have been held back, unless the link is broken. */
static inline void link_send_drops_lock(struct link *link)
{
	assert_held(&link->lock);
	if (link->sq.unsent && likely(!link->broken))
		link->provider->ops.send_drops_lock(link);
}

/*
 * A run of successful completions, reported under one hold of the link lock. It has its own copy
 * of the done list's tail, which the compiler can then keep in a register.
 */
struct completions {
	struct fifo done;
};

static inline struct completions completions_begin(struct link *link)
{
	assert_held(&link->lock);
	return (struct completions){ .done.tail = link->done.tail };
}

/* The oldest active request of @queue has succeeded. */
static inline void completions_add(struct completions *run, struct queue *queue)
{
	fifo_push(&run->done, queue_finish(queue));
}

/* A message has filled the shared receive @req. The caller holds the SRQ lock too. */
static inline void completions_add_shared(struct completions *run, struct srq *srq,
					  struct request *req)
{
	srq_retire_locked(srq, req);
	fifo_push(&run->done, req);
}

static inline void completions_append(struct link *link, struct request **tail)
{
	link->done.tail = tail;
	WRITE_ONCE(link->runs, link->runs + 1);
	if (!link->polled_by_waiter)
		link_schedule(link);
}

/* This is a function of its own, so that the callers keep nothing in registers for the tap. */
void completions_tap_and_append(struct link *link, struct request **tail) COLD;

static inline void completions_end(struct completions *run, struct link *link)
{
	if (unlikely(link->tap))
		completions_tap_and_append(link, run->done.tail);
	else
		completions_append(link, run->done.tail);
}

/*
 * A message has put @length bytes in @req, and has brought immediate data if @imm is not NULL.
 * @req is a shared receive, or the link's oldest. This takes the link lock itself.
 */
void link_complete_recv(struct link *link, struct request *req, uint32_t length,
			const uint32_t *imm);
/* The shared receive @req got no whole message from the link. This takes the link lock too. */
void link_return_shared_recv(struct link *link, struct request *req);

/* Only one thread at a time writes a count, so this needs no atomic instruction. */
static inline void link_count(_Atomic uint64_t *count, uint64_t more)
{
	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + more,
			      memory_order_relaxed);
}

/* The next message has found a receive, or it @waits for one. The caller holds the poll lock. */
void link_note_wait(struct link *link, bool waits);

/* Return whether link_tap_access() is worth calling. That takes the link lock itself. */
static inline bool link_is_tapped(const struct link *link)
{
	return unlikely(READ_ONCE(link->tap));
}

void link_tap_access(struct link *link, const struct peer_access *access);

/* The device has reported an event that concerns the link. The caller holds the link lock. */
static inline void link_device_event(struct link *link, enum ibv_event_type type,
				     const char *sentence)
{
	link->events->device_event(link, type, sentence);
}

/* Ending. */

/*
 * The link is of no more use. The first reason given stands. A request that is at fault stays in
 * its queue, with its status set, so that its callback comes after those of all messages.
 */
void link_fail_locked(struct link *link, int err, const char *fmt, ...) PRINTF(3, 4) COLD;
void link_fail(struct link *link, int err, const char *why) COLD;
/* The same for a fault in memory. Unless @range is NULL, the sentence ends by naming it. */
void link_fail_at_locked(struct link *link, int err, const char *why,
			 const struct ibv_sge *range) COLD;
/* The peer has stopped answering: fail with ETIMEDOUT, and do not wait for it when closing. */
void link_abandon(struct link *link, const char *fmt, ...) PRINTF(2, 3) COLD;
/* The peer's silence has turned out to have this @cause, which replaces the reason's sentence. */
static inline void link_explain(struct link *link, const char *cause)
{
	link->events->explain(link, cause);
}

/* This answers close(). The caller holds the poll lock. */
void link_closed(struct link *link);

/* Return the errno value that goes with the status of a failed completion. */
int status_to_errno(enum ibv_wc_status status);

#endif
