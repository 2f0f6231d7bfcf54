/* SPDX-License-Identifier: MIT */
/* Playing one side of a captured conversation. */
#ifndef RREPLAY_PLAY_H
#define RREPLAY_PLAY_H

#include "link.h"

/* Play the file once, on one new connection. @listener is NULL when playing the client. */
int play(const struct options *options, const struct buffer_plan *plan, msk_trans_t *listener);

#endif /* RREPLAY_PLAY_H */
