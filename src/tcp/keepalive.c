/* SPDX-License-Identifier: MIT */
/*
 * The two kernels send and answer the probes, so a busy program at either end makes no difference.
 * TCP_USER_TIMEOUT would not do, because it also ends a connection whose peer is slow to read.
 */
#include <linux/tcp.h>

#include "tcp.h"

/* This option, new in Linux 6.15, keeps probes of a closed window from slowing to two minutes. */
#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44
#endif
#define MOST_SECONDS 120
#define MOST_PROBES 127

void tcp_keepalive_start(struct tcp_socket *sock, int period_ms)
{
	int seconds = max(period_ms / 4000, 1), fd = sock->watch.fd;

	tcp_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
	tcp_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
	tcp_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, MOST_PROBES);
	tcp_set_option(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, min(seconds, MOST_SECONDS) * 1000);
	tcp_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

enum probe_result tcp_probe(struct tcp_socket *sock, unsigned int *silent_ms)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	/*
	 * An emulator may give only the first few fields, and those cannot show a peer to be dead.
	 */
	if (getsockopt(sock->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &size) ||
	    size <= offsetof(struct tcp_info, tcpi_segs_in))
		return PROBE_HEARD;
	*silent_ms = min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv);
	if (info.tcpi_segs_in != sock->segments_at_probe) {
		sock->segments_at_probe = info.tcpi_segs_in;
		return PROBE_HEARD;
	}
	return info.tcpi_probes || info.tcpi_unacked ? PROBE_UNANSWERED : PROBE_IDLE;
}
