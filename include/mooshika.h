/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Vahana's classic API, source-compatible with mooshika 1.1. <vahana.h> adds to it.
 *
 * An int result is 0 or a positive errno value. A pointer result is NULL, with errno set, on
 * failure. Every function may be called from any thread, and from callbacks. docs/contract.md
 * states what holds across calls: order, tear-down and ownership.
 */
#ifndef MOOSHIKA_H
#define MOOSHIKA_H

#include <pthread.h>
#include <stdint.h>
#include <time.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <rdma/rdma_cma.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOOSHIKA_API_VERSION 5

/* Values of the server member. Anything above 0 is a listener's backlog. */
#define MSK_CLIENT 0
#define MSK_SERVER_CHILD (-1)

/* Bits of the debug member. The log goes to stderr, or to $VAHANA_LOG_FILE. */
#define MSK_DEBUG_EVENT 0x0001 /**< connections that come and go, and failures */
#define MSK_DEBUG_SETUP 0x0002 /**< each step of setting up */
#define MSK_DEBUG_SEND 0x0004 /**< each finished send, read and write */
#define MSK_DEBUG_RECV 0x0008 /**< each finished receive */
#define MSK_DEBUG_WORKERS (MSK_DEBUG_SEND | MSK_DEBUG_RECV)
#define MSK_DEBUG_CM_LOCKS 0x0010 /**< accepted, and logs nothing */
#define MSK_DEBUG_CTX 0x0020 /**< posts that find their queue full */
#define MSK_DEBUG_SPEED 0x8000 /**< fill in the nsec_ counters */

struct timespec;
typedef struct msk_trans msk_trans_t;
typedef struct msk_trans_attr msk_trans_attr_t;

/** One element of a buffer. The library reads only the members that a call needs. */
typedef struct msk_data {
	uint32_t max_size; /**< capacity, for a receive */
	uint32_t size; /**< bytes to send, write or read; bytes received */
	uint8_t *data;
	struct msk_data *next; /**< next element, for the _n_ calls */
	struct ibv_mr *mr; /**< region that holds data; unused if the element is empty */
	enum ibv_wc_status status; /**< set on the first element before its callback */
} msk_data_t;

/** A place in the peer's memory, in host byte order. */
typedef struct msk_rloc {
	uint64_t raddr;
	uint32_t rkey;
	uint32_t size;
} msk_rloc_t;

typedef union sockaddr_union {
	struct sockaddr sa;
	struct sockaddr_in sa_in;
	struct sockaddr_in6 sa_int6;
	struct sockaddr_storage sa_stor;
} sockaddr_union_t;

/** Counters. Reads and writes count as tx; operations cancelled by a close are no errors. */
struct msk_stats {
	uint64_t rx_bytes;
	uint64_t rx_pkt;
	uint64_t rx_err;
	uint64_t tx_bytes;
	uint64_t tx_pkt;
	uint64_t tx_err;
	uint64_t nsec_callback; /**< time in callbacks, under MSK_DEBUG_SPEED */
	uint64_t nsec_compevent; /**< the same plus the handling of their completions */
};

/** A protection domain. It lasts as long as any transport or region that shares its threads. */
struct msk_pd {
	struct ibv_context *context; /**< NULL on tcp, and until a device is known */
	struct ibv_pd *pd; /**< likewise */
	struct ibv_srq *srq; /**< non-NULL while receives are shared */
#ifdef __cplusplus
	void *private_data;
#else
	void *private; /**< the caller's, NULL at first; private_data in C++ */
#endif
};

typedef void (*ctx_callback_t)(msk_trans_t *trans, msk_data_t *data, void *arg);
typedef void (*disconnect_callback_t)(msk_trans_t *trans);

enum msk_state {
	MSK_INIT,
	MSK_LISTENING,
	MSK_ADDR_RESOLVED,
	MSK_ROUTE_RESOLVED,
	MSK_CONNECT_REQUEST,
	MSK_CONNECTED,
	MSK_CLOSING,
	MSK_CLOSED,
	MSK_ERROR /**< setting up failed; all that is left is to destroy it */
};

