/* SPDX-License-Identifier: MIT */
/*
 * The decoders of single headers. Each removes its header from the front of the bytes, and returns
 * the layer that comes next. None calls another, so any nesting of them is one loop in packet.c.
 * Checksums are not verified, because with offloading a capture has wrong ones in good packets.
 */
#ifndef CAPTURE_LAYERS_H
#define CAPTURE_LAYERS_H

#include "packet.h"

enum layer {
	LAYER_END, /* there is no more to decode; decoding.skip says whether that is good */
	/* link.c */
	LAYER_ETHERNET,
	LAYER_ETHERTYPE, /* whatever decoding.type stands for */
	LAYER_VLAN,
	LAYER_SNAP,
	LAYER_COOKED,
	LAYER_COOKED2,
	LAYER_LOOPBACK,
	LAYER_NFLOG,
	LAYER_ERF,
	LAYER_IPOIB_LINK,
	LAYER_TYPE_AND_PAD,
	LAYER_HDLC,
	/* tunnel.c */
	LAYER_PPPOE,
	LAYER_PPP,
	LAYER_MPLS,
	LAYER_GRE,
	LAYER_ERSPAN2,
	LAYER_ERSPAN3,
	LAYER_VXLAN,
	LAYER_GENEVE,
	/* ip.c */
	LAYER_IP,
	LAYER_IP_PAYLOAD, /* whatever decoding.type stands for */
	LAYER_TCP,
	LAYER_UDP,
	/* infiniband.c */
	LAYER_LRH,
	LAYER_ROCE1,
	LAYERS
};

struct decoding {
	struct packet *packet;
	struct span rest;
	uint32_t type; /* an EtherType or an IP protocol, for the two layers that need one */
	enum skip skip;
	struct fragments *fragments;
};

typedef enum layer decoder_t(struct decoding *d);

decoder_t decode_ethernet, decode_ethertype, decode_vlan, decode_snap, decode_cooked,
	decode_cooked2, decode_loopback, decode_nflog, decode_erf, decode_ipoib_link,
	decode_type_and_pad, decode_hdlc;
decoder_t decode_pppoe, decode_ppp, decode_mpls, decode_gre, decode_erspan2, decode_erspan3,
	decode_vxlan, decode_geneve;
decoder_t decode_ip, decode_ip_payload, decode_tcp, decode_udp;
decoder_t decode_lrh, decode_roce1;

static inline enum layer give_up(struct decoding *d, enum skip why)
{
	d->skip = why;
	return LAYER_END;
}

static inline enum layer arrive(struct decoding *d, enum transport transport)
{
	d->packet->transport = transport;
	d->packet->payload = d->rest;
	return LAYER_END;
}

/* Go on to @next after a header of @size bytes. */
static inline enum layer after(struct decoding *d, uint32_t size, enum layer next)
{
	return span_pull(&d->rest, size) ? next : give_up(d, SKIP_HEADERS);
}

/* Go on after a header of @size bytes that has an EtherType at @offset. */
static inline enum layer after_type(struct decoding *d, uint32_t size, uint32_t offset)
{
	const uint8_t *header = span_pull(&d->rest, size);

	if (!header)
		return give_up(d, SKIP_HEADERS);
	d->type = get_be16(header + offset);
	return LAYER_ETHERTYPE;
}

/*
 * Make the rest exactly @size bytes long, as a header says that it is, and return what followed.
 * The size may also grow: a switch that truncates what it mirrors leaves no other trace of that.
 */
static inline struct span set_length(struct decoding *d, uint32_t size)
{
	struct span behind = d->rest;

	d->rest = span_take(&behind, size);
	d->rest.size = size;
	return behind;
}

#endif /* CAPTURE_LAYERS_H */
