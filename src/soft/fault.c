/* SPDX-License-Identifier: MIT */
/* Ending the inbound stream when a frame cannot be carried out, and telling the peer why. */
#include "soft.h"

void soft_rx_stop(struct soft_link *sl, int err, const char *why)
{
	sl->rx.stopped = true;
	link_fail(sl->link, err, why);
}

int soft_fault_to_errno(enum fault fault)
{
	switch (fault) {
	case FAULT_TOO_LONG:
		return EMSGSIZE;
	case FAULT_READ_KEY:
	case FAULT_READ_BOUNDS:
	case FAULT_ACCESS:
	case FAULT_KEY:
	case FAULT_BOUNDS:
		return EACCES;
	default:
		return EPROTO;
	}
}

static COLD bool fault_at(struct soft_link *sl, enum fault fault, const struct ibv_sge *range)
{
	struct soft_rx *rx = &sl->rx;
	bool in_read = rx->seg.opcode == RDMAP_READ_REQUEST && soft_fault_to_errno(fault) == EACCES;
	struct link *link = sl->link;
	char why[128];

	snprintf(why, sizeof(why), "the peer sent %s", fault_text(fault));
	rx->stopped = true;
	lock(&link->lock);
	soft_terminate(sl, fault, fault == FAULT_CRC ? NULL : rx->header,
		       in_read ? rx->control : NULL);
	link_fail_at_locked(link, soft_fault_to_errno(fault), why, range);
	unlock(&link->lock);
	return false;
}

bool soft_rx_fault(struct soft_link *sl, enum fault fault)
{
	return fault_at(sl, fault, NULL);
}

/* A shared receive is spared, because it goes back to its queue for another connection. */
void soft_blame_request(struct link *link, struct request *req, enum ibv_wc_status status)
{
	if (req->op == OP_RECV && link->srq)
		return;
	lock(&link->lock);
	req->status = (uint8_t)status;
	unlock(&link->lock);
}

/* Returns the first element of the request that the frame's payload was for. */
static struct ibv_sge blame_sink(struct soft_link *sl, uint8_t opcode)
{
	struct request *req = is_send(opcode) ? sl->rx.receive : sl->rx.read;

	if (is_send(opcode) && sl->link->srq)
		srq_condemn(req);
	else
		soft_blame_request(sl->link, req, IBV_WC_LOC_PROT_ERR);
	return req->sge[0];
}

static bool stop_with_terminate(struct soft_link *sl, enum fault fault, const uint8_t *header,
				int err, const char *why, const struct ibv_sge *range)
{
	sl->rx.stopped = true;
	lock(&sl->link->lock);
	soft_terminate(sl, fault, header, NULL);
	link_fail_at_locked(sl->link, err, why, range);
	unlock(&sl->link->lock);
	return false;
}

bool soft_sink_unreachable(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	struct ibv_sge buffer;

	if (rx->seg.opcode == RDMAP_WRITE)
		return fault_at(sl, FAULT_KEY, &rx->target);
	buffer = blame_sink(sl, rx->seg.opcode);
	return stop_with_terminate(sl, FAULT_LOCAL, NULL, EACCES,
				   "a buffer is not registered for writing", &buffer);
}

bool soft_sink_faulted(struct soft_link *sl, uint8_t opcode, int err)
{
	const char *why = "registered memory cannot be written: " FAULT_CAUSES;
	struct soft_rx *rx = &sl->rx;
	struct ibv_sge buffer;

	if (err != EFAULT)
		return stop_with_terminate(sl, FAULT_LOCAL, NULL, err, strerror(err), NULL);
	/*
	 * Several writes may have been placed at once. So the Terminate can quote none, and the
	 * sentence names the latest.
	 */
	if (opcode == RDMAP_WRITE)
		return stop_with_terminate(sl, FAULT_ACCESS, NULL, err, why, &rx->target);
	if (opcode == RDMAP_ATOMIC_REQUEST)
		return stop_with_terminate(sl, FAULT_ACCESS, rx->header, err, why, &rx->target);
	buffer = blame_sink(sl, opcode);
	return stop_with_terminate(sl, FAULT_LOCAL, NULL, err, why, &buffer);
}

bool soft_check_remote(struct soft_link *sl, const struct ibv_sge *range, int access)
{
	bool read = access != IBV_ACCESS_REMOTE_WRITE;

	/* An empty operation touches no memory, so its key may be anything and is not checked. */
	switch (range->length ? keys_check(&sl->poller->placement.pins, range, access) : REACH_OK) {
	case REACH_OK:
		return true;
	case REACH_NO_KEY:
		return fault_at(sl, read ? FAULT_READ_KEY : FAULT_KEY, range);
	case REACH_BOUNDS:
		return fault_at(sl, read ? FAULT_READ_BOUNDS : FAULT_BOUNDS, range);
	default:
		return fault_at(sl, FAULT_ACCESS, range);
	}
}
