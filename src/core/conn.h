/* SPDX-License-Identifier: MIT */
/*
 * A transport as the core sees it: a client, a listener, or a listener's child. This file has what
 * all parts of the core need. Setting up, listening and closing keep their own state.
 */
#ifndef VAHANA_CORE_CONN_H
#define VAHANA_CORE_CONN_H

#include "engine.h"
#include "provider/hand.h"
#include "provider/link.h"

/* A transport's phase only ever moves down this list. conn.c has the table of allowed changes. */
enum phase {
	PHASE_NEW,
	PHASE_RESOLVING,
	PHASE_READY, /* it listens, or it has its queues and can be finalized */
	PHASE_HANDSHAKE,
	PHASE_RUNNING,
	PHASE_DRAINING, /* there is a reason to end, and the posted sends are still going out */
	PHASE_CLOSING, /* the provider is closing the link */
	PHASE_FLUSHING, /* the link is closed, and the last callbacks are due */
	PHASE_ENDED, /* a failed step of setting up is called back; then it awaits its destroy */
	PHASE_RELEASED, /* its resources are freed; receives left in an SRQ may be called back */
	PHASE_GONE /* only references keep its memory */
};

/* The callback that is to end the current step of setting up, if the application gave one. */
struct step {
	msk_setup_callback_t callback;
	void *arg;
	bool succeeded;
};

/* A client's current step of setting up, under the CM lock; see dial.c. */
struct dial {
	struct timer timer; /* ends the current address's share of the time */
	uint64_t share; /* how long that is */
	uint64_t deadline; /* of the whole step, or 0 between steps */
	uint64_t began; /* when the current provider took up the step */
	uint64_t spent; /* how long it has needed for resolving */
	bool address_fixed; /* the provider has failed in a way that no other address would mend */
};

/* A provider that a transport may use, and what has become of it. */
struct candidate {
	enum msk_provider id;
	int err; /* why it has failed, or 0 */
	struct provider *provider; /* NULL if it could not be started */
	char *cause; /* of that failure, for free(); or NULL */
	const char *obstacle; /* a static phrase for why it has been passed over, or NULL */
};

/* The providers of a client or a listener, under the CM lock; see lineup.c. */
struct lineup {
	int count;
	bool for_loopback; /* "auto" has added the last, for the name's loopback addresses alone */
	struct candidate *current;
	struct candidate at[PROVIDER_COUNT];
};

struct keepalive {
	struct timer timer;
	unsigned int silent_ticks, unanswered_ticks;
	unsigned int step; /* the ticks for which the timer was last started */
};

/* The device's events that await their callback; see events.c. */
struct event_queue {
	unsigned int count;
	struct {
		enum ibv_event_type type;
		char sentence[LINK_EVENT_SIZE];
	} at[LINK_MAX_EVENTS];
};

/* A callback of the application's that is told nothing but the transport. */
struct notice {
	msk_trans_callback_t callback;
	void *arg;
};

/* The timer of msk_set_timer(); see alarm.c. */
struct alarm {
	struct timer timer; /* under the poll lock */

	/* The link lock guards these. */
	struct notice notice;
	bool armed; /* the timer's expiry makes the callback due */
	bool used; /* the timer has been started at some time */
};

/* The callbacks that are due and belong to no request. One test in a turn covers them all. */
enum {
	DUE_EVENTS = 1,
	DUE_ALARM = 2
};

#define NO_KEY UINT64_MAX

/* The regions that a connection has sent from; see uses.c. */
struct uses {
	uint64_t latest; /* a key that is known to be in the table, or NO_KEY */
	struct table table;
	unsigned int in_flight; /* how many more than usual the table may hold for pending sends */
};

enum {
	CALLING_SENDS = 1,
	CALLING_RECEIVES = 2
};

static inline unsigned int calling_bit(enum op op)
{
	return op == OP_RECV ? CALLING_RECEIVES : CALLING_SENDS;
}

struct conn {
	struct msk_trans pub;
	struct log_label label;
	struct link link;

	/* The link lock guards this group and pub.state; for pub.stats, see stats.h. */
	_Alignas(CACHE_LINE) const struct worker *fast_worker; /* see conn_update_fast_posts() */
	int reason; /* the errno value that says why it ends, or 0 */
	unsigned int
		sends_out; /* requests of the send queue that have a slot or are in its backlog */
	unsigned int outside_sends; /* sent by other threads since the worker's last turn */
	unsigned int
		calling; /* the queues whose callbacks the worker is making, as CALLING_ bits */
	struct request *last_due; /* the last request that the worker's current turn delivers */
	_Atomic(enum phase) phase; /* up to PHASE_RUNNING, it changes under the CM lock too */
	atomic_uint refs; /* the last reference is dropped under the lock */
	struct uses uses;
	unsigned int due; /* DUE_ bits */
	bool aborted; /* link.abandoned is the doing of msk_abort(), and not of the peer */
	struct step step;
	uint32_t imm; /* for msk_get_imm() */
	unsigned int fallbacks;
	uint64_t imm_serial; /* the value of rx_pkt that belongs to imm */
	char reason_text[256];
	char *long_reason; /* a fuller or better sentence than reason_text, or NULL */
	struct event_queue *events; /* or NULL if there are none */
	struct notice gone;
	atomic_uint holds; /* see holds.c */

	/* The worker writes these for each call of a batch, without the lock. */
	struct hand sends_in_hand, receives_in_hand;
	atomic_uint stats_sequence; /* odd while it is counting a request in pub.stats */
	struct msk_traffic remote_ops[OP_COUNT]; /* only those from OP_WRITE on; see stats.h */

