/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Vahana's additions to <mooshika.h>: the same objects, conventions and contract.
 */
#ifndef VAHANA_H
#define VAHANA_H

#include <stddef.h>
#include <mooshika.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Options. */

enum msk_provider {
	MSK_PROVIDER_AUTO, /**< verbs if the host has an RDMA device, else tcp */
	MSK_PROVIDER_VERBS,
	MSK_PROVIDER_TCP
};

/**
 * The provider and the spin time belong to all the transports that share threads: children, and
 * those of attr.pd. The others belong to one transport, and a child starts with its listener's.
 */
enum msk_option {
	/**
	 * An enum msk_provider, in place of $VAHANA_PROVIDER. Set it before binding or connecting.
	 * Reading it gives the provider that is or would be used, never auto.
	 */
	MSK_OPT_PROVIDER = 1,
	/**
	 * How long a worker polls for more work before it sleeps, in microseconds, up to a second.
	 * With -1, the default, it spins for about 100, and only while that pays.
	 */
	MSK_OPT_SPIN_US = 2,
	/**
	 * End the connection, with ETIMEDOUT, within this many ms of the peer's host becoming
	 * unreachable: from 2000 to a day, or 0 for never. The default is $VAHANA_KEEPALIVE_MS, or
	 * 0. The peer need not know of it. Set it before finalizing.
	 */
	MSK_OPT_KEEPALIVE_MS = 3,
	/** 1 asks for a CRC on each frame on tcp, both ways. Set it before finalizing. */
	MSK_OPT_CRC = 4,
	/**
	 * With 1, a post that would sleep on a full queue gives EAGAIN instead, until a callback
	 * frees a slot.
	 */
	MSK_OPT_NONBLOCK = 5,
	/**
	 * How long closing waits without progress, in ms: for sends to go out, and on tcp for
	 * receives to take a departed peer's last messages. From 1 to a day; 2000 by default. Set
	 * it before finalizing.
	 */
	MSK_OPT_LINGER_MS = 6
};

/** @return 0; ENOPROTOOPT for an unknown option; EINVAL for its value; EBUSY if it is too late. */
int msk_set_option(msk_trans_t *trans, enum msk_option option, long value);
/** @return 0; ENOPROTOOPT for an unknown option. */
int msk_get_option(msk_trans_t *trans, enum msk_option option, long *value);

/** "auto", "verbs" or "tcp"; NULL for any other value. */
const char *msk_provider_name(enum msk_provider provider);

/**
 * Pin the workers that serve @p trans, each to one of @p cpus in turn, now or when they start.
 * @return 0; EINVAL for an empty list, or a CPU that cannot be had; ENOTSUP with a loop.
 */
int msk_set_worker_cpus(msk_trans_t *trans, const int *cpus, size_t count);

/* Setting up and ending, without blocking. */

/** @p err is what the blocking call would have returned. */
typedef void (*msk_setup_callback_t)(msk_trans_t *trans, int err, void *arg);
/**
 * @p child is as from msk_accept_one(). It is NULL in the last call, which comes once the listener
 * has stopped, for whatever reason msk_get_reason() gives.
 */
typedef void (*msk_request_callback_t)(msk_trans_t *listener, msk_trans_t *child, void *arg);

/**
 * Have each request handed to @p callback, in place of msk_accept_one(). Call it before binding.
 * @return 0; EINVAL if this is no listener; EBUSY if it is too late.
 */
int msk_set_request_callback(msk_trans_t *listener, msk_request_callback_t callback, void *arg);

/**
 * Start what msk_connect() does, which is only to find the way. A name, unlike a numeric address,
 * is looked up within the call.
 * @return 0, and @p callback is then called exactly once; or an error of msk_connect(), and it is
 * not.
 */
int msk_start_connect(msk_trans_t *trans, msk_setup_callback_t callback, void *arg);

/**
 * The same for msk_finalize_connect() on a client, and msk_finalize_accept() on a child. On success
 * @p callback is the connection's first; on failure it is the last, after those of its receives.
 */
int msk_start_finalize(msk_trans_t *trans, msk_setup_callback_t callback, void *arg);

