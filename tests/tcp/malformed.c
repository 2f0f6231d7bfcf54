/* SPDX-License-Identifier: MIT */
/* Peers that break the protocol. Each must lose its own connection, and harm nobody else. */

#include "raw.h"

#define REGION 4096
#define ACCESS (ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC)

static const struct mpa_frame request = { .revision = 1, .crc = true };
static const uint8_t junk[REGION] = { 0xee, 0xee, 0xee, 0xee, 0xee, 0xee, 0xee, 0xee };

/* The bystander shares the listener, its worker and its regions. */
struct scene {
	struct pair bystander;
	struct raw *raw;
	struct op *region;
	msk_rloc_t rloc;
};

static struct scene scene_with(const msk_trans_attr_t *attr)
{
	struct scene s = { .bystander = pair_on(listen_with(attr), NULL) };

	s.raw = raw_client(s.bystander.listener, &request);
	s.region = ops_with_access(s.raw->end, 1, REGION, ACCESS);
	op_fill(s.region, 1);
	s.rloc = op_rloc(s.region);
	if (!s.raw->end->shared)
		assert_ok(post_recv(ops_new(s.raw->end, 1, 16)));
	return s;
}

static struct scene scene_new(void)
{
	return scene_with(NULL);
}

static void assert_ended(struct scene *s, int reason)
{
	eventually(s->raw->end->disconnects);
	assert_int_equal(msk_get_reason(s->raw->end->t, NULL), reason);
	assert_true(op_holds(s->region, REGION, 1));
	assert_works(s->bystander.server, s->bystander.client);
	assert_false(s->bystander.server->disconnects);
}

static void assert_terminated(struct scene *s, enum fault fault, int reason)
{
	assert_int_equal(raw_terminate_code(s->raw), fault);
	assert_ended(s, reason);
}

static void send_atomic(struct raw *raw, msk_rloc_t target)
{
	const struct atomic_request add = { .stag = target.rkey,
					    .offset = target.raddr,
					    .value = 1 };
	uint8_t bytes[ATOMIC_REQUEST_SIZE];

	atomic_request_encode(bytes, &add);
	raw_frame(
		raw,
		(struct segment){ RDMAP_ATOMIC_REQUEST, true, sizeof(bytes), { ++raw->reads }, 0 },
		bytes);
}

/* Have a write, a read and an atomic operation each go to where @spoil says. */
static void assert_out_of_reach(msk_rloc_t (*spoil)(struct scene *s), enum fault write,
				enum fault read)
{
	for (int op = 0; op < 3; op++) {
		struct scene s = scene_new();
		msk_rloc_t to = spoil(&s);

		to.size = 8;
		if (op == 0)
			raw_frame(s.raw,
				  (struct segment){ RDMAP_WRITE, true, 8, { to.rkey }, to.raddr },
				  junk);
		else
			(op == 1 ? raw_read_request : send_atomic)(s.raw, to);
		assert_terminated(&s, op ? read : write, EACCES);
	}
}

static msk_rloc_t unknown_key(struct scene *s)
{
	return (msk_rloc_t){ s->rloc.raddr, 0, 0 };
}

static msk_rloc_t foreign_key(struct scene *s)
{
	return op_rloc(ops_with_access(s->bystander.client, 1, 8, ACCESS));
}

static msk_rloc_t stale_key(struct scene *s)
{
	assert_ok(ops_dereg(s->region));
	return s->rloc;
}

static msk_rloc_t closed_region(struct scene *s)
{
	return op_rloc(ops_with_access(s->raw->end, 1, 8, IBV_ACCESS_LOCAL_WRITE));
}

static msk_rloc_t before_the_start(struct scene *s)
{
	return (msk_rloc_t){ s->rloc.raddr - 8, s->rloc.rkey, 0 };
}

/* The region has one byte more than its buffer. */
static msk_rloc_t across_the_end(struct scene *s)
{
	return (msk_rloc_t){ s->rloc.raddr + REGION, s->rloc.rkey, 0 };
}

static msk_rloc_t wrapping(struct scene *s)
{
	return (msk_rloc_t){ UINT64_MAX - 7, s->rloc.rkey, 0 };
}

TEST(keys_that_are_unknown_foreign_or_stale)
{
	assert_out_of_reach(unknown_key, FAULT_KEY, FAULT_READ_KEY);
	assert_out_of_reach(foreign_key, FAULT_KEY, FAULT_READ_KEY);
	assert_out_of_reach(stale_key, FAULT_KEY, FAULT_READ_KEY);
	assert_out_of_reach(closed_region, FAULT_ACCESS, FAULT_ACCESS);
}

TEST(offsets_out_of_bounds)
{
	assert_out_of_reach(before_the_start, FAULT_BOUNDS, FAULT_READ_BOUNDS);
	assert_out_of_reach(across_the_end, FAULT_BOUNDS, FAULT_READ_BOUNDS);
	assert_out_of_reach(wrapping, FAULT_BOUNDS, FAULT_READ_BOUNDS);
}

