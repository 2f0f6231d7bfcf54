/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Vahana's additions to <mooshika.h>. The objects, terms, conventions and contract are the same.
 */
#ifndef VAHANA_H
#define VAHANA_H

#include <stddef.h>
#include <mooshika.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of this header. */
#define VAHANA_VERSION_MAJOR 0
#define VAHANA_VERSION_MINOR 1
#define VAHANA_VERSION_PATCH 0

/** Make a number that is greater for a later version. It can be used in #if. */
#define VAHANA_VERSION_NUMBER(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
#define VAHANA_VERSION \
	VAHANA_VERSION_NUMBER(VAHANA_VERSION_MAJOR, VAHANA_VERSION_MINOR, VAHANA_VERSION_PATCH)

/** Return the VAHANA_VERSION of the library in use, which may be later than this header's. */
int msk_version(void);

/* Options. */

enum msk_provider {
	MSK_PROVIDER_AUTO, /**< verbs if an RDMA device can be used here, else tcp */
	MSK_PROVIDER_VERBS,
	MSK_PROVIDER_TCP
};

/** What carries a connection's traffic. Later versions may add values. */
enum msk_path {
	MSK_PATH_NONE, /**< the transport is a listener, or has not been established */
	MSK_PATH_VERBS,
	MSK_PATH_SOCKET, /**< the tcp provider, on its socket */
	MSK_PATH_SHM /**< the tcp provider, on shared memory */
};

/**
 * MSK_OPT_PROVIDER and MSK_OPT_SPIN_US apply to all the transports that share threads: a listener
 * and its children, and transports created with attr.pd. The other options apply to one transport,
 * and a child starts with its listener's values.
 */
