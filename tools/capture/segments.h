/* SPDX-License-Identifier: MIT */
/* The packets of the writer's synthetic TCP connections. The caller holds the writer's lock. */
#ifndef CAPTURE_SEGMENTS_H
#define CAPTURE_SEGMENTS_H

#include "writer.h"

/* Write a handshake, which ends with a reset unless it is @accepted. */
void segments_connect(struct writer *writer, struct recording *recording, bool accepted);
/* Write a message of @size bytes, of which @data has the first @stored. */
void segments_write(struct writer *writer, struct recording *recording, enum side from,
		    const uint8_t *data, uint32_t stored, uint32_t size);
/* Leave a marked and acknowledged gap of @size bytes in what @from sends. */
void segments_skip(struct writer *writer, struct recording *recording, enum side from,
		   uint32_t size);
void segments_close(struct writer *writer, struct recording *recording, enum side first);

#endif /* CAPTURE_SEGMENTS_H */
