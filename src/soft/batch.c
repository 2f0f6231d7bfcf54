/* SPDX-License-Identifier: MIT */
#include "batch.h"
#include "base/copy.h"
#include "iov.h"

/* Up to this size a copy costs less than the two more iovecs that the kernel would walk. */
#define COPY_LIMIT 512
/* A larger batch would not fit in a socket, and would keep a posting thread for too long. */
#define BATCH_BYTES (2 << 20)
/* With CRC the bytes are read twice, so a batch should fit in the CPU's cache. */
#define CRC_BATCH_BYTES (256 << 10)

/* How a frame's payload gets to the carrier. */
enum route {
	IN_PLACE,
	IN_SCRATCH,
	IN_COPIES
};

static struct batch *borrow(struct soft_poller *poller)
{
	struct batch *batch;

	for (int i = 0; i < SPARE_BATCHES; i++) {
		batch = atomic_exchange(&poller->batches[i], NULL);
		if (likely(batch))
			return batch;
	}
	return calloc(1, sizeof(*batch));
}

struct batch *batch_get(struct soft_link *sl, size_t room)
{
	struct batch *batch = borrow(sl->poller);

	if (unlikely(!batch))
		return NULL;
	if (unlikely(sl->crc) && !batch->copies) {
		batch->copies = malloc(CRC_BATCH_BYTES + MAX_PAYLOAD);
		if (!batch->copies) {
			batch_put(sl->poller, batch);
			return NULL;
		}
	}
	batch->pins.keys = sl->keys;
	batch->crc = sl->crc;
	batch->max_frame = soft_max_frame(sl);
	batch->frame_limit = sl->tx.one_by_one ? 1 : BATCH_FRAMES;
	batch->byte_limit =
		(uint32_t)min(room - MAX_FRAME_SIZE + 1, sl->crc ? CRC_BATCH_BYTES : BATCH_BYTES);
	batch->copier = BY_CPU;
	batch->bytes = 0;
	batch->iov_count = 0;
	batch->frame_count = 0;
	batch->scratch_used = 0;
	batch->copied = 0;
	batch->source_count = 0;
	batch->planned = 0;
	return batch;
}

static void batch_free(struct batch *batch)
{
	if (batch)
		free(batch->copies);
	free(batch);
}

void batch_put(struct soft_poller *poller, struct batch *batch)
{
	for (int i = 0; batch && i < SPARE_BATCHES; i++)
		batch = atomic_exchange(&poller->batches[i], batch);
	if (unlikely(batch))
		batch_free(batch);
}

void batch_free_spares(struct soft_poller *poller)
{
	for (int i = 0; i < SPARE_BATCHES; i++)
		batch_free(poller->batches[i]);
}

static void add_iov(struct batch *batch, void *base, size_t size)
{
	iov_append(batch->iov, &batch->iov_count, base, size);
	batch->bytes += (uint32_t)size;
}

static uint8_t *add_scratch(struct batch *batch, size_t size)
{
	uint8_t *space = batch->scratch + batch->scratch_used;

	batch->scratch_used += (uint32_t)size;
	add_iov(batch, space, size);
	return space;
}

static void add_payload(struct batch *batch, const struct iovec *piece, enum route route)
{
	if (route == IN_SCRATCH) {
		memcpy(add_scratch(batch, piece->iov_len), piece->iov_base, piece->iov_len);
	} else if (route == IN_PLACE) {
		add_iov(batch, piece->iov_base, piece->iov_len);
	} else {
		iov_append(batch->sources, &batch->source_count, piece->iov_base, piece->iov_len);
		add_iov(batch, batch->copies + batch->copied, piece->iov_len);
		batch->copied += (uint32_t)piece->iov_len;
	}
}

/* The trailer is zeroed already. */
static void sum_frame(const uint8_t *header, const struct iovec *payload, int count,
		      uint8_t *trailer)
{
	uint32_t crc = crc32c(0, header, frame_header_size(header)), size = 0;

	for (int i = 0; i < count; i++) {
		crc = crc32c(crc, payload[i].iov_base, payload[i].iov_len);
		size += (uint32_t)payload[i].iov_len;
	}
	put_crc(trailer + padding_size(size), crc32c(crc, trailer, padding_size(size)));
}