enum msk_option {
	/**
	 * The provider, as an enum msk_provider; this overrides $VAHANA_PROVIDER. Set it before
	 * binding or connecting. Reading it gives the provider that this transport uses or would
	 * use, never MSK_PROVIDER_AUTO; for a listener with several, the first of them.
	 */
	MSK_OPT_PROVIDER = 1,
	/**
	 * How long an idle worker polls for more work before it sleeps, in microseconds, up to a
	 * second. With -1, the default, it polls for about 100 microseconds, and does so less often
	 * when polling finds no work.
	 */
	MSK_OPT_SPIN_US = 2,
	/**
	 * If the peer's host becomes unreachable, end the connection with ETIMEDOUT within this
	 * many ms: from 2000 to a day, or 0 for never. The default is $VAHANA_KEEPALIVE_MS, or 0.
	 * The peer need not enable it. Set it before finalizing.
	 */
	MSK_OPT_KEEPALIVE_MS = 3,
	/**
	 * With 1, tcp puts a CRC on each frame, in both directions. The default is $VAHANA_CRC, or
	 * 0. Set it before finalizing.
	 */
	MSK_OPT_CRC = 4,
	/**
	 * With 1, a post that would sleep on a full queue fails with EAGAIN instead, until a
	 * completion frees a slot.
	 */
	MSK_OPT_NONBLOCK = 5,
	/**
	 * How long a close waits for posted sends that make no progress, in ms. On tcp, the last
	 * messages of a peer that has closed each wait at least five times as long for a receive.
	 * From 1 to a day; 2000 by default. Set it before finalizing.
	 */
	MSK_OPT_LINGER_MS = 6,
	/**
	 * The type of service (for IPv6, the traffic class) of what this side sends: from 0 to 255,
	 * which is 4 times the DSCP plus the ECN bits; or -1 for the system's choice. The default
	 * is $VAHANA_TOS, or -1. On tcp the kernel keeps the ECN bits for itself. Set it before
	 * binding or connecting.
	 */
	MSK_OPT_TOS = 7,
	/**
	 * How long an InfiniBand or RoCE device waits for an acknowledgement before it sends again:
	 * 4.096 microseconds times 2 to this power, from 1 to 31. With -1, the default, the route
	 * decides. It has no effect on iWARP or tcp. Set it before finalizing.
	 */
	MSK_OPT_ACK_TIMEOUT = 8,
	/**
	 * How often such a device sends again before the connection fails: from 0 to 7, and 6 by
	 * default. It has no effect on iWARP or tcp. Set it before finalizing.
	 */
	MSK_OPT_RETRY_COUNT = 9,
	/**
	 * The most reads, flushes and atomics that may be under way in each direction, from 0 to
	 * 255; further ones wait their turn. The device or the peer may allow fewer. With 0,
	 * neither side can post any. With -1, the default, it is as many as the device takes, or
	 * 128 on tcp. Set it before finalizing.
	 */
	MSK_OPT_READ_DEPTH = 10,
	/**
	 * On verbs, the CPU copies a send or write of up to this many bytes into its request, if
	 * the device takes that many: from 0 to 4096, and 128 by default. With 0 the CPU touches no
	 * payload, so that may be in memory which it cannot read. It has no effect on tcp. Set it
	 * before binding or connecting.
	 */
	MSK_OPT_INLINE_SIZE = 11,
	/**
	 * On verbs, worker N takes its interrupts from completion vector (this + N), modulo the
	 * device's number of them: from 0 to 65535. The default comes from the process ID, so that
	 * processes spread. Give the same value to all transports that share threads. It has no
	 * effect on tcp. Set it before binding or connecting.
	 */
	MSK_OPT_COMP_VECTOR = 12,
	/**
	 * The IBV_ACCESS_ flags that the buffer of a read needs: IBV_ACCESS_LOCAL_WRITE, and on an
	 * iWARP device IBV_ACCESS_REMOTE_WRITE too. It can only be read, and only once the
	 * transport has a device, as for msk_reg_mr().
	 */
	MSK_OPT_READ_ACCESS = 13,
	/**
	 * With 1, a tcp connection within one host moves its traffic to shared memory, if the peer
	 * agrees. The default is $VAHANA_SHM, or 1. Set it before finalizing.
	 */
	MSK_OPT_SHM = 14,
	/** What carries the connection's traffic, as an enum msk_path. It can only be read. */
	MSK_OPT_PATH = 15,
	/**
	 * How long a client with several providers bears with a server that is silent on one of
	 * them, before it goes on to the next, in ms: from 200 to a day, and 2000 by default. It
	 * never takes more than half of the timeout. Set it before connecting.
	 */
	MSK_OPT_FALLBACK_MS = 16,
	/**
	 * The providers that have been chosen, or on a bound listener those that listen, as a set
	 * of the bits 1 << enum msk_provider. It can only be read.
	 */
	MSK_OPT_PROVIDERS = 17,
	/**
	 * How long msk_wait_recv(), or the post of a receive to a full queue, may sleep before it
	 * gives ETIMEDOUT, in ms; or 0, the default, for ever. A wait's receive then stays posted,
	 * and the next wait for the same memory takes it up. That memory is the library's until
	 * such a wait gives another result, or until the receive's queue or region is gone.
	 */
	MSK_OPT_RECV_TIMEOUT_MS = 18,
	/**
	 * The same for sends, reads and writes. A wait that times out aborts the connection, and
	 * returns after the worker's next turn, when its memory is the caller's again. A post that
	 * times out has changed nothing.
	 */
	MSK_OPT_SEND_TIMEOUT_MS = 19,
	/** The number by which the log and rstat(1) name the transport. It can only be read. */
	MSK_OPT_SERIAL = 20
};

/**
 * Set an option of @p trans.
 * @return 0; ENOPROTOOPT for an unknown option; EINVAL for a value out of range, or an option that
 * can only be read; EBUSY if the transport is past the point at which the option can be set.
 */
int msk_set_option(msk_trans_t *trans, enum msk_option option, long value);
/**
 * Read an option of @p trans into *@p value.
 * @return 0; ENOPROTOOPT for an unknown option; EINVAL for MSK_OPT_READ_ACCESS without a device.
 */
int msk_get_option(msk_trans_t *trans, enum msk_option option, long *value);

/**
 * Choose the providers, in place of $VAHANA_PROVIDER, for all the transports that share threads
 * with @p trans. @p list has names in order of preference, such as "verbs,tcp"; "any" stands for
 * that list, and NULL or "" for "auto". A listener serves all of them on one port number, and a
 * client gets the first that works. Call this before binding or connecting.
 * @return 0; EINVAL if the text is no such list; EBUSY if other providers have been started.
 */
int msk_set_providers(msk_trans_t *trans, const char *list);

