/* SPDX-License-Identifier: GPL-2.0-only */
/* The list of ports. */
#ifndef IBD_CORE_PORTS_H
#define IBD_CORE_PORTS_H

#include "core/adapter.h"

void ibd_ports_add(struct ibd_port *port);
void ibd_ports_remove(struct ibd_port *port);
void ibd_ports_recheck_link(const struct net_device *link);
void ibd_ports_recheck_all(void);
struct ibd_port *ibd_port_find(const char *name);
void ibd_port_set_name(struct ibd_port *port, const char *name);
bool ibd_port_name(struct ib_device *device, u32 num, char *name, enum dat_transport *transport);
void ibd_port_put(struct ibd_port *port);

#endif /* IBD_CORE_PORTS_H */
