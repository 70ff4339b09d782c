// SPDX-License-Identifier: GPL-2.0-only
/*
 * The steps of a conn that its manager or a call asks for: joining an EP, becoming
 * established, and starting to end. An EP has no verbs state of its own. Each attempt to
 * connect brings a new QP, since siw cannot bring one back from the error state.
 *
 * Whatever takes time or comes from the wrong context is left to conn_work.c.
 */
#include "core/source.h"
#include "ep/keepalive.h"
#include "ep/state.h"
#include "queue/complete.h"
#include "queue/issue.h"

#define IBD_GRACEFUL_LIMIT	(10 * HZ)
#define IBD_DOORBELL_DELAY	msecs_to_jiffies(4)

/* On iWARP the active side must send first, or at least have had time to read the reply. */
#define IBD_SEND_HOLD		msecs_to_jiffies(100)

/* The pauses in ms before each empty write that gets a missed first message read. */
static const u16 ibd_rx_wakeup_ms[] = { 5, 40, 320, 2500 };

/* The method "aim", for an IP address. */
u32 ibd_conn_aim_by_ip(struct ibd_conn *conn, const struct dat_connect *connect)
{
	struct ibd_conn_params *params = &conn->params;

	ibd_addr_copy(&params->remote, connect->remote);
	/* dat.ko has not checked one that looks like ucm's. */
	return dat_check_address(&params->remote.sa) ?:
	       ibd_pick_source(conn->ia->port, conn->ia->net, connect->local, &params->remote,
			       &params->local);
}

static void ibd_conn_take_path(struct ibd_conn *conn, const struct dat_ep_path *path)
{
	u8 tos = path->options & DAT_PATH_TOS ? path->tos : conn->params.path.tos;

	conn->params.path = *path;
	conn->params.path.tos = tos;
}

/*
 * Gives the conn to the EP that its QP was made for. The manager calls this under its own
 * locks and before any message leaves, so even the promptest answer meets the new state.
 */
