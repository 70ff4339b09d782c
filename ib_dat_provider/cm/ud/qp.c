// SPDX-License-Identifier: GPL-2.0-only
/*
 * The QP of a manager. It promises no more than the network does: a message for which there
 * is no room is dropped, and its sender's timer repeats it.
 *
 * One bad message can stop a datagram QP. On rxe, a send without a route does, and on many
 * adapters a datagram that is too long. The QP is then restarted under the same number, so
 * that peers notice only a loss.
 */
#include <linux/sched/mm.h>

#include "cm/ud/qp.h"

#define IBD_CM_RECEIVES		1024
#define IBD_CM_SENDS		512
#define IBD_CM_BUFFER_SIZE	(IBD_GRH_SIZE + UCM_MAX_MESSAGE)
#define IBD_CM_DRAIN_LIMIT	HZ
#define IBD_CM_RESTART_PAUSE	(HZ / 10)

struct ibd_cm_wr {
	struct ib_cqe cqe;
	struct list_head link;	/* in idle_sends */
	void *cookie;
	bool posted;
};

static void ibd_cm_qp_stopped(struct ibd_cm_qp *qp)
{
	lockdep_assert_held(&qp->lock);

	if (qp->running)
		queue_delayed_work(qp->port->connect_wq, &qp->restart, 0);
	qp->running = false;
}

static void ibd_cm_post_recv(struct ibd_cm_qp *qp, struct ibd_cm_wr *wr)
{
	struct ib_sge sge = { .length = IBD_CM_BUFFER_SIZE, .lkey = qp->pd->local_dma_lkey };
	struct ib_recv_wr recv = { .wr_cqe = &wr->cqe, .sg_list = &sge, .num_sge = 1 };

	lockdep_assert_held(&qp->lock);

	if (!qp->running || wr->posted)
		return;
	sge.addr = ibd_buffer_for_device(&qp->buffers, wr - qp->wrs);
	wr->posted = !ib_post_recv(qp->hw, &recv, NULL);
	qp->posted_receives += wr->posted;
	if (!wr->posted)
		ibd_cm_qp_stopped(qp);
}

/* The buffer is posted again before the message is acted on, since that may sleep. */
static void ibd_cm_receive_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ibd_cm_wr *wr = container_of(wc->wr_cqe, struct ibd_cm_wr, cqe);
	struct ibd_cm_qp *qp = cq->cq_context;
	struct ucm_message message;
	bool sound = false;
	struct ibd_av from;

	spin_lock(&qp->lock);
	if (wc->status != IB_WC_SUCCESS) {
		ibd_cm_qp_stopped(qp);
	} else if (wr->posted && !qp->closing && wc->byte_len >= IBD_GRH_SIZE) {
		void *buffer = ibd_buffer_for_cpu(&qp->buffers, wr - qp->wrs);

		ibd_av_of_datagram(&from, ibd_is_roce(qp->port), wc, buffer);
		sound = ucm_decode(&message, buffer + IBD_GRH_SIZE, wc->byte_len - IBD_GRH_SIZE) &&
			message.from.manager_qpn == from.qpn &&
			message.to.manager_qpn == qp->hw->qp_num;
	}
	qp->posted_receives -= wr->posted;
	wr->posted = false;
	ibd_cm_post_recv(qp, wr);
	if (!qp->running && !qp->posted_receives)
		wake_up(&qp->wait);
	spin_unlock(&qp->lock);

	if (sound) {
		unsigned int noio = memalloc_noio_save();

		qp->received(qp, &from, &message);
		memalloc_noio_restore(noio);
	}
}

static void ibd_cm_end_send(struct ibd_cm_qp *qp, struct ibd_cm_wr *wr, bool failed)
{
	void *cookie = NULL;

	spin_lock(&qp->lock);
	if (failed)
		ibd_cm_qp_stopped(qp);
	if (wr->posted) {
		wr->posted = false;
		cookie = wr->cookie;
		list_add(&wr->link, &qp->idle_sends);
		if (!--qp->posted_sends && !qp->running)
			wake_up(&qp->wait);
	}
	spin_unlock(&qp->lock);
	if (cookie)
		qp->sent(cookie);
}

