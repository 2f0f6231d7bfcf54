/* SPDX-License-Identifier: MIT */
/* Standard input and output. */
#ifndef RCAT_STREAM_H
#define RCAT_STREAM_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether the input is a file, or /dev/null, with nothing left. It consumes nothing. */
bool input_is_empty(void);

/* If the input is a pipe, try to make it hold a whole block. */
void input_grow_pipe(size_t size);

/* The number of bytes that can be read at once; 0 if that is unknown. */
size_t input_waiting(void);

/*
 * Wait for input, and read what there is. Returns its size, 0 at the end, or a negative errno
 * value: -EAGAIN if there is none and @wake_fd is readable.
 */
ssize_t input_read(void *buffer, size_t size, int wake_fd);

/* Whether a write may have to wait for another process. */
bool output_may_stall(void);

/* Write everything, in one piece as far as other threads go. Returns 0 or an errno value. */
int output_write(const void *buffer, size_t size);

/* Give the output's reader its end of file. Returns 0 or an errno value. */
int output_close(void);

#endif /* RCAT_STREAM_H */
