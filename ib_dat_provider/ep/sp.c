// SPDX-License-Identifier: GPL-2.0-only
/*
 * Service points. A wildcard would listen on every adapter, so there is one
 * rdma_cm listener for each address of the port, and the set follows changes.
 */
#include "conn.h"

#define IBD_ANY_PORT_TRIES	32
/* Only iWARP has a backlog of its own. Ours is the EVD's queue length. */
#define IBD_MIN_BACKLOG		128
#define IBD_MAX_BACKLOG		1024

struct ibd_listener {
	struct list_head link;
	struct ibd_sp *sp;
	struct rdma_cm_id *id;
	union ibd_addr addr;
	bool stale;
	bool used;		/* a request has come to it */
};

static int ibd_listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_listener *listener = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		WRITE_ONCE(listener->used, true);
		return ibd_cr_arrive(listener->sp, id, &event->param.conn);
	}

	/* A bond has failed over, perhaps to another port. */
	WRITE_ONCE(listener->stale, true);
	ibd_addresses_changed();
	ibd_ia_add_chore(listener->sp->ia, IBD_CHORE_LISTENERS);
	return 0;
}

static void ibd_listener_destroy(struct ibd_listener *listener)
{
	rdma_destroy_id(listener->id);
	list_del(&listener->link);
	kfree(listener);
}

/* The first listener of a service point without a qualifier chooses one. */
static int ibd_listener_create(struct ibd_sp *sp, const union ibd_addr *addr)
{
	int backlog = clamp(READ_ONCE(sp->evd->qlen), IBD_MIN_BACKLOG, IBD_MAX_BACKLOG);
	struct ibd_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	struct rdma_cm_id *id;
	int err;

	if (!listener)
		return -ENOMEM;
	id = rdma_create_id(&init_net, ibd_listener_event, listener, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		kfree(listener);
		return -ENOMEM;
	}
	listener->sp = sp;
	listener->id = id;
	listener->addr = *addr;
	ibd_addr_set_port(&listener->addr, ibd_qual_to_port(sp->conn_qual));
	list_add_tail(&listener->link, &sp->listeners);

	err = rdma_bind_addr(id, &listener->addr.sa) ?:
	      (ibd_id_is_on(id, sp->ia->port) ? 0 : -ENODEV) ?:
	      rdma_listen(id, backlog);
	if (err) {
		ibd_dbg("cannot listen on %pISpc: error %d", &listener->addr, err);
		ibd_listener_destroy(listener);
	} else if (!sp->conn_qual) {
		sp->conn_qual = ibd_addr_port((union ibd_addr *)&id->route.addr.src_addr);
	}
	return err;
}

static bool ibd_sp_wants(struct ibd_sp *sp, const union ibd_addr *addr)
{
	struct ibd_listener *listener;

	list_for_each_entry(listener, &sp->listeners, link)
		if (ibd_addr_same(&listener->addr, addr))
			return false;
	return !sp->one_address || ibd_addr_same(&sp->address, addr);
}

/* Listens on each address that it can. Returns the error that matters most. */
static u32 ibd_sp_listen(struct ibd_sp *sp)
{
	struct ibd_listener *listener, *next;
	union ibd_addr *list;
	int i, count = ibd_port_addresses(sp->ia->port, &list);
	u32 ret = DAT_SUCCESS;

	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	list_for_each_entry_safe(listener, next, &sp->listeners, link)
		if (READ_ONCE(listener->stale) || !ibd_addr_find(list, count, &listener->addr))
			ibd_listener_destroy(listener);

	for (i = 0; i < count; i++) {
		int err = ibd_sp_wants(sp, &list[i]) ? ibd_listener_create(sp, &list[i]) : 0;

		/* The second is what somebody's wildcard listener gives. */
		if (err == -EADDRINUSE || err == -EADDRNOTAVAIL)
			ret = DAT_FAILURE(CONN_QUAL_IN_USE);
		else if (err == -ENOMEM)
			ret = ret ?: DAT_OUT_OF(MEMORY);
	}
	kvfree(list);
	return ret ?: list_empty(&sp->listeners) ? DAT_ERR_NO_ADDRESS : DAT_SUCCESS;
}

