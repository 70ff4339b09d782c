// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating and ending a QP. It is ours rather than a connection manager's, so that it
 * exists before the address is resolved, and carries our name in "rdma resource". The
 * manager only moves it through its states until it is ready to send.
 *
 * ib_drain_qp() waits without limit, and siw loses flushes. So the end of a QP collects
 * what the adapter has to say for a bounded time, and the rest is flushed in software.
 */
#include <linux/delay.h>

#include "queue/issue.h"
#include "queue/poll.h"
#include "queue/read_mr.h"
#include "queue/srq.h"
#include "queue/ud.h"

#define IBD_MAX_INLINE	64
/* Beside one for each slot, these are for binds and internal work requests. */
#define IBD_SPARE_WRS	8
#define IBD_DRAIN_LIMIT	msecs_to_jiffies(100)
/* For an adapter on which a completion that comes later than this is read from freed memory. */
#define IBD_LONG_DRAIN_LIMIT	HZ
/* A send queue that is no deeper than this is never refused for its size. */
#define IBD_MODEST_DEPTH	1024

/*
 * Is the error that siw is reporting only the peer's orderly close? A real fault makes the peer
 * close too, but siw then releases the socket before it reports. After an orderly close the
 * release waits for a lock that the reporting thread holds.
 */
static bool ibd_qp_error_is_close(const struct ibd_qp *qp)
{
	return ibd_has_quirk(qp, CLOSE_FAILS_SEND) && ibd_tcp_peek_peer_has_closed(&qp->peek) &&
	       !ibd_tcp_peek_driver_has_closed(&qp->peek);
}

/* This runs in a hard interrupt or under the driver's locks, and even after a detach. */
static void ibd_qp_event(struct ib_event *event, void *context)
{
	struct ibd_qp *qp = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		ibd_qp_notify(qp, IBD_QP_COMM_EST);
		break;
	case IB_EVENT_QP_LAST_WQE_REACHED:
		set_bit(IBD_QP_LAST_WQE, &qp->notes);
		break;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
		if (ibd_qp_error_is_close(qp)) {
			ibd_qp_notify(qp, IBD_QP_PEER_CLOSED);
			break;
		}
		fallthrough;
	case IB_EVENT_QP_ACCESS_ERR:
		cmpxchg(&qp->error_event, 0, event->event);
		ibd_qp_notify(qp, IBD_QP_FAILED);
		break;
	default:
		break;
	}
}

static void ibd_ud_qp_event(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR)
		ibd_qp_notify(context, IBD_QP_STOPPED);
}

/* A QP that is always drained has room for that work request. */
static u32 ibd_qp_recv_depth(const struct ibd_qp *qp)
{
	return max(qp->queues->recv.depth + !!ibd_has_quirk(qp, LOOPBACK_USES_FREED_QP), 1U);
}

static u32 ibd_qp_create_hw(struct ibd_qp *qp)
{
	struct ibd_queues *queues = qp->queues;
	struct ib_qp_cap cap = {
		.max_send_wr = qp->sender.depth,
		.max_send_sge = queues->send.ring.max_sge,
		.max_recv_wr = qp->srq ? 0 : ibd_qp_recv_depth(qp),
		.max_recv_sge = qp->srq ? 0 : queues->recv.ring.max_sge,
	};
	struct ib_qp_init_attr attr = {
		.event_handler = ibd_qp_event,
		.qp_context = qp,
		.send_cq = qp->send_cq.reservation->cq->hw,
		.recv_cq = qp->recv_cq.reservation->cq->hw,
		.srq = qp->srq ? qp->srq->hw->srq : NULL,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = queues->ia->port->num,
	};
	struct ib_qp *hw;

	if (queues->ud) {
		attr.event_handler = ibd_ud_qp_event;
		attr.qp_type = IB_QPT_UD;
		cap.max_recv_sge += IBD_UD_OWN_SEGMENTS;
	}

	/*
	 * No attribute says how much an adapter can send inline, or how deep a queue of large
	 * entries may be. So we ask and see. What a shallower one cannot hold waits in our ring.
	 */
	cap.max_inline_data = IBD_MAX_INLINE;
	for (;;) {
		attr.cap = cap;
		hw = ib_create_qp(qp->pz->pd->hw, &attr);
		if (hw == ERR_PTR(-EINVAL) && cap.max_inline_data)
			cap.max_inline_data = 0;
		else if (hw == ERR_PTR(-ENOMEM) && cap.max_send_wr > IBD_MODEST_DEPTH &&
			 !queues->ud)
			cap.max_send_wr /= 2;
		else
			break;
	}
	if (IS_ERR(hw)) {
		ibd_dbg("EP %#lx: cannot create a QP: %pe", ibd_queue_id(&queues->send), hw);
		return DAT_OUT_OF(TEP);
	}
	qp->hw = hw;
	qp->sender.depth = cap.max_send_wr;
	qp->sender.max_inline = min_t(u32, attr.cap.max_inline_data, IBD_MAX_INLINE);
	return DAT_SUCCESS;
}

