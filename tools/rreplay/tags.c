/* SPDX-License-Identifier: MIT */
/* A table of 9P's tags, with the request that each awaits an answer to, or a message put aside. */
#include "tags.h"
#include "capture/ninep.h"
#include "common/clock.h"

#include <stdlib.h>

#define TAGS (UINT16_MAX + 1)

int tags_init(struct tags *tags, struct link *link)
{
	*tags = (struct tags){ .link = link, .table = calloc(TAGS, sizeof(struct tag)) };
	return tags->table ? 0 : ENOMEM;
}

static struct inbox_entry *clear(struct tags *tags, struct tag *tag)
{
	struct inbox_entry *entry = tag->early;

	tags->early -= !!entry;
	*tag = (struct tag){ 0 };
	return entry;
}

static void forget(struct tags *tags, struct tag *tag)
{
	struct inbox_entry *entry = clear(tags, tag);

	if (entry)
		link_entry_free(tags->link, entry);
}

void tags_free(struct tags *tags)
{
	for (unsigned int i = 0; tags->early && i < TAGS; i++)
		forget(tags, &tags->table[i]);
	free(tags->table);
	tags->table = NULL;
}

void tags_sent(struct tags *tags, const uint8_t *message, uint32_t size)
{
	struct tag *tag = &tags->table[ninep_tag(message)], *old;

	if (ninep_is_reply(ninep_type(message)))
		return;
	forget(tags, tag);
	tag->asked = tool_now();
	if (ninep_type(message) != NINEP_TFLUSH || size < NINEP_HEADER + 2)
		return;
	tag->flushes = true;
	tag->partner = get_le16(message + NINEP_HEADER);
	old = &tags->table[tag->partner];
	if (old != tag && !old->flushes) {
		old->flushed = true;
		old->partner = ninep_tag(message);
	}
}

/* Put @entry aside under its tag. Returns false if nothing in the file can be its counterpart. */
static bool put_aside(struct tags *tags, struct inbox_entry *entry, bool replies_due)
{
	struct tag *tag;

	if (!ninep_is_message(span_of(entry->data, entry->size)))
		return false;
	tag = &tags->table[ninep_tag(entry->data)];
	if (tag->early || (replies_due && !tag->asked))
		return false;
	tag->early = entry;
	tags->early++;
	return true;
}

/*
 * Once a Tflush is answered, its request is over too, whether or not the file has a reply to that.
 */
static struct inbox_entry *take(struct tags *tags, struct tag *tag)
{
	struct tag *old = &tags->table[tag->partner];

	if (tag->flushes && old->flushed && &tags->table[old->partner] == tag)
		forget(tags, old);
	return clear(tags, tag);
}

int tags_receive(struct tags *tags, const uint8_t *header, struct inbox_entry **entry,
		 enum tag_result *result, double *asked)
{
	struct tag *tag = &tags->table[ninep_tag(header)];
	bool reply = ninep_is_reply(ninep_type(header));

	*entry = NULL;
	*result = TAG_UNASKED;
	if (reply && !tag->asked)
		return 0;
	while (!tag->early && !(tag->flushed && tags->table[tag->partner].early)) {
		int err = link_receive(tags->link, entry);

		*result = TAG_STRAY;
		if (err || !put_aside(tags, *entry, reply))
			return err;
	}
	*result = tag->early ? TAG_FOUND : TAG_FLUSHED;
	*asked = tag->asked;
	*entry = take(tags, tag);
	return 0;
}

const struct inbox_entry *tags_any_early(const struct tags *tags)
{
	for (unsigned int i = 0; tags->early && i < TAGS; i++)
		if (tags->table[i].early)
			return tags->table[i].early;
	return NULL;
}
