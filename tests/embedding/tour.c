/* SPDX-License-Identifier: MIT */
#include <sched.h>
#include <vahana-calls.h>

#include "tour.h"

#define SIZE 65536
#define ACCESS (ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC)

#define expect(condition) ((condition) ? (void)0 : give_up(__LINE__))
#define ok(call) expect((call) == 0)
#define blocking(call)                                                \
	({                                                            \
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL); \
		__auto_type result_ = (call);                         \
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);  \
		result_;                                              \
	})

/* All is static, to leave the stack to the library. */
static msk_trans_t *listener, *client, *server;
static msk_loop_t *loop;
static msk_pool_t *pool;
static msk_data_t *in, *out;
static msk_rloc_t rloc;
static atomic_int calls;
static char port[8];

static _Noreturn void give_up(int line)
{
	static char text[512];

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	snprintf(text, sizeof(text), "# tour.c:%d has failed: %s\n", line, msk_last_error());
	fputs(text, stderr);
	_exit(1);
}

static void called(msk_trans_t *t, msk_data_t *data, void *arg)
{
	calls++;
}

static void step_ended(msk_trans_t *t, int err, void *arg)
{
	calls++;
}

static void noticed(msk_trans_t *t, void *arg)
{
	calls++;
}

static void request_came(msk_trans_t *t, msk_trans_t *child, void *arg)
{
	if (!child)
		return;
	server = child;
	calls++;
}

static void await(int count)
{
	while (calls < count)
		if (loop)
			ok(msk_loop_run(loop));
		else
			sched_yield();
	calls -= count;
}

static msk_trans_t *make(int backlog, bool shared)
{
	msk_trans_attr_t attr = {
		.server = backlog,
		.use_srq = shared,
		.debug = 0xffff,
		.node = test_address(),
		.port = backlog ? "0" : port,
		.pd = listener ? msk_getpd(listener) : NULL,
		.stats_prefix = "/tmp/vahana-stats-",
	};
	msk_trans_t *t;

	ok(msk_init(&t, &attr));
	ok(msk_watch_device(t, NULL, NULL));
	return t;
}

static void start_listening(void)
{
	ok(blocking(msk_bind_server(listener)));
	snprintf(port, sizeof(port), "%u", ntohs(msk_get_src_port(listener)));
}

static void take_buffers(void)
{
	pool = loop ? msk_pool_new_packed(client, 2, SIZE, ACCESS)
		    : msk_pool_new(client, 2, SIZE, ACCESS);
	expect(pool);
	in = msk_pool_get(pool);
	out = msk_pool_get(pool);
	out->size = SIZE;
	rloc = (msk_rloc_t){ (uintptr_t)in->data, in->mr->rkey, SIZE };
}

static void post_each_kind(void)
{
	unsigned int capabilities = msk_get_capabilities(client);
	uint32_t value;

	ok(msk_post_recv(server, in, called, NULL, NULL));
	ok(msk_post_send(client, out, called, NULL, NULL));
	await(2);
	ok(msk_post_n_recv(server, in, 1, called, NULL, NULL));
	ok(msk_post_n_send(client, out, 1, called, NULL, NULL));
	await(2);
	ok(msk_post_write(client, out, &rloc, called, NULL, NULL));
	ok(msk_post_n_write(client, out, 1, &rloc, called, NULL, NULL));
	ok(msk_post_flush(client, out, &rloc, called, NULL, NULL));
	await(3);
	ok(msk_post_read(client, out, &rloc, called, NULL, NULL));
	ok(msk_post_n_read(client, out, 1, &rloc, called, NULL, NULL));
	await(2);
	expect(msk_post_n_send(client, out, 2, NULL, NULL, NULL) == EINVAL && *msk_last_error());
	expect(msk_post_send_imm(client, out, 2, 7, NULL, NULL, NULL) == EINVAL);
	if (~capabilities & (MSK_CAP_IMMEDIATE | MSK_CAP_ATOMIC))
		return;
	out->size = 8;
	ok(msk_post_recv(server, in, called, NULL, NULL));
	ok(msk_post_write_imm(client, out, 1, &rloc, 7, called, NULL, NULL));
	await(2);
	ok(msk_get_imm(server, &value));
	ok(msk_post_fetch_add(client, out, &rloc, 1, called, NULL, NULL));
	ok(msk_post_compare_swap(client, out, &rloc, 1, 2, called, NULL, NULL));
	await(2);
	out->size = SIZE;
}

