/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "base/copy.h"
#include "core/twin.h"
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

/* The part of a payload that is to be stored, with its regions pinned. */
struct source {
	struct pd *pd;
	bool trusted;
	int count;
	struct iovec at[QUEUE_MAX_SGE];
	struct registration *pins[QUEUE_MAX_SGE];
};

static void source_close(const struct source *source)
{
	for (int i = 0; source->pd && i < source->count; i++)
		registration_unpin(source->pd, source->pins[i]);
}

/*
 * Returns false unless the first @size bytes are all in ordinary regions that are still registered.
 * At the address of any other, such as a dma-buf's, the process may have unrelated memory.
 */
static bool source_open(struct source *source, const struct payload *payload, uint32_t size)
{
	source->pd = payload->pd;
	source->trusted = payload->trusted;
	for (int i = 0; size && i < payload->count; i++) {
		const struct ibv_sge *sge = &payload->sge[i];
		uint32_t part = min(size, sge->length);

		if (!part)
			continue;
		source->pins[source->count] = source->pd ? registration_pin(source->pd, sge) : NULL;
		if (source->pd && !source->pins[source->count])
			return false;
		source->at[source->count++] = (struct iovec){ (void *)(uintptr_t)sge->addr, part };
		size -= part;
	}
	return true;
}

static void count_loss(struct transcript *transcript, bool from_peer, uint32_t bytes)
{
	transcript->loss.events[from_peer]++;
	transcript->loss.bytes[from_peer] += bytes;
	journal_count_loss(transcript->journal, 1, bytes, 0);
}

/* Where the kernel makes the copy, memory that is unmapped or protected gives no signal. */
static bool source_copy(const struct source *source, char *to, uint32_t size)
{
	if (!source->trusted)
		return !copy_from_program(to, source->at, source->count, size);
	for (int i = 0; i < source->count; i++)
		to = mempcpy(to, source->at[i].iov_base, source->at[i].iov_len);
	return true;
}

static bool write_event(struct transcript *transcript, struct admin_event *event,
			const struct source *source, uint32_t stored)
{
	void *place = NULL;

	if (catch_up(transcript, event_size(stored)))
		place = journal_claim(transcript->journal, event,
				      (struct claim){ .stored = stored });
	if (!place)
		return false;
	if (stored && !source_copy(source, place, stored)) {
		event->flags |= ADMIN_UNREADABLE;
		event->stored = 0;
	}
	journal_publish(event, place);
	return true;
}

void transcript_add(struct transcript *transcript, struct admin_event event,
		    const struct payload *payload)
{
	uint32_t length = payload ? event.length : 0;
	uint32_t stored = min(length, transcript->truncate ?: length);
	struct source source;

	source.pd = NULL;
	source.count = 0;
	if (stored && !(payload->sge && source_open(&source, payload, stored))) {
		event.flags |= ADMIN_UNREADABLE;
		stored = 0;
	}
	event.serial = transcript->entry->serial;
	if (!write_event(transcript, &event, &source, stored))
		count_loss(transcript, event.flags & ADMIN_FROM_PEER, length);
	source_close(&source);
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
