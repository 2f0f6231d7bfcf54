/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Calls: requests and replies of any size, on top of <vahana.h>. The layer sees to credits,
 * registration, the choice between a message and RDMA, deadlines, reconnecting and draining.
 *
 * An endpoint is a server or a client. A call is what a client makes, and a request is the same
 * thing as its server sees it. A payload is given as an array of struct iovec: the array is copied,
 * and the memory that it describes need not be registered.
 *
 * Results and errors follow <mooshika.h>. Every function may be called from any thread, and from
 * callbacks; none is a cancellation point. Callbacks run on workers, with no lock held, and never
 * from within the function that was given them. If one gets an error, msk_last_error() says why.
 *
 * An endpoint owns the transport that it is given, and its connections' disconnect_callback,
 * destroy_on_disconnect and private_data. The application may still query them, and set the gone
 * callback of the one that it gave; but it must not end that one, post on any, or set a timer.
 */
#ifndef VAHANA_CALLS_H
#define VAHANA_CALLS_H

#include <sys/uio.h>
#include <vahana.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A payload of up to this many bytes travels in a message: 4 KiB, and room for a header. */
#define MSK_CALL_INLINE 4352
/** The most bytes, and the most elements, in a payload. */
#define MSK_CALL_MAX_SIZE (1 << 30)
#define MSK_CALL_MAX_IOV 1024

typedef struct msk_endpoint msk_endpoint_t;
/** A call as its server sees it. A connection request, as in msk_request_callback_t, is not one. */
typedef struct msk_request msk_request_t;

/* Clients. */

/**
 * Make a client of the server that @p trans names, which is a client from msk_init() that has not
 * begun to connect. It lends its attributes, options, threads or loop to each connection that is
 * made. The client connects in the background, and does so again whenever a call needs it.
 * @return the client, which now owns @p trans; or NULL with errno set, and the caller keeps
 * @p trans: EINVAL if it is no such transport, or has an sq_depth below 16 or an rq_depth below 4.
 */
msk_endpoint_t *msk_client_new(msk_trans_t *trans);

/**
 * Ends a call. If @p err is 0, @p status is the server's, and @p size bytes of reply have been
 * placed; if not, the reply's memory may hold anything. A call that the server's handler has not
 * seen, and never will, gets:
 * - EAGAIN if its deadline came before it could be sent, or the server was draining;
 * - ECANCELED if it was cancelled, or the client destroyed, before it was sent;
 * - EPROTONOSUPPORT if the server does not speak this protocol.
 *
 * A call that may have run gets:
 * - ETIMEDOUT at its deadline;
 * - EINPROGRESS if it was cancelled, or the client destroyed;
 * - ECONNRESET if the connection ended;
 * - EMSGSIZE if the reply did not fit, with the server's @p status and the reply's @p size;
 * - EREMOTEIO if the server could not send its reply.
 */
typedef void (*msk_reply_callback_t)(int err, int status, size_t size, void *arg);

/**
 * Start a call that sends @p request, and places the reply in @p reply. It is sent at most once.
 * The library owns the memory of both until it calls @p callback, exactly once, and never touches
 * it afterwards. The callbacks of one client run one at a time.
 *
 * While 1024 calls are pending this sleeps, as a post does on a full queue. Any callback, a loop of
 * msk_loop_new() and a transport with MSK_OPT_NONBLOCK go on up to 4096 instead.
 * @param timeout_ms the time until the call's deadline, or -1 for none.
 * @param id if not NULL, gets the call's number for msk_call_cancel(), which is never 0.
 * @return 0; or an error, and then nothing is sent and there is no callback: EAGAIN if too many
 * calls are pending, or @p timeout_ms is 0; ECANCELED if the client is being destroyed; E2BIG for
 * more than MSK_CALL_MAX_SIZE bytes of request; EINVAL; ENOMEM.
 */
int msk_call_start(msk_endpoint_t *client, const struct iovec *request, int request_count,
		   const struct iovec *reply, int reply_count, int timeout_ms,
		   msk_reply_callback_t callback, void *arg, uint64_t *id);

/**
 * Make a call and wait for its end. @p status and @p size may be NULL.
 * @return an error of msk_call_start(), or what its callback would get; EDEADLK in a callback of
 * the client's own threads; ENOTSUP with msk_loop_new().
 */
int msk_call(msk_endpoint_t *client, const struct iovec *request, int request_count,
	     const struct iovec *reply, int reply_count, int timeout_ms, int *status, size_t *size);

/**
 * End a call early. Its callback follows, and the connection and the other calls go on.
 * @return 0; ENOENT if the call has ended already, though its callback may be yet to come.
 */
int msk_call_cancel(msk_endpoint_t *client, uint64_t id);

