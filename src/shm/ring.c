/* SPDX-License-Identifier: MIT */
/* Making and freeing this side's end of the rings. */
#include <stdlib.h>
#include <string.h>

#include "memory.h"
#include "ring.h"

static const struct carrier_ops ops = { ring_read, ring_write, ring_room, ring_unacknowledged };

static struct cursor first_cursor(struct ring_control *control)
{
	return (struct cursor){ control, control->first_block,
				control->first_block + sizeof(control->first_block), 0 };
}

int ring_new(int fd, enum ring_side side, int bell, struct ring **out)
{
	struct ring *ring = aligned_alloc(CACHE_LINE, sizeof(*ring));
	int err;

	if (!ring)
		return ENOMEM;
	memset(ring, 0, sizeof(*ring));
	err = shared_map(fd, &ring->shared);
	if (err) {
		free(ring);
		return err;
	}
	ring->carrier.ops = &ops;
	ring->side = side;
	ring->bell = bell;
	ring->in.at = first_cursor(&ring->shared->control[!side]);
	ring->out.at = first_cursor(&ring->shared->control[side]);
	ring->out.free = UINT64_MAX;
	ring->out.block = RING_BLOCKS;
	*out = ring;
	return 0;
}

void ring_free(struct ring **ring)
{
	if (!*ring)
		return;
	shared_unmap((*ring)->shared);
	free(*ring);
	*ring = NULL;
}
