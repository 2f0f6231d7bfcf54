/* SPDX-License-Identifier: MIT */
/*
 * Playing one side of a conversation, on one new connection. An int result is 0, or the exit status
 * of a failure that has been printed.
 */
#ifndef RREPLAY_PLAY_H
#define RREPLAY_PLAY_H

#include "player.h"

/*
 * Connect, or accept from @listener if that is not NULL, for the conversation @c. @p must be all
 * zeros but for its options, its part and its judge's name. Call play_close() in either case.
 */
int play_connect(struct player *p, const struct conversation *c, msk_trans_t *listener);
/* Play the part's script. */
int play_script(struct player *p);
/* Play the events of @reader as they come, beginning with *@event. */
int play_stream(struct player *p, struct reader *reader, struct capture_event *event);
void play_close(struct player *p);

#endif /* RREPLAY_PLAY_H */