/** Return 0 if a call that gave @p err is sure not to have run, so that it is safe to repeat. */
int msk_call_may_have_run(int err);

/* Servers. */

/**
 * Gets each request, whose payload has @p size bytes. The first of them, up to MSK_CALL_INLINE, are
 * at @p head, which is aligned for any type and valid until the reply. The rest have not left the
 * client yet; see msk_request_take().
 *
 * Every request must get one msk_request_reply(), now or later, from any thread, in any order. The
 * requests of one connection come one at a time, and in the order of their calls.
 */
typedef void (*msk_handler_t)(msk_request_t *request, const void *head, size_t size, void *arg);

/**
 * Bind @p listener, which comes from msk_init(), and serve calls on it. Its rq_depth, up to 1024,
 * is how many requests each client may have unanswered.
 * @return the server, which now owns @p listener; or NULL with errno set, and the caller keeps
 * @p listener, to destroy: an error of msk_bind_server(); EINVAL if it is no listener, or has an
 * sq_depth below 16, an rq_depth below 4, or use_srq.
 */
msk_endpoint_t *msk_server_new(msk_trans_t *listener, msk_handler_t handler, void *arg);

/**
 * Says that the library is done with the memory of a take or a reply. @p err is 0; ECANCELED if the
 * client has given the call up; or ECONNRESET if the connection has ended. A reply's 0 does not
 * prove that the client has got it.
 */
typedef void (*msk_transfer_callback_t)(int err, void *arg);

/**
 * Fill @p iov with the request's payload, from @p offset on. A request may take any ranges, one
 * after the other, or none.
 * @return 0, and @p callback is then called exactly once; ECANCELED or ECONNRESET as for that;
 * ERANGE if the payload ends before @p iov is full; EBUSY until the callback of an earlier take has
 * begun; EINVAL; ENOMEM.
 */
int msk_request_take(msk_request_t *request, size_t offset, const struct iovec *iov, int count,
		     msk_transfer_callback_t callback, void *arg);

/**
 * Answer a request with @p status and the payload @p iov. The library owns the payload's memory
 * until it calls @p callback. If that is NULL, it copies the payload before it returns.
 * @return 0, and @p callback is then called exactly once; or an error, and there is no callback:
 * one of those that it could get; EMSGSIZE, which the call gets too, if the payload does not fit
 * the client's memory; E2BIG, EINVAL or ENOMEM, and the call then gets EREMOTEIO; EBUSY until the
 * callback of a take has begun. After any result but EBUSY, @p request is gone.
 */
int msk_request_reply(msk_request_t *request, int status, const struct iovec *iov, int count,
		      msk_transfer_callback_t callback, void *arg);

/**
 * Return the connection on which @p request came, which is valid until the reply. It is there for
 * its addresses, options and counters, and for msk_abort().
 */
msk_trans_t *msk_request_trans(msk_request_t *request);

/**
 * Stop listening, tell the clients to go, and wait until every request has been answered and every
 * client has gone. Calls that cross that news are refused unseen. @p timeout_ms is -1 for no limit.
 * A callback, and a loop of msk_loop_new(), do not wait: they ask again later.
 * @return 0 if the server has drained; ETIMEDOUT if it has yet to; EINVAL for a client.
 */
int msk_server_drain(msk_endpoint_t *server, int timeout_ms);

/* Both. */

/**
 * Register memory, so that the large payloads in it move with no copy. On a client, this lets the
 * server read and write all of it; a server gives its clients no access. A call whose registered
 * memory is being read or written ends only when that piece is done, even after its deadline.
 * @return 0; EEXIST if it overlaps registered memory; or an error of msk_reg_mr(). A device that is
 * first used later may refuse the memory too, and its payloads are then copied.
 */
int msk_endpoint_register(msk_endpoint_t *endpoint, void *addr, size_t size);

/**
 * Undo the registration that begins at @p addr. Destroying the endpoint undoes all of them.
 * @return 0; ENOENT if there is none; EBUSY if a payload is moving in it.
 */
int msk_endpoint_unregister(msk_endpoint_t *endpoint, void *addr);

/**
 * End all connections and calls at once, free the endpoint and its transport, and set *@p endpoint
 * to NULL. Requests that are unanswered stay valid, and still need their replies, which give
 * ECONNRESET. The call returns after the last callback; from any callback, or with msk_loop_new(),
 * it returns at once and they follow. The transport's gone callback comes after them all. The call
 * is harmless if *@p endpoint is NULL.
 */
void msk_endpoint_destroy(msk_endpoint_t **endpoint);

#ifdef __cplusplus
}
#endif

#endif /* VAHANA_CALLS_H */
