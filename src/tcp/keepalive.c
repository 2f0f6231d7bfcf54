/* SPDX-License-Identifier: MIT */
/*
 * Keepalive. The kernels do the asking and the answering, so a busy program at either end makes no
 * difference. TCP_USER_TIMEOUT would not do: it also ends a connection whose peer is slow to read.
 */
#include <linux/tcp.h>

#include "tcp.h"

/* Since Linux 6.15. It keeps the probes of a closed window from backing off to two minutes. */
#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44
#endif
#define MOST_SECONDS 120
#define MOST_PROBES 127

void tcp_keepalive_start(struct tcp_link *link)
{
	int seconds = max(link->conn->options.keepalive_ms / 4000, 1), fd = link->watch.fd;

	tcp_set_flag(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
	tcp_set_flag(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
	tcp_set_flag(fd, IPPROTO_TCP, TCP_KEEPCNT, MOST_PROBES);
	tcp_set_flag(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, min(seconds, MOST_SECONDS) * 1000);
	tcp_set_flag(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

enum pulse tcp_pulse(struct conn *conn)
{
	struct tcp_link *link = conn->link;
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	/* What a departed peer has left behind is still delivered, under a limit of its own. */
	if (link->peer_gone || getsockopt(link->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &size))
		return PULSE_HEARD;
	if (info.tcpi_segs_in != link->segments_at_pulse) {
		link->segments_at_pulse = info.tcpi_segs_in;
		return PULSE_HEARD;
	}
	return info.tcpi_probes || info.tcpi_unacked ? PULSE_UNANSWERED : PULSE_QUIET;
}
