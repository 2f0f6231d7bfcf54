/* SPDX-License-Identifier: MIT */
#include "common/message.h"
#include "common/transport.h"
#include "relay.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define BACKLOG 1024
/* How soon a signal or a full disk is noticed. */
#define ACCEPT_SLICE_MS 100

static atomic_bool signalled;

/*
 * A repeat ends it at once, should the reader of a pipe be holding everything up. But a terminal
 * that closes may send two in a row.
 */
static void on_signal(int sig)
{
	static _Atomic time_t first;

	if (!atomic_exchange(&signalled, true))
		first = time(NULL);
	else if (first && time(NULL) > first + 1)
		_exit(EINTR);
}

static void catch_signals(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
	/* A limit on the size of files is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
}

static int open_with(msk_trans_t **trans, const struct options *o, const struct tool_place *place,
		     int backlog, enum msk_provider provider)
{
	msk_trans_attr_t attr = relay_attributes(o);
	int err;

	attr.node = place->node;
	attr.port = place->port;
	attr.server = backlog;
	err = relay_open(trans, &attr, o);
	return err || !provider ? err : msk_set_option(*trans, MSK_OPT_PROVIDER, provider);
}

/* With one provider on both sides, one worker does it all, and memory is registered once. */
static struct msk_pd *choose_target_pd(msk_trans_t *listener, msk_trans_t *model)
{
	long ours, theirs;

	msk_get_option(listener, MSK_OPT_PROVIDER, &ours);
	msk_get_option(model, MSK_OPT_PROVIDER, &theirs);
	return ours == theirs ? listener->pd : model->pd;
}

static int accept_clients(struct proxy *proxy, msk_trans_t *listener)
{
	while (!signalled && !proxy->failed) {
		msk_trans_t *client = msk_accept_one_wait(listener, ACCEPT_SLICE_MS);
		int err = errno;

		if (client)
			relay_start(proxy, client);
		else if (msk_get_reason(listener, NULL))
			return tool_setup_error(listener, err);
		else if (err != ETIMEDOUT)
			tool_perror(err, "cannot accept a client");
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
	/* The file is complete, and the threads that are left still use all the rest. */
	if (!stopped)
		_exit(err);
	return err;
}

int main(int argc, char **argv)
{
	static struct options o;
	static struct proxy proxy = { .options = &o,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .emptied = PTHREAD_COND_INITIALIZER };
	msk_trans_t *listener = NULL, *model = NULL;
	int err;

	tool_init("rmitm");
	options_parse(&o, argc, argv);
	catch_signals();
	err = open_with(&listener, &o, &o.listen, BACKLOG, o.listen_provider);
	if (!err)
		err = open_with(&model, &o, &o.target, MSK_CLIENT, o.target_provider);
	/* Before the file is opened: a port that is busy must not cost an earlier recording. */
	if (!err && (err = msk_bind_server(listener)))
		tool_setup_error(listener, err);
	if (!err) {
		proxy.target_pd = choose_target_pd(listener, model);
		err = record(&proxy, listener);
	}
	msk_destroy_trans(&listener);
	msk_destroy_trans(&model);
	return err;
}
