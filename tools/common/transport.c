/* SPDX-License-Identifier: MIT */
/* Wrappers around the library calls that the tools share, which print their failures. */
#include "transport.h"
#include "message.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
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

bool tool_find_provider(const char *name, enum msk_provider *provider)
{
	for (*provider = MSK_PROVIDER_AUTO; msk_provider_name(*provider); (*provider)++)
		if (strcmp(name, msk_provider_name(*provider)) == 0)
			return true;
	return false;
}

int tool_open(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	const char *provider = getenv("VAHANA_PROVIDER");
	int err = msk_init(trans, attr);
	enum msk_provider known;

	if (err == EINVAL && provider && *provider && !tool_find_provider(provider, &known))
		return tool_error(err, "VAHANA_PROVIDER must be auto, verbs or tcp, not '%s'",
				  provider);
	if (err == EINVAL && getenv("VAHANA_KEEPALIVE_MS"))
		return tool_perror(
			err,
			"cannot make a transport (VAHANA_KEEPALIVE_MS must be 0, or from 2000 to 86400000)");
	if (err == ENAMETOOLONG)
		return tool_error(err, "the stats prefix is too long for the path of a socket");
	return err ? tool_perror(err, "cannot make a transport") : 0;
}

int tool_listen(msk_trans_t **listener, msk_trans_attr_t *attr)
{
	int err = tool_open(listener, attr);

	if (err)
		return err;
	err = msk_bind_server(*listener);
	if (err) {
		tool_setup_error(*listener, err);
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
	long provider = MSK_PROVIDER_AUTO;

	msk_get_option(trans, MSK_OPT_PROVIDER, &provider);
	tool_note("%s %s (%s provider)", listens ? "listening on" : "connected to",
		  tool_format_address(address).text, msk_provider_name(provider));
}

int tool_setup_error(msk_trans_t *trans, int err)
{
	const char *sentence;

	if (msk_get_reason(trans, &sentence))
		return tool_error(err, "%s", sentence);
	return tool_perror(err, "cannot use %s port %s", trans->node, trans->port);
}

int tool_pass_private_data(msk_trans_t *trans, const uint8_t *data, size_t size, bool refuse)
{
	size_t room = trans->server == MSK_CLIENT ? MSK_MAX_CONNECT_DATA : MSK_MAX_ACCEPT_DATA;

	if (refuse)
		room = MSK_MAX_REJECT_DATA;
	while (size > room && !data[size - 1])
		size--;
	if (size > room)
		return tool_error(EMSGSIZE,
				  "cannot pass on %zu bytes of private data: only %zu fit", size,
				  room);
	return refuse ? msk_reject(trans, data, size) : msk_set_private_data(trans, data, size);
}

int tool_register(msk_trans_t *trans, void *memory, size_t size, int access, struct ibv_mr **mr)
{
	struct rlimit limit;
	int err;

	*mr = msk_reg_mr(trans, memory, size, access);
	if (*mr)
		return 0;
	err = errno;
	/* With a memlock limit of 0, the kernel gives EPERM instead of ENOMEM. */
	if ((err == ENOMEM || err == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		return tool_error(err,
				  "cannot register %zu KiB more under a memlock limit of %ju KiB: "
				  "raise it (ulimit -l), or use fewer or smaller buffers",
				  (size + 1023) / 1024, (uintmax_t)limit.rlim_cur / 1024);
	return tool_perror(err, "cannot register %zu bytes", size);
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
