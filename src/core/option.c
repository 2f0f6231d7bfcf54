/* SPDX-License-Identifier: MIT */
/* Setting and reading the options of a transport and of its engine. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/cancel.h"
#include "base/error.h"
#include "defaults.h"
#include "dial.h"
#include "keepalive.h"
#include "lineup.h"
#include "region.h"

#define MAX_SPIN_US 1000000
#define MAX_INLINE_SIZE 4096
#define PROVIDERS_FIXED "another provider has been started already"

/* What each option takes, and the first phase in which it can no longer be set. */
static const struct rule {
	const char *name, *values;
	long least, most;
	enum phase too_late;
} rules[] = {
#define RULE(option, ...) [option] = { #option, __VA_ARGS__ }
	RULE(MSK_OPT_PROVIDER, "an enum msk_provider", 0, PROVIDER_LIMIT - 1, PHASE_GONE),
	RULE(MSK_OPT_SPIN_US, "from -1 to 1000000", -1, MAX_SPIN_US, PHASE_GONE),
	RULE(MSK_OPT_KEEPALIVE_MS, "0, or from 2000 to 86400000", 0, DAY_MS, PHASE_HANDSHAKE),
	RULE(MSK_OPT_CRC, "0 or 1", 0, 1, PHASE_HANDSHAKE),
	RULE(MSK_OPT_SHM, "0 or 1", 0, 1, PHASE_HANDSHAKE),
	RULE(MSK_OPT_NONBLOCK, "0 or 1", 0, 1, PHASE_GONE),
	RULE(MSK_OPT_LINGER_MS, "from 1 to 86400000", 1, DAY_MS, PHASE_HANDSHAKE),
	RULE(MSK_OPT_TOS, "from -1 to 255", -1, UINT8_MAX, PHASE_RESOLVING),
	RULE(MSK_OPT_ACK_TIMEOUT, "-1, or from 1 to 31", -1, 31, PHASE_HANDSHAKE),
	RULE(MSK_OPT_RETRY_COUNT, "from 0 to 7", 0, 7, PHASE_HANDSHAKE),
	RULE(MSK_OPT_READ_DEPTH, "from -1 to 255", -1, UINT8_MAX, PHASE_HANDSHAKE),
	RULE(MSK_OPT_INLINE_SIZE, "from 0 to 4096", 0, MAX_INLINE_SIZE, PHASE_RESOLVING),
	RULE(MSK_OPT_COMP_VECTOR, "from 0 to 65535", 0, MAX_COMP_VECTOR, PHASE_RESOLVING),
	RULE(MSK_OPT_FALLBACK_MS, "from 200 to 86400000", LEAST_FALLBACK_MS, DAY_MS,
	     PHASE_RESOLVING),
	RULE(MSK_OPT_RECV_TIMEOUT_MS, "from 0 to 2147483647", 0, INT32_MAX, PHASE_GONE),
	RULE(MSK_OPT_SEND_TIMEOUT_MS, "from 0 to 2147483647", 0, INT32_MAX, PHASE_GONE),
};

/* Return NULL for an option that cannot be set. */
static const struct rule *rule_of(enum msk_option option)
{
	return (size_t)option < ARRAY_SIZE(rules) && rules[option].name ? &rules[option] : NULL;
}

/* Return the name of an option that can only be read, or NULL for any other. */
static const char *read_only_name(enum msk_option option)
{
	if (option == MSK_OPT_PATH)
		return "MSK_OPT_PATH";
	if (option == MSK_OPT_PROVIDERS)
		return "MSK_OPT_PROVIDERS";
	if (option == MSK_OPT_SERIAL)
		return "MSK_OPT_SERIAL";
	return option == MSK_OPT_READ_ACCESS ? "MSK_OPT_READ_ACCESS" : NULL;
}

static bool is_valid(enum msk_option option, long value)
{
	if (option == MSK_OPT_KEEPALIVE_MS)
		return keepalive_valid(value);
	/* To a device, 0 means that it never gives a peer up. */
	if (option == MSK_OPT_ACK_TIMEOUT && !value)
		return false;
	return value >= rules[option].least && value <= rules[option].most;
}

/* Return where an option is kept, if it is one of the link's numbers. */
static int *number_of(struct link_options *options, enum msk_option option)
{
	switch (option) {
	case MSK_OPT_KEEPALIVE_MS:
		return &options->keepalive_ms;
	case MSK_OPT_LINGER_MS:
		return &options->linger_ms;
	case MSK_OPT_TOS:
		return &options->tos;
	case MSK_OPT_ACK_TIMEOUT:
		return &options->ack_timeout;
	case MSK_OPT_RETRY_COUNT:
		return &options->retry_count;
	case MSK_OPT_READ_DEPTH:
		return &options->read_depth;
	case MSK_OPT_INLINE_SIZE:
		return &options->inline_size;
	case MSK_OPT_COMP_VECTOR:
		return &options->comp_vector;
	case MSK_OPT_FALLBACK_MS:
		return &options->fallback_ms;
	default:
		return NULL;
	}
}

/* Once a provider has been started, only what holds already can be set. */
static int set_providers(struct engine *engine, const struct provider_list *wanted)
{
	struct provider_list *choice = &engine->choice;

	if (engine->has_provider && wanted->automatic)
		return choice->automatic ? 0 : EBUSY;
	if (engine->has_provider && memcmp(choice->at, wanted->at, sizeof(choice->at)) != 0)
		return EBUSY;
	*choice = *wanted;
	return 0;
}

