/* SPDX-License-Identifier: MIT */
/*
 * What a test can do to the model card. The model comes by LD_PRELOAD, so these are weak: without
 * it they are NULL, which on_model_card() tells.
 */
#ifndef VAHANA_TEST_CARD_CONTROL_H
#define VAHANA_TEST_CARD_CONTROL_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#ifndef CONTROL
#define CONTROL __attribute__((weak))
#define on_model_card() (card_reset != NULL)
#endif

/* The calls that are firmware commands on a real card. */
enum card_command {
	CARD_CREATE_QP = 1,
	CARD_MODIFY_QP = 2,
	CARD_QUERY_QP = 4,
	CARD_DESTROY_QP = 8
};

/* What goes unanswered on the way to a server. */
enum card_loss {
	CARD_LOSE_LOOKUPS = 1, /* resolving an address */
	CARD_LOSE_REQUESTS = 2 /* as towards a host that has no RDMA */
};

/* Undo all that the calls below have done. The harness calls this after each test. */
CONTROL void card_reset(void);

/* Make these commands wait, until another call leaves them out; and count those that do. */
CONTROL void card_hold(unsigned int commands);
CONTROL int card_commands_held(void);
/* From now on, a queue pair in the error state flushes nothing until it is destroyed. */
CONTROL void card_hold_flushes(void);

/* From now on no packet passes between @qp and its peer, as if the other host had died. */
CONTROL void card_cut(struct ibv_qp *qp);
/* Let @qp send this many more packets of messages, and then wait. A negative count lifts that. */
CONTROL void card_ration(struct ibv_qp *qp, int packets);
/* Packets with more payload than this are lost, as at a switch with a small MTU. */
CONTROL void card_set_path_mtu(unsigned int bytes);
/* Later connections get this ACK timeout from their path, as from a subnet manager. */
CONTROL void card_set_path_ack_timeout(unsigned int exponent);
CONTROL void card_take_port_down(void);
/* The firmware dies: nothing completes, and commands fail. */
CONTROL void card_crash(void);
/*
 * Raise an event about a queue pair, a completion queue or an SRQ, or with NULL about the port or
 * the device. IBV_EVENT_QP_FATAL stops its queue pair; the others change nothing.
 */
CONTROL void card_raise(enum ibv_event_type type, void *object);
/* Lose these from now on, and count those that have been lost. */
CONTROL void card_lose(unsigned int losses);
CONTROL int card_lost(void);
/* Later regions get an rkey that is not their lkey, or 0 if they have no remote access. */
CONTROL void card_split_keys(void);
/* Tell each id that listens that its device is being removed. */
CONTROL void card_evict_listeners(void);
/* The host has a second device, which this process may not open. */
CONTROL void card_add_forbidden_device(void);

/* Return which completion vector @cq was made on. */
CONTROL int card_vector_of(struct ibv_cq *cq);

#endif
