/* SPDX-License-Identifier: MIT */
/* The process that --exec starts for a connection. */
#ifndef RCAT_COMMAND_H
#define RCAT_COMMAND_H

#include "cleanup.h"
#include "common/transport.h"
#include "stream.h"

struct command {
	pid_t pid;
	struct tool_address peer;
	struct cleanup cleanup;
	/* This thread reaps the process as soon as it exits, however long the connection lasts. */
	pthread_t reaper;
	int status;

	/* The cleanup lock guards these two. Once the process has exited, its id may be reused. */
	bool exited;
	bool terminated;
};

/*
 * Have the shell run @text, with the addresses of @trans in its environment, and attach its input
 * and output to @stream. Returns 0, or an errno value that has been printed.
 */
int command_start(struct command *command, const char *text, msk_trans_t *trans,
		  struct stream *stream);

/* Send SIGTERM to the command's process group, unless the command has exited. */
void command_terminate(struct command *command);

/* Wait for the command to exit. Returns 0, or ECHILD after printing how it has failed. */
int command_wait(struct command *command);

#endif /* RCAT_COMMAND_H */
