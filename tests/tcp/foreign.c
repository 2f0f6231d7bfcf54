/* SPDX-License-Identifier: MIT */
/* The tcp provider with the kinds of iWARP peer that it never meets in itself. */
#include <poll.h>

#include "raw.h"

static const struct mpa_frame revision_1 = { .revision = 1 };
static const struct mpa_frame plain = { .revision = 2, .enhanced = true, .ird = 2, .ord = 2 };

static void assert_server_waits_its_turn(const struct mpa_frame *request)
{
	struct raw *raw = raw_client(listen_with(NULL), request);
	struct op *in = ops_new(raw->end, 1, 8), *out = ops_new(raw->end, 1, 8);

	assert_true(raw->peer.revision == request->revision && !raw->peer.peer_to_peer);
	assert_int_equal(raw->peer.enhanced, request->enhanced);
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	assert_true(raw_is_quiet(raw));
	raw_message(raw, "hi", 2);
	assert_int_equal(raw_next(raw).opcode, RDMAP_SEND);
	eventually(in->ok && out->ok);
	assert_memory_equal(in->d.data, "hi", 2);
}

TEST(revision_1_client)
{
	assert_server_waits_its_turn(&revision_1);
}

TEST(client_without_peer_to_peer)
{
	assert_server_waits_its_turn(&plain);
}

TEST(markers_are_refused)
{
	struct raw *raw = raw_dial(listen_with(NULL));

	raw_send_mpa(raw, &(struct mpa_frame){ .revision = 1, .markers = true });
	raw_read_mpa(raw, true);
	assert_true(raw->peer.reject && !raw->peer.markers);
}

/* raw_next() checks each CRC. */
TEST(crc_when_the_peer_asks)
{
	struct raw *raw =
		raw_client(listen_with(NULL), &(struct mpa_frame){ .revision = 1, .crc = true });
	struct op *in = ops_new(raw->end, 1, 50001), *out = ops_new(raw->end, 1, 100001);
	size_t total = 0;

	assert_true(raw->peer.crc);
	op_fill(out, 1);
	assert_ok(post_recv(in));
	raw_message(raw, out->d.data, 50001);
	assert_ok(post_send(out));
	raw_read_request(raw, op_rloc(out));
	while (total < 2 * (size_t)100001)
		total += raw_next(raw).size;
	eventually(in->ok);
	assert_true(op_holds(in, 50001, 1));
}

TEST(frames_split_at_every_byte)
{
	struct raw *raw =
		raw_client(listen_with(NULL), &(struct mpa_frame){ .revision = 1, .crc = true });
	struct op *in = ops_new(raw->end, 2, 16);

	post_all(post_recv, in, 2);
	raw->trickle = true;
	raw_frame(raw, (struct segment){ .opcode = RDMAP_SEND, .msn = 1, .size = 3 }, "abc");
	raw_frame(raw, (struct segment){ .opcode = RDMAP_WRITE, .last = true }, NULL);
	raw_frame(raw, (struct segment){ RDMAP_SEND, true, 2, { 1 }, 3 }, "de");
	raw_frame(raw, (struct segment){ RDMAP_SEND_SOLICITED, true, 0, { 2 }, 0 }, NULL);
	eventually(count_ok(in, 2) == 2);
	assert_true(in[0].d.size == 5 && in[1].d.size == 0);
	assert_memory_equal(in[0].d.data, "abcde", 5);
}

TEST(client_whose_rtr_is_a_read)
{
	struct mpa_frame request = plain;
	struct raw *raw;

	request.peer_to_peer = true;
	request.rtr = RTR_READ | RTR_SEND;
	raw = raw_client(listen_with(NULL), &request);
	assert_int_equal(raw->peer.rtr, RTR_READ);
	assert_true(raw->peer.ird == 128 && raw->peer.ord == request.ird);
	raw_read_request(raw, (msk_rloc_t){ 0 });
	assert_int_equal(raw_next(raw).opcode, RDMAP_READ_RESPONSE);
}

TEST(server_whose_rtr_is_a_read)
{
	struct mpa_frame reply = plain;
	struct segment seg;
	struct raw *raw;
	struct op *local;

	reply.peer_to_peer = true;
	reply.rtr = RTR_READ;
	reply.ird = 1;
	raw = raw_server(&reply);
	assert_ok(job_result(raw->finalizing));
	local = ops_new(raw->end, 1, 3);
	assert_ok(post_read(local, local));

	/* With a depth of 1, the real read must wait for the answer to the empty one. */
	seg = raw_next(raw);
	assert_true(seg.opcode == RDMAP_READ_REQUEST && seg.msn == 1 && raw_is_quiet(raw));
	raw_respond(raw, NULL, 0);
	assert_int_equal(raw_next(raw).msn, 2);
	raw_respond(raw, "xyz", 3);
	eventually(local->ok);
	assert_memory_equal(local->d.data, "xyz", 3);
}

TEST(server_that_serves_no_reads)
{
	struct raw *raw = raw_server(&(struct mpa_frame){ .revision = 2, .enhanced = true });
	struct op *local;

	assert_ok(job_result(raw->finalizing));
	local = ops_new(raw->end, 1, 3);
	assert_int_equal(post_read(local, local), ENOTSUP);
}

