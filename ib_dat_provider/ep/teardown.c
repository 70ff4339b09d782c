// SPDX-License-Identifier: GPL-2.0-only
/*
 * The end of a conn, which takes the same steps whatever the transport and the reason:
 *
 *  1. ibd_conn_end() has recorded the reason, and closed the QP to posts.
 *  2. The manager cancels what is left of the set-up.
 *  3. The QP is put in error, and the peer is told.
 *  4. The completions that the adapter still has are collected, for a bounded time.
 *  5. The QP is destroyed, or only detached if the manager holds it.
 *  6. The RMRs of unfinished binds lose their MRs.
 *  7. All other work is flushed in software, and the event is queued.
 *  8. The conn is released.
 *
 * Steps 2 to 7 run in the conn's work, under memory reclaim too. They allocate nothing and
 * do not wait for another host or for ia->mutex. Step 8 can, and so nothing waits for it.
 */
#include "ep/outcome.h"
#include "ep/state.h"
#include "ep/teardown.h"
#include "queue/complete.h"

#define IBD_LOOPBACK_LIMIT	msecs_to_jiffies(250)

/* Can the QP have had packets straight from a neighbour that must stop before it goes? */
static bool ibd_conn_is_unsafe_loopback(const struct ibd_conn *conn)
{
	return ibd_has_quirk(&conn->qp, LOOPBACK_USES_FREED_QP) &&
	       ibd_addr_same(&conn->params.local, &conn->params.remote) &&
	       conn->state >= (conn->passive ? IBD_CONN_HANDSHAKE : IBD_CONN_ESTABLISHED);
}

static void ibd_conn_disconnect(struct ibd_conn *conn)
{
	if (conn->state == IBD_CONN_ESTABLISHED)
		conn->cm->disconnect(conn);
}

/* Steps 3 and 4. Returns true if the QP is known to be stopped and to owe no completion. */
static bool ibd_conn_stop_qp(struct ibd_conn *conn, bool held)
{
	bool loopback = ibd_conn_is_unsafe_loopback(conn);
	bool to_the_last = held || loopback || ibd_has_quirk(&conn->qp, CQES_OUTLIVE_QP);
	bool iwarp = conn->ia->iwarp;
	bool stopped, drained;

	if (conn->state == IBD_CONN_STARTING)
		return true;

	/* On iWARP the disconnect is TCP's orderly close, and the error state is its reset. */
	if (iwarp && READ_ONCE(conn->ep->state) == DAT_EP_STATE_DISCONNECT_PENDING)
		ibd_conn_disconnect(conn);
	stopped = ibd_qp_stop(&conn->qp);
	if (!iwarp && !loopback)
		ibd_conn_disconnect(conn);

	drained = ibd_qp_drain(&conn->qp, to_the_last, !iwarp && conn->state >= IBD_CONN_HANDSHAKE);
	if (loopback) {
		ibd_conn_disconnect(conn);
		conn->cm->await_peer(conn, IBD_LOOPBACK_LIMIT);
	}
	return stopped && drained;
}

/* Step 6. No slot finishes any more, and new binds leave their RMRs alone. */
static void ibd_revoke_unfinished_binds(struct ibd_ep *ep)
{
	struct ibd_queue *queue = &ep->queues.send;
	u32 seq, tail;

	ibd_ep_lock(ep);
	tail = queue->tail;
	ibd_ep_unlock(ep);

	for (seq = queue->done; seq != tail; seq++)
		if (ibd_slot(queue, seq)->flags & IBD_SLOT_BIND)
			ibd_rmr_shut_down(ibd_slot(queue, seq)->bind.rmr);
}

/* Step 7, under one hold of the lock, so that whoever sees a flush also sees DISCONNECTED. */
static void ibd_conn_leave_ep(struct ibd_conn *conn)
{
	enum dat_event_number outcome;
	struct ibd_ep *ep = conn->ep;

	ibd_ep_lock(ep);
	outcome = ibd_conn_record_outcome(conn);
	ibd_conn_set_state(conn, IBD_CONN_CLOSED);
	ibd_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
	ibd_queue_flush(&ep->queues.send);
	ibd_queue_flush(&ep->queues.recv);
	ibd_conn_announce(conn, &ep->ended, outcome);
	ep->queues.qp = NULL;
	WRITE_ONCE(ep->conns_ended, ep->conns_ended + 1);
	ibd_ep_unlock(ep);
}

void ibd_conn_tear_down(struct ibd_conn *conn)
{
	struct ibd_ia *ia = conn->ia;
	struct ibd_ep *ep = conn->ep;
	bool held;

	conn->cm->cancel(conn);
	held = conn->cm->holds_qp(conn);
	/* If an adapter will not stop or flush a held QP, waiting is the only safe way. */
	if (ibd_conn_stop_qp(conn, held) && held)
		ibd_qp_detach(&conn->qp);
	else
		ibd_qp_destroy(&conn->qp);
	ibd_revoke_unfinished_binds(ep);
	ibd_conn_leave_ep(conn);

	/* A removal waits for the count, and then for the releases that have been queued. */
	ibd_conn_release(conn);
	atomic_fetch_dec_release(&ia->conns);
	wake_up_all(&ia->wait);
	ibd_put(&ep->obj);
}
