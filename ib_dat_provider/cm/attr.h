/* SPDX-License-Identifier: GPL-2.0-only */
/* The timers and retry counts that a connection has, whichever manager has made it. */
#ifndef IBD_CM_ATTR_H
#define IBD_CM_ATTR_H

#include "core/adapter.h"

/* This is what a request of rdma_cm has room for on InfiniBand and RoCE. */
#define IBD_MAX_PRIVATE_DATA	56

#define IBD_RETRIES		6	/* rxe takes 7 for infinity */
#define IBD_RNR_RETRIES		7	/* infinity */
#define IBD_ACK_TIMEOUT		18	/* 4.096 us << 18, about a second */
/* The default makes a late receive cost 655 ms. */
#define IBD_RNR_TIMER		IB_RNR_TIMER_001_28

/* The handshake lets each side set some of these for the other. Our consumer has the last word. */
static inline void ibd_apply_path(struct ib_qp_attr *attr, const struct dat_ep_path *path)
{
	if (path->options & DAT_PATH_TOS && attr->ah_attr.type == RDMA_AH_ATTR_TYPE_ROCE)
		rdma_ah_retrieve_grh(&attr->ah_attr)->traffic_class = path->tos;
	if (path->options & DAT_PATH_ACK_TIMEOUT)
		attr->timeout = path->ack_timeout;
	if (path->options & DAT_PATH_RETRY_COUNT)
		attr->retry_cnt = path->retry_count;
	if (path->options & DAT_PATH_RNR_RETRY_COUNT)
		attr->rnr_retry = path->rnr_retry_count;
}

#endif /* IBD_CM_ATTR_H */
