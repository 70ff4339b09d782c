/* SPDX-License-Identifier: GPL-2.0-only */
/* An IA's async EVD. */
#ifndef IBD_ASYNC_EVD_H
#define IBD_ASYNC_EVD_H

#include "core/adapter.h"

u32 ibd_async_attach(struct ibd_ia *ia, const struct dat_open *open);
void ibd_async_detach(struct ibd_ia *ia);

#endif /* IBD_ASYNC_EVD_H */
