/* SPDX-License-Identifier: MIT */
/* The options that suit a connection to its network and its device. */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "contract/harness.h"

/* The kernel keeps the two ECN bits of a TCP socket for itself. */
#define DSCP_BITS 0xfc
/* A read request on tcp: MPA's length, the DDP and RDMAP headers, the request, and the CRC. */
#define READ_REQUEST_BYTES (2 + 18 + 28 + 4)
#define SERVER 1
#define CLIENT 2

static long option_of(const struct end *end, enum msk_option option)
{
	long value = -99;

	assert_ok(msk_get_option(end->t, option, &value));
	return value;
}

/* A pair on @node with @option set, before binding or connecting, on the given @sides. */
static struct pair pair_tuned(char *node, int sides, enum msk_option option, long value)
{
	const msk_trans_attr_t attr = { .node = node };
	struct pair p = { .listener = end_new(&attr, 4, "0") };

	if (sides & SERVER)
		assert_ok(msk_set_option(p.listener->t, option, value));
	p.client = end_new(&attr, 0, bind_listener(p.listener)->port);
	if (sides & CLIENT)
		assert_ok(msk_set_option(p.client->t, option, value));
	assert_ok(msk_connect(p.client->t));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(p.listener);
	pair_finish(&p);
	return p;
}

static struct ibv_qp_attr queue_pair_of(const struct end *end, int mask)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(end->t->qp, &attr, mask, &init));
	return attr;
}

TEST(tuning_has_defaults_and_ranges_and_is_inherited)
{
	const struct {
		enum msk_option option;
		long initial, good, least, most;
	} table[] = {
		{ MSK_OPT_TOS, -1, 104, -1, 255 },
		{ MSK_OPT_ACK_TIMEOUT, -1, 18, -1, 31 },
		{ MSK_OPT_RETRY_COUNT, 6, 3, 0, 7 },
		{ MSK_OPT_READ_DEPTH, -1, 255, -1, 255 },
		{ MSK_OPT_INLINE_SIZE, 128, 4096, 0, 4096 },
		{ MSK_OPT_COMP_VECTOR, getpid() % 65536, 65535, 0, 65535 },
	};

	for (size_t i = 0; i < sizeof(table) / sizeof(table[0]); i++) {
		enum msk_option option = table[i].option;
		struct pair p = pair_tuned(NULL, SERVER | CLIENT, option, table[i].good);
		struct end *fresh = end_new(NULL, 0, "1");

		assert_int_equal(msk_set_option(fresh->t, option, table[i].least - 1), EINVAL);
		assert_int_equal(msk_set_option(fresh->t, option, table[i].most + 1), EINVAL);
		assert_int_equal(option_of(fresh, option), table[i].initial);
		assert_ok(msk_set_option(fresh->t, option, table[i].least));
		assert_ok(msk_set_option(fresh->t, option, table[i].most));
		assert_int_equal(msk_set_option(p.client->t, option, table[i].least), EBUSY);
		assert_int_equal(option_of(p.server, option), table[i].good);
		assert_works(p.client, p.server);
		assert_works(p.server, p.client);
	}
	assert_int_equal(msk_set_option(end_new(NULL, 0, "1")->t, MSK_OPT_ACK_TIMEOUT, 0), EINVAL);
}

TEST(tuning_that_routes_and_queues_depend_on_must_come_first)
{
	static const enum msk_option early[] = { MSK_OPT_TOS, MSK_OPT_INLINE_SIZE,
						 MSK_OPT_COMP_VECTOR };
	static const enum msk_option late[] = { MSK_OPT_ACK_TIMEOUT, MSK_OPT_RETRY_COUNT,
						MSK_OPT_READ_DEPTH };
	struct pair p = pair_begin(listen_with(NULL), NULL);
	struct end *resolved = dial(p.listener, NULL);

	for (int i = 0; i < 3; i++) {
		assert_int_equal(msk_set_option(resolved->t, early[i], 4), EBUSY);
		assert_int_equal(msk_set_option(p.listener->t, early[i], 4), EBUSY);
		assert_int_equal(msk_set_option(p.server->t, early[i], 4), EBUSY);
		assert_non_null(strstr(msk_last_error(), "its listener's"));
		assert_ok(msk_set_option(resolved->t, late[i], 7));
		assert_ok(msk_set_option(p.server->t, late[i], 7));
	}
	pair_finish(&p);
}

