/* SPDX-License-Identifier: MIT */
/*
 * The connection to the live peer, with blocking calls that have a time limit. The peer may send a
 * message earlier than the file has it, and then wait until it is received. So messages are
 * received as they come, and kept in an inbox until the player asks for them.
 */
#ifndef RREPLAY_LINK_H
#define RREPLAY_LINK_H

#include <vahana.h>

#include "options.h"

/* The sizes and numbers of the send and receive buffers. */
struct buffer_plan {
	uint32_t send_size, receive_size;
	unsigned int sends, receives;
	bool reads; /* the send buffers take the data of reads too */
};

/* A message from the peer that waits in the inbox. */
struct inbox_entry {
	struct inbox_entry *next;
	msk_data_t *held; /* the receive buffer that holds the data, or NULL if it was copied */
	const uint8_t *data;
	uint32_t size;
	bool has_immediate;
	uint32_t immediate;
	double arrival; /* a value of tool_now() */
	uint8_t copy[];
};

struct link {
	const struct options *options;
	struct buffer_plan plan;
	msk_trans_t *trans;
	uint8_t *memory;
	struct ibv_mr *mr;
	msk_data_t *buffers; /* the send buffers, used as a ring, then the receive buffers */
	uint64_t posted;
	bool refused;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t sent;
	struct inbox_entry *inbox, **inbox_tail;
	size_t inbox_bytes;
	bool closed;
	int error; /* once set, why no more messages will come */
};

msk_trans_attr_t link_attributes(const struct options *options, const struct buffer_plan *plan);

/*
 * Make a transport that is ready to connect, or take the next from @listener if that is not NULL.
 * These two print their failures. Call link_close() in either case.
 */
int link_open(struct link *link, const struct options *options, const struct buffer_plan *plan,
	      msk_trans_t *listener);
int link_establish(struct link *link, const uint8_t *private_data, size_t size);
/* Destroy the transport. Free every entry that has been received first. */
void link_close(struct link *link);

/*
 * Wait for a free buffer, for the next post. The functions from here on print nothing, and return
 * 0, ETIMEDOUT, or the reason why the connection ended.
 */
int link_claim(struct link *link, uint8_t **buffer);
/*
 * Post an operation like @event on that buffer; a read or a write goes to @target. A read is waited
 * for. If the library refuses the post, the result is its error, and link->refused is set.
 */
int link_post(struct link *link, const struct capture_event *event, msk_rloc_t *target);
/* Wait until @deadline, a value of tool_now(), but return at once if the connection ends. */
int link_pause(struct link *link, double deadline);
/* Wait for all sends to complete, and disconnect. Messages in the inbox stay there. */
int link_finish(struct link *link);
/* Wait for the peer's next message. Pass it to link_entry_free() afterwards. */
int link_receive(struct link *link, struct inbox_entry **entry);
/* Free @entry, and repost its receive buffer if it still held one. */
void link_entry_free(struct link *link, struct inbox_entry *entry);

#endif /* RREPLAY_LINK_H */
