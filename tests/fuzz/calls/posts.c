/* SPDX-License-Identifier: MIT */
/* The stand-in's queues. An operation touches its memory as late as it can, at completion. */
#include "standin.h"

static void check_buffer(const struct post *post)
{
	const msk_data_t *data = post->data;

	check_region(data->mr->rkey, (uintptr_t)data->data,
		     post->verb == RECEIVE ? data->max_size : data->size,
		     post->verb == RECEIVE || post->verb == READ ? IBV_ACCESS_LOCAL_WRITE : 0);
}

/* A full queue would put the caller to sleep with a lock held, so the layer must never meet one. */
static int add(msk_trans_t *trans, struct post post)
{
	struct fake *fake = fake_of(trans);
	struct posts *queue = post.verb == RECEIVE ? &fake->receives : &fake->sends;

	if (fake->reason || world_fails())
		return EINVAL;
	check(post.verb == RECEIVE || fake->established);
	check(queue->count <
	      (unsigned int)(post.verb == RECEIVE ? min(trans->rq_depth, DEPTH) : DEPTH));
	check_buffer(&post);
	if (post.verb == SEND)
		watch_sent(fake, post.data->data, post.data->size);
	else if (post.verb != RECEIVE)
		check_granted(fake, &post);
	queue->at[queue->count++] = post;
	return 0;
}

int msk_post_recv(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
		  ctx_callback_t err_callback, void *arg)
{
	return add(trans, (struct post){ RECEIVE, data, { 0 }, callback, err_callback, arg });
}

int msk_post_send(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
		  ctx_callback_t err_callback, void *arg)
{
	return add(trans, (struct post){ SEND, data, { 0 }, callback, err_callback, arg });
}

int msk_post_read(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, ctx_callback_t callback,
		  ctx_callback_t err_callback, void *arg)
{
	check(!world.iwarp);
	return add(trans, (struct post){ READ, data, *rloc, callback, err_callback, arg });
}

int msk_post_write(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, ctx_callback_t callback,
		   ctx_callback_t err_callback, void *arg)
{
	return add(trans, (struct post){ WRITE, data, *rloc, callback, err_callback, arg });
}

static struct post shift(struct posts *queue)
{
	struct post post = queue->at[0];

	memmove(queue->at, queue->at + 1, --queue->count * sizeof(post));
	return post;
}

static void call_back(struct fake *fake, struct post post, bool succeeded)
{
	ctx_callback_t callback = succeeded ? post.callback : post.err_callback;

	post.data->status = succeeded ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR;
	if (callback)
		callback(&fake->trans, post.data, post.arg);
}

bool fake_deliver(struct fake *fake, const uint8_t *bytes, size_t size)
{
	struct post post;

	if (!fake->established || !fake->receives.count)
		return false;
	post = shift(&fake->receives);
	check(post.data->max_size == MESSAGE_BYTES);
	memcpy(post.data->data, bytes, size);
	post.data->size = size;
	watch_received(fake, bytes, size);
	call_back(fake, post, true);
	return true;
}

void fake_complete(struct fake *fake, bool succeeds)
{
	struct post post;

	if (!fake->sends.count)
		return;
	post = shift(&fake->sends);
	check_buffer(&post);
	if (post.verb != SEND)
		check_granted(fake, &post);
	if (post.verb == WRITE)
		check(is_all(post.data->data, post.data->size, fake->tag));
	if (post.verb == READ && succeeds)
		memset(post.data->data, fake->tag, post.data->size);
	if (!succeeds)
		msk_abort(&fake->trans, EREMOTEIO, NULL);
	call_back(fake, post, succeeds);
	/* Once one operation has failed, so do all that follow it. */
	while (!succeeds && fake->sends.count)
		call_back(fake, shift(&fake->sends), false);
}

void fake_flush(struct fake *fake)
{
	fake_complete(fake, false);
	while (fake->receives.count)
		call_back(fake, shift(&fake->receives), false);
}
