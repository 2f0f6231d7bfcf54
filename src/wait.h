/* SPDX-License-Identifier: MIT */
/* A wait is a post whose callbacks, both of them the library's, wake the caller. */
#ifndef VAHANA_WAIT_H
#define VAHANA_WAIT_H

#include "queue.h"

struct waiter {
	struct lock lock;
	struct cond cond;
	struct worker *worker; /* set if the caller is a callback */
	atomic_bool done;
	int err; /* set before a failure is called back */
};

void waiter_wake(msk_trans_t *trans, msk_data_t *data, void *arg);

static inline struct waiter *request_waiter(const struct request *req)
{
	return req->callback == waiter_wake ? req->arg : NULL;
}

#endif
