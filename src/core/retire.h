/* SPDX-License-Identifier: MIT */
/* The book-keeping for a request that has left the done list. All of it needs the link lock. */
#ifndef VAHANA_CORE_RETIRE_H
#define VAHANA_CORE_RETIRE_H

#include "conn.h"
#include "provider/srq.h"
#include "stats.h"

/* With any of these bits, the worker logs or times each completion. */
#define DEBUG_DELIVERY (MSK_DEBUG_SEND | MSK_DEBUG_RECV | MSK_DEBUG_SPEED)

/* Unlink a request from the done list. If it is not the first, the worker's turn may end early. */
static inline struct request *unlink_done(struct conn *conn, struct request **place)
{
	if (*place == conn->last_due)
		conn->last_due = NULL;
	return fifo_unlink(&conn->link.done, place);
}

static inline void set_received_sizes(const struct request *req)
{
	msk_data_t *data = req->data;
	uint32_t left = req->length;

	for (int i = 1; i < req->num_sge; i++) {
		data->size = min(left, req->sge[i - 1].length);
		left -= data->size;
		data = data->next;
	}
	data->size = left;
}

static inline void retire_success(struct conn *conn, const struct request *req)
{
	if (req->op == OP_RECV) {
		set_received_sizes(req);
		stats_count_receive(conn, req->length);
	} else {
		stats_count_send(conn, &req->call);
	}
}

static inline void retire_slot(struct conn *conn, struct request *req)
{
	if (req->op != OP_RECV) {
		conn->sends_out--;
		queue_put_slot(&conn->link.sq, req);
	} else if (req->recv.srq) {
		srq_put_slot(req);
	} else {
		queue_put_slot(&conn->link.rq, req);
	}
}

#endif
