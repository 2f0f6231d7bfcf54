/* SPDX-License-Identifier: MIT */
/*
 * A TCP client or server on 127.0.0.1 that follows a script on each connection, for the tests of
 * rcat's forwarding. It exits with 1 as soon as anything else happens than the script says.
 *
 * usage: tcp-peer PORT COUNT STEP...
 * With PORT 0 it picks a port and accepts COUNT connections; otherwise it makes COUNT at once.
 *   send=N, expect=N   write or read N bytes of a pattern; each connection has a pattern of its own
 *   echo               send back what comes, until its end
 *   flood              write until the other end takes no more, which must be well before 256 MiB
 *   catch-up           read back all that has been written
 *   shut, eof          end the output; expect the end of the input
 *   reset, broken      reset the connection; read until the other end has reset it
 *   meet               wait until all connections have come this far
 *   hold               print "holding", and wait for the end of standard input
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define FLOOD_LIMIT (256 << 20)
/* A flood that ends too early makes a test weaker, but cannot make it fail. */
#define FLOOD_STALL_MS 300

struct connection {
	pthread_t thread;
	int number, fd;
	size_t sent, received;
	char buffer[16384];
};

static char **script;
static pthread_barrier_t meeting;

static char pattern(const struct connection *c, size_t position)
{
	return (char)(position % 251 + (c->number >> position % 2 * 8));
}

static bool send_some(struct connection *c, size_t size, int flags)
{
	ssize_t count;

	size = MIN(size, sizeof(c->buffer));
	for (size_t i = 0; i < size; i++)
		c->buffer[i] = pattern(c, c->sent + i);
	count = send(c->fd, c->buffer, size, flags);
	c->sent += MAX(count, 0);
	return count > 0;
}

static bool send_up_to(struct connection *c, size_t total)
{
	while (c->sent < total)
		if (!send_some(c, total - c->sent, 0))
			return false;
	return true;
}

static bool expect_up_to(struct connection *c, size_t total)
{
	while (c->received < total) {
		ssize_t count = read(c->fd, c->buffer, MIN(total - c->received, sizeof(c->buffer)));

		if (count <= 0)
			return false;
		for (ssize_t i = 0; i < count; i++)
			if (c->buffer[i] != pattern(c, c->received++))
				return false;
	}
	return true;
}

/* Read until the end or a failure, and return the result of the last call. */
static ssize_t read_all(struct connection *c, bool echo)
{
	ssize_t count;

	while ((count = read(c->fd, c->buffer, sizeof(c->buffer))) > 0)
		for (ssize_t done = 0, part; echo && done < count; done += part) {
			part = write(c->fd, c->buffer + done, count - done);
			if (part < 0)
				return part;
		}
	return count;
}

static bool flood(struct connection *c)
{
	struct pollfd output = { c->fd, POLLOUT, 0 };

	while (c->sent < FLOOD_LIMIT && poll(&output, 1, FLOOD_STALL_MS) > 0)
		if (!send_some(c, sizeof(c->buffer), MSG_DONTWAIT) && errno != EAGAIN)
			return false;
	return c->sent < FLOOD_LIMIT;
}

static bool take_step(struct connection *c, const char *step)
{
	static const struct linger at_once = { .l_onoff = 1 };
	const char *value = strchr(step, '=');
	size_t size = value ? strtoul(value + 1, NULL, 10) : 0;

	errno = 0;
	if (!strncmp(step, "send=", 5))
		return send_up_to(c, c->sent + size);
	if (!strncmp(step, "expect=", 7))
		return expect_up_to(c, c->received + size);
	if (!strcmp(step, "echo"))
		return read_all(c, true) == 0 || errno == ECONNRESET || errno == EPIPE;
	if (!strcmp(step, "flood"))
		return flood(c);
	if (!strcmp(step, "catch-up"))
		return expect_up_to(c, c->sent);
	if (!strcmp(step, "shut"))
		return !shutdown(c->fd, SHUT_WR);
	if (!strcmp(step, "eof"))
		return read(c->fd, c->buffer, 1) == 0;
	if (!strcmp(step, "reset"))
		return !setsockopt(c->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	if (!strcmp(step, "broken"))
		return read_all(c, false) < 0 && errno == ECONNRESET;
	if (!strcmp(step, "meet"))
		return pthread_barrier_wait(&meeting) != EINVAL;
	return !strcmp(step, "hold") && fputs("holding\n", stderr) >= 0 &&
	       read(STDIN_FILENO, c->buffer, 1) == 0;
}

static void *follow_script(void *arg)
{
	struct connection *c = arg;

	for (char **step = script; *step; step++)
		if (!take_step(c, *step))
			err(1, "connection %d failed at '%s', having sent %zu and checked %zu",
			    c->number, *step, c->sent, c->received);
	close(c->fd);
	return NULL;
}

static int start_listening(struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(*address);

	if (fd < 0 || bind(fd, (struct sockaddr *)address, size) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, (struct sockaddr *)address, &size))
		err(1, "cannot listen");
	warnx("listening on 127.0.0.1:%d (TCP)", ntohs(address->sin_port));
	return fd;
}

/* A reset may come so soon that connect() reports it, in place of the first read. */
static int call(const struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || !connect(fd, (const struct sockaddr *)address, sizeof(*address)))
		return fd;
	if (errno == ECONNRESET && !strcmp(script[0], "broken"))
		exit(0);
	err(1, "cannot connect");
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	static struct connection *all;
	int count, listener;

	if (argc < 4)
		errx(2, "usage: tcp-peer PORT COUNT STEP...");
	signal(SIGPIPE, SIG_IGN);
	address.sin_port = htons(strtol(argv[1], NULL, 10));
	count = (int)strtol(argv[2], NULL, 10);
	script = argv + 3;
	listener = address.sin_port ? -1 : start_listening(&address);
	all = calloc(count, sizeof(*all));
	if (!all || pthread_barrier_init(&meeting, NULL, count))
		errx(1, "cannot prepare %d connections", count);
	for (int i = 0; i < count; i++) {
		all[i].number = i;
		all[i].fd = listener < 0 ? call(&address) : accept(listener, NULL, NULL);
		if (all[i].fd < 0 || pthread_create(&all[i].thread, NULL, follow_script, &all[i]))
			err(1, "cannot start connection %d", i);
	}
	for (int i = 0; i < count; i++)
		pthread_join(all[i].thread, NULL);
	return 0;
}
