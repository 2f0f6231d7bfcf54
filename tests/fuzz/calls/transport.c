/* SPDX-License-Identifier: MIT */
/* The stand-in's transports: their setup, timers, references and end. */
#include <stdarg.h>

#include "../../../src/base/clock.h"
#include "standin.h"

struct world world;
static char last_sentence[320];

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

/* libFuzzer keeps its own time with another clock. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC)
		return __real_clock_gettime(clock, time);
	*time = to_timespec(world.now);
	return 0;
}

const char *msk_last_error(void)
{
	return last_sentence;
}

int msk_set_last_error(int err, const char *format, ...)
{
	char line[sizeof(last_sentence)];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	memcpy(last_sentence, line, sizeof(line));
	return err;
}

bool world_fails(void)
{
	errno = ENOMEM;
	return world.fail_in && !--world.fail_in;
}

struct fake *fake_new(int server, int rq_depth)
{
	for (int i = 0; i < MOST_FAKES; i++) {
		struct fake *fake;

		if (world.fakes[i])
			continue;
		fake = world.fakes[i] = calloc(1, sizeof(*fake));
		fake->trans = (msk_trans_t){ .server = server,
					     .timeout = TIMEOUT_MS,
					     .sq_depth = DEPTH,
					     .rq_depth = rq_depth };
		fake->refs = 1;
		fake->tag = 0xa0 + i;
		return fake;
	}
	return NULL;
}

msk_trans_t *msk_clone(msk_trans_t *client)
{
	struct fake *fake = world_fails() ? NULL : fake_new(MSK_CLIENT, client->rq_depth);

	return fake ? &fake->trans : NULL;
}

void msk_ref(msk_trans_t *trans)
{
	fake_of(trans)->refs++;
}

void msk_unref(msk_trans_t *trans)
{
	struct fake *fake = fake_of(trans);

	if (--fake->refs)
		return;
	check(fake->destroyed && fake->finished);
	world.fakes[fake->tag - 0xa0] = NULL;
	if (fake->on_gone)
		fake->on_gone(trans, fake->gone_arg);
	free(fake->greeting);
	free(fake);
}

int msk_set_gone_callback(msk_trans_t *trans, msk_trans_callback_t callback, void *arg)
{
	fake_of(trans)->on_gone = callback;
	fake_of(trans)->gone_arg = arg;
	return 0;
}

int msk_abort(msk_trans_t *trans, int err, const char *sentence)
{
	if (fake_of(trans)->reason)
		return 0;
	fake_of(trans)->reason = err;
	trans->state = MSK_CLOSING;
	return 0;
}

int msk_disconnect(msk_trans_t *trans)
{
	return msk_abort(trans, ECANCELED, NULL);
}

int msk_reject(msk_trans_t *child, const void *data, size_t size)
{
	check(size <= MSK_MAX_REJECT_DATA &&
	      size == GREETING_BYTES + number_at((uint8_t *)data + 10, 2));
	return msk_disconnect(child);
}

/* The owner's reference goes once the transport has been destroyed and has finished. */
void msk_destroy_trans(msk_trans_t **trans)
{
	struct fake *fake = fake_of(*trans);

	*trans = NULL;
	if (fake->destroyed)
		return;
	fake->destroyed = true;
	msk_disconnect(&fake->trans);
	if (fake->finished)
		msk_unref(&fake->trans);
}

int msk_get_reason(msk_trans_t *trans, const char **sentence)
{
	*sentence = fake_of(trans)->reason ? "it has ended" : "";
	return fake_of(trans)->reason;
}

int msk_check_wait(msk_trans_t *trans)
{
	return ENOTSUP;
}

int msk_get_option(msk_trans_t *trans, enum msk_option option, long *value)
{
	*value = option == MSK_OPT_READ_ACCESS && world.iwarp ? IBV_ACCESS_REMOTE_WRITE : 0;
	return 0;
}

