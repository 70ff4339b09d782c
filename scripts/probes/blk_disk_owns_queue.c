// SPDX-License-Identifier: GPL-2.0-only
/* Putting a disk ends its queue too. That is the newest thing that datblk needs. */
#include <linux/blk-mq.h>

#ifdef PRESENT
void (*probe)(struct request_queue *queue) = blk_mq_destroy_queue;
#else
void (*probe)(struct request_queue *queue) = blk_cleanup_queue;
#endif
