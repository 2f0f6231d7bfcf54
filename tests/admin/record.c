/* SPDX-License-Identifier: MIT */
/* What a recording holds. */
#include <sys/mman.h>

#include "reader.h"

#define PLAIN ((struct admin_request){ 0 })
#define WITH_MEMORY ((struct admin_request){ .flags = ADMIN_WITH_MEMORY })

static void assert_payload(struct event event, const struct op *op, size_t size)
{
	assert_true(event.is.length == size && event.is.stored == size);
	assert_memory_equal(event.bytes, op->d.data, size);
}

static void assert_names(struct event event, const struct op *remote)
{
	assert_true(event.is.key == remote->d.mr->rkey &&
		    event.is.address == (uintptr_t)remote->d.data);
}

TEST(a_new_connection_is_recorded_from_its_private_data_to_its_close)
{
	char *directory = admin_start();
	struct end *listener = listen_with(NULL), *client = dial(listener, NULL);
	struct admin_request request = { .peer.port = msk_get_src_port(listener->t) };
	struct recorder *recorder = record(directory, request);
	struct op *op = ops_new(client, 2, 40), *reply;
	struct pair p = { .listener = listener, .client = client };
	struct event event;

	assert_ok(msk_set_private_data(client->t, "hello", 5) ?: post_recv(&op[1]));
	p.connecting = finalize_in_background(client);
	p.server = accept_child(listener);
	reply = ops_new(p.server, 2, 40);
	assert_ok(msk_set_private_data(p.server->t, "welcome", 7) ?: post_recv(&reply[0]));
	pair_finish(&p);
	op_fill(&op[0], 1);
	op_fill(&reply[1], 2);
	assert_ok(post_send(&op[0]));
	eventually(reply[0].ok);
	assert_ok(msk_wait_send(p.server->t, &reply[1].d));
	destroy(p.server);

	event = expect(recorder, ADMIN_BEGIN, ADMIN_CLIENT_SIDE);
	assert_true(event.begin.local_size == 5 && event.begin.peer_size >= 7);
	assert_memory_equal(event.bytes + event.begin.offset, "hellowelcome", 12);
	assert_int_equal(event.begin.local.port, msk_get_src_port(client->t));
	assert_payload(expect(recorder, ADMIN_SEND, 0), &op[0], 40);
	assert_payload(expect(recorder, ADMIN_SEND, ADMIN_FROM_PEER), &reply[1], 40);
	event = expect(recorder, ADMIN_FINISH, ADMIN_FROM_PEER);
	assert_true(labs((long)(event.is.time_ns / 1000000000) - (long)time(NULL)) < 600);
	assert_true(!event.loss.events[0] && !event.loss.events[1] && !has_event(recorder));
}

static void echo(struct op *op)
{
	op->hook = NULL;
	op->result = post_send(op);
}

/* The first round warms the fast paths up, which the recording must then close and open again. */
TEST(a_running_connection_is_recorded_only_while_that_is_wanted)
{
	char *directory = admin_start();

	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .use_srq = shared });
		struct op *out = ops_new(p.client, 2, 16), *in = ops_new(p.server, 1, 16);
		struct recorder *recorder = NULL;

		for (int i = 0; i < 120; i++) {
			if (i == 80)
				recorder = record_end(directory, p.server, PLAIN);
			if (i == 100) {
				recorder_stop(recorder);
				expect(recorder, ADMIN_FINISH, ADMIN_MIDWAY);
			}
			op_fill(&out[0], i);
			in->hook = echo;
			assert_ok(post_recv(in) ?: post_recv(&out[1]) ?: post_send(&out[0]));
			eventually(out[1].ok == i + 1 && out[0].ok == i + 1 && in->ok == 2 * i + 2);
			if (i < 80 || i >= 100)
				continue;
			assert_payload(expect(recorder, ADMIN_SEND, ADMIN_FROM_PEER), &out[0], 16);
			assert_payload(expect(recorder, ADMIN_SEND, 0), &out[0], 16);
		}
		assert_false(has_event(recorder));
	}
}

