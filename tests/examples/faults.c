/* SPDX-License-Identifier: MIT */
/*
 * Linked around the log example, to make it fail at exact points without a hook in its source.
 *
 * $FAULTS holds words of the form POINT:N:ACTION. The Nth time that the program passes POINT, it
 * will "drop" its connection, "die", or "stop" until it is continued.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <vahana.h>

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

WRAP(msk_post_write);
WRAP(msk_post_flush);
WRAP(msk_post_compare_swap);
WRAP(msk_wait_send);
WRAP(msk_post_send);
WRAP(msync);

static bool is_due(const char *point, int count, const char *action)
{
	char word[64];

	snprintf(word, sizeof(word), "%s:%d:%s", point, count, action);
	return strstr(getenv("FAULTS") ?: "", word);
}

static void pass(msk_trans_t *trans, const char *point, int count)
{
	if (is_due(point, count, "drop"))
		msk_disconnect(trans);
	if (is_due(point, count, "die"))
		raise(SIGKILL);
	if (is_due(point, count, "stop"))
		raise(SIGSTOP);
}

int __wrap_msk_post_write(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
			  ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	static int count;

	pass(trans, "before-write", ++count);
	return __real_msk_post_write(trans, data, rloc, callback, err_callback, arg);
}

int __wrap_msk_post_flush(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
			  ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	static int count;

	pass(trans, "before-flush", ++count);
	return __real_msk_post_flush(trans, data, rloc, callback, err_callback, arg);
}

int __wrap_msk_post_compare_swap(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
				 uint64_t compare, uint64_t swap, ctx_callback_t callback,
				 ctx_callback_t err_callback, void *arg)
{
	static int count;
	int err;

	pass(trans, "before-swap", ++count);
	err = __real_msk_post_compare_swap(trans, data, rloc, compare, swap, callback, err_callback,
					   arg);
	pass(trans, "during-swap", count);
	return err;
}

int __wrap_msk_wait_send(msk_trans_t *trans, msk_data_t *data)
{
	static int count;
	int err;

	pass(trans, "before-request", ++count);
	err = __real_msk_wait_send(trans, data);
	pass(trans, "after-request", count);
	return err;
}

int __wrap_msk_post_send(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			 ctx_callback_t err_callback, void *arg)
{
	static atomic_int count;

	pass(trans, "before-answer", ++count);
	return __real_msk_post_send(trans, data, callback, err_callback, arg);
}

int __wrap_msync(void *address, size_t size, int flags)
{
	static atomic_int count;

	pass(NULL, "before-msync", ++count);
	return __real_msync(address, size, flags);
}
