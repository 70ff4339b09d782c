// SPDX-License-Identifier: GPL-2.0-only
/* A tag set must ask for its requests to be merged. */
#include <linux/blk-mq.h>

#ifdef PRESENT
unsigned int probe = BLK_MQ_F_SHOULD_MERGE;
#else
int BLK_MQ_F_SHOULD_MERGE;
#endif
