/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls that take memory back from the adapter. */
#ifndef IBD_EP_QUIESCE_H
#define IBD_EP_QUIESCE_H

#include <dat/provider.h>

u32 ibd_lmr_free(struct dat_object *obj);
u32 ibd_rmr_revoke(struct dat_object *obj);
u32 ibd_rmr_free(struct dat_object *obj);

#endif /* IBD_EP_QUIESCE_H */
