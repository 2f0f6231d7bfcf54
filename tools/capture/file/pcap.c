/* SPDX-License-Identifier: MIT */
/* Classic pcap: a file header, and then a header and the bytes for each packet. */
#include "format.h"

#include <string.h>

#define MAGIC_MICROSECONDS 0xa1b2c3d4
#define MAGIC_NANOSECONDS 0xa1b23c4d
/* Some routers still write this variant, whose record headers are 8 bytes longer. */
#define MAGIC_MODIFIED 0xa1b2cd34
#define FILE_HEADER_SIZE 24
#define RECORD_HEADER_SIZE 16
#define MODIFIED_HEADER_SIZE 24
/* Writers often give too small a snapshot length, so a record of this size is always believed. */
#define USUAL_SNAPSHOT 262144

static bool is_magic(uint32_t value)
{
	return value == MAGIC_MICROSECONDS || value == MAGIC_NANOSECONDS || value == MAGIC_MODIFIED;
}

bool pcap_has_magic(const uint8_t first[MAGIC_SIZE])
{
	return is_magic(get_be32(first)) || is_magic(get_le32(first));
}

/* The first RECORD_HEADER_SIZE bytes of @header have been read. */
static enum parsed parse_file_header(struct parser *p, uint8_t header[FILE_HEADER_SIZE])
{
	uint32_t magic;

	if (!parser_read(p, header + RECORD_HEADER_SIZE, FILE_HEADER_SIZE - RECORD_HEADER_SIZE))
		return PARSED_CUT;
	p->big_endian = is_magic(get_be32(header));
	magic = parser_get(p, header, 4);
	if (parser_get(p, header + 4, 2) != 2)
		return parser_refuse(p, "its version of pcap is unknown");
	p->minor_version = parser_get(p, header + 6, 2);
	p->record_header_size = magic == MAGIC_MODIFIED ? MODIFIED_HEADER_SIZE : RECORD_HEADER_SIZE;
	p->interface_count = 0;
	/* The upper half of the link type describes the frames' checksums. */
	return parser_add_interface(
		p, (struct interface){ .link_type = parser_get(p, header + 20, 4) & 0xffff,
				       .snapshot = parser_get(p, header + 16, 4),
				       .tick = magic == MAGIC_NANOSECONDS ? 1e-9 : 1e-6 });
}

static enum parsed parse_record(struct parser *p, uint8_t *header, struct record *record)
{
	const struct interface *interface = p->interfaces;
	uint32_t stored = parser_get(p, header + 8, 4), size = parser_get(p, header + 12, 4);
	double time = parser_get(p, header, 4) + parser_get(p, header + 4, 4) * interface->tick;
	enum parsed result;

	/* Before version 2.4 the two lengths could be in either order. */
	if (p->minor_version < 4 && stored > size) {
		size = stored;
		stored = parser_get(p, header + 12, 4);
	}
	if (stored > MIN(MAX(interface->snapshot, USUAL_SNAPSHOT), MAX_RECORD_SIZE))
		return parser_refuse(p, "its length is impossibly large");
	if (!parser_read(p, header + RECORD_HEADER_SIZE,
			 p->record_header_size - RECORD_HEADER_SIZE))
		return PARSED_CUT;
	result = parser_fill(p, stored);
	*record = record_of(interface, p->buffer, stored, size, time);
	return result;
}

enum parsed pcap_parse(struct parser *p, const uint8_t first[MAGIC_SIZE], struct record *record)
{
	static const uint8_t no_accuracy[4];
	uint8_t header[FILE_HEADER_SIZE];

	memcpy(header, first, MAGIC_SIZE);
	if (!parser_read(p, header + MAGIC_SIZE, RECORD_HEADER_SIZE - MAGIC_SIZE))
		return PARSED_CUT;
	/*
	 * Files that were joined with cat have file headers among the records. Such a header has
	 * zeros where a record has its length.
	 */
	if (!p->interface_count || (pcap_has_magic(header) && !memcmp(header + 12, no_accuracy, 4)))
		return parse_file_header(p, header);
	return parse_record(p, header, record);
}
