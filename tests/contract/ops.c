/* SPDX-License-Identifier: MIT */
/* Buffers, and the operations on them. Each post must have had one callback when the test ends. */
#include "ledger.h"

struct region {
	struct ibv_mr *mr;
	int count;
	struct op ops[];
};

static uint8_t pattern(size_t i, int seed)
{
	return (uint8_t)(i + (i >> 8) * 7 + (i >> 16) * 13 + (size_t)seed * 31 +
			 ((size_t)seed >> 8));
}

void op_fill(struct op *op, int seed)
{
	for (size_t i = 0; i < op->d.max_size; i++)
		op->d.data[i] = pattern(i, seed);
}

bool op_holds(const struct op *op, size_t size, int seed)
{
	for (size_t i = 0; i < size; i++)
		if (op->d.data[i] != pattern(i, seed))
			return false;
	return true;
}

static struct region *region_of(struct op *ops)
{
	return (struct region *)((char *)ops - offsetof(struct region, ops));
}

static int close_region(void *object)
{
	struct region *region = object;
	struct op *ops = region->ops;
	int faults = ops_dereg(ops) != 0;

	for (int i = 0; i < region->count; i++) {
		if (ops[i].posts == ops[i].ok + ops[i].failed)
			continue;
		print_error("# buffer %d: %d posts, but %d callbacks and %d error callbacks\n", i,
			    ops[i].posts, ops[i].ok, ops[i].failed);
		faults++;
	}
	return faults;
}

struct op *ops_with_access(struct end *end, int count, size_t size, int access)
{
	struct region *region = ledger_enter(
		OPS, sizeof(*region) + (size_t)count * sizeof(struct op), close_region);
	size_t total = (size_t)count * size + 1;
	struct op *ops = region->ops;
	uint8_t *memory = scratch(total);

	region->count = count;
	region->mr = msk_reg_mr(end->t, memory, total, access);
	assert_non_null(region->mr);
	for (int i = 0; i < count; i++) {
		ops[i].end = end;
		ops[i].d = (msk_data_t){
			.data = memory + (size_t)i * size,
			.max_size = (uint32_t)size,
			.size = (uint32_t)size,
			.mr = region->mr,
			/* The library has no business with these two. */
			.next = (msk_data_t *)8,
			.status = IBV_WC_GENERAL_ERR,
		};
	}
	return ops;
}

struct op *ops_new(struct end *end, int count, size_t size)
{
	return ops_with_access(end, count, size, ALL_ACCESS);
}

int ops_dereg(struct op *ops)
{
	struct ibv_mr *mr = region_of(ops)->mr;

	region_of(ops)->mr = NULL;
	return mr ? msk_dereg_mr(mr) : 0;
}

msk_rloc_t op_rloc(const struct op *op)
{
	return (msk_rloc_t){ (uintptr_t)op->d.data, op->d.mr->rkey, op->d.max_size };
}

void ops_chain(struct op *ops, int count)
{
	for (int i = 1; i < count; i++)
		ops[i - 1].d.next = &ops[i].d;
}

static void note_callback(msk_trans_t *t, msk_data_t *data, struct op *op, atomic_int *counter)
{
	struct end *end = t->private_data;

	callback_begins(end);
	if (data != &op->d || (data->status == IBV_WC_SUCCESS) != (counter == &op->ok))
		end->breaches++;
	op->order = next_callback_order();
	op->state = __atomic_load_n(&t->state, __ATOMIC_ACQUIRE);
	op->via = t;
	op->thread = pthread_self();
	if (op->hook)
		op->hook(op);
	end->inside--;
	++*counter;
}

void op_succeeded(msk_trans_t *t, msk_data_t *data, void *op)
{
	note_callback(t, data, op, &((struct op *)op)->ok);
}

void op_failed(msk_trans_t *t, msk_data_t *data, void *op)
{
	note_callback(t, data, op, &((struct op *)op)->failed);
}

int op_posted(struct op *op, int result)
{
	op->posts += !result;
	return result;
}

int post_recv(struct op *op)
{
	return op_posted(op, msk_post_recv(op->end->t, &op->d, op_succeeded, op_failed, op));
}

int post_send(struct op *op)
{
	return op_posted(op, msk_post_send(op->end->t, &op->d, op_succeeded, op_failed, op));
}

int run_wait_recv(void *arg)
{
	struct op *op = arg;

	return msk_wait_recv(op->end->t, &op->d);
}

int post_read(struct op *op, const struct op *remote)
{
	msk_rloc_t rloc = op_rloc(remote);

	return op_posted(op, msk_post_read(op->end->t, &op->d, &rloc, op_succeeded, op_failed, op));
}

int post_write(struct op *op, const struct op *remote)
{
	msk_rloc_t rloc = op_rloc(remote);

	return op_posted(op,
			 msk_post_write(op->end->t, &op->d, &rloc, op_succeeded, op_failed, op));
}

void post_all(int (*post)(struct op *op), struct op *ops, int count)
{
	for (int i = 0; i < count; i++)
		assert_ok(post(&ops[i]));
}

void post_recvs_early(struct op *ops, int count)
{
	if (on_iwarp_device())
		post_all(post_recv, ops, count);
}

void post_recvs_late(struct op *ops, int count)
{
	if (!ops->posts)
		post_all(post_recv, ops, count);
}

int count_ok(const struct op *ops, int count)
{
	int total = 0;

	for (int i = 0; i < count; i++)
		total += ops[i].ok;
	return total;
}

int count_failed(const struct op *ops, int count)
{
	int total = 0;

	for (int i = 0; i < count; i++)
		total += ops[i].failed;
	return total;
}

void assert_works(struct end *from, struct end *to)
{
	struct op *out = ops_new(from, 1, 100), *in = ops_new(to, 1, 200);

	op_fill(out, 77);
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(in->ok && out->ok);
	assert_int_equal(in->d.size, 100);
	assert_true(op_holds(in, 100, 77));
}
