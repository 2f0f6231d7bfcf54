/* SPDX-License-Identifier: MIT */
/*
 * The operations of RFC 7306, once each and with operands that a capture can be searched for. The
 * server offers a word; the client adds to it, swaps it, and sends immediate data.
 */
#include "support/peer.h"

#include <errno.h>
#include <string.h>

#define FIRST UINT64_C(0x0102030405060708)
#define ADDED UINT64_C(0x1010101010101010)
#define SWAPPED UINT64_C(0x2122232425262728)
#define IMMEDIATE UINT32_C(0x31323334)

static void run_server(msk_trans_t *trans)
{
	msk_data_t *word =
		peer_buffer(sizeof(uint64_t), IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_REMOTE_WRITE);
	msk_data_t *offer = peer_buffer(MSK_RLOC_SIZE, 0);
	uint32_t value = 0;

	memcpy(word->data, &(uint64_t){ FIRST }, word->max_size);
	msk_rloc_encode(&(msk_rloc_t){ (uintptr_t)word->data, word->mr->rkey, word->max_size },
			offer->data);
	peer_send(offer, MSK_RLOC_SIZE);
	peer_check(peer_next_message() ? msk_get_imm(trans, &value) : ECONNRESET, "receive");
	peer_check(value == IMMEDIATE ? 0 : EBADMSG, "check the immediate data");
	/* Closing first could drop the answers to the atomics. */
	peer_check(peer_next_message() ? EPROTO : 0, "wait for the client to leave");
}

/* No callbacks: a close lets what is posted finish. */
static void run_client(msk_trans_t *trans)
{
	msk_data_t *old = peer_buffer(sizeof(uint64_t), 0), *offer = peer_next_message();
	msk_data_t *nothing = peer_buffer(1, 0);
	msk_rloc_t word;

	peer_check(offer ? 0 : ECONNRESET, "receive");
	msk_rloc_decode(&word, offer->data);
	old->size = old->max_size;
	peer_check(msk_post_fetch_add(trans, old, &word, ADDED, NULL, NULL, NULL), "add");
	peer_check(
		msk_post_compare_swap(trans, old, &word, FIRST + ADDED, SWAPPED, NULL, NULL, NULL),
		"swap");
	peer_check(msk_post_write_imm(trans, nothing, 1, &word, IMMEDIATE, NULL, NULL, NULL),
		   "write");
}

int main(int argc, char **argv)
{
	msk_trans_t *trans;

	tool_init("extensions-peer");
	if (argc != 2)
		tool_usage_error("usage: extensions-peer PORT");
	trans = peer_open(argv[1]);
	peer_post_recv(peer_buffer(MSK_RLOC_SIZE, 0));
	peer_finalize();
	(trans->server ? run_server : run_client)(trans);
	peer_close();
	return 0;
}
