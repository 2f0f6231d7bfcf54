/* SPDX-License-Identifier: MIT */
/* Finding the process that is to be recorded, and asking it for a ring. */
#ifndef RDUMP_ATTACH_H
#define RDUMP_ATTACH_H

#include "admin/client.h"
#include "options.h"
#include "ring.h"

/*
 * Returns 0, or the exit status of a failure that has been printed. After a success the process is
 * recording, and the caller closes process.fd and @ring.
 */
int attach(const struct options *options, struct admin_socket *process, struct ring *ring);

#endif /* RDUMP_ATTACH_H */
