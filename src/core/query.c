/* SPDX-License-Identifier: MIT */
/* What the application can ask about a transport. */
#include <string.h>

#include "attempts.h"
#include "base/cancel.h"
#include "base/error.h"
#include "conn.h"
#include "provider/srq.h"
#include "stats.h"

/* Return whether the transport is there. If not, say what could not be had, and set errno. */
static bool given(const msk_trans_t *trans, const char *what)
{
	if (!trans)
		errno = error_set(NULL, EINVAL, "cannot get %s: the transport is NULL", what);
	return trans;
}

PUBLIC struct msk_pd *msk_getpd(msk_trans_t *trans)
{
	return given(trans, "the domain") ? trans->pd : NULL;
}

/* A client's port is open until it connects. Once the application has asked, it has to be fixed. */
static uint16_t promise_port(struct conn *conn)
{
	CANCEL_GUARD(guard);
	struct link *link = &conn->link;
	char cause[CAUSE_SIZE];
	int saved = errno, err = 0;
	uint16_t port;

	loop_lock(&conn->engine->cm);
	link->port_promised = true;
	if (conn->phase == PHASE_READY)
		err = link->provider->ops.reserve_port(link);
	if (err) {
		attempt_cause(cause, err, link->failed_step);
		error_record(&conn->pub, "cannot reserve a local port: %s", cause);
		link->failed_step = NULL;
	}
	port = address_port(&link->src);
	loop_unlock(&conn->engine->cm);
	errno = saved;
	return port;
}

static uint16_t source_port(struct conn *conn)
{
	if (link_is_client(&conn->link) && conn->phase < PHASE_RUNNING &&
	    !engine_inherited(conn->engine))
		return promise_port(conn);
	return address_port(&conn->link.src);
}

PUBLIC struct sockaddr *msk_get_src_addr(msk_trans_t *trans)
{
	if (!given(trans, "the local address"))
		return NULL;
	source_port(conn_of(trans));
	return &conn_of(trans)->link.src.sa;
}

PUBLIC struct sockaddr *msk_get_dst_addr(msk_trans_t *trans)
{
	return given(trans, "the peer's address") ? &conn_of(trans)->link.dst.sa : NULL;
}

PUBLIC uint16_t msk_get_src_port(msk_trans_t *trans)
{
	return given(trans, "the local port") ? source_port(conn_of(trans)) : 0;
}

PUBLIC uint16_t msk_get_dst_port(msk_trans_t *trans)
{
	return given(trans, "the peer's port") ? address_port(&conn_of(trans)->link.dst) : 0;
}

PUBLIC void msk_print_devinfo(msk_trans_t *trans)
{
	CANCEL_GUARD(guard);
	struct domain *domain = trans ? conn_domain(conn_of(trans)) : NULL;

	if (domain)
		domain->provider->ops.describe(domain, stdout);
	else
		puts("no device yet");
}

PUBLIC unsigned int msk_get_capabilities(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);
	unsigned int capabilities;

	if (!given(trans, "the capabilities"))
		return 0;
	conn_lock(conn);
	capabilities = conn->link.established ? conn->link.capabilities : 0;
	conn_unlock(conn);
	return capabilities;
}

PUBLIC int msk_get_reason(msk_trans_t *trans, const char **sentence)
{
	struct conn *conn = conn_of(trans);
	const char *text;
	int reason;

	if (sentence)
		*sentence = "";
	if (!given(trans, "the reason"))
		return EINVAL;
	conn_lock(conn);
	/* A reason found during the handshake is hidden, as a failure may yet replace it. */
	reason = conn->phase == PHASE_HANDSHAKE ? 0 : conn_reason(conn, &text);
	conn_unlock(conn);
	if (reason && sentence)
		*sentence = text;
	return reason;
}

PUBLIC int msk_get_imm(msk_trans_t *trans, uint32_t *value)
{
	struct conn *conn = conn_of(trans);
	bool latest;

	if (!given(trans, "immediate data"))
		return EINVAL;
	if (!value)
		return error_set(trans, EINVAL, "cannot get immediate data: its place is NULL");
	conn_lock(conn);
	latest = conn->imm_serial && conn->imm_serial == READ_ONCE(conn->pub.stats.rx_pkt);
	if (latest)
		*value = conn->imm;
	conn_unlock(conn);
	if (!latest)
		return error_routine(ENODATA,
				     "cannot get immediate data: the last receive had none");
	return 0;
}

static struct msk_counters read_counters(struct conn *conn)
{
	struct link *link = &conn->link;
	struct srq *srq = link->srq;
	const struct queue *rq = srq ? &srq->queue : &link->rq;
	struct msk_counters all;
	struct stats_snapshot now;

	conn_lock(conn);
	stats_snapshot(conn, &now);
	if (srq)
		lock(&srq->lock);
	all = (struct msk_counters){ now.stats, link->sq.stalls, rq->stalls, rq->fewest,
				     conn->fallbacks };
	if (srq)
		unlock(&srq->lock);
	conn_unlock(conn);
	return all;
}

PUBLIC int msk_get_counters(msk_trans_t *trans, struct msk_counters *counters, size_t size)
{
	struct msk_counters now;

	if (!given(trans, "the counters"))
		return EINVAL;
	if (!counters)
		return error_set(trans, EINVAL, "cannot get the counters: their place is NULL");
	now = read_counters(conn_of(trans));
	memset(counters, 0, size);
	memcpy(counters, &now, min(size, sizeof(now)));
	return 0;
}