/** A client, a listener or one of its children. Only the library makes one. */
struct msk_trans {
	/* The caller may write these four. */
	void *private_data;
	disconnect_callback_t disconnect_callback;
	int debug;
	int destroy_on_disconnect;

	enum msk_state state;
	int server;
	long timeout;
	int sq_depth;
	int max_send_sge;
	int rq_depth;
	int max_recv_sge;
	char *node;
	char *port;
	enum rdma_port_space conn_type;
	struct msk_pd *pd;
	struct ibv_srq *srq; /**< non-NULL if receives are shared; only for comparing with NULL */
	struct rdma_cm_id *cm_id; /**< NULL on tcp */
	struct ibv_qp *qp; /**< NULL on tcp */
	struct msk_stats stats;
};

/** What msk_init() makes. Zero it first: 0 selects each default. */
struct msk_trans_attr {
	disconnect_callback_t disconnect_callback; /**< a connection's last callback */
	int debug; /**< MSK_DEBUG_ bits; 0 is silent */
	int server; /**< 0 for a client, else the backlog */
	int destroy_on_disconnect; /**< destroy the transport after disconnect_callback */
	int privport; /**< bind a client to a free port from 1023 down to 513 */
	long timeout; /**< for each step of setting up, in ms (30000) */
	int sq_depth; /**< sends, reads and writes at once (50) */
	int max_send_sge; /**< elements in each (1) */
	int use_srq; /**< a listener's children share their receives; ignored for a client */
	int rq_depth; /**< receives at once, or the shared depth (50) */
	int max_recv_sge; /**< elements in each (1) */
	int worker_count; /**< threads that run callbacks; 0 and -1 mean one */
	int worker_queue_size; /**< ignored */
	enum rdma_port_space conn_type; /**< RDMA_PS_TCP (the default) or RDMA_PS_IB */
	char *node; /**< name or address; "::" listens on IPv4 and IPv6; copied */
	char *port; /**< name or number; a listener may give "0"; copied */
	struct msk_pd *pd; /**< share this one's provider, threads and regions */
	char *stats_prefix; /**< serve each connection's counters on a Unix socket; copied */
};

/**
 * Make a client or a listener, to be released with msk_destroy_trans().
 * @return 0; EDESTADDRREQ without node or port; EPROTONOSUPPORT for another conn_type;
 * ENAMETOOLONG for stats_prefix; EINVAL for a value out of range or a bad $VAHANA_PROVIDER.
 */
int msk_init(msk_trans_t **trans, msk_trans_attr_t *attr);

/**
 * Close and free *trans. Sends already posted go out first, while they make progress. It returns
 * after the transport's last callback, or at once if called from a callback, and only then sets
 * *trans to NULL. A child not yet accepted is refused. Harmless on NULL, and during another
 * destroy.
 */
void msk_destroy_trans(msk_trans_t **trans);

/** Bind and listen. @return 0; EADDRINUSE, EACCES, EADDRNOTAVAIL; ENXIO for an unknown name. */
int msk_bind_server(msk_trans_t *trans);

/**
 * Wait for the next request, and return it as a child in MSK_CONNECT_REQUEST. The child inherits
 * the listener's attributes and private_data. Errors: ETIMEDOUT; ECANCELED if the listener is
 * destroyed; EINVAL if it does not listen; or whatever cost this one request its resources.
 */
msk_trans_t *msk_accept_one(msk_trans_t *trans);
/** The same for at most @p msleep ms; 0 waits for ever. */
msk_trans_t *msk_accept_one_wait(msk_trans_t *trans, int msleep);
/** The same until @p abstime on CLOCK_REALTIME; NULL waits for ever. */
msk_trans_t *msk_accept_one_timedwait(msk_trans_t *trans, struct timespec *abstime);

/** Accept a child, and wait until it is connected. Post its first receives before this. */
int msk_finalize_accept(msk_trans_t *trans);

