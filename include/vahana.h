/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Vahana's additions to <mooshika.h>: the same objects, conventions and contract.
 */
#ifndef VAHANA_H
#define VAHANA_H

#include <mooshika.h>

#ifdef __cplusplus
extern "C" {
#endif

enum msk_provider {
	MSK_PROVIDER_AUTO, /**< verbs if the host has an RDMA device, else tcp */
	MSK_PROVIDER_VERBS,
	MSK_PROVIDER_TCP
};

/** Options belong to all the transports that share threads: children, and those of attr.pd. */
enum msk_option {
	/**
	 * An enum msk_provider, in place of $VAHANA_PROVIDER. Set it before binding or connecting.
	 * Reading it gives the provider that is or would be used, never auto.
	 */
	MSK_OPT_PROVIDER = 1,
	/**
	 * How long a worker polls for more work before it sleeps, in microseconds, up to a second.
	 * With -1, the default, it spins for about 100, and only while that pays.
	 */
	MSK_OPT_SPIN_US = 2
};

/** @return 0; ENOPROTOOPT for an unknown option; EINVAL for its value; EBUSY if it is too late. */
int msk_set_option(msk_trans_t *trans, enum msk_option option, long value);
/** @return 0; ENOPROTOOPT for an unknown option. */
int msk_get_option(msk_trans_t *trans, enum msk_option option, long *value);

/** "auto", "verbs" or "tcp"; NULL for any other value. */
const char *msk_provider_name(enum msk_provider provider);

/* The most private data that each frame of the handshake carries, on every provider. */
#define MSK_MAX_CONNECT_DATA 56
#define MSK_MAX_ACCEPT_DATA 196
#define MSK_MAX_REJECT_DATA 148

/**
 * Set the bytes that go with a client's request, or with a child's answer: its acceptance, or the
 * first MSK_MAX_REJECT_DATA of them with its refusal. They are copied. Call it before finalizing.
 * @return 0; EMSGSIZE past the limit; EINVAL on a listener, or if it is too late.
 */
int msk_set_private_data(msk_trans_t *trans, const void *data, size_t size);

/**
 * The peer's private data, valid until destroy: on a child from the start, on a client once it has
 * been accepted or refused. InfiniBand and RoCE pad it with zeros to the limit, even if the peer
 * sent none, so let it carry its own length. @return NULL, with *size 0, if there is none.
 */
const void *msk_get_private_data(msk_trans_t *trans, size_t *size);

/**
 * Why the transport failed to bind or connect, or why its connection ended.
 * @param sentence if not NULL, gets one printable line, valid until destroy; "" while all is well.
 * @return 0 while all is well; ECONNRESET if the peer closed or died; ECANCELED if it was closed
 * here; else the errno value of the failure. On verbs, a peer that dies during a transfer may also
 * show as EREMOTEIO or ETIMEDOUT.
 */
int msk_get_reason(msk_trans_t *trans, const char **sentence);

#ifdef __cplusplus
}
#endif

#endif /* VAHANA_H */
