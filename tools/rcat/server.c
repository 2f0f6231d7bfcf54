/* SPDX-License-Identifier: MIT */
/* rcat's server: accepting one client, or with -m any number of them. */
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

/* Wait for a connection request, and create a session for it. The handshake is still to do. */
static int next_session(const struct options *options, msk_trans_t *listener,
			struct session **session)
{
	msk_trans_t *child = msk_accept_one(listener);

	if (!child)
		return tool_library_error(errno);
	return session_create_or_destroy(session, options, child);
}

int server_accept(const struct options *options, struct session **session)
{
	msk_trans_t *listener;
	int err = start_listening(options, &listener);

	if (err)
		return err;
	err = next_session(options, listener, session);
	/* Stop listening, so that other clients are refused rather than left waiting. */
	msk_destroy_trans(&listener);
	if (err)
		return err;
	err = session_accept(*session);
	if (err)
		session_destroy(*session);
	return err;
}

/*
 * The thread of one session under -m. The handshake is done here, not in the accept loop, so that a
 * slow client holds up no other.
 */
static void *serve_and_destroy(void *session)
{
	struct session *s = session;

	if (!session_accept(s)) {
		int err;

		tool_announce(s->trans);
		session_run(s);
		err = session_report(s);
		/*
		 * Other failures concern only this client, but without an output no client can be
		 * served.
		 */
		if (s->rx.output_failed)
			_Exit(err);
	}
	session_destroy(s);
	return NULL;
}

static void start_thread_or_destroy(struct session *s)
{
	pthread_t thread;
	int err = pthread_create(&thread, NULL, serve_and_destroy, s);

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

		if (!next_session(options, listener, &s))
			start_thread_or_destroy(s);
		else if (msk_get_reason(listener, NULL))
			err = msk_get_reason(listener, NULL);
	}
	msk_destroy_trans(&listener);
	return err;
}
