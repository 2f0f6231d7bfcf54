/* SPDX-License-Identifier: MIT */
/* Options and private data. */
#include <stdlib.h>
#include <string.h>

#include "conn.h"
#include "engine.h"

#define MAX_SPIN_US 1000000
/* TCP probes once a second at most. */
#define MIN_KEEPALIVE_MS 2000
#define DEFAULT_LINGER_MS 2000
#define DAY_MS 86400000

static bool valid_keepalive(long ms)
{
	return !ms || (ms >= MIN_KEEPALIVE_MS && ms <= DAY_MS);
}

int conn_default_options(struct conn_options *options)
{
	const char *text = secure_getenv("VAHANA_KEEPALIVE_MS") ?: "";
	char *end;
	long ms = strtol(text, &end, 10);

	*options = (struct conn_options){ .keepalive_ms = (int)ms, .linger_ms = DEFAULT_LINGER_MS };
	return *end || !valid_keepalive(ms) ? EINVAL : 0;
}

/* For an option that the handshake settles. */
static int check_early(const struct conn *conn, bool valid)
{
	if (!valid)
		return EINVAL;
	return conn->phase < PHASE_HANDSHAKE ? 0 : EBUSY;
}

static int set_provider(struct engine *engine, long value)
{
	if (value < MSK_PROVIDER_AUTO || value > MSK_PROVIDER_TCP)
		return EINVAL;
	if (engine->provider)
		return value == engine->provider->id ? 0 : EBUSY;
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
		engine->spin_us = value;
		return 0;
	case MSK_OPT_KEEPALIVE_MS:
		err = check_early(conn, valid_keepalive(value));
		if (!err)
			conn->options.keepalive_ms = (int)value;
		return err;
	case MSK_OPT_LINGER_MS:
		err = check_early(conn, value > 0 && value <= DAY_MS);
		if (!err)
			conn->options.linger_ms = (int)value;
		return err;
	case MSK_OPT_CRC:
		err = check_early(conn, is_flag);
		if (!err)
			conn->options.crc = value;
		return err;
	case MSK_OPT_NONBLOCK:
		if (!is_flag)
			return EINVAL;
		WRITE_ONCE(conn->options.nonblock, value);
		return 0;
	}
	return ENOPROTOOPT;
}

static int get_option(struct conn *conn, enum msk_option option, long *value)
{
	struct engine *engine = conn->engine;

	switch (option) {
	case MSK_OPT_PROVIDER:
		*value = engine_provider(engine)->id;
		return 0;
	case MSK_OPT_SPIN_US:
		*value = engine->spin_us;
		return 0;
	case MSK_OPT_KEEPALIVE_MS:
		*value = conn->options.keepalive_ms;
		return 0;
	case MSK_OPT_LINGER_MS:
		*value = conn->options.linger_ms;
		return 0;
	case MSK_OPT_CRC:
		*value = conn->options.crc;
		return 0;
	case MSK_OPT_NONBLOCK:
		*value = conn->options.nonblock;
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

int conn_set_own_data(struct conn *conn, const void *data, size_t size, size_t limit)
{
	int err = size > limit ? EMSGSIZE : check_early(conn, data || !size);

	if (err)
		return err;
	conn->own_data_size = size;
	if (size)
		memcpy(conn->own_data, data, size);
	return 0;
}

PUBLIC int msk_set_private_data(msk_trans_t *trans, const void *data, size_t size)
{
	struct conn *conn = conn_of(trans);
	int err;

	if (!trans || trans->server > 0)
		return EINVAL;
	loop_lock(&conn->engine->cm);
	err = conn_set_own_data(conn, data, size,
				trans->server == MSK_CLIENT ? MSK_MAX_CONNECT_DATA
							    : MSK_MAX_ACCEPT_DATA);
	loop_unlock(&conn->engine->cm);
	return err;
}

PUBLIC const void *msk_get_private_data(msk_trans_t *trans, size_t *size)
{
	struct conn *conn = conn_of(trans);
	const void *data;

	if (size)
		*size = 0;
	if (!trans || !size)
		return null_with_errno(EINVAL);
	loop_lock(&conn->engine->cm);
	data = conn->peer_data;
	*size = conn->peer_data_size;
	loop_unlock(&conn->engine->cm);
	return data ?: null_with_errno(ENODATA);
}

int conn_set_peer_data(struct conn *conn, const void *data, size_t size)
{
	if (!data || !size || conn->peer_data)
		return 0;
	conn->peer_data = malloc(size);
	if (!conn->peer_data)
		return ENOMEM;
	memcpy(conn->peer_data, data, size);
	conn->peer_data_size = size;
	return 0;
}