/** Return the static string "auto", "verbs" or "tcp", or NULL if @p provider is none of them. */
const char *msk_provider_name(enum msk_provider provider);

/**
 * Pin the workers that serve @p trans, now or when they start. Worker N gets cpus[N % count]. The
 * list is copied.
 * @return 0; EINVAL for an empty list, or a CPU that is not available; ENOTSUP with msk_loop_new(),
 * which has no workers.
 */
int msk_set_worker_cpus(msk_trans_t *trans, const int *cpus, size_t count);

/**
 * Have a client call from @p address, in place of $VAHANA_SOURCE. It is a numeric IPv4 or IPv6
 * address of this host, without a port; on verbs it also chooses the device. With NULL, "" or a
 * wildcard, the route decides. Call this before connecting, which fails if the host lacks the
 * address. The server's addresses of the other IP version are skipped.
 * @return 0; EINVAL if the transport is not a client, or the text is no such address; EBUSY once
 * connecting has begun.
 */
int msk_set_source(msk_trans_t *trans, const char *address);

/* Setting up and ending, without blocking. */

/** Called on a worker when a step of setup ends. @p err is what the blocking call returns. */
typedef void (*msk_setup_callback_t)(msk_trans_t *trans, int err, void *arg);
/**
 * Called on a worker for each connection request. The callee owns @p child, which is like one from
 * msk_accept_one(). Once the listener has stopped there is a last call, with @p child NULL;
 * msk_get_reason() on the listener then says why it stopped.
 */
typedef void (*msk_request_callback_t)(msk_trans_t *listener, msk_trans_t *child, void *arg);

/**
 * Have each connection request passed to @p callback, instead of to msk_accept_one(). Call this
 * before msk_bind_server().
 * @return 0; EINVAL if the transport is not a listener; EBUSY if it is already bound.
 */
int msk_set_request_callback(msk_trans_t *listener, msk_request_callback_t callback, void *arg);

/**
 * Start resolving a client's address and route, as msk_connect() does, without waiting. A host
 * name, unlike a numeric address, is still looked up within this call, which may block.
 * @return 0, and @p callback is then called exactly once; or an error of msk_connect(), and there
 * is no callback.
 */
int msk_start_connect(msk_trans_t *trans, msk_setup_callback_t callback, void *arg);

/**
 * Start msk_finalize_connect() on a client, or msk_finalize_accept() on a child, without waiting.
 * If the connection is established, @p callback is its first callback. If not, @p callback is its
 * last, after the err_callback of each posted receive, and the caller must still destroy it.
 * @return 0, and @p callback is then called exactly once; or EINVAL for a listener or the wrong
 * state, and there is no callback.
 */
int msk_start_finalize(msk_trans_t *trans, msk_setup_callback_t callback, void *arg);

/*
 * Private data is sent with a connection request, and with its acceptance or refusal. It has
 * nothing to do with the transport's private_data member. The first three values are the most bytes
 * that can be sent in each case. A foreign iWARP peer may send up to MSK_MAX_PEER_DATA.
 */
#define MSK_MAX_CONNECT_DATA 56
#define MSK_MAX_ACCEPT_DATA 196
#define MSK_MAX_REJECT_DATA 148
#define MSK_MAX_PEER_DATA 512

/**
 * Set the private data for a client's connection request, or for a child's acceptance. The data is
 * copied.
 * @return 0; EMSGSIZE if @p size is over the limit; EINVAL on a listener; EBUSY once finalizing has
 * begun.
 */
int msk_set_private_data(msk_trans_t *trans, const void *data, size_t size);

/**
 * Get the peer's private data: on a child at any time, and on a client once it has been accepted or
 * refused. The library owns the data, which is valid until the transport is destroyed. InfiniBand
 * and RoCE pad it with zeros to the limit, even if the peer sent none, so a protocol should put its
 * own length in the data.
 * @return the data, with its size in *@p size; or NULL, with *@p size 0, if there is none.
 */
const void *msk_get_private_data(msk_trans_t *trans, size_t *size);

/**
 * Refuse a child's connection request, with @p size bytes of private data. The caller must still
 * destroy the child.
 * @return 0; EMSGSIZE if @p size is over the limit; EINVAL if the transport is not a child; EBUSY
 * once finalizing has begun.
 */
