// SPDX-License-Identifier: GPL-2.0-only
/*
 * The end of a conn, which is the same whatever its reason.
 *
 * The teardown stops the QP, collects what the adapter still has to say, and
 * flushes the rest in software, since siw loses flushes and ib_drain_qp() waits
 * without limit. It runs under memory reclaim too, and waits for no other host.
 *
 * What can block on others is left to the reaper: the id, and on iWARP a QP
 * whose connect has yet to be answered, which has never been able to do DMA.
 */
#include <linux/delay.h>
#include <linux/sched/mm.h>

#include "conn.h"

#define IBD_FLUSH_LIMIT	msecs_to_jiffies(100)
#define IBD_PARTING_LIMIT	msecs_to_jiffies(250)

/* Has the QP been able to get packets straight from another of the same rxe? */
static bool ibd_conn_is_rxe_loop(const struct ibd_conn *conn)
{
	return conn->ia->limits.rxe && ibd_addr_same(&conn->hello.local, &conn->hello.remote) &&
	       conn->phase >= (conn->passive ? IBD_HANDSHAKE : IBD_ESTABLISHED);
}

/* Returns false if the QP may still be running. */
static bool ibd_conn_stop_qp(struct ibd_conn *conn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	bool established = conn->phase == IBD_ESTABLISHED;
	int err;

	if (conn->phase == IBD_RESOLVING)
		return true;

	/* On iWARP this is the orderly close, and the error state the reset. */
	if (conn->ia->iwarp && READ_ONCE(conn->ep->state) == DAT_EP_STATE_DISCONNECT_PENDING)
		rdma_disconnect(conn->id);
	err = ib_modify_qp(conn->qp, &attr, IB_QP_STATE);
	if (!conn->ia->iwarp && established && !ibd_conn_is_rxe_loop(conn))
		rdma_disconnect(conn->id);
	return !err;
}

/* Some adapters drop a QP's completions when it is destroyed. */
static void ibd_conn_collect(struct ibd_conn *conn)
{
	unsigned long deadline = jiffies + IBD_FLUSH_LIMIT;
	bool buffers = conn->srq && !conn->ia->iwarp && conn->phase >= IBD_HANDSHAKE;
	bool loop = ibd_conn_is_rxe_loop(conn);
	bool marked = ibd_send_last_mark(conn, loop);
	bool receives = loop && !conn->srq;

	if (receives)
		ibd_recv_last_mark(conn);
	for (;;) {
		bool last_wqe = READ_ONCE(conn->last_wqe);

		ibd_lane_drain(&conn->send_lane);
		ibd_lane_drain(&conn->recv_lane);
		if ((!marked || READ_ONCE(conn->send_lane.failed)) && (!buffers || last_wqe) &&
		    (!receives || READ_ONCE(conn->recv_lane.flushed)))
			return;
		if (time_after(jiffies, deadline))
			return;
		usleep_range(50, 500);
	}
}

/*
 * rxe hands a packet to its QP and then wakes that, with no reference of its own.
 * In a loop the sender's worker does so, and may be preempted in between for as
 * long as it takes us to destroy the QP. A flush on each queue shows that a QP's
 * two workers are past that. So each end says goodbye only after those, and keeps
 * its QP until it hears the other's.
 */
static void ibd_conn_leave_loop(struct ibd_conn *conn)
{
	if (conn->phase == IBD_ESTABLISHED)
		rdma_disconnect(conn->id);
	wait_for_completion_timeout(&conn->peer_left, IBD_PARTING_LIMIT);
}

static void ibd_lane_detach(struct ibd_lane *lane)
{
	ibd_evd_lock(lane->evd);
	lane->queue = NULL;
	ibd_evd_unlock(lane->evd);
}

/* No slot finishes any more, and new binds leave their RMRs alone. */
static void ibd_revoke_unfinished_binds(struct ibd_ep *ep)
{
	struct ibd_queue *queue = &ep->send;
	u32 seq, tail;

	spin_lock_bh(&ep->lock);
	tail = queue->tail;
	spin_unlock_bh(&ep->lock);

	for (seq = queue->done; seq != tail; seq++)
		if (ibd_slot(queue, seq)->flags & IBD_SLOT_BIND)
			ibd_rmr_shut_down(ibd_slot(queue, seq)->bind.rmr);
}

static enum dat_event_number ibd_conn_outcome(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	if (conn->reason == IBD_END_LOCAL || ep->state == DAT_EP_STATE_DISCONNECT_PENDING)
		return DAT_CONNECTION_EVENT_DISCONNECTED;
	/* The peer's goodbye may have overtaken the error that caused it. */
	if (conn->phase == IBD_ESTABLISHED)
		return conn->reason == IBD_END_PEER && !READ_ONCE(ep->first_error) ?
		       DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN;
	if (conn->passive)
		return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;

	switch (conn->reason) {
	case IBD_END_REJECTED:
		return DAT_CONNECTION_EVENT_PEER_REJECTED;
	case IBD_END_TIMEOUT:
		return DAT_CONNECTION_EVENT_TIMED_OUT;
	case IBD_END_UNREACHABLE:
		return DAT_CONNECTION_EVENT_UNREACHABLE;
	default:
		return DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
	}
}

