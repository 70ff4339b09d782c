// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shared receive queues. Buffers complete in any order, so they are slots on
 * lists rather than in a ring, and each pins its LMRs while the adapter has it.
 *
 * Counts and watermarks are kept in software, alike for all adapters. Not all
 * can resize, so the adapter's queue starts out deeper than asked for, and is
 * replaced if that is not enough and no QP uses it.
 */
#include "core/attr.h"
#include "queue/srq.h"
#include "queue/trace.h"

#define IBD_SRQ_HEADROOM	4
#define IBD_SRQ_MIN_DEPTH	256

/* The new QP may have the address of one whose completions are being drained. */
void ibd_srq_attach(struct ibd_srq *srq, struct ibd_qp *qp)
{
	guard(mutex)(&srq->mutex);
	spin_lock_bh(&srq->lock);
	hash_add(srq->qps, &qp->by_hw, (unsigned long)qp->hw);
	spin_unlock_bh(&srq->lock);
}

void ibd_srq_detach(struct ibd_srq *srq, struct ibd_qp *qp)
{
	lockdep_assert_held(&srq->mutex);

	spin_lock_bh(&srq->lock);
	hash_del(&qp->by_hw);
	spin_unlock_bh(&srq->lock);
}

static void ibd_srq_check_low(struct ibd_srq *srq)
{
	if (srq->low_armed && srq->available < srq->low_watermark) {
		srq->low_armed = false;
		ibd_async_source_raise(&srq->low_event);
	}
}

/* Returns the QP that took the buffer. wc->qp may dangle: it is only compared. */
struct ibd_qp *ibd_srq_consume(struct ibd_slot *buffer, const struct ib_wc *wc)
{
	struct ibd_srq *srq = buffer->srq;
	struct ibd_qp *qp;

	spin_lock(&srq->lock);
	hash_for_each_possible(srq->qps, qp, by_hw, (unsigned long)wc->qp)
		if (qp->hw == wc->qp)
			break;
	if (qp) {
		list_del(&buffer->node.link);
		srq->available--;
		ibd_srq_check_low(srq);
	}
	spin_unlock(&srq->lock);
	return qp;
}

/* An LMR may be freed from here on, so its handle takes the place of its address. */
static void ibd_buffer_unpin_first(struct ibd_slot *buffer, int count)
{
	struct ibd_lmr **lmrs = ibd_slot_lmrs(buffer);

	while (count--) {
		struct ibd_lmr *lmr = lmrs[count];

		lmrs[count] = ibd_handle(&lmr->obj);
		ibd_lmr_unpin(lmr);
	}
}

void ibd_buffer_unpin(struct ibd_slot *buffer)
{
	ibd_buffer_unpin_first(buffer, buffer->count);
}

static bool ibd_buffer_pin(struct ibd_slot *buffer)
{
	for (int i = 0; i < buffer->count; i++) {
		if (!ibd_lmr_pin(ibd_slot_lmrs(buffer)[i])) {
			ibd_buffer_unpin_first(buffer, i);
			return false;
		}
	}
	return true;
}

/* Undoes what the unpin did to the slot. Returns false if an LMR has been freed since. */
static bool ibd_buffer_find_lmrs(struct ibd_slot *buffer)
{
	struct ibd_lmr **lmrs = ibd_slot_lmrs(buffer);

	buffer->flags = 0;
	for (int i = 0; i < buffer->count; i++) {
		struct dat_object *obj = dat_object_find(lmrs[i], DAT_HANDLE_TYPE_LMR);

		if (!obj)
			return false;
		lmrs[i] = ibd_of(lmr, obj);
		buffer->flags |= lmrs[i]->needs_sync ? IBD_SLOT_SYNC : 0;
	}
	return true;
}

/* Its event has been handed out, so the slot can take another buffer. */
void ibd_srq_recycle(struct ibd_slot *buffer)
{
	struct ibd_queues *queues = buffer->queue->queues;
	struct ibd_srq *srq = buffer->srq;

	lockdep_assert_held(&buffer->queue->evd->lock);

	WRITE_ONCE(queues->buffers, queues->buffers - 1);
	spin_lock(&srq->lock);
	list_add(&buffer->node.link, &srq->spare);
	srq->outstanding--;
	spin_unlock(&srq->lock);
}

static int ibd_buffer_post(struct ibd_hw_srq *hw, struct ibd_slot *buffer)
{
	struct ib_recv_wr wr = {
		.wr_id = (unsigned long)buffer,
		.sg_list = buffer->sge,
		.num_sge = buffer->count,
	};

	return ib_post_srq_recv(hw->srq, &wr, NULL);
}

