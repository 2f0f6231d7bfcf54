/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "harness.h"

/* In the order of their cleaning up. */
enum kind {
	GATE,
	DEFERRED,
	PROCESS,
	DESCRIPTOR,
	END,
	JOB,
	OPS,
	PROMISE,
	MEMORY,
	KINDS
};

struct entry {
	struct entry *next;
	enum kind kind;
	int count;
	struct ibv_mr *mr;
	max_align_t object[];
};

static _Atomic(struct entry *) ledger;
static atomic_int callback_order;

static void *enter(enum kind kind, size_t size)
{
	struct entry *entry = calloc(1, sizeof(*entry) + size);

	if (!entry)
		abort();
	entry->kind = kind;
	entry->next = ledger;
	while (!atomic_compare_exchange_weak(&ledger, &entry->next, entry))
		;
	return entry->object;
}

static struct entry *entry_of(void *object)
{
	return (struct entry *)((char *)object - offsetof(struct entry, object));
}

void *scratch(size_t size)
{
	return enter(MEMORY, size);
}

int owned_descriptor(int fd)
{
	assert_true(fd >= 0);
	*(int *)enter(DESCRIPTOR, sizeof(fd)) = fd;
	return fd;
}

struct deferred {
	void (*run)(void *arg);
	void *arg;
};

void defer(void (*run)(void *arg), void *arg)
{
	*(struct deferred *)enter(DEFERRED, sizeof(struct deferred)) =
		(struct deferred){ run, arg };
}

struct promise {
	const bool *made;
	const atomic_int *calls;
};

void expect_at_end(const bool *made, const atomic_int *calls)
{
	*(struct promise *)enter(PROMISE, sizeof(struct promise)) = (struct promise){ made, calls };
}

static int check_promise(const struct promise *promise)
{
	if (*promise->calls == *promise->made)
		return 0;
	print_error("# %d callbacks, where %d were due\n", *promise->calls, *promise->made);
	return 1;
}

static void *job_main(void *arg)
{
	struct job *job = arg;

	job->tid = gettid();
	job->result = job->run(job->arg);
	job->done = true;
	return NULL;
}

struct job *job_start(int (*run)(void *arg), void *arg)
{
	struct job *job = enter(JOB, sizeof(*job));

	job->run = run;
	job->arg = arg;
	if (pthread_create(&job->thread, NULL, job_main, job))
		abort();
	return job;
}

int job_result(struct job *job)
{
	if (!job->joined)
		pthread_join(job->thread, NULL);
	job->joined = true;
	return job->result;
}

bool on_verbs(void)
{
	msk_trans_attr_t attr = { .node = "", .port = "" };
	long provider = 0;
	msk_trans_t *t;

	assert_ok(msk_init(&t, &attr));
	assert_ok(msk_get_option(t, MSK_OPT_PROVIDER, &provider));
	msk_destroy_trans(&t);
	return provider == MSK_PROVIDER_VERBS;
}

/* A real host may have cards of both kinds, so ./run test --address names the one under test. */
static int is_iwarp(const struct msk_port *port, void *arg)
{
	const char *device = getenv("VAHANA_TEST_DEVICE") ?: port->device;

	return !strcmp(port->device, device) && !strcmp(port->link_layer, "iWARP");
}

bool on_iwarp_device(void)
{
	return on_verbs() && msk_each_port(is_iwarp, NULL) == 1;
}

bool in_guest(void)
{
	return getenv("VAHANA_TEST_GUEST") && !geteuid() && !strcmp(test_address(), "192.0.2.1");
}

int next_callback_order(void)
{
	return ++callback_order;
}

char *test_address(void)
{
	return getenv("VAHANA_TEST_ADDR") ?: "127.0.0.1";
}

enum msk_state state_of(const struct end *end)
{
	return __atomic_load_n(&end->t->state, __ATOMIC_ACQUIRE);
}

static void callback_begins(struct end *end)
{
	if (end->inside++ || (end->disconnects && !end->shared))
		end->breaches++;
}

