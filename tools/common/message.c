/* SPDX-License-Identifier: MIT */
/* Printing the tools' messages and errors on stderr, with untrusted bytes escaped. */
#include "config.h"
#include "message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *tool_name;
static bool tool_quiet;
static atomic_bool tool_silent;

/*
 * If stdin, stdout or stderr is closed, the next socket would get its descriptor number. Open
 * /dev/null in its place, read-only, so that input is empty and output still fails.
 */
static void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

void tool_init(const char *name)
{
	tool_name = name;
	reserve_standard_descriptors();
	signal(SIGPIPE, SIG_IGN);
}

void tool_set_quiet(bool quiet)
{
	tool_quiet = quiet;
}

void tool_silence(void)
{
	tool_silent = true;
}

char *tool_escape(char *out, size_t room, const void *bytes, size_t size)
{
	const unsigned char *in = bytes;
	size_t used = 0;

	for (size_t i = 0; i < size; i++) {
		bool printable = in[i] >= ' ' && in[i] <= '~';

		if (used + (printable ? 1 : 4) >= room)
			break;
		used += snprintf(out + used, room - used, printable ? "%c" : "\\x%02x", in[i]);
	}
	out[used] = '\0';
	return out;
}

__attribute__((format(printf, 2, 0))) static void print_line(int err, const char *format,
							     va_list args)
{
	char text[TOOL_MAX_LINE], escaped[4 * TOOL_MAX_LINE];

	if (tool_silent)
		return;
	vsnprintf(text, sizeof(text), format, args);
	tool_escape(escaped, sizeof(escaped), text, strlen(text));
	fprintf(stderr, "%s: %s%s%s\n", tool_name, escaped, err ? ": " : "",
		err ? strerror(err) : "");
}

#define PRINT_LINE(err, format)                \
	do {                                   \
		va_list args;                  \
		va_start(args, format);        \
		print_line(err, format, args); \
		va_end(args);                  \
	} while (0)

void tool_print(const char *format, ...)
{
	PRINT_LINE(0, format);
}

void tool_note(const char *format, ...)
{
	if (!tool_quiet)
		PRINT_LINE(0, format);
}

int tool_error(int err, const char *format, ...)
{
	PRINT_LINE(0, format);
	return err;
}

int tool_perror(int err, const char *format, ...)
{
	PRINT_LINE(err, format);
	return err;
}

void tool_usage_error(const char *format, ...)
{
	PRINT_LINE(0, format);
	exit(EINVAL);
}

void tool_show_help(const char *text)
{
	if (fputs(text, stdout) == EOF || fflush(stdout))
		exit(tool_perror(errno, "cannot write to standard output"));
	exit(0);
}

void tool_show_version(void)
{
	printf("%s (Vahana) ", tool_name);
	tool_show_help(PACKAGE_VERSION "\n");
}
