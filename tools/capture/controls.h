/* SPDX-License-Identifier: MIT */
/* How a user controls a recording, alike in rmitm and rdump: the file's options, and signals. */
#ifndef CAPTURE_CONTROLS_H
#define CAPTURE_CONTROLS_H

#include "writer.h"

/* Entries for a tool's table of long options, and its help. The short forms are "f:w:t:R:". */
/* clang-format off */
#define CONTROLS_OPTIONS                              \
	{ "file", required_argument, NULL, 'f' },     \
	{ "truncate", required_argument, NULL, 't' }, \
	{ "rotate", required_argument, NULL, 'R' }
#define CONTROLS_HELP                                                            \
	"  -t, --truncate SIZE           record only so much of each message\n"  \
	"  -R, --rotate SIZE             move the file to FILE.1 when it is this large\n"
/* clang-format on */

/* Take note of @option, which getopt has just returned. Returns false if it is not one of these. */
bool controls_option(struct writer_options *options, int option);
/* Exit with a usage error if the capture would go to a terminal. */
void controls_check(const struct writer_options *options);

/*
 * From now on SIGINT, SIGTERM and, unless it is ignored, SIGHUP only make controls_signalled()
 * true.
 */
void controls_catch_signals(void);
bool controls_signalled(void);

#endif /* CAPTURE_CONTROLS_H */