static void disconnected(msk_trans_t *t)
{
	struct end *end = t->private_data;

	callback_begins(end);
	end->disconnect_order = ++callback_order;
	end->disconnect_state = __atomic_load_n(&t->state, __ATOMIC_ACQUIRE);
	if (end->on_disconnect)
		end->on_disconnect(end);
	if (t->destroy_on_disconnect)
		end->t = NULL;
	end->inside--;
	end->disconnects++;
}

struct end *adopt(msk_trans_t *t)
{
	struct end *end = enter(END, sizeof(*end));

	end->t = t;
	end->shared = t->srq;
	t->private_data = end;
	return end;
}

struct end *end_new(const msk_trans_attr_t *given, int server, const char *port)
{
	msk_trans_attr_t attr = given ? *given : (msk_trans_attr_t){ 0 };
	msk_trans_t *t;

	attr.node = attr.node ?: test_address();
	attr.port = attr.port ?: (char *)port;
	attr.server = server ? attr.server ?: server : 0;
	attr.disconnect_callback = attr.disconnect_callback ?: disconnected;
	assert_ok(msk_init(&t, &attr));
	return adopt(t);
}

struct end *bind_listener(struct end *end)
{
	assert_ok(msk_bind_server(end->t));
	snprintf(end->port, sizeof(end->port), "%u", ntohs(msk_get_src_port(end->t)));
	return end;
}

struct end *listen_with(const msk_trans_attr_t *attr)
{
	return bind_listener(end_new(attr, 16, "0"));
}

struct end *dial(const struct end *listener, const msk_trans_attr_t *attr)
{
	struct end *end = end_new(attr, 0, listener->port);

	assert_ok(msk_connect(end->t));
	return end;
}

static int run_finalize(void *t)
{
	return msk_finalize_connect(t);
}

struct job *finalize_in_background(struct end *client)
{
	return job_start(run_finalize, client->t);
}

struct end *accept_child(struct end *listener)
{
	msk_trans_t *t = msk_accept_one_wait(listener->t, PATIENCE_MS);

	assert_non_null(t);
	return adopt(t);
}

/* Callbacks go on using end->t meanwhile. */
void destroy(struct end *end)
{
	msk_trans_t *t = end->t;

	msk_destroy_trans(&t);
	end->t = t;
}

static int run_destroy(void *end)
{
	destroy(end);
	return 0;
}

struct job *destroy_in_background(struct end *end)
{
	return job_start(run_destroy, end);
}

struct pair pair_begin(struct end *listener, const msk_trans_attr_t *attr)
{
	struct pair pair = { .listener = listener, .client = dial(listener, attr) };

	pair.connecting = finalize_in_background(pair.client);
	pair.server = accept_child(listener);
	return pair;
}

void pair_finish(struct pair *pair)
{
	assert_ok(msk_finalize_accept(pair->server->t));
	assert_ok(job_result(pair->connecting));
}

struct pair pair_on(struct end *listener, const msk_trans_attr_t *attr)
{
	struct pair pair = pair_begin(listener, attr);

	pair_finish(&pair);
	return pair;
}

struct pair pair_new(const msk_trans_attr_t *attr)
{
	return pair_on(listen_with(attr), attr);
}

struct pair pair_with_option(enum msk_option option, long value)
{
	struct pair p = { .listener = listen_with(NULL) };

	p.client = dial(p.listener, NULL);
	assert_ok(msk_set_option(p.listener->t, option, value));
	assert_ok(msk_set_option(p.client->t, option, value));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(p.listener);
	pair_finish(&p);
	return p;
}

static uint8_t pattern(size_t i, int seed)
{
	return (uint8_t)(i + (i >> 8) * 7 + (i >> 16) * 13 + (size_t)seed * 31 +
			 ((size_t)seed >> 8));
}

void op_fill(struct op *op, int seed)
{
	for (size_t i = 0; i < op->d.max_size; i++)
		op->d.data[i] = pattern(i, seed);
}