TEST(chains_and_empty_messages_are_recorded_whole_or_truncated)
{
	char *directory = admin_start();
	struct pair p = pair_new(&(msk_trans_attr_t){ .max_send_sge = 2, .max_recv_sge = 2 });
	struct op *out = ops_new(p.client, 2, 30), *in = ops_new(p.server, 3, 40);
	struct recorder *whole = record_end(directory, p.client, PLAIN);
	struct recorder *cut =
		record_end(directory, p.server, (struct admin_request){ .truncate = 45 });
	struct event sent, received;

	op_fill(&out[0], 1);
	op_fill(&out[1], 2);
	ops_chain(out, 2);
	ops_chain(in, 2);
	assert_ok(op_posted(in,
			    msk_post_n_recv(p.server->t, &in->d, 2, op_succeeded, op_failed, in)));
	assert_ok(post_recv(&in[2]) ?: msk_wait_n_send(p.client->t, &out->d, 2));
	out->d.size = 0;
	assert_ok(msk_wait_send(p.client->t, &out->d));
	sent = expect(whole, ADMIN_SEND, 0);
	received = expect(cut, ADMIN_SEND, ADMIN_FROM_PEER);
	assert_true(sent.is.stored == 60 && received.is.length == 60 && received.is.stored == 45);
	assert_memory_equal(sent.bytes + 30, out[1].d.data, 30);
	assert_memory_equal(sent.bytes, received.bytes, 45);
	assert_payload(expect(whole, ADMIN_SEND, 0), out, 0);
	assert_payload(expect(cut, ADMIN_SEND, ADMIN_FROM_PEER), out, 0);
}

static void expect_write_and_read(struct recorder *recorder, unsigned int from,
				  const struct op *written, const struct op *remote)
{
	struct event event = expect(recorder, ADMIN_WRITE, from);

	assert_payload(event, written, 50);
	assert_names(event, remote);
	event = expect(recorder, ADMIN_READ, from);
	assert_true(event.is.length == 50 && !event.is.stored && event.is.number == 0);
	assert_names(event, remote);
	event = expect(recorder, ADMIN_RESPONSE, from ^ ADMIN_FROM_PEER);
	assert_payload(event, written, 50);
	assert_int_equal(event.is.number, 0);
}

TEST(reads_and_writes_are_recorded_on_request_where_they_can_be_seen)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *op = ops_new(p.client, 2, 50), *remote = ops_new(p.server, 1, 50);
	struct recorder *plain = record_end(directory, p.client, PLAIN);
	struct recorder *client = record_end(directory, p.client, WITH_MEMORY);
	struct recorder *server = record_end(directory, p.server, WITH_MEMORY);

	op_fill(&op[0], 3);
	assert_ok(post_write(&op[0], remote) ?: post_read(&op[1], remote));
	eventually(op[1].ok);
	expect_write_and_read(client, 0, op, remote);
	if (!on_verbs())
		expect_write_and_read(server, ADMIN_FROM_PEER, op, remote);
	assert_false(has_event(plain) || has_event(client) || has_event(server));
}

TEST(a_long_write_of_the_peers_is_recorded_in_parts)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 200 * KIB), *remote = ops_new(p.server, 1, 200 * KIB);
	struct recorder *recorder;
	struct event part;
	size_t done = 0;

	if (on_verbs())
		skip_because("a device does not show the peer's writes");
	recorder = record_end(directory, p.server, WITH_MEMORY);
	op_fill(out, 5);
	assert_ok(post_write(out, remote));
	do {
		part = next_event(recorder);
		assert_int_equal(part.is.address, (uintptr_t)remote->d.data + done);
		assert_memory_equal(part.bytes, out->d.data + done, 8);
		done += part.is.length;
	} while (part.is.flags & ADMIN_MORE);
	assert_int_equal(done, 200 * KIB);
	assert_int_equal(totals_of(p.server->t).peer_writes.operations, 1);
}

static void expect_swap(struct recorder *recorder, unsigned int from, const struct op *word)
{
	struct event event = expect(recorder, ADMIN_COMPARE_SWAP, from);
	uint64_t earlier;

	assert_true(event.is.operand == 41 && event.is.swap == 42);
	assert_names(event, word);
	event = expect(recorder, ADMIN_RESPONSE, from ^ ADMIN_FROM_PEER);
	memcpy(&earlier, event.bytes, sizeof(earlier));
	assert_true(event.is.stored == 8 && earlier == 41);
}

