/* SPDX-License-Identifier: MIT */
/*
 * The floor for the tcp provider: a bare, busy-polled socket, with no framing.
 *
 * usage: floor server|client latency|stream SIZE ADDRESS PORT MILLISECONDS CONGESTION
 *
 * CONGESTION is the name of a congestion control, or "default".
 * The client prints what rperf --json would, as far as it applies.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/message.h"
#include "common/parse.h"
#include "common/histogram.h"

static uint8_t *buffer;
static size_t size;

static int check(int result, const char *what)
{
	if (result < 0)
		exit(tool_perror(errno, "%s", what));
	return result;
}

static int open_socket(bool server, const char *address, uint16_t port, const char *congestion)
{
	struct sockaddr_in addr = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = check(socket(AF_INET, SOCK_STREAM, 0), "socket"), on = 1;

	if (!inet_pton(AF_INET, address, &addr.sin_addr))
		tool_usage_error("'%s' is no IPv4 address", address);
	if (server) {
		check(bind(fd, (struct sockaddr *)&addr, sizeof(addr)), "bind");
		check(listen(fd, 1), "listen");
		fd = check(accept(fd, NULL, NULL), "accept");
	} else {
		check(connect(fd, (struct sockaddr *)&addr, sizeof(addr)), "connect");
	}
	check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "setsockopt");
	if (strcmp(congestion, "default") != 0)
		check(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion, strlen(congestion)),
		      congestion);
	return fd;
}

/* False at the end of the stream. */
static bool transfer(int fd, bool out)
{
	for (size_t done = 0; done < size;) {
		ssize_t moved = out ? send(fd, buffer + done, size - done, MSG_DONTWAIT)
				    : recv(fd, buffer + done, size - done, MSG_DONTWAIT);

		if (moved > 0)
			done += (size_t)moved;
		else if (!moved)
			return false;
		else if (errno != EAGAIN)
			check(-1, out ? "send" : "recv");
	}
	return true;
}

static uint64_t run(int fd, struct histogram *times, double seconds)
{
	double now = tool_now(), until = now + seconds;
	uint64_t count = 0;

	for (; now < until; count++) {
		double started = now;

		transfer(fd, true);
		if (times && !transfer(fd, false))
			exit(tool_error(ECONNRESET, "the server has gone"));
		now = tool_now();
		if (times)
			histogram_add(times, (uint64_t)((now - started) * 1e9));
	}
	return count;
}

static void measure(int fd, bool latency, double seconds)
{
	static struct histogram warm_up, times;
	double start, rate;

	run(fd, latency ? &warm_up : NULL, seconds / 10);
	start = tool_now();
	rate = (double)run(fd, latency ? &times : NULL, seconds);
	/* The server closes once it has read everything. */
	shutdown(fd, SHUT_WR);
	transfer(fd, false);
	rate /= tool_now() - start;
	printf("{\"per_second\": %.1f, \"bytes_per_second\": %.0f, \"p50_us\": %.3f}\n", rate,
	       rate * (double)size, histogram_quantile(&times, 0.5) / 2000);
}

int main(int argc, char **argv)
{
	bool server, latency;
	int fd;

	tool_init("floor");
	if (argc != 8)
		tool_usage_error("it takes seven arguments; see its source");
	server = !strcmp(argv[1], "server");
	latency = !strcmp(argv[2], "latency");
	size = tool_parse_size("the size", argv[3], 1, 1 << 30);
	buffer = aligned_alloc(4096, (size + 4095) & ~(size_t)4095);
	if (!buffer)
		return tool_perror(ENOMEM, "the buffer");
	memset(buffer, 1, size);
	fd = open_socket(server, argv[4],
			 (uint16_t)tool_parse_number("the port", argv[5], 1, 65535), argv[7]);
	if (!server)
		measure(fd, latency,
			(double)tool_parse_number("the time", argv[6], 1, 60000) / 1000);
	while (server && transfer(fd, false))
		if (latency)
			transfer(fd, true);
	return 0;
}
