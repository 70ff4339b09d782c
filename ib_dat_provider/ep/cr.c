// SPDX-License-Identifier: GPL-2.0-only
/*
 * Connection requests. The listener's handler wraps the new id in a conn, which
 * gets a handle under ia->mutex, in the order of arrival. The handler may not wait
 * for that mutex, so if it is taken the IA's work does the rest. A request is
 * refused by dropping its conn.
 */
#include <rdma/ib_cm.h>

#include "conn.h"

/* That wait for the IA's work. The EVD's queue length applies after it. */
#define IBD_MAX_ARRIVALS	4096

static void ibd_hello_read(struct ibd_hello *hello, struct rdma_cm_id *id,
			   const struct rdma_conn_param *param)
{
	struct rdma_addr *addr = &id->route.addr;

	ibd_addr_copy(&hello->local, &addr->src_addr);
	ibd_addr_copy(&hello->remote, &addr->dst_addr);
	hello->remote_port = ibd_addr_port((union ibd_addr *)&addr->dst_addr);
	hello->reads_in = param->responder_resources;
	hello->reads_out = param->initiator_depth;
	if (param->private_data) {
		hello->size = min_t(u8, param->private_data_len, IBD_MAX_PRIVATE);
		memcpy(hello->data, param->private_data, hello->size);
	}
}

