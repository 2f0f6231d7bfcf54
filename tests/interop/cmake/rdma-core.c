/* SPDX-License-Identifier: MIT */
/* A program may call both libraries of rdma-core without naming them to the linker. */
#include <vahana.h>

const char *(*name_a_status)(enum ibv_wc_status) = ibv_wc_status_str;
const char *(*name_an_event)(enum rdma_cm_event_type) = rdma_event_str;
