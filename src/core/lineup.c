/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>

#include "attempts.h"
#include "lineup.h"

static enum msk_provider id_of(const struct conn *conn, const struct provider *provider)
{
	return (enum msk_provider)(provider - conn->engine->providers);
}

/*
 * A client that was given a domain is meant to use its regions. Those of a device can follow it to
 * tcp, but not the other way round. So the provider of a domain without a device comes first.
 */
static struct provider_list list_for(struct conn *conn)
{
	const struct provider_list *choice = engine_choice(conn->engine);
	const struct domain *given = conn->given_pd ? &conn->given_pd->domain : NULL;
	struct provider_list list = { .automatic = choice->automatic };

	if (choice->count > 1 && given && given->pd && given->provider->ops.reg_with_key)
		providers_add(&list, id_of(conn, given->provider));
	for (int i = 0; i < choice->count; i++)
		providers_add(&list, choice->at[i]);
	if (choice->automatic && attempts_have_loopback(conn->attempts))
		providers_add(&list, MSK_PROVIDER_TCP);
	return list;
}

const char *lineup_cause(const struct candidate *candidate)
{
	return candidate->obstacle ?: candidate->cause ?: strerror(candidate->err);
}

void lineup_note_failure(struct conn *conn, int err)
{
	struct candidate *current = conn->lineup.current;

	current->err = err;
	if (conn->lineup.count == 1)
		return;
	free(current->cause);
	current->cause = attempts_explain(conn->attempts, err, conn->link.failed_step);
}

void lineup_count_fallback(struct conn *conn, const struct candidate *from,
			   const struct candidate *to)
{
	link_log(&conn->link, MSK_DEBUG_EVENT, "falling back from %s to %s: %s",
		 msk_provider_name(from->id), msk_provider_name(to->id), lineup_cause(from));
	conn_lock(conn);
	conn->fallbacks++;
	conn_unlock(conn);
}

void lineup_select(struct conn *conn, struct candidate *candidate)
{
	struct lineup *lineup = &conn->lineup;

	lineup->current = candidate;
	attempts_restart(conn->attempts, lineup->for_loopback && candidate != lineup->at);
	/* A thread that posts a receive follows this pointer. */
	conn_lock(conn);
	conn->link.provider = candidate->provider;
	conn_unlock(conn);
}

static struct candidate *first_started(struct lineup *lineup, struct candidate *from)
{
	for (; from < lineup->at + lineup->count; from++)
		if (from->provider)
			return from;
	return NULL;
}

struct candidate *lineup_next(struct conn *conn)
{
	return first_started(&conn->lineup, conn->lineup.current + 1);
}

static void start_current(struct conn *conn)
{
	struct candidate *current = conn->lineup.current;
	int err = engine_start(conn->engine, current->id, &current->provider);

	if (!err)
		return;
	conn->link.failed_step =
		providers_get(current->id).explain_start(err) ?: "starting the provider";
	lineup_note_failure(conn, err);
}

/* All are started now, since no time should be set aside for one that cannot be. */
int lineup_start(struct conn *conn)
{
	const struct provider_list list = list_for(conn);
	struct lineup *lineup = &conn->lineup;
	struct link *link = &conn->link;
	struct candidate *first;

	lineup->count = list.count;
	lineup->for_loopback = list.automatic && list.count > 1;
	for (int i = 0; i < list.count; i++) {
		lineup->current = &lineup->at[i];
		lineup->current->id = list.at[i];
		start_current(conn);
	}
	first = first_started(lineup, lineup->at);
	if (!first)
		return lineup->current->err;
	for (struct candidate *at = lineup->at; link_is_client(link) && at < first; at++)
		lineup_count_fallback(conn, at, first);
	lineup_select(conn, first);
	if (link_is_client(link) || list.count == 1)
		link_log(link, MSK_DEBUG_EVENT, "using the %s provider", link->provider->ops.name);
	return 0;
}

