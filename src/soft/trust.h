/* SPDX-License-Identifier: MIT */
/*
 * A device pins a region's pages. Here the mapping can be anything and can change, so the kernel
 * makes the copies. That would add a third to the latency of small messages. So the CPU copies
 * posted buffers in a region that is trusted: it is ordinary memory, which only the program itself
 * can take away, it is in constant use, and the kernel has lately copied to or from it.
 */
#ifndef VAHANA_SOFT_TRUST_H
#define VAHANA_SOFT_TRUST_H

#include <infiniband/verbs.h>

#include "base/clock.h"
#include "base/util.h"

/* It starts zeroed. Any thread may use it, with no lock. */
struct trust {
	atomic_uint copies; /* that the kernel has made, until the mapping is looked up */
	atomic_bool ordinary;
	_Atomic uint64_t until; /* on the coarse clock */
};

static inline uint64_t trust_clock(void)
{
	return clock_ns(CLOCK_MONOTONIC_COARSE);
}

static inline bool trust_holds(struct trust *trust, uint64_t now)
{
	return now < atomic_load_explicit(&trust->until, memory_order_relaxed);
}

/* The kernel has copied to or from @mr, which was registered with @access, without a fault. */
void trust_confirm(struct trust *trust, const struct ibv_mr *mr, int access);
/* A copy has faulted, so the region is never trusted again. */
void trust_withdraw(struct trust *trust);

#endif
