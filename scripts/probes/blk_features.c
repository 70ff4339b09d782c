// SPDX-License-Identifier: GPL-2.0-only
/* A disk's limits also describe its write cache. */
#include <linux/blkdev.h>

#ifdef PRESENT
struct queue_limits probe = { .features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA };
#else
void (*probe)(struct request_queue *queue, bool enabled, bool fua) = blk_queue_write_cache;
#endif
