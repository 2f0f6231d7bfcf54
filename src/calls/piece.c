/* SPDX-License-Identifier: MIT */
#include "piece.h"
#include "wire.h"

/* To copy a shorter element with its neighbours costs less than an operation of its own. */
#define LEAST_IN_PLACE 4096
/* A copy is short enough to stay in the cache, and four of them overlap copying with moving. */
#define COPY_UNITS 8
#define USER_UNITS (4 * COPY_UNITS)

/* Return the range from which the @span that @cursor has just passed can move in place, or NULL. */
static struct range *range_of(const struct memory_user *user, const struct cursor *cursor,
			      struct iovec span, struct ibv_mr **mr)
{
	return cursor->iov->iov_len < LEAST_IN_PLACE ? NULL : memory_find(user, span.iov_base, mr);
}

static bool get_in_place(struct memory_user *user, size_t limit, struct piece *piece)
{
	struct cursor cursor = piece->place;
	struct iovec span = cursor_next(&cursor, min(limit, MAX_GRANT_SIZE));
	struct range *range;

	pthread_mutex_lock(&user->memory->lock);
	range = range_of(user, &cursor, span, &piece->mr);
	if (range)
		range->pieces++;
	pthread_mutex_unlock(&user->memory->lock);
	if (!range)
		return false;
	piece->range = range;
	piece->data = span.iov_base;
	piece->size = min(span.iov_len, range->size - ((uintptr_t)span.iov_base - range->start));
	return true;
}

/* A copy has the first element in any case, and ends before the next that can move in place. */
static size_t size_to_copy(const struct memory_user *user, struct cursor cursor, size_t limit)
{
	size_t size = cursor_next(&cursor, limit).iov_len;
	struct ibv_mr *mr;

	while (size < limit) {
		struct iovec span = cursor_next(&cursor, limit - size);

		if (range_of(user, &cursor, span, &mr))
			break;
		size += span.iov_len;
	}
	return size;
}

static bool get_copy(struct memory_user *user, size_t limit, struct piece *piece)
{
	size_t size, wanted, count;
	struct bounce *bounce;

	pthread_mutex_lock(&user->memory->lock);
	bounce = memory_bounce(user);
	size = size_to_copy(user, piece->place, min(limit, COPY_UNITS * BOUNCE_UNIT));
	wanted = (size + BOUNCE_UNIT - 1) / BOUNCE_UNIT;
	if (user->units + wanted <= USER_UNITS)
		piece->units = bounce_get(bounce, wanted);
	pthread_mutex_unlock(&user->memory->lock);

	if (piece->units) {
		count = __builtin_popcountll(piece->units);
		user->units += count;
		piece->data = bounce_address(bounce, piece->units);
		piece->size = min(size, count * BOUNCE_UNIT);
		piece->mr = bounce->buffer->mr;
		return true;
	}
	if (user->units || user->reserve_taken)
		return false;
	user->reserve_taken = true;
	piece->data = user->reserve->data;
	piece->size = min(size, user->reserve->max_size);
	piece->mr = user->reserve->mr;
	return true;
}

bool piece_get(struct memory_user *user, struct cursor *cursor, size_t limit, struct piece *piece)
{
	*piece = (struct piece){ .place = *cursor };
	if (!get_in_place(user, limit, piece) && !get_copy(user, limit, piece))
		return false;
	cursor_skip(cursor, piece->size);
	return true;
}

void piece_put(struct memory_user *user, const struct piece *piece)
{
	if (!piece->range && !piece->units) {
		user->reserve_taken = false;
		return;
	}
	user->units -= __builtin_popcountll(piece->units);
	pthread_mutex_lock(&user->memory->lock);
	if (piece->range)
		piece->range->pieces--;
	else
		bounce_put(&user->domain->bounce, piece->units);
	pthread_mutex_unlock(&user->memory->lock);
}
