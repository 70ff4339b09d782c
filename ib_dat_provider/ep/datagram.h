/* SPDX-License-Identifier: GPL-2.0-only */
/* Datagram EPs. */
#ifndef IBD_EP_DATAGRAM_H
#define IBD_EP_DATAGRAM_H

#include "ep/ep.h"

u32 ibd_datagram_fit(struct ibd_ia *ia, const struct dat_ep_links *links, struct dat_ep_attr *attr);
u32 ibd_datagram_start(struct ibd_ep *ep);
u32 ibd_datagram_qpn(struct ibd_ep *ep, u32 *qpn);
u32 ibd_ep_ib_address(struct dat_object *obj, struct dat_ib_address *address);
u32 ibd_ah_create(struct dat_object *obj, const struct dat_ib_address *address,
		  struct dat_ib_ah **handle);
u32 ibd_ah_query(struct dat_object *obj, struct dat_ib_address *address);
u32 ibd_ah_free(struct dat_object *obj, struct dat_ib_ah *handle);
u32 ibd_post_send_ud(struct dat_object *obj, int count, const struct dat_lmr_triplet *iov,
		     struct dat_ib_ah *handle, union dat_context cookie, u32 flags);

#endif /* IBD_EP_DATAGRAM_H */