unsigned int msk_get_capabilities(msk_trans_t *trans)
{
	return MSK_CAP_READ;
}

int msk_set_private_data(msk_trans_t *trans, const void *data, size_t size)
{
	check(size == GREETING_BYTES);
	return 0;
}

const void *msk_get_private_data(msk_trans_t *trans, size_t *size)
{
	*size = fake_of(trans)->greeting_size;
	return fake_of(trans)->greeting;
}

/* The copy has the exact size, so that ASan sees a read beyond it. */
void fake_greet(struct fake *fake, const void *bytes, size_t size)
{
	fake->greeting = size ? memcpy(malloc(size), bytes, size) : NULL;
	fake->greeting_size = size;
	fake->watch.credits = size >= GREETING_BYTES ? number_at(fake->greeting + 6, 2) : 0;
}

int msk_set_request_callback(msk_trans_t *listener, msk_request_callback_t callback, void *arg)
{
	fake_of(listener)->on_request = callback;
	fake_of(listener)->request_arg = arg;
	return 0;
}

int msk_bind_server(msk_trans_t *trans)
{
	trans->state = MSK_LISTENING;
	return 0;
}

int msk_start_connect(msk_trans_t *trans, msk_setup_callback_t callback, void *arg)
{
	if (fake_of(trans)->reason || world_fails())
		return EINVAL;
	fake_of(trans)->on_setup = callback;
	fake_of(trans)->setup_arg = arg;
	return 0;
}

int msk_start_finalize(msk_trans_t *trans, msk_setup_callback_t callback, void *arg)
{
	return msk_start_connect(trans, callback, arg);
}

static void call_setup(struct fake *fake, int err)
{
	msk_setup_callback_t callback = fake->on_setup;

	fake->on_setup = NULL;
	callback(&fake->trans, err, fake->setup_arg);
}

void fake_finish_step(struct fake *fake, int err)
{
	if (!fake->on_setup || fake->reason)
		return;
	if (err) {
		msk_abort(&fake->trans, err, NULL);
		return;
	}
	fake->established = fake->trans.state != MSK_INIT;
	fake->trans.state = fake->established ? MSK_CONNECTED : MSK_ROUTE_RESOLVED;
	call_setup(fake, 0);
}

int msk_set_timer(msk_trans_t *trans, int ms, msk_trans_callback_t callback, void *arg)
{
	struct fake *fake = fake_of(trans);

	check(ms >= 0);
	if (trans->state == MSK_CLOSED)
		return EINVAL;
	fake->on_timer = callback;
	fake->timer_arg = arg;
	fake->timer_at = world.now + ms * MSEC;
	return 0;
}

static bool run_timer(struct fake *fake)
{
	msk_trans_callback_t callback = fake->on_timer;

	if (!callback || fake->timer_at > world.now)
		return false;
	fake->on_timer = NULL;
	callback(&fake->trans, fake->timer_arg);
	return true;
}

/* The order is that of point 8 of the contract. */
static bool run_end(struct fake *fake)
{
	if (!fake->reason || fake->finished)
		return false;
	fake_flush(fake);
	if (run_timer(fake))
		return true;
	fake->on_timer = NULL;
	fake->trans.state = MSK_CLOSED;
	if (fake->established)
		fake->trans.disconnect_callback(&fake->trans);
	else if (fake->on_setup)
		call_setup(fake, fake->reason);
	else if (fake->on_request)
		fake->on_request(&fake->trans, NULL, fake->request_arg);
	fake->finished = true;
	if (fake->destroyed)
		msk_unref(&fake->trans);
	return true;
}

/* While the clock stands still, the layer must run out of things to do. */
void world_settle(void)
{
	bool busy = true;

	for (int round = 0; busy; round++) {
		check(round < 1000);
		busy = false;
		for (int i = 0; i < MOST_FAKES; i++)
			if (world.fakes[i])
				busy |= run_end(world.fakes[i]) || run_timer(world.fakes[i]);
	}
}
