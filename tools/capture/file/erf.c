/* SPDX-License-Identifier: MIT */
/*
 * A bare ERF file, which is nothing but records. Each is what pcap's link type for ERF would hold.
 */
#include "format.h"

#define LINKTYPE_ERF 197
#define HEADER_SIZE 16
/* The types of Ethernet, InfiniBand and IP, and of the records that describe a capture. */
#define LIKELY_TYPES "\x02\x0b\x10\x14\x15\x16\x17\x19\x1b"
/* A record has no more than this of further headers and padding, beside its packet. */
#define MAX_EXTRA 256

/* There is no magic number, so the first record's type and lengths must do. */
bool erf_may_begin(const uint8_t opening[OPENING_SIZE])
{
	uint32_t size = get_be16(opening + 10);

	return memchr(LIKELY_TYPES, opening[8] & 0x7f, sizeof(LIKELY_TYPES) - 1) &&
	       size >= HEADER_SIZE && size <= get_be16(opening + 14) + MAX_EXTRA;
}

enum parsed erf_parse(struct parser *p, const uint8_t first[MAGIC_SIZE], struct record *record)
{
	static const struct interface interface = { .link_type = LINKTYPE_ERF };
	uint8_t header[HEADER_SIZE] = { 0 };
	enum parsed result;
	uint32_t size;

	memcpy(header, first, MAGIC_SIZE);
	if (!parser_read(p, header + MAGIC_SIZE, HEADER_SIZE - MAGIC_SIZE))
		return PARSED_CUT;
	size = get_be16(header + 10);
	if (size < HEADER_SIZE)
		return parser_refuse(p, "it is shorter than an ERF header");
	/* The header is part of the packet that the decoders get, so have it read once more. */
	p->unread = span_of(memcpy(p->opening, header, HEADER_SIZE), HEADER_SIZE);
	result = parser_fill(p, size);
	*record = record_of(&interface, p->buffer, size, size,
			    get_le32(header + 4) + get_le32(header) * 0x1p-32);
	return result;
}
