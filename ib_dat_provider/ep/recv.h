/* SPDX-License-Identifier: GPL-2.0-only */
/* The post on an EP's receive queue. */
#ifndef IBD_EP_RECV_H
#define IBD_EP_RECV_H

#include <dat/provider.h>

u32 ibd_post_recv(struct dat_object *obj, int count, const struct dat_lmr_triplet *iov,
		  union dat_context cookie, u32 flags);

#endif /* IBD_EP_RECV_H */
