/* SPDX-License-Identifier: MIT */
#include <stdarg.h>
#include <stdio.h>
#include <vahana.h>

#include "error.h"
#include "log.h"

/* Under any other model, a thread's first use may allocate, and abort if there is no memory. */
static __thread struct {
	const char *sentence; /* text, a literal, or NULL */
	char text[ERROR_SIZE];
} last __attribute__((tls_model("initial-exec")));

PUBLIC const char *msk_last_error(void)
{
	return last.sentence ?: "";
}

void error_point_at(const char *literal)
{
	last.sentence = literal;
}

void error_copy(const char *sentence)
{
	log_escape(last.text, sizeof(last.text), sentence);
	last.sentence = last.text;
}

void error_record(const msk_trans_t *trans, const char *fmt, ...)
{
	char text[ERROR_SIZE];
	int saved = errno;
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	error_copy(text);
	if ((trans ? READ_ONCE(trans->debug) : log_env_bits()) & MSK_DEBUG_EVENT)
		log_line(MSK_DEBUG_EVENT, trans, "%s", last.text);
	errno = saved;
}