int msk_reject(msk_trans_t *child, const void *data, size_t size);

/**
 * End a connection, an attempt to connect, or listening, as msk_destroy_trans() would, but return
 * at once and free nothing. The usual callbacks follow, and destroy_on_disconnect applies. The call
 * is harmless on a transport that has already ended.
 * @return 0.
 */
int msk_disconnect(msk_trans_t *trans);

/**
 * End a transport as msk_disconnect() does, but without waiting for posted sends or for the peer.
 * This also cuts short a drain that is under way. Unless an earlier reason stands, msk_get_reason()
 * then gives @p err and an escaped copy of @p sentence, which may be NULL. The call never waits for
 * a callback, and is harmless on a transport that has already ended.
 * @return 0; EINVAL if @p err is not positive.
 */
int msk_abort(msk_trans_t *trans, int err, const char *sentence);

/**
 * Create an unconnected client like @p client, which may be in any state, for connecting again. It
 * has the same attributes, options, source address, device watching and private_data member. It
 * also has the same worker, so the callbacks of the two never overlap. It has no timer, gone
 * callback or private data for its request. The caller owns it.
 * @return the client, or NULL with errno set: EINVAL if @p client is not a client, or its loop has
 * been destroyed; ENOMEM.
 */
msk_trans_t *msk_clone(msk_trans_t *client);

/**
 * Tell why the transport failed to bind or connect, or why it ended. The answer is final by the
 * time of the transport's last callback.
 * @param sentence if not NULL, gets one printable line, or "" if nothing has gone wrong. The
 * library owns the line, which is valid until the transport is destroyed.
 * @return 0 if the transport has neither failed nor ended; ECONNRESET if the peer closed or died;
 * ECANCELED if this side closed, which changes to ETIMEDOUT if the peer then does not take what was
 * sent; otherwise the errno value of the failure. On verbs, a peer that dies during a transfer may
 * also show as EREMOTEIO or ETIMEDOUT.
 */
int msk_get_reason(msk_trans_t *trans, const char **sentence);

/* References, timers and waits, for layers on top of the library. */

typedef void (*msk_trans_callback_t)(msk_trans_t *trans, void *arg);

/**
 * Take or drop a reference, which keeps the transport's memory valid, but not its connection. With
 * one, any call on a destroyed transport is safe: queries answer as before, ending it again is
 * harmless, and what would use or change it fails. Both calls are harmless on NULL.
 */
void msk_ref(msk_trans_t *trans);
void msk_unref(msk_trans_t *trans);

/**
 * Have @p callback called once, after all other callbacks, when the transport has been destroyed
 * and has no reference left. It runs on the thread that lets go last: on the worker, or within
 * msk_unref() or msk_destroy_trans(). Without references or another destroy under way, a destroy
 * that blocks returns after it. It replaces any earlier one, and may be NULL. Children and clones
 * do not inherit it.
 * @return 0; EINVAL if the transport has been destroyed.
 */
int msk_set_gone_callback(msk_trans_t *trans, msk_trans_callback_t callback, void *arg);

/**
 * Have @p callback called once, like the transport's other callbacks, after at least @p ms. This
 * replaces the transport's earlier timer; a negative @p ms only cancels that. With 0, the callback
 * is certain to run before the transport's last, unless it is replaced or cancelled. Any other
 * timer is dropped if the transport ends first. The call never waits for a callback, so one that
 * the worker has already taken up still runs. It starts the transport's threads if need be, so any
 * msk_loop_new() must come first.
 * @return 0; EINVAL if the transport has ended, or @p callback is NULL, unless this cancels; or the
 * errno value from starting the threads.
 */
int msk_set_timer(msk_trans_t *trans, int ms, msk_trans_callback_t callback, void *arg);

/**
 * Tell whether the calling thread may sleep until a callback of @p trans has run. In a callback on
 * other threads than the transport's, this first lets out the sends that were held back there.
 * @return 0; EDEADLK on a worker of the transport's threads, or with @p trans NULL in any callback;
 * ENOTSUP with msk_loop_new().
 */
int msk_check_wait(msk_trans_t *trans);

/* More operations. Ownership, order, callbacks and errors are as for msk_post_n_write(). */

