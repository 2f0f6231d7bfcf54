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

/* The text goes through a buffer of its own, since an argument may be the previous sentence. */
static NOINLINE PRINTF(1, 0) void compose(const char *fmt, va_list args)
{
	char text[ERROR_SIZE];
	int saved = errno;

	vsnprintf(text, sizeof(text), fmt, args);
	error_copy(text);
	errno = saved;
}

void error_format(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	compose(fmt, args);
	va_end(args);
}

PUBLIC int msk_set_last_error(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (format)
		compose(format, args);
	else
		error_point_at("");
	va_end(args);
	return err;
}

void error_record(const msk_trans_t *trans, const char *fmt, ...)
{
	int saved = errno;
	va_list args;

	va_start(args, fmt);
	compose(fmt, args);
	va_end(args);
	if ((trans ? READ_ONCE(trans->debug) : log_env_bits()) & MSK_DEBUG_EVENT)
		log_line(MSK_DEBUG_EVENT, trans, "%s", last.text);
	errno = saved;
}