TEST(atomics_and_immediate_data_are_recorded)
{
	const unsigned int needed = MSK_CAP_ATOMIC | MSK_CAP_IMMEDIATE;
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct recorder *client, *server;
	struct op *op, *word;
	msk_rloc_t rloc;

	if ((msk_get_capabilities(p.client->t) & needed) != needed)
		skip_because("the device has no atomics, or no immediate data");
	op = ops_new(p.client, 1, 8);
	word = ops_with_access(p.server, 2, 8, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	rloc = op_rloc(word);
	memcpy(word->d.data, &(uint64_t){ 41 }, 8);
	client = record_end(directory, p.client, WITH_MEMORY);
	server = record_end(directory, p.server, WITH_MEMORY);
	assert_ok(op_posted(op, msk_post_compare_swap(p.client->t, &op->d, &rloc, 41, 42,
						      op_succeeded, op_failed, op)));
	eventually(op->ok);
	expect_swap(client, 0, word);
	assert_ok(post_recv(&word[1]));
	assert_ok(op_posted(op, msk_post_write_imm(p.client->t, &op->d, 1, &rloc, 77, op_succeeded,
						   op_failed, op)));
	assert_int_equal(expect(client, ADMIN_WRITE, ADMIN_IMMEDIATE).is.operand, 77);
	if (!on_verbs()) {
		expect_swap(server, ADMIN_FROM_PEER, word);
		expect(server, ADMIN_WRITE, ADMIN_FROM_PEER);
	}
	assert_int_equal(expect(server, ADMIN_SEND, ADMIN_FROM_PEER | ADMIN_IMMEDIATE).is.operand,
			 77);
}

TEST(a_read_that_is_out_when_recording_begins_keeps_the_numbers_right)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *op = ops_new(p.client, 2, 8), *remote = ops_new(p.server, 1, 8);
	struct gate *gate = block_worker(p.server, p.client);
	struct recorder *recorder;

	assert_ok(post_read(&op[0], remote));
	recorder = record_end(directory, p.client, WITH_MEMORY);
	assert_ok(post_read(&op[1], remote));
	open_gate(gate);
	assert_int_equal(expect(recorder, ADMIN_READ, 0).is.number, 1);
	assert_int_equal(expect(recorder, ADMIN_RESPONSE, ADMIN_FROM_PEER).is.number, 0);
	assert_int_equal(expect(recorder, ADMIN_RESPONSE, ADMIN_FROM_PEER).is.number, 1);
}

static void pass_messages(struct op *out, struct op *in, int count)
{
	for (int i = 0, before = in->ok; i < count; i++) {
		assert_ok(post_recv(in) ?: msk_wait_send(out->end->t, &out->d));
		eventually(in->ok == before + i + 1);
	}
}

static int take_messages(struct recorder *recorder, const struct op *op)
{
	int count = 0;

	for (; has_event(recorder); count++)
		assert_memory_equal(expect(recorder, ADMIN_SEND, 0).bytes, op->d.data, 1024);
	return count;
}

TEST(what_finds_no_room_is_counted_and_leaves_a_hole)
{
	const struct admin_request small = { .ring_size = ADMIN_MIN_RING };
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 10000), *in = ops_new(p.server, 1, 10000);
	struct recorder *recorder = record_end(directory, p.client, small);
	struct admin_loss loss;

	op_fill(out, 1);
	pass_messages(out, in, 10);
	assert_int_equal(take_messages(recorder, out), 6);
	pass_messages(out, in, 8);
	loss = expect(recorder, ADMIN_HOLE, 0).loss;
	assert_true(loss.events[0] == 4 && loss.bytes[0] == 40000 && !loss.events[1]);
	/* The ring is full again, and the end still has its room. */
	out->d.size = 1024;
	pass_messages(out, in, 6);
	out->d.size = 0;
	pass_messages(out, in, 20);
	recorder_stop(recorder);
	for (uint64_t told = 4, kept = 0;;) {
		struct event event = next_event(recorder);

		kept += event.is.type == ADMIN_SEND;
		told += event.is.type == ADMIN_SEND ? 0 : event.loss.events[0];
		if (event.is.type != ADMIN_FINISH)
			continue;
		assert_true(event.loss.events[0] && told == recorder->ring->lost_events);
		assert_int_equal(6 + kept + told, 44);
		break;
	}
}

TEST(a_reader_that_scribbles_on_its_ring_spoils_only_its_recording)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct recorder *recorder = record_end(directory, p.server, PLAIN);
	static const uint64_t tails[] = { UINT64_MAX, 1, 1 << 30, 0 };

	for (size_t i = 0; i < sizeof(tails) / sizeof(tails[0]); i++) {
		recorder->ring->head = ~tails[i];
		__atomic_store_n(&recorder->ring->tail, tails[i], __ATOMIC_RELEASE);
		assert_works(p.client, p.server);
		assert_works(p.server, p.client);
		await_rest();
	}
	assert_true(recorder->ring->lost_events >= 2);
	destroy(p.server);
}

TEST(a_connection_that_never_finds_room_is_counted)
{
	char *directory = admin_start();
	struct recorder *recorder = record(directory, PLAIN);
	struct pair p;

	__atomic_store_n(&recorder->ring->tail, 1, __ATOMIC_RELEASE);
	p = pair_new(NULL);
	destroy(p.client);
	assert_true(recorder->ring->lost_connections >= 1 && !recorder->ring->head);
}

TEST(stopping_the_socket_finishes_its_recordings)
{
	char *directory = admin_start(), byte;
	struct pair p = pair_new(NULL);
	struct recorder *recorder = record_end(directory, p.server, PLAIN);

	assert_ok(msk_set_admin(NULL));
	expect(recorder, ADMIN_FINISH, ADMIN_MIDWAY);
	assert_int_equal(read(recorder->fd, &byte, 1), 0);
	assert_works(p.client, p.server);
}

