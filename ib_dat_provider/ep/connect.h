/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls that start and end a connection from the active side. */
#ifndef IBD_EP_CONNECT_H
#define IBD_EP_CONNECT_H

#include "ep/ep.h"

u32 ibd_ep_check_ready(struct ibd_ep *ep);
u32 ibd_ep_connect(struct dat_object *obj, const struct dat_connect *connect);
u32 ibd_ep_dup_connect(struct dat_object *obj, struct dat_ep *dup_ep,
		       const struct dat_connect *connect);
u32 ibd_set_cm(struct dat_object *obj, enum dat_cm cm);
u32 ibd_ep_disconnect(struct dat_object *obj, enum dat_close_flags flags);

#endif /* IBD_EP_CONNECT_H */
