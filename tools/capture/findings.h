/* SPDX-License-Identifier: MIT */
/* What the reader finds in a capture: conversations, their events, and the packets left over. */
#ifndef CAPTURE_FINDINGS_H
#define CAPTURE_FINDINGS_H

#include <netinet/in.h>
#include <stdbool.h>

#include "layout.h"

#define CAPTURE_MAX_MESSAGE (UINT32_C(1) << 30)
/*
 * Only this many conversations are remembered for listing. Later ones still get a number, and can
 * be chosen.
 */
#define CAPTURE_MAX_LISTED 16384
#define CAPTURE_MAX_REFUSALS 1024

/* The protocol of a conversation, which decides where its messages end. */
enum kind {
	KIND_UNDECIDED,
	KIND_RMITM,
	KIND_MOOSHIKA,
	KIND_9P,
	KIND_PUSH,
	KIND_SEGMENT,
	/* The kinds from here on are RDMA itself, and so may have more than Sends. */
	KIND_IWARP,
	KIND_ROCE,
	KIND_INFINIBAND
};

/* A message of plain TCP counts as a Send. */
enum event_type {
	EVENT_SEND,
	EVENT_WRITE,
	EVENT_READ,
	EVENT_ATOMIC,
	EVENT_TYPES
};

/* Each is a bit number in a conversation's notes: something that does not prevent a replay. */
enum note {
	NOTE_PAIRING_GUESSED,
	NOTE_UNPAIRED,
	NOTE_EVICTED,
	NOTE_MID_STREAM,
	NOTE_ROLES_GUESSED,
	NOTE_PARTIAL_START,
	NOTE_OPEN_END,
	NOTE_FAILED,
	NOTES
};

/* Why a packet has no part in any conversation. */
enum skip {
	SKIP_NONE,
	SKIP_LINK_TYPE,
	SKIP_NOT_IP,
	SKIP_IP_PROTOCOL,
	SKIP_UDP,
	SKIP_HEADERS,
	SKIP_FRAGMENT,
	SKIP_DATAGRAM,
	SKIP_MANAGEMENT,
	SKIP_OPCODE,
	SKIP_REPEATED,
	SKIP_KEEPALIVE,
	SKIP_EARLY,
	SKIP_LATE,
	SKIP_NO_DATA,
	SKIP_SHARED_MEMORY,
	SKIP_REFUSED,
	SKIPS
};

struct host_port {
	char host[INET6_ADDRSTRLEN]; /* numeric; "lid-N" on InfiniBand without an IP address */
	uint16_t port; /* 0 if unknown */
};

/* One side of a conversation, and what it has done so far. */
struct party {
	struct host_port address;
	uint32_t queue_pair; /* 0 if unknown, or if the protocol has none */
	uint64_t counts[EVENT_TYPES], bytes[EVENT_TYPES];
	uint64_t immediates, invalidations;
	uint32_t largest; /* of its Sends */
	uint64_t first_truncated; /* the number, from 1, of its first truncated Send, or 0 */
	bool truncated; /* the file lacks bytes of some event, of any type */
	/* The private data is known by the time of the conversation's first event. */
	uint16_t private_size;
	uint8_t *private_data;
};

enum ending {
	ENDING_CLEAN,
	ENDING_CUT, /* the file ends too early */
	ENDING_FLAWED /* the file goes on, but the conversation cannot be followed */
};

/* A connection that has at least one event, or a flaw. */
struct conversation {
	unsigned int number; /* from 1, in the order in which their first events begin */
	enum kind kind;
	struct party parties[SIDES];
	unsigned int notes;
	enum ending ending;
	char why[160]; /* a phrase that explains an ending other than ENDING_CLEAN */
};

struct refusal {
	enum kind kind;
	struct host_port addresses[SIDES];
};

/* One operation that a side has posted. A read comes at the point where its response ends. */
struct capture_event {
	const struct conversation *conversation;
	enum event_type type;
	enum side from; /* who posted it; the data of a read come from the other side */
	uint32_t size;
	uint32_t stored; /* less than size if the capture lacks the rest */
	const uint8_t *data;
	double time; /* in seconds: that of its last packet, or for a read of its request */
	uint64_t address; /* this and the key locate the other side's memory, except for a Send */
	uint32_t key;
	uint32_t immediate;
	bool has_immediate;
	bool invalidates; /* it is a Send with Invalidate */
};

/* The account of a whole capture. */
struct census {
	uint64_t packets, skipped[SKIPS];
	unsigned int conversations;
	uint64_t refused; /* only the first CAPTURE_MAX_REFUSALS are in the array */
	struct refusal refusals[CAPTURE_MAX_REFUSALS];
};

/* A name for programs, and a phrase for people. */
struct wording {
	const char *name, *phrase;
};

extern const struct wording note_wordings[NOTES], skip_wordings[SKIPS];

const char *kind_name(enum kind kind);
/* Return "message", "write", "read" or "atomic". */
const char *event_name(enum event_type type);

static inline const char *side_name(enum side side)
{
	return side == SIDE_CLIENT ? "client" : "server";
}

static inline bool kind_is_rdma(enum kind kind)
{
	return kind >= KIND_IWARP;
}

#endif /* CAPTURE_FINDINGS_H */
