/* SPDX-License-Identifier: MIT */
/*
 * Closing. A send is complete once the socket has it, and closing a socket that has unread input
 * resets the connection and throws away all that is unsent. So the link lingers: it discards what
 * comes in until the peer has acknowledged everything, for as long as that makes progress.
 */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tcp.h"

#define LINGER_TICK (10 * MSEC)
#define DISCARD_SIZE (1 << 20)
/* Turns of reading for the messages that had arrived before a close from this side. */
#define LAST_READS 64

void tcp_terminate(struct tcp_link *link, enum fault fault, const uint8_t *header,
		   const uint8_t *read)
{
	if (!link->conn->broken && !link->terminate_size)
		link->terminate_size =
			(uint8_t)terminate_encode(link->terminate, fault, header, read);
}

/* conn. It goes through the spill, which is empty, like any frame that may not fit. */
static int spill_terminate(struct tcp_link *link)
{
	const struct segment seg = {
		.opcode = RDMAP_TERMINATE, .last = true, .msn = 1, .size = link->terminate_size
	};
	struct tcp_tx *tx = &link->tx;

	if (!tcp_spill_space(tx))
		return ENOMEM;
	tx->spill_tail = (uint32_t)frame_encode(tx->spill, &seg, link->terminate, link->crc);
	link->terminate_size = 0;
	return tcp_flush_spill(link);
}

/* conn. False once nothing more can be sent. */
static bool say_last_words(struct tcp_link *link)
{
	int err = link->tx.error ?: tcp_flush_spill(link);

	tcp_retire(link->conn);
	if (!err && link->terminate_size)
		err = spill_terminate(link);
	if (err)
		return err == EAGAIN;
	link->shut = true;
	return !shutdown(link->watch.fd, SHUT_WR);
}

/* False once the peer has closed too. */
static bool discard_input(int fd)
{
	/* With MSG_TRUNC, TCP needs no buffer; the sanitizers' recv() does not know that. */
	ssize_t got = syscall(SYS_recvfrom, fd, NULL, (size_t)DISCARD_SIZE, MSG_TRUNC, NULL, NULL);

	return got > 0 || (got < 0 && errno == EAGAIN);
}

/* A FIN would queue behind data that the peer does not take; a reset tells it now. */
static void reset_socket(int fd)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	(void)connect(fd, &nowhere, sizeof(nowhere));
}

/* conn. True while there is reason to wait. */
static bool keep_lingering(struct tcp_link *link)
{
	int fd = link->watch.fd;
	unsigned int unacknowledged;

	if (!link->conn->abandoned) {
		if ((!link->shut && !say_last_words(link)) || !discard_input(fd))
			return false;
		unacknowledged = tcp_unacknowledged(fd);
		if (link->shut && unacknowledged <= 1)
			return false;
		if (!progress_stalled(&link->linger, link->tx.bytes - unacknowledged,
				      conn_linger(link->conn)))
			return true;
		link->conn->abandoned = true;
	}
	reset_socket(fd);
	return false;
}

static void linger(struct tcp_link *link)
{
	struct conn *conn = link->conn;
	bool waiting;

	lock(&conn->lock);
	waiting = link->tx.busy || keep_lingering(link);
	if (!waiting)
		tcp_unwatch(link);
	unlock(&conn->lock);
	if (waiting) {
		timer_start(&conn->worker->loop, &link->timer, LINGER_TICK);
		return;
	}
	timer_stop(&link->timer);
	shutdown(link->watch.fd, SHUT_RDWR);
	close(link->watch.fd);
	link->watch.fd = -1;
	conn_link_closed(conn);
}

static void linger_tick(struct timer *timer)
{
	linger(container_of(timer, struct tcp_link, timer));
}

static void linger_ready(struct watch *watch, uint32_t events)
{
	linger(container_of(watch, struct tcp_link, watch));
}

static void stop_reading(struct tcp_link *link)
{
	struct conn *conn = link->conn;

	for (int i = 0; i < LAST_READS && tcp_read(link); i++)
		;
	link->rx.stopped = true;
	tcp_rx_drop_buffer(link);
	tcp_leave_poller(link);
	if (conn->shared && link->rx.receive)
		shared_return(conn, link->rx.receive);
}

void tcp_close(struct conn *conn)
{
	struct tcp_link *link = conn->link;

	stop_reading(link);
	lock(&conn->lock);
	link->closing = true;
	if (link->loop)
		tcp_watch(link, link->loop, EPOLLIN, linger_ready);
	unlock(&conn->lock);
	link->timer.expired = linger_tick;
	linger(link);
}

void tcp_release(struct conn *conn)
{
	struct tcp_link *link = conn->link;

	if (conn->pub.server > 0) {
		tcp_listener_free(conn->link);
		return;
	}
	if (link->handshake && conn->pub.server == MSK_SERVER_CHILD)
		tcp_refuse(link, conn->own_data, conn->own_data_size);
	if (link->poller)
		tcp_leave_poller(link);
	tcp_link_free(link);
}
