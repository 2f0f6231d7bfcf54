/* SPDX-License-Identifier: MIT */
/*
 * A use says that a connection has posted a send from a region. It is made by the first such post,
 * and a completion does not undo it, so a connection that keeps to its regions pays for none of
 * this. A use goes with its region or its connection, or when the connection has too many.
 */
#include <stdlib.h>

#include "uses.h"

/* A connection keeps at least this many uses, since programs often have a region per buffer. */
#define KEPT_USES 256

struct use {
	struct table_node in_conn; /* under the link lock */
	struct table_node in_domain; /* under pd.uses_lock */
	struct conn *conn;
	bool needed;
};

static struct use *use_of(struct table_node *node)
{
	return container_of(node, struct use, in_conn);
}

static void use_free(struct use *use)
{
	struct conn *conn = use->conn;
	struct pd *pd = conn->pd;

	assert_held(&conn->link.lock);
	conn->uses.latest = NO_KEY;
	table_remove(&conn->uses.table, &use->in_conn);
	lock(&pd->uses_lock);
	table_remove(&pd->uses, &use->in_domain);
	unlock(&pd->uses_lock);
	free(use);
}

static void free_unless_needed(struct table_node *node, void *arg)
{
	if (use_of(node)->needed)
		use_of(node)->needed = false;
	else
		use_free(use_of(node));
}

/* The limit is set past the work done here, so that the posts in between have paid for it. */
static COLD void prune(struct conn *conn)
{
	unsigned int elements = 0;

	for (const struct request *req = conn->link.sq.pending.head; req; req = req->next) {
		for (int i = 0; i < req->num_sge; i++) {
			struct table_node *node = table_find(&conn->uses.table, req->sge[i].lkey);

			if (node)
				use_of(node)->needed = true;
		}
		elements += req->num_sge;
	}
	table_walk(&conn->uses.table, free_unless_needed, NULL);
	conn->uses.in_flight = 2 * elements;
}

static COLD int use_new(struct conn *conn, uint32_t key)
{
	struct use *use = calloc(1, sizeof(*use));
	struct pd *pd = conn->pd;

	if (!use)
		return ENOMEM;
	use->conn = conn;
	table_add(&conn->uses.table, &use->in_conn, key);
	lock(&pd->uses_lock);
	table_add(&pd->uses, &use->in_domain, key);
	unlock(&pd->uses_lock);
	return 0;
}

int uses_add(struct conn *conn, const struct request *req)
{
	assert_held(&conn->link.lock);
	if (unlikely(conn->uses.table.count > KEPT_USES + conn->uses.in_flight))
		prune(conn);
	for (int i = 0; i < req->num_sge; i++) {
		uint32_t key = req->sge[i].lkey;

		if (!table_find(&conn->uses.table, key) && use_new(conn, key))
			return ENOMEM;
		conn->uses.latest = key;
	}
	return 0;
}

void uses_remove(struct conn *conn, uint32_t key)
{
	struct table_node *node = table_find(&conn->uses.table, key);

	if (node)
		use_free(use_of(node));
}

void uses_list(struct pd *pd, uint32_t key, struct list *users)
{
	assert_held(&pd->engine->cm.lock);
	list_init(users);
	lock(&pd->uses_lock);
	for (struct table_node *node = table_find(&pd->uses, key); node; node = table_next(node))
		list_append(users, &container_of(node, struct use, in_domain)->conn->user_node);
	unlock(&pd->uses_lock);
}

void uses_clear(struct conn *conn)
{
	assert_held(&conn->engine->cm.lock);
	conn_lock(conn);
	table_walk(&conn->uses.table, free_unless_needed, NULL);
	table_reset(&conn->uses.table);
	conn_unlock(conn);
}
