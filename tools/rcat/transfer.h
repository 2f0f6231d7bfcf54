/* SPDX-License-Identifier: MIT */
/* Seeing an established session through to its end, together with its command or its socket. */
#ifndef RCAT_TRANSFER_H
#define RCAT_TRANSFER_H

#include "session.h"

/*
 * Announce @s, run it, and destroy it. Returns 0, or an errno value that has been printed. If
 * further connections were to use standard output, and that has failed, the process exits instead.
 */
int transfer_run_and_destroy(struct session *s);

#endif /* RCAT_TRANSFER_H */