bool op_holds(const struct op *op, size_t size, int seed)
{
	for (size_t i = 0; i < size; i++)
		if (op->d.data[i] != pattern(i, seed))
			return false;
	return true;
}

struct op *ops_with_access(struct end *end, int count, size_t size, int access)
{
	struct op *ops = enter(OPS, (size_t)count * sizeof(*ops));
	size_t total = (size_t)count * size + 1;
	struct entry *entry = entry_of(ops);
	uint8_t *memory = scratch(total);

	entry->count = count;
	entry->mr = msk_reg_mr(end->t, memory, total, access);
	assert_non_null(entry->mr);
	for (int i = 0; i < count; i++) {
		ops[i].end = end;
		ops[i].d = (msk_data_t){
			.data = memory + (size_t)i * size,
			.max_size = (uint32_t)size,
			.size = (uint32_t)size,
			.mr = entry->mr,
			/* The library has no business with these two. */
			.next = (msk_data_t *)8,
			.status = IBV_WC_GENERAL_ERR,
		};
	}
	return ops;
}

struct op *ops_new(struct end *end, int count, size_t size)
{
	return ops_with_access(end, count, size, ALL_ACCESS);
}

int ops_dereg(struct op *ops)
{
	struct ibv_mr *mr = entry_of(ops)->mr;

	entry_of(ops)->mr = NULL;
	return mr ? msk_dereg_mr(mr) : 0;
}

msk_rloc_t op_rloc(const struct op *op)
{
	return (msk_rloc_t){ (uintptr_t)op->d.data, op->d.mr->rkey, op->d.max_size };
}

void ops_chain(struct op *ops, int count)
{
	for (int i = 1; i < count; i++)
		ops[i - 1].d.next = &ops[i].d;
}

static void note_callback(msk_trans_t *t, msk_data_t *data, struct op *op, atomic_int *counter)
{
	struct end *end = t->private_data;

	callback_begins(end);
	if (data != &op->d || (data->status == IBV_WC_SUCCESS) != (counter == &op->ok))
		end->breaches++;
	op->order = ++callback_order;
	op->state = __atomic_load_n(&t->state, __ATOMIC_ACQUIRE);
	op->via = t;
	op->thread = pthread_self();
	if (op->hook)
		op->hook(op);
	end->inside--;
	++*counter;
}

void op_succeeded(msk_trans_t *t, msk_data_t *data, void *op)
{
	note_callback(t, data, op, &((struct op *)op)->ok);
}

void op_failed(msk_trans_t *t, msk_data_t *data, void *op)
{
	note_callback(t, data, op, &((struct op *)op)->failed);
}

int op_posted(struct op *op, int result)
{
	op->posts += !result;
	return result;
}

int post_recv(struct op *op)
{
	return op_posted(op, msk_post_recv(op->end->t, &op->d, op_succeeded, op_failed, op));
}

int post_send(struct op *op)
{
	return op_posted(op, msk_post_send(op->end->t, &op->d, op_succeeded, op_failed, op));
}

int run_wait_recv(void *arg)
{
	struct op *op = arg;

	return msk_wait_recv(op->end->t, &op->d);
}

int run_accept(void *listener)
{
	return errno_of(msk_accept_one(listener));
}

int post_read(struct op *op, const struct op *remote)
{
	msk_rloc_t rloc = op_rloc(remote);

	return op_posted(op, msk_post_read(op->end->t, &op->d, &rloc, op_succeeded, op_failed, op));
}

int post_write(struct op *op, const struct op *remote)
{
	msk_rloc_t rloc = op_rloc(remote);

	return op_posted(op,
			 msk_post_write(op->end->t, &op->d, &rloc, op_succeeded, op_failed, op));
}

void post_all(int (*post)(struct op *op), struct op *ops, int count)
{
	for (int i = 0; i < count; i++)
		assert_ok(post(&ops[i]));
}

void post_recvs_early(struct op *ops, int count)
{
	if (on_iwarp_device())
		post_all(post_recv, ops, count);
}

