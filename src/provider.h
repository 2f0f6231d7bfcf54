/* SPDX-License-Identifier: MIT */
/*
 * The operations that the core asks of a provider. A provider answers through the functions that
 * conn.h and shared.h mark for it, and never calls user code.
 *
 * Locks, outermost first:
 *   cm      the lock of the engine's loop: setting up and releasing
 *   poll    the lock of a worker's loop: finding completions
 *   conn    a connection's state and queues
 *   shared  a domain's shared receives
 * The core has a few more, under which no other is taken.
 * Each operation names those held when it is called. None is ever held during a callback.
 */
#ifndef VAHANA_PROVIDER_H
#define VAHANA_PROVIDER_H

#include <stdio.h>
#include <vahana.h>

#include "util.h"

struct conn;
struct domain;
struct engine;
struct shared;
struct worker;

enum pulse {
	PULSE_HEARD, /* since the last time */
	PULSE_QUIET, /* not, but it has not been asked */
	PULSE_UNANSWERED
};

struct provider {
	enum msk_provider id;
	/* Sending costs so much more than a hand-over that any thread's posts are worth holding. */
	bool always_batch;

	/* Before the engine's threads start, and after they have ended. */
	int (*start)(struct engine *engine);
	void (*stop)(struct engine *engine);

	/* cm. Fill in domain.pub, .owner and .priv for domain.device. */
	int (*domain_open)(struct domain *domain);
	void (*domain_close)(struct domain *domain);
	void (*describe)(struct domain *domain, FILE *out);
	/* No lock. After dereg() the provider leaves the memory alone. */
	struct ibv_mr *(*reg)(struct domain *domain, void *addr, size_t size, int access);
	int (*dereg)(struct domain *domain, struct ibv_mr *mr);

	/* cm, optional. Make a queue on the device, and set domain.pub.srq. */
	int (*shared_open)(struct shared *shared);
	void (*shared_close)(struct shared *shared);
	/* shared. There are new receives for shared_take(). */
	void (*shared_post)(struct shared *shared);

	/*
	 * cm. These two make conn.link, and leave nothing behind if they fail.
	 * listen() binds to conn.src, updates it, and calls listener_request() from then on.
	 * resolve() finds the way to conn.dst from @src_port, or any if 0, and then sets conn.src
	 * and calls conn_resolved(), now or later.
	 */
	int (*listen)(struct conn *conn);
	int (*resolve)(struct conn *conn, uint16_t src_port);
	/* cm, poll, optional. conn.domain and conn.worker are known: get ready for receives. */
	int (*open)(struct conn *conn);
	/* cm. Start the handshake, which ends in conn_established() or conn_setup_failed(). */
	int (*connect)(struct conn *conn);
	int (*accept)(struct conn *conn);
	/*
	 * cm, poll. End an established link and tell the peer. Call conn_link_closed(), now or
	 * within a bounded time, once the requests will not be touched again.
	 */
	void (*close)(struct conn *conn);
	/*
	 * cm, and poll if there is a worker. Free a link that is closed or was never established,
	 * refusing its request if that has no answer yet. It may be called from the functions that
	 * report a failure to set up, so their callers must then leave the link alone.
	 */
	void (*release)(struct conn *conn);

	/* conn. There are new requests for queue_take(). send() may drop the lock for a while. */
	void (*send)(struct conn *conn);
	void (*recv)(struct conn *conn);

	/* poll. Look for completions without blocking. True if anything happened. */
	bool (*poll)(struct worker *worker);
	/* poll. Have the next completion wake the loop. False if there is work after all. */
	bool (*arm)(struct worker *worker);
	/*
	 * poll, on any thread. Do for one connection what poll() would. The result changes while
	 * the send queue makes progress that no completion shows.
	 */
	uint64_t (*advance)(struct conn *conn);
	/* poll. For keepalive, several times in its period: how is the peer's host? */
	enum pulse (*pulse)(struct conn *conn);
};

extern const struct provider tcp_provider;
extern const struct provider verbs_provider;

bool verbs_device_present(void);

#endif
