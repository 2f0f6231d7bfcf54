/* SPDX-License-Identifier: MIT */
/* What a program has made on verbs must go on working when finalizing ends up on tcp. */
#include <sys/mman.h>

#include "fleet.h"

#define COUNT 4
#define SIZE 100

/* A client that is on verbs so far, of a listener that has only tcp. */
static struct pair doomed_pair(const msk_trans_attr_t *attr)
{
	struct pair p = { .listener = listener_at("tcp", NULL) };

	p.client = new_client("any", p.listener, attr);
	assert_ok(msk_connect(p.client->t));
	assert_int_equal(option_of(p.client, MSK_OPT_PROVIDER), VERBS);
	return p;
}

static void fall_back(struct pair *p)
{
	*p = meet(p->listener, p->client);
	assert_on(p, TCP, 1);
}

static void assert_received_in_order(struct end *from, struct op *in, int count)
{
	struct op *out = ops_new(from, count, SIZE);

	for (int i = 0; i < count; i++) {
		op_fill(&out[i], i);
		assert_ok(post_send(&out[i]));
	}
	eventually(count_ok(in, count) == count);
	for (int i = 0; i < count; i++)
		assert_true(op_holds(&in[i], SIZE, i));
}

/* The peer writes to @target by its remote location, and reads that back. */
static void assert_reachable(struct end *peer, struct op *target)
{
	struct op *ops = ops_new(peer, 2, SIZE);

	op_fill(ops, 9);
	assert_ok(post_write(ops, target));
	assert_ok(post_read(ops + 1, target));
	eventually(ops[1].ok + ops[1].failed);
	assert_true(ops[1].ok && op_holds(ops + 1, SIZE, 9));
}

static void assert_unreachable(struct end *peer, msk_rloc_t rloc)
{
	struct op *op = ops_new(peer, 1, SIZE);

	assert_ok(
		op_posted(op, msk_post_read(peer->t, &op->d, &rloc, op_succeeded, op_failed, op)));
	eventually(op->ok + op->failed);
	assert_int_equal(op->d.status, IBV_WC_REM_ACCESS_ERR);
}

static void assert_survives(struct pair *p)
{
	struct op *in = ops_with_access(p->client, COUNT, SIZE, IBV_ACCESS_LOCAL_WRITE);
	struct op *target = ops_new(p->client, 1, SIZE), *out = ops_with_access(p->client, 1, 8, 0);
	struct msk_pd *pd = msk_getpd(p->client->t);
	struct msk_counters counters;
	size_t size;

	pd->private = p;
	post_all(post_recv, in, COUNT);
	assert_ok(msk_set_private_data(p->client->t, &target->d.mr->rkey, sizeof(uint32_t)));
	fall_back(p);
	assert_no_request(p->listener);
	assert_true(p->client->t->pd == pd && pd->private == p && pd->pd == target->d.mr->pd);
	assert_memory_equal(msk_get_private_data(p->server->t, &size), &target->d.mr->rkey, 4);

	assert_received_in_order(p->server, in, 1);
	assert_ok(msk_get_counters(p->client->t, &counters, sizeof(counters)));
	assert_int_equal(counters.rq_fewest, COUNT - 1);
	assert_received_in_order(p->server, in + 1, COUNT - 1);
	assert_reachable(p->server, target);
	assert_reachable(p->server, ops_new(p->client, 1, SIZE));
	assert_ok(post_recv(ops_new(p->server, 1, 8)));
	assert_ok(msk_wait_send(p->client->t, &out->d));
	assert_unreachable(p->server, op_rloc(in));
}

TEST(regions_keys_receives_and_the_domain_survive_a_fallback)
{
	struct pair p;

	need_roce();
	p = doomed_pair(NULL);
	assert_survives(&p);
}

TEST(they_survive_where_a_card_has_two_keys_and_a_peer_gets_nowhere_with_the_local_one)
{
	struct op *target;
	struct pair p;

	need_roce();
	need_model();
	card_split_keys();
	p = doomed_pair(NULL);
	assert_survives(&p);

	p = doomed_pair(NULL);
	target = ops_new(p.client, 1, SIZE);
	fall_back(&p);
	assert_unreachable(p.server,
			   (msk_rloc_t){ (uintptr_t)target->d.data, target->d.mr->lkey, SIZE });
}

