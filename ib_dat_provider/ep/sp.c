// SPDX-License-Identifier: GPL-2.0-only
/*
 * Service points. A PSP takes any number of requests, and an RSP one, for an EP that it
 * may hold in reserve. The connection manager does the listening.
 */
#include "ep/sp.h"
#include "ep/state.h"

#define IBD_LISTEN_RETRY	HZ

/* No event says that memory or a port number has come free, so that takes another try. */
void ibd_sps_refresh_later(struct ibd_ia *ia)
{
	ibd_defer(ia, &ia->refresh_listeners, IBD_LISTEN_RETRY);
}

static void ibd_sp_refresh(struct ibd_sp *sp)
{
	u32 ret = sp->spent ? DAT_SUCCESS : sp->cm->listen(sp);

	if (ret && ret != DAT_ERR_NO_ADDRESS)
		ibd_sps_refresh_later(sp->ia);
}

/* This is deferred work of the IA, for when its port's addresses may have changed. */
void ibd_sps_refresh(struct ibd_deferred *deferred)
{
	struct ibd_ia *ia = container_of(deferred, struct ibd_ia, refresh_listeners);
	struct ibd_sp *sp;

	if (ibd_check_usable(ia, &ia->obj))
		return;
	ibd_for_each(sp, ia, PSP)
		ibd_sp_refresh(sp);
	ibd_for_each(sp, ia, RSP)
		ibd_sp_refresh(sp);
}

static bool ibd_sp_takes(const struct ibd_sp *sp, const struct ibd_conn *conn, u64 conn_qual)
{
	return ibd_qual_to_port(sp->conn_qual) == ibd_qual_to_port(conn_qual) && !sp->spent &&
	       sp->cm == conn->cm && sp->datagram == conn->params.datagram;
}

/* Finds the service point that the request of @conn would have reached at @conn_qual. */
struct ibd_sp *ibd_sp_find(const struct ibd_conn *conn, u64 conn_qual)
{
	struct ibd_sp *sp;

	lockdep_assert_held(&conn->ia->mutex);

	ibd_for_each(sp, conn->ia, PSP)
		if (ibd_sp_takes(sp, conn, conn_qual))
			return sp;
	ibd_for_each(sp, conn->ia, RSP)
		if (ibd_sp_takes(sp, conn, conn_qual))
			return sp;
	return NULL;
}

void ibd_sp_destroy(struct ibd_sp *sp)
{
	sp->cm->unlisten(sp);
	if (sp->ep)
		ibd_ep_let_go(sp->ep);
	ibd_evd_use(sp->evd, false, -1);
	ibd_object_remove(&sp->obj);
}

/* The handle comes first, since a request takes a reference on it. */
static u32 ibd_sp_make(struct ibd_ia *ia, struct dat_listen *listen, const struct ibd_cm_ops *cm,
		       bool datagram, enum dat_handle_type type, struct ibd_ep *ep, void **handle)
{
	struct ibd_evd *evd = ibd_evd_find(ia, listen->evd, DAT_EVD_CR_FLAG);
	struct ibd_sp *sp;
	u32 ret;

	if (!evd || evd->solicited_users)
		return DAT_BAD_HANDLE(EVD_CR);
	sp = kzalloc(sizeof(*sp), GFP_KERNEL);
	if (!sp)
		return DAT_OUT_OF(MEMORY);
	sp->ia = ia;
	sp->cm = cm;
	sp->datagram = datagram;
	sp->evd = evd;
	sp->evd_handle = listen->evd;
	sp->ep_handle = ep ? ibd_handle(&ep->obj) : NULL;
	sp->conn_qual = listen->conn_qual;
	sp->flags = listen->flags;
	sp->one_address = listen->local;
	if (listen->local)
		ibd_addr_copy(&sp->address, listen->local);
	INIT_LIST_HEAD(&sp->listeners);

	ret = ibd_object_add(ia, &sp->obj, type);
	if (ret) {
		kfree(sp);
		return ret;
	}
	ibd_evd_use(evd, false, 1);
	ret = sp->cm->listen(sp);
	if (ret) {
		ibd_sp_destroy(sp);
		return ret;
	}

	sp->ep = ep;
	if (ep)
		ibd_ep_hold(ep, DAT_EP_STATE_RESERVED);
	listen->conn_qual = sp->conn_qual;
	*handle = ibd_handle(&sp->obj);
	return DAT_SUCCESS;
}

u32 ibd_psp_create(struct dat_object *obj, struct dat_listen *listen,
		   struct dat_psp **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);

	guard(mutex)(&ia->mutex);
	return ibd_check_usable(ia, &ia->obj) ?:
	       ibd_sp_make(ia, listen, ia->cm, false, DAT_HANDLE_TYPE_PSP, NULL, (void **)handle);
}

u32 ibd_psp_create_attr(struct dat_object *obj, const struct dat_psp_attr *attr,
			struct dat_psp **handle)
{
	struct dat_listen listen = { attr->conn_qual, attr->local, attr->evd, attr->flags };
	bool datagram = attr->service_type == DAT_IB_SERVICE_TYPE_UD;
	struct ibd_ia *ia = ibd_of(ia, obj);

	guard(mutex)(&ia->mutex);
	return ibd_check_usable(ia, &ia->obj) ?: ibd_check_cm(ia, attr->cm) ?:
	       ibd_sp_make(ia, &listen, ia->cms[attr->cm], datagram, DAT_HANDLE_TYPE_PSP, NULL,
			   (void **)handle);
}

u32 ibd_rsp_create(struct dat_object *obj, struct dat_listen *listen,
		   struct dat_ep *ep_handle, struct dat_rsp **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_ep *ep;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_await_unclaimed(ia, &ia->obj, ep_handle);
	ret = ibd_check_usable(ia, &ia->obj);
	if (ret)
		return ret;
	ep = ibd_object_find(ia, ep_handle, DAT_HANDLE_TYPE_EP);
	if (ep_handle && !ep)
		return DAT_BAD_HANDLE(EP);
	if (ep && READ_ONCE(ep->state) != DAT_EP_STATE_UNCONNECTED)
		return ibd_ep_state_error(ep);
	listen->flags = ep ? DAT_PSP_CONSUMER_FLAG : DAT_PSP_PROVIDER_FLAG;
	return ibd_sp_make(ia, listen, ep ? ep->cm : ia->cm, false, DAT_HANDLE_TYPE_RSP, ep,
			   (void **)handle);
}

u32 ibd_psp_query(struct dat_object *obj, struct dat_psp_param *param)
{
	struct ibd_sp *sp = ibd_of(sp, obj);

	*param = (struct dat_psp_param){
		.ia_handle = obj->parent->handle,
		.conn_qual = sp->conn_qual,
		.evd_handle = sp->evd_handle,
		.psp_flags = sp->flags,
	};
	return DAT_SUCCESS;
}

u32 ibd_rsp_query(struct dat_object *obj, struct dat_rsp_param *param)
{
	struct ibd_sp *sp = ibd_of(sp, obj);

	*param = (struct dat_rsp_param){
		.ia_handle = obj->parent->handle,
		.conn_qual = sp->conn_qual,
		.evd_handle = sp->evd_handle,
		.ep_handle = sp->ep_handle,
	};
	return DAT_SUCCESS;
}

u32 ibd_sp_free(struct dat_object *obj)
{
	struct ibd_sp *sp = ibd_of(sp, obj);
	u32 ret;

	guard(mutex)(&sp->ia->mutex);
	ret = ibd_check_alive(&sp->obj);
	if (!ret)
		ibd_sp_destroy(sp);
	return ret;
}
