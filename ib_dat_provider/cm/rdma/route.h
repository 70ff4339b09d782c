/* SPDX-License-Identifier: GPL-2.0-only */
/* Address translation over rdma_cm. */
#ifndef IBD_CM_RDMA_ROUTE_H
#define IBD_CM_RDMA_ROUTE_H

#include "core/av.h"

u32 ibd_route_resolve(struct dat_route_query *query, struct net *net);
int ibd_route_find_manager(struct dat_route_query *query, struct net *net, struct ibd_port *port,
			   struct ibd_av *manager, u8 *mtu);

#endif /* IBD_CM_RDMA_ROUTE_H */
