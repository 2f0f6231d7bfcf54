/* SPDX-License-Identifier: MIT */
/* A real listener on the tcp provider, which runs without threads, for a fuzzer to be its client.
 */
#ifndef VAHANA_FUZZ_SERVER_H
#define VAHANA_FUZZ_SERVER_H

#include <stdbool.h>
#include <stddef.h>

/* Return a new connection to it. With @asks_things, it will post requests that need answers. */
int server_dial(bool asks_things);
/* Let it do all that it can. */
void server_run(void);
void server_say(int fd, const void *bytes, size_t size);
/* End the connection, and close @fd. */
void server_hang_up(int fd);

#endif
