// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a consumer is told of a conn's end: DAT's event, and our finer reason. Both follow from
 * how far the conn had got, from what ended it, and from the first error that its queues saw.
 */
#include "ep/outcome.h"

/* Every Ethernet link carries RoCE packets of this size. */
#define IBD_SAFE_MTU	1024

/* A failed completion says more than the QP's event, so that is noted only at the end. */
static void ibd_conn_note_qp_event(struct ibd_conn *conn)
{
	u32 event = READ_ONCE(conn->qp.error_event);
	enum dat_end_reason reason = DAT_END_QP_FAILED;

	if (!event || conn->reason == IBD_END_LOCAL)
		return;
	if (event == IB_EVENT_QP_ACCESS_ERR)
		reason = DAT_END_BAD_KEY;
	else if (event == IB_EVENT_QP_REQ_ERR)
		reason = DAT_END_PEER_FAULT;
	ibd_queues_note_error(&conn->ep->queues, reason, ib_event_msg(event));
}

static enum dat_event_number ibd_conn_event(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	if (conn->reason == IBD_END_LOCAL || ep->state == DAT_EP_STATE_DISCONNECT_PENDING)
		return DAT_CONNECTION_EVENT_DISCONNECTED;
	/* The peer's disconnect may have overtaken the error that caused it. */
	if (conn->state == IBD_CONN_ESTABLISHED)
		return conn->reason == IBD_END_PEER && !READ_ONCE(ep->queues.first_reason) ?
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

/* Had the adapter an unfinished request of at least @length, and if @reads, an RDMA read? */
static bool ibd_has_unfinished(const struct ibd_queue *queue, u32 length, bool reads)
{
	for (u32 seq = READ_ONCE(queue->done); ibd_before(seq, queue->sent); seq++) {
		const struct ibd_slot *slot = ibd_slot(queue, seq);

		if (slot->length >= length && (!reads || slot->operation == DAT_DTO_RDMA_READ))
			return true;
	}
	return false;
}

static enum dat_end_reason ibd_conn_end_reason(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;
	enum dat_end_reason first = READ_ONCE(ep->queues.first_reason);

	if (conn->reason == IBD_END_LOCAL)
		return DAT_END_LOCAL;
	if (first)
		return first;
	if (ep->state == DAT_EP_STATE_DISCONNECT_PENDING)
		return DAT_END_LOCAL;

	switch (conn->reason) {
	case IBD_END_PEER:
		/* An iWARP peer refuses a read with a message that no driver has to pass on. */
		return conn->ia->iwarp && ibd_has_unfinished(&ep->queues.send, 0, true) ?
		       DAT_END_READ_UNANSWERED : DAT_END_PEER;
	case IBD_END_REJECTED:
		return DAT_END_REJECTED;
	case IBD_END_TIMEOUT:
		return DAT_END_TIMEOUT;
	case IBD_END_UNREACHABLE:
		return DAT_END_UNREACHABLE;
	default:
		return DAT_END_QP_FAILED;
	}
}

/* Nothing agrees on an MTU between two RoCE hosts. A mismatch shows at the first large packet. */
static bool ibd_conn_suggests_mtu(struct ibd_conn *conn, enum dat_end_reason reason)
{
	const struct ibd_queues *queues = &conn->ep->queues;
	u64 moved = queues->send.bytes;

	switch (reason) {
	case DAT_END_PEER:
	case DAT_END_PEER_FAULT:
	case DAT_END_RETRIES:
	case DAT_END_KEEPALIVE:
		moved += queues->recv.bytes;
		break;
	case DAT_END_QP_FAILED:
		/* Our own link may take in large packets and still refuse to send one. */
		break;
	default:
		return false;
	}
	return conn->path_mtu > IBD_SAFE_MTU && moved <= IBD_SAFE_MTU &&
	       ibd_has_unfinished(&queues->send, IBD_SAFE_MTU + 1, false);
}

static void ibd_conn_log_break(struct ibd_conn *conn)
{
	const char *why = conn->ep->end_text ?: "the QP failed";
	struct ibd_ia *ia = conn->ia;
	bool allowed;

	/* Without the lock, the limit refuses the second of two that ask at once. */
	spin_lock_irq(&ia->lock);
	allowed = __ratelimit(&ia->log_limit);
	spin_unlock_irq(&ia->lock);
	if (allowed && conn->ep->queues.ud)
		pr_info("a datagram EP broke: %s\n", why);
	else if (allowed)
		pr_info("connection to %pISc broke: %s\n", &conn->params.remote, why);
}

/* Leaves the reason in the EP, and returns the event. The QP is gone, but no flush has begun. */
enum dat_event_number ibd_conn_record_outcome(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;
	enum dat_event_number event;

	ibd_ep_assert_locked(ep);

	ibd_conn_note_qp_event(conn);
	event = ibd_conn_event(conn);
	ep->end_reason = ibd_conn_end_reason(conn);
	ep->end_text = conn->reason == IBD_END_LOCAL ? NULL : READ_ONCE(ep->queues.first_error);
	if (ibd_conn_suggests_mtu(conn, ep->end_reason)) {
		ep->end_reason = DAT_END_MTU_MISMATCH;
		ep->end_text = "the first large packet got no answer: the MTUs of the two ends probably differ";
	}
	/* The line comes first, so that whoever sees the event finds the reason in the log. */
	if (event == DAT_CONNECTION_EVENT_BROKEN)
		ibd_conn_log_break(conn);
	return event;
}

u32 ibd_ep_query_end(struct dat_object *obj, struct dat_ep_end *end)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		end->reason = ep->end_reason;
		strscpy_pad(end->text, ep->end_text ?: "", sizeof(end->text));
	}
	ibd_ep_unlock(ep);
	return ret;
}
