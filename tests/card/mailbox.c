/* SPDX-License-Identifier: MIT */
/* The queue behind an event channel, a completion channel or async_fd. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "card.h"

int mailbox_open(struct mailbox *box)
{
	TAILQ_INIT(&box->letters);
	box->fd = eventfd(0, EFD_CLOEXEC);
	return box->fd < 0 ? -1 : 0;
}

void mailbox_close(struct mailbox *box)
{
	require(TAILQ_EMPTY(&box->letters), "a channel is destroyed before what uses it");
	close(box->fd);
}

void mailbox_put(struct mailbox *box, struct letter *letter, const void *about)
{
	letter->about = about;
	if (TAILQ_EMPTY(&box->letters))
		eventfd_write(box->fd, 1);
	TAILQ_INSERT_TAIL(&box->letters, letter, node);
	card_changed();
}

static void *take_out(struct mailbox *box, struct letter *letter)
{
	eventfd_t count;

	TAILQ_REMOVE(&box->letters, letter, node);
	if (TAILQ_EMPTY(&box->letters))
		eventfd_read(box->fd, &count);
	return letter;
}

void *mailbox_take(struct mailbox *box)
{
	while (TAILQ_EMPTY(&box->letters)) {
		if (fcntl(box->fd, F_GETFL) & O_NONBLOCK)
			return fail_null(EAGAIN);
		card_wait();
	}
	card_learn();
	return take_out(box, TAILQ_FIRST(&box->letters));
}

void *mailbox_recall(struct mailbox *box, const void *about)
{
	struct letter *letter;

	TAILQ_FOREACH(letter, &box->letters, node)
		if (letter->about == about)
			return take_out(box, letter);
	return NULL;
}
