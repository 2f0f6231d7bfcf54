/* SPDX-License-Identifier: MIT */
/* The library calls that every tool makes. Each failure is printed here, once. */
#ifndef TOOLS_TRANSPORT_H
#define TOOLS_TRANSPORT_H

#include <net/if.h>
#include <stdbool.h>
#include <vahana.h>

/* Room for a block of rcat's, or for a 9P message of 1 MiB, with their headers. */
#define TOOL_BLOCK_SIZE (1028 << 10)

/* "192.0.2.1:1235" or "[2001:db8::1]:1235" */
struct tool_address {
	char text[INET6_ADDRSTRLEN + IF_NAMESIZE + sizeof("[]:65535")];
};

struct tool_address tool_format_address(const struct sockaddr *address);

/* The debug bits for so many -v options. */
int tool_debug_bits(unsigned int verbosity);

bool tool_find_provider(const char *name, enum msk_provider *provider);

/* msk_init() */
int tool_open(msk_trans_t **trans, msk_trans_attr_t *attr);

/* Open, bind and announce a listener. */
int tool_listen(msk_trans_t **listener, msk_trans_attr_t *attr);

/* Unless quiet, name the provider, and the address that @trans listens on or is connected to. */
void tool_announce(msk_trans_t *trans);

/* Say why binding, connecting or accepting gave @err, and return @err. */
int tool_setup_error(msk_trans_t *trans, int err);

/*
 * msk_set_private_data(), or to @refuse, msk_reject(). Zeros at the end, which a provider may have
 * added, need not fit.
 */
int tool_offer_private_data(msk_trans_t *trans, const uint8_t *data, size_t size, bool refuse);

/* msk_reg_mr() */
int tool_register(msk_trans_t *trans, void *memory, size_t size, int access, struct ibv_mr **mr);

void tool_print_stats(const struct msk_stats *stats);

#endif /* TOOLS_TRANSPORT_H */
