// SPDX-License-Identifier: GPL-2.0-only
/* The calls that start a connection from the active side, and that end one. */
#include "conn.h"

/* The DiffServ classes EF, AF21, AF11 and CS1. The most urgent wish wins. */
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
	if (connect->private_size > IBD_MAX_PRIVATE)
		return DAT_BAD_ARG(5);
	if (connect->qos & ~IBD_QOS_ALL || connect->flags)
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (READ_ONCE(ep->state) != DAT_EP_STATE_UNCONNECTED)
		return ibd_ep_state_error(ep);
	return ibd_ep_check_ready(ep);
}

static u32 ibd_connect_prepare(struct ibd_conn *conn, struct ibd_ep *ep,
			       const struct dat_connect *connect)
{
	struct ibd_hello *hello = &conn->hello;
	u32 ret;

	ibd_addr_copy(&hello->remote, connect->remote);
	ret = ibd_pick_source(conn->ia->port, connect->local, &hello->remote, &hello->local);
	if (ret)
		return ret;
	hello->remote_port = ibd_qual_to_port(connect->conn_qual);
	hello->reads_in = ibd_read_depth(ep->attr.max_rdma_read_in, conn->ia->limits.reads_in);
	hello->reads_out = ibd_read_depth(ep->attr.max_rdma_read_out, conn->ia->limits.reads_out);
	hello->size = connect->private_size;
	if (hello->size)
		memcpy(hello->data, connect->private_data, hello->size);
	conn->tos = ibd_qos_to_tos(connect->qos);
	if (connect->timeout != DAT_TIMEOUT_INFINITE)
		conn->deadline = ibd_in_usecs(connect->timeout);

	conn->id = ibd_cm_create_id(conn);
	return conn->id ? ibd_qp_create(conn, ep) : DAT_OUT_OF(MEMORY);
}

/* Under ia->mutex. Once the EP's state has changed, a failure is an event. */
static u32 ibd_connect(struct ibd_ep *ep, const struct dat_connect *connect)
{
	u32 ret = ibd_connect_check(ep, connect);
	struct rdma_cm_id *id;
	struct ibd_conn *conn;

	if (ret)
		return ret;
	conn = ibd_conn_alloc(ibd_ia(&ep->obj));
	if (!conn)
		return DAT_OUT_OF(MEMORY);
	ret = ibd_connect_prepare(conn, ep, connect);
	if (ret) {
		ibd_conn_reap(conn);
		return ret;
	}

	/* rdma_destroy_id() takes this lock, so the conn outlasts its mutex. */
	id = conn->id;
	rdma_lock_handler(id);
	mutex_lock(&conn->mutex);
	spin_lock_bh(&ep->lock);
	ibd_conn_attach(conn, ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING, 0,
			connect->conn_qual);
	spin_unlock_bh(&ep->lock);
	ibd_cm_resolve(conn);
	mutex_unlock(&conn->mutex);
	rdma_unlock_handler(id);
	return DAT_SUCCESS;
}

u32 ibd_ep_connect(struct dat_object *obj, const struct dat_connect *connect)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ibd_ia(&ep->obj);

	guard(mutex)(&ia->mutex);
	return ibd_check_usable(ia, &ep->obj) ?: ibd_connect(ep, connect);
}

u32 ibd_ep_dup_connect(struct dat_object *obj, struct dat_ep *dup_ep,
		       const struct dat_connect *connect)
{
	struct ibd_ep *dup, *ep = ibd_of(ep, obj);
	struct ibd_ia *ia = ibd_ia(&ep->obj);
	struct dat_connect same = *connect;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ep->obj);
	if (ret)
		return ret;
	dup = ibd_object_find(ia, dup_ep, DAT_HANDLE_TYPE_EP);
	if (!dup)
		return DAT_BAD_HANDLE(EP);
	if (READ_ONCE(dup->state) != DAT_EP_STATE_CONNECTED)
		return ibd_ep_state_error(dup);

	same.local = &dup->local.sa;
	same.remote = &dup->remote.sa;
	same.conn_qual = dup->remote_qual;
	return ibd_connect(ep, &same);
}

u32 ibd_ep_disconnect(struct dat_object *obj, enum dat_close_flags flags)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	bool abrupt = flags == DAT_CLOSE_ABRUPT_FLAG;
	u32 ret = DAT_SUCCESS;

	guard(mutex)(&ibd_ia(&ep->obj)->mutex);
	spin_lock_bh(&ep->lock);
	if (ep->obj.dead || (!ep->conn && ep->state != DAT_EP_STATE_DISCONNECTED))
		ret = ibd_ep_state_error(ep);
	else if (ep->conn && ep->conn->phase != IBD_ESTABLISHED)
		abrupt = true;
	else if (!abrupt && ep->state == DAT_EP_STATE_CONNECTED && !ep->conn->reason)
		ibd_conn_close(ep->conn);
	spin_unlock_bh(&ep->lock);

	if (!ret && abrupt)
		ibd_ep_abort(ep, IBD_END_LOCAL);
	return ret;
}
