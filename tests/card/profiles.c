/* SPDX-License-Identifier: MIT */
/*
 * Each trait names the function that it follows: in providers/ of rdma-core 56, or in
 * drivers/infiniband/hw/ of Linux 6.12 where it says "kernel". No card was run. The limits mostly
 * come from firmware, so the figures here are merely plausible ones.
 */
#include <stddef.h>
#include <string.h>

#include "profiles.h"

#define GIB (1U << 30)

/* clang-format off */
static const struct profile profiles[] = {
	{
		.name = "mlx5", .device = "mlx5_0", .vendor_id = 0x02c9,
		.traits = SCATTERS_TO_CQE |		/* handle_responder() */
			  PURGES_CQ |			/* __mlx5_cq_clean() */
			  FLUSHES_RECEIVES_LATE |	/* kernel: mlx5_ib_drain_rq() waits apart */
			  ROUNDS_READ_DEPTH |		/* kernel: query_qp_attr() */
			  DEPTH_IN_BLOCKS,		/* mlx5_calc_sq_size() */
		.max_qp_wr = 32768, .max_cqe = 4194303, .max_inline = 828, .max_rd_atom = 16,
		.max_send_sge = 30, .max_recv_sge = 32, .max_sge_rd = 30, .max_srq = 8388608,
		.max_msg_sz = GIB,			/* kernel: mlx5_query_port_roce() */
	}, {
		.name = "irdma", .device = "irdma0", .vendor_id = 0x8086,
		.traits = READS_FIRST_SGE |	/* irdma_uk_rdma_read(), irdma_uk_post_receive() */
			  PURGES_CQ |			/* irdma_clean_cqes() */
			  FLUSH_ENDS_POLL |		/* irdma_uk_cq_poll_cmpl() */
			  ROUNDS_READ_DEPTH,		/* kernel: irdma_modify_qp_roce() */
		.max_qp_wr = 4063, .max_cqe = 1048574, .max_inline = 101, .max_rd_atom = 64,
		.max_send_sge = 13, .max_recv_sge = 13, .max_sge_rd = 13,
		.max_srq = 0,				/* irdma_uctx_ops has no create_srq */
		.max_msg_sz = 0x7fffffff,		/* kernel: irdma_query_port() */
	}, {
		.name = "bnxt_re", .device = "bnxt_re0", .vendor_id = 0x14e4,
		.traits = SWALLOWS_SHARED |		/* bnxt_re_poll_err_rcqe() */
			  PURGES_CQ,			/* bnxt_re_cleanup_cq() */
		.max_qp_wr = 65407, .max_cqe = 1048575, .max_inline = 96, .max_rd_atom = 126,
		.max_send_sge = 6, .max_recv_sge = 6, .max_sge_rd = 6, .max_srq = 8192,
		.max_msg_sz = GIB,			/* kernel: bnxt_re_query_port() */
	}, {
		.name = "cxgb4", .device = "cxgb4_0", .vendor_id = 0x1425,
		.traits = IWARP |	/* kernel: c4iw_modify_qp(), c4iw_destroy_qp() */
			  PURGES_CQ |			/* c4iw_poll_cq_one() skips those of no queue pair */
			  REFUSES_POSTS_IN_ERROR,	/* c4iw_post_send(), c4iw_post_receive() */
		.max_qp_wr = 8191, .max_cqe = 65519, .max_inline = 280, .max_rd_atom = 32,
		.max_send_sge = 17, .max_recv_sge = 4, .max_sge_rd = 1, .max_srq = 4096,
		.max_msg_sz = 0xffffffff,		/* kernel: c4iw_query_port() */
	}, {
		.name = "qedr", .device = "qedr0", .vendor_id = 0x1077,
		.traits = CQE_POINTS_AT_QP,		/* qelr_destroy_qp(), qelr_poll_cq() */
		.max_qp_wr = 32767, .max_cqe = 8388480, .max_inline = 256, .max_rd_atom = 32,
		.max_send_sge = 4, .max_recv_sge = 4, .max_sge_rd = 4, .max_srq = 8192,
		.max_msg_sz = 2 * GIB,			/* kernel: qedr_query_port() */
	}, {
		.name = "null", .device = "null0",
		.traits = INSTANT,
		.max_qp_wr = 32768, .max_cqe = 1048576, .max_inline = 256, .max_rd_atom = 16,
		.max_send_sge = 16, .max_recv_sge = 16, .max_sge_rd = 16, .max_srq = 1024,
		.max_msg_sz = GIB,
	},
};
/* clang-format on */

const struct profile *profile_find(const char *name)
{
	for (size_t i = 0; i < sizeof(profiles) / sizeof(*profiles); i++)
		if (!strcmp(name, profiles[i].name))
			return &profiles[i];
	return NULL;
}
