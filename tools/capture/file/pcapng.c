/* SPDX-License-Identifier: MIT */
/* pcapng: blocks, each with its type, its length, a body, and its length again. */
#include "format.h"

#include <math.h>

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define BLOCK_OVERHEAD 12
#define MAX_INTERFACES 65536
#define OPTION_RESOLUTION 9
#define OPTION_OFFSET 14

enum block_type {
	BLOCK_INTERFACE = 1,
	BLOCK_OLD_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_PACKET = 6,
	BLOCK_SECTION = 0x0a0d0d0a
};

bool pcapng_has_magic(const uint8_t first[MAGIC_SIZE])
{
	return get_be32(first) == BLOCK_SECTION;
}

static void parse_options(const struct parser *p, struct span options, struct interface *interface)
{
	const uint8_t *header;

	while ((header = span_pull(&options, 4))) {
		uint32_t code = parser_get(p, header, 2), size = parser_get(p, header + 2, 2);
		const uint8_t *value = span_pull(&options, roundup(size, 4));

		if (!code || !value)
			return;
		if (code == OPTION_RESOLUTION && size == 1)
			interface->tick = pow(*value & 0x80 ? 2 : 10, -(*value & 0x7f));
		if (code == OPTION_OFFSET && size == 8)
			interface->offset = (double)(int64_t)get_integer(value, 8, p->big_endian);
	}
}

static enum parsed parse_interface(struct parser *p, struct span body)
{
	const uint8_t *header = span_pull(&body, 8);
	struct interface interface = { .tick = 1e-6 };

	if (!header)
		return parser_refuse(p, "the description of an interface is too short");
	if (p->interface_count == MAX_INTERFACES)
		return parser_refuse(p, "there are more than 65536 interfaces");
	interface.link_type = parser_get(p, header, 2);
	interface.snapshot = parser_get(p, header + 4, 4);
	parse_options(p, body, &interface);
	return parser_add_interface(p, interface);
}

/* The old and the current block differ only in the width of the interface's number. */
static enum parsed parse_packet(struct parser *p, struct span body, size_t width,
				struct record *record)
{
	const uint8_t *header = span_pull(&body, 20);
	const struct interface *interface;
	double ticks;

	if (!header || parser_get(p, header + 12, 4) > body.size)
		return parser_refuse(p, "its packet is longer than its block");
	if (parser_get(p, header, width) >= p->interface_count)
		return parser_refuse(p, "its interface has not been described");
	interface = &p->interfaces[parser_get(p, header, width)];
	ticks = parser_get(p, header + 4, 4) * 0x1p32 + parser_get(p, header + 8, 4);
	*record = record_of(interface, body.data, parser_get(p, header + 12, 4),
			    parser_get(p, header + 16, 4),
			    interface->offset + ticks * interface->tick);
	return PARSED_RECORD;
}

/* This block has no timestamp, and belongs to the first interface. */
static enum parsed parse_simple_packet(struct parser *p, struct span body, struct record *record)
{
	const uint8_t *header = span_pull(&body, 4);
	uint32_t size, stored;

	if (!header || !p->interface_count)
		return parser_refuse(p, "its packet has no length or no interface");
	size = parser_get(p, header, 4);
	stored = MIN(MIN(size, body.size), p->interfaces->snapshot ?: UINT32_MAX);
	*record = record_of(p->interfaces, body.data, stored, size, 0);
	return PARSED_RECORD;
}

/* A section may have another byte order than the last, and describes its interfaces anew. */
static enum parsed begin_section(struct parser *p)
{
	uint8_t magic[4] = { 0 };

	if (!parser_read(p, magic, sizeof(magic)))
		return PARSED_CUT;
	p->big_endian = get_be32(magic) == BYTE_ORDER_MAGIC;
	if (parser_get(p, magic, 4) != BYTE_ORDER_MAGIC)
		return parser_refuse(p, "a section has no byte order");
	p->interface_count = 0;
	return PARSED_RECORD;
}

static enum parsed read_block(struct parser *p, bool section, struct span *body)
{
	uint32_t size, least = BLOCK_OVERHEAD + (section ? 4 : 0);
	enum parsed result;
	uint8_t length[4] = { 0 };

	if (!parser_read(p, length, sizeof(length)))
		return PARSED_CUT;
	result = section ? begin_section(p) : PARSED_RECORD;
	if (result != PARSED_RECORD)
		return result;
	size = parser_get(p, length, 4);
	if (size < least || size % 4 || size > MAX_RECORD_SIZE)
		return parser_refuse(p, "a block has an impossible length");
	result = parser_fill(p, size - least + sizeof(length));
	if (result != PARSED_RECORD)
		return result;
	*body = span_of(p->buffer, size - least);
	if (parser_get(p, p->buffer + body->size, 4) != size)
		return parser_refuse(p, "the two lengths of a block differ");
	return PARSED_RECORD;
}

enum parsed pcapng_parse(struct parser *p, const uint8_t first[MAGIC_SIZE], struct record *record)
{
	struct span body = { 0 };
	enum parsed result = read_block(p, pcapng_has_magic(first), &body);

	if (result != PARSED_RECORD)
		return result;
	switch (parser_get(p, first, 4)) {
	case BLOCK_INTERFACE:
		return parse_interface(p, body);
	case BLOCK_OLD_PACKET:
		return parse_packet(p, body, 2, record);
	case BLOCK_PACKET:
		return parse_packet(p, body, 4, record);
	case BLOCK_SIMPLE_PACKET:
		return parse_simple_packet(p, body, record);
	default:
		return PARSED_OTHER;
	}
}
