/* SPDX-License-Identifier: MIT */
/* A listening socket on a loop, which neither spins nor gives up when descriptors run out. */
#ifndef VAHANA_ACCEPTOR_H
#define VAHANA_ACCEPTOR_H

#include "loop.h"

struct acceptor {
	struct watch watch;
	struct timer pause;
	struct loop *loop;
	/* Takes over @fd, which is non-blocking and close-on-exec. */
	void (*accepted)(struct acceptor *acceptor, int fd);
};

/* The loop's lock is held for both. Listen on @fd, which is bound; it is closed only by stop. */
int acceptor_start(struct acceptor *acceptor, struct loop *loop, int fd,
		   void (*accepted)(struct acceptor *acceptor, int fd));
void acceptor_stop(struct acceptor *acceptor);

#endif
