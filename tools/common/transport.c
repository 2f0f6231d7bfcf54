/* SPDX-License-Identifier: MIT */
/* Wrappers around the library calls that the tools share, which print their failures. */
#include "transport.h"
#include "message.h"
#include "route.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

struct tool_address tool_format_address(const struct sockaddr *address)
{
	char host[INET6_ADDRSTRLEN + IF_NAMESIZE], port[sizeof("65535")];
	struct tool_address result = { "an unknown address" };

	if (address && !getnameinfo(address, sizeof(struct sockaddr_storage), host, sizeof(host),
				    port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV))
		snprintf(result.text, sizeof(result.text),
			 address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	return result;
}

int tool_debug_bits(unsigned int verbosity)
{
	return (verbosity >= 1 ? MSK_DEBUG_EVENT : 0) | (verbosity >= 2 ? MSK_DEBUG_SETUP : 0) |
	       (verbosity >= 3 ? MSK_DEBUG_WORKERS | MSK_DEBUG_CTX : 0);
}

long tool_option(msk_trans_t *trans, enum msk_option option)
{
	long value = 0;

	msk_get_option(trans, option, &value);
	return value;
}

struct tool_names tool_other_providers(msk_trans_t *trans, const char *before_each)
{
	long set = tool_option(trans, MSK_OPT_PROVIDERS) &
		   ~(1L << tool_option(trans, MSK_OPT_PROVIDER));
	struct tool_names names = { "" };

	for (enum msk_provider id = MSK_PROVIDER_AUTO; set >> id; id++) {
		size_t used = strlen(names.text);

		if (set >> id & 1)
			snprintf(names.text + used, sizeof(names.text) - used, "%s%s", before_each,
				 msk_provider_name(id));
	}
	return names;
}

int tool_library_error(int err)
{
	return err ? tool_error(err, "%s", msk_last_error()) : 0;
}

void tool_allow_many_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

int tool_open(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	int err = msk_init(trans, attr) ?: tool_apply_route(*trans, attr);

	err = tool_library_error(err ?: msk_watch_device(*trans, NULL, NULL));
	if (err)
		msk_destroy_trans(trans);
	return err;
}

int tool_listen(msk_trans_t **listener, msk_trans_attr_t *attr)
{
	int err = tool_open(listener, attr);

	if (err)
		return err;
	err = msk_bind_server(*listener);
	if (err) {
		tool_library_error(err);
		msk_destroy_trans(listener);
		return err;
	}
	tool_announce(*listener);
	return 0;
}

void tool_announce(msk_trans_t *trans)
{
	bool listens = trans->server > 0;
	struct sockaddr *address = listens ? msk_get_src_addr(trans) : msk_get_dst_addr(trans);
	struct tool_names others = { "" };

	if (listens)
		others = tool_other_providers(trans, " and ");
	tool_note("%s %s (%s%s provider%s)", listens ? "listening on" : "connected to",
		  tool_format_address(address).text,
		  msk_provider_name(tool_option(trans, MSK_OPT_PROVIDER)), others.text,
		  *others.text ? "s" : "");
}

int tool_pass_private_data(msk_trans_t *trans, const uint8_t *data, size_t size, bool refuse)
{
	size_t room = trans->server == MSK_CLIENT ? MSK_MAX_CONNECT_DATA : MSK_MAX_ACCEPT_DATA;

	if (refuse)
		room = MSK_MAX_REJECT_DATA;
	while (size > room && !data[size - 1])
		size--;
	return tool_library_error(refuse ? msk_reject(trans, data, size)
					 : msk_set_private_data(trans, data, size));
}

int tool_register(msk_trans_t *trans, void *memory, size_t size, int access, struct ibv_mr **mr)
{
	*mr = msk_reg_mr(trans, memory, size, access);
	return *mr ? 0 : tool_library_error(errno);
}

void tool_print_stats(const struct msk_stats *stats)
{
	tool_print("tx_bytes %" PRIu64 " tx_pkt %" PRIu64 " tx_err %" PRIu64, stats->tx_bytes,
		   stats->tx_pkt, stats->tx_err);
	tool_print("rx_bytes %" PRIu64 " rx_pkt %" PRIu64 " rx_err %" PRIu64, stats->rx_bytes,
		   stats->rx_pkt, stats->rx_err);
	tool_print("nsec_callback %" PRIu64 " nsec_compevent %" PRIu64, stats->nsec_callback,
		   stats->nsec_compevent);
}
