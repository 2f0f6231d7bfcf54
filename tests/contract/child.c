/* SPDX-License-Identifier: MIT */
/* Roles that need a process of their own. Each takes a listener's port, and exits 0 if happy. */
#include <dirent.h>
#include <signal.h>

#include "harness.h"

#define FLOOD_SIZE (16 * MIB)

static msk_trans_t *connect_to(const char *port)
{
	msk_trans_attr_t attr = { .node = test_address(), .port = (char *)port };
	msk_trans_t *t;

	if (msk_init(&t, &attr) || msk_connect(t) || msk_finalize_connect(t))
		exit(2);
	return t;
}

static msk_data_t *buffer(msk_trans_t *t, size_t size)
{
	static msk_data_t data;

	data.data = malloc(size);
	if (!data.data)
		exit(3);
	memset(data.data, 0x5a, size);
	data.size = (uint32_t)size;
	data.mr = msk_reg_mr(t, data.data, size, IBV_ACCESS_LOCAL_WRITE);
	return &data;
}

/* Until it is killed, or the test has long since failed. */
static int linger(void)
{
	sleep(120);
	return 4;
}

ROLE(idle, port)
{
	connect_to(port);
	return linger();
}

/* One message so large that the test can kill the sender in the middle of it. */
ROLE(flood, port)
{
	msk_trans_t *t = connect_to(port);

	return msk_wait_send(t, buffer(t, FLOOD_SIZE)) ?: linger();
}

ROLE(exit_in_the_midst, port)
{
	static msk_trans_t *t;

	t = connect_to(port);
	return msk_wait_send(t, buffer(t, 10));
}

ROLE(threads_before_init, port)
{
	DIR *tasks = opendir("/proc/self/task");
	int entries = 0;

	if (!tasks)
		return 2;
	while (readdir(tasks))
		entries++;
	closedir(tasks);
	return entries != 3;
}

ROLE(log_to_closed_pipe, port)
{
	msk_trans_t *t;
	int fds[2];

	signal(SIGPIPE, SIG_DFL);
	if (pipe(fds) || dup2(fds[1], STDERR_FILENO) < 0 || close(fds[0]))
		return 2;
	setenv("VAHANA_DEBUG", "0xffff", 1);
	t = connect_to(port);
	msk_destroy_trans(&t);
	return 0;
}
