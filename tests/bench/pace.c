/* SPDX-License-Identifier: MIT */
/* Time one contender at one kind of work, in short bursts, and print the ns for an echo. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "pace.h"

#define BURSTS 41
#define ECHOES (512UL * MAX_POSTERS)

static const struct contender *contender;
static struct poster posters[MAX_POSTERS];
static void (*post)(struct poster *poster);
static int thread_count;
static pthread_barrier_t barrier;

/* Threads inherit their CPU. The one that polls gets the first, and those that post the last. */
static void move_to_cpu(const cpu_set_t *allowed, bool last)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (int cpu = 0; cpu < CPU_SETSIZE && (last || !CPU_COUNT(&set)); cpu++) {
		if (CPU_ISSET(cpu, allowed)) {
			CPU_ZERO(&set);
			CPU_SET(cpu, &set);
		}
	}
	check(sched_setaffinity(0, sizeof(set), &set) ? errno : 0, "choose a CPU");
}

/* Wait until fewer than @window of the thread's receives are out. */
static void await_receives(struct poster *poster, unsigned long window)
{
	while ((poster->limit = poster->received + window) <= poster->posted)
		sched_yield();
}

static void post_burst(struct poster *poster)
{
	for (unsigned long left = ECHOES / (unsigned long)thread_count; left; left--) {
		if (poster->posted == poster->limit)
			await_receives(poster, WINDOW);
		poster->posted++;
		post(poster);
	}
	await_receives(poster, 1);
}

static void *run_poster(void *poster)
{
	for (int i = 0; i < BURSTS; i++) {
		pthread_barrier_wait(&barrier);
		post_burst(poster);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void posted_burst(void)
{
	pthread_barrier_wait(&barrier);
	post_burst(posters);
	pthread_barrier_wait(&barrier);
}

static void relayed_burst(void)
{
	contender->relay(ECHOES);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void time_bursts(void (*burst)(void))
{
	double times[BURSTS];

	for (int i = 0; i < BURSTS; i++) {
		double start = tool_now();

		burst();
		times[i] = tool_now() - start;
	}
	qsort(times, BURSTS, sizeof(*times), by_value);
	/* The lower quartile leaves out the bursts in which another program had one of the CPUs. */
	printf("%.1f\n", 1e9 * times[BURSTS / 4] / ECHOES);
}

static void time_posters(void)
{
	pthread_t threads[MAX_POSTERS];
	const int count = thread_count;

	check(pthread_barrier_init(&barrier, NULL, (unsigned int)count), "make a barrier");
	for (int i = 1; i < count; i++) {
		posters[i].index = i;
		check(pthread_create(&threads[i], NULL, run_poster, &posters[i]), "start a thread");
	}
	time_bursts(posted_burst);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void measure(const char *work, const cpu_set_t *allowed)
{
	bool waits = !strcmp(work, "wait");

	if (!strcmp(work, "relay")) {
		time_bursts(relayed_burst);
		return;
	}
	post = waits ? contender->post_and_wait : contender->post;
	contender->set_polling(!waits);
	move_to_cpu(allowed, true);
	time_posters();
	contender->set_polling(false);
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;

	thread_count = argc == 5 ? (int)strtol(argv[3], NULL, 10) : 0;
	if (thread_count < 1 || thread_count > MAX_POSTERS) {
		fputs("usage: pace raw|chained|vahana relay|post|wait THREADS own|shared\n",
		      stderr);
		return 2;
	}
	contender = !strcmp(argv[1], "raw") ? &raw_verbs : &vahana;
	if (!strcmp(argv[1], "chained"))
		contender = &chained_verbs;
	check(sched_getaffinity(0, sizeof(allowed), &allowed) ? errno : 0, "find the CPUs");
	move_to_cpu(&allowed, false);
	contender->open(!strcmp(argv[4], "shared"));
	measure(argv[2], &allowed);
	contender->close();
	return 0;
}
