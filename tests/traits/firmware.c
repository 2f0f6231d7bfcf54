/* SPDX-License-Identifier: MIT */
/* Making, changing and destroying a queue pair can take long, and traffic must not wait for it. */
#include <sched.h>

#include "additions/steps.h"
#include "faults/bystander.h"

static struct bystander *bystander_of_model(void)
{
	if (!on_model_card())
		skip_because("only the model card's firmware can be held up");
	return bystander_new();
}

/* Both of its ends have the threads and the completion queue of the bystander's server. */
static struct pair victim_beside(const struct bystander *bystander)
{
	return pair_on(bystander->pair.listener, &(msk_trans_attr_t){ .pd = bystander->pd });
}

static void assert_unaffected(struct bystander *bystander)
{
	eventually(card_commands_held());
	await_rest();
	assert_true(bystander_works(bystander));
	card_hold(0);
}

TEST(a_slow_create_holds_up_no_traffic)
{
	struct bystander *bystander = bystander_of_model();
	struct end *client = end_new(&(msk_trans_attr_t){ .pd = bystander->pd }, 0,
				     bystander->pair.listener->port);
	struct step *step;

	card_hold(CARD_CREATE_QP);
	step = start_connect(client);
	assert_unaffected(bystander);
	eventually(step->calls);
	assert_ok(step->err);
}

TEST(a_slow_close_holds_up_no_traffic)
{
	struct bystander *bystander = bystander_of_model();
	struct pair victim = victim_beside(bystander);

	card_hold(CARD_MODIFY_QP);
	assert_ok(msk_disconnect(victim.client->t));
	assert_unaffected(bystander);
	eventually(victim.client->disconnects && victim.server->disconnects);
}

TEST(a_slow_destroy_holds_up_neither_traffic_nor_connecting)
{
	struct bystander *bystander = bystander_of_model();
	struct pair victim = victim_beside(bystander);
	struct job *job;

	card_hold(CARD_DESTROY_QP);
	job = destroy_in_background(victim.client);
	eventually(card_commands_held());
	assert_true(bystander_works(bystander));
	eventually(job->done);
	victim = victim_beside(bystander);
	assert_works(victim.client, victim.server);
}

/* The worker needs the CM lock to close a connection, and the command is holding that. */
TEST(a_close_behind_a_slow_create_holds_up_no_traffic)
{
	struct bystander *bystander = bystander_of_model();
	const msk_trans_attr_t attr = { .pd = bystander->pd };
	struct pair victim = victim_beside(bystander);
	struct op *in = ops_new(victim.server, 1, 8), *out = ops_new(victim.client, 1, 9);
	struct end *client = end_new(&attr, 0, bystander->pair.listener->port);

	card_hold(CARD_CREATE_QP);
	start_connect(client);
	eventually(card_commands_held());
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	assert_unaffected(bystander);
	eventually(victim.server->disconnects);
}

/* The last send is out, so the wait for the CM lock is no stall of the peer's. */
TEST(a_close_behind_a_slow_create_is_still_orderly)
{
	struct bystander *bystander = bystander_of_model();
	struct pair victim = victim_beside(bystander);
	struct op *in = ops_new(victim.server, 1, 128 * KIB);
	struct op *out = ops_new(victim.client, 1, 128 * KIB);
	struct end *client = end_new(&(msk_trans_attr_t){ .pd = bystander->pd }, 0,
				     bystander->pair.listener->port);

	assert_ok(post_recv(in));
	await_rest();
	card_ration(victim.client->t->qp, 1);
	assert_ok(post_send(out));
	assert_ok(msk_disconnect(victim.client->t));
	await_rest();
	card_hold(CARD_CREATE_QP);
	start_connect(client);
	eventually(card_commands_held());
	card_ration(victim.client->t->qp, -1);
	eventually(out->ok);
	for (int i = 0; i < 6; i++) {
		await_rest();
		pass_time(500);
	}
	card_hold(0);
	eventually(victim.client->disconnects);
	assert_int_equal(msk_get_reason(victim.client->t, NULL), ECANCELED);
}

static void destroy_context(struct op *op)
{
	msk_destroy_trans(&((struct end *)op->context)->t);
}

/* A proxy does this. The transport is the last of other threads than the callback's. */
TEST(a_slow_destroy_holds_up_no_callback_of_another_transport)
{
	struct bystander *bystander = bystander_of_model();
	struct pair victim = pair_new(NULL), proxy = victim_beside(bystander);
	struct op *in = ops_new(proxy.server, 1, 8);

	assert_ok(msk_disconnect(victim.client->t));
	eventually(victim.client->disconnects && victim.server->disconnects);
	await_rest();
	card_hold(CARD_DESTROY_QP);
	in->hook = destroy_context;
	in->context = victim.client;
	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(proxy.client, 1, 8)));
	assert_unaffected(bystander);
	eventually(in->ok);
}

static void count_if_an_unpinned_errand(const char *task, void *count)
{
	cpu_set_t own, its;

	if (!task_field(task, "Name:\tvahana-errand", 0))
		return;
	assert_ok(sched_getaffinity(0, sizeof(own), &own));
	assert_ok(sched_getaffinity((pid_t)task_field(task, "Pid:", 10), sizeof(its), &its));
	*(int *)count += CPU_EQUAL(&own, &its);
}

/* A worker that spins on its CPU would keep the command from running. */
TEST(a_command_does_not_inherit_the_cpu_of_its_worker)
{
	struct pair victim = victim_beside(bystander_of_model());
	int unpinned = 0;

	assert_ok(msk_set_worker_cpus(victim.client->t, &(int){ sched_getcpu() }, 1));
	card_hold(CARD_MODIFY_QP);
	assert_ok(msk_disconnect(victim.client->t));
	eventually(card_commands_held());
	await_rest();
	each_thread(count_if_an_unpinned_errand, &unpinned);
	assert_int_equal(unpinned, card_commands_held());
}

/* cxgb4 refuses the error state once it has begun to close, and its destroy waits for the peer. */
TEST(closing_towards_a_dead_peer_takes_no_minute)
{
	struct bystander *bystander = bystander_of_model();
	struct pair victim = victim_beside(bystander);
	struct op *in = ops_new(victim.client, 2, 8);
	struct job *job;

	post_all(post_recv, in, 2);
	card_cut(victim.client->t->qp);
	job = destroy_in_background(victim.client);
	eventually(job->done);
	assert_int_equal(count_failed(in, 2), 2);
	assert_true(bystander_works(bystander));
	destroy(victim.server);
	/* The last destroy does wait for the device. */
	await_rest();
	pass_time(60000);
}
