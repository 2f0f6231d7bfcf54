/* SPDX-License-Identifier: MIT */
/*
 * For the small programs that shell suites talk to: one connection, on the public API, served by
 * one thread that blocks. Any failure ends the program.
 */
#ifndef TESTS_PEER_H
#define TESTS_PEER_H

#include <stdlib.h>

#include "common/message.h"
#include "common/parse.h"
#include "common/transport.h"

/* Connect to @port of $VAHANA_TEST_ADDR, or accept a client if it is "0"; short of finalizing. */
msk_trans_t *peer_open(char *port);
void peer_finalize(void);
void peer_close(void);

/* A registered buffer that lasts until peer_close(). */
msk_data_t *peer_buffer(uint32_t size, int access);

void peer_post_recv(msk_data_t *buffer);

/* The buffer that holds the next message; NULL once the connection has ended. */
msk_data_t *peer_next_message(void);

/* Send, and wait. A peer that hangs up meanwhile shows in peer_next_message(). */
void peer_send(msk_data_t *buffer, uint32_t size);

/* Exit if @err, the result of @what, is not 0. */
static inline void peer_check(int err, const char *what)
{
	if (err)
		exit(tool_perror(err, "%s", what));
}

#endif /* TESTS_PEER_H */
