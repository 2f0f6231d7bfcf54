/* SPDX-License-Identifier: MIT */
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>
#include <vahana.h>

#include "server.h"

/* The fuzzer can find keys and addresses only if they are the same in every run. */
#define ARENA ((uint8_t *)0x200000000000)
#define PAGE ((size_t)65536)
#define BUFFERS 6

static msk_trans_t *listener, *child;
static msk_loop_t *loop;
static struct ibv_mr *writable, *readable;
static msk_data_t buffers[BUFFERS];
static int open_posts;
static bool asks, ended;

ssize_t getrandom(void *buffer, size_t length, unsigned int flags)
{
	static uint8_t count;

	memset(buffer, ++count, length);
	return (ssize_t)length;
}

static void on_done(msk_trans_t *t, msk_data_t *data, void *arg)
{
	assert(open_posts-- > 0 && !ended && data->size <= data->max_size);
}

static void on_message(msk_trans_t *t, msk_data_t *data, void *arg)
{
	on_done(t, data, arg);
	open_posts += !msk_post_recv(t, data, on_message, on_done, NULL);
}

static void on_disconnect(msk_trans_t *t)
{
	assert(!open_posts && !ended);
	ended = true;
}

static void on_accepted(msk_trans_t *t, int err, void *arg)
{
	msk_rloc_t rloc = { 8, 8, PAGE };

	if (err)
		on_disconnect(t);
	if (err || !asks)
		return;
	open_posts += !msk_post_read(t, &buffers[2], &rloc, on_done, on_done, NULL);
	open_posts += !msk_post_fetch_add(t, &buffers[3], &rloc, 1, on_done, on_done, NULL);
	open_posts += !msk_post_flush(t, &buffers[4], &rloc, on_done, on_done, NULL);
	open_posts += !msk_post_send(t, &buffers[5], on_done, on_done, NULL);
}

static void on_request(msk_trans_t *t, msk_trans_t *request, void *arg)
{
	child = request;
	for (int i = 0; i < BUFFERS; i++)
		buffers[i] = (msk_data_t){
			.max_size = i ? 64 : PAGE, .size = 8, .data = writable->addr, .mr = writable
		};
	for (int i = 0; i < 2; i++)
		open_posts += !msk_post_recv(child, &buffers[i], on_message, on_done, NULL);
	if (msk_start_finalize(child, on_accepted, NULL))
		abort();
}

/* Between pages that cannot be touched, so that one byte too many is a crash. */
static struct ibv_mr *region(size_t page, int protection, int access)
{
	void *memory = ARENA + page * PAGE;

	if (mprotect(memory, PAGE, protection))
		abort();
	return msk_reg_mr(listener, memory, PAGE, access);
}

static void set_up(void)
{
	msk_trans_attr_t attr = {
		.server = 4, .node = "127.0.0.1", .port = "0", .disconnect_callback = on_disconnect
	};

	if (msk_init(&listener, &attr) ||
	    msk_set_option(listener, MSK_OPT_PROVIDER, MSK_PROVIDER_TCP) ||
	    !(loop = msk_loop_new(listener)) ||
	    msk_set_request_callback(listener, on_request, NULL) || msk_bind_server(listener) ||
	    mmap(ARENA, 5 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != ARENA)
		abort();
	writable = region(1, PROT_READ | PROT_WRITE,
			  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
				  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC);
	readable = region(3, PROT_READ, IBV_ACCESS_REMOTE_READ);
	assert(writable && readable);
}

/* Each from another loopback address, or TIME_WAIT would soon hold all the ports. */
int server_dial(bool asks_things)
{
	static uint16_t count;
	struct sockaddr_in from = { .sin_family = AF_INET,
				    .sin_addr = { htonl(0x7f010000 + count++) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (!listener)
		set_up();
	asks = asks_things;
	ended = false;
	/* libFuzzer's timer interrupts calls. */
	if (setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&from, sizeof(from)) ||
	    TEMP_FAILURE_RETRY(connect(fd, msk_get_src_addr(listener), sizeof(from))))
		abort();
	return fd;
}

void server_run(void)
{
	while (poll(&(struct pollfd){ msk_loop_fd(loop), POLLIN, 0 }, 1, 0) == 1)
		msk_loop_run(loop);
}

void server_say(int fd, const void *bytes, size_t size)
{
	send(fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
	server_run();
}

/* The library must hang up, and end the connection, before libFuzzer's time limit. */
void server_hang_up(int fd)
{
	struct pollfd fds[] = { { msk_loop_fd(loop), POLLIN, 0 }, { fd, POLLIN, 0 } };

	shutdown(fd, SHUT_WR);
	while (fds[1].fd >= 0 || (child && !ended)) {
		poll(fds, 2, -1);
		msk_loop_run(loop);
		if (fds[1].revents && recv(fd, NULL, 1 << 20, MSG_TRUNC) <= 0)
			fds[1].fd = -1;
	}
	close(fd);
	msk_destroy_trans(&child);
	server_run();
}
