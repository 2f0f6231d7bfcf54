/* SPDX-License-Identifier: MIT */
/* The calls of control.h. */
#include "card.h"

void card_reset(void)
{
	struct qp *qp;
	LOCKED;

	/* New firmware knows nothing of the requests that the old one had. */
	TAILQ_FOREACH(qp, &all_qps, node)
		if (card.crashed)
			qp_discard(qp);
	card.crashed = card.port_down = card.forbidden_device = card.split_keys = false;
	card.path_mtu = card.path_ack_timeout = card.held = card.losses = 0;
	card.flushes_held = false;
	card.lost = 0;
	recall_events(NULL);
	card_changed();
	thread_kick();
}

void card_hold(unsigned int commands)
{
	LOCKED;

	card.held = commands;
	card_changed();
}

void card_hold_flushes(void)
{
	LOCKED;

	card.flushes_held = true;
}

int card_commands_held(void)
{
	LOCKED;

	return card.waiting;
}

void card_cut(struct ibv_qp *qp)
{
	LOCKED;
	struct wire *wire = ((struct qp *)checked(qp))->requests;

	wire_send(wire, &(struct packet){ .type = PACKET_CUT }, NULL);
	wire->cut = true;
	thread_kick();
}

void card_ration(struct ibv_qp *qp, int packets)
{
	LOCKED;

	((struct qp *)checked(qp))->ration = packets;
	thread_kick();
}

void card_set_path_mtu(unsigned int bytes)
{
	LOCKED;

	card.path_mtu = bytes;
}

void card_set_path_ack_timeout(unsigned int exponent)
{
	LOCKED;

	card.path_ack_timeout = exponent;
}

void card_take_port_down(void)
{
	LOCKED;

	card.port_down = true;
	raise_event(IBV_EVENT_PORT_ERR, NULL);
	thread_kick();
}

/* mlx5_ib_handle_internal_error() in the kernel wakes only the kernel's own queue pairs. */
void card_crash(void)
{
	LOCKED;

	card.crashed = true;
	raise_event(IBV_EVENT_DEVICE_FATAL, NULL);
}

void card_raise(enum ibv_event_type type, void *object)
{
	LOCKED;

	card_publish();
	raise_event(type, object ? checked(object) : NULL);
	if (type == IBV_EVENT_QP_FATAL)
		qp_fail(object);
}

void card_lose(unsigned int losses)
{
	LOCKED;

	card.losses = losses;
}

int card_lost(void)
{
	LOCKED;

	return card.lost;
}

void card_split_keys(void)
{
	LOCKED;

	card.split_keys = true;
}

void card_evict_listeners(void)
{
	struct wire *wire;
	LOCKED;

	card_publish();
	TAILQ_FOREACH(wire, &all_wires, node)
		if (wire->listens && wire->id && !wire->closed)
			id_event(wire->id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
}

void card_add_forbidden_device(void)
{
	LOCKED;

	card.forbidden_device = true;
}

int card_vector_of(struct ibv_cq *cq)
{
	LOCKED;

	return ((struct cq *)checked(cq))->vector;
}