/* The verbs are slow, so this drops ia->mutex. */
static u32 ibd_qp_create_verbs(struct ibd_qp *qp, int read_mrs)
{
	struct ibd_ia *ia = qp->queues->ia;
	u32 ret;

	ibd_wait_begin(ia);
	ret = ibd_read_mrs_create(qp, read_mrs) ?: ibd_qp_create_hw(qp);
	if (!ret && qp->srq)
		ibd_srq_attach(qp->srq, qp);
	ibd_wait_end(ia);
	return ret;
}

static u32 ibd_qp_use_cq(struct ibd_qp *qp, struct ibd_cq_user *user, struct ibd_queue *queue,
			 int entries, struct ibd_srq *srq)
{
	u32 ret;

	user->qp = qp;
	ret = ibd_cq_user_open(user, queue->evd, entries, srq);
	user->wr_id = user->index << IBD_WR_INDEX_SHIFT | IBD_WR_OF_QP;
	return ret;
}

/*
 * Makes a QP for @queues that may have @reads under way. After a failure it can be tried again.
 * This drops ia->mutex, so the caller has claimed the EP.
 */
u32 ibd_qp_create(struct ibd_qp *qp, struct ibd_queues *queues, struct ibd_pz *pz,
		  struct ibd_srq *srq, int reads)
{
	struct ibd_ia *ia = queues->ia;
	int read_mrs = ia->read_mrs ? min(reads, IBD_MAX_READ_MRS) : 0;
	int depth = min_t(int, queues->send.depth + IBD_SPARE_WRS + 2 * read_mrs,
			  ia->limits.qp_depth);
	u32 ret;

	lockdep_assert_held(&ia->mutex);

	qp->queues = queues;
	qp->quirks = ia->quirks;
	qp->pz = pz;
	qp->srq = srq;
	qp->sender.depth = depth;

	/* While the mutex is dropped, the SRQ must keep the queue that the CQ has room for. */
	if (srq)
		srq->qps_due++;
	/* On siw a read leaves the send queue before it completes, so the CQ needs more room. */
	ret = ibd_qp_use_cq(qp, &qp->send_cq, &queues->send,
			    min(depth + reads + 1, ia->limits.cq_depth), NULL) ?:
	      ibd_qp_use_cq(qp, &qp->recv_cq, &queues->recv,
			    srq ? srq->hw_depth : ibd_qp_recv_depth(qp), srq) ?:
	      ibd_qp_create_verbs(qp, read_mrs);
	if (srq)
		srq->qps_due--;
	ret = ibd_check_usable(ia, &ia->obj) ?: ret;
	if (ret)
		ibd_qp_destroy(qp);
	return ret;
}

/* The QP has no work, and all its completions have been polled. */
static void ibd_ud_forget_work(struct ibd_ud *ud)
{
	ud->given = READ_ONCE(ud->sends_back) + READ_ONCE(ud->receives_back);
}

