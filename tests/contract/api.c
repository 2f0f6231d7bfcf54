/* SPDX-License-Identifier: MIT */
/* The functions and attributes, beside the twelve points. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "harness.h"

static int init_result(msk_trans_attr_t attr)
{
	msk_trans_t *t = (msk_trans_t *)&attr;
	int err = msk_init(&t, &attr);

	assert_true(!t == !!err);
	msk_destroy_trans(&t);
	return err;
}

#define INIT_WITH(...) init_result((msk_trans_attr_t){ .node = "n", .port = "1", __VA_ARGS__ })

TEST(api_init_checks_attributes)
{
	char prefix[200] = { 0 };

	assert_int_equal(init_result((msk_trans_attr_t){ .node = "n" }), EDESTADDRREQ);
	assert_int_equal(init_result((msk_trans_attr_t){ .port = "1" }), EDESTADDRREQ);
	assert_int_equal(INIT_WITH(.conn_type = RDMA_PS_UDP), EPROTONOSUPPORT);
	assert_int_equal(INIT_WITH(.sq_depth = -1), EINVAL);
	assert_int_equal(INIT_WITH(.max_recv_sge = 100000), EINVAL);
	assert_int_equal(INIT_WITH(.timeout = -1), EINVAL);
	assert_int_equal(INIT_WITH(.stats_prefix = memset(prefix, 'x', 199)), ENAMETOOLONG);
	assert_ok(INIT_WITH(.conn_type = RDMA_PS_IB, .worker_count = -1, .worker_queue_size = -5));
	assert_int_equal(msk_init(NULL, NULL), EINVAL);
}

TEST(api_defaults_and_copies)
{
	char node[] = "somewhere", port[] = "42";
	msk_trans_t *t = end_new(&(msk_trans_attr_t){ .node = node }, 0, port)->t;

	node[0] = port[0] = 'X';
	assert_string_equal(t->node, "somewhere");
	assert_string_equal(t->port, "42");
	assert_int_equal(t->state, MSK_INIT);
	assert_int_equal(t->server, MSK_CLIENT);
	assert_int_equal(t->timeout, 30000);
	assert_true(t->sq_depth == 50 && t->rq_depth == 50);
	assert_true(t->max_send_sge == 1 && t->max_recv_sge == 1);
	assert_int_equal(t->conn_type, RDMA_PS_TCP);
	assert_true(t->pd && !t->pd->private && !t->srq);
	assert_int_equal(sizeof(msk_rloc_t), 16);
}

TEST(api_states_and_inheritance)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .sq_depth = 7, .timeout = 29000 });
	struct end *client = dial(listener, NULL), *child;
	struct job *connecting;
	msk_trans_t *t;

	assert_int_equal(listener->t->state, MSK_LISTENING);
	assert_int_equal(client->t->state, MSK_ROUTE_RESOLVED);
	assert_fails(msk_accept_one_wait(listener->t, 1), ETIMEDOUT);

	connecting = finalize_in_background(client);
	t = msk_accept_one(listener->t);
	assert_non_null(t);
	assert_ptr_equal(t->private_data, listener);
	assert_true(t->state == MSK_CONNECT_REQUEST && t->server == MSK_SERVER_CHILD);
	assert_true(t->sq_depth == 7 && t->timeout == 29000);
	assert_true(t->disconnect_callback == listener->t->disconnect_callback);
	t->private_data = child = scratch(sizeof(*child));
	child->t = t;
	assert_ok(msk_finalize_accept(t));
	assert_ok(job_result(connecting));
	assert_true(state_of(child) == MSK_CONNECTED && state_of(client) == MSK_CONNECTED);
	assert_true(!t->cm_id == !on_verbs() && !t->qp == !on_verbs());
	assert_true(!msk_getpd(t)->pd == !on_verbs());
	msk_destroy_trans(&t);
	assert_null(t);
}

TEST(api_calls_in_the_wrong_state)
{
	struct end *fresh = end_new(NULL, 0, "1"), *unbound = end_new(NULL, 1, "0");
	struct pair p = pair_new(NULL);

	assert_int_equal(msk_finalize_connect(fresh->t), EINVAL);
	assert_int_equal(msk_bind_server(fresh->t), EINVAL);
	assert_fails(msk_reg_mr(fresh->t, &p, 1, 0), EINVAL);
	assert_fails(msk_accept_one(unbound->t), EINVAL);
	assert_fails(msk_accept_one(p.client->t), EINVAL);
	assert_int_equal(msk_connect(p.listener->t), EINVAL);
	assert_int_equal(msk_bind_server(p.listener->t), EINVAL);
	assert_int_equal(msk_connect(p.client->t), EINVAL);
	assert_int_equal(msk_finalize_connect(p.client->t), EINVAL);
	assert_int_equal(msk_finalize_accept(p.server->t), EINVAL);
	assert_works(p.client, p.server);
}

TEST(api_timed_accept)
{
	struct end *listener = listen_with(NULL);
	struct timespec at, after;

	clock_gettime(CLOCK_REALTIME, &at);
	at.tv_nsec = (at.tv_nsec + 100000000) % 1000000000;
	at.tv_sec += at.tv_nsec < 100000000;
	assert_fails(msk_accept_one_timedwait(listener->t, &at), ETIMEDOUT);
	clock_gettime(CLOCK_REALTIME, &after);
	assert_true(after.tv_sec > at.tv_sec || after.tv_nsec >= at.tv_nsec);
	at.tv_sec = -1;
	assert_fails(msk_accept_one_timedwait(listener->t, &at), ETIMEDOUT);
}

TEST(api_failures_name_their_cause)
{
	struct end *listener = listen_with(NULL), *client = dial(listener, NULL);
	const msk_trans_attr_t wildcard = { .node = "::" };
	const char *why;

	assert_int_equal(msk_bind_server(end_new(NULL, 1, listener->port)->t), EADDRINUSE);
	assert_int_equal(msk_bind_server(end_new(&wildcard, 1, listener->port)->t), EADDRINUSE);
	assert_int_equal(msk_bind_server(end_new(NULL, 1, "65536")->t), EINVAL);
	assert_int_equal(msk_connect(end_new(NULL, 0, "no-such-service")->t), ENXIO);
	assert_ok(msk_get_reason(client->t, &why));
	assert_string_equal(why, "");

	destroy(listener);
	assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	assert_int_equal(state_of(client), MSK_ERROR);
	assert_int_equal(msk_get_reason(client->t, &why), ECONNREFUSED);
	assert_non_null(strstr(why, on_verbs() ? "verbs" : "tcp"));
	assert_non_null(strstr(why, "VAHANA_PROVIDER"));
}

TEST(api_reasons_are_printable)
{
	struct end *client = end_new(NULL, 0, "\033[2J");
	const char *why;

	assert_int_equal(msk_connect(client->t), ENXIO);
	msk_get_reason(client->t, &why);
	assert_non_null(strstr(why, "\\x1b[2J"));
}

TEST(api_addresses)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .node = "::" });
	struct pair p = pair_on(listener, NULL);
	sockaddr_union_t peer;
	char text[64];

	memcpy(&peer, msk_get_dst_addr(p.server->t), sizeof(struct sockaddr_storage));
	assert_int_equal(peer.sa.sa_family, AF_INET);
	assert_string_equal(inet_ntop(AF_INET, &peer.sa_in.sin_addr, text, 64), test_address());
	assert_memory_equal(&peer, msk_get_src_addr(p.client->t), sizeof(peer.sa_in));
	assert_int_equal(msk_get_src_addr(p.server->t)->sa_family, AF_INET);
	assert_int_equal(msk_get_dst_port(p.client->t), msk_get_src_port(listener->t));
	assert_int_equal(msk_get_src_port(p.server->t), msk_get_src_port(listener->t));

	destroy(p.client);
	eventually(p.server->disconnects);
	assert_int_equal(msk_get_dst_port(p.server->t), peer.sa_in.sin_port);
}

TEST(api_ipv6)
{
	msk_trans_attr_t attr = { .node = getenv("VAHANA_TEST_ADDR6") ?: "::1" };
	struct end *listener = listen_with(&(msk_trans_attr_t){ .node = "::" });
	struct pair p;

	if (msk_get_src_addr(listener->t)->sa_family != AF_INET6 ||
	    access("/proc/net/if_inet6", R_OK))
		skip_because("the host has no IPv6");
	p = pair_on(listener, &attr);
	assert_int_equal(msk_get_dst_addr(p.server->t)->sa_family, AF_INET6);
	assert_works(p.server, p.client);
}

TEST(api_privport)
{
	const msk_trans_attr_t attr = { .privport = 1 };
	struct end *listener = listen_with(NULL);
	uint16_t first, second;

	if (geteuid())
		skip_because("a privileged port takes privilege");
	first = ntohs(msk_get_dst_port(pair_on(listener, &attr).server->t));
	second = ntohs(msk_get_dst_port(pair_on(listener, &attr).server->t));
	assert_in_range(first, 513, 1023);
	assert_in_range(second, 513, 1023);
	assert_int_not_equal(first, second);
}

static void assert_private_data(struct end *end, const uint8_t *expected, size_t size)
{
	size_t got;
	const uint8_t *data = msk_get_private_data(end->t, &got);

	assert_true(got >= size);
	if (size)
		assert_memory_equal(data, expected, size);
	for (size_t i = size; i < got; i++)
		assert_int_equal(data[i], 0);
}

TEST(api_private_data)
{
	struct end *listener = listen_with(NULL);
	struct pair p = { .client = dial(listener, NULL) };
	uint8_t bytes[256];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(i + 1);
	assert_int_equal(msk_set_private_data(p.client->t, bytes, 57), EMSGSIZE);
	assert_ok(msk_set_private_data(p.client->t, bytes, MSK_MAX_CONNECT_DATA));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(listener);
	assert_private_data(p.server, bytes, MSK_MAX_CONNECT_DATA);
	assert_int_equal(msk_set_private_data(p.server->t, bytes, 197), EMSGSIZE);
	assert_ok(msk_set_private_data(p.server->t, bytes + 1, MSK_MAX_ACCEPT_DATA));
	pair_finish(&p);
	assert_private_data(p.client, bytes + 1, MSK_MAX_ACCEPT_DATA);
	assert_int_equal(msk_set_private_data(p.client->t, bytes, 1), EBUSY);

	p = pair_begin(listener, NULL);
	assert_private_data(p.server, NULL, 0);
	/* It is for an acceptance, so a refusal must not give it away. */
	assert_ok(msk_set_private_data(p.server->t, "keys", 4));
	destroy(p.server);
	assert_int_equal(job_result(p.connecting), ECONNREFUSED);
	assert_private_data(p.client, NULL, 0);
}

