/* SPDX-License-Identifier: MIT */
/* The headers of tunnels, overlays and port mirrors. */
#include "layers.h"

#define PPP_IPV4 0x0021
#define PPP_IPV6 0x0057
#define PPP_MPLS 0x0281

#define GRE_CHECKSUM 0x8000
#define GRE_ROUTING 0x4000
#define GRE_KEY 0x2000
#define GRE_SEQUENCE 0x1000
#define GRE_ACK 0x0080
#define ETHERTYPE_ERSPAN 0x88be

#define ERSPAN3_FRAME_IP 2
#define VXLAN_HAS_PROTOCOL 0x04

enum layer decode_pppoe(struct decoding *d)
{
	return after(d, 6, LAYER_PPP);
}

/* The address and control bytes are optional, and a protocol may be shortened to its odd byte. */
enum layer decode_ppp(struct decoding *d)
{
	const uint8_t *field;
	uint32_t width;

	if (d->rest.stored < 4)
		return give_up(d, SKIP_HEADERS);
	if (get_be16(d->rest.data) == 0x0f00 || get_be16(d->rest.data) == 0x8f00)
		return LAYER_HDLC;
	if (get_be16(d->rest.data) == 0xff03)
		span_take(&d->rest, 2);
	width = d->rest.data[0] & 1 ? 1 : 2;
	field = span_take(&d->rest, width).data;
	switch (get_integer(field, width, true)) {
	case PPP_IPV4:
	case PPP_IPV6:
		return LAYER_IP;
	case PPP_MPLS:
		return LAYER_MPLS;
	default:
		return give_up(d, SKIP_NOT_IP);
	}
}

/* A destination's MAC address may begin like an IP header, but hardly with the right length too. */
static bool is_ip_packet(struct span bytes)
{
	/* This allows for Ethernet's padding and checksum. */
	const uint32_t slack = 64;
	uint32_t size;

	if (bytes.stored < 6 || (bytes.data[0] >> 4 != 4 && bytes.data[0] >> 4 != 6))
		return false;
	size = bytes.data[0] >> 4 == 4 ? get_be16(bytes.data + 2) : get_be16(bytes.data + 4) + 40;
	return bytes.size - size <= slack;
}

static bool has_ethertype_at(struct span bytes, uint32_t offset)
{
	uint32_t type = bytes.stored >= offset + 2 ? get_be16(bytes.data + offset) : 0;

	return type == 0x0800 || type == 0x86dd || type == 0x8100 || type == 0x88a8 ||
	       type == 0x8915;
}

/*
 * Nothing in the labels says what they carry. It is IP, or an Ethernet frame, which may come after
 * a control word whose first four bits are zero.
 */
enum layer decode_mpls(struct decoding *d)
{
	const uint8_t *label;

	do
		label = span_pull(&d->rest, 4);
	while (label && !(label[2] & 1));
	if (!label || !d->rest.stored)
		return give_up(d, SKIP_HEADERS);
	if (is_ip_packet(d->rest))
		return LAYER_IP;
	if (!(d->rest.data[0] >> 4) && has_ethertype_at(d->rest, 16))
		return after(d, 4, LAYER_ETHERNET);
	return has_ethertype_at(d->rest, 12) ? LAYER_ETHERNET : LAYER_IP;
}

enum layer decode_gre(struct decoding *d)
{
	const uint8_t *header = span_pull(&d->rest, 4);
	uint32_t flags = header ? get_be16(header) : 0;
	uint32_t words =
		__builtin_popcount(flags & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE | GRE_ACK));

	if (!header || flags & GRE_ROUTING)
		return give_up(d, SKIP_HEADERS);
	d->type = get_be16(header + 2);
	/* ERSPAN I has the same type as ERSPAN II, but no sequence number and no header. */
	if (d->type == ETHERTYPE_ERSPAN && !(flags & GRE_SEQUENCE))
		return after(d, 4 * words, LAYER_ETHERNET);
	return after(d, 4 * words, LAYER_ETHERTYPE);
}

enum layer decode_erspan2(struct decoding *d)
{
	return after(d, 8, LAYER_ETHERNET);
}

/* The header's last bit announces 8 more bytes, whose meaning depends on the switch. */
enum layer decode_erspan3(struct decoding *d)
{
	const uint8_t *header = span_pull(&d->rest, 12);

	if (!header)
		return give_up(d, SKIP_HEADERS);
	return after(d, header[11] & 1 ? 8 : 0,
		     (header[10] >> 2 & 0x1f) == ERSPAN3_FRAME_IP ? LAYER_IP : LAYER_ETHERNET);
}

/* The variant VXLAN-GPE names what it carries: 1 and 2 are IP, and 3 is Ethernet. */
enum layer decode_vxlan(struct decoding *d)
{
	const uint8_t *header = span_pull(&d->rest, 8);

	if (!header)
		return give_up(d, SKIP_HEADERS);
	if (!(header[0] & VXLAN_HAS_PROTOCOL) || header[3] == 3)
		return LAYER_ETHERNET;
	return header[3] == 1 || header[3] == 2 ? LAYER_IP : give_up(d, SKIP_NOT_IP);
}

enum layer decode_geneve(struct decoding *d)
{
	if (!d->rest.stored)
		return give_up(d, SKIP_HEADERS);
	return after_type(d, 8 + 4 * (d->rest.data[0] & 0x3f), 2);
}
