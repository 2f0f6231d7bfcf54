/* SPDX-License-Identifier: MIT */
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "bulk.h"

#define PREFETCH_DISTANCE 2048

/* If the compiler knows a bound for the size, it uses the string instruction itself. */
static inline void call_memcpy(uint8_t *to, const uint8_t *from, size_t size)
{
	__asm__("" : "+r"(size));
	memcpy(to, from, size);
}

/*
 * For a long copy memcpy() uses x86's string instruction, which on AMD's cores runs at a tenth of
 * the speed for some offsets between source and destination. Payloads in a ring have all offsets.
 */
void bulk_copy_any(uint8_t *to, const uint8_t *from, size_t size)
{
	for (; size > PREFETCH_DISTANCE; size -= CACHE_LINE) {
		__builtin_prefetch(from + PREFETCH_DISTANCE);
		memcpy(to, from, CACHE_LINE);
		to += CACHE_LINE;
		from += CACHE_LINE;
	}
	call_memcpy(to, from, size);
}

#ifdef __SSE2__
void bulk_stream(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t done = min(-(uintptr_t)to % CACHE_LINE, size);

	call_memcpy(to, from, done);
	for (; size - done >= CACHE_LINE; done += CACHE_LINE) {
		const __m128i *source = (const __m128i *)(from + done);
		__m128i *line = (__m128i *)(to + done);

		_mm_stream_si128(line, _mm_loadu_si128(source));
		_mm_stream_si128(line + 1, _mm_loadu_si128(source + 1));
		_mm_stream_si128(line + 2, _mm_loadu_si128(source + 2));
		_mm_stream_si128(line + 3, _mm_loadu_si128(source + 3));
	}
	call_memcpy(to + done, from + done, size - done);
	/* Such stores are not ordered before the one that publishes the record. */
	_mm_sfence();
}
#else
void bulk_stream(uint8_t *to, const uint8_t *from, size_t size)
{
	bulk_copy(to, from, size);
}
#endif
