/* SPDX-License-Identifier: MIT */
/*
 * The operations that the core asks of a provider. A provider answers through the functions of
 * link.h and srq.h, and never calls user code. Each operation names the locks that are held when it
 * is called; base/lock.h gives their order.
 */
#ifndef VAHANA_PROVIDER_PROVIDER_H
#define VAHANA_PROVIDER_PROVIDER_H

#include <stdio.h>
#include <vahana.h>

#include "base/errands.h"
#include "base/worker.h"

struct link;
struct srq;

/* The provider's half of a protection domain. It is constant while it is open. */
struct domain {
	struct msk_pd pub;
	struct provider *provider;
	void *device; /* as the provider named it in link.device */
	struct ibv_pd *pd; /* the pd member of its regions; NULL until it is open */
	int read_access; /* the IBV_ACCESS_ flags that the buffer of a read needs */
	void *priv; /* the provider's */
};

/* What a keepalive probe has found out about the peer's host since the probe before. */
enum probe_result {
	PROBE_HEARD,
	PROBE_IDLE, /* the host has been silent, but it has not been asked anything */
	PROBE_UNANSWERED
};

/* How many of a provider's devices speak what the tcp provider does, on the host's TCP ports. */
enum tcp_overlap {
	OVERLAP_NONE,
	OVERLAP_SOME,
	OVERLAP_ALL
};

/* A provider may leave out the operations that are marked optional. */
struct provider_ops {
	const char *name;
	/* Set if sending costs so much that any thread's posts are worth batching on the worker. */
	bool always_batch;

	/* Optional. Return whether this host can use the provider, so that "auto" may choose it. */
	bool (*available)(void);
	/* Optional. start() has the CM lock. stop() comes after the engine's threads have ended. */
	int (*start)(struct provider *provider);
	void (*stop)(struct provider *provider);
	/* Optional. Return a static phrase for why start() has failed with @err, or NULL. */
	const char *(*explain_start)(int err);
	/* Optional. Answer for one @device, or with NULL for all that the host has. */
	enum tcp_overlap (*tcp_overlap)(void *device);

	/* CM lock. Fill in pub, pd, read_access and priv of the domain, for domain.device. */
	int (*domain_open)(struct domain *domain);
	/* No lock is needed, as the domain has no links and no worker will use it again. */
	void (*domain_close)(struct domain *domain);
	/* No lock is held for these five. After dereg() the provider leaves the memory alone. */
	void (*describe)(struct domain *domain, FILE *out);
	struct ibv_mr *(*reg)(struct domain *domain, void *addr, size_t size, int access);
	/* Optional. The region's addr must be @iova, since posts are checked against that. */
	struct ibv_mr *(*reg_dmabuf)(struct domain *domain, int fd, uint64_t offset, size_t size,
				     uint64_t iova, int access);
	/*
	 * Optional. Register under a @key that another provider has chosen, so that a link can come
	 * over from there with its regions. Fails with EEXIST if the key is taken. It has no
	 * default. The CM lock may be held for it, and for the dereg() that undoes it.
	 */
	struct ibv_mr *(*reg_with_key)(struct domain *domain, void *addr, size_t size, int access,
				       uint32_t key);
	/* For verbs, @domain is NULL if @mr came from ibv_reg_mr() and is in no known domain. */
	int (*dereg)(struct domain *domain, struct ibv_mr *mr);

	/* CM lock, optional. Make the queue on the device, and set domain.pub.srq. */
	int (*srq_open)(struct srq *srq);
	void (*srq_close)(struct srq *srq);
	/* SRQ lock. There are new receives for srq_take(). */
	void (*srq_post)(struct srq *srq);

	/*
	 * CM lock. These two set link.priv. If one fails and leaves that set, release() follows.
	 * listen() binds to link.src, updates it, and from then on calls link_connect_request().
	 * resolve() finds the route to link.dst. It then sets link.src and link.device and calls
	 * link_resolved(), now or later. The port in link.src may stay 0 unless link.port_promised.
	 * Only a provider with reg_with_key() has to heed link.wants_proof.
	 */
	int (*listen)(struct link *link);
	int (*resolve)(struct link *link);
	/* CM lock, optional. Fix the port in link.src of a client that has yet to connect(). */
	int (*reserve_port)(struct link *link);
	/* CM lock. link.dst is slow. If a request is out, begin to find out if it has arrived. */
	void (*scout)(struct link *link);
	/*
	 * CM lock. Leave link.dst, which has failed or is @silent, but keep link.priv and the
	 * receives for another resolve(). If a server's program has answered, or may be about to,
	 * change nothing and return false.
	 */
	bool (*retreat)(struct link *link, bool silent);
	/* CM lock, optional. The link has its domain and worker: prepare for receives. */
	int (*open)(struct link *link);
	/* CM lock. Start the handshake, which ends in link_established() or a failure. */
	int (*connect)(struct link *link);
	int (*accept)(struct link *link);
	/* CM lock, optional. Setting up has met silence. If this host is at fault, link_blame()
	 * that. */
	void (*diagnose)(struct link *link);
	/*
	 * CM and poll locks. End an established link and tell the peer. Call link_closed(), now or
	 * within a bounded time, once the provider will not touch the requests again.
	 */
	void (*close)(struct link *link);
	/*
	 * CM lock. Free link.priv of a link that is closed or was never established. A connection
	 * request without an answer is refused.
	 */
	void (*release)(struct link *link);

	/* Link lock. There are new requests for queue_take() in link.sq, or in link.rq. */
	void (*send_drops_lock)(struct link *link);
	void (*recv)(struct link *link);
	/*
	 * Link lock, optional. Return whether the provider would now let the CPU touch a posted
	 * buffer in the region of @key, as point 11 of the contract allows. A tap may then do so
	 * too.
	 */
	bool (*trusts)(struct link *link, uint32_t key);

	/*
	 * Poll lock, on any thread; optional. Look once for the link's completions, with no system
	 * call. If a provider can, threads in msk_wait_*() poll for themselves.
	 */
	void (*poll)(struct link *link);
	/*
	 * Poll lock, on any thread. Do for one link what the provider's poller would. The result
	 * changes whenever the send queue makes progress that no completion shows.
	 */
	uint64_t (*advance)(struct link *link);
	/*
	 * Poll lock. Keepalive calls this several times in each of its periods. A provider whose
	 * probes go out without these calls sets @silent_ms to how long ago the host was last
	 * heard, and is then called less often.
	 */
	enum probe_result (*probe)(struct link *link, unsigned int *silent_ms);
};

/* A provider that an engine has started. Its pollers go on these workers. */
struct provider {
	struct provider_ops ops; /* with defaults in place of those that were left out */
	struct loop *cm; /* its lock is the CM lock */
	struct workers *workers;
	struct errands *errands; /* all have run before any domain is closed */
	void *priv; /* the provider's */
};

/* Return a copy of @ops in which every operation can be called. */
struct provider_ops provider_ops_with_defaults(const struct provider_ops *ops);

#endif
