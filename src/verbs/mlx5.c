/* SPDX-License-Identifier: MIT */
/*
 * mlx5 puts a message of up to 64 bytes in its completion, and ibv_poll_cq() copies that to the
 * buffer without a look at the key. It would write to memory that has been deregistered, or that
 * the CPU cannot reach. Only the driver's own call for making a queue pair turns that off.
 */
#include "verbs.h"

#if __has_include(<infiniband/mlx5dv.h>)
#include <dlfcn.h>
#include <infiniband/mlx5dv.h>

/*
 * If there is such a card, libibverbs has loaded its driver, and never unloads it. If not, the
 * handle is NULL, with which dlsym() still finds a driver that is linked into the program.
 */
void *verbs_mlx5_find(struct ibv_context *context)
{
	void *driver = dlopen("libmlx5.so.1", RTLD_NOW | RTLD_NOLOAD);
	__typeof__(&mlx5dv_is_supported) is_supported = dlsym(driver, "mlx5dv_is_supported");
	void *create_qp = dlsym(driver, "mlx5dv_create_qp");

	if (driver)
		dlclose(driver);
	return is_supported && is_supported(context->device) ? create_qp : NULL;
}

static int enter_init_state(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;

	return rdma_init_qp_attr(id, &attr, &mask) ? last_error() : ibv_modify_qp(qp, &attr, mask);
}

int verbs_mlx5_create_qp(void *found, struct rdma_cm_id *id, struct ibv_pd *pd,
			 struct ibv_qp_init_attr *attr)
{
	__typeof__(&mlx5dv_create_qp) create_qp = found;
	struct mlx5dv_qp_init_attr special = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE,
	};
	struct ibv_qp_init_attr_ex common = {
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = create_qp(id->verbs, &common, &special);
	int err;

	if (!qp)
		return last_error();
	err = enter_init_state(id, qp);
	if (err) {
		ibv_destroy_qp(qp);
		return err;
	}
	attr->cap = common.cap;
	id->qp = qp;
	return 0;
}

#else /* rdma-core leaves the driver out on some architectures. */

void *verbs_mlx5_find(struct ibv_context *context)
{
	return NULL;
}

int verbs_mlx5_create_qp(void *found, struct rdma_cm_id *id, struct ibv_pd *pd,
			 struct ibv_qp_init_attr *attr)
{
	return ENOTSUP;
}

#endif
