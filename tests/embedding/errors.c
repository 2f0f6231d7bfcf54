/* SPDX-License-Identifier: MIT */
/* Each failure has a sentence of its own. */
#include "additions/steps.h"

/* A failure that is no part of any test comes first, so that a stale sentence cannot pass. */
#define assert_says(call, err, words)                                             \
	do {                                                                      \
		msk_provider_name((enum msk_provider)99);                         \
		assert_int_equal(call, err);                                      \
		if (!strstr(msk_last_error(), words))                             \
			fail_msg("\"%s\" lacks \"%s\"", msk_last_error(), words); \
	} while (0)

#define post_n(t, data, count) msk_post_n_send(t, data, count, NULL, NULL, NULL)
#define post_one(t, data) msk_post_send(t, data, NULL, NULL, NULL)

static int init_with(msk_trans_attr_t attr)
{
	msk_trans_t *t;

	attr.node = attr.port = "1";
	return msk_init(&t, &attr);
}

static char *copy_of(const char *text)
{
	return text ? memcpy(scratch(strlen(text) + 1), text, strlen(text) + 1) : NULL;
}

static int init_under(const char *name, const char *value)
{
	char *old = copy_of(getenv(name));
	int err;

	setenv(name, value, 1);
	err = init_with((msk_trans_attr_t){ 0 });
	if (old)
		setenv(name, old, 1);
	else
		unsetenv(name);
	return err;
}

TEST(init_names_the_attribute_or_the_variable)
{
	msk_trans_t *t;

	assert_says(msk_init(&t, NULL), EINVAL, "attr is NULL");
	assert_says(msk_init(&t, &(msk_trans_attr_t){ 0 }), EDESTADDRREQ, "node and port");
	assert_says(init_with((msk_trans_attr_t){ .rq_depth = -3 }), EINVAL, "rq_depth is -3");
	assert_says(init_with((msk_trans_attr_t){ .max_send_sge = 129 }), EINVAL, "at most 128");
	assert_says(init_with((msk_trans_attr_t){ .conn_type = 9 }), EPROTONOSUPPORT, "is 0x9");
	assert_says(init_under("VAHANA_PROVIDER", "a\033b"), EINVAL, "\"a\\x1bb\"");
	assert_says(init_under("VAHANA_KEEPALIVE_MS", "5"), EINVAL, "VAHANA_KEEPALIVE_MS");
	assert_says(init_under("VAHANA_CRC", "yes"), EINVAL, "VAHANA_CRC");
}

TEST(a_post_names_the_state_that_is_wrong)
{
	struct pair p = pair_new(NULL);
	msk_data_t empty = { 0 };

	assert_says(post_one(NULL, &empty), EINVAL, "transport is NULL");
	assert_says(post_one(p.listener->t, &empty), EINVAL, "is a listener");
	assert_says(post_one(end_new(NULL, 0, "1")->t, &empty), EINVAL, "no route yet");
	assert_says(post_one(dial(p.listener, NULL)->t, &empty), EINVAL, "not established");
	assert_ok(msk_disconnect(p.client->t));
	assert_says(post_one(p.client->t, &empty), EINVAL, "has ended: closed by this side");
}

TEST(a_post_names_the_argument_that_is_wrong)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .max_send_sge = 2 });
	msk_data_t good = ops_new(p.client, 1, 16)->d, bad = good;
	msk_rloc_t rloc = { .raddr = 4, .size = 10 };
	msk_trans_t *t = p.client->t;

	good.next = NULL;
	assert_says(post_one(t, NULL), EINVAL, "data is NULL");
	assert_says(post_n(t, &good, 3), EINVAL,
		    "num_sge is 3, and must be from 1 to max_send_sge");
	assert_says(post_n(t, &good, 2), EINVAL, "chain ends after 1");
	assert_says(post_one(t, &ops_new(p.server, 1, 8)->d), EINVAL, "another protection domain");
	bad.size = 99;
	assert_says(post_one(t, &bad), EINVAL, "outside its mr of 17 bytes");
	bad.mr = NULL;
	good.next = &bad;
	assert_says(post_n(t, &good, 2), EINVAL, "element 1 has 99 bytes, but its mr is NULL");
	assert_says(msk_wait_read(t, &good, NULL), EINVAL, "the read: rloc is NULL");
	assert_says(msk_wait_write(t, &good, &rloc), EMSGSIZE,
		    "16 bytes, and the remote location has 10");
	if (!(msk_get_capabilities(t) & MSK_CAP_ATOMIC))
		return;
	assert_says(msk_post_fetch_add(t, &good, &rloc, 1, NULL, NULL, NULL), EINVAL, "size is 16");
	good.size = 8;
	assert_says(msk_post_fetch_add(t, &good, &rloc, 1, NULL, NULL, NULL), EINVAL, "0x4 is not");
}

