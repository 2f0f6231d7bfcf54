/* SPDX-License-Identifier: MIT */
/* A piece is the part of a payload that one grant or one RDMA operation moves. */
#ifndef VAHANA_CALLS_PIECE_H
#define VAHANA_CALLS_PIECE_H

#include "memory.h"

struct piece {
	uint8_t *data;
	uint32_t size;
	struct ibv_mr *mr;
	struct range *range; /* if it is the application's own memory; NULL if it is a copy */
	uint64_t units; /* of the bounce buffer; a copy without any is in the user's reserve */
	struct cursor place; /* in the payload */
};

/*
 * Find registered memory for the next bytes at @cursor, at least one and at most @limit, and move
 * the cursor past them. Returns false if @user must first put back a piece that it has.
 */
bool piece_get(struct memory_user *user, struct cursor *cursor, size_t limit, struct piece *piece);
void piece_put(struct memory_user *user, const struct piece *piece);

/* Put back a piece that could not be used, and return @cursor to its start. */
static inline void piece_undo(struct memory_user *user, struct cursor *cursor,
			      const struct piece *piece)
{
	*cursor = piece->place;
	piece_put(user, piece);
}

/* If the piece is a copy, fill it from the payload; or empty it into the payload. */
static inline void piece_load(const struct piece *piece)
{
	struct cursor cursor = piece->place;

	if (!piece->range)
		cursor_gather(&cursor, piece->data, piece->size);
}

static inline void piece_store(const struct piece *piece)
{
	struct cursor cursor = piece->place;

	if (!piece->range)
		cursor_scatter(&cursor, piece->data, piece->size);
}

#endif
