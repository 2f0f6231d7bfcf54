/* SPDX-License-Identifier: MIT */
/*
 * The words for what the reader finds. The names are part of rreplay's output, so they are fixed.
 */
#include "findings.h"

const struct wording note_wordings[NOTES] = {
	[NOTE_PAIRING_GUESSED] = { "pairing_unsure",
				   "the pairing of its two directions is unsure" },
	[NOTE_UNPAIRED] = { "unpaired", "unpaired: the other direction is absent, or unsure" },
	[NOTE_EVICTED] = { "evicted", "not followed to its end: over 8192 connections were open" },
	[NOTE_MID_STREAM] = { "mid_stream", "began before the capture did" },
	[NOTE_ROLES_GUESSED] = { "roles_guessed",
				 "the roles were taken from who spoke first; see --banner" },
	[NOTE_PARTIAL_START] = { "partial_start",
				 "the rest of a message from before the capture was left out" },
	[NOTE_OPEN_END] = { "open_end", "nothing shows that the last message is whole" },
	[NOTE_FAILED] = { "failed", "one side reported a fatal error to the other" },
};

const struct wording skip_wordings[SKIPS] = {
	[SKIP_LINK_TYPE] = { "link_type", "of an unknown link type" },
	[SKIP_NOT_IP] = { "not_ip", "neither IP nor RDMA" },
	[SKIP_IP_PROTOCOL] = { "ip_protocol", "IP, but not TCP, UDP or a known tunnel" },
	[SKIP_UDP] = { "udp", "UDP, but not RoCE or a known tunnel" },
	[SKIP_HEADERS] = { "headers", "with incomplete or malformed headers" },
	[SKIP_FRAGMENT] = { "fragment", "IP fragments whose datagram is incomplete" },
	[SKIP_DATAGRAM] = { "datagram", "RDMA datagrams, which have no connection" },
	[SKIP_MANAGEMENT] = { "management", "RDMA management or congestion control" },
	[SKIP_OPCODE] = { "opcode", "of XRC, or of another RDMA service that is not read" },
	[SKIP_REPEATED] = { "repeated", "repeating earlier data" },
	[SKIP_KEEPALIVE] = { "keepalive", "TCP keep-alives" },
	[SKIP_EARLY] = { "early", "part of what began before the capture" },
	[SKIP_LATE] = { "late", "beyond the point to which their stream could be followed" },
	[SKIP_NO_DATA] = { "no_data", "of connections that carry no data" },
	[SKIP_SHARED_MEMORY] = { "shared_memory",
				 "of connections that moved to shared memory; see VAHANA_SHM" },
	[SKIP_REFUSED] = { "refused", "of refused connections" },
};

const char *kind_name(enum kind kind)
{
	static const char *const names[] = {
		[KIND_UNDECIDED] = "tcp",	  [KIND_RMITM] = "rmitm",
		[KIND_MOOSHIKA] = "mooshika",	  [KIND_9P] = "tcp/9p",
		[KIND_PUSH] = "tcp/push",	  [KIND_SEGMENT] = "tcp/segment",
		[KIND_IWARP] = "iwarp",		  [KIND_ROCE] = "roce",
		[KIND_INFINIBAND] = "infiniband",
	};

	return names[kind];
}

const char *event_name(enum event_type type)
{
	static const char *const names[] = { "message", "write", "read", "atomic" };

	return names[type];
}
