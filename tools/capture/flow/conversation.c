/* SPDX-License-Identifier: MIT */
/* The list of conversations and refusals, which outlives the flows that they come from. */
#include "conversation.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void guess_roles(struct flow *flow, int first_speaker)
{
	bool banner = flow->tracker->options.banner;

	if (flow->client >= 0)
		return;
	flow->client = banner ? !first_speaker : first_speaker;
	/*
	 * mooshika's files always begin at the start, so there the first speaker is as good as
	 * known.
	 */
	if (!banner && flow->kind != KIND_MOOSHIKA)
		conversation_note(flow, NOTE_ROLES_GUESSED);
}

static struct host_port address_of(const struct end *end)
{
	struct host_port result = { .port = end->port };
	const uint8_t *bytes = end->address.s6_addr;

	if (end->is_lid)
		snprintf(result.host, sizeof(result.host), "lid-%u", get_be16(bytes + 14));
	else if (IN6_IS_ADDR_V4MAPPED(&end->address))
		inet_ntop(AF_INET, bytes + 12, result.host, sizeof(result.host));
	else
		inet_ntop(AF_INET6, bytes, result.host, sizeof(result.host));
	return result;
}

static void describe(struct flow *flow, int end)
{
	struct party *party = &flow->conversation->parties[side_of(flow, end)];
	struct end *e = &flow->ends[end];

	/* mooshika's rmitm puts the receiver's address in the source field, so swap the ends. */
	party->address = address_of(&flow->ends[flow->kind == KIND_MOOSHIKA ? !end : end]);
	party->queue_pair = e->queue_pair;
	if (is_selected(flow->tracker, flow->conversation) && !party->private_data) {
		party->private_data = e->private_data;
		party->private_size = e->private_size;
		e->private_data = NULL;
		e->private_size = 0;
	}
}

void conversation_update(struct flow *flow)
{
	if (!flow->conversation)
		return;
	flow->conversation->kind = flow->kind;
	flow->conversation->notes = flow->notes;
	describe(flow, 0);
	describe(flow, 1);
}

bool conversation_open(struct flow *flow)
{
	struct tracker *t = flow->tracker;
	struct conversation *c;

	if (flow->conversation)
		return true;
	flow->conversation = c = calloc(1, sizeof(*c));
	if (!c) {
		tracker_out_of_memory(t);
		return false;
	}
	c->number = ++t->census.conversations;
	if (c->number <= CAPTURE_MAX_LISTED)
		t->listed[c->number - 1] = c;
	if (c->number == t->options.stream)
		t->chosen = c;
	conversation_update(flow);
	return true;
}

void conversation_note(struct flow *flow, enum note note)
{
	flow->notes |= 1U << note;
	if (flow->conversation)
		flow->conversation->notes = flow->notes;
}

__attribute__((format(printf, 3, 0))) static void set_ending(struct flow *flow, enum ending ending,
							     const char *format, va_list args)
{
	if (!conversation_open(flow) || flow->conversation->ending >= ending)
		return;
	flow->conversation->ending = ending;
	vsnprintf(flow->conversation->why, sizeof(flow->conversation->why), format, args);
}

void conversation_flaw(struct flow *flow, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_ending(flow, ENDING_FLAWED, format, args);
	va_end(args);
}

void conversation_cut(struct flow *flow, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_ending(flow, ENDING_CUT, format, args);
	va_end(args);
}

void conversation_refused(struct flow *flow)
{
	struct census *census = &flow->tracker->census;
	int client = MAX(flow->client, 0);

	if (flow->why_silent == SKIP_REFUSED || flow->conversation)
		return;
	flow->why_silent = SKIP_REFUSED;
	flow->closed = true;
	if (census->refused < CAPTURE_MAX_REFUSALS)
		census->refusals[census->refused] =
			(struct refusal){ flow->kind,
					  { address_of(&flow->ends[client]),
					    address_of(&flow->ends[!client]) } };
	census->refused++;
}

static void free_conversation(struct conversation *c)
{
	free(c->parties[SIDE_CLIENT].private_data);
	free(c->parties[SIDE_SERVER].private_data);
	free(c);
}

void conversations_free(struct tracker *t)
{
	if (t->chosen && t->chosen->number > CAPTURE_MAX_LISTED)
		free_conversation(t->chosen);
	for (unsigned int i = 0; i < MIN(t->census.conversations, CAPTURE_MAX_LISTED); i++)
		free_conversation(t->listed[i]);
}

void add_private_data(struct flow *flow, int end, struct span bytes)
{
	struct end *e = &flow->ends[end];
	uint32_t size = MIN(bytes.stored, (uint32_t)CAPTURE_MAX_PRIVATE_DATA - e->private_size);
	uint8_t *grown;

	if (!size)
		return;
	grown = realloc(e->private_data, e->private_size + size);
	if (!grown) {
		tracker_out_of_memory(flow->tracker);
		return;
	}
	memcpy(grown + e->private_size, bytes.data, size);
	e->private_data = grown;
	e->private_size += size;
}
