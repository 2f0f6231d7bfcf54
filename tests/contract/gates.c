/* SPDX-License-Identifier: MIT */
/* Gates, which hold a worker inside a callback. */
#include "ledger.h"

static int open_at_end(void *gate)
{
	open_gate(gate);
	return 0;
}

struct gate *gate_new(void)
{
	struct gate *gate = ledger_enter(GATE, sizeof(*gate), open_at_end);

	assert_ok(sem_init(&gate->opened, 0, 0));
	return gate;
}

void wait_at_gate(struct gate *gate)
{
	gate->entered = true;
	/* The test opens the gate when it ends, even if it has failed. */
	while (sem_wait(&gate->opened))
		;
}

void open_gate(struct gate *gate)
{
	sem_post(&gate->opened);
}

static void hold_callback(struct op *op)
{
	wait_at_gate(op->context);
}

struct gate *block_worker(struct end *from, struct end *to)
{
	struct gate *gate = gate_new();
	struct op *in = ops_new(to, 1, 1), *out = ops_new(from, 1, 1);

	in->hook = hold_callback;
	in->context = gate;
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(gate->entered);
	return gate;
}
