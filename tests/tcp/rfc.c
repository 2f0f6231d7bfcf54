/* SPDX-License-Identifier: MIT */
/* What the RFCs demand and a peer of our own would forgive: frame sizes, CRCs and Terminates. */
#include "raw.h"

#define MSS 1400
#define LONG_MESSAGE 100000

static const struct mpa_frame foreign = { .revision = 2, .enhanced = true, .ird = 8, .ord = 8 };
static const struct mpa_frame with_crc = { .revision = 1, .crc = true };

/* Read frames until @count messages have ended, and return the size of the largest. */
static size_t largest_frame(struct raw *raw, int count)
{
	size_t largest = 0;

	while (count) {
		struct segment seg = raw_next(raw);

		largest = max(largest, header_size(seg.opcode) + seg.size + padding_size(seg.size) +
					       CRC_SIZE);
		count -= seg.last;
	}
	return largest;
}

static size_t largest_frame_of_each_kind(struct raw *raw)
{
	struct op *out = ops_new(raw->end, 2, LONG_MESSAGE);

	raw_read_request(raw, op_rloc(out));
	assert_ok(post_send(&out[0]));
	assert_ok(post_write(&out[1], out));
	return largest_frame(raw, 3);
}

/* TCP's options take up to 40 bytes of each segment. */
static void assert_frames_fit(struct raw *raw)
{
	assert_in_range(largest_frame_of_each_kind(raw), MSS - 40, MSS);
}

TEST(frames_fit_the_mss_of_a_foreign_peer)
{
	struct raw *raw;

	raw_next_mss = MSS;
	raw = raw_client(listen_with(NULL), &foreign);
	assert_false(raw->peer.extended);
	assert_frames_fit(raw);
	raw_next_mss = MSS;
	assert_frames_fit(raw_client(listen_with(NULL), &with_crc));
	raw_next_mss = MSS;
	raw = raw_server(&foreign);
	assert_ok(job_result(raw->finalizing));
	assert_true(raw->peer.extended);
	assert_frames_fit(raw);
}

TEST(frames_are_longer_where_both_ends_agree)
{
	struct mpa_frame own = foreign;
	struct raw *raw;

	own.extended = true;
	raw_next_mss = MSS;
	raw = raw_client(listen_with(NULL), &own);
	assert_true(raw->peer.extended);
	assert_true(largest_frame_of_each_kind(raw) > MAX_PAYLOAD);
}

TEST(a_server_that_sends_the_flags_back_has_agreed_to_nothing)
{
	uint8_t request[MPA_MAX_SIZE], reply[MPA_MAX_SIZE];
	struct mpa_frame frame;

	mpa_encode(request, &(struct mpa_frame){ .revision = 1, .extended = true });
	mpa_encode(reply, &(struct mpa_frame){ .revision = 1, .reply = true });
	reply[MPA_KEY_SIZE] = request[MPA_KEY_SIZE];
	mpa_decode(reply, &frame);
	assert_false(frame.extended);
}

static void assert_damage_writes_nothing(uint32_t size, size_t damaged_byte)
{
	struct raw *raw = raw_client(listen_with(NULL), &with_crc);
	struct op *region = ops_new(raw->end, 1, LONG_MESSAGE);
	uint8_t *frame = scratch(MAX_FRAME_SIZE);
	msk_rloc_t to = op_rloc(region);
	struct segment write = { RDMAP_WRITE, true, size, { to.rkey }, to.raddr + 1 };
	size_t total = frame_encode(frame, &write, scratch(size), true);

	op_fill(region, 1);
	frame[damaged_byte] ^= 1;
	raw_bytes(raw, frame, total);
	assert_int_equal(raw_terminate_code(raw), FAULT_CRC);
	eventually(raw->end->disconnects);
	assert_true(op_holds(region, LONG_MESSAGE, 1));
}

TEST(a_damaged_frame_writes_nothing)
{
	/* The header ends with the address. */
	assert_damage_writes_nothing(8, TAGGED_HEADER_SIZE - 1);
	assert_damage_writes_nothing(60000, TAGGED_HEADER_SIZE - 1);
	assert_damage_writes_nothing(60000, 50000);
}

