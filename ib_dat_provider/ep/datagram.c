// SPDX-License-Identifier: GPL-2.0-only
/*
 * The calls on a datagram EP. Its QP belongs to a conn like any other, which has no peer and
 * is established at once. So a free, a disconnect and a removal end it by the same teardown.
 */
#include "core/attr.h"
#include "ep/conn_work.h"
#include "ep/datagram.h"
#include "ep/post.h"
#include "queue/ud.h"

static void ibd_tell_nobody(struct ibd_conn *conn)
{
}

static ibd_time_t ibd_no_handshake(struct ibd_conn *conn)
{
	return 0;
}

static bool ibd_holds_no_qp(struct ibd_conn *conn)
{
	return false;
}

static void ibd_free_plain_conn(struct ibd_conn *conn)
{
	kfree(conn);
}

/* These are all the methods that a conn without a peer can reach. */
static const struct ibd_cm_ops ibd_no_cm_ops = {
	.comm_est	= ibd_no_handshake,
	.cancel		= ibd_tell_nobody,
	.disconnect	= ibd_tell_nobody,
	.holds_qp	= ibd_holds_no_qp,
	.release	= ibd_tell_nobody,
	.free		= ibd_free_plain_conn,
};

/* Checks what only a datagram EP must keep to, and fills in the size of its messages. */
u32 ibd_datagram_fit(struct ibd_ia *ia, const struct dat_ep_links *links, struct dat_ep_attr *attr)
{
	struct ib_port_attr port;
	int mtu;

	if (!(ia->limits.extensions & DAT_EXT_UD) || links->srq) {
		ibd_dbg("refusing a datagram EP, which %s", links->srq ? "can have no SRQ" :
			ia->iwarp ? "iWARP does not have" : "needs receives of three segments");
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	}
	if (!links->pz)
		return DAT_BAD_HANDLE(PZ);
	if (ib_query_port(ia->device, ia->port->num, &port))
		return DAT_FAILURE(INTERNAL_ERROR);
	mtu = ib_mtu_enum_to_int(port.active_mtu);
	if (!ibd_attr_within(attr, max_message_size, 0, mtu) ||
	    !ibd_attr_within(attr, max_recv_iov, 0, ia->limits.iov - IBD_UD_OWN_SEGMENTS))
		return DAT_BAD_ARG(6);
	attr->max_message_size = attr->max_message_size ?: mtu;
	return DAT_SUCCESS;
}

/* Gives an unconnected datagram EP a new QP. This drops ia->mutex. */
u32 ibd_datagram_start(struct ibd_ep *ep)
{
	struct ibd_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	struct ibd_ia *ia = ep->queues.ia;
	u32 ret;

	if (!conn)
		return DAT_OUT_OF(MEMORY);
	ibd_conn_init(conn, ia, &ibd_no_cm_ops);
	conn->params.local = ia->address;
	ibd_claim(&ep->obj);
	ret = ibd_qp_create(&conn->qp, &ep->queues, ep->pz, NULL, 0);
	ibd_unclaim(&ep->obj);
	if (!ret && ibd_ud_qp_start(ia->port, conn->qp.hw)) {
		ibd_qp_destroy(&conn->qp);
		ret = DAT_OUT_OF(TEP);
	}
	if (ret) {
		ibd_conn_release(conn);
		return ret;
	}

	ibd_conn_attach(conn);
	ibd_conn_take_receives(conn, IBD_CONN_HANDSHAKE);
	ibd_ep_lock(ep);
	ibd_conn_establish(conn, NULL, 0);
	ibd_ep_unlock(ep);
	return DAT_SUCCESS;
}

static u32 ibd_datagram_check(struct ibd_ep *ep)
{
	return ibd_check_usable(ep->queues.ia, &ep->obj) ?:
	       ep->queues.ud ? DAT_SUCCESS : DAT_FAILURE(MODEL_NOT_SUPPORTED);
}

/* Under ia->mutex. */
u32 ibd_datagram_qpn(struct ibd_ep *ep, u32 *qpn)
{
	u32 ret = ibd_datagram_check(ep);

	if (ret)
		return ret;
	ibd_ep_lock(ep);
	if (ibd_queues_are_live(&ep->queues))
		*qpn = ep->queues.qp->hw->qp_num;
	else
		ret = DAT_BAD_STATE(EP_DISCONNECTED);
	ibd_ep_unlock(ep);
	return ret;
}

u32 ibd_ep_ib_address(struct dat_object *obj, struct dat_ib_address *address)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 qpn;

	guard(mutex)(&ep->queues.ia->mutex);
	return ibd_datagram_qpn(ep, &qpn) ?: ibd_own_ib_address(ep->queues.ia, qpn, address);
}

u32 ibd_ah_create(struct dat_object *obj, const struct dat_ib_address *address,
		  struct dat_ib_ah **handle)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_av av;

	guard(mutex)(&ep->queues.ia->mutex);
	return ibd_datagram_check(ep) ?: ibd_av_of_address(&av, ep->queues.ia, address, NULL) ?:
	       ibd_ah_hold(ep->queues.ud, &av, 0, handle);
}

