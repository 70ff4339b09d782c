// SPDX-License-Identifier: GPL-2.0-only
/*
 * Giving a datagram QP its work, under the EP's lock. The QP is as deep as the rings, so only
 * an address handle that is yet to be resolved can keep a slot waiting.
 *
 * Adapters treat a receive that is too small in different ways: they drop the datagram, or
 * fail the receive, or stop the QP. So none is ever shown one. The excess goes to a buffer
 * of ours, and the length in the completion tells.
 */
#include <linux/sched/mm.h>

#include "queue/complete.h"
#include "queue/ud.h"

static void ibd_ud_fail(struct ibd_queue *queue, struct ibd_slot *slot, u8 status)
{
	ibd_evd_lock(queue->evd);
	ibd_queue_fail_alone(queue, slot, status);
	ibd_queue_advance(queue);
	ibd_evd_unlock(queue->evd);
}

/* Slots that have failed alone finish without being sent. */
static bool ibd_ud_has_unsent(struct ibd_queue *queue)
{
	u32 done = READ_ONCE(queue->done);

	lockdep_assert_held(&queue->queues->lock);

	if (unlikely(ibd_before(queue->sent, done)))
		queue->sent = done;
	return queue->hw && queue->sent != queue->tail;
}

static int ibd_ud_post_recv(struct ibd_queues *queues, struct ibd_slot *slot, u32 seq)
{
	struct ibd_ud *ud = queues->ud;
	struct ibd_qp *qp = queues->qp;
	struct ib_sge *sge = ud->sges;
	u32 lkey = qp->pz->dma_lkey;

	if (slot->flags & IBD_SLOT_SYNC)
		ibd_slot_sync(slot, false);
	*sge++ = (struct ib_sge){ ibd_buffer_for_device(&ud->headers, seq & queues->recv.ring.mask),
				  IBD_GRH_SIZE, lkey };
	for (int i = 0; i < slot->count; i++)
		*sge++ = slot->sge[i];
	if (slot->length < IBD_LARGEST_DATAGRAM)
		*sge++ = (struct ib_sge){ ud->excess.chunks->dma, IBD_LARGEST_DATAGRAM, lkey };

	qp->lone.recv.wr_id = ibd_wr_id(&qp->recv_cq, IBD_WR_DATAGRAM, seq);
	qp->lone.recv.sg_list = ud->sges;
	qp->lone.recv.num_sge = sge - ud->sges;
	return ib_post_recv(qp->hw, &qp->lone.recv, &qp->lone.bad_recv);
}

void ibd_ud_recv_run(struct ibd_queues *queues)
{
	struct ibd_queue *queue = &queues->recv;

	while (ibd_ud_has_unsent(queue)) {
		u32 seq = queue->sent++;
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (unlikely(slot->status != IBD_PENDING))
			continue;
		if (unlikely(ibd_ud_post_recv(queues, slot, seq)))
			ibd_ud_fail(queue, slot, DAT_DTO_ERR_LOCAL_EP);
		else
			queues->ud->given++;
	}
}

static void ibd_ud_fill_send(struct ib_ud_wr *wr, struct ibd_qp *qp, struct ibd_slot *slot, u32 seq)
{
	if (slot->flags & IBD_SLOT_SYNC)
		ibd_slot_sync(slot, false);
	wr->wr.next = &wr[1].wr;
	wr->wr.wr_id = ibd_wr_id(&qp->send_cq, IBD_WR_DATAGRAM, seq);
	wr->wr.sg_list = slot->sge;
	wr->wr.num_sge = slot->count;
	wr->wr.opcode = IB_WR_SEND;
	wr->wr.send_flags = slot->send_flags;
	wr->ah = slot->ah->hw;
	wr->remote_qpn = slot->ah->av.qpn;
	wr->remote_qkey = IBD_QKEY;
}

/* The adapter has refused @bad, and has not looked at those behind it. */
static noinline void ibd_ud_send_refused(struct ibd_queues *queues, const struct ib_send_wr *bad)
{
	struct ibd_queue *queue = &queues->send;

	queues->ud->given += ud_wr(bad) - queues->ud->wrs;
	queue->sent -= (u16)(queue->sent - (bad->wr_id >> IBD_WR_SEQ_SHIFT));
	ibd_ud_fail(queue, ibd_slot(queue, queue->sent++), DAT_DTO_ERR_LOCAL_EP);
}