void ibd_conn_attach(struct ibd_conn *conn)
{
	struct ibd_ep *ep = container_of(conn->qp.queues, struct ibd_ep, queues);

	lockdep_assert_held(&conn->ia->mutex);

	ibd_get(&ep->obj);
	atomic_inc(&conn->ia->conns);
	conn->ep = ep;

	ibd_ep_lock(ep);
	ibd_qp_attach(&conn->qp);
	ibd_conn_take_path(conn, &ep->path);
	ep->local = conn->params.local;
	ep->remote = conn->params.remote;
	ep->local_qual = conn->params.local_qual;
	ep->remote_qual = conn->params.remote_qual;
	ibd_conn_set_state(conn, IBD_CONN_STARTING);
	ibd_ep_set_state(ep, conn->passive ? DAT_EP_STATE_COMPLETION_PENDING :
					     DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	ibd_conn_kick_at(conn, conn->deadline);
	ibd_ep_unlock(ep);
}

/*
 * The manager has taken the QP out of reset, and is about to send its request or reply.
 * The receives go first, since iWARP ends a connection whose message finds none.
 */
void ibd_conn_take_receives(struct ibd_conn *conn, enum ibd_conn_state state)
{
	struct ibd_ep *ep = conn->ep;

	ibd_ep_lock(ep);
	ibd_conn_set_state(conn, state);
	ibd_qp_open(&conn->qp, &ep->queues.recv);
	ibd_recv_run(&ep->queues);
	ibd_ep_unlock(ep);
}

/*
 * Does what is due of holding back the passive side's sends, or of waking the peer for the
 * active side's. Any message from the peer ends both.
 */
void ibd_conn_first_messages(struct ibd_conn *conn)
{
	struct ibd_queues *queues = &conn->ep->queues;
	bool heard = READ_ONCE(queues->recv.completions);

	ibd_ep_assert_locked(conn->ep);

	if (conn->send_hold_until && (heard || ibd_is_due(conn->send_hold_until))) {
		conn->send_hold_until = 0;
		ibd_qp_open(&conn->qp, &queues->send);
	}
	if (heard)
		conn->rx_wakeup_at = 0;
	if (ibd_is_due(conn->rx_wakeup_at)) {
		if (conn->qp.sender.posted)
			conn->qp.sender.internal_wrs |= IBD_INTERNAL_DRAIN;
		conn->rx_wakeup_at = ++conn->rx_wakeups == ARRAY_SIZE(ibd_rx_wakeup_ms) ? 0 :
				     ibd_in(msecs_to_jiffies(ibd_rx_wakeup_ms[conn->rx_wakeups]));
	}
	ibd_conn_kick_at(conn, conn->send_hold_until);
	ibd_conn_kick_at(conn, conn->rx_wakeup_at);
}

/* ESTABLISHED is queued, so the completions that came before it may have their events. */
static void ibd_conn_release_events(struct ibd_conn *conn)
{
	struct ibd_queues *queues = &conn->ep->queues;
	struct ibd_qp *qp = &conn->qp;

	ibd_evd_lock(queues->send.evd);
	ibd_cq_user_release(&qp->send_cq);
	ibd_evd_unlock(queues->send.evd);

	ibd_evd_lock(queues->recv.evd);
	ibd_cq_user_release(&qp->recv_cq);
	if (!qp->srq)
		ibd_queues_check_watermarks(queues, queues->recv.tail - queues->recv.done, qp);
	/* Under this lock, a message has either been counted or will find the watch. */
	ibd_conn_first_messages(conn);
	qp->recv_cq.watched = conn->send_hold_until;
	ibd_evd_unlock(queues->recv.evd);
}

/* All is done under one hold of the EP's lock, so that no post and no completion precedes it. */
void ibd_conn_establish(struct ibd_conn *conn, const void *data, u8 size)
{
	struct ibd_qp *qp = &conn->qp;
	struct ibd_ep *ep = conn->ep;
	bool iwarp = conn->ia->iwarp;

	ibd_ep_assert_locked(ep);

	if (conn->reason || conn->state == IBD_CONN_ESTABLISHED)
		return;
	ibd_conn_set_state(conn, IBD_CONN_ESTABLISHED);
	conn->deadline = 0;
	qp->may_read = conn->params.reads_out;
	/* On iWARP a write completes when TCP has it. Elsewhere the peer acknowledges it. */
	qp->sender.keepalive_reads = iwarp && qp->may_read && !ibd_keepalive_by_tcp(conn);
	if (iwarp && conn->passive)
		conn->send_hold_until = ibd_in(IBD_SEND_HOLD);
	else
		ibd_qp_open(qp, &ep->queues.send);
	if (ibd_has_quirk(qp, MISSES_FIRST_MESSAGE) && !conn->passive)
		conn->rx_wakeup_at = ibd_in(msecs_to_jiffies(ibd_rx_wakeup_ms[0]));
	ibd_recv_run(&ep->queues);

	ibd_ep_set_state(ep, DAT_EP_STATE_CONNECTED);
	ibd_conn_keep_private(conn, data, size);
	if (!ep->queues.ud)
		ibd_conn_announce(conn, &ep->established, DAT_CONNECTION_EVENT_ESTABLISHED);
	ibd_conn_release_events(conn);

	ibd_keepalive_restart(conn);
	/* The work has put off any failure of the QP until now. */
	if (READ_ONCE(qp->notes) & (BIT(IBD_QP_FAILED) | BIT(IBD_QP_PEER_CLOSED) |
				    BIT(IBD_QP_STOPPED)))
		ibd_conn_kick(conn);
}

/* Ends the conn. @cause and @what become the EP's first error, unless @cause is DAT_END_NONE. */
void ibd_conn_fail(struct ibd_conn *conn, enum ibd_reason reason, enum dat_end_reason cause,
		   const char *what)
{
	ibd_ep_lock(conn->ep);
	if (!conn->reason && cause)
		ibd_queues_note_error(&conn->ep->queues, cause, what);
	ibd_conn_end(conn, reason);
	ibd_ep_unlock(conn->ep);
}

void ibd_conn_rejected(struct ibd_conn *conn, const void *data, u8 size)
{
	ibd_ep_lock(conn->ep);
	if (!conn->reason)
		ibd_conn_keep_private(conn, data, size);
	ibd_conn_end(conn, IBD_END_REJECTED);
	ibd_ep_unlock(conn->ep);
}

/* Starts a graceful disconnect. The conn's work ends it once all requests are done. */
void ibd_conn_close(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	ibd_ep_set_state(ep, DAT_EP_STATE_DISCONNECT_PENDING);
	conn->deadline = ibd_in(IBD_GRACEFUL_LIMIT);
	/* On iWARP only an answer proves that the peer has it all. */
	if (conn->ia->iwarp && ep->queues.send.tail)
		ibd_send_internal(&ep->queues, IBD_INTERNAL_KEEPALIVE);
	else
		ibd_send_drain(&ep->queues);
	ibd_conn_kick(conn);
}

/* The consumer has promised another post, but must not be able to stall this one for good. */
void ibd_conn_ring_later(struct ibd_conn *conn)
{
	ibd_ep_assert_locked(conn->ep);

	conn->doorbell_due = true;
	ibd_conn_kick_at(conn, ibd_in(IBD_DOORBELL_DELAY));
}

/*
 * Gives up a conn that is CLOSED or NEW. The rest can take a minute, and only the adapter's
 * removal waits for it. The IA must still have its port.
 */
void ibd_conn_release(struct ibd_conn *conn)
{
	queue_work(conn->ia->port->release_wq, &conn->release);
}

void ibd_ep_begin_abort(struct ibd_ep *ep, enum ibd_reason reason)
{
	ibd_ep_lock(ep);
	if (ep->queues.qp)
		ibd_conn_end(ibd_ep_conn(ep), reason);
	ibd_ep_unlock(ep);
}

/* Ends the EP's conn, if it has one, and then drops ia->mutex until that is torn down. */
void ibd_ep_abort(struct ibd_ep *ep)
{
	struct ibd_ia *ia = ep->queues.ia;
	struct ibd_conn *conn;
	u32 ended;

	lockdep_assert_held(&ia->mutex);

	ibd_ep_lock(ep);
	conn = ibd_ep_conn(ep);
	ended = ep->conns_ended;
	if (conn)
		ibd_conn_end(conn, IBD_END_LOCAL);
	ibd_ep_unlock(ep);
	if (!conn)
		return;

	/* By the time that we look, another thread may have connected it again. */
	ibd_wait_begin(ia);
	wait_event(ia->wait, READ_ONCE(ep->conns_ended) != ended);
	ibd_wait_end(ia);

	/* The teardown may still hold the lock. */
	ibd_ep_lock(ep);
	ibd_ep_unlock(ep);
}
