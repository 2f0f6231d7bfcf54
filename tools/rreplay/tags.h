/* SPDX-License-Identifier: MIT */
/*
 * Matching the peer's 9P messages to those of the file by their tags, since a server may answer in
 * any order, and a client with several threads may ask in any order.
 */
#ifndef RREPLAY_TAGS_H
#define RREPLAY_TAGS_H

#include "link.h"

struct tag {
	struct inbox_entry *early; /* the peer's message with this tag, before its turn */
	double asked; /* when we sent the request that awaits its reply, or 0 */
	bool flushed; /* we have sent a Tflush for it, which has the tag "partner" */
	bool flushes; /* it is that of a Tflush, for the tag "partner" */
	uint16_t partner;
};

struct tags {
	struct link *link;
	struct tag *table;
	unsigned int early; /* how many messages the table holds */
};

enum tag_result {
	TAG_FOUND,
	TAG_STRAY, /* the entry is a message that fits no place in the file */
	TAG_FLUSHED, /* the server has dropped the request, as our Tflush allows */
	TAG_UNASKED /* the file lacks the request */
};

/* Returns 0 or ENOMEM, and prints nothing. */
int tags_init(struct tags *tags, struct link *link);
void tags_free(struct tags *tags);

/* Take note of a whole 9P @message that we send. */
void tags_sent(struct tags *tags, const uint8_t *message, uint32_t size);

/*
 * Wait for the peer's counterpart of the captured message with @header. Returns as link_receive()
 * does. With TAG_FOUND, *@asked is when we sent its request, or 0.
 */
int tags_receive(struct tags *tags, const uint8_t *header, struct inbox_entry **entry,
		 enum tag_result *result, double *asked);
/* Return one of the messages that have come before their turn, or NULL. */
const struct inbox_entry *tags_any_early(const struct tags *tags);

#endif /* RREPLAY_TAGS_H */
