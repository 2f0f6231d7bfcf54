/* SPDX-License-Identifier: MIT */
/* IP reassembly. Fragments may come in any order, more than once, overlapping or truncated. */
#include "fragments.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DATAGRAM 65536
#define MAX_INCOMPLETE 256
/* An IPv4 sender reuses an ID after 65536 datagrams, so an old fragment must be gone by then. */
#define MAX_AGE_IN_RECORDS 32768
/* Offsets are multiples of this many bytes. */
#define UNIT 8

struct datagram {
	struct list link;
	struct in6_addr from, to;
	uint32_t id, protocol;
	uint64_t first_record;
	uint32_t records;
	uint32_t size; /* 0 until the last fragment has come */
	uint32_t stored; /* where the first byte that a snapshot has cut off belongs */
	uint32_t units, reach; /* how many units have come, and the highest offset among them */
	uint8_t have[MAX_DATAGRAM / UNIT / NBBY];
	uint8_t bytes[MAX_DATAGRAM];
};

void fragments_init(struct fragments *f, struct census *census)
{
	*f = (struct fragments){ .census = census };
	list_init(&f->incomplete);
}

static void abandon(struct fragments *f, struct datagram *d)
{
	f->census->skipped[SKIP_FRAGMENT] += d->records;
	f->count--;
	free(d);
}

void fragments_clear(struct fragments *f)
{
	while (f->count)
		abandon(f, list_pop(&f->incomplete, struct datagram, link));
	free(f->whole);
	f->whole = NULL;
}

static void expire(struct fragments *f, uint64_t now)
{
	while (f->count && (f->count >= MAX_INCOMPLETE ||
			    list_first(&f->incomplete, struct datagram, link)->first_record +
					    MAX_AGE_IN_RECORDS <
				    now))
		abandon(f, list_pop(&f->incomplete, struct datagram, link));
}

static struct datagram *find(struct fragments *f, const struct packet *p,
			     const struct fragment *fragment)
{
	struct datagram *d;

	list_for_each(d, &f->incomplete, link)
		if (d->id == fragment->id && d->protocol == fragment->protocol &&
		    IN6_ARE_ADDR_EQUAL(&d->from, &p->from) && IN6_ARE_ADDR_EQUAL(&d->to, &p->to))
			return d;
	return NULL;
}

static struct datagram *create(struct fragments *f, const struct packet *p,
			       const struct fragment *fragment)
{
	struct datagram *d = malloc(sizeof(*d));

	if (!d)
		return NULL;
	memset(d, 0, offsetof(struct datagram, bytes));
	d->from = p->from;
	d->to = p->to;
	d->id = fragment->id;
	d->protocol = fragment->protocol;
	d->first_record = p->number;
	d->stored = MAX_DATAGRAM;
	list_append(&f->incomplete, &d->link);
	f->count++;
	return d;
}

/* A fragment that contradicts those before it belongs to a later datagram with the same ID. */
static bool contradicts(const struct datagram *d, const struct fragment *fragment)
{
	uint32_t offset = fragment->offset, end = offset + fragment->bytes.size;
	uint32_t known = MIN(offset + fragment->bytes.stored, d->stored);

	if ((d->size && end > d->size) || (!fragment->more && end < d->reach))
		return true;
	for (uint32_t at = offset; at < known; at += UNIT)
		if (isset(d->have, at / UNIT) &&
		    memcmp(d->bytes + at, fragment->bytes.data + (at - offset),
			   MIN(UNIT, known - at)) != 0)
			return true;
	return false;
}

static void place(struct datagram *d, const struct fragment *fragment)
{
	uint32_t end = fragment->offset + fragment->bytes.size;

	memcpy(d->bytes + fragment->offset, fragment->bytes.data, fragment->bytes.stored);
	if (fragment->bytes.stored < fragment->bytes.size)
		d->stored = MIN(d->stored, fragment->offset + fragment->bytes.stored);
	for (uint32_t unit = fragment->offset / UNIT; unit < howmany(end, UNIT); unit++) {
		d->units += !isset(d->have, unit);
		setbit(d->have, unit);
	}
	d->reach = MAX(d->reach, end);
	if (!fragment->more)
		d->size = end;
}

static bool is_possible(const struct fragment *fragment)
{
	return fragment->bytes.size <= MAX_DATAGRAM - fragment->offset &&
	       !(fragment->more && fragment->bytes.size % UNIT);
}

bool fragments_add(struct fragments *f, struct packet *p, const struct fragment *fragment,
		   struct span *payload)
{
	struct datagram *d = NULL;

	expire(f, p->number);
	if (is_possible(fragment)) {
		d = find(f, p, fragment);
		if (d && contradicts(d, fragment)) {
			list_remove(&d->link);
			abandon(f, d);
			d = NULL;
		}
		d = d ?: create(f, p, fragment);
	}
	if (!d) {
		f->census->skipped[SKIP_FRAGMENT] += p->records;
		return false;
	}
	place(d, fragment);
	d->records += p->records;
	if (!d->size || d->units < howmany(d->size, UNIT))
		return false;
	list_remove(&d->link);
	f->count--;
	/* Not sooner, since this fragment may have come inside that datagram. */
	free(f->whole);
	f->whole = d;
	p->records = d->records;
	*payload = (struct span){ d->bytes, MIN(d->stored, d->size), d->size };
	return true;
}
