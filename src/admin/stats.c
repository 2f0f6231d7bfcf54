/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/acceptor.h"
#include "stats.h"

/* A socket's path is the prefix, the process id and a serial number. */
#define LONGEST_SUFFIX "4194304.4294967295"
#define BIND_TRIES 1000

struct stats_socket {
	struct acceptor acceptor;
	struct conn *conn;
	struct sockaddr_un addr;
};

int stats_check_prefix(const struct msk_trans_attr *attr, const char **why)
{
	size_t room = sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof(LONGEST_SUFFIX);

	*why = "stats_prefix is too long for a socket's path";
	return attr->stats_prefix && strlen(attr->stats_prefix) > room ? ENAMETOOLONG : 0;
}

static void stats_serve(struct acceptor *acceptor, int fd)
{
	struct conn *conn = container_of(acceptor, struct stats_socket, acceptor)->conn;
	char peer[ADDRESS_TEXT_SIZE], text[512];
	struct msk_counters all;
	struct msk_stats s;
	int size;

	msk_get_counters(&conn->pub, &all, sizeof(all));
	s = all.stats;
	size = snprintf(text, sizeof(text),
			"peer %s\n"
			"rx_bytes %" PRIu64 "\nrx_pkt %" PRIu64 "\nrx_err %" PRIu64 "\n"
			"tx_bytes %" PRIu64 "\ntx_pkt %" PRIu64 "\ntx_err %" PRIu64 "\n"
			"nsec_callback %" PRIu64 "\nnsec_compevent %" PRIu64 "\n"
			"sq_stalls %" PRIu64 "\nrq_stalls %" PRIu64 "\nrq_fewest %" PRIu64 "\n"
			"fallbacks %" PRIu64 "\n",
			address_text(&conn->link.dst, peer), s.rx_bytes, s.rx_pkt, s.rx_err,
			s.tx_bytes, s.tx_pkt, s.tx_err, s.nsec_callback, s.nsec_compevent,
			all.sq_stalls, all.rq_stalls, all.rq_fewest, all.fallbacks);
	/* The text fits in a new socket's buffer, so this fails only if the reader has left. */
	send(fd, text, (size_t)size, MSG_NOSIGNAL);
	shutdown(fd, SHUT_WR);
	close(fd);
}

/* An earlier process with the same id may have left a socket. It is skipped, never removed. */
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

int stats_open(struct conn *conn, struct stats_socket **out)
{
	struct stats_socket *stats;
	int fd, err;

	if (!conn->stats_prefix)
		return 0;
	stats = calloc(1, sizeof(*stats));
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
	*out = stats;
	link_log(&conn->link, MSK_DEBUG_SETUP, "counters are at %s", stats->addr.sun_path);
	return 0;

err_unlink:
	unlink(stats->addr.sun_path);
err_close:
	close(fd);
err_free:
	free(stats);
	return link_blame(&conn->link, "making the stats socket", err);
}

void stats_close(struct stats_socket *stats)
{
	if (!stats)
		return;
	acceptor_stop(&stats->acceptor);
	unlink(stats->addr.sun_path);
	free(stats);
}