static u32 ibd_cr_find_ep(struct ibd_cr *cr, struct ibd_sp *sp)
{
	const struct dat_ep_links none = {};
	struct ibd_ia *ia = sp->ia;
	struct dat_ep_attr attr;
	u32 ret;

	if (sp->flags == DAT_PSP_CONSUMER_FLAG) {
		cr->ep = sp->ep;
		if (cr->ep)
			ibd_ep_hold(cr->ep, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
		return DAT_SUCCESS;
	}

	ibd_ep_default_attr(ia, &attr);
	attr.max_rdma_read_in = min_t(int, cr->hello.reads_in, ia->limits.reads_in);
	attr.max_rdma_read_out = min_t(int, cr->hello.reads_out, ia->limits.reads_out);
	ret = ibd_ep_make(ia, &none, &attr, &cr->ep);
	if (!ret)
		ibd_ep_hold(cr->ep, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	return ret;
}

static bool ibd_cr_announce(struct ibd_cr *cr, struct ibd_sp *sp)
{
	WRITE_ONCE(cr->ep_handle, cr->ep ? ibd_handle(&cr->ep->obj) : NULL);
	cr->notice.event = (struct dat_event){
		.event_number = DAT_CONNECTION_REQUEST_EVENT,
		.event_data.cr_arrival_event_data = {
			.sp_handle.psp_handle = ibd_handle(&sp->obj),
			.local_ia_address_ptr = &cr->hello.local.sa,
			.conn_qual = sp->conn_qual,
			.cr_handle = ibd_handle(&cr->obj),
		},
	};
	return ibd_notice_post(cr->evd, &cr->notice);
}

/* Makes a request of @conn at @sp. On failure the conn is still the caller's. */
static u32 ibd_cr_create(struct ibd_sp *sp, struct ibd_conn *conn)
{
	struct ibd_cr *cr = kzalloc(sizeof(*cr), GFP_KERNEL);
	u32 ret;

	if (!cr)
		return DAT_OUT_OF(MEMORY);
	cr->hello = conn->hello;
	ibd_notice_init(&cr->notice, IBD_NODE_REQUEST);
	ret = ibd_object_add(sp->ia, &cr->obj, DAT_HANDLE_TYPE_CR);
	if (ret) {
		kfree(cr);
		return ret;
	}
	cr->evd = sp->evd;
	ibd_get(&cr->evd->obj);

	ret = ibd_cr_find_ep(cr, sp);
	if (!ret && !ibd_cr_announce(cr, sp))
		ret = DAT_FAILURE(QUEUE_FULL);
	if (ret) {
		ibd_cr_destroy(cr);
		if (sp->ep)
			ibd_ep_hold(sp->ep, DAT_EP_STATE_RESERVED);
		return ret;
	}

	cr->conn = conn;
	if (sp->obj.dat.type == DAT_HANDLE_TYPE_RSP) {
		sp->ep = NULL;
		sp->spent = true;
		ibd_sp_shut_down(sp);
	}
	return DAT_SUCCESS;
}

/* Under ia->mutex. The conn becomes a request's, or is dropped. */
static void ibd_cr_deliver(struct ibd_sp *sp, struct ibd_conn *conn)
{
	u32 ret = DAT_FAILURE(ABORT);

	if (!ibd_check_usable(sp->ia, &sp->ia->obj) && !sp->obj.dead && !sp->spent)
		ret = ibd_cr_create(sp, conn);
	if (ret == DAT_FAILURE(QUEUE_FULL) && ibd_evd_note_overflow(sp->evd))
		ibd_async_post(sp->ia, DAT_ASYNC_ERROR_EVD_OVERFLOW, sp->evd_handle,
			       DAT_EVD_OVERFLOW_ERROR);
	if (ret)
		ibd_conn_reap(conn);
}

/* Under ia->mutex. Refuses them all if the IA is ending. */
void ibd_crs_deliver(struct ibd_ia *ia)
{
	struct ibd_conn *conn, *next;
	LIST_HEAD(arrivals);

	spin_lock_irq(&ia->lock);
	list_splice_init(&ia->arrivals, &arrivals);
	WRITE_ONCE(ia->num_arrivals, 0);
	spin_unlock_irq(&ia->lock);

	list_for_each_entry_safe(conn, next, &arrivals, arrival) {
		struct ibd_sp *sp = conn->sp;

		ibd_cr_deliver(sp, conn);
		ibd_put(&sp->obj);
	}
}

/*
 * Saves the hop to the IA's work when the IA is idle. Not for an RSP, whose
 * delivery destroys the listener that we were called from.
 */
static bool ibd_cr_try_deliver(struct ibd_sp *sp, struct ibd_conn *conn)
{
	struct ibd_ia *ia = sp->ia;
	bool first;

	if (sp->obj.dat.type != DAT_HANDLE_TYPE_PSP || !mutex_trylock(&ia->mutex))
		return false;
	first = !READ_ONCE(ia->num_arrivals);
	if (first)
		ibd_cr_deliver(sp, conn);
	mutex_unlock(&ia->mutex);
	return first;
}

static void ibd_cr_defer(struct ibd_sp *sp, struct ibd_conn *conn)
{
	struct ibd_ia *ia = sp->ia;

	conn->sp = sp;
	ibd_get(&sp->obj);
	spin_lock_irq(&ia->lock);
	list_add_tail(&conn->arrival, &ia->arrivals);
	WRITE_ONCE(ia->num_arrivals, ia->num_arrivals + 1);
	spin_unlock_irq(&ia->lock);
	ibd_ia_kick(ia);
}

/* In the listener's handler. An error makes rdma_cm refuse the request. */
int ibd_cr_arrive(struct ibd_sp *sp, struct rdma_cm_id *id,
		  const struct rdma_conn_param *param)
{
	struct ibd_ia *ia = sp->ia;
	struct ibd_conn *conn;

	if (!ibd_id_is_on(id, ia->port) || READ_ONCE(ia->num_arrivals) >= IBD_MAX_ARRIVALS)
		return -ECONNREFUSED;
	conn = ibd_conn_alloc(ia);
	if (!conn)
		return -ENOMEM;
	conn->passive = true;
	conn->id = id;
	ibd_hello_read(&conn->hello, id, param);
	id->context = conn;
	id->event_handler = ibd_cm_handler;

	if (!ibd_cr_try_deliver(sp, conn))
		ibd_cr_defer(sp, conn);
	return 0;
}

void ibd_cr_shut_down(struct ibd_cr *cr)
{
	if (cr->conn)
		ibd_conn_reap(cr->conn);
	cr->conn = NULL;
}

void ibd_cr_destroy(struct ibd_cr *cr)
{
	ibd_cr_shut_down(cr);
	if (cr->ep)
		ibd_ep_release(cr->ep);
	ibd_notice_cancel(cr->evd, &cr->notice);
	ibd_put(&cr->evd->obj);
	ibd_object_remove(&cr->obj);
}

/* The EVD is dead, so nobody is going to hear of these. */
void ibd_crs_refuse_queued(struct ibd_evd *evd)
{
	struct ibd_cr *cr, *next;

	ibd_for_each_safe(cr, next, ibd_ia(&evd->obj), CR)
		if (cr->evd == evd && !list_empty(&cr->notice.node.link))
			ibd_cr_destroy(cr);
}

u32 ibd_cr_query(struct dat_object *obj, struct dat_cr_param *param)
{
	struct ibd_cr *cr = ibd_of(cr, obj);

	*param = (struct dat_cr_param){
		.remote_ia_address_ptr = &cr->hello.remote.sa,
		.remote_port_qual = cr->hello.remote_port,
		.private_data_size = cr->hello.size,
		.private_data = cr->hello.size ? cr->hello.data : NULL,
		.local_ep_handle = READ_ONCE(cr->ep_handle),
	};
	return DAT_SUCCESS;
}

static void ibd_cr_connect(struct ibd_cr *cr, struct ibd_ep *ep, const void *data, u8 size)
{
	const struct ibd_limits *limits = &ibd_ia(&cr->obj)->limits;
	struct ibd_conn *conn = cr->conn;
	struct ibd_hello *hello = &conn->hello;
	struct rdma_cm_id *id = conn->id;

	rdma_lock_handler(id);
	mutex_lock(&conn->mutex);
	hello->reads_in = ibd_read_depth(ep->attr.max_rdma_read_in, limits->reads_in);
	hello->reads_out = ibd_read_depth(ep->attr.max_rdma_read_out,
					  min_t(int, hello->reads_out, limits->reads_out));
	spin_lock_bh(&ep->lock);
	ibd_conn_attach(conn, ep, DAT_EP_STATE_COMPLETION_PENDING,
			cr->notice.event.event_data.cr_arrival_event_data.conn_qual,
			hello->remote_port);
	spin_unlock_bh(&ep->lock);
	ibd_cm_accept(conn, data, size);
	mutex_unlock(&conn->mutex);
	rdma_unlock_handler(id);
}

u32 ibd_cr_accept(struct dat_object *obj, struct dat_ep *handle, int private_size,
		  const void *private_data)
{
	struct ibd_cr *cr = ibd_of(cr, obj);
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	struct ibd_ep *ep;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &cr->obj);
	if (ret)
		return ret;
	ep = cr->ep ?: ibd_object_find(ia, handle, DAT_HANDLE_TYPE_EP);
	if (!ep || (cr->ep && handle))
		return DAT_BAD_HANDLE(EP);
	if (private_size > IBD_MAX_PRIVATE)
		return DAT_BAD_ARG(3);
	if (!cr->ep && READ_ONCE(ep->state) != DAT_EP_STATE_UNCONNECTED)
		return ibd_ep_state_error(ep);
	ret = ibd_ep_check_ready(ep) ?: ibd_qp_create(cr->conn, ep);
	if (ret)
		return ret;

	ibd_cr_connect(cr, ep, private_data, private_size);
	cr->conn = NULL;
	cr->ep = NULL;
	ibd_cr_destroy(cr);
	return DAT_SUCCESS;
}

u32 ibd_cr_reject(struct dat_object *obj, int private_size, const void *private_data)
{
	u8 data[IBD_REJECT_MARKER_SIZE + IBD_MAX_PRIVATE] = IBD_REJECT_MARKER;
	struct ibd_cr *cr = ibd_of(cr, obj);
	u32 ret;

	guard(mutex)(&ibd_ia(&cr->obj)->mutex);
	ret = ibd_check_alive(&cr->obj);
	if (ret)
		return ret;
	if (private_size > IBD_MAX_PRIVATE)
		return DAT_BAD_ARG(2);
	if (private_size)
		memcpy(data + IBD_REJECT_MARKER_SIZE, private_data, private_size);

	/* If this fails the sender has given up, or sees a plain refusal. */
	if (cr->conn)
		rdma_reject(cr->conn->id, data, IBD_REJECT_MARKER_SIZE + private_size,
			    IB_CM_REJ_CONSUMER_DEFINED);
	ibd_cr_destroy(cr);
	return DAT_SUCCESS;
}

u32 ibd_cr_handoff(struct dat_object *obj, u64 conn_qual)
{
	struct ibd_cr *cr = ibd_of(cr, obj);
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	struct ibd_sp *sp;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &cr->obj);
	if (ret)
		return ret;
	sp = ibd_sp_find(ia, conn_qual);
	ret = sp ? ibd_cr_create(sp, cr->conn) : DAT_BAD_ARG(2);
	if (ret)
		return ret;
	cr->conn = NULL;
	ibd_cr_destroy(cr);
	return DAT_SUCCESS;
}
