/* SPDX-License-Identifier: MIT */
/* The headers of IPv4, IPv6, TCP and UDP. */
#include "fragments.h"
#include "layers.h"

#include <netinet/ip.h>
#include <string.h>

#define IPV4_SIZE 20
#define IPV6_SIZE 40
#define TCP_SIZE 20
#define TCP_UP_TO_FLAGS 14
#define UDP_SIZE 8
#define PROTOCOL_ETHERNET 143

enum udp_port {
	PORT_GRE = 4754,
	PORT_VXLAN = 4789,
	PORT_VXLAN_GPE = 4790,
	PORT_ROCE = 4791,
	PORT_GENEVE = 6081,
	PORT_MPLS = 6635,
	PORT_LINUX_VXLAN = 8472
};

/* The rest is a fragment. Go on with its datagram if that is whole now. */
static enum layer reassemble(struct decoding *d, uint32_t id, uint32_t offset, bool more)
{
	const struct fragment fragment = { id, d->type, offset, more, d->rest };

	if (!offset && !more)
		return LAYER_IP_PAYLOAD;
	d->packet->trailer = (struct span){ 0 };
	return fragments_add(d->fragments, d->packet, &fragment, &d->rest) ? LAYER_IP_PAYLOAD
									   : LAYER_END;
}

static enum layer decode_ipv4(struct decoding *d)
{
	const uint8_t *ip = d->rest.data;
	uint32_t header = (ip[0] & 0x0f) * 4, fragment;

	if (header < IPV4_SIZE || d->rest.stored < header)
		return give_up(d, SKIP_HEADERS);
	/* With segmentation offload the length may be 0; the packet then fills the record. */
	d->packet->trailer = set_length(d, get_be16(ip + 2) ?: d->rest.size);
	if (!span_pull(&d->rest, header))
		return give_up(d, SKIP_HEADERS);
	d->packet->from = address_of_ipv4(ip + 12);
	d->packet->to = address_of_ipv4(ip + 16);
	d->type = ip[9];
	fragment = get_be16(ip + 6);
	return reassemble(d, get_be16(ip + 4), (fragment & IP_OFFMASK) * 8, fragment & IP_MF);
}

/*
 * Recognise the headers that mooshika's rmitm invents. No real packet has these addresses together
 * with a hop limit of 1 and a window of 100.
 */
static bool is_mooshika(struct span ip)
{
	static const uint8_t prefix[12] = { [8] = 0xff, [9] = 0xff };

	return ip.stored >= IPV6_SIZE + TCP_SIZE && ip.data[6] == IPPROTO_TCP && ip.data[7] == 1 &&
	       !memcmp(ip.data + 8, prefix, sizeof(prefix)) &&
	       !memcmp(ip.data + 24, prefix, sizeof(prefix)) &&
	       get_be32(ip.data + 52) == 0x50100064;
}

static enum layer decode_ipv6(struct decoding *d)
{
	bool mooshika = is_mooshika(d->rest);
	const uint8_t *ip = span_pull(&d->rest, IPV6_SIZE);
	struct packet *p = d->packet;

	if (!ip)
		return give_up(d, SKIP_HEADERS);
	if (mooshika) {
		p->transport = TRANSPORT_MOOSHIKA;
		p->from = address_of_ipv4(ip + 20);
		p->to = address_of_ipv4(ip + 36);
		/* Ignore the length field, which overflows for mooshika's large messages. */
		return LAYER_TCP;
	}
	memcpy(&p->from, ip + 8, sizeof(p->from));
	memcpy(&p->to, ip + 24, sizeof(p->to));
	p->trailer = set_length(d, get_be16(ip + 4) ?: d->rest.size);
	d->type = ip[6];
	return LAYER_IP_PAYLOAD;
}

enum layer decode_ip(struct decoding *d)
{
	if (!d->rest.stored)
		return give_up(d, SKIP_HEADERS);
	if (d->rest.data[0] >> 4 == 4)
		return decode_ipv4(d);
	return d->rest.data[0] >> 4 == 6 ? decode_ipv6(d) : give_up(d, SKIP_NOT_IP);
}

static enum layer decode_extension(struct decoding *d)
{
	const uint8_t *header = span_pull(&d->rest, 8);
	uint32_t type = d->type;

	if (!header)
		return give_up(d, SKIP_HEADERS);
	d->type = header[0];
	if (type == IPPROTO_FRAGMENT)
		return reassemble(d, get_be32(header + 4), get_be16(header + 2) & ~7U,
				  header[3] & 1);
	return after(d, header[1] * (type == IPPROTO_AH ? 4 : 8), LAYER_IP_PAYLOAD);
}

enum layer decode_ip_payload(struct decoding *d)
{
	switch (d->type) {
	case IPPROTO_TCP:
		return LAYER_TCP;
	case IPPROTO_UDP:
		return LAYER_UDP;
	case IPPROTO_IPIP:
	case IPPROTO_IPV6:
		return LAYER_IP;
	case IPPROTO_GRE:
		return LAYER_GRE;
	case IPPROTO_MPLS:
		return LAYER_MPLS;
	case PROTOCOL_ETHERNET:
		return LAYER_ETHERNET;
	case IPPROTO_HOPOPTS:
	case IPPROTO_ROUTING:
	case IPPROTO_FRAGMENT:
	case IPPROTO_AH:
	case IPPROTO_DSTOPTS:
		return decode_extension(d);
	default:
		return give_up(d, SKIP_IP_PROTOCOL);
	}
}

/* A short snapshot may cut the header after the flags. The rest of it is not needed. */
enum layer decode_tcp(struct decoding *d)
{
	const uint8_t *header = d->rest.data;
	uint32_t size = d->rest.stored < TCP_UP_TO_FLAGS ? 0 : (header[12] >> 4) * 4;
	struct packet *p = d->packet;

	if (size < TCP_SIZE || span_take(&d->rest, size).size != size)
		return give_up(d, SKIP_HEADERS);
	p->from_port = get_be16(header);
	p->to_port = get_be16(header + 2);
	p->seq = get_be32(header + 4);
	p->ack = get_be32(header + 8);
	p->flags = header[13];
	return arrive(d, p->transport ?: TRANSPORT_TCP);
}

enum layer decode_udp(struct decoding *d)
{
	const uint8_t *header = span_pull(&d->rest, UDP_SIZE);

	if (!header)
		return give_up(d, SKIP_HEADERS);
	d->packet->from_port = get_be16(header);
	d->packet->to_port = get_be16(header + 2);
	if (!d->rest.size)
		return arrive(d, TRANSPORT_EMPTY_UDP);
	switch (d->packet->to_port) {
	case PORT_ROCE:
		return arrive(d, TRANSPORT_ROCE);
	case PORT_VXLAN:
	case PORT_VXLAN_GPE:
	case PORT_LINUX_VXLAN:
		return LAYER_VXLAN;
	case PORT_GENEVE:
		return LAYER_GENEVE;
	case PORT_GRE:
		return LAYER_GRE;
	case PORT_MPLS:
		return LAYER_MPLS;
	default:
		return give_up(d, SKIP_UDP);
	}
}
