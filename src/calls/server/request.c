/* SPDX-License-Identifier: MIT */
/* The calls with which the application takes a request's payload, and replies to it. */
#include <stdlib.h>

#include "server.h"

#define TAKE "take a payload"
#define REPLY "reply"

#define refuse(err, action, ...) msk_set_last_error(err, "cannot " action ": " __VA_ARGS__)

static bool is_wanted(const struct msk_request *request)
{
	return request->peer->channel.usable && !request->cancelled;
}

/* Return 0, or why nothing more can be moved for @request. */
static int check_wanted(struct msk_request *request, const char *action)
{
	const char *why = "the client has given the call up";
	int err = ECANCELED;

	if (is_wanted(request))
		return 0;
	if (!request->cancelled) {
		err = ECONNRESET;
		msk_get_reason(msk_request_trans(request), &why);
	}
	return msk_set_last_error(err, "cannot %s: %s", action,
				  *why ? why : "the server is being destroyed");
}

static bool is_busy(const struct msk_request *request)
{
	return request->state != REQUEST_HELD || request->callback;
}

/* The bytes that have come with the call are not fetched again. */
static void take(struct msk_request *request, uint32_t offset, uint32_t size)
{
	uint32_t near = offset < MSK_CALL_INLINE ? min(size, MSK_CALL_INLINE - offset) : 0;
	struct peer *peer = request->peer;

	request->cursor = payload_start(&request->payload);
	if (near)
		cursor_scatter(&request->cursor, request->head + offset, near);
	if (near == size) {
		request_call_back_later(request, 0);
		return;
	}
	transfer_begin(request,
		       (struct record){ .type = RECORD_FETCH,
					.flag = peer->reads ? FETCH_BY_GRANTS : FETCH_BY_DATA,
					.size = size - near,
					.offset = offset + near });
	channel_flush(&peer->channel);
}

static int check_take(struct msk_request *request, size_t offset, size_t size)
{
	if (is_busy(request))
		return refuse(EBUSY, TAKE, "another take is under way");
	if (offset > request->size || size > request->size - offset)
		return refuse(ERANGE, TAKE, "it has %u bytes, and %zu are wanted from %zu on",
			      request->size, size, offset);
	return check_wanted(request, TAKE);
}

PUBLIC int msk_request_take(msk_request_t *request, size_t offset, const struct iovec *iov,
			    int count, msk_transfer_callback_t callback, void *arg)
{
	struct channel *channel;
	size_t size;
	int err;

	if (!request || !callback)
		return refuse(EINVAL, TAKE, "the %s is NULL", request ? "callback" : "request");
	channel = &request->peer->channel;
	channel_lock(channel);
	err = payload_measure(iov, count, &size, TAKE) ?: check_take(request, offset, size);
	if (!err && !payload_keep(&request->payload, iov, count))
		err = refuse(ENOMEM, TAKE, "out of memory");
	if (!err) {
		request->callback = callback;
		request->arg = arg;
		take(request, offset, size);
	}
	channel_unlock(channel);
	return err;
}

/* What the application replies with. */
struct answer {
	int status;
	const struct iovec *iov;
	int count;
	size_t size;
	msk_transfer_callback_t callback;
	void *arg;
	struct iovec copy; /* of a large payload that has no callback, for free() */
};

/* This takes no lock, since a copy may be of a gigabyte, and the worker must not wait for that. */
static int prepare(const struct msk_request *request, struct answer *answer)
{
	int err = payload_measure(answer->iov, answer->count, &answer->size, REPLY);
	size_t size = answer->size;

	if (err)
		return err;
	if (size > MSK_CALL_MAX_SIZE)
		return refuse(E2BIG, REPLY, "the payload has %zu bytes, and may have %d", size,
			      MSK_CALL_MAX_SIZE);
	if (size > request->capacity)
		return refuse(EMSGSIZE, REPLY, "the payload has %zu bytes, and the client takes %u",
			      size, request->capacity);
	if (size <= MSK_CALL_INLINE || answer->callback)
		return 0;
	answer->copy = (struct iovec){ malloc(size), size };
	if (!answer->copy.iov_base)
		return refuse(ENOMEM, REPLY, "out of memory");
	cursor_gather(&(struct cursor){ answer->iov, 0 }, answer->copy.iov_base, size);
	answer->iov = &answer->copy;
	answer->count = 1;
	return 0;
}

