/* SPDX-License-Identifier: MIT */
/*
 * A device is removed while it is in use. It is a second Soft-RoCE device, and its users are in a
 * process of their own: the removal does not finish while librdmacm has the device open.
 */
#include <spawn.h>

#include "additions/steps.h"
#include "bystander.h"

#define ADDRESS "198.51.100.1"

static pid_t start_shell(const char *line)
{
	char *argv[] = { "sh", "-ec", (char *)line, NULL };
	pid_t pid;

	assert_ok(posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ));
	return pid;
}

static int wait_for_delivery(void *arg)
{
	struct op *op = arg;

	return msk_wait_send(op->end->t, &op->d);
}

struct victims {
	struct end *blocking, *calling;
	struct requests *requests;
	struct pair pair, shared, unanswered;
	struct op *in, *shared_in;
	struct job *accepting, *receiving, *sending;
};

static void set_up(struct victims *v, struct msk_pd *pd)
{
	msk_trans_attr_t attr = { .node = ADDRESS, .pd = pd };
	msk_trans_attr_t sharing = { .node = ADDRESS, .use_srq = 1 };

	v->blocking = listen_with(&attr);
	v->calling = end_new(&attr, 4, "0");
	v->requests = listen_by_callback(v->calling);
	v->pair = pair_on(v->blocking, &attr);
	assert_works(v->pair.client, v->pair.server);
	v->unanswered = pair_begin(v->blocking, &attr);
	v->shared = pair_on(listen_with(&sharing), &attr);
	v->shared_in = ops_new(v->shared.server, 2, 64);
	post_all(post_recv, v->shared_in, 2);
	v->in = ops_new(v->pair.server, 2, 64);
	assert_ok(post_recv(v->in));

	v->accepting = job_start(run_accept, v->blocking->t);
	v->receiving = job_start(run_wait_recv, &v->in[1]);
	v->sending = job_start(wait_for_delivery, ops_new(v->pair.server, 1, 64));
	job_await_sleep(v->accepting);
	job_await_sleep(v->receiving);
	job_await_sleep(v->sending);
}

/* Its peer is on the same device, and may be the first to hear and hang up. */
static void assert_disconnected(struct end *end)
{
	eventually(end->disconnects);
	assert_int_not_equal(msk_get_reason(end->t, NULL), 0);
}

static void assert_all_told(struct victims *v)
{
	const char *sentence;

	assert_int_equal(job_result(v->accepting), ENODEV);
	eventually(v->requests->ends);
	assert_int_equal(msk_get_reason(v->calling->t, &sentence), ENODEV);
	assert_non_null(strstr(sentence, "removed"));
	assert_int_not_equal(job_result(v->receiving), 0);
	assert_int_not_equal(job_result(v->sending), 0);
	assert_int_not_equal(job_result(v->unanswered.connecting), 0);
	/* The kernel has no events for a request that has not been answered. */
	assert_int_not_equal(msk_finalize_accept(v->unanswered.server->t), 0);
	assert_disconnected(v->pair.client);
	assert_disconnected(v->pair.server);
	assert_disconnected(v->shared.client);
	assert_disconnected(v->shared.server);
	assert_int_equal(v->in->failed, 1);
}

static void destroy_all(struct victims *v)
{
	struct pair *pairs[] = { &v->pair, &v->unanswered, &v->shared };

	for (int i = 0; i < 3; i++) {
		destroy(pairs[i]->client);
		destroy(pairs[i]->server);
		destroy(pairs[i]->listener);
	}
	destroy(v->calling);
	assert_int_equal(v->requests->ends, 1);
	assert_int_equal(count_failed(v->shared_in, 2), 2);
}

ROLE(lose_the_device, argument)
{
	int fd = role_begin(argument);
	struct bystander *bystander =
		bystander_on(listen_with(&(msk_trans_attr_t){ .node = "::" }));
	struct victims victims;

	set_up(&victims, bystander->pd);
	tell(fd, "", 1);
	assert_all_told(&victims);
	assert_true(bystander_works(bystander));
	destroy_all(&victims);
	assert_true(bystander_works(bystander));
	/* Its listener was on both devices, and carries on with the one that is left. */
	bystander_on(bystander->pair.listener);
	assert_ok(ledger_close(NULL));
	eventually(!each_thread(NULL, NULL));
	return 0;
}

TEST(a_device_is_removed_under_its_users)
{
	pid_t users, removal;
	int fd, status;
	char ready;

	if (!on_verbs() || !in_guest() || on_iwarp_device())
		skip_because("it removes a device, which only the guest may");
	assert_ok(reap(start_shell("ip link add roce1 up type dummy;"
				   "ip address add " ADDRESS "/24 dev roce1;"
				   "rdma link add rxe1 type rxe netdev roce1")));
	fd = spawn_with_socket("lose_the_device", &users);
	/* The device goes even if its users have failed, so that later suites do not find it. */
	(void)!recv(fd, &ready, 1, 0);
	removal = start_shell("rdma link del rxe1; ip link del roce1");
	status = reap(users);
	assert_ok(reap(removal));
	assert_ok(status);
	bystander_new();
}
