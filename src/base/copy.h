/* SPDX-License-Identifier: MIT */
/*
 * Copies to and from the program's memory, made by the kernel. Where the CPU would get SIGSEGV or
 * SIGBUS, these return EFAULT. A call costs as much as copying some ten kilobytes does.
 */
#ifndef VAHANA_BASE_COPY_H
#define VAHANA_BASE_COPY_H

#include <sys/uio.h>

#include "util.h"

/* In both, the elements must add up to @size. */
int copy_to_program(const struct iovec *to, int count, const void *from, size_t size);
int copy_from_program(void *to, const struct iovec *from, int count, size_t size);

/* Return whether the aligned @word can be written at this moment. Its value does not change. */
bool word_is_writable(void *word);

#endif
