/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the supported kernels. The build defines HAVE_NAME
 * when scripts/probes/name.c compiles. This header is not installed.
 */
#ifndef DAT_COMPAT_H
#define DAT_COMPAT_H

#include <dat_probes.h>

/*
 * For a queue whose work may hog its CPU. Newer kernels notice that by themselves,
 * and there the flag would only wake a second worker for each new item.
 */
#ifdef HAVE_WQ_HOG_DETECTION
#define COMPAT_WQ_MAY_HOG	0
#else
#define COMPAT_WQ_MAY_HOG	WQ_CPU_INTENSIVE
#endif

/* Only for a file that has included <linux/blk-mq.h>. */
#ifdef BLK_MQ_H
/* Allocate a disk that takes flushes and FUA writes. */
static inline struct gendisk *
compat_alloc_cached_disk(struct blk_mq_tag_set *set, struct queue_limits *limits,
			 void *queuedata)
{
#ifdef HAVE_BLK_FEATURES
	limits->features |= BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
	return blk_mq_alloc_disk(set, limits, queuedata);
#else
	struct gendisk *disk = blk_mq_alloc_disk(set, queuedata);

	if (IS_ERR(disk))
		return disk;
	blk_queue_logical_block_size(disk->queue, limits->logical_block_size);
	blk_queue_max_hw_sectors(disk->queue, limits->max_hw_sectors);
	blk_queue_max_segments(disk->queue, limits->max_segments);
	blk_queue_virt_boundary(disk->queue, limits->virt_boundary_mask);
	blk_queue_write_cache(disk->queue, true, true);
	blk_queue_flag_set(QUEUE_FLAG_NONROT, disk->queue);
	return disk;
#endif
}
#endif /* BLK_MQ_H */

#endif /* DAT_COMPAT_H */
