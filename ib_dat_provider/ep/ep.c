// SPDX-License-Identifier: GPL-2.0-only
/*
 * An EP's state, and the calls that look at it or end it. An EP has no verbs
 * state of its own: each attempt to connect brings a new QP, in a conn.
 */
#include "conn.h"
#include "queue/trace.h"

/* The only place where the state changes. */
void ibd_ep_set_state(struct ibd_ep *ep, enum dat_ep_state state)
{
	lockdep_assert_held(&ep->lock);

	trace_dat_ep_state(ep, state);
	WRITE_ONCE(ep->state, state);
}

/* The error for a call that the EP's state does not allow. */
u32 ibd_ep_state_error(const struct ibd_ep *ep)
{
	static const u8 subtypes[] = {
		[DAT_EP_STATE_UNCONNECTED]	= DAT_INVALID_STATE_EP_UNCONNECTED,
		[DAT_EP_STATE_RESERVED]		= DAT_INVALID_STATE_EP_RESERVED,
		[DAT_EP_STATE_PASSIVE_CONNECTION_PENDING]
						= DAT_INVALID_STATE_EP_PASSCONNPENDING,
		[DAT_EP_STATE_ACTIVE_CONNECTION_PENDING]
						= DAT_INVALID_STATE_EP_ACTCONNPENDING,
		[DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING]
						= DAT_INVALID_STATE_EP_TENTCONNPENDING,
		[DAT_EP_STATE_CONNECTED]	= DAT_INVALID_STATE_EP_CONNECTED,
		[DAT_EP_STATE_DISCONNECT_PENDING] = DAT_INVALID_STATE_EP_DISCPENDING,
		[DAT_EP_STATE_DISCONNECTED]	= DAT_INVALID_STATE_EP_DISCONNECTED,
		[DAT_EP_STATE_COMPLETION_PENDING] = DAT_INVALID_STATE_EP_COMPLPENDING,
	};

	return ibd_check_alive(&ep->obj) ?:
	       DAT_ERROR(DAT_INVALID_STATE, subtypes[READ_ONCE(ep->state)]);
}

/* An RSP or a request takes the EP. Under ia->mutex. */
void ibd_ep_hold(struct ibd_ep *ep, enum dat_ep_state state)
{
	spin_lock_bh(&ep->lock);
	ibd_ep_set_state(ep, state);
	spin_unlock_bh(&ep->lock);
}

/* And lets it go. One that we made for a request goes with that. */
void ibd_ep_release(struct ibd_ep *ep)
{
	if (ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
		ibd_ep_destroy(ep);
	else
		ibd_ep_hold(ep, ep->gone ? DAT_EP_STATE_DISCONNECTED :
					   DAT_EP_STATE_UNCONNECTED);
}

/* The adapter has gone, and the EP has no conn. */
void ibd_ep_shut_down(struct ibd_ep *ep)
{
	spin_lock_bh(&ep->lock);
	ep->gone = true;
	ibd_queue_flush(&ep->recv);
	if (ep->state == DAT_EP_STATE_UNCONNECTED)
		ibd_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
	spin_unlock_bh(&ep->lock);
}

static struct dat_evd *ibd_queue_evd_handle(const struct ibd_queue *queue)
{
	return queue->mute ? NULL : ibd_handle(&queue->evd->obj);
}

static void ibd_ep_describe(struct ibd_ep *ep, struct dat_ep_param *param)
{
	*param = (struct dat_ep_param){
		.ia_handle = ep->obj.dat.parent->handle,
		.ep_state = ep->state,
		.local_ia_address_ptr = &ep->local.sa,
		.local_port_qual = ep->local_qual,
		.remote_ia_address_ptr = ep->remote.sa.sa_family ? &ep->remote.sa : NULL,
		.remote_port_qual = ep->remote_qual,
		.pz_handle = ep->pz ? ibd_handle(&ep->pz->obj) : NULL,
		.recv_evd_handle = ibd_queue_evd_handle(&ep->recv),
		.request_evd_handle = ibd_queue_evd_handle(&ep->send),
		.connect_evd_handle = ep->connect_evd ? ibd_handle(&ep->connect_evd->obj) : NULL,
		.srq_handle = ep->srq ? ibd_handle(&ep->srq->obj) : NULL,
		.ep_attr = ep->attr,
	};
}

u32 ibd_ep_query(struct dat_object *obj, struct dat_ep_param *param)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	spin_lock_bh(&ep->lock);
	ret = ibd_check_alive(&ep->obj);
	if (!ret)
		ibd_ep_describe(ep, param);
	spin_unlock_bh(&ep->lock);
	return ret;
}

