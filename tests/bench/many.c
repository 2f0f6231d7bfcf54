/* SPDX-License-Identifier: MIT */
/*
 * What many connections of one domain cost the process that holds them, in CPU time.
 *
 * usage: many server|client idle|stalled|echoing COUNT PORT MILLISECONDS
 *
 * Stalled connections have a full send queue that the server does not serve. Echoing ones bounce a
 * message to and fro. The client prints its share of a CPU over MILLISECONDS, and then the time
 * that it takes to register and deregister a region that no connection uses.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/clock.h"
#include "support/peer.h"

#define DEPTH 50
#define REGISTRATIONS 20000

static char *port;
static bool stalled, echoing;
static msk_trans_t *first;
static uint8_t bytes[64];
static struct ibv_mr *region;

static void leave(msk_trans_t *trans)
{
	_exit(0);
}

static void fail(msk_trans_t *trans)
{
	_exit(tool_error(ECONNRESET, "a connection ended during the measurement"));
}

static msk_data_t *new_message(msk_trans_t *trans)
{
	msk_data_t *data = malloc(sizeof(*data));

	peer_check(data ? 0 : ENOMEM, "a descriptor");
	if (!region)
		peer_check(
			tool_register(trans, bytes, sizeof(bytes), IBV_ACCESS_LOCAL_WRITE, &region),
			"the region");
	*data = (msk_data_t){
		.max_size = sizeof(bytes), .size = sizeof(bytes), .data = bytes, .mr = region
	};
	return data;
}

/* A post can fail here only when its connection ends, which has a callback of its own. */
static void echo(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	msk_post_recv(trans, data, echo, NULL, NULL);
	msk_post_send(trans, data, NULL, NULL, NULL);
}

static _Noreturn void serve(uint64_t count)
{
	msk_trans_attr_t attr = {
		.server = 1, .node = "127.0.0.1", .port = port, .disconnect_callback = leave
	};
	msk_trans_t *listener;

	peer_check(tool_listen(&listener, &attr), "listening");
	while (count--) {
		msk_trans_t *trans = msk_accept_one(listener);

		peer_check(trans ? 0 : errno, "accepting");
		if (echoing)
			peer_check(msk_post_recv(trans, new_message(trans), echo, NULL, NULL),
				   "a receive");
		peer_check(msk_finalize_accept(trans), "finalizing");
	}
	for (;;)
		pause();
}

static msk_trans_t *connect_one(void)
{
	msk_trans_attr_t attr = { .node = "127.0.0.1",
				  .port = port,
				  .sq_depth = DEPTH,
				  .pd = first ? first->pd : NULL,
				  .disconnect_callback = fail };
	msk_trans_t *trans;

	peer_check(tool_open(&trans, &attr), "a transport");
	peer_check(msk_connect(trans) ?: msk_finalize_connect(trans), "connecting");
	first = first ?: trans;
	return trans;
}

/* A message that finds no receive holds up the reads behind it, so they stay outstanding. */
static void stall(msk_trans_t *trans)
{
	msk_data_t *data = new_message(trans);
	msk_rloc_t remote = { .size = sizeof(bytes) };

	peer_check(msk_post_send(trans, data, NULL, NULL, NULL), "a send");
	for (int i = 1; i < DEPTH; i++)
		peer_check(msk_post_read(trans, data, &remote, NULL, NULL, NULL), "a read");
}

static double cpu_percent(double seconds)
{
	uint64_t used = clock_ns(CLOCK_PROCESS_CPUTIME_ID), began = now_ns();

	tool_sleep_until(tool_now() + seconds);
	used = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used;
	return 100 * (double)used / (double)(now_ns() - began);
}

static double registration_us(void)
{
	static uint8_t unused[64];
	uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < REGISTRATIONS; i++) {
		struct ibv_mr *mr = msk_reg_mr(first, unused, sizeof(unused),
					       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

		peer_check(mr ? msk_dereg_mr(mr) : errno, "registering");
	}
	return (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) / USEC / REGISTRATIONS;
}

static void measure(uint64_t count, double seconds)
{
	msk_trans_t **all = calloc(count, sizeof(msk_trans_t *));
	double percent;

	peer_check(all ? 0 : ENOMEM, "the connections");
	for (uint64_t i = 0; i < count; i++)
		all[i] = connect_one();
	for (uint64_t i = 0; stalled && i < count; i++)
		stall(all[i]);
	for (uint64_t i = 0; echoing && i < count; i++)
		echo(all[i], new_message(all[i]), NULL);
	free(all);
	percent = cpu_percent(seconds);
	printf("{\"cpu_percent\": %.3f, \"registration_us\": %.4f}\n", percent, registration_us());
}

static void allow_descriptors(uint64_t count)
{
	struct rlimit limit;

	peer_check(getrlimit(RLIMIT_NOFILE, &limit) ? errno : 0, "getrlimit");
	if (limit.rlim_max < count)
		exit(tool_error(EMFILE, "it needs %ju descriptors: raise ulimit -Hn",
				(uintmax_t)count));
	limit.rlim_cur = limit.rlim_max;
	peer_check(setrlimit(RLIMIT_NOFILE, &limit) ? errno : 0, "setrlimit");
}

int main(int argc, char **argv)
{
	uint64_t count;

	tool_init("many");
	tool_set_quiet(true);
	if (argc != 6)
		tool_usage_error("it takes five arguments; see its source");
	stalled = !strcmp(argv[2], "stalled");
	echoing = !strcmp(argv[2], "echoing");
	count = tool_parse_number("the count", argv[3], 1, 1000000);
	port = argv[4];
	allow_descriptors(count + 100);
	if (!strcmp(argv[1], "server"))
		serve(count);
	measure(count, (double)tool_parse_number("the time", argv[5], 0, 60000) / 1000);
	return 0;
}
