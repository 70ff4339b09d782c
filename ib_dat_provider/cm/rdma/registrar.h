/* SPDX-License-Identifier: GPL-2.0-only */
/* Registering memory through a private connection. */
#ifndef IBD_CM_RDMA_REGISTRAR_H
#define IBD_CM_RDMA_REGISTRAR_H

#include "mem/pz.h"

extern const struct ibd_registrar_ops ibd_rdma_registrar_ops;

#endif /* IBD_CM_RDMA_REGISTRAR_H */
