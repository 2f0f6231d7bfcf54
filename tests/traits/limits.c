/* SPDX-License-Identifier: MIT */
/* The limits of a device, and what the library sets on it. */
#include "contract/harness.h"

#define GIB (1024 * MIB)

static struct ibv_qp_attr attributes_of(const struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(end->t->qp, &attr, IBV_QP_TIMEOUT, &init));
	return attr;
}

/* The ACK timeout is also the delay of each retransmission. */
TEST(keepalive_only_ever_lowers_the_ack_timeout)
{
	struct pair plain, patient, hasty;

	if (!on_verbs() || on_iwarp_device())
		skip_because("only InfiniBand and RoCE have an ACK timeout");
	plain = pair_new(NULL);
	patient = pair_with_option(MSK_OPT_KEEPALIVE_MS, 3600000);
	hasty = pair_with_option(MSK_OPT_KEEPALIVE_MS, 2000);
	assert_int_equal(attributes_of(patient.client).timeout,
			 attributes_of(plain.client).timeout);
	assert_int_equal(attributes_of(patient.server).timeout,
			 attributes_of(plain.server).timeout);
	assert_true(attributes_of(hasty.client).timeout < attributes_of(plain.client).timeout);
	assert_true(attributes_of(hasty.server).timeout < attributes_of(plain.server).timeout);
}

static uint32_t largest_message(const struct end *end)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(end->t->cm_id->verbs, end->t->cm_id->port_num, &port));
	return port.max_msg_sz;
}

/* A descriptor with a made-up region will do, since the post must not reach the device. */
TEST(a_message_beyond_the_devices_limit_is_refused)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 8);
	struct ibv_mr huge = *out->d.mr;
	msk_data_t data = { .data = out->d.data, .mr = &huge };

	if (!on_verbs() || largest_message(p.client) >= 2 * GIB || on_iwarp_device())
		skip_because("this device takes messages of 2 GiB");
	/* This opens the fast path for the region. */
	assert_ok(post_recv(ops_new(p.server, 1, 8)));
	assert_ok(msk_wait_send(p.client->t, &out->d));
	huge.length = data.size = largest_message(p.client) + 1;
	assert_int_equal(msk_post_send(p.client->t, &data, NULL, NULL, NULL), EMSGSIZE);
	assert_non_null(strstr(msk_last_error(), "device"));
	assert_works(p.client, p.server);
}

static struct ibv_device_attr device_of(const struct end *end)
{
	struct ibv_device_attr attr;

	assert_ok(ibv_query_device(end->t->pd->context, &attr));
	return attr;
}

/* mlx5 counts its limit in blocks, of which a request with many elements takes several. */
TEST(a_queue_that_is_too_deep_is_not_blamed_on_memlock)
{
	struct end *listener = listen_with(NULL), *client;
	msk_trans_attr_t attr = { 0 };
	int err;

	if (!on_model_card())
		skip_because("a real device may need a great deal of memory for it");
	attr.sq_depth = device_of(listener).max_qp_wr - 2;
	attr.max_send_sge = device_of(listener).max_sge;
	client = end_new(&attr, 0, listener->port);
	err = msk_connect(client->t);
	if (!err)
		skip_because("this device's limit does not depend on the size of a request");
	assert_int_equal(err, EINVAL);
	assert_null(strstr(msk_last_error(), "ulimit"));
	assert_non_null(strstr(msk_last_error(), "depth"));
}

static int connect_with(const struct end *listener, int send_sge, int recv_sge)
{
	const msk_trans_attr_t attr = { .max_send_sge = send_sge, .max_recv_sge = recv_sge };

	return msk_connect(end_new(&attr, 0, listener->port)->t);
}

/* max_sge is the smaller of the limits for sends and for receives. */
TEST(each_queue_may_have_as_many_elements_as_the_device_takes)
{
	struct end *listener = listen_with(NULL);
	const char *card = getenv("VAHANA_TEST_CARD") ?: "";

	if (!on_verbs())
		skip_because("tcp has no device");
	assert_int_equal(connect_with(listener, 128, 1), EINVAL);
	assert_non_null(strstr(msk_last_error(), "SGE"));
	assert_int_equal(connect_with(listener, 1, 128), EINVAL);
	assert_non_null(strstr(msk_last_error(), "SGE"));
	if (!strcmp(card, "mlx5"))
		assert_ok(connect_with(listener, 1, device_of(listener).max_sge + 1));
	if (!strcmp(card, "cxgb4"))
		assert_ok(connect_with(listener, device_of(listener).max_sge + 1, 1));
}

/* A query of the queue pair would not tell, since some cards round the depth up to 1. */
TEST(a_client_learns_that_its_peer_serves_no_reads)
{
	struct end *listener = end_new(NULL, 1, "0");
	struct pair p;

	assert_ok(msk_set_option(listener->t, MSK_OPT_READ_DEPTH, 0));
	p = pair_on(bind_listener(listener), NULL);
	assert_int_equal(post_read(ops_new(p.client, 1, 8), ops_new(p.server, 1, 8)), ENOTSUP);
	assert_works(p.client, p.server);
}

TEST(workers_take_completion_vectors_in_turn)
{
	struct end *listener = end_new(&(msk_trans_attr_t){ .worker_count = 2 }, 4, "0");
	int first, second;

	if (!on_model_card())
		skip_because("only the model card tells a queue's vector");
	assert_ok(msk_set_option(listener->t, MSK_OPT_COMP_VECTOR, 15));
	bind_listener(listener);
	first = card_vector_of(pair_on(listener, NULL).server->t->qp->recv_cq);
	second = card_vector_of(pair_on(listener, NULL).server->t->qp->recv_cq);
	assert_true(first == 7 && second == 0);
}

TEST(a_device_that_cannot_be_opened_does_not_stop_another)
{
	struct pair p;

	if (!on_model_card())
		skip_because("it needs a second device that may not be opened");
	card_add_forbidden_device();
	p = pair_new(NULL);
	assert_works(p.client, p.server);
}
