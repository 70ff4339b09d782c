/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of issue.c that is inlined into the posts: a simple slot with nothing
 * waiting before it becomes one work request, without a batch. Under ep->lock.
 *
 * It calls the driver as ib_post_send() does, whose dummy variable would cost
 * each post a stack protector.
 */
#ifndef IBD_ISSUE_H
#define IBD_ISSUE_H

#include "conn.h"

/* The most work requests of one step: register, read, invalidate. */
#define IBD_STEP_WRS	3

void ibd_recv_failed(struct ibd_ep *ep, u64 ticket, int err);
void ibd_send_failed(struct ibd_ep *ep, u64 ticket, int err);

/* One place stays free, for the mark that a teardown posts. */
static __always_inline bool ibd_sender_is_full(struct ibd_sender *sender)
{
	return sender->posted - READ_ONCE(sender->completed) + IBD_STEP_WRS >= sender->depth;
}

/* Half a queue of work requests is signalled, whatever their @flags. */
static __always_inline void ibd_send_wr_start(struct ib_send_wr *wr, struct ibd_conn *conn,
					      u32 seq, u32 kind, u8 opcode, u8 flags)
{
	struct ibd_sender *sender = &conn->sender;

	if (flags & IB_SEND_SIGNALED || ++sender->unsignalled >= sender->depth / 2) {
		flags |= IB_SEND_SIGNALED;
		sender->unsignalled = 0;
	}
	sender->posted++;
	wr->wr_id = ibd_ticket(&conn->send_lane, kind, seq) |
		    (u64)sender->posted << IBD_WR_COUNT_SHIFT;
	wr->opcode = opcode;
	wr->send_flags = flags;
}

static __always_inline void ibd_send_wr_fill(struct ib_rdma_wr *wr, struct ibd_conn *conn,
					     struct ibd_slot *slot, u32 seq)
{
	ibd_send_wr_start(&wr->wr, conn, seq, IBD_WR_SEND, slot->opcode, slot->send_flags);
	wr->wr.sg_list = slot->sge;
	wr->wr.num_sge = slot->count;
	wr->wr.ex.invalidate_rkey = slot->word;
	wr->remote_addr = slot->remote_addr;
	wr->rkey = slot->rkey;
}

static __always_inline void ibd_recv_wr_fill(struct ib_recv_wr *wr, struct ibd_conn *conn,
					     struct ibd_slot *slot, u32 seq)
{
	wr->wr_id = ibd_ticket(&conn->recv_lane, IBD_WR_RECV, seq);
	wr->sg_list = slot->sge;
	wr->num_sge = slot->count;
}

/* ibd_send_run(), when @slot, with no SPLIT, SYNC or ATOMIC, has just become number @seq. */
static __always_inline void ibd_send_run_newest(struct ibd_ep *ep, struct ibd_conn *conn,
						struct ibd_slot *slot, u32 seq)
{
	struct ibd_queue *queue = &ep->send;
	struct ibd_lone_wrs *lone = &conn->lone;
	int err;

	if (unlikely(queue->sent != seq || !queue->qp || conn->sender.probes ||
		     ibd_sender_is_full(&conn->sender)))
		return ibd_send_run(ep);

	queue->sent = seq + 1;
	ibd_send_wr_fill(&lone->rdma, conn, slot, seq);
	err = queue->qp->device->ops.post_send(queue->qp, &lone->rdma.wr, &lone->bad_send);
	if (unlikely(err))
		ibd_send_failed(ep, ep->conn->lone.rdma.wr.wr_id, err);
}

/* The same for ibd_recv_run(). The queue has its QP. */
static __always_inline void ibd_recv_run_newest(struct ibd_ep *ep, struct ibd_slot *slot, u32 seq)
{
	struct ibd_queue *queue = &ep->recv;
	struct ibd_conn *conn = ep->conn;
	int err;

	if (unlikely(queue->sent != seq || slot->flags & IBD_SLOT_SYNC))
		return ibd_recv_run(ep);

	ibd_recv_wr_fill(&conn->lone.recv, conn, slot, seq);
	err = queue->qp->device->ops.post_recv(queue->qp, &conn->lone.recv, &conn->lone.bad_recv);
	if (unlikely(err))
		ibd_recv_failed(ep, ep->conn->lone.recv.wr_id, err);
	else
		queue->sent++;
}

#endif /* IBD_ISSUE_H */
