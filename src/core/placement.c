/* SPDX-License-Identifier: MIT */
/*
 * link.worker is set once, under the CM lock and the link lock, so either is enough to read it.
 *
 * A client may be cloned before there are any workers, and before msk_loop_new() has made their
 * number one. So clones share a ticket, which is a worker's index plus one, modulo that number.
 */
#include "placement.h"

static struct worker *choose(struct conn *conn)
{
	struct workers *workers = &conn->engine->workers;

	if (conn->worker_ticket)
		return &workers->at[(conn->worker_ticket - 1) % (unsigned int)workers->count];
	return conn->listener ? workers->at : workers_least_loaded(workers);
}

void placement_take(struct conn *conn)
{
	assert_held(&conn->engine->cm.lock);
	if (conn->link.worker)
		return;
	conn_lock(conn);
	conn->link.worker = choose(conn);
	conn_unlock(conn);
	conn->has_worker_load = !conn->listener;
	conn->link.worker->load += conn->has_worker_load;
}

void placement_for_last_callbacks(struct conn *conn)
{
	assert_held(&conn->link.lock);
	if (!conn->link.worker)
		conn->link.worker = conn->worker_ticket ? choose(conn) : conn->engine->workers.at;
}

void placement_leave(struct conn *conn)
{
	if (conn->has_worker_load)
		conn->link.worker->load--;
}

void placement_share(struct conn *original, struct conn *clone)
{
	struct engine *engine = original->engine;

	assert_held(&engine->cm.lock);
	if (original->link.worker)
		original->worker_ticket = (unsigned int)original->link.worker->index + 1;
	else if (!original->worker_ticket)
		original->worker_ticket = engine->worker_tickets++ % ENGINE_MAX_WORKERS + 1;
	clone->worker_ticket = original->worker_ticket;
}
