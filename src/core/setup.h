/* SPDX-License-Identifier: MIT */
/* Setting up: from a new transport to one that listens, or to an established connection. */
#ifndef VAHANA_CORE_SETUP_H
#define VAHANA_CORE_SETUP_H

#include "conn.h"

/* Make conn.setup, and the transport's task. */
int setup_init(struct conn *conn, const struct msk_trans_attr *attr);

/*
 * These three are the steps. Each waits for the outcome, unless @step has a callback to tell it to,
 * and that wait is a cancellation point. A failure leaves the calling thread its sentence.
 */

/* Look up a listener's name, start its providers, and call @listen with the CM lock. */
int setup_begin(struct conn *conn, int (*listen)(struct conn *conn), struct step step);
/* Look up a client's name, and find the route to one of its addresses. */
int setup_resolve(struct conn *conn, struct step step);
int setup_finalize(struct conn *conn, struct step step);

/* The caller holds the CM lock for the rest. */

/* Have @hook called, with that lock, if the transport ends before it is established. */
void setup_on_abort(struct conn *conn, void (*hook)(struct conn *conn));
/* Have the worker call @step when the current step of setting up has ended. */
void setup_expect(struct conn *conn, struct step step);
/* Give the transport the protection domain of link.device. */
int setup_attach_pd(struct conn *conn);
/* Enter PHASE_READY, which the application sees as @state. */
void setup_ready(struct conn *conn, enum msk_state state);
/* Give a connection its protection domain, worker and queues, and make it ready. */
int setup_open(struct conn *conn, enum msk_state state);
/* End setting up, once the reason is set. If @with_data, a refusal carries the private data. */
void setup_abort_and_release(struct conn *conn, bool with_data);
/* End the transport, whether it is still setting up or not. With @destroy, it is then freed. */
void setup_end_from_this_side(struct conn *conn, bool destroy);

/* These are handlers for struct link_events. */
int setup_on_resolved(struct link *link);
void setup_on_established(struct link *link);
/* A client that has another address or provider to try goes on with that instead. */
void setup_fail_and_release(struct link *link, int err);

#endif