TEST(api_options)
{
	struct end *listener = end_new(&(msk_trans_attr_t){ .node = "127.0.0.1" }, 1, "0");
	struct pair p = pair_new(NULL);
	long value;

	assert_int_equal(msk_set_option(listener->t, MSK_OPT_PROVIDER, 9), EINVAL);
	assert_int_equal(msk_set_option(listener->t, 0, 0), ENOPROTOOPT);
	assert_ok(msk_set_option(listener->t, MSK_OPT_PROVIDER, MSK_PROVIDER_TCP));
	assert_ok(msk_bind_server(listener->t));
	assert_null(listener->t->cm_id);
	assert_int_equal(msk_set_option(listener->t, MSK_OPT_PROVIDER, MSK_PROVIDER_VERBS), EBUSY);

	assert_int_equal(msk_set_option(p.client->t, MSK_OPT_SPIN_US, -2), EINVAL);
	assert_ok(msk_set_option(p.client->t, MSK_OPT_SPIN_US, 0));
	assert_ok(msk_set_option(p.listener->t, MSK_OPT_SPIN_US, 1000));
	assert_ok(msk_get_option(p.server->t, MSK_OPT_SPIN_US, &value));
	assert_int_equal(value, 1000);
	assert_works(p.client, p.server);
	assert_works(p.server, p.client);
}