/* Makes it the QP of its queues. It has had no work yet, so no completion races with this. */
void ibd_qp_attach(struct ibd_qp *qp)
{
	struct ibd_queues *queues = qp->queues;

	lockdep_assert_held(&queues->lock);

	qp->send_cq.queue = &queues->send;
	qp->recv_cq.queue = &queues->recv;
	queues->qp = qp;
	if (queues->ud)
		ibd_ud_forget_work(queues->ud);
	WRITE_ONCE(queues->first_error, NULL);
	WRITE_ONCE(queues->first_reason, DAT_END_NONE);
}

/* Puts the QP in error, which stops its DMA. Returns false if it may still be running. */
bool ibd_qp_stop(struct ibd_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return !ib_modify_qp(qp->hw, &attr, IB_QP_STATE);
}

static void ibd_qp_poll(struct ibd_qp *qp)
{
	ibd_cq_user_poll(&qp->send_cq);
	ibd_cq_user_poll(&qp->recv_cq);
}

/* A full queue has room again once a flush has been polled. The QP is closed to posts. */
static bool ibd_qp_has_recv_room(const struct ibd_qp *qp)
{
	const struct ibd_queue *queue = &qp->queues->recv;

	return READ_ONCE(qp->recv_cq.failed) ||
	       (s32)(queue->sent - READ_ONCE(queue->seen)) < (s32)ibd_qp_recv_depth(qp);
}

static ibd_time_t ibd_qp_drain_deadline(const struct ibd_qp *qp)
{
	return ibd_in(ibd_has_quirk(qp, CQES_OUTLIVE_QP) ? IBD_LONG_DRAIN_LIMIT : IBD_DRAIN_LIMIT);
}

/* All work of a datagram QP is signalled, so counting tells when the last has come. */
static bool ibd_ud_qp_drain(struct ibd_qp *qp)
{
	ibd_time_t deadline = ibd_qp_drain_deadline(qp);
	struct ibd_ud *ud = qp->queues->ud;

	for (;;) {
		ibd_qp_poll(qp);
		if (READ_ONCE(ud->sends_back) + READ_ONCE(ud->receives_back) ==
		    READ_ONCE(ud->given))
			return true;
		if (ibd_is_due(deadline))
			return false;
		usleep_range(50, 500);
	}
}

static bool ibd_rc_qp_drain(struct ibd_qp *qp, bool both_queues, bool may_have_buffers)
{
	ibd_time_t deadline = ibd_qp_drain_deadline(qp);
	bool *sends_end = both_queues ? &qp->send_cq.drained : &qp->send_cq.failed;
	bool sends = ibd_send_drain_stopped(qp, both_queues);
	bool receives = both_queues && !qp->srq, posted = false;
	bool buffers = qp->srq && (may_have_buffers || ibd_has_quirk(qp, NO_LAST_WQE));
	ibd_time_t quiet = ibd_in(IBD_DRAIN_LIMIT);

	for (;;) {
		/* The buffers that it took are in the CQ before this is reported. */
		bool last_wqe = test_bit(IBD_QP_LAST_WQE, &qp->notes) ||
				(ibd_has_quirk(qp, NO_LAST_WQE) && ibd_is_due(quiet));

		if (receives && !posted && ibd_qp_has_recv_room(qp))
			posted = ibd_recv_drain_stopped(qp);
		ibd_qp_poll(qp);
		if ((!sends || READ_ONCE(*sends_end)) && (!buffers || last_wqe) &&
		    (!receives || READ_ONCE(qp->recv_cq.drained)))
			return true;
		if (ibd_is_due(deadline))
			return false;
		usleep_range(50, 500);
	}
}

/*
 * Collects the completions of a stopped QP, since some adapters drop them when it is
 * destroyed. The first flush on the send queue tells which unsignalled work had succeeded.
 * With @both_queues, it waits for the very last flush on each, work or no work.
 *
 * Returns false if they have not come in time.
 */
bool ibd_qp_drain(struct ibd_qp *qp, bool both_queues, bool may_have_buffers)
{
	return qp->queues->ud ? ibd_ud_qp_drain(qp) :
				ibd_rc_qp_drain(qp, both_queues, may_have_buffers);
}