static char *describe(const struct lineup *lineup)
{
	const struct candidate *at, *end = lineup->at + lineup->count;
	size_t size = 1, used = 0;
	char *text;

	for (at = lineup->at; at < end; at++)
		size += strlen("; with , ") + PROVIDERS_TEXT_SIZE + strlen(lineup_cause(at));
	text = calloc(1, size);
	for (at = lineup->at; text && at < end; at++)
		if (at->err || at->obstacle)
			used += (size_t)snprintf(text + used, size - used, "%swith %s, %s",
						 used ? "; " : "", msk_provider_name(at->id),
						 lineup_cause(at));
	return text;
}

/* siw gives EINVAL for an address that it does not serve. */
static bool says_little(int err)
{
	return !err || address_unusable(err) || err == EINVAL;
}

/* That a host has no device, say, must not hide that the server refused on tcp. */
char *lineup_conclude(struct conn *conn, int *err)
{
	const struct lineup *lineup = &conn->lineup;

	if (lineup->count < 2)
		return NULL;
	lineup_note_failure(conn, *err);
	for (const struct candidate *at = lineup->at; at < lineup->current; at++)
		if (says_little(*err) && at->provider && !says_little(at->err))
			*err = at->err;
	return describe(lineup);
}

/* An iWARP device has called the very port that tcp would. */
static bool tcp_could_help(const struct link *link, int err)
{
	if (!link->provider)
		return err == ENOTSUP || !providers_get(MSK_PROVIDER_VERBS).available();
	if (err == ECONNREFUSED || err == ETIMEDOUT)
		return link->provider->ops.tcp_overlap(link->device) != OVERLAP_ALL;
	return err == ENODEV || address_is_loopback(&link->dst);
}

static bool verbs_could_help(const struct link *link, int err)
{
	const struct provider_ops verbs = providers_get(MSK_PROVIDER_VERBS);

	return (err == ECONNREFUSED || err == ETIMEDOUT) && !address_is_loopback(&link->dst) &&
	       verbs.available() && verbs.tcp_overlap(NULL) != OVERLAP_ALL;
}

/* Return the provider that a client has not tried, if that might have worked; or NULL. */
static const char *untried_hope(const struct conn *conn, int err)
{
	const struct link *link = &conn->link;

	if (!link_is_client(link) || conn->lineup.count != 1 || link->reached)
		return NULL;
	if (conn->lineup.current->id == MSK_PROVIDER_VERBS)
		return tcp_could_help(link, err) ? "tcp" : NULL;
	/* "auto" takes tcp only where verbs cannot be used. */
	return !conn->engine->choice.automatic && verbs_could_help(link, err) ? "verbs" : NULL;
}

void lineup_advise(struct conn *conn, int err, char text[LINEUP_ADVICE_SIZE])
{
	struct provider_list list = *engine_choice(conn->engine);
	const char *hope = untried_hope(conn, err);
	char names[PROVIDERS_TEXT_SIZE];
	int length;

	for (int i = 0; i < conn->lineup.count; i++)
		providers_add(&list, conn->lineup.at[i].id);
	length = snprintf(text, LINEUP_ADVICE_SIZE, " (provider%s %s; see VAHANA_PROVIDER)",
			  list.count > 1 ? "s" : "", providers_text(&list, names));
	if (hope)
		snprintf(text + length, LINEUP_ADVICE_SIZE - (size_t)length,
			 "; \"any\" would try %s too", hope);
}

enum msk_provider lineup_provider(struct conn *conn)
{
	if (conn->link.provider)
		return id_of(conn, conn->link.provider);
	return providers_first_usable(engine_choice(conn->engine));
}

long lineup_providers(struct conn *conn)
{
	const struct provider_list *choice = engine_choice(conn->engine);
	const struct lineup *lineup = &conn->lineup;
	long set = 0;

	if (conn->listener && conn->phase == PHASE_READY) {
		for (int i = 0; i < lineup->count; i++)
			set |= (long)!lineup->at[i].err << lineup->at[i].id;
		return set;
	}
	for (int i = 0; i < choice->count; i++)
		set |= 1L << choice->at[i];
	return set;
}
