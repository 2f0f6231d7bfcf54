/* SPDX-License-Identifier: MIT */
/* The client's data path for calls: making them on one connection, and timing them. */
#include "caller.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vahana-calls.h>

/* A blocking call gets this long, and a millisecond more for each KiB of its payload. */
#define PATIENCE_MS 20000

/* One call in flight. Replies come in any order, so each one starts the next call in its place. */
struct call {
	struct load *load;
	struct iovec request, reply;
	uint8_t seed;
	double started;
};

struct caller {
	msk_endpoint_t *client;
	struct iovec query;
	atomic_int error; /* of the first call that has failed; it is set after the sentence */
	char sentence[256];
	struct call calls[];
};

static void note_failure(struct load *load, int err)
{
	struct caller *caller = load->caller;

	load->run->stop = true;
	if (caller->error)
		return;
	snprintf(caller->sentence, sizeof(caller->sentence), "%s", msk_last_error());
	caller->error = err;
}

int caller_check(const struct load *load)
{
	int err = load->caller->error;

	return err ? tool_error(err, "a call failed during the test: %s", load->caller->sentence)
		   : 0;
}

static void prepare_to_verify(struct call *call)
{
	msk_data_t request = { .data = call->request.iov_base, .size = call->request.iov_len };

	memset(call->reply.iov_base, 0, call->reply.iov_len);
	call->seed = (uint8_t)call->load->posted;
	pattern_fill(&request, call->seed);
}

static bool intact(const struct call *call, int status, size_t size)
{
	const struct test *test = call->load->run->test;
	msk_data_t reply = { .data = call->reply.iov_base,
			     .size = size,
			     .max_size = call->reply.iov_len };

	if (test->op == OP_CALL_REQUEST && test->size)
		return status == call->seed;
	return pattern_matches(&reply, test->op == OP_CALL ? call->seed : status);
}

static inline void begin(struct call *call)
{
	struct load *load = call->load;

	if (load->run->test->verify)
		prepare_to_verify(call);
	load->posted++;
	if (load->times)
		call->started = tool_now();
}

static inline void end(struct call *call, int err, int status, size_t size)
{
	struct load *load = call->load;

	load_note_time(load, call->started);
	if (err)
		note_failure(load, err);
	else if (load->run->test->verify && !intact(call, status, size))
		load->corrupt = true;
	load->completed++;
}

/* Each reply proves that its request has arrived, so a run needs no verdict at its end. */
static void finish_if_idle(struct load *load)
{
	if (load->completed != load->posted)
		return;
	load->confirmed = true;
	run_note_finished(load->run);
}

static void on_reply(int err, int status, size_t size, void *arg);

static bool start_call(struct call *call)
{
	int err;

	begin(call);
	err = msk_call_start(call->load->caller->client, &call->request, 1, &call->reply, 1, -1,
			     on_reply, call, NULL);
	if (err)
		end(call, err, 0, 0);
	return !err;
}

static void on_reply(int err, int status, size_t size, void *arg)
{
	struct call *call = arg;

	end(call, err, status, size);
	if (!load_may_post(call->load) || !start_call(call))
		finish_if_idle(call->load);
}

static void on_start(int err, int status, size_t size, void *arg)
{
	struct load *load = arg;
	uint32_t started = 0;

	if (err)
		note_failure(load, err);
	else
		do
			start_call(&load->caller->calls[started++]);
		while (started < load->run->test->depth && load_may_post(load));
	finish_if_idle(load);
}

/* The first calls come from the callback of a query, so that the counters need no lock. */
void caller_start(struct load *load)
{
	struct caller *caller = load->caller;
	int err = msk_call_start(caller->client, &caller->query, 1, NULL, 0, -1, on_start, load,
				 NULL);

	if (err)
		on_start(err, 0, 0, load);
}

/* Nothing can cancel a blocking call, so it needs a deadline in case the server has gone. */
static int call_and_wait(const struct load *load, const struct iovec *request,
			 const struct iovec *reply, int *status, size_t *size)
{
	int timeout_ms = PATIENCE_MS + (int)(load->run->test->size >> 10);

	return msk_call(load->caller->client, request, 1, reply, reply ? 1 : 0, timeout_ms, status,
			size);
}

void *caller_thread(void *arg)
{
	struct load *load = arg;
	struct call *call = load->caller->calls;

	do {
		size_t size;
		int err, status;

		begin(call);
		err = call_and_wait(load, &call->request, &call->reply, &status, &size);
		end(call, err, status, size);
	} while (load_may_post(load));
	finish_if_idle(load);
	return NULL;
}

int caller_query(const struct load *load, long *path)
{
	int status, err = call_and_wait(load, &load->caller->query, NULL, &status, NULL);

	if (err)
		return tool_library_error(err);
	*path = status;
	return status < 0 ? tool_perror(-(long)status & 0xff ?: EPROTO,
					"the server cannot run this test")
			  : 0;
}

static int prepare_calls(struct load *load)
{
	const struct test *test = load->run->test;
	struct buffers *buffers = &load->buffers;
	int err = buffers_alloc(buffers, test, 2 * test->depth);

	if (err)
		return err;
	for (uint32_t i = 0; i < test->depth; i++)
		load->caller->calls[i] = (struct call){
			.load = load,
			.request = { buffers_at(buffers, 2 * i).data, test_request_size(test) },
			.reply = { buffers_at(buffers, 2 * i + 1).data, test_reply_size(test) },
		};
	if (!test->registered)
		return 0;
	return tool_library_error(
		msk_endpoint_register(load->caller->client, buffers->memory, buffers->total));
}

/* The query comes first, because only a client that has connected hears if registering fails. */
int caller_open(struct load *load, bool idle)
{
	const struct test *test = load->run->test;
	struct caller *caller =
		calloc(1, sizeof(*caller) + (idle ? 0 : test->depth) * sizeof(struct call));
	static char any_byte;
	long path;
	int err;

	if (!caller)
		return tool_perror(ENOMEM, "cannot prepare a connection");
	caller->query = (struct iovec){ &any_byte, test_query_size(test) };
	caller->client = msk_client_new(load->trans);
	if (!caller->client) {
		err = tool_library_error(errno);
		free(caller);
		return err;
	}
	load->caller = caller;
	err = caller_query(load, &path);
	return err || idle ? err : prepare_calls(load);
}

void caller_close(struct load *load)
{
	msk_endpoint_destroy(&load->caller->client);
	free(load->caller);
}
