/* SPDX-License-Identifier: MIT */
/* Events are called back in the connection's own turns, so they keep the rules of its callbacks. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "events.h"

/* Once closing has begun, another turn before the disconnect callback is not certain. */
void events_on_device_event(struct link *link, enum ibv_event_type type, const char *sentence)
{
	struct conn *conn = conn_of_link(link);
	struct event_queue *queue = conn->events;

	assert_held(&link->lock);
	if (!link->options.event_callback || !conn_is_open(conn))
		return;
	queue = queue ?: calloc(1, sizeof(*queue));
	if (!queue)
		return;
	if (queue->count == LINK_MAX_EVENTS)
		memmove(queue->at, queue->at + 1, --queue->count * sizeof(*queue->at));
	queue->at[queue->count].type = type;
	log_escape(queue->at[queue->count++].sentence, sizeof(queue->at->sentence), sentence);
	conn->events = queue;
	conn->due |= DUE_EVENTS;
	link_schedule(link);
}

void events_deliver_drops_lock(struct conn *conn)
{
	const struct link_options *options = &conn->link.options;
	struct event_queue *queue = conn->events;
	unsigned int count = conn->phase < PHASE_ENDED ? queue->count : 0;

	conn->events = NULL;
	conn->due &= ~(unsigned int)DUE_EVENTS;
	conn_unlock(conn);
	assert_no_locks();
	for (unsigned int i = 0; i < count; i++) {
		options->event_callback(&conn->pub, queue->at[i].type, queue->at[i].sentence,
					options->event_arg);
		worker_after_callback(conn->link.worker);
	}
	free(queue);
	conn_lock(conn);
}

#define refuse(err, why) error_set(trans, err, "cannot watch the device: " why)

PUBLIC int msk_watch_device(msk_trans_t *trans, msk_event_callback_t callback, void *arg)
{
	struct conn *conn = conn_of(trans);
	bool in_time;

	if (!trans)
		return refuse(EINVAL, "the transport is NULL");
	if (engine_inherited(conn->engine))
		return refuse(EINVAL, INHERITED);
	loop_lock(&conn->engine->cm);
	in_time = conn->phase == PHASE_NEW;
	if (in_time) {
		conn->link.options.watches_device = true;
		conn->link.options.event_callback = callback;
		conn->link.options.event_arg = arg;
	}
	loop_unlock(&conn->engine->cm);
	return in_time ? 0 : refuse(EBUSY, "that must come before binding or connecting");
}
