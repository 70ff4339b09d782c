// SPDX-License-Identifier: GPL-2.0-only
/*
 * The calls that look at an EP, reset it or free it. A connection comes and goes beneath
 * it, while its queues, their posts and their events stay.
 */
#include "ep/datagram.h"
#include "ep/state.h"
#include "queue/complete.h"
#include "queue/issue.h"
#include "queue/poll.h"
#include "queue/ud.h"

/* Counts the EP as a user of all that it is linked to. @change is 1 or -1. */
void ibd_ep_count_uses(struct ibd_ep *ep, int change)
{
	lockdep_assert_held(&ep->queues.ia->mutex);

	if (ep->pz)
		ep->pz->users += change;
	if (ep->srq)
		ep->srq->users += change;
	if (ep->connect_evd)
		ibd_evd_use(ep->connect_evd, false, change);
	ibd_evd_use(ep->queues.send.evd, false, change);
	ibd_evd_use(ep->queues.recv.evd, ibd_waits_for_solicited(&ep->attr), change);
}

/* An RSP or a request takes the EP, or gives it back. */
void ibd_ep_hold(struct ibd_ep *ep, enum dat_ep_state state)
{
	lockdep_assert_held(&ep->queues.ia->mutex);

	ibd_ep_lock(ep);
	ibd_ep_set_state(ep, state);
	ibd_ep_unlock(ep);
}

/* Its RSP or request is going. An EP that we made for a request goes with that. */
void ibd_ep_let_go(struct ibd_ep *ep)
{
	if (ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
		ibd_ep_destroy(ep);
	else
		ibd_ep_hold(ep, ep->gone ? DAT_EP_STATE_DISCONNECTED : DAT_EP_STATE_UNCONNECTED);
}

/* The EP has no conn, and is not going to get one. So its receives can never complete. */
static void ibd_ep_give_up(struct ibd_ep *ep, enum dat_end_reason reason)
{
	ibd_ep_assert_locked(ep);

	ep->end_reason = ep->end_reason ?: reason;
	ibd_queue_flush(&ep->queues.recv);
	if (ep->state == DAT_EP_STATE_UNCONNECTED)
		ibd_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
}

/* The IA is leaving the adapter, and the EP has no conn. */
void ibd_ep_shut_down(struct ibd_ep *ep)
{
	ibd_ep_lock(ep);
	ep->gone = true;
	ibd_ep_give_up(ep, DAT_END_ADAPTER_GONE);
	ibd_ep_unlock(ep);
	if (ep->queues.ud)
		ibd_ud_shut_down(ep->queues.ud);
}

static struct dat_evd *ibd_queue_evd_handle(const struct ibd_queue *queue)
{
	return queue->no_events ? NULL : ibd_handle(&queue->evd->obj);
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
		.recv_evd_handle = ibd_queue_evd_handle(&ep->queues.recv),
		.request_evd_handle = ibd_queue_evd_handle(&ep->queues.send),
		.connect_evd_handle = ep->connect_evd ? ibd_handle(&ep->connect_evd->obj) : NULL,
		.srq_handle = ep->srq ? ibd_handle(&ep->srq->obj) : NULL,
		.ep_attr = ep->attr,
	};
}

u32 ibd_ep_query(struct dat_object *obj, struct dat_ep_param *param)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret)
		ibd_ep_describe(ep, param);
	ibd_ep_unlock(ep);
	return ret;
}

u32 ibd_ep_get_addresses(struct dat_object *obj, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		ibd_addr_export(local, &ep->local, ibd_qual_to_port(ep->local_qual));
		ibd_addr_export(remote, &ep->remote, ibd_qual_to_port(ep->remote_qual));
	}
	ibd_ep_unlock(ep);
	return ret;
}

u32 ibd_ep_set_path(struct dat_object *obj, const struct dat_ep_path *path)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret)
		ep->path = *path;
	ibd_ep_unlock(ep);
	return ret;
}

u32 ibd_ep_get_status(struct dat_object *obj, enum dat_ep_state *state,
		      bool *recv_idle, bool *request_idle)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		*state = ep->state;
		*recv_idle = !ibd_queue_catch_up(&ep->queues.recv);
		*request_idle = !ibd_queue_catch_up(&ep->queues.send);
		/* Without this, unsignalled work would look unfinished for ever. */
		if (!*request_idle)
			ibd_send_drain(&ep->queues);
	}
	ibd_ep_unlock(ep);
	return ret;
}

