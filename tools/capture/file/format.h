/* SPDX-License-Identifier: MIT */
/*
 * The file formats: pcap, pcapng and ERF. They are parsed here because libpcap refuses files that
 * people have: pcapng whose interfaces differ, and mooshika's records of over 256 KiB.
 */
#ifndef CAPTURE_FORMAT_H
#define CAPTURE_FORMAT_H

#include <stdlib.h>
#include <string.h>

#include "capture/span.h"
#include "input.h"

#define MAGIC_SIZE 4
/* This many bytes at the start of a file tell its format. No capture has fewer. */
#define OPENING_SIZE 16
#define MAX_RECORD_SIZE (128 << 20)

/* One captured packet. Its bytes are valid until the next is read. */
struct record {
	struct span bytes;
	uint32_t link_type;
	bool fills_snapshot;
	double time;
};

enum parsed {
	PARSED_RECORD,
	PARSED_OTHER, /* a header, or a block that holds no packet */
	PARSED_CUT, /* the file ends too early */
	PARSED_BAD, /* parser.why says what is wrong */
	PARSED_NO_MEMORY
};

/* What was captured on. A pcap file has one of these, and a pcapng file any number. */
struct interface {
	uint32_t link_type, snapshot;
	double tick, offset; /* the unit of its timestamps, and their origin, in seconds */
};

struct parser {
	struct input *input;
	uint8_t opening[OPENING_SIZE];
	struct span unread; /* what the format has yet to get of those */
	bool big_endian;
	struct interface *interfaces;
	uint32_t interface_count;
	uint32_t record_header_size, minor_version; /* of pcap */
	uint8_t *buffer;
	size_t room;
	const char *why;
};

/* Each "parse" function reads the rest of the one item that began with the bytes at @first. */
bool pcap_has_magic(const uint8_t first[MAGIC_SIZE]);
enum parsed pcap_parse(struct parser *p, const uint8_t first[MAGIC_SIZE], struct record *record);
bool pcapng_has_magic(const uint8_t first[MAGIC_SIZE]);
enum parsed pcapng_parse(struct parser *p, const uint8_t first[MAGIC_SIZE], struct record *record);
bool erf_may_begin(const uint8_t opening[OPENING_SIZE]);
enum parsed erf_parse(struct parser *p, const uint8_t first[MAGIC_SIZE], struct record *record);

static inline uint32_t parser_get(const struct parser *p, const uint8_t *at, size_t size)
{
	return (uint32_t)get_integer(at, size, p->big_endian);
}

static inline enum parsed parser_refuse(struct parser *p, const char *why)
{
	p->why = why;
	return PARSED_BAD;
}

/* Read @size bytes, or fewer at the end of the file. Returns how many. */
static inline size_t parser_read_some(struct parser *p, uint8_t *to, size_t size)
{
	struct span early = span_take(&p->unread, (uint32_t)size);

	if (early.size)
		memcpy(to, early.data, early.size);
	return early.size + input_read(p->input, to + early.size, size - early.size);
}

static inline bool parser_read(struct parser *p, uint8_t *to, size_t size)
{
	return parser_read_some(p, to, size) == size;
}

/* Read @size bytes into the parser's buffer. Returns PARSED_RECORD if they are all there. */
static inline enum parsed parser_fill(struct parser *p, size_t size)
{
	if (size >= p->room) {
		free(p->buffer);
		p->buffer = malloc(size + 1);
		p->room = p->buffer ? size + 1 : 0;
		if (!p->buffer)
			return PARSED_NO_MEMORY;
	}
	return parser_read(p, p->buffer, size) ? PARSED_RECORD : PARSED_CUT;
}

static inline enum parsed parser_add_interface(struct parser *p, struct interface interface)
{
	struct interface *grown =
		reallocarray(p->interfaces, p->interface_count + 1, sizeof(*grown));

	if (!grown)
		return PARSED_NO_MEMORY;
	p->interfaces = grown;
	grown[p->interface_count++] = interface;
	return PARSED_OTHER;
}

/* Describe a packet of @size bytes, of which the file has @stored. */
static inline struct record record_of(const struct interface *interface, const uint8_t *data,
				      uint32_t stored, uint32_t size, double time)
{
	return (struct record){ { data, stored, MAX(size, stored) },
				interface->link_type,
				stored == interface->snapshot,
				time };
}

#endif /* CAPTURE_FORMAT_H */
