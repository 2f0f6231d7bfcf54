/* SPDX-License-Identifier: MIT */
/*
 * rcat: netcat over RDMA. docs/man/rcat.1 specifies the protocol, and session.h describes the
 * threads.
 */
#include "common/transport.h"
#include "family.h"
#include "forward.h"
#include "roles.h"
#include "stats.h"
#include "transfer.h"

#include <signal.h>

static int prepare(struct options *options)
{
	int err = family_resolve(options);

	if (options->keep_open)
		tool_allow_many_files();
	/* If SIGCHLD were ignored, the kernel would throw the commands' statuses away. */
	if (options->command)
		signal(SIGCHLD, SIG_DFL);
	if (options->stats_prefix)
		stats_init(options->stats_prefix);
	if (!err && (options->command || options->stats_prefix))
		err = cleanup_on_signals();
	return err;
}

static int run(const struct options *options)
{
	struct session *s;
	int err;

	if (options->keep_open)
		return options->server ? server_run(options) : forward_run(options);
	err = options->server ? server_accept(options, &s) : client_connect(options, NULL, &s);
	if (err)
		return err;
	if (!options->probe)
		return transfer_run_and_destroy(s);
	tool_announce(s->trans);
	session_destroy(s);
	return 0;
}

int main(int argc, char **argv)
{
	/* The options are static because the threads of sessions may outlive this function. */
	static struct options options;
	int err;

	tool_init("rcat");
	options_parse(&options, argc, argv);
	err = prepare(&options) ?: run(&options);
	cleanup_run();
	return err;
}
