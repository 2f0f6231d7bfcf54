/* SPDX-License-Identifier: MIT */
/* Asking all the processes of a directory for their reports. */
#ifndef RSTAT_SURVEY_H
#define RSTAT_SURVEY_H

#include "admin/client.h"
#include "options.h"
#include "report.h"
#include "words.h"

struct process {
	struct admin_socket socket;
	pid_t named_pid; /* the one in the socket's name, which is of the process's own namespace */
	int err; /* why there is no report, or 0 */
	struct report report;
	bool averaged; /* its rates are those since its start, for want of an earlier report */
};

struct survey {
	struct process *processes; /* in the order of strverscmp() on their sockets' names */
	size_t count;
};

/* Returns 0, or an errno value that has been printed. Processes that are gone are left out. */
int survey_take(struct survey *survey, const struct options *options);
void survey_free(struct survey *survey);

bool process_has_pid(const struct process *process, pid_t pid);
const char *process_socket_name(const struct process *process);
/* Say why there is no report. */
struct phrase process_problem(const struct process *process);

#endif /* RSTAT_SURVEY_H */
