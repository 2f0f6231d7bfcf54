/* SPDX-License-Identifier: MIT */
/*
 * To look up and pin a region takes longer than to copy a short message. So a link remembers the
 * last trusted region that it used in each direction, and the CPU copies through that window with
 * no pin. Its user must keep a deregistration from returning meanwhile in another way: a sender
 * holds the link lock with its request still pending, and a receiver holds the poll lock.
 */
#ifndef VAHANA_SOFT_WINDOW_H
#define VAHANA_SOFT_WINDOW_H

#include "keys.h"

/* Close @window if its region may have gone, or if its trust has run out. */
static inline void window_check(struct window *window, const struct keys *keys, uint64_t now)
{
	if (unlikely(window->removals != keys->removals || now >= window->until))
		window->length = 0;
}

static inline bool window_shows(const struct window *window, const struct ibv_sge *sge)
{
	uint64_t offset = sge->addr - window->start;

	return sge->lkey == window->key && offset < window->length &&
	       sge->length <= window->length - offset;
}

/* Return whether the CPU may touch @sge, for @access. That must be the same for every call. */
static inline bool window_allows(struct window *window, struct keys *keys,
				 const struct ibv_sge *sge, int access)
{
	return likely(window_shows(window, sge)) ||
	       (keys_open_window(keys, sge->lkey, access, window) && window_shows(window, sge));
}

#endif
