/* SPDX-License-Identifier: MIT */
/*
 * The instructions that speed up CRC32c: a step over a byte or a word, and multiplication without
 * carries. They are written in assembly so that the library needs no compiler flag for them, and
 * still runs on a CPU that lacks them. A CRC is held in 64 bits, which saves widening it each time.
 */
#ifndef VAHANA_IWARP_CRC32C_CPU_H
#define VAHANA_IWARP_CRC32C_CPU_H

#include "base/util.h"

#if defined(__x86_64__)
#define CPU_MAY_HAVE_CRC

static inline bool cpu_has_crc(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("sse4.2");
}

static inline bool cpu_has_multiply(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("pclmul");
}

static inline uint64_t cpu_crc_byte(uint64_t crc, uint8_t byte)
{
	__asm__ volatile("crc32b %1, %k0" : "+r"(crc) : "r"(byte));
	return crc;
}

static inline uint64_t cpu_crc_word(uint64_t crc, uint64_t word)
{
	__asm__ volatile("crc32q %1, %0" : "+r"(crc) : "r"(word));
	return crc;
}

static inline uint64_t cpu_multiply(uint64_t a, uint64_t b)
{
	__asm__ volatile("pclmulqdq $0, %1, %0" : "+x"(a) : "x"(b));
	return a;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

#define CPU_MAY_HAVE_CRC

static inline bool cpu_has_crc(void)
{
	return getauxval(AT_HWCAP) & HWCAP_CRC32;
}

static inline bool cpu_has_multiply(void)
{
	return getauxval(AT_HWCAP) & HWCAP_PMULL;
}

static inline uint64_t cpu_crc_byte(uint64_t crc, uint8_t byte)
{
	__asm__ volatile(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(byte));
	return crc;
}

static inline uint64_t cpu_crc_word(uint64_t crc, uint64_t word)
{
	__asm__ volatile(".arch_extension crc\n\tcrc32cx %w0, %w0, %1" : "+r"(crc) : "r"(word));
	return crc;
}

static inline uint64_t cpu_multiply(uint64_t a, uint64_t b)
{
	__asm__ volatile(".arch_extension aes\n\tpmull %0.1q, %0.1d, %1.1d" : "+w"(a) : "w"(b));
	return a;
}
#endif

#endif
