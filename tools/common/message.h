/* SPDX-License-Identifier: MIT */
/* What the tools print. Each message is one line on stderr, escaped, after the tool's name. */
#ifndef TOOLS_MESSAGE_H
#define TOOLS_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

#define TOOL_PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

/* Call it first. It also makes a closed pipe or standard descriptor an ordinary I/O error. */
void tool_init(const char *name);

void tool_set_quiet(bool quiet);

/* Something that the user asked for. */
void tool_print(const char *format, ...) TOOL_PRINTF(1);

/* Something that -q silences. */
void tool_note(const char *format, ...) TOOL_PRINTF(1);

/* A failure whose text names its cause. Returns @err, which is to become the exit status. */
int tool_error(int err, const char *format, ...) TOOL_PRINTF(2);

/* The same, with the description of @err appended. */
int tool_perror(int err, const char *format, ...) TOOL_PRINTF(2);

/* A mistake on the command line. Exits with EINVAL. */
_Noreturn void tool_usage_error(const char *format, ...) TOOL_PRINTF(1);

/* Print on stdout and exit. */
_Noreturn void tool_show_help(const char *text);
_Noreturn void tool_show_version(void);

/*
 * Make @size bytes from a peer or a file safe for a terminal: all but printable ASCII becomes \xNN.
 * What does not fit is dropped. @room must not be 0. Returns @out.
 */
char *tool_escape(char *out, size_t room, const void *bytes, size_t size);

#endif /* TOOLS_MESSAGE_H */
