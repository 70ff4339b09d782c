/* SPDX-License-Identifier: GPL-2.0-only */
/* Creating and modifying EPs. */
#ifndef IBD_EP_EP_SETUP_H
#define IBD_EP_EP_SETUP_H

#include "ep/ep.h"

void ibd_ep_default_attr(const struct ibd_ia *ia, struct dat_ep_attr *attr);
u32 ibd_ia_default_ep_attr(struct dat_object *obj, struct dat_ep_attr *attr);
u32 ibd_ep_make(struct ibd_ia *ia, const struct dat_ep_links *links,
		const struct dat_ep_attr *attr, struct ibd_ep **made);
u32 ibd_ep_create(struct dat_object *obj, const struct dat_ep_links *links,
		  const struct dat_ep_attr *attr, struct dat_ep **handle);
u32 ibd_ep_modify(struct dat_object *obj, u64 mask, const struct dat_ep_param *param);

#endif /* IBD_EP_EP_SETUP_H */
