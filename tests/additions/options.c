/* SPDX-License-Identifier: MIT */
/* Options. What keepalive does when packets vanish is in tests/faults/network.sh. */
#include <sched.h>

#include "contract/harness.h"

TEST(options_are_checked_inherited_and_settled)
{
	static const long table[][3] = {
		{ MSK_OPT_KEEPALIVE_MS, 5000, 1999 },
		{ MSK_OPT_CRC, 1, 2 },
		{ MSK_OPT_LINGER_MS, 9000, 0 },
	};

	for (int i = 0; i < 3; i++) {
		enum msk_option option = (enum msk_option)table[i][0];
		struct pair p = pair_with_option(option, table[i][1]);
		long value;

		assert_ok(msk_get_option(p.server->t, option, &value));
		assert_int_equal(value, table[i][1]);
		assert_int_equal(msk_set_option(p.listener->t, option, table[i][2]), EINVAL);
		assert_int_equal(msk_set_option(p.client->t, option, table[i][1]), EBUSY);
		assert_works(p.client, p.server);
		assert_works(p.server, p.client);
	}
}

TEST(keepalive_from_the_environment)
{
	msk_trans_attr_t attr = { .node = "", .port = "" };
	msk_trans_t *t;
	long value;

	setenv("VAHANA_KEEPALIVE_MS", "soon", 1);
	assert_int_equal(msk_init(&t, &attr), EINVAL);
	setenv("VAHANA_KEEPALIVE_MS", "7000", 1);
	t = end_new(NULL, 0, "1")->t;
	unsetenv("VAHANA_KEEPALIVE_MS");
	assert_ok(msk_get_option(t, MSK_OPT_KEEPALIVE_MS, &value));
	assert_int_equal(value, 7000);
}

TEST(crc_from_the_environment)
{
	static const char *const texts[] = { "", "0", "1" };

	for (int i = 0; i < 3; i++) {
		struct pair p;
		long value;

		setenv("VAHANA_CRC", texts[i], 1);
		p = pair_new(NULL);
		unsetenv("VAHANA_CRC");
		assert_ok(msk_get_option(p.server->t, MSK_OPT_CRC, &value));
		assert_int_equal(value, i == 2);
		assert_works(p.client, p.server);
	}
}

TEST(a_slow_callback_is_no_dead_host)
{
	struct pair idle = pair_with_option(MSK_OPT_KEEPALIVE_MS, 2000);
	struct pair busy = pair_with_option(MSK_OPT_KEEPALIVE_MS, 2000);
	size_t size = on_verbs() ? 64 * KIB : 64 * MIB;
	struct op *out = ops_new(busy.client, 1, size), *in = ops_new(busy.server, 1, size);
	struct gate *gates[] = { block_worker(idle.client, idle.server),
				 block_worker(busy.client, busy.server) };

	post_recvs_early(in, 1);
	assert_ok(post_send(out));
	/* It is the kernels that probe and answer, and the fake clock does not reach them. */
	pass_real_time(5000);
	open_gate(gates[0]);
	open_gate(gates[1]);
	post_recvs_late(in, 1);
	eventually(in->ok && out->ok);
	assert_works(idle.client, idle.server);
	assert_works(busy.server, busy.client);
}

TEST(a_post_gives_eagain_in_place_of_sleeping)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 2, .use_srq = shared });
		struct op *in = ops_new(p.server, 3, 8);
		struct msk_counters counters;

		assert_ok(msk_set_option(p.server->t, MSK_OPT_NONBLOCK, 1));
		post_all(post_recv, in, 2);
		assert_int_equal(post_recv(&in[2]), EAGAIN);
		assert_ok(post_send(ops_new(p.client, 1, 8)));
		eventually(in->ok);
		assert_ok(post_recv(&in[2]));
		assert_ok(msk_get_counters(p.server->t, &counters, sizeof(counters)));
		assert_true(counters.rq_stalls == 1 && counters.sq_stalls == 0);
	}
}

static void assert_pinned(struct end *from, struct end *to, int cpu)
{
	struct op *in = ops_new(to, 1, 8);
	cpu_set_t set;

	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(from, 1, 8)));
	eventually(in->ok);
	assert_ok(pthread_getaffinity_np(in->thread, sizeof(set), &set));
	assert_true(CPU_COUNT(&set) == 1 && CPU_ISSET(cpu, &set));
}

TEST(workers_are_pinned_in_turn_early_or_late)
{
	struct end *listener = end_new(&(msk_trans_attr_t){ .worker_count = 2 }, 4, "0");
	int cpus[2] = { sched_getcpu(), sched_getcpu() };
	struct pair a, b;
	cpu_set_t allowed;

	assert_ok(sched_getaffinity(0, sizeof(allowed), &allowed));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && cpu != cpus[0])
			cpus[1] = cpu;
	assert_int_equal(msk_set_worker_cpus(listener->t, &(int){ 100000 }, 1), EINVAL);
	assert_ok(msk_set_worker_cpus(listener->t, cpus, 2));
	bind_listener(listener);
	a = pair_on(listener, NULL);
	b = pair_on(listener, NULL);
	assert_pinned(a.client, a.server, cpus[0]);
	assert_pinned(b.client, b.server, cpus[1]);
	assert_ok(msk_set_worker_cpus(a.server->t, &cpus[1], 1));
	assert_pinned(a.client, a.server, cpus[1]);
}
