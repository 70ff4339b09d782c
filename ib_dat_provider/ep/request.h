/* SPDX-License-Identifier: GPL-2.0-only */
/* The posts on an EP's request queue. */
#ifndef IBD_EP_REQUEST_H
#define IBD_EP_REQUEST_H

#include <dat/provider.h>

u32 ibd_post_request(struct dat_object *obj, const struct dat_request *request);
u32 ibd_post_single(struct dat_object *obj, enum dat_dto_operation operation,
		    const struct dat_lmr_triplet *iov, union dat_context cookie,
		    const struct dat_rmr_triplet *remote, u32 flags);
u32 ibd_rmr_bind(struct dat_object *obj, struct dat_bind *bind);

#endif /* IBD_EP_REQUEST_H */
