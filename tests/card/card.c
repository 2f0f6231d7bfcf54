/* SPDX-License-Identifier: MIT */
/* What all parts of the model use: its lock, its chance, its objects, and its verdict. */
#include <pthread.h>
#include <sched.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "card.h"

struct card card;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static void *objects;

/*
 * To TSan, a lock that every call takes would order nearly all that the library's threads do, and
 * so hide their races. It is therefore told to overlook the model, except that what a post or a
 * connection manager's call has caused comes after that call.
 */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

#define ANNOTATE(name)                                           \
	do {                                                     \
		void Annotate##name(const char *file, int line); \
		Annotate##name(__FILE__, __LINE__);              \
	} while (0)
#else
#define ANNOTATE(name) ((void)0)
#define __tsan_acquire(address) ((void)0)
#define __tsan_release(address) ((void)0)
#endif

int card_lock(void)
{
	ANNOTATE(IgnoreSyncBegin);
	ANNOTATE(IgnoreWritesBegin);
	return pthread_mutex_lock(&mutex);
}

void card_unlock(const int *unused)
{
	pthread_mutex_unlock(&mutex);
	ANNOTATE(IgnoreWritesEnd);
	ANNOTATE(IgnoreSyncEnd);
}

void card_publish(void)
{
	ANNOTATE(IgnoreSyncEnd);
	__tsan_release(&card);
	ANNOTATE(IgnoreSyncBegin);
}

void card_learn(void)
{
	ANNOTATE(IgnoreSyncEnd);
	__tsan_acquire(&card);
	ANNOTATE(IgnoreSyncBegin);
}

void card_wait(void)
{
	pthread_cond_wait(&changed, &mutex);
}

void card_changed(void)
{
	pthread_cond_broadcast(&changed);
}

static const char *seed(void)
{
	return getenv("VAHANA_SEED") ?: "1";
}

void violation(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fprintf(stderr, "Bail out! The model card, with VAHANA_SEED=%s: ", seed());
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}

unsigned int random_below(unsigned int limit)
{
	static unsigned int state;
	static bool seeded;

	if (!seeded)
		state = (unsigned int)strtoul(seed(), NULL, 0);
	seeded = true;
	return (unsigned int)rand_r(&state) % limit;
}

/* It yields and never sleeps, for a test takes a process whose threads all sleep to be done. */
void dawdle(void)
{
	unsigned int yields = random_below(8) ? 0 : random_below(16);

	if (!yields || has(INSTANT))
		return;
	pthread_mutex_unlock(&mutex);
	while (yields--)
		sched_yield();
	pthread_mutex_lock(&mutex);
}

int command(enum card_command which)
{
	dawdle();
	card.waiting++;
	while (card.held & which)
		card_wait();
	card.waiting--;
	return card.crashed ? EIO : 0;
}

uint64_t card_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * MSEC + (uint64_t)now.tv_nsec;
}

void *zalloc(size_t size)
{
	void *block = calloc(1, size);

	require(block, "out of memory");
	return block;
}

static int compare(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *object_new(size_t size)
{
	void *object = zalloc(size);

	require(tsearch(object, &objects, compare), "out of memory");
	return object;
}

void *object_check(const void *object, const char *call)
{
	require(tfind(object, &objects, compare), "%s: %p is destroyed, or never was an object",
		call, object);
	return (void *)object;
}

void object_free(void *object)
{
	tdelete(object, &objects, compare);
	free(object);
}
