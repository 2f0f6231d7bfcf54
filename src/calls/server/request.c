/* SPDX-License-Identifier: MIT */
/* The calls with which the application takes a request's payload, and replies to it. */
#include <stdlib.h>

#include "server.h"

#define TAKE "take a payload"
#define REPLY "reply"

#define refuse(err, action, ...) msk_set_last_error(err, "cannot " action ": " __VA_ARGS__)

/* Return 0, or why nothing more can be moved for @request. */
static int check_wanted(struct msk_request *request, const char *action)
{
	const char *why = "the client has given the call up";
	int err = ECANCELED;

	if (likely(request->peer->channel.usable && !request->cancelled))
		return 0;
	if (!request->cancelled) {
		err = ECONNRESET;
		msk_get_reason(msk_request_trans(request), &why);
	}
	return msk_set_last_error(err, "cannot %s: %s", action, why);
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
	struct record record;
	const struct iovec *iov;
	int count;
	struct iovec copy; /* of a large payload that has no callback, for free() */
};

/* This takes no lock, since a copy may be of a gigabyte, and the worker must not wait for that. */
static int prepare(const struct msk_request *request, struct answer *answer, bool copies)
{
	size_t size;
	int err = payload_measure(answer->iov, answer->count, &size, REPLY);

	answer->record.size = size;
	if (unlikely(err))
		return err;
	if (unlikely(size > MSK_CALL_MAX_SIZE))
		return refuse(E2BIG, REPLY, "the payload has %zu bytes, and may have %d", size,
			      MSK_CALL_MAX_SIZE);
	if (unlikely(size > request->capacity))
		return refuse(EMSGSIZE, REPLY, "the payload has %zu bytes, and the client takes %u",
			      size, request->capacity);
	if (size <= MSK_CALL_INLINE || !copies)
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
	request->status = answer->record.status;
	transfer_begin(request,
		       (struct record){ .type = RECORD_OFFER, .size = answer->record.size });
	return 0;
}

static int send_answer(struct msk_request *request, struct answer *answer)
{
	int err = check_wanted(request, REPLY);

	if (unlikely(err))
		return err;
	if (answer->record.size > MSK_CALL_INLINE)
		return offer(request, answer);
	answer->record.length = answer->record.size;
	outbox_reply(request, answer->record, answer->iov);
	if (request->callback)
		request_call_back_later(request, 0);
	return 0;
}

/* The client needs a reply even to a call that it has given up, since only that frees the id. */
static COLD void send_failure(struct msk_request *request, struct record record, int err)
{
	request->callback = NULL;
	record.flag = OUTCOME_TOO_LARGE;
	outbox_reply(request, err == EMSGSIZE ? record : (struct record){ .flag = OUTCOME_FAILED },
		     NULL);
}

PUBLIC int msk_request_reply(msk_request_t *request, int status, const struct iovec *iov, int count,
			     msk_transfer_callback_t callback, void *arg)
{
	struct answer answer = { .record.status = status, .iov = iov, .count = count };
	struct channel *channel;
	int err;

	if (unlikely(!request))
		return refuse(EINVAL, REPLY, "the request is NULL");
	channel = &request->peer->channel;
	err = prepare(request, &answer, !callback);
	channel_lock(channel);
	if (unlikely(is_busy(request))) {
		err = refuse(EBUSY, REPLY, "a take is under way");
		channel_unlock(channel);
	} else {
		request->callback = callback;
		request->arg = arg;
		err = err ?: send_answer(request, &answer);
		if (unlikely(err))
			send_failure(request, answer.record, err);
		channel_flush(channel);
		channel_put_and_unlock(channel);
	}
	if (unlikely(answer.copy.iov_base))
		free(answer.copy.iov_base);
	return err;
}

PUBLIC msk_trans_t *msk_request_trans(msk_request_t *request)
{
	if (!request)
		return null_with_errno(msk_set_last_error(
			EINVAL, "cannot get the transport: the request is NULL"));
	return channel_trans(&request->peer->channel);
}
