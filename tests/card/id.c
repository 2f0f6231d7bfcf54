/* SPDX-License-Identifier: MIT */
/* librdmacm's channels, ids and events. */
#include "card.h"

/* This is what the kernel works out for RoCE: 4.096 us times 2 to this power makes 0.54 s. */
#define DEFAULT_ACK_TIMEOUT 17

struct channel {
	struct rdma_event_channel pub;
	struct mailbox box;
	int ids;
};

/* A connection request is about its listener, as it is in the kernel. */
struct event {
	struct letter letter;
	struct rdma_cm_event pub;
	uint8_t data[MAX_PRIVATE_DATA];
};

static struct event *event_of(struct rdma_cm_event *pub)
{
	return (struct event *)((char *)pub - offsetof(struct event, pub));
}

EXPORT struct rdma_event_channel *rdma_create_event_channel(void)
{
	LOCKED;
	struct channel *channel = object_new(sizeof(*channel));

	if (mailbox_open(&channel->box)) {
		object_free(channel);
		return NULL;
	}
	thread_start();
	channel->pub.fd = channel->box.fd;
	return &channel->pub;
}

EXPORT void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	LOCKED;
	struct channel *own = checked(channel);

	require(!own->ids, "an event channel is destroyed before its ids");
	mailbox_close(&own->box);
	object_free(own);
}

struct id *id_new(struct rdma_event_channel *channel, void *context, enum rdma_port_space space)
{
	struct id *id = object_new(sizeof(*id));

	((struct channel *)checked(channel))->ids++;
	id->pub = (struct rdma_cm_id){ .channel = channel, .context = context, .ps = space };
	id->pub.qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC;
	id->sockets[0] = id->sockets[1] = -1;
	id->ack_timeout = card.path_ack_timeout ?: DEFAULT_ACK_TIMEOUT;
	return id;
}

EXPORT int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
			  enum rdma_port_space ps)
{
	LOCKED;

	*id = &id_new(channel, context, ps)->pub;
	return 0;
}

static void id_free(struct id *id)
{
	connect_abandon(id);
	for (int i = 0; i < 2; i++)
		if (id->sockets[i] >= 0)
			close(id->sockets[i]);
	((struct channel *)id->pub.channel)->ids--;
	object_free(id);
}

/* The requests that a listener's program has not fetched go with it. */
EXPORT int rdma_destroy_id(struct rdma_cm_id *id)
{
	LOCKED;
	struct id *own = checked(id);
	struct event *event;

	require(!id->qp, "an id is destroyed before its queue pair");
	card_publish();
	while (own->unacked)
		card_wait();
	card_learn();
	while ((event = mailbox_recall(&((struct channel *)id->channel)->box, id))) {
		if (event->pub.listen_id)
			id_free((struct id *)event->pub.id);
		free(event);
	}
	id_free(own);
	return 0;
}

struct rdma_cm_event *id_event(struct id *id, enum rdma_cm_event_type type, int status)
{
	struct event *event = zalloc(sizeof(*event));

	event->pub = (struct rdma_cm_event){ .id = &id->pub, .event = type, .status = status };
	mailbox_put(&((struct channel *)id->pub.channel)->box, &event->letter, id);
	return &event->pub;
}

void event_set_data(struct rdma_cm_event *event, const void *data, size_t size, size_t room)
{
	event->param.conn.private_data_len = (uint8_t)(has(IWARP) ? size : room);
	event->param.conn.private_data = size || !has(IWARP) ? event_of(event)->data : NULL;
	if (size)
		memcpy(event_of(event)->data, data, size);
}

EXPORT int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	LOCKED;
	struct channel *own = checked(channel);
	struct event *taken;

	while ((taken = mailbox_take(&own->box)) && ((struct id *)taken->pub.id)->muted)
		free(taken);
	if (!taken)
		return -1;
	((struct id *)taken->letter.about)->unacked++;
	*event = &taken->pub;
	connect_fetched(*event);
	return 0;
}

EXPORT int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	LOCKED;

	((struct id *)checked(event_of(event)->letter.about))->unacked--;
	free(event_of(event));
	card_publish();
	card_changed();
	return 0;
}

EXPORT int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval,
			   size_t optlen)
{
	bool is_flag = optname == RDMA_OPTION_ID_AFONLY || optname == RDMA_OPTION_ID_REUSEADDR;
	LOCKED;
	struct id *own = checked(id);

	require(level == RDMA_OPTION_ID && optlen == (is_flag ? sizeof(int) : sizeof(uint8_t)),
		"option %d of an id is given a value of %zu bytes", optname, optlen);
	if (optname == RDMA_OPTION_ID_AFONLY)
		own->afonly = *(int *)optval;
	else if (optname == RDMA_OPTION_ID_REUSEADDR)
		own->reuseaddr = *(int *)optval;
	else if (optname == RDMA_OPTION_ID_TOS)
		own->tos = *(uint8_t *)optval;
	else if (optname == RDMA_OPTION_ID_ACK_TIMEOUT)
		own->ack_timeout = *(uint8_t *)optval;
	else
		return fail(ENOSYS);
	return 0;
}
