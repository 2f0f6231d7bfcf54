/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "acceptor.h"
#include "conn.h"
#include "engine.h"
#include "shared.h"
#include "stats.h"

/* The suffix is the process id and a serial number. */
#define LONGEST_SUFFIX "4194304.4294967295"
#define BIND_TRIES 1000

struct stats_socket {
	struct acceptor acceptor;
	struct conn *conn;
	struct sockaddr_un addr;
};

static struct msk_counters snapshot(struct conn *conn)
{
	struct shared *shared = conn->shared;
	const struct queue *rq = shared ? &shared->queue : &conn->rq;
	struct msk_counters counters;

	lock(&conn->lock);
	if (shared)
		lock(&shared->lock);
	counters =
		(struct msk_counters){ conn->pub.stats, conn->sq.stalls, rq->stalls, rq->fewest };
	if (shared)
		unlock(&shared->lock);
	unlock(&conn->lock);
	return counters;
}

PUBLIC int msk_get_counters(msk_trans_t *trans, struct msk_counters *counters, size_t size)
{
	struct msk_counters now;

	if (!trans || !counters)
		return EINVAL;
	now = snapshot(conn_of(trans));
	memset(counters, 0, size);
	memcpy(counters, &now, min(size, sizeof(now)));
	return 0;
}

bool stats_prefix_fits(const char *prefix)
{
	return strlen(prefix) + sizeof(LONGEST_SUFFIX) <=
	       sizeof((struct sockaddr_un){ 0 }.sun_path);
}

static void stats_serve(struct acceptor *acceptor, int fd)
{
	struct conn *conn = container_of(acceptor, struct stats_socket, acceptor)->conn;
	char peer[ADDRESS_TEXT_SIZE], text[512];
	struct msk_counters all = snapshot(conn);
	struct msk_stats s = all.stats;
	int size;

	size = snprintf(text, sizeof(text),
			"peer %s\n"
			"rx_bytes %" PRIu64 "\nrx_pkt %" PRIu64 "\nrx_err %" PRIu64 "\n"
			"tx_bytes %" PRIu64 "\ntx_pkt %" PRIu64 "\ntx_err %" PRIu64 "\n"
			"nsec_callback %" PRIu64 "\nnsec_compevent %" PRIu64 "\n"
			"sq_stalls %" PRIu64 "\nrq_stalls %" PRIu64 "\nrq_fewest %" PRIu64 "\n",
			address_text(&conn->dst, peer), s.rx_bytes, s.rx_pkt, s.rx_err, s.tx_bytes,
			s.tx_pkt, s.tx_err, s.nsec_callback, s.nsec_compevent, all.sq_stalls,
			all.rq_stalls, all.rq_fewest);
	/* It fits a new socket's buffer, and a reader that has left is its own affair. */
	send(fd, text, (size_t)size, MSG_NOSIGNAL);
	shutdown(fd, SHUT_WR);
	close(fd);
}

/* A name may be taken, by an earlier process with our id; it is not ours to remove. */
static int bind_unique(int fd, struct sockaddr_un *addr, const char *prefix)
{
	static atomic_uint serial;
	int err = EADDRINUSE;

	/* The file takes its mode from the socket, so it is never open to others. */
	if (fchmod(fd, 0600))
		return last_error();
	addr->sun_family = AF_UNIX;
	for (int i = 0; i < BIND_TRIES && err == EADDRINUSE; i++) {
		snprintf(addr->sun_path, sizeof(addr->sun_path), "%s%d.%u", prefix, getpid(),
			 serial++);
		err = bind(fd, (struct sockaddr *)addr, sizeof(*addr)) ? last_error() : 0;
	}
	return err;
}

int stats_open(struct conn *conn)
{
	struct stats_socket *stats = calloc(1, sizeof(*stats));
	int fd, err;

	if (!stats)
		return ENOMEM;
	stats->conn = conn;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0) {
		err = last_error();
		goto err_free;
	}
	err = bind_unique(fd, &stats->addr, conn->stats_prefix);
	if (err)
		goto err_close;
	err = acceptor_start(&stats->acceptor, &conn->engine->cm, fd, stats_serve);
	if (err)
		goto err_unlink;
	conn->stats_socket = stats;
	conn_log(conn, MSK_DEBUG_SETUP, "counters are at %s", stats->addr.sun_path);
	return 0;

err_unlink:
	unlink(stats->addr.sun_path);
err_close:
	close(fd);
err_free:
	free(stats);
	return conn_blame(conn, "making the stats socket", err);
}

void stats_close(struct conn *conn)
{
	struct stats_socket *stats = conn->stats_socket;

	if (!stats)
		return;
	acceptor_stop(&stats->acceptor);
	unlink(stats->addr.sun_path);
	free(stats);
}
