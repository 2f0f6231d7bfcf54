/* SPDX-License-Identifier: MIT */
/* rcat's client: connecting to the server, and trying again for as long as -w allows. */
#include "roles.h"
#include "common/clock.h"
#include "common/transport.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#define RETRY_PAUSE_US 100000
/* This is the library's default limit for a step of connecting. */
#define MAX_PROBE_SECONDS 30
#define RETRY (-1)

/*
 * Return RETRY if @err may only mean that the server is not up yet, and @deadline has not
 * passed. Otherwise print the failure, and return @err.
 */
static int give_up_or_retry(int err, double deadline)
{
	bool absent = err == ECONNREFUSED || err == ETIMEDOUT || err == EHOSTUNREACH ||
		      err == ENETUNREACH;

	return absent && tool_now() < deadline ? RETRY : tool_library_error(err);
}

static int try_to_connect(const struct options *options, msk_trans_attr_t *attr, double deadline,
			  struct session **session)
{
	struct cleanup cleanup;
	msk_trans_t *trans;
	bool reported;
	int err = tool_open(&trans, attr);

	if (err)
		return err;
	cleanup_add_transport(&cleanup, trans);
	err = msk_connect(trans);
	cleanup_remove(&cleanup);
	if (err) {
		err = give_up_or_retry(err, deadline);
		msk_destroy_trans(&trans);
		return err;
	}
	err = session_create_or_destroy(session, options, trans);
	if (err)
		return err;
	err = session_connect(*session, &reported);
	if (err && !reported)
		err = give_up_or_retry(err, deadline);
	if (err)
		session_destroy(*session);
	return err;
}

/* Try each of the host's addresses once. Only the failure of the last one can be final. */
static int try_each_node(const struct options *options, msk_trans_attr_t *attr, double deadline,
			 struct session **session)
{
	int err = RETRY;

	for (char *const *node = options->nodes; *node && err == RETRY; node++) {
		attr->node = *node;
		err = try_to_connect(options, attr, node[1] ? INFINITY : deadline, session);
	}
	return err;
}

int client_connect(const struct options *options, struct msk_pd *pd, struct session **session)
{
	double deadline = tool_now() + options->wait_seconds;
	msk_trans_attr_t attr = session_attributes(options);
	int err;

	attr.pd = pd;
	/* As with nc -z -w, a host that is silent is not waited for much longer than -w says. */
	if (options->probe && options->wait_seconds > 0)
		attr.timeout = (long)(1000 * MIN(options->wait_seconds, MAX_PROBE_SECONDS)) + 1;
	while ((err = try_each_node(options, &attr, deadline, session)) == RETRY)
		usleep(RETRY_PAUSE_US);
	return err;
}
