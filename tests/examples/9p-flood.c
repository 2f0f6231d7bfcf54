/* SPDX-License-Identifier: MIT */
/* Send COUNT 9P requests of SIZE bytes, take no reply, and leave. Status 1 if it is cut off. */
#include "support/peer.h"

#include <endian.h>
#include <string.h>

#define TWRITE 118
#define TWRITE_HEADER 23 /* size[4] type[1] tag[2] fid[4] offset[8] count[4] */

static void put32(uint8_t *bytes, uint32_t value)
{
	value = htole32(value);
	memcpy(bytes, &value, sizeof(value));
}

int main(int argc, char **argv)
{
	uint32_t count, size;
	msk_trans_t *trans;
	msk_data_t *request;
	int err = 0;

	tool_init("9p-flood");
	if (argc != 4)
		tool_usage_error("usage: 9p-flood PORT COUNT SIZE");
	count = strtoul(argv[2], NULL, 10);
	size = strtoul(argv[3], NULL, 10);
	if (size < TWRITE_HEADER)
		tool_usage_error("a request has at least %d bytes", TWRITE_HEADER);
	trans = peer_open(argv[1]);
	request = peer_buffer(size, 0);
	request->size = size;
	put32(request->data, size);
	request->data[4] = TWRITE;
	put32(request->data + TWRITE_HEADER - 4, size - TWRITE_HEADER);
	peer_finalize();
	for (uint32_t tag = 0; tag < count && !err; tag++) {
		request->data[5] = (uint8_t)tag;
		request->data[6] = (uint8_t)(tag >> 8);
		err = msk_wait_send(trans, request);
	}
	peer_close();
	return err != 0;
}