TEST(tos_from_the_environment_as_people_type_it)
{
	static const struct {
		const char *text;
		int tos;
	} good[] = { { "", -1 },     { " ", -1 },     { "0", 0 },	    { "106", 106 },
		     { "255", 255 }, { "0x6a", 106 }, { " 0X6A\r\n", 106 }, { "\t096 ", 96 } };
	static const char *const bad[] = { "256", "-1",	  "0x100", "0x", "6a",
					   "1 6", "af41", "1.0",   "+",	 "4294967400" };
	msk_trans_attr_t attr = { .node = "", .port = "" };
	msk_trans_t *t;

	for (size_t i = 0; i < sizeof(good) / sizeof(good[0]); i++) {
		struct end *end;

		setenv("VAHANA_TOS", good[i].text, 1);
		end = end_new(NULL, i % 2, "1");
		unsetenv("VAHANA_TOS");
		assert_int_equal(option_of(end, MSK_OPT_TOS), good[i].tos);
	}
	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++) {
		int err;

		setenv("VAHANA_TOS", bad[i], 1);
		err = msk_init(&t, &attr);
		unsetenv("VAHANA_TOS");
		assert_int_equal(err, EINVAL);
		assert_true(strstr(msk_last_error(), "VAHANA_TOS") &&
			    strstr(msk_last_error(), bad[i]));
	}
}

static int dscp_bits_of(const struct end *end)
{
	bool v4 = msk_get_dst_addr(end->t)->sa_family == AF_INET;
	socklen_t size = sizeof(int);
	int tos = -1;

	if (on_verbs())
		return queue_pair_of(end, IBV_QP_AV).ah_attr.grh.traffic_class & DSCP_BITS;
	assert_ok(getsockopt(socket_of(end), v4 ? IPPROTO_IP : IPPROTO_IPV6,
			     v4 ? IP_TOS : IPV6_TCLASS, &tos, &size));
	return tos & DSCP_BITS;
}

/* Each side is tuned alone, so that neither can pass on the strength of the other. */
static void assert_tos_is_used(char *node)
{
	assert_int_equal(dscp_bits_of(pair_tuned(node, CLIENT, MSK_OPT_TOS, 106).client), 104);
	assert_int_equal(dscp_bits_of(pair_tuned(node, SERVER, MSK_OPT_TOS, 72).server), 72);
	assert_int_equal(dscp_bits_of(pair_tuned(node, 0, MSK_OPT_TOS, 0).client), 0);
}

TEST(tos_reaches_both_ends)
{
	skip_on_iwarp("an iWARP device does not show its type of service");
	assert_tos_is_used(NULL);
}

TEST(tos_reaches_both_ends_over_ipv6)
{
	char *node = getenv("VAHANA_TEST_ADDR6") ?: "::1";

	skip_on_iwarp("an iWARP device does not show its type of service");
	if (msk_bind_server(end_new(&(msk_trans_attr_t){ .node = node }, 1, "0")->t))
		skip_because("there is no IPv6 address to listen on");
	assert_tos_is_used(node);
}

TEST(tos_reaches_an_ipv4_child_of_a_listener_on_all_addresses)
{
	struct end *listener = end_new(&(msk_trans_attr_t){ .node = "::" }, 1, "0");

	skip_on_iwarp("an iWARP device does not show its type of service");
	assert_ok(msk_set_option(listener->t, MSK_OPT_TOS, 40));
	assert_int_equal(dscp_bits_of(pair_on(bind_listener(listener), NULL).server), 40);
}

TEST(retries_reach_the_queue_pair)
{
	if (!on_verbs() || on_iwarp_device())
		skip_because("TCP has retries of its own");
	for (int side = SERVER; side <= CLIENT; side++) {
		struct pair a = pair_tuned(NULL, side, MSK_OPT_ACK_TIMEOUT, 21);
		struct pair b = pair_tuned(NULL, side, MSK_OPT_RETRY_COUNT, 2);
		struct end *timed = side == SERVER ? a.server : a.client;
		struct end *counted = side == SERVER ? b.server : b.client;

		assert_int_equal(queue_pair_of(timed, IBV_QP_TIMEOUT).timeout, 21);
		assert_int_equal(queue_pair_of(counted, IBV_QP_RETRY_CNT).retry_cnt, 2);
	}
}

