/* SPDX-License-Identifier: GPL-2.0-only */
/* The MRs that a QP lends to iWARP reads. */
#ifndef IBD_QUEUE_READ_MR_H
#define IBD_QUEUE_READ_MR_H

#include "queue/qp.h"

#define IBD_MAX_READ_MRS	16
#define IBD_READ_MR_PAGES	64

u32 ibd_read_mrs_create(struct ibd_qp *qp, int count);
void ibd_read_mrs_destroy(struct ibd_sender *sender);
void ibd_read_mrs_ask_for_more(struct ibd_qp *qp);
void ibd_read_mrs_add(struct ibd_deferred *deferred);

static inline u32 ibd_read_mr_pages(const struct ibd_ia *ia)
{
	return min(IBD_READ_MR_PAGES, ia->limits.pages);
}

#endif /* IBD_QUEUE_READ_MR_H */
