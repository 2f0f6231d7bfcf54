/* SPDX-License-Identifier: MIT */
/* Where the reader hands over the packets of InfiniBand and RoCE. */
#ifndef CAPTURE_IB_H
#define CAPTURE_IB_H

#include "pairing.h"

/*
 * Return whether @packet is for a queue pair that is not known yet. If so, the caller shows it and
 * the packets after it to pairing_observe(), before it passes it to ib_input().
 */
bool ib_needs_pairing(struct tracker *t, const struct packet *packet);
void ib_input(struct tracker *t, struct pairing *pairing, const struct packet *packet);

#endif /* CAPTURE_IB_H */
