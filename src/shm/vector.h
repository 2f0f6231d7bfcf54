/* SPDX-License-Identifier: MIT */
/* Working through a list of iovecs in parts, and leaving it as it was. */
#ifndef VAHANA_SHM_VECTOR_H
#define VAHANA_SHM_VECTOR_H

#include <sys/uio.h>

#include "base/util.h"

/* A part has at most this many pieces, so that they fit on a small stack. */
#define PART_PIECES 32

struct vector {
	const struct iovec *next, *end;
	size_t offset; /* in the next */
};

struct part {
	uint32_t size;
	int count;
	struct iovec pieces[PART_PIECES];
};

/* Describe up to @most of the next bytes in @part. */
static inline void vector_take(struct vector *vector, uint32_t most, struct part *part)
{
	part->size = 0;
	for (part->count = 0;
	     part->count < PART_PIECES && part->size < most && vector->next < vector->end;
	     part->count++) {
		size_t size = min(vector->next->iov_len - vector->offset, most - part->size);

		part->pieces[part->count] =
			(struct iovec){ (char *)vector->next->iov_base + vector->offset, size };
		part->size += (uint32_t)size;
		vector->offset += size;
		if (vector->offset == vector->next->iov_len)
			*vector = (struct vector){ vector->next + 1, vector->end, 0 };
	}
}

#endif
