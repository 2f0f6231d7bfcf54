/* SPDX-License-Identifier: MIT */
/* The device: finding and querying it, its protection domains and its asynchronous events. */
#include <endian.h>
#include <net/if.h>
#include <stdio.h>

#include "card.h"

#undef ibv_get_device_list
#undef ibv_query_port

#define GUID UINT64_C(0x020000fffe000001)

struct async_letter {
	struct letter letter;
	struct ibv_async_event event;
};

static struct ibv_device device, forbidden;
static struct mailbox async_events;
static int unacked_events;

static __attribute__((constructor)) void plug_in(void)
{
	const char *name = getenv("VAHANA_TEST_CARD") ?: "";

	card.profile = profile_find(name);
	require(card.profile, "VAHANA_TEST_CARD names no profile: '%s'", name);
	device.node_type = has(IWARP) ? IBV_NODE_RNIC : IBV_NODE_CA;
	device.transport_type = has(IWARP) ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
	forbidden = device;
	snprintf(device.name, sizeof(device.name), "%s", card.profile->device);
	strcpy(forbidden.name, "forbidden0");
	card.context = (struct ibv_context){
		.device = &device,
		.cmd_fd = -1,
		.async_fd = -1,
		.num_comp_vectors = COMP_VECTORS,
		.ops = { .poll_cq = poll_cq,
			 .req_notify_cq = req_notify_cq,
			 .post_send = post_send,
			 .post_recv = post_recv,
			 .post_srq_recv = post_srq_recv },
	};
	if (has(INSTANT))
		null_install(&card.context.ops);
}

/* This takes no lock, since the child of a fork may call it. */
EXPORT struct ibv_device **ibv_get_device_list(int *num_devices)
{
	struct ibv_device **list = zalloc(3 * sizeof(*list));

	list[0] = &device;
	list[1] = card.forbidden_device ? &forbidden : NULL;
	if (num_devices)
		*num_devices = 1 + card.forbidden_device;
	return list;
}

EXPORT void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): "device" is taken */
EXPORT struct ibv_context *ibv_open_device(struct ibv_device *which)
{
	struct ibv_context *context;
	LOCKED;

	if (which == &forbidden)
		return fail_null(EACCES);
	context = object_new(sizeof(*context));
	*context = card.context;
	return context;
}

EXPORT int ibv_close_device(struct ibv_context *context)
{
	LOCKED;

	object_free(checked(context));
	return 0;
}

/* Before rdma-core 38, ucma_init_all() fails if any device cannot be opened. */
EXPORT struct ibv_context **rdma_get_devices(int *num_devices)
{
	struct ibv_context **list;
	LOCKED;

	if (card.forbidden_device)
		return fail_null(ENODEV);
	list = object_new(2 * sizeof(*list));
	list[0] = &card.context;
	if (num_devices)
		*num_devices = 1;
	return list;
}

EXPORT void rdma_free_devices(struct ibv_context **list)
{
	LOCKED;

	object_free(checked(list));
}

EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	const struct profile *profile = card.profile;

	*device_attr = (struct ibv_device_attr){
		.fw_ver = "model",
		.node_guid = htobe64(GUID),
		.vendor_id = profile->vendor_id,
		.max_mr_size = UINT64_MAX,
		.max_qp = 1 << 18,
		.max_qp_wr = profile->max_qp_wr,
		/* So does copy_query_dev_fields() in the kernel. */
		.max_sge = MIN(profile->max_send_sge, profile->max_recv_sge),
		.max_sge_rd = profile->max_sge_rd,
		.max_cqe = profile->max_cqe,
		.max_qp_rd_atom = profile->max_rd_atom,
		.max_qp_init_rd_atom = profile->max_rd_atom,
		.atomic_cap = has(IWARP) ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA,
		.max_srq = profile->max_srq,
		.max_srq_wr = profile->max_srq ? profile->max_qp_wr : 0,
		.max_srq_sge = profile->max_srq ? profile->max_recv_sge : 0,
		.phys_port_cnt = 1,
	};
	return 0;
}

/* The inline function of this name comes here, with the whole structure zeroed. */
EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port_num,
			  struct _compat_ibv_port_attr *port_attr)
{
	struct ibv_port_attr *attr = (struct ibv_port_attr *)port_attr;
	LOCKED;

	if (port_num != 1 || card.crashed)
		return card.crashed ? EIO : EINVAL;
	attr->state = card.port_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
	attr->max_mtu = IBV_MTU_4096;
	attr->active_mtu = IBV_MTU_1024;
	attr->gid_tbl_len = 1;
	attr->max_msg_sz = card.profile->max_msg_sz;
	attr->link_layer = IBV_LINK_LAYER_ETHERNET;
	return 0;
}

/* A RoCE port's GID is an address of its interface: here the first that with-card.sh gives it. */
void gid_of_port(union ibv_gid *gid)
{
	*gid = (union ibv_gid){ .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };
}

EXPORT int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
			 union ibv_gid *gid)
{
	gid_of_port(gid);
	return port_num == 1 && !index ? 0 : fail(EINVAL);
}

/* tests/card/with-card.sh makes the interface. */
EXPORT int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
			     struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	*entry = (struct ibv_gid_entry){
		.port_num = 1,
		.gid_type = has(IWARP) ? IBV_GID_TYPE_IB : IBV_GID_TYPE_ROCE_V2,
		.ndev_ifindex = if_nametoindex("card0"),
	};
	gid_of_port(&entry->gid);
	return port_num == 1 && !gid_index ? 0 : EINVAL;
}

EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct pd *pd;
	LOCKED;

	pd = object_new(sizeof(*pd));
	pd->pub.context = context;
	return &pd->pub;
}

EXPORT int ibv_dealloc_pd(struct ibv_pd *pd)
{
	LOCKED;

	if (((struct pd *)checked(pd))->users)
		return EBUSY;
	object_free(pd);
	return 0;
}

int async_open(void)
{
	if (card.context.async_fd < 0 && !mailbox_open(&async_events))
		card.context.async_fd = async_events.fd;
	return card.context.async_fd < 0 ? -1 : 0;
}

void raise_event(enum ibv_event_type type, void *object)
{
	struct async_letter *letter;

	if (card.context.async_fd < 0)
		return;
	letter = zalloc(sizeof(*letter));
	letter->event.event_type = type;
	if (object)
		letter->event.element.qp = object;
	else
		letter->event.element.port_num = 1;
	mailbox_put(&async_events, &letter->letter, object);
}

void recall_events(void *object)
{
	void *letter;

	while (card.context.async_fd >= 0 && (letter = mailbox_recall(&async_events, object)))
		free(letter);
	while (object && unacked_events)
		card_wait();
}

EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct async_letter *letter;
	LOCKED;

	letter = mailbox_take(&async_events);
	if (!letter)
		return -1;
	*event = letter->event;
	unacked_events++;
	free(letter);
	return 0;
}

EXPORT void ibv_ack_async_event(struct ibv_async_event *event)
{
	LOCKED;

	require(unacked_events--, "an asynchronous event is acknowledged twice");
	card_changed();
}
