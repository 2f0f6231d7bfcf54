/* SPDX-License-Identifier: MIT */
/* Point 2: messages, reads and writes. */

#include "harness.h"

/* Around each size at which a provider changes its ways. */
static const uint32_t sizes[] = {
	0,    1,    2,	  3,	 4,	63,    128,   129,    512, 513,
	4096, 8191, 8192, 64703, 64704, 64705, 65536, 129408, MIB, MIB + 1
};
#define SIZES ((int)(sizeof(sizes) / sizeof(sizes[0])))

TEST(p02_boundaries)
{
	struct pair p = pair_new(NULL);
	struct op *out[SIZES], *in[SIZES];

	for (int i = 0; i < SIZES; i++) {
		out[i] = ops_new(p.client, 1, sizes[i]);
		in[i] = ops_new(p.server, 1, sizes[i] + 10);
		op_fill(out[i], i);
		assert_ok(post_recv(in[i]));
	}
	for (int i = 0; i < SIZES; i++)
		assert_ok(post_send(out[i]));
	for (int i = 0; i < SIZES; i++) {
		eventually(in[i]->ok && out[i]->ok);
		assert_int_equal(in[i]->d.size, sizes[i]);
		assert_true(op_holds(in[i], sizes[i], i));
		assert_memory_equal(in[i]->d.data + sizes[i], "\0\0\0\0\0\0\0\0\0", 10);
	}
}

TEST(p02_reads_and_writes)
{
	struct pair p = pair_new(NULL);
	long access;

	assert_ok(msk_get_option(p.client->t, MSK_OPT_READ_ACCESS, &access));
	for (int i = 0; i < SIZES; i++) {
		struct op *remote = ops_new(p.server, 1, sizes[i] + 1);
		struct op *out = ops_with_access(p.client, 1, sizes[i], 0);
		struct op *back = ops_with_access(p.client, 1, sizes[i], (int)access);

		/* The read follows at once, and must see the write. */
		op_fill(out, i);
		assert_ok(post_write(out, remote));
		assert_ok(post_read(back, remote));
		eventually(back->ok);
		assert_int_equal(out->ok, 1);
		assert_true(op_holds(back, sizes[i], i));
		assert_int_equal(remote->d.data[sizes[i]], 0);
	}
}

TEST(p02_empty_needs_no_region)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 0);
	msk_data_t nothing = { 0 };

	in->d.mr = NULL;
	in->d.size = 99;
	assert_ok(post_recv(in));
	assert_ok(msk_wait_send(p.client->t, &nothing));
	eventually(in->ok);
	assert_int_equal(in->d.size, 0);
}

static void assert_joined(const struct op *ops, int count, const uint8_t *expected)
{
	for (int i = 0; i < count; expected += ops[i++].d.size)
		assert_memory_equal(ops[i].d.data, expected, ops[i].d.size);
}

TEST(p02_scatter_and_gather)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .max_send_sge = 4, .max_recv_sge = 4 });
	struct op *out = ops_new(p.client, 4, 45000), *in = ops_new(p.server, 4, 50000);
	static const uint32_t filled[] = { 50000, 0, 40000, 0 };

	op_fill(&out[0], 1);
	op_fill(&out[1], 2);
	out[2].d.size = 0; /* the send stops here */
	out[2].d.next = NULL;
	in[1].d.max_size = 0;
	ops_chain(out, 3);
	ops_chain(in, 4);
	assert_ok(op_posted(in,
			    msk_post_n_recv(p.server->t, &in->d, 4, op_succeeded, op_failed, in)));
	assert_ok(msk_wait_n_send(p.client->t, &out->d, 4));
	eventually(in->ok);
	for (int i = 0; i < 4; i++)
		assert_int_equal(in[i].d.size, filled[i]);
	assert_joined(in, 4, out->d.data);
}

TEST(p02_scattered_reads_and_writes)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .max_send_sge = 3 });
	struct op *out = ops_new(p.client, 3, 40001), *back = ops_new(p.client, 3, 50000);
	struct op *remote = ops_new(p.server, 1, 120003);
	int err;
	msk_rloc_t *rloc = msk_make_rloc(remote->d.mr, (uintptr_t)remote->d.data, 120003);

	for (int i = 0; i < 3; i++)
		op_fill(&out[i], i);
	back[1].d.size = 20003;
	ops_chain(out, 3);
	ops_chain(back, 3);
	assert_ok(msk_wait_n_write(p.client->t, &out->d, 3, rloc));
	err = msk_wait_n_read(p.client->t, &back->d, 3, rloc);
	free(rloc);
	if (on_iwarp_device()) {
		assert_int_equal(err, EINVAL);
		assert_works(p.client, p.server);
		assert_memory_equal(remote->d.data, out->d.data, 120003);
		skip_because("an iWARP device reads into one element only");
	}
	assert_ok(err);
	assert_joined(back, 3, out->d.data);
}