/**
 * Find the way to the peer, which sees nothing yet. From here on memory can be registered and
 * receives posted. @return 0; ENXIO for an unknown name; ENODEV if no RDMA device leads there.
 */
int msk_connect(msk_trans_t *trans);

/** Request the connection, and wait for it. @return 0; ECONNREFUSED; ETIMEDOUT. */
int msk_finalize_connect(msk_trans_t *trans);

/**
 * Queue one operation over @p num_sge elements, chained by next. A send, read or write stops at
 * the first element whose size is 0. After a result of 0 the library owns the buffer until it calls
 * @p callback or @p err_callback, exactly once, on a worker; either may be NULL.
 * On a full queue the call sleeps; from a callback it joins a backlog instead.
 * @return 0; EINVAL for the wrong state, too many elements, or one outside its region; EMSGSIZE
 * for more than rloc->size bytes, or 2 GiB; ENOBUFS if the backlog is full; ENOTSUP for a read
 * from a peer that serves none.
 */
int msk_post_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge, ctx_callback_t callback,
		    ctx_callback_t err_callback, void *arg);
int msk_post_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge, ctx_callback_t callback,
		    ctx_callback_t err_callback, void *arg);
int msk_post_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
		    ctx_callback_t callback, ctx_callback_t err_callback, void *arg);
int msk_post_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
		     ctx_callback_t callback, ctx_callback_t err_callback, void *arg);

/**
 * Post, and wait for that operation.
 * @return as for posting; ECONNRESET if the connection ended first, ECANCELED if it was closed
 * here; EMSGSIZE for a message too large; EACCES for memory out of reach; ETIMEDOUT; EIO;
 * EDEADLK if a callback would wait for a shared receive.
 */
int msk_wait_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge);
int msk_wait_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge);
int msk_wait_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc);
int msk_wait_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc);

/* The same eight, for one element. */
int msk_post_recv(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
		  ctx_callback_t err_callback, void *arg);
int msk_post_send(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
		  ctx_callback_t err_callback, void *arg);
int msk_post_read(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, ctx_callback_t callback,
		  ctx_callback_t err_callback, void *arg);
int msk_post_write(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, ctx_callback_t callback,
		   ctx_callback_t err_callback, void *arg);
int msk_wait_recv(msk_trans_t *trans, msk_data_t *data);
int msk_wait_send(msk_trans_t *trans, msk_data_t *data);
int msk_wait_read(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc);
int msk_wait_write(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc);

/**
 * Register memory for every transport of this one's protection domain. @p access is a set of
 * IBV_ACCESS_ flags. Errors: EINVAL before a device is known; ENOMEM past RLIMIT_MEMLOCK.
 */
struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access);

/**
 * Deregister, before or after the transports are destroyed. Sends from the region go out first,
 * while they make progress. It never waits for a callback, and afterwards the memory is left alone.
 */
int msk_dereg_mr(struct ibv_mr *mr);

/** Describe @p size bytes at @p addr of @p mr for the peer. Release the result with free(). */
msk_rloc_t *msk_make_rloc(struct ibv_mr *mr, uint64_t addr, uint32_t size);

/** The protection domain of this transport's device. */
struct msk_pd *msk_getpd(msk_trans_t *trans);

/**
 * The two ends, from the return of bind, connect or accept until destroy. Each address is backed
 * by a whole sockaddr_storage, and is never v4-mapped. Ports are in network byte order.
 */
struct sockaddr *msk_get_src_addr(msk_trans_t *trans);
struct sockaddr *msk_get_dst_addr(msk_trans_t *trans);
uint16_t msk_get_src_port(msk_trans_t *trans);
uint16_t msk_get_dst_port(msk_trans_t *trans);

/** Describe the transport's device on stdout. */
void msk_print_devinfo(msk_trans_t *trans);

/** The name of a status, such as "IBV_WC_SUCCESS". Never NULL. */
const char *msk_wc_status_str(enum ibv_wc_status status);

#ifdef __cplusplus
}
#endif

#endif /* MOOSHIKA_H */
