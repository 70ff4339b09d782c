/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of complete.c that is inlined into the pollers. The usual completion,
 * a success with only unsignalled work before it, takes a short way. If its
 * event is the next to be handed out, that is never queued. Under evd->lock.
 */
#ifndef IBD_COMPLETE_H
#define IBD_COMPLETE_H

#include "conn.h"
#include "queue/trace.h"

#define IBD_WC_EXTRAS	(IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE)

struct ibd_wc_batch {
	struct ib_wc wc[IBD_POLL_BATCH];
};

/* Used under an EVD's lock, which keeps softirqs off. */
extern struct ibd_wc_batch __percpu *ibd_wc_batches;

/* What one poll of a CQ gave. */
struct ibd_harvest {
	int taken;	/* events that were handed out */
	bool more;	/* the CQ may have more */
};

bool ibd_queue_try_retire(struct ibd_queue *queue, u16 count);
int ibd_complete_batch(struct ibd_evd *evd, const struct ib_wc *wc, int count,
		       struct dat_event *events, int room);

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
	const u32 tested = IBD_WR_TICKET | IBD_WR_SINK | (IBD_WR_KIND & ~IBD_WR_RECV);
	u64 ticket = wc->wr_id;
	struct ibd_queue *queue;
	struct ibd_lane *lane;
	struct ibd_slot *slot;
	u16 unsignalled;
	u32 seq;

	if (unlikely((ticket & tested) != IBD_WR_TICKET || wc->status != IB_WC_SUCCESS) ||
	    trace_dat_complete_enabled())
		return NULL;
	lane = evd->lanes[(u32)ticket >> IBD_WR_LANE_SHIFT];
	if (unlikely(!lane || !lane->queue || lane->held || lane->watched || evd->solicited))
		return NULL;
	queue = lane->queue;
	if (unlikely(queue->seen != queue->done || queue->voids || queue->mute))
		return NULL;
	unsignalled = (ticket >> IBD_WR_SEQ_SHIFT) - queue->done;
	if (unsignalled && !ibd_queue_try_retire(queue, unsignalled))
		return NULL;
	seq = queue->done;
	slot = ibd_slot(queue, seq);
	if (unlikely(slot->flags || slot->status != IBD_PENDING))
		return NULL;

	if (ticket & IBD_WR_RECV) {
		if (unlikely(wc->wc_flags & IBD_WC_EXTRAS))
			return NULL;
		slot->length = wc->byte_len;
		slot->word = 0;
	} else {
		ibd_sender_credit(&lane->conn->sender, ticket >> IBD_WR_COUNT_SHIFT);
	}
	WRITE_ONCE(slot->status, DAT_DTO_SUCCESS);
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
	dto->ep_handle = slot->queue->ep->obj.dat.handle;
	dto->user_cookie = slot->cookie;
	dto->status = slot->status;
	dto->transfered_length = slot->length;
	dto->operation = slot->operation;
	dto->rmr_context = slot->word;
}

/* After ibd_try_complete(), while the EVD has no event queued. */
static __always_inline void ibd_slot_hand_out(struct ibd_evd *evd, struct ibd_slot *slot,
					      struct dat_event *event)
{
	struct ibd_queue *queue = slot->queue;

	event->evd_handle = evd->obj.dat.handle;
	ibd_dto_describe(slot, event);
	ibd_queue_set_head(queue, queue->done);
}

/* Handles one batch, and hands out up to @room events: zero if any is queued. */
static __always_inline struct ibd_harvest ibd_cq_poll(struct ibd_evd *evd, struct ibd_cq *cq,
						      struct dat_event *events, int room)
{
	struct ib_wc *wc = this_cpu_ptr(ibd_wc_batches)->wc;
	int count = ib_poll_cq(cq->cq, IBD_POLL_BATCH, wc);
	struct ibd_slot *slot;

	lockdep_assert_held(&evd->lock);

	slot = likely(count == 1 && room) ? ibd_try_complete(evd, wc) : NULL;
	if (likely(slot)) {
		ibd_slot_hand_out(evd, slot, events);
		return (struct ibd_harvest){ .taken = 1 };
	}
	return (struct ibd_harvest){
		.taken = count > 0 ? ibd_complete_batch(evd, wc, count, events, room) : 0,
		.more = count == IBD_POLL_BATCH,
	};
}

#endif /* IBD_COMPLETE_H */
