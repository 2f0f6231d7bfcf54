/* SPDX-License-Identifier: MIT */
/*
 * The sentence that msk_last_error() gives. Each failure of a public call sets it, on the calling
 * thread, at the place that knows the cause. It reads "cannot DO THIS: CAUSE", with the numbers:
 *
 *	if (size > limit)
 *		return error_set(trans, EMSGSIZE, "cannot refuse: %zu bytes are over %zu", ...);
 *	if (!trans)
 *		return error_null(NULL, EINVAL, "cannot get the domain: the transport is NULL");
 *	if (conn->reason)
 *		return error_quiet(conn->reason, conn->reason_text);
 *
 * All of these preserve errno, but for error_null(). Any lock but a leaf may be held. None is a
 * cancellation point. What is not printable is escaped, and what does not fit is cut off.
 */
#ifndef VAHANA_BASE_ERROR_H
#define VAHANA_BASE_ERROR_H

#include <mooshika.h>

#include "util.h"

/* Every thread of the program pays for this with its stack. */
#define ERROR_SIZE 320

/* Set the sentence, and log it if @trans has MSK_DEBUG_EVENT or, for NULL, $VAHANA_DEBUG has. */
void error_record(const msk_trans_t *trans, const char *fmt, ...) PRINTF(2, 3) COLD;

/* Do that, and give @err; or give NULL, with @err in errno. */
#define error_set(trans, err, ...)                \
	({                                        \
		int error_value = (err);          \
		error_record(trans, __VA_ARGS__); \
		error_value;                      \
	})
#define error_null(trans, err, ...) null_with_errno(error_set(trans, err, __VA_ARGS__))

/* Set the sentence, and leave it to the caller to log it. */
void error_format(const char *fmt, ...) PRINTF(1, 2) COLD;

void error_copy(const char *sentence) COLD;
void error_point_at(const char *literal);

/* Copy a @sentence that has been logged already, such as a transport's reason, and return @err. */
static inline int error_quiet(int err, const char *sentence)
{
	error_copy(sentence);
	return err;
}

/* For an answer that is part of normal work, such as EAGAIN: nothing is copied or logged. */
static inline int error_routine(int err, const char *literal)
{
	error_point_at(literal);
	return err;
}

#endif
