/* SPDX-License-Identifier: MIT */
/*
 * From the socket to frames, and their payload to its place. Small frames come many to a read,
 * through a staging buffer; a large payload is read straight to where it belongs.
 */
#include <sys/socket.h>

#include "tcp.h"

/* Reads in one turn, so that a flood cannot keep the worker from its other work. */
#define READ_BUDGET 16
/* From this size on, a system call costs less than a copy. */
#define DIRECT_SIZE 8192
/* Enough for a trailer and the next header, and little of a payload that would be copied twice. */
#define LOOK_AHEAD 256

static uint32_t staged(const struct tcp_rx *rx)
{
	return rx->tail - rx->head;
}

/* Buffers belong to the worker, so that an idle connection has none. */
static bool borrow_buffer(struct tcp_link *link)
{
	struct tcp_poller *poller = link->poller;
	struct tcp_rx *rx = &link->rx;

	if (rx->buffer)
		return true;
	rx->buffer =
		poller->spare_count ? poller->spares[--poller->spare_count] : malloc(STAGING_SIZE);
	if (!rx->buffer)
		return false;
	memcpy(rx->buffer, rx->carry, sizeof(rx->carry));
	return true;
}

void tcp_rx_drop_buffer(struct tcp_link *link)
{
	struct tcp_poller *poller = link->poller;

	if (link->rx.buffer && poller->spare_count < SPARE_BUFFERS)
		poller->spares[poller->spare_count++] = link->rx.buffer;
	else
		free(link->rx.buffer);
	link->rx.buffer = NULL;
}

static void move_staged(struct tcp_rx *rx, uint8_t *to)
{
	rx->tail = staged(rx);
	if (rx->tail)
		memmove(to, rx->buffer + rx->head, rx->tail);
	rx->head = 0;
}

static void return_buffer(struct tcp_link *link)
{
	if (staged(&link->rx) > sizeof(link->rx.carry))
		return;
	move_staged(&link->rx, link->rx.carry);
	tcp_rx_drop_buffer(link);
}

/* keys. Where the next @size bytes of the payload go. */
static int map_sink(struct tcp_link *link, uint32_t size, struct iovec *iov)
{
	struct tcp_rx *rx = &link->rx;

	if (likely(rx->sink))
		return keys_map(link->keys, rx->sink, rx->sink_offset, size, rx->sink_access, iov);
	*iov = (struct iovec){ rx->control + rx->sink_offset, size };
	return 1;
}

static void placed(struct tcp_rx *rx, uint32_t size)
{
	rx->sink_offset += size;
	rx->left -= size;
}

static bool take_header(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	enum fault fault;
	size_t size;

	memcpy(rx->header, rx->buffer + rx->head, MAX_HEADER_SIZE);
	fault = segment_decode(rx->header, &rx->seg);
	if (unlikely(fault != FAULT_NONE))
		return tcp_rx_fault(link, fault);
	if (!tcp_frame_begin(link))
		return false;
	size = header_size(rx->seg.opcode);
	if (link->crc)
		rx->crc = crc32c(0, rx->header, size);
	rx->head += (uint32_t)size;
	rx->left = rx->seg.size;
	rx->large = rx->left >= DIRECT_SIZE;
	rx->in_frame = true;
	return true;
}

static bool take_payload(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	uint32_t size = min(rx->left, staged(rx));
	struct iovec iov[QUEUE_MAX_SGE];
	int count = map_sink(link, size, iov);

	if (unlikely(count < 0))
		return tcp_sink_unreachable(link);
	if (link->crc)
		rx->crc = crc32c(rx->crc, rx->buffer + rx->head, size);
	for (int i = 0; i < count; i++) {
		memcpy(iov[i].iov_base, rx->buffer + rx->head, iov[i].iov_len);
		rx->head += (uint32_t)iov[i].iov_len;
	}
	placed(rx, size);
	return true;
}

static uint32_t trailer_size(const struct tcp_rx *rx)
{
	return (uint32_t)padding_size(rx->seg.size) + CRC_SIZE;
}

static bool take_trailer(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	const uint8_t *trailer = rx->buffer + rx->head;
	size_t padding = padding_size(rx->seg.size);
	uint8_t expected[CRC_SIZE];

	if (link->crc) {
		put_crc(expected, crc32c(rx->crc, trailer, padding));
		if (memcmp(expected, trailer + padding, CRC_SIZE) != 0)
			return tcp_rx_fault(link, FAULT_CRC);
	}
	rx->head += trailer_size(rx);
	rx->in_frame = false;
	return tcp_frame_end(link);
}

