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
bool ibd_value_within(const char *name, s64 value, s64 least, s64 most);

/* Checks one member of a consumer's attributes, and names it in the debug log if it is refused. */
#define ibd_attr_within(attr, member, least, most) \
	ibd_value_within(#member, (attr)->member, least, most)

#endif /* IBD_CORE_ATTR_H */
