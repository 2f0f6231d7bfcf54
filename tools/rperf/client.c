/* SPDX-License-Identifier: MIT */
/* rperf's client: setting up one test, timing it, and tearing it down. */
#include "caller.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"
#include "load.h"
#include "roles.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct client {
	const struct options *options;
	struct run run;
	msk_trans_t *control;
	char port[sizeof("65535")];
	struct load *loads; /* all the data connections, with the idle ones first */
	struct load *active; /* the first of them that is not idle */
	uint32_t opened;
};

static void on_disconnect(msk_trans_t *trans)
{
	struct run *run = trans->private_data;

	run->stop = true;
	run_note_finished(run);
}

/* Calls would wait for ever for a server that has gone, so the control connection ends the run. */
static void on_control_disconnect(msk_trans_t *trans)
{
	const struct run *run = trans->private_data;

	for (uint32_t i = 0; i < run->test->connections; i++)
		on_disconnect(trans);
}

static int open_trans(struct client *c, msk_trans_t **trans, msk_trans_attr_t *attr)
{
	int err;

	attr->node = c->options->place.node;
	attr->debug = tool_debug_bits(c->options->verbosity);
	err = tool_open(trans, attr);
	if (err)
		return err;
	(*trans)->private_data = &c->run;
	/* The control connection has found the provider that works, so no other has to search. */
	if (*trans != c->control)
		err = msk_set_option(*trans, MSK_OPT_PROVIDER,
				     tool_option(c->control, MSK_OPT_PROVIDER));
	return tool_library_error(err);
}

static int start_connecting(struct client *c, msk_trans_t **trans, msk_trans_attr_t *attr)
{
	return open_trans(c, trans, attr) ?: tool_library_error(msk_connect(*trans));
}

static int finish_connecting(msk_trans_t *trans, struct answer *answer)
{
	int err = msk_finalize_connect(trans);
	char why[TOOL_MAX_LINE];
	bool answered;

	/* Asking for the server's answer may replace the sentence. */
	snprintf(why, sizeof(why), "%s", msk_last_error());
	answered = answer_from_peer(trans, answer);
	if (answered && answer->error)
		return tool_perror(answer->error, "the server cannot run this test");
	if (err)
		return tool_error(err, "%s", why);
	return answered ? 0 : tool_error(EPROTO, "the server is no rperf of this version");
}

static int open_control(struct client *c)
{
	msk_trans_attr_t attr = { .port = c->options->place.port };
	struct answer answer = { 0 };
	bool calls = is_call(c->run.test->op);
	int err;

	if (calls) {
		attr.disconnect_callback = on_control_disconnect;
		attr.worker_count = (int)c->run.test->workers;
	}
	err = start_connecting(c, &c->control, &attr);
	if (err)
		return err;
	test_to_peer(c->control, c->run.test);
	err = finish_connecting(c->control, &answer);
	snprintf(c->port, sizeof(c->port), "%u", answer.port);
	if (!err && calls && !answer.serves_calls)
		return tool_error(EPROTONOSUPPORT, "the server's rperf is too old to serve calls");
	return err;
}

/*
 * A client of calls does not show its protection domain, so several of them share their workers
 * through that of the control connection. A single one has its worker to itself, as a bare load
 * has.
 */
static int open_caller(struct client *c, struct load *load)
{
	const struct test *test = c->run.test;
	msk_trans_attr_t attr = test_attributes(test);

	attr.port = c->port;
	attr.pd = test->idle + test->connections > 1 ? c->control->pd : NULL;
	return open_trans(c, &load->trans, &attr) ?: caller_open(load, load < c->active);
}

static int open_bare(struct client *c, struct load *load)
{
	msk_trans_attr_t attr = test_attributes(c->run.test);
	bool idle = load < c->active;
	struct answer answer;
	int err;

	attr.port = c->port;
	attr.pd = load == c->loads ? NULL : c->loads->trans->pd;
	attr.disconnect_callback = idle ? NULL : on_disconnect;
	err = start_connecting(c, &load->trans, &attr);
	if (!err && !idle)
		err = load_init(load);
	if (!err)
		err = finish_connecting(load->trans, &answer);
	if (!err && !idle)
		load_set_remote(load, &answer.memory);
	return err;
}

static int open_load(struct client *c, struct load *load)
{
	load->run = &c->run;
	if (load >= c->active && c->run.test->mode == MODE_LATENCY) {
		load->times = malloc(sizeof(*load->times));
		if (!load->times)
			return tool_perror(ENOMEM, "cannot prepare a connection");
	}
	return is_call(c->run.test->op) ? open_caller(c, load) : open_bare(c, load);
}

static int open_all(struct client *c)
{
	const struct test *test = c->run.test;
	int err = open_control(c);

	while (!err && c->opened < test->idle + test->connections)
		err = open_load(c, &c->loads[c->opened++]);
	return err
		       ?: tool_library_error(
				  msk_set_option(c->loads->trans, MSK_OPT_SPIN_US, test->spin_us));
}

