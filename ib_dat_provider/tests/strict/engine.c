// SPDX-License-Identifier: GPL-2.0-only
/*
 * The engine carries out posted work from a timer interrupt, under strict_lock, so memory is
 * read and written after the post, as hardware does it. It also flushes QPs that have failed.
 */
#include <linux/hrtimer.h>

#include "strict.h"

#define STRICT_RETRY_NS (5 * NSEC_PER_MSEC)

/* All under strict_lock. */
static LIST_HEAD(strict_busy);	/* QPs with work to carry out or flush */
static struct hrtimer strict_engine;
static bool strict_engine_due;	/* for new work, rather than only for a retry */

static const u8 strict_wc_opcodes[] = {
	[IB_WR_SEND] = IB_WC_SEND,
	[IB_WR_SEND_WITH_IMM] = IB_WC_SEND,
	[IB_WR_SEND_WITH_INV] = IB_WC_SEND,
	[IB_WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_READ] = IB_WC_RDMA_READ,
	[IB_WR_RDMA_READ_WITH_INV] = IB_WC_RDMA_READ,
	[IB_WR_ATOMIC_CMP_AND_SWP] = IB_WC_COMP_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = IB_WC_FETCH_ADD,
	[IB_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
	[IB_WR_REG_MR] = IB_WC_REG_MR,
};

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

static void strict_complete(struct strict_qp *qp, const struct strict_wqe *wqe,
			    enum ib_wc_status status)
{
	strict_complete_send(qp, wqe->wr_id, wqe->opcode, wqe->flags, wqe->length, status);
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

static void strict_complete_delayed(struct strict_qp *qp)
{
	if (qp->delayed)
		strict_complete(qp, qp->delayed, IB_WC_SUCCESS);
	qp->delayed = NULL;
}

static int strict_execute(struct strict_qp *qp, struct strict_wqe *wqe)
{
	if (qp->ib.qp_type != IB_QPT_RC)
		return strict_ud_execute(qp, wqe);
	if (READ_ONCE(strict_controls.hold))
		return -EAGAIN;
	return strict_is(strict_dev_of(qp), STRICT_IWARP) ? strict_iwarp_execute(qp, wqe) :
							    strict_rc_execute(qp, wqe);
}

/* Returns false if it must run again later. */
static bool strict_run_send_queue(struct strict_qp *qp)
{
	u32 delay = qp->ib.qp_type == IB_QPT_RC ? READ_ONCE(strict_controls.send_delay_ms) : 0;

	if (qp->delayed && ktime_before(ktime_get(), qp->due))
		return false;
	strict_complete_delayed(qp);

	while (qp->state == IB_QPS_RTS && qp->sq.done != qp->sq.posted) {
		struct strict_wqe *wqe = strict_wqe_at(&qp->sq, qp->sq.done);
		int status = strict_execute(qp, wqe);

		if (status == -EAGAIN)
			return false;
		qp->sq.done++;
		if (delay && wqe->opcode == IB_WR_SEND && qp->state == IB_QPS_RTS) {
			qp->delayed = wqe;
			qp->due = ktime_add_ms(ktime_get(), delay);
			return false;
		}
		strict_complete(qp, wqe, status);
	}
	return true;
}

void strict_flush(struct strict_qp *qp)
{
	struct strict_cqe cqe;

	strict_complete_delayed(qp);
	while (qp->sq.done != qp->sq.posted)
		strict_complete(qp, strict_wqe_at(&qp->sq, qp->sq.done++), IB_WC_WR_FLUSH_ERR);
	if (qp->ib.srq) {
		if (!qp->last_wqe_told && !strict_has(strict_dev_of(qp), NO_LAST_WQE))
			strict_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
		qp->last_wqe_told = true;
		return;
	}
	while (strict_take_receive(qp, &cqe)) {
		cqe.status = IB_WC_WR_FLUSH_ERR;
		strict_cq_add(qp->ib.recv_cq, &cqe, false);
	}
}

/* Returns false if it must run again later. */
static bool strict_serve(struct strict_qp *qp)
{
	if (qp->state != IB_QPS_ERR)
		return strict_run_send_queue(qp);
	if (strict_has(strict_dev_of(qp), FLUSHES_LATE) && ktime_before(ktime_get(), qp->due))
		return false;
	strict_flush(qp);
	return true;
}

static enum hrtimer_restart strict_engine_run(struct hrtimer *timer)
{
	struct strict_qp *qp;
	unsigned long flags;
	LIST_HEAD(later);

	spin_lock_irqsave(&strict_lock, flags);
	/* What becomes busy from here on is served by this run. */
	strict_engine_due = true;
	while ((qp = list_first_entry_or_null(&strict_busy, struct strict_qp, busy))) {
		list_del_init(&qp->busy);
		if (!strict_serve(qp))
			list_move_tail(&qp->busy, &later);
	}
	strict_engine_due = false;
	if (!list_empty(&later)) {
		list_splice(&later, &strict_busy);
		hrtimer_start(timer, ns_to_ktime(STRICT_RETRY_NS), HRTIMER_MODE_REL);
	}
	spin_unlock_irqrestore(&strict_lock, flags);
	return HRTIMER_NORESTART;
}

/* Something has changed that a waiting request may need. */
void strict_engine_retry(void)
{
	u64 latency = (u64)READ_ONCE(strict_controls.latency_us) * NSEC_PER_USEC;

	lockdep_assert_held(&strict_lock);

	if (strict_engine_due || list_empty(&strict_busy))
		return;
	strict_engine_due = true;
	hrtimer_start(&strict_engine, ns_to_ktime(latency), HRTIMER_MODE_REL);
}

/* @qp has work to carry out or to flush. */
void strict_engine_kick(struct strict_qp *qp)
{
	if (list_empty(&qp->busy))
		list_add_tail(&qp->busy, &strict_busy);
	strict_engine_retry();
}

void strict_engine_init(void)
{
	hrtimer_setup(&strict_engine, strict_engine_run, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

void strict_engine_exit(void)
{
	hrtimer_cancel(&strict_engine);
}