/* On tcp the requests can be counted, as they wait in the socket of a peer that is held up. */
static void assert_reads_go_in_twos(struct end *from, struct end *to)
{
	struct op *local = ops_new(from, 9, 100), *remote = ops_new(to, 1, 100);
	struct gate *gate = block_worker(from, to);
	int waiting;

	op_fill(remote, 5);
	for (int i = 0; i < 9; i++)
		assert_ok(post_read(&local[i], remote));
	if (path_of(to) == MSK_PATH_SOCKET) {
		await_rest();
		eventually(!ioctl(socket_of(to), FIONREAD, &waiting) &&
			   waiting >= 2 * READ_REQUEST_BYTES);
		assert_int_equal(waiting, 2 * READ_REQUEST_BYTES);
	} else if (on_verbs() && !on_iwarp_device()) {
		assert_int_equal(queue_pair_of(from, IBV_QP_MAX_QP_RD_ATOMIC).max_rd_atomic, 2);
	}
	open_gate(gate);
	eventually(count_ok(local, 9) == 9);
	assert_true(op_holds(&local[8], 100, 5));
}

TEST(a_read_depth_at_either_end_limits_both)
{
	for (int side = SERVER; side <= CLIENT; side++) {
		struct pair p = pair_tuned(NULL, side, MSK_OPT_READ_DEPTH, 2);

		assert_reads_go_in_twos(p.client, p.server);
		assert_reads_go_in_twos(p.server, p.client);
	}
}

TEST(a_read_depth_of_0_leaves_all_but_reads)
{
	for (int side = SERVER; side <= CLIENT; side++) {
		struct pair p = pair_tuned(NULL, side, MSK_OPT_READ_DEPTH, 0);
		struct op *near = ops_new(p.client, 1, 8), *far = ops_new(p.server, 1, 8);

		/* An iWARP device need not tell its client what the server has answered. */
		if (side == CLIENT || !on_iwarp_device())
			assert_int_equal(post_read(near, far), ENOTSUP);
		assert_int_equal(post_read(far, near), ENOTSUP);
		assert_false(msk_get_capabilities(p.server->t) & (MSK_CAP_READ | MSK_CAP_ATOMIC));
		assert_works(p.client, p.server);
		assert_works(p.server, p.client);
	}
}

TEST(without_inlining_the_cpu_reads_no_payload)
{
	struct pair p;
	struct op *in;
	msk_pool_t *pool;
	msk_data_t *out;

	if (!on_verbs() || on_iwarp_device() || on_model_card())
		skip_because("tcp, siw and the model card send through the program's mapping");
	p = pair_tuned(NULL, SERVER, MSK_OPT_INLINE_SIZE, 0);
	in = ops_new(p.client, 1, 8);
	pool = msk_pool_new(p.server->t, 1, 8, IBV_ACCESS_LOCAL_WRITE);
	out = msk_pool_get(pool);
	memcpy(out->data, "hidden!", out->size = 8);
	assert_ok(mprotect(out->data, 8, PROT_NONE));
	assert_ok(post_recv(in));
	assert_ok(msk_wait_send(p.server->t, out));
	eventually(in->ok);
	assert_string_equal((char *)in->d.data, "hidden!");
	assert_ok(msk_pool_put(pool, out) || msk_pool_destroy(&pool));
}

TEST(read_access_is_what_a_reads_buffer_needs)
{
	struct pair p = pair_new(NULL);
	long access = option_of(p.client, MSK_OPT_READ_ACCESS);
	struct op *local = ops_with_access(p.client, 1, 64, (int)access);
	struct op *remote = ops_new(p.server, 1, 64);

	assert_int_equal(access, IBV_ACCESS_LOCAL_WRITE |
					 (on_iwarp_device() ? IBV_ACCESS_REMOTE_WRITE : 0));
	assert_int_equal(option_of(p.server, MSK_OPT_READ_ACCESS), access);
	op_fill(remote, 3);
	assert_ok(post_read(local, remote));
	eventually(local->ok);
	assert_true(op_holds(local, 64, 3));

	assert_int_equal(msk_set_option(p.client->t, MSK_OPT_READ_ACCESS, access), EINVAL);
	assert_non_null(strstr(msk_last_error(), "can only be read"));
	assert_int_equal(msk_get_option(end_new(NULL, 0, "1")->t, MSK_OPT_READ_ACCESS, &access),
			 EINVAL);
	assert_non_null(strstr(msk_last_error(), "no device yet"));
}
