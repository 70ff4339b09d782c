// SPDX-License-Identifier: GPL-2.0-only
/*
 * Connection requests. A manager hands each over as a new conn, and it gets a handle under
 * ia->mutex, in the order of arrival. The manager's handler may not wait for that mutex, so
 * if it is taken, deferred work does the rest. Releasing its conn refuses a request.
 */
#include "ep/connect.h"
#include "ep/cr.h"
#include "ep/ep_setup.h"
#include "ep/state.h"

/* Holds the EP that the service point has for the request, or makes one if it is to. */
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
	/* A requester of ours never asks for none. irdma says so whatever was asked. */
	if (cr->params.reads_in || !ia->iwarp)
		attr.max_rdma_read_in = min_t(int, cr->params.reads_in, ia->limits.reads_in);
	attr.max_rdma_read_out = min_t(int, cr->params.reads_out, ia->limits.reads_out);
	ret = ibd_ep_make(ia, &none, &attr, &cr->ep);
	if (!ret)
		ibd_ep_hold(cr->ep, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	return ret;
}

static bool ibd_cr_announce(struct ibd_cr *cr, struct ibd_sp *sp)
{
	WRITE_ONCE(cr->ep_handle, cr->ep ? ibd_handle(&cr->ep->obj) : NULL);
	cr->event.event = (struct dat_event){
		.event_number = DAT_CONNECTION_REQUEST_EVENT,
		.event_data.cr_arrival_event_data = {
			.sp_handle.psp_handle = ibd_handle(&sp->obj),
			.local_ia_address_ptr = &cr->params.local.sa,
			.conn_qual = sp->conn_qual,
			.cr_handle = ibd_handle(&cr->obj),
		},
	};
	return ibd_event_entry_post(cr->evd, &cr->event);
}

static struct ibd_cr *ibd_cr_alloc(struct ibd_conn *conn)
{
	struct ibd_cr *cr = kzalloc(sizeof(*cr), GFP_KERNEL);

	if (cr) {
		cr->params = conn->params;
		ibd_event_entry_init(&cr->event, IBD_NODE_REQUEST);
	}
	return cr;
}

/* Makes @cr the request of @conn at @sp. On failure @cr is freed, and the conn is not. */
static u32 ibd_cr_publish(struct ibd_cr *cr, struct ibd_sp *sp, struct ibd_conn *conn)
{
	u32 ret;

	cr->params.local_qual = sp->conn_qual;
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
	conn->params.local_qual = sp->conn_qual;
	if (sp->obj.dat.type == DAT_HANDLE_TYPE_RSP) {
		sp->ep = NULL;
		sp->spent = true;
		sp->cm->unlisten(sp);
	}
	return DAT_SUCCESS;
}

/* The request gets its handle and its event, or is refused. */
static void ibd_cr_deliver(struct ibd_deferred *arrival)
{
	struct ibd_cr *cr = container_of(arrival, struct ibd_cr, arrival);
	struct ibd_conn *conn = cr->conn;
	struct ibd_sp *sp = cr->sp;
	u32 ret = DAT_FAILURE(ABORT);

	cr->conn = NULL;
	if (!ibd_check_usable(sp->ia, &sp->obj) && !sp->spent)
		ret = ibd_cr_publish(cr, sp, conn);
	else
		kfree(cr);
	if (ret == DAT_FAILURE(QUEUE_FULL) && ibd_evd_note_overflow(sp->evd))
		ibd_async_post(sp->ia, DAT_ASYNC_ERROR_EVD_OVERFLOW, sp->evd_handle,
			       DAT_EVD_OVERFLOW_ERROR);
	if (ret == DAT_FAILURE(QUEUE_FULL))
		conn->cm->reject_busy(conn);
	if (ret)
		ibd_conn_release(conn);
	atomic_dec(&sp->ia->arrivals);
	ibd_put(&sp->obj);
}

/* A manager calls this from its handler, with a conn that is NEW, which it thereby gives up. */
void ibd_cr_arrive(struct ibd_sp *sp, struct ibd_conn *conn)
{
	struct ibd_cr *cr = ibd_cr_alloc(conn);
	struct ibd_ia *ia = sp->ia;

	if (!cr)
		return ibd_conn_release(conn);
	cr->conn = conn;
	cr->sp = sp;
	ibd_get(&sp->obj);
	ibd_deferred_init(&cr->arrival, ibd_cr_deliver);

	/*
	 * If no other request is waiting and the IA is idle, this saves the hop to a worker.
	 * Not so for an RSP, whose delivery destroys the listener that we were called from.
	 */
	if (atomic_inc_return(&ia->arrivals) == 1 && sp->obj.dat.type == DAT_HANDLE_TYPE_PSP &&
	    mutex_trylock(&ia->mutex)) {
		ibd_cr_deliver(&cr->arrival);
		mutex_unlock(&ia->mutex);
	} else {
		ibd_defer(ia, &cr->arrival, 0);
	}
}

void ibd_cr_shut_down(struct ibd_cr *cr)
{
	if (cr->conn)
		ibd_conn_release(cr->conn);
	cr->conn = NULL;
}

