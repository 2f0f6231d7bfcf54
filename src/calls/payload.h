/* SPDX-License-Identifier: MIT */
/* The application's arrays of struct iovec: checking them, keeping them, and moving along them. */
#ifndef VAHANA_CALLS_PAYLOAD_H
#define VAHANA_CALLS_PAYLOAD_H

#include <string.h>
#include <vahana-calls.h>

#include "base/util.h"

/* A place in a payload. It does not know the end, so its user counts the bytes that are left. */
struct cursor {
	const struct iovec *iov;
	size_t offset;
};

#define FEW_ELEMENTS 4

/* A copy of an array. A zeroed one is empty. It keeps its space, so using it again is free. */
struct payload {
	struct iovec *many;
	int capacity; /* of many */
	struct iovec few[FEW_ELEMENTS];
};

/* Set the last error for an array that payload_measure() has refused, and return EINVAL. */
int payload_refuse(const struct iovec *iov, int count, const char *action) COLD;

/*
 * Put the size of a payload in *@size, or SIZE_MAX if it is larger than that. Returns 0 or EINVAL.
 * @action, such as "reply", is for the sentence.
 */
static inline int payload_measure(const struct iovec *iov, int count, size_t *size,
				  const char *action)
{
	*size = 0;
	if (unlikely(count < 0 || count > MSK_CALL_MAX_IOV || (count && !iov)))
		return payload_refuse(iov, count, action);
	for (int i = 0; i < count; i++) {
		if (unlikely(!iov[i].iov_base && iov[i].iov_len))
			return payload_refuse(iov, count, action);
		if (__builtin_add_overflow(*size, iov[i].iov_len, size))
			*size = SIZE_MAX;
	}
	return 0;
}

/* Returns false if there is no memory. */
bool payload_grow(struct payload *payload, int count);
void payload_free(struct payload *payload);

static inline struct iovec *payload_elements(struct payload *payload)
{
	return payload->many ?: payload->few;
}

static inline bool payload_keep(struct payload *payload, const struct iovec *iov, int count)
{
	struct iovec *copy;

	if (unlikely(count > FEW_ELEMENTS) && !payload_grow(payload, count))
		return false;
	copy = payload_elements(payload);
	for (int i = 0; i < count; i++)
		copy[i] = iov[i];
	return true;
}

static inline struct cursor payload_start(struct payload *payload)
{
	return (struct cursor){ payload_elements(payload), 0 };
}

/*
 * Move past the next bytes that lie together, at most @limit, and return them. Some must be
 * left.
 */
static inline struct iovec cursor_next(struct cursor *cursor, size_t limit)
{
	struct iovec span;

	while (cursor->offset == cursor->iov->iov_len)
		*cursor = (struct cursor){ cursor->iov + 1, 0 };
	span.iov_base = (uint8_t *)cursor->iov->iov_base + cursor->offset;
	span.iov_len = min(cursor->iov->iov_len - cursor->offset, limit);
	cursor->offset += span.iov_len;
	return span;
}

static inline void cursor_skip(struct cursor *cursor, size_t size)
{
	while (size)
		size -= cursor_next(cursor, size).iov_len;
}

static inline void cursor_gather(struct cursor *cursor, uint8_t *to, size_t size)
{
	while (size) {
		struct iovec span = cursor_next(cursor, size);

		to = mempcpy(to, span.iov_base, span.iov_len);
		size -= span.iov_len;
	}
}

static inline void cursor_scatter(struct cursor *cursor, const uint8_t *from, size_t size)
{
	while (size) {
		struct iovec span = cursor_next(cursor, size);

		memcpy(span.iov_base, from, span.iov_len);
		from += span.iov_len;
		size -= span.iov_len;
	}
}

#endif
