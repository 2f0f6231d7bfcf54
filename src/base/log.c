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

void log_label_init(struct log_label *label)
{
	static _Atomic uint64_t transports;

	label->serial = ++transports;
}

void log_label_set_peer(struct log_label *label, const sockaddr_union_t *peer)
{
	lock(&label->lock);
	address_text(peer, label->peer);
	unlock(&label->lock);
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

/* gmtime_r() takes a lock of the C library's, which no child of a fork may inherit held. */
static size_t put_time(char *line, size_t room)
{
	struct timespec now;
	struct tm utc = { 0 };
	size_t size;

	clock_gettime(CLOCK_REALTIME, &now);
	lock(&sink_lock);
	gmtime_r(&now.tv_sec, &utc);
	size = strftime(line, room, "vahana: %FT%T", &utc);
	unlock(&sink_lock);
	return size + (size_t)snprintf(line + size, room - size, ".%06ldZ pid %d",
				       (long)now.tv_nsec / 1000, getpid());
}

static size_t put_label(char *line, size_t room, const msk_trans_t *trans)
{
	struct log_label *label = (struct log_label *)(trans + 1);
	int size;

	lock(&label->lock);
	size = snprintf(line, room, " %s %" PRIu64 "%s%s", trans->server > 0 ? "listener" : "conn",
			label->serial, *label->peer ? " peer " : "", label->peer);
	unlock(&label->lock);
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
