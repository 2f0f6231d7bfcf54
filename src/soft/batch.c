/* SPDX-License-Identifier: MIT */
#include "batch.h"

/* Up to this size a copy costs less than the two more iovecs that the kernel would walk. */
#define COPY_LIMIT 512
/* A larger batch would not fit in a socket, and would keep a posting thread for too long. */
#define BATCH_BYTES (2 << 20)

void batch_init(struct batch *batch, const struct soft_link *sl)
{
	batch->keys = sl->keys;
	batch->crc = sl->crc;
	batch->bytes = 0;
	batch->iov_count = 0;
	batch->frame_count = 0;
	batch->scratch_used = 0;
}

static void add_iov(struct batch *batch, void *base, size_t size)
{
	struct iovec *next = batch->iov + batch->iov_count;

	if (batch->iov_count && (char *)next[-1].iov_base + next[-1].iov_len == base)
		next[-1].iov_len += size;
	else
		batch->iov[batch->iov_count++] = (struct iovec){ base, size };
	batch->bytes += (uint32_t)size;
}

static uint8_t *add_scratch(struct batch *batch, size_t size)
{
	uint8_t *space = batch->scratch + batch->scratch_used;

	batch->scratch_used += (uint32_t)size;
	add_iov(batch, space, size);
	return space;
}

static void add_frame(struct batch *batch, const struct segment *seg, const struct iovec *payload,
		      int count, bool copy)
{
	size_t size = header_size(seg->opcode), padding = padding_size(seg->size);
	uint8_t *at = add_scratch(batch, size);
	uint32_t crc = 0;

	segment_encode(at, seg);
	if (batch->crc)
		crc = crc32c(0, at, size);
	for (int i = 0; i < count; i++) {
		at = payload[i].iov_base;
		size = payload[i].iov_len;
		if (copy)
			at = memcpy(add_scratch(batch, size), at, size);
		else
			add_iov(batch, at, size);
		if (batch->crc)
			crc = crc32c(crc, at, size);
	}
	at = add_scratch(batch, padding + CRC_SIZE);
	memset(at, 0, CRC_SIZE);
	put_crc(at + padding, batch->crc ? crc32c(crc, at, padding) : 0);
	batch->frames[batch->frame_count++] =
		(struct batch_frame){ batch->bytes, { seg->size, seg->last } };
}

static bool has_room(const struct batch *batch, int iovs, uint32_t copied)
{
	return batch->frame_count < BATCH_FRAMES && batch->bytes < BATCH_BYTES &&
	       batch->iov_count + iovs + 2 <= BATCH_IOVS &&
	       batch->scratch_used + MAX_HEADER_SIZE + copied + MAX_TRAILER_SIZE <= BATCH_SCRATCH;
}

enum batch_result batch_add(struct batch *batch, const struct message *message, uint32_t offset)
{
	/* The program may change memory while a peer reads it. A CRC then needs a stable copy. */
	bool changeable = batch->crc && message->first.opcode == RDMAP_READ_RESPONSE;
	uint32_t most = changeable ? BATCH_SCRATCH - 64 : MAX_PAYLOAD;
	struct segment seg = message->first;
	struct iovec payload[QUEUE_MAX_SGE];

	do {
		bool copy;
		int count = 1;

		seg.size = min(message->length - offset, most);
		seg.last = offset + seg.size == message->length;
		seg.offset = message->first.offset + offset;
		copy = changeable || seg.size <= COPY_LIMIT;
		if (message->sge)
			count = keys_map(batch->keys, message->sge, offset, seg.size,
					 message->access, payload);
		else
			payload[0] = (struct iovec){ (void *)message->control, seg.size };
		if (unlikely(count < 0))
			return BATCH_UNREACHABLE;
		if (!has_room(batch, count, copy ? seg.size : 0))
			return BATCH_FULL;
		add_frame(batch, &seg, payload, count, copy);
		offset += seg.size;
	} while (!seg.last);
	if (unlikely(message->has_sequel))
		batch->frames[batch->frame_count - 1].info.last = false;
	return BATCH_ADDED;
}

void batch_copy(const struct batch *batch, uint32_t start, uint32_t end, uint8_t *out)
{
	size_t skip = start, left = end - start;

	for (const struct iovec *iov = batch->iov; left; iov++) {
		size_t size;

		if (skip >= iov->iov_len) {
			skip -= iov->iov_len;
			continue;
		}
		size = min(left, iov->iov_len - skip);
		out = mempcpy(out, (const char *)iov->iov_base + skip, size);
		left -= size;
		skip = 0;
	}
}
