// SPDX-License-Identifier: GPL-2.0-only
/*
 * The engine carries out posted work from a timer interrupt, under the device
 * lock, so memory is read and written after the post, as hardware does it.
 *
 * iWARP has no acknowledgement above TCP. A SEND or WRITE that the peer
 * refuses still succeeds here, and then the connection is reset. There is no
 * retry for a missing receive either.
 */
#include "strict.h"

#define STRICT_HOLD_POLL_NS (5 * NSEC_PER_MSEC)

/* What became of one work request at each end. */
struct strict_outcome {
	enum ib_wc_status status;
	bool refused;			/* by the peer, which is told */
	enum ib_event_type peer_event;	/* this */
};

static const enum ib_wc_opcode strict_wc_opcodes[] = {
	[IB_WR_SEND] = IB_WC_SEND,
	[IB_WR_SEND_WITH_INV] = IB_WC_SEND,
	[IB_WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_READ] = IB_WC_RDMA_READ,
	[IB_WR_RDMA_READ_WITH_INV] = IB_WC_RDMA_READ,
	[IB_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
	[IB_WR_REG_MR] = IB_WC_REG_MR,
};

static struct strict_wqe *strict_take(struct strict_queue *queue)
{
	if (queue->done == queue->posted)
		return NULL;
	return &queue->ring[queue->done++ & queue->mask];
}

/* Takes the next receive of @qp, and starts its completion in @cqe. */
static struct strict_wqe *strict_take_receive(struct strict_qp *qp, struct strict_cqe *cqe)
{
	struct strict_srq *srq = qp->ib.srq ? to_strict(srq, qp->ib.srq) : NULL;
	struct strict_queue *rq = srq ? &srq->rq : &qp->rq;
	struct strict_wqe *wqe = strict_take(rq);

	if (!wqe)
		return NULL;
	if (srq && rq->posted - rq->done < srq->limit) {
		srq->limit = 0;
		irq_work_queue(&srq->irq);
	}
	*cqe = (struct strict_cqe) {
		.wr_id = wqe->wr_id, .qp = qp, .queue = rq, .slots = 1, .opcode = IB_WC_RECV,
	};
	return wqe;
}

static void strict_complete_send(struct strict_qp *qp, u64 wr_id, enum ib_wr_opcode opcode,
				 int flags, u32 length, enum ib_wc_status status)
{
	struct strict_cqe cqe;

	qp->unsignalled++;
	if (!status && !(flags & IB_SEND_SIGNALED) && !qp->signal_all)
		return;
	cqe = (struct strict_cqe) {
		.wr_id = wr_id,
		.qp = qp,
		.queue = &qp->sq,
		.slots = qp->unsignalled,
		.length = length,
		.status = status,
		.opcode = strict_wc_opcodes[opcode],
	};
	qp->unsignalled = 0;
	strict_cq_add(qp->ib.send_cq, &cqe, false);
}

/* Instant mode: the completions of a SEND, WRITE or READ, and nothing else. */
void strict_complete_at_once(struct strict_qp *qp, const struct ib_send_wr *wr)
{
	struct strict_cqe cqe;
	u32 length = 0;
	int i;

	for (i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (wr->opcode == IB_WR_SEND && strict_take_receive(qp->peer, &cqe)) {
		cqe.length = length;
		strict_cq_add(qp->peer->ib.recv_cq, &cqe, wr->send_flags & IB_SEND_SOLICITED);
	}
	qp->sq.room--;
	strict_complete_send(qp, wr->wr_id, wr->opcode, wr->send_flags, length, IB_WC_SUCCESS);
}

static bool strict_gather(struct strict_buffer *buf, struct strict_qp *qp,
			  const struct strict_wqe *wqe, int access)
{
	int i;

	for (i = 0; i < wqe->num_sge; i++)
		if (!strict_buffer_add(buf, qp, wqe->sge[i].lkey, wqe->sge[i].addr,
				       wqe->sge[i].length, access))
			return false;
	return true;
}

static struct strict_outcome strict_local(enum ib_wc_status status)
{
	return (struct strict_outcome) { .status = status };
}

static struct strict_outcome strict_refused(enum ib_wc_status status, enum ib_event_type event)
{
	return (struct strict_outcome) { .status = status, .refused = true, .peer_event = event };
}

static struct strict_outcome strict_send(struct strict_dev *dev, struct strict_qp *peer,
					 const struct strict_wqe *wqe, struct strict_buffer *from)
{
	bool invalidate = wqe->opcode == IB_WR_SEND_WITH_INV;
	struct strict_buffer to = {};
	struct strict_wqe *receive;
	struct strict_cqe cqe;

	receive = strict_take_receive(peer, &cqe);
	if (!receive)
		return strict_refused(IB_WC_SUCCESS, IB_EVENT_QP_FATAL);
	if (wqe->length > receive->length)
		cqe.status = IB_WC_LOC_LEN_ERR;
	else if (!strict_gather(&to, peer, receive, IB_ACCESS_LOCAL_WRITE) ||
		 !strict_buffer_copy(dev, &to, from, wqe->length))
		cqe.status = IB_WC_LOC_PROT_ERR;
	else if (invalidate && !strict_mr_invalidate(peer, wqe->key, true))
		cqe.status = IB_WC_LOC_ACCESS_ERR;
	cqe.length = wqe->length;
	cqe.invalidated = invalidate ? wqe->key : 0;
	strict_cq_add(peer->ib.recv_cq, &cqe, wqe->flags & IB_SEND_SOLICITED);
	if (cqe.status)
		return strict_refused(IB_WC_SUCCESS, IB_EVENT_QP_FATAL);
	return strict_local(IB_WC_SUCCESS);
}

static struct strict_outcome strict_send_or_write(struct strict_dev *dev, struct strict_qp *qp,
						  struct strict_wqe *wqe)
{
	struct strict_buffer from = {}, to = {};

	if (wqe->flags & IB_SEND_INLINE)
		from.data = wqe->data;
	else if (!strict_gather(&from, qp, wqe, 0))
		return strict_local(IB_WC_LOC_PROT_ERR);
	if (wqe->opcode != IB_WR_RDMA_WRITE)
		return strict_send(dev, qp->peer, wqe, &from);

	if (!strict_buffer_add(&to, qp->peer, wqe->key, wqe->addr, wqe->length,
			       IB_ACCESS_REMOTE_WRITE))
		return strict_refused(IB_WC_SUCCESS, IB_EVENT_QP_ACCESS_ERR);
	if (!strict_buffer_copy(dev, &to, &from, wqe->length))
		return strict_local(IB_WC_LOC_PROT_ERR);
	return strict_local(IB_WC_SUCCESS);
}

/* The response to a READ arrives as a tagged write, so the sink must allow those. */
static struct strict_outcome strict_read(struct strict_dev *dev, struct strict_qp *qp,
					 const struct strict_wqe *wqe)
{
	struct strict_buffer from = {}, to = {};

	if (!qp->ord) {
		strict_violation(dev, "READ with an initiator depth of zero");
		return strict_local(IB_WC_LOC_QP_OP_ERR);
	}
	if (!strict_gather(&to, qp, wqe, IB_ACCESS_LOCAL_WRITE))
		return strict_local(IB_WC_LOC_PROT_ERR);
	if (to.nr_segments && !(to.segment[0].mr->access & IB_ACCESS_REMOTE_WRITE)) {
		strict_violation(dev, "READ sink without remote write access");
		return strict_local(IB_WC_LOC_ACCESS_ERR);
	}
	if (!qp->peer->ird)
		return strict_refused(IB_WC_REM_INV_REQ_ERR, IB_EVENT_QP_REQ_ERR);
	if (!strict_buffer_add(&from, qp->peer, wqe->key, wqe->addr, wqe->length,
			       IB_ACCESS_REMOTE_READ))
		return strict_refused(IB_WC_REM_ACCESS_ERR, IB_EVENT_QP_ACCESS_ERR);
	if (!strict_buffer_copy(dev, &to, &from, wqe->length))
		return strict_local(IB_WC_LOC_PROT_ERR);
	if (wqe->opcode == IB_WR_RDMA_READ_WITH_INV &&
	    !(wqe->num_sge && strict_mr_invalidate(qp, wqe->sge[0].lkey, false)))
		return strict_local(IB_WC_LOC_PROT_ERR);
	return strict_local(IB_WC_SUCCESS);
}

static struct strict_outcome strict_execute(struct strict_dev *dev, struct strict_qp *qp,
					    struct strict_wqe *wqe)
{
	if (strict_verb_fails(dev, "work request"))
		return strict_local(IB_WC_GENERAL_ERR);

	switch (wqe->opcode) {
	case IB_WR_REG_MR:
		return strict_local(strict_mr_register(qp, wqe) ?
				    IB_WC_SUCCESS : IB_WC_MW_BIND_ERR);
	case IB_WR_LOCAL_INV:
		return strict_local(strict_mr_invalidate(qp, wqe->key, false) ?
				    IB_WC_SUCCESS : IB_WC_MW_BIND_ERR);
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		return strict_read(dev, qp, wqe);
	default:
		return strict_send_or_write(dev, qp, wqe);
	}
}

static void strict_complete_delayed(struct strict_qp *qp)
{
	struct strict_wqe *wqe = qp->delayed;

	if (wqe)
		strict_complete_send(qp, wqe->wr_id, wqe->opcode, wqe->flags, wqe->length,
				     IB_WC_SUCCESS);
	qp->delayed = NULL;
}

/* Returns false if it must run again later. */
static bool strict_run_send_queue(struct strict_dev *dev, struct strict_qp *qp)
{
	u32 delay = READ_ONCE(strict_controls.send_delay_ms);
	struct strict_wqe *wqe;

	if (qp->delayed && time_before(jiffies, qp->delay_ends))
		return false;
	strict_complete_delayed(qp);

	while (qp->peer && (wqe = strict_take(&qp->sq))) {
		struct strict_outcome outcome = strict_execute(dev, qp, wqe);

		if (delay && wqe->opcode == IB_WR_SEND && !outcome.status && !outcome.refused) {
			qp->delayed = wqe;
			qp->delay_ends = jiffies + msecs_to_jiffies(delay);
			return false;
		}
		strict_complete_send(qp, wqe->wr_id, wqe->opcode, wqe->flags, wqe->length,
				     outcome.status);
		if (outcome.status || outcome.refused) {
			strict_qp_event(qp, IB_EVENT_QP_FATAL);
			strict_qp_event(qp->peer,
					outcome.refused ? outcome.peer_event : IB_EVENT_QP_FATAL);
			strict_cm_close(qp, -ECONNRESET);
		}
	}
	return true;
}

static void strict_flush(struct strict_qp *qp)
{
	struct strict_wqe *wqe;
	struct strict_cqe cqe;

	strict_complete_delayed(qp);
	while ((wqe = strict_take(&qp->sq)))
		strict_complete_send(qp, wqe->wr_id, wqe->opcode, 0, 0, IB_WC_WR_FLUSH_ERR);
	if (qp->ib.srq) {
		if (!qp->last_wqe_told)
			strict_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
		qp->last_wqe_told = true;
		return;
	}
	while (strict_take_receive(qp, &cqe)) {
		cqe.status = IB_WC_WR_FLUSH_ERR;
		strict_cq_add(qp->ib.recv_cq, &cqe, false);
	}
}

static void strict_engine_start(struct strict_dev *dev, u64 delay_ns)
{
	if (dev->engine_due)
		return;
	dev->engine_due = true;
	hrtimer_start(&dev->engine, ns_to_ktime(delay_ns), HRTIMER_MODE_REL);
}

static enum hrtimer_restart strict_engine_run(struct hrtimer *timer)
{
	struct strict_dev *dev = container_of(timer, struct strict_dev, engine);
	struct strict_qp *qp;
	unsigned long flags;
	LIST_HEAD(held);

	spin_lock_irqsave(&dev->lock, flags);
	while ((qp = list_first_entry_or_null(&dev->busy, struct strict_qp, busy))) {
		list_del_init(&qp->busy);
		if (qp->state == STRICT_ERROR)
			strict_flush(qp);
		else if (READ_ONCE(strict_controls.hold) || !strict_run_send_queue(dev, qp))
			list_move_tail(&qp->busy, &held);
	}
	dev->engine_due = false;
	if (!list_empty(&held)) {
		list_splice(&held, &dev->busy);
		strict_engine_start(dev, STRICT_HOLD_POLL_NS);
	}
	spin_unlock_irqrestore(&dev->lock, flags);
	return HRTIMER_NORESTART;
}

/* @qp has work to carry out or to flush. */
void strict_engine_kick(struct strict_qp *qp)
{
	struct strict_dev *dev = to_strict(dev, qp->ib.device);

	lockdep_assert_held(&dev->lock);
	if (list_empty(&qp->busy))
		list_add_tail(&qp->busy, &dev->busy);
	strict_engine_start(dev, (u64)READ_ONCE(strict_controls.latency_us) * NSEC_PER_USEC);
}

void strict_engine_init(struct strict_dev *dev)
{
	INIT_LIST_HEAD(&dev->busy);
	hrtimer_setup(&dev->engine, strict_engine_run, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}
