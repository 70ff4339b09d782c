/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Giving work to the adapter, and the part of issue.c that is inlined into the posts. There
 * a simple slot with nothing waiting before it becomes one work request, without a batch.
 * All is under the EP's lock.
 *
 * It calls the driver as ib_post_send() does, whose dummy variable would cost each post a
 * stack protector.
 */
#ifndef IBD_QUEUE_ISSUE_H
#define IBD_QUEUE_ISSUE_H

#include "queue/qp.h"

/* The most work requests of one step: register, read, invalidate. */
#define IBD_STEP_WRS	3

/* An empty transfer needs no key, but iWARP hardware may refuse one that is 0. */
#define IBD_EMPTY_KEY	1

#define IBD_ANY_OPCODE	0xff

int ibd_wr_batches_init(void);
void ibd_wr_batches_exit(void);
u8 ibd_empty_wr_flags(struct ibd_queues *queues, u32 seq);
void ibd_recv_run(struct ibd_queues *queues);
void ibd_send_run(struct ibd_queues *queues);
void ibd_recv_failed(struct ibd_queues *queues, u64 wr_id, int err);
void ibd_send_failed(struct ibd_queues *queues, u64 wr_id, int err);
void ibd_send_internal(struct ibd_queues *queues, u8 which);
void ibd_send_drain(struct ibd_queues *queues);
bool ibd_send_drain_stopped(struct ibd_qp *qp, bool always);
bool ibd_recv_drain_stopped(struct ibd_qp *qp);

/* One place stays free, for the drain request of a teardown. */
static __always_inline bool ibd_sender_is_full(struct ibd_sender *sender)
{
	return sender->posted - READ_ONCE(sender->completed) + IBD_STEP_WRS >= sender->depth;
}

/* One work request in each half of the queue is signalled, or it could fill up for good. */
static __always_inline void ibd_send_wr_start(struct ib_send_wr *wr, struct ibd_qp *qp,
					      u32 seq, u32 kind, u8 opcode, u8 flags)
{
	struct ibd_sender *sender = &qp->sender;

	if (flags & IB_SEND_SIGNALED || ++sender->unsignalled >= sender->depth / 2) {
		flags |= IB_SEND_SIGNALED;
		sender->unsignalled = 0;
	}
	sender->posted++;
	wr->wr_id = ibd_wr_id(&qp->send_cq, kind, seq) |
		    (u64)sender->posted << IBD_WR_COUNT_SHIFT;
	wr->opcode = opcode;
	wr->send_flags = flags;
}

static __always_inline void ibd_send_wr_fill(struct ib_rdma_wr *wr, struct ibd_qp *qp,
					     struct ibd_slot *slot, u32 seq)
{
	ibd_send_wr_start(&wr->wr, qp, seq, IBD_WR_SEND, slot->opcode, slot->send_flags);
	wr->wr.sg_list = slot->sge;
	wr->wr.num_sge = slot->count;
	wr->wr.ex.invalidate_rkey = slot->word;
	wr->remote_addr = slot->remote_addr;
	wr->rkey = slot->rkey;
}

static __always_inline void ibd_recv_wr_fill(struct ib_recv_wr *wr, struct ibd_qp *qp,
					     struct ibd_slot *slot, u32 seq)
{
	wr->wr_id = ibd_wr_id(&qp->recv_cq, IBD_WR_RECV, seq);
	wr->sg_list = slot->sge;
	wr->num_sge = slot->count;
}

/*
 * ibd_send_run(), when @slot has just become number @seq. It has no SPLIT or ATOMIC, and needs
 * no wait for its fence. The short way gives its @opcode as a constant, which also says that it
 * has one segment and no SYNC. Others give IBD_ANY_OPCODE.
 */
static __always_inline void ibd_send_run_newest(struct ibd_queues *queues, struct ibd_qp *qp,
						struct ibd_slot *slot, u32 seq, u8 opcode)
{
	struct ibd_queue *queue = &queues->send;
	struct ibd_lone_wrs *lone = &qp->lone;
	int err;

	if (unlikely(queue->sent != seq || !queue->hw || qp->sender.internal_wrs ||
		     ibd_sender_is_full(&qp->sender)))
		return ibd_send_run(queues);

	queue->sent = seq + 1;
	if (opcode == IBD_ANY_OPCODE) {
		if (slot->flags & IBD_SLOT_SYNC)
			ibd_slot_sync(slot, false);
		ibd_send_wr_fill(&lone->rdma, qp, slot, seq);
	} else {
		ibd_send_wr_start(&lone->rdma.wr, qp, seq, IBD_WR_SEND, opcode, slot->send_flags);
		lone->rdma.wr.sg_list = slot->sge;
		lone->rdma.wr.num_sge = 1;
		if (opcode != IB_WR_SEND) {
			lone->rdma.remote_addr = slot->remote_addr;
			lone->rdma.rkey = slot->rkey;
		}
	}
	err = queue->hw->device->ops.post_send(queue->hw, &lone->rdma.wr, &lone->bad_send);
	if (unlikely(err))
		ibd_send_failed(queues, queues->qp->lone.rdma.wr.wr_id, err);
}

/* The same for ibd_recv_run(). The queue has its QP. */
static __always_inline void ibd_recv_run_newest(struct ibd_queues *queues, struct ibd_slot *slot,
						u32 seq)
{
	struct ibd_queue *queue = &queues->recv;
	struct ibd_qp *qp = queues->qp;
	int err;

	if (unlikely(queue->sent != seq || slot->flags & IBD_SLOT_SYNC))
		return ibd_recv_run(queues);

	ibd_recv_wr_fill(&qp->lone.recv, qp, slot, seq);
	err = queue->hw->device->ops.post_recv(queue->hw, &qp->lone.recv, &qp->lone.bad_recv);
	if (unlikely(err))
		ibd_recv_failed(queues, queues->qp->lone.recv.wr_id, err);
	else
		queue->sent++;
}

#endif /* IBD_QUEUE_ISSUE_H */
