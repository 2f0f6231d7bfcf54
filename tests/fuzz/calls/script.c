/* SPDX-License-Identifier: MIT */
#include "../../../src/base/clock.h"
#include "script.h"

enum step {
	CONNECT,
	ACT,
	SEND_LIKELY,
	ADD_LIKELY,
	ADD_ANY,
	SEND_DRAFT,
	SEND_BYTES,
	COMPLETE_ONE,
	COMPLETE_ALL,
	PASS_TIME,
	CHOOSE,
	MISHAP,
	STEPS
};

/* With this bit in a step, timers and ends wait, as they do behind a busy worker. */
#define HURRIED 0x80

msk_endpoint_t *endpoint;
static const uint8_t *input, *input_end;
static unsigned int chosen, live_blocks;

uint32_t draw(int bytes)
{
	uint32_t value = 0;

	while (bytes--)
		value = value << 8 | (input < input_end ? *input++ : 0);
	return value;
}

uint32_t draw_size(void)
{
	static const uint32_t edges[] = {
		0, 100, 4094, HEAD_BYTES - 2, 9000, 32766, 70000, 270000
	};
	unsigned int choice = draw(1);

	if (choice == 0xff)
		return LARGEST_GRANT + 9000;
	return edges[choice % ARRAY_SIZE(edges)] + choice / ARRAY_SIZE(edges) % 4;
}

static const uint8_t *draw_bytes(size_t *size)
{
	*size = min(*size, (size_t)(input_end - input));
	input += *size;
	return input - *size;
}

void draw_greeting(struct fake *fake, struct hello hello)
{
	uint8_t usual[GREETING_BYTES];
	size_t size = draw(1);
	const uint8_t *bytes;

	if (size % 4 < 3) {
		hello.receives = size % 4 ? 4 : DEPTH;
		fake_greet(fake, usual, put_hello(usual, hello));
		return;
	}
	size = draw(1);
	bytes = draw_bytes(&size);
	fake_greet(fake, bytes, size);
}

void block_init(struct memory_block *block, size_t size, uint8_t value)
{
	unsigned int choice = draw(1);
	size_t at = 0;

	*block = (struct memory_block){ memset(malloc(size), value, size), size };
	block->count = 1 + choice / 4 % MOST_ELEMENTS;
	for (int i = 0; i < block->count; i++) {
		size_t length = i == block->count - 1 ? size - at : draw_size();

		block->iov[i] = (struct iovec){ block->bytes + at, min(length, size - at) };
		at += block->iov[i].iov_len;
	}
	if (choice & 1 && endpoint)
		block->registered = !msk_endpoint_register(endpoint, block->bytes,
							   choice & 2 ? size / 2 : size);
	live_blocks++;
}

void block_free(struct memory_block *block)
{
	if (block->registered && endpoint)
		check(!msk_endpoint_unregister(endpoint, block->bytes));
	free(block->bytes);
	live_blocks--;
}

static void add_rec(struct fake *fake, struct rec rec)
{
	if (RECORD_BYTES + rec.length > sizeof(fake->draft) - fake->draft_size)
		return;
	fake->draft_size = put_rec(fake->draft + fake->draft_size, rec) - fake->draft;
}

static struct rec any_rec(void)
{
	struct rec rec = { 0 };
	size_t length;

	rec.type = draw(1);
	rec.flag = draw(1);
	rec.id = draw(2);
	rec.size = draw(4);
	rec.argument = draw(4);
	length = draw(1);
	rec.body = draw_bytes(&length);
	rec.length = length;
	return rec;
}

/* Random fields seldom get past the first check, so this spoils a good record in one place. */
static struct rec bent(struct rec rec)
{
	unsigned int choice = draw(1);
	uint32_t change = choice & 4 ? draw(4) : draw_size();

	if (choice % 4 == 0)
		rec.flag = choice / 4;
	else if (choice % 4 == 1)
		rec.size += change;
	else if (choice % 4 == 2)
		rec.argument += change;
	else
		rec = (struct rec){
			rec.type, rec.flag, rec.id, choice / 4, rec.size, rec.argument
		};
	return rec;
}

static void send_draft(struct fake *fake)
{
	unsigned int choice = draw(1), grants = fake->trans.server ? 0 : fake->watch.grant_count;
	size_t size = HEADER_BYTES + fake->draft_size;
	uint8_t bytes[MESSAGE_BYTES];

	put_header(bytes, choice & 1 ? 0 : fake->watch.unreturned, min(grants, choice / 2));
	memcpy(bytes + HEADER_BYTES, fake->draft, fake->draft_size);
	fake->draft_size = 0;
	fake_deliver(fake, bytes, size);
}

static void send_bytes(struct fake *fake)
{
	size_t size = draw(1);
	const uint8_t *bytes = draw_bytes(&size);

	fake_deliver(fake, bytes, size);
}

static void step_on_connection(enum step step, struct fake *fake)
{
	uint8_t body[GRANT_BYTES];

	if (step == SEND_LIKELY || step == ADD_LIKELY)
		add_rec(fake, role.likely_rec(fake, body));
	if (step == ADD_ANY)
		add_rec(fake, draw(1) & 1 ? any_rec() : bent(role.likely_rec(fake, body)));
	if (step == SEND_LIKELY || step == SEND_DRAFT)
		send_draft(fake);
	if (step == SEND_BYTES)
		send_bytes(fake);
	if (step == COMPLETE_ONE)
		fake_complete(fake, true);
	for (int i = 0; step == COMPLETE_ALL && i < 4 * DEPTH; i++)
		fake_complete(fake, true);
}

static void mishap(struct fake *fake)
{
	unsigned int choice = draw(1);

	if (choice % 4 == 0)
		world.fail_in = choice / 4;
	else if (choice % 4 == 1)
		msk_endpoint_destroy(&endpoint);
	else if (fake && choice % 4 == 2)
		msk_abort(&fake->trans, ECONNRESET, NULL);
	else if (fake)
		fake_complete(fake, false);
}

/* The first transport is the endpoint's own, which no peer can reach. */
static void take_step(enum step step)
{
	struct fake *fake = world.fakes[1 + chosen];

	if (step == CONNECT)
		role.connect(fake);
	else if (step == ACT)
		role.act();
	else if (step == PASS_TIME)
		world.now += draw(1) * 4 * MSEC;
	else if (step == CHOOSE)
		chosen = draw(1) % 4;
	else if (step == MISHAP)
		mishap(fake);
	else if (fake && fake->established)
		step_on_connection(step, fake);
}

static void finish(void)
{
	msk_endpoint_destroy(&endpoint);
	world_settle();
	if (role.end)
		role.end();
	world_settle();
	/* A block that is left stands for a callback that never came. */
	check(!live_blocks && !world.regions);
	for (int i = 0; i < MOST_FAKES; i++)
		check(!world.fakes[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	unsigned int scene;

	input = data;
	input_end = data + size;
	scene = draw(1);
	chosen = 0;
	world = (struct world){ .now = SEC, .iwarp = scene & 1, .allowed_access = role.access };
	endpoint = role.begin(scene & 2 ? 4 : 20);
	check(endpoint);
	world_settle();
	while (input < input_end) {
		unsigned int step = draw(1);

		take_step(step % HURRIED % STEPS);
		if (!(step & HURRIED))
			world_settle();
		for (int i = 0; i < MOST_FAKES; i++)
			if (world.fakes[i])
				touch_grants(world.fakes[i]);
	}
	finish();
	return 0;
}
