/* SPDX-License-Identifier: MIT */
/* Whatever its peer sends, the layer's own messages, reads and writes must keep to the protocol. */
#include "standin.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static void release(struct watch *watch, unsigned int count)
{
	watch->grant_count -= count;
	memmove(watch->grants, watch->grants + count, watch->grant_count * sizeof(*watch->grants));
}

static void note_rec(struct watch *watch, struct rec rec)
{
	struct id_watch *id = &watch->ids[rec.id % MOST_IDS];

	if (rec.type == CALL) {
		*id = (struct id_watch){ id->calls + 1, rec.size, rec.argument };
	} else if (rec.type == REPLY && id->calls) {
		id->calls--;
	} else if (rec.type == FETCH || rec.type == OFFER) {
		id->left = rec.size;
		id->offered = rec.type == OFFER ? rec.size : 0;
	} else if (rec.type == DATA) {
		id->left -= rec.length;
	} else if (rec.type == GRANT && rec.length == GRANT_BYTES) {
		id->left -= place_of(rec).length;
		if (watch->grant_count < MOST_NOTED_GRANTS)
			watch->grants[watch->grant_count++] = place_of(rec);
	}
}

static void check_servers_rec(const struct fake *fake, struct rec rec)
{
	check(rec.type >= REPLY && rec.type <= GO_AWAY && rec.id < MOST_IDS);
	check(rec.type == GO_AWAY || fake->watch.ids[rec.id].calls);
	if (rec.type == REPLY)
		check(rec.flag <= FAILED && is_all(rec.body, rec.length, fake->tag));
	else
		check(!rec.length && (rec.size || rec.type == GO_AWAY));
	if (rec.type == FETCH)
		check(rec.flag == world.iwarp);
}

static void check_clients_rec(const struct fake *fake, struct rec rec)
{
	check(rec.type >= CALL && rec.type <= DATA && !rec.flag);
	check(rec.id < number_at(fake->greeting + 8, 2));
	if (rec.type == CALL)
		check(!fake->watch.ids[rec.id].calls && rec.length == min(rec.size, HEAD_BYTES));
	if (rec.type == GRANT) {
		check(rec.length == GRANT_BYTES && fake->watch.grant_count < MOST_GRANTS);
		check(place_of(rec).length && place_of(rec).length <= LARGEST_GRANT);
	}
}

void watch_sent(struct fake *fake, const uint8_t *bytes, size_t size)
{
	const uint8_t *at = bytes + HEADER_BYTES;
	unsigned int returned, released;
	struct watch *watch = &fake->watch;
	struct rec rec;

	check(size >= HEADER_BYTES && size <= MESSAGE_BYTES);
	returned = number_at(bytes, 2);
	released = number_at(bytes + 2, 2);
	check(watch->credits-- > !returned);
	check((watch->owed -= returned) >= 0);
	check(released <= (fake->trans.server ? watch->grant_count : 0));
	release(watch, released);
	watch->unreturned++;
	while (at < bytes + size) {
		check(next_rec(&rec, &at, bytes + size));
		(fake->trans.server ? check_servers_rec : check_clients_rec)(fake, rec);
		note_rec(watch, rec);
	}
}

/* This errs on the peer's side: it also notes what the layer is about to refuse. */
void watch_received(struct fake *fake, const uint8_t *bytes, size_t size)
{
	const uint8_t *at = bytes + HEADER_BYTES;
	struct watch *watch = &fake->watch;
	struct rec rec;

	watch->owed++;
	if (size < HEADER_BYTES)
		return;
	watch->credits += number_at(bytes, 2);
	watch->unreturned -= min(watch->unreturned, number_at(bytes, 2));
	if (!fake->trans.server)
		release(watch, min(watch->grant_count, number_at(bytes + 2, 2)));
	while (next_rec(&rec, &at, bytes + size))
		if (fake->trans.server ? rec.type <= DATA : rec.type >= REPLY)
			note_rec(watch, rec);
}

static bool covers(struct place grant, const struct post *post)
{
	return grant.key == post->rloc.rkey && post->data->size <= grant.length &&
	       post->rloc.raddr - grant.address <= grant.length - post->data->size;
}

void check_granted(const struct fake *fake, const struct post *post)
{
	unsigned int i = 0;

	check(fake->trans.server && post->data->size && post->data->size <= post->rloc.size);
	while (i < fake->watch.grant_count && !covers(fake->watch.grants[i], post))
		i++;
	check(i < fake->watch.grant_count);
}

void touch_grants(const struct fake *fake)
{
	if (fake->trans.server || fake->finished)
		return;
	for (unsigned int i = 0; i < fake->watch.grant_count; i++) {
		struct place grant = fake->watch.grants[i];
		uint8_t *bytes = (uint8_t *)(uintptr_t)grant.address;

		check_region(grant.key, grant.address, grant.length, REMOTE_ACCESS);
		bytes[0] = bytes[grant.length - 1] = fake->tag;
	}
}