/* keys. Use up what is staged. True if it takes more bytes to go on. */
static bool take_staged(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	for (;;) {
		if (!rx->in_frame) {
			if (staged(rx) < MAX_HEADER_SIZE)
				return true;
			if (!take_header(link))
				return false;
		}
		if (rx->left && staged(rx) && !take_payload(link))
			return false;
		if (rx->left || staged(rx) < trailer_size(rx))
			return true;
		if (!take_trailer(link))
			return false;
	}
}

static void checksum_placed(struct tcp_rx *rx, const struct iovec *iov, size_t size)
{
	for (; size; iov++) {
		size_t length = min(size, iov->iov_len);

		rx->crc = crc32c(rx->crc, iov->iov_base, length);
		size -= length;
	}
}

/* keys. Nothing is staged. Read the rest of the payload in place, and a little of what follows. */
static ssize_t read_direct(struct tcp_link *link, size_t *asked)
{
	struct tcp_rx *rx = &link->rx;
	struct iovec iov[QUEUE_MAX_SGE + 1];
	struct msghdr msg = { .msg_iov = iov };
	int count = map_sink(link, rx->left, iov);
	uint32_t payload;
	ssize_t got;

	if (unlikely(count < 0)) {
		tcp_sink_unreachable(link);
		errno = EAGAIN;
		return -1;
	}
	iov[count] = (struct iovec){ rx->buffer, LOOK_AHEAD };
	msg.msg_iovlen = (size_t)count + 1;
	*asked = rx->left + LOOK_AHEAD;
	got = recvmsg(link->watch.fd, &msg, 0);
	if (got <= 0)
		return got;
	payload = min((uint32_t)got, rx->left);
	if (link->crc)
		checksum_placed(rx, iov, payload);
	placed(rx, payload);
	rx->tail = (uint32_t)got - payload;
	return got;
}

static ssize_t read_staged(struct tcp_link *link, size_t *asked)
{
	struct tcp_rx *rx = &link->rx;
	ssize_t got;

	*asked = rx->large ? rx->left + LOOK_AHEAD : STAGING_SIZE - rx->tail;
	got = recv(link->watch.fd, rx->buffer + rx->tail, *asked, 0);
	if (got > 0)
		rx->tail += (uint32_t)got;
	return got;
}

static COLD void stream_ended(struct tcp_link *link, int err)
{
	struct conn *conn = link->conn;

	/* A write may have been given the socket's error in our place. */
	lock(&conn->lock);
	err = err ?: link->tx.error;
	unlock(&conn->lock);
	link->peer_gone = true;
	if (err && err != ECONNRESET && err != EPIPE)
		tcp_rx_stop(link, err, strerror(err));
	else if (link->rx.in_frame || link->rx.receive)
		tcp_rx_stop(link, ECONNRESET, "the peer closed the connection in mid-message");
	else
		tcp_rx_stop(link, ECONNRESET, "the peer closed the connection");
}

static bool parse(struct tcp_link *link)
{
	bool hungry;

	keys_hold(link->keys);
	hungry = take_staged(link);
	keys_release(link->keys);
	return hungry;
}

/* One read. True if another is likely to find more, and there is use for it. */
static bool read_once(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	size_t asked;
	ssize_t got;

	move_staged(rx, rx->buffer);
	if (rx->left >= DIRECT_SIZE) {
		keys_hold(link->keys);
		got = read_direct(link, &asked);
		keys_release(link->keys);
	} else {
		got = read_staged(link, &asked);
	}
	if (got <= 0) {
		if (unlikely(!got || errno != EAGAIN))
			stream_ended(link, got ? errno : 0);
		return false;
	}
	rx->bytes += (uint64_t)got;
	return parse(link) && (size_t)got == asked;
}

bool tcp_read(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	uint64_t before = rx->bytes - staged(rx), read_before = rx->bytes;
	bool more = true;

	if (unlikely(rx->stopped))
		return false;
	if (unlikely(!borrow_buffer(link))) {
		tcp_rx_stop(link, ENOMEM, "out of memory");
		return false;
	}
	if (rx->stalled)
		more = parse(link);
	for (int i = 0; more && i < READ_BUDGET; i++)
		more = read_once(link);
	return_buffer(link);
	return rx->bytes != read_before || rx->bytes - staged(rx) != before;
}
