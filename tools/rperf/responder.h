/* SPDX-License-Identifier: MIT */
/* The server's side of a test of calls. */
#ifndef RPERF_RESPONDER_H
#define RPERF_RESPONDER_H

#include "protocol.h"

struct responder;

/*
 * Bind @listener, and answer the calls of @test on it. On success *@responder owns the listener.
 * Returns 0, or an errno value whose failure has been printed.
 */
int responder_open(struct responder **responder, msk_trans_t *listener, const struct test *test);
void responder_close(struct responder *responder);

#endif /* RPERF_RESPONDER_H */
