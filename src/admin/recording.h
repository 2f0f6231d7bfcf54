/* SPDX-License-Identifier: MIT */
/* The recordings that are under way, and which connections each of them taps. */
#ifndef VAHANA_ADMIN_RECORDING_H
#define VAHANA_ADMIN_RECORDING_H

#include "entry.h"

struct recording;

/* Make a recording and its ring. The caller closes *@ring, the descriptor for the reader. */
int recording_new(const struct admin_request *request, struct recording **out, int *ring);
/* Give the @ring its memory, and tap the connections. After EAGAIN, call this again. */
int recording_start(struct recording *recording, int ring);
void recording_stop_and_free(struct recording *recording);

/* Let them all tap a connection that has just been established. This needs the roster's lock. */
void recordings_offer_drops_lock(struct entry *entry);
/* The child of a fork has none. */
void recordings_forget(void);

#endif
