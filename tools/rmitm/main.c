/* SPDX-License-Identifier: MIT */
/* rmitm: relay clients to a target, and record their messages. This file has the accept loop. */
#include "capture/controls.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"
#include "relay.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define LISTEN_BACKLOG 1024
/* The accept loop wakes this often, to notice a signal or a failure to write the file. */
#define ACCEPT_TIMEOUT_MS 100

static int open_transport(msk_trans_t **trans, const struct options *o,
			  const struct tool_host_port *place, int backlog, const char *providers)
{
	msk_trans_attr_t attr = relay_attributes(o);
	int err;

	attr.node = place->node;
	attr.port = place->port;
	attr.server = backlog;
	err = relay_open(trans, &attr, o);
	if (err || !providers)
		return err;
	return tool_library_error(msk_set_providers(*trans, providers));
}

/*
 * Choose the protection domain, and with it the threads, for the connections to the target. If both
 * sides use one provider, share the listener's: one worker then does all the work, and memory is
 * registered once. Otherwise take that of @target_template, a transport that is never connected.
 */
static struct msk_pd *choose_target_pd(const struct options *o, msk_trans_t *listener,
				       msk_trans_t *target_template)
{
	long set = tool_option(listener, MSK_OPT_PROVIDERS) |
		   tool_option(target_template, MSK_OPT_PROVIDERS);
	/* "auto" differs from "verbs" at a loopback address, even where it stands for that. */
	bool chosen_alike = !o->listen_provider == !o->target_provider;

	if (set == 1 << MSK_PROVIDER_TCP || (set == 1 << MSK_PROVIDER_VERBS && chosen_alike))
		return listener->pd;
	return target_template->pd;
}

static int accept_clients(struct proxy *proxy, msk_trans_t *listener)
{
	while (!controls_signalled() && !proxy->failed) {
		msk_trans_t *client = msk_accept_one_wait(listener, ACCEPT_TIMEOUT_MS);
		int err = errno;

		if (client) {
			relay_start_or_destroy(proxy, client);
		} else if (err != ETIMEDOUT) {
			tool_library_error(err);
			if (msk_get_reason(listener, NULL))
				return err;
		}
	}
	return 0;
}

static int record(struct proxy *proxy, msk_trans_t *listener)
{
	const struct options *o = proxy->options;
	int err = writer_open(&proxy->writer, &o->file);
	bool stopped;

	if (!err) {
		if (o->rand_byte > 0 || o->flip_bit > 0)
			tool_note("damaging messages with --seed %" PRIu64, o->seed);
		tool_announce(listener);
		err = accept_clients(proxy, listener);
	}
	stopped = relay_stop_all(proxy);
	err = writer_close(&proxy->writer) ?: err;
	/*
	 * The file is complete. Exit without cleaning up, because the remaining relay threads still
	 * use the transports and the proxy.
	 */
	if (!stopped)
		_exit(err);
	return err;
}

int main(int argc, char **argv)
{
	static struct options o;
	static struct proxy proxy = { .options = &o, .lock = PTHREAD_MUTEX_INITIALIZER };
	msk_trans_t *listener = NULL, *target_template = NULL;
	int err;

	tool_init("rmitm");
	options_parse(&o, argc, argv);
	tool_cond_init(&proxy.emptied);
	controls_catch_signals();
	err = open_transport(&listener, &o, &o.listen, LISTEN_BACKLOG, o.listen_provider);
	if (!err)
		err = open_transport(&target_template, &o, &o.target, MSK_CLIENT,
				     o.target_provider);
	if (!err)
		proxy.target_pd = choose_target_pd(&o, listener, target_template);
	/* Bind before opening the file, so that a busy port does not cost an earlier recording. */
	if (!err)
		err = tool_library_error(msk_bind_server(listener));
	if (!err) {
		err = record(&proxy, listener);
	}
	msk_destroy_trans(&listener);
	msk_destroy_trans(&target_template);
	return err;
}