u32 ibd_ep_get_status(struct dat_object *obj, enum dat_ep_state *state,
		      bool *recv_idle, bool *request_idle)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	spin_lock_bh(&ep->lock);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		*state = ep->state;
		*recv_idle = !ibd_queue_catch_up(&ep->recv);
		*request_idle = !ibd_queue_catch_up(&ep->send);
		/* Or suppressed work would look unfinished for ever. */
		if (!*request_idle)
			ibd_send_mark(ep);
	}
	spin_unlock_bh(&ep->lock);
	return ret;
}

static u32 ibd_ep_buffers_held(struct ibd_ep *ep)
{
	u32 unfinished = ibd_queue_catch_up(&ep->recv);

	return ep->srq ? READ_ONCE(ep->buffers) : unfinished;
}

u32 ibd_ep_recv_query(struct dat_object *obj, int *count)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	spin_lock_bh(&ep->lock);
	ret = ibd_check_alive(&ep->obj);
	if (!ret)
		*count = ibd_ep_buffers_held(ep);
	spin_unlock_bh(&ep->lock);
	return ret;
}

/* Under the receive EVD's lock. @conn is the EP's, or NULL. */
void ibd_ep_check_marks(struct ibd_ep *ep, u32 held, struct ibd_conn *conn)
{
	if (held > ep->soft_mark) {
		WRITE_ONCE(ep->soft_mark, DAT_WATERMARK_INFINITE);
		ibd_alarm_raise(&ep->soft_alarm);
	}
	if (held > ep->hard_mark && conn) {
		ibd_ep_note_error(ep, "hard watermark passed");
		ibd_conn_fault(conn, IBD_END_FAULT);
	}
}

u32 ibd_ep_set_watermark(struct dat_object *obj, int soft, int hard)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret, held;

	spin_lock_bh(&ep->lock);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		held = ibd_ep_buffers_held(ep);
		ibd_evd_lock(ep->recv.evd);
		WRITE_ONCE(ep->soft_mark, soft);
		ep->hard_mark = hard;
		ibd_ep_check_marks(ep, held, ep->conn);
		ibd_evd_unlock(ep->recv.evd);
	}
	spin_unlock_bh(&ep->lock);
	return ret;
}

u32 ibd_ep_set_keepalive(struct dat_object *obj, u32 interval, u32 timeout)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	spin_lock_bh(&ep->lock);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		ep->keepalive_interval = interval;
		ep->keepalive_timeout = timeout;
		if (ep->conn && ep->conn->phase == IBD_ESTABLISHED)
			ibd_conn_restart_keepalive(ep->conn);
	}
	spin_unlock_bh(&ep->lock);
	return ret;
}

static void ibd_ep_discard_events(struct ibd_ep *ep)
{
	lockdep_assert_held(&ep->lock);

	ibd_queue_discard(&ep->send);
	ibd_queue_discard(&ep->recv);
	if (ep->connect_evd) {
		ibd_notice_cancel(ep->connect_evd, &ep->established);
		ibd_notice_cancel(ep->connect_evd, &ep->ended);
	}
}

static void ibd_queue_rewind(struct ibd_queue *queue)
{
	memset(&queue->progress, 0, sizeof(queue->progress));
}

u32 ibd_ep_reset(struct dat_object *obj)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ibd_ia(&ep->obj);
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ep->obj);
	if (ret)
		return ret;

	spin_lock_bh(&ep->lock);
	if (ep->state == DAT_EP_STATE_DISCONNECTED) {
		ibd_ep_discard_events(ep);
		ibd_queue_rewind(&ep->send);
		ibd_queue_rewind(&ep->recv);
		ep->local = ia->address;
		ep->remote = (union ibd_addr){};
		ep->local_qual = 0;
		ep->remote_qual = 0;
		ibd_ep_set_state(ep, DAT_EP_STATE_UNCONNECTED);
	} else if (ep->state != DAT_EP_STATE_UNCONNECTED) {
		ret = ibd_ep_state_error(ep);
	}
	spin_unlock_bh(&ep->lock);
	return ret;
}

void ibd_ep_destroy(struct ibd_ep *ep)
{
	/* A dead EP's queues are mute, so the flush makes no upcall. */
	spin_lock_bh(&ep->lock);
	WRITE_ONCE(ep->obj.dead, true);
	ibd_ep_discard_events(ep);
	spin_unlock_bh(&ep->lock);
	ibd_ep_abort(ep, IBD_END_LOCAL);

	ibd_alarm_cancel(&ep->soft_alarm);
	ibd_ring_free(&ep->send.ring);
	ibd_ring_free(&ep->recv.ring);
	ibd_ep_count_uses(ep, -1);
	ibd_object_remove(&ep->obj);
}

u32 ibd_ep_free(struct dat_object *obj)
{
	struct ibd_ep *ep = ibd_of(ep, obj);

	guard(mutex)(&ibd_ia(&ep->obj)->mutex);
	if (ep->obj.dead || ibd_ep_is_held(ep))
		return ibd_ep_state_error(ep);
	ibd_ep_destroy(ep);
	return DAT_SUCCESS;
}
