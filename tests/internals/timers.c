/* SPDX-License-Identifier: MIT */
/* What many timers cost an event loop, counted in its turns. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <cmocka.h>

#include "base/loop.h"

#define COUNT 1000

static struct loop loop;
static struct timer timers[COUNT];
static int expiries, early;

static void count_expiry(struct timer *timer)
{
	expiries++;
	early += now_ns() < timer->node.key;
}

static int open_loop(void **state)
{
	memset(&loop, 0, sizeof(loop));
	memset(timers, 0, sizeof(timers));
	expiries = early = 0;
	loop_lock(&loop);
	return loop_init(&loop);
}

static int close_loop(void **state)
{
	loop_unlock(&loop);
	loop_fini(&loop);
	return early;
}

static void no_turn_runs_a_whole_crowd(void **state)
{
	for (int i = 0; i < COUNT; i++)
		timer_start(&loop, &timers[i], 0, count_expiry);
	while (expiries < COUNT) {
		int before = expiries;

		loop_wait_drops_lock(&loop);
		assert_in_range(expiries - before, 1, 64);
	}
}

/* They are far enough apart for a thread to fall asleep between any two. */
static void close_neighbours_share_a_turn(void **state)
{
	const int count = COUNT / 5;
	int turns = 0;

	for (int i = 0; i < count; i++)
		timer_start(&loop, &timers[i], (uint64_t)i * 250 * USEC, count_expiry);
	for (; expiries < count; turns++)
		loop_wait_drops_lock(&loop);
	assert_in_range(turns, 1, count / 4);
}

static void ticks_fall_on_multiples(void **state)
{
	const uint64_t tick = 7 * MSEC;

	for (unsigned int i = 0; i < COUNT; i++) {
		unsigned int count = 1 + i % 5;
		uint64_t before = now_ns();

		timer_start_tick(&loop, &timers[i], tick, count, count_expiry);
		assert_int_equal(timers[i].node.key % tick, 0);
		assert_in_range(timers[i].node.key - count * tick, before - tick / 2,
				now_ns() + tick / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(no_turn_runs_a_whole_crowd, open_loop, close_loop),
		cmocka_unit_test_setup_teardown(close_neighbours_share_a_turn, open_loop,
						close_loop),
		cmocka_unit_test_setup_teardown(ticks_fall_on_multiples, open_loop, close_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
