/* SPDX-License-Identifier: MIT */
/*
 * Wrappers around the library calls that the tools share. An int result is 0 or an errno value. The
 * wrapper prints the failure, so its caller need not.
 */
#ifndef TOOLS_TRANSPORT_H
#define TOOLS_TRANSPORT_H

#include <net/if.h>
#include <stdbool.h>
#include <vahana.h>

/* The default buffer size. It holds an rcat block or a 9P message of 1 MiB, with its header. */
#define TOOL_BLOCK_SIZE (1028 << 10)

/* An address and port as text, such as "192.0.2.1:1235" or "[2001:db8::1]:1235". */
struct tool_address {
	char text[INET6_ADDRSTRLEN + IF_NAMESIZE + sizeof("[]:65535")];
};

struct tool_address tool_format_address(const struct sockaddr *address);

/* Return the MSK_DEBUG_ bits for a command line that has @verbosity -v options. */
int tool_debug_bits(unsigned int verbosity);

/* Return the value of an option that can always be read. */
long tool_option(msk_trans_t *trans, enum msk_option option);

struct tool_names {
	char text[64];
};

/* Name the providers of MSK_OPT_PROVIDERS, but for that of MSK_OPT_PROVIDER. */
struct tool_names tool_other_providers(msk_trans_t *trans, const char *before_each);

/*
 * If @err, the result of this thread's latest call to the library, is not 0, print the library's
 * sentence for it. Returns @err.
 */
int tool_library_error(int err);

/*
 * Tell whether a post has failed merely because its connection is ending, which has a report of its
 * own. This makes no call to the library, so the post's sentence stays valid.
 */
static inline bool tool_is_ending(const msk_trans_t *trans)
{
	return __atomic_load_n(&trans->state, __ATOMIC_ACQUIRE) != MSK_CONNECTED;
}

/* Raise the limit on open files, because on tcp each connection takes a descriptor. */
void tool_allow_many_files(void);

/* Create a transport, with the options of route.h. */
int tool_open(msk_trans_t **trans, msk_trans_attr_t *attr);

/* Create, bind and announce a listener. */
int tool_listen(msk_trans_t **listener, msk_trans_attr_t *attr);

/* Unless quiet, print the providers, and the address that @trans listens on or is connected to. */
void tool_announce(msk_trans_t *trans);

/*
 * Pass on private data that came from another connection or from a file: with msk_reject() if
 * @refuse is set, and otherwise with msk_set_private_data(). If the data is too long, trailing
 * zeros are dropped to make it fit, because a provider may have added them as padding.
 */
int tool_pass_private_data(msk_trans_t *trans, const uint8_t *data, size_t size, bool refuse);

int tool_register(msk_trans_t *trans, void *memory, size_t size, int access, struct ibv_mr **mr);

void tool_print_stats(const struct msk_stats *stats);

#endif /* TOOLS_TRANSPORT_H */
