/* SPDX-License-Identifier: MIT */
/* Recording operations as iWARP frames, one in each segment. The caller holds the writer's lock. */
#ifndef CAPTURE_FRAMES_H
#define CAPTURE_FRAMES_H

#include "writer.h"

/* Write the start-up frames, and again the requests that an earlier file has left unanswered. */
void frames_start(struct writer *writer, struct recording *recording);
void frames_write(struct writer *writer, struct recording *recording,
		  const struct operation *operation);
/* Free the requests that have had no response. */
void frames_forget(struct writer *writer, struct recording *recording);

#endif /* CAPTURE_FRAMES_H */
