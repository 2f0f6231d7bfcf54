/* SPDX-License-Identifier: MIT */
/* What a device's event means for a link. */
#include <stdio.h>

#include "async.h"
#include "verbs.h"

static const struct meaning {
	const char *phrase;
	int err; /* with which the connection ends, or 0 */
} meanings[] = {
	[IBV_EVENT_QP_FATAL] = { "has stopped the connection after a fatal error", EIO },
	[IBV_EVENT_QP_ACCESS_ERR] = { "has refused the peer an access to memory", EACCES },
	[IBV_EVENT_QP_REQ_ERR] = { "has had an invalid request from the peer", EPROTO },
	[IBV_EVENT_CQ_ERR] = { "has lost the connection's completion queue", EIO },
	[IBV_EVENT_SRQ_ERR] = { "has lost the shared receive queue", EIO },
};

/* Return the errno value with which the event ends the connection, or 0. */
static int describe(const struct subscriber *subscriber, enum ibv_event_type type,
		    char text[LINK_EVENT_SIZE])
{
	const char *name = ibv_get_device_name(subscriber->qp->context->device);

	if (type == IBV_EVENT_DEVICE_FATAL) {
		snprintf(text, LINK_EVENT_SIZE, DEVICE_FAILED, name);
		return ENODEV;
	}
	if (type < ARRAY_SIZE(meanings) && meanings[type].phrase) {
		snprintf(text, LINK_EVENT_SIZE, "this host's %s %s", name, meanings[type].phrase);
		return meanings[type].err;
	}
	if (type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_PORT_ACTIVE)
		snprintf(text, LINK_EVENT_SIZE, "port %d of this host's %s is %s", subscriber->port,
			 name, type == IBV_EVENT_PORT_ERR ? "down" : "active");
	else
		snprintf(text, LINK_EVENT_SIZE, "port %d of this host's %s reports: %s",
			 subscriber->port, name, ibv_event_type_str(type));
	return 0;
}

/* A port that is down ends nothing, since it may be back before the device's retries run out. */
static void apply(const struct subscriber *subscriber, enum ibv_event_type type)
{
	bool routine = type == IBV_EVENT_COMM_EST || type == IBV_EVENT_QP_LAST_WQE_REACHED;
	struct link *link = subscriber->link;
	char text[LINK_EVENT_SIZE];
	int err = describe(subscriber, type, text);

	link_log(link, routine ? MSK_DEBUG_SETUP : MSK_DEBUG_EVENT, "device event: %s", text);
	if (!routine)
		link_device_event(link, type, text);
	if (!err || link->broken)
		return;
	/* A dead device cannot close a connection in good order. */
	link->abandoned |= type == IBV_EVENT_DEVICE_FATAL;
	link_fail_locked(link, err, "%s", text);
}

void verbs_apply_events_locked(struct verbs_qp *pair)
{
	struct event_batch batch;

	assert_held(&pair->link->lock);
	if (!pair->subscriber)
		return;
	async_read(pair->subscriber->reader);
	batch = async_take(pair->subscriber);
	for (unsigned int i = 0; i < batch.count; i++)
		apply(pair->subscriber, batch.types[i]);
}

void verbs_apply_events(struct verbs_qp *pair)
{
	lock(&pair->link->lock);
	verbs_apply_events_locked(pair);
	unlock(&pair->link->lock);
}