static u32 ibd_ep_buffers_held(struct ibd_ep *ep)
{
	u32 unfinished = ibd_queue_catch_up(&ep->queues.recv);

	return ep->srq ? READ_ONCE(ep->queues.buffers) : unfinished;
}

u32 ibd_ep_recv_query(struct dat_object *obj, int *count)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret)
		*count = ibd_ep_buffers_held(ep);
	ibd_ep_unlock(ep);
	return ret;
}

u32 ibd_ep_set_watermark(struct dat_object *obj, int soft, int hard)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret, held;

	ibd_ep_lock(ep);
	ret = ibd_check_alive(&ep->obj);
	if (!ret) {
		held = ibd_ep_buffers_held(ep);
		ibd_evd_lock(ep->queues.recv.evd);
		WRITE_ONCE(ep->queues.soft_watermark, soft);
		ep->queues.hard_watermark = hard;
		ibd_queues_check_watermarks(&ep->queues, held, ep->queues.qp);
		ibd_evd_unlock(ep->queues.recv.evd);
	}
	ibd_ep_unlock(ep);
	return ret;
}

static void ibd_ep_discard_events(struct ibd_ep *ep)
{
	ibd_ep_assert_locked(ep);

	ibd_queue_discard(&ep->queues.send, ep->obj.dead);
	ibd_queue_discard(&ep->queues.recv, ep->obj.dead);
	if (ep->connect_evd) {
		ibd_event_entry_cancel(ep->connect_evd, &ep->established);
		ibd_event_entry_cancel(ep->connect_evd, &ep->ended);
	}
}

static void ibd_queue_rewind(struct ibd_queue *queue)
{
	memset(&queue->progress, 0, sizeof(queue->progress));
}

u32 ibd_ep_reset(struct dat_object *obj)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ep->queues.ia;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &ep->obj, NULL);
	ret = ibd_check_usable(ia, &ep->obj);
	if (ret)
		return ret;

	ibd_ep_lock(ep);
	if (ep->state == DAT_EP_STATE_DISCONNECTED) {
		ibd_ep_discard_events(ep);
		ibd_queue_rewind(&ep->queues.send);
		ibd_queue_rewind(&ep->queues.recv);
		ep->local = ia->address;
		ep->remote = (union ibd_addr){};
		ep->local_qual = 0;
		ep->remote_qual = 0;
		ep->end_reason = DAT_END_NONE;
		ep->end_text = NULL;
		ibd_ep_set_state(ep, DAT_EP_STATE_UNCONNECTED);
	} else if (ep->state != DAT_EP_STATE_UNCONNECTED) {
		ret = ibd_ep_state_error(ep);
	}
	ibd_ep_unlock(ep);
	if (ret || !ep->queues.ud)
		return ret;

	/* No call that changes an EP ever finds a datagram EP unconnected. */
	ret = ibd_datagram_start(ep);
	if (ret) {
		ibd_ep_lock(ep);
		ibd_ep_give_up(ep, DAT_END_LOCAL_FAULT);
		ibd_ep_unlock(ep);
	}
	return ret;
}

/* If the EP has a conn, this drops ia->mutex while that is torn down. */
void ibd_ep_destroy(struct ibd_ep *ep)
{
	/* A dead EP's queues make no events, so the flush makes no upcall. */
	ibd_ep_lock(ep);
	WRITE_ONCE(ep->obj.dead, true);
	ibd_ep_discard_events(ep);
	ibd_ep_unlock(ep);
	/* It stays on the IA's list meanwhile, so that the free of an LMR still finds its work. */
	ibd_ep_abort(ep);

	if (ep->queues.ud)
		ibd_ud_destroy(ep->queues.ud);
	ibd_queues_destroy(&ep->queues);
	ibd_ep_count_uses(ep, -1);
	ibd_object_remove(&ep->obj);
}

/* This may drop ia->mutex. */
u32 ibd_ep_check_free(struct ibd_ep *ep)
{
	lockdep_assert_held(&ep->queues.ia->mutex);

	ibd_await_unclaimed(ep->queues.ia, &ep->obj, NULL);
	return ep->obj.dead || ibd_ep_is_held(ep) ? ibd_ep_state_error(ep) : DAT_SUCCESS;
}

u32 ibd_ep_free(struct dat_object *obj)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	guard(mutex)(&ep->queues.ia->mutex);
	ret = ibd_ep_check_free(ep);
	if (!ret)
		ibd_ep_destroy(ep);
	return ret;
}
