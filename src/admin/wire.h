/* SPDX-License-Identifier: MIT */
/*
 * What passes between the library and a reader of its admin socket. A reader connects and sends one
 * struct admin_request. The process answers with a struct admin_answer, and then with a report or a
 * recording. Both ends are on one host, so numbers are in its byte order, except in addresses. The
 * layouts are the same for programs of 32 and of 64 bits.
 *
 * The two ends may be of different versions. So nothing here ever moves: a struct grows only at its
 * end, a reader takes missing members for 0, and it skips the types that it does not know.
 */
#ifndef VAHANA_ADMIN_WIRE_H
#define VAHANA_ADMIN_WIRE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <vahana.h>

/* A socket's name is this and the process ID, and a dot and a number if that name is taken. */
#define ADMIN_NAME_PREFIX "vahana."
#define ADMIN_MAGIC UINT32_C(0x56484e41)
#define ADMIN_SENTENCE_SIZE 256

static inline bool admin_is_socket_name(const char *name)
{
	const size_t prefix = strlen(ADMIN_NAME_PREFIX);

	return !strncmp(name, ADMIN_NAME_PREFIX, prefix) && name[prefix] &&
	       !name[prefix + strspn(name + prefix, "0123456789.")];
}

/* An IPv4 address is v4-mapped. One that is unknown is all zeros. */
struct admin_address {
	uint8_t host[16];
	uint16_t port; /* in network order */
	uint16_t spare[3];
};

enum admin_command {
	ADMIN_REPORT = 1,
	ADMIN_RECORD
};

enum admin_request_flag {
	ADMIN_WITH_MEMORY = 1, /* record reads, writes and atomics, and not only messages */
	ADMIN_TOTALS_ONLY = 2 /* leave the connections out of a report, but not the listeners */
};

#define ADMIN_MIN_RING (UINT32_C(64) << 10)
#define ADMIN_MAX_RING (UINT32_C(1) << 30)

struct admin_request {
	uint32_t magic;
	uint32_t command;
	uint32_t flags;
	/* The rest is for a recording. */
	uint32_t ring_size; /* the process rounds it up to whole pages */
	uint32_t truncate; /* the bytes to keep of each payload, or 0 for all */
	uint32_t spare;
	struct admin_address peer; /* a host or a port of 0 matches any */
};

/* A reader who may not use the socket is disconnected without this. */
struct admin_answer {
	uint32_t magic;
	int32_t err; /* an errno value; unless it is 0, nothing follows */
	char sentence[ADMIN_SENTENCE_SIZE]; /* why */
};

/*
 * A report is a series of items, each of them this header and a body: the process; each listener
 * and connection, by rising serial number; the latest ends, the oldest first; and ADMIN_LAST.
 */
struct admin_item {
	uint32_t type;
	uint32_t size; /* of the body, a multiple of 8 */
};

enum admin_item_type {
	ADMIN_PROCESS = 1,
	ADMIN_TRANSPORT,
	ADMIN_TOTALS, /* a struct msk_totals, for the process or the transport just before it */
	ADMIN_END,
	ADMIN_LAST /* it has no body; a report without it has been cut off */
};

struct admin_process {
	uint64_t time_ns; /* of the report, on CLOCK_MONOTONIC */
	uint64_t age_ms; /* since it first listened or connected */
	uint32_t pid; /* as the process itself knows it */
	uint32_t version; /* its library's VAHANA_VERSION */
	uint32_t recordings; /* that are under way */
	uint32_t providers; /* a bit for each that it has used, as in MSK_OPT_PROVIDERS */
	char name[64]; /* of the program; this may be any bytes but 0 */
};

enum admin_role {
	ADMIN_LISTENER = 1,
	ADMIN_CLIENT,
	ADMIN_CHILD
};

enum admin_state {
	ADMIN_LISTENING = 1,
	ADMIN_CONNECTING,
	ADMIN_CONNECTED,
	ADMIN_CLOSING,
	ADMIN_CLOSED /* it has ended or failed, and the program has yet to destroy it */
};

enum admin_transport_flag {
	ADMIN_SHARED_RQ = 1, /* the rq_ members describe its domain's shared receive queue */
	ADMIN_SEES_WAITS = 2, /* its provider can tell that a message waits for a receive */
	ADMIN_WAITING = 4, /* one does now */
	ADMIN_PENDING = 8, /* a send, read, write or atomic has not been called back yet */
	ADMIN_CALLBACKS_DUE = 16 /* callbacks are running, or wait for the worker */
};

struct admin_transport {
	uint64_t serial; /* as in the log, and MSK_OPT_SERIAL */
	uint64_t listener; /* the serial number of a child's, which may be gone; or 0 */
	uint64_t age_ms;
	uint64_t pending_ms; /* with ADMIN_PENDING, the age of the oldest, to within 100 ms */
	uint64_t waiting_ms; /* with ADMIN_WAITING, how long that message has waited */
	struct admin_address local, peer;
	uint32_t role, state, flags;
	uint32_t
		path; /* enum msk_path; MSK_PATH_NONE for a listener, and until it is established */
	uint32_t providers; /* as MSK_OPT_PROVIDERS for a listener, and else the bit of its own */
	uint32_t worker;
	/* Posts that have not been called back. With a backlog they are more than the depth. */
	uint32_t sq_used, sq_depth, rq_used, rq_depth;
	uint32_t backlog_used, backlog_depth; /* a listener's requests that await accepting */
	char device[64]; /* or "" */
};