/* Gives the adapter the first spare slot, whose segments have been filled in. */
static u32 ibd_srq_post_spare(struct ibd_srq *srq, struct ibd_slot *buffer)
{
	lockdep_assert_held(&srq->lock);

	buffer->operation = DAT_DTO_RECEIVE;
	buffer->status = IBD_PENDING;
	if (!ibd_buffer_pin(buffer))
		return DAT_ERROR(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
	if (buffer->flags & IBD_SLOT_SYNC)
		ibd_slot_sync(buffer, false);
	/* The completion takes our lock before it touches the buffer. */
	if (ibd_buffer_post(srq->hw, buffer)) {
		ibd_buffer_unpin(buffer);
		return DAT_OUT_OF(SRQ);
	}
	trace_dat_post(ibd_id(&srq->obj), buffer, 0);
	list_move_tail(&buffer->node.link, &srq->posted);
	srq->available++;
	srq->outstanding++;
	return DAT_SUCCESS;
}

/*
 * The buffer's event will never be handed out. The consumer cannot know which that was, so
 * it is posted again. An EP without a receive EVD has asked to use buffers up in silence.
 */
void ibd_srq_take_back(struct ibd_slot *buffer)
{
	struct ibd_queues *queues = buffer->queue->queues;
	struct ibd_srq *srq = buffer->srq;

	if (queues->recv.evd == queues->ia->hidden)
		return ibd_srq_recycle(buffer);

	lockdep_assert_held(&queues->recv.evd->lock);

	WRITE_ONCE(queues->buffers, queues->buffers - 1);
	rcu_read_lock();
	spin_lock(&srq->lock);
	list_add(&buffer->node.link, &srq->spare);
	srq->outstanding--;
	if (srq->hw && !READ_ONCE(srq->failed) && ibd_buffer_find_lmrs(buffer))
		ibd_srq_post_spare(srq, buffer);
	spin_unlock(&srq->lock);
	rcu_read_unlock();
}

static u32 ibd_srq_queue(struct ibd_srq *srq, int count, const struct dat_lmr_triplet *iov,
			 union dat_context cookie)
{
	struct ibd_slot *buffer;

	if (!srq->hw || READ_ONCE(srq->failed))
		return ibd_check_alive(&srq->obj) ?: DAT_BAD_STATE(SRQ_ERROR);
	if ((u32)count > srq->max_iov)
		return DAT_BAD_ARG(2);
	if (srq->outstanding >= srq->depth)
		return DAT_OUT_OF(QUEUE_FULL);

	buffer = list_first_entry(&srq->spare, struct ibd_slot, node.link);
	buffer->srq = srq;
	buffer->max_sge = srq->max_iov;
	buffer->cookie = cookie;
	return ibd_slot_gather_recv(buffer, srq->pz, count, iov) ?: ibd_srq_post_spare(srq, buffer);
}

u32 ibd_srq_post_recv(struct dat_object *obj, int count,
		      const struct dat_lmr_triplet *iov, union dat_context cookie)
{
	struct ibd_srq *srq = ibd_of(srq, obj);
	u32 ret;

	spin_lock_bh(&srq->lock);
	ret = ibd_srq_queue(srq, count, iov, cookie);
	spin_unlock_bh(&srq->lock);
	return ret;
}

u32 ibd_srq_query(struct dat_object *obj, struct dat_srq_param *param)
{
	struct ibd_srq *srq = ibd_of(srq, obj);

	spin_lock_bh(&srq->lock);
	*param = (struct dat_srq_param){
		.ia_handle = obj->parent->handle,
		.srq_state = srq->hw && !READ_ONCE(srq->failed) ?
			     DAT_SRQ_STATE_OPERATIONAL : DAT_SRQ_STATE_ERROR,
		.pz_handle = ibd_handle(&srq->pz->obj),
		.max_recv_dtos = srq->depth,
		.max_recv_iov = srq->max_iov,
		.low_watermark = srq->low_watermark,
		.available_dto_count = srq->available,
		.outstanding_dto_count = srq->outstanding,
	};
	spin_unlock_bh(&srq->lock);
	return DAT_SUCCESS;
}

static void ibd_srq_event(struct ib_event *event, void *context)
{
	struct ibd_hw_srq *hw = context;
	struct ibd_srq *srq;

	rcu_read_lock();
	srq = READ_ONCE(hw->owner);
	if (srq && event->event == IB_EVENT_SRQ_ERR) {
		WRITE_ONCE(srq->failed, true);
		ibd_async_source_raise(&srq->failure_event);
	}
	rcu_read_unlock();
}

static struct ibd_hw_srq *ibd_hw_srq_create(struct ibd_srq *srq, int depth)
{
	struct ibd_hw_srq *hw = kmalloc(sizeof(*hw), GFP_KERNEL);
	struct ib_srq_init_attr attr = {
		.event_handler = ibd_srq_event,
		.srq_context = hw,
		.attr.max_wr = depth,
		.attr.max_sge = max(srq->max_iov, 1),
	};

	if (!hw)
		return NULL;
	hw->owner = srq;
	kref_init(&hw->kref);
	hw->srq = ib_create_srq(srq->pz->pd->hw, &attr);
	if (IS_ERR(hw->srq)) {
		ibd_dbg("cannot create an SRQ of %d buffers: %pe", depth, hw->srq);
		kfree(hw);
		return NULL;
	}
	hw->pd = ibd_pd_get(srq->pz->pd);
	return hw;
}

static void ibd_hw_srq_free(struct kref *kref)
{
	struct ibd_hw_srq *hw = container_of(kref, struct ibd_hw_srq, kref);

	ib_destroy_srq(hw->srq);
	ibd_pd_put(hw->pd);
	kfree(hw);
}

void ibd_hw_srq_put(struct ibd_hw_srq *hw)
{
	kref_put(&hw->kref, ibd_hw_srq_free);
}

/* Drops the SRQ's reference, if @hw is not NULL. Afterwards no event of it reaches the SRQ. */
static void ibd_hw_srq_disown(struct ibd_hw_srq *hw)
{
	if (!hw)
		return;
	if (kref_read(&hw->kref) > 1) {
		WRITE_ONCE(hw->owner, NULL);
		synchronize_rcu();
	}
	ibd_hw_srq_put(hw);
}

/* Gives the SRQ a new queue in the adapter, with all the buffers of the old. */
static u32 ibd_srq_replace(struct ibd_ia *ia, struct ibd_srq *srq, int depth)
{
	int hw_depth = min(max(IBD_SRQ_HEADROOM * depth, IBD_SRQ_MIN_DEPTH),
			   ia->limits.srq_depth);
	struct ibd_slot *buffer;
	struct ibd_hw_srq *hw;
	bool unused;
	int err = 0;

	lockdep_assert_held(&ia->mutex);

	spin_lock_bh(&srq->lock);
	unused = hash_empty(srq->qps) && !srq->qps_due;
	spin_unlock_bh(&srq->lock);
	if (!unused)
		return DAT_OUT_OF(SRQ);
	/* An SRQ with no queue has no handle yet, so no other call can reach it. */
	if (srq->hw)
		hw = ibd_hw_srq_create(srq, hw_depth);
	else
		ibd_without_mutex(ia, hw = ibd_hw_srq_create(srq, hw_depth));
	if (!hw)
		return DAT_OUT_OF(SRQ);

	spin_lock_bh(&srq->lock);
	list_for_each_entry(buffer, &srq->posted, node.link)
		err = err ?: ibd_buffer_post(hw, buffer);
	if (!err) {
		swap(hw, srq->hw);
		srq->hw_depth = hw_depth;
	}
	spin_unlock_bh(&srq->lock);
	ibd_hw_srq_disown(hw);
	return err ? DAT_OUT_OF(SRQ) : DAT_SUCCESS;
}

static u32 ibd_srq_set_depth(struct ibd_ia *ia, struct ibd_srq *srq, int depth)
{
	u32 ret = depth > srq->hw_depth ? ibd_srq_replace(ia, srq, depth) : DAT_SUCCESS;
	LIST_HEAD(fresh);

	if (ret)
		return ret;
	if (!ibd_pool_grow(&srq->pool, depth, IBD_SLOT_SIZE(srq->max_iov), IBD_NODE_BUFFER,
			   &fresh))
		return DAT_OUT_OF(MEMORY);

	spin_lock_bh(&srq->lock);
	list_splice_tail(&fresh, &srq->spare);
	if (depth < srq->outstanding || depth < srq->low_watermark)
		ret = DAT_FAILURE(INVALID_STATE);
	else
		srq->depth = depth;
	spin_unlock_bh(&srq->lock);
	return ret;
}

u32 ibd_srq_resize(struct dat_object *obj, int max_recv_dtos)
{
	struct ibd_srq *srq = ibd_of(srq, obj);
	struct ibd_ia *ia = ibd_ia(&srq->obj);

	guard(mutex)(&ia->mutex);
	return ibd_check_usable(ia, &srq->obj) ?:
	       max_recv_dtos > ia->limits.srq_depth ? DAT_BAD_ARG(2) :
	       ibd_srq_set_depth(ia, srq, max_recv_dtos);
}

/* If the event is due at once, it is queued before this returns. */
static void ibd_srq_arm(struct ibd_srq *srq, int low_watermark)
{
	spin_lock_bh(&srq->lock);
	srq->low_watermark = low_watermark;
	srq->low_armed = true;
	ibd_srq_check_low(srq);
	spin_unlock_bh(&srq->lock);
	ibd_async_source_flush(&srq->low_event);
}

u32 ibd_srq_set_lw(struct dat_object *obj, int low_watermark)
{
	struct ibd_srq *srq = ibd_of(srq, obj);
	struct ibd_ia *ia = ibd_ia(&srq->obj);
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &srq->obj);
	if (ret)
		return ret;
	if (low_watermark > srq->depth)
		return DAT_BAD_ARG(2);
	ibd_srq_arm(srq, low_watermark);
	return DAT_SUCCESS;
}

