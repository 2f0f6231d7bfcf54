/* SPDX-License-Identifier: MIT */
/* A peer may do anything to the shared memory, and at worst its own connection ends. */
#include <fcntl.h>
#include <sys/mman.h>

#include "rogue.h"

static void assert_ends_as_corrupt(struct rogue *rogue)
{
	const char *why;

	eventually(rogue->end->disconnects);
	assert_int_equal(msk_get_reason(rogue->end->t, &why), EPROTO);
	assert_string_equal(why, "the peer has corrupted the shared memory");
	ring_free(&rogue->ring);
}

TEST(a_header_that_points_outside_ends_the_connection)
{
	const uint32_t first_room =
		sizeof((struct ring_control){ 0 }.first_block) - RECORD_OVERHEAD;
	const uint32_t headers[] = { first_room + 1, RECORD_JUMP - 1, RECORD_JUMP | RING_BLOCKS,
				     UINT32_MAX };
	struct end *listener = listen_with(NULL);
	struct pair bystander = pair_on(listener, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		struct rogue rogue = rogue_begin(listener);

		rogue_confirm(&rogue, true);
		rogue_header(&rogue, headers[i]);
		assert_ends_as_corrupt(&rogue);
		assert_works(bystander.client, bystander.server);
	}
}

TEST(a_circle_of_jumps_ends_the_connection)
{
	struct rogue rogue = rogue_new(NULL);

	*(atomic_uint *)shared_block(rogue.ring->shared, SIDE_CLIENT, 5) = RECORD_JUMP | 5;
	rogue_header(&rogue, RECORD_JUMP | 5);
	assert_ends_as_corrupt(&rogue);
}

TEST(messages_before_the_corruption_are_delivered)
{
	struct rogue rogue = rogue_new(NULL);
	struct op *in = ops_new(rogue.end, 1, 8);

	rogue_message(&rogue, "whole", 6);
	rogue_header(&rogue, UINT32_MAX);
	assert_ok(post_recv(in));
	assert_ends_as_corrupt(&rogue);
	assert_true(in->ok);
	assert_string_equal(in->d.data, "whole");
}

TEST(a_reader_that_claims_to_be_ahead_of_the_writer_ends_the_connection)
{
	struct rogue rogue = rogue_new(NULL);

	rogue.ring->in.at.control->followed = 1000;
	assert_ok(post_send(ops_new(rogue.end, 1, MIB)));
	assert_ends_as_corrupt(&rogue);
}

TEST(the_memory_cannot_be_resized_and_holes_in_it_do_no_harm)
{
	struct rogue rogue = rogue_new(NULL);
	struct op *in = ops_new(rogue.end, 1, 8);

	assert_true(ftruncate(rogue.memory, 0) && errno == EPERM);
	assert_true(ftruncate(rogue.memory, 2 * sizeof(struct shared)) && errno == EPERM);
	assert_true(fcntl(rogue.memory, F_ADD_SEALS, F_SEAL_WRITE) && errno == EPERM);
	await_rest();
	assert_ok(fallocate(rogue.memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			    sizeof(struct shared)));
	rogue_message(&rogue, "after", 6);
	/* The server's request for the bell has gone with the page. */
	raw_bytes(rogue.raw, "", 1);
	assert_ok(msk_wait_recv(rogue.end->t, &in->d));
	assert_string_equal(in->d.data, "after");
	ring_free(&rogue.ring);
}

TEST(a_peer_that_stops_inside_a_message_is_timed_out)
{
	struct rogue rogue = rogue_new(&(msk_trans_attr_t){ .timeout = 20000 });
	struct op *in = ops_new(rogue.end, 1, 100);

	assert_ok(post_recv(in));
	rogue_frame(&rogue, (struct segment){ RDMAP_SEND, false, 4, { 1 }, 0 }, "half");
	pass_time_until(rogue.end->disconnects);
	assert_int_equal(msk_get_reason(rogue.end->t, NULL), ETIMEDOUT);
	assert_true(in->failed);
	ring_free(&rogue.ring);
}

TEST(a_count_that_goes_back_and_forth_does_not_hold_up_a_destroy)
{
	struct rogue rogue = rogue_new(NULL);
	struct op *out = ops_new(rogue.end, 1, 2 * RING_SIZE);
	struct job *destroying;

	assert_ok(post_send(out));
	await_rest();
	destroying = destroy_in_background(rogue.end);
	/* The destroy looks every 50 ms, so it is shown another count each time. */
	for (int i = 0; i < 200 && !destroying->done; i++) {
		rogue.ring->in.at.control->taken = 1 + i % 2;
		await_rest();
		pass_time(50);
	}
	assert_true(out->failed);
	ring_free(&rogue.ring);
}

TEST(a_ring_gives_no_access_beyond_the_keys)
{
	struct rogue rogue = rogue_new(NULL);
	struct op *ops = ops_new(rogue.end, 1, 8);
	msk_rloc_t rloc = op_rloc(ops);

	rogue_frame(&rogue, (struct segment){ RDMAP_WRITE, true, 16, { rloc.rkey }, rloc.raddr },
		    "sixteen bytes, !");
	eventually(rogue.end->disconnects);
	assert_int_equal(msk_get_reason(rogue.end->t, NULL), EACCES);
	assert_int_equal(ops->d.data[0], 0);
	ring_free(&rogue.ring);
}

struct scribbler {
	volatile uint8_t *length;
	atomic_bool stop;
};

/* This race is the point of the test. */
static __attribute__((no_sanitize("thread"))) int flip_length(void *arg)
{
	struct scribbler *scribbler = arg;

	while (!scribbler->stop) {
		*scribbler->length = 0x10;
		*scribbler->length = 0;
	}
	return 0;
}

/* The receive ends at a page that cannot be touched, so a length that is read twice can crash. */
static void receive_while_the_length_changes(struct end *listener, msk_data_t *in)
{
	struct rogue rogue = rogue_begin(listener);
	struct scribbler scribbler = { rogue.ring->out.at.header + RECORD_HEADER_SIZE, false };
	struct job *job;
	int err;

	rogue_message(&rogue, "changing", 8);
	job = job_start(flip_length, &scribbler);
	rogue_confirm(&rogue, true);
	err = msk_wait_recv(rogue.end->t, in);
	scribbler.stop = true;
	job_result(job);
	assert_true(err ? err == EMSGSIZE : in->size == 8);
	destroy(rogue.end);
	ring_free(&rogue.ring);
}

TEST(a_header_that_changes_meanwhile_is_read_once)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	uint8_t *memory = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct end *listener = listen_with(NULL);
	msk_data_t in = { .data = memory + page - 8, .max_size = 8 };

	assert_ok(mprotect(memory, page, PROT_READ | PROT_WRITE));
	in.mr = msk_reg_mr(listener->t, memory, page, ALL_ACCESS);
	for (int i = 0; i < 250; i++)
		receive_while_the_length_changes(listener, &in);
	assert_ok(msk_dereg_mr(in.mr));
	munmap(memory, 2 * page);
}
