/* SPDX-License-Identifier: MIT */
/* What a flow tells its conversation, whatever protocol it has. */
#ifndef CAPTURE_CONVERSATION_H
#define CAPTURE_CONVERSATION_H

#include "common/message.h"
#include "flow.h"

/* Give @flow a conversation, and so a number, if it has none. Returns false if out of memory. */
bool conversation_open(struct flow *flow);
/* Copy the kind, addresses, private data and notes of @flow to its conversation, if it has one. */
void conversation_update(struct flow *flow);
void conversation_note(struct flow *flow, enum note note);
/* Record why the conversation cannot be followed further. The first reason stands. */
void conversation_flaw(struct flow *flow, const char *format, ...) TOOL_PRINTF(2);
/* The same, where the only fault is that the file ends. */
void conversation_cut(struct flow *flow, const char *format, ...) TOOL_PRINTF(2);
/* Record that the server has refused the connection. */
void conversation_refused(struct flow *flow);
void conversations_free(struct tracker *t);

/* If the roles are still unknown, make @first_speaker the client, or with --banner the server. */
void guess_roles(struct flow *flow, int first_speaker);
void add_private_data(struct flow *flow, int end, struct span bytes);

static inline enum side side_of(const struct flow *flow, int end)
{
	return end == MAX(flow->client, 0) ? SIDE_CLIENT : SIDE_SERVER;
}

static inline const char *role_of(const struct flow *flow, int end)
{
	return side_name(side_of(flow, end));
}

/* Return whether the reader's caller gets the events of @c. */
static inline bool is_selected(const struct tracker *t, const struct conversation *c)
{
	return t->options.selection == SELECT_ALL
		       ? c->number <= CAPTURE_MAX_LISTED
		       : t->options.selection == SELECT_ONE && c == t->chosen;
}

#endif /* CAPTURE_CONVERSATION_H */
