/* SPDX-License-Identifier: MIT */
/* Compiler attributes, assertions and small helpers that every file uses. */
#ifndef VAHANA_BASE_UTIL_H
#define VAHANA_BASE_UTIL_H

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PUBLIC __attribute__((visibility("default")))
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))

#define CACHE_LINE 64

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* Test builds check invariants with ASSERT(). A release build compiles it to nothing. */
#ifdef VAHANA_ASSERTIONS
#define ASSERTIONS true
#else
#define ASSERTIONS false
#endif
#define ASSERT(x) (ASSERTIONS ? assert(x) : (void)0)

/* Tell the compiler and the analyzers of an invariant that they cannot see. UBSan checks it. */
#define assume(x) ((x) ? (void)0 : __builtin_unreachable())

/* Members of public structs cannot be _Atomic, so threads share them through these two. */
#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(x) __atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define STORE_RELEASE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELEASE)

#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

/* Return errno after a failed call. The result is never 0, even if a driver forgot to set it. */
static inline int last_error(void)
{
	int err = errno;

	return err > 0 ? err : EIO;
}

/* A function that returns a pointer fails with "return null_with_errno(err)". */
static inline void *null_with_errno(int err)
{
	errno = err;
	return NULL;
}

static inline size_t whole_cache_lines(size_t size)
{
	return (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

/* Start to fetch a cache line that is about to be written. Any address will do. */
static inline void prefetch_for_write(const void *address)
{
#ifdef __x86_64__
	/* GCC would fetch it for reading, though all these CPUs take or ignore this instruction. */
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif
