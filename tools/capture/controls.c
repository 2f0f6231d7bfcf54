/* SPDX-License-Identifier: MIT */
#include "controls.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/parse.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

bool controls_option(struct writer_options *options, int option)
{
	if (option == 'f' || option == 'w')
		options->path = optarg;
	else if (option == 't')
		options->truncate = tool_parse_size("--truncate", optarg, 1, UINT32_MAX);
	else if (option == 'R')
		options->rotate = tool_parse_size("--rotate", optarg, 1024, INT64_MAX);
	else
		return false;
	return true;
}

void controls_check(const struct writer_options *options)
{
	if (!strcmp(options->path, "-") && isatty(STDOUT_FILENO))
		tool_usage_error("standard output is a terminal, and a capture is binary");
}

static atomic_bool signalled;

/*
 * The first signal starts an orderly shutdown. A later one exits at once, in case the shutdown is
 * blocked on a pipe that nobody reads. A repeat within a second or so is ignored, because a
 * terminal that closes may send two signals in a row.
 */
static void on_signal(int sig)
{
	/* A handler's atomics must not need a lock, as those of 64 bits may on a 32-bit system. */
	static atomic_uint first;
	unsigned int now = (unsigned int)tool_now() + 1;

	if (!atomic_exchange(&signalled, true))
		first = now;
	else if (first && now > first + 1)
		_exit(EINTR);
}

void controls_catch_signals(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup, a recording outlasts its terminal. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	/* Exceeding the file size limit then gives a write error, as a full disk does. */
	signal(SIGXFSZ, SIG_IGN);
}

bool controls_signalled(void)
{
	return signalled;
}