static void wait_for_each_kind(void)
{
	ok(blocking(msk_wait_write(client, out, &rloc)));
	ok(blocking(msk_wait_n_write(client, out, 1, &rloc)));
	ok(blocking(msk_wait_read(client, out, &rloc)));
	ok(blocking(msk_wait_n_read(client, out, 1, &rloc)));
	for (int i = 0; i < 2; i++)
		ok(msk_post_recv(server, in, called, NULL, NULL));
	ok(blocking(msk_wait_send(client, out)));
	ok(blocking(msk_wait_n_send(client, out, 1)));
	await(2);
	if (on_iwarp_device())
		return;
	for (int i = 0; i < 2; i++)
		ok(msk_post_send(client, out, called, NULL, NULL));
	ok(blocking(msk_wait_recv(server, in)));
	ok(blocking(msk_wait_n_recv(server, in, 1)));
	await(2);
}

static int visit_port(const struct msk_port *found, void *arg)
{
	return 0;
}

static void serve_admin_socket(void)
{
	char directory[64];

	snprintf(directory, sizeof(directory), "/tmp/vahana-tour.%ld", (long)getpid());
	ok(msk_set_admin(directory));
	ok(msk_set_admin(NULL));
	ok(rmdir(directory));
}

static void ask(void)
{
	static struct msk_counters counters;
	static struct msk_totals totals;
	uint8_t bytes[MSK_RLOC_SIZE];
	size_t size;

	expect(msk_get_src_addr(client) && msk_get_dst_addr(client) && msk_get_dst_port(client));
	expect(msk_get_private_data(server, &size));
	ok(msk_get_counters(client, &counters, sizeof(counters)));
	ok(msk_get_totals(NULL, &totals, sizeof(totals)));
	serve_admin_socket();
	ok(msk_get_reason(client, NULL));
	ok(msk_each_port(visit_port, NULL));
	expect(msk_provider_name(MSK_PROVIDER_TCP) && msk_wc_status_str(IBV_WC_SUCCESS));
	msk_print_devinfo(client);
	free(msk_make_rloc(in->mr, 0, 0));
	msk_rloc_encode(&rloc, bytes);
	msk_rloc_decode(&rloc, bytes);
}

/* The send is still out when its region goes, so the deregistration has work to do. */
static void deregister_under_a_send(void)
{
	static uint8_t memory[SIZE];
	static msk_data_t data = { .data = memory, .size = SIZE };

	data.mr = msk_reg_mr(client, memory, SIZE, ACCESS);
	expect(data.mr);
	ok(msk_post_recv(server, in, called, NULL, NULL));
	ok(msk_post_read(client, &data, &rloc, called, NULL, NULL));
	ok(msk_post_send(client, &data, called, NULL, NULL));
	if (loop)
		await(3);
	ok(msk_dereg_mr(data.mr));
	if (!loop)
		await(3);
}

static void use_a_clone(msk_trans_t *original)
{
	msk_trans_t *clone = msk_clone(original), *kept = clone;

	expect(clone && msk_check_wait(clone) == (loop ? ENOTSUP : 0));
	ok(msk_set_gone_callback(clone, noticed, NULL));
	for (int ms = 0; ms < 2; ms++) {
		ok(msk_set_timer(clone, ms, noticed, NULL));
		await(1);
	}
	ok(msk_abort(clone, EIO, "enough"));
	expect(msk_set_last_error(EIO, "version %d", msk_version()) == EIO);
	msk_ref(kept);
	msk_destroy_trans(&clone);
	msk_unref(kept);
	await(1);
}

static void finish(void)
{
	use_a_clone(client);
	ok(msk_disconnect(client));
	msk_destroy_trans(&client);
	msk_destroy_trans(&server);
	msk_destroy_trans(&listener);
	ok(msk_loop_destroy(&loop));
	ok(msk_pool_put(pool, in) || msk_pool_put(pool, out) || msk_pool_destroy(&pool));
}

static void be_refused(void)
{
	client = make(0, false);
	ok(blocking(msk_connect(client)));
	ok(msk_start_finalize(client, step_ended, NULL));
	server = blocking(msk_accept_one_timedwait(listener, NULL));
	ok(msk_reject(server, "no", 2));
	await(1);
	msk_destroy_trans(&client);
	msk_destroy_trans(&server);
}