TEST(api_provider_from_the_environment)
{
	const char *old = getenv("VAHANA_PROVIDER");
	char saved[16];
	bool has_device = on_model_card() || !access("/dev/infiniband/uverbs0", F_OK), automatic;
	int bad, forced;

	snprintf(saved, sizeof(saved), "%s", old ?: "");
	setenv("VAHANA_PROVIDER", "carrier-pigeon", 1);
	bad = INIT_WITH();
	setenv("VAHANA_PROVIDER", "auto", 1);
	automatic = on_verbs();
	setenv("VAHANA_PROVIDER", "verbs", 1);
	forced = msk_bind_server(end_new(&(msk_trans_attr_t){ .node = "::" }, 1, "0")->t);
	setenv("VAHANA_PROVIDER", saved, 1);
	assert_int_equal(bad, EINVAL);
	assert_int_equal(automatic, has_device);
	assert_int_equal(forced, has_device ? 0 : ENODEV);
}

TEST(api_counters)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .debug = MSK_DEBUG_SPEED });
	struct pair plain = pair_new(NULL);
	const struct msk_stats *in = &p.server->t->stats, *out = &p.client->t->stats;

	assert_works(p.client, p.server);
	assert_works(p.client, p.server);
	assert_works(plain.client, plain.server);
	destroy(plain.client);
	eventually(plain.server->disconnects);
	assert_int_equal(plain.server->t->stats.nsec_callback, 0);
	assert_true(out->tx_pkt == 2 && out->tx_bytes == 200 && !out->rx_pkt && !out->tx_err);
	destroy(p.client);
	eventually(p.server->disconnects);
	assert_true(in->rx_pkt == 2 && in->rx_bytes == 200 && !in->tx_pkt && !in->rx_err);
	assert_true(in->nsec_callback > 0 && in->nsec_compevent >= in->nsec_callback);
}

