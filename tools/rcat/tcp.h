/* SPDX-License-Identifier: MIT */
/*
 * The TCP sockets of forwarding. Closing a connected one resets its connection, unless
 * tcp_allow_close() has been called. So if the RDMA connection fails, or rcat dies, the program at
 * the other end does not take what it has received for all that there was.
 */
#ifndef RCAT_TCP_H
#define RCAT_TCP_H

#include "common/parse.h"
#include "stream.h"

/* These two return 0, or an errno value that has been printed. */
int tcp_listen(const struct tool_host_port *place, int *listener);
int tcp_connect(const struct tool_host_port *place, struct stream *stream);

/* Wait for a client, and return its socket; or return -1 with errno set. */
int tcp_accept(int listener);

/* Hand the connected socket @fd over to @stream. */
void tcp_attach(int fd, struct stream *stream);

/* Let the close of @stream be an orderly one. */
void tcp_allow_close(const struct stream *stream);

/*
 * Throw the input away until it ends, or @wake_fd is readable. Returns false if it gives up before
 * that, because the other end has long taken none of the output.
 */
bool tcp_discard_input(const struct stream *stream, int wake_fd);

/* Wait until the other end has acknowledged the output, which a reset would otherwise discard. */
void tcp_flush(const struct stream *stream);

#endif /* RCAT_TCP_H */