/* No QP uses it any more. This also takes back what rxe half filled and never completed. */
void ibd_srq_shut_down(struct ibd_srq *srq)
{
	struct ibd_slot *buffer;
	struct ibd_hw_srq *hw;
	LIST_HEAD(posted);

	spin_lock_bh(&srq->lock);
	hw = srq->hw;
	srq->hw = NULL;
	list_splice_init(&srq->posted, &posted);
	srq->outstanding -= srq->available;
	srq->available = 0;
	spin_unlock_bh(&srq->lock);

	ibd_hw_srq_disown(hw);
	list_for_each_entry(buffer, &posted, node.link)
		ibd_buffer_unpin(buffer);
}

static void ibd_srq_init(struct ibd_srq *srq, struct ibd_pz *pz, int max_iov)
{
	srq->pz = pz;
	srq->max_iov = max_iov;
	mutex_init(&srq->mutex);
	spin_lock_init(&srq->lock);
	INIT_LIST_HEAD(&srq->spare);
	INIT_LIST_HEAD(&srq->posted);
	ibd_pool_init(&srq->pool);
	ibd_async_source_init(&srq->low_event, &srq->obj, DAT_ASYNC_WATERMARK_EVENT,
			      DAT_SRQ_LOW_WATERMARK_EVENT);
	ibd_async_source_init(&srq->failure_event, &srq->obj,
			      DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, DAT_SRQ_OTHER_ERROR);
}

