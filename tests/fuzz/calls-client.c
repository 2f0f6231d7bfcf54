/* SPDX-License-Identifier: MIT */
/*
 * A libFuzzer target for a client of calls. An input is what its server sends, and which calls the
 * application starts and cancels meanwhile.
 */
#include "calls/script.h"

#define MOST_PENDING 24

struct pending {
	struct memory_block request, reply;
	uint64_t id;
	struct pending **place;
};

static struct pending *calls[MOST_PENDING];

static void act(void);

static void pending_free(struct pending *call)
{
	*call->place = NULL;
	block_free(&call->request);
	block_free(&call->reply);
	free(call);
}

/* A second callback finds the call freed. */
static void on_reply(int err, int status, size_t size, void *arg)
{
	struct pending *call = arg;

	check(msk_call_may_have_run(err) || err == EAGAIN || err == ECANCELED ||
	      err == EPROTONOSUPPORT);
	check(err || size <= call->reply.size);
	pending_free(call);
	if (draw(1) % 4 == 3)
		act();
}

static void start(struct pending **place)
{
	struct pending *call = *place = calloc(1, sizeof(*call));
	int timeout_ms = draw(1) * 8 ?: -1;

	call->place = place;
	block_init(&call->request, draw_size(), 'q');
	block_init(&call->reply, draw_size(), 0);
	if (msk_call_start(endpoint, call->request.iov, call->request.count, call->reply.iov,
			   call->reply.count, timeout_ms, on_reply, call, &call->id))
		pending_free(call);
}

static void act(void)
{
	struct pending **place = &calls[draw(1) % MOST_PENDING];

	if (endpoint && *place)
		msk_call_cancel(endpoint, (*place)->id);
	else if (endpoint)
		start(place);
}

static msk_endpoint_t *begin(int rq_depth)
{
	return msk_client_new(&fake_new(MSK_CLIENT, rq_depth)->trans);
}

static void answer_request(struct fake *fake)
{
	unsigned int choice = draw(1);

	if (!fake)
		return;
	if (fake->trans.state == MSK_INIT)
		fake_finish_step(fake, 0);
	if (!fake->on_setup || fake->reason)
		return;
	draw_greeting(fake, (struct hello){ 1, choice % 4, .window = choice & 4 ? 2 : 20 });
	fake_finish_step(fake, choice & 8 ? ECONNREFUSED : 0);
}

static struct rec likely_rec(struct fake *fake, uint8_t body[GRANT_BYTES])
{
	unsigned int choice = draw(1), id = choice % 32, kind = choice / 32;
	const struct id_watch *call = &fake->watch.ids[id];
	uint32_t size = draw_size(), offset;

	if (kind == 7)
		return (struct rec){ GO_AWAY };
	if (kind == 6)
		return (struct rec){ REPLY, size % 4, id };
	if (kind == 5 || call->offered) {
		size = call->offered ? 0 : min(size, min(call->capacity, HEAD_BYTES));
		return (struct rec){ REPLY, ANSWERED, id, size, call->offered ?: size };
	}
	if (kind >= 3)
		return (struct rec){ OFFER, 0, id, 0, min(size, call->capacity) };
	offset = draw_size();
	offset = min(offset, call->size);
	return (struct rec){ FETCH, kind & 1, id, 0, min(size, call->size - offset), offset };
}

const struct role role = { IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
				   IBV_ACCESS_REMOTE_WRITE,
			   begin, answer_request, likely_rec, act };
