/* SPDX-License-Identifier: MIT */
#include "ring.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room is given back in parts of the ring, since each store takes a cache line from the process. */
#define RELEASE_PARTS 64

/* A file that could shrink would kill rdump with SIGBUS. So the seal is checked before the size. */
static bool is_sound(int fd, struct admin_ring *header)
{
	uint32_t page = (uint32_t)sysconf(_SC_PAGESIZE);
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat st;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &st) ||
	    pread(fd, header, sizeof(*header), 0) != sizeof(*header))
		return false;
	return header->start && header->start <= ADMIN_MAX_RING && !(header->start % page) &&
	       header->capacity && header->capacity <= ADMIN_MAX_RING &&
	       !(header->capacity % page) &&
	       (uint64_t)st.st_size >= (uint64_t)header->start + header->capacity;
}

static bool map_at(uint8_t *at, size_t size, int protection, int fd, off_t offset)
{
	return mmap(at, size, protection, MAP_SHARED | MAP_FIXED, fd, offset) != MAP_FAILED;
}

int ring_open(struct ring *ring, int fd)
{
	struct admin_ring header;
	uint8_t *base, *events;
	size_t size;
	int err;

	if (!is_sound(fd, &header))
		return EPROTO;
	size = header.start + 2 * (size_t)header.capacity;
	base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (base == MAP_FAILED)
		return errno;
	events = base + header.start;
	*ring = (struct ring){ .shared = (void *)base,
			       .events = events,
			       .mapped = size,
			       .capacity = header.capacity };
	if (map_at(base, header.start, PROT_READ | PROT_WRITE, fd, 0) &&
	    map_at(events, header.capacity, PROT_READ, fd, header.start) &&
	    map_at(events + header.capacity, header.capacity, PROT_READ, fd, header.start))
		return 0;
	err = errno;
	ring_close(ring);
	return err;
}

void ring_close(struct ring *ring)
{
	munmap(ring->shared, ring->mapped);
}

int ring_look(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->shared->head, __ATOMIC_ACQUIRE);
	return ring->head - ring->position > ring->capacity ? EPROTO : 0;
}

static void release(struct ring *ring, uint32_t least)
{
	if (ring->position - ring->released < least)
		return;
	ring->released = ring->position;
	__atomic_store_n(&ring->shared->tail, ring->position, __ATOMIC_RELEASE);
}

static void copy_header(struct admin_event *copy, const struct admin_event *shared)
{
	uint32_t type = __atomic_load_n(&shared->type, __ATOMIC_ACQUIRE);

	if (type == ADMIN_UNFINISHED)
		*copy = (struct admin_event){ .size = shared->size };
	else
		*copy = *shared;
	copy->type = type;
	/*
	 * The compiler might otherwise load a member from the ring again after it has been checked.
	 */
	__asm__("" : "+m"(*copy));
}

static bool fits(const struct admin_event *e, uint64_t room)
{
	return e->size >= sizeof(*e) && e->size <= room && !(e->size % 8) &&
	       (uint64_t)e->offset + e->stored <= e->size &&
	       (!e->stored || e->offset >= sizeof(*e));
}

int ring_next(struct ring *ring, bool gone, struct event *event)
{
	const uint8_t *at = ring->events + ring->position % ring->capacity;
	bool empty = ring->position == ring->head;

	if (!empty)
		copy_header(&event->header, (const void *)at);
	if (empty || (event->header.type == ADMIN_UNFINISHED && !gone)) {
		release(ring, 1);
		return EAGAIN;
	}
	if (!fits(&event->header, ring->head - ring->position))
		return EPROTO;
	release(ring, ring->capacity / RELEASE_PARTS);
	event->payload = at + event->header.offset;
	ring->position += event->header.size;
	return 0;
}

struct ring_loss ring_loss(const struct ring *ring)
{
	return (struct ring_loss){
		__atomic_load_n(&ring->shared->lost_events, __ATOMIC_RELAXED),
		__atomic_load_n(&ring->shared->lost_bytes, __ATOMIC_RELAXED),
		__atomic_load_n(&ring->shared->lost_connections, __ATOMIC_RELAXED),
	};
}
