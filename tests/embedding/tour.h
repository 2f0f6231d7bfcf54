/* SPDX-License-Identifier: MIT */
/* A walk through every function of the library, for threads that make life hard for it. */
#ifndef VAHANA_TEST_TOUR_H
#define VAHANA_TEST_TOUR_H

#include "contract/harness.h"

/*
 * Make every call, with the whole log on, and some that fail. This uses little stack, has no
 * cancellation point of its own, and disables cancellation around the calls that are such points.
 * It is for a ROLE(), since it exits at the first surprise.
 */
void tour(void);

#endif
