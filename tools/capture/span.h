/* SPDX-License-Identifier: MIT */
/* Bytes of a capture, which may have kept fewer of them than were on the wire. */
#ifndef CAPTURE_SPAN_H
#define CAPTURE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

/* @size bytes that were on the wire, of which the file has the first @stored. */
struct span {
	const uint8_t *data;
	uint32_t stored, size;
};

static inline struct span span_of(const uint8_t *data, uint32_t size)
{
	return (struct span){ data, size, size };
}

/* Remove up to @size bytes from the front of @span, and return them. */
static inline struct span span_take(struct span *span, uint32_t size)
{
	struct span front = { span->data, MIN(size, span->stored), MIN(size, span->size) };

	if (front.stored)
		span->data += front.stored;
	span->stored -= front.stored;
	span->size -= front.size;
	return front;
}

/* Remove a header of @size bytes and return it, or return NULL if the file lacks part of it. */
static inline const uint8_t *span_pull(struct span *span, uint32_t size)
{
	return span->stored < size ? NULL : span_take(span, size).data;
}

/* Read an integer of @size bytes, in either byte order. */
static inline uint64_t get_integer(const uint8_t *at, size_t size, bool big_endian)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | at[big_endian ? i : size - 1 - i];
	return value;
}

static inline uint32_t get_be16(const uint8_t *at)
{
	return (uint32_t)at[0] << 8 | at[1];
}

static inline uint32_t get_be24(const uint8_t *at)
{
	return get_be16(at) << 8 | at[2];
}

static inline uint32_t get_be32(const uint8_t *at)
{
	return get_be24(at) << 8 | at[3];
}

static inline uint64_t get_be64(const uint8_t *at)
{
	return (uint64_t)get_be32(at) << 32 | get_be32(at + 4);
}

static inline uint32_t get_le16(const uint8_t *at)
{
	return (uint32_t)at[1] << 8 | at[0];
}

static inline uint32_t get_le32(const uint8_t *at)
{
	return __builtin_bswap32(get_be32(at));
}

#endif /* CAPTURE_SPAN_H */
