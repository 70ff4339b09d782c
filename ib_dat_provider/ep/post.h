/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What all posts share. Each checks everything that could make the adapter refuse
 * it, and fills the next slot. Once the tail has moved past that, it completes
 * exactly once: through the adapter, or by the flush that ends every connection.
 *
 * All run under RCU and the EP's lock, and neither sleep nor allocate. The usual post,
 * of one segment on a live connection, first tries a short way of filling its
 * slot. That never refuses: at any doubt it leaves the post to the full checks.
 */
#ifndef IBD_EP_POST_H
#define IBD_EP_POST_H

#include "ep/state.h"
#include "queue/complete.h"
#include "queue/issue.h"
#include "queue/poll.h"

/* Finds an LMR that the short way may use for @operation, and remembers it. */
static __always_inline struct ibd_lmr *ibd_single_find(struct ibd_ep *ep, u8 operation, u32 key)
{
	u32 needed = operation >= DAT_DTO_RDMA_READ ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG :
						      DAT_MEM_PRIV_LOCAL_READ_FLAG;
	struct ibd_lmr *lmr = ibd_lmr_find(ep->obj.dat.parent, key);

	if (unlikely(!lmr || lmr->pz != ep->pz || !(lmr->privileges & needed) || lmr->needs_sync))
		return NULL;
	ep->last_lmrs[operation] = lmr;
	return lmr;
}

/* The LMR of a segment that the full checks would take with no more ado, or NULL. */
static __always_inline struct ibd_lmr *ibd_single_lmr(struct ibd_ep *ep, u8 operation,
						      const struct dat_lmr_triplet *iov)
{
	struct ibd_lmr *lmr = ep->last_lmrs[operation];

	/* Only the full way has the tracepoint, whose call costs even when it is off. */
	if (unlikely(!iov) || trace_dat_post_enabled())
		return NULL;
	if (!lmr || lmr->obj.dat.key != iov->lmr_context) {
		lmr = ibd_single_find(ep, operation, iov->lmr_context);
		if (unlikely(!lmr))
			return NULL;
	}
	/* An empty segment wraps round, and fails too. */
	if (unlikely(iov->segment_length - 1 >= ep->single_max[operation] ||
		     !ibd_lmr_covers(lmr, iov)))
		return NULL;
	return lmr;
}

static __always_inline void ibd_single_fill(struct ibd_slot *slot, struct ibd_lmr *lmr,
					    const struct dat_lmr_triplet *iov, u8 operation)
{
	u64 offset = iov->virtual_address - lmr->address;
	u32 length = iov->segment_length;

	ibd_slot_lmrs(slot)[0] = lmr;
	slot->sge[0].addr = lmr->local + offset;
	slot->sge[0].length = length;
	slot->sge[0].lkey = lmr->lkey;
	slot->length = length;
	slot->count = 1;
	slot->flags = 0;
	slot->operation = operation;
}

/* For a slot of one segment. Inline, it holds a CPU pointer and needs no sync. */
static __always_inline void ibd_slot_try_inline(struct ibd_slot *slot, const struct ibd_lmr *lmr,
						const struct ibd_qp *qp)
{
	if (slot->length > qp->sender.max_inline || !lmr->cpu)
		return;
	slot->sge[0].addr += (unsigned long)lmr->cpu - lmr->local;
	slot->send_flags |= IB_SEND_INLINE;
	slot->flags &= ~IBD_SLOT_SYNC;
}

static __always_inline bool ibd_queue_is_full(struct ibd_queue *queue)
{
	/* The slot is ours to overwrite once its event has been read. */
	return queue->tail - smp_load_acquire(&queue->head) >= queue->depth;
}

static __always_inline u32 ibd_queue_check_room(struct ibd_queue *queue)
{
	if (likely(!ibd_queue_is_full(queue)))
		return DAT_SUCCESS;
	/* Suppressed work gives its slots back only when somebody polls. */
	ibd_queue_catch_up(queue);
	if (!ibd_queue_is_full(queue))
		return DAT_SUCCESS;
	return queue->depth ? DAT_OUT_OF(QUEUE_FULL) : DAT_OUT_OF(ZERO_DEPTH);
}

/* The post has DAT_COMPLETION_MORE_FLAG, so the next one rings the doorbell for both. */
static __always_inline void ibd_post_later(struct ibd_conn *conn)
{
	if (unlikely(!conn->doorbell_due))
		ibd_conn_ring_later(conn);
}

#endif /* IBD_EP_POST_H */
