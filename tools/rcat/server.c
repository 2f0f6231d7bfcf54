/* SPDX-License-Identifier: MIT */
#include "roles.h"
#include "common/transport.h"
#include "progress.h"

#include <errno.h>
#include <stdlib.h>

static int start_listening(const struct options *options, msk_trans_t **listener)
{
	msk_trans_attr_t attr = session_attributes(options);

	return tool_listen(listener, &attr);
}

static int next_request(const struct options *options, msk_trans_t *listener,
			struct session **session)
{
	msk_trans_t *child = msk_accept_one(listener);

	if (!child)
		return tool_perror(errno, "cannot accept a client");
	return session_create(session, options, child);
}

int server_accept(const struct options *options, struct session **session)
{
	msk_trans_t *listener;
	int err = start_listening(options, &listener);

	if (err)
		return err;
	err = next_request(options, listener, session);
	/* From here on other clients are refused, rather than left waiting. */
	msk_destroy_trans(&listener);
	if (err)
		return err;
	err = session_accept(*session);
	if (err)
		session_destroy(*session);
	return err;
}

/* The handshake is made here too, so that a slow client holds up no other. */
static void *serve_client(void *session)
{
	struct session *s = session;

	if (!session_accept(s)) {
		int err;

		tool_announce(s->trans);
		session_run(s);
		err = session_report(s);
		/* One client's failure is its own, but without an output none can be served. */
		if (s->rx.output_failed)
			_Exit(err);
	}
	session_destroy(s);
	return NULL;
}

static void start_serving(struct session *s)
{
	pthread_t thread;
	int err = pthread_create(&thread, NULL, serve_client, s);

	if (err) {
		tool_perror(err, "cannot start a thread");
		session_destroy(s);
		return;
	}
	pthread_detach(thread);
}

int server_run_multi(const struct options *options)
{
	msk_trans_t *listener;
	int err = start_listening(options, &listener);

	if (err)
		return err;
	if (options->progress)
		err = progress_start();
	while (!err) {
		struct session *s = NULL;

		if (!next_request(options, listener, &s))
			start_serving(s);
		else if (msk_get_reason(listener, NULL))
			err = msk_get_reason(listener, NULL);
	}
	msk_destroy_trans(&listener);
	return err;
}
