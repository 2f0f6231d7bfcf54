/* SPDX-License-Identifier: MIT */
/* The ends of connections, and the setting in which the tests run. */
#include "ledger.h"

static atomic_int callback_order;

bool on_verbs(void)
{
	msk_trans_attr_t attr = { .node = "", .port = "" };
	long provider = 0;
	msk_trans_t *t;

	assert_ok(msk_init(&t, &attr));
	assert_ok(msk_get_option(t, MSK_OPT_PROVIDER, &provider));
	msk_destroy_trans(&t);
	return provider == MSK_PROVIDER_VERBS;
}

/* A real host may have cards of both kinds, so ./run test --address names the one under test. */
static int is_iwarp(const struct msk_port *port, void *arg)
{
	const char *device = getenv("VAHANA_TEST_DEVICE") ?: port->device;

	return !strcmp(port->device, device) && !strcmp(port->link_layer, "iWARP");
}

bool on_iwarp_device(void)
{
	return on_verbs() && msk_each_port(is_iwarp, NULL) == 1;
}

bool in_guest(void)
{
	return getenv("VAHANA_TEST_GUEST") && !geteuid() && !strcmp(test_address(), "192.0.2.1");
}

char *test_address(void)
{
	return getenv("VAHANA_TEST_ADDR") ?: "127.0.0.1";
}

int next_callback_order(void)
{
	return ++callback_order;
}

enum msk_state state_of(const struct end *end)
{
	return __atomic_load_n(&end->t->state, __ATOMIC_ACQUIRE);
}

void callback_begins(struct end *end)
{
	if (end->inside++ || (end->disconnects && !end->shared))
		end->breaches++;
}

static void disconnected(msk_trans_t *t)
{
	struct end *end = t->private_data;

	callback_begins(end);
	end->disconnect_order = ++callback_order;
	end->disconnect_state = __atomic_load_n(&t->state, __ATOMIC_ACQUIRE);
	if (end->on_disconnect)
		end->on_disconnect(end);
	if (t->destroy_on_disconnect)
		end->t = NULL;
	end->inside--;
	end->disconnects++;
}

static int run_destroy(void *end)
{
	destroy(end);
	return 0;
}

/* This comes last, since an end may be called back until all jobs and regions are gone. */
static int audit_end(void *object)
{
	const struct end *end = *(struct end **)object;

	if (!end->breaches && end->disconnects <= 1)
		return 0;
	print_error("# %d callbacks out of turn, %d disconnect callbacks\n", end->breaches,
		    end->disconnects);
	return 1;
}

struct end *adopt(msk_trans_t *t)
{
	struct end *end = ledger_enter(END, sizeof(*end), run_destroy);

	*(struct end **)ledger_enter(AUDIT, sizeof(struct end *), audit_end) = end;
	end->t = t;
	end->shared = t->srq;
	t->private_data = end;
	return end;
}

struct end *end_new(const msk_trans_attr_t *given, int server, const char *port)
{
	msk_trans_attr_t attr = given ? *given : (msk_trans_attr_t){ 0 };
	msk_trans_t *t;

	attr.node = attr.node ?: test_address();
	attr.port = attr.port ?: (char *)port;
	attr.server = server ? attr.server ?: server : 0;
	attr.disconnect_callback = attr.disconnect_callback ?: disconnected;
	assert_ok(msk_init(&t, &attr));
	return adopt(t);
}

struct end *bind_listener(struct end *end)
{
	assert_ok(msk_bind_server(end->t));
	snprintf(end->port, sizeof(end->port), "%u", ntohs(msk_get_src_port(end->t)));
	return end;
}

struct end *listen_with(const msk_trans_attr_t *attr)
{
	return bind_listener(end_new(attr, 16, "0"));
}

struct end *dial(const struct end *listener, const msk_trans_attr_t *attr)
{
	struct end *end = end_new(attr, 0, listener->port);

	assert_ok(msk_connect(end->t));
	return end;
}

static int run_finalize(void *t)
{
	return msk_finalize_connect(t);
}

struct job *finalize_in_background(struct end *client)
{
	return job_start(run_finalize, client->t);
}

int run_accept(void *listener)
{
	return errno_of(msk_accept_one(listener));
}

struct end *accept_child(struct end *listener)
{
	msk_trans_t *t = msk_accept_one_wait(listener->t, PATIENCE_MS);

	assert_non_null(t);
	return adopt(t);
}

/* Callbacks go on using end->t meanwhile. */
void destroy(struct end *end)
{
	msk_trans_t *t = end->t;

	msk_destroy_trans(&t);
	end->t = t;
}

struct job *destroy_in_background(struct end *end)
{
	return job_start(run_destroy, end);
}

struct pair pair_begin(struct end *listener, const msk_trans_attr_t *attr)
{
	struct pair pair = { .listener = listener, .client = dial(listener, attr) };

	pair.connecting = finalize_in_background(pair.client);
	pair.server = accept_child(listener);
	return pair;
}

void pair_finish(struct pair *pair)
{
	assert_ok(msk_finalize_accept(pair->server->t));
	assert_ok(job_result(pair->connecting));
}

struct pair pair_on(struct end *listener, const msk_trans_attr_t *attr)
{
	struct pair pair = pair_begin(listener, attr);

	pair_finish(&pair);
	return pair;
}

struct pair pair_new(const msk_trans_attr_t *attr)
{
	return pair_on(listen_with(attr), attr);
}

struct pair pair_with_option(enum msk_option option, long value)
{
	struct pair p = { .listener = listen_with(NULL) };

	p.client = dial(p.listener, NULL);
	assert_ok(msk_set_option(p.listener->t, option, value));
	assert_ok(msk_set_option(p.client->t, option, value));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(p.listener);
	pair_finish(&p);
	return p;
}
