/* SPDX-License-Identifier: MIT */
/* The library's log, which goes to the application's callback, a file or stderr. */
#ifndef VAHANA_BASE_LOG_H
#define VAHANA_BASE_LOG_H

#include "util.h"

/* Return the MSK_DEBUG_ bits that $VAHANA_DEBUG adds to every transport. */
int log_env_bits(void);

/* Write one line about the object @who, which may be NULL. errno is preserved. */
void log_line(int bit, const void *who, const char *fmt, ...) PRINTF(3, 4) COLD;

/* Copy as much of @text as fits, writing every byte that is not printable ASCII as \xNN. */
void log_escape(char *out, size_t size, const char *text);

#endif