u32 ibd_ah_query(struct dat_object *obj, struct dat_ib_address *address)
{
	ibd_av_export(&ibd_of(ah, obj)->av, address);
	return DAT_SUCCESS;
}

u32 ibd_ah_free(struct dat_object *obj, struct dat_ib_ah *handle)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ah *ah;

	guard(mutex)(&ep->queues.ia->mutex);
	if (ep->obj.dead)
		return DAT_BAD_HANDLE(EP);
	ah = ibd_object_find(ep->queues.ia, handle, DAT_HANDLE_TYPE_AH);
	if (!ah || ah->queues != &ep->queues)
		return DAT_BAD_HANDLE(AH);
	ibd_ah_let_go(ah);
	return DAT_SUCCESS;
}

/* The handle of this EP's peer, or NULL. */
static struct ibd_ah *ibd_ep_find_ah(struct ibd_ep *ep, struct dat_ib_ah *handle)
{
	struct dat_object *obj = dat_object_find(handle, DAT_HANDLE_TYPE_AH);
	struct ibd_ah *ah = ibd_of(ah, obj);

	return obj && obj->parent == ep->obj.dat.parent && ah->queues == &ep->queues &&
	       !ah->obj.dead ? ah : NULL;
}

static u32 ibd_send_ud_check(struct ibd_ep *ep, int count, u32 flags)
{
	if (unlikely(ep->obj.dead))
		return DAT_BAD_HANDLE(EP);
	if (unlikely(!ep->queues.ud))
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (unlikely(ep->state != DAT_EP_STATE_CONNECTED && ep->state != DAT_EP_STATE_DISCONNECTED))
		return ibd_ep_state_error(ep);
	if (unlikely(flags & ~(ep->queues.send.post_flags | DAT_COMPLETION_SOLICITED_WAIT_FLAG)))
		return DAT_BAD_ARG(6);
	if (unlikely((u32)count > ep->attr.max_request_iov))
		return DAT_BAD_ARG(2);
	return ibd_queue_check_room(&ep->queues.send);
}

/* Each send is signalled, since no empty request could later vouch for one that is not. */
static void ibd_send_ud_commit(struct ibd_ep *ep, struct ibd_slot *slot, u32 flags)
{
	struct ibd_queues *queues = &ep->queues;

	slot->operation = DAT_DTO_SEND;
	slot->status = IBD_PENDING;
	slot->word = 0;
	slot->send_flags = IB_SEND_SIGNALED |
			   (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG ? IB_SEND_SOLICITED : 0);
	slot->flags |= (flags & DAT_COMPLETION_SUPPRESS_FLAG ? IBD_SLOT_SUPPRESSED : 0) |
		       (flags & DAT_COMPLETION_UNSIGNALLED_FLAG ? IBD_SLOT_NO_UPCALL : 0);
	trace_dat_post(ibd_id(&ep->obj), slot, queues->send.tail);
	slot->ah->last_send = queues->send.tail++;
	if (unlikely(!queues->qp))
		return ibd_queue_flush(&queues->send);

	if (slot->count == 1)
		ibd_slot_try_inline(slot, ibd_slot_lmrs(slot)[0], queues->qp);
	if (unlikely(!slot->ah->hw))
		ibd_ah_resolve(slot->ah);
	if (flags & DAT_COMPLETION_MORE_FLAG)
		ibd_post_later(ibd_ep_conn(ep));
	else
		ibd_ud_send_run(queues);
}

static u32 ibd_queue_datagram(struct ibd_ep *ep, int count, const struct dat_lmr_triplet *iov,
			      struct dat_ib_ah *handle, union dat_context cookie, u32 flags)
{
	u32 ret = ibd_send_ud_check(ep, count, flags);
	struct ibd_slot *slot;

	if (unlikely(ret))
		return ret;
	slot = ibd_slot(&ep->queues.send, ep->queues.send.tail);
	slot->ah = ibd_ep_find_ah(ep, handle);
	if (unlikely(!slot->ah))
		return DAT_BAD_HANDLE(AH);
	ret = ibd_slot_gather(slot, ep->pz, count, iov, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	if (unlikely(ret))
		return ret;
	if (unlikely(slot->length > min_t(u32, slot->ah->mtu, ep->attr.max_message_size)))
		return DAT_FAILURE(LENGTH_ERROR);
	slot->cookie = cookie;
	ibd_send_ud_commit(ep, slot, flags);
	return DAT_SUCCESS;
}

u32 ibd_post_send_ud(struct dat_object *obj, int count, const struct dat_lmr_triplet *iov,
		     struct dat_ib_ah *handle, union dat_context cookie, u32 flags)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	spin_lock(&ep->queues.lock);
	ret = ibd_queue_datagram(ep, count, iov, handle, cookie, flags);
	spin_unlock(&ep->queues.lock);
	return ret;
}
