/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "attempts.h"

int attempts_new(const char *node, const char *port, struct attempts **attempts, const char **why)
{
	struct address_list *list;
	struct attempts *all;
	int err = address_lookup(node, port, &list, why);

	if (err)
		return err;
	all = calloc(1, sizeof(*all) + (size_t)list->count * sizeof(all->at[0]));
	if (all) {
		*all = (struct attempts){ list->count, list->named > 1, all->at };
		for (int i = 0; i < list->count; i++)
			all->at[i] = (struct attempt){ .addr = list->at[i], .due = true };
	}
	free(list);
	*attempts = all;
	*why = "out of memory";
	return all ? 0 : ENOMEM;
}

void attempts_note(struct attempts *attempts, int err, const char *step)
{
	attempts->current->err = err;
	attempts->current->step = step;
	attempts->current->due = false;
}

static bool take_first_due(struct attempts *attempts)
{
	for (int i = 0; i < attempts->count; i++) {
		if (attempts->at[i].due) {
			attempts->current = &attempts->at[i];
			return true;
		}
	}
	return false;
}

void attempts_restart(struct attempts *attempts, bool loopback)
{
	for (struct attempt *at = attempts->at; at < attempts->at + attempts->count; at++) {
		bool due = !loopback || address_is_loopback(&at->addr);

		*at = (struct attempt){ .addr = at->addr, .due = due };
	}
	take_first_due(attempts);
}

void attempts_prefer(struct attempts *attempts, const sockaddr_union_t *addr)
{
	sockaddr_union_t wanted = *addr;

	address_set_port(&wanted, address_port(&attempts->at->addr));
	for (int i = 0; i < attempts->count; i++)
		if (address_equal(&attempts->at[i].addr, &wanted))
			attempts->current = &attempts->at[i];
}

bool attempts_have_loopback(const struct attempts *attempts)
{
	for (int i = 0; i < attempts->count; i++)
		if (address_is_loopback(&attempts->at[i].addr))
			return true;
	return false;
}

bool attempts_next(struct attempts *attempts)
{
	if (take_first_due(attempts))
		return true;
	for (int i = 0; i < attempts->count; i++) {
		attempts->at[i].due = attempts->at[i].silent;
		attempts->at[i].silent = false;
	}
	return take_first_due(attempts);
}

int attempts_due(const struct attempts *attempts)
{
	int due = 0;

	for (int i = 0; i < attempts->count; i++)
		due += attempts->at[i].due;
	return due;
}

/* That a host has no IPv6, say, must not hide that the server refused on IPv4. */
static int weight(const struct attempt *attempt)
{
	return address_unusable(attempt->err) ? attempt->called : 2;
}

const struct attempt *attempts_conclude(struct attempts *attempts)
{
	const struct attempt *best = NULL;

	for (struct attempt *at = attempts->at; at < attempts->at + attempts->count; at++) {
		if (!at->err && !at->due)
			continue;
		if (!at->err) {
			at->err = ETIMEDOUT;
			at->step = "no time was left to try";
		}
		if (!best || !weight(best) || weight(at) > weight(best))
			best = at;
	}
	return best;
}

void attempt_cause(char text[CAUSE_SIZE], int err, const char *step)
{
	snprintf(text, CAUSE_SIZE, "%s%s%s", step ?: "", step ? ": " : "", strerror(err));
}

static const struct attempt *failed_from(const struct attempts *attempts, const struct attempt *at)
{
	for (; at < attempts->at + attempts->count; at++)
		if (at->err)
			return at;
	return NULL;
}

/* Neighbours with the same cause share it: "A, B: refused; C: timed out". */
char *attempts_describe(const struct attempts *attempts)
{
	size_t each = ADDRESS_TEXT_SIZE + CAUSE_SIZE + strlen(": ; ");
	const struct attempt *at, *next;
	char *text, *end;

	if (!attempts->several || !attempts->current->err)
		return NULL;
	text = end = calloc((size_t)attempts->count, each);
	for (at = failed_from(attempts, attempts->at); text && at; at = next) {
		next = failed_from(attempts, at + 1);
		/* The port is the same for all, and has been named already. */
		end = strrchr(address_text(&at->addr, end), ':');
		if (next && next->err == at->err && next->step == at->step) {
			end = stpcpy(end, ", ");
			continue;
		}
		end = stpcpy(end, ": ");
		attempt_cause(end, at->err, at->step);
		end = stpcpy(end + strlen(end), next ? "; " : "");
	}
	return text;
}

char *attempts_explain(const struct attempts *attempts, int err, const char *step)
{
	char *text = attempts_describe(attempts);

	if (text)
		return text;
	text = malloc(CAUSE_SIZE);
	if (text)
		attempt_cause(text, err, step);
	return text;
}
