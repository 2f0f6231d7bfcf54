/* SPDX-License-Identifier: MIT */
/* The frames of one sendmsg(). It lives on the stack of the thread that writes. */
#ifndef VAHANA_TCP_BATCH_H
#define VAHANA_TCP_BATCH_H

#include "tcp.h"

#define BATCH_FRAMES 256
#define BATCH_IOVS (2 * QUEUE_MAX_SGE)
#define BATCH_SCRATCH 16384

/* A message to cut into frames. */
struct message {
	struct segment first; /* the header of its first frame, but for size and last */
	uint32_t length;
	const struct ibv_sge *sge; /* its payload, or else: */
	const uint8_t *control;
	int access;
	bool has_sequel; /* its request takes another message */
};

struct batch {
	const struct keys *keys;
	bool crc;
	uint32_t bytes;
	int iov_count;
	int frame_count;
	uint32_t scratch_used;
	struct iovec iov[BATCH_IOVS];
	struct batch_frame {
		uint32_t end;
		struct frame_note note;
	} frames[BATCH_FRAMES];
	uint8_t scratch[BATCH_SCRATCH]; /* headers, trailers and short payloads */
};

enum batch_result {
	BATCH_ADDED,
	BATCH_FULL, /* some of the message may be in */
	BATCH_UNREACHABLE
};

void batch_init(struct batch *batch, const struct tcp_link *link);
/* keys, until the batch is done with. Add the message from @offset on. */
enum batch_result batch_add(struct batch *batch, const struct message *message, uint32_t offset);
ssize_t batch_send(struct batch *batch, int fd);
/* Copy out the bytes from @start to @end. */
void batch_copy(const struct batch *batch, uint32_t start, uint32_t end, uint8_t *out);

/* outbound.c. batch_add() for all that these take. @msn is advanced. */
enum batch_result batch_add_request(struct batch *batch, const struct request *req, uint32_t offset,
				    uint32_t msn[QUEUE_COUNT]);
enum batch_result batch_add_response(struct batch *batch, const struct response *response,
				     uint32_t offset, uint32_t msn[QUEUE_COUNT]);

#endif