/*
 * Private data goes with the handshake, and has nothing to do with the member of that name. These
 * are the most that can be sent; a foreign iWARP peer may send up to MSK_MAX_PEER_DATA.
 */
#define MSK_MAX_CONNECT_DATA 56
#define MSK_MAX_ACCEPT_DATA 196
#define MSK_MAX_REJECT_DATA 148
#define MSK_MAX_PEER_DATA 512

/**
 * Set the bytes that go with a client's request, or with a child's acceptance. They are copied.
 * @return 0; EMSGSIZE past the limit; EINVAL on a listener; EBUSY once it is being finalized.
 */
int msk_set_private_data(msk_trans_t *trans, const void *data, size_t size);

/**
 * The peer's private data, valid until destroy: on a child from the start, on a client once it has
 * been accepted or refused. InfiniBand and RoCE pad it with zeros to the limit, even if the peer
 * sent none, so let it carry its own length. @return NULL, with *size 0, if there is none.
 */
const void *msk_get_private_data(msk_trans_t *trans, size_t *size);

/**
 * Refuse a child's request, with @p size bytes of private data. It still has to be destroyed.
 * @return 0; EMSGSIZE past the limit; EINVAL if it is no child; EBUSY if it is too late.
 */
int msk_reject(msk_trans_t *child, const void *data, size_t size);

/**
 * End a connection, an attempt at one, or listening, as a destroy would; but return at once, and
 * free nothing. The usual callbacks follow, and destroy_on_disconnect applies. Harmless if it has
 * ended.
 */
int msk_disconnect(msk_trans_t *trans);

/**
 * Why the transport failed to bind or connect, or why it ended. It is final by its last callback.
 * @param sentence if not NULL, gets one printable line, valid until destroy; "" while all is well.
 * @return 0 while all is well; ECONNRESET if the peer closed or died; ECANCELED if it was closed
 * here, which turns into ETIMEDOUT if the peer then does not take what was sent; else the errno
 * value of the failure. On verbs, a peer that dies during a transfer may also show as EREMOTEIO or
 * ETIMEDOUT.
 */
int msk_get_reason(msk_trans_t *trans, const char **sentence);

/* More operations. They are posted, ordered and called back like msk_post_n_write(). */

#define MSK_CAP_READ 0x1 /**< reads and flushes */
#define MSK_CAP_IMMEDIATE 0x2
#define MSK_CAP_ATOMIC 0x4

/**
 * The MSK_CAP_ bits of a connection, or 0 before it is established. The posts that it lacks give
 * ENOTSUP. They tell of this side's device, and of the peer only whether it serves reads.
 */
unsigned int msk_get_capabilities(msk_trans_t *trans);

/** A write that then completes one of the peer's receives, with size 0 and @p value. */
int msk_post_write_imm(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
		       uint32_t value, ctx_callback_t callback, ctx_callback_t err_callback,
		       void *arg);

/**
 * The value that came with the connection's latest receive: in a receive's callback, that one,
 * until the callback waits for another.
 * @return 0; ENODATA if it was an ordinary message.
 */
int msk_get_imm(msk_trans_t *trans, uint32_t *value);

/**
 * Change the 8-byte aligned word at @p rloc, in a region with IBV_ACCESS_REMOTE_ATOMIC. @p data
 * must have size 8, and gets the word's earlier value in host byte order.
 */
int msk_post_fetch_add(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, uint64_t add,
		       ctx_callback_t callback, ctx_callback_t err_callback, void *arg);
int msk_post_compare_swap(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, uint64_t compare,
			  uint64_t swap, ctx_callback_t callback, ctx_callback_t err_callback,
			  void *arg);

/**
 * Complete once the earlier writes are visible, but not yet durable, in the peer's memory. A device
 * is made to put them there by reading a byte at @p rloc, which needs IBV_ACCESS_REMOTE_READ. Of @p
 * data, which is passed to the callbacks, only the status is used.
 */
int msk_post_flush(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, ctx_callback_t callback,
		   ctx_callback_t err_callback, void *arg);

/* The caller's own event loop, in place of threads. */

typedef struct msk_loop msk_loop_t;

