/* SPDX-License-Identifier: MIT */
#include "ages.h"
#include "core/fill.h"

#define TICK_MS 100
#define TICK (TICK_MS * MSEC)

/* The time at which post_clock would have been 0, had it never stood still. */
static uint64_t origin;

static void tick(struct timer *timer)
{
	WRITE_ONCE(post_clock, (uint32_t)((now_ns() - origin) / TICK));
	timer_start(timer->loop, timer, TICK - (now_ns() - origin) % TICK, tick);
}

void ages_start(struct loop *loop, struct timer *timer)
{
	origin = now_ns() - READ_ONCE(post_clock) * TICK;
	timer_start(loop, timer, TICK, tick);
}

uint64_t age_ms(const struct request *req)
{
	return (uint64_t)(READ_ONCE(post_clock) - req->posted_at) * TICK_MS;
}
