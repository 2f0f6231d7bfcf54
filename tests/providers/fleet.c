/* SPDX-License-Identifier: MIT */
#include "fleet.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[64 * KIB];

static void keep_line(int bit, const char *line, void *arg)
{
	size_t used;

	pthread_mutex_lock(&log_lock);
	used = strlen(log_text);
	snprintf(log_text + used, sizeof(log_text) - used, "%s\n", line);
	pthread_mutex_unlock(&log_lock);
}

void clear_log(void)
{
	msk_set_log_callback(keep_line, NULL);
	pthread_mutex_lock(&log_lock);
	*log_text = '\0';
	pthread_mutex_unlock(&log_lock);
}

bool logged(const char *part)
{
	bool found;

	pthread_mutex_lock(&log_lock);
	found = strstr(log_text, part);
	pthread_mutex_unlock(&log_lock);
	return found;
}

static struct end *end_with(const char *providers, const msk_trans_attr_t *given, int server,
			    const char *port)
{
	msk_trans_attr_t attr = given ? *given : (msk_trans_attr_t){ 0 };
	struct end *end;

	attr.debug = MSK_DEBUG_EVENT | MSK_DEBUG_SETUP;
	attr.timeout = attr.timeout ?: FAR_OFF_MS;
	end = end_new(&attr, server, port);
	assert_ok(msk_set_providers(end->t, providers));
	return end;
}

struct end *unbound_listener(const char *providers, const msk_trans_attr_t *attr)
{
	clear_log();
	return end_with(providers, attr, 16, "0");
}

struct end *listener_at(const char *providers, char *node)
{
	return bind_listener(unbound_listener(providers, &(msk_trans_attr_t){ .node = node }));
}

struct end *new_client(const char *providers, const struct end *listener,
		       const msk_trans_attr_t *attr)
{
	return end_with(providers, attr, 0, listener->port);
}

struct end *resolved(const char *providers, const struct end *listener, char *node)
{
	struct end *client = new_client(providers, listener, &(msk_trans_attr_t){ .node = node });

	assert_ok(msk_connect(client->t));
	return client;
}

struct pair meet(struct end *listener, struct end *client)
{
	struct pair pair = { listener, client, NULL, finalize_in_background(client) };

	pair.server = accept_child(listener);
	pair_finish(&pair);
	return pair;
}

long option_of(const struct end *end, enum msk_option option)
{
	long value = -1;

	assert_ok(msk_get_option(end->t, option, &value));
	return value;
}

uint64_t fallbacks_of(const struct end *end)
{
	struct msk_counters counters;

	assert_ok(msk_get_counters(end->t, &counters, sizeof(counters)));
	return counters.fallbacks;
}

void assert_on(const struct pair *pair, enum msk_provider provider, unsigned int fallbacks)
{
	const struct end *ends[] = { pair->client, pair->server };

	for (int i = 0; i < 2; i++) {
		assert_int_equal(option_of(ends[i], MSK_OPT_PROVIDER), provider);
		assert_int_equal(option_of(ends[i], MSK_OPT_PATH) == MSK_PATH_VERBS,
				 provider == VERBS);
		assert_int_equal(ends[i]->t->cm_id != NULL, provider == VERBS);
		assert_int_equal(ends[i]->t->qp != NULL, provider == VERBS);
	}
	assert_int_equal(fallbacks_of(pair->client), fallbacks);
	assert_works(pair->client, pair->server);
}

void assert_no_request(const struct end *listener)
{
	await_rest();
	assert_fails(msk_accept_one_wait(listener->t, 1), ETIMEDOUT);
}

const char *reason_of(const struct end *end)
{
	const char *sentence;

	msk_get_reason(end->t, &sentence);
	return sentence;
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" is not in \"%s\"", part, text);
}