static void ibd_cm_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	ibd_cm_end_send(cq->cq_context, container_of(wc->wr_cqe, struct ibd_cm_wr, cqe),
			wc->status != IB_WC_SUCCESS);
}

static bool ibd_cm_post_send(struct ibd_cm_qp *qp, struct ibd_cm_wr *wr, struct ib_ah *ah, u32 qpn,
			     const struct ucm_message *message)
{
	struct ib_sge sge = { .lkey = qp->pd->local_dma_lkey };
	struct ib_ud_wr send = {
		.wr.wr_cqe = &wr->cqe,
		.wr.sg_list = &sge,
		.wr.num_sge = 1,
		.wr.opcode = IB_WR_SEND,
		.wr.send_flags = IB_SEND_SIGNALED | IB_SEND_SOLICITED,
		.ah = ah,
		.remote_qpn = qpn,
		.remote_qkey = IBD_QKEY,
	};

	sge.length = ucm_encode(message, ibd_buffer_for_cpu(&qp->buffers, wr - qp->wrs));
	sge.addr = ibd_buffer_for_device(&qp->buffers, wr - qp->wrs);
	return !ib_post_send(qp->hw, &send.wr, NULL);
}

/* The owner hears of @cookie once the adapter is done with @ah, whether or not this sends. */
void ibd_cm_qp_send(struct ibd_cm_qp *qp, struct ib_ah *ah, u32 qpn,
		    const struct ucm_message *message, void *cookie)
{
	struct ibd_cm_wr *wr;
	bool posted;

	spin_lock(&qp->lock);
	wr = list_first_entry_or_null(&qp->idle_sends, struct ibd_cm_wr, link);
	posted = qp->running && wr && ibd_cm_post_send(qp, wr, ah, qpn, message);
	if (posted) {
		list_del(&wr->link);
		wr->cookie = cookie;
		wr->posted = true;
		qp->posted_sends++;
	}
	spin_unlock(&qp->lock);
	if (!posted)
		qp->sent(cookie);
}

/* Puts a QP that is not running in error, and gives its flushes a bounded time. */
static void ibd_cm_qp_drain(struct ibd_cm_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	if (!ib_modify_qp(qp->hw, &attr, IB_QP_STATE))
		wait_event_timeout(qp->wait,
				   !READ_ONCE(qp->posted_sends) && !READ_ONCE(qp->posted_receives),
				   IBD_CM_DRAIN_LIMIT);
}

/* The adapter has dropped the work requests that it did not flush. */
static void ibd_cm_qp_forget(struct ibd_cm_qp *qp)
{
	for (u32 i = 0; i < qp->num_sends; i++)
		ibd_cm_end_send(qp, &qp->wrs[qp->num_receives + i], false);
	spin_lock(&qp->lock);
	for (u32 i = 0; i < qp->num_receives; i++)
		qp->wrs[i].posted = false;
	qp->posted_receives = 0;
	spin_unlock(&qp->lock);
}

static int ibd_cm_qp_start(struct ibd_cm_qp *qp)
{
	int err = ibd_ud_qp_start(qp->port, qp->hw);

	if (err)
		return err;
	spin_lock(&qp->lock);
	qp->running = !qp->closing;
	for (u32 i = 0; i < qp->num_receives; i++)
		ibd_cm_post_recv(qp, &qp->wrs[i]);
	spin_unlock(&qp->lock);
	return 0;
}

