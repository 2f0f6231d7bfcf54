/* SPDX-License-Identifier: MIT */
/*
 * The reader turns a capture file into conversations of messages, in one pass and in bounded
 * memory. An int result is 0, or the exit status of a failure that the reader has printed.
 */
#ifndef CAPTURE_READER_H
#define CAPTURE_READER_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>

#include "layout.h"

#define CAPTURE_MAX_MESSAGE (UINT32_C(1) << 30)
/*
 * Only this many conversations are remembered for listing. Later ones still get a number, and can
 * be chosen.
 */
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
	bool banner; /* if the file does not show the roles, the server spoke first */
	bool survey; /* return the messages of all conversations, without their payloads */
	/*
	 * The number of the chosen conversation; 0 means the first. Except in a survey, only its
	 * messages are returned.
	 */
	unsigned int stream;
};

/* One side of a conversation. */
struct party {
	struct sockaddr_storage address;
	uint64_t messages, bytes; /* what this side has sent so far */
	uint32_t largest;
	uint64_t first_truncated; /* the number, from 1, of its first truncated message, or 0 */
	uint16_t private_size;
	/* Kept only for the chosen conversation, and known by the time of its first message. */
	uint8_t *private_data;
};

/* A connection that carries at least one message. All other traffic is ignored. */
struct conversation {
	unsigned int number; /* from 1, in the order in which their first messages begin */
	/* "rmitm", "mooshika", "tcp/9p", "tcp/push", "tcp/segment", "roce" or "iwarp" */
	const char *kind;
	struct party parties[SIDES];
	/*
	 * A phrase that says why the conversation cannot be followed beyond the messages counted,
	 * or "" if it can.
	 */
	char flaw[160];
};

struct capture_message {
	const struct conversation *conversation;
	enum side from;
	uint32_t size;
	uint32_t stored; /* less than size if the capture truncated it */
	const uint8_t *data; /* valid until the next reader_next(); NULL in a survey */
	double time; /* the timestamp of its last packet, in seconds */
};

struct reader;

/*
 * Open the capture at @path, where "-" is stdin. Returns EINVAL for a file that is empty, is not a
 * capture, or has an unknown link type.
 */
int reader_open(struct reader **reader, const char *path, const struct reader_options *options);
/*
 * Like reader_open(), for an open @file. The reader closes @file, even on failure. @name must stay
 * valid until reader_close().
 */
int reader_open_stream(struct reader **reader, FILE *file, const char *name,
		       const struct reader_options *options);
void reader_close(struct reader *reader);

/*
 * Get the next message, in the order in which messages were completed. At the end of the file,
 * message->conversation is NULL. Except in a survey, reaching a flaw in the chosen conversation,
 * such as a hole or a message over 1 GiB, gives EINVAL.
 */
int reader_next(struct reader *reader, struct capture_message *message);

/*
 * Return conversation @number, counted from 1, whether it is chosen or not. Returns NULL if it has
 * not been seen so far.
 */
const struct conversation *reader_conversation(const struct reader *reader, unsigned int number);

/*
 * Call this at the end of the file. If the file was cut off inside a record, or inside a message of
 * the chosen conversation, it returns a phrase that says so, for the caller to print. Otherwise it
 * returns NULL.
 */
const char *reader_cut(const struct reader *reader);

#endif /* CAPTURE_READER_H */
