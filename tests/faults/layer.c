/* SPDX-License-Identifier: MIT */
/* What the layer of calls asks of the system: nothing for a small call, and all else may fail. */
#include <vahana-calls.h>

#include "bystander.h"
#include "inject.h"

#define SIZE (300 * KIB)
#define ELEMENTS 6

static uint8_t request[SIZE], taken[SIZE], reply[SIZE];

static const struct iovec *in_elements(struct iovec iov[ELEMENTS], uint8_t *bytes, size_t size)
{
	for (int i = 0; i < ELEMENTS; i++)
		iov[i] = (struct iovec){ bytes + i * (size / ELEMENTS), size / ELEMENTS };
	return iov;
}

static void send_back(int err, void *arg)
{
	msk_request_reply(arg, err, &(struct iovec){ taken, SIZE }, 1, NULL, NULL);
}

static void echo(msk_request_t *call, const void *head, size_t size, void *arg)
{
	struct iovec iov[ELEMENTS];
	int err;

	if (size < SIZE) {
		msk_request_reply(call, 0, &(struct iovec){ (void *)head, size }, 1, NULL, NULL);
		return;
	}
	err = msk_request_take(call, 0, in_elements(iov, taken, SIZE), ELEMENTS, send_back, call);
	if (err)
		send_back(err, call);
}

struct ends {
	msk_endpoint_t *server, *client;
};

static int ends_open(struct ends *ends)
{
	msk_trans_attr_t attr = {
		.server = 4, .node = test_address(), .port = "0", .timeout = 2000
	};
	msk_trans_t *trans;
	char port[8];
	int err = msk_init(&trans, &attr);

	if (!err)
		err = errno_of(ends->server = msk_server_new(trans, echo, NULL));
	if (!err) {
		snprintf(port, sizeof(port), "%u", ntohs(msk_get_src_port(trans)));
		attr.server = 0;
		attr.port = port;
		err = msk_init(&trans, &attr) ?: errno_of(ends->client = msk_client_new(trans));
	}
	if (err)
		msk_destroy_trans(&trans);
	return err;
}

static void ends_close(void *arg)
{
	msk_endpoint_destroy(&((struct ends *)arg)->client);
	msk_endpoint_destroy(&((struct ends *)arg)->server);
}

/* Return 0, the call's error or the server's; or -1 if the reply is wrong. */
static int exchange(const struct ends *ends, size_t size)
{
	struct iovec out[ELEMENTS], in[ELEMENTS];
	int status, err;

	memset(request, request[0] + 1, size);
	err = msk_call(ends->client, in_elements(out, request, size), ELEMENTS,
		       in_elements(in, reply, size), ELEMENTS, -1, &status, NULL);
	return err ?: status ?: -(memcmp(request, reply, size) != 0);
}

static bool allocates(const struct call *call)
{
	return strstr(call->name, "alloc") || !strcmp(call->name, "mmap") ||
	       !strcmp(call->name, "tsearch") || !strncmp(call->name, "ibv_reg_mr", 10);
}

static int allocations(void)
{
	int count = 0;

	for (const struct call *call = all_calls; call; call = call->next)
		count += allocates(call) ? call->made : 0;
	return count;
}

TEST(a_small_call_allocates_nothing)
{
	struct ends *ends = scratch(sizeof(*ends));

	defer(ends_close, ends);
	inject_arm(NULL, 0);
	assert_ok(ends_open(ends));
	/* The tcp provider looks at a region's mapping once, when that has been used often. */
	for (int i = 0; i < 200; i++)
		assert_ok(exchange(ends, 60));
	await_rest();
	assert_true(allocations() > 0);
	inject_arm(NULL, 0);
	for (size_t i = 0; i < 200; i++)
		assert_ok(exchange(ends, i % 2 ? 60 : 4350));
	assert_int_equal(allocations(), 0);
}

/* After one call has failed, the next must work: the client and the server have to recover. */
static int use_the_layer(void)
{
	struct ends ends = { 0 };
	int err = ends_open(&ends);

	if (!err) {
		err = exchange(&ends, 60) ?: msk_endpoint_register(ends.client, reply, SIZE / 2)
					  ?: exchange(&ends, SIZE);
		if (err > 0 && exchange(&ends, SIZE))
			err = -1;
	}
	ends_close(&ends);
	return err;
}

TEST(each_allocation_of_a_client_and_a_server_fails)
{
	int objects = live_objects, stride = on_verbs() && !full_run() ? 5 : 1, ended = 0;

	inject_arm(NULL, 0);
	assert_ok(use_the_layer());
	for (struct call *call = all_calls; call; call = call->next)
		call->usual = allocates(call) ? call->made : 0;
	for (struct call *call = all_calls; call; call = call->next) {
		for (int nth = call->usual; nth > 0; nth -= stride) {
			int err;

			inject_arm(call, nth);
			err = use_the_layer();
			if ((!inject_disarm() && err) || err < 0 ||
			    !wait_for(live_objects == objects))
				fail_msg("%s, call %d: result %d, and %d objects have leaked",
					 call->name, nth, err, live_objects - objects);
			ended += err != 0;
		}
	}
	assert_true(ended > 0);
}
