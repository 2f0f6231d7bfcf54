/* SPDX-License-Identifier: MIT */
/* Asking every process at once, so that one that is stopped or slow holds up no other's answer. */
#include "survey.h"
#include "common/clock.h"
#include "common/message.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool process_has_pid(const struct process *process, pid_t pid)
{
	return process->socket.pid == pid || process->named_pid == pid;
}

const char *process_socket_name(const struct process *process)
{
	return strrchr(process->socket.address.sun_path, '/') + 1;
}

struct phrase process_problem(const struct process *process)
{
	const char *sentence = process->report.answer.sentence;

	if (process->report.refused)
		return phrase("refused: %s", *sentence ? ESCAPED(process->report.answer.sentence)
						       : strerror(process->err));
	switch (process->err) {
	case ETIMEDOUT:
		return phrase("did not answer in time; it may be stopped or hung");
	case EACCES:
		return phrase("not permitted: only its own user and root may ask it");
	case ECONNRESET:
		return phrase("its report was cut off");
	case EPROTO:
		return phrase("its report is malformed");
	case EMSGSIZE:
		return phrase("its report is too large");
	default:
		return phrase("cannot be asked: %s", strerror(process->err));
	}
}

static bool is_wanted(const struct process *process, const struct options *options)
{
	for (size_t i = 0; i < options->pid_count; i++)
		if (process_has_pid(process, options->pids[i]))
			return true;
	return !options->pid_count;
}

/* A process that closes the socket early has exited, has turned this user away, or is at fault. */
static int explain_close(const struct process *process)
{
	bool silent = process->report.stage == AT_ANSWER && !process->report.done;
	struct admin_socket again = process->socket;
	int err = admin_connect(&again);
	struct stat st;

	if (!err)
		close(again.fd);
	if (err == ESRCH || stat(again.address.sun_path, &st))
		return ESRCH;
	return silent && geteuid() && st.st_uid != geteuid() ? EACCES : ECONNRESET;
}

static void conclude(struct process *process, int err)
{
	if (process->socket.fd >= 0)
		close(process->socket.fd);
	process->socket.fd = -1;
	process->err = err;
	if (err == ECONNRESET && !process->report.refused)
		process->err = explain_close(process);
	if (err)
		report_free(&process->report);
}

/* Only a connection tells the ID that the process has here, so the choice by -p comes after it. */
static void ask(struct process *process, const struct options *options)
{
	struct admin_request request = { .command = ADMIN_REPORT,
					 .flags = options->summary ? ADMIN_TOTALS_ONLY : 0 };
	int err = admin_connect(&process->socket);

	if (!is_wanted(process, options))
		err = ESRCH;
	err = err ?: admin_send(&process->socket, request);
	/* The backlog of a stopped process fills up with the connections of earlier rounds. */
	if (err)
		conclude(process, err == EAGAIN ? ETIMEDOUT : err);
}

static void read_some(struct process *process)
{
	static char bytes[256 << 10];
	ssize_t got = read(process->socket.fd, bytes, sizeof(bytes));
	int err = got < 0 ? errno : ECONNRESET;

	if (got > 0)
		err = report_feed(&process->report, bytes, (size_t)got);
	if (err != EAGAIN || process->report.refused)
		conclude(process, err);
}

/* Wait at most @seconds, and read from those that are ready. Returns false if none is awaited. */
static bool read_ready(struct survey *survey, struct pollfd *fds, double seconds)
{
	struct timespec limit = tool_timespec(seconds > 0 ? seconds : 0);
	size_t count = 0;

	for (size_t i = 0; i < survey->count; i++)
		if (survey->processes[i].socket.fd >= 0)
			fds[count++] = (struct pollfd){ survey->processes[i].socket.fd, POLLIN, 0 };
	if (!count)
		return false;
	ppoll(fds, count, &limit, NULL);
	for (size_t i = 0; i < survey->count; i++)
		if (survey->processes[i].socket.fd >= 0 && fds++->revents)
			read_some(&survey->processes[i]);
	return true;
}

static void collect(struct survey *survey, struct pollfd *fds, double timeout)
{
	double deadline = tool_now() + timeout;
	size_t kept = 0;

	while (read_ready(survey, fds, timeout) && timeout > 0)
		timeout = deadline - tool_now();
	for (size_t i = 0; i < survey->count; i++) {
		struct process *process = &survey->processes[i];

		if (process->socket.fd >= 0)
			conclude(process, ETIMEDOUT);
		if (process->err != ESRCH || process->report.refused)
			survey->processes[kept++] = *process;
	}
	survey->count = kept;
}

int survey_take(struct survey *survey, const struct options *options)
{
	struct admin_socket *sockets;
	struct pollfd *fds;
	size_t count;
	int err = admin_list(options->directory, options->metrics || options->interval, &sockets,
			     &count);

	*survey = (struct survey){ 0 };
	if (err)
		return err;
	survey->processes = calloc(count + 1, sizeof(*survey->processes));
	fds = calloc(count + 1, sizeof(*fds));
	if (survey->processes && fds) {
		survey->count = count;
		for (size_t i = 0; i < count; i++) {
			survey->processes[i].socket = sockets[i];
			survey->processes[i].named_pid = sockets[i].pid;
			ask(&survey->processes[i], options);
		}
		collect(survey, fds, options->timeout);
	} else {
		err = tool_perror(ENOMEM, "cannot ask %zu processes", count);
	}
	free(fds);
	free(sockets);
	return err;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		report_free(&survey->processes[i].report);
	free(survey->processes);
	*survey = (struct survey){ 0 };
}
