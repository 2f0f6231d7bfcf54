/* SPDX-License-Identifier: MIT */
/* A listening socket on a loop, which neither spins nor gives up when descriptors run out. */
#ifndef VAHANA_BASE_ACCEPTOR_H
#define VAHANA_BASE_ACCEPTOR_H

#include "loop.h"

struct acceptor {
	struct watch watch;
	struct timer pause;
	struct loop *loop;
	/* The handler owns the new @fd, which is non-blocking and close-on-exec. */
	void (*accepted)(struct acceptor *acceptor, int fd);
};

/* Listen on the bound socket @fd. If this succeeds, acceptor_stop() will close it. */
int acceptor_start(struct acceptor *acceptor, struct loop *loop, int fd,
		   void (*accepted)(struct acceptor *acceptor, int fd));
void acceptor_stop(struct acceptor *acceptor);

#endif
