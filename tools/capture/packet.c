/* SPDX-License-Identifier: MIT */
/*
 * Decoding the link, IP, TCP and UDP headers of a record. Checksums are not verified, because with
 * offloading a capture has wrong ones in good packets.
 */
#include "packet.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <pcap/dlt.h>
#include <string.h>
#include <sys/param.h>

#define IPV4_SIZE 20
#define IPV6_SIZE 40
#define TCP_SIZE 20
#define UDP_SIZE 8
#define ETHERTYPE_QINQ 0x88a8
#define ETHERTYPE_OLD_QINQ 0x9100

static const struct link {
	int type;
	unsigned int size;
	int ethertype_at; /* the offset of the EtherType, or -1 if the header has none */
} links[] = {
	{ DLT_EN10MB, 14, 12 }, { DLT_LINUX_SLL, 16, 14 }, { DLT_LINUX_SLL2, 20, 0 },
	{ DLT_NULL, 4, -1 },	{ DLT_LOOP, 4, -1 },	   { DLT_RAW, 0, -1 },
	{ DLT_IPV4, 0, -1 },	{ DLT_IPV6, 0, -1 },
};

struct span span_take(struct span *span, uint32_t size)
{
	struct span front = { span->data, MIN(size, span->stored), MIN(size, span->size) };

	if (front.stored)
		span->data += front.stored;
	span->stored -= front.stored;
	span->size -= front.size;
	return front;
}

static const struct link *find_link(int type)
{
	for (size_t i = 0; i < sizeof(links) / sizeof(*links); i++)
		if (links[i].type == type)
			return &links[i];
	return NULL;
}

bool packet_link_known(int link_type)
{
	return find_link(link_type);
}

static bool strip_link(const struct link *link, struct span *rest)
{
	const uint8_t *header;
	uint32_t type;

	if (!link || rest->stored < link->size)
		return false;
	header = span_take(rest, link->size).data;
	if (link->ethertype_at < 0)
		return true;
	type = get_be16(header + link->ethertype_at);
	while ((type == ETHERTYPE_VLAN || type == ETHERTYPE_QINQ || type == ETHERTYPE_OLD_QINQ) &&
	       rest->stored >= 4)
		type = get_be16(span_take(rest, 4).data + 2);
	return type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
}

static struct in6_addr mapped(const uint8_t *v4)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	memcpy(address.s6_addr + 12, v4, 4);
	return address;
}

static bool decode_ipv4(struct packet *p, struct span rest)
{
	const uint8_t *ip = rest.data;
	uint32_t header = (ip[0] & 0x0f) * 4;

	if (header < IPV4_SIZE || rest.stored < header || get_be16(ip + 6) & (IP_MF | IP_OFFMASK))
		return false;
	p->protocol = ip[9];
	p->from = mapped(ip + 12);
	p->to = mapped(ip + 16);
	/* With segmentation offload the length may be 0; the packet then fills the record. */
	p->payload = span_take(&rest, get_be16(ip + 2) ?: rest.size);
	p->trailer = rest;
	return span_take(&p->payload, header).size == header;
}

static bool skip_extensions(struct packet *p)
{
	while (p->protocol != IPPROTO_TCP && p->protocol != IPPROTO_UDP) {
		const uint8_t *header = p->payload.data;
		uint32_t size = 8;

		if (p->payload.stored < size)
			return false;
		if (p->protocol == IPPROTO_HOPOPTS || p->protocol == IPPROTO_ROUTING ||
		    p->protocol == IPPROTO_DSTOPTS)
			size += header[1] * 8;
		else if (p->protocol == IPPROTO_AH)
			size += header[1] * 4;
		else if (p->protocol != IPPROTO_FRAGMENT || get_be16(header + 2) & 0xfff9)
			return false;
		p->protocol = header[0];
		span_take(&p->payload, size);
	}
	return true;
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

static bool decode_ipv6(struct packet *p, struct span rest)
{
	const uint8_t *ip = rest.data;

	if (rest.stored < IPV6_SIZE)
		return false;
	p->mooshika = is_mooshika(rest);
	p->protocol = ip[6];
	span_take(&rest, IPV6_SIZE);
	if (p->mooshika) {
		p->from = mapped(ip + 20);
		p->to = mapped(ip + 36);
		/* Ignore the length field, which overflows for mooshika's large messages. */
		p->payload = rest;
		return true;
	}
	memcpy(&p->from, ip + 8, sizeof(p->from));
	memcpy(&p->to, ip + 24, sizeof(p->to));
	p->payload = span_take(&rest, get_be16(ip + 4) ?: rest.size);
	p->trailer = rest;
	return skip_extensions(p);
}

static bool decode_transport(struct packet *p)
{
	const uint8_t *header = p->payload.data;
	uint32_t size = UDP_SIZE;

	if (p->protocol == IPPROTO_TCP) {
		/*
		 * A short snapshot may cut the TCP header after the flags. The rest is not needed.
		 */
		if (p->payload.stored < 14 || header[12] >> 4 < TCP_SIZE / 4)
			return false;
		p->seq = get_be32(header + 4);
		p->ack = get_be32(header + 8);
		size = (header[12] >> 4) * 4;
		p->flags = header[13];
	} else if (p->protocol != IPPROTO_UDP || p->payload.stored < UDP_SIZE) {
		return false;
	}
	p->from_port = get_be16(header);
	p->to_port = get_be16(header + 2);
	return span_take(&p->payload, size).size == size;
}

bool packet_decode(struct packet *p, int link_type, struct span record)
{
	*p = (struct packet){ 0 };
	if (!strip_link(find_link(link_type), &record) || !record.stored)
		return false;
	if (record.data[0] >> 4 == 4)
		return decode_ipv4(p, record) && decode_transport(p);
	return record.data[0] >> 4 == 6 && decode_ipv6(p, record) && decode_transport(p);
}
