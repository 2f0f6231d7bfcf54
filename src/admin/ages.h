/* SPDX-License-Identifier: MIT */
/* The ages of pending operations. */
#ifndef VAHANA_ADMIN_AGES_H
#define VAHANA_ADMIN_AGES_H

#include "base/loop.h"
#include "provider/queue.h"

/* Keep the core's post_clock going, with @timer. Time before this call counts in no age. */
void ages_start(struct loop *loop, struct timer *timer);
/* Return how long ago @req was posted to a send queue, to within 100 ms. */
uint64_t age_ms(const struct request *req);

#endif
