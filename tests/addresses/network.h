/* SPDX-License-Identifier: MIT */
/* Networks of a test's own, and plain sockets to compare the library with. */
#ifndef VAHANA_TEST_NETWORK_H
#define VAHANA_TEST_NETWORK_H

#include "resolver.h"

/* The exit status of a ROLE() that lacks a privilege. */
#define NOT_ALLOWED 77

/* Run a command line, and fail the test unless it succeeds. */
void shell(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* Move this thread, and those that it starts, to a new network with nothing but loopback. */
void enter_new_network(void);
/* Run a ROLE() that does so, or skip the test if it may not. */
void run_in_new_network(const char *role, const char *argument);

/* A socket that is bound to an IPv4 @address and @port, and listens. It closes after the test. */
int plain_listener(const char *address, const char *port);
/* The same, but the test fails if any other socket has the port, even one that has closed. */
int sole_listener(const char *address, const char *port);
/* A plain listener that drops all that comes. */
int deaf_listener(const char *address, const char *port);

#endif
