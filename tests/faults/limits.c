/* SPDX-License-Identifier: MIT */
/* Descriptors, lockable memory, a listener's backlog and 32 bits of time run out. */
#include <sys/resource.h>

#include "additions/steps.h"
#include "bystander.h"

#define NOBODY 65534
#define BACKLOG 4
#define CONNECTS 1000
#define WATCH_US 400000

static int64_t clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t cpu_time_of_others_us(void)
{
	return clock_us(CLOCK_PROCESS_CPUTIME_ID) - clock_us(CLOCK_THREAD_CPUTIME_ID);
}

/*
 * A thread that spins takes all the time that it can get, and those that sleep next to none. On a
 * busy machine that may be little, so this thread spins too, and the others are compared with it.
 */
static bool stays_idle(void)
{
	int64_t before = cpu_time_of_others_us(), began = clock_us(CLOCK_THREAD_CPUTIME_ID);

	while (clock_us(CLOCK_THREAD_CPUTIME_ID) - began < WATCH_US)
		;
	return cpu_time_of_others_us() - before < WATCH_US / 4;
}

static rlim_t limit_descriptors(rlim_t count)
{
	struct rlimit limit;
	rlim_t before;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	before = limit.rlim_cur;
	limit.rlim_cur = count < limit.rlim_max ? count : limit.rlim_max;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	return before;
}

/*
 * On tcp the client waits in the kernel's queue until there is a descriptor for it. On verbs it is
 * the second worker's first completion queue that needs one, and the client is refused.
 */
TEST(descriptors_run_out_under_a_listener)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .worker_count = 2 });
	struct bystander *bystander = bystander_on(listener);
	struct end *client = dial(listener, NULL);
	struct step *step = scratch(sizeof(*step));
	bool verbs = on_verbs(), idle, works;
	int started, accepted;
	rlim_t before;

	if (on_model_card())
		skip_because("the model card itself needs descriptors for each connection");
	skip_if_emulated("without process_vm_writev(), even a message needs a pipe");
	before = limit_descriptors(0);
	/* No assertion in here: it would leave the limit to the later tests. */
	started = msk_start_finalize(client->t, step_ended, step);
	accepted = errno_of(msk_accept_one_wait(listener->t, verbs ? PATIENCE_MS : 100));
	idle = stays_idle();
	works = bystander_works(bystander);
	limit_descriptors(before);

	assert_ok(started);
	assert_int_equal(accepted, verbs ? EMFILE : ETIMEDOUT);
	assert_true(idle);
	assert_true(works);
	if (!verbs)
		assert_ok(msk_finalize_accept(accept_child(listener)->t));
	eventually(step->calls);
	assert_int_equal(step->err, verbs ? ECONNREFUSED : 0);
	bystander_on(listener);
}

static void look_for_the_limit(int bit, const char *line, void *named)
{
	if (strstr(line, "ulimit -l") && strstr(line, " 64 KiB"))
		*(atomic_bool *)named = true;
}

ROLE(lock_too_much, argument)
{
	const struct rlimit limit = { 64 * KIB, 64 * KIB };
	static atomic_bool named;
	struct bystander *bystander;
	struct end *client;

	role_begin(argument);
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
	if (!geteuid() && on_verbs())
		assert_ok(setgid(NOBODY) || setuid(NOBODY));
	msk_set_log_callback(look_for_the_limit, &named);
	bystander = bystander_new();
	client = dial(bystander->pair.listener, &(msk_trans_attr_t){ .debug = MSK_DEBUG_EVENT });

	if (on_verbs()) {
		assert_fails(msk_reg_mr(client->t, scratch(MIB), MIB, ALL_ACCESS), ENOMEM);
		assert_true(named);
		named = false;
		assert_fails(msk_pool_new(client->t, 32, 4096, ALL_ACCESS), ENOMEM);
		assert_true(named);
	} else {
		/* It pins nothing. */
		assert_ok(msk_dereg_mr(msk_reg_mr(client->t, scratch(MIB), MIB, ALL_ACCESS)));
	}
	ops_new(client, 1, 64);
	assert_true(bystander_works(bystander));
	return ledger_close(NULL);
}

TEST(the_memlock_limit_is_named_where_it_applies)
{
	if (on_model_card())
		skip_because("the model card pins no pages");
	assert_ok(reap(spawn("lock_too_much", "")));
}

struct rush {
	int count;
	struct end *clients[CONNECTS];
	struct step *steps[CONNECTS];
};

