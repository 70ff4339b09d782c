/* SPDX-License-Identifier: GPL-2.0-only */
/* Listening over rdma_cm. These are methods of struct ibd_cm_ops. */
#ifndef IBD_CM_RDMA_LISTEN_H
#define IBD_CM_RDMA_LISTEN_H

#include "ep/sp.h"

u32 ibd_rdma_listen(struct ibd_sp *sp);
void ibd_rdma_unlisten(struct ibd_sp *sp);

#endif /* IBD_CM_RDMA_LISTEN_H */