#define MSK_CAP_READ 0x1 /**< reads and flushes */
/** writes with immediate data */
#define MSK_CAP_IMMEDIATE 0x2
/** fetch-and-add and compare-and-swap */
#define MSK_CAP_ATOMIC 0x4

/**
 * Tell which optional operations a connection supports; posting any other gives ENOTSUP. The bits
 * describe this side's device. All that they say of the peer is whether it serves reads.
 * @return the MSK_CAP_ bits, or 0 before the connection is established.
 */
unsigned int msk_get_capabilities(msk_trans_t *trans);

/**
 * Post a write with immediate data. After the write, one of the peer's receives completes with size
 * 0, and msk_get_imm() there gives @p value.
 */
int msk_post_write_imm(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
		       uint32_t value, ctx_callback_t callback, ctx_callback_t err_callback,
		       void *arg);

/**
 * Post a send with immediate data. It arrives as any message does, and msk_get_imm() there gives
 * @p value. Only InfiniBand and RoCE have this operation; elsewhere the result is ENOTSUP.
 */
int msk_post_send_imm(msk_trans_t *trans, msk_data_t *data, int num_sge, uint32_t value,
		      ctx_callback_t callback, ctx_callback_t err_callback, void *arg);

/**
 * Get the immediate data of the connection's latest receive. In a receive's callback, that is the
 * receive being called back, unless the callback has since waited for another.
 * @return 0; ENODATA if that receive had none.
 */
int msk_get_imm(msk_trans_t *trans, uint32_t *value);

/**
 * Post an atomic operation on the aligned 8-byte word at @p rloc, whose memory region needs
 * IBV_ACCESS_REMOTE_ATOMIC. @p data must have size 8, and gets the word's previous value in host
 * byte order.
 * @return as for any post; also EINVAL if the word is not aligned, or the size is not 8.
 */
int msk_post_fetch_add(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, uint64_t add,
		       ctx_callback_t callback, ctx_callback_t err_callback, void *arg);
int msk_post_compare_swap(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, uint64_t compare,
			  uint64_t swap, ctx_callback_t callback, ctx_callback_t err_callback,
			  void *arg);

/**
 * Post a flush, which completes once the earlier writes are visible in the peer's memory. That does
 * not make them durable. It forces the peer's device to place them by reading one byte at @p rloc,
 * whose memory region needs IBV_ACCESS_REMOTE_READ. @p data is passed to the callbacks, and only
 * its status is used.
 */
int msk_post_flush(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, ctx_callback_t callback,
		   ctx_callback_t err_callback, void *arg);

/* Running in the caller's event loop, instead of in the library's threads. */

typedef struct msk_loop msk_loop_t;

/**
 * Create a loop that does the work of the library's threads, so that none is started for @p trans,
 * for its children, or for transports created with its pd; an admin socket keeps its own. Call this
 * after choosing the provider, and before binding or connecting. The caller owns the loop.
 *
 * From then on, msk_destroy_trans() returns at once, MSK_OPT_NONBLOCK is in force, and the calls
 * that would wait give ENOTSUP. Only msk_dereg_mr() still waits, while sends from its region are
 * outstanding.
 * @return the loop, or NULL with errno set: EBUSY if the transport's threads have already been
 * started; ENODEV if the provider is verbs and there is no device.
 */
msk_loop_t *msk_loop_new(msk_trans_t *trans);

/**
 * Return a descriptor that is readable whenever msk_loop_run() has work. The loop owns it: poll it,
 * but do not read or close it.
 */
int msk_loop_fd(msk_loop_t *loop);

/**
 * Do a bounded amount of the work that is ready, including callbacks, without blocking.
 * @return 0; EBUSY if called from a callback, or while another thread runs the loop; ENOTSUP
 * in the child of a callback that has forked.
 */
int msk_loop_run(msk_loop_t *loop);

/**
 * Run the loop until its destroyed transports have finished closing, which may block as
 * msk_destroy_trans() does with threads. Then free the loop, and set *@p loop to NULL. The call is
 * harmless if *@p loop is NULL.
 * @return 0; an error of msk_loop_run(); EBUSY if one of the loop's transports has not been
 * destroyed.
 */
int msk_loop_destroy(msk_loop_t **loop);

/* Memory. */

