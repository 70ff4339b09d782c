// SPDX-License-Identifier: GPL-2.0-only
/* The calls that choose a manager, start a connection from the active side, and end one. */
#include "ep/connect.h"
#include "ep/state.h"

/* These are the DiffServ classes EF, AF21, AF11 and CS1. The most urgent wish wins. */
static u8 ibd_qos_to_tos(enum dat_qos qos)
{
	if (qos & DAT_QOS_PREMIUM)
		return 0xb8;
	if (qos & DAT_QOS_LOW_LATENCY)
		return 0x48;
	if (qos & DAT_QOS_HIGH_THROUGHPUT)
		return 0x28;
	return qos & DAT_QOS_ECONOMY ? 0x20 : 0;
}

/* Has the EP all that a connection needs? */
u32 ibd_ep_check_ready(struct ibd_ep *ep)
{
	if (!ep->pz)
		return DAT_BAD_STATE(EP_NOTREADY);
	return ep->connect_evd ? DAT_SUCCESS : DAT_BAD_HANDLE(EVD_CONN);
}

static u32 ibd_connect_check(struct ibd_ep *ep, const struct dat_connect *connect)
{
	if (connect->private_size > ep->queues.ia->max_private_data)
		return DAT_BAD_ARG(5);
	if (connect->qos & ~IBD_QOS_ALL || connect->flags)
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (READ_ONCE(ep->state) != DAT_EP_STATE_UNCONNECTED)
		return ibd_ep_state_error(ep);
	return ibd_ep_check_ready(ep);
}

static u32 ibd_connect_params(struct ibd_conn *conn, struct ibd_ep *ep,
			      const struct dat_connect *connect)
{
	struct ibd_conn_params *params = &conn->params;
	struct ibd_ia *ia = ep->queues.ia;

	params->remote_qual = connect->conn_qual;
	params->reads_in = ibd_read_depth(ep->attr.max_rdma_read_in, ia->limits.reads_in);
	params->reads_out = ibd_read_depth(ep->attr.max_rdma_read_out, ia->limits.reads_out);
	params->path.tos = ibd_qos_to_tos(connect->qos);
	params->size = connect->private_size;
	if (params->size)
		memcpy(params->data, connect->private_data, params->size);
	return conn->cm->aim(conn, connect);
}

/* All that can be refused comes first. Once the EP's state has changed, a failure is an event. */
static u32 ibd_connect(struct ibd_ep *ep, const struct ibd_cm_ops *cm,
		       const struct dat_connect *connect)
{
	struct ibd_ia *ia = ep->queues.ia;
	struct ibd_conn *conn;
	u32 ret;

	lockdep_assert_held(&ia->mutex);

	ret = ibd_connect_check(ep, connect);
	if (ret)
		return ret;
	conn = cm->create(ia);
	if (!conn)
		return DAT_OUT_OF(MEMORY);
	if (connect->timeout != DAT_TIMEOUT_INFINITE)
		conn->deadline = ibd_in_usecs(connect->timeout);

	ibd_claim(&ep->obj);
	ret = ibd_connect_params(conn, ep, connect) ?:
	      ibd_qp_create(&conn->qp, &ep->queues, ep->pz, ep->srq, ep->attr.max_rdma_read_out);
	ibd_unclaim(&ep->obj);
	if (ret)
		ibd_conn_release(conn);
	else
		conn->cm->connect(conn);
	return ret;
}

u32 ibd_ep_connect(struct dat_object *obj, const struct dat_connect *connect)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ep->queues.ia;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &ep->obj, NULL);
	return ibd_check_usable(ia, &ep->obj) ?: ibd_connect(ep, ep->cm, connect);
}

u32 ibd_ep_dup_connect(struct dat_object *obj, struct dat_ep *dup_ep,
		       const struct dat_connect *connect)
{
	struct ibd_ep *dup, *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ep->queues.ia;
	struct dat_connect same = *connect;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &ep->obj, NULL);
	ret = ibd_check_usable(ia, &ep->obj);
	if (ret)
		return ret;
	dup = ibd_object_find(ia, dup_ep, DAT_HANDLE_TYPE_EP);
	if (!dup)
		return DAT_BAD_HANDLE(EP);
	if (dup->queues.ud)
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (READ_ONCE(dup->state) != DAT_EP_STATE_CONNECTED)
		return ibd_ep_state_error(dup);

	same.local = &dup->local.sa;
	same.remote = &dup->remote.sa;
	same.conn_qual = dup->remote_qual;
	return ibd_connect(ep, dup->cm, &same);
}

u32 ibd_set_cm(struct dat_object *obj, enum dat_cm cm)
{
	struct ibd_object *ours = container_of(obj, struct ibd_object, dat);
	struct ibd_ia *ia = obj->parent ? ibd_ia(ours) : ibd_of(ia, obj);
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_alive(ours) ?: ibd_check_cm(ia, cm);
	if (!ret)
		*(obj->parent ? &ibd_of(ep, obj)->cm : &ia->cm) = ia->cms[cm];
	return ret;
}

u32 ibd_ep_disconnect(struct dat_object *obj, enum dat_close_flags flags)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	bool abrupt = flags == DAT_CLOSE_ABRUPT_FLAG;
	struct ibd_conn *conn;
	u32 ret = DAT_SUCCESS;

	guard(mutex)(&ep->queues.ia->mutex);
	ibd_await_unclaimed(ep->queues.ia, &ep->obj, NULL);
	ibd_ep_lock(ep);
	conn = ibd_ep_conn(ep);
	if (ep->obj.dead || (!conn && ep->state != DAT_EP_STATE_DISCONNECTED))
		ret = ibd_ep_state_error(ep);
	else if (conn && conn->state != IBD_CONN_ESTABLISHED)
		abrupt = true;
	else if (!abrupt && ep->state == DAT_EP_STATE_CONNECTED && !conn->reason)
		ibd_conn_close(conn);
	ibd_ep_unlock(ep);

	if (!ret && abrupt)
		ibd_ep_abort(ep);
	return ret;
}
