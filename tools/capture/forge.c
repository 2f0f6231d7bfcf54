/* SPDX-License-Identifier: MIT */
/* Building IP, TCP and UDP headers with valid checksums. */
#include "forge.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <string.h>

#define HOP_LIMIT 64
#define MAPPED_PREFIX 12

struct endpoint endpoint_of(const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;
	struct endpoint end = { .address.s6_addr = { [10] = 0xff, [11] = 0xff },
				.port = v4->sin_port };

	if (address->sa_family == AF_INET6)
		return (struct endpoint){ v6->sin6_addr, v6->sin6_port };
	memcpy(end.address.s6_addr + MAPPED_PREFIX, &v4->sin_addr, sizeof(v4->sin_addr));
	return end;
}

/*
 * Add @bytes to an Internet checksum. The sum comes out the same in either byte order and with
 * words of any even size, so this adds native 32-bit words.
 */
static uint64_t add_bytes(uint64_t sum, const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	uint32_t word;

	for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		sum += word;
	}
	word = 0;
	if (size)
		memcpy(&word, at, size);
	return sum + word;
}

static uint16_t finish_sum(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)~sum;
}

/*
 * Write the IP header for @size bytes of @protocol, and return the header's size. *@sum gets the
 * sum of the pseudo-header, which starts the TCP or UDP checksum.
 */
static size_t forge_ip(uint8_t *out, const struct endpoint *from, const struct endpoint *to,
		       uint8_t protocol, size_t size, uint64_t *sum)
{
	struct ip v4 = { .ip_v = 4,
			 .ip_hl = sizeof(v4) / 4,
			 .ip_len = htons(sizeof(v4) + size),
			 .ip_off = htons(IP_DF),
			 .ip_ttl = HOP_LIMIT,
			 .ip_p = protocol };
	struct ip6_hdr v6 = { .ip6_src = from->address, .ip6_dst = to->address };

	*sum = (uint64_t)htons(protocol) + htons(size);
	if (IN6_IS_ADDR_V4MAPPED(&from->address) && IN6_IS_ADDR_V4MAPPED(&to->address)) {
		memcpy(&v4.ip_src, from->address.s6_addr + MAPPED_PREFIX, sizeof(v4.ip_src));
		memcpy(&v4.ip_dst, to->address.s6_addr + MAPPED_PREFIX, sizeof(v4.ip_dst));
		*sum += (uint64_t)v4.ip_src.s_addr + v4.ip_dst.s_addr;
		v4.ip_sum = finish_sum(add_bytes(0, &v4, sizeof(v4)));
		memcpy(out, &v4, sizeof(v4));
		return sizeof(v4);
	}
	v6.ip6_flow = htonl(6U << 28);
	v6.ip6_plen = htons(size);
	v6.ip6_nxt = protocol;
	v6.ip6_hlim = HOP_LIMIT;
	*sum = add_bytes(*sum, &from->address, sizeof(from->address));
	*sum = add_bytes(*sum, &to->address, sizeof(to->address));
	memcpy(out, &v6, sizeof(v6));
	return sizeof(v6);
}

size_t forge_tcp(uint8_t *out, const struct tcp_segment *s)
{
	struct {
		struct tcphdr header;
		uint8_t syn_options[12];
	} tcp = {
		.syn_options = { TCPOPT_MAXSEG, TCPOLEN_MAXSEG, FORGE_MAX_PAYLOAD >> 8,
				 FORGE_MAX_PAYLOAD & 0xff, TCPOPT_NOP, TCPOPT_WINDOW,
				 TCPOLEN_WINDOW, FORGE_WINDOW_SCALE, TCPOPT_NOP, TCPOPT_NOP,
				 TCPOPT_SACK_PERMITTED, TCPOLEN_SACK_PERMITTED },
	};
	size_t size = s->flags & TH_SYN ? sizeof(tcp) : sizeof(tcp.header), ip_size;
	uint64_t sum;

	tcp.header.th_sport = s->from->port;
	tcp.header.th_dport = s->to->port;
	tcp.header.th_seq = htonl(s->seq);
	tcp.header.th_ack = s->flags & TH_ACK ? htonl(s->ack) : 0;
	tcp.header.th_off = size / 4;
	tcp.header.th_flags = s->flags;
	tcp.header.th_win = htons(FORGE_WINDOW);
	ip_size = forge_ip(out, s->from, s->to, IPPROTO_TCP, size + s->size, &sum);
	tcp.header.th_sum =
		finish_sum(add_bytes(add_bytes(sum, &tcp, size), s->payload, s->stored));
	memcpy(out + ip_size, &tcp, size);
	return ip_size + size;
}

size_t forge_empty_udp(uint8_t *out, const struct endpoint *from, const struct endpoint *to)
{
	struct udphdr udp = { .uh_sport = from->port,
			      .uh_dport = to->port,
			      .uh_ulen = htons(sizeof(udp)) };
	uint64_t sum;
	size_t ip_size = forge_ip(out, from, to, IPPROTO_UDP, sizeof(udp), &sum);

	/* In UDP a checksum of 0 means that there is none, so it is sent as 0xffff. */
	udp.uh_sum = finish_sum(add_bytes(sum, &udp, sizeof(udp))) ?: 0xffff;
	memcpy(out + ip_size, &udp, sizeof(udp));
	return ip_size + sizeof(udp);
}
