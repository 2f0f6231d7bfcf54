/* SPDX-License-Identifier: MIT */
/* Pools, locations, the log, counters and ports. */
#include "contract/harness.h"

TEST(a_pool_lends_each_buffer_once)
{
	struct pair p = pair_new(NULL);
	msk_pool_t *pool = msk_pool_new(p.server->t, 3, 5000, IBV_ACCESS_LOCAL_WRITE);
	struct op *out = ops_new(p.client, 1, 5000);
	msk_data_t *lent[3];

	for (int i = 0; i < 3; i++) {
		lent[i] = msk_pool_get(pool);
		assert_true(lent[i]->max_size == 5000 && !lent[i]->size && !lent[i]->next);
		assert_int_equal((uintptr_t)lent[i]->data % (uintptr_t)sysconf(_SC_PAGESIZE), 0);
		assert_true(!i || lent[i]->data >= lent[i - 1]->data + 5000);
	}
	assert_fails(msk_pool_get(pool), ENOBUFS);
	op_fill(out, 1);
	assert_ok(msk_post_recv(p.server->t, lent[2], NULL, NULL, NULL));
	assert_ok(post_send(out));
	/* Callbacks come in order. */
	assert_works(p.client, p.server);
	assert_memory_equal(lent[2]->data, out->d.data, 5000);

	lent[2]->data += 10;
	assert_ok(msk_pool_put(pool, lent[2]));
	assert_int_equal(msk_pool_put(pool, lent[2]), EINVAL);
	assert_int_equal(msk_pool_put(pool, &out->d), EINVAL);
	assert_ptr_equal(msk_pool_get(pool), lent[2]);
	assert_true(!lent[2]->size && !memcmp(lent[2]->data, out->d.data, 5000));

	destroy(p.server);
	destroy(p.listener);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(msk_pool_destroy(&pool), EBUSY);
		assert_ok(msk_pool_put(pool, lent[i]));
	}
	assert_ok(msk_pool_destroy(&pool));
	assert_null(pool);
}

TEST(a_pool_checks_its_size)
{
	struct end *client = dial(listen_with(NULL), NULL);

	assert_fails(msk_pool_new(client->t, 0, 1, 0), EINVAL);
	assert_fails(msk_pool_new(client->t, 1, 0, 0), EINVAL);
	assert_fails(msk_pool_new(client->t, SIZE_MAX / 2, 1, 0), ENOMEM);
	assert_fails(msk_pool_new(NULL, 1, 1, 0), EINVAL);
}

TEST(a_location_is_encoded_big_endian)
{
	const msk_rloc_t rloc = { 0x0102030405060708, 0x090a0b0c, 0x0d0e0f10 };
	uint8_t bytes[MSK_RLOC_SIZE + 1];
	msk_rloc_t back;

	msk_rloc_encode(&rloc, bytes + 1);
	for (int i = 1; i <= MSK_RLOC_SIZE; i++)
		assert_int_equal(bytes[i], i);
	msk_rloc_decode(&back, bytes + 1);
	assert_memory_equal(&back, &rloc, sizeof(rloc));
}

static void keep_line(int bit, const char *line, void *kept)
{
	snprintf(kept, 200, "%d %s", bit, line);
}

TEST(the_log_goes_to_the_callback)
{
	msk_trans_attr_t attr = { .debug = MSK_DEBUG_EVENT };
	char *kept = scratch(200);
	msk_trans_t *t;

	msk_set_log_callback(keep_line, kept);
	msk_init(&t, &attr);
	msk_set_log_callback(NULL, NULL);
	assert_string_equal(kept, "1 vahana: msk_init: node and port are required");
}

static struct msk_counters counters_of(struct end *end)
{
	struct msk_counters counters;

	assert_ok(msk_get_counters(end->t, &counters, sizeof(counters)));
	return counters;
}

TEST(counters_show_the_fewest_receives_left)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 9, .use_srq = shared });
		struct op *in = ops_new(p.server, 9, 8), *out = ops_new(p.client, 3, 8);

		assert_int_equal(counters_of(p.server).rq_fewest, 9);
		post_all(post_recv, in, 5);
		post_all(post_send, out, 2);
		eventually(in[1].ok);
		post_all(post_recv, in + 5, 4);
		assert_ok(post_send(&out[2]));
		eventually(in[2].ok);
		assert_int_equal(counters_of(p.server).rq_fewest, 3);
	}
}

static int send_many(void *op)
{
	int err = 0;

	for (int i = 0; !err && i < 500; i++)
		err = post_write(op, ((struct op *)op)->context);
	return err;
}

TEST(counters_are_of_one_moment_and_any_size)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 1 });
	struct op *out = ops_new(p.client, 1, 24);
	struct gate *gate = block_worker(p.server, p.client);
	uint64_t words[16];
	struct job *job;

	out->context = ops_new(p.server, 1, 24);
	job = job_start(send_many, out);
	eventually(counters_of(p.client).sq_stalls == 1);
	open_gate(gate);
	while (!job->done) {
		struct msk_counters c = counters_of(p.client);

		assert_int_equal(c.stats.tx_bytes, 24 * c.stats.tx_pkt);
	}
	assert_ok(job_result(job));

	memset(words, 0xff, sizeof(words));
	assert_ok(msk_get_counters(p.client->t, (void *)words, 8));
	assert_true(words[0] == 1 && words[1] == UINT64_MAX);
	assert_ok(msk_get_counters(p.client->t, (void *)words, sizeof(words)));
	assert_int_equal(words[15], 0);
}

static int matches(const struct msk_port *port, void *arg)
{
	msk_trans_t *t = arg;

	if (strcmp(port->device, ibv_get_device_name(t->pd->context->device)) != 0)
		return 0;
	assert_true(port->number == 1 && port->state == IBV_PORT_ACTIVE && port->mtu >= 1024);
	assert_true(*port->netdev && port->max_depth > 50 && port->max_sge > 1);
	assert_string_equal(port->problem, "");
	assert_int_equal(port->capabilities, msk_get_capabilities(t));
	return -7;
}

static int count_port(const struct msk_port *port, void *count)
{
	++*(int *)count;
	return 0;
}

TEST(ports_are_listed)
{
	struct pair p = pair_new(NULL);
	int devices = 0, ports = 0;
	struct ibv_device **list = ibv_get_device_list(&devices);

	if (list)
		ibv_free_device_list(list);
	assert_ok(msk_each_port(count_port, &ports));
	assert_true(ports >= devices && !ports == !devices);
	if (on_verbs())
		assert_int_equal(msk_each_port(matches, p.client->t), -7);
}
