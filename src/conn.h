/* SPDX-License-Identifier: MIT */
/* A transport as the library sees it: a client, a listener, or a listener's child. */
#ifndef VAHANA_CONN_H
#define VAHANA_CONN_H

#include "address.h"
#include "log.h"
#include "progress.h"
#include "queue.h"
#include "worker.h"

/* The library's view of a transport's life, which but for fail_late() moves down this list. */
enum phase {
	PHASE_NEW,
	PHASE_RESOLVING,
	PHASE_READY, /* it listens, or has queues and can be finalized */
	PHASE_HANDSHAKE,
	PHASE_RUNNING, /* callbacks may run; once there is a reason to end, sends drain */
	PHASE_CLOSING, /* the provider is closing the link */
	PHASE_FLUSHING, /* the link is closed; the last callbacks are due */
	PHASE_OVER, /* all that is left is to destroy it */
	PHASE_RELEASED, /* it may still owe the callbacks of shared receives */
	PHASE_GONE /* only references keep the memory */
};

/* A step of setting up that ends in a callback. */
struct notice {
	msk_setup_callback_t callback;
	void *arg;
	bool due; /* it has succeeded */
};

/* A child starts with its listener's. */
struct conn_options {
	int keepalive_ms;
	int linger_ms;
	bool crc;
	bool nonblock; /* it may change at any time */
};

struct keepalive {
	struct timer timer;
	unsigned int silent, unanswered; /* ticks */
};

struct conn {
	struct msk_trans pub;

	/* Under the conn lock, as are pub.state and pub.stats. */
	struct lock lock;
	bool scheduled; /* the worker has it in hand; also set to keep the worker away */
	bool setting_up; /* the worker has yet to see that through, and delivers nothing else */
	bool broken; /* the provider takes no more requests */
	bool plain; /* connected, with no reason to end and no post asleep */
	bool is_sender; /* in domain.senders, or in the hands of a deregistration */
	int reason; /* why it ends, or 0 */
	unsigned int sends_out; /* requests of sq not yet called back */
	struct fifo done; /* failures come last, and only once the link is closed */
	struct queue sq, rq;

	/* Set while setting up, and constant by the time the caller may post. */
	const struct provider *provider;
	void *link; /* the provider's; NULL again once released */
	struct worker *worker;
	struct domain *domain;
	struct ibv_pd *owner; /* domain->owner */
	struct shared *shared;
	int max_read_sge; /* the provider may lower it */
	unsigned int capabilities; /* the provider's to set */
	struct conn_options options;

	/* The worker's. */
	struct request *last_due; /* where this turn's callbacks end */
	struct list run_node;
	struct conn *next_incoming;
	struct list orphans; /* shared receives of which this was the last user */

	/* Under the conn lock. Up to PHASE_RUNNING the phase changes under the cm lock too. */
	_Atomic(enum phase) phase;
	atomic_uint refs; /* taken freely, dropped under the lock */
	bool established;
	bool draining;
	bool abandoned; /* the peer has stopped answering: close without waiting for it */
	bool destroying;
	bool requests_due; /* a listener has new ones for its callback */
	struct notice notice;
	uint32_t imm;
	uint64_t imm_serial; /* the rx_pkt that came with it */
	struct cond gone;
	char sentence[256]; /* goes with reason, and is as constant */

	/* Under the domain's senders_lock, or the cm lock while a deregistration has it. */
	struct list sender_node;

	/* Under the poll lock. */
	struct timer drain_timer;
	struct progress drain;
	struct keepalive keepalive;

	/* Under the cm lock. */
	struct list node; /* in its listener's requests */
	struct list requests;
	int request_count;
	msk_request_callback_t request_callback; /* constant once it listens */
	void *request_arg;
	struct cond setup; /* a new phase, or a new request */
	struct timer setup_timer;
	const char *culprit; /* the step of setting up that failed */
	void *device; /* the provider's name for it, if there is one yet */
	bool finalized; /* or that has been tried */
	bool loads_worker;
	bool uses_shared; /* counted in engine.shared_users */
	struct stats_socket *stats_socket;
	sockaddr_union_t src, dst;
	void *peer_data;
	size_t peer_data_size;
	bool rejecting; /* own_data is for a refusal */
	size_t own_data_size;
	uint8_t own_data[MSK_MAX_ACCEPT_DATA];

	/* Constant. */
	struct engine *engine;
	bool privport;
	bool use_srq;
	char *stats_prefix;
	char strings[]; /* node, port and stats_prefix */
};

static inline struct conn *conn_of(msk_trans_t *trans)
{
	return (struct conn *)trans;
}

static inline enum msk_state conn_state(const struct conn *conn)
{
	return __atomic_load_n(&conn->pub.state, __ATOMIC_ACQUIRE);
}

static inline void conn_set_state(struct conn *conn, enum msk_state state)
{
	__atomic_store_n(&conn->pub.state, state, __ATOMIC_RELEASE);
}

static inline uint64_t conn_linger(const struct conn *conn)
{
	return (uint64_t)conn->options.linger_ms * MSEC;
}

#define conn_log(conn, bits, ...)                                    \
	do {                                                         \
		if (unlikely(READ_ONCE((conn)->pub.debug) & (bits))) \
			log_line(bits, conn, __VA_ARGS__);           \
	} while (0)

/* conn. It sums up, for the short cut in posting, what is seldom the case. */
static inline void conn_update_plain(struct conn *conn)
{
	conn->plain =
		conn->established && !conn->reason && !conn->sq.sleepers && !conn->rq.sleepers;
}

