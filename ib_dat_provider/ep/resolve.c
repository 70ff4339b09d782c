// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two datagram EPs learn each other's address by the handshake of a connection. Its conn
 * stays NEW and gets no QP, and each side is left with just an address handle.
 */
#include "ep/cr.h"
#include "ep/datagram.h"
#include "ep/resolve.h"
#include "queue/ud.h"

static_assert(DAT_IB_UD_PRIVATE_DATA == IBD_PRIVATE_ROOM);

static bool ibd_is_resolved(const struct ibd_resolution *resolution)
{
	/* The manager sets this last. */
	return smp_load_acquire(&resolution->done);
}

/* Drops ia->mutex to wait. Without a deadline, the manager gives up in the end. */
static u32 ibd_await_resolution(struct ibd_ep *ep, struct ibd_conn *conn)
{
	const struct ibd_resolution *resolution = conn->cm->resolution(conn);
	struct ibd_ia *ia = conn->ia;
	long left;

	ibd_wait_begin(ia);
	left = wait_event_killable_timeout(ia->port->wait,
					   ibd_is_resolved(resolution) || READ_ONCE(ia->gone),
					   conn->deadline ? ibd_time_left(conn->deadline) :
							    MAX_SCHEDULE_TIMEOUT);
	ibd_wait_end(ia);
	return ibd_check_usable(ia, &ep->obj) ?:
	       left > 0 ? DAT_SUCCESS :
	       left ? DAT_FAILURE(INTERRUPTED_CALL) : DAT_FAILURE(TIMEOUT_EXPIRED);
}

static u32 ibd_take_resolution(struct ibd_ep *ep, struct ibd_conn *conn,
			       struct dat_ib_ud_reply *reply)
{
	const struct ibd_resolution *resolution = conn->cm->resolution(conn);

	reply->reason = resolution->failure;
	if (!reply->reason || reply->reason == DAT_END_REJECTED) {
		reply->private_data_size = conn->params.size;
		memcpy(reply->private_data, conn->params.data, conn->params.size);
	}
	switch (reply->reason) {
	case DAT_END_NONE:
		return ibd_ah_hold(ep->queues.ud, &resolution->av, resolution->mtu, &reply->ah);
	case DAT_END_TIMEOUT:
		return DAT_FAILURE(TIMEOUT_EXPIRED);
	case DAT_END_LOCAL_FAULT:
		return DAT_OUT_OF(MEMORY);
	default:
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
	}
}

u32 ibd_ud_connect(struct dat_object *obj, const struct dat_connect *connect,
		   struct dat_ib_ud_reply *reply)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ep->queues.ia;
	const struct ibd_cm_ops *cm = ia->cms[DAT_CM_UD];
	struct ibd_conn *conn;
	u32 ret, qpn;

	guard(mutex)(&ia->mutex);
	ret = ibd_datagram_qpn(ep, &qpn);
	if (ret)
		return ret;
	if (connect->private_size > cm->max_private_data)
		return DAT_BAD_ARG(5);
	conn = cm->create(ia);
	if (!conn)
		return DAT_OUT_OF(MEMORY);
	if (connect->timeout != DAT_TIMEOUT_INFINITE)
		conn->deadline = ibd_in_usecs(connect->timeout);
	conn->params.remote_qual = connect->conn_qual;
	conn->params.datagram = true;

	ret = cm->aim(conn, connect);
	if (!ret) {
		cm->offer(conn, qpn, connect->private_data, connect->private_size);
		ret = ibd_await_resolution(ep, conn) ?: ibd_take_resolution(ep, conn, reply);
	}
	if (ret == DAT_FAILURE(TIMEOUT_EXPIRED))
		reply->reason = DAT_END_TIMEOUT;
	ibd_conn_release(conn);
	return ret;
}

u32 ibd_ud_accept(struct dat_object *obj, struct dat_ep *ep_handle, int private_size,
		  const void *private_data, struct dat_ib_ah **handle)
{
	const struct ibd_resolution *resolution;
	struct ibd_cr *cr = ibd_of(cr, obj);
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	struct ibd_ep *ep;
	u32 ret, qpn;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &cr->obj);
	if (ret)
		return ret;
	ep = ibd_object_find(ia, ep_handle, DAT_HANDLE_TYPE_EP);
	if (!ep)
		return DAT_BAD_HANDLE(EP);
	if (!cr->params.datagram)
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (private_size > cr->conn->cm->max_private_data)
		return DAT_BAD_ARG(3);

	resolution = cr->conn->cm->resolution(cr->conn);
	ret = ibd_datagram_qpn(ep, &qpn) ?:
	      ibd_ah_hold(ep->queues.ud, &resolution->av, resolution->mtu, handle);
	if (ret)
		return ret;
	cr->conn->cm->offer(cr->conn, qpn, private_data, private_size);
	ibd_cr_destroy(cr);
	return DAT_SUCCESS;
}