static int check_loads(struct client *c)
{
	for (uint32_t i = 0; i < c->run.test->connections; i++) {
		const struct load *load = &c->active[i];
		const char *why;
		int err = msk_get_reason(load->caller ? c->control : load->trans, &why);

		if (err)
			return tool_error(err, "a connection ended during the test: %s", why);
		err = load->caller ? caller_check(load) : 0;
		if (err)
			return err;
		if (load->confirmed && load->corrupt)
			return tool_error(EBADMSG, "a payload arrived corrupt");
	}
	return 0;
}

/* Let the run go on for @ms, or until a connection ends, and then tell it to stop. */
static void await_time(struct run *run, uint64_t ms)
{
	double deadline = tool_now() + (double)ms / 1000;

	pthread_mutex_lock(&run->lock);
	while (!run->finished && tool_wait_until(&run->changed, &run->lock, deadline))
		;
	pthread_mutex_unlock(&run->lock);
	run->stop = true;
}

static void await_finished(struct run *run, uint32_t count)
{
	pthread_mutex_lock(&run->lock);
	while (run->finished < count)
		pthread_cond_wait(&run->changed, &run->lock);
	run->finished -= count;
	pthread_mutex_unlock(&run->lock);
}

static int start_load(struct load *load)
{
	int err;

	load->first = load->posted;
	load->confirmed = false;
	if (load->times)
		memset(load->times, 0, sizeof(*load->times));
	if (!load->run->from_thread) {
		(load->caller ? caller_start : load_start)(load);
		return 0;
	}
	err = pthread_create(&load->thread, NULL, load->caller ? caller_thread : load_thread, load);
	load->has_thread = !err;
	return err ? tool_perror(err, "cannot start a thread") : 0;
}

static void join_load(struct load *load)
{
	if (load->has_thread)
		pthread_join(load->thread, NULL);
	load->has_thread = false;
}

/* Run the test for @ms milliseconds or, if @ms is 0, for run.limit operations per connection. */
static int run_once(struct client *c, uint64_t ms)
{
	uint32_t count = c->run.test->connections, started = 0;
	int err = 0;

	c->run.stop = false;
	while (!err && started < count)
		err = start_load(&c->active[started++]);
	if (!err && ms)
		await_time(&c->run, ms);
	if (!err)
		await_finished(&c->run, count);
	c->run.stop = true;
	for (uint32_t i = 0; i < started; i++)
		join_load(&c->active[i]);
	return err ?: check_loads(c);
}

/* Shared memory has a bound, past which further connections stay on their sockets. */
static int find_path(const struct client *c, const char **name)
{
	long path = MSK_PATH_NONE;
	int err = 0;

	for (uint32_t i = 0; i < c->run.test->connections && !err && path != MSK_PATH_SOCKET; i++) {
		if (c->active[i].caller)
			err = caller_query(&c->active[i], &path);
		else
			path = tool_option(c->active[i].trans, MSK_OPT_PATH);
	}
	*name = path == MSK_PATH_SOCKET ? "socket" : path == MSK_PATH_SHM ? "shm" : "verbs";
	return err;
}

static int measure(struct client *c, struct result *result)
{
	const struct options *o = c->options;
	int err = o->count ? 0 : run_once(c, o->time_ms / 10 + 1);
	double start = tool_now();

	if (!err)
		err = run_once(c, o->count ? 0 : o->time_ms);
	if (err)
		return err;
	result->seconds = tool_now() - start;
	for (struct load *load = c->active; load < c->loads + c->opened; load++) {
		result->operations += load->posted - load->first;
		if (load->times)
			histogram_merge(&result->times, load->times);
	}
	result->provider = msk_provider_name(tool_option(c->control, MSK_OPT_PROVIDER));
	return find_path(c, &result->path);
}

static void close_all(struct client *c)
{
	for (uint32_t i = 0; i < c->opened; i++) {
		msk_trans_t *trans = c->loads[i].trans;

		if (c->loads[i].caller)
			caller_close(&c->loads[i]);
		else
			msk_destroy_trans(&trans);
	}
	for (uint32_t i = 0; i < c->opened; i++)
		load_fini(&c->loads[i]);
	msk_destroy_trans(&c->control);
}

int client_run(const struct options *o, struct result *result)
{
	const struct test *test = &result->test;
	struct client c = {
		.options = o,
		.run.test = test,
		.run.from_thread =
			o->from_thread && (test->mode == MODE_STREAM || is_call(test->op)),
		.run.lock = PTHREAD_MUTEX_INITIALIZER,
		.run.limit = o->count ?: UINT64_MAX,
		.loads = calloc(test->idle + test->connections, sizeof(struct load)),
	};
	static bool announced;
	int err;

	if (!c.loads)
		return tool_perror(ENOMEM, "cannot prepare the test");
	c.active = c.loads + test->idle;
	result->from_thread = c.run.from_thread;
	tool_cond_init(&c.run.changed);
	err = open_all(&c);
	if (!err && !announced)
		tool_announce(c.control);
	announced = true;
	if (!err)
		err = measure(&c, result);
	close_all(&c);
	free(c.loads);
	return err;
}
