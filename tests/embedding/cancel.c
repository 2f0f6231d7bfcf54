/* SPDX-License-Identifier: MIT */
/* pthread_cancel() of a thread that is inside the library, or about to enter it. */
#include <sys/mman.h>

#include "tour.h"

static int tour_while_cancelled(void *finished)
{
	pthread_cancel(pthread_self());
	tour();
	*(bool *)finished = true;
	pthread_testcancel();
	return 0;
}

ROLE(cancelled_tour, unused)
{
	bool finished = false;
	struct job *job;

	if (!freopen("/dev/null", "w", stdout))
		return 2;
	/* Without a buffer, msk_print_devinfo() reaches write(). */
	setvbuf(stdout, NULL, _IONBF, 0);
	job = job_start(tour_while_cancelled, &finished);
	job_result(job);
	return !finished || job->done;
}

TEST(only_blocking_calls_act_on_a_cancellation)
{
	assert_ok(reap(spawn("cancelled_tour", "")));
}

static void cancel(struct job *job)
{
	assert_ok(pthread_cancel(job->thread));
	job_result(job);
	assert_false(job->done);
}

static void cancel_asleep(int (*run)(void *arg), void *arg)
{
	struct job *job = job_start(run, arg);

	job_await_sleep(job);
	cancel(job);
}

static int accept_with_deadline(void *listener)
{
	struct timespec at = { .tv_sec = time(NULL) + FAR_OFF_MS / 1000 };

	return errno_of(msk_accept_one_timedwait(listener, &at));
}

/* The library's threads end only once every reference has been dropped. */
static void assert_nothing_is_held(void)
{
	assert_ok(ledger_close(NULL));
	eventually(each_thread(NULL, NULL) == 0);
}

TEST(an_accept_can_be_cancelled)
{
	struct end *listener = listen_with(NULL);
	struct pair p;

	cancel_asleep(run_accept, listener->t);
	cancel_asleep(accept_with_deadline, listener->t);
	p = pair_on(listener, NULL);
	assert_works(p.client, p.server);
	assert_nothing_is_held();
}

static int run_post_recv(void *op)
{
	return post_recv(op);
}

TEST(a_post_that_sleeps_can_be_cancelled_and_posts_nothing)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 1, .use_srq = shared });
		struct op *in = ops_new(p.server, 3, 8), *out = ops_new(p.client, 2, 8);
		struct job *other;

		assert_ok(post_recv(&in[0]));
		other = job_start(run_post_recv, &in[1]);
		cancel_asleep(run_post_recv, &in[2]);
		cancel_asleep(run_wait_recv, &in[2]);
		assert_ok(post_send(&out[0]));
		assert_ok(job_result(other));
		assert_ok(post_send(&out[1]));
		eventually(in[1].ok);
		assert_works(p.client, p.server);
		assert_nothing_is_held();
	}
}

/* A wait whose descriptor is in a page of its own, so that it can be taken away. */
struct doomed {
	struct op *op;
	msk_data_t *data;
	int (*wait)(msk_trans_t *t, msk_data_t *data);
};

static int run_doomed(void *arg)
{
	const struct doomed *doomed = arg;

	return doomed->wait(doomed->op->end->t, doomed->data);
}

static void cancel_wait(int (*wait)(msk_trans_t *t, msk_data_t *data), struct op *op)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct doomed doomed = { op, page, wait };

	assert_true(page != MAP_FAILED);
	*doomed.data = op->d;
	cancel_asleep(run_doomed, &doomed);
	assert_ok(mprotect(page, 1, PROT_NONE));
}

TEST(the_send_of_a_cancelled_wait_goes_out)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 100), *in = ops_new(p.server, 1, 100);
	struct gate *gate = block_worker(p.server, p.client);

	/* The wait cannot return before the callback of this send. */
	assert_ok(post_recv(ops_new(p.server, 1, 8)));
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	op_fill(out, 5);
	assert_ok(post_recv(in));
	cancel_wait(msk_wait_send, out);
	open_gate(gate);
	eventually(in->ok);
	assert_true(op_holds(in, 100, 5));
	assert_works(p.client, p.server);
	assert_nothing_is_held();
}

static void assert_loss_is_reported(struct end *end)
{
	const char *why;

	eventually(end->disconnects);
	assert_int_equal(msk_get_reason(end->t, &why), ECONNABORTED);
	assert_non_null(strstr(why, "cancelled"));
}

