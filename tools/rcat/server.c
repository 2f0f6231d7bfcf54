/* SPDX-License-Identifier: MIT */
/* rcat's server: accepting one client, one after another, or any number side by side. */
#include "roles.h"
#include "common/transport.h"
#include "progress.h"
#include "tcp.h"
#include "thread.h"
#include "transfer.h"

#include <errno.h>

struct listener {
	const struct options *options;
	msk_trans_t *trans;
	struct cleanup cleanup;
};

static int start_listening(struct listener *listener, const struct options *options)
{
	msk_trans_attr_t attr = session_attributes(options);
	int err = tool_listen(&listener->trans, &attr);

	listener->options = options;
	if (!err)
		cleanup_add_transport(&listener->cleanup, listener->trans);
	return err;
}

static void stop_listening(struct listener *listener)
{
	cleanup_remove(&listener->cleanup);
	msk_destroy_trans(&listener->trans);
}

static bool is_probe(msk_trans_t *child)
{
	struct hello hello;
	size_t size;
	const void *data = msk_get_private_data(child, &size);

	return !hello_decode(&hello, data, size) && hello.probe;
}

static void on_probe_accepted(msk_trans_t *child, int err, void *unused)
{
	msk_destroy_trans(&child);
}

/* A probe is accepted and closed. It gets no session, so it uses up no input and starts nothing. */
static void answer_probe(msk_trans_t *child)
{
	child->disconnect_callback = NULL;
	if (msk_start_finalize(child, on_probe_accepted, NULL))
		msk_destroy_trans(&child);
}

/* Wait for a connection request that needs a session. Returns NULL, with errno set, on failure. */
static msk_trans_t *next_child(const struct listener *listener)
{
	int family = listener->options->family;
	msk_trans_t *child;

	while ((child = msk_accept_one(listener->trans))) {
		/* A listener on "::" gets IPv4 clients too, which -6 has to refuse. */
		if (family != AF_UNSPEC && msk_get_dst_addr(child)->sa_family != family)
			msk_destroy_trans(&child);
		else if (is_probe(child))
			answer_probe(child);
		else
			break;
	}
	return child;
}

/* The TCP server is called first, so that the client is refused if that server refuses. */
static int accept_or_destroy(struct session *s)
{
	int err = s->stream.kind == STREAM_SOCKET ? tcp_connect(&s->options->tcp, &s->stream) : 0;

	if (!err)
		err = session_accept(s);
	if (err)
		session_destroy(s);
	return err;
}

int server_accept(const struct options *options, struct session **session)
{
	struct listener listener;
	msk_trans_t *child;
	int err = start_listening(&listener, options);

	if (err)
		return err;
	child = next_child(&listener);
	err = child ? session_create_or_destroy(session, options, child)
		    : tool_library_error(errno);
	/* Stop listening, so that other clients are refused rather than left waiting. */
	stop_listening(&listener);
	return err ?: accept_or_destroy(*session);
}

/* The handshake is done here, not in the accept loop, so that a slow client holds up no other. */
static void *serve_and_destroy(void *session)
{
	if (!accept_or_destroy(session))
		transfer_run_and_destroy(session);
	return NULL;
}

/* Serve @child on this thread or, if clients are served side by side, on one of its own. */
static void serve_child(const struct options *options, msk_trans_t *child)
{
	struct session *s;
	int err;

	if (session_create_or_destroy(&s, options, child))
		return;
	if (!options->side_by_side) {
		serve_and_destroy(s);
		return;
	}
	err = thread_start(NULL, serve_and_destroy, s);
	if (err) {
		tool_perror(err, "cannot start a thread");
		session_destroy(s);
	}
}

int server_run(const struct options *options)
{
	struct listener listener;
	int err = start_listening(&listener, options);

	if (err)
		return err;
	if (options->progress)
		err = progress_start();
	while (!err) {
		msk_trans_t *child = next_child(&listener);

		if (child) {
			serve_child(options, child);
		} else {
			tool_library_error(errno);
			err = msk_get_reason(listener.trans, NULL);
		}
	}
	stop_listening(&listener);
	return err;
}
