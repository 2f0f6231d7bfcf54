/* SPDX-License-Identifier: MIT */
#include <poll.h>
#include <sys/mman.h>

#include "cancel.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

struct sleeper {
	struct cond *cond;
	struct lock *lock;
	void (*cleanup)(void *arg);
	void *arg;
};

static void cancelled(void *arg)
{
	const struct sleeper *sleeper = arg;

#ifdef __SANITIZE_ADDRESS__
	/* ASan has not seen the frames below this one go, and still guards their variables. */
	__asan_handle_no_return();
#endif
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
	lock(sleeper->lock);
	/* This thread may have taken a wake-up that another could have used. */
	cond_broadcast(sleeper->cond);
	sleeper->cleanup(sleeper->arg);
}

/*
 * TSan ignores a thread's atomic operations while it is in poll(), and goes on doing so if it is
 * cancelled there, so that every lock in the cleanup looks like a race. It leaves msync() alone,
 * but fewer sandboxes allow that call.
 */
static void pass_cancellation_point(void)
{
#ifdef __SANITIZE_THREAD__
	msync(NULL, 0, MS_ASYNC);
#else
	poll(NULL, 0, 0);
#endif
}

/* A bare futex is no cancellation point. The C library makes its own into one in this same way. */
static NOINLINE bool sleep_exposed(struct cond *cond, unsigned int sequence,
				   const struct deadline *deadline)
{
	bool in_time;
	int type;

	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	in_time = cond_sleep(cond, sequence, deadline);
	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	/*
	 * A canceller may be about to send its signal. glibc would act on that in any later system
	 * call, whatever the state. Each of its cancellation points waits for such a signal, so one
	 * is passed here, where the cleanup is still in place.
	 */
	pass_cancellation_point();
	pthread_setcanceltype(type, NULL);
	return in_time;
}

bool cond_wait_cancellable(struct cond *cond, struct lock *l, const struct deadline *deadline,
			   struct cancel_guard guard, void (*cleanup)(void *arg), void *arg)
{
	struct sleeper sleeper = { cond, l, cleanup, arg };
	bool in_time;

	if (guard.state != PTHREAD_CANCEL_ENABLE)
		return cond_wait(cond, l, deadline);
	pthread_cleanup_push(cancelled, &sleeper);
	in_time = sleep_exposed(cond, cond_enter_and_unlock(cond, l), deadline);
	pthread_cleanup_pop(0);
	lock(l);
	return in_time;
}
