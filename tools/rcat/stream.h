/* SPDX-License-Identifier: MIT */
/* Access to standard input and standard output. */
#ifndef RCAT_STREAM_H
#define RCAT_STREAM_H

#include <stdbool.h>
#include <sys/types.h>

/* Return whether the input is /dev/null, or a file with nothing left. No input is consumed. */
bool input_is_empty(void);

/* If the input is a pipe, try to enlarge it to hold a whole block of @size bytes. */
void input_grow_pipe(size_t size);

/* Return the number of bytes that can be read without blocking, or 0 if that is unknown. */
size_t input_waiting(void);

/*
 * Wait for input, and read what there is. Returns the number of bytes, 0 at end of file, or a
 * negative errno value: -EAGAIN if there is no input and @wake_fd is readable.
 */
ssize_t input_read(void *buffer, size_t size, int wake_fd);

/* Return whether a write to the output may have to wait for another process. */
bool output_may_stall(void);

/* Write all of @buffer, with no other thread's data in between. Returns 0 or an errno value. */
int output_write(const void *buffer, size_t size);

/* Close the output, so that its reader sees end of file. Returns 0 or an errno value. */
int output_close(void);

#endif /* RCAT_STREAM_H */
