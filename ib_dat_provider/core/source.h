/* SPDX-License-Identifier: GPL-2.0-only */
/* The address that a connection starts from. */
#ifndef IBD_CORE_SOURCE_H
#define IBD_CORE_SOURCE_H

#include "core/adapter.h"

bool ibd_route_source(struct net *net, const union ibd_addr *remote, int ifindex,
		      union ibd_addr *source);
u32 ibd_routed_source(struct ibd_port *port, struct net *net, const union ibd_addr *remote,
		      union ibd_addr *source);
u32 ibd_pick_source(struct ibd_port *port, struct net *net, const struct sockaddr *wanted,
		    union ibd_addr *remote, union ibd_addr *source);

#endif /* IBD_CORE_SOURCE_H */
