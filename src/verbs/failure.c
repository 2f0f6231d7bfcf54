/* SPDX-License-Identifier: MIT */
/* No CM event follows when a queue pair fails, so a failed post or completion must end its link. */
#include <string.h>

#include "verbs.h"

/* Every Ethernet carries packets of this size. */
#define SAFE_MTU 1024

#define PEER_CLOSED "the peer closed the connection"

void verbs_post_failed(struct link *link, const char *call, int result, long refused)
{
	struct verbs_qp *pair = verbs_qp_of(link);
	int err = post_error(result);

	pair->written_off += (unsigned int)refused;
	/*
	 * The core has checked the request, and this is how cxgb4 tells of a close that has begun.
	 */
	if (err == EINVAL && is_iwarp(pair->qp->context))
		link_fail_locked(link, ECONNRESET, PEER_CLOSED);
	else
		link_fail_locked(link, err, "%s: %s", call, strerror(err));
}

/* The handshake's packets are small, so it succeeds on a path that drops large ones. */
static void fail_for_silence(struct verbs_qp *pair)
{
	const struct request *req = pair->link->sq.pending.head;

	pair->retries_exceeded = true;
	if (req && req->length > SAFE_MTU)
		link_fail_locked(
			pair->link, ETIMEDOUT,
			"the peer has stopped answering, at a %s of %u bytes; if its host is "
			"up, the likely cause is an MTU there or on the way that is smaller "
			"than this port's",
			op_name(req->op), req->length);
	else
		link_fail_locked(pair->link, ETIMEDOUT, "the peer has stopped answering");
}

static const struct request *large_request_out(const struct link *link)
{
	const struct request *req = link->sq.pending.head;

	while (req != link->sq.unsent && req->length <= SAFE_MTU)
		req = req->next;
	return req == link->sq.unsent ? NULL : req;
}

/*
 * On iWARP this is how a peer's close shows. Elsewhere the device has stopped the queue pair
 * itself, which Soft-RoCE also does when an interface refuses one of its packets.
 */
static void fail_for_flush(struct verbs_qp *pair)
{
	struct link *link = pair->link;
	const struct request *req;

	if (!link->broken)
		verbs_apply_events_locked(pair);
	if (link->broken)
		return;
	pair->stopped_unasked = true;
	req = is_iwarp(pair->qp->context) ? NULL : large_request_out(link);
	if (req)
		link_fail_locked(
			link, ECONNRESET,
			"the device has stopped the connection, at a %s of %u bytes; "
			"either an MTU on the way is smaller than this port's, or the peer "
			"broke its rules",
			op_name(req->op), req->length);
	else
		link_fail_locked(link, ECONNRESET, PEER_CLOSED ", or broke its rules");
}

static void fail_for_status(struct link *link, enum ibv_wc_status status, const struct request *req)
{
	const struct ibv_sge *range = NULL;
	struct ibv_sge remote;
	char why[128];

	if (req && status == IBV_WC_REM_ACCESS_ERR && req->op >= OP_WRITE) {
		remote = request_remote(req);
		range = &remote;
	} else if (req && (status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_ACCESS_ERR)) {
		range = req->sge;
	}
	snprintf(why, sizeof(why), "%s (%s)", ibv_wc_status_str(status), msk_wc_status_str(status));
	link_fail_at_locked(link, status_to_errno(status), why, range);
}

void verbs_fail_link_locked(struct verbs_qp *pair, enum ibv_wc_status status,
			    const struct request *req)
{
	struct link *link = pair->link;

	if (status == IBV_WC_WR_FLUSH_ERR)
		fail_for_flush(pair);
	else if (status == IBV_WC_RETRY_EXC_ERR)
		fail_for_silence(pair);
	else if (status == IBV_WC_LOC_LEN_ERR)
		link_fail_locked(link, EMSGSIZE,
				 "a message is larger than its receive, or that is not writable");
	else
		fail_for_status(link, status, req);
}

void verbs_fail_link(struct verbs_qp *pair, enum ibv_wc_status status)
{
	lock(&pair->link->lock);
	verbs_fail_link_locked(pair, status, NULL);
	unlock(&pair->link->lock);
}
