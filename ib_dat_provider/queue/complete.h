/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Completions, and the part of complete.c that is inlined into the pollers. The usual
 * completion, a success with only unsignalled work before it, takes a short way. If its
 * event is the next to be handed out, that is never queued. All is under the EVD's lock.
 */
#ifndef IBD_QUEUE_COMPLETE_H
#define IBD_QUEUE_COMPLETE_H

#include <linux/irqflags.h>
#include <linux/local_lock.h>

#include "queue/qp.h"
#include "queue/trace.h"

#define IBD_POLL_BATCH	16
#define IBD_WC_EXTRAS	(IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE)

/* This is too large for the stack. */
struct ibd_wc_batch {
	local_lock_t lock;
	struct ib_wc wc[IBD_POLL_BATCH];
};

extern struct ibd_wc_batch __percpu *ibd_wc_batches;

struct ibd_poll_result {
	int taken;	/* events that were handed out */
	bool more;	/* the CQ may have more */
};

int ibd_wc_batches_init(void);
void ibd_wc_batches_exit(void);
void ibd_queues_check_watermarks(struct ibd_queues *queues, u32 held, struct ibd_qp *qp);
void ibd_queue_advance(struct ibd_queue *queue);
void ibd_queue_flush(struct ibd_queue *queue);
void ibd_cq_user_release(struct ibd_cq_user *user);
void ibd_queue_trace_done(struct ibd_queue *queue, u32 end);
bool ibd_queue_try_retire(struct ibd_queue *queue, u16 count);
int ibd_complete_batch(struct ibd_evd *evd, const struct ib_wc *wc, int count,
		       struct dat_event *events, int room);
void ibd_evd_take(struct ibd_evd *evd, struct dat_event *event);

static __always_inline void ibd_queue_set_head(struct ibd_queue *queue, u32 head)
{
	/* The poster may overwrite the slots before it. */
	smp_store_release(&queue->head, head);
}

/* The adapter has finished with all work requests up to that one. */
static __always_inline void ibd_sender_credit(struct ibd_sender *sender, u16 count)
{
	u16 gain = count - sender->completed;

	if (likely(gain <= sender->depth))
		WRITE_ONCE(sender->completed, sender->completed + gain);
}

/*
 * Does ibd_complete()'s work but for queueing the event, and returns the slot.
 * Any completion but the usual one gives NULL, and still needs ibd_complete().
 */
static __always_inline struct ibd_slot *ibd_try_complete(struct ibd_evd *evd,
							 const struct ib_wc *wc)
{
	const u32 tested = IBD_WR_OF_QP | IBD_WR_READ_MR | (IBD_WR_KIND & ~IBD_WR_RECV);
	u64 wr_id = wc->wr_id;
	struct ibd_queue *queue;
	struct ibd_cq_user *user;
	struct ibd_slot *slot;
	u16 unsignalled;
	u32 seq;

	if (unlikely((wr_id & tested) != IBD_WR_OF_QP || wc->status != IB_WC_SUCCESS))
		return NULL;
	user = evd->cq_users[(u32)wr_id >> IBD_WR_INDEX_SHIFT];
	if (unlikely(!user || !user->queue || user->held || user->watched || evd->solicited))
		return NULL;
	queue = user->queue;
	if (unlikely(queue->seen != queue->done || queue->lone_failures || queue->no_events))
		return NULL;
	unsignalled = (wr_id >> IBD_WR_SEQ_SHIFT) - queue->done;
	if (unsignalled && !ibd_queue_try_retire(queue, unsignalled))
		return NULL;
	seq = queue->done;
	slot = ibd_slot(queue, seq);
	if (unlikely(slot->flags || slot->status != IBD_PENDING))
		return NULL;

	if (wr_id & IBD_WR_RECV) {
		if (unlikely(wc->wc_flags & IBD_WC_EXTRAS))
			return NULL;
		slot->length = wc->byte_len;
		slot->word = 0;
	} else {
		ibd_sender_credit(&user->qp->sender, wr_id >> IBD_WR_COUNT_SHIFT);
	}
	WRITE_ONCE(slot->status, DAT_DTO_SUCCESS);
	if (trace_dat_complete_enabled())
		ibd_queue_trace_done(queue, seq + 1);
	WRITE_ONCE(queue->completions, queue->completions + 1);
	queue->bytes += slot->length;
	queue->seen = seq + 1;
	WRITE_ONCE(queue->done, seq + 1);
	return slot;
}

/* Field by field, since an initializer would clear the padding with a slow loop. */
static __always_inline void ibd_dto_describe(struct ibd_slot *slot, struct dat_event *event)
{
	struct dat_dto_completion_event_data *dto = &event->event_data.dto_completion_event_data;

	event->event_number = DAT_DTO_COMPLETION_EVENT;
	dto->ep_handle = slot->queue->ep_handle;
	dto->user_cookie = slot->cookie;
	dto->status = slot->status;
	dto->transfered_length = slot->length;
	dto->operation = slot->operation;
	dto->rmr_context = slot->word;
}

/* Follows ibd_try_complete(), if the EVD has no event queued. */
static __always_inline void ibd_slot_hand_out(struct ibd_evd *evd, struct ibd_slot *slot,
					      struct dat_event *event)
{
	struct ibd_queue *queue = slot->queue;

	event->evd_handle = evd->obj.dat.handle;
	ibd_dto_describe(slot, event);
	ibd_queue_set_head(queue, queue->done);
}

/* Handles one batch, and hands out up to @room events: zero if any is queued. */
static __always_inline struct ibd_poll_result ibd_cq_poll(struct ibd_evd *evd, struct ibd_cq *cq,
							  struct dat_event *events, int room)
{
	struct ibd_poll_result result = {};
	struct ibd_slot *slot;
	struct ib_wc *wc;
	int count;

	lockdep_assert_held(&evd->lock);

	local_lock_nested_bh(&ibd_wc_batches->lock);
	wc = this_cpu_ptr(ibd_wc_batches)->wc;
	count = ib_poll_cq(cq->hw, IBD_POLL_BATCH, wc);
	slot = likely(count == 1 && room) ? ibd_try_complete(evd, wc) : NULL;
	if (likely(slot)) {
		ibd_slot_hand_out(evd, slot, events);
		result.taken = 1;
	} else if (count > 0) {
		result.taken = ibd_complete_batch(evd, wc, count, events, room);
		result.more = count == IBD_POLL_BATCH;
	}
	local_unlock_nested_bh(&ibd_wc_batches->lock);
	return result;
}

#endif /* IBD_QUEUE_COMPLETE_H */
