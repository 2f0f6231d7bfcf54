/* SPDX-License-Identifier: MIT */
/*
 * rcat: netcat over RDMA. docs/man/rcat.1 specifies the protocol, and session.h describes the
 * threads.
 */
#include "common/transport.h"
#include "progress.h"
#include "roles.h"

static int run(struct session *s)
{
	int err;

	tool_announce(s->trans);
	err = s->options->progress ? progress_start() : 0;
	if (err)
		return err;
	session_run(s);
	progress_stop();
	return session_report(s);
}

int main(int argc, char **argv)
{
	/* The options are static because the session threads of -m may outlive this function. */
	static struct options options;
	struct session *s;
	int err;

	tool_init("rcat");
	options_parse(&options, argc, argv);
	if (options.multi)
		return server_run_multi(&options);

	err = options.server ? server_accept(&options, &s) : client_connect(&options, &s);
	if (err)
		return err;
	err = run(s);
	session_destroy(s);
	return err;
}