/* A transport that has ended, or that has failed to listen, connect or accept. */
struct admin_end {
	uint64_t serial;
	uint64_t ago_ms;
	uint64_t lasted_ms;
	struct admin_address local, peer;
	uint32_t role;
	uint32_t path; /* MSK_PATH_NONE if it was never established */
	int32_t err; /* this and the sentence are what msk_get_reason() gave */
	uint32_t spare;
	char sentence[ADMIN_SENTENCE_SIZE];
};

/*
 * The answer to ADMIN_RECORD brings the descriptor of a ring, by SCM_RIGHTS. The file begins with
 * this header. The events lie from the offset "start" on, each at its position modulo "capacity".
 * One may wrap round the end, so both sides map that part twice in a row.
 *
 * The process never waits for the reader and never wakes it. To stop, the reader shuts down its
 * side of the socket. The process then ends each conversation, and closes the socket. The socket
 * also closes if the process dies, and what is in the ring can still be read.
 */
struct admin_ring {
	uint32_t start, capacity; /* both are whole pages */
	/* The process writes these. Positions count bytes, and never wrap round. */
	uint64_t head; /* the end of the events, some of which may still be ADMIN_UNFINISHED */
	uint64_t lost_events, lost_bytes; /* all that has found no room, and its payloads' size */
	uint64_t lost_connections; /* those that have ended without room for ADMIN_BEGIN */
	uint64_t spare[3];
	/* The reader writes this: the end of the events that it is done with. */
	uint64_t tail;
};

enum admin_event_type {
	/*
	 * The process is still filling it in. If the process has died, it is skipped by its size.
	 */
	ADMIN_UNFINISHED,
	ADMIN_BEGIN, /* the payload is a struct admin_begin, and the two sides' private data */
	ADMIN_FINISH, /* the connection's last event; the payload is a struct admin_loss */
	ADMIN_HOLE, /* events of this connection are missing here; it has such a payload too */
	ADMIN_SEND, /* a message */
	/* The rest come only with ADMIN_WITH_MEMORY. */
	ADMIN_WRITE, /* "length" bytes to "key" and "address" */
	ADMIN_READ, /* it asks for "length" bytes from there, and has no payload */
	ADMIN_FETCH_ADD, /* it adds "operand" to the word there */
	ADMIN_COMPARE_SWAP, /* it stores "swap" there, if the word equals "operand" */
	/* What a read has brought, or an atomic's word as it was, in the host's byte order. */
	ADMIN_RESPONSE
};

enum admin_event_flag {
	ADMIN_FROM_PEER = 1, /* the peer has sent it; for ADMIN_FINISH, has closed first */
	/*
	 * A send or a write has immediate data, which is in "operand". The peer's write with
	 * immediate data shows as its bytes, if those can be seen, and then an ADMIN_SEND of
	 * length 0 with this flag.
	 */
	ADMIN_IMMEDIATE = 2,
	ADMIN_MORE = 4, /* this is a part of the peer's write, and not its last */
	ADMIN_UNREADABLE = 8, /* the CPU cannot or may not read the payload, so none is stored */
	ADMIN_CLIENT_SIDE = 16, /* for ADMIN_BEGIN: the process is the connection's client */
	/* For ADMIN_BEGIN, the connection is older; for ADMIN_FINISH, it outlasts the recording. */
	ADMIN_MIDWAY = 32
};

/*
 * The process's own operations are recorded when they are posted, and what the peer has sent when
 * it has arrived. Only the tcp provider sees the peer's reads, writes and atomics. Each of those
 * reads and atomics is followed by its response at once. This side's flush is a read of 0 bytes.
 */
struct admin_event {
	uint32_t type; /* it is stored last, with release order */
	uint32_t size; /* of this struct, the payload and padding: a multiple of 8 */
	uint64_t serial; /* of the connection */
	uint64_t time_ns; /* on CLOCK_REALTIME */
	uint16_t offset; /* of the payload, from the start of this struct */
	uint16_t flags;
	uint32_t length; /* of the operation */
	uint32_t stored; /* the bytes of the payload: the first so many of "length" */
	uint32_t key;
	uint64_t address;
	uint64_t operand, swap;
	/*
	 * Each side's reads and atomics are numbered, and a response has the number of what it
	 * answers. Either may come without the other: at the start, and beside a hole.
	 */
	uint64_t number;
};

struct admin_begin {
	struct admin_address local, peer;
	uint32_t offset; /* of the private data, from the start of this struct: the local first */
	uint16_t local_size, peer_size;
};

/* What is missing of one connection since its last event. Index 1 is for what the peer has sent. */
struct admin_loss {
	uint64_t events[2];
	uint64_t bytes[2];
};

#endif
