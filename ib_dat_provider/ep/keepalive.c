// SPDX-License-Identifier: GPL-2.0-only
/*
 * An idle connection never learns that its peer has died. So at each interval an EP that
 * asks for it sends an empty transfer, which the peer's adapter answers by itself.
 *
 * That may have to queue behind a great deal of data. So the connection is broken only
 * when it has made no progress of any kind for the whole timeout.
 */
#include "ep/keepalive.h"
#include "ep/state.h"
#include "queue/poll.h"

/* This is twice the longest that TCP delays an acknowledgement. */
#define IBD_SLOWEST_ACK_US	400000

void ibd_keepalive_restart(struct ibd_conn *conn)
{
	u32 interval = conn->ep->keepalive_interval;

	ibd_ep_assert_locked(conn->ep);

	conn->keepalive.due = interval ? ibd_in_usecs(interval) : 0;
	conn->keepalive.silence_ends = 0;
	ibd_conn_kick_at(conn, conn->keepalive.due);
}

bool ibd_keepalive_is_unanswered(struct ibd_conn *conn)
{
	struct ibd_sender *sender = &conn->qp.sender;

	if (sender->internal_wrs & IBD_INTERNAL_KEEPALIVE)
		return true;
	/* This pairs with ibd_keepalive_done(): TCP has the request before that completes. */
	return smp_load_acquire(&sender->keepalive_out) ||
	       (ibd_keepalive_by_tcp(conn) && ibd_tcp_peek_awaits_ack(&conn->qp.peek));
}

/* A number that changes with any sign of life. */
static u32 ibd_keepalive_progress(struct ibd_conn *conn)
{
	struct ibd_queues *queues = &conn->ep->queues;
	struct ibd_sender *sender = &conn->qp.sender;
	u32 done = READ_ONCE(queues->send.done);

	if (ibd_keepalive_by_tcp(conn))
		return ibd_tcp_peek_progress(&conn->qp.peek);
	/* A send behind the keepalive proves nothing: on iWARP, only that TCP took it. */
	if (READ_ONCE(sender->keepalive_out) && ibd_before(sender->keepalive_seq, done))
		done = sender->keepalive_seq;
	return done + READ_ONCE(queues->recv.completions);
}

static void ibd_keepalive_start_timeout(struct ibd_conn *conn)
{
	u32 timeout = conn->ep->keepalive_timeout;

	if (ibd_keepalive_by_tcp(conn))
		timeout = max_t(u32, timeout, IBD_SLOWEST_ACK_US);
	conn->keepalive.silence_ends = ibd_in_usecs(timeout);
	conn->keepalive.progress = ibd_keepalive_progress(conn);
}

static void ibd_keepalive_check_answer(struct ibd_conn *conn)
{
	bool due = ibd_is_due(conn->keepalive.silence_ends);

	/* A slow upcall may be keeping the poller from the answer. */
	if (due) {
		ibd_cq_user_poll(&conn->qp.send_cq);
		ibd_cq_user_poll(&conn->qp.recv_cq);
	}
	if (!ibd_keepalive_is_unanswered(conn)) {
		conn->keepalive.silence_ends = 0;
	} else if (conn->keepalive.progress != ibd_keepalive_progress(conn)) {
		ibd_keepalive_start_timeout(conn);
	} else if (due) {
		ibd_queues_note_error(&conn->ep->queues, DAT_END_KEEPALIVE, "no answer to the keepalive");
		ibd_conn_end(conn, IBD_END_FAULT);
	}
}

/* The conn's work calls this, and then gives the adapter what has been asked for. */
void ibd_keepalive_tick(struct ibd_conn *conn)
{
	struct ibd_keepalive *keepalive = &conn->keepalive;

	ibd_ep_assert_locked(conn->ep);

	if (keepalive->silence_ends)
		ibd_keepalive_check_answer(conn);
	if (ibd_is_due(keepalive->due)) {
		keepalive->due = ibd_in_usecs(conn->ep->keepalive_interval);
		if (!keepalive->silence_ends) {
			ibd_keepalive_start_timeout(conn);
			conn->qp.sender.internal_wrs |= IBD_INTERNAL_KEEPALIVE;
		}
	}
	ibd_conn_kick_at(conn, keepalive->due);
	ibd_conn_kick_at(conn, keepalive->silence_ends);
}

u32 ibd_ep_set_keepalive(struct dat_object *obj, u32 interval, u32 timeout)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj) ?: ep->queues.ud ? DAT_FAILURE(MODEL_NOT_SUPPORTED) : 0;
	if (!ret) {
		ep->keepalive_interval = interval;
		ep->keepalive_timeout = timeout;
		if (ep->queues.qp && ep->queues.qp->established)
			ibd_keepalive_restart(ibd_ep_conn(ep));
	}
	ibd_ep_unlock(ep);
	return ret;
}
