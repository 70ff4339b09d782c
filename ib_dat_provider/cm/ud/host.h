/* SPDX-License-Identifier: GPL-2.0-only */
/* Which manager an IP address has. */
#ifndef IBD_CM_UD_HOST_H
#define IBD_CM_UD_HOST_H

#include "cm/ud/manager.h"
#include "ep/conn.h"

bool ibd_host_find(struct ibd_manager *manager, const struct ibd_conn_params *params,
		   struct ibd_av *av, u8 *mtu);
int ibd_host_look_up(struct ibd_manager *manager, const struct ibd_conn_params *params,
		     struct ibd_waiter *waiter);
void ibd_host_forget(struct ibd_manager *manager, const struct ibd_conn_params *params);
void ibd_hosts_forget(struct ibd_manager *manager);

#endif /* IBD_CM_UD_HOST_H */