static int offer(struct msk_request *request, struct answer *answer)
{
	if (!payload_keep(&request->payload, answer->iov, answer->count))
		return refuse(ENOMEM, REPLY, "out of memory");
	request->cursor = payload_start(&request->payload);
	request->copy = answer->copy.iov_base;
	answer->copy.iov_base = NULL;
	request->status = answer->status;
	transfer_begin(request, (struct record){ .type = RECORD_OFFER, .size = answer->size });
	return 0;
}

static int send_answer(struct msk_request *request, struct answer *answer)
{
	struct record record = { .length = answer->size,
				 .size = answer->size,
				 .status = answer->status };
	int err = check_wanted(request, REPLY);

	if (err)
		return err;
	request->callback = answer->callback;
	request->arg = answer->arg;
	if (answer->size > MSK_CALL_INLINE)
		return offer(request, answer);
	outbox_add_reply(request, record, answer->iov);
	request_call_back_later(request, 0);
	return 0;
}

/* The client needs a reply even to a call that it has given up, since only that frees the id. */
static void send_failure(struct msk_request *request, const struct answer *answer, int err)
{
	struct record too_large = { .flag = OUTCOME_TOO_LARGE,
				    .size = answer->size,
				    .status = answer->status };

	request->callback = NULL;
	outbox_add_reply(request,
			 err == EMSGSIZE ? too_large : (struct record){ .flag = OUTCOME_FAILED },
			 NULL);
}

static NOINLINE int reply_in_general(struct msk_request *request, struct answer *answer)
{
	struct channel *channel = &request->peer->channel;
	int err = prepare(request, answer);

	channel_lock(channel);
	if (is_busy(request)) {
		err = refuse(EBUSY, REPLY, "a take is under way");
		channel_unlock(channel);
	} else {
		err = err ?: send_answer(request, answer);
		if (err)
			send_failure(request, answer, err);
		channel_flush(channel);
		channel_put_and_unlock(channel);
	}
	free(answer->copy.iov_base);
	return err;
}

/*
 * The fast path puts a small reply straight into a message. Returns false if it has done
 * nothing.
 */
static bool reply_at_once(struct msk_request *request, int status, const struct iovec *iov,
			  uint32_t size, msk_transfer_callback_t callback, void *arg)
{
	struct channel *channel = &request->peer->channel;
	uint8_t *body = NULL;

	channel_lock(channel);
	if (likely(!is_busy(request) && is_wanted(request) && list_empty(&request->peer->outbox)))
		body = channel_append(channel, &(struct record){ .type = RECORD_REPLY,
								 .id = request->id,
								 .length = size,
								 .size = size,
								 .status = status });
	if (unlikely(!body)) {
		channel_unlock(channel);
		return false;
	}
	cursor_gather(&(struct cursor){ iov, 0 }, body, size);
	channel_flush(channel);
	request->state = REQUEST_FREE;
	if (callback) {
		request->callback = callback;
		request->arg = arg;
		request_call_back_later(request, 0);
	}
	channel_put_and_unlock(channel);
	return true;
}

PUBLIC int msk_request_reply(msk_request_t *request, int status, const struct iovec *iov, int count,
			     msk_transfer_callback_t callback, void *arg)
{
	size_t size;

	if (unlikely(!request))
		return refuse(EINVAL, REPLY, "the request is NULL");
	if (!payload_measure(iov, count, &size, REPLY) &&
	    size <= min(request->capacity, MSK_CALL_INLINE) &&
	    reply_at_once(request, status, iov, size, callback, arg))
		return 0;
	return reply_in_general(request, &(struct answer){ .status = status,
							   .iov = iov,
							   .count = count,
							   .callback = callback,
							   .arg = arg });
}

PUBLIC msk_trans_t *msk_request_trans(msk_request_t *request)
{
	if (!request)
		return null_with_errno(msk_set_last_error(
			EINVAL, "cannot get the transport: the request is NULL"));
	return channel_trans(&request->peer->channel);
}
