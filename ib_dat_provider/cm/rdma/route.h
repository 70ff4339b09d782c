/* SPDX-License-Identifier: GPL-2.0-only */
/* Address translation over rdma_cm. */
#ifndef IBD_CM_RDMA_ROUTE_H
#define IBD_CM_RDMA_ROUTE_H

#include <dat/provider.h>

u32 ibd_route_resolve(struct dat_route_query *query, struct net *net);

#endif /* IBD_CM_RDMA_ROUTE_H */
