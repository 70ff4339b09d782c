// SPDX-License-Identifier: GPL-2.0-only
/*
 * The post on an EP's receive queue. Before the EP has a QP that can take it, a receive
 * waits in its slot. After the connection has ended, it is flushed at once.
 */
#include "ep/post.h"
#include "ep/recv.h"
#include "queue/ud.h"

static noinline void ibd_recv_check_watermarks(struct ibd_ep *ep)
{
	struct ibd_queue *queue = &ep->queues.recv;

	ibd_evd_lock(queue->evd);
	ibd_cqs_catch_up(queue->evd);
	ibd_queues_check_watermarks(&ep->queues, queue->tail - queue->done, ep->queues.qp);
	ibd_evd_unlock(queue->evd);
}

static noinline u32 ibd_recv_refusal(struct ibd_ep *ep, u32 flags)
{
	if (ep->obj.dead)
		return ibd_ep_state_error(ep);
	if (ep->srq)
		return DAT_BAD_STATE(SRQ_IN_USE);
	if (!ep->pz)
		return DAT_BAD_STATE(EP_NOTREADY);
	return flags & ~ep->queues.recv.post_flags ? DAT_BAD_ARG(5) : DAT_BAD_ARG(2);
}

static __always_inline void ibd_receive_commit(struct ibd_ep *ep, struct ibd_slot *slot,
					       union dat_context cookie, u32 flags, bool datagram)
{
	struct ibd_queue *queue = &ep->queues.recv;
	u32 seq;

	slot->cookie = cookie;
	slot->status = IBD_PENDING;
	seq = queue->tail++;

	if (unlikely(!queue->hw)) {
		if (ep->state == DAT_EP_STATE_DISCONNECTED || ep->gone)
			ibd_queue_flush(queue);
	} else if (flags & DAT_COMPLETION_MORE_FLAG) {
		ibd_post_later(ibd_ep_conn(ep));
	} else if (datagram) {
		ibd_ud_recv_run(&ep->queues);
	} else {
		ibd_recv_run_newest(&ep->queues, slot, seq);
	}
	if (unlikely((READ_ONCE(ep->queues.soft_watermark) & ep->queues.hard_watermark) !=
		     DAT_WATERMARK_INFINITE))
		ibd_recv_check_watermarks(ep);
}

static noinline u32 ibd_queue_receive(struct ibd_ep *ep, int count,
				      const struct dat_lmr_triplet *iov,
				      union dat_context cookie, u32 flags)
{
	struct ibd_queue *queue = &ep->queues.recv;
	struct ibd_slot *slot;
	u32 ret;

	if (unlikely(ep->obj.dead || ep->srq || !ep->pz || flags & ~queue->post_flags ||
		     (u32)count > ep->attr.max_recv_iov))
		return ibd_recv_refusal(ep, flags);
	slot = ibd_slot(queue, queue->tail);
	ret = ibd_queue_check_room(queue) ?: ibd_slot_gather_recv(slot, ep->pz, count, iov);
	if (unlikely(ret))
		return ret;

	slot->operation = DAT_DTO_RECEIVE;
	slot->flags |= flags & DAT_COMPLETION_UNSIGNALLED_FLAG ? IBD_SLOT_NO_UPCALL : 0;
	trace_dat_post(ibd_id(&ep->obj), slot, queue->tail);
	ibd_receive_commit(ep, slot, cookie, flags, ep->queues.ud);
	return DAT_SUCCESS;
}

/* The short way for a receive. Returns false if it has not taken the post. */
static __always_inline bool ibd_try_receive(struct ibd_ep *ep, const struct dat_lmr_triplet *iov,
					    union dat_context cookie, u32 flags)
{
	struct ibd_slot *slot;
	struct ibd_lmr *lmr;

	if (unlikely(ep->obj.dead || flags & ~DAT_COMPLETION_MORE_FLAG ||
		     ibd_queue_is_full(&ep->queues.recv)))
		return false;
	lmr = ibd_single_lmr(ep, DAT_DTO_RECEIVE, iov);
	if (unlikely(!lmr))
		return false;

	slot = ibd_slot(&ep->queues.recv, ep->queues.recv.tail);
	ibd_single_fill(slot, lmr, iov, DAT_DTO_RECEIVE);
	ibd_receive_commit(ep, slot, cookie, flags, false);
	return true;
}

u32 ibd_post_recv(struct dat_object *obj, int count, const struct dat_lmr_triplet *iov,
		  union dat_context cookie, u32 flags)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret = DAT_SUCCESS;

	spin_lock(&ep->queues.lock);
	if (unlikely(count != 1 || !ibd_try_receive(ep, iov, cookie, flags)))
		ret = ibd_queue_receive(ep, count, iov, cookie, flags);
	spin_unlock(&ep->queues.lock);
	return ret;
}