TEST(a_read_depth_of_0_still_allows_an_opening_read)
{
	struct end *listener = listen_with(NULL);
	struct mpa_frame request = plain;
	struct raw *raw;

	assert_ok(msk_set_option(listener->t, MSK_OPT_READ_DEPTH, 0));
	request.peer_to_peer = true;
	request.rtr = RTR_WRITE | RTR_READ;
	raw = raw_client(listener, &request);
	assert_true(raw->peer.rtr == RTR_WRITE && !raw->peer.ird && !raw->peer.ord);
	request.rtr = RTR_READ;
	raw = raw_client(listener, &request);
	assert_true(raw->peer.rtr == RTR_READ && raw->peer.ird == 1 && !raw->peer.ord);
	raw_read_request(raw, (msk_rloc_t){ 0 });
	assert_int_equal(raw_next(raw).opcode, RDMAP_READ_RESPONSE);
}

TEST(servers_that_cannot_be_served)
{
	const struct mpa_frame send_rtr = {
		.revision = 2, .enhanced = true, .peer_to_peer = true, .rtr = RTR_SEND
	};
	const struct mpa_frame greedy = { .revision = 2, .enhanced = true, .ord = 1000 };
	struct raw *raw = raw_server(&send_rtr);

	assert_int_equal(job_result(raw->finalizing), EPROTO);
	assert_int_equal(raw_terminate_code(raw), FAULT_NO_RTR);
	raw = raw_server(&greedy);
	assert_int_equal(job_result(raw->finalizing), EPROTO);
	assert_int_equal(raw_terminate_code(raw), FAULT_READ_DEPTH);
	raw = raw_server(&(struct mpa_frame){ .revision = 1, .markers = true });
	assert_int_equal(job_result(raw->finalizing), EPROTONOSUPPORT);
	raw = raw_server(&(struct mpa_frame){ .revision = 9 });
	assert_int_equal(job_result(raw->finalizing), EPROTO);
}

TEST(a_peers_reads_do_not_hold_up_a_destroy)
{
	struct raw *raw = raw_client(listen_with(NULL), &plain);
	struct op *local = ops_new(raw->end, 1, 8);
	struct job *destroying;

	raw_read_request(raw, (msk_rloc_t){ 0 });
	assert_ok(post_read(local, local));
	destroying = destroy_in_background(raw->end);
	for (int i = 0; i < 100 && !destroying->done; i++) {
		raw_read_request(raw, (msk_rloc_t){ 0 });
		await_rest();
		pass_time(DEFAULT_LINGER_MS / 10);
		await_rest();
	}
	assert_true(destroying->done && local->failed);
}

/* Such a peer cannot say that it wants no more, and no FIN passes its closed window. */
TEST(a_peer_that_reads_nothing_is_reset_minutes_after_a_close)
{
	struct raw *raw = raw_client(listen_with(NULL), &plain);
	struct op *out = ops_new(raw->end, 1, 600 * KIB);

	raw_read_request(raw, (msk_rloc_t){ 0 });
	assert_ok(msk_wait_send(raw->end->t, &out->d));
	job_result_after_linger(destroy_in_background(raw->end));
	pass_time(60000);
	assert_false(socket_shows(raw->fd, POLLHUP));
	pass_time(120000);
	eventually(socket_shows(raw->fd, POLLHUP));
}

TEST(crc_when_this_side_asks)
{
	struct end *listener = listen_with(NULL);
	struct raw *raw;

	assert_ok(msk_set_option(listener->t, MSK_OPT_CRC, 1));
	raw = raw_client(listener, &revision_1);
	assert_true(raw->peer.crc);
	raw->crc = false;
	raw_message(raw, "hi", 2);
	assert_ok(post_recv(ops_new(raw->end, 1, 8)));
	raw->crc = true;
	assert_int_equal(raw_terminate_code(raw), FAULT_CRC);
}

static uint64_t ask_atomic(struct raw *raw, const struct op *word, struct atomic_request atomic)
{
	uint8_t bytes[ATOMIC_REQUEST_SIZE];

	atomic.id = 77;
	atomic.stag = word->d.mr->rkey;
	atomic.offset = (uintptr_t)word->d.data;
	atomic_request_encode(bytes, &atomic);
	raw_frame(
		raw,
		(struct segment){ RDMAP_ATOMIC_REQUEST, true, sizeof(bytes), { ++raw->reads }, 0 },
		bytes);
	assert_int_equal(raw_next(raw).opcode, RDMAP_ATOMIC_RESPONSE);
	assert_int_equal(get32(raw->payload), 77);
	return get64(raw->payload + 4);
}

TEST(masked_atomics)
{
	struct raw *raw = raw_client(listen_with(NULL), &revision_1);
	struct op *word = ops_with_access(raw->end, 1, 8, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	const struct atomic_request add = { .value = 0x01ff, .mask = 0x80 };
	const struct atomic_request swap = { true, .value = 0xaaaa, .mask = 0xf000,
					     .compare = 0x77fe, .compare_mask = 0xff };

	assert_int_equal(ask_atomic(raw, word, add), 0);
	assert_int_equal(ask_atomic(raw, word, add), 0x01ff);
	assert_int_equal(ask_atomic(raw, word, swap), 0x02fe);
	assert_int_equal(ask_atomic(raw, word, add), 0xa2fe);
}
