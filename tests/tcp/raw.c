/* SPDX-License-Identifier: MIT */
#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "raw.h"

int raw_next_mss;

static int new_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_ok(setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &raw_next_mss, sizeof(raw_next_mss)));
	raw_next_mss = 0;
	return fd;
}

static struct raw *raw_new(int fd)
{
	const struct timeval patience = { .tv_sec = 30 };
	struct raw *raw = scratch(sizeof(*raw));

	raw->fd = owned_descriptor(fd);
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)));
	assert_ok(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	return raw;
}

struct raw *raw_dial(const struct end *listener)
{
	struct raw *raw = raw_new(new_socket());

	assert_ok(connect(raw->fd, msk_get_src_addr(listener->t), sizeof(struct sockaddr_in)));
	return raw;
}

struct raw *raw_client(struct end *listener, const struct mpa_frame *request)
{
	struct raw *raw = raw_dial(listener);

	raw_send_mpa(raw, request);
	raw->end = accept_child(listener);
	assert_ok(msk_finalize_accept(raw->end->t));
	raw_read_mpa(raw, true);
	raw->crc = raw->peer.crc;
	return raw;
}

struct raw *raw_accept(void)
{
	int fd = owned_descriptor(new_socket());
	sockaddr_union_t addr = { .sa_in.sin_family = AF_INET };
	socklen_t size = sizeof(addr.sa_in);
	struct end where = { 0 }, *client;
	struct job *finalizing;
	struct raw *raw;

	inet_pton(AF_INET, test_address(), &addr.sa_in.sin_addr);
	assert_ok(bind(fd, &addr.sa, size) || listen(fd, 1) || getsockname(fd, &addr.sa, &size));
	snprintf(where.port, sizeof(where.port), "%u", ntohs(addr.sa_in.sin_port));
	client = dial(&where, NULL);
	finalizing = finalize_in_background(client);
	raw = raw_new(accept4(fd, NULL, NULL, SOCK_CLOEXEC));
	raw->end = client;
	raw->finalizing = finalizing;
	raw_read_mpa(raw, false);
	return raw;
}

struct raw *raw_server(const struct mpa_frame *reply)
{
	struct mpa_frame answer = *reply;
	struct raw *raw = raw_accept();

	answer.reply = true;
	raw_send_mpa(raw, &answer);
	raw->crc = reply->crc;
	return raw;
}

void raw_bytes(struct raw *raw, const void *bytes, size_t size)
{
	size_t step = raw->trickle ? 1 : size;

	for (size_t done = 0; done < size; done += step) {
		send(raw->fd, (const char *)bytes + done, step, MSG_NOSIGNAL);
		/* The library reads each byte by itself. */
		if (raw->trickle)
			await_rest();
	}
}

void raw_send_mpa(struct raw *raw, const struct mpa_frame *frame)
{
	uint8_t bytes[MPA_MAX_SIZE];

	raw_bytes(raw, bytes, mpa_encode(bytes, frame));
}

void raw_frame(struct raw *raw, struct segment seg, const void *payload)
{
	static uint8_t frame[65536 + MAX_HEADER_SIZE];

	raw_bytes(raw, frame, frame_encode(frame, &seg, payload, raw->crc));
}

void raw_message(struct raw *raw, const void *payload, uint32_t size)
{
	raw_frame(raw, (struct segment){ RDMAP_SEND, true, size, { ++raw->sends }, 0 }, payload);
}

void raw_read_request(struct raw *raw, msk_rloc_t source)
{
	const struct read_request read = { 7, 0, source.size, source.rkey, source.raddr };
	uint8_t bytes[READ_REQUEST_SIZE];

	read_request_encode(bytes, &read);
	raw_frame(raw,
		  (struct segment){ RDMAP_READ_REQUEST, true, sizeof(bytes), { ++raw->reads }, 0 },
		  bytes);
}

void raw_respond(struct raw *raw, const void *payload, uint32_t size)
{
	struct read_request read;

	read_request_decode(raw->payload, &read);
	raw_frame(raw,
		  (struct segment){
			  RDMAP_READ_RESPONSE, true, size, { read.sink_stag }, read.sink_offset },
		  payload);
}

static void read_all(struct raw *raw, uint8_t *bytes, size_t size)
{
	if (size)
		assert_int_equal(recv(raw->fd, bytes, size, MSG_WAITALL), size);
}

void raw_read_mpa(struct raw *raw, bool reply)
{
	size_t size;

	read_all(raw, raw->payload, MPA_HEADER_SIZE);
	size = mpa_frame_size(raw->payload, reply);
	assert_true(size >= MPA_HEADER_SIZE);
	read_all(raw, raw->payload + MPA_HEADER_SIZE, size - MPA_HEADER_SIZE);
	mpa_decode(raw->payload, &raw->peer);
}

struct segment raw_next(struct raw *raw)
{
	static uint8_t frame[65536 + MAX_HEADER_SIZE];
	uint8_t crc[CRC_SIZE];
	struct segment seg;
	size_t covered;

	read_all(raw, frame, MAX_HEADER_SIZE);
	assert_int_equal(segment_decode(frame, &seg), FAULT_NONE);
	covered = header_size(seg.opcode) + seg.size + padding_size(seg.size);
	read_all(raw, frame + MAX_HEADER_SIZE, covered + CRC_SIZE - MAX_HEADER_SIZE);
	put_crc(crc, crc32c_portable(0, frame, covered));
	if (raw->crc)
		assert_memory_equal(frame + covered, crc, CRC_SIZE);
	memcpy(raw->payload, frame + header_size(seg.opcode), seg.size);
	return seg;
}

enum fault raw_terminate_code(struct raw *raw)
{
	struct segment seg;

	do
		seg = raw_next(raw);
	while (seg.opcode != RDMAP_TERMINATE);
	return terminate_decode(raw->payload, seg.size);
}

bool raw_is_quiet(struct raw *raw)
{
	char byte;

	await_rest();
	return recv(raw->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}
