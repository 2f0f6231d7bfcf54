/* SPDX-License-Identifier: MIT */
/* Circular intrusive lists. A node outside any list points at itself. */
#ifndef VAHANA_BASE_LIST_H
#define VAHANA_BASE_LIST_H

#include "util.h"

struct list {
	struct list *next, *prev;
};

#define list_first(head, type, member) container_of((head)->next, type, member)

#define list_for_each(pos, head, member)                                                 \
	for ((pos) = list_first(head, typeof(*(pos)), member); &(pos)->member != (head); \
	     (pos) = list_first(&(pos)->member, typeof(*(pos)), member))

static inline void list_init(struct list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
	return list->next == list;
}

/* Insert @node before @pos. If @pos is a list's head, @node becomes that list's last. */
static inline void list_append(struct list *pos, struct list *node)
{
	node->next = pos;
	node->prev = pos->prev;
	pos->prev->next = node;
	pos->prev = node;
}

/* Removing a node that is in no list does nothing. */
static inline void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

/* Take the first node off a list that is not empty. */
static inline struct list *list_shift(struct list *head)
{
	struct list *node = head->next;

	head->next = node->next;
	node->next->prev = head;
	list_init(node);
	return node;
}

#define list_pop(head, type, member) container_of(list_shift(head), type, member)

/* Move all the nodes of @from to @to, which need not be initialised. */
static inline void list_take(struct list *to, struct list *from)
{
	list_append(from, to);
	list_remove(from);
}

#endif
