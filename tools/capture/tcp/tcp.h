/* SPDX-License-Identifier: MIT */
/* Where the reader hands over the packets of TCP, and of the two rmitms, which imitate it. */
#ifndef CAPTURE_TCP_H
#define CAPTURE_TCP_H

#include "capture/flow/flow.h"

/* What shows that a file is missing from a rotated set of rmitm's. */
struct rotation {
	unsigned int file; /* the file of the latest SYN, or 0 */
	uint32_t seq; /* that SYN's sequence number */
	uint64_t lost_files;
};

void tcp_input(struct tracker *t, struct rotation *rotation, const struct packet *packet);
/* Take an empty UDP datagram, which is how rmitm records an empty message. */
void tcp_empty_message(struct tracker *t, const struct packet *packet);
void mooshika_input(struct tracker *t, const struct packet *packet);

#endif /* CAPTURE_TCP_H */
