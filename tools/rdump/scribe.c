/* SPDX-License-Identifier: MIT */
#include "scribe.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* This bounds the memory, whatever a process claims. */
#define MAX_OPEN (1 << 19)

struct connection {
	uint64_t serial;
	struct list link;
	enum side own; /* the side that the process is */
	bool wanted; /* if so, it is in the file and in scribe.by_ends */
	struct recording recording;
	uint8_t private_data[SIDES][CAPTURE_MAX_PRIVATE_DATA];
};

/* A serial number can stand for its connection here, being the first member. */
static int compare_serials(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static int compare_ends(const void *a, const void *b)
{
	const struct connection *first = a, *second = b;
	int order = 0;

	for (enum side side = 0; side < SIDES && !order; side++) {
		const struct endpoint *x = &first->recording.sides[side].endpoint;
		const struct endpoint *y = &second->recording.sides[side].endpoint;

		order = memcmp(&x->address, &y->address, sizeof(x->address)) ?: x->port - y->port;
	}
	return order;
}

static struct connection *find(const void *key, void *const *tree,
			       int (*compare)(const void *, const void *))
{
	struct connection **node = tfind(key, tree, compare);

	return node ? *node : NULL;
}

static int malformed(const char *what)
{
	return tool_error(EPROTO, "the process has sent a malformed %s", what);
}

static void describe(struct connection *c, enum side side, const struct admin_address *address,
		     const uint8_t *private_data, size_t size)
{
	struct recorded_side *self = &c->recording.sides[side];

	memcpy(&self->endpoint.address, address->host, sizeof(address->host));
	self->endpoint.port = address->port;
	self->private_size = MIN(size, CAPTURE_MAX_PRIVATE_DATA);
	self->private_data = memcpy(c->private_data[side], private_data, self->private_size);
}

static bool read_begin(struct connection *c, const struct event *event)
{
	struct admin_begin begin;
	const uint8_t *data;

	if (event->header.stored < sizeof(begin))
		return false;
	memcpy(&begin, event->payload, sizeof(begin));
	/*
	 * The compiler might otherwise load a size from the ring again after it has been checked.
	 */
	__asm__("" : "+m"(begin));
	if ((uint64_t)begin.offset + begin.local_size + begin.peer_size > event->header.stored)
		return false;
	data = event->payload + begin.offset;
	c->serial = event->header.serial;
	c->own = event->header.flags & ADMIN_CLIENT_SIDE ? SIDE_CLIENT : SIDE_SERVER;
	c->recording.midway = event->header.flags & ADMIN_MIDWAY;
	describe(c, c->own, &begin.local, data, begin.local_size);
	describe(c, !c->own, &begin.peer, data + begin.local_size, begin.peer_size);
	return true;
}

/*
 * Two connections with the same addresses and ports would be one in the file. If the process talks
 * to itself they are, so the second is not wanted. Otherwise, as with two providers, the second
 * gets another port for its client.
 */
static bool make_distinct(struct scribe *s, struct connection *c)
{
	uint16_t *port = &c->recording.sides[SIDE_CLIENT].endpoint.port, real = ntohs(*port);
	const struct connection *other = find(c, &s->by_ends, compare_ends);

	if (!other || other->own != c->own)
		return !other;
	do
		*port = htons(ntohs(*port) + 1);
	while (ntohs(*port) != real && find(c, &s->by_ends, compare_ends));
	if (ntohs(*port) == real)
		return false;
	tool_note("two connections have the same addresses: port %u is %u in the file", real,
		  ntohs(*port));
	return true;
}

static struct tool_address format_end(const struct connection *c, enum side side)
{
	const struct endpoint *end = &c->recording.sides[side].endpoint;
	union {
		struct sockaddr_storage any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = {
		.v6 = { .sin6_family = AF_INET6, .sin6_port = end->port, .sin6_addr = end->address }
	};

	if (IN6_IS_ADDR_V4MAPPED(&end->address))
		address.v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						   .sin_port = end->port,
						   .sin_addr.s_addr = end->address.s6_addr32[3] };
	return tool_format_address((const struct sockaddr *)&address);
}

static int enter(struct scribe *s, struct connection *c)
{
	c->wanted = options_select(s->options, &c->recording.sides[!c->own].endpoint) &&
		    make_distinct(s, c);
	list_append(&s->open, &c->link);
	if (++s->open_count > MAX_OPEN || !tsearch(c, &s->by_serial, compare_serials) ||
	    (c->wanted && !tsearch(c, &s->by_ends, compare_ends)))
		return tool_perror(ENOMEM, "cannot follow %u connections", s->open_count);
	if (!c->wanted)
		return 0;
	s->connections++;
	if (s->options->verbosity)
		tool_note("connection %" PRIu64 ": %s to %s", c->serial,
			  format_end(c, SIDE_CLIENT).text, format_end(c, SIDE_SERVER).text);
	return writer_begin(&s->writer, &c->recording);
}

static int begin(struct scribe *s, const struct event *event)
{
	struct connection *c = calloc(1, sizeof(*c));

	if (!c)
		return tool_perror(ENOMEM, "cannot follow a connection");
	if (read_begin(c, event) && !find(c, &s->by_serial, compare_serials))
		return enter(s, c);
	free(c);
	return malformed("start of a connection");
}

/* @first is the side that has closed first, if the connection has @ended at all. */
static int finish(struct scribe *s, struct connection *c, bool ended, enum side first)
{
	int err = ended ? writer_end(&s->writer, &c->recording, first) : 0;

	writer_leave(&s->writer, &c->recording);
	if (c->wanted)
		tdelete(c, &s->by_ends, compare_ends);
	tdelete(c, &s->by_serial, compare_serials);
	list_remove(&c->link);
	s->open_count--;
	free(c);
	return err;
}

static enum side side_of(const struct connection *c, bool peer)
{
	return peer ? !c->own : c->own;
}

/* Lost messages that were empty need a gap too. */
static int take_loss(struct scribe *s, struct connection *c, const struct event *event)
{
	uint64_t missing[SIDES];
	struct admin_loss loss;

	if (event->header.stored < sizeof(loss))
		return malformed("account of its losses");
	memcpy(&loss, event->payload, sizeof(loss));
	for (int peer = 0; peer < 2; peer++) {
		missing[side_of(c, peer)] = loss.bytes[peer] ?: !!loss.events[peer];
		s->told += loss.events[peer];
		s->unwanted.messages += c->wanted ? 0 : loss.events[peer];
		s->unwanted.bytes += c->wanted ? 0 : loss.bytes[peer];
	}
	if (!c->wanted || (!missing[SIDE_CLIENT] && !missing[SIDE_SERVER]))
		return 0;
	return writer_hole(&s->writer, &c->recording, missing);
}

static void count(struct scribe *s, const struct operation *op)
{
	bool send = op->type == OPERATION_SEND;

	s->recorded.messages += !op->more;
	if (send || op->type == OPERATION_WRITE || op->type == OPERATION_RESPONSE)
		s->recorded.bytes += op->size;
	s->immediates +=
		send && op->immediate && (op->size || s->options->file.format == FORMAT_RMITM);
}

static int take_operation(struct scribe *s, struct connection *c, const struct event *event)
{
	static const enum operation_type types[] = {
		[ADMIN_SEND] = OPERATION_SEND,
		[ADMIN_WRITE] = OPERATION_WRITE,
		[ADMIN_READ] = OPERATION_READ,
		[ADMIN_FETCH_ADD] = OPERATION_FETCH_ADD,
		[ADMIN_COMPARE_SWAP] = OPERATION_COMPARE_SWAP,
		[ADMIN_RESPONSE] = OPERATION_RESPONSE,
	};
	const struct admin_event *e = &event->header;
	const struct operation op = { .type = types[e->type],
				      .from = side_of(c, e->flags & ADMIN_FROM_PEER),
				      .size = e->length,
				      .stored = e->stored,
				      .data = event->payload,
				      .more = e->type == ADMIN_WRITE && e->flags & ADMIN_MORE,
				      .immediate = e->flags & ADMIN_IMMEDIATE,
				      .key = e->key,
				      .address = e->address,
				      .operand = e->operand,
				      .swap = e->swap,
				      .number = e->number };

	if (op.stored > op.size)
		return malformed("message");
	count(s, &op);
	s->unreadable += !!(e->flags & ADMIN_UNREADABLE);
	return writer_operation(&s->writer, &c->recording, &op);
}

int scribe_take(struct scribe *s, const struct event *event)
{
	const struct admin_event *e = &event->header;
	struct connection *c;

	if (e->type > ADMIN_RESPONSE)
		return 0;
	if (e->type == ADMIN_UNFINISHED)
		return s->unfinished++ ? 0 : scribe_doubt_all(s);
	writer_set_time(&s->writer, e->time_ns);
	if (e->type == ADMIN_BEGIN)
		return begin(s, event);
	c = find(&e->serial, &s->by_serial, compare_serials);
	if (!c)
		return malformed("event, of no connection");
	if (e->type == ADMIN_HOLE)
		return take_loss(s, c, event);
	if (e->type == ADMIN_FINISH)
		return take_loss(s, c, event)
			       ?: finish(s, c, !(e->flags & ADMIN_MIDWAY),
					 side_of(c, e->flags & ADMIN_FROM_PEER));
	return c->wanted ? take_operation(s, c, event) : 0;
}

int scribe_doubt_all(struct scribe *s)
{
	struct connection *c;
	int err = 0;

	list_for_each(c, &s->open, link)
		if (c->wanted && !err)
			err = writer_hole(&s->writer, &c->recording, (uint64_t[SIDES]){ 1, 1 });
	return err;
}

int scribe_open(struct scribe *s, const struct options *options)
{
	s->options = options;
	list_init(&s->open);
	return writer_open(&s->writer, &options->file);
}

/* The writer keeps its first failure for writer_close(). */
int scribe_close(struct scribe *s, bool ended)
{
	struct list open;

	list_take(&open, &s->open);
	while (!list_empty(&open)) {
		struct connection *c = list_pop(&open, struct connection, link);

		finish(s, c, ended, c->own);
	}
	return writer_close(&s->writer);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void scribe_report(const struct scribe *s, struct ring_loss loss)
{
	uint64_t messages = loss.events - MIN(loss.events, s->unwanted.messages) + s->unfinished;
	uint64_t bytes = loss.bytes - MIN(loss.bytes, s->unwanted.bytes);

	tool_note("recorded %" PRIu64 " connection%s, %" PRIu64 " message%s and %" PRIu64
		  " byte%s%s",
		  s->connections, plural(s->connections), s->recorded.messages,
		  plural(s->recorded.messages), s->recorded.bytes, plural(s->recorded.bytes),
		  messages || loss.connections ? "" : "; lost none");
	if (messages || loss.connections)
		tool_print("lost %" PRIu64 " connection%s, %" PRIu64 " message%s and %" PRIu64
			   " byte%s; %s",
			   loss.connections, plural(loss.connections), messages, plural(messages),
			   bytes, plural(bytes),
			   loss.events || loss.connections
				   ? "a larger --buffer or --truncate would lose less"
				   : "the process was cut short");
	if (s->unreadable)
		tool_print("the process could not read the payloads of %" PRIu64 " message%s; "
			   "see rdump(1)",
			   s->unreadable, plural(s->unreadable));
	if (s->immediates)
		tool_note("the format cannot hold the immediate data of %" PRIu64 " message%s",
			  s->immediates, plural(s->immediates));
}
