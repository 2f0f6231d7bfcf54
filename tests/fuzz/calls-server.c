/* SPDX-License-Identifier: MIT */
/*
 * A libFuzzer target for a server of calls. An input is what its clients send, and how its handler
 * takes, replies and holds. Each reply is filled with its connection's tag.
 */
#include "calls/script.h"

#define MOST_HELD 64

struct held {
	msk_request_t *request; /* NULL if this place is free */
	size_t size;
	uint8_t tag;
	bool taking;
};

struct transfer {
	struct memory_block block;
	struct held *held; /* for a take */
	size_t near; /* how many of its bytes came with the call */
};

static struct held requests[MOST_HELD];

static void serve(struct held *held);

static void transfer_free(struct transfer *transfer)
{
	block_free(&transfer->block);
	free(transfer);
}

static struct transfer *transfer_new(size_t size, uint8_t value)
{
	struct transfer *transfer = calloc(1, sizeof(*transfer));

	block_init(&transfer->block, size, value);
	return transfer;
}

/* A second callback finds the transfer freed. Only data records bring bytes other than the tag. */
static void on_transferred(int err, void *arg)
{
	struct transfer *transfer = arg;
	struct held *held = transfer->held;

	check(!err || err == ECANCELED || err == ECONNRESET);
	if (held && !err && !world.iwarp)
		check(is_all(transfer->block.bytes + transfer->near,
			     transfer->block.size - transfer->near, held->tag));
	transfer_free(transfer);
	if (!held)
		return;
	held->taking = false;
	serve(held);
}

static void take(struct held *held)
{
	size_t offset = draw_size(), size = draw_size();
	struct transfer *transfer;
	int err;

	if (offset <= held->size)
		size = min(size, held->size - offset);
	transfer = transfer_new(size, 0);
	transfer->held = held;
	transfer->near = offset < HEAD_BYTES ? min(size, HEAD_BYTES - offset) : 0;
	err = msk_request_take(held->request, offset, transfer->block.iov, transfer->block.count,
			       on_transferred, transfer);
	check((err == EBUSY) == held->taking);
	if (err)
		transfer_free(transfer);
	else
		held->taking = true;
}

static void reply(struct held *held, bool with_callback)
{
	struct transfer *transfer = transfer_new(draw_size(), held->tag);
	int err = msk_request_reply(held->request, 7, transfer->block.iov, transfer->block.count,
				    with_callback ? on_transferred : NULL, transfer);

	check((err == EBUSY) == held->taking);
	if (err != EBUSY)
		held->request = NULL;
	if (err || !with_callback)
		transfer_free(transfer);
}

static void serve(struct held *held)
{
	unsigned int choice = draw(1) % 8;

	if (choice == 1 || choice == 2)
		take(held);
	else if (choice >= 3 && choice <= 6)
		reply(held, choice & 1);
	else if (choice == 7)
		msk_abort(msk_request_trans(held->request), ECONNABORTED, NULL);
}

static void handle(msk_request_t *request, const void *head, size_t size, void *arg)
{
	struct fake *fake = fake_of(msk_request_trans(request));

	check(size <= LARGEST_PAYLOAD && fake->reason != EPROTO);
	for (struct held *held = requests; held < requests + MOST_HELD; held++) {
		if (held->request)
			continue;
		*held = (struct held){ request, size, fake->tag };
		serve(held);
		return;
	}
	msk_request_reply(request, 0, NULL, 0, NULL, NULL);
}

static msk_endpoint_t *begin(int rq_depth)
{
	return msk_server_new(&fake_new(1, rq_depth)->trans, handle, NULL);
}

static void connect_client(struct fake *fake)
{
	struct fake *listener = world.fakes[0], *child;

	if (fake && fake->on_setup) {
		fake_finish_step(fake, 0);
		return;
	}
	if (!endpoint || listener->finished || world.fakes[4])
		return;
	child = fake_new(MSK_SERVER_CHILD, listener->trans.rq_depth);
	child->trans.state = MSK_CONNECT_REQUEST;
	draw_greeting(child, (struct hello){ 1 });
	listener->on_request(&listener->trans, &child->trans, listener->request_arg);
}

static struct rec likely_rec(struct fake *fake, uint8_t body[GRANT_BYTES])
{
	unsigned int choice = draw(1), id = choice % 32 % fake->trans.rq_depth;
	const struct id_watch *call = &fake->watch.ids[id];
	uint32_t size = draw_size();

	if (!call->calls)
		return call_rec(id, size, draw_size());
	if (!call->left || choice / 32 == 7)
		return (struct rec){ CANCEL, 0, id };
	size = min(size, call->left);
	if (world.iwarp && !call->offered)
		return (struct rec){ DATA, 0, id, min(size, HEAD_BYTES) };
	/* What is left differs for each grant of a transfer, so no two of them look alike. */
	return grant_rec(id, (struct place){ (uint64_t)call->left << 32, id, size }, body);
}

static void act(void)
{
	unsigned int choice = draw(1);

	if (choice == 0xff && endpoint)
		msk_server_drain(endpoint, 0);
	else if (requests[choice % MOST_HELD].request)
		serve(&requests[choice % MOST_HELD]);
}

static void end(void)
{
	for (struct held *held = requests; held < requests + MOST_HELD; held++) {
		if (held->request)
			check(msk_request_reply(held->request, 0, NULL, 0, NULL, NULL) != EBUSY);
		held->request = NULL;
	}
}

const struct role role = { IBV_ACCESS_LOCAL_WRITE, begin, connect_client, likely_rec, act, end };
