/* SPDX-License-Identifier: MIT */
/*
 * A 9P2000.L client that does what the kernel's will not: leave early, and hold replies back.
 *
 * usage: 9p-client PORT EXPORT FILE MODE COUNT
 *   destroy, exit  post a burst of requests, and leave that way once COUNT of them have arrived;
 *                  the writes among them are so long that one is likely to be half sent
 *   cat            copy COUNT blocks of 32 KiB from the file to standard output
 *   fill           show that the server has room for COUNT requests, no more, and answers them all
 */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/peer.h"

enum {
	TLOPEN = 12,
	TVERSION = 100,
	TATTACH = 104,
	TWALK = 110,
	TREAD = 116,
	TWRITE = 118
};
enum {
	ROOT_FID,
	FILE_FID
};

#define NO_TAG 0xffff
#define NO_FID 0xffffffff
#define TYPE_AT 4
#define TAG_AT 5
#define READ_DATA_AT 11
#define MSIZE (1 << 20)

/* More than Ganesha has reply buffers, so that some requests still hold their receive buffer. */
#define BURST 48
#define MAX_FILL 1000

#define READ_SIZE (32 << 10)
#define WRITE_SIZE (256 << 10)
/* A slot holds any request but a write. */
#define SLOT_SIZE 256
#define MAX_NAME 128

static msk_trans_t *trans;
static msk_data_t *reply, *arena;
static msk_data_t requests[MAX_FILL + 1];
static sem_t arrivals;

static void put(msk_data_t *msg, uint64_t value, unsigned int bytes)
{
	for (; bytes; bytes--, value >>= 8)
		msg->data[msg->size++] = (uint8_t)value;
}

static void put_string(msk_data_t *msg, const char *text)
{
	size_t length = strlen(text);

	peer_check(length <= MAX_NAME ? 0 : ENAMETOOLONG, text);
	put(msg, length, 2);
	while (*text)
		put(msg, (uint8_t)*text++, 1);
}

/* A write runs on over the later slots, which does no harm: its content is of no interest. */
static msk_data_t *begin(unsigned int slot, unsigned int type, unsigned int tag)
{
	msk_data_t *msg = &requests[slot];

	*msg = (msk_data_t){ .data = arena->data + slot * SLOT_SIZE, .mr = arena->mr };
	put(msg, 0, 4);
	put(msg, type, 1);
	put(msg, tag, 2);
	return msg;
}

static msk_data_t *finish(msk_data_t *msg)
{
	msk_data_t header = { .data = msg->data };

	put(&header, msg->size, 4);
	return msg;
}

static msk_data_t *io_request(unsigned int type, unsigned int tag, uint64_t offset, uint32_t count)
{
	msk_data_t *msg = begin(tag, type, tag);

	put(msg, FILE_FID, 4);
	put(msg, offset, 8);
	put(msg, count, 4);
	if (type == TWRITE)
		msg->size += count;
	return finish(msg);
}

/* Wait for a reply to a request of @type, and return its tag. */
static unsigned int take_reply(unsigned int type)
{
	peer_check(peer_next_message() ? 0 : ECONNRESET, "wait for a reply");
	if (reply->size < TAG_AT + 2 || reply->data[TYPE_AT] != type + 1)
		exit(tool_error(EPROTO, "a request of type %u has failed", type));
	return reply->data[TAG_AT] | reply->data[TAG_AT + 1] << 8;
}

static void call(msk_data_t *msg)
{
	peer_post_recv(reply);
	peer_check(msk_wait_send(trans, finish(msg)), "send");
	take_reply(msg->data[TYPE_AT]);
}

static void attach(const char *export)
{
	msk_data_t *msg = begin(0, TVERSION, NO_TAG);

	put(msg, MSIZE, 4);
	put_string(msg, "9P2000.L");
	call(msg);

	msg = begin(0, TATTACH, 0);
	put(msg, ROOT_FID, 4);
	put(msg, NO_FID, 4);
	put_string(msg, "");
	put_string(msg, export);
	put(msg, getuid(), 4);
	call(msg);
}

