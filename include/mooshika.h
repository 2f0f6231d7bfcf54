/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Vahana's classic API, source-compatible with mooshika 1.1. <vahana.h> adds to it.
 *
 * A transport (msk_trans_t) is a client, a listener or a child. A child is what a listener makes
 * for a connection request, that is, for an incoming attempt to connect. Clients and children are
 * connections. An operation is one send, receive, read or write, and to post it is to queue it. A
 * worker is a library thread that polls for completions and runs callbacks.
 *
 * Unless noted, an int result is 0 or a positive errno value, and a pointer result is NULL, with
 * errno set, on failure. Every function may be called from any thread, and from callbacks.
 * msk_last_error(), in <vahana.h>, says why one failed. The only cancellation points are the calls
 * that wait for a peer: accepting, connecting, finalizing, msk_wait_*(), and a post that sleeps.
 * docs/contract.md states the rules that span calls: order, tear-down and ownership.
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

/* Values of a transport's server member. A value above 0 is a listener's listen backlog. */
#define MSK_CLIENT 0
#define MSK_SERVER_CHILD (-1)

/* Bits of the debug member, which select what is logged to stderr or to $VAHANA_LOG_FILE. */
#define MSK_DEBUG_EVENT 0x0001 /**< connections that open and close, and failures */
#define MSK_DEBUG_SETUP 0x0002 /**< each step of setting up a connection */
#define MSK_DEBUG_SEND 0x0004 /**< each completed send, read and write */
#define MSK_DEBUG_RECV 0x0008 /**< each completed receive */
#define MSK_DEBUG_WORKERS (MSK_DEBUG_SEND | MSK_DEBUG_RECV)
#define MSK_DEBUG_CM_LOCKS 0x0010 /**< accepted for compatibility; logs nothing */
#define MSK_DEBUG_CTX 0x0020 /**< posts that find their queue full */
#define MSK_DEBUG_SPEED 0x8000 /**< logs nothing, but fills in the nsec_ counters */

struct timespec;
typedef struct msk_trans msk_trans_t;
typedef struct msk_trans_attr msk_trans_attr_t;

/**
 * One scatter/gather element (SGE) of a buffer. The library reads only the members that the
 * operation needs.
 */
typedef struct msk_data {
	uint32_t max_size; /**< the capacity, for a receive */
	uint32_t size; /**< the bytes to send, write or read; a receive sets it */
	uint8_t *data;
	struct msk_data *next; /**< the next element, for the msk_*_n_*() calls */
	struct ibv_mr *mr; /**< the memory region that holds data; unused if the element is empty */
	enum ibv_wc_status status; /**< set on the first element before its callback */
} msk_data_t;

/** A remote location: a range of the peer's registered memory. All is in host byte order. */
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

/**
 * A transport's counters. Reads and writes count as tx. An operation that a close cancels does not
 * count as an error.
 */
struct msk_stats {
	uint64_t rx_bytes;
	uint64_t rx_pkt;
	uint64_t rx_err;
	uint64_t tx_bytes;
	uint64_t tx_pkt;
	uint64_t tx_err;
	uint64_t nsec_callback; /**< time spent in callbacks, if MSK_DEBUG_SPEED is set */
	uint64_t nsec_compevent; /**< that time, plus the handling of their completions */
};

/**
 * A protection domain (PD). The library owns it. It stays valid as long as any transport that
 * shares its threads exists, or any memory region of such a transport.
 */
struct msk_pd {
	struct ibv_context *context; /**< NULL on tcp, and until a device is known */
	struct ibv_pd *pd; /**< NULL in the same cases */
	struct ibv_srq *srq; /**< non-NULL while there is a shared receive queue (SRQ) */
#ifdef __cplusplus
	void *private_data;
#else
	void *private; /**< for the caller's use, and NULL at first; private_data in C++ */
#endif
};

/** The callback of an operation. @p data and @p arg are those that were given to the post. */
typedef void (*ctx_callback_t)(msk_trans_t *trans, msk_data_t *data, void *arg);
/** The last callback of a connection that was established. It runs once, on a worker. */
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
	MSK_ERROR /**< setup has failed; the transport can only be destroyed */
};

/** A transport: a client, a listener or a child. Only the library may allocate one. */
struct msk_trans {
	/* The caller may write these four members. The others are read-only. */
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
	struct ibv_srq *srq; /**< non-NULL with an SRQ; only compare it with NULL */
	struct rdma_cm_id *cm_id; /**< NULL on tcp */
	struct ibv_qp *qp; /**< NULL on tcp */
	struct msk_stats stats;
};

