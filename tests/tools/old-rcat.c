/* SPDX-License-Identifier: MIT */
/*
 * The protocol of mooshika's rcat: no private data, two receives, raw messages, each answered by
 * one zero byte. It sends its input, and hangs up once it has also received EXPECT bytes; without
 * EXPECT it waits for the peer to hang up. It fails where the original would lose a NUL.
 */
#include "support/peer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static msk_data_t *outgoing, *answer;
static uint64_t received;
static bool unanswered;

static void send_next(void)
{
	size_t size = fread(outgoing->data, 1, outgoing->max_size, stdin);

	unanswered = size > 0;
	if (size)
		peer_send(outgoing, size);
}

static void take(msk_data_t *message)
{
	if (message->size == 1 && message->data[0] == 0) {
		peer_check(unanswered ? 0 : EPROTO, "an answer to nothing");
		peer_post_recv(message);
		send_next();
		return;
	}
	received += fwrite(message->data, 1, message->size, stdout);
	peer_check(fflush(stdout) ? errno : 0, "write");
	peer_post_recv(message);
	peer_send(answer, 1);
}

int main(int argc, char **argv)
{
	uint64_t expected = UINT64_MAX;
	msk_data_t *message;
	uint32_t block_size;

	tool_init("old-rcat");
	if (argc != 3 && argc != 4)
		tool_usage_error("usage: old-rcat PORT BLOCK-SIZE [EXPECT]");
	block_size = tool_parse_size("BLOCK-SIZE", argv[2], 1, INT32_MAX);
	if (argc == 4)
		expected = tool_parse_size("EXPECT", argv[3], 0, UINT64_MAX);

	peer_open(argv[1]);
	outgoing = peer_buffer(block_size, 0);
	answer = peer_buffer(1, 0);
	peer_post_recv(peer_buffer(block_size, 0));
	peer_post_recv(peer_buffer(block_size, 0));
	peer_finalize();

	send_next();
	while ((unanswered || received < expected) && (message = peer_next_message()))
		take(message);
	peer_close();
	return unanswered ? tool_error(ECONNRESET, "the peer left without answering") : 0;
}
