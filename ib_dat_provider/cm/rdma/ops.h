/* SPDX-License-Identifier: GPL-2.0-only */
/* The connection manager that uses rdma_cm. */
#ifndef IBD_CM_RDMA_OPS_H
#define IBD_CM_RDMA_OPS_H

#include "ep/cm_ops.h"

extern const struct ibd_cm_ops ibd_rdma_cm_ops;

#endif /* IBD_CM_RDMA_OPS_H */
