/* SPDX-License-Identifier: MIT */
/* The server's data path for calls: taking the payloads of requests, and replying. */
#include "responder.h"
#include "buffers.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <vahana-calls.h>

struct responder {
	const struct test *test;
	msk_endpoint_t *server;
	uint32_t request_size, reply_size;
	bool at_once; /* the handler replies by itself, and needs no job */
	struct buffers shared; /* the memory of every payload, unless it is verified */
	atomic_uchar next_seed;
	pthread_mutex_t lock;
	struct job *spare; /* guarded by the lock */
};

/*
 * A request whose payload is moving. Jobs are made on demand, because a client may make its next
 * call before the callback of a reply has run, so the depth does not bound their number.
 */
struct job {
	struct job *next;
	struct responder *responder;
	msk_request_t *request;
	struct buffers own; /* only with --verify */
	msk_data_t payload;
};

static int register_buffers(struct responder *r, const struct buffers *buffers)
{
	int err = r->test->registered
			  ? msk_endpoint_register(r->server, buffers->memory, buffers->total)
			  : 0;

	return err == EEXIST ? 0 : tool_library_error(err);
}

static void job_free(struct job *job)
{
	buffers_fini(&job->own);
	free(job);
}

static struct job *job_new(struct responder *r)
{
	struct job *job = calloc(1, sizeof(*job));

	if (!job)
		return NULL;
	if (r->test->verify &&
	    (buffers_alloc(&job->own, r->test, 1) || register_buffers(r, &job->own))) {
		job_free(job);
		return NULL;
	}
	job->responder = r;
	job->payload = buffers_at(r->test->verify ? &job->own : &r->shared, 0);
	return job;
}

static struct job *job_get(struct responder *r)
{
	struct job *job;

	pthread_mutex_lock(&r->lock);
	job = r->spare;
	if (job)
		r->spare = job->next;
	pthread_mutex_unlock(&r->lock);
	return job ?: job_new(r);
}

static void job_put(int err, void *arg)
{
	struct job *job = arg;
	struct responder *r = job->responder;

	pthread_mutex_lock(&r->lock);
	job->next = r->spare;
	r->spare = job;
	pthread_mutex_unlock(&r->lock);
}

/* Check or fill a payload that goes one way, and return the status. The client checks an echo. */
static int verify(struct job *job)
{
	struct responder *r = job->responder;
	uint8_t seed;

	if (r->test->op == OP_CALL)
		return 0;
	if (r->test->op == OP_CALL_REQUEST) {
		seed = pattern_seed(job->payload.data[0]);
		return pattern_matches(&job->payload, seed) ? seed : -1;
	}
	seed = r->next_seed++;
	pattern_fill(&job->payload, seed);
	return seed;
}

/* No request may seem to have succeeded if it has not, so its connection ends with it. */
static void give_up(msk_request_t *request, int err)
{
	msk_abort(msk_request_trans(request), err, NULL);
	msk_request_reply(request, -1, NULL, 0, NULL, NULL);
}

static void on_taken(int err, void *arg)
{
	struct job *job = arg;
	struct responder *r = job->responder;
	struct iovec reply = { job->payload.data, r->reply_size };
	msk_transfer_callback_t done = r->reply_size > MSK_CALL_INLINE ? job_put : NULL;

	if (err)
		give_up(job->request, err);
	else
		err = msk_request_reply(job->request, r->test->verify ? verify(job) : 0, &reply, 1,
					done, job);
	if (err || !done)
		job_put(err, job);
}

static void start_job(struct responder *r, msk_request_t *request)
{
	struct job *job = job_get(r);
	struct iovec payload;
	int err;

	if (!job) {
		give_up(request, ENOMEM);
		return;
	}
	job->request = request;
	payload = (struct iovec){ job->payload.data, r->request_size };
	err = r->request_size ? msk_request_take(request, 0, &payload, 1, on_taken, job) : 0;
	if (err || !r->request_size)
		on_taken(err, job);
}

/* Registering waits for a query, because a server with no connection does not hear if it fails. */
static void answer_query(struct responder *r, msk_request_t *request)
{
	long path = tool_option(msk_request_trans(request), MSK_OPT_PATH);
	int err = register_buffers(r, &r->shared);

	msk_request_reply(request, err ? -err : (int)path, NULL, 0, NULL, NULL);
}

/* The result of a reply is ignored, because the client hears of any failure, and reports it. */
static void on_request(msk_request_t *request, const void *head, size_t size, void *arg)
{
	struct responder *r = arg;
	struct iovec reply = { size ? (void *)head : r->shared.memory, r->reply_size };

	if (size != r->request_size)
		answer_query(r, request);
	else if (r->at_once)
		msk_request_reply(request, 0, &reply, 1, NULL, NULL);
	else
		start_job(r, request);
}

int responder_open(struct responder **responder, msk_trans_t *listener, const struct test *test)
{
	struct responder *r = malloc(sizeof(*r));
	int err;

	if (!r)
		return tool_perror(ENOMEM, "cannot prepare the test");
	*r = (struct responder){
		.test = test,
		.request_size = test_request_size(test),
		.reply_size = test_reply_size(test),
		.at_once = test->size <= MSK_CALL_INLINE && (!test->verify || test->op == OP_CALL),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	err = buffers_alloc(&r->shared, test, 1);
	if (!err) {
		r->server = msk_server_new(listener, on_request, r);
		err = r->server ? 0 : tool_library_error(errno);
	}
	if (err)
		responder_close(r);
	else
		*responder = r;
	return err;
}

/* Once the server is destroyed, every callback has run, and so every job is spare. */
void responder_close(struct responder *r)
{
	struct job *job;

	msk_endpoint_destroy(&r->server);
	while ((job = r->spare)) {
		r->spare = job->next;
		job_free(job);
	}
	buffers_fini(&r->shared);
	free(r);
}
