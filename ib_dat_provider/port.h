/* SPDX-License-Identifier: GPL-2.0-only */
/* Adapter ports. */
#ifndef IBD_PORT_H
#define IBD_PORT_H

#include <dat/provider.h>

int ibd_ports_init(const struct dat_ops *ops, const struct dat_ext_ops *ext);
void ibd_ports_exit(void);
bool ibd_ia_is_in_net(struct dat_provider *provider, const struct net *net);
u32 ibd_ia_status(struct dat_provider *provider, struct net *net, struct dat_ia_status *status,
		  struct sockaddr_storage *addresses, int max);
enum dat_ia_fault ibd_ia_diagnose(struct dat_provider *provider, struct net *net);

#endif /* IBD_PORT_H */
