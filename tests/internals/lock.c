/* SPDX-License-Identifier: MIT */
/*
 * A race of the light unlock that takes three threads. The test is the one that wants the lock, and
 * a simulated futex plays the other two at the worst moments.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>

#include "base/futex.h"
#include "base/lock.h"

static struct lock wanted_lock;
static bool waker_is_late, woken;

int futex(atomic_uint *word, int op, unsigned int value, const struct timespec *at)
{
	if (op == FUTEX_WAKE) {
		woken = true;
		return 0;
	}
	if (at)
		return ETIMEDOUT;
	/* A thread that unlocked long ago goes on, just before this one is in the kernel. */
	if (waker_is_late)
		lock_wake_wanted(&wanted_lock);
	waker_is_late = woken = false;
	if (*word != value)
		return EAGAIN;
	/* This thread is now asleep for good, unless the holder wakes it. */
	unlock_lightly(&wanted_lock);
	assert_true(woken);
	return 0;
}

static void a_late_waker_leaves_nobody_asleep_on_a_free_lock(void **state)
{
	lock(&wanted_lock);
	waker_is_late = true;
	lock_contended(&wanted_lock);
	assert_false(waker_is_late);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_late_waker_leaves_nobody_asleep_on_a_free_lock),
	};

	return cmocka_run_group_tests_name("lock", tests, NULL, NULL) != 0;
}
