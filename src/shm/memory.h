/* SPDX-License-Identifier: MIT */
/* Making and mapping shared memory, within the process's bound. It is a file without a name. */
#ifndef VAHANA_SHM_MEMORY_H
#define VAHANA_SHM_MEMORY_H

#include "layout.h"

/* Return whether the bound leaves room for another mapping at this moment. */
bool shared_has_room(void);
/* Make the memory for one connection, and set *@fd, which the caller closes. */
int shared_create(int *fd);
/* Map memory that anyone may have made. Fails with EPERM if it is unsafe, or ENOSPC at the bound.
 */
int shared_map(int fd, struct shared **shared);
void shared_unmap(struct shared *shared);
/* Give the pages of a ring back to the system, which leaves it all zeros. */
void shared_trim(struct shared *shared, enum ring_side writer);

#endif
