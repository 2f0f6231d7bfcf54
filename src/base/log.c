/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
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

static bool sink_takes(int bit, const char *line)
{
	bool taken;

	lock(&sink_lock);
	taken = sink;
	if (taken)
		sink(bit, line, sink_arg);
	unlock(&sink_lock);
	return taken;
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

void log_line(int bit, const void *who, const char *fmt, ...)
{
	CANCEL_GUARD(guard);
	char text[400], line[512];
	int saved = errno;
	va_list args;
	size_t size;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);

	size = (size_t)snprintf(line, sizeof(line), who ? "vahana: %p: " : "vahana: ", who);
	log_escape(line + size, sizeof(line) - size, text);
	if (!sink_takes(bit, line)) {
		size = strlen(line);
		line[size] = '\n';
		log_output(line, size + 1);
	}
	errno = saved;
}
