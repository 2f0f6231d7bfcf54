/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "base/copy.h"
#include "transcript.h"

/* Room for its ADMIN_FINISH is booked when a transcript begins, so the last hole is always told. */
#define FINISH_SIZE ((int)event_size(sizeof(struct admin_loss)))

static struct admin_event event_of(const struct transcript *transcript, enum admin_event_type type,
				   unsigned int flags, size_t length)
{
	return (struct admin_event){ .type = type,
				     .serial = transcript->entry->serial,
				     .flags = (uint16_t)flags,
				     .length = (uint32_t)length };
}

/* The addresses and the private data never change once a connection is established. */
void transcript_begin(struct transcript *transcript)
{
	const struct entry *entry = transcript->entry;
	const struct link *link = &entry->conn->link;
	const struct admin_begin begin = { entry->local, entry->peer, sizeof(begin),
					   (uint16_t)link->local_data_size,
					   (uint16_t)link->peer_data_size };
	size_t size = sizeof(begin) + begin.local_size + begin.peer_size;
	struct admin_event event = event_of(transcript, ADMIN_BEGIN,
					    (link_is_client(link) ? ADMIN_CLIENT_SIDE : 0) |
						    (transcript->midway ? ADMIN_MIDWAY : 0),
					    size);
	char *place = journal_claim(transcript->journal, &event,
				    (struct claim){ .stored = size, .booking = FINISH_SIZE });
	char *at;

	if (!place)
		return;
	at = mempcpy(mempcpy(place, &begin, sizeof(begin)), link->local_data, begin.local_size);
	if (begin.peer_size)
		memcpy(at, link->peer_data, begin.peer_size);
	journal_publish(&event, place);
	transcript->begun = true;
}

static bool tell_loss(struct transcript *transcript, enum admin_event_type type, unsigned int flags,
		      struct claim claim)
{
	struct admin_event event = event_of(transcript, type, flags, sizeof(transcript->loss));
	void *place;

	claim.stored = sizeof(transcript->loss);
	place = journal_claim(transcript->journal, &event, claim);
	if (!place)
		return false;
	journal_publish(&event, memcpy(place, &transcript->loss, sizeof(transcript->loss)));
	transcript->loss = (struct admin_loss){ 0 };
	return true;
}

/* Write what must come before an event that takes @room. Returns false if that does not fit. */
static bool catch_up(struct transcript *transcript, uint64_t room)
{
	const struct admin_loss *loss = &transcript->loss;

	if (unlikely(!transcript->begun))
		transcript_begin(transcript);
	return transcript->begun &&
	       (!(loss->events[0] | loss->events[1]) ||
		tell_loss(transcript, ADMIN_HOLE, 0, (struct claim){ .following = room }));
}

/* The kernel makes the copy, so memory that is unmapped or protected gives no signal. */
static bool copy_payload(void *place, const struct payload *payload, uint32_t size)
{
	struct iovec from[QUEUE_MAX_SGE];
	uint32_t left = size;
	int count = 0;

	for (; left && count < payload->count; count++) {
		const struct ibv_sge *sge = &payload->sge[count];

		from[count] =
			(struct iovec){ (void *)(uintptr_t)sge->addr, min(left, sge->length) };
		left -= (uint32_t)from[count].iov_len;
	}
	return !copy_from_program(place, from, count, size);
}

static void count_loss(struct transcript *transcript, bool from_peer, uint32_t bytes)
{
	transcript->loss.events[from_peer]++;
	transcript->loss.bytes[from_peer] += bytes;
	journal_count_loss(transcript->journal, 1, bytes, 0);
}

void transcript_add(struct transcript *transcript, struct admin_event event,
		    const struct payload *payload)
{
	uint32_t length = payload ? event.length : 0;
	uint32_t stored = length && payload->sge ? min(length, transcript->truncate ?: length) : 0;
	void *place = NULL;

	event.serial = transcript->entry->serial;
	if (catch_up(transcript, event_size(stored)))
		place = journal_claim(transcript->journal, &event,
				      (struct claim){ .stored = stored });
	if (!place) {
		count_loss(transcript, event.flags & ADMIN_FROM_PEER, length);
		return;
	}
	if (length && !(stored && copy_payload(place, payload, stored))) {
		event.flags |= ADMIN_UNREADABLE;
		event.stored = 0;
	}
	journal_publish(&event, place);
}

void transcript_finish(struct transcript *transcript, unsigned int flags)
{
	if (!transcript->begun)
		transcript_begin(transcript);
	if (transcript->begun)
		tell_loss(transcript, ADMIN_FINISH, flags,
			  (struct claim){ .booking = -FINISH_SIZE });
	else
		journal_count_loss(transcript->journal, 0, 0, 1);
}
