/* SPDX-License-Identifier: GPL-2.0-only */
/* Each of these takes the next piece of the oldest unsent slot, and moves the cursor past it. */
#ifndef IBD_QUEUE_CURSOR_H
#define IBD_QUEUE_CURSOR_H

#include "queue/qp.h"

struct ib_sge ibd_cursor_take_segment(struct ibd_qp *qp, struct ibd_slot *slot);
int ibd_cursor_take_pages(struct ibd_qp *qp, struct ibd_slot *slot, struct scatterlist *sg,
			  u32 pages);

#endif /* IBD_QUEUE_CURSOR_H */
