/* SPDX-License-Identifier: MIT */
/* Blocking posts and receives, with a time limit, on top of the library's callbacks. */
#include "link.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * The most bytes of copied messages that the inbox holds. Beyond this, a message stays in its
 * receive buffer, which is not reposted, so that the peer has to wait.
 */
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

static size_t entry_size(uint32_t size)
{
	return sizeof(struct inbox_entry) + size;
}

/*
 * Add a message to the inbox. The result of the repost is ignored, because it fails only on a
 * connection that is ending.
 */
static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct link *link = arg;
	struct inbox_entry *entry;
	bool copy;

	pthread_mutex_lock(&link->lock);
	copy = link->inbox_bytes + entry_size(data->size) <= INBOX_LIMIT;
	entry = malloc(entry_size(copy ? data->size : 0));
	if (entry) {
		*entry = (struct inbox_entry){
			.held = data, .data = data->data, .size = data->size, .arrival = tool_now()
		};
		entry->has_immediate = !msk_get_imm(trans, &entry->immediate);
		if (copy) {
			entry->held = NULL;
			entry->data = memcpy(entry->copy, data->data, data->size);
			link->inbox_bytes += entry_size(data->size);
			msk_post_recv(trans, data, on_message, NULL, link);
		}
		*link->inbox_tail = entry;
		link->inbox_tail = &entry->next;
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

/*
 * Wait for the next completion, or for the end of the connection. Call it with the lock held. Each
 * call has the whole time limit, so any progress restarts the clock.
 */
static int await_event(struct link *link)
{
	if (link->error)
		return link->error;
	return tool_wait_until(&link->changed, &link->lock, tool_now() + link->options->timeout)
		       ? 0
		       : ETIMEDOUT;
}

/* Wait until at most @most_left sends are outstanding. */
static int await_sends(struct link *link, uint64_t most_left)
{
	int err = 0;

	pthread_mutex_lock(&link->lock);
	while (!err && link->posted - link->sent > most_left)
		err = await_event(link);
	pthread_mutex_unlock(&link->lock);
	return err;
}

int link_claim(struct link *link, uint8_t **buffer)
{
	*buffer = link->buffers[link->posted % link->plan.sends].data;
	return await_sends(link, link->plan.sends - 1);
}

static int post(struct link *link, msk_data_t *buffer, const struct capture_event *event,
		msk_rloc_t *target)
{
	msk_trans_t *trans = link->trans;

	if (event->type == EVENT_READ)
		return msk_post_read(trans, buffer, target, on_sent, NULL, link);
	if (event->type == EVENT_WRITE && event->has_immediate)
		return msk_post_write_imm(trans, buffer, 1, target, event->immediate, on_sent, NULL,
					  link);
	if (event->type == EVENT_WRITE)
		return msk_post_write(trans, buffer, target, on_sent, NULL, link);
	if (event->has_immediate)
		return msk_post_send_imm(trans, buffer, 1, event->immediate, on_sent, NULL, link);
	return msk_post_send(trans, buffer, on_sent, NULL, link);
}

int link_post(struct link *link, const struct capture_event *event, msk_rloc_t *target)
{
	msk_data_t *buffer = &link->buffers[link->posted % link->plan.sends];
	int err;

	buffer->size = event->size;
	err = post(link, buffer, event, target);
	link->refused = err && !tool_is_ending(link->trans);
	if (err)
		return link->refused ? err : msk_get_reason(link->trans, NULL) ?: err;
	link->posted++;
	return event->type == EVENT_READ ? await_sends(link, 0) : 0;
}

int link_pause(struct link *link, double deadline)
{
	int err;

	pthread_mutex_lock(&link->lock);
	while (!link->error && tool_wait_until(&link->changed, &link->lock, deadline))
		continue;
	err = link->error;
	pthread_mutex_unlock(&link->lock);
	return err;
}

/*
 * Return whether only the last send is unconfirmed, on verbs. There, a peer that closes as soon as
 * it gets the last message can make that send fail although it arrived.
 */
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

int link_receive(struct link *link, struct inbox_entry **entry)
{
	int err = 0;

	pthread_mutex_lock(&link->lock);
	while (!err && !link->inbox)
		err = await_event(link);
	*entry = link->inbox;
	if (link->inbox) {
		link->inbox = link->inbox->next;
		if (!link->inbox)
			link->inbox_tail = &link->inbox;
		if (!(*entry)->held)
			link->inbox_bytes -= entry_size((*entry)->size);
	}
	pthread_mutex_unlock(&link->lock);
	return *entry ? 0 : err ?: EIO;
}

void link_entry_free(struct link *link, struct inbox_entry *entry)
{
	if (entry->held)
		msk_post_recv(link->trans, entry->held, on_message, NULL, link);
	free(entry);
}

msk_trans_attr_t link_attributes(const struct options *o, const struct buffer_plan *plan)
{
	return (msk_trans_attr_t){
		.disconnect_callback = on_disconnect,
		.debug = tool_debug_bits(o->verbosity),
		.server = o->side == SIDE_SERVER ? MAX_CONNECTIONS : MSK_CLIENT,
		.timeout = (long)(o->timeout * 1000),
		.sq_depth = (int)plan->sends,
		.rq_depth = (int)plan->receives,
		.node = o->place.node,
		.port = o->place.port,
	};
}

static int make_buffers(struct link *link)
{
	const struct buffer_plan *plan = &link->plan;
	size_t total =
		(size_t)plan->sends * plan->send_size + (size_t)plan->receives * plan->receive_size;
	uint8_t *at;
	int err;

	link->buffers = calloc(plan->sends + plan->receives, sizeof(*link->buffers));
	link->memory = at = malloc(total);
	if (!link->buffers || !at)
		return tool_error(ENOMEM, "cannot allocate %zu MiB of buffers", total >> 20);
	err = tool_register(link->trans, at, total,
			    plan->reads ? (int)tool_option(link->trans, MSK_OPT_READ_ACCESS)
					: IBV_ACCESS_LOCAL_WRITE,
			    &link->mr);
	for (unsigned int i = 0; !err && i < plan->sends + plan->receives; i++) {
		uint32_t size = i < plan->sends ? plan->send_size : plan->receive_size;

		link->buffers[i] = (msk_data_t){ .data = at, .max_size = size, .mr = link->mr };
		at += size;
		if (i >= plan->sends)
			err = tool_library_error(msk_post_recv(link->trans, &link->buffers[i],
							       on_message, NULL, link));
	}
	return err;
}

static int make_transport(struct link *link, msk_trans_t *listener)
{
	msk_trans_attr_t attr = link_attributes(link->options, &link->plan);

	if (listener) {
		link->trans = msk_accept_one(listener);
		return link->trans ? 0 : tool_library_error(errno);
	}
	return tool_open(&link->trans, &attr) ?: tool_library_error(msk_connect(link->trans));
}

int link_open(struct link *link, const struct options *o, const struct buffer_plan *plan,
	      msk_trans_t *listener)
{
	int err;

	*link = (struct link){
		.options = o,
		.plan = *plan,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.inbox_tail = &link->inbox,
	};
	tool_cond_init(&link->changed);
	err = make_transport(link, listener) ?: make_buffers(link);
	if (err)
		return err;
	link->trans->private_data = link;
	msk_set_option(link->trans, MSK_OPT_LINGER_MS, link->trans->timeout);
	return 0;
}

int link_establish(struct link *link, const uint8_t *private_data, size_t size)
{
	bool serves = link->options->side == SIDE_SERVER;

	return tool_pass_private_data(link->trans, private_data, size, false)
		       ?: tool_library_error(serves ? msk_finalize_accept(link->trans)
						    : msk_finalize_connect(link->trans));
}

void link_close(struct link *link)
{
	struct inbox_entry *entry;

	msk_destroy_trans(&link->trans);
	while ((entry = link->inbox)) {
		link->inbox = entry->next;
		free(entry);
	}
	if (link->mr)
		msk_dereg_mr(link->mr);
	free(link->memory);
	free(link->buffers);
}