/**
 * Register @p size bytes of the dma-buf @p fd, such as a GPU's memory, from @p offset on. Posts and
 * remote locations address them from @p iova on, which is the region's addr; it must be at the same
 * place in a page as @p offset. Unless the CPU can read the bytes at that very address, a transport
 * that sends or writes from them needs MSK_OPT_INLINE_SIZE 0. The caller keeps @p fd, and frees the
 * region with msk_dereg_mr().
 * @return the region, or NULL with errno set: as by msk_reg_mr(); EBADF; ENOTSUP on tcp, and on a
 * device that cannot use a dma-buf.
 */
struct ibv_mr *msk_reg_dmabuf(msk_trans_t *trans, int fd, uint64_t offset, size_t size,
			      uint64_t iova, int access);

typedef struct msk_pool msk_pool_t;

/**
 * Create a pool of @p count page-aligned buffers of @p size bytes, in one memory region in the
 * protection domain of @p trans. The caller owns the pool, which may outlive the transport.
 * @return the pool, or NULL with errno set as by msk_reg_mr().
 */
msk_pool_t *msk_pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access);
/**
 * The same, but the buffers are aligned to 64 bytes only, so small ones share a page. That saves
 * locked memory, most of all on a host with pages of 64 KiB.
 */
msk_pool_t *msk_pool_new_packed(msk_trans_t *trans, size_t count, uint32_t size, int access);
/**
 * Take a buffer from the pool. It is ready for posting, with size 0 and next NULL. The caller owns
 * it until msk_pool_put(). No post may receive or read past its capacity.
 * @return the buffer, or NULL with errno ENOBUFS if all the buffers are taken.
 */
msk_data_t *msk_pool_get(msk_pool_t *pool);
/**
 * Return a buffer to the pool.
 * @return 0; EINVAL if @p data is not a buffer that is currently taken from this pool.
 */
int msk_pool_put(msk_pool_t *pool, msk_data_t *data);
/**
 * Free the pool, and set *@p pool to NULL. The call is harmless if *@p pool is NULL.
 * @return 0; EBUSY if a buffer is still taken, and the pool is then left as it was.
 */
int msk_pool_destroy(msk_pool_t **pool);

/**
 * The size of a remote location in the wire format of the two functions below: raddr, rkey and
 * size, each big-endian.
 */
#define MSK_RLOC_SIZE 16
void msk_rloc_encode(const msk_rloc_t *rloc, uint8_t bytes[MSK_RLOC_SIZE]);
void msk_rloc_decode(msk_rloc_t *rloc, const uint8_t bytes[MSK_RLOC_SIZE]);

/* Errors, logging, counters and devices. */

/**
 * Tell why the calling thread's latest failed call failed. Like errno, the answer means something
 * only after a failure: a call that succeeds does not clear it. With MSK_DEBUG_EVENT it is logged
 * too, unless the failure is part of normal work, as EAGAIN is.
 * @return one printable line, or "" if no call has failed; never NULL. The library owns the line,
 * which is valid until this thread's next call to another function of the library, or its exit.
 */
const char *msk_last_error(void);

/**
 * Set what msk_last_error() gives on this thread, as printf() would write it. An argument may be
 * the previous msk_last_error(). The line is escaped and cut to size, but not logged, and errno
 * stays as it is.
 * @return @p err.
 */
int msk_set_last_error(int err, const char *format, ...)
	__attribute__((__format__(__printf__, 2, 3)));

/**
 * Receives one log @p line, which is printable, has no newline, and is valid during the call.
 * @p bit is the MSK_DEBUG_ bit that selected it.
 */
typedef void (*msk_log_callback_t)(int bit, const char *line, void *arg);

/**
 * Send the whole process's log to @p callback, or with NULL back to stderr or $VAHANA_LOG_FILE. The
 * callback may run on any thread, one call at a time. Locks are held meanwhile, so it must neither
 * call the library nor fork.
 */
void msk_set_log_callback(msk_log_callback_t callback, void *arg);

/**
 * Called for an asynchronous @p event that concerns the connection @p trans, like its other
 * callbacks. @p sentence is one printable line, which is valid during the call.
 */
typedef void (*msk_event_callback_t)(msk_trans_t *trans, enum ibv_event_type event,
				     const char *sentence, void *arg);

