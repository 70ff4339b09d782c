// SPDX-License-Identifier: GPL-2.0-only
/*
 * The completions of a datagram QP, under the EVD's lock. Every work request has one.
 *
 * A failure is its slot's alone. The adapter may have stopped the QP for it, so the QP's
 * owner restarts that. What was flushed meanwhile stays pending, and is posted again.
 */
#include "queue/ud.h"

static_assert(sizeof(struct ibd_av) <= roundup_pow_of_two(IBD_GRH_SIZE));

/* A new sender needs a handle, which takes a worker. Its receive stays pending until then. */
static void ibd_ud_complete_receive(struct ibd_ud *ud, u32 seq, const struct ib_wc *wc)
{
	struct ibd_queue *queue = &ud->queues->recv;
	struct ibd_slot *slot = ibd_slot(queue, seq);
	u32 length = wc->byte_len - IBD_GRH_SIZE;
	struct ibd_ah *ah;
	struct ibd_av av;
	void *header;

	if (unlikely(length > slot->length))
		return ibd_queue_fail_alone(queue, slot, DAT_DTO_ERR_LOCAL_LENGTH);
	slot->length = length;

	header = ibd_buffer_for_cpu(&ud->headers, seq & queue->ring.mask);
	ibd_av_of_datagram(&av, ud->roce, wc, header);
	ah = ibd_ah_find(ud, &av);
	if (likely(ah))
		return ibd_ud_received(ud, seq, ah);
	memcpy(header, &av, sizeof(av));
	ibd_defer(ud->queues->ia, &ud->name_senders, 0);
}

/* The caller then advances the queue. */
void ibd_ud_complete(struct ibd_cq_user *user, const struct ib_wc *wc)
{
	struct ibd_queue *queue = user->queue;
	struct ibd_ud *ud = queue->queues->ud;
	bool receive = queue == &queue->queues->recv;
	u32 *back = receive ? &ud->receives_back : &ud->sends_back;
	u32 seq = queue->seen + (s16)((wc->wr_id >> IBD_WR_SEQ_SHIFT) - queue->seen);
	struct ibd_slot *slot = ibd_slot(queue, seq);

	WRITE_ONCE(*back, *back + 1);
	if (unlikely(wc->status != IB_WC_SUCCESS))
		ibd_qp_notify(user->qp, IBD_QP_STOPPED);
	if (unlikely(wc->status == IB_WC_WR_FLUSH_ERR || ibd_before(seq, queue->seen)))
		return;

	queue->seen = seq + 1;
	if (unlikely(wc->status != IB_WC_SUCCESS))
		/* The post has ruled out its own faults. rxe blames the QP if it has no route. */
		ibd_queue_fail_alone(queue, slot, DAT_DTO_ERR_TRANSPORT);
	else if (receive)
		ibd_ud_complete_receive(ud, seq, wc);
	else
		WRITE_ONCE(slot->status, DAT_DTO_SUCCESS);
}
