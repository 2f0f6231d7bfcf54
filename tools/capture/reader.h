/* SPDX-License-Identifier: MIT */
/*
 * A capture file as conversations of messages, in one pass and in bounded memory. Each failure is
 * printed here, once; an int result is 0 or the exit status.
 */
#ifndef CAPTURE_READER_H
#define CAPTURE_READER_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>

#include "layout.h"

#define CAPTURE_MAX_MESSAGE (UINT32_C(1) << 30)
/* Later conversations are numbered and can be chosen, but are not remembered otherwise. */
#define CAPTURE_MAX_LISTED 16384

/* How plain TCP is cut into messages. */
enum framing {
	FRAMING_AUTO,
	FRAMING_9P,
	FRAMING_PUSH,
	FRAMING_SEGMENT
};

struct reader_options {
	enum framing framing;
	bool banner; /* where the file does not tell the roles, the server spoke first */
	bool survey; /* count everything and keep no payload */
	/* Unless surveying, only this one's messages are returned; if 0, those of the first. */
	unsigned int stream;
};

struct party {
	struct sockaddr_storage address;
	uint64_t messages, bytes; /* that it has sent so far */
	uint32_t largest;
	uint64_t first_truncated; /* the number, from 1, of its first such message; or 0 */
	uint16_t private_size;
	uint8_t *private_data; /* of the chosen conversation only; known by its first message */
};

/* Other traffic, and connections that carry no message, are no conversations. */
struct conversation {
	unsigned int number; /* from 1, in the order in which their first messages begin */
	/* "rmitm", "mooshika", "tcp/9p", "tcp/push", "tcp/segment", "roce" or "iwarp" */
	const char *kind;
	struct party parties[SIDES];
	/* Why it cannot be followed beyond the messages counted, as a phrase; "" if it can. */
	char flaw[160];
};

struct capture_message {
	const struct conversation *conversation;
	enum side from;
	uint32_t size;
	uint32_t stored; /* less than size if the capture truncated it */
	const uint8_t *data; /* valid until the next call; NULL in a survey */
	double time; /* seconds, of its last packet */
};

struct reader;

/* "-" is stdin. EINVAL for a file that is empty, is no capture, or has an unknown link type. */
int reader_open(struct reader **reader, const char *path, const struct reader_options *options);
/* The same for an open file, which is the reader's to close even on failure. @name must last. */
int reader_open_stream(struct reader **reader, FILE *file, const char *name,
		       const struct reader_options *options);
void reader_close(struct reader *reader);

/*
 * The next message, in the order in which they became whole. At the end, message.conversation is
 * NULL. Unless surveying, a flaw in the chosen conversation (a hole, a message over 1 GiB) is
 * EINVAL when it is reached.
 */
int reader_next(struct reader *reader, struct capture_message *message);

/* Those seen so far, chosen or not. @number is from 1; NULL past the last. */
const struct conversation *reader_conversation(const struct reader *reader, unsigned int number);

/*
 * At the end: NULL, or a phrase, not yet printed, that says how the file was cut off: inside a
 * record, or inside a message of the chosen conversation.
 */
const char *reader_cut(const struct reader *reader);

#endif /* CAPTURE_READER_H */