static void ibd_conn_log_break(struct ibd_conn *conn)
{
	struct ibd_ia *ia = conn->ia;
	bool allowed;

	/* Without the lock, the limit refuses the second of two that ask at once. */
	spin_lock_irq(&ia->lock);
	allowed = __ratelimit(&ia->log_limit);
	spin_unlock_irq(&ia->lock);
	if (allowed)
		pr_info("connection to %pISc broke: %s\n", &conn->hello.remote,
			READ_ONCE(conn->ep->first_error) ?: "the QP failed");
}

/* Under one hold of the lock, so that whoever sees a flush sees DISCONNECTED. */
static void ibd_conn_leave_ep(struct ibd_conn *conn)
{
	enum dat_event_number outcome;
	struct ibd_ep *ep = conn->ep;

	/* A failed completion says more than the QP's event, though it comes later. */
	if (conn->reason != IBD_END_LOCAL)
		ibd_ep_note_error(ep, READ_ONCE(conn->qp_error));

	spin_lock_bh(&ep->lock);
	outcome = ibd_conn_outcome(conn);
	/* Before the event, so that whoever sees that finds the reason in the log. */
	if (outcome == DAT_CONNECTION_EVENT_BROKEN)
		ibd_conn_log_break(conn);
	ibd_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
	ibd_queue_flush(&ep->send);
	ibd_queue_flush(&ep->recv);
	ibd_conn_announce(conn, &ep->ended, outcome);
	WRITE_ONCE(ep->short_of_sinks, false);
	WRITE_ONCE(ep->conn, NULL);
	spin_unlock_bh(&ep->lock);
	wake_up_all(&conn->ia->wait);
}

/* In the conn's work, once there is a reason. */
void ibd_conn_tear_down(struct ibd_conn *conn)
{
	bool answer_due, stopped;

	ibd_cm_stop_dial(conn);
	/* Waits for a step of the set-up that is under way. No other follows. */
	mutex_lock(&conn->mutex);
	answer_due = conn->answer_due;
	mutex_unlock(&conn->mutex);

	stopped = ibd_conn_stop_qp(conn);
	ibd_conn_collect(conn);
	if (ibd_conn_is_rxe_loop(conn))
		ibd_conn_leave_loop(conn);
	if (answer_due && stopped) {
		ibd_lane_detach(&conn->send_lane);
		ibd_lane_detach(&conn->recv_lane);
	} else {
		ibd_qp_destroy(conn);
	}
	ibd_revoke_unfinished_binds(conn->ep);
	ibd_conn_leave_ep(conn);
	ibd_conn_reap(conn);
}

void ibd_conn_reap_work(struct work_struct *work)
{
	struct ibd_conn *conn = container_of(work, struct ibd_conn, reap);
	unsigned int noio = memalloc_noio_save();
	struct ibd_ia *ia = conn->ia;

	cancel_work_sync(&conn->dial);
	/* This also refuses a request that has had no answer. */
	if (conn->id)
		rdma_destroy_id(conn->id);
	ibd_qp_destroy(conn);
	timer_delete_sync(&conn->timer);
	cancel_work_sync(&conn->work);
	ibd_stream_close(conn);
	memalloc_noio_restore(noio);

	if (conn->ep)
		ibd_put(&conn->ep->obj);
	kmem_cache_free(ibd_conn_cache, conn);
	if (atomic_dec_and_test(&ia->conns))
		wake_up_all(&ia->wait);
	ibd_put(&ia->obj);
}

/* Frees a conn that has been torn down, or never had an EP. */
void ibd_conn_reap(struct ibd_conn *conn)
{
	queue_work(ibd_reap_wq, &conn->reap);
}

void ibd_ep_begin_abort(struct ibd_ep *ep, enum ibd_reason reason)
{
	spin_lock_bh(&ep->lock);
	if (ep->conn) {
		if (READ_ONCE(ibd_ia(&ep->obj)->gone))
			ibd_ep_note_error(ep, "the adapter has gone");
		ibd_conn_end(ep->conn, reason);
	}
	spin_unlock_bh(&ep->lock);
}

/* Returns with the EP's conn torn down. Under ia->mutex, so that none follows. */
void ibd_ep_abort(struct ibd_ep *ep, enum ibd_reason reason)
{
	ibd_ep_begin_abort(ep, reason);
	wait_event(ibd_ia(&ep->obj)->wait, !READ_ONCE(ep->conn));

	/* The teardown may still hold the lock. */
	spin_lock_bh(&ep->lock);
	spin_unlock_bh(&ep->lock);
}
