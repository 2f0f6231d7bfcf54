/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "journal.h"

/* This takes some tens of milliseconds, for which other readers have to wait. */
#define FILL_SLICE ((size_t)32 << 20)

/* The seals keep both sides from SIGBUS. */
static int make_file(size_t size, int *fd)
{
	int err;

	*fd = memfd_create("vahana-recording", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return last_error();
	if (!ftruncate(*fd, (off_t)size) &&
	    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return 0;
	err = last_error();
	close(*fd);
	return err;
}

static bool map_at(char *place, size_t size, int fd, size_t offset)
{
	return mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		    (off_t)offset) != MAP_FAILED;
}

static int map_twice(struct journal *journal, int fd, size_t start)
{
	size_t capacity = journal->capacity, span = start + 2 * capacity;
	char *place = mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int err;

	if (place == MAP_FAILED)
		return last_error();
	/* A forked child may become another user, and has no business with the traffic. */
	if (!map_at(place, start + capacity, fd, 0) ||
	    !map_at(place + start + capacity, capacity, fd, start) ||
	    madvise(place, span, MADV_DONTFORK)) {
		err = last_error();
		munmap(place, span);
		return err;
	}
	journal->ring = (struct admin_ring *)place;
	journal->events = place + start;
	return 0;
}

int journal_open(struct journal *journal, size_t size, int *fd)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	int err;

	*journal = (struct journal){ .capacity = (size + page - 1) / page * page };
	err = make_file(page + journal->capacity, fd);
	if (err)
		return err;
	err = map_twice(journal, *fd, page);
	if (err)
		close(*fd);
	return err;
}

/*
 * No traffic is to wait for a page. They are touched one by one, since MAP_POPULATE would keep the
 * program from mapping any memory until it had them all.
 */
int journal_fill(struct journal *journal, int fd)
{
	size_t page = (size_t)(journal->events - (char *)journal->ring);
	size_t end = min(journal->filled + FILL_SLICE, journal->capacity);

	if (fallocate(fd, 0, (off_t)journal->filled, (off_t)(page + end - journal->filled)))
		return last_error();
	for (; journal->filled < end; journal->filled += page)
		WRITE_ONCE(journal->events[journal->filled], 0);
	if (end < journal->capacity)
		return EAGAIN;
	journal->ring->start = (uint32_t)page;
	journal->ring->capacity = (uint32_t)journal->capacity;
	return 0;
}

void journal_close(struct journal *journal)
{
	munmap(journal->ring,
	       (size_t)(journal->events - (char *)journal->ring) + 2 * journal->capacity);
}

static bool has_room(const struct journal *journal, uint64_t size)
{
	uint64_t used = journal->head - LOAD_ACQUIRE(journal->ring->tail);

	return used <= journal->capacity && size <= journal->capacity - used;
}

/* The clock is read under the lock, so that the events' times rise. */
void *journal_claim(struct journal *journal, struct admin_event *event, struct claim claim)
{
	uint64_t size = event_size(claim.stored);
	struct admin_event *place = NULL;

	lock(&journal->lock);
	if (has_room(journal, size + claim.following + journal->booked + claim.booking)) {
		event->size = (uint32_t)size;
		event->stored = (uint32_t)claim.stored;
		event->offset = sizeof(*event);
		event->time_ns = clock_ns(CLOCK_REALTIME);
		place = (struct admin_event *)(journal->events + journal->head % journal->capacity);
		WRITE_ONCE(place->type, ADMIN_UNFINISHED);
		WRITE_ONCE(place->size, event->size);
		journal->head += size;
		journal->booked += claim.booking;
		STORE_RELEASE(journal->ring->head, journal->head);
	}
	unlock(&journal->lock);
	return place ? place + 1 : NULL;
}

void journal_publish(const struct admin_event *event, void *place)
{
	struct admin_event *header = (struct admin_event *)place - 1;
	const size_t rest = offsetof(struct admin_event, serial);

	memcpy((char *)header + rest, (const char *)event + rest, sizeof(*event) - rest);
	STORE_RELEASE(header->type, event->type);
}

void journal_count_loss(struct journal *journal, uint64_t events, uint64_t bytes,
			uint64_t connections)
{
	lock(&journal->lock);
	WRITE_ONCE(journal->ring->lost_events, journal->lost_events += events);
	WRITE_ONCE(journal->ring->lost_bytes, journal->lost_bytes += bytes);
	WRITE_ONCE(journal->ring->lost_connections, journal->lost_connections += connections);
	unlock(&journal->lock);
}
