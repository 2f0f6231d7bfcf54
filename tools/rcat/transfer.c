/* SPDX-License-Identifier: MIT */
/* What comes before and after a session's data, for each kind of stream. */
#include "transfer.h"
#include "command.h"
#include "progress.h"
#include "tcp.h"

#include <stdlib.h>

static int run(struct session *s)
{
	/* With many connections, one line of progress covers them all. */
	bool own_progress = s->options->progress && !s->options->keep_open;
	int err = own_progress ? progress_start() : 0;

	if (err)
		return err;
	session_run(s);
	if (own_progress)
		progress_stop();
	return session_report(s);
}

static int run_with_stdio_and_destroy(struct session *s)
{
	int err = run(s);

	/*
	 * Other failures concern only this client, but without an output no client can be served.
	 */
	if (s->options->keep_open && s->rx.output_error) {
		cleanup_run();
		_Exit(err);
	}
	session_destroy(s);
	return err;
}

static int run_with_command_and_destroy(struct session *s)
{
	struct command command;
	int err = command_start(&command, s->options->command, s->trans, &s->stream);

	if (err) {
		session_destroy(s);
		return err;
	}
	err = run(s);
	/*
	 * The signal goes before the pipes close, so that the command does not take a part of its
	 * input for the whole. One that has itself closed both pipes is left to finish.
	 */
	if (err && !session_was_abandoned(s))
		command_terminate(&command);
	session_destroy(s);
	return command_wait(&command) ?: err;
}

static int run_with_socket_and_destroy(struct session *s)
{
	int err = run(s);

	if (!err)
		tcp_allow_close(&s->stream);
	else if (s->rx.done)
		tcp_flush(&s->stream);
	session_destroy(s);
	return err;
}

int transfer_run_and_destroy(struct session *s)
{
	tool_announce(s->trans);
	if (s->stream.kind == STREAM_PIPES)
		return run_with_command_and_destroy(s);
	if (s->stream.kind == STREAM_SOCKET)
		return run_with_socket_and_destroy(s);
	return run_with_stdio_and_destroy(s);
}
