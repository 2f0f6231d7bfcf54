/* SPDX-License-Identifier: MIT */
/* What the application can ask about a transport. */
#include <string.h>

#include "conn.h"
#include "provider/srq.h"

PUBLIC struct msk_pd *msk_getpd(msk_trans_t *trans)
{
	return trans ? trans->pd : null_with_errno(EINVAL);
}

PUBLIC struct sockaddr *msk_get_src_addr(msk_trans_t *trans)
{
	return trans ? &conn_of(trans)->link.src.sa : null_with_errno(EINVAL);
}

PUBLIC struct sockaddr *msk_get_dst_addr(msk_trans_t *trans)
{
	return trans ? &conn_of(trans)->link.dst.sa : null_with_errno(EINVAL);
}

PUBLIC uint16_t msk_get_src_port(msk_trans_t *trans)
{
	return trans ? address_port(&conn_of(trans)->link.src) : 0;
}

PUBLIC uint16_t msk_get_dst_port(msk_trans_t *trans)
{
	return trans ? address_port(&conn_of(trans)->link.dst) : 0;
}

PUBLIC void msk_print_devinfo(msk_trans_t *trans)
{
	struct domain *domain = trans ? conn_of(trans)->link.domain : NULL;

	if (domain)
		domain->provider->ops.describe(domain, stdout);
	else
		puts("no device yet");
}

PUBLIC unsigned int msk_get_capabilities(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);
	unsigned int capabilities;

	if (!trans)
		return 0;
	conn_lock(conn);
	capabilities = conn->link.established ? conn->link.capabilities : 0;
	conn_unlock(conn);
	return capabilities;
}

PUBLIC int msk_get_reason(msk_trans_t *trans, const char **sentence)
{
	struct conn *conn = conn_of(trans);
	const char *text = conn ? conn->reason_text : NULL;
	int reason;

	if (sentence)
		*sentence = "";
	if (!trans)
		return EINVAL;
	conn_lock(conn);
	/* A reason found during the handshake is hidden, as a failure may yet replace it. */
	reason = conn->phase == PHASE_HANDSHAKE ? 0 : conn->reason;
	if (reason == ECANCELED && conn->link.abandoned) {
		reason = ETIMEDOUT;
		text = "closed by this side, before the peer had taken all that was sent";
	}
	conn_unlock(conn);
	if (reason && sentence)
		*sentence = text;
	return reason;
}

PUBLIC int msk_get_imm(msk_trans_t *trans, uint32_t *value)
{
	struct conn *conn = conn_of(trans);
	bool latest;

	if (!trans || !value)
		return EINVAL;
	conn_lock(conn);
	latest = conn->imm_serial && conn->imm_serial == conn->pub.stats.rx_pkt;
	if (latest)
		*value = conn->imm;
	conn_unlock(conn);
	return latest ? 0 : ENODATA;
}

static struct msk_counters read_counters(struct conn *conn)
{
	struct link *link = &conn->link;
	struct srq *srq = link->srq;
	const struct queue *rq = srq ? &srq->queue : &link->rq;
	struct msk_counters all;

	conn_lock(conn);
	if (srq)
		lock(&srq->lock);
	all = (struct msk_counters){ conn->pub.stats, link->sq.stalls, rq->stalls, rq->fewest };
	if (srq)
		unlock(&srq->lock);
	conn_unlock(conn);
	return all;
}

PUBLIC int msk_get_counters(msk_trans_t *trans, struct msk_counters *counters, size_t size)
{
	struct msk_counters now;

	if (!trans || !counters)
		return EINVAL;
	now = read_counters(conn_of(trans));
	memset(counters, 0, size);
	memcpy(counters, &now, min(size, sizeof(now)));
	return 0;
}
