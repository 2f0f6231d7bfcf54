/* SPDX-License-Identifier: MIT */
/* Making a new client after the pattern of another. */
#include "base/cancel.h"
#include "base/error.h"
#include "placement.h"
#include "transport.h"

/* The caller holds the CM lock, which guards the options and the list of domains. */
static struct conn *clone_new(struct conn *conn)
{
	struct pd *pd = conn->given_pd ?: list_first(&conn->engine->pds, struct pd, node);
	struct conn *clone = transport_new_like(conn, MSK_CLIENT, &pd->domain.pub);

	if (!clone)
		return NULL;
	transport_inherit(clone, conn);
	clone->given_pd = conn->given_pd;
	clone->link.wanted_src = conn->link.wanted_src;
	clone->link.wants_privport = conn->link.wants_privport;
	placement_share(conn, clone);
	return clone;
}

#define refuse(err, why) error_null(client, err, "cannot clone: " why)

PUBLIC msk_trans_t *msk_clone(msk_trans_t *client)
{
	struct conn *conn = conn_of(client), *clone = NULL;
	CANCEL_GUARD(guard);
	bool can_run;

	if (!client)
		return refuse(EINVAL, "the transport is NULL");
	if (client->server != MSK_CLIENT)
		return refuse(EINVAL, "the transport is not a client");
	if (engine_inherited(conn->engine))
		return refuse(EINVAL, INHERITED);
	loop_lock(&conn->engine->cm);
	can_run = !conn->engine->loop_destroyed;
	if (can_run)
		clone = clone_new(conn);
	loop_unlock(&conn->engine->cm);
	if (!can_run)
		return refuse(EINVAL, "the transport's loop has been destroyed");
	return clone ? &clone->pub : refuse(ENOMEM, "out of memory");
}
