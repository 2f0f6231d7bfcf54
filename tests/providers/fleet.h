/* SPDX-License-Identifier: MIT */
/* Clients and listeners that each have their own providers, and ways to look at them. */
#ifndef VAHANA_TEST_FLEET_H
#define VAHANA_TEST_FLEET_H

#include "additions/steps.h"
#include "addresses/network.h"

#define VERBS MSK_PROVIDER_VERBS
#define TCP MSK_PROVIDER_TCP
#define BOTH (1 << VERBS | 1 << TCP)

#define on_siw() (on_iwarp_device() && !on_model_card())
#define need(condition, why)               \
	do {                               \
		if (!(condition))          \
			skip_because(why); \
	} while (0)
#define need_device() need(on_verbs(), "it needs an RDMA device")
#define need_model() need(on_model_card(), "it needs the model card")
#define need_two_port_spaces() \
	need(on_verbs() && !on_siw(), "it needs a device whose ports are not TCP's")
/* An iWARP device calls the TCP port itself, so it has nothing to fall back from. */
#define need_roce() need(on_verbs() && !on_iwarp_device(), "it needs InfiniBand or RoCE")

/* These have the log of events and of setting up on. @attr may be NULL. */
struct end *unbound_listener(const char *providers, const msk_trans_attr_t *attr);
struct end *listener_at(const char *providers, char *node);
struct end *new_client(const char *providers, const struct end *listener,
		       const msk_trans_attr_t *attr);
/* A client after msk_connect(). */
struct end *resolved(const char *providers, const struct end *listener, char *node);

/* Finalize a resolved client with the classic calls, and accept it. */
struct pair meet(struct end *listener, struct end *client);
/* Both ends must be on @provider, and the client must have counted @fallbacks. */
void assert_on(const struct pair *pair, enum msk_provider provider, unsigned int fallbacks);
void assert_no_request(const struct end *listener);

long option_of(const struct end *end, enum msk_option option);
uint64_t fallbacks_of(const struct end *end);
const char *reason_of(const struct end *end);
void assert_contains(const char *text, const char *part);

/* Forget the log so far. Making a listener does that too. */
void clear_log(void);
bool logged(const char *part);

#endif
