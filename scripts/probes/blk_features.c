// SPDX-License-Identifier: GPL-2.0-only
/* A disk is allocated with its limits, and they describe its write cache. */
#include <linux/blk-mq.h>

struct gendisk *probe(struct blk_mq_tag_set *set, struct queue_limits *limits)
{
	limits->features = BLK_FEAT_FUA;
	return blk_mq_alloc_disk(set, limits, NULL);
}