TEST(a_pool_survives_a_fallback)
{
	msk_pool_t *pool;
	msk_data_t *data;
	struct op *out;
	struct pair p;

	need_roce();
	p = doomed_pair(NULL);
	pool = msk_pool_new(p.client->t, 2, SIZE, IBV_ACCESS_LOCAL_WRITE);
	data = msk_pool_get(pool);
	fall_back(&p);
	out = ops_new(p.server, 1, SIZE);
	op_fill(out, 3);
	assert_ok(post_send(out));
	assert_ok(msk_wait_recv(p.client->t, data));
	assert_memory_equal(data->data, out->d.data, SIZE);
	destroy(p.client);
	assert_ok(msk_pool_put(pool, data));
	assert_ok(msk_pool_destroy(&pool));
}

TEST(the_limits_and_capabilities_become_those_of_tcp)
{
	const size_t size = 3 * KIB * MIB / 2;
	msk_data_t data = { .size = (uint32_t)size };
	struct pair p;

	need_roce();
	need_model();
	p = doomed_pair(NULL);
	data.data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	data.mr = msk_reg_mr(p.client->t, data.data, size, 0);
	fall_back(&p);
	assert_int_equal(msk_get_capabilities(p.client->t), msk_get_capabilities(p.server->t));
	/* Some cards take no more than 1 GiB. The server's end fails the send. */
	assert_ok(msk_post_send(p.client->t, &data, NULL, NULL, NULL));
	assert_ok(post_recv(ops_new(p.server, 1, 8)));
	eventually(p.client->disconnects);
	assert_ok(msk_dereg_mr(data.mr));
	munmap(data.data, size);
}

TEST(a_deregistered_region_is_out_of_reach_on_tcp_too)
{
	struct op *target;
	struct pair p;
	msk_rloc_t rloc;

	need_roce();
	p = doomed_pair(NULL);
	target = ops_new(p.client, 1, SIZE);
	rloc = op_rloc(target);
	fall_back(&p);
	assert_reachable(p.server, target);
	assert_ok(ops_dereg(target));
	assert_unreachable(p.server, rloc);
}

static int run_dereg(void *ops)
{
	return ops_dereg(ops);
}

TEST(deregistering_lets_a_send_on_tcp_go_out_first)
{
	struct op *out, *in;
	struct job *job;
	struct pair p;

	need_roce();
	p = doomed_pair(NULL);
	assert_ok(msk_set_option(p.client->t, MSK_OPT_LINGER_MS, FAR_OFF_MS));
	out = ops_new(p.client, 1, 16 * MIB);
	fall_back(&p);
	in = ops_new(p.server, 1, 16 * MIB);
	out->d.data[16 * MIB - 1] = 1;
	assert_ok(post_send(out));
	job = job_start(run_dereg, out);
	job_await_sleep(job);
	assert_ok(post_recv(in));
	assert_ok(job_result(job));
	eventually(in->ok + in->failed);
	assert_int_equal(in->d.data[16 * MIB - 1], 1);
}

TEST(clients_on_verbs_and_on_tcp_share_one_domain_and_its_regions)
{
	struct end *listener, *client;
	struct op *early, *late;
	struct pair p[3];

	need_roce();
	p[0] = doomed_pair(NULL);
	early = ops_new(p[0].client, 1, SIZE);
	fall_back(&p[0]);
	/* One stays on verbs, and one leaves it while resolving. */
	for (int i = 1; i < 3; i++) {
		char *node = i == 1 ? NULL : "127.0.0.1";

		listener = listener_at("any", node);
		client = new_client("any", listener,
				    &(msk_trans_attr_t){ .node = node, .pd = p[0].client->t->pd });
		assert_ok(msk_connect(client->t));
		p[i] = meet(listener, client);
		assert_on(&p[i], i == 1 ? VERBS : TCP, i - 1);
		assert_ptr_equal(client->t->pd, p[0].client->t->pd);
	}
	late = ops_new(p[1].client, 1, SIZE);
	for (int i = 0; i < 3; i++) {
		assert_reachable(p[i].server, early);
		assert_reachable(p[i].server, late);
		destroy(p[i].client);
	}
}

