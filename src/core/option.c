/* SPDX-License-Identifier: MIT */
/* Setting and reading the options of a transport and of its engine. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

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
		return value == engine->choice ? 0 : EBUSY;
	engine->choice = (enum msk_provider)value;
	return 0;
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
		return EINVAL;
	engine = conn_of(trans)->engine;
	loop_lock(&engine->cm);
	err = set_option(conn_of(trans), option, value);
	loop_unlock(&engine->cm);
	return err;
}

PUBLIC int msk_get_option(msk_trans_t *trans, enum msk_option option, long *value)
{
	struct engine *engine;
	int err;

	if (!trans || !value)
		return EINVAL;
	engine = conn_of(trans)->engine;
	loop_lock(&engine->cm);
	err = get_option(conn_of(trans), option, value);
	loop_unlock(&engine->cm);
	return err;
}

/* The calling thread's own mask is no guide, since it may be pinned away from the workers' CPUs. */
static bool cpus_exist(const int *cpus, size_t count)
{
	int limit = min(get_nprocs_conf(), CPU_SETSIZE);

	for (size_t i = 0; i < count; i++)
		if (cpus[i] < 0 || cpus[i] >= limit)
			return false;
	return true;
}

PUBLIC int msk_set_worker_cpus(msk_trans_t *trans, const int *cpus, size_t count)
{
	struct engine *engine;
	int *copy, err = 0;

	if (!trans || !cpus || !count || !cpus_exist(cpus, count))
		return EINVAL;
	engine = conn_of(trans)->engine;
	if (engine->threadless)
		return ENOTSUP;
	copy = malloc(count * sizeof(*cpus));
	if (!copy)
		return ENOMEM;
	loop_lock(&engine->cm);
	free(engine->workers.cpus);
	engine->workers.cpus = memcpy(copy, cpus, count * sizeof(*cpus));
	engine->workers.cpu_count = count;
	if (engine->started)
		err = workers_pin(&engine->workers);
	loop_unlock(&engine->cm);
	return err;
}
