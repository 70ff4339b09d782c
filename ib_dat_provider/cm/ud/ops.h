/* SPDX-License-Identifier: GPL-2.0-only */
/* The connection manager that works over datagrams, as the rest of the provider sees it. */
#ifndef IBD_CM_UD_OPS_H
#define IBD_CM_UD_OPS_H

#include "ep/cm_ops.h"

extern const struct ibd_cm_ops ibd_ud_cm_ops;

u32 ibd_ia_ib_address(struct dat_object *obj, struct dat_ib_address *address);

/* manager.c */
void ibd_manager_leave(struct ibd_ia *ia);
void ibd_managers_stop(struct ibd_port *port);

#endif /* IBD_CM_UD_OPS_H */
