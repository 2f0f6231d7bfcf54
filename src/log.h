/* SPDX-License-Identifier: MIT */
#ifndef VAHANA_LOG_H
#define VAHANA_LOG_H

#include "util.h"

/* The debug bits that $VAHANA_DEBUG adds. */
int log_env_bits(void);

/* Write one line, about the object @who. errno is preserved. */
void log_line(int bit, const void *who, const char *fmt, ...) PRINTF(3, 4) COLD;

/* Copy @text, with all but printable ASCII as \xNN, and cut it to fit. */
void log_escape(char *out, size_t size, const char *text);

#endif
