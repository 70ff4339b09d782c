// SPDX-License-Identifier: GPL-2.0-only
/* blk_rq_map_sg() is told the request's queue. */
#include <linux/blk-mq.h>

int probe(struct request *rq, struct scatterlist *sg)
{
#ifdef PRESENT
	return blk_rq_map_sg(rq->q, rq, sg);
#else
	return blk_rq_map_sg(rq, sg);
#endif
}
