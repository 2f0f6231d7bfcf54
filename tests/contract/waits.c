/* SPDX-License-Identifier: MIT */
/* How a test waits: for a condition, for the other threads to come to rest, or for a deadline. */
#include <dirent.h>

#include "harness.h"

/* A timer that starts itself again gets this many turns in one pass_time(). */
#define LEAPS 20

bool keep_waiting(int *rounds)
{
	if (++*rounds > PATIENCE_MS) {
		*rounds = -1;
		return false;
	}
	usleep(*rounds < 20 ? 50 : 1000);
	return true;
}

/* How often the thread has left its CPU, plus one; or 0 if it is not asleep. */
static unsigned long long sleep_mark(long tid)
{
	unsigned long long mark = 1;
	char path[64], line[256];
	bool asleep = false;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%ld/status", tid);
	file = fopen(path, "re");
	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file)) {
		const char *switches = strstr(line, "voluntary_ctxt_switches:");

		asleep |= !strncmp(line, "State:\tS", strlen("State:\tS"));
		if (switches)
			mark += strtoull(strchr(switches, ':') + 1, NULL, 10);
	}
	fclose(file);
	return asleep ? mark : 0;
}

/* A number that changes whenever another thread has run, or 0 if one of them is awake now. */
static unsigned long long rest_mark(void)
{
	DIR *tasks = opendir("/proc/self/task");
	unsigned long long total = 1;
	struct dirent *entry;

	if (!tasks)
		return 0;
	while (total && (entry = readdir(tasks))) {
		long tid = strtol(entry->d_name, NULL, 10);
		unsigned long long mark;

		if (!tid || tid == gettid())
			continue;
		mark = sleep_mark(tid);
		total = mark ? total + mark + (unsigned long long)tid : 0;
	}
	closedir(tasks);
	return total;
}

/* One look could miss a thread that was woken behind it, by one that then fell asleep. */
static bool all_rest(void)
{
	unsigned long long before = rest_mark();

	return before && rest_mark() == before;
}

void await_rest(void)
{
	eventually(all_rest());
}

/* While all rest, nobody holds a lock, so the job is not merely waiting for one on its way in. */
void job_await_sleep(struct job *job)
{
	eventually(job->tid);
	await_rest();
	assert_false(job->done);
}

void pass_time(long ms)
{
	for (long leap = 0; leap < LEAPS; leap++) {
		clock_skip((ms + leap) / LEAPS);
		eventually(clock_timers_have_run());
	}
}

/* One period of patience may go by before it asks the peer, and one after the peer's answer. */
void pass_time_until_told(struct end *end)
{
	for (int i = 0; i < 6 && !end->disconnects; i++) {
		await_rest();
		pass_time(RECEIVE_PATIENCE_MS / 2);
	}
	eventually(end->disconnects);
}

/*
 * The linger begins some time after the job has first slept. If that is late, the leaps come too
 * early, and the job takes up to its real 2 s: that is slower, but no less right.
 */
int job_result_after_linger(struct job *job)
{
	eventually(job->done || (job->tid && sleep_mark(job->tid)));
	for (int i = 0; i < 4 && !job->done; i++)
		pass_time(DEFAULT_LINGER_MS / 4);
	for (int i = 0; i < 2 && !job->done; i++)
		pass_time(DEFAULT_LINGER_MS / 20);
	return job_result(job);
}

void assert_times_out(struct job *job)
{
	job_await_sleep(job);
	pass_time(FAR_OFF_MS / 2);
	job_await_sleep(job);
	pass_time(FAR_OFF_MS / 2);
	eventually(job->done);
	assert_int_equal(job_result(job), ETIMEDOUT);
}

void pass_real_time(long ms)
{
	struct timespec left = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}
