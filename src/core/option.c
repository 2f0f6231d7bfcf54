/* SPDX-License-Identifier: MIT */
/* Setting and reading the options of a transport and of its engine. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/cancel.h"
#include "base/error.h"
#include "keepalive.h"

#define MAX_SPIN_US 1000000

/* Check the change of an option that is fixed once the handshake has begun. */
static int check_early(const struct conn *conn, bool valid)
{
	if (!valid)
		return EINVAL;
	return conn->phase < PHASE_HANDSHAKE ? 0 : EBUSY;
}

static int set_provider(struct engine *engine, long value)
{
	if (value < MSK_PROVIDER_AUTO || value >= PROVIDER_LIMIT)
		return EINVAL;
	if (engine->started)
		return value == (long)engine->choice ? 0 : EBUSY;
	engine->choice = (enum msk_provider)value;
	return 0;
}

static COLD int explain(msk_trans_t *trans, enum msk_option option, long value, int err)
{
	static const struct {
		const char *name, *values;
	} options[] = {
		[MSK_OPT_PROVIDER] = { "MSK_OPT_PROVIDER", "an enum msk_provider" },
		[MSK_OPT_SPIN_US] = { "MSK_OPT_SPIN_US", "from -1 to 1000000" },
		[MSK_OPT_KEEPALIVE_MS] = { "MSK_OPT_KEEPALIVE_MS", "0, or from 2000 to 86400000" },
		[MSK_OPT_CRC] = { "MSK_OPT_CRC", "0 or 1" },
		[MSK_OPT_NONBLOCK] = { "MSK_OPT_NONBLOCK", "0 or 1" },
		[MSK_OPT_LINGER_MS] = { "MSK_OPT_LINGER_MS", "from 1 to 86400000" },
	};

	if ((size_t)option >= ARRAY_SIZE(options) || !options[option].name)
		return error_set(trans, err, "cannot set option %d: there is no such option",
				 option);
	if (err == EINVAL)
		return error_set(trans, err, "cannot set %s to %ld: it must be %s",
				 options[option].name, value, options[option].values);
	return error_set(trans, err, "cannot set %s to %ld: %s", options[option].name, value,
			 option == MSK_OPT_PROVIDER
				 ? "another provider has been started already"
				 : "the transport has begun to finalize, or has ended");
}

static int set_option(struct conn *conn, enum msk_option option, long value)
{
	struct engine *engine = conn->engine;
	bool is_flag = value == 0 || value == 1;
	int err;

	switch (option) {
	case MSK_OPT_PROVIDER:
		return set_provider(engine, value);
	case MSK_OPT_SPIN_US:
		if (value < -1 || value > MAX_SPIN_US)
			return EINVAL;
		engine->workers.spin_us = value;
		return 0;
	case MSK_OPT_KEEPALIVE_MS:
		err = check_early(conn, keepalive_valid(value));
		if (!err)
			conn->link.options.keepalive_ms = (int)value;
		return err;
	case MSK_OPT_LINGER_MS:
		err = check_early(conn, value > 0 && value <= DAY_MS);
		if (!err)
			conn->link.options.linger_ms = (int)value;
		return err;
	case MSK_OPT_CRC:
		err = check_early(conn, is_flag);
		if (!err)
			conn->link.options.crc = value;
		return err;
	case MSK_OPT_NONBLOCK:
		if (!is_flag)
			return EINVAL;
		WRITE_ONCE(conn->nonblock, value);
		return 0;
	}
	return ENOPROTOOPT;
}

static int get_option(struct conn *conn, enum msk_option option, long *value)
{
	struct engine *engine = conn->engine;

	switch (option) {
	case MSK_OPT_PROVIDER:
		*value = engine_choice(engine);
		return 0;
	case MSK_OPT_SPIN_US:
		*value = engine->workers.spin_us;
		return 0;
	case MSK_OPT_KEEPALIVE_MS:
		*value = conn->link.options.keepalive_ms;
		return 0;
	case MSK_OPT_LINGER_MS:
		*value = conn->link.options.linger_ms;
		return 0;
	case MSK_OPT_CRC:
		*value = conn->link.options.crc;
		return 0;
	case MSK_OPT_NONBLOCK:
		*value = conn->nonblock;
		return 0;
	}
	return ENOPROTOOPT;
}

PUBLIC int msk_set_option(msk_trans_t *trans, enum msk_option option, long value)
{
	struct engine *engine;
	int err;

	if (!trans)
		return error_set(NULL, EINVAL, "cannot set an option: the transport is NULL");
	engine = conn_of(trans)->engine;
	if (engine_inherited(engine))
		return error_set(trans, EINVAL, "cannot set an option: " INHERITED);
	loop_lock(&engine->cm);
	err = set_option(conn_of(trans), option, value);
	loop_unlock(&engine->cm);
	return err ? explain(trans, option, value, err) : 0;
}

PUBLIC int msk_get_option(msk_trans_t *trans, enum msk_option option, long *value)
{
	struct engine *engine;
	CANCEL_GUARD(guard);
	int err;

	if (!trans || !value)
		return error_set(trans, EINVAL, "cannot get an option: %s is NULL",
				 trans ? "value" : "the transport");
	engine = conn_of(trans)->engine;
	loop_lock(&engine->cm);
	err = get_option(conn_of(trans), option, value);
	loop_unlock(&engine->cm);
	if (err)
		return error_set(trans, err, "cannot get option %d: there is no such option",
				 option);
	return 0;
}

#define refuse_pinning(err, ...) error_set(trans, err, "cannot pin the workers: " __VA_ARGS__)

/* The calling thread's own mask is no guide, since it may be pinned away from the workers' CPUs. */
static int check_cpus(msk_trans_t *trans, const int *cpus, size_t count)
{
	int limit = min(get_nprocs_conf(), CPU_SETSIZE);

	if (!trans)
		return refuse_pinning(EINVAL, "the transport is NULL");
	if (engine_inherited(conn_of(trans)->engine))
		return refuse_pinning(EINVAL, INHERITED);
	if (!cpus || !count)
		return refuse_pinning(EINVAL, "the list of CPUs is empty");
	for (size_t i = 0; i < count; i++)
		if (cpus[i] < 0 || cpus[i] >= limit)
			return refuse_pinning(EINVAL, "CPU %d is not among this host's 0 to %d",
					      cpus[i], limit - 1);
	if (conn_of(trans)->engine->threadless)
		return refuse_pinning(ENOTSUP, "a loop of msk_loop_new() has none");
	return 0;
}

PUBLIC int msk_set_worker_cpus(msk_trans_t *trans, const int *cpus, size_t count)
{
	CANCEL_GUARD(guard);
	int *copy, err = check_cpus(trans, cpus, count);
	struct engine *engine;

	if (err)
		return err;
	engine = conn_of(trans)->engine;
	copy = malloc(count * sizeof(*cpus));
	if (!copy)
		return refuse_pinning(ENOMEM, "out of memory");
	loop_lock(&engine->cm);
	free(engine->workers.cpus);
	engine->workers.cpus = memcpy(copy, cpus, count * sizeof(*cpus));
	engine->workers.cpu_count = count;
	if (engine->started)
		err = workers_pin(&engine->workers);
	loop_unlock(&engine->cm);
	if (err)
		return refuse_pinning(err,
				      "a CPU is offline, or outside this process's cpuset (%s)",
				      strerror(err));
	return 0;
}
