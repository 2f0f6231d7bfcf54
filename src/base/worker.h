/* SPDX-License-Identifier: MIT */
/*
 * A worker is a thread with an event loop. Each of its passes has two halves: under the loop's
 * lock, which is called the poll lock, its pollers look for work; then, with no lock held, it runs
 * the tasks that have been scheduled.
 */
#ifndef VAHANA_BASE_WORKER_H
#define VAHANA_BASE_WORKER_H

#include <setjmp.h>
#include <signal.h>

#include "list.h"
#include "loop.h"
#include "spin.h"

/* A task always runs on the same worker. Its owner guards "scheduled" with a lock of its own. */
struct task {
	bool scheduled; /* queued or running; the owner may also set it to keep the worker away */
	struct list node;
	struct task *next_incoming;
	/* Take one turn, which must end with task_end_turn() unless it is the task's last. */
	void (*run)(struct task *task);
	/*
	 * Do what can be done without calling user code, and return true if there was any. The
	 * worker calls this in place of run() while user code blocks it in worker_wait().
	 */
	bool (*run_nested)(struct task *task);
};

enum poll_result {
	POLL_BUSY = 1, /* the poller found work */
	POLL_WATCHES = 2 /* the worker should also run its event loop, which costs a system call */
};

/* A source of work that the worker asks in every pass. It is guarded by the poll lock. */
struct poller {
	struct poller *next;
	/* Look for work without blocking, and return a set of poll_result bits. */
	unsigned int (*poll)(struct poller *poller);
	/* Make the next piece of work wake the event loop. Returns false to keep the worker up. */
	bool (*arm)(struct poller *poller);
	unsigned int users;
};

enum worker_state {
	WORKER_AWAKE,
	WORKER_NOTIFIED, /* it must take another whole pass before it sleeps */
	WORKER_ASLEEP
};

struct worker {
	/* These are constant. */
	struct workers *pool;
	int index; /* in the pool */
	struct watch eventfd;

	struct loop loop;
	struct poller *pollers;

	/* Only the worker's own thread uses these. */
	_Alignas(CACHE_LINE) struct list tasks;
	unsigned int outside_sends; /* tasks add those that other threads have sent for them */
	unsigned int waits_seen;
	struct task *current; /* the task that is running, which is not in the list */
	bool forked; /* a callback has forked, and this is the child's copy */
	struct spin spin;
	sigjmp_buf way_out; /* for the child, when it returns from that callback */
	void (*at_exit)(void *arg);
	void *at_exit_arg;

	/* These are for the pool, whose owner serialises access to them. */
	unsigned int load;
	pthread_t thread;
	bool joinable;

	/* Any thread writes these. */
	_Alignas(CACHE_LINE) _Atomic(struct task *) incoming; /* newest first */
	_Atomic(enum worker_state) state;
	atomic_bool stop;
	_Alignas(CACHE_LINE) unsigned int waits; /* see worker_count_wait() */
};

/* A pool of workers. Its owner serialises the workers_ calls. */
struct workers {
	struct worker *at;
	int count;
	atomic_long spin_us; /* MSK_OPT_SPIN_US */
	int *cpus; /* where the workers are pinned, in turn; or NULL */
	size_t cpu_count;
	bool has_threads;
	sigset_t program_mask; /* the signal mask of the application's thread that started them */
	unsigned int generation; /* the value of callback_forks when they were made */
};

/* The worker that this thread is, or NULL. User code runs with it set only in a callback. */
extern __thread struct worker *this_worker __attribute__((tls_model("initial-exec")));

/* @worker must be zeroed. */
int worker_init(struct worker *worker);
void worker_fini(struct worker *worker);
void *worker_main(void *arg);
/* Stand in for a worker that has no thread. If work is left, its epoll descriptor is readable. */
void worker_run_once(struct worker *worker);
/* Make the calling worker's thread detach itself after this pass, call @at_exit and end. */
void worker_exit(void (*at_exit)(void *arg), void *arg);

/* This counts the forks in callbacks that have led to this process. In most processes it is 0. */
extern unsigned int callback_forks __attribute__((visibility("hidden")));

/* Return whether they had been made when any callback forked, and this is the child. */
static inline bool workers_inherited(const struct workers *workers)
{
	return unlikely(callback_forks) && workers->at && workers->generation != callback_forks;
}

void worker_leave_if_forked(struct worker *worker);

/*
 * This must follow each call of user code, before any lock is taken. The child of a fork in that
 * code shares the parent's sockets and queues, so it must not go on with the parent's work. As a
 * macro, it does not even load @worker in other processes.
 */
#define worker_after_callback(worker) \
	(unlikely(callback_forks) ? worker_leave_if_forked(worker) : (void)0)

/* Make the worker take another pass. Any thread may call this, with any lock held. */
void worker_notify(struct worker *worker);

/* Another thread has ended a wait while it was polling. Counts that get lost do no harm. */
static inline void worker_count_wait(struct worker *worker)
{
	WRITE_ONCE(worker->waits, READ_ONCE(worker->waits) + 1);
}

/* The worker asks a poller for as long as that has users. The caller holds the poll lock. */
void poller_add_user(struct worker *worker, struct poller *poller);
void poller_remove_user(struct worker *worker, struct poller *poller);

void task_schedule_remotely(struct worker *worker, struct task *task);

static inline void task_schedule(struct worker *worker, struct task *task)
{
	if (unlikely(this_worker != worker)) {
		task_schedule_remotely(worker, task);
	} else if (!task->scheduled) {
		assume(worker);
		task->scheduled = true;
		list_append(&worker->tasks, &task->node);
	}
}

/* Scheduling a running task does nothing, so the task says here whether it needs another turn. */
static inline void task_end_turn(struct worker *worker, struct task *task, bool again)
{
	if (again)
		list_append(&worker->tasks, &task->node);
	else
		task->scheduled = false;
}

/*
 * From inside a task, keep polling until @done, or until now_ns() has reached @deadline if that is
 * not 0. Whoever sets @done must notify the worker.
 */
void worker_wait(struct worker *worker, const atomic_bool *done, uint64_t deadline);
/* Any call that may block makes this one first, so that what a task has held back goes out. */
void worker_before_blocking(void);

/* workers.c. Make workers.count workers, without their threads. */
int workers_alloc(struct workers *workers);
void workers_free(struct workers *workers);
int workers_start(struct workers *workers);
void workers_stop(struct workers *workers);
/* Apply workers.cpus to the threads, which must be running. */
int workers_pin(struct workers *workers);
struct worker *workers_least_loaded(struct workers *workers);

/* Start a named thread that blocks all signals but those that its own faults raise. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);

#endif
