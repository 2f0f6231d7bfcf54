/* SPDX-License-Identifier: MIT */
/* rstat: show the listeners and connections of running programs. This file runs the rounds. */
#include "common/clock.h"
#include "rates.h"
#include "table.h"
#include "views.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile sig_atomic_t printing, interrupted;

/* A round that is being printed is finished first, unless the signal comes again. */
static void interrupt(int signal)
{
	if (!printing)
		_exit(0);
	interrupted = true;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = interrupt,
				    .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* Each process takes a descriptor, since all are asked at once. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* A reader that has left, as head does, is no failure, so EPIPE is not printed. */
static int flush(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return 0;
	return errno == EPIPE ? EPIPE
			      : tool_perror(errno ?: EIO, "cannot write to standard output");
}

/* Name the processes that have not answered, unless it was so @before. Returns the first error. */
static int name_problems(const struct survey *survey, const struct survey *before)
{
	int err = 0;

	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];
		const struct process *earlier = before ? rates_predecessor(before, process) : NULL;

		if (process->err && (!earlier || earlier->err != process->err))
			tool_print("process %d (%s): %s", process->socket.pid,
				   process_socket_name(process), process_problem(process).text);
		err = err ?: process->err;
	}
	return err;
}

static int name_absent(const struct survey *survey, const struct options *options)
{
	int err = 0;

	for (size_t i = 0; i < options->pid_count; i++) {
		pid_t pid = options->pids[i];
		bool found = false;

		for (size_t j = 0; j < survey->count; j++)
			found |= process_has_pid(&survey->processes[j], pid);
		if (!found)
			err = tool_error(
				ESRCH, "process %d has no socket in %s; %s VAHANA_ADMIN=%s", pid,
				options->directory,
				kill(pid, 0) && errno == ESRCH
					? "it is not running, so start it with"
					: "it has one once it listens or connects, if started with",
				options->directory);
	}
	if (!survey->count && !err)
		tool_note("no process has a socket in %s; start one with VAHANA_ADMIN=%s",
			  options->directory, options->directory);
	return err;
}

static int show_once(const struct options *options)
{
	struct survey survey;
	int err = survey_take(&survey, options), unanswered, absent;

	if (!err) {
		(options->metrics ? show_metrics
		 : options->json  ? show_json
				  : show_listing)(&survey, options);
		err = flush();
		unanswered = name_problems(&survey, NULL);
		absent = name_absent(&survey, options);
		/* The metrics say who has not answered, and a script must go on to publish them. */
		if (!err || err == EPIPE)
			err = absent ?: options->metrics ? 0 : unanswered;
	}
	survey_free(&survey);
	return err;
}

static int show_round(struct survey *survey, const struct survey *before,
		      const struct options *options)
{
	size_t problems = 0;
	bool redrawn = false;
	int err = 0;

	for (size_t i = 0; i < survey->count; i++)
		problems += !!survey->processes[i].err;
	rates_compute(survey, before);
	printing = true;
	if (options->json) {
		show_json(survey, options);
	} else {
		/* A message may take two lines of the screen. */
		redrawn = page_begin(true, 2 * problems);
		err = show_rates(survey, options);
		if (!redrawn)
			page_line("");
	}
	err = err ?: flush();
	name_problems(survey, redrawn ? NULL : before);
	printing = false;
	return err;
}

/* Sleep until @deadline. Returns EPIPE as soon as nobody is left to read the output. */
static int pause_until(double deadline)
{
	for (double left; (left = deadline - tool_now()) > 0;) {
		struct timespec limit = tool_timespec(left);

		if (ppoll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, &limit, NULL) > 0)
			return EPIPE;
	}
	return 0;
}

static int show_rounds(const struct options *options)
{
	struct survey before = { 0 }, survey;
	double next = tool_now();
	uint64_t round = 0;
	int err;

	catch_signals();
	do {
		err = pause_until(next);
		if (err)
			break;
		/* After a round that was late, the next ones do not hurry to catch up. */
		next = (tool_now() - next < options->interval / 2 ? next : tool_now()) +
		       options->interval;
		err = survey_take(&survey, options);
		if (!err && !round)
			err = name_absent(&survey, options);
		err = err ?: show_round(&survey, &before, options);
		survey_free(&before);
		before = survey;
	} while (!err && !interrupted && ++round != options->count);
	survey_free(&before);
	return err == EPIPE ? 0 : err;
}

int main(int argc, char **argv)
{
	/* A screen that is written in one piece does not flicker. */
	static char buffer[64 << 10];
	static struct options options;

	tool_init("rstat");
	options_parse(&options, argc, argv);
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	raise_file_limit();
	return options.interval ? show_rounds(&options) : show_once(&options);
}