static int set_provider(struct engine *engine, enum msk_provider id)
{
	struct provider_list wanted = { .automatic = id == MSK_PROVIDER_AUTO };

	if (!wanted.automatic)
		providers_add(&wanted, id);
	return set_providers(engine, &wanted);
}

static const char *why_too_late(msk_trans_t *trans, enum msk_option option)
{
	if (conn_is_gone(conn_of(trans)))
		return DESTROYED;
	if (option == MSK_OPT_PROVIDER)
		return PROVIDERS_FIXED;
	if (rules[option].too_late == PHASE_HANDSHAKE)
		return "the transport has begun to finalize, or has ended";
	if (trans->server == MSK_SERVER_CHILD)
		return "a child has its listener's, which must be set before binding";
	return "the transport has begun to listen or connect, or has ended";
}

static COLD int explain(msk_trans_t *trans, enum msk_option option, long value, int err)
{
	const struct rule *rule = rule_of(option);

	if (read_only_name(option))
		return error_set(trans, err, "cannot set %s: it can only be read",
				 read_only_name(option));
	if (!rule)
		return error_set(trans, err, "cannot set option %d: there is no such option",
				 option);
	if (err == EINVAL)
		return error_set(trans, err, "cannot set %s to %ld: it must be %s", rule->name,
				 value, rule->values);
	return error_set(trans, err, "cannot set %s to %ld: %s", rule->name, value,
			 why_too_late(trans, option));
}

static int set_option(struct conn *conn, enum msk_option option, long value)
{
	int *number = number_of(&conn->link.options, option);
	const struct rule *rule = rule_of(option);

	if (!rule)
		return read_only_name(option) ? EINVAL : ENOPROTOOPT;
	if (!is_valid(option, value))
		return EINVAL;
	if (conn->phase >= rule->too_late)
		return EBUSY;
	if (number)
		*number = (int)value;
	else if (option == MSK_OPT_CRC)
		conn->link.options.crc = value;
	else if (option == MSK_OPT_SHM)
		conn->link.options.shm = value;
	else if (option == MSK_OPT_NONBLOCK)
		WRITE_ONCE(conn->nonblock, value);
	else if (option == MSK_OPT_RECV_TIMEOUT_MS)
		WRITE_ONCE(conn->recv_timeout_ms, (int)value);
	else if (option == MSK_OPT_SEND_TIMEOUT_MS)
		WRITE_ONCE(conn->send_timeout_ms, (int)value);
	else if (option == MSK_OPT_SPIN_US)
		conn->engine->workers.spin_us = value;
	else
		return set_provider(conn->engine, (enum msk_provider)value);
	return 0;
}

static int get_option(struct conn *conn, enum msk_option option, long *value)
{
	const int *number = number_of(&conn->link.options, option);

	if (number)
		*value = *number;
	else if (option == MSK_OPT_CRC)
		*value = conn->link.options.crc;
	else if (option == MSK_OPT_SHM)
		*value = conn->link.options.shm;
	else if (option == MSK_OPT_PATH)
		*value = conn->link.established ? conn->link.path : MSK_PATH_NONE;
	else if (option == MSK_OPT_NONBLOCK)
		*value = conn->nonblock;
	else if (option == MSK_OPT_RECV_TIMEOUT_MS)
		*value = conn->recv_timeout_ms;
	else if (option == MSK_OPT_SEND_TIMEOUT_MS)
		*value = conn->send_timeout_ms;
	else if (option == MSK_OPT_SPIN_US)
		*value = conn->engine->workers.spin_us;
	else if (option == MSK_OPT_PROVIDER)
		*value = lineup_provider(conn);
	else if (option == MSK_OPT_PROVIDERS)
		*value = lineup_providers(conn);
	else if (option == MSK_OPT_SERIAL)
		*value = (long)conn->label.serial;
	else if (option == MSK_OPT_READ_ACCESS && conn->pd)
		*value = conn->pd->domain.read_access;
	else
		return option == MSK_OPT_READ_ACCESS ? EINVAL : ENOPROTOOPT;
	return 0;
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
	if (err == EINVAL)
		return error_set(trans, err, "cannot get MSK_OPT_READ_ACCESS: " NO_DEVICE_YET);
	if (err)
		return error_set(trans, err, "cannot get option %d: there is no such option",
				 option);
	return 0;
}

#define refuse_providers(err, ...) error_set(trans, err, "cannot set the providers" __VA_ARGS__)

PUBLIC int msk_set_providers(msk_trans_t *trans, const char *list)
{
	const char *text = list ?: "";
	char why[PROVIDERS_WHY_SIZE];
	struct provider_list choice;
	struct engine *engine;
	int err;

	if (!trans)
		return refuse_providers(EINVAL, ": the transport is NULL");
	engine = conn_of(trans)->engine;
	if (engine_inherited(engine))
		return refuse_providers(EINVAL, ": " INHERITED);
	if (conn_is_gone(conn_of(trans)))
		return refuse_providers(EINVAL, ": " DESTROYED);
	if (!providers_parse(text, &choice, why))
		return refuse_providers(EINVAL, " to \"%.40s\": %s", text, why);
	loop_lock(&engine->cm);
	err = set_providers(engine, &choice);
	loop_unlock(&engine->cm);
	return err ? refuse_providers(err, " to \"%.40s\": " PROVIDERS_FIXED, text) : 0;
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
	if (conn_is_gone(conn_of(trans)))
		return refuse_pinning(EINVAL, DESTROYED);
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
