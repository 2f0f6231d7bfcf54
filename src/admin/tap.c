/* SPDX-License-Identifier: MIT */
/*
 * This side's operations are recorded when they are posted, and the peer's when they have arrived.
 * So an answer never comes before its question, as it could if both waited for their completions.
 */
#include <stdlib.h>

#include "tap.h"
#include "transcript.h"

/* One recording's hold on one connection. The link lock guards it. */
struct tapping {
	struct list node; /* in entry.tappings */
	struct transcript transcript;
	bool with_memory;
	/* These number the reads and atomics. This side's are answered in order. */
	uint64_t asked, answered, served;
};

#define for_each_tapping(tapping, link) \
	list_for_each(tapping, &entry_of(conn_of_link(link))->tappings, node)

static const enum admin_event_type event_types[OP_COUNT] = {
	[OP_RECV] = ADMIN_SEND,
	[OP_SEND] = ADMIN_SEND,
	[OP_SEND_IMM] = ADMIN_SEND,
	[OP_WRITE] = ADMIN_WRITE,
	[OP_WRITE_IMM] = ADMIN_WRITE,
	[OP_READ] = ADMIN_READ,
	[OP_FLUSH] = ADMIN_READ,
	[OP_FETCH_ADD] = ADMIN_FETCH_ADD,
	[OP_COMPARE_SWAP] = ADMIN_COMPARE_SWAP,
};

/* A program that wants no inline data has been promised that the CPU touches no payload. */
static struct payload payload_of(struct link *link, const struct ibv_sge *sge, int count)
{
	bool readable = link->path != MSK_PATH_VERBS || link->options.inline_size;

	return (struct payload){ readable ? sge : NULL, count, conn_of_link(link)->pd, false };
}

static struct payload payload_of_request(struct link *link, const struct request *req)
{
	struct payload payload = payload_of(link, req->sge, req->num_sge);

	payload.trusted = true;
	for (int i = 0; payload.trusted && i < req->num_sge; i++)
		payload.trusted = link->provider->ops.trusts(link, req->sge[i].lkey);
	return payload;
}

static struct admin_event event_for_post(const struct request *req)
{
	struct admin_event event = { .type = event_types[req->op], .length = req->length };

	if (req->op >= OP_WRITE) {
		event.key = req->remote.key;
		event.address = req->remote.addr;
		event.swap = req->remote.swap;
	}
	if (req->op != OP_SEND)
		event.operand = req->remote.operand;
	if (req->op == OP_SEND_IMM || req->op == OP_WRITE_IMM)
		event.flags = ADMIN_IMMEDIATE;
	return event;
}

static void on_posted(struct link *link, const struct request *req)
{
	struct admin_event event = event_for_post(req);
	struct payload payload = payload_of_request(link, req);
	struct tapping *tapping;

	for_each_tapping(tapping, link) {
		if (req->op >= OP_WRITE && !tapping->with_memory)
			continue;
		event.number = req->op >= OP_READ ? tapping->asked++ : 0;
		transcript_add(&tapping->transcript, event, req->op >= OP_READ ? NULL : &payload);
	}
}

static void record_arrival(struct tapping *tapping, struct link *link, const struct request *req)
{
	struct admin_event event = { .type = ADMIN_SEND,
				     .flags = ADMIN_FROM_PEER,
				     .length = req->length };
	struct payload payload;

	if (req->op != OP_RECV && (req->op < OP_READ || !tapping->with_memory))
		return;
	if (req->op != OP_RECV) {
		event.type = ADMIN_RESPONSE;
		event.number = tapping->answered++;
	} else if (req->status == STATUS_IMMEDIATE) {
		event.flags |= ADMIN_IMMEDIATE;
		event.operand = req->recv.imm;
	}
	payload = payload_of_request(link, req);
	transcript_add(&tapping->transcript, event, &payload);
}

static void on_completed(struct link *link, const struct request *first)
{
	struct tapping *tapping;

	for_each_tapping(tapping, link)
		for (const struct request *req = first; req; req = req->next)
			record_arrival(tapping, link, req);
}

