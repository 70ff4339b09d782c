// SPDX-License-Identifier: GPL-2.0-only
/* A disk is allocated with its limits. Before, a function set each of them. */
#include <linux/blk-mq.h>

#ifdef PRESENT
struct gendisk *probe(struct blk_mq_tag_set *set, struct queue_limits *limits)
{
	return blk_mq_alloc_disk(set, limits, NULL);
}
#else
/* The oldest kernels have no such allocation at all. */
#ifdef blk_mq_alloc_disk
struct gendisk *probe(struct blk_mq_tag_set *set)
{
	return blk_mq_alloc_disk(set, NULL);
}
#endif
void (*setter)(struct request_queue *queue, unsigned long mask) = blk_queue_virt_boundary;
#endif
