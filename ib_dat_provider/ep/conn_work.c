// SPDX-License-Identifier: GPL-2.0-only
/*
 * A conn has one work item, which looks at all that is due whenever the timer, the QP or a
 * call kicks it: deadlines, the keepalive, requests that had to wait, and the end of a
 * graceful disconnect. Once the conn has a reason to end, the same item tears it down.
 *
 * A second item releases it afterwards, on a queue where it may block.
 */
#include <linux/sched/mm.h>

#include "ep/conn_work.h"
#include "ep/keepalive.h"
#include "ep/state.h"
#include "ep/teardown.h"
#include "queue/issue.h"

/* Returns false, and asks for a kick, unless all requests are done. */
static bool ibd_conn_is_drained(struct ibd_conn *conn)
{
	struct ibd_queue *queue = &conn->ep->queues.send;
	bool drained;

	ibd_evd_lock(queue->evd);
	drained = queue->done == queue->tail && !ibd_keepalive_is_unanswered(conn);
	if (!drained) {
		conn->qp.send_cq.watched = true;
		ibd_poller_take_over(queue->evd);
	}
	ibd_evd_unlock(queue->evd);
	return drained;
}

/*
 * A passive side that misses its first message, and has never sent, may have acknowledged
 * data that it has yet to read, and would lose that in a close. Only a read tells.
 */
static bool ibd_conn_needs_last_read(struct ibd_conn *conn)
{
	struct ibd_qp *qp = &conn->qp;

	return ibd_has_quirk(qp, MISSES_FIRST_MESSAGE) && !conn->passive &&
	       !qp->sender.keepalive_reads && qp->may_read && qp->queues->send.tail &&
	       !ibd_tcp_peek_peer_has_sent(&qp->peek);
}

/* May a graceful disconnect go ahead? */
static bool ibd_conn_may_disconnect(struct ibd_conn *conn)
{
	bool drained = ibd_conn_is_drained(conn);

	if (!ibd_keepalive_by_tcp(conn))
		return drained;
	if (drained && !ibd_conn_needs_last_read(conn))
		return true;
	/* An empty read is unsafe while the peer sends. Two wake-ups show that it does not. */
	if (drained && (conn->rx_wakeups >= 2 || !conn->rx_wakeup_at)) {
		conn->qp.sender.keepalive_reads = true;
		ibd_send_internal(conn->qp.queues, IBD_INTERNAL_KEEPALIVE);
	}
	/* Nothing announces an acknowledgement, so look again soon. */
	ibd_conn_kick_at(conn, ibd_in(1));
	return false;
}

/*
 * A failure of the QP counts only here. Before ESTABLISHED, a flush can precede the event
 * that says whether the peer rejected, or accepted and then closed.
 */
static void ibd_conn_tick_established(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	if (test_bit(IBD_QP_FAILED, &conn->qp.notes))
		return ibd_conn_end(conn, IBD_END_FAULT);
	if (test_bit(IBD_QP_PEER_CLOSED, &conn->qp.notes))
		return ibd_conn_end(conn, IBD_END_PEER);

	ibd_conn_first_messages(conn);
	ibd_keepalive_tick(conn);
	ibd_send_run(&ep->queues);
	if (ep->state == DAT_EP_STATE_DISCONNECT_PENDING &&
	    (ibd_is_due(conn->deadline) || ibd_conn_may_disconnect(conn)))
		ibd_conn_end(conn, IBD_END_LOCAL);
}

static void ibd_conn_tick(struct ibd_conn *conn)
{
	ibd_ep_assert_locked(conn->ep);

	conn->doorbell_due = false;
	ibd_recv_run(&conn->ep->queues);

	if (conn->state == IBD_CONN_ESTABLISHED)
		ibd_conn_tick_established(conn);
	else if (ibd_is_due(conn->deadline))
		ibd_conn_end(conn, conn->state == IBD_CONN_HANDSHAKE ? IBD_END_TIMEOUT :
								       IBD_END_UNREACHABLE);
	ibd_conn_kick_at(conn, conn->deadline);
}

static void ibd_conn_work(struct work_struct *work)
{
	struct ibd_conn *conn = container_of(work, struct ibd_conn, work);
	/* This pairs with ibd_conn_set_state(). In these two states there is no EP. */
	u8 state = smp_load_acquire(&conn->state);
	unsigned int noio;
	bool ending;

	if (state == IBD_CONN_NEW || state == IBD_CONN_CLOSED)
		return;
	noio = memalloc_noio_save();
	if (ibd_has_quirk(&conn->qp, MISSES_FIRST_MESSAGE) && READ_ONCE(conn->send_hold_until))
		ibd_tcp_peek_wake_reader(&conn->qp.peek);

	if (state == IBD_CONN_ESTABLISHED && test_bit(IBD_QP_STOPPED, &conn->qp.notes) &&
	    !READ_ONCE(conn->reason) && !ibd_qp_restart(&conn->qp))
		ibd_conn_fail(conn, IBD_END_FAULT, DAT_END_QP_FAILED, "cannot restart the QP");

	ibd_ep_lock(conn->ep);
	if (!conn->reason)
		ibd_conn_tick(conn);
	ending = conn->reason;
	state = conn->state;
	ibd_ep_unlock(conn->ep);

	if (ending)
		ibd_conn_tear_down(conn);
	else if (state == IBD_CONN_HANDSHAKE && test_bit(IBD_QP_COMM_EST, &conn->qp.notes))
		ibd_conn_kick_at(conn, conn->cm->comm_est(conn));
	memalloc_noio_restore(noio);
}

static void ibd_conn_timer(struct timer_list *timer)
{
	ibd_conn_kick(container_of(timer, struct ibd_conn, timer));
}

/* This touches neither the EP nor the IA, which may both have gone. */
static void ibd_conn_release_work(struct work_struct *work)
{
	struct ibd_conn *conn = container_of(work, struct ibd_conn, release);
	unsigned int noio = memalloc_noio_save();

	conn->cm->release(conn);
	ibd_qp_release(&conn->qp);
	timer_delete_sync(&conn->timer);
	cancel_work_sync(&conn->work);
	conn->cm->free(conn);
	memalloc_noio_restore(noio);
}

/* A manager calls this on a zeroed conn. From then on only ibd_conn_release() ends it. */
void ibd_conn_init(struct ibd_conn *conn, struct ibd_ia *ia, const struct ibd_cm_ops *cm)
{
	conn->ia = ia;
	conn->cm = cm;
	conn->qp.owner_wq = ia->port->conn_wq;
	conn->qp.owner_work = &conn->work;
	timer_setup(&conn->timer, ibd_conn_timer, 0);
	INIT_WORK(&conn->work, ibd_conn_work);
	INIT_WORK(&conn->release, ibd_conn_release_work);
}
