/* SPDX-License-Identifier: MIT */
/* The deadlines of setting up. They are so far off that these also prove the fake clock. */
#include "harness.h"

/* The job must outlast half of the deadline, and end with the whole. */
static void assert_times_out(struct job *job)
{
	job_await_sleep(job);
	pass_time(FAR_OFF_MS / 2);
	job_await_sleep(job);
	pass_time(FAR_OFF_MS / 2);
	eventually(job->done);
	assert_int_equal(job_result(job), ETIMEDOUT);
}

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
