/* SPDX-License-Identifier: MIT */
/* Accepting TCP clients, each of which gets a thread and an RDMA connection of its own. */
#include "forward.h"
#include "common/transport.h"
#include "progress.h"
#include "roles.h"
#include "tcp.h"
#include "thread.h"
#include "transfer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ACCEPT_PAUSE_US 100000

struct tcp_client {
	const struct options *options;
	struct msk_pd *pd;
	int fd;
};

static void *serve_and_free(void *arg)
{
	struct tcp_client *client = arg;
	struct session *s;

	if (client_connect(client->options, client->pd, &s)) {
		close(client->fd);
	} else {
		tcp_attach(client->fd, &s->stream);
		transfer_run_and_destroy(s);
	}
	free(client);
	return NULL;
}

static void start_thread_or_close(const struct options *options, struct msk_pd *pd, int fd)
{
	struct tcp_client *client = malloc(sizeof(*client));
	int err = ENOMEM;

	if (client) {
		*client = (struct tcp_client){ options, pd, fd };
		err = thread_start(NULL, serve_and_free, client);
	}
	if (!err)
		return;
	tool_perror(err, "cannot start a thread");
	free(client);
	close(fd);
}

/*
 * A shortage of descriptors or memory passes when some connection ends. Until then the clients wait
 * in the listener's backlog, and the failure is printed only once.
 */
static int accept_clients(const struct options *options, struct msk_pd *pd, int listener)
{
	for (int last_error = 0;;) {
		int fd = tcp_accept(listener), err = fd < 0 ? errno : 0;

		if (err && err != last_error)
			tool_perror(err, "cannot accept a TCP client");
		/* The socket has stopped listening, as it does when "ss --kill" closes it. */
		if (err == EINVAL)
			return err;
		if (err)
			usleep(ACCEPT_PAUSE_US);
		else
			start_thread_or_close(options, pd, fd);
		last_error = err;
	}
}

int forward_run(const struct options *options)
{
	/*
	 * This transport never connects. It lends its domain, so that all connections share one set
	 * of the library's threads. Those may outlive this function, so it is never destroyed.
	 */
	static msk_trans_t *lender;
	msk_trans_attr_t attr = session_attributes(options);
	int listener, err = tool_open(&lender, &attr);

	if (!err)
		err = tcp_listen(&options->tcp, &listener);
	if (!err && options->progress)
		err = progress_start();
	return err ?: accept_clients(options, lender->pd, listener);
}