/* What the adapter has not completed is given to it again. */
static void ibd_queue_reopen(struct ibd_qp *qp, struct ibd_queue *queue)
{
	ibd_evd_lock(queue->evd);
	queue->sent = queue->seen;
	ibd_evd_unlock(queue->evd);
	ibd_qp_open(qp, queue);
}

/*
 * Brings back a datagram QP that the adapter may have stopped, under the same number. Posts
 * wait in their rings meanwhile. Only the owner's work calls this, and then runs the queues.
 */
bool ibd_qp_restart(struct ibd_qp *qp)
{
	struct ibd_queues *queues = qp->queues;

	spin_lock_bh(&queues->lock);
	queues->send.hw = NULL;
	queues->recv.hw = NULL;
	spin_unlock_bh(&queues->lock);

	if (ibd_qp_stop(qp))
		ibd_ud_qp_drain(qp);
	if (ibd_ud_qp_reset(qp->hw))
		return false;
	ibd_qp_poll(qp);
	clear_bit(IBD_QP_STOPPED, &qp->notes);
	if (ibd_ud_qp_start(queues->ia->port, qp->hw))
		return false;

	spin_lock_bh(&queues->lock);
	ibd_ud_forget_work(queues->ud);
	ibd_ud_fail_culprit(queues);
	ibd_queue_reopen(qp, &queues->send);
	ibd_queue_reopen(qp, &queues->recv);
	spin_unlock_bh(&queues->lock);
	return true;
}

/* Takes the QP from all objects of the IA. The adapter's QP is destroyed unless @keep. */
static void ibd_qp_leave(struct ibd_qp *qp, bool keep)
{
	struct ibd_srq *srq = qp->hw ? qp->srq : NULL;

	/* A new QP may get this one's address, and must wait until its completions are polled. */
	if (srq)
		mutex_lock(&srq->mutex);
	if (qp->hw && !keep) {
		ib_destroy_qp(qp->hw);
		/* rxe and siw leave a destroyed QP's completions behind. */
		ibd_qp_poll(qp);
	}
	if (srq) {
		ibd_srq_detach(srq, qp);
		mutex_unlock(&srq->mutex);
	}
	if (!keep)
		qp->hw = NULL;
	ibd_read_mrs_destroy(&qp->sender);
	ibd_cq_user_close(&qp->send_cq);
	ibd_cq_user_close(&qp->recv_cq);
}

/* Afterwards the adapter touches no buffer of this QP. */
void ibd_qp_destroy(struct ibd_qp *qp)
{
	ibd_qp_leave(qp, false);
}

/*
 * For a QP whose destroy would wait for another host. It is stopped and drained, and was
 * never connected, so it is as harmless as a destroyed one. It keeps only the verbs objects
 * that it was made from, and so delays neither a free nor the IA's close.
 */
void ibd_qp_detach(struct ibd_qp *qp)
{
	qp->kept.pd = ibd_pd_get(qp->pz->pd);
	qp->kept.send_cq = qp->send_cq.reservation->cq;
	qp->kept.recv_cq = qp->recv_cq.reservation->cq;
	kref_get(&qp->kept.send_cq->kref);
	kref_get(&qp->kept.recv_cq->kref);
	if (qp->srq) {
		qp->kept.srq = qp->srq->hw;
		kref_get(&qp->kept.srq->kref);
	}
	ibd_qp_leave(qp, true);
}

/* The last step for every QP. Its IA may have been closed by now. */
void ibd_qp_release(struct ibd_qp *qp)
{
	if (qp->kept.pd) {
		ib_destroy_qp(qp->hw);
		if (qp->kept.srq)
			ibd_hw_srq_put(qp->kept.srq);
		ibd_cq_put(qp->kept.recv_cq);
		ibd_cq_put(qp->kept.send_cq);
		ibd_pd_put(qp->kept.pd);
	}
	ibd_tcp_peek_close(&qp->peek);
}