/* A read's bytes are taken now, though the provider sends them a moment later. */
static void record_access(struct tapping *tapping, struct link *link,
			  const struct peer_access *access)
{
	const struct ibv_sge word = { (uintptr_t)&access->earlier, sizeof(access->earlier), 0 };
	const struct payload payload = access->op > OP_READ
					       ? (struct payload){ &word, 1, NULL, true }
					       : payload_of(link, &access->range, 1);
	bool answered = access->op >= OP_READ;
	const struct admin_event event = {
		.type = event_types[access->op],
		.flags = ADMIN_FROM_PEER | (access->more ? ADMIN_MORE : 0),
		.length = access->range.length,
		.key = access->range.lkey,
		.address = access->range.addr,
		.operand = access->operand,
		.swap = access->swap,
		.number = answered ? tapping->served++ : 0,
	};
	const struct admin_event response = { .type = ADMIN_RESPONSE,
					      .length = event.length,
					      .number = event.number };

	transcript_add(&tapping->transcript, event, answered ? NULL : &payload);
	if (answered)
		transcript_add(&tapping->transcript, response, &payload);
}

static void on_accessed(struct link *link, const struct peer_access *access)
{
	struct tapping *tapping;

	for_each_tapping(tapping, link)
		if (tapping->with_memory)
			record_access(tapping, link, access);
}

static const struct link_tap tap = { on_posted, on_completed, on_accessed };

/* Posts take the general path while there is a tap, so the fast one need not look for it. */
static void update_tap(struct entry *entry)
{
	WRITE_ONCE(entry->conn->link.tap, list_empty(&entry->tappings) ? NULL : &tap);
	conn_update_fast_posts(entry->conn);
}

static struct tapping *find_tapping(struct entry *entry, const struct journal *journal)
{
	struct tapping *tapping;

	list_for_each(tapping, &entry->tappings, node)
		if (tapping->transcript.journal == journal)
			return tapping;
	return NULL;
}

static void begin(struct tapping *tapping, struct link *link)
{
	const struct request *req;

	transcript_begin(&tapping->transcript);
	/* The responses to reads that are out already will take the first numbers. */
	for (req = link->sq.pending.head; req; req = req->next)
		tapping->asked += req->op >= OP_READ;
	/* On a device, messages may arrive before the news that the handshake is over. */
	for (req = link->done.head; req && !tapping->transcript.midway; req = req->next)
		record_arrival(tapping, link, req);
}

void tap_attach(struct entry *entry, struct journal *journal, const struct admin_request *request,
		bool midway)
{
	struct tapping *tapping = calloc(1, sizeof(*tapping));

	if (!tapping) {
		journal_count_loss(journal, 0, 0, 1);
		return;
	}
	tapping->transcript = (struct transcript){
		.journal = journal, .entry = entry, .truncate = request->truncate, .midway = midway
	};
	tapping->with_memory = request->flags & ADMIN_WITH_MEMORY;
	conn_lock(entry->conn);
	if (entry->past_tapping || find_tapping(entry, journal)) {
		free(tapping);
	} else {
		begin(tapping, &entry->conn->link);
		list_append(&entry->tappings, &tapping->node);
		update_tap(entry);
	}
	conn_unlock(entry->conn);
}

static void finish_and_free(struct tapping *tapping, unsigned int flags)
{
	transcript_finish(&tapping->transcript, flags);
	list_remove(&tapping->node);
	free(tapping);
}

void tap_detach(struct entry *entry, const struct journal *journal)
{
	struct tapping *tapping;

	conn_lock(entry->conn);
	tapping = find_tapping(entry, journal);
	if (tapping)
		finish_and_free(tapping, ADMIN_MIDWAY);
	update_tap(entry);
	conn_unlock(entry->conn);
}

void tap_end(struct entry *entry, bool by_peer)
{
	conn_lock(entry->conn);
	entry->past_tapping = true;
	while (!list_empty(&entry->tappings))
		finish_and_free(list_pop(&entry->tappings, struct tapping, node),
				by_peer ? ADMIN_FROM_PEER : 0);
	update_tap(entry);
	conn_unlock(entry->conn);
}
