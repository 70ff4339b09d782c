/* SPDX-License-Identifier: GPL-2.0-only */
/* How two datagram EPs learn each other's address. */
#ifndef IBD_EP_RESOLVE_H
#define IBD_EP_RESOLVE_H

#include <dat/provider.h>

u32 ibd_ud_connect(struct dat_object *obj, const struct dat_connect *connect,
		   struct dat_ib_ud_reply *reply);
u32 ibd_ud_accept(struct dat_object *obj, struct dat_ep *ep_handle, int private_size,
		  const void *private_data, struct dat_ib_ah **handle);

#endif /* IBD_EP_RESOLVE_H */
