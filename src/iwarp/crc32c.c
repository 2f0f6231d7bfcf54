/* SPDX-License-Identifier: MIT */
/* CRC32c, with the CPU's own instructions where it has them. */
#include <pthread.h>

#include "base/util.h"
#include "codec.h"
#include "crc32c_cpu.h"

#define POLYNOMIAL 0x82f63b78

static uint32_t table[256];

static void fill_table(void)
{
	for (uint32_t i = 0; i < ARRAY_SIZE(table); i++) {
		uint32_t crc = i;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
		table[i] = crc;
	}
}

uint32_t crc32c_portable(uint32_t crc, const void *bytes, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const uint8_t *at = bytes;

	pthread_once(&once, fill_table);
	crc = ~crc;
	while (size--)
		crc = crc >> 8 ^ table[(crc ^ *at++) & 0xff];
	return ~crc;
}

#ifdef CPU_MAY_HAVE_CRC
#define WORD sizeof(uint64_t)
#define STREAMS 3
/* These count the words of one stream. With fewer, joining the streams costs more than it saves. */
#define MIN_WORDS 6
#define MAX_WORDS 512

static bool has_crc, has_multiply;
/* factors[n] is x to the power of 64 n - 33, modulo the polynomial, and with its bits reversed. */
static uint32_t factors[(STREAMS - 1) * MAX_WORDS + 1];

static __attribute__((constructor)) void examine_cpu(void)
{
	has_crc = cpu_has_crc();
	if (!has_crc)
		return;
	factors[1] = 1;
	for (size_t n = 2; n < ARRAY_SIZE(factors); n++)
		factors[n] = (uint32_t)cpu_crc_word(factors[n - 1], 0);
	has_multiply = cpu_has_multiply();
}

static ALWAYS_INLINE uint64_t add_word(uint64_t crc, const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return cpu_crc_word(crc, le64toh(word));
}

/*
 * The CPU can begin a step in each cycle, but needs three to finish one. So the thirds of a block
 * are summed side by side. A CRC is linear: each sum is then multiplied by x once for every bit
 * that follows its third, and the results are added. The multiplication itself brings one of those
 * powers and the step that reduces its product brings 32, which is why the factors lack 33.
 */
static ALWAYS_INLINE uint64_t add_block(uint64_t first, const uint8_t *at, size_t words)
{
	const size_t third = words * WORD;
	uint64_t second = 0, last = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < third; i += WORD) {
		first = add_word(first, at + i);
		second = add_word(second, at + third + i);
		last = add_word(last, at + 2 * third + i);
	}
	return last ^ cpu_crc_word(0, cpu_multiply(first, factors[2 * words]) ^
					      cpu_multiply(second, factors[words]));
}

static uint32_t crc32c_by_cpu(uint32_t start, const uint8_t *at, size_t size)
{
	uint64_t crc = ~start;

	while (size >= STREAMS * WORD * MIN_WORDS && has_multiply) {
		size_t words = min(size / (STREAMS * WORD), MAX_WORDS);

		crc = add_block(crc, at, words);
		at += STREAMS * WORD * words;
		size -= STREAMS * WORD * words;
	}
	for (; size >= WORD; size -= WORD, at += WORD)
		crc = add_word(crc, at);
	while (size--)
		crc = cpu_crc_byte(crc, *at++);
	return ~(uint32_t)crc;
}
#endif

uint32_t crc32c(uint32_t crc, const void *bytes, size_t size)
{
#ifdef CPU_MAY_HAVE_CRC
	if (has_crc)
		return crc32c_by_cpu(crc, bytes, size);
#endif
	return crc32c_portable(crc, bytes, size);
}
