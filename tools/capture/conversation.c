/* SPDX-License-Identifier: MIT */
/* Assembling messages and counting them in conversations, whatever protocol carried them. */
#include "reading.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *const kind_names[] = {
	[KIND_UNDECIDED] = "tcp/push", [KIND_RMITM] = "rmitm",	 [KIND_MOOSHIKA] = "mooshika",
	[KIND_9P] = "tcp/9p",	       [KIND_PUSH] = "tcp/push", [KIND_SEGMENT] = "tcp/segment",
	[KIND_IWARP] = "iwarp",	       [KIND_ROCE] = "roce",
};

static enum side side_of(const struct flow *flow, int end)
{
	return end == MAX(flow->client, 0) ? SIDE_CLIENT : SIDE_SERVER;
}

const char *role_of(const struct flow *flow, int end)
{
	return side_of(flow, end) == SIDE_CLIENT ? "client" : "server";
}

void guess_roles(struct reader *r, struct flow *flow, int first_speaker)
{
	if (flow->client < 0)
		flow->client = r->options.banner ? !first_speaker : first_speaker;
}

static void set_address(struct sockaddr_storage *out, const struct end *end)
{
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6,
				   .sin6_port = htons(end->port),
				   .sin6_addr = end->address };
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(end->port) };

	memcpy(&v4.sin_addr, end->address.s6_addr + 12, sizeof(v4.sin_addr));
	memset(out, 0, sizeof(*out));
	if (IN6_IS_ADDR_V4MAPPED(&end->address))
		memcpy(out, &v4, sizeof(v4));
	else
		memcpy(out, &v6, sizeof(v6));
}

/* Copy the address and the private data of one @end of @flow into its conversation. */
static void describe(struct reader *r, struct flow *flow, int end)
{
	struct party *party = &flow->conversation->parties[side_of(flow, end)];
	struct end *e = &flow->ends[end];

	/* mooshika's rmitm puts the receiver's address in the source field, so swap the ends. */
	set_address(&party->address, &flow->ends[flow->kind == KIND_MOOSHIKA ? !end : end]);
	if (flow->conversation == r->chosen && e->private_data && !party->private_data) {
		party->private_data = e->private_data;
		party->private_size = e->private_size;
		e->private_data = NULL;
		e->private_size = 0;
	}
}

bool conversation_open(struct reader *r, struct flow *flow)
{
	if (!flow->conversation) {
		flow->conversation = calloc(1, sizeof(*flow->conversation));
		if (!flow->conversation) {
			reader_out_of_memory(r);
			return false;
		}
		flow->conversation->number = ++r->count;
		if (r->count <= CAPTURE_MAX_LISTED)
			r->listed[r->count - 1] = flow->conversation;
		if (r->count == r->options.stream)
			r->chosen = flow->conversation;
	}
	flow->conversation->kind = kind_names[flow->kind];
	describe(r, flow, 0);
	describe(r, flow, 1);
	return true;
}

void conversation_flaw(struct reader *r, struct flow *flow, const char *format, ...)
{
	struct conversation *c;
	va_list args;

	if (is_flawed(flow) || !conversation_open(r, flow))
		return;
	c = flow->conversation;
	va_start(args, format);
	vsnprintf(c->flaw, sizeof(c->flaw), format, args);
	va_end(args);
	if (c == r->chosen && !r->options.survey && !r->error)
		r->error =
			tool_error(EINVAL, "stream %u cannot be replayed: %s", c->number, c->flaw);
}

void conversation_put(struct reader *r, struct flow *flow)
{
	struct conversation *c = flow->conversation;

	if (c && c != r->chosen && c->number > CAPTURE_MAX_LISTED)
		free(c);
	flow->conversation = NULL;
}

void conversations_free(struct reader *r)
{
	if (r->chosen) {
		free(r->chosen->parties[SIDE_CLIENT].private_data);
		free(r->chosen->parties[SIDE_SERVER].private_data);
		if (r->chosen->number > CAPTURE_MAX_LISTED)
			free(r->chosen);
	}
	for (unsigned int i = 0; i < MIN(r->count, CAPTURE_MAX_LISTED); i++)
		free(r->listed[i]);
	free(r->buffers[0].data);
	free(r->buffers[1].data);
}

void add_private_data(struct reader *r, struct flow *flow, int end, struct span bytes)
{
	struct end *e = &flow->ends[end];
	uint32_t size = MIN(bytes.stored, (uint32_t)CAPTURE_MAX_PRIVATE_DATA - e->private_size);
	uint8_t *grown;

	if (!size || (r->chosen && r->chosen != flow->conversation))
		return;
	grown = realloc(e->private_data, e->private_size + size);
	if (!grown) {
		reader_out_of_memory(r);
		return;
	}
	memcpy(grown + e->private_size, bytes.data, size);
	e->private_data = grown;
	e->private_size += size;
}

bool message_fits(struct reader *r, struct flow *flow, int end, uint64_t size)
{
	if (size > CAPTURE_MAX_MESSAGE)
		conversation_flaw(r, flow,
				  "a message of the %s is over 1 GiB (at least %" PRIu64 " bytes)",
				  role_of(flow, end), size);
	return size <= CAPTURE_MAX_MESSAGE;
}

static bool keeps_payload(const struct reader *r, const struct flow *flow)
{
	return !r->options.survey && flow->conversation == r->chosen;
}

/* The buffer grows only for bytes that are in the file, never for a size that a header claims. */
static void store(struct reader *r, struct buffer *buffer, size_t offset, struct span bytes)
{
	if (offset + bytes.stored > buffer->room) {
		size_t room =
			MAX(offset + bytes.stored, MIN(2 * buffer->room, CAPTURE_MAX_MESSAGE));
		uint8_t *grown = realloc(buffer->data, room);

		if (!grown) {
			reader_out_of_memory(r);
			return;
		}
		*buffer = (struct buffer){ grown, room };
	}
	memcpy(buffer->data + offset, bytes.data, bytes.stored);
}

void message_add(struct reader *r, struct flow *flow, int end, struct span bytes)
{
	struct end *e = &flow->ends[end];

	if (r->error || is_flawed(flow) || (!e->open && !conversation_open(r, flow)) ||
	    !message_fits(r, flow, end, (uint64_t)e->size + bytes.size))
		return;
	e->open = true;
	/* Once part of a message is missing from the file, store none of the rest. */
	if (e->stored == e->size && bytes.stored) {
		if (keeps_payload(r, flow))
			store(r, &r->buffers[end], e->stored, bytes);
		e->stored += bytes.stored;
	}
	e->size += bytes.size;
}

void message_finish(struct reader *r, struct flow *flow, int end)
{
	struct end *e = &flow->ends[end];
	struct conversation *c = flow->conversation;
	struct party *party;

	if (!e->open || r->error || is_flawed(flow))
		return;
	party = &c->parties[side_of(flow, end)];
	party->messages++;
	party->bytes += e->size;
	party->largest = MAX(party->largest, e->size);
	if (e->stored < e->size && !party->first_truncated)
		party->first_truncated = party->messages;
	if (r->options.survey || c == r->chosen)
		r->ready = (struct capture_message){ c,	   side_of(flow, end), e->size, e->stored,
						     NULL, flow->time };
	if (keeps_payload(r, flow))
		r->ready.data = r->buffers[end].data ?: (const uint8_t *)"";
	e->open = false;
	e->size = e->stored = 0;
}
