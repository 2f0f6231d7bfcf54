/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "overdue.h"
#include "provider/queue.h"

/* The chain has not been checked yet. */
uint64_t overdue_keys(const msk_data_t *data, int count)
{
	uint64_t keys = 0;

	for (int i = 0; data && i < min(count, QUEUE_MAX_SGE); i++) {
		if (data->max_size && data->mr)
			keys = keys * 31 + data->mr->lkey;
		data = i + 1 < count ? data->next : NULL;
	}
	return keys;
}

void overdue_add_locked(struct overdue_list list, struct overdue *receive)
{
	struct overdue **place = list.head;

	assert_held(list.lock);
	receive->next = NULL;
	while (*place)
		place = &(*place)->next;
	WRITE_ONCE(*place, receive);
}

/* The descriptors themselves tell nothing, since each wait may have its own on the stack. */
static bool has_memory(const struct overdue *receive, const msk_data_t *data, int count)
{
	const msk_data_t *first = data;

	if (count != receive->count)
		return false;
	for (int i = 0; i < count; i++) {
		if (i)
			data = data->next;
		if (!data || data->data != receive->elements[i].data ||
		    data->max_size != receive->elements[i].max_size)
			return false;
	}
	return overdue_keys(first, count) == receive->keys;
}

struct overdue *overdue_take(struct overdue_list list, const msk_data_t *data, int count)
{
	struct overdue **place = list.head, *receive;

	lock(list.lock);
	while (*place && !has_memory(*place, data, count))
		place = &(*place)->next;
	receive = *place;
	if (receive)
		WRITE_ONCE(*place, receive->next);
	unlock(list.lock);
	return receive;
}

void overdue_clear(struct overdue_list list)
{
	struct overdue *receive, *next;

	lock(list.lock);
	receive = *list.head;
	WRITE_ONCE(*list.head, NULL);
	unlock(list.lock);
	for (; receive; receive = next) {
		next = receive->next;
		free(receive);
	}
}