static void read_socket(const char *path, char *text, size_t size)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	ssize_t got;

	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", path);
	assert_ok(connect(fd, (struct sockaddr *)&addr, sizeof(addr)));
	got = recv(fd, text, size - 1, MSG_WAITALL);
	close(fd);
	assert_true(got > 0);
	text[got] = '\0';
}

TEST(api_stats_socket)
{
	char dir[] = "/tmp/vahana-XXXXXX", prefix[32], pattern[40], text[512];
	struct end *listener;
	struct pair a, b;
	struct stat st;
	glob_t found;

	assert_non_null(mkdtemp(dir));
	snprintf(prefix, sizeof(prefix), "%s/s-", dir);
	snprintf(pattern, sizeof(pattern), "%s*", prefix);
	listener = listen_with(&(msk_trans_attr_t){ .stats_prefix = prefix });
	a = pair_on(listener, NULL);
	b = pair_on(listener, NULL);
	assert_works(a.client, a.server);
	assert_works(b.client, b.server);

	assert_ok(glob(pattern, 0, NULL, &found));
	assert_int_equal(found.gl_pathc, 2);
	assert_ok(stat(found.gl_pathv[1], &st));
	assert_int_equal(st.st_mode, S_IFSOCK | 0600);
	read_socket(found.gl_pathv[1], text, sizeof(text));
	globfree(&found);
	assert_non_null(strstr(text, "\nrx_bytes 100\nrx_pkt 1\n"));

	destroy(a.server);
	destroy(b.server);
	assert_ok(rmdir(dir));
	a.client = end_new(&(msk_trans_attr_t){ .stats_prefix = prefix }, 0, listener->port);
	assert_int_equal(msk_connect(a.client->t), ENOENT);
}

