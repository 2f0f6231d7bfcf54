/* SPDX-License-Identifier: MIT */
/* The readers that are connected to the admin socket. The caller holds their loop's lock. */
#ifndef VAHANA_ADMIN_READERS_H
#define VAHANA_ADMIN_READERS_H

#include "base/list.h"
#include "base/loop.h"

struct readers {
	struct loop *loop;
	struct list all; /* the oldest first */
	unsigned int count;
};

void readers_init(struct readers *readers, struct loop *loop);
/* Serve the new socket @fd, if its user may be served; and close it in the end. */
void readers_add(struct readers *readers, int fd);
void readers_drop_all(struct readers *readers);
/* The same in the child of a fork, where nothing may be done to what the parent still uses. */
void readers_forget_all(struct readers *readers);

#endif