static void ibd_cm_qp_restart(struct work_struct *work)
{
	struct ibd_cm_qp *qp = container_of(work, struct ibd_cm_qp, restart.work);
	unsigned int noio = memalloc_noio_save();
	int err;

	ibd_cm_qp_drain(qp);
	err = ibd_ud_qp_reset(qp->hw);
	if (!err) {
		/* A completion from before the reset must not meet its buffer's next use. */
		flush_work(&qp->cq->work);
		ibd_cm_qp_forget(qp);
		err = ibd_cm_qp_start(qp);
	}
	ibd_dbg("restarting the UD manager's QP %u: error %d", qp->hw->qp_num, err);
	if (err)
		queue_delayed_work(qp->port->connect_wq, &qp->restart, IBD_CM_RESTART_PAUSE);
	memalloc_noio_restore(noio);
}

/* A QP that fails flushes its receives, so its events tell us nothing new. */
static void ibd_cm_qp_event(struct ib_event *event, void *context)
{
}

static int ibd_cm_qp_create(struct ibd_cm_qp *qp)
{
	struct ib_device *device = qp->port->device;
	struct ib_qp_init_attr attr = {
		.event_handler = ibd_cm_qp_event,
		.cap = { qp->num_sends, qp->num_receives, 1, 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_UD,
		.port_num = qp->port->num,
	};

	qp->pd = ib_alloc_pd(device, 0);
	if (IS_ERR(qp->pd))
		return PTR_ERR(qp->pd);
	qp->cq = ib_alloc_cq_any(device, qp, qp->num_sends + qp->num_receives,
				 IB_POLL_UNBOUND_WORKQUEUE);
	if (IS_ERR(qp->cq))
		return PTR_ERR(qp->cq);
	attr.send_cq = qp->cq;
	attr.recv_cq = qp->cq;
	qp->hw = ib_create_qp(qp->pd, &attr);
	return PTR_ERR_OR_ZERO(qp->hw);
}

/* Even if this fails, ibd_cm_qp_close() must follow. */
int ibd_cm_qp_open(struct ibd_cm_qp *qp)
{
	u32 count;

	spin_lock_init(&qp->lock);
	INIT_LIST_HEAD(&qp->idle_sends);
	INIT_DELAYED_WORK(&qp->restart, ibd_cm_qp_restart);
	init_waitqueue_head(&qp->wait);
	qp->num_receives = min(IBD_CM_RECEIVES, qp->port->limits.qp_depth);
	qp->num_sends = min(IBD_CM_SENDS, qp->port->limits.qp_depth);
	count = qp->num_receives + qp->num_sends;

	qp->wrs = kvcalloc(count, sizeof(*qp->wrs), GFP_KERNEL);
	if (!qp->wrs ||
	    !ibd_buffers_alloc(&qp->buffers, qp->port->device, count, IBD_CM_BUFFER_SIZE))
		return -ENOMEM;
	for (u32 i = 0; i < count; i++) {
		qp->wrs[i].cqe.done = i < qp->num_receives ? ibd_cm_receive_done : ibd_cm_send_done;
		if (i >= qp->num_receives)
			list_add_tail(&qp->wrs[i].link, &qp->idle_sends);
	}
	return ibd_cm_qp_create(qp) ?: ibd_cm_qp_start(qp);
}

/* Afterwards the owner has heard of every send, and hears nothing more. Its PD is left. */
void ibd_cm_qp_close(struct ibd_cm_qp *qp)
{
	spin_lock(&qp->lock);
	qp->closing = true;
	qp->running = false;
	spin_unlock(&qp->lock);
	cancel_delayed_work_sync(&qp->restart);

	if (!IS_ERR_OR_NULL(qp->hw)) {
		/* The last messages are worth a moment, since nothing will repeat them. */
		wait_event_timeout(qp->wait, !READ_ONCE(qp->posted_sends), IBD_CM_RESTART_PAUSE);
		ibd_cm_qp_drain(qp);
		ib_destroy_qp(qp->hw);
	}
	if (!IS_ERR_OR_NULL(qp->cq)) {
		ib_free_cq(qp->cq);
		ibd_cm_qp_forget(qp);
	}
	ibd_buffers_free(&qp->buffers);
	kvfree(qp->wrs);
}