void post_recvs_late(struct op *ops, int count)
{
	if (!ops->posts)
		post_all(post_recv, ops, count);
}

int count_ok(const struct op *ops, int count)
{
	int total = 0;

	for (int i = 0; i < count; i++)
		total += ops[i].ok;
	return total;
}

int count_failed(const struct op *ops, int count)
{
	int total = 0;

	for (int i = 0; i < count; i++)
		total += ops[i].failed;
	return total;
}

void assert_works(struct end *from, struct end *to)
{
	struct op *out = ops_new(from, 1, 100), *in = ops_new(to, 1, 200);

	op_fill(out, 77);
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(in->ok && out->ok);
	assert_int_equal(in->d.size, 100);
	assert_true(op_holds(in, 100, 77));
}

struct gate *gate_new(void)
{
	struct gate *gate = enter(GATE, sizeof(*gate));

	assert_ok(sem_init(&gate->opened, 0, 0));
	return gate;
}

void wait_at_gate(struct gate *gate)
{
	gate->entered = true;
	/* The test opens the gate when it ends, even if it has failed. */
	while (sem_wait(&gate->opened))
		;
}

void open_gate(struct gate *gate)
{
	sem_post(&gate->opened);
}

static void hold_callback(struct op *op)
{
	wait_at_gate(op->context);
}

struct gate *block_worker(struct end *from, struct end *to)
{
	struct gate *gate = gate_new();
	struct op *in = ops_new(to, 1, 1), *out = ops_new(from, 1, 1);

	in->hook = hold_callback;
	in->context = gate;
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(gate->entered);
	return gate;
}

pid_t spawn(const char *role, const char *argument)
{
	char *argv[] = { "contract", "--child", (char *)role, (char *)argument, NULL };
	pid_t *pid = enter(PROCESS, sizeof(*pid));

	assert_ok(posix_spawn(pid, "/proc/self/exe", NULL, NULL, argv, environ));
	return *pid;
}

int reap(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int close_ops(struct op *ops, int count)
{
	int faults = ops_dereg(ops) != 0;

	for (int i = 0; i < count; i++) {
		if (ops[i].posts == ops[i].ok + ops[i].failed)
			continue;
		print_error("# buffer %d: %d posts, but %d callbacks and %d error callbacks\n", i,
			    ops[i].posts, ops[i].ok, ops[i].failed);
		faults++;
	}
	return faults;
}

static int close_entry(struct entry *entry)
{
	void *object = entry->object;

	switch (entry->kind) {
	case GATE:
		open_gate(object);
		return 0;
	case DEFERRED:
		((struct deferred *)object)->run(((struct deferred *)object)->arg);
		return 0;
	case PROCESS:
		/* Only if it is still ours, and so has not been reaped. */
		if (*(pid_t *)object && !waitpid(*(pid_t *)object, NULL, WNOHANG)) {
			kill(*(pid_t *)object, SIGKILL);
			reap(*(pid_t *)object);
		}
		return 0;
	case DESCRIPTOR:
		return close(*(int *)object) != 0;
	case END:
		destroy(object);
		return 0;
	case JOB:
		job_result(object);
		return 0;
	case OPS:
		return close_ops(object, entry->count);
	case PROMISE:
		return check_promise(object);
	default:
		return 0;
	}
}

int ledger_close(void **state)
{
	struct entry *entry;
	int faults = 0;

	if (on_model_card())
		card_reset();
	for (enum kind kind = 0; kind < KINDS; kind++)
		for (entry = ledger; entry; entry = entry->next)
			if (entry->kind == kind)
				faults += close_entry(entry);
	while ((entry = ledger)) {
		struct end *end = (struct end *)entry->object;

		if (entry->kind == END && (end->breaches || end->disconnects > 1)) {
			print_error("# %d callbacks out of turn, %d disconnect callbacks\n",
				    end->breaches, end->disconnects);
			faults++;
		}
		ledger = entry->next;
		free(entry);
	}
	return faults ? -1 : 0;
}
