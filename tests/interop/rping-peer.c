/* SPDX-License-Identifier: MIT */
/*
 * Either side of the exchange of rdma-core's rping, on any provider. In each round:
 *
 *	client sends the place of its text	server reads it, and sends a go-ahead
 *	client sends the place for the copy	server writes it, and sends a go-ahead
 *
 * Both roles print each round's text; the client first checks the copy.
 */
#include "support/peer.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Every message, the go-ahead too, is a msk_rloc_t in network byte order. */
static msk_data_t *outgoing;

static void advertise(const msk_data_t *buffer)
{
	msk_rloc_t place = { htobe64((uintptr_t)buffer->data), htobe32(buffer->mr->rkey),
			     htobe32(buffer->max_size) };

	memcpy(outgoing->data, &place, sizeof(place));
	peer_send(outgoing, sizeof(place));
}

static msk_rloc_t receive(void)
{
	msk_data_t *message = peer_next_message();
	msk_rloc_t place;

	peer_check(message ? 0 : ECONNRESET, "receive");
	peer_check(message->size == sizeof(place) ? 0 : EPROTO, "receive");
	memcpy(&place, message->data, sizeof(place));
	peer_post_recv(message);
	return (msk_rloc_t){ be64toh(place.raddr), be32toh(place.rkey), be32toh(place.size) };
}

/* rping's server takes the data for a string, and returns it up to its NUL. */
static void write_text(msk_data_t *text, unsigned int round)
{
	uint32_t i = snprintf((char *)text->data, text->max_size, "vahana-ping-%u: ", round);

	for (; i < text->max_size - 1; i++)
		text->data[i] = 'a' + (round + i) % 26;
}

static void print_text(const msk_data_t *text)
{
	printf("%.*s\n", (int)text->max_size, (const char *)text->data);
}

static void run_client(unsigned int rounds, uint32_t size)
{
	msk_data_t *text = peer_buffer(size, IBV_ACCESS_REMOTE_READ);
	msk_data_t *copy = peer_buffer(size, IBV_ACCESS_REMOTE_WRITE);

	for (unsigned int round = 0; round < rounds; round++) {
		write_text(text, round);
		advertise(text);
		receive();
		advertise(copy);
		receive();
		peer_check(memcmp(text->data, copy->data, size) ? EBADMSG : 0, "compare the copy");
		print_text(copy);
	}
}

static void run_server(msk_trans_t *trans, unsigned int rounds, uint32_t size)
{
	/* On iWARP a Read lands as a remote write. */
	msk_data_t *text = peer_buffer(size, IBV_ACCESS_REMOTE_WRITE);

	text->size = size;
	for (unsigned int round = 0; round < rounds; round++) {
		msk_rloc_t place = receive();

		peer_check(msk_wait_read(trans, text, &place), "read");
		print_text(text);
		peer_send(outgoing, sizeof(place));
		place = receive();
		peer_check(msk_wait_write(trans, text, &place), "write");
		peer_send(outgoing, sizeof(place));
	}
	peer_check(peer_next_message() ? EPROTO : 0, "wait for the client to leave");
}

int main(int argc, char **argv)
{
	unsigned int rounds;
	msk_trans_t *trans;
	uint32_t size;

	tool_init("rping-peer");
	if (argc != 4)
		tool_usage_error("usage: rping-peer PORT ROUNDS SIZE");
	rounds = tool_parse_number("ROUNDS", argv[2], 1, 1000000);
	size = tool_parse_size("SIZE", argv[3], 32, INT32_MAX);

	trans = peer_open(argv[1]);
	outgoing = peer_buffer(sizeof(msk_rloc_t), 0);
	peer_post_recv(peer_buffer(sizeof(msk_rloc_t), 0));
	peer_finalize();
	if (trans->server)
		run_server(trans, rounds, size);
	else
		run_client(rounds, size);
	peer_close();
	return 0;
}
