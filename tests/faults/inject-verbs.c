/* SPDX-License-Identifier: MIT */
/* The wrappers for libibverbs and librdmacm. */
#include "inject.h"

/* It does its work all the same: nothing could be done about an object that will not go. */
#define FALLIBLE_RELEASER(function, failure)                                     \
	CALL(function)                                                           \
	WRAP(int, function, (void *object))                                      \
	{                                                                        \
		int result = __real_##function(object);                          \
                                                                                 \
		live_objects -= !result;                                         \
		return inject_fails(&call_##function, EIO) ? (failure) : result; \
	}

/* clang-format off */
MAKER(ibv_get_device_list, (int *count), (count))
MAKER(ibv_create_comp_channel, (void *context), (context))
MAKER(ibv_create_cq, (void *context, int size, void *arg, void *channel, int vector),
      (context, size, arg, channel, vector))
MAKER(ibv_create_qp, (void *pd, void *attr), (pd, attr))
MAKER(ibv_create_srq, (void *pd, void *attr), (pd, attr))
MAKER(ibv_reg_mr, (void *pd, void *addr, size_t size, int access), (pd, addr, size, access))
MAKER(ibv_reg_mr_iova2, (void *pd, void *addr, size_t size, uint64_t iova, unsigned int access),
      (pd, addr, size, iova, access))
MAKER(rdma_create_event_channel, (void), ())
MAKER(rdma_get_devices, (int *count), (count))

RELEASER(ibv_free_device_list)
RELEASER(rdma_destroy_event_channel)
RELEASER(rdma_free_devices)
FALLIBLE_RELEASER(ibv_dealloc_pd, EIO)
FALLIBLE_RELEASER(ibv_dereg_mr, EIO)
FALLIBLE_RELEASER(ibv_destroy_comp_channel, EIO)
FALLIBLE_RELEASER(ibv_destroy_cq, EIO)
FALLIBLE_RELEASER(ibv_destroy_qp, EIO)

FALLIBLE(int, ibv_get_cq_event, (void *channel, void *cq, void *arg), (channel, cq, arg), -1, EINTR)
FALLIBLE(int, ibv_modify_qp, (void *qp, void *attr, int mask), (qp, attr, mask), ENOMEM, ENOMEM)
FALLIBLE(int, ibv_query_device, (void *context, void *attr), (context, attr), ENOMEM, ENOMEM)
FALLIBLE(int, ibv_query_qp, (void *qp, void *attr, int mask, void *init), (qp, attr, mask, init),
	 ENOMEM, ENOMEM)
FALLIBLE(int, rdma_accept, (void *id, void *param), (id, param), -1, ENOMEM)
FALLIBLE(int, rdma_bind_addr, (void *id, void *addr), (id, addr), -1, ENOMEM)
FALLIBLE(int, rdma_connect, (void *id, void *param), (id, param), -1, ENOMEM)
FALLIBLE(int, rdma_disconnect, (void *id), (id), -1, ENOMEM)
FALLIBLE(int, rdma_init_qp_attr, (void *id, void *attr, int *mask), (id, attr, mask), -1, ENOMEM)
FALLIBLE(int, rdma_listen, (void *id, int backlog), (id, backlog), -1, ENOMEM)
FALLIBLE(int, rdma_reject, (void *id, const void *data, uint8_t size), (id, data, size), -1, ENOMEM)
FALLIBLE(int, rdma_resolve_addr, (void *id, void *src, void *dst, int ms), (id, src, dst, ms),
	 -1, ENOMEM)
FALLIBLE(int, rdma_resolve_route, (void *id, int ms), (id, ms), -1, ENOMEM)
FALLIBLE(int, rdma_set_option, (void *id, int level, int name, void *value, size_t size),
	 (id, level, name, value, size), -1, ENOMEM)

CALL(rdma_create_id)
CALL(rdma_create_qp)
CALL(ibv_alloc_pd)
CALL(ibv_poll_cq)
CALL(ibv_post_recv)
CALL(ibv_post_send)
CALL(ibv_post_srq_recv)
CALL(ibv_req_notify_cq)

/* The driver's own. Inline functions call them, which the linker cannot wrap. */
static struct ibv_context_ops driver;
/* clang-format on */

WRAP(int, rdma_create_id, (void *channel, void *id, void *context, int space))
{
	if (inject_fails(&call_rdma_create_id, ENOMEM) ||
	    __real_rdma_create_id(channel, id, context, space))
		return -1;
	live_objects++;
	return 0;
}

WRAP(int, rdma_destroy_id, (void *id))
{
	events_forget(id);
	live_objects--;
	return __real_rdma_destroy_id(id);
}

/* It goes on failing, or the library's next try with less inline data would hide the failure. */
WRAP(int, rdma_create_qp, (void *id, void *pd, void *attr))
{
	if (inject_failed(&call_rdma_create_qp) || inject_fails(&call_rdma_create_qp, ENOMEM)) {
		errno = ENOMEM;
		return -1;
	}
	if (__real_rdma_create_qp(id, pd, attr))
		return -1;
	live_objects++;
	return 0;
}

static void *(*real_mlx5dv_create_qp)(void *context, void *common, void *special);

static void *mlx5dv_create_qp(void *context, void *common, void *special)
{
	void *qp;

	if (inject_failed(&call_rdma_create_qp) || inject_fails(&call_rdma_create_qp, ENOMEM)) {
		errno = ENOMEM;
		return NULL;
	}
	qp = real_mlx5dv_create_qp(context, common, special);
	live_objects += qp != NULL;
	return qp;
}

WRAP(void *, dlsym, (void *handle, const char *name))
{
	void *found = __real_dlsym(handle, name);

	if (!found || strcmp(name, "mlx5dv_create_qp") != 0)
		return found;
	real_mlx5dv_create_qp = found;
	return mlx5dv_create_qp;
}

WRAP(int, ibv_destroy_srq, (void *srq))
{
	int err = __real_ibv_destroy_srq(srq);

	live_objects -= !err;
	return err;
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	return inject_fails(&call_ibv_poll_cq, EIO) ? -1 : driver.poll_cq(cq, count, wc);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited)
{
	if (inject_fails(&call_ibv_req_notify_cq, ENOMEM))
		return ENOMEM;
	return driver.req_notify_cq(cq, solicited);
}

static int post_send_wr(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (!inject_fails(&call_ibv_post_send, ENOMEM))
		return driver.post_send(qp, wr, bad);
	*bad = wr;
	return ENOMEM;
}

static int post_recv_wr(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	if (!inject_fails(&call_ibv_post_recv, ENOMEM))
		return driver.post_recv(qp, wr, bad);
	*bad = wr;
	return ENOMEM;
}

static int post_srq_wr(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	if (!inject_fails(&call_ibv_post_srq_recv, ENOMEM))
		return driver.post_srq_recv(srq, wr, bad);
	*bad = wr;
	return ENOMEM;
}

static void patch(struct ibv_context_ops *ops)
{
	if (ops->poll_cq == poll_cq)
		return;
	driver = *ops;
	ops->poll_cq = poll_cq;
	ops->req_notify_cq = req_notify_cq;
	ops->post_send = post_send_wr;
	ops->post_recv = post_recv_wr;
	ops->post_srq_recv = post_srq_wr;
}

/* No queue on a device is older than its first domain. */
WRAP(void *, ibv_alloc_pd, (struct ibv_context * context))
{
	void *pd;

	patch(&context->ops);
	pd = inject_fails(&call_ibv_alloc_pd, ENOMEM) ? NULL : __real_ibv_alloc_pd(context);
	live_objects += pd != NULL;
	return pd;
}
