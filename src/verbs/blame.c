/* SPDX-License-Identifier: MIT */
/* A peer seems silent too when this host's own port or device has failed. */
#include <stdio.h>

#include "verbs.h"

/* A lack of memory for the call says nothing about the device. */
static bool shows_failure(int err)
{
	return err && err != ENOMEM;
}

bool verbs_device_has_failed(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	return shows_failure(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
}

/* Returns false if nothing is wrong here. */
static bool find_own_fault(const struct verbs_link *vl, char text[LINK_STEP_SIZE])
{
	const char *name = ibv_get_device_name(vl->id->verbs->device);
	struct ibv_port_attr port = { .state = IBV_PORT_ACTIVE };

	if ((vl->qp && verbs_device_has_failed(vl->qp)) ||
	    shows_failure(ibv_query_port(vl->id->verbs, vl->id->port_num, &port)))
		snprintf(text, LINK_STEP_SIZE, DEVICE_FAILED, name);
	else if (port.state != IBV_PORT_ACTIVE)
		snprintf(text, LINK_STEP_SIZE, "port %d of this host's %s is %s", vl->id->port_num,
			 name, port.state == IBV_PORT_DOWN ? "down" : "not active");
	else
		return false;
	return true;
}

void verbs_explain_silence(struct verbs_link *vl)
{
	char text[LINK_STEP_SIZE];

	if (find_own_fault(vl, text))
		link_explain(vl->link, text);
}

void verbs_diagnose(struct link *link)
{
	struct verbs_link *vl = link->priv;

	if (vl->id && vl->id->verbs && find_own_fault(vl, link->step_text))
		link->failed_step = link->step_text;
}
