/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vahana.h>

#include "cancel.h"
#include "log.h"

#define SINK_LINE_SIZE 512
#define LINE_SIZE 640

/* The lock is held during the log callback, so a callback that has been replaced has returned. */
DEFINE_GLOBAL_LOCK(sink_lock)
static msk_log_callback_t sink;
static void *sink_arg;

PUBLIC void msk_set_log_callback(msk_log_callback_t callback, void *arg)
{
	lock(&sink_lock);
	sink = callback;
	sink_arg = arg;
	unlock(&sink_lock);
}

/*
 * This guards the peers of all labels. The child of a fork may log about its parent's transports.
 */
DEFINE_GLOBAL_LOCK(label_lock)

void log_label_init(struct log_label *label)
{
	static _Atomic uint64_t transports;

	label->serial = ++transports;
}

void log_label_set_peer(struct log_label *label, const sockaddr_union_t *peer)
{
	lock(&label_lock);
	address_text(peer, label->peer);
	unlock(&label_lock);
}

int log_env_bits(void)
{
	const char *text = secure_getenv("VAHANA_DEBUG");
	char *end;
	long bits;

	if (!text || !*text)
		return 0;
	bits = strtol(text, &end, 0);
	if (*end) {
		/* Whoever set the variable wants a log, so this line needs no debug bit. */
		log_line(MSK_DEBUG_EVENT, NULL, "VAHANA_DEBUG=%s is not a number, and is ignored",
			 text);
		return 0;
	}
	return (int)bits;
}

void log_escape(char *out, size_t size, const char *text)
{
	size_t used = 0;

	for (; *text && used + sizeof("\\xNN") <= size; text++) {
		unsigned char c = (unsigned char)*text;

		if (c >= ' ' && c <= '~')
			out[used++] = (char)c;
		else
			used += (size_t)snprintf(out + used, size - used, "\\x%02x", c);
	}
	out[used] = '\0';
}

/* stderr may be a pipe whose reader has left, and SIGPIPE would then kill the process. */
static void write_without_sigpipe(int fd, const char *line, size_t size)
{
	static const struct timespec no_wait;
	sigset_t sigpipe, old, pending;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &old);
	sigpending(&pending);
	if (write(fd, line, size) < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&sigpipe, NULL, &no_wait);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

/* The file is opened for each line: no descriptor is left behind, and it can be rotated. */
static void log_output(const char *line, size_t size)
{
	const char *path = secure_getenv("VAHANA_LOG_FILE");
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;

	write_without_sigpipe(fd < 0 ? STDERR_FILENO : fd, line, size);
	if (fd >= 0)
		close(fd);
}

/*
 * A callback has a logger of its own, which adds the time. Programs match its lines against their
 * transports' addresses, so this form must not change.
 */
static bool offer_to_sink(int bit, const msk_trans_t *trans, const char *text, char line[LINE_SIZE])
{
	int size = snprintf(line, LINE_SIZE, trans ? "vahana: %p: " : "vahana: ", (void *)trans);
	bool taken;

	log_escape(line + size, SINK_LINE_SIZE - (size_t)size, text);
	lock(&sink_lock);
	taken = sink;
	if (taken)
		sink(bit, line, sink_arg);
	unlock(&sink_lock);
	return taken;
}

static unsigned int days_in(unsigned int year, unsigned int month)
{
	if (month == 2)
		return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
	return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

/* gmtime_r() would take a lock, which the child of a fork can inherit held by any other thread. */
static size_t put_time(char *line, size_t room)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	unsigned int day = (unsigned int)(now / (DAY_MS * MSEC)), year = 1970, month = 1;
	unsigned int second = (unsigned int)(now % (DAY_MS * MSEC) / SEC);

	while (day >= days_in(year, month)) {
		day -= days_in(year, month);
		year += month == 12;
		month = month % 12 + 1;
	}
	return (size_t)snprintf(line, room, "vahana: %u-%02u-%02uT%02u:%02u:%02u.%06uZ pid %d",
				year, month, day + 1, second / 3600, second / 60 % 60, second % 60,
				(unsigned int)(now % SEC / USEC), getpid());
}

static size_t put_label(char *line, size_t room, const msk_trans_t *trans)
{
	const struct log_label *label = (const struct log_label *)(trans + 1);
	int size;

	lock(&label_lock);
	size = snprintf(line, room, " %s %" PRIu64 "%s%s", trans->server > 0 ? "listener" : "conn",
			label->serial, *label->peer ? " peer " : "", label->peer);
	unlock(&label_lock);
	return (size_t)size;
}

static void write_line(const msk_trans_t *trans, const char *text, char line[LINE_SIZE])
{
	size_t size = put_time(line, LINE_SIZE);

	if (trans)
		size += put_label(line + size, LINE_SIZE - size, trans);
	size = (size_t)(stpcpy(line + size, ": ") - line);
	log_escape(line + size, LINE_SIZE - size, text);
	size = strlen(line);
	line[size] = '\n';
	log_output(line, size + 1);
}

void log_line(int bit, const msk_trans_t *trans, const char *fmt, ...)
{
	CANCEL_GUARD(guard);
	char text[400], line[LINE_SIZE];
	int saved = errno;
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);

	if (!offer_to_sink(bit, trans, text, line))
		write_line(trans, text, line);
	errno = saved;
}