	struct list user_node; /* for uses_list(), under the CM lock */
	struct list request_node; /* a child's place in its listener's backlog, under the CM lock */
	struct list closed_srqs; /* SRQs that closed when this, their last user, was released */
	struct keepalive keepalive; /* under the poll lock */
	struct alarm alarm;
	struct attempts *attempts; /* its name's addresses, under the CM lock; NULL for a child */
	struct lineup lineup;
	struct dial dial;
	struct overdue *overdue; /* receives whose waits have timed out, under the link lock */
	int recv_timeout_ms, send_timeout_ms; /* these options may change at any time */
	bool nonblock; /* and so may MSK_OPT_NONBLOCK */
	bool has_worker_load; /* it is counted in worker.load, under the CM lock */
	unsigned int worker_ticket; /* under the CM lock too; see placement.c */

	/* The rest is constant. */
	struct engine *engine;
	struct ibv_pd *ibv_pd; /* a copy of pd->domain.pd, for posts to check */
	struct pd *pd; /* that of its regions, once it has a device; link.domain may be its twin */
	struct pd *given_pd; /* a client's attr.pd, or NULL */
	const struct conn_hooks *hooks;
	void *admin; /* private to the hooks */
	struct setup *setup; /* private to setup.c */
	struct listener *listener; /* private to listener.c; NULL for a client or a child */
	struct binding *binding; /* private to binding.c; only a listener has one */
	struct closing *closing; /* private to close.c */
	bool use_srq;
	char *stats_prefix;
	char strings[]; /* node, port and stats_prefix */
};

_Static_assert(offsetof(struct conn, label) == sizeof(struct msk_trans), "the log looks there");

static inline struct conn *conn_of(msk_trans_t *trans)
{
	return (struct conn *)trans;
}

static inline struct conn *conn_of_link(struct link *link)
{
	return container_of(link, struct conn, link);
}

static inline struct conn *conn_of_task(struct task *task)
{
	return container_of(task, struct conn, link.task);
}

static inline void conn_lock(struct conn *conn)
{
	lock(&conn->link.lock);
}

static inline void conn_unlock(struct conn *conn)
{
	unlock(&conn->link.lock);
}

/* Return link.domain, which a client may change under the link lock while it is finalizing. */
static inline struct domain *conn_domain(struct conn *conn)
{
	struct domain *domain;

	conn_lock(conn);
	domain = conn->link.domain;
	conn_unlock(conn);
	return domain;
}

/* A call that may block takes a reference, since a destroy may overlap it. */
static inline void conn_get(struct conn *conn)
{
	atomic_fetch_add(&conn->refs, 1);
}

void conn_put(struct conn *conn);
void conn_put_and_unlock(struct conn *conn);

static inline enum msk_state conn_state(const struct conn *conn)
{
	return __atomic_load_n(&conn->pub.state, __ATOMIC_ACQUIRE);
}

/* Return whether it has been destroyed, so that only a reference keeps its memory. */
static inline bool conn_is_gone(const struct conn *conn)
{
	return conn->phase == PHASE_GONE;
}

/* Return whether the link is established and the provider has not been asked to close it. */
static inline bool conn_is_open(const struct conn *conn)
{
	enum phase phase = conn->phase;

	return phase == PHASE_RUNNING || phase == PHASE_DRAINING;
}

/* The caller holds the link lock for the rest. */

/* This is the only function that changes the phase, and it asserts that the change is allowed. */
void conn_set_phase(struct conn *conn, enum phase phase);

static inline void conn_set_state(struct conn *conn, enum msk_state state)
{
	assert_held(&conn->link.lock);
	__atomic_store_n(&conn->pub.state, state, __ATOMIC_RELEASE);
}

/* Change to a @state in which posts are refused, and wake the posts that are waiting for a slot. */
void conn_stop_posts(struct conn *conn, enum msk_state state);

/* Record why the transport ends, unless a reason is known already. */
void conn_set_reason(struct conn *conn, int err, const char *fmt, ...) PRINTF(3, 4);
void conn_on_fail(struct link *link, int err, const char *fmt, va_list args) PRINTF(3, 0);
/* Return the reason as the application is to see it, and its *@sentence. */
int conn_reason(const struct conn *conn, const char **sentence);
/* This one takes the lock itself. */
void conn_on_explain(struct link *link, const char *cause);

/* This is no thread's this_worker, unlike NULL. */
#define NO_FAST_POSTS ((const struct worker *)1)

/*
 * Recompute whether posts may take the fast path. Call it after a change to any condition. If they
 * may, fast_worker is the link's worker, so that one comparison also tells who is posting.
 */
static inline void conn_update_fast_posts(struct conn *conn)
{
	const struct link *link = &conn->link;

	assert_held(&link->lock);
	if (link->established && !conn->reason && !link->sq.sleepers && !link->rq.sleepers &&
	    !link->tap)
		conn->fast_worker = link->worker;
	else
		conn->fast_worker = NO_FAST_POSTS;
}

/* End the worker's turn on this transport, and with @again ask for another. */
static inline void conn_end_turn_and_unlock(struct conn *conn, bool again)
{
	task_end_turn(conn->link.worker, &conn->link.task, again);
	conn_unlock(conn);
}

/* Call the step's callback, if it has one, with @err. The callback may start the next step. */
void conn_end_step_drops_lock(struct conn *conn, int err);

#endif
