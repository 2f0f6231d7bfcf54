/* SPDX-License-Identifier: MIT */
/* The thread that prints the progress line of --progress. */
#include "progress.h"
#include "common/clock.h"
#include "common/message.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static _Atomic uint64_t sent, received;
static double start_time;
static pthread_t thread;

/* The progress thread runs while this is set. Only the main thread changes it. */
static bool running;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stopped;

void progress_add_sent(size_t bytes)
{
	sent += bytes;
}

void progress_add_received(size_t bytes)
{
	received += bytes;
}

/* Print the totals and the rate. On a terminal, each line overwrites the one before. */
static void show(double bytes_per_second, bool last)
{
	const char *end = "\n";

	if (isatty(STDERR_FILENO))
		end = last ? "\033[K\n" : "\033[K\r";
	fprintf(stderr, "rcat: %" PRIu64 " bytes sent, %" PRIu64 " received, %.1f s, %.1f MB/s%s",
		(uint64_t)sent, (uint64_t)received, tool_now() - start_time, bytes_per_second / 1e6,
		end);
}

/* Returns false, without waiting out the second, once progress_stop() has been called. */
static bool wait_a_second(void)
{
	double until = tool_now() + 1;
	bool again;

	pthread_mutex_lock(&lock);
	while (running && tool_wait_until(&stopped, &lock, until))
		;
	again = running;
	pthread_mutex_unlock(&lock);
	return again;
}

static void *progress_main(void *unused)
{
	double then = start_time;
	uint64_t before = 0;

	while (wait_a_second()) {
		uint64_t total = sent + received;
		double now = tool_now();

		show((total - before) / (now - then), false);
		before = total;
		then = now;
	}
	return NULL;
}

int progress_start(void)
{
	int err;

	tool_cond_init(&stopped);
	start_time = tool_now();
	running = true;
	err = pthread_create(&thread, NULL, progress_main, NULL);
	if (!err)
		return 0;
	running = false;
	return tool_perror(err, "cannot start a thread");
}

void progress_stop(void)
{
	if (!running)
		return;
	pthread_mutex_lock(&lock);
	running = false;
	pthread_cond_signal(&stopped);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
	show((sent + received) / (tool_now() - start_time), true);
}
