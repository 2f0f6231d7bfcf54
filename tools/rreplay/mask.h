/* SPDX-License-Identifier: MIT */
/* Masks: ranges of bytes that are left out of the comparison. */
#ifndef RREPLAY_MASK_H
#define RREPLAY_MASK_H

#include "capture/findings.h"

struct mask {
	enum event_type type;
	uint64_t number; /* of the one message that it is for, or 0 */
	uint8_t ninep_type; /* of the messages that it is for, or 0 */
	uint32_t first, last;
};

struct masks {
	struct mask *items;
	size_t count;
};

/* Add the masks that the value of a --mask option lists, or exit with a usage error. */
void masks_parse(struct masks *masks, const char *text);

/*
 * Return the first offset from @offset on that no mask covers, in @event, which has @number among
 * those of its type.
 */
uint64_t masks_skip(const struct masks *masks, const struct capture_event *event, uint64_t number,
		    uint64_t offset);

#endif /* RREPLAY_MASK_H */
