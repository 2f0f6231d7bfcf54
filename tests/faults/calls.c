/* SPDX-License-Identifier: MIT */
/* Each call of a whole life fails in turn. */
#include "addresses/resolver.h"
#include "bystander.h"
#include "inject.h"
#include "life.h"

/* A worker that spins polls any number of times. No other function is called nearly as often. */
#define POLLS 4
/* In the guest a run takes one in so many, and each style another. */
#define STRIDE 5

struct trial {
	struct style style;
	struct bystander *bystander;
	int descriptors, fired, ended;
};

static void live_with_failure(struct trial *trial, struct call *call, int nth)
{
	int objects = live_objects, err;
	const char *breach;
	bool fired;

	next_round();
	inject_arm(call, nth);
	err = live(&trial->style, &breach);
	fired = inject_disarm();
	if (!breach && (err < 0 || (err && !fired)))
		breach = "an error without a cause";
	/* A worker may be the last to let go. Threads that are shared keep buffers and queues. */
	if (!breach && !trial->style.pd && !wait_for(live_objects == objects))
		breach = "memory, a thread or a verbs object has leaked";
	if (!breach && !wait_for(count_descriptors() == trial->descriptors))
		breach = count_descriptors() > trial->descriptors ? "a descriptor has leaked"
								  : "a descriptor is missing";
	if (breach)
		fail_msg("%s, call %d: %s (result %d)", call ? call->name : "none", nth, breach,
			 err);
	trial->fired += fired;
	trial->ended += err != 0;
}

static void count_usual_calls(struct trial *trial)
{
	live_with_failure(trial, NULL, 0);
	for (struct call *call = all_calls; call; call = call->next)
		call->usual = call->made && !strcmp(call->name, "ibv_poll_cq") ? POLLS : call->made;
}

static void fail_each_call(struct style style, bool beside, int turn)
{
	int stride = on_verbs() && !full_run() ? STRIDE : 1, objects = live_objects;
	struct trial trial = { .style = style, .bystander = bystander_new() };

	if (beside)
		trial.style.pd = trial.bystander->pd;
	if (style.second_address)
		trial.style.port = reserved_port();
	trial.descriptors = descriptors_at_rest();
	count_usual_calls(&trial);
	for (struct call *call = all_calls; call; call = call->next) {
		for (int nth = 1; nth <= call->usual; nth++) {
			if (turn++ % stride)
				continue;
			live_with_failure(&trial, call, nth);
			assert_true(bystander_works(trial.bystander));
		}
	}
	print_message("# %d calls failed, and %d of them ended the life\n", trial.fired,
		      trial.ended);
	assert_true(trial.ended > 0);
	assert_ok(ledger_close(NULL));
	eventually(live_objects == objects);
}

TEST(each_call_fails_when_blocking)
{
	fail_each_call((struct style){ .blocking = true, .stats = true }, false, 0);
}

TEST(each_call_fails_when_blocking_with_shared_receives)
{
	fail_each_call((struct style){ .blocking = true, .shared = true, .keepalive = true }, false,
		       1);
}

TEST(each_call_fails_by_callback)
{
	fail_each_call((struct style){ .keepalive = true, .watch = true }, false, 2);
}

TEST(each_call_fails_by_callback_with_shared_receives_on_the_bystanders_threads)
{
	fail_each_call((struct style){ .shared = true }, true, 3);
}

TEST(each_call_fails_under_a_layer)
{
	fail_each_call((struct style){ .layered = true }, false, 1);
}

TEST(each_call_fails_in_a_loop)
{
	fail_each_call((struct style){ .loop = true, .shared = true }, false, 4);
}

TEST(each_call_fails_on_the_way_to_a_second_address)
{
	need_two_addresses();
	fail_each_call((struct style){ .second_address = second_address() }, false, 0);
}
