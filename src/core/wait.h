/* SPDX-License-Identifier: MIT */
/* A wait is a post with waiter_wake() as both of its callbacks. */
#ifndef VAHANA_CORE_WAIT_H
#define VAHANA_CORE_WAIT_H

#include "provider/queue.h"

void waiter_wake(msk_trans_t *trans, msk_data_t *data, void *arg);
/* The wait @req is about to be called back, and is to give @err. */
void waiter_set_error(const struct request *req, int err);

static inline bool request_is_wait(const struct request *req)
{
	return req->callback == waiter_wake;
}

#endif
