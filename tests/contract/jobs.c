/* SPDX-License-Identifier: MIT */
/* What a test runs beside itself: calls on threads of their own, and other processes. */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "ledger.h"

static void *job_main(void *arg)
{
	struct job *job = arg;

	job->tid = gettid();
	job->result = job->run(job->arg);
	job->done = true;
	return NULL;
}

static int join_job(void *job)
{
	job_result(job);
	return 0;
}

struct job *job_start(int (*run)(void *arg), void *arg)
{
	struct job *job = ledger_enter(JOB, sizeof(*job), join_job);

	job->run = run;
	job->arg = arg;
	if (pthread_create(&job->thread, NULL, job_main, job))
		abort();
	return job;
}

int job_result(struct job *job)
{
	if (!job->joined)
		pthread_join(job->thread, NULL);
	job->joined = true;
	return job->result;
}

static int end_process(void *object)
{
	pid_t pid = *(pid_t *)object;

	/* Only if it is still ours, and so has not been reaped. */
	if (pid && !waitpid(pid, NULL, WNOHANG)) {
		kill(pid, SIGKILL);
		reap(pid);
	}
	return 0;
}

pid_t spawn(const char *role, const char *argument)
{
	char *argv[] = { "contract", "--child", (char *)role, (char *)argument, NULL };
	pid_t *pid = ledger_enter(PROCESS, sizeof(*pid), end_process);

	assert_ok(posix_spawn(pid, "/proc/self/exe", NULL, NULL, argv, environ));
	return *pid;
}

int reap(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
