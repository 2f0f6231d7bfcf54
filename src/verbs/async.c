/* SPDX-License-Identifier: MIT */
/*
 * librdmacm opens a device once for the whole process, and each event goes to whoever reads it
 * first. So every engine that wants events watches the descriptor, and the one that reads an event
 * passes it to the subscribers of all. No engine depends on another's running, and no thread is
 * needed.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>

#include "async.h"

#define READ_BATCH 64
#define STALE_BATCHES 64

/* A forked child cannot use verbs, so it never takes this lock, and fork() need not wait for it. */
static struct lock readers_lock;
static struct list readers = { &readers, &readers };

static void give(struct subscriber *subscriber, enum ibv_event_type type)
{
	struct event_batch *waiting = &subscriber->waiting;
	struct reader *reader = subscriber->reader;

	if (waiting->count == LINK_MAX_EVENTS)
		memmove(waiting->types, waiting->types + 1, --waiting->count * sizeof(type));
	waiting->types[waiting->count++] = type;
	if (type == IBV_EVENT_DEVICE_FATAL)
		subscriber->device_failed = true;
	if (list_empty(&reader->due))
		eventfd_write(reader->bell.fd, 1);
	if (list_empty(&subscriber->due_node))
		list_append(&reader->due, &subscriber->due_node);
}

static bool is_about_a_qp(enum ibv_event_type type)
{
	return type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
	       type == IBV_EVENT_QP_ACCESS_ERR || type == IBV_EVENT_QP_LAST_WQE_REACHED ||
	       type == IBV_EVENT_COMM_EST || type == IBV_EVENT_SQ_DRAINED ||
	       type == IBV_EVENT_PATH_MIG || type == IBV_EVENT_PATH_MIG_ERR;
}

static bool concerns(const struct ibv_async_event *event, const struct subscriber *subscriber)
{
	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		return true;
	case IBV_EVENT_CQ_ERR:
		return event->element.cq == subscriber->qp->send_cq;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return event->element.srq == subscriber->qp->srq;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_PKEY_CHANGE:
	case IBV_EVENT_SM_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
	case IBV_EVENT_GID_CHANGE:
		return event->element.port_num == subscriber->port;
	default:
		return is_about_a_qp(event->event_type) && event->element.qp == subscriber->qp;
	}
}

static void offer(struct table_node *node, void *arg)
{
	struct subscriber *subscriber = container_of(node, struct subscriber, node);
	const struct ibv_async_event *event = arg;

	if (concerns(event, subscriber))
		give(subscriber, event->event_type);
}

/* Each connection with shared receives ends with an event, so those must not cost a walk. */
static void route(struct reader *reader, struct ibv_async_event *event)
{
	struct table_node *node;

	if (!is_about_a_qp(event->event_type)) {
		table_walk(&reader->subscribers, offer, event);
		return;
	}
	node = table_find(&reader->subscribers, event->element.qp->qp_num);
	for (; node; node = table_next(node))
		offer(node, event);
}

/*
 * An event's object cannot be destroyed until the event is acknowledged, so its address is good for
 * routing until then. Returns 0 if there may be more events.
 */
static int read_batch(struct ibv_context *context)
{
	struct ibv_async_event event;
	struct reader *reader;

	for (int i = 0; i < READ_BATCH; i++) {
		if (ibv_get_async_event(context, &event))
			return last_error();
		list_for_each(reader, &readers, node)
			if (reader->context == context)
				route(reader, &event);
		ibv_ack_async_event(&event);
	}
	return 0;
}

bool async_read(struct reader *reader)
{
	int err;

	lock(&readers_lock);
	err = read_batch(reader->context);
	unlock(&readers_lock);
	return !err || err == EAGAIN || err == EINTR;
}

static struct reader *find_reader(const struct ibv_context *context)
{
	struct reader *reader;

	list_for_each(reader, &readers, node)
		if (reader->context == context)
			return reader;
	return NULL;
}

static int stop_blocking(struct reader *reader)
{
	const struct reader *other = find_reader(reader->context);
	int flags = fcntl(reader->device.fd, F_GETFL);

	if (flags < 0 || fcntl(reader->device.fd, F_SETFL, flags | O_NONBLOCK))
		return last_error();
	reader->was_blocking = other ? other->was_blocking : !(flags & O_NONBLOCK);
	return 0;
}

int async_add_reader(struct reader *reader)
{
	int err;

	list_init(&reader->due);
	lock(&readers_lock);
	err = stop_blocking(reader);
	if (!err) {
		/* The kernel keeps events since the device was opened, and they are no news. */
		for (int i = 0; i < STALE_BATCHES && !read_batch(reader->context); i++)
			;
		list_append(&readers, &reader->node);
	}
	unlock(&readers_lock);
	return err;
}

void async_remove_reader(struct reader *reader)
{
	int fd = reader->device.fd;

	lock(&readers_lock);
	list_remove(&reader->node);
	if (reader->was_blocking && !find_reader(reader->context))
		fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
	unlock(&readers_lock);
	table_reset(&reader->subscribers);
}

void async_subscribe(struct subscriber *subscriber)
{
	list_init(&subscriber->due_node);
	lock(&readers_lock);
	table_add(&subscriber->reader->subscribers, &subscriber->node, subscriber->qp->qp_num);
	unlock(&readers_lock);
}

void async_unsubscribe(struct subscriber *subscriber)
{
	lock(&readers_lock);
	table_remove(&subscriber->reader->subscribers, &subscriber->node);
	list_remove(&subscriber->due_node);
	unlock(&readers_lock);
}

/* The bell goes on ringing until none is due. */
struct subscriber *async_next_due(struct reader *reader)
{
	struct subscriber *subscriber = NULL;
	eventfd_t rings;

	lock(&readers_lock);
	if (list_empty(&reader->due))
		eventfd_read(reader->bell.fd, &rings);
	else
		subscriber = list_pop(&reader->due, struct subscriber, due_node);
	unlock(&readers_lock);
	return subscriber;
}

struct event_batch async_take(struct subscriber *subscriber)
{
	struct event_batch batch;

	lock(&readers_lock);
	batch = subscriber->waiting;
	subscriber->waiting.count = 0;
	unlock(&readers_lock);
	return batch;
}