TEST(a_wait_that_has_taken_up_a_receive_can_be_cancelled)
{
	struct pair p = pair_with_option(MSK_OPT_RECV_TIMEOUT_MS, 1);
	struct op *in = ops_new(p.server, 1, 8);

	assert_int_equal(run_wait_recv(in), ETIMEDOUT);
	assert_ok(msk_set_option(p.server->t, MSK_OPT_RECV_TIMEOUT_MS, FAR_OFF_MS));
	cancel_wait(msk_wait_recv, in);
	assert_works(p.server, p.client);
	assert_nothing_is_held();
}

TEST(the_receive_of_a_cancelled_wait_loses_no_message_in_silence)
{
	for (int shared = 0; shared < 2; shared++) {
		struct end *listener = listen_with(&(msk_trans_attr_t){ .use_srq = shared });
		struct pair p = pair_on(listener, NULL), other = pair_on(listener, NULL);
		struct pair *reached = shared ? &other : &p, *spared = shared ? &p : &other;
		struct op *in = ops_new(p.server, 1, 200);

		cancel_wait(msk_wait_recv, in);
		if (on_verbs()) {
			assert_ok(post_send(ops_new(reached->client, 1, 8)));
			assert_loss_is_reported(reached->server);
		} else {
			assert_works(reached->client, reached->server);
			assert_true(!memcmp(in->d.data, scratch(200), 200));
		}
		assert_works(spared->client, spared->server);
		assert_nothing_is_held();
	}
}

TEST(a_receive_that_was_given_back_does_not_count_as_posted)
{
	struct pair p = pair_new(NULL);
	struct msk_counters counters;

	if (on_verbs())
		skip_because("a device cannot give a receive back");
	cancel_wait(msk_wait_recv, ops_new(p.server, 1, 8));
	assert_works(p.client, p.server);
	assert_ok(msk_get_counters(p.server->t, &counters, sizeof(counters)));
	assert_int_equal(counters.rq_fewest, 0);
}

/* The worker is held up with the message in the buffer, and the wait not yet told. */
static void hold_worker(struct op *op)
{
	while (sem_wait(op->context))
		;
}

TEST(a_message_that_had_reached_a_cancelled_wait_ends_the_connection)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 2, 8), *out = ops_new(p.client, 2, 8);
	struct gate *gate = block_worker(p.client, p.server);
	sem_t *held = scratch(sizeof(*held));
	struct job *job;

	assert_ok(sem_init(held, 0, 0));
	in->hook = hold_worker;
	in->context = held;
	assert_ok(post_recv(in));
	job = job_start(run_wait_recv, &in[1]);
	job_await_sleep(job);
	op_fill(&out[1], 9);
	post_all(post_send, out, 2);
	eventually(out[1].ok);
	open_gate(gate);
	await_rest();
	cancel(job);
	sem_post(held);
	assert_loss_is_reported(p.server);
	assert_true(op_holds(&in[1], 8, 9));
	assert_nothing_is_held();
}

TEST(a_cancelled_wait_may_be_followed_by_deregistration_and_destroy)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .use_srq = shared });
		struct op *in = ops_new(p.server, 1, 8);

		cancel_wait(msk_wait_recv, in);
		assert_ok(ops_dereg(in));
		assert_nothing_is_held();
	}
}

static int wait_with_cancellation_off(void *op)
{
	int old;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	((struct op *)op)->result = run_wait_recv(op);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old);
	return old != PTHREAD_CANCEL_DISABLE;
}

TEST(a_thread_that_has_disabled_cancellation_waits_on)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8);
	struct job *job = job_start(wait_with_cancellation_off, in);

	job_await_sleep(job);
	assert_ok(pthread_cancel(job->thread));
	job_await_sleep(job);
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	assert_ok(job_result(job));
	assert_true(job->done && !in->result);
}

static int write_for_ever(void *arg)
{
	struct op *op = arg;
	msk_rloc_t rloc = op_rloc(op->context);
	msk_data_t data = op->d;

	while (!msk_wait_write(op->end->t, &data, &rloc))
		op->ok += !op_posted(op, 0);
	return 0;
}

TEST(a_busy_thread_can_be_cancelled_at_any_moment)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 2 });
	struct op *out = ops_new(p.client, 3, 8), *target = ops_new(p.server, 1, 8);

	for (int round = 0; round < 50; round++) {
		struct job *jobs[3];

		for (int i = 0; i < 3; i++) {
			out[i].context = target;
			jobs[i] = job_start(write_for_ever, &out[i]);
		}
		eventually(count_ok(out, 3) > round * round);
		for (int i = 0; i < 3; i++)
			cancel(jobs[i]);
	}
	assert_works(p.client, p.server);
	assert_nothing_is_held();
}
