/* SPDX-License-Identifier: MIT */
/*
 * The tools' messages. Each is one line on stderr that starts with the tool's name, and has its
 * unprintable bytes escaped.
 */
#ifndef TOOLS_MESSAGE_H
#define TOOLS_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

/* A longer message is cut off. */
#define TOOL_MAX_LINE 1024
#define TOOL_PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

/*
 * Set the tool's @name; call this before anything else. It also ignores SIGPIPE and reserves the
 * standard descriptors, so that a closed pipe or descriptor gives an ordinary I/O error.
 */
void tool_init(const char *name);

void tool_set_quiet(bool quiet);

/* Print nothing from now on, on any thread. This is for a process that is about to end. */
void tool_silence(void);

/* Print a message even under -q, such as one that the user asked for. */
void tool_print(const char *format, ...) TOOL_PRINTF(1);

/* Print a message, unless -q was given. */
void tool_note(const char *format, ...) TOOL_PRINTF(1);

/* Print a failure whose text already names the cause. Returns @err, for the exit status. */
int tool_error(int err, const char *format, ...) TOOL_PRINTF(2);

/* Like tool_error(), but append strerror(@err) to the message. */
int tool_perror(int err, const char *format, ...) TOOL_PRINTF(2);

/* Print a mistake on the command line, and exit with EINVAL. */
_Noreturn void tool_usage_error(const char *format, ...) TOOL_PRINTF(1);

/* Print the help @text, or the version, on stdout, and exit. */
_Noreturn void tool_show_help(const char *text);
_Noreturn void tool_show_version(void);

/*
 * Copy @size bytes from a peer or a file to @out as a string that is safe for a terminal: every
 * byte but printable ASCII becomes a hexadecimal escape, such as \x1b. What does not fit in @room
 * bytes is dropped. @room must not be 0. Returns @out.
 */
char *tool_escape(char *out, size_t room, const void *bytes, size_t size);

#endif /* TOOLS_MESSAGE_H */