/** The attributes for msk_init(). Zero the structure first: 0 selects the default in brackets. */
struct msk_trans_attr {
	disconnect_callback_t disconnect_callback; /**< a connection's last callback */
	int debug; /**< MSK_DEBUG_ bits; 0 logs nothing */
	int server; /**< 0 for a client; for a listener, its listen backlog */
	int destroy_on_disconnect; /**< destroy the transport after disconnect_callback */
	int privport; /**< bind a client to a free port from 1023 down to 513 */
	long timeout; /**< the limit for each step of setup, in ms (30000) */
	int sq_depth; /**< the send queue's depth, for sends, reads and writes (50) */
	int max_send_sge; /**< the most elements in a send, read or write (1) */
	int use_srq; /**< give a listener's children one SRQ per device; ignored for a client */
	int rq_depth; /**< the depth of the receive queue, or of the SRQ (50) */
	int max_recv_sge; /**< the most elements in a receive (1) */
	int worker_count; /**< the number of workers; 0 and -1 mean one; unused with pd */
	int worker_queue_size; /**< ignored */
	enum rdma_port_space conn_type; /**< RDMA_PS_TCP (the default) or RDMA_PS_IB */
	char *node; /**< host name or address; "::" listens on IPv4 and IPv6; copied */
	char *port; /**< service name or number; "0" gives a listener a free port; copied */
	/** Another transport's PD, to share its provider, threads and regions. */
	struct msk_pd *pd;
	/**
	 * Serve each connection's counters on a Unix socket whose path starts with this; copied.
	 */
	char *stats_prefix;
};

/**
 * Create a client or a listener in *@p trans. The caller owns it, and releases it with
 * msk_destroy_trans(). The library keeps no pointer to @p attr.
 * @return 0; EDESTADDRREQ if node or port is missing; EPROTONOSUPPORT for an unknown conn_type;
 * ENAMETOOLONG if stats_prefix is too long; EINVAL if an attribute, $VAHANA_PROVIDER,
 * $VAHANA_KEEPALIVE_MS or $VAHANA_CRC is out of range.
 *
 * Its symbol has another name, by which the library tells this header from mooshika's own. A
 * program that was compiled with that one gets ENOEXEC.
 */
int msk_init(msk_trans_t **trans, msk_trans_attr_t *attr) __asm__("vahana_init");

/**
 * Close and free *@p trans. Sends that are already posted go out first, as long as they make
 * progress. Destroying a child that has not been accepted refuses its connection request.
 *
 * The call returns after the transport's last callback. From a callback, or with msk_loop_new(), it
 * returns at once and the callbacks follow. It sets *@p trans to NULL. It is harmless if *@p trans
 * is NULL, or while another destroy of the transport is under way.
 *
 * A call that waits clears *@p trans after the last callback, unless that has destroyed through the
 * same pointer, changed it or unmapped it. So disconnect_callback may free the memory that holds
 * the pointer. Unless it destroys through that first, a memory checker will report this call's look
 * at it.
 */
void msk_destroy_trans(msk_trans_t **trans);

/**
 * Bind a listener to its address and port, and start listening.
 * @return 0; EADDRINUSE, EACCES or EADDRNOTAVAIL if the address cannot be bound; ENXIO for an
 * unknown name; ENODEV if no RDMA device serves the address.
 */
int msk_bind_server(msk_trans_t *trans);

/**
 * Wait for the next connection request, and return a child for it in MSK_CONNECT_REQUEST. The child
 * inherits the listener's attributes and private_data member. The caller owns the child, and must
 * destroy it whether or not it goes on to msk_finalize_accept().
 * @return the child, or NULL with errno set: ECANCELED if the listener is destroyed; EINVAL if it
 * is not listening; or the error from allocating this child's resources, after which the listener
 * can still be used.
 */
msk_trans_t *msk_accept_one(msk_trans_t *trans);
/** Like msk_accept_one(), but fail with ETIMEDOUT after @p msleep ms. 0 waits for ever. */
msk_trans_t *msk_accept_one_wait(msk_trans_t *trans, int msleep);
/**
 * Like msk_accept_one(), but fail with ETIMEDOUT at @p abstime on CLOCK_REALTIME. NULL waits for
 * ever.
 */
msk_trans_t *msk_accept_one_timedwait(msk_trans_t *trans, struct timespec *abstime);

/**
 * Accept a child's connection request, and wait until the connection is established. Post the first
 * receives before this call. If it fails, they get their err_callback, and there is no
 * disconnect_callback.
 * @return 0; ECONNRESET if the client has left; ETIMEDOUT; EINVAL for the wrong state.
 */
int msk_finalize_accept(msk_trans_t *trans);

