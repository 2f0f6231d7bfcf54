/* SPDX-License-Identifier: MIT */
/* The list of cleanup handlers, and the thread that runs them when a signal comes. */
#include "cleanup.h"
#include "common/message.h"
#include "stats.h"
#include "thread.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

/* How long a signal waits for the handlers. */
#define GRACE_SECONDS 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all = { &all, &all };
static sigset_t signals;

void cleanup_lock(void)
{
	pthread_mutex_lock(&lock);
}

void cleanup_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void cleanup_add_locked(struct cleanup *cleanup, void (*handler)(void *arg), void *arg)
{
	*cleanup = (struct cleanup){ .handler = handler, .arg = arg };
	list_append(&all, &cleanup->node);
}

static void disconnect(void *trans)
{
	msk_disconnect(trans);
}

void cleanup_add_transport(struct cleanup *cleanup, msk_trans_t *trans)
{
	cleanup_lock();
	cleanup_add_locked(cleanup, disconnect, trans);
	cleanup_unlock();
}

void cleanup_remove(struct cleanup *cleanup)
{
	cleanup_lock();
	list_remove(&cleanup->node);
	cleanup_unlock();
}

/*
 * The handlers make other threads fail. Those must not report that, nor exit with a status of their
 * own, so the messages are turned off and the lock is never released.
 */
void cleanup_run(void)
{
	struct cleanup *each;

	cleanup_lock();
	tool_silence();
	list_for_each(each, &all, node)
		each->handler(each->arg);
	stats_remove_sockets();
}

static void *run_and_return(void *unused)
{
	cleanup_run();
	return NULL;
}

/*
 * Disconnecting takes a lock of the library, whose holder may be stuck, for instance in writing its
 * log to a pipe that nobody reads. The signal must end the process all the same.
 */
static void run_for_a_limited_time(void)
{
	struct timespec deadline;
	pthread_t thread;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += GRACE_SECONDS;
	if (thread_start(&thread, run_and_return, NULL))
		cleanup_run();
	else if (pthread_timedjoin_np(thread, NULL, &deadline))
		stats_remove_sockets();
}

/* Die of the signal itself afterwards, so that the parent sees what it would without this. */
static void *await_signal(void *unused)
{
	int number;

	sigwait(&signals, &number);
	run_for_a_limited_time();
	sigemptyset(&signals);
	sigaddset(&signals, number);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	raise(number);
	/* The first process of a container cannot die of a signal that it sends to itself. */
	_exit(128 + number);
}

int cleanup_on_signals(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	struct sigaction action;
	int err;

	/* A signal that nohup or a shell has set to be ignored stays ignored. */
	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&signals, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	err = thread_start(NULL, await_signal, NULL);
	return err ? tool_perror(err, "cannot start a thread") : 0;
}