void ibd_cr_destroy(struct ibd_cr *cr)
{
	ibd_cr_shut_down(cr);
	if (cr->ep)
		ibd_ep_let_go(cr->ep);
	ibd_event_entry_cancel(cr->evd, &cr->event);
	ibd_put(&cr->evd->obj);
	ibd_object_remove(&cr->obj);
}

/* The EVD is dead, so nobody is going to hear of these. */
void ibd_crs_refuse_queued(struct ibd_evd *evd)
{
	struct ibd_cr *cr, *next;

	ibd_for_each_safe(cr, next, ibd_ia(&evd->obj), CR)
		if (cr->evd == evd && !list_empty(&cr->event.node.link) && !cr->obj.claimed)
			ibd_cr_destroy(cr);
}

u32 ibd_cr_query(struct dat_object *obj, struct dat_cr_param *param)
{
	struct ibd_cr *cr = ibd_of(cr, obj);

	*param = (struct dat_cr_param){
		.remote_ia_address_ptr = &cr->params.remote.sa,
		.remote_port_qual = cr->params.remote_qual,
		.private_data_size = cr->params.size,
		.private_data = cr->params.size ? cr->params.data : NULL,
		.local_ep_handle = READ_ONCE(cr->ep_handle),
	};
	return DAT_SUCCESS;
}

u32 ibd_cr_get_addresses(struct dat_object *obj, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote)
{
	const struct ibd_conn_params *params = &ibd_of(cr, obj)->params;

	ibd_addr_export(local, &params->local, ibd_qual_to_port(params->local_qual));
	ibd_addr_export(remote, &params->remote, params->remote_qual);
	return DAT_SUCCESS;
}

/* This drops ia->mutex, so the conn is ours meanwhile, and not the request's. */
static u32 ibd_cr_connect(struct ibd_cr *cr, struct ibd_ep *ep, const void *data, u8 size)
{
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	struct ibd_conn *conn = cr->conn;
	struct ibd_conn_params *params = &conn->params;
	u32 ret;

	cr->conn = NULL;
	ret = ibd_qp_create(&conn->qp, &ep->queues, ep->pz, ep->srq, ep->attr.max_rdma_read_out);
	if (ret) {
		cr->conn = conn;
		if (READ_ONCE(ia->gone))
			ibd_cr_shut_down(cr);
		return ret;
	}

	/* We may read no deeper than the peer has offered to answer. */
	params->reads_in = ibd_read_depth(ep->attr.max_rdma_read_in, ia->limits.reads_in);
	params->reads_out = ibd_read_depth(ep->attr.max_rdma_read_out,
					   min_t(int, params->reads_out, ia->limits.reads_out));
	cr->ep = NULL;
	conn->cm->accept(conn, data, size);
	return DAT_SUCCESS;
}

u32 ibd_cr_accept(struct dat_object *obj, struct dat_ep *handle, int private_size,
		  const void *private_data)
{
	struct ibd_cr *cr = ibd_of(cr, obj);
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	struct ibd_ep *ep;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &cr->obj, handle);
	ret = ibd_check_usable(ia, &cr->obj);
	if (ret)
		return ret;
	ep = cr->ep ?: ibd_object_find(ia, handle, DAT_HANDLE_TYPE_EP);
	if (!ep || (cr->ep && handle))
		return DAT_BAD_HANDLE(EP);
	if (cr->params.datagram || ep->queues.ud)
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	if (private_size > cr->conn->cm->max_private_data)
		return DAT_BAD_ARG(3);
	if (!cr->ep && READ_ONCE(ep->state) != DAT_EP_STATE_UNCONNECTED)
		return ibd_ep_state_error(ep);
	ret = ibd_ep_check_ready(ep);
	if (ret)
		return ret;

	ibd_claim(&cr->obj);
	ibd_claim(&ep->obj);
	ret = ibd_cr_connect(cr, ep, private_data, private_size);
	ibd_unclaim(&ep->obj);
	ibd_unclaim(&cr->obj);
	if (!ret)
		ibd_cr_destroy(cr);
	return ret;
}

u32 ibd_cr_reject(struct dat_object *obj, int private_size, const void *private_data)
{
	struct ibd_cr *cr = ibd_of(cr, obj);
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &cr->obj, NULL);
	ret = ibd_check_alive(&cr->obj);
	if (ret)
		return ret;
	if (private_size > ia->max_private_data)
		return DAT_BAD_ARG(2);
	if (cr->conn)
		cr->conn->cm->reject(cr->conn, private_data, private_size);
	ibd_cr_destroy(cr);
	return DAT_SUCCESS;
}

u32 ibd_cr_handoff(struct dat_object *obj, u64 conn_qual)
{
	struct ibd_cr *cr = ibd_of(cr, obj);
	struct ibd_ia *ia = ibd_ia(&cr->obj);
	struct ibd_cr *next;
	struct ibd_sp *sp;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &cr->obj, NULL);
	ret = ibd_check_usable(ia, &cr->obj);
	if (ret)
		return ret;
	sp = ibd_sp_find(cr->conn, conn_qual);
	if (!sp)
		return DAT_BAD_ARG(2);
	next = ibd_cr_alloc(cr->conn);
	ret = next ? ibd_cr_publish(next, sp, cr->conn) : DAT_OUT_OF(MEMORY);
	if (ret)
		return ret;
	cr->conn = NULL;
	ibd_cr_destroy(cr);
	return DAT_SUCCESS;
}