/**
 * Have no threads started for @p trans, for its children, or for transports made with its pd. Call
 * it before binding or connecting, and after choosing the provider. From then on a destroy returns
 * at once, MSK_OPT_NONBLOCK is in force, and the calls that wait give ENOTSUP. Only msk_dereg_mr()
 * still waits, while sends from its region are out.
 * @return NULL with EBUSY if it is too late; ENODEV for verbs without a device.
 */
msk_loop_t *msk_loop_new(msk_trans_t *trans);

/** A descriptor that is readable whenever msk_loop_run() has work. Only watch it. */
int msk_loop_fd(msk_loop_t *loop);

/**
 * Do a bounded share of what is ready, callbacks included, without blocking.
 * @return 0; EBUSY from a callback, or while another thread is at it.
 */
int msk_loop_run(msk_loop_t *loop);

/**
 * Run the loop until the transports that have been destroyed are gone, which may block as a destroy
 * does; then free it, and set *loop to NULL. Harmless on NULL.
 * @return 0; EBUSY as for running, or if one of its transports has not been destroyed.
 */
int msk_loop_destroy(msk_loop_t **loop);

/* Memory. */

typedef struct msk_pool msk_pool_t;

/**
 * Make @p count buffers of @p size bytes, each page-aligned, in one region of the domain of
 * @p trans. The pool may outlive the transport. Errors are those of msk_reg_mr().
 */
msk_pool_t *msk_pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access);
/** A buffer with size 0 and no next, ready for posting. NULL with ENOBUFS if all are out. */
msk_data_t *msk_pool_get(msk_pool_t *pool);
/** @return 0; EINVAL if @p data is not out of this pool. */
int msk_pool_put(msk_pool_t *pool, msk_data_t *data);
/** Free it, and set *pool to NULL. Harmless on NULL. @return 0; EBUSY while a buffer is out. */
int msk_pool_destroy(msk_pool_t **pool);

/** A location for the wire: raddr, rkey and size, each big-endian. */
#define MSK_RLOC_SIZE 16
void msk_rloc_encode(const msk_rloc_t *rloc, uint8_t bytes[MSK_RLOC_SIZE]);
void msk_rloc_decode(msk_rloc_t *rloc, const uint8_t bytes[MSK_RLOC_SIZE]);

/* Looking on. */

/** @p line is printable, and has no newline. @p bit is the MSK_DEBUG_ bit that asked for it. */
typedef void (*msk_log_callback_t)(int bit, const char *line, void *arg);

/**
 * Send the whole process's log to @p callback, or with NULL to where it went at first. The callback
 * runs on any thread, one call at a time, with locks held: it must not call the library.
 */
void msk_set_log_callback(msk_log_callback_t callback, void *arg);

/** Later versions may add members at the end. With shared receives, those of rq are the whole
 * queue's.
 */
struct msk_counters {
	struct msk_stats stats;
	uint64_t sq_stalls; /**< posts that found the send queue full */
	uint64_t rq_stalls; /**< the same for receives */
	uint64_t rq_fewest; /**< the fewest receives that a message has left posted; rq_depth at
			       first */
};

/** Copy them as of one moment. @p size is sizeof(*counters); what the library lacks is zeroed. */
int msk_get_counters(msk_trans_t *trans, struct msk_counters *counters, size_t size);

/** A port of an RDMA device. Later versions may add members at the end. */
struct msk_port {
	const char *device;
	const char *netdev; /**< its network interface, or "" */
	const char *link_layer; /**< "InfiniBand", "RoCE" or "iWARP" */
	int number;
	enum ibv_port_state state;
	int mtu; /**< in bytes */
	unsigned int capabilities; /**< MSK_CAP_ bits */
	int max_depth; /**< for sq_depth and rq_depth */
	int max_sge;
};

/**
 * Call @p visit for each port of each RDMA device; @p port is valid during the call.
 * @return 0, also if there is none; the first result of @p visit that is not 0, which ends the
 * walk; or why a device could not be asked, after the others have been.
 */
int msk_each_port(int (*visit)(const struct msk_port *port, void *arg), void *arg);

#ifdef __cplusplus
}
#endif

#endif /* VAHANA_H */
