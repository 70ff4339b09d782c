/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A wr_id holds numbers and no pointer, so that a stale one points at nothing. From the top:
 *
 *	16 bits	how many work requests the send queue has been given
 *	16 bits	the slot's sequence number
 *	27 bits	the index of the CQ's user
 *	 5 bits	the kind and the flags below
 *
 * An SRQ's buffer belongs to no QP until it completes, and uses its address, which is even.
 */
#ifndef IBD_QUEUE_WR_ID_H
#define IBD_QUEUE_WR_ID_H

#include "event/cq.h"

#define IBD_WR_OF_QP		BIT(0)
#define IBD_WR_READ_MR		BIT(1)		/* its completion gives a read MR back */
#define IBD_WR_KIND		GENMASK(4, 2)
#define IBD_WR_SEND		(0 << 2)	/* the last work request of a request */
#define IBD_WR_RECV		(1 << 2)
#define IBD_WR_PART		(2 << 2)	/* any other of a request */
/* The next three are internal: they have no slot, and the consumer never hears of them. */
#define IBD_WR_DRAIN		(3 << 2)
#define IBD_WR_KEEPALIVE	(4 << 2)
#define IBD_WR_LAST		(5 << 2)	/* the last of a stopped QP's queue */
/* This one has a slot again, in either queue of a datagram QP. */
#define IBD_WR_DATAGRAM		(6 << 2)
#define IBD_WR_INDEX_SHIFT	5
#define IBD_WR_SEQ_SHIFT	32
#define IBD_WR_COUNT_SHIFT	48

static inline u64 ibd_wr_id(const struct ibd_cq_user *user, u32 kind, u16 seq)
{
	return (u64)seq << IBD_WR_SEQ_SHIFT | user->wr_id | kind;
}

#endif /* IBD_QUEUE_WR_ID_H */
