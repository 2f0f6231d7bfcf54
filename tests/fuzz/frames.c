/* SPDX-License-Identifier: MIT */
/*
 * A libFuzzer target for all that the tcp provider reads: each input is what one client says to a
 * real listener, which runs without threads. Its first byte chooses the scene.
 */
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

/* The fuzzer can find keys and addresses only if they are the same in every run. */
#define ARENA ((uint8_t *)0x200000000000)
#define PAGE ((size_t)65536)
#define BUFFERS 6

enum {
	SKIP_HANDSHAKE = 1,
	ASK_THINGS = 2,
	SPLIT = 4
};

static msk_trans_t *listener, *child;
static msk_loop_t *loop;
static struct ibv_mr *writable, *readable;
static msk_data_t buffers[BUFFERS];
static int scene, open_posts;
static bool ended;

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
	if (err || !(scene & ASK_THINGS))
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
static int dial(void)
{
	static uint16_t count;
	struct sockaddr_in from = { .sin_family = AF_INET,
				    .sin_addr = { htonl(0x7f010000 + count++) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	/* libFuzzer's timer interrupts calls. */
	if (setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&from, sizeof(from)) ||
	    TEMP_FAILURE_RETRY(connect(fd, msk_get_src_addr(listener), sizeof(from))))
		abort();
	return fd;
}

static void run_what_is_ready(void)
{
	while (poll(&(struct pollfd){ msk_loop_fd(loop), POLLIN, 0 }, 1, 0) == 1)
		msk_loop_run(loop);
}

static void say(int fd, const void *bytes, size_t size)
{
	send(fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
	run_what_is_ready();
}

/* The library must hang up, and end the connection, before libFuzzer's time limit. */
static void await_end(int fd)
{
	struct pollfd fds[] = { { msk_loop_fd(loop), POLLIN, 0 }, { fd, POLLIN, 0 } };

	shutdown(fd, SHUT_WR);
	while (fds[1].fd >= 0 || (child && !ended)) {
		poll(fds, 2, -1);
		msk_loop_run(loop);
		if (fds[1].revents && recv(fd, NULL, 1 << 20, MSG_TRUNC) <= 0)
			fds[1].fd = -1;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char handshake[] = "MPA ID Req Frame\x10\2\0\4\0\4\0\4";
	size_t step;
	int fd;

	if (!listener)
		set_up();
	if (!size--)
		return 0;
	scene = *data++;
	step = scene & SPLIT ? 1 + (size_t)(scene >> 3) + size / 16 : size;
	ended = false;
	fd = dial();
	if (scene & SKIP_HANDSHAKE)
		say(fd, handshake, sizeof(handshake) - 1);
	for (size_t at = 0; at < size; at += step)
		say(fd, data + at, step < size - at ? step : size - at);
	await_end(fd);
	close(fd);
	msk_destroy_trans(&child);
	run_what_is_ready();
	return 0;
}
