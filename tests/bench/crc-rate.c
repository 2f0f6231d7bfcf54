/* SPDX-License-Identifier: MIT */
/*
 * Print how many bytes CRC32c sums in a second of CPU time, from the cache: either as the library
 * does it, or with the CPU's instruction in a plain loop.
 *
 * usage: crc-rate library|plain SIZE
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "common/message.h"
#include "common/parse.h"
#include "iwarp/codec.h"
#include "iwarp/crc32c_cpu.h"

#define BYTES_PER_LOOK (16 << 20)

static uint64_t words[1 << 17];

static uint32_t plain_loop(uint32_t start, const void *bytes, size_t size)
{
#ifdef CPU_MAY_HAVE_CRC
	if (cpu_has_crc()) {
		const uint64_t *word = bytes;
		uint64_t crc = ~start;

		for (size_t i = 0; i < size / sizeof(*word); i++)
			crc = cpu_crc_word(crc, le64toh(word[i]));
		return ~(uint32_t)crc;
	}
#endif
	return crc32c_portable(start, bytes, size);
}

int main(int argc, char **argv)
{
	uint32_t (*sum)(uint32_t crc, const void *bytes, size_t size);
	uint64_t began, took, total = 0;
	uint32_t crc = 0;
	size_t size;

	tool_init("crc-rate");
	if (argc != 3)
		tool_usage_error("it takes two arguments; see its source");
	sum = strcmp(argv[1], "plain") ? crc32c : plain_loop;
	size = tool_parse_size("the size", argv[2], 1, sizeof(words));
	memset(words, 1, size);
	if (plain_loop(0, words, size) != crc32c(0, words, size))
		return tool_error(EINVAL, "the two sums differ: is the size a multiple of 8?");
	began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	do {
		/* Each sum continues the last, so the CPU cannot work on two at once. */
		for (uint64_t goal = total + BYTES_PER_LOOK; total < goal; total += size)
			crc = sum(crc, words, size);
		took = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
	} while (took < 200 * MSEC);
	printf("%.0f\n", (double)total / (double)took * 1e9);
	return 0;
}
