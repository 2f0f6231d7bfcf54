/* SPDX-License-Identifier: MIT */
/* A name whose addresses the test chooses. resolver.c stands in for getaddrinfo() to give them. */
#ifndef VAHANA_TEST_RESOLVER_H
#define VAHANA_TEST_RESOLVER_H

#include "contract/harness.h"

#define MAX_ADDRESSES 64

/* Give the name these numeric addresses, up to a NULL, and return it. The strings must last. */
char *name_for_list(const char *const *list);
#define name_for(...) name_for_list((const char *const[]){ __VA_ARGS__, NULL })

/* Another address of test_address()'s device, which the library tries after that one. */
char *second_address(void);
/*
 * A port that no other program has on any address, or can be given before the test ends. Port 0
 * promises that for one address only, and a test that calls another might reach a stranger there.
 * The guest runs one suite at a time, so on verbs it is NULL, for the default.
 */
char *reserved_port(void);
#define need_two_addresses()                                                             \
	do {                                                                             \
		if (on_verbs() ? !in_guest() : strcmp(test_address(), "127.0.0.1") != 0) \
			skip_because("the addresses of this network are not known");     \
	} while (0)

#endif
