// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting the adapter to let go of a region that is being freed. Nothing revokes
 * local_dma_lkey, and nothing takes a work request back. So requests that name
 * the region get a moment to finish, and then their connection is broken.
 *
 * All of this runs under ia->mutex, which keeps the EPs and their EVDs in place.
 */
#include <linux/delay.h>

#include "conn.h"

#define IBD_SETTLE_GRACE	HZ

static bool ibd_slot_names(struct ibd_slot *slot, const void *region)
{
	int i;

	if (slot->flags & IBD_SLOT_BIND)
		return slot->bind.rmr == region;
	if (slot->flags & IBD_SLOT_SG)
		return false;
	for (i = 0; i < slot->count; i++)
		if (ibd_slot_lmrs(slot)[i] == region)
			return true;
	return false;
}

/* Under both locks. */
static bool ibd_slots_name(struct ibd_queue *queue, u32 end, const void *region)
{
	u32 seq;

	for (seq = queue->done; ibd_before(seq, end); seq++)
		if (ibd_slot_names(ibd_slot(queue, seq), region))
			return true;
	return false;
}

/* Polls only if it has to. Under both locks. */
static bool ibd_queue_names(struct ibd_queue *queue, u32 end, const void *region)
{
	if (!ibd_slots_name(queue, end, region))
		return false;
	ibd_cqs_catch_up(queue->evd);
	return ibd_slots_name(queue, end, region);
}

static bool ibd_requests_name(struct ibd_ep *ep, const void *region)
{
	struct ibd_queue *queue = &ep->send;
	bool named;

	spin_lock_bh(&ep->lock);
	ibd_evd_lock(queue->evd);
	named = ibd_queue_names(queue, queue->tail, region);
	ibd_evd_unlock(queue->evd);
	if (named)
		ibd_send_mark(ep);
	spin_unlock_bh(&ep->lock);
	return named;
}

/* Fails those that are still ours. Returns true if the adapter has any. */
static bool ibd_void_receives(struct ibd_ep *ep, const void *region)
{
	struct ibd_queue *queue = &ep->recv;
	bool named;
	u32 seq;

	spin_lock_bh(&ep->lock);
	ibd_evd_lock(queue->evd);
	named = ibd_queue_names(queue, queue->sent, region);
	for (seq = queue->done; seq != queue->tail; seq++)
		if (!ibd_before(seq, queue->sent) && ibd_slot_names(ibd_slot(queue, seq), region))
			ibd_queue_void(queue, ibd_slot(queue, seq));
	/* Receives may be waiting for ESTABLISHED to go first. */
	if (!ibd_before(queue->done, queue->sent) || (ep->conn && !ep->conn->recv_lane.held))
		ibd_queue_advance(queue);
	ibd_evd_unlock(queue->evd);
	spin_unlock_bh(&ep->lock);
	return named;
}

static bool ibd_wait_for_requests(struct ibd_ep *ep, const void *region,
				  unsigned long deadline)
{
	while (ibd_requests_name(ep, region)) {
		if (time_after(jiffies, deadline) || READ_ONCE(ibd_ia(&ep->obj)->gone))
			return false;
		usleep_range(200, 1000);
	}
	return true;
}

static void ibd_break_for_free(struct ibd_ep *ep)
{
	ibd_ep_note_error(ep, "memory freed under unfinished work");
	ibd_ep_abort(ep, IBD_END_FAULT);
}

/* The LMR has no handle any more, so no new post names it. */
void ibd_settle_lmr(struct ibd_lmr *lmr)
{
	unsigned long deadline = jiffies + IBD_SETTLE_GRACE;
	struct ibd_ia *ia = ibd_ia(&lmr->obj);
	bool waiting = false;
	struct ibd_ep *ep;

	/* The first pass prods every EP, so that all share the one grace. */
	ibd_for_each(ep, ia, EP)
		if (ep->pz == lmr->pz)
			waiting |= ibd_requests_name(ep, lmr);

	ibd_for_each(ep, ia, EP) {
		if (ep->pz != lmr->pz)
			continue;
		if ((waiting && !ibd_wait_for_requests(ep, lmr, deadline)) ||
		    ibd_void_receives(ep, lmr))
			ibd_break_for_free(ep);
		cond_resched();
	}
}

void ibd_settle_rmr(struct ibd_rmr *rmr, struct ibd_ep *ep)
{
	if (!ibd_wait_for_requests(ep, rmr, jiffies + IBD_SETTLE_GRACE))
		ibd_break_for_free(ep);
}