TEST(p02_too_large_for_its_receive)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 101), *in = ops_new(p.server, 2, 100);

	post_all(post_recv, in, 2);
	assert_ok(post_send(out));
	eventually(p.server->disconnects && p.client->disconnects);
	assert_int_equal(count_failed(in, 2), 2);
	assert_int_equal(in[0].d.status, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(in[1].d.status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(in[1].d.data[0], 0);
	assert_int_equal(p.server->t->stats.rx_err, 1);
	assert_int_equal(msk_get_reason(p.server->t, NULL), EMSGSIZE);
}

TEST(p02_too_large_while_the_worker_is_busy)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.client, p.server);

	assert_ok(post_recv(ops_new(p.server, 1, 100)));
	assert_ok(post_send(ops_new(p.client, 1, 101)));
	/* The end of the connection, which follows from it, must not pass for its cause. */
	if (on_verbs())
		eventually(p.client->disconnects && msk_get_reason(p.server->t, NULL));
	else
		eventually(has_arrived(p.server));
	open_gate(gate);
	eventually(p.server->disconnects);
	assert_int_equal(msk_get_reason(p.server->t, NULL), EMSGSIZE);
}

TEST(p02_the_full_read_depth_and_a_short_rnr_timer)
{
	struct pair p = pair_new(NULL);
	struct end *ends[] = { p.client, p.server };

	/* On tcp, tests/tcp/ sees the depth on the wire. */
	for (int i = 0; i < 2 && on_verbs(); i++) {
		struct ibv_device_attr device;
		struct ibv_qp_init_attr init;
		struct ibv_qp_attr qp;

		assert_ok(ibv_query_device(msk_getpd(ends[i]->t)->context, &device));
		assert_ok(ibv_query_qp(ends[i]->t->qp, &qp,
				       IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_QP_RD_ATOMIC, &init));
		assert_int_equal(qp.max_rd_atomic, device.max_qp_init_rd_atom);
		if (!on_iwarp_device())
			assert_in_range(qp.min_rnr_timer, 1, 12);
	}
	assert_works(p.client, p.server);
}

TEST(p02_more_reads_than_the_read_depth)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 400 });
	struct end *ends[] = { p.client, p.server };
	struct op *local[2], *remote[2];

	for (int side = 0; side < 2; side++) {
		local[side] = ops_new(ends[side], 400, 3000);
		remote[side] = ops_new(ends[!side], 400, 3000);
		for (int i = 0; i < 400; i++)
			op_fill(&remote[side][i], i);
	}
	for (int i = 0; i < 800; i++)
		assert_ok(post_read(&local[i % 2][i / 2], &remote[i % 2][i / 2]));
	eventually(count_ok(local[0], 400) + count_ok(local[1], 400) == 800);
	for (int i = 0; i < 800; i++)
		assert_true(op_holds(&local[i % 2][i / 2], 3000, i / 2));
}

/* Both streams fill up, with requests and responses competing for each. */
TEST(p02_large_both_ways_at_once)
{
	struct pair p = pair_new(NULL);
	struct end *ends[] = { p.client, p.server };
	struct op *ops[2];

	for (int side = 0; side < 2; side++) {
		ops[side] = ops_new(ends[side], 3, 6 * MIB);
		op_fill(&ops[side][0], side);
		assert_ok(post_recv(&ops[side][1]));
	}
	for (int side = 0; side < 2; side++) {
		assert_ok(post_read(&ops[side][2], &ops[!side][0]));
		assert_ok(post_send(&ops[side][0]));
	}
	eventually(count_ok(ops[0], 3) + count_ok(ops[1], 3) == 6);
	for (int side = 0; side < 2; side++)
		assert_true(op_holds(&ops[side][1], 6 * MIB, !side) &&
			    op_holds(&ops[side][2], 6 * MIB, !side));
}