/*
 * No request arrives afterwards, though some may be waiting for the IA's work.
 *
 * On InfiniBand and RoCE the listeners share one id of ib_cm, and rdma_cm waits
 * for a request that is on its way in only when it destroys the last. Any other
 * it may free under that request. So the one most likely to get one goes last.
 */
void ibd_sp_shut_down(struct ibd_sp *sp)
{
	struct ibd_listener *listener, *next;

	list_for_each_entry_safe_reverse(listener, next, &sp->listeners, link)
		if (!READ_ONCE(listener->used))
			ibd_listener_destroy(listener);
	list_for_each_entry_safe_reverse(listener, next, &sp->listeners, link)
		ibd_listener_destroy(listener);
}

static u32 ibd_sp_start(void *arg)
{
	struct ibd_sp *sp = arg;
	int tries = IBD_ANY_PORT_TRIES;
	u32 ret;

	if (sp->conn_qual)
		return ibd_sp_listen(sp);

	/* What is free on one address may be taken on another, or in TCP. */
	while (tries--) {
		ret = ibd_sp_listen(sp);
		if (DAT_GET_TYPE(ret) != DAT_CONN_QUAL_IN_USE)
			return ret;
		ibd_sp_shut_down(sp);
		sp->conn_qual = 0;
	}
	return DAT_FAILURE(CONN_QUAL_UNAVAILABLE);
}

/* No event says that memory or a port has come free, so that takes another try. */
static void ibd_sp_refresh(struct ibd_sp *sp)
{
	u32 ret = sp->spent ? DAT_SUCCESS : ibd_sp_listen(sp);

	if (ret && ret != DAT_ERR_NO_ADDRESS)
		ibd_port_retry_listeners(sp->ia->port);
}

/* In the IA's work. */
void ibd_sps_refresh(struct ibd_ia *ia)
{
	struct ibd_sp *sp;

	ibd_for_each(sp, ia, PSP)
		ibd_sp_refresh(sp);
	ibd_for_each(sp, ia, RSP)
		ibd_sp_refresh(sp);
}

struct ibd_sp *ibd_sp_find(struct ibd_ia *ia, u64 conn_qual)
{
	u16 port = ibd_qual_to_port(conn_qual);
	struct ibd_sp *sp;

	ibd_for_each(sp, ia, PSP)
		if (ibd_qual_to_port(sp->conn_qual) == port)
			return sp;
	ibd_for_each(sp, ia, RSP)
		if (ibd_qual_to_port(sp->conn_qual) == port && !sp->spent)
			return sp;
	return NULL;
}

void ibd_sp_destroy(struct ibd_sp *sp)
{
	ibd_sp_shut_down(sp);
	if (sp->ep)
		ibd_ep_release(sp->ep);
	ibd_evd_use(sp->evd, false, -1);
	ibd_object_remove(&sp->obj);
}

/* The handle comes first, since a request takes a reference on it. */
static u32 ibd_sp_make(struct ibd_ia *ia, struct dat_listen *listen,
		       enum dat_handle_type type, struct ibd_ep *ep, void **handle)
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
	ret = ibd_call_in_worker(ibd_sp_start, sp);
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
	       ibd_sp_make(ia, listen, DAT_HANDLE_TYPE_PSP, NULL, (void **)handle);
}

u32 ibd_rsp_create(struct dat_object *obj, struct dat_listen *listen,
		   struct dat_ep *ep_handle, struct dat_rsp **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_ep *ep;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj);
	if (ret)
		return ret;
	ep = ibd_object_find(ia, ep_handle, DAT_HANDLE_TYPE_EP);
	if (ep_handle && !ep)
		return DAT_BAD_HANDLE(EP);
	if (ep && READ_ONCE(ep->state) != DAT_EP_STATE_UNCONNECTED)
		return ibd_ep_state_error(ep);
	listen->flags = ep ? DAT_PSP_CONSUMER_FLAG : DAT_PSP_PROVIDER_FLAG;
	return ibd_sp_make(ia, listen, DAT_HANDLE_TYPE_RSP, ep, (void **)handle);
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
