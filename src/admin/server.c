/* SPDX-License-Identifier: MIT */
/*
 * The socket belongs to the process and outlasts its transports, since the last ends are what an
 * operator wants to see. It has a thread of its own, so it answers while workers and CM are stuck.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vahana.h>

#include "ages.h"
#include "base/acceptor.h"
#include "base/cancel.h"
#include "base/error.h"
#include "base/log.h"
#include "base/threads.h"
#include "base/worker.h"
#include "directory.h"
#include "readers.h"
#include "server.h"

/* However often readers ask, the thread rests this many times as long as it has worked. */
#define REST_FACTOR 9
#define LONGEST_REST (100 * MSEC)

/* This guards the settings, and starting and stopping. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;

static struct {
	atomic_bool settled; /* this process has acted on them; it is read without the lock */
	bool called; /* msk_set_admin() has overridden $VAHANA_ADMIN */
	char directory[SOCKET_PATH_SIZE]; /* of the latest socket, for the child of a fork; or "" */
} settings;

/* While it runs, its loop's lock guards it. */
static struct server {
	bool running;
	pthread_t thread;
	struct loop loop;
	struct sockaddr_un address;
	struct acceptor acceptor;
	struct readers readers;
	struct timer tick, last_thread_check, stop;
	bool stopped;
} server;

static void rest_drops_lock(uint64_t *rested_until)
{
	uint64_t worked = clock_ns(CLOCK_THREAD_CPUTIME_ID) - *rested_until;
	const struct timespec rest = to_timespec(min(REST_FACTOR * worked, LONGEST_REST));

	if (worked < MSEC)
		return;
	loop_unlock(&server.loop);
	nanosleep(&rest, NULL);
	loop_lock(&server.loop);
	*rested_until += worked;
}

static void *server_main(void *arg)
{
	uint64_t rested_until = 0;

	cancel_hold();
	loop_lock(&server.loop);
	while (!server.stopped) {
		rest_drops_lock(&rested_until);
		loop_wait_drops_lock(&server.loop);
	}
	readers_drop_all(&server.readers);
	loop_unlock(&server.loop);
	return NULL;
}

/* A program may end by pthread_exit() in all its threads, and this one must not keep it alive. */
static void stop_if_last_thread(struct timer *timer)
{
	if (only_thread_left())
		server.stopped = true;
	else
		timer_start(&server.loop, timer, SEC, stop_if_last_thread);
}

static void on_accepted(struct acceptor *acceptor, int fd)
{
	readers_add(&server.readers, fd);
}

static int start_serving(int fd)
{
	int err = loop_init(&server.loop);

	if (err)
		return err;
	readers_init(&server.readers, &server.loop);
	loop_lock(&server.loop);
	ages_start(&server.loop, &server.tick);
	timer_start(&server.loop, &server.last_thread_check, SEC, stop_if_last_thread);
	err = acceptor_start(&server.acceptor, &server.loop, fd, on_accepted);
	loop_unlock(&server.loop);
	err = err ?: thread_start(&server.thread, "vahana-admin", server_main, NULL);
	if (err)
		loop_fini(&server.loop);
	return err;
}

static int start(const char *directory)
{
	char real[SOCKET_PATH_SIZE];
	int fd, err;

	server = (struct server){ .loop.lock.rank = RANK_CM };
	err = directory_prepare(directory, real) ?: directory_listen(real, &server.address, &fd);
	if (err)
		return err;
	err = start_serving(fd);
	if (err) {
		unlink(server.address.sun_path);
		close(fd);
		error_format("cannot serve an admin socket in %s: %s", real, strerror(err));
		return err;
	}
	memcpy(settings.directory, real, sizeof(real));
	server.running = true;
	return 0;
}

static void stop_expired(struct timer *timer)
{
	acceptor_stop(&server.acceptor);
	server.stopped = true;
}

static void stop(void)
{
	if (!server.running)
		return;
	unlink(server.address.sun_path);
	loop_lock(&server.loop);
	timer_start(&server.loop, &server.stop, 0, stop_expired);
	loop_unlock(&server.loop);
	pthread_join(server.thread, NULL);
	loop_fini(&server.loop);
	server.running = false;
}

/* The child must know exactly which descriptors are the server's, so that may not be changing. */
static void before_fork(void)
{
	pthread_mutex_lock(&control);
	lock_unchecked(&server.loop.lock);
}

static void after_fork_in_parent(void)
{
	unlock_unchecked(&server.loop.lock);
	pthread_mutex_unlock(&control);
}

/* A child that kept them would make a dead parent's socket seem alive. It may open its own. */
static void after_fork_in_child(void)
{
	CANCEL_GUARD(guard);

	if (server.running) {
		readers_forget_all(&server.readers);
		close(server.acceptor.watch.fd);
		loop_fini(&server.loop);
	}
	server = (struct server){ 0 };
	settings.settled = false;
	pthread_mutex_unlock(&control);
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/*
 * A server is worth more than its socket, so a failure only gets a line, which needs no debug bit.
 */
void server_start_if_wanted(void)
{
	const char *variable = secure_getenv("VAHANA_ADMIN") ?: "", *directory;
	int err = 0;

	if (settings.settled || (!*variable && !READ_ONCE(settings.called)))
		return;
	pthread_mutex_lock(&control);
	directory = settings.called || *settings.directory ? settings.directory : variable;
	if (!settings.settled && *directory)
		err = start(directory);
	settings.settled = true;
	pthread_mutex_unlock(&control);
	if (err)
		log_line(MSK_DEBUG_EVENT, NULL, "%s", msk_last_error());
}

PUBLIC int msk_set_admin(const char *directory)
{
	CANCEL_GUARD(guard);
	int err;

	pthread_mutex_lock(&control);
	stop();
	WRITE_ONCE(settings.called, true);
	*settings.directory = '\0';
	err = directory && *directory ? start(directory) : 0;
	settings.settled = true;
	pthread_mutex_unlock(&control);
	return err ? error_set(NULL, err, "%s", msk_last_error()) : 0;
}

/* If the lock is taken, the socket stays, and the next process or reader removes it. */
static __attribute__((destructor)) void server_exit(void)
{
	if (pthread_mutex_trylock(&control))
		return;
	if (server.running)
		unlink(server.address.sun_path);
	pthread_mutex_unlock(&control);
}