TEST(a_read_of_four_gigabytes_and_a_crooked_atomic)
{
	struct scene s = scene_new();

	raw_read_request(s.raw, (msk_rloc_t){ s.rloc.raddr, s.rloc.rkey, UINT32_MAX });
	assert_terminated(&s, FAULT_READ_BOUNDS, EACCES);
	s = scene_new();
	send_atomic(s.raw, (msk_rloc_t){ s.rloc.raddr + 1, s.rloc.rkey, 8 });
	assert_terminated(&s, FAULT_STREAM, EPROTO);
}

TEST(frames_that_are_out_of_place)
{
	static const struct {
		struct segment seg;
		enum fault fault;
	} table[] = {
		{ { RDMAP_SEND, true, 4, { 2 }, 0 }, FAULT_SEQUENCE },
		{ { RDMAP_SEND, true, 4, { 0 }, 0 }, FAULT_SEQUENCE },
		{ { RDMAP_SEND, true, 4, { 1 }, UINT32_MAX - 1 }, FAULT_OFFSET },
		{ { RDMAP_SEND, true, 17, { 1 }, 0 }, FAULT_TOO_LONG },
		{ { RDMAP_SEND_INVALIDATE, true, 4, { 1 }, 0 }, FAULT_INVALIDATE },
		{ { RDMAP_SEND_SOLICITED_INVALIDATE, true, 4, { 1 }, 0 }, FAULT_INVALIDATE },
		{ { 15, true, 4, { 1 }, 0 }, FAULT_OPCODE },
		{ { RDMAP_READ_REQUEST, true, READ_REQUEST_SIZE - 1, { 1 }, 0 }, FAULT_STREAM },
		{ { RDMAP_READ_REQUEST, false, READ_REQUEST_SIZE, { 1 }, 0 }, FAULT_STREAM },
		{ { RDMAP_READ_REQUEST, true, READ_REQUEST_SIZE, { 5 }, 0 }, FAULT_SEQUENCE },
		{ { RDMAP_TERMINATE, true, 1000, { 1 }, 0 }, FAULT_STREAM },
		{ { RDMAP_IMMEDIATE, true, IMMEDIATE_SIZE + 1, { 1 }, 0 }, FAULT_STREAM },
		{ { RDMAP_ATOMIC_REQUEST, true, ATOMIC_REQUEST_SIZE, { 1 }, 0 }, FAULT_STREAM },
		/* Answers that nobody asked for. */
		{ { RDMAP_READ_RESPONSE, true, 8, { 1 }, 0 }, FAULT_OPCODE },
		{ { RDMAP_ATOMIC_RESPONSE, true, ATOMIC_RESPONSE_SIZE, { 1 }, 0 }, FAULT_OPCODE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		struct scene s = scene_new();

		raw_frame(s.raw, table[i].seg, junk);
		assert_terminated(&s, table[i].fault,
				  table[i].fault == FAULT_TOO_LONG ? EMSGSIZE : EPROTO);
	}
}

TEST(frames_with_one_byte_spoilt)
{
	static const struct {
		int at, flip;
		enum fault fault;
	} table[] = {
		{ 1, 0x14, FAULT_STREAM }, /* a length shorter than the header */
		{ 2, 0x03, FAULT_UNTAGGED_VERSION },
		{ 2, 0x80, FAULT_OPCODE }, /* a Send that is tagged */
		{ 3, 0xc0, FAULT_RDMAP_VERSION },
		{ 11, 0x01, FAULT_QUEUE },
		{ 20, 0x01, FAULT_CRC },
		{ 27, 0x01, FAULT_CRC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		struct scene s = scene_new();
		uint8_t frame[32];
		size_t size = frame_encode(
			frame, &(struct segment){ RDMAP_SEND, true, 4, { 1 }, 0 }, junk, true);
		size_t covered;

		frame[table[i].at] ^= table[i].flip;
		/* The CRC is checked first, so a header is only judged if its sum is right. */
		covered = frame_size(frame) - CRC_SIZE;
		if (table[i].fault != FAULT_CRC)
			put_crc(frame + covered, crc32c(0, frame, covered));
		raw_bytes(s.raw, frame, size);
		assert_terminated(&s, table[i].fault, EPROTO);
		assert_int_equal(s.raw->end->t->stats.rx_pkt, 0);
	}
}

TEST(answers_that_do_not_fit_the_read)
{
	static const struct {
		struct segment seg;
		enum fault fault;
	} table[] = {
		{ { RDMAP_READ_RESPONSE, true, 9, { 1 }, 0 }, FAULT_BOUNDS },
		{ { RDMAP_READ_RESPONSE, true, 7, { 1 }, 0 }, FAULT_BOUNDS },
		{ { RDMAP_READ_RESPONSE, true, 8, { 1 }, 4 }, FAULT_BOUNDS },
		{ { RDMAP_READ_RESPONSE, true, 8, { 2 }, 0 }, FAULT_KEY },
		{ { RDMAP_ATOMIC_RESPONSE, true, ATOMIC_RESPONSE_SIZE, { 1 }, 0 }, FAULT_OPCODE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		struct scene s = scene_new();

		s.region->d.size = 8;
		raw_message(s.raw, junk, 1);
		assert_ok(post_read(s.region, s.region));
		assert_int_equal(raw_next(s.raw).opcode, RDMAP_READ_REQUEST);
		raw_frame(s.raw, table[i].seg, junk);
		assert_terminated(&s, table[i].fault,
				  table[i].fault == FAULT_OPCODE ? EPROTO : EACCES);
		assert_true(s.region->failed);
	}
}

TEST(more_reads_than_agreed_and_none_taken)
{
	struct scene s = scene_new();
	msk_rloc_t large = op_rloc(ops_new(s.raw->end, 1, 16 * MIB));

	for (int i = 0; i < 300; i++)
		raw_read_request(s.raw, large);
	assert_ended(&s, EPROTO);
}

TEST(a_flood_that_finds_no_receive_takes_bounded_memory)
{
	struct scene s = scene_new();
	size_t heap = heap_in_use();
	uint8_t frame[MAX_HEADER_SIZE + 16];
	bool full = false;

	for (uint32_t msn = 1; !full && msn < 10000000; msn++) {
		size_t size = frame_encode(
			frame, &(struct segment){ RDMAP_SEND, true, 4, { msn }, 0 }, junk, true);

		full = send(s.raw->fd, frame, size, MSG_DONTWAIT) != (ssize_t)size;
	}
	assert_true(full);
	assert_works(s.bystander.client, s.bystander.server);
	assert_true(heap_in_use() < heap + 256 * KIB);
}

/* Slowly enough that it would take far longer than the timeout. */
static void drip(struct raw *raw, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size && send(raw->fd, bytes + i, 1, MSG_NOSIGNAL) == 1; i++) {
		await_rest();
		pass_time(FAR_OFF_MS / 4);
	}
}

static void assert_hung_up(struct raw *raw)
{
	char byte;
	ssize_t got = recv(raw->fd, &byte, 1, 0);

	if (got < 0)
		assert_int_equal(errno, ECONNRESET);
	else
		assert_int_equal(got, 0);
}

/* The library must wait for more as long as the timeout lasts, and no longer. */
static void assert_hung_up_at_the_timeout(struct raw *raw)
{
	await_rest();
	pass_time(FAR_OFF_MS / 2);
	assert_true(raw_is_quiet(raw));
	pass_time(FAR_OFF_MS / 2);
	assert_hung_up(raw);
}

TEST(handshakes_that_are_wrong_half_or_slow)
{
	struct pair bystander =
		pair_on(listen_with(&(msk_trans_attr_t){ .timeout = FAR_OFF_MS }), NULL);
	static const uint8_t spoilt[][2] = {
		{ 0, 'X' }, { 9, 'p' }, { 17, 0 }, { 17, 3 }, { 18, 3 }
	};
	uint8_t bytes[MPA_MAX_SIZE];
	struct raw *raw;

	for (size_t i = 0; i < ARRAY_SIZE(spoilt); i++) {
		mpa_encode(bytes, &request);
		bytes[spoilt[i][0]] = spoilt[i][1];
		raw = raw_dial(bystander.listener);
		raw_bytes(raw, bytes, MPA_HEADER_SIZE);
		assert_hung_up(raw);
	}
	mpa_encode(bytes, &request);
	assert_hung_up_at_the_timeout(raw_dial(bystander.listener));
	raw = raw_dial(bystander.listener);
	raw_bytes(raw, bytes, MPA_HEADER_SIZE / 2);
	assert_hung_up_at_the_timeout(raw);
	raw = raw_dial(bystander.listener);
	drip(raw, bytes, MPA_HEADER_SIZE);
	assert_hung_up(raw);
	assert_fails(msk_accept_one_wait(bystander.listener->t, 1), ETIMEDOUT);
	assert_works(bystander.client, bystander.server);
}

TEST(a_message_that_drips_cannot_keep_a_shared_buffer)
{
	struct scene s = scene_with(
		&(msk_trans_attr_t){ .timeout = FAR_OFF_MS, .use_srq = 1, .rq_depth = 1 });
	struct op *in = ops_new(s.bystander.server, 1, 1000);
	uint8_t frame[1100];
	size_t size = frame_encode(frame, &(struct segment){ RDMAP_SEND, true, 200, { 1 }, 0 },
				   junk, true);

	assert_ok(post_recv(in));
	raw_bytes(s.raw, frame, MAX_HEADER_SIZE);
	drip(s.raw, frame + MAX_HEADER_SIZE, size - MAX_HEADER_SIZE);
	assert_ended(&s, ETIMEDOUT);
	assert_ok(post_send(ops_new(s.bystander.client, 1, 8)));
	eventually(in->ok);
	assert_true(in->via == s.bystander.server->t && !in->failed);
}