static int wait_and_keep_sentence(void *arg)
{
	struct op *op = arg;
	int err = *msk_last_error() ? -1 : run_wait_recv(op);

	op->context = copy_of(msk_last_error());
	return err;
}

TEST(a_wait_gives_its_own_thread_the_reason_of_the_connection)
{
	for (int too_long = 0; too_long < 2; too_long++) {
		struct pair p = pair_new(NULL);
		struct op *in = ops_new(p.server, 1, 8);
		struct job *job;
		const char *why;

		assert_int_equal(post_one(NULL, NULL), EINVAL);
		job = job_start(wait_and_keep_sentence, in);
		job_await_sleep(job);
		if (too_long)
			assert_ok(post_send(ops_new(p.client, 1, 9)));
		else
			destroy(p.client);
		assert_int_equal(job_result(job), too_long ? EMSGSIZE : ECONNRESET);
		msk_get_reason(p.server->t, &why);
		assert_true(*why && strstr(in->context, why));
		assert_non_null(strstr(msk_last_error(), "transport is NULL"));
	}
}

TEST(listening_and_private_data_name_their_mistakes)
{
	struct pair p = pair_new(NULL);
	msk_trans_t *l = p.listener->t, *c = p.client->t;
	struct end *by_callback = end_new(NULL, 1, "0");
	size_t size;

	assert_says(msk_bind_server(c), EINVAL, "is a client");
	assert_says(errno_of(msk_accept_one(p.server->t)), EINVAL, "is a child");
	assert_says(errno_of(msk_accept_one(by_callback->t)), EINVAL, "not bound");
	listen_by_callback(by_callback);
	assert_says(errno_of(msk_accept_one(by_callback->t)), EINVAL, "request callback");
	assert_says(errno_of(msk_accept_one_wait(l, -2)), EINVAL, "-2 ms");
	assert_says(errno_of(msk_accept_one_wait(l, 1)), ETIMEDOUT, "in time");
	assert_says(msk_set_request_callback(l, NULL, NULL), EBUSY, "bound already");
	assert_says(msk_set_private_data(l, "", 0), EINVAL, "a listener");
	assert_says(msk_set_private_data(c, "", 57), EMSGSIZE, "57 bytes are over the limit of 56");
	assert_says(msk_set_private_data(c, "", 0), EBUSY, "finalize");
	assert_says(msk_reject(c, "", 0), EINVAL, "not a child");
	assert_says(errno_of(msk_get_private_data(l, &size)), ENODATA, "no private data");
	assert_ok(msk_disconnect(l));
	assert_says(errno_of(msk_accept_one(l)), ECANCELED, "stopped: closed by this side");
}

