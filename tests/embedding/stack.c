/* SPDX-License-Identifier: MIT */
/* Every call works on the smallest stack that a thread can have. */
#include <limits.h>
#include <sys/param.h>

#include "tour.h"

static void *run_tour(void *arg)
{
	tour();
	return NULL;
}

/* A process of its own has yet to bind its symbols and find its devices, which takes stack too. */
ROLE(tour_on_a_small_stack, kib)
{
	size_t size = MAX(strtoul(kib, NULL, 10) * KIB, (size_t)PTHREAD_STACK_MIN);
	pthread_attr_t attr;
	pthread_t thread;

	/* The guard is so wide that no frame can step over it. */
	return !freopen("/dev/null", "w", stdout) || pthread_attr_init(&attr) ||
	       pthread_attr_setstacksize(&attr, size) || pthread_attr_setguardsize(&attr, MIB) ||
	       pthread_create(&thread, &attr, run_tour, NULL) || pthread_join(thread, NULL);
}

TEST(every_call_works_on_a_stack_of_16_kib)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip_because("the sanitizers need larger stacks");
#endif
	assert_ok(reap(spawn("tour_on_a_small_stack", "16")));
}
