/* SPDX-License-Identifier: MIT */
/* The deadlines of setting up. They are so far off that these also prove the fake clock. */
#include "harness.h"

TEST(api_unanswered_request_times_out)
{
	struct end *client = dial(listen_with(NULL), &(msk_trans_attr_t){ .timeout = FAR_OFF_MS });

	assert_times_out(finalize_in_background(client));
}

static int run_timed_accept(void *listener)
{
	return errno_of(msk_accept_one_wait(listener, FAR_OFF_MS));
}

TEST(api_an_accept_waits_as_long_as_it_was_told)
{
	assert_times_out(job_start(run_timed_accept, listen_with(NULL)->t));
}