static void open_file(const char *name)
{
	msk_data_t *msg = begin(0, TWALK, 0);

	put(msg, ROOT_FID, 4);
	put(msg, FILE_FID, 4);
	put(msg, 1, 2);
	put_string(msg, name);
	call(msg);

	msg = begin(0, TLOPEN, 0);
	put(msg, FILE_FID, 4);
	put(msg, O_RDWR, 4);
	call(msg);
}

/* On verbs, a send succeeds only once it lies in a receive buffer of the peer. */
static void on_arrival(msk_trans_t *unused, msk_data_t *msg, void *arg)
{
	sem_post(&arrivals);
}

static void post(msk_data_t *msg)
{
	peer_check(msk_post_send(trans, msg, on_arrival, NULL, NULL), "post a request");
}

static bool arrives_within_a_second(void)
{
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &end);
	end.tv_sec++;
	return sem_clockwait(&arrivals, CLOCK_MONOTONIC, &end) == 0;
}

/* Only one reply has a receive, so the rest are in flight however fast the server is. */
static void burst(unsigned int awaited)
{
	peer_post_recv(reply);
	for (unsigned int tag = 0; tag < BURST; tag++)
		post(tag % 2 ? io_request(TWRITE, tag, 0, WRITE_SIZE)
			     : io_request(TREAD, tag, 0, READ_SIZE));
	while (awaited--)
		sem_wait(&arrivals);
}

static void take_all_replies(unsigned int count)
{
	bool answered[MAX_FILL + 1] = { false };

	for (unsigned int i = 0; i < count; i++) {
		unsigned int tag;

		peer_post_recv(reply);
		tag = take_reply(TREAD);
		if (tag >= count || answered[tag])
			exit(tool_error(EPROTO, "an unexpected reply, with tag %u", tag));
		answered[tag] = true;
	}
}

/*
 * With no receive posted here, Ganesha's replies stay in its reply buffers, and once those are used
 * up each request stays in its receive buffer. So it takes as many requests as it has buffers of
 * both kinds. If it has lost one this waits for ever, and the last line of output tells how far it
 * got. The one request too many shows that no buffer was counted twice.
 */
static void fill(unsigned int count)
{
	for (unsigned int tag = 0; tag < count; tag++) {
		post(io_request(TREAD, tag, 0, 1));
		sem_wait(&arrivals);
		dprintf(STDOUT_FILENO, "%u\n", tag + 1);
	}
	post(io_request(TREAD, count, 0, 1));
	if (arrives_within_a_second())
		exit(tool_error(EPROTO, "the server has room for more than %u requests", count));
	take_all_replies(count + 1);
}

static void cat(unsigned int count)
{
	for (uint64_t block = 0; block < count; block++) {
		call(io_request(TREAD, 0, block * READ_SIZE, READ_SIZE));
		if (reply->size != READ_DATA_AT + READ_SIZE)
			exit(tool_error(EPROTO, "a read has brought %u bytes", reply->size));
		fwrite(reply->data + READ_DATA_AT, 1, READ_SIZE, stdout);
	}
}

static void run(const char *mode, const char *count)
{
	if (strcmp(mode, "fill") == 0) {
		fill(tool_parse_number("COUNT", count, 1, MAX_FILL));
	} else if (strcmp(mode, "cat") == 0) {
		cat(tool_parse_number("COUNT", count, 1, UINT16_MAX));
	} else if (strcmp(mode, "destroy") == 0) {
		burst(tool_parse_number("COUNT", count, 0, BURST));
	} else if (strcmp(mode, "exit") == 0) {
		burst(tool_parse_number("COUNT", count, 0, BURST));
		_exit(0);
	} else {
		tool_usage_error("no mode '%s'", mode);
	}
}

int main(int argc, char **argv)
{
	tool_init("9p-client");
	if (argc != 6)
		tool_usage_error("expected PORT EXPORT FILE MODE COUNT");
	sem_init(&arrivals, 0, 0);
	trans = peer_open(argv[1]);
	reply = peer_buffer(READ_SIZE + SLOT_SIZE, 0);
	arena = peer_buffer((MAX_FILL + 1) * SLOT_SIZE + WRITE_SIZE, 0);
	peer_finalize();
	attach(argv[2]);
	open_file(argv[3]);
	run(argv[4], argv[5]);
	peer_close();
	return 0;
}
