/* SPDX-License-Identifier: MIT */
/*
 * A libFuzzer target for shared memory. Each input is what one client does to it, as a list of
 * steps: it adds honest records of any bytes, and scribbles on the headers and the counters.
 */
#include <stdlib.h>
#include <unistd.h>

#include "server.h"
#include "shm/mailbox.h"
#include "soft/soft.h"

enum step {
	ADD_BYTES,
	ADD_SEND,
	ADD_READ,
	SCRIBBLE_ON_CONTROL,
	SCRIBBLE_ON_HEADER,
	SCRIBBLE_ON_BLOCK,
	TAKE_ALL,
	LET_IT_RUN,
	STEPS
};

/* A step is its kind, a number of two bytes, a size, and that many bytes. */
#define STEP_SIZE 4

struct client {
	int fd;
	struct ring *ring;
	uint32_t sends, reads;
};

static void open_ring(struct client *client)
{
	static const char request[] = "MPA ID Req Frame\x1c\2\0\4\x80\x80\x80\x80";
	const struct segment taken = { RDMAP_WRITE, true, 0, { 1 }, SHORTCUT_TAKEN };
	socklen_t size = sizeof(sockaddr_union_t);
	sockaddr_union_t own, server;
	uint8_t bytes[MPA_MAX_SIZE];
	struct mpa_frame reply;
	int box, memory;

	if (getsockname(client->fd, &own.sa, &size) || getpeername(client->fd, &server.sa, &size) ||
	    mailbox_open(&own, &server, &box))
		abort();
	server_say(client->fd, request, sizeof(request) - 1);
	while (recv(client->fd, bytes, sizeof(bytes), MSG_DONTWAIT) <= 0)
		server_run();
	mpa_decode(bytes, &reply);
	if (!reply.ticket || mailbox_take(box, (const struct ticket *)reply.ticket, &memory) ||
	    ring_new(memory, SIDE_CLIENT, client->fd, &client->ring))
		abort();
	close(memory);
	close(box);
	server_say(client->fd, bytes, frame_encode(bytes, &taken, NULL, false));
}

static void add_frame(struct client *client, struct segment seg, const void *payload)
{
	static uint8_t frame[MAX_FRAME_SIZE];

	carrier_write(&client->ring->carrier, frame, frame_encode(frame, &seg, payload, false));
}

/* The first two keys are the server's regions, and long answers fill its ring. */
static void add_reads(struct client *client, unsigned int count)
{
	const struct read_request read = { 1, 0, 65536, 0x02020202, 0x200000030000 };
	uint8_t bytes[READ_REQUEST_SIZE];

	read_request_encode(bytes, &read);
	while (count--)
		add_frame(client,
			  (struct segment){
				  RDMAP_READ_REQUEST, true, sizeof(bytes), { ++client->reads }, 0 },
			  bytes);
}

static void take_step(struct client *client, enum step step, unsigned int number,
		      const uint8_t *bytes, uint32_t size)
{
	struct ring *ring = client->ring;

	if (step == ADD_BYTES && size)
		carrier_write(&ring->carrier, bytes, size);
	else if (step == ADD_SEND)
		add_frame(client,
			  (struct segment){ RDMAP_SEND, true, size, { ++client->sends }, 0 },
			  bytes);
	else if (step == ADD_READ)
		add_reads(client, number % 80);
	else if (step == SCRIBBLE_ON_CONTROL)
		memcpy(ring->shared->middle + number % sizeof(ring->shared->control), bytes, size);
	else if (step == SCRIBBLE_ON_HEADER)
		memcpy(ring->out.at.header, bytes, min(size, RECORD_ALIGNMENT));
	else if (step == SCRIBBLE_ON_BLOCK)
		memcpy(shared_block(ring->shared, SIDE_CLIENT, number % RING_BLOCKS), bytes, size);
	else if (step == TAKE_ALL)
		ring_discard(ring);
	else
		server_say(client->fd, "", 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct client client = { server_dial(size & 1), NULL, 0, 0 };

	open_ring(&client);
	for (size_t at = 0; at + STEP_SIZE <= size;) {
		const uint8_t *step = data + at;
		uint32_t length = (uint32_t)min(step[3], size - at - STEP_SIZE);

		take_step(&client, step[0] % STEPS, get16(step + 1), step + STEP_SIZE, length);
		at += STEP_SIZE + length;
	}
	server_hang_up(client.fd);
	ring_free(&client.ring);
	return 0;
}