static void find_nobody(void)
{
	client = make(0, false);
	use_a_clone(client);
	expect(msk_set_source(client, "fe80::1%nothing0") == EINVAL);
	ok(msk_set_source(client, test_address()));
	expect(msk_set_providers(client, "pigeon") == EINVAL);
	ok(msk_set_providers(client, "any"));
	ok(blocking(msk_connect(client)));
	expect(!msk_reg_dmabuf(client, STDERR_FILENO, 0, SIZE, 0, 0));
	expect(blocking(msk_finalize_connect(client)));
	msk_destroy_trans(&client);
}

static void with_threads(bool shared)
{
	long provider;

	listener = make(4, shared);
	ok(msk_get_option(listener, MSK_OPT_PROVIDER, &provider));
	ok(msk_set_option(listener, MSK_OPT_CRC, shared));
	start_listening();
	ok(msk_set_worker_cpus(listener, &(int){ sched_getcpu() }, 1));
	be_refused();
	client = make(0, false);
	ok(blocking(msk_connect(client)));
	ok(msk_set_private_data(client, "hello", 5));
	ok(msk_start_finalize(client, step_ended, NULL));
	server = blocking(shared ? msk_accept_one(listener)
				 : msk_accept_one_wait(listener, FAR_OFF_MS));
	ok(blocking(msk_finalize_accept(server)));
	await(1);
	take_buffers();
	post_each_kind();
	wait_for_each_kind();
	ask();
	deregister_under_a_send();
	finish();
}

static void with_a_loop(bool shared)
{
	listener = make(4, shared);
	loop = msk_loop_new(listener);
	expect(msk_loop_fd(loop) >= 0);
	ok(msk_set_request_callback(listener, request_came, NULL));
	start_listening();
	client = make(0, false);
	ok(msk_start_connect(client, step_ended, NULL));
	await(1);
	ok(msk_start_finalize(client, step_ended, NULL));
	await(1);
	ok(msk_start_finalize(server, step_ended, NULL));
	await(2);
	take_buffers();
	post_each_kind();
	deregister_under_a_send();
	finish();
}

static _Atomic(msk_request_t *) held;

static void hold_or_answer(msk_request_t *request, const void *head, size_t size, void *arg)
{
	if (!size) {
		msk_request_reply(request, 0, NULL, 0, NULL, NULL);
		return;
	}
	held = request;
	calls++;
}

static void moved(int err, void *arg)
{
	calls++;
}

static void replied(int err, int status, size_t size, void *arg)
{
	calls++;
}

/* The first reply is large, and so is copied. The second is to a call that has been given up. */
static void answer_calls(msk_endpoint_t *caller)
{
	static uint8_t memory[2][SIZE];
	static const struct iovec mine = { memory[0], SIZE }, theirs = { memory[1], SIZE };
	uint64_t id;

	ok(msk_endpoint_register(caller, memory[0], SIZE));
	for (int cancels = 0; cancels < 2; cancels++) {
		ok(msk_call_start(caller, &mine, 1, &mine, 1, FAR_OFF_MS, replied, NULL, &id));
		await(1);
		expect(msk_request_trans(held));
		ok(msk_request_take(held, 0, &theirs, 1, moved, NULL));
		await(1);
		ok(cancels ? msk_call_cancel(caller, id) : 0);
		expect(!msk_request_reply(held, 0, &theirs, !cancels, NULL, NULL) || cancels);
		await(1);
	}
	ok(msk_endpoint_unregister(caller, memory[0]));
}

static void with_calls(void)
{
	msk_trans_t *trans = make(4, false);
	msk_endpoint_t *service = msk_server_new(trans, hold_or_answer, NULL), *caller;

	expect(service);
	snprintf(port, sizeof(port), "%u", ntohs(msk_get_src_port(trans)));
	caller = msk_client_new(make(0, false));
	ok(msk_call(caller, NULL, 0, NULL, 0, FAR_OFF_MS, NULL, NULL));
	answer_calls(caller);
	ok(msk_server_drain(service, -1));
	expect(!msk_call_may_have_run(msk_call(caller, NULL, 0, NULL, 0, 1, NULL, NULL)));
	msk_endpoint_destroy(&caller);
	msk_endpoint_destroy(&service);
}

/* Like most, it has a cancellation point. */
static void discard_line(int bit, const char *line, void *arg)
{
	pthread_testcancel();
}

void tour(void)
{
	setenv("VAHANA_LOG_FILE", "/dev/null", 1);
	for (int shared = 0; shared < 2; shared++) {
		with_threads(shared);
		with_a_loop(shared);
		find_nobody();
		with_calls();
		msk_set_log_callback(discard_line, NULL);
	}
}
