/* SPDX-License-Identifier: MIT */
#include "link.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Copies of early answers. Beyond this they keep their receives, and the peer must wait. */
#define INBOX_LIMIT (16 << 20)

static void on_disconnect(msk_trans_t *trans)
{
	struct link *link = trans->private_data;

	pthread_mutex_lock(&link->lock);
	link->closed = true;
	link->error = link->error ?: msk_get_reason(trans, NULL);
	pthread_cond_signal(&link->changed);
	pthread_mutex_unlock(&link->lock);
}

static size_t weight(uint32_t size)
{
	return sizeof(struct arrival) + size;
}

/* A post fails only on a connection that is ending. */
static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct link *link = arg;
	struct arrival *arrival;
	bool copy;

	pthread_mutex_lock(&link->lock);
	copy = link->inbox_bytes + weight(data->size) <= INBOX_LIMIT;
	arrival = malloc(weight(copy ? data->size : 0));
	if (arrival) {
		*arrival = (struct arrival){ .held = data, .data = data->data, .size = data->size };
		if (copy) {
			arrival->held = NULL;
			arrival->data = memcpy(arrival->copy, data->data, data->size);
			link->inbox_bytes += weight(data->size);
			msk_post_recv(trans, data, on_message, NULL, link);
		}
		*link->inbox_tail = arrival;
		link->inbox_tail = &arrival->next;
	} else {
		link->error = ENOMEM;
	}
	pthread_cond_signal(&link->changed);
	pthread_mutex_unlock(&link->lock);
}

static void on_sent(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct link *link = arg;

	pthread_mutex_lock(&link->lock);
	link->sent++;
	pthread_cond_signal(&link->changed);
	pthread_mutex_unlock(&link->lock);
}

/* With the lock held. Any news from the peer starts the time limit again. */
static int await_news(struct link *link)
{
	if (link->error)
		return link->error;
	return tool_wait_until(&link->changed, &link->lock, tool_now() + link->options->timeout)
		       ? 0
		       : ETIMEDOUT;
}

static int await_sends(struct link *link, uint64_t most_left)
{
	int err = 0;

	pthread_mutex_lock(&link->lock);
	while (!err && link->posted - link->sent > most_left)
		err = await_news(link);
	pthread_mutex_unlock(&link->lock);
	return err;
}

int link_send(struct link *link, const uint8_t *data, uint32_t size)
{
	msk_data_t *buffer = &link->buffers[link->posted % link->geometry.sends];
	int err = await_sends(link, link->geometry.sends - 1);

	if (err)
		return err;
	buffer->size = size;
	if (size)
		memcpy(buffer->data, data, size);
	if (msk_post_send(link->trans, buffer, on_sent, NULL, link))
		return msk_get_reason(link->trans, NULL) ?: EIO;
	link->posted++;
	return 0;
}

/* On verbs, a peer that closes on getting the last message can have it reported as lost. */
static bool last_is_in_doubt(struct link *link)
{
	return link->trans->qp && !await_sends(link, 1);
}

int link_finish(struct link *link)
{
	int err = await_sends(link, 0);

	if (err == ECONNRESET && last_is_in_doubt(link))
		tool_note("the peer closed without acknowledging the last message");
	else if (err)
		return err;
	msk_disconnect(link->trans);
	pthread_mutex_lock(&link->lock);
	while (!link->closed)
		pthread_cond_wait(&link->changed, &link->lock);
	pthread_mutex_unlock(&link->lock);
	return link->error == ECANCELED || link->error == ECONNRESET ? 0 : link->error;
}

int link_receive(struct link *link, struct arrival **arrival)
{
	int err = 0;

	pthread_mutex_lock(&link->lock);
	while (!err && !link->inbox)
		err = await_news(link);
	*arrival = link->inbox;
	if (link->inbox) {
		link->inbox = link->inbox->next;
		if (!link->inbox)
			link->inbox_tail = &link->inbox;
		if (!(*arrival)->held)
			link->inbox_bytes -= weight((*arrival)->size);
	}
	pthread_mutex_unlock(&link->lock);
	return *arrival ? 0 : err ?: EIO;
}

void link_release(struct link *link, struct arrival *arrival)
{
	if (arrival->held)
		msk_post_recv(link->trans, arrival->held, on_message, NULL, link);
	free(arrival);
}

msk_trans_attr_t link_attributes(const struct options *o, const struct geometry *g)
{
	return (msk_trans_attr_t){
		.disconnect_callback = on_disconnect,
		.debug = tool_debug_bits(o->verbosity),
		.server = o->side == SIDE_SERVER ? 16 : MSK_CLIENT,
		.timeout = (long)(o->timeout * 1000),
		.sq_depth = (int)g->sends,
		.rq_depth = (int)g->receives,
		.node = o->place.node,
		.port = o->place.port,
	};
}

static int make_buffers(struct link *link)
{
	const struct geometry *g = &link->geometry;
	size_t total = (size_t)g->sends * g->send_size + (size_t)g->receives * g->receive_size;
	uint8_t *at;
	int err;

	link->buffers = calloc(g->sends + g->receives, sizeof(*link->buffers));
	link->memory = at = malloc(total);
	if (!link->buffers || !at)
		return tool_error(ENOMEM, "cannot allocate %zu MiB of buffers", total >> 20);
	err = tool_register(link->trans, at, total, IBV_ACCESS_LOCAL_WRITE, &link->mr);
	for (unsigned int i = 0; !err && i < g->sends + g->receives; i++) {
		uint32_t size = i < g->sends ? g->send_size : g->receive_size;

		link->buffers[i] = (msk_data_t){ .data = at, .max_size = size, .mr = link->mr };
		at += size;
		if (i >= g->sends)
			msk_post_recv(link->trans, &link->buffers[i], on_message, NULL, link);
	}
	return err;
}

static int make_transport(struct link *link, msk_trans_t *listener)
{
	msk_trans_attr_t attr = link_attributes(link->options, &link->geometry);
	int err;

	if (listener) {
		link->trans = msk_accept_one(listener);
		return link->trans ? 0 : tool_setup_error(listener, errno);
	}
	err = tool_open(&link->trans, &attr);
	if (!err && (err = msk_connect(link->trans)))
		tool_setup_error(link->trans, err);
	return err;
}

int link_open(struct link *link, const struct options *o, const struct geometry *geometry,
	      msk_trans_t *listener, const struct party *self)
{
	int err;

	*link = (struct link){
		.options = o,
		.geometry = *geometry,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.inbox_tail = &link->inbox,
	};
	err = make_transport(link, listener) ?: make_buffers(link);
	if (err)
		return err;
	link->trans->private_data = link;
	msk_set_option(link->trans, MSK_OPT_LINGER_MS, link->trans->timeout);
	err = tool_offer_private_data(link->trans, self->private_data, self->private_size, false);
	if (err)
		return err;
	err = listener ? msk_finalize_accept(link->trans) : msk_finalize_connect(link->trans);
	return err ? tool_setup_error(link->trans, err) : 0;
}

void link_close(struct link *link)
{
	struct arrival *arrival;

	msk_destroy_trans(&link->trans);
	while ((arrival = link->inbox)) {
		link->inbox = arrival->next;
		free(arrival);
	}
	if (link->mr)
		msk_dereg_mr(link->mr);
	free(link->memory);
	free(link->buffers);
}
