/* SPDX-License-Identifier: GPL-2.0-only */
/* Adapter ports. */
#ifndef IBD_PORT_H
#define IBD_PORT_H

#include <dat/provider.h>

int ibd_ports_init(const struct dat_ops *ops);
void ibd_ports_exit(void);
u32 ibd_ia_status(struct dat_provider *provider, struct dat_ia_status *status,
		  struct sockaddr_storage *addresses, int max);

#endif /* IBD_PORT_H */
