/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>

#include "core/stats.h"
#include "entry.h"

int entry_new(struct conn *conn, const struct conn *listener)
{
	struct entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return ENOMEM;
	entry->conn = conn;
	entry->serial = conn->label.serial;
	entry->refs = 1;
	entry->device = "";
	list_init(&entry->tappings);
	if (listener) {
		entry->listener = entry_of(listener);
		entry->listener->refs++;
	}
	conn->admin = entry;
	return 0;
}

void entry_put(struct entry *entry)
{
	while (entry && atomic_fetch_sub(&entry->refs, 1) == 1) {
		struct entry *listener = entry->listener;

		free(entry);
		entry = listener;
	}
}

static struct admin_address wire_address(const sockaddr_union_t *from)
{
	struct admin_address to = { 0 };

	if (from->sa.sa_family == AF_INET6) {
		memcpy(to.host, &from->sa_int6.sin6_addr, sizeof(to.host));
	} else if (from->sa.sa_family == AF_INET) {
		to.host[10] = to.host[11] = 0xff;
		memcpy(to.host + 12, &from->sa_in.sin_addr, sizeof(from->sa_in.sin_addr));
	}
	to.port = address_port(from);
	return to;
}

static unsigned int providers_in_use(const struct conn *conn)
{
	const struct lineup *lineup = &conn->lineup;
	unsigned int set = 0;

	if (!conn->listener)
		return conn->link.provider ? 1U << (conn->link.provider - conn->engine->providers)
					   : 0;
	for (int i = 0; i < lineup->count; i++)
		set |= (unsigned int)!lineup->at[i].err << lineup->at[i].id;
	return set;
}

void entry_update(struct entry *entry)
{
	const struct conn *conn = entry->conn;
	const struct link *link = &conn->link;
	struct ibv_context *context = link->domain ? link->domain->pub.context : NULL;

	assert_held(&conn->engine->cm.lock);
	entry->local = wire_address(&link->src);
	entry->peer = wire_address(&link->dst);
	entry->providers = providers_in_use(conn);
	entry->worker = link->worker ? (unsigned int)link->worker->index : 0;
	entry->sees_waits = link->sees_waits;
	entry->pd = conn->pd;
	entry->device = context ? ibv_get_device_name(context->device) : "";
}

enum admin_role entry_role(const struct entry *entry)
{
	if (entry_is_listener(entry))
		return ADMIN_LISTENER;
	return entry->listener ? ADMIN_CHILD : ADMIN_CLIENT;
}

static void add(struct msk_traffic *sum, struct msk_traffic part)
{
	sum->operations += part.operations;
	sum->bytes += part.bytes;
}

static struct msk_traffic *kind_of(struct msk_totals *totals, enum op op)
{
	if (op < OP_READ)
		return &totals->writes;
	return op < OP_FETCH_ADD ? &totals->reads : &totals->atomics;
}

static void add_own_operations(struct msk_totals *sum, const struct stats_snapshot *now)
{
	struct msk_traffic sends = { now->stats.tx_pkt, now->stats.tx_bytes };

	for (enum op op = OP_WRITE; op < OP_COUNT; op++) {
		add(kind_of(sum, op), now->remote_ops[op]);
		sends.operations -= now->remote_ops[op].operations;
		sends.bytes -= now->remote_ops[op].bytes;
	}
	add(&sum->sends, sends);
	add(&sum->receives, (struct msk_traffic){ now->stats.rx_pkt, now->stats.rx_bytes });
	sum->errors += now->stats.rx_err + now->stats.tx_err;
}

static void add_peers(struct msk_traffic *sum, const struct link_traffic *part)
{
	add(sum, (struct msk_traffic){ part->operations, part->bytes });
}

void entry_add_traffic_locked(const struct entry *entry, struct msk_totals *sum)
{
	struct link *link = &entry->conn->link;
	struct stats_snapshot now;

	stats_snapshot(entry->conn, &now);
	add_own_operations(sum, &now);
	add_peers(&sum->peer_reads, &link->counts.peer_reads);
	add_peers(&sum->peer_writes, &link->counts.peer_writes);
	add_peers(&sum->peer_atomics, &link->counts.peer_atomics);
	sum->receive_waits += link->counts.receive_waits;
	sum->sq_stalls += link->sq.stalls;
	if (link->srq)
		lock(&link->srq->lock);
	sum->rq_stalls += link->rq.stalls;
	if (link->srq)
		unlock(&link->srq->lock);
}

struct msk_totals entry_traffic(const struct entry *entry)
{
	struct msk_totals traffic = { 0 };

	conn_lock(entry->conn);
	entry_add_traffic_locked(entry, &traffic);
	conn_unlock(entry->conn);
	return traffic;
}

void totals_add(struct msk_totals *sum, const struct msk_totals *part)
{
	add(&sum->sends, part->sends);
	add(&sum->receives, part->receives);
	add(&sum->reads, part->reads);
	add(&sum->writes, part->writes);
	add(&sum->atomics, part->atomics);
	add(&sum->peer_reads, part->peer_reads);
	add(&sum->peer_writes, part->peer_writes);
	add(&sum->peer_atomics, part->peer_atomics);
	sum->errors += part->errors;
	sum->sq_stalls += part->sq_stalls;
	sum->rq_stalls += part->rq_stalls;
	sum->receive_waits += part->receive_waits;
	sum->established += part->established;
	sum->ended += part->ended;
	sum->failed += part->failed;
	sum->refused += part->refused;
}