TEST(memory_options_and_loops_name_their_mistakes)
{
	struct pair p = pair_new(NULL);
	msk_trans_t *t = p.client->t, *fresh = end_new(NULL, 0, "1")->t;
	msk_pool_t *pool = msk_pool_new(t, 1, 8, 0);
	msk_data_t *data = msk_pool_get(pool);
	msk_loop_t *loop;

	assert_says(errno_of(msk_reg_mr(fresh, &p, 1, 0)), EINVAL, "no device yet");
	assert_says(errno_of(msk_reg_mr(t, NULL, 7, 0)), EINVAL, "7 bytes: the address is NULL");
	assert_says(errno_of(msk_reg_mr(t, &p, 0, 0)), EINVAL, "empty");
	assert_says(errno_of(msk_reg_mr(t, &p, 1, IBV_ACCESS_REMOTE_WRITE)), EINVAL, "LOCAL_WRITE");
	assert_says(msk_dereg_mr(NULL), EINVAL, "mr is NULL");
	assert_says(errno_of(msk_make_rloc(NULL, 0, 0)), EINVAL, "mr is NULL");
	assert_says(errno_of(msk_pool_new(t, 0, 8, 0)), EINVAL, "0 buffers of 8 bytes");
	assert_says(errno_of(msk_pool_get(pool)), ENOBUFS, "all are taken");
	assert_says(msk_pool_destroy(&pool), EBUSY, "1 of its 1 buffers");
	assert_says(msk_pool_put(pool, &(msk_data_t){ 0 }), EINVAL, "not of this pool");
	assert_ok(msk_pool_put(pool, data));
	assert_says(msk_pool_put(pool, data), EINVAL, "in the pool already");
	assert_ok(msk_pool_destroy(&pool));

	assert_says(msk_set_option(t, MSK_OPT_SPIN_US, -5), EINVAL, "MSK_OPT_SPIN_US to -5");
	assert_says(msk_set_option(t, MSK_OPT_CRC, 1), EBUSY, "finalize");
	assert_says(msk_set_option(t, (enum msk_option)77, 1), ENOPROTOOPT, "option 77");
	assert_says(msk_set_worker_cpus(t, &(int){ 100000 }, 1), EINVAL, "CPU 100000");
	assert_says(msk_each_port(NULL, NULL), EINVAL, "visit is NULL");

	assert_says(errno_of(msk_loop_new(t)), EBUSY, "started already");
	loop = msk_loop_new(fresh);
	assert_says(msk_wait_send(fresh, data), ENOTSUP, "msk_loop_new()");
	assert_says(msk_loop_destroy(&loop), EBUSY, "1 of its transports");
	destroy(fresh->private_data);
	assert_ok(msk_loop_destroy(&loop));
}

static void ignore(msk_trans_t *t, void *arg)
{
}

TEST(the_calls_for_layers_name_their_mistakes)
{
	struct pair p = pair_new(NULL);
	msk_trans_t *t = p.client->t;

	assert_says(msk_set_gone_callback(NULL, NULL, NULL), EINVAL, "transport is NULL");
	assert_says(msk_set_timer(NULL, 0, ignore, NULL), EINVAL, "transport is NULL");
	assert_says(msk_set_timer(t, 0, NULL, NULL), EINVAL, "callback is NULL");
	assert_says(msk_abort(NULL, EIO, ""), EINVAL, "transport is NULL");
	assert_says(msk_abort(t, 0, ""), EINVAL, "0 is not an errno value");
	assert_says(errno_of(msk_clone(NULL)), EINVAL, "transport is NULL");
	assert_says(errno_of(msk_clone(p.server->t)), EINVAL, "not a client");
	assert_ok(msk_set_option(t, MSK_OPT_RECV_TIMEOUT_MS, 1));
	assert_says(run_wait_recv(ops_new(p.client, 1, 8)), ETIMEDOUT, "MSK_OPT_RECV_TIMEOUT_MS");
	assert_ok(msk_abort(t, EIO, "enough"));
	eventually(p.client->disconnects);
	assert_says(msk_set_timer(t, 0, ignore, NULL), EINVAL, "has ended: enough");
}

TEST(a_layer_sets_the_sentence_and_may_quote_the_last)
{
	errno = EXDEV;
	assert_int_equal(msk_set_last_error(EIO, "call %d\n", 7), EIO);
	assert_int_equal(msk_set_last_error(EPIPE, "cannot go on: %s!", msk_last_error()), EPIPE);
	assert_int_equal(errno, EXDEV);
	assert_string_equal(msk_last_error(), "cannot go on: call 7\\x0a!");
}

static void count_line(int bit, const char *line, void *count)
{
	*(atomic_int *)count += bit == MSK_DEBUG_EVENT && strstr(line, "cannot post");
}

TEST(a_mistake_is_logged_if_asked_for_and_a_full_queue_is_not)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 1 });
	atomic_int *lines = scratch(sizeof(*lines));
	struct op *in = ops_new(p.client, 1, 8);
	int full;

	assert_ok(msk_set_option(p.client->t, MSK_OPT_NONBLOCK, 1));
	assert_ok(post_recv(in));
	await_rest();
	msk_set_log_callback(count_line, lines);
	post_one(p.client->t, NULL);
	__atomic_store_n(&p.client->t->debug, MSK_DEBUG_EVENT, __ATOMIC_RELAXED);
	post_one(p.client->t, NULL);
	full = post_recv(in);
	__atomic_store_n(&p.client->t->debug, 0, __ATOMIC_RELAXED);
	msk_set_log_callback(NULL, NULL);
	assert_true(full == EAGAIN && strstr(msk_last_error(), "receive queue is full"));
	assert_int_equal(*lines, 1);
}
