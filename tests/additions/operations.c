/* SPDX-License-Identifier: MIT */
/* Immediate data, atomics and flushes. */
#include "contract/harness.h"

#define WORD_ACCESS (ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC)

static int write_imm(struct op *op, const struct op *remote, uint32_t value)
{
	msk_rloc_t rloc = op_rloc(remote);

	return op_posted(op, msk_post_write_imm(op->end->t, &op->d, 1, &rloc, value, op_succeeded,
						op_failed, op));
}

static int fetch_add(struct op *op, msk_rloc_t rloc, uint64_t add)
{
	return op_posted(op, msk_post_fetch_add(op->end->t, &op->d, &rloc, add, op_succeeded,
						op_failed, op));
}

static int compare_swap(struct op *op, msk_rloc_t rloc, uint64_t compare, uint64_t swap)
{
	return op_posted(op, msk_post_compare_swap(op->end->t, &op->d, &rloc, compare, swap,
						   op_succeeded, op_failed, op));
}

static int flush(struct op *op, msk_rloc_t rloc)
{
	return op_posted(op,
			 msk_post_flush(op->end->t, &op->d, &rloc, op_succeeded, op_failed, op));
}

static uint64_t word(const struct op *op)
{
	return __atomic_load_n((uint64_t *)op->d.data, __ATOMIC_SEQ_CST);
}

/* Skip the test on a device without @capability, once it has been seen to say so. */
static struct pair capable_pair(const msk_trans_attr_t *attr, unsigned int capability)
{
	struct pair p = pair_new(attr);
	struct op *op;

	if (msk_get_capabilities(p.client->t) & capability)
		return p;
	op = ops_new(p.client, 1, 8);
	assert_true(on_iwarp_device());
	assert_int_equal(capability == MSK_CAP_ATOMIC ? fetch_add(op, op_rloc(op), 1)
						      : write_imm(op, op, 1),
			 ENOTSUP);
	skip_because(capability == MSK_CAP_ATOMIC ? "the device has no atomics"
						  : "the device has no immediate data");
	return p;
}

static void note_imm(struct op *op)
{
	uint32_t value = 0;

	op->result = msk_get_imm(op->via, &value) ? -1 : (int)value;
}

static void assert_values_arrive(const msk_trans_attr_t *attr)
{
	static const size_t sizes[] = { 0, 1, 64704, 64705, 3 * MIB };
	struct pair p = capable_pair(attr, MSK_CAP_IMMEDIATE);

	for (int i = 0; i < 5; i++) {
		struct op *out = ops_new(p.client, 1, sizes[i]), *plain = ops_new(p.client, 1, 4);
		struct op *target = ops_new(p.server, 1, sizes[i]), *in = ops_new(p.server, 2, 8);

		op_fill(out, i);
		op_fill(in, 9);
		in[0].hook = in[1].hook = note_imm;
		assert_ok(write_imm(out, target, 0x01020300 + i));
		assert_ok(post_send(plain));
		post_all(post_recv, in, 2);
		eventually(in[1].ok && plain->ok);
		assert_true(out->ok && in[0].ok && op_holds(target, sizes[i], i));
		assert_true(in[0].d.size == 0 && op_holds(in, 8, 9) && in[1].d.size == 4);
		assert_int_equal(in[0].result, 0x01020300 + i);
		assert_int_equal(in[1].result, -1);
	}
}

TEST(a_write_with_immediate_data_completes_a_receive)
{
	assert_values_arrive(NULL);
}

TEST(immediate_data_in_a_shared_receive)
{
	assert_values_arrive(&(msk_trans_attr_t){ .use_srq = 1 });
}

static int send_imm(struct op *op, uint32_t value)
{
	return op_posted(
		op, msk_post_send_imm(op->end->t, &op->d, 1, value, op_succeeded, op_failed, op));
}

static void assert_sends_bring_values(const msk_trans_attr_t *attr)
{
	static const size_t sizes[] = { 0, 1, 5000 };
	struct pair p = pair_new(attr);

	for (int i = 0; i < 3; i++) {
		struct op *out = ops_new(p.client, 1, sizes[i]), *plain = ops_new(p.client, 1, 4);
		struct op *in = ops_new(p.server, 2, 5000);

		if (!p.client->t->qp || on_iwarp_device()) {
			assert_int_equal(send_imm(out, 1), ENOTSUP);
			continue;
		}
		op_fill(out, i);
		in[0].hook = in[1].hook = note_imm;
		post_all(post_recv, in, 2);
		assert_ok(send_imm(out, 0x01020300 + i));
		assert_ok(post_send(plain));
		eventually(in[1].ok && plain->ok);
		assert_true(out->ok && in[0].d.size == sizes[i] && op_holds(in, sizes[i], i));
		assert_int_equal(in[0].result, 0x01020300 + i);
		assert_int_equal(in[1].result, -1);
	}
}

TEST(a_send_has_immediate_data_except_on_iwarp)
{
	assert_sends_bring_values(NULL);
}

TEST(a_send_has_immediate_data_in_a_shared_receive)
{
	assert_sends_bring_values(&(msk_trans_attr_t){ .use_srq = 1 });
}

