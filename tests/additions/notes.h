/* SPDX-License-Identifier: MIT */
/* Notes of timers and gone callbacks, and what their tests have in common. */
#ifndef VAHANA_TEST_NOTES_H
#define VAHANA_TEST_NOTES_H

#include "steps.h"

/* A message of this size cannot leave for a peer that has no receive. */
#define STUCK_SIZE (32 * MIB)

struct note {
	void (*hook)(struct note *note, msk_trans_t *t); /* runs before the call is counted */
	void *context;
	int result; /* for the hook's use */

	atomic_int calls;
	int order;
	int64_t at_ms;
	pthread_t thread;
};

static inline void noted(msk_trans_t *t, void *arg)
{
	struct note *note = arg;

	note->order = next_callback_order();
	note->at_ms = clock_ms();
	note->thread = pthread_self();
	if (note->hook)
		note->hook(note, t);
	note->calls++;
}

static inline struct note *note_new(void (*hook)(struct note *note, msk_trans_t *t), void *context)
{
	struct note *note = scratch(sizeof(*note));

	note->hook = hook;
	note->context = context;
	return note;
}

static inline struct note *set_timer(struct end *end, int ms, struct note *note)
{
	note = note ?: note_new(NULL, NULL);
	assert_ok(msk_set_timer(end->t, ms, noted, note));
	return note;
}

static inline struct note *on_gone(struct end *end, struct note *note)
{
	note = note ?: note_new(NULL, NULL);
	assert_ok(msk_set_gone_callback(end->t, noted, note));
	return note;
}

/* Run @hook in a callback of @end's, and return its note afterwards. */
static inline struct note *
in_callback(struct end *end, void (*hook)(struct note *note, msk_trans_t *t), void *context)
{
	struct note *note = set_timer(end, 0, note_new(hook, context));

	eventually(note->calls);
	return note;
}

static inline pthread_t worker_of(struct end *end)
{
	return in_callback(end, NULL, NULL)->thread;
}

static inline struct end *lone_client(void)
{
	return end_new(NULL, 0, "1");
}

/* Connect a @client that has been made for @listener's port. */
static inline struct pair connect_to(struct end *listener, struct end *client)
{
	struct pair p = { .listener = listener, .client = client };

	assert_ok(msk_connect(client->t));
	p.connecting = finalize_in_background(client);
	p.server = accept_child(listener);
	pair_finish(&p);
	return p;
}

static inline void assert_reason(msk_trans_t *t, int err, const char *words)
{
	const char *why;

	assert_int_equal(msk_get_reason(t, &why), err);
	if (!strstr(why, words))
		fail_msg("\"%s\" lacks \"%s\"", why, words);
}

#endif
