/* SPDX-License-Identifier: MIT */
/* The peer has ended the connection with a Terminate, which may quote the frame at fault. */
#include "soft.h"

/* Reads are answered in order, so the open ones have the numbers that follow the last answered. */
static struct request *find_read(struct soft_link *sl, uint32_t msn)
{
	uint32_t next = sl->rx.reads_answered + 1 + sl->rx.rtr_response_awaited;

	for (struct request *req = sl->link->sq.pending.head; req; req = req->next)
		if (req->stage == READ_ASKED && next++ == msn)
			return req;
	return NULL;
}

static bool takes_a_receive(const struct request *req)
{
	return req->op == OP_SEND || req->op == OP_WRITE_IMM;
}

/* The first send that has not gone out whole has the number that is next. */
static struct request *find_send(struct soft_link *sl, uint32_t msn)
{
	const struct queue *sq = &sl->link->sq;
	uint32_t next = sl->tx.msn[QUEUE_SEND];
	struct request *req;

	for (req = sq->pending.head; req != sq->unsent; req = req->next)
		next -= takes_a_receive(req);
	for (req = sq->pending.head; req; req = req->next)
		if (takes_a_receive(req) && next++ == msn)
			return req;
	return NULL;
}

static bool covers(const struct request *req, const struct segment *seg)
{
	return (req->op == OP_WRITE || req->op == OP_WRITE_IMM) && req->remote.key == seg->stag &&
	       seg->offset - req->remote.addr < req->length;
}

/* Writes have no numbers, and one that has not begun to go out cannot be the one. */
static struct request *find_write(struct soft_link *sl, const struct segment *seg)
{
	const struct queue *sq = &sl->link->sq;

	for (struct request *req = sq->pending.head; req; req = req->next) {
		if (covers(req, seg))
			return req;
		if (req == sq->unsent)
			break;
	}
	return NULL;
}

/* A send or a write has often succeeded already, and then nothing is left to blame. */
static struct request *find_culprit(struct soft_link *sl)
{
	struct segment seg;

	if (!terminate_quotes(sl->rx.control, sl->rx.seg.size, &seg))
		return NULL;
	if (is_tagged(seg.opcode))
		return seg.opcode == RDMAP_WRITE ? find_write(sl, &seg) : NULL;
	if (queue_of(seg.opcode) == QUEUE_READ)
		return find_read(sl, seg.msn);
	return queue_of(seg.opcode) == QUEUE_SEND ? find_send(sl, seg.msn) : NULL;
}

static enum ibv_wc_status status_for(enum fault fault)
{
	if (soft_fault_to_errno(fault) == EACCES)
		return IBV_WC_REM_ACCESS_ERR;
	return fault == FAULT_TOO_LONG ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

/*
 * Return @range, filled in with the memory that the peer has refused; or NULL if that is unknown.
 */
static struct ibv_sge *find_range(struct soft_link *sl, const struct request *culprit,
				  struct ibv_sge *range)
{
	struct segment seg;

	if (culprit && culprit->op >= OP_WRITE)
		*range = request_remote(culprit);
	else if (terminate_quotes(sl->rx.control, sl->rx.seg.size, &seg) && is_tagged(seg.opcode))
		*range = (struct ibv_sge){ seg.offset, seg.size, seg.stag };
	else
		return NULL;
	return range;
}

/* siw encodes a Terminate unlike the RFC, so its contents only shape the errors reported. */
bool soft_take_terminate(struct soft_link *sl)
{
	enum fault fault = terminate_decode(sl->rx.control, sl->rx.seg.size);
	struct link *link = sl->link;
	bool of_access = soft_fault_to_errno(fault) == EACCES;
	struct request *culprit;
	struct ibv_sge range;
	char why[160];

	snprintf(why, sizeof(why), "the peer says that we sent %s (code %04x)", fault_text(fault),
		 (unsigned int)fault);
	sl->rx.stopped = true;
	sl->peer_gone = true;
	lock(&link->lock);
	culprit = find_culprit(sl);
	if (culprit)
		culprit->status = (uint8_t)status_for(fault);
	link_fail_at_locked(link, of_access ? EACCES : EREMOTEIO, why,
			    of_access ? find_range(sl, culprit, &range) : NULL);
	unlock(&link->lock);
	return false;
}
