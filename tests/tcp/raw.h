/* SPDX-License-Identifier: MIT */
/* The other end of a tcp connection as a bare socket, which a test drives frame by frame. */
#ifndef VAHANA_TEST_RAW_H
#define VAHANA_TEST_RAW_H

#include "base/util.h"
#include "contract/harness.h"
#include "iwarp/codec.h"

struct raw {
	int fd;
	struct end *end; /* the library's side */
	struct job *finalizing; /* if that is the client */
	struct mpa_frame peer; /* what it said in the handshake */
	bool crc;
	bool trickle; /* send a byte at a time */
	uint32_t sends, reads; /* so far */
	uint8_t payload[65536]; /* of the last frame read */
};

/* If it is not 0, the next connection announces this MSS. */
extern int raw_next_mss;

/* A TCP connection to @listener, on which nothing has been said. */
struct raw *raw_dial(const struct end *listener);
/* The same, after @request has been accepted. */
struct raw *raw_client(struct end *listener, const struct mpa_frame *request);
/* Have the library connect, and read its request. */
struct raw *raw_accept(void);
/* The same, and answer it with @reply. */
struct raw *raw_server(const struct mpa_frame *reply);

/* Errors are ignored: the library may have hung up by now. */
void raw_bytes(struct raw *raw, const void *bytes, size_t size);
void raw_send_mpa(struct raw *raw, const struct mpa_frame *frame);
void raw_frame(struct raw *raw, struct segment seg, const void *payload);
void raw_message(struct raw *raw, const void *payload, uint32_t size);
void raw_read_request(struct raw *raw, msk_rloc_t source);
/* Answer the read request that is in raw.payload. */
void raw_respond(struct raw *raw, const void *payload, uint32_t size);

void raw_read_mpa(struct raw *raw, bool reply);
struct segment raw_next(struct raw *raw);
/* Skip frames up to a Terminate. */
enum fault raw_terminate_code(struct raw *raw);
bool raw_is_quiet(struct raw *raw);

#endif