/* The race is the point: a program may change its region while a peer reads or writes it. */
static __attribute__((no_sanitize("thread"))) int scribble(void *arg)
{
	const struct op *op = arg;
	volatile uint8_t *bytes = op->d.data;

	for (size_t i = 0; op->context; i += 4099)
		bytes[i % op->d.max_size]++;
	return 0;
}

static __attribute__((no_sanitize("thread"))) void stop_scribbling(struct op *op)
{
	*(void *volatile *)&op->context = NULL;
}

TEST(crc_allows_memory_that_changes_meanwhile)
{
	struct pair p = pair_with_option(MSK_OPT_CRC, 1);
	struct op *far = ops_new(p.server, 1, MIB), *near = ops_new(p.client, 1, MIB);
	msk_rloc_t rloc = op_rloc(far);
	struct job *scribbling;
	int err = 0;

	far->context = far;
	scribbling = job_start(scribble, far);
	for (int i = 0; i < 50 && !err; i++)
		err = msk_wait_write(p.client->t, &near->d, &rloc)
			      ?: msk_wait_read(p.client->t, &near->d, &rloc);
	stop_scribbling(far);
	job_result(scribbling);
	assert_ok(err);
}

/* Three reads are out, and then comes a Terminate that quotes @quoted. */
static void assert_blamed(const struct segment *quoted, int culprit)
{
	struct raw *raw = raw_client(listen_with(NULL), &foreign);
	struct op *reads = ops_new(raw->end, 3, 8);
	uint8_t header[MAX_HEADER_SIZE], bytes[MAX_TERMINATE_SIZE];
	size_t size;

	raw_frame(raw, (struct segment){ .opcode = RDMAP_WRITE, .last = true }, NULL);
	for (int i = 0; i < 3; i++) {
		assert_ok(post_read(&reads[i], reads));
		assert_int_equal(raw_next(raw).opcode, RDMAP_READ_REQUEST);
	}
	if (quoted)
		segment_encode(header, quoted);
	size = terminate_encode(bytes, FAULT_ACCESS, quoted ? header : NULL, NULL);
	raw_frame(raw, (struct segment){ RDMAP_TERMINATE, true, (uint32_t)size, { 1 }, 0 }, bytes);
	eventually(raw->end->disconnects);
	for (int i = 0; i < 3; i++)
		assert_int_equal(reads[i].d.status,
				 i == culprit ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR);
}

TEST(a_terminate_is_blamed_on_the_request_that_it_quotes)
{
	struct segment read = { RDMAP_READ_REQUEST, true, READ_REQUEST_SIZE, { 0 }, 0 };

	for (int i = 0; i < 4; i++) {
		read.msn = (uint32_t)i + 1;
		assert_blamed(&read, i);
	}
	assert_blamed(&(struct segment){ RDMAP_WRITE, true, 8, { 1 }, 0 }, -1);
	assert_blamed(NULL, -1);
}

TEST(a_read_that_comes_with_the_peers_fin_is_answered)
{
	struct raw *raw = raw_client(listen_with(NULL), &foreign);
	size_t total = 0;

	raw_read_request(raw, op_rloc(ops_new(raw->end, 1, 16 * MIB)));
	assert_ok(shutdown(raw->fd, SHUT_WR));
	while (total < 16 * MIB)
		total += raw_next(raw).size;
	eventually(raw->end->disconnects);
}

TEST(time_in_a_callback_does_not_count_against_a_message)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .timeout = FAR_OFF_MS });
	struct pair other = pair_on(listener, NULL);
	struct raw *raw = raw_client(listener, &foreign);
	struct op *in = ops_new(raw->end, 1, 8);
	struct gate *gate;

	assert_ok(post_recv(in));
	raw_frame(raw, (struct segment){ RDMAP_SEND, false, 4, { 1 }, 0 }, "half");
	await_rest();
	gate = block_worker(other.client, other.server);
	clock_skip(3 * FAR_OFF_MS);
	open_gate(gate);
	await_rest();
	raw_frame(raw, (struct segment){ RDMAP_SEND, true, 4, { 1 }, 4 }, "more");
	eventually(in->ok);
}
