/* SPDX-License-Identifier: MIT */
/*
 * The fake clock. In a program that is built with the harness, CLOCK_MONOTONIC runs as usual, but a
 * test can move it forward, and the library's timers follow. So a test gives the library a deadline
 * that no busy machine reaches by accident, and then skips to it.
 *
 * The clock belongs to one process. It cannot hasten the kernel's own deadlines, such as those of
 * TCP's keepalive or of Soft-RoCE's retries.
 */
#ifndef VAHANA_TEST_CLOCK_H
#define VAHANA_TEST_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* The time that the library sees. */
int64_t clock_ms(void);
/* Move the clock forward in one leap. Tests mostly want pass_time(), which waits for the timers. */
void clock_skip(long ms);
/* Whether the library has dealt with every deadline that the last leap made due. */
bool clock_timers_have_run(void);
/* How often the library has set a timerfd, as it does whenever one has woken a thread. */
long clock_timer_settings(void);

#endif
