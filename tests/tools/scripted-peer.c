/* SPDX-License-Identifier: MIT */
/*
 * A peer that says exactly what it is told to, and prints what it hears, both in hex.
 *
 * It connects, or on port 0 accepts, with HELLO as its private data, and prints the first 16 bytes
 * of the peer's. A STEP is a message to send, "-" to wait for one, "." to hang up, or as the first,
 * "!" to refuse. After the last, it prints whatever else arrives until the peer hangs up.
 */
#include "support/peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_MESSAGE 256
#define RECEIVES 6

static size_t from_hex(uint8_t *out, size_t room, const char *hex)
{
	size_t size = strlen(hex) / 2;

	if (size > room || strspn(hex, "0123456789abcdef") != 2 * size)
		tool_usage_error("'%s' is not hex, or too long", hex);
	for (size_t i = 0; i < size; i++)
		out[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	return size;
}

static void print_hex(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		printf("%02x", bytes[i]);
	putchar('\n');
	fflush(stdout);
}

static bool print_next_message(void)
{
	msk_data_t *message = peer_next_message();

	if (!message)
		return false;
	print_hex(message->data, message->size);
	peer_post_recv(message);
	return true;
}

static void shake_hands(msk_trans_t *trans, const char *hex, bool refuse)
{
	uint8_t hello[MSK_MAX_CONNECT_DATA];
	size_t size = from_hex(hello, sizeof(hello), hex);
	const void *answer;
	int err = 0;

	peer_check(msk_set_private_data(trans, hello, size), "set private data");
	if (refuse)
		err = msk_reject(trans, hello, size);
	else
		err = trans->server ? msk_finalize_accept(trans) : msk_finalize_connect(trans);
	answer = msk_get_private_data(trans, &size);
	print_hex(answer, MIN(size, 16));
	if (err)
		peer_close();
	peer_check(err, "handshake");
}

int main(int argc, char **argv)
{
	msk_data_t *outgoing;
	msk_trans_t *trans;
	char **step;

	tool_init("scripted-peer");
	if (argc < 3)
		tool_usage_error("usage: scripted-peer PORT HELLO [STEP...]");
	trans = peer_open(argv[1]);
	outgoing = peer_buffer(MAX_MESSAGE, 0);
	for (int i = 0; i < RECEIVES; i++)
		peer_post_recv(peer_buffer(MAX_MESSAGE, 0));
	shake_hands(trans, argv[2], argc > 3 && strcmp(argv[3], "!") == 0);

	for (step = argv + 3; *step && **step != '.' && **step != '!'; step++) {
		if (strcmp(*step, "-") == 0)
			print_next_message();
		else
			peer_send(outgoing, from_hex(outgoing->data, MAX_MESSAGE, *step));
	}
	while (!*step && print_next_message())
		;
	peer_close();
	return 0;
}