/* All find their way first, so that the requests come as close together as they can. */
static struct rush *rush_at(struct end *listener)
{
	msk_trans_attr_t attr = { .sq_depth = 1, .rq_depth = 1, .timeout = 100000 };
	struct rush *rush = scratch(sizeof(*rush));

	rush->count = on_verbs() && !full_run() ? 40 : CONNECTS;
	for (int i = 0; i < rush->count; i++) {
		next_round();
		rush->clients[i] = dial(listener, &attr);
		attr.pd = msk_getpd(rush->clients[i]->t);
	}
	for (int i = 0; i < rush->count; i++)
		rush->steps[i] = start_finalize(rush->clients[i]);
	return rush;
}

static int count_answers(const struct rush *rush, int err)
{
	int count = 0;

	for (int i = 0; i < rush->count; i++)
		count += rush->steps[i]->calls == 1 && rush->steps[i]->err == err;
	return count;
}

static void need_descriptors(void)
{
	const rlim_t needed = 2 * CONNECTS + 100;

	limit_descriptors(needed);
	if (limit_descriptors(needed) < needed)
		skip_because("ulimit -Hn is too low");
}

/* The clients' timeout is longer than the test waits, so none of these answers comes from that. */
TEST(a_full_backlog_refuses_all_the_rest)
{
	struct bystander *bystander;
	struct end *listener;
	struct rush *rush;

	need_descriptors();
	bystander = bystander_new();
	listener = listen_with(&(msk_trans_attr_t){ .server = BACKLOG, .pd = bystander->pd });
	rush = rush_at(listener);
	assert_true(bystander_works(bystander));
	eventually(count_answers(rush, ECONNREFUSED) == rush->count - BACKLOG);
	for (int i = 0; i < BACKLOG; i++)
		assert_ok(msk_finalize_accept(accept_child(listener)->t));
	eventually(count_answers(rush, 0) == BACKLOG);
	assert_true(bystander_works(bystander));
}

static void count_child(msk_trans_t *child, int err, void *accepted)
{
	*(atomic_int *)accepted += !err;
}

static void accept_at_once(msk_trans_t *listener, msk_trans_t *child, void *accepted)
{
	if (child)
		msk_start_finalize(adopt(child)->t, count_child, accepted);
}

TEST(each_connect_of_a_rush_succeeds_or_is_refused)
{
	atomic_int *accepted = scratch(sizeof(*accepted));
	struct bystander *bystander;
	struct end *listener;
	struct rush *rush;

	need_descriptors();
	bystander = bystander_new();
	listener = end_new(&(msk_trans_attr_t){ .pd = bystander->pd }, BACKLOG, "0");
	assert_ok(msk_set_request_callback(listener->t, accept_at_once, accepted));
	rush = rush_at(bind_listener(listener));
	assert_true(bystander_works(bystander));
	eventually(count_answers(rush, 0) + count_answers(rush, ECONNREFUSED) == rush->count);
	eventually(*accepted == count_answers(rush, 0));
	print_message("# %d of %d were accepted\n", *accepted, rush->count);
	assert_true(*accepted >= BACKLOG);
	assert_true(bystander_works(bystander));
}

TEST(idle_connections_share_the_wake_ups_of_keepalive)
{
	const int ticks = 8, tick_ms = FAR_OFF_MS / ticks, count = 16;
	struct end *listener = listen_with(NULL);
	long before;

	assert_ok(msk_set_option(listener->t, MSK_OPT_KEEPALIVE_MS, FAR_OFF_MS));
	for (int i = 0; i < count; i++) {
		pair_on(listener, NULL);
		pass_time(tick_ms / count);
	}
	pass_time(tick_ms);
	before = clock_timer_settings();
	for (int i = 0; i < ticks; i++)
		pass_time(tick_ms);
	assert_in_range(clock_timer_settings() - before, 1, ticks + 1);
}

/* Cut to 32 bits, this deadline would lie in 1970. */
static int accept_until_2106(void *listener)
{
	struct timespec at = { .tv_sec = (time_t)(INT64_C(1) << 32), .tv_nsec = 1 };

	return errno_of(msk_accept_one_timedwait(listener, &at));
}

TEST(a_deadline_beyond_32_bits_is_waited_for)
{
	struct end *listener;
	struct job *job;

	if (sizeof(time_t) < sizeof(int64_t))
		skip_because("time_t has 32 bits");
	listener = listen_with(NULL);
	job = job_start(accept_until_2106, listener->t);
	job_await_sleep(job);
	destroy(listener);
	assert_int_not_equal(job_result(job), ETIMEDOUT);
}