/* What @act writes to @fd. */
static const char *output_of(int fd, void (*act)(void))
{
	int saved = dup(fd), file = memfd_create("output", 0);
	char *text = scratch(64 * KIB);

	fflush(NULL);
	dup2(file, fd);
	act();
	fflush(NULL);
	dup2(saved, fd);
	close(saved);
	assert_true(pread(file, text, 64 * KIB - 1, 0) >= 0);
	close(file);
	return text;
}

static void describe_device(void)
{
	msk_print_devinfo(pair_new(NULL).server->t);
}

TEST(api_descriptions)
{
	assert_non_null(strstr(output_of(STDOUT_FILENO, describe_device),
			       on_verbs() ? "provider: verbs\n" : "provider: tcp\n"));
	assert_string_equal(msk_wc_status_str(IBV_WC_WR_FLUSH_ERR), "IBV_WC_WR_FLUSH_ERR");
	assert_non_null(msk_wc_status_str(1000));
}

static void converse(void)
{
	struct pair p = pair_new(NULL);

	assert_works(p.client, p.server);
	destroy(p.client);
	destroy(p.server);
	destroy(p.listener);
}

TEST(api_log)
{
	char path[] = "/tmp/vahana-XXXXXX", text[4096] = "";
	int fd = mkstemp(path);
	const char *loud, *redirected;

	assert_string_equal(output_of(STDERR_FILENO, converse), "");
	setenv("VAHANA_DEBUG", "0x9", 1);
	loud = output_of(STDERR_FILENO, converse);
	setenv("VAHANA_LOG_FILE", path, 1);
	redirected = output_of(STDERR_FILENO, converse);
	unsetenv("VAHANA_LOG_FILE");
	unsetenv("VAHANA_DEBUG");
	unlink(path);
	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);

	assert_non_null(strstr(loud, on_verbs() ? "the verbs provider" : "the tcp provider"));
	assert_non_null(strstr(loud, "receive of 100 bytes"));
	assert_null(strstr(loud, "send of"));
	assert_string_equal(redirected, "");
	assert_non_null(strstr(text, "receive of 100 bytes"));
}

static void await_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	assert_ok(rdma_get_cm_event(channel, &event));
	assert_int_equal(event->event, type);
	rdma_ack_cm_event(event);
}

static int await_established(void *channel)
{
	struct rdma_cm_event *event;

	return rdma_get_cm_event(channel, &event) ?: rdma_ack_cm_event(event);
}

/* As Linux's 9P client does. One late acknowledgement must not make this side give up. */
TEST(api_a_client_that_asks_for_no_retries)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };
	struct end *listener, *server;
	struct ibv_qp_attr attr;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	struct job *connecting;

	if (!on_verbs() || on_iwarp_device())
		skip_because("only InfiniBand and RoCE have a retry count");
	listener = listen_with(NULL);
	channel = rdma_create_event_channel();
	assert_ok(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	assert_ok(rdma_resolve_addr(id, NULL, msk_get_src_addr(listener->t), 30000));
	await_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, 30000));
	await_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	init.send_cq = init.recv_cq = ibv_create_cq(id->verbs, 2, NULL, NULL, 0);
	assert_ok(rdma_create_qp(id, listener->t->pd->pd, &init));
	assert_ok(rdma_connect(id, &(struct rdma_conn_param){ 0 }));
	connecting = job_start(await_established, channel);
	server = accept_child(listener);
	assert_ok(msk_finalize_accept(server->t) || job_result(connecting));
	assert_ok(ibv_query_qp(server->t->qp, &attr, IBV_QP_RETRY_CNT,
			       &(struct ibv_qp_init_attr){ 0 }));
	assert_true(attr.retry_cnt > 0);
	rdma_destroy_qp(id);
	assert_ok(ibv_destroy_cq(init.send_cq) || rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}