static void assert_unreadable(struct recorder *recorder, unsigned int from, size_t length)
{
	struct event event = expect(recorder, ADMIN_SEND, from | ADMIN_UNREADABLE);

	assert_true(event.is.length == length && !event.is.stored);
}

/* A device goes on with the pages that it has pinned, and on tcp the connection ends. */
TEST(protected_memory_is_not_recorded_and_raises_no_signal)
{
	const size_t size = (size_t)sysconf(_SC_PAGESIZE);
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, size);
	msk_data_t data = { .size = (uint32_t)size };
	struct recorder *recorder;

	if (on_model_card())
		skip_because("the model card reads the memory with the CPU");
	data.data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	data.mr = msk_reg_mr(p.client->t, data.data, size, 0);
	/* The region has been in constant use, but is no longer. */
	for (int i = 0; i < 70; i++) {
		assert_ok(post_recv(in) ?: msk_wait_send(p.client->t, &data));
		eventually(in->ok == i + 1);
	}
	pass_time(200);
	recorder = record_end(directory, p.client, PLAIN);
	assert_ok(mprotect(data.data, size, PROT_NONE) ?: post_recv(in));
	assert_int_equal(msk_wait_send(p.client->t, &data) == 0, on_verbs());
	assert_unreadable(recorder, 0, size);
	assert_ok(msk_dereg_mr(data.mr) ?: munmap(data.data, size));
}

TEST(a_program_without_inline_data_has_no_payload_touched_on_a_device)
{
	char *directory = admin_start();
	struct end *listener = end_new(NULL, 1, "0");
	struct recorder *recorder;
	struct op *out;
	struct pair p;

	assert_ok(msk_set_option(listener->t, MSK_OPT_INLINE_SIZE, 0));
	p = pair_on(bind_listener(listener), NULL);
	recorder = record_end(directory, p.server, PLAIN);
	out = ops_new(p.server, 1, 8);
	pass_messages(out, ops_new(p.client, 1, 8), 1);
	if (on_verbs())
		assert_unreadable(recorder, 0, 8);
	else
		assert_payload(expect(recorder, ADMIN_SEND, 0), out, 8);
}

/* The region's addresses are those of other memory, which the CPU could read. */
TEST(a_dma_buf_is_not_recorded)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *secret = ops_new(p.server, 1, 64), *out = ops_new(p.client, 1, 8), in = { 0 };
	int file = owned_descriptor(memfd_create("dma-buf", MFD_CLOEXEC));
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	uintptr_t iova = (uintptr_t)secret->d.data;
	struct recorder *recorder;

	assert_ok(ftruncate(file, 2 * (off_t)page));
	in.d.mr = msk_reg_dmabuf(p.server->t, file, iova % page, 64, iova, IBV_ACCESS_LOCAL_WRITE);
	if (!in.d.mr)
		skip_because(msk_last_error());
	in.d.data = secret->d.data;
	in.d.max_size = 64;
	recorder = record_end(directory, p.server, PLAIN);
	assert_ok(msk_post_recv(p.server->t, &in.d, NULL, NULL, NULL) ?: post_send(out));
	assert_unreadable(recorder, ADMIN_FROM_PEER, 8);
	pass_messages(out, secret, 1);
	assert_payload(expect(recorder, ADMIN_SEND, ADMIN_FROM_PEER), out, 8);
	destroy(p.server);
	assert_ok(msk_dereg_mr(in.d.mr));
}

/* A device has put the message in place long before a blocked worker hears of it. */
TEST(memory_that_has_been_deregistered_is_not_recorded)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8), *out = ops_new(p.client, 1, 8);
	struct recorder *recorder;
	struct gate *gate;

	if (!on_verbs() || on_iwarp_device())
		skip_because("only on InfiniBand and RoCE does a send show that it has arrived");
	gate = block_worker(p.client, p.server);
	recorder = record_end(directory, p.server, PLAIN);
	assert_ok(post_recv(in) ?: msk_wait_send(p.client->t, &out->d));
	assert_ok(ops_dereg(in));
	open_gate(gate);
	assert_unreadable(recorder, ADMIN_FROM_PEER, 8);
}

TEST(a_region_that_the_library_has_not_registered_is_not_recorded)
{
	static uint8_t bytes[8];
	msk_data_t data = { .data = bytes, .size = sizeof(bytes) };
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct recorder *recorder = record_end(directory, p.client, PLAIN);

	if (!on_verbs())
		skip_because("only a device has such regions");
	data.mr = ibv_reg_mr(p.client->t->pd->pd, bytes, sizeof(bytes), 0);
	assert_ok(post_recv(ops_new(p.server, 1, 8)) ?: msk_wait_send(p.client->t, &data));
	assert_unreadable(recorder, 0, 8);
	assert_ok(ibv_dereg_mr(data.mr));
}