void ibd_ud_send_run(struct ibd_queues *queues)
{
	struct ibd_queue *queue = &queues->send;
	struct ibd_ud *ud = queues->ud;

	while (ibd_ud_has_unsent(queue)) {
		struct ibd_qp *qp = queues->qp;
		struct ib_ud_wr *wr = ud->wrs;

		for (; queue->sent != queue->tail && wr < ud->wrs + IBD_UD_BATCH; queue->sent++) {
			struct ibd_slot *slot = ibd_slot(queue, queue->sent);

			if (unlikely(slot->status != IBD_PENDING))
				continue;
			if (unlikely(!slot->ah->hw))
				break;
			ibd_ud_fill_send(wr++, qp, slot, queue->sent);
		}
		if (wr == ud->wrs)
			return;
		wr[-1].wr.next = NULL;
		qp->lone.bad_send = &ud->wrs->wr;
		if (unlikely(ib_post_send(qp->hw, &ud->wrs->wr, &qp->lone.bad_send)))
			ibd_ud_send_refused(queues, qp->lone.bad_send);
		else
			ud->given += wr - ud->wrs;
	}
}

/*
 * Before a restarted QP gets its work again. rxe reports a send that has stopped the QP as just
 * another flush. So one that is the oldest unfinished at two restarts in a row has failed.
 */
void ibd_ud_fail_culprit(struct ibd_queues *queues)
{
	struct ibd_queue *queue = &queues->send;
	struct ibd_ud *ud = queues->ud;
	u32 seq = READ_ONCE(queue->done);

	lockdep_assert_held(&queues->lock);

	while (ibd_before(seq, queue->sent) && ibd_slot(queue, seq)->status != IBD_PENDING)
		seq++;
	if (ibd_before(seq, queue->sent) && ud->has_suspect && ud->suspect == seq)
		ibd_ud_fail(queue, ibd_slot(queue, seq), DAT_DTO_ERR_TRANSPORT);
	ud->has_suspect = ibd_before(seq, queue->sent);
	ud->suspect = seq;
}

/* A later send to that peer tries again. */
static void ibd_ah_fail_sends(struct ibd_ah *ah)
{
	struct ibd_queue *queue = &ah->queues->send;

	ibd_ud_has_unsent(queue);
	for (u32 seq = queue->sent; seq != queue->tail; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (slot->status == IBD_PENDING && slot->ah == ah)
			ibd_ud_fail(queue, slot, DAT_DTO_ERR_TRANSPORT);
	}
}

static struct ib_ah *ibd_ah_make_hw(struct ibd_ah *ah)
{
	struct rdma_ah_attr attr;
	struct ib_ah *hw;
	int err = ibd_av_resolve(&ah->av, ibd_ia(&ah->obj)->port, ah->net, &attr);

	if (err) {
		ibd_dbg("AH %#lx: cannot resolve %pI6c: error %d", ibd_id(&ah->obj),
			&ah->av.remote_gid, err);
		return NULL;
	}
	hw = rdma_create_ah(ah->pd->hw, &attr, RDMA_CREATE_AH_SLEEPABLE);
	rdma_destroy_ah_attr(&attr);
	return IS_ERR(hw) ? NULL : hw;
}

/* Only the adapter's removal waits for this, so the EP may have been freed by its end. */
void ibd_ah_resolve_work(struct work_struct *work)
{
	struct ibd_ah *ah = container_of(work, struct ibd_ah, resolve);
	unsigned int noio = memalloc_noio_save();
	struct ib_ah *hw = READ_ONCE(ah->gone) ? NULL : ibd_ah_make_hw(ah);
	struct ibd_queues *queues = ah->queues;
	struct ibd_object *ep = ah->ep;
	struct ibd_pd *pd = ah->pd;

	spin_lock_bh(&queues->lock);
	ah->pd = NULL;
	if (!ah->gone) {
		swap(ah->hw, hw);
		if (!ah->hw)
			ibd_ah_fail_sends(ah);
		ibd_ud_send_run(queues);
	}
	spin_unlock_bh(&queues->lock);

	if (hw)
		rdma_destroy_ah(hw, RDMA_DESTROY_AH_SLEEPABLE);
	ibd_pd_put(pd);
	ibd_put(ep);
	ibd_put(&ah->obj);
	memalloc_noio_restore(noio);
}

/* A send needs the handle's verbs state. The EP has a QP. */
void ibd_ah_resolve(struct ibd_ah *ah)
{
	struct ibd_queues *queues = ah->queues;

	lockdep_assert_held(&queues->lock);

	if (ah->pd)
		return;
	ah->pd = ibd_pd_get(queues->qp->pz->pd);
	ibd_get(ah->ep);
	ibd_get(&ah->obj);
	queue_work(queues->ia->port->ah_wq, &ah->resolve);
}
