// SPDX-License-Identifier: GPL-2.0-only
/*
 * What is done to an EP's queues off the data path: moving them to another ring or EVD
 * when the EP is modified, and dropping their events when it is reset or freed.
 */
#include "queue/complete.h"
#include "queue/read_mr.h"
#include "queue/srq.h"

void ibd_queues_init(struct ibd_queues *queues, struct ibd_ia *ia, struct ibd_object *owner)
{
	spin_lock_init(&queues->lock);
	queues->ia = ia;
	queues->send.queues = queues;
	queues->send.evd = ia->hidden;
	queues->recv.queues = queues;
	queues->recv.evd = ia->hidden;
	queues->soft_watermark = DAT_WATERMARK_INFINITE;
	queues->hard_watermark = DAT_WATERMARK_INFINITE;
	INIT_LIST_HEAD(&queues->parked);
	ibd_async_source_init(&queues->soft_watermark_event, owner, DAT_ASYNC_WATERMARK_EVENT,
			      DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	ibd_deferred_init(&queues->add_read_mrs, ibd_read_mrs_add);
}

/* They have no QP, and no event is queued. */
void ibd_queues_destroy(struct ibd_queues *queues)
{
	ibd_async_source_cancel(&queues->soft_watermark_event);
	ibd_deferred_cancel(queues->ia, &queues->add_read_mrs);
	ibd_ring_free(&queues->send.ring);
	ibd_ring_free(&queues->recv.ring);
}

/* Would what is posted fit into a ring of this shape? There is no QP. */
bool ibd_queue_fits(struct ibd_queue *queue, int depth, int max_sge)
{
	u32 seq = READ_ONCE(queue->head);

	lockdep_assert_held(&queue->queues->lock);

	if (queue->tail - seq > depth)
		return false;
	for (; seq != queue->tail; seq++)
		if (ibd_slot(queue, seq)->count > max_sge)
			return false;
	return true;
}

/* Fails a receive that the adapter has not been given, and whose memory is going. */
void ibd_queue_fail_unposted(struct ibd_queue *queue, struct ibd_slot *slot)
{
	lockdep_assert_held(&queue->queues->lock);

	ibd_queue_fail_alone(queue, slot, DAT_DTO_ERR_LOCAL_PROTECTION);
}

static void ibd_queue_unlink_events(struct ibd_queue *queue)
{
	u32 seq;

	for (seq = queue->head; seq != queue->done; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (!(slot->flags & IBD_SLOT_SUPPRESSED))
			ibd_evd_unlink(queue->evd, &slot->node);
	}
}

static void ibd_slot_copy_receive(struct ibd_slot *to, struct ibd_slot *from)
{
	to->cookie = from->cookie;
	to->length = from->length;
	to->count = from->count;
	to->flags = from->flags;
	to->operation = from->operation;
	to->status = from->status;
	memcpy(to->sge, from->sge, from->count * sizeof(*to->sge));
	memcpy(ibd_slot_lmrs(to), ibd_slot_lmrs(from), from->count * sizeof(struct ibd_lmr *));
}

/*
 * Swaps the ring with @ring and changes the EVD. There is no QP, so the slots are receives,
 * and those that have an event failed unposted. They fail again to queue it on the new EVD.
 */
void ibd_queue_move(struct ibd_queue *queue, struct ibd_ring *ring, int depth,
		    struct ibd_evd *evd, bool fail_all)
{
	struct ibd_evd *old = queue->evd;
	u32 seq;

	lockdep_assert_held(&queue->queues->lock);

	ibd_evd_lock(old);
	ibd_queue_unlink_events(queue);
	for (seq = queue->head; seq != queue->tail; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (fail_all || ibd_before(seq, queue->done))
			ibd_queue_fail_unposted(queue, slot);
		ibd_slot_copy_receive(ibd_ring_slot(ring, seq), slot);
	}
	queue->done = queue->head;
	queue->seen = queue->head;
	swap(queue->ring, *ring);
	queue->depth = depth;
	queue->evd = evd;
	queue->no_events = evd == queue->queues->ia->hidden;
	ibd_evd_unlock(old);

	ibd_evd_lock(evd);
	ibd_queue_advance(queue);
	ibd_evd_unlock(evd);
}

static void ibd_queue_discard_buffers(struct ibd_queue *queue)
{
	struct ibd_slot *slot, *next;

	list_for_each_entry_safe(slot, next, &queue->evd->events, node.link) {
		if (slot->node.kind == IBD_NODE_BUFFER && slot->queue == queue) {
			ibd_evd_unlink(queue->evd, &slot->node);
			ibd_srq_take_back(slot);
		}
	}
}

/* Drops the queue's events, and all later ones too if @for_good. */
void ibd_queue_discard(struct ibd_queue *queue, bool for_good)
{
	struct ibd_queues *queues = queue->queues;

	lockdep_assert_held(&queues->lock);

	ibd_evd_lock(queue->evd);
	ibd_queue_unlink_events(queue);
	WRITE_ONCE(queue->head, queue->done);
	if (queue == &queues->recv && queues->buffers)
		ibd_queue_discard_buffers(queue);
	queue->no_events |= for_good;
	ibd_evd_unlock(queue->evd);
}
