/* SPDX-License-Identifier: MIT */
#ifndef RREPLAY_PLAY_H
#define RREPLAY_PLAY_H

#include "link.h"

/* Go through the file once, on one connection. @listener is NULL for a client. */
int play(const struct options *options, const struct geometry *geometry, msk_trans_t *listener);

#endif /* RREPLAY_PLAY_H */