static bool ibd_srq_attr_is_valid(struct ibd_ia *ia, const struct dat_srq_attr *attr)
{
	return ibd_attr_within(attr, max_recv_dtos, 1, ia->limits.srq_depth) &&
	       ibd_attr_within(attr, max_recv_iov, 0, ia->limits.iov) &&
	       ibd_attr_within(attr, low_watermark, 0, attr->max_recv_dtos);
}

u32 ibd_srq_create(struct dat_object *obj, struct dat_pz *pz_handle,
		   const struct dat_srq_attr *attr, struct dat_srq **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_srq *srq;
	struct ibd_pz *pz;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj);
	if (ret)
		return ret;
	pz = ibd_object_find(ia, pz_handle, DAT_HANDLE_TYPE_PZ);
	if (!pz)
		return DAT_BAD_HANDLE(PZ);
	if (!ia->limits.srq_depth)
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (!ibd_srq_attr_is_valid(ia, attr))
		return DAT_BAD_ARG(3);

	srq = kzalloc(sizeof(*srq), GFP_KERNEL);
	if (!srq)
		return DAT_OUT_OF(MEMORY);
	ibd_srq_init(srq, pz, attr->max_recv_iov);
	pz->users++;
	ret = ibd_srq_set_depth(ia, srq, attr->max_recv_dtos);
	ret = ibd_check_usable(ia, &ia->obj) ?: ret ?:
	      ibd_object_add(ia, &srq->obj, DAT_HANDLE_TYPE_SRQ);
	if (ret) {
		ibd_srq_shut_down(srq);
		ibd_pool_destroy(&srq->pool);
		kfree(srq);
		pz->users--;
		return ret;
	}
	*handle = ibd_handle(&srq->obj);
	ibd_srq_arm(srq, attr->low_watermark);
	return DAT_SUCCESS;
}

void ibd_srq_destroy(struct ibd_srq *srq)
{
	WRITE_ONCE(srq->obj.dead, true);
	ibd_without_mutex(ibd_ia(&srq->obj), ibd_srq_shut_down(srq));
	ibd_async_source_cancel(&srq->low_event);
	ibd_async_source_cancel(&srq->failure_event);
	ibd_pool_destroy(&srq->pool);
	srq->pz->users--;
	ibd_object_remove(&srq->obj);
}

u32 ibd_srq_free(struct dat_object *obj)
{
	struct ibd_srq *srq = ibd_of(srq, obj);
	u32 ret;

	guard(mutex)(&ibd_ia(&srq->obj)->mutex);
	ret = ibd_check_alive(&srq->obj) ?: srq->users ? DAT_BAD_STATE(SRQ_IN_USE) : DAT_SUCCESS;
	if (!ret)
		ibd_srq_destroy(srq);
	return ret;
}
