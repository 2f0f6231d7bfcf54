/* SPDX-License-Identifier: MIT */
/* Link layers, and the headers that capturing tools put in their place. */
#include "layers.h"

#include <string.h>

/* An Ethernet frame has its length, not a type, where the value is at most this. */
#define MAX_LENGTH_FIELD 1500
#define NFLOG_PAYLOAD 9
#define ERF_HEADER_SIZE 16
#define ERF_MORE_HEADERS 0x80

enum erf_type {
	ERF_HDLC = 1,
	ERF_ETHERNET = 2,
	ERF_COLOUR_ETHERNET = 11,
	ERF_DSM_ETHERNET = 16,
	ERF_HASH_ETHERNET = 20,
	ERF_INFINIBAND = 21,
	ERF_IPV4 = 22,
	ERF_IPV6 = 23
};

enum layer decode_ethertype(struct decoding *d)
{
	switch (d->type) {
	case 0x0800:
	case 0x86dd:
		return LAYER_IP;
	case 0x8100:
	case 0x88a8:
	case 0x9100:
		return LAYER_VLAN;
	case 0x6558:
		return LAYER_ETHERNET;
	case 0x880b:
		return LAYER_PPP;
	case 0x8847:
	case 0x8848:
		return LAYER_MPLS;
	case 0x8864:
		return LAYER_PPPOE;
	case 0x88be:
		return LAYER_ERSPAN2;
	case 0x22eb:
		return LAYER_ERSPAN3;
	case 0x8915:
		return LAYER_ROCE1;
	default:
		return d->type <= MAX_LENGTH_FIELD ? LAYER_SNAP : give_up(d, SKIP_NOT_IP);
	}
}

enum layer decode_ethernet(struct decoding *d)
{
	return after_type(d, 14, 12);
}

enum layer decode_vlan(struct decoding *d)
{
	return after_type(d, 4, 2);
}

enum layer decode_snap(struct decoding *d)
{
	static const uint8_t snap[] = { 0xaa, 0xaa, 0x03, 0, 0, 0 };

	if (d->rest.stored < sizeof(snap) || memcmp(d->rest.data, snap, sizeof(snap)) != 0)
		return give_up(d, SKIP_NOT_IP);
	return after_type(d, sizeof(snap) + 2, sizeof(snap));
}

enum layer decode_cooked(struct decoding *d)
{
	return after_type(d, 16, 14);
}

enum layer decode_cooked2(struct decoding *d)
{
	return after_type(d, 20, 0);
}

/* The header is an address family, whose value depends on the system. IP's version tells more. */
enum layer decode_loopback(struct decoding *d)
{
	return after(d, 4, LAYER_IP);
}

/* The attributes have the byte order of the host that captured them. No type is over 255. */
enum layer decode_nflog(struct decoding *d)
{
	const uint8_t *attribute;

	span_take(&d->rest, 4);
	while ((attribute = span_pull(&d->rest, 4))) {
		bool big_endian = attribute[3] & 0x3f;
		uint32_t size = (uint32_t)get_integer(attribute, 2, big_endian);

		if (size < 4)
			break;
		if (attribute[big_endian ? 3 : 2] == NFLOG_PAYLOAD) {
			d->rest = span_take(&d->rest, size - 4);
			return LAYER_IP;
		}
		span_take(&d->rest, roundup(size, 4) - 4);
	}
	return give_up(d, SKIP_HEADERS);
}

/* Padding may follow the packet, but every layer that can come next has a length of its own. */
enum layer decode_erf(struct decoding *d)
{
	const uint8_t *header = span_pull(&d->rest, ERF_HEADER_SIZE);
	const uint8_t *last = header ? header + 8 : NULL;

	while (last && *last & ERF_MORE_HEADERS)
		last = span_pull(&d->rest, 8);
	if (!last)
		return give_up(d, SKIP_HEADERS);
	switch (header[8] & ~ERF_MORE_HEADERS) {
	case ERF_ETHERNET:
	case ERF_COLOUR_ETHERNET:
	case ERF_DSM_ETHERNET:
	case ERF_HASH_ETHERNET:
		return after(d, 2, LAYER_ETHERNET);
	case ERF_HDLC:
		return LAYER_PPP;
	case ERF_INFINIBAND:
		return LAYER_LRH;
	case ERF_IPV4:
	case ERF_IPV6:
		return LAYER_IP;
	default:
		return give_up(d, SKIP_LINK_TYPE);
	}
}

/* Linux puts 40 bytes, which end with the hardware address, before IPoIB's own header. */
enum layer decode_ipoib_link(struct decoding *d)
{
	return after(d, 40, LAYER_TYPE_AND_PAD);
}

/* IPoIB's header. */
enum layer decode_type_and_pad(struct decoding *d)
{
	return after_type(d, 4, 0);
}

/* Cisco's framing for serial lines. */
enum layer decode_hdlc(struct decoding *d)
{
	return after_type(d, 4, 2);
}