static void add_frame(struct batch *batch, const struct segment *seg, int count, enum route route)
{
	uint8_t *header = add_scratch(batch, header_size(seg->opcode)), *trailer;

	segment_encode(header, seg);
	for (int i = 0; i < count; i++)
		add_payload(batch, &batch->payload[i], route);
	trailer = add_scratch(batch, padding_size(seg->size) + CRC_SIZE);
	memset(trailer, 0, MAX_TRAILER_SIZE);
	if (unlikely(batch->crc) && route != IN_COPIES)
		sum_frame(header, batch->payload, count, trailer);
	batch->frames[batch->frame_count++] = (struct batch_frame){
		batch->bytes, { seg->size, seg->last }, route == IN_COPIES ? header : NULL
	};
}

static bool has_room(const struct batch *batch, int iovs, uint32_t in_scratch)
{
	return batch->frame_count < batch->frame_limit && batch->bytes < batch->byte_limit &&
	       max(batch->iov_count + 2, batch->source_count) + iovs <= BATCH_IOVS &&
	       batch->scratch_used + MAX_HEADER_SIZE + in_scratch + MAX_TRAILER_SIZE <=
		       BATCH_SCRATCH;
}

/* Memory that is not trusted is read by the kernel alone: when it sends, or in batch_seal(). */
static enum route choose_route(const struct batch *batch, bool trusted, uint32_t size)
{
	if (trusted || !size)
		return size <= COPY_LIMIT ? IN_SCRATCH : IN_PLACE;
	return batch->crc ? IN_COPIES : IN_PLACE;
}

enum batch_result batch_add(struct batch *batch, const struct message *message, uint32_t offset)
{
	struct segment seg = message->first;
	uint32_t most = batch->max_frame - (uint32_t)header_size(seg.opcode) - CRC_SIZE;

	most = min(most, MAX_PAYLOAD);
	do {
		struct region *doubted = batch->pins.doubted;
		enum route route;
		int count = 1;

		if (unlikely(!pins_have_room(&batch->pins)))
			return BATCH_FULL;
		seg.size = min(message->length - offset, most);
		seg.last = offset + seg.size == message->length;
		seg.offset = message->first.offset + offset;
		if (message->sge)
			count = keys_map(&batch->pins, message->sge, offset, seg.size,
					 message->access, batch->payload);
		else
			batch->payload[0] = (struct iovec){ (void *)message->control, seg.size };
		if (unlikely(count < 0))
			return BATCH_UNREACHABLE;
		route = choose_route(batch, !message->sge || batch->pins.trusted, seg.size);
		if (!has_room(batch, count, route == IN_SCRATCH ? seg.size : 0)) {
			/* The kernel will not have touched this region, so it proves nothing. */
			batch->pins.doubted = doubted;
			return BATCH_FULL;
		}
		if (route == IN_PLACE && !batch->pins.trusted)
			batch->copier = BY_KERNEL;
		add_frame(batch, &seg, count, route);
		offset += seg.size;
	} while (!seg.last);
	if (unlikely(message->has_sequel))
		batch->frames[batch->frame_count - 1].info.last = false;
	return BATCH_ADDED;
}

int batch_seal(struct batch *batch)
{
	uint8_t *payload = batch->copies;
	int err;

	if (likely(!batch->copied))
		return 0;
	err = copy_from_program(batch->copies, batch->sources, batch->source_count, batch->copied);
	for (int i = 0; !err && i < batch->frame_count; i++) {
		uint8_t *header = batch->frames[i].unsealed;
		uint32_t size = batch->frames[i].info.payload;

		if (!header)
			continue;
		sum_frame(header, &(struct iovec){ payload, size }, 1,
			  header + frame_header_size(header));
		payload += size;
	}
	return err;
}

int batch_extract(struct batch *batch, uint32_t start, uint32_t end, uint8_t *out)
{
	struct iovec *first = batch->iov, *last;
	size_t skip = start, left = end - start;

	while (skip >= first->iov_len)
		skip -= first++->iov_len;
	first->iov_base = (char *)first->iov_base + skip;
	first->iov_len -= skip;
	for (last = first; left > last->iov_len; last++)
		left -= last->iov_len;
	last->iov_len = left;
	return copy_from_program(out, first, (int)(last - first) + 1, end - start);
}
