/* SPDX-License-Identifier: MIT */
/* Encoding and decoding of rcat's hello and message headers. */
#include "wire.h"

#include <endian.h>
#include <string.h>

#define MAGIC "RCAT"
#define PROTOCOL_VERSION 1
#define FLAG_SENDS 0x01
#define FLAG_RECEIVES 0x02
#define FLAG_PROBE 0x04

/* Numbers are big-endian. Reserved bytes are sent as zeros and ignored. */
struct wire_hello {
	char magic[4];
	uint8_t version;
	uint8_t flags;
	uint8_t reserved[2];
	uint32_t block_size;
	uint32_t window;
};

struct wire_header {
	uint8_t type;
	uint8_t reserved[7];
	uint64_t position;
};

_Static_assert(sizeof(struct wire_hello) == HELLO_SIZE, "the hello has no padding");
_Static_assert(sizeof(struct wire_header) == HEADER_SIZE, "the header has no padding");

void hello_encode(uint8_t *out, const struct hello *hello)
{
	struct wire_hello wire = {
		.version = PROTOCOL_VERSION,
		.flags = (hello->sends ? FLAG_SENDS : 0) | (hello->receives ? FLAG_RECEIVES : 0) |
			 (hello->probe ? FLAG_PROBE : 0),
		.block_size = htobe32(hello->block_size),
		.window = htobe32(hello->window),
	};

	memcpy(wire.magic, MAGIC, sizeof(wire.magic));
	memcpy(out, &wire, sizeof(wire));
}

static bool all_zeros(const uint8_t *bytes, size_t size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

const char *hello_decode(struct hello *hello, const uint8_t *in, size_t size)
{
	struct wire_hello wire;

	/* A legacy peer sends no private data, which InfiniBand and RoCE deliver as zeros. */
	if (all_zeros(in, size)) {
		*hello = (struct hello){
			.legacy = true, .sends = true, .receives = true, .window = 1
		};
		return NULL;
	}
	if (size < sizeof(wire) || memcmp(in, MAGIC, sizeof(wire.magic)) != 0)
		return "is not rcat";
	memcpy(&wire, in, sizeof(wire));
	if (wire.version != PROTOCOL_VERSION)
		return "speaks another version of rcat's protocol";
	*hello = (struct hello){
		.sends = wire.flags & FLAG_SENDS,
		.receives = wire.flags & FLAG_RECEIVES,
		.probe = wire.flags & FLAG_PROBE,
		.block_size = be32toh(wire.block_size),
		.window = be32toh(wire.window),
	};
	return hello->block_size && hello->window ? NULL : "offers no room for data";
}

void header_encode(uint8_t *out, enum message_type type, uint64_t position)
{
	struct wire_header wire = { .type = type, .position = htobe64(position) };

	memcpy(out, &wire, sizeof(wire));
}

struct message message_decode(const uint8_t *in, uint32_t size)
{
	struct message invalid = { .type = MESSAGE_INVALID };
	struct wire_header wire;

	if (size < sizeof(wire))
		return invalid;
	memcpy(&wire, in, sizeof(wire));
	size -= sizeof(wire);
	if (wire.type > MESSAGE_DONE || (wire.type == MESSAGE_DATA) != (size > 0))
		return invalid;
	return (struct message){ wire.type, be64toh(wire.position), in + sizeof(wire), size };
}
