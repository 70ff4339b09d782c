/* SPDX-License-Identifier: GPL-2.0-only */
/* The free of an EP that tells when its last upcall has returned. */
#ifndef IBD_EP_FREE_NOTIFY_H
#define IBD_EP_FREE_NOTIFY_H

#include <dat/provider.h>

u32 ibd_ep_free_notify(struct dat_object *obj, dat_free_fn done, void *context);

#endif /* IBD_EP_FREE_NOTIFY_H */
