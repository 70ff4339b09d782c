// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting the adapter to let go of a region that is being freed. Nothing revokes
 * local_dma_lkey, and nothing takes a work request back. So requests that name the region
 * get a moment to finish, and then their connection is broken.
 *
 * Each look at the EPs is made under ia->mutex, which keeps them and their EVDs in place,
 * and the mutex is dropped between looks.
 */
#include <linux/delay.h>
#include <linux/sched/mm.h>

#include "ep/conn.h"
#include "ep/quiesce.h"
#include "queue/complete.h"
#include "queue/issue.h"
#include "queue/poll.h"

#define IBD_QUIESCE_GRACE	HZ

/* @region is an LMR or an RMR. */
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

static bool ibd_slots_name(struct ibd_queue *queue, u32 end, const void *region)
{
	u32 seq;

	for (seq = queue->done; ibd_before(seq, end); seq++)
		if (ibd_slot_names(ibd_slot(queue, seq), region))
			return true;
	return false;
}

/* Does an unfinished slot before @end name the region? This polls only if it has to. */
static bool ibd_queue_names(struct ibd_queue *queue, u32 end, const void *region)
{
	lockdep_assert_held(&queue->queues->lock);
	lockdep_assert_held(&queue->evd->lock);

	if (!ibd_slots_name(queue, end, region))
		return false;
	ibd_cqs_catch_up(queue->evd);
	return ibd_slots_name(queue, end, region);
}

/* If any request names the region, this also makes sure that its end will be seen. */
static bool ibd_requests_name(struct ibd_queues *queues, const void *region)
{
	struct ibd_queue *queue = &queues->send;
	bool named;

	ibd_evd_lock(queue->evd);
	named = ibd_queue_names(queue, queue->tail, region);
	ibd_evd_unlock(queue->evd);
	if (named)
		ibd_send_drain(queues);
	return named;
}

/* Fails the receives into the region that are still ours. Returns true if the adapter has any. */
static bool ibd_receives_name(struct ibd_queues *queues, const void *region)
{
	struct ibd_queue *queue = &queues->recv;
	bool named;
	u32 seq;

	ibd_evd_lock(queue->evd);
	named = ibd_queue_names(queue, queue->sent, region);
	for (seq = queue->done; seq != queue->tail; seq++)
		if (!ibd_before(seq, queue->sent) && ibd_slot_names(ibd_slot(queue, seq), region))
			ibd_queue_fail_unposted(queue, ibd_slot(queue, seq));
	/* Earlier receives may be waiting for ESTABLISHED to go first. */
	if (!ibd_before(queue->done, queue->sent) || (queues->qp && !queues->qp->recv_cq.held))
		ibd_queue_advance(queue);
	ibd_evd_unlock(queue->evd);
	return named;
}

/*
 * Returns true if the adapter may still use the region for this EP. A receive could wait
 * for ever, so it breaks the connection as soon as no request is worth waiting for.
 */
static bool ibd_ep_quiesce(struct ibd_ep *ep, const void *region, bool patient)
{
	bool requests, receives;

	ibd_ep_lock(ep);
	memset(ep->last_lmrs, 0, sizeof(ep->last_lmrs));
	requests = ibd_requests_name(&ep->queues, region);
	receives = ibd_receives_name(&ep->queues, region);
	ibd_ep_unlock(ep);

	if (requests ? !patient : receives) {
		ibd_queues_note_error(&ep->queues, DAT_END_LOCAL_FAULT,
				      "memory freed under unfinished work");
		ibd_ep_begin_abort(ep, IBD_END_FAULT);
	}
	return requests || receives;
}

/* No new post names @region. A broken connection stops naming it when its work is flushed. */
static void ibd_quiesce(struct ibd_pz *pz, const void *region)
{
	ibd_time_t deadline = ibd_in(IBD_QUIESCE_GRACE);
	struct ibd_ia *ia = ibd_ia(&pz->obj);

	lockdep_assert_held(&ia->mutex);

	for (;;) {
		bool in_use = false;
		struct ibd_ep *ep;

		ibd_for_each(ep, ia, EP) {
			if (ep->pz == pz)
				in_use |= ibd_ep_quiesce(ep, region, !ibd_is_due(deadline));
			cond_resched();
		}
		if (!in_use)
			return;
		ibd_wait_begin(ia);
		usleep_range(200, 1000);
		ibd_wait_end(ia);
	}
}

u32 ibd_lmr_free(struct dat_object *obj)
{
	struct ibd_lmr *lmr = ibd_of(lmr, obj);
	u32 ret;

	guard(mutex)(&ibd_ia(&lmr->obj)->mutex);
	ret = ibd_check_alive(&lmr->obj);
	if (ret)
		return ret;
	if (atomic_cmpxchg(&lmr->pins, 0, -1))
		return DAT_BAD_STATE(LMR_IN_USE);

	/*
	 * The handle goes first. A post looks it up under its EP's lock, so it either fails
	 * or is found by the search, which takes each of those locks. The call's own
	 * reference keeps the LMR's memory.
	 */
	ibd_object_remove(&lmr->obj);
	ibd_quiesce(lmr->pz, lmr);
	ibd_lmr_release(lmr);
	return DAT_SUCCESS;
}

/* Binds are kept out by now. This waits for the one that may be unfinished. */
static void ibd_rmr_quiesce(struct ibd_rmr *rmr)
{
	bool binding;

	spin_lock_bh(&rmr->lock);
	binding = rmr->binder;
	spin_unlock_bh(&rmr->lock);
	if (binding)
		ibd_quiesce(rmr->pz, rmr);
}

static void ibd_rmr_count_revokes(struct ibd_rmr *rmr, int change)
{
	spin_lock_bh(&rmr->lock);
	rmr->revokes += change;
	spin_unlock_bh(&rmr->lock);
}

u32 ibd_rmr_revoke(struct dat_object *obj)
{
	struct ibd_rmr *rmr = ibd_of(rmr, obj);
	unsigned int noio;
	u32 ret;

	guard(mutex)(&ibd_ia(&rmr->obj)->mutex);
	ret = ibd_check_alive(&rmr->obj);
	if (ret)
		return ret;

	noio = memalloc_noio_save();
	/* While this waits, another thread may free the RMR. That must not free the PZ too. */
	rmr->pz->users++;
	ibd_rmr_count_revokes(rmr, 1);
	ibd_rmr_quiesce(rmr);
	ibd_rmr_close_all(rmr);
	ibd_rmr_count_revokes(rmr, -1);
	rmr->pz->users--;
	memalloc_noio_restore(noio);
	return DAT_SUCCESS;
}

u32 ibd_rmr_free(struct dat_object *obj)
{
	struct ibd_rmr *rmr = ibd_of(rmr, obj);
	u32 ret;

	guard(mutex)(&ibd_ia(&rmr->obj)->mutex);
	ret = ibd_check_alive(&rmr->obj);
	if (ret)
		return ret;

	spin_lock_bh(&rmr->lock);
	rmr->obj.dead = true;
	spin_unlock_bh(&rmr->lock);
	ibd_rmr_quiesce(rmr);
	/* A revoke that is waiting must find the keys gone when it has the mutex again. */
	if (!rmr->revokes)
		ibd_without_mutex(ibd_ia(&rmr->obj), ibd_rmr_shut_down(rmr));
	ibd_rmr_destroy(rmr);
	return DAT_SUCCESS;
}
