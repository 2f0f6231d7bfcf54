/* SPDX-License-Identifier: MIT */
/*
 * Forwarding messages from one side of a relay to the other. A buffer is posted for a receive again
 * only after its send has completed, so a slow side slows the other down.
 */
#include "common/clock.h"
#include "common/message.h"
#include "relay.h"

/* Finish with a block that has been sent, or cannot be. Call it with the relay's lock held. */
static void recycle_block(struct block *block)
{
	struct relay *r = block->relay;

	r->ends[block->side].undelivered--;
	/*
	 * Repost even if the other side has closed: the peer on this side may not read the messages
	 * that we still have for it until its own sends complete.
	 */
	forward_post_receive(block);
	if (r->ends[block->side].closed)
		pthread_cond_signal(&r->changed);
}

static void on_sent(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct block *block = arg;

	pthread_mutex_lock(&block->relay->lock);
	recycle_block(block);
	pthread_mutex_unlock(&block->relay->lock);
}

/*
 * Inject the faults, record the message, and send it to the other side. A message that cannot be
 * recorded is not sent. Call it with the relay's lock held.
 */
static void record_and_send(struct block *block)
{
	struct relay *r = block->relay;
	struct end *from = &r->ends[block->side], *to = &r->ends[!block->side];
	msk_data_t *data = &block->data;

	for (int kind = 0; kind < FAULT_KINDS; kind++)
		fault_apply(&from->faults[kind], data->data, data->size);
	if (writer_message(&r->proxy->writer, &r->recording, block->side, data->data, data->size)) {
		r->proxy->failed = true;
		return;
	}
	data->mr = to->mr;
	if (!to->trans || msk_post_send(to->trans, data, on_sent, on_sent, block))
		recycle_block(block);
}

/* Neither the file's layout nor every provider has immediate data on a Send. */
static void warn_of_immediate(struct relay *r, enum side side, msk_trans_t *trans)
{
	uint32_t value;

	if (r->ends[side].sent_immediate || msk_get_imm(trans, &value))
		return;
	r->ends[side].sent_immediate = true;
	tool_print("client %u: immediate data is neither passed on nor recorded", r->number);
}

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct block *block = arg;
	struct relay *r = block->relay;
	double delay = r->proxy->options->delay;

	warn_of_immediate(r, block->side, trans);
	pthread_mutex_lock(&r->lock);
	r->ends[block->side].undelivered++;
	if (r->started && !r->queue && delay <= 0) {
		record_and_send(block);
	} else {
		block->due = tool_now() + delay;
		block->next = NULL;
		*r->queue_tail = block;
		r->queue_tail = &block->next;
		pthread_cond_signal(&r->changed);
	}
	pthread_mutex_unlock(&r->lock);
}

/* The result of the post is ignored, because it fails only on a connection that is ending. */
void forward_post_receive(struct block *block)
{
	struct end *end = &block->relay->ends[block->side];

	block->data.mr = end->mr;
	if (end->trans)
		msk_post_recv(end->trans, &block->data, on_message, NULL, block);
}

void forward_on_disconnect(msk_trans_t *trans)
{
	struct relay *r = trans->private_data;
	enum side side = trans->server == MSK_CLIENT ? SIDE_SERVER : SIDE_CLIENT;
	const char *why;

	pthread_mutex_lock(&r->lock);
	if (msk_get_reason(trans, &why) == ETIMEDOUT && !r->ends[side].trans)
		tool_print("client %u: %s", r->number, why);
	if (!r->ends[!side].closed)
		r->first_closed = side;
	r->ends[side].closed = true;
	pthread_cond_signal(&r->changed);
	pthread_mutex_unlock(&r->lock);
}

static bool is_drained(const struct end *end)
{
	return end->closed && !end->undelivered;
}

/*
 * Wait until the relay changes. Returns false, to give up, if one side has closed and the other has
 * taken none of its remaining messages for DRAIN_TIMEOUT_SECONDS.
 */
static bool await_change(struct relay *r)
{
	if (!r->ends[r->first_closed].closed)
		return !pthread_cond_wait(&r->changed, &r->lock);
	if (tool_wait_until(&r->changed, &r->lock, tool_now() + DRAIN_TIMEOUT_SECONDS))
		return true;
	tool_print("client %u: giving up on messages that have waited %d s", r->number,
		   DRAIN_TIMEOUT_SECONDS);
	return false;
}

void forward_until_closed(struct relay *r)
{
	while (!r->stopping && !is_drained(&r->ends[SIDE_CLIENT]) &&
	       !is_drained(&r->ends[SIDE_SERVER])) {
		struct block *block = r->queue;

		if (!block) {
			if (!await_change(r))
				return;
		} else if (block->due > tool_now()) {
			tool_wait_until(&r->changed, &r->lock, block->due);
		} else {
			r->queue = block->next;
			if (!r->queue)
				r->queue_tail = &r->queue;
			record_and_send(block);
		}
	}
}
