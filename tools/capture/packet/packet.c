/* SPDX-License-Identifier: MIT */
/* The loop that takes a packet's headers off, from the one that its link type names. */
#include "layers.h"

/* This allows for several tunnels inside each other, and ends the loop in any case. */
#define MAX_LAYERS 64

/* The numbers are those that files use, which are not all the same as libpcap's DLT_ values. */
static const struct {
	uint32_t link_type;
	enum layer layer;
} links[] = {
	{ 0, LAYER_LOOPBACK },	 { 1, LAYER_ETHERNET },	    { 9, LAYER_PPP },
	{ 12, LAYER_IP },	 { 14, LAYER_IP },	    { 50, LAYER_PPP },
	{ 51, LAYER_PPPOE },	 { 101, LAYER_IP },	    { 104, LAYER_HDLC },
	{ 108, LAYER_LOOPBACK }, { 113, LAYER_COOKED },	    { 197, LAYER_ERF },
	{ 219, LAYER_MPLS },	 { 228, LAYER_IP },	    { 229, LAYER_IP },
	{ 239, LAYER_NFLOG },	 { 242, LAYER_IPOIB_LINK }, { 247, LAYER_LRH },
	{ 276, LAYER_COOKED2 },
};

static decoder_t *const decoders[LAYERS] = {
	[LAYER_ETHERNET] = decode_ethernet,
	[LAYER_ETHERTYPE] = decode_ethertype,
	[LAYER_VLAN] = decode_vlan,
	[LAYER_SNAP] = decode_snap,
	[LAYER_COOKED] = decode_cooked,
	[LAYER_COOKED2] = decode_cooked2,
	[LAYER_LOOPBACK] = decode_loopback,
	[LAYER_NFLOG] = decode_nflog,
	[LAYER_ERF] = decode_erf,
	[LAYER_IPOIB_LINK] = decode_ipoib_link,
	[LAYER_TYPE_AND_PAD] = decode_type_and_pad,
	[LAYER_HDLC] = decode_hdlc,
	[LAYER_PPPOE] = decode_pppoe,
	[LAYER_PPP] = decode_ppp,
	[LAYER_MPLS] = decode_mpls,
	[LAYER_GRE] = decode_gre,
	[LAYER_ERSPAN2] = decode_erspan2,
	[LAYER_ERSPAN3] = decode_erspan3,
	[LAYER_VXLAN] = decode_vxlan,
	[LAYER_GENEVE] = decode_geneve,
	[LAYER_IP] = decode_ip,
	[LAYER_IP_PAYLOAD] = decode_ip_payload,
	[LAYER_TCP] = decode_tcp,
	[LAYER_UDP] = decode_udp,
	[LAYER_LRH] = decode_lrh,
	[LAYER_ROCE1] = decode_roce1,
};

static enum layer first_layer(uint32_t link_type)
{
	for (size_t i = 0; i < sizeof(links) / sizeof(*links); i++)
		if (links[i].link_type == link_type)
			return links[i].layer;
	return LAYER_END;
}

bool packet_link_known(uint32_t link_type)
{
	return first_layer(link_type) != LAYER_END;
}

enum skip packet_decode(struct packet *packet, uint32_t link_type, struct span bytes,
			struct fragments *fragments)
{
	struct decoding d = { .packet = packet, .rest = bytes, .fragments = fragments };
	enum layer layer = first_layer(link_type);

	if (layer == LAYER_END)
		return SKIP_LINK_TYPE;
	for (int depth = 0; layer != LAYER_END && depth < MAX_LAYERS; depth++)
		layer = decoders[layer](&d);
	return layer == LAYER_END ? d.skip : SKIP_HEADERS;
}
