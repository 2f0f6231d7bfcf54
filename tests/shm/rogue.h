/* SPDX-License-Identifier: MIT */
/* A client that sets shared memory up step by step, and may then do anything to it. */
#ifndef VAHANA_TEST_ROGUE_H
#define VAHANA_TEST_ROGUE_H

#include "shm/mailbox.h"
#include "shm/ring.h"
#include "tcp/raw.h"

struct rogue {
	struct raw *raw;
	struct end *end; /* the library's side */
	int memory;
	struct ring *ring; /* the test frees it */
	uint32_t sends;
};

/* The addresses of the client and the server of the TCP connection @fd, of which this is a side. */
struct ends {
	sockaddr_union_t client, server;
};

struct ends ends_of(int fd, enum ring_side side);

/* Have @listener accept a client that maps the memory, but has yet to say so. */
struct rogue rogue_begin(struct end *listener);
void rogue_confirm(struct rogue *rogue, bool taken);
/* Both of those, with a listener of its own that has the attributes @attr. */
struct rogue rogue_new(const msk_trans_attr_t *attr);

void rogue_frame(struct rogue *rogue, struct segment seg, const void *payload);
void rogue_message(struct rogue *rogue, const void *payload, uint32_t size);
/* Put @header where the next record belongs, and ring the bell. */
void rogue_header(struct rogue *rogue, uint32_t header);

#endif
