/* SPDX-License-Identifier: MIT */
/*
 * A batch is the frames of one write to the carrier. It is too large for a caller's stack, so the
 * writing thread borrows one from the link's poller.
 */
#ifndef VAHANA_SOFT_BATCH_H
#define VAHANA_SOFT_BATCH_H

#include "soft.h"

#define BATCH_FRAMES 256
#define BATCH_IOVS (4 * QUEUE_MAX_SGE)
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

struct batch_frame {
	uint32_t end;
	struct frame_info info;
	uint8_t *unsealed; /* its header, if its payload has yet to be copied and summed */
};

struct batch {
	bool crc;
	uint32_t max_frame; /* in bytes on the wire */
	int frame_limit;
	uint32_t byte_limit; /* no frame begins beyond this */
	enum copier copier; /* for the carrier */
	uint32_t bytes;
	int iov_count;
	int frame_count;
	uint32_t scratch_used;

	/* With CRC, payloads that may change or fault are summed and sent from a copy. */
	uint8_t *copies; /* made when first needed */
	uint32_t copied;
	int source_count;

	/* One turn sends either these requests, or the first "planned" responses. */
	int planned;
	struct request *requests[BATCH_FRAMES];

	struct pins pins;
	struct iovec payload[QUEUE_MAX_SGE]; /* of the frame that is being added */
	struct iovec iov[BATCH_IOVS];
	struct iovec sources[BATCH_IOVS]; /* of the copies */
	struct batch_frame frames[BATCH_FRAMES];
	uint8_t scratch[BATCH_SCRATCH]; /* headers, trailers and short payloads */
};

enum batch_result {
	BATCH_ADDED,
	BATCH_FULL, /* the message's first frames may have been added */
	BATCH_UNREACHABLE
};

/*
 * Borrow an empty batch for the link, whose lock is held. It is to hold no more than @room bytes,
 * which is enough for any frame. Returns NULL if there is no memory.
 */
struct batch *batch_get(struct soft_link *sl, size_t room);
void batch_put(struct soft_poller *poller, struct batch *batch);
void batch_free_spares(struct soft_poller *poller);

/* Add @message from @offset on. Its regions stay pinned until the caller releases batch.pins. */
enum batch_result batch_add(struct batch *batch, const struct message *message, uint32_t offset);
/* Finish the frames that have been added. This and the next may fail with EFAULT. */
int batch_seal(struct batch *batch);
/* Copy out the bytes from @start to @end. The batch cannot be written afterwards. */
int batch_extract(struct batch *batch, uint32_t start, uint32_t end, uint8_t *out);

/* outbound.c. Add the messages of a request or a response from @offset on, and advance @msn. */
enum batch_result batch_add_request(struct batch *batch, const struct request *req, uint32_t offset,
				    uint32_t msn[QUEUE_COUNT]);
enum batch_result batch_add_response(struct batch *batch, const struct response *response,
				     uint32_t offset, uint32_t msn[QUEUE_COUNT]);

#endif
