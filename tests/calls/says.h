/* SPDX-License-Identifier: MIT */
/* Checking a sentence. This is a macro so that a failure names the line of the test. */
#ifndef VAHANA_TEST_CALLS_SAYS_H
#define VAHANA_TEST_CALLS_SAYS_H

#include "contract/harness.h"

#define assert_says(text, part)                                                \
	do {                                                                   \
		if (!strstr(text, part))                                       \
			fail_msg("\"%s\" lacks \"%s\"", (char *)(text), part); \
	} while (0)

#endif
