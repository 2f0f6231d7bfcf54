/* SPDX-License-Identifier: MIT */
/* rcat's client: connecting to the server, and trying again for as long as -w allows. */
#include "roles.h"
#include "common/clock.h"
#include "common/transport.h"

#include <errno.h>
#include <unistd.h>

#define RETRY_PAUSE_US 100000
#define TRY_AGAIN (-1)

/*
 * Return TRY_AGAIN if @err may only mean that the server is not up yet, and @deadline has not
 * passed. Otherwise print the failure, and return @err.
 */
static int give_up_or_retry(int err, double deadline)
{
	bool absent = err == ECONNREFUSED || err == ETIMEDOUT || err == EHOSTUNREACH ||
		      err == ENETUNREACH;

	return absent && tool_now() < deadline ? TRY_AGAIN : tool_library_error(err);
}

static int try_to_connect(const struct options *options, double deadline, struct session **session)
{
	msk_trans_attr_t attr = session_attributes(options);
	msk_trans_t *trans;
	bool reported;
	int err = tool_open(&trans, &attr);

	if (err)
		return err;
	err = msk_connect(trans);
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

int client_connect(const struct options *options, struct session **session)
{
	double deadline = tool_now() + options->wait_seconds;
	int err;

	while ((err = try_to_connect(options, deadline, session)) == TRY_AGAIN)
		usleep(RETRY_PAUSE_US);
	return err;
}