/**
 * Resolve a client's address and route. The server sees nothing until msk_finalize_connect(). After
 * this call, memory can be registered and receives can be posted.
 * @return 0; ENXIO for an unknown name; ENODEV if no RDMA device has a route to the address.
 */
int msk_connect(msk_trans_t *trans);

/**
 * Send a client's connection request, and wait until the connection is established. If that fails,
 * the posted receives get their err_callback, and there is no disconnect_callback.
 * @return 0; ECONNREFUSED if nothing listens there, or the server refuses; ETIMEDOUT.
 */
int msk_finalize_connect(msk_trans_t *trans);

/**
 * Post one operation on @p num_sge elements, chained by their next members. A send, read or write
 * stops at the first element whose size is 0.
 *
 * If the post succeeds, the library owns the elements and their memory until it calls either
 * @p callback or @p err_callback, exactly once, on a worker. Either may be NULL. If the post fails,
 * there is no callback.
 *
 * If the queue is full, the call sleeps until there is room. From a callback it does not sleep: the
 * operation joins the queue's backlog instead.
 * @return 0; EINVAL for the wrong state, too many elements, or an element outside its memory
 * region or, for a receive or a read, outside its pool's buffer; EMSGSIZE for more than rloc->size
 * bytes, or more than 2 GiB; EAGAIN in place of sleeping, with MSK_OPT_NONBLOCK; ENOBUFS if the
 * queue's backlog is full; ENOTSUP for a read if the peer serves no reads.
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
 * Post one operation as above, and wait for its completion. The library owns the elements and their
 * memory until the call returns. MSK_OPT_RECV_TIMEOUT_MS, in <vahana.h>, makes an exception.
 *
 * If the thread is cancelled, the elements are not touched again, but their memory may be, until
 * its region is deregistered. A send, read or write is still carried out. A receive is withdrawn if
 * that is possible; if not, a message that reaches it ends the connection with ECONNABORTED.
 *
 * @return 0, or an error of the post; ECONNRESET if the connection ended first, or ECANCELED if
 * this side closed it; EMSGSIZE if the message was too large; EACCES for an access outside a memory
 * region or its rights; ETIMEDOUT, EREMOTEIO or EIO if the operation failed otherwise; EDEADLK if a
 * callback would wait for a receive on an SRQ; ENOTSUP with msk_loop_new().
 */
int msk_wait_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge);
int msk_wait_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge);
int msk_wait_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc);
int msk_wait_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc);

/* The eight calls above, for a buffer of one element. */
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
 * Register a memory region for all the transports in the protection domain of @p trans. @p access
 * is a set of IBV_ACCESS_ flags. The caller owns the region, and must keep the memory allocated
 * until msk_dereg_mr(). Under RDMAV_FORK_SAFE, register whole pages: a forked child loses them.
 * @return the region, or NULL with errno set: EINVAL if the transport has no device yet, or for an
 * invalid size or access; ENOMEM or EPERM beyond RLIMIT_MEMLOCK.
 */
struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access);

/**
 * Deregister a memory region, before or after its transports are destroyed. Sends from the region
 * go out first, as long as they make progress. The call never waits for a callback. After it,
 * neither the library nor a peer touches the memory.
 * @return 0; EINVAL if @p mr is NULL; or the device's error.
 */
int msk_dereg_mr(struct ibv_mr *mr);

/**
 * Describe @p size bytes at @p addr in @p mr, for a peer to read or write.
 * @return a remote location, which the caller releases with free(); or NULL with errno set.
 */
msk_rloc_t *msk_make_rloc(struct ibv_mr *mr, uint64_t addr, uint32_t size);

/** Return the protection domain of the transport's device. The library owns it. */
struct msk_pd *msk_getpd(msk_trans_t *trans);

/**
 * Get the local (src) or the peer's (dst) address or port. These are valid from the return of bind,
 * connect or accept until the transport is destroyed. The library owns the addresses; each is
 * backed by a whole sockaddr_storage, and is never v4-mapped. Ports are in network byte order.
 */
struct sockaddr *msk_get_src_addr(msk_trans_t *trans);
struct sockaddr *msk_get_dst_addr(msk_trans_t *trans);
uint16_t msk_get_src_port(msk_trans_t *trans);
uint16_t msk_get_dst_port(msk_trans_t *trans);

/** Describe the transport's device on stdout. */
void msk_print_devinfo(msk_trans_t *trans);

/** Return the name of a completion status, such as "IBV_WC_SUCCESS": static, and never NULL. */
const char *msk_wc_status_str(enum ibv_wc_status status);

#ifdef __cplusplus
}
#endif

#endif /* MOOSHIKA_H */
