/* SPDX-License-Identifier: MIT */
/* The states between an empty ring and a full one, in which a connection could stick or spin. */
#include <sys/mman.h>

#include "rogue.h"
#include "shm/memory.h"

#define WARM_UP 70

/* Move @count buffers of @size bytes into one new mapping, with a region that the test frees. */
static struct op *ops_in_mapping(struct end *end, int count, size_t size, int fd)
{
	struct op *ops = ops_new(end, count, size);
	size_t total = (size_t)count * size;
	uint8_t *memory = mmap(NULL, total, PROT_READ | PROT_WRITE,
			       fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	struct ibv_mr *mr = msk_reg_mr(end->t, memory, total, ALL_ACCESS);

	assert_non_null(mr);
	for (int i = 0; i < count; i++) {
		ops[i].d.data = memory + (size_t)i * size;
		ops[i].d.mr = mr;
	}
	return ops;
}

static void free_mapping(struct op *ops)
{
	const struct ibv_mr copy = *ops->d.mr;

	assert_ok(msk_dereg_mr(ops->d.mr) || munmap(copy.addr, copy.length));
}

TEST(a_fault_in_the_middle_of_a_message_ends_the_connection_at_once)
{
	for (int peer_reads = 0; peer_reads < 2; peer_reads++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .timeout = FAR_OFF_MS });
		struct op *out = ops_in_mapping(p.client, 1, MIB, -1),
			  *in = ops_new(p.server, 1, MIB);

		assert_ok(mprotect(out->d.data + MIB / 2, MIB / 2, PROT_NONE));
		assert_ok(peer_reads ? post_read(in, out) : post_recv(in) || post_send(out));
		eventually(p.client->disconnects);
		assert_int_equal(msk_get_reason(p.client->t, NULL), EFAULT);
		free_mapping(out);
	}
}

TEST(the_sends_before_a_faulting_one_in_a_batch_all_arrive)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct pair p = pair_new(NULL);
	struct op *out = ops_in_mapping(p.client, 40, page, -1), *in = ops_new(p.server, 40, 16);
	struct gate *gate = block_worker(p.server, p.client);

	assert_ok(mprotect(out[25].d.data, page, PROT_NONE));
	for (int i = 0; i < 40; i++)
		out[i].d.size = 16;
	post_all(post_recv, in, 40);
	post_all(post_send, out, 40);
	open_gate(gate);
	eventually(p.server->disconnects && p.client->disconnects);
	assert_int_equal(count_ok(in, 40), 25);
	assert_int_equal(out[25].d.status, IBV_WC_LOC_PROT_ERR);
	free_mapping(out);
}

static void receive_from(struct rogue *rogue, struct op *in)
{
	rogue_message(rogue, "x", 1);
	assert_ok(msk_wait_recv(rogue->end->t, &in->d));
}

/* The general path wants room for any frame, so a send that it leaves may suit the fast path. */
TEST(a_worker_sleeps_after_the_fast_path_has_sent_what_the_general_one_could_not)
{
	struct rogue rogue = rogue_new(NULL);
	struct op *ops = ops_new(rogue.end, 2, 4000), *filler = ops_new(rogue.end, 1, 4000);

	for (int i = 0; i < WARM_UP; i++)
		receive_from(&rogue, &ops[1]);
	for (int i = 0; i < (RING_BLOCKS - 1) * 16 + 4; i++) {
		assert_ok(post_send(filler));
		await_rest();
		if (filler->ok < filler->posts)
			break;
	}
	pass_time(200);
	assert_ok(post_send(&ops[0]));
	await_rest();
	assert_false(ops[0].ok);
	receive_from(&rogue, &ops[1]);
	ring_discard(rogue.ring);
	eventually(ops[0].ok);
	ring_discard(rogue.ring);
	await_rest();
	ring_free(&rogue.ring);
}

/* Receives in a file are filled by the kernel, which takes the most turns of reading. */
TEST(a_close_delivers_all_of_a_full_ring)
{
	const int count = 1030, size = 4000;
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = count, .rq_depth = count });
	int file = owned_descriptor(memfd_create("receives", MFD_CLOEXEC));
	struct gate *gate = block_worker(p.client, p.server);
	struct op *out = ops_new(p.client, count, size), *in;
	int sent;

	assert_ok(ftruncate(file, (off_t)count * size));
	in = ops_in_mapping(p.server, count, size, file);
	post_all(post_recv, in, count);
	for (int i = 0; i < count; i++) {
		assert_ok(post_send(&out[i]));
		await_rest();
	}
	sent = count_ok(out, count);
	assert_ok(msk_disconnect(p.server->t));
	open_gate(gate);
	eventually(p.server->disconnects);
	assert_in_range(count_ok(in, count), max(sent, count * 9 / 10), count);
	free_mapping(in);
}

/* To send 4 GiB would take too long, so the two ends are given the counts that it leads to. */
TEST(unread_bytes_count_after_the_counters_have_wrapped)
{
	struct ring *writer, *reader;
	int fd;

	assert_ok(shared_create(&fd));
	assert_ok(ring_new(owned_descriptor(fd), SIDE_SERVER, -1, &writer));
	assert_ok(ring_new(fd, SIDE_CLIENT, -1, &reader));
	writer->out.written = UINT32_MAX - 7;
	reader->in.at.control->taken = reader->in.taken = UINT32_MAX - 7;
	assert_int_equal(carrier_write(&writer->carrier, "8 bytes", 8), 8);
	assert_false(ring_trim(writer));
	assert_int_equal(ring_unacknowledged(&writer->carrier), 8);
	ring_discard(reader);
	assert_true(ring_trim(writer));
	ring_free(&writer);
	ring_free(&reader);
}
