/* SPDX-License-Identifier: MIT */
/* When keepalive looks and when it gives up, with a simulated clock, provider and host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>

#include "core/keepalive.h"

#define PERIODS 20
#define NEVER UINT64_MAX

/* Times are in milliseconds since connecting. */
static struct world {
	uint64_t now, looked_at, dies_at, given_up_at;
	uint64_t probe_gap; /* the host is asked this often, and answers at once while it lives */
	bool tells_silence;
	unsigned int looks;
	void (*due)(struct timer *timer);
} world;

void __wrap_timer_start_tick(struct loop *loop, struct timer *timer, uint64_t tick,
			     unsigned int count, void (*expired)(struct timer *timer));
void __wrap_link_abandon(struct link *link, const char *format, ...);

void __wrap_timer_start_tick(struct loop *loop, struct timer *timer, uint64_t tick,
			     unsigned int count, void (*expired)(struct timer *timer))
{
	assert_true(count > 0);
	world.now += count * tick / MSEC;
	world.due = expired;
}

void __wrap_link_abandon(struct link *link, const char *format, ...)
{
	world.given_up_at = world.now;
}

static uint64_t last_heard(void)
{
	return min(world.now, world.dies_at) / world.probe_gap * world.probe_gap;
}

static enum probe_result probe(struct link *link, unsigned int *silent_ms)
{
	uint64_t silence = world.now - last_heard();
	bool heard = !world.looks++ || last_heard() > world.looked_at;

	world.looked_at = world.now;
	if (world.tells_silence)
		*silent_ms = (unsigned int)silence;
	if (heard)
		return PROBE_HEARD;
	return silence >= world.probe_gap ? PROBE_UNANSWERED : PROBE_IDLE;
}

static void simulate(int period, bool tells_silence, uint64_t dies_at)
{
	static struct provider provider = { .ops.probe = probe };
	static struct worker worker;
	static struct conn conn;

	/* These are the gaps of the tcp provider, and of verbs, which asks at each tick. */
	world = (struct world){ .probe_gap =
					tells_silence ? max(period / 4000, 1) * 1000 : period / 8,
				.tells_silence = tells_silence,
				.dies_at = dies_at };
	conn.keepalive = (struct keepalive){ 0 };
	conn.link.provider = &provider;
	conn.link.worker = &worker;
	conn.link.options.keepalive_ms = period;
	keepalive_start(&conn);
	while (!world.given_up_at && world.now <= (uint64_t)period * PERIODS)
		world.due(&conn.keepalive.timer);
}

static const int periods[] = { 2000, 3000, 4000, 10000, 60000, DAY_MS };

static void a_dead_host_is_given_up_late_in_the_period(void **state)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(periods); i++) {
		uint64_t period = (uint64_t)periods[i / 2];

		for (uint64_t death = 0; death < 5 * period; death += period / 97) {
			simulate((int)period, i % 2, death);
			assert_in_range(world.given_up_at, last_heard() + period * 6 / 8,
					last_heard() + period * 7 / 8);
		}
	}
}

static void a_living_host_is_looked_at_twice_in_a_period(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		simulate(periods[i], true, NEVER);
		assert_int_equal(world.given_up_at, 0);
		assert_in_range(world.looks, PERIODS, 2 * PERIODS + 2);
	}
}

static void a_provider_that_must_ask_is_called_at_each_tick(void **state)
{
	simulate(2000, false, NEVER);
	assert_int_equal(world.given_up_at, 0);
	assert_int_equal(world.looks, 8 * PERIODS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dead_host_is_given_up_late_in_the_period),
		cmocka_unit_test(a_living_host_is_looked_at_twice_in_a_period),
		cmocka_unit_test(a_provider_that_must_ask_is_called_at_each_tick),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