/**
 * Let the library read the device's asynchronous events, for a client or for a listener's children.
 * It logs them, ends at once a connection that the device has stopped, and calls @p callback unless
 * that is NULL. It takes all the events of librdmacm's context, so nothing else in the process may
 * read them. On tcp there are none. Call this before binding or connecting.
 * @return 0; EBUSY once binding or connecting has begun, and on a child.
 */
int msk_watch_device(msk_trans_t *trans, msk_event_callback_t callback, void *arg);

/**
 * A transport's counters. Later versions may add members at the end. With a shared receive queue,
 * the rq_ members describe that whole queue.
 */
struct msk_counters {
	struct msk_stats stats;
	uint64_t sq_stalls; /**< posts that found the send queue full */
	uint64_t rq_stalls; /**< posts that found the receive queue full */
	/** The fewest receives that were left posted after any message; rq_depth at first. */
	uint64_t rq_fewest;
	uint64_t fallbacks; /**< providers that a client has given up for a later one of its list */
};

/**
 * Copy a consistent snapshot of the transport's counters. Pass sizeof(*counters) as @p size; any
 * members that this version of the library lacks are zeroed.
 * @return 0; EINVAL for a NULL argument.
 */
int msk_get_counters(msk_trans_t *trans, struct msk_counters *counters, size_t size);

/** Operations of one kind that have succeeded, and the bytes that they have moved. */
struct msk_traffic {
	uint64_t operations;
	uint64_t bytes;
};

/** All but registered_bytes only ever grow. Later versions may add members at the end. */
struct msk_totals {
	/** Sends and writes include those with immediate data, and reads include flushes. */
	struct msk_traffic sends, receives, reads, writes, atomics;
	/** What peers have done to this side's memory. Only the tcp provider sees that. */
	struct msk_traffic peer_reads, peer_writes, peer_atomics;
	uint64_t errors; /**< operations that have failed, but not those that an end has flushed */
	uint64_t sq_stalls; /**< posts that found the send queue full */
	uint64_t rq_stalls; /**< posts that found the receive queue full */
	uint64_t receive_waits; /**< messages that found no receive, where the provider can tell */
	uint64_t established; /**< connections */
	uint64_t ended; /**< those of them that are over */
	uint64_t failed; /**< attempts to connect or to accept that have come to nothing */
	uint64_t refused; /**< connection requests that found a listener's backlog full */
	/** What the library has registered now: in the process, or in the transport's domain. */
	uint64_t registered_bytes;
};

/**
 * Copy the totals of a connection; of all the children that a listener has had; or, with @p trans
 * NULL, of all the connections that the process has had. The last two take time for each connection
 * of the process. @p size is as for msk_get_counters().
 * @return 0; EINVAL if @p totals is NULL.
 */
int msk_get_totals(msk_trans_t *trans, struct msk_totals *totals, size_t size);

/**
 * Serve the process's admin socket, for rstat(1) and rdump(1), in @p directory, which is made if
 * need be. NULL or "" stops that. The call overrides $VAHANA_ADMIN. The socket has a thread of its
 * own, and lasts until the process exits or the next such call.
 * @return 0; ENAMETOOLONG if the path is too long for a socket; or the errno value from making the
 * directory, the socket or the thread. After a failure there is no socket.
 */
int msk_set_admin(const char *directory);

/** A port of an RDMA device. Later versions may add members at the end. */
struct msk_port {
	const char *device;
	const char *netdev; /**< its network interface, or "" */
	const char *link_layer; /**< "InfiniBand", "RoCE" or "iWARP" */
	int number;
	enum ibv_port_state state;
	int mtu; /**< in bytes */
	unsigned int capabilities; /**< MSK_CAP_ bits */
	int max_depth; /**< the limit for sq_depth and rq_depth */
	int max_sge;
	/** Why no connection can use the port, and how to mend that; or "" if one can. */
	const char *problem;
};

/**
 * Call @p visit, on this thread, for each port of each RDMA device. @p port is valid only during
 * that call. A nonzero result from @p visit ends the walk.
 * @return 0, even if there is no device; the nonzero result of @p visit; or the errno value from a
 * device that could not be queried, after the other devices have been visited.
 */
int msk_each_port(int (*visit)(const struct msk_port *port, void *arg), void *arg);

#ifdef __cplusplus
}
#endif

#endif /* VAHANA_H */
