/* SPDX-License-Identifier: MIT */
/* A batch is the frames of one write to the carrier. It lives on the writing thread's stack. */
#ifndef VAHANA_SOFT_BATCH_H
#define VAHANA_SOFT_BATCH_H

#include "soft.h"

#define BATCH_FRAMES 256
#define BATCH_IOVS (2 * QUEUE_MAX_SGE)
#define BATCH_SCRATCH 16384

/* A message to cut into frames. */
struct message {
	struct segment first; /* the header of its first frame, but for size and last */
	uint32_t length;
	const struct ibv_sge *sge; /* its payload in registered memory, or NULL */
	const uint8_t *control; /* its payload if sge is NULL */
	int access;
	bool has_sequel; /* another message follows for the same request */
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
		struct frame_info info;
	} frames[BATCH_FRAMES];
	uint8_t scratch[BATCH_SCRATCH]; /* headers, trailers and short payloads */
};

enum batch_result {
	BATCH_ADDED,
	BATCH_FULL, /* the message's first frames may have been added */
	BATCH_UNREACHABLE
};

void batch_init(struct batch *batch, const struct soft_link *sl);
/* Add @message from @offset on. The keys must be held until the batch has been written. */
enum batch_result batch_add(struct batch *batch, const struct message *message, uint32_t offset);
/* Copy out the bytes from @start to @end. */
void batch_copy(const struct batch *batch, uint32_t start, uint32_t end, uint8_t *out);

/* outbound.c. Add the messages of a request or a response from @offset on, and advance @msn. */
enum batch_result batch_add_request(struct batch *batch, const struct request *req, uint32_t offset,
				    uint32_t msn[QUEUE_COUNT]);
enum batch_result batch_add_response(struct batch *batch, const struct response *response,
				     uint32_t offset, uint32_t msn[QUEUE_COUNT]);

#endif