/* conn. Have the worker look at it. */
static inline void conn_schedule(struct conn *conn)
{
	if (unlikely(this_worker != conn->worker)) {
		worker_hand_over(conn);
	} else if (!conn->scheduled) {
		assume(conn->worker);
		conn->scheduled = true;
		list_append(&conn->worker->run, &conn->run_node);
	}
}

/* conn, which is released. The worker's turn is over; with @again it wants another. */
static inline void conn_end_turn(struct conn *conn, bool again)
{
	if (again)
		list_append(&conn->worker->run, &conn->run_node);
	else
		conn->scheduled = false;
	unlock(&conn->lock);
}

/* For providers, while they set up (cm). After a failure the link is released. */

/* Name the step that failed with @err, which is returned, in a static phrase. */
static inline int conn_blame(struct conn *conn, const char *step, int err)
{
	conn->culprit = step;
	return err;
}

static inline void conn_peer_serves_no_reads(struct conn *conn)
{
	conn->capabilities &= ~(unsigned int)(MSK_CAP_READ | MSK_CAP_ATOMIC);
}

int conn_set_peer_data(struct conn *conn, const void *data, size_t size);
void conn_resolved(struct conn *conn);
void conn_established(struct conn *conn);
/* Not with the poll lock. */
void conn_setup_failed(struct conn *conn, int err);
/*
 * A request has come in over @link. The provider fills in the addresses and the device of the
 * child. If there is none, it refuses the request itself.
 */
struct conn *listener_request(struct conn *listener, void *link, const void *data, size_t size);

/* For providers, from then on. */

/* conn. The oldest active request of @queue has succeeded. conn_schedule() must follow. */
static inline void conn_complete(struct conn *conn, struct queue *queue)
{
	fifo_push(&conn->done, queue_finish(queue));
}

/*
 * conn. The link is of no more use; the first reason given stands. A request at fault stays
 * pending, with its status set.
 */
void conn_fail(struct conn *conn, int err, const char *fmt, ...) PRINTF(3, 4) COLD;
/* poll */
void conn_link_closed(struct conn *conn);
/* The errno value that goes with a failed completion. */
int status_to_errno(enum ibv_wc_status status);

/* The rest is the core's own. */

/* transport.c. A new transport like @model, with a reference to @engine. */
struct conn *conn_new(struct engine *engine, const struct msk_trans_attr *model);
void conn_put(struct conn *conn);
void conn_unlock_and_put(struct conn *conn);

/* For a call that may block, and so overlap a destroy. */
static inline void conn_get(struct conn *conn)
{
	atomic_fetch_add(&conn->refs, 1);
}

/* setup.c */
void conn_set_phase(struct conn *conn, enum phase phase, enum msk_state state);
/* cm. Take the domain of conn.device. */
int conn_attach_domain(struct conn *conn);
/* cm. Give it a worker and queues. */
int conn_open(struct conn *conn, enum msk_state state);
/*
 * Look up node and port, start the engine, and call @try_address (cm) until one will do. Then wait
 * for the outcome, unless @notice has a callback.
 */
int conn_begin(struct conn *conn, int (*try_address)(struct conn *, const sockaddr_union_t *),
	       struct notice notice);

/* option.c. What the environment asks for; EINVAL if that is nonsense. */
int conn_default_options(struct conn_options *options);
/* cm. For the handshake. */
int conn_set_own_data(struct conn *conn, const void *data, size_t size, size_t limit);

/* listener.c. cm. Refuse the requests that nobody has accepted. */
void listener_drop_requests(struct conn *listener);
/* On the worker: hand the next one to the request callback. */
void listener_offer_request(struct conn *listener);

/* notice.c. cm. A step begins, which @notice is to end. */
void notice_expect(struct conn *conn, struct notice notice);
/* conn. The step under way has succeeded. */
void notice_succeeded(struct conn *conn);
/* On the worker. Run what is due; false if that ends the turn, and the lock is released. */
bool notice_serve(struct conn *conn) COLD;
/* On the worker. Call back a step that never succeeded, if there is one. */
void notice_give_failure(struct conn *conn);

/* region.c; conn. It has something to send, and is_sender is not set. */
void conn_join_senders(struct conn *conn) COLD;
/* cm. It will send no more. */
void conn_leave_senders(struct conn *conn);

/* keepalive.c. cm. It runs until closing begins, which has a limit of its own. */
void keepalive_start(struct conn *conn);

/* deliver.c. For the worker: one turn, or as much of it as a waiting callback allows. */
void conn_serve(struct conn *conn);
bool conn_serve_waits(struct conn *conn);

/* close.c */
void conn_init_timers(struct conn *conn);
/* conn. Record why it ends, unless that is known. */
void conn_set_reason(struct conn *conn, int err, const char *fmt, ...) PRINTF(3, 4);
/* conn. Leave MSK_CONNECTED, or a state before it, and wake the posts that sleep. */
void conn_stop_posts(struct conn *conn, enum msk_state state);
/* cm. End a transport that never ran. */
void conn_abort(struct conn *conn);
/* conn, on the worker. The steps of ending that run no callback; true if it took one. */
bool conn_end_quietly(struct conn *conn);
/* conn, on the worker. All the steps. False if it is gone, and the lock with it. */
bool conn_end(struct conn *conn);
/* conn. Whether conn_end() has more to do right now. */
bool conn_end_due(const struct conn *conn);
/* The length of the send queue, up to its last request that uses @mr, or any if NULL. */
unsigned int conn_sends_ahead(struct conn *conn, const struct ibv_mr *mr);
/* poll. Push those requests along. The result changes while they make progress. */
uint64_t conn_advance(struct conn *conn, const struct ibv_mr *mr);
/* They have made none for too long. */
void conn_give_up(struct conn *conn);

#endif
