/* SPDX-License-Identifier: MIT */
/*
 * A stream is the local end of a session: the input whose data goes to the peer, and the output
 * that gets the peer's. One thread may use the input while another uses the output.
 */
#ifndef RCAT_STREAM_H
#define RCAT_STREAM_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#define STREAM_NAME_SIZE 128

enum stream_kind {
	STREAM_STDIO, /* standard input and output, which other sessions and processes may share */
	STREAM_PIPES, /* the session's own two pipes to a command, which do not block */
	STREAM_SOCKET /* the session's own TCP socket, which does not block */
};

struct stream {
	enum stream_kind kind;
	int input, output; /* -1 if not open; a socket is both */
	char input_name[STREAM_NAME_SIZE], output_name[STREAM_NAME_SIZE]; /* for messages */

	/*
	 * The kernel reports a reset only once, and the writer may get it in place of the reader.
	 */
	pthread_mutex_t reset_lock;
	bool reset;
};

/* Unless @kind is STREAM_STDIO, the stream has no descriptors until stream_attach(). */
void stream_init(struct stream *stream, enum stream_kind kind);
/* Give the stream its descriptors, which it owns from now on. @name says what is behind them. */
void stream_attach(struct stream *stream, int input, int output, const char *name);
void stream_fini(struct stream *stream);

/* Return whether the input is /dev/null, or a file with nothing left. No input is consumed. */
bool input_is_empty(const struct stream *stream);

/* If the input is a pipe, try to enlarge it to hold a whole block of @size bytes. */
void input_grow_pipe(const struct stream *stream, size_t size);

/* Return the number of bytes that can be read without blocking, or 0 if that is unknown. */
size_t input_waiting(const struct stream *stream);

/*
 * Wait for input, and read what there is. Returns the number of bytes, 0 at end of file, or a
 * negative errno value: -EAGAIN if there is no input and @wake_fd is readable.
 */
ssize_t input_read(struct stream *stream, void *buffer, size_t size, int wake_fd);

/* Return whether a write to the output may have to wait for another process. */
bool output_may_stall(const struct stream *stream);

/*
 * Write all of @buffer, with no other thread's data in between. Returns 0 or an errno value:
 * ECANCELED if a command or a socket takes no more for now, and @wake_fd is readable.
 */
int output_write(struct stream *stream, const void *buffer, size_t size, int wake_fd);

/*
 * Close the output, so that its reader sees end of file. @awaits_input says whether the session
 * lasts until the input ends. Returns 0 or an errno value.
 */
int output_close(struct stream *stream, bool awaits_input);

#endif /* RCAT_STREAM_H */
