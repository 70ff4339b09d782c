/* SPDX-License-Identifier: GPL-2.0-only */
/* Opening and closing an IA. */
#ifndef IBD_IA_H
#define IBD_IA_H

#include "core/adapter.h"

u32 ibd_ia_open(const struct dat_open *open, struct net *net);
u32 ibd_ia_close(struct dat_object *obj, enum dat_close_flags flags);
void ibd_ias_check_netns(struct work_struct *work);
void ibd_ias_lose_adapter(struct ibd_port *port);

#endif /* IBD_IA_H */