TEST(immediate_data_after_a_wait)
{
	struct pair p = capable_pair(NULL, MSK_CAP_IMMEDIATE);
	struct op *out = ops_new(p.client, 1, 8), *in = ops_new(p.server, 2, 8);
	uint32_t value;

	assert_int_equal(msk_get_imm(p.server->t, &value), ENODATA);
	assert_ok(write_imm(out, &in[1], UINT32_MAX));
	assert_ok(msk_wait_recv(p.server->t, &in->d));
	assert_ok(msk_get_imm(p.server->t, &value));
	assert_int_equal(value, UINT32_MAX);
}

TEST(atomics_return_the_earlier_value)
{
	const uint64_t big = 0x0102030405060708;
	struct pair p = capable_pair(NULL, MSK_CAP_ATOMIC);
	struct op *target = ops_with_access(p.server, 1, 8, WORD_ACCESS),
		  *op = ops_new(p.client, 5, 8);

	assert_ok(fetch_add(&op[0], op_rloc(target), big));
	assert_ok(compare_swap(&op[1], op_rloc(target), 1, 2));
	assert_ok(compare_swap(&op[2], op_rloc(target), big, UINT64_MAX));
	assert_ok(fetch_add(&op[3], op_rloc(target), 3));
	assert_ok(post_read(&op[4], target));
	eventually(op[4].ok);
	assert_true(word(&op[0]) == 0 && word(&op[1]) == big && word(&op[2]) == big);
	assert_true(word(&op[3]) == UINT64_MAX && word(&op[4]) == 2 && word(target) == 2);
}

TEST(atomics_from_two_connections_never_collide)
{
	enum {
		EACH = 400
	};
	const msk_trans_attr_t attr = { .worker_count = 2, .sq_depth = 200 };
	struct pair a = capable_pair(&attr, MSK_CAP_ATOMIC), b = pair_on(a.listener, &attr);
	struct op *target = ops_with_access(a.server, 1, 8, WORD_ACCESS);
	struct op *ops[] = { ops_new(a.client, EACH, 8), ops_new(b.client, EACH, 8) };
	bool seen[2 * EACH] = { false };

	for (int i = 0; i < 2 * EACH; i++)
		assert_ok(fetch_add(&ops[i % 2][i / 2], op_rloc(target), 1));
	eventually(ops[0][EACH - 1].ok && ops[1][EACH - 1].ok);
	for (int i = 0; i < 2 * EACH; i++) {
		uint64_t ticket = word(&ops[i % 2][i / 2]);

		assert_true(ticket < 2 * (uint64_t)EACH && !seen[ticket]);
		seen[ticket] = true;
	}
}

TEST(atomics_are_checked)
{
	struct pair p = capable_pair(NULL, MSK_CAP_ATOMIC);
	struct op *target = ops_new(p.server, 1, 16), *op = ops_new(p.client, 1, 8);
	msk_rloc_t rloc = op_rloc(target);

	assert_int_equal(fetch_add(ops_new(p.client, 1, 4), rloc, 1), EINVAL);
	assert_int_equal(fetch_add(op, (msk_rloc_t){ rloc.raddr + 4, rloc.rkey, 8 }, 1), EINVAL);
	assert_int_equal(fetch_add(op, (msk_rloc_t){ rloc.raddr, rloc.rkey, 7 }, 1), EMSGSIZE);
	/* The region does not allow them. */
	assert_ok(fetch_add(op, rloc, 1));
	eventually(p.client->disconnects);
	assert_true(op->failed && op->d.status == IBV_WC_REM_ACCESS_ERR && !word(target));
}

TEST(a_flush_follows_the_writes_before_it)
{
	struct pair p = pair_new(NULL);
	struct op *target = ops_new(p.server, 1, 2 * MIB), *out = ops_new(p.client, 1, 2 * MIB);
	struct op *flushed = ops_new(p.client, 1, 8);

	assert_true(msk_get_capabilities(p.client->t) & MSK_CAP_READ);
	assert_int_equal(msk_get_capabilities(p.listener->t), 0);
	op_fill(out, 5);
	op_fill(flushed, 6);
	assert_int_equal(flush(flushed, (msk_rloc_t){ 0 }), EMSGSIZE);
	assert_ok(post_write(out, target));
	assert_ok(flush(flushed, op_rloc(target)));
	eventually(flushed->ok);
	/* The race detector cannot see what orders the two, so give it a lock to go by. */
	assert_works(p.server, p.client);
	assert_true(op_holds(target, 2 * MIB, 5) && op_holds(flushed, 8, 6));
}

TEST(a_flush_does_not_succeed_after_a_write_that_the_peer_refused)
{
	struct pair p = pair_new(NULL);
	struct op *target = ops_with_access(p.server, 1, 8, IBV_ACCESS_REMOTE_READ);
	struct op *ops = ops_new(p.client, 2, 8);
	/* Otherwise the connection might end before the flush was posted at all. */
	struct gate *gate = block_worker(p.server, p.client);

	assert_ok(post_write(&ops[0], target));
	assert_ok(flush(&ops[1], op_rloc(target)));
	open_gate(gate);
	eventually(p.client->disconnects);
	assert_int_equal(ops[1].failed, 1);
}