TEST(a_client_that_is_given_a_domain_of_tcp_tries_tcp_first)
{
	struct end *listener, *first, *second;
	struct op *target;
	struct pair p;

	need_two_port_spaces();
	listener = listener_at("any", "0.0.0.0");
	first = resolved("any", listener, "127.0.0.1");
	target = ops_new(first, 1, SIZE);
	second = new_client("any", listener, &(msk_trans_attr_t){ .pd = first->t->pd });
	assert_ok(msk_connect(second->t));
	p = meet(listener, second);
	assert_on(&p, TCP, 0);
	assert_reachable(p.server, target);
}

#define MANY 400

static int post_many(void *arg)
{
	struct op *in = arg;
	int err = 0;

	for (int i = 0; i < MANY && !err; i++) {
		err = post_recv(&in[i]);
		if (i % 4 == 0)
			err = err ?: msk_dereg_mr(msk_reg_mr(in->end->t, in, sizeof(*in), 0));
	}
	return err;
}

TEST(a_thread_may_post_and_register_while_the_provider_changes)
{
	need_roce();
	for (int round = 0; round < (in_guest() ? 2 : 20); round++) {
		struct pair p = doomed_pair(&(msk_trans_attr_t){ .rq_depth = MANY });
		struct op *in = ops_new(p.client, MANY, SIZE);
		struct job *posting = job_start(post_many, in);

		fall_back(&p);
		assert_ok(job_result(posting));
		assert_received_in_order(p.server, in, MANY);
		destroy(p.client);
		destroy(p.listener);
	}
}

static void assert_stays(struct pair *p, const char *why)
{
	assert_int_equal(msk_finalize_connect(p->client->t), ECONNREFUSED);
	assert_contains(reason_of(p->client), why);
	assert_int_equal(fallbacks_of(p->client), 0);
	assert_no_request(p->listener);
}

TEST(a_receive_in_a_region_of_the_programs_own_keeps_the_client_from_tcp)
{
	msk_data_t data = { .data = scratch(SIZE), .max_size = SIZE };
	struct pair p;

	need_roce();
	p = doomed_pair(NULL);
	data.mr = ibv_reg_mr(p.client->t->pd->pd, data.data, SIZE, IBV_ACCESS_LOCAL_WRITE);
	assert_ok(msk_post_recv(p.client->t, &data, NULL, NULL, NULL));
	assert_stays(&p,
		     "with tcp, not tried, as a posted receive is in no region of msk_reg_mr()");
	await_rest();
	assert_ok(msk_dereg_mr(data.mr));
}

TEST(a_later_send_from_such_a_region_fails_on_tcp)
{
	msk_data_t data = { .data = scratch(SIZE), .size = SIZE };
	struct pair p;

	need_roce();
	p = doomed_pair(NULL);
	data.mr = ibv_reg_mr(p.client->t->pd->pd, data.data, SIZE, 0);
	fall_back(&p);
	assert_int_not_equal(msk_wait_send(p.client->t, &data), 0);
	assert_int_equal(data.status, IBV_WC_LOC_PROT_ERR);
	assert_ok(msk_dereg_mr(data.mr));
}

TEST(a_dma_buf_keeps_the_client_from_tcp_and_is_refused_there)
{
	int fd = owned_descriptor(memfd_create("dma-buf", MFD_CLOEXEC));
	struct ibv_mr *mr;
	struct pair p;

	need_roce();
	need_model();
	assert_ok(ftruncate(fd, SIZE));
	p = doomed_pair(NULL);
	mr = msk_reg_dmabuf(p.client->t, fd, 0, SIZE, 0, 0);
	assert_stays(&p, "with tcp, not tried, as only the device can reach a dma-buf");
	assert_ok(msk_dereg_mr(mr));

	p = doomed_pair(&(msk_trans_attr_t){ .pd = p.client->t->pd });
	fall_back(&p);
	assert_fails(msk_reg_dmabuf(p.client->t, fd, 0, SIZE, 0, 0), ENOTSUP);
	assert_contains(msk_last_error(), "the tcp provider cannot use a dma-buf");
}
