/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What all posts share. Each checks everything that could make the adapter refuse
 * it, and fills the next slot. Once the tail has moved past that, it completes
 * exactly once: through the adapter, or by the flush that ends every connection.
 *
 * All run under RCU and ep->lock, and neither sleep nor allocate. The usual post,
 * of one segment on a live connection, first tries a short way of filling its
 * slot. That never refuses: at any doubt it leaves the post to the full checks.
 */
#ifndef IBD_POST_H
#define IBD_POST_H

#include "queue/issue.h"
#include "queue/trace.h"

static inline u32 ibd_segment_error(const struct ibd_lmr *lmr, const struct ibd_pz *pz, u32 needed)
{
	bool reads = needed == DAT_MEM_PRIV_LOCAL_READ_FLAG;

	if (lmr && lmr->pz != pz)
		return DAT_ERROR(DAT_PROTECTION_VIOLATION,
				 reads ? DAT_PROTECTION_READ : DAT_PROTECTION_WRITE);
	if (!lmr || !(lmr->privileges & needed))
		return DAT_ERROR(DAT_PRIVILEGES_VIOLATION,
				 reads ? DAT_PRIVILEGES_READ : DAT_PRIVILEGES_WRITE);
	return DAT_BAD_ARG(3);
}

/* Turns triplets into segments, leaving out the empty ones. */
static __always_inline u32 ibd_gather(struct ibd_slot *slot, const struct ibd_pz *pz,
				      int count, const struct dat_lmr_triplet *iov, u32 needed)
{
	struct ibd_lmr **lmrs = ibd_slot_lmrs(slot);
	u64 length = 0;
	u8 flags = 0;
	int used = 0;

	if (unlikely(!iov && count))
		return DAT_BAD_ARG(3);

	for (; count--; iov++) {
		struct ibd_lmr *lmr;

		if (unlikely(!iov->segment_length))
			continue;
		lmr = ibd_lmr_find(pz->obj.dat.parent, iov->lmr_context);
		if (unlikely(!lmr || lmr->pz != pz || !(lmr->privileges & needed) ||
			     !ibd_lmr_covers(lmr, iov)))
			return ibd_segment_error(lmr, pz, needed);

		slot->sge[used].addr = lmr->local + (iov->virtual_address - lmr->address);
		slot->sge[used].length = iov->segment_length;
		slot->sge[used].lkey = lmr->lkey;
		lmrs[used++] = lmr;
		length += iov->segment_length;
		flags |= lmr->needs_sync ? IBD_SLOT_SYNC : 0;
	}
	slot->count = used;
	slot->flags = flags;
	slot->length = min_t(u64, length, U32_MAX);
	return DAT_SUCCESS;
}

/* The LMR of a segment that the full checks would take with no more ado, or NULL. */
static __always_inline struct ibd_lmr *ibd_single_lmr(const struct ibd_ep *ep, u8 operation,
						      const struct dat_lmr_triplet *iov)
{
	u32 needed = operation >= DAT_DTO_RDMA_READ ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG :
						      DAT_MEM_PRIV_LOCAL_READ_FLAG;
	struct ibd_lmr *lmr;

	/* Only the full way has the tracepoint, whose call costs even when it is off. */
	if (unlikely(!iov) || trace_dat_post_enabled())
		return NULL;
	lmr = ibd_lmr_find(ep->obj.dat.parent, iov->lmr_context);
	if (unlikely(!lmr || lmr->pz != ep->pz || !(lmr->privileges & needed) || lmr->needs_sync))
		return NULL;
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

static __always_inline bool ibd_queue_is_full(struct ibd_queue *queue)
{
	/* The slot is ours to overwrite once its event has been read. */
	return queue->tail - smp_load_acquire(&queue->head) >= queue->depth;
}

static __always_inline u32 ibd_queue_check_room(struct ibd_queue *queue)
{
	if (likely(!ibd_queue_is_full(queue)))
		return DAT_SUCCESS;
	/* Silent work gives its slots back only when somebody polls. */
	ibd_queue_catch_up(queue);
	return ibd_queue_is_full(queue) ? DAT_OUT_OF(TEP) : DAT_SUCCESS;
}

#endif /* IBD_POST_H */
