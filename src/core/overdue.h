/* SPDX-License-Identifier: MIT */
/*
 * Receives whose waits have timed out. Each is listed with its queue, under that queue's lock,
 * until another wait takes it up. So any child can take up a shared one.
 */
#ifndef VAHANA_CORE_OVERDUE_H
#define VAHANA_CORE_OVERDUE_H

#include <mooshika.h>

#include "base/lock.h"

/* This begins a block from malloc(), which the list owns. */
struct overdue {
	struct overdue *next;
	int count;
	uint64_t keys; /* overdue_keys() at the time of the post */
	const msk_data_t *elements; /* an array, with the memory that the receive was posted for */
};

struct overdue_list {
	struct overdue **head;
	struct lock *lock;
};

/* Sum up the regions of a chain, which tell its memory from a later buffer at the same address. */
uint64_t overdue_keys(const msk_data_t *data, int count);
/* The caller holds the lock for this one alone. */
void overdue_add_locked(struct overdue_list list, struct overdue *receive);
/* Unlink and return the oldest receive for the memory of the chain @data, or NULL. */
struct overdue *overdue_take(struct overdue_list list, const msk_data_t *data, int count);
/* Free all of them. Their requests must have been called back. */
void overdue_clear(struct overdue_list list);

#endif
