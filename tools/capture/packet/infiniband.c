/* SPDX-License-Identifier: MIT */
/* InfiniBand's local and global route headers, LRH and GRH. RoCE v1 begins with the latter. */
#include "layers.h"

#include <string.h>

#define LRH_SIZE 8
#define GRH_SIZE 40
#define NEXT_IS_BTH 2
#define NEXT_IS_GRH 3
#define DATAGRAM_SEND 0x64
/* A datagram's payload follows the base transport header and the datagram header. */
#define DATAGRAM_HEADERS 20

static struct in6_addr address_of_lid(const uint8_t *at)
{
	return (struct in6_addr){ .s6_addr = { [14] = at[0], at[1] } };
}

/* IPoIB sends datagrams between ordinary queue pairs. They begin with an EtherType and zeros. */
static bool is_ipoib(struct span bth)
{
	uint32_t header;

	if (bth.stored < DATAGRAM_HEADERS + 4 || bth.data[0] != DATAGRAM_SEND ||
	    get_be24(bth.data + 5) <= 1)
		return false;
	header = get_be32(bth.data + DATAGRAM_HEADERS);
	return header == 0x08000000 || header == 0x86dd0000;
}

/* The LIDs serve as addresses even where there is a GRH, since not every packet need have one. */
enum layer decode_lrh(struct decoding *d)
{
	const uint8_t *lrh = span_pull(&d->rest, LRH_SIZE);
	uint32_t size = lrh ? (get_be16(lrh + 4) & 0x7ff) * 4 : 0;
	struct packet *p = d->packet;

	if (size < LRH_SIZE)
		return give_up(d, SKIP_HEADERS);
	if ((lrh[1] & 3) < NEXT_IS_BTH)
		return give_up(d, SKIP_NOT_IP);
	set_length(d, size - LRH_SIZE);
	if ((lrh[1] & 3) == NEXT_IS_GRH && !span_pull(&d->rest, GRH_SIZE))
		return give_up(d, SKIP_HEADERS);
	if (is_ipoib(d->rest))
		return after(d, DATAGRAM_HEADERS, LAYER_TYPE_AND_PAD);
	p->to = address_of_lid(lrh + 2);
	p->from = address_of_lid(lrh + 6);
	p->from_port = p->to_port = 0;
	return arrive(d, TRANSPORT_INFINIBAND);
}

enum layer decode_roce1(struct decoding *d)
{
	const uint8_t *grh = span_pull(&d->rest, GRH_SIZE);
	struct packet *p = d->packet;

	if (!grh)
		return give_up(d, SKIP_HEADERS);
	set_length(d, get_be16(grh + 4));
	memcpy(&p->from, grh + 8, sizeof(p->from));
	memcpy(&p->to, grh + 24, sizeof(p->to));
	p->from_port = p->to_port = 0;
	return arrive(d, TRANSPORT_ROCE);
}
