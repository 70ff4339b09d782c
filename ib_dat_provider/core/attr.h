/* SPDX-License-Identifier: GPL-2.0-only */
/* An adapter's limits. */
#ifndef IBD_CORE_ATTR_H
#define IBD_CORE_ATTR_H

#include "core/adapter.h"

void ibd_limits_init(struct ibd_port *port, const struct ib_port_attr *attr);
void ibd_attr_init(struct ibd_ia *ia);
int ibd_object_limit(const struct ibd_ia *ia, enum dat_handle_type type);
u32 ibd_ia_query(struct dat_object *obj, struct dat_evd **async_evd,
		 struct dat_ia_attr *attr, struct dat_provider_attr *provider);

#endif /* IBD_CORE_ATTR_H */
