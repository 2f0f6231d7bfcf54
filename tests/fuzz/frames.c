/* SPDX-License-Identifier: MIT */
/*
 * A libFuzzer target for all that the tcp provider reads from a socket: each input is what one
 * client says. Its first byte chooses the scene.
 */
#include <stdint.h>

#include "server.h"

enum {
	SKIP_HANDSHAKE = 1,
	ASK_THINGS = 2,
	SPLIT = 4
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char handshake[] = "MPA ID Req Frame\x10\2\0\4\0\4\0\4";
	int scene, fd;
	size_t step;

	if (!size--)
		return 0;
	scene = *data++;
	step = scene & SPLIT ? 1 + (size_t)(scene >> 3) + size / 16 : size;
	fd = server_dial(scene & ASK_THINGS);
	if (scene & SKIP_HANDSHAKE)
		server_say(fd, handshake, sizeof(handshake) - 1);
	for (size_t at = 0; at < size; at += step)
		server_say(fd, data + at, step < size - at ? step : size - at);
	server_hang_up(fd);
	return 0;
}
