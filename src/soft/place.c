/* SPDX-License-Identifier: MIT */
/*
 * Putting payloads that have been read into registered memory. Where that is left to the kernel,
 * short payloads are collected first, so that one call places many. All that is collected at one
 * time is either of writes, or of one message.
 */
#include "base/copy.h"
#include "iov.h"
#include "soft.h"

/* From this size on, a payload is worth a system call of its own. */
#define OWN_CALL_SIZE 4096

static bool place_now(struct soft_link *sl, const struct iovec *to, int count, const void *bytes,
		      size_t size)
{
	struct placement *placement = &sl->poller->placement;
	int err = copy_to_program(to, count, bytes, size);

	pins_note_copy(&placement->pins, err);
	return likely(!err) || soft_sink_faulted(sl, placement->opcode, err);
}

bool soft_place_collected(struct soft_link *sl)
{
	struct placement *placement = &sl->poller->placement;
	uint32_t size = placement->size;
	int count = placement->count;

	placement->size = 0;
	placement->count = 0;
	return !size || place_now(sl, placement->to, count, placement->bytes, size);
}

bool soft_place_by_kernel(struct soft_link *sl, int count, const uint8_t *bytes, uint32_t size)
{
	struct placement *placement = &sl->poller->placement;
	struct region *doubted = placement->pins.doubted;
	const struct iovec *sink = placement->sink;

	if (size >= OWN_CALL_SIZE || placement->size + size > sizeof(placement->bytes) ||
	    placement->count + count > (int)ARRAY_SIZE(placement->to)) {
		/* What has been collected says nothing about this payload's region. */
		placement->pins.doubted = NULL;
		if (!soft_place_collected(sl))
			return false;
		placement->pins.doubted = doubted;
	}
	placement->opcode = sl->rx.seg.opcode;
	if (size >= OWN_CALL_SIZE)
		return place_now(sl, sink, count, bytes, size);
	for (int i = 0; i < count; i++)
		iov_append(placement->to, &placement->count, sink[i].iov_base, sink[i].iov_len);
	memcpy(placement->bytes + placement->size, bytes, size);
	placement->size += size;
	return true;
}
