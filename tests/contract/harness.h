/* SPDX-License-Identifier: MIT */
/*
 * What the contract's tests are written with. Both ends of a connection live in this process, and
 * every operation is entered in a ledger: after each test it must show one callback for each post,
 * none that overlapped, and none after the disconnect callback.
 *
 * cmocka's assertions work on the main thread only, so callbacks take notes for it to check.
 */
#ifndef VAHANA_TEST_HARNESS_H
#define VAHANA_TEST_HARNESS_H

#include <errno.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <cmocka.h>
#include <vahana.h>

#include "card/control.h"
#include "clock.h"

#define MAX_FD 1024
#define PATIENCE_MS 30000
#define DEFAULT_LINGER_MS 2000
/* How long a tcp connection waits for a receive before it looks for the end, at that linger. */
#define RECEIVE_PATIENCE_MS (5 * DEFAULT_LINGER_MS)
/* A deadline for the library that outlasts any test, so that only the fake clock reaches it. */
#define FAR_OFF_MS 600000
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

void test_register(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                     \
	static void name(void **state);                                \
	static __attribute__((constructor)) void register_##name(void) \
	{                                                              \
		test_register(#name, name);                            \
	}                                                              \
	static void name(void **state)

/* What a process from spawn() runs in place of the tests. Its result is the exit status. */
void role_register(const char *name, int (*run)(const char *argument));

#define ROLE(name, argument)                                           \
	static int name(const char *(argument));                       \
	static __attribute__((constructor)) void register_##name(void) \
	{                                                              \
		role_register(#name, name);                            \
	}                                                              \
	static int name(const char *(argument))

#define assert_ok(call) assert_int_equal(call, 0)

/*
 * For a call that gives a pointer: 0 if it succeeds, and otherwise the errno that it has set, or -1
 * if it has set none. What an earlier call left in errno cannot pass for its result.
 */
#define errno_of(call) (errno = 0, (call) ? 0 : errno ?: -1)
#define assert_fails(call, err) assert_int_equal(errno_of(call), err)

static inline __attribute__((warn_unused_result)) bool must_check(bool result)
{
	return result;
}

/*
 * Wait for a condition, and give false if it does not come. The bound is there to end a hang, and
 * measures nothing. To drop the result draws a warning, which fails ./run lint.
 */
bool keep_waiting(int *rounds);
#define wait_for(condition)                                    \
	must_check(({                                          \
		int rounds_ = 0;                               \
		while (!(condition) && keep_waiting(&rounds_)) \
			;                                      \
		rounds_ >= 0;                                  \
	}))
#define eventually(condition) assert_true(wait_for(condition))
/*
 * Wait for a moment at which every other thread of the process is asleep. The library has then done
 * all that it will do without news, so what has not happened by then is not merely late.
 */
void await_rest(void);
/* Move the fake clock on, and let the timers run on the way. No worker with one may be held up. */
void pass_time(long ms);
/*
 * Wait for something that only time brings about, such as a keepalive's verdict. The clock is
 * moved on in steps, with the library at rest before each, so that no step cuts a deadline short.
 */
#define pass_time_until(condition)                                 \
	do {                                                       \
		for (int i_ = 0; i_ < 120 && !(condition); i_++) { \
			await_rest();                              \
			pass_time(500);                            \
		}                                                  \
		eventually(condition);                             \
	} while (0)

/* Sleep. It is only for the kernel's own deadlines, and for watching that a process stays idle. */
void pass_real_time(long ms);

struct end {
	msk_trans_t *t;
	char port[8]; /* of a listener */
	bool shared; /* it may get callbacks for shared receives after its last */
	void (*on_disconnect)(struct end *end);
	void *context;

	atomic_int disconnects;
	int disconnect_order;
	enum msk_state disconnect_state;
	atomic_int inside; /* callbacks running */
	atomic_int breaches; /* overlaps, and callbacks after the last */
};

struct op {
	msk_data_t d;
	struct end *end; /* through which it is posted */
	void (*hook)(struct op *op); /* runs in either callback, before it is counted */
	void *context;
	int result; /* for the hook's use */

	atomic_int posts, ok, failed;
	/* At the last callback. */
	int order;
	enum msk_state state;
	msk_trans_t *via;
	pthread_t thread;
};

/* A call on a thread of its own. */
struct job {
	int (*run)(void *arg);
	void *arg;
	pthread_t thread;
	_Atomic(pid_t) tid;
	atomic_bool done;
	bool joined;
	int result;
};

struct pair {
	struct end *listener, *client, *server;
	struct job *connecting;
};

/* All that is made here is cleaned up after the test. */
void *scratch(size_t size);
int owned_descriptor(int fd);
/* Have @run called first of all, the latest first. */
void defer(void (*run)(void *arg), void *arg);
/* At the end there must have been one call if *@made is set by then, and otherwise none. */
void expect_at_end(const bool *made, const atomic_int *calls);
struct job *job_start(int (*run)(void *arg), void *arg);
int job_result(struct job *job);
/* Wait until it is blocked, so that it is safe to destroy what it is using. */
void job_await_sleep(struct job *job);
/*
 * The result of a job that may have to wait out the default linger, which the fake clock hastens.
 */
int job_result_after_linger(struct job *job);
/* The job must outlast half of FAR_OFF_MS, and give ETIMEDOUT after the whole. */
void assert_times_out(struct job *job);
/* Let time pass until @end, which has messages but no receives, has heard that its peer is gone. */
void pass_time_until_told(struct end *end);
/* A job: msk_wait_recv() on the struct op in @arg. */
int run_wait_recv(void *arg);
/* A job: msk_accept_one() on a transport, for its errno. */
int run_accept(void *listener);

bool on_verbs(void);
bool on_iwarp_device(void);
/* Whether the network is the guest's, which a test may change. No real host's may be changed. */
bool in_guest(void);
#define skip_because(why)                                            \
	do {                                                         \
		print_message("# skipping %s: %s\n", __func__, why); \
		skip();                                              \
	} while (0)
#define skip_on_iwarp(why)                 \
	do {                               \
		if (on_iwarp_device())     \
			skip_because(why); \
	} while (0)
/* Whether qemu-user runs this program. It has threads of its own, and lacks some system calls. */
#define emulated() (getenv("VAHANA_TEST_EMULATED") != NULL)
#define skip_if_emulated(why)              \
	do {                               \
		if (emulated())            \
			skip_because(why); \
	} while (0)
#define NO_THREADS_AFTER_FORK "qemu-user cannot start a thread after a fork"
#define NO_WAITING "on an iWARP device a message cannot wait for its receive"
/* For a callback of the test's own: its place among all the others. */
int next_callback_order(void);
char *test_address(void);
enum msk_state state_of(const struct end *end);

/* Attributes may be NULL; node, port, server and disconnect_callback are filled in if 0. */
struct end *end_new(const msk_trans_attr_t *given, int server, const char *port);
/* Take charge of a child that came by callback. */
struct end *adopt(msk_trans_t *t);
struct end *bind_listener(struct end *end);
struct end *listen_with(const msk_trans_attr_t *attr);
/* A client, after msk_connect(). */
struct end *dial(const struct end *listener, const msk_trans_attr_t *attr);
struct job *finalize_in_background(struct end *client);
struct end *accept_child(struct end *listener);
void destroy(struct end *end);
struct job *destroy_in_background(struct end *end);

/* Up to the point where the request awaits its answer; then the rest; or both. */
struct pair pair_begin(struct end *listener, const msk_trans_attr_t *attr);
void pair_finish(struct pair *pair);
struct pair pair_on(struct end *listener, const msk_trans_attr_t *attr);
/* With a listener of its own, and the same attributes on both sides. */
struct pair pair_new(const msk_trans_attr_t *attr);
/* The same, with an option set on both sides before they connect. */
struct pair pair_with_option(enum msk_option option, long value);

/* @count zeroed buffers of @size bytes, in one region. */
struct op *ops_with_access(struct end *end, int count, size_t size, int access);
struct op *ops_new(struct end *end, int count, size_t size);
/* Deregister the region of @ops now. */
int ops_dereg(struct op *ops);
void op_fill(struct op *op, int seed);
bool op_holds(const struct op *op, size_t size, int seed);
msk_rloc_t op_rloc(const struct op *op);
/* Chain @count of them by next. */
void ops_chain(struct op *ops, int count);

void op_succeeded(msk_trans_t *t, msk_data_t *data, void *op);
void op_failed(msk_trans_t *t, msk_data_t *data, void *op);
/* Enter a post with those two callbacks in the ledger, if @result is 0. */
int op_posted(struct op *op, int result);
int post_recv(struct op *op);
int post_send(struct op *op);
int post_read(struct op *op, const struct op *remote);
int post_write(struct op *op, const struct op *remote);
void post_all(int (*post)(struct op *op), struct op *ops, int count);
/*
 * For receives that a test would have its messages wait for. It calls both, around the sends: the
 * first posts them on an iWARP device, where nothing waits, and the second anywhere else.
 */
void post_recvs_early(struct op *ops, int count);
void post_recvs_late(struct op *ops, int count);
int count_ok(const struct op *ops, int count);
int count_failed(const struct op *ops, int count);
/* Send one message from @from to @to, and check it. */
void assert_works(struct end *from, struct end *to);

/* Hold a worker inside a callback of @to's, until the test opens the gate or ends. */
struct gate {
	atomic_bool entered;
	sem_t opened;
};

struct gate *block_worker(struct end *from, struct end *to);
/* The two halves of that, for a callback of the test's own. */
struct gate *gate_new(void);
void wait_at_gate(struct gate *gate);
void open_gate(struct gate *gate);

/* This program again, in a ROLE(). It has been reaped when the test ends. */
pid_t spawn(const char *role, const char *argument);
/* Its exit status, or 128 plus the signal. */
int reap(pid_t pid);

/* process.c. The number after @key in @task's status; with @base 0, non-zero if it is there. */
unsigned long long task_field(const char *task, const char *key, int base);
/* Count the library's threads, and have @visit look at each. */
int each_thread(void (*visit)(const char *task, void *arg), void *arg);
int count_descriptors(void);
/* Take a baseline with this, since a busy thread may be about to close a descriptor. */
int descriptors_at_rest(void);
/* Bytes that malloc() has handed out, whoever's malloc() it is. */
size_t heap_in_use(void);

/* sockets.c. The library's socket for @end, which must be connected, and on tcp. */
int socket_of(const struct end *end);
enum msk_path path_of(const struct end *end);
/* Whether what a peer at rest has sent to @end is there. In shared memory it is so at once. */
bool has_arrived(const struct end *end);
/* Whether poll() reports @event. */
bool socket_shows(int fd, short event);
/* End its connection with a reset. The descriptor stays open. */
void socket_reset(int fd);

/* For main(). */
int ledger_close(void **state);

#endif
