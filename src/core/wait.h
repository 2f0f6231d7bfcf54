/* SPDX-License-Identifier: MIT */
/* A wait is a post with waiter_wake() as both of its callbacks. */
#ifndef VAHANA_CORE_WAIT_H
#define VAHANA_CORE_WAIT_H

#include "provider/queue.h"

struct waiter {
	struct lock lock;
	struct cond cond;
	struct worker *worker; /* set if the caller is a callback */
	atomic_bool done;
	int err; /* deliver.c sets it before it calls a failure back */
};

void waiter_wake(msk_trans_t *trans, msk_data_t *data, void *arg);

static inline struct waiter *request_waiter(const struct request *req)
{
	return req->callback == waiter_wake ? req->arg : NULL;
}

#endif
