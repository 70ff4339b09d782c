// SPDX-License-Identifier: GPL-2.0-only
/*
 * Listening over rdma_cm. A wildcard would listen on every adapter, so a service point has
 * one listener for each address of its port, and the set follows changes.
 *
 * A service point of the UD manager listens in the same way, but on the datagram service.
 *
 * The list of listeners belongs to the holder of ia->mutex, or to the worker that it waits for.
 */
#include <linux/sched/mm.h>

#include "cm/rdma/conn.h"
#include "cm/rdma/listen.h"
#include "core/netns.h"
#include "ep/cr.h"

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

/* An error makes rdma_cm refuse the request and destroy its id. */
static int ibd_listener_request(struct ibd_sp *sp, struct rdma_cm_id *id,
				const struct rdma_conn_param *request)
{
	struct ibd_conn *conn;
	unsigned int noio;

	if (!ibd_id_is_on(id, sp->ia->port))
		return -ECONNREFUSED;
	if (!ibd_cr_may_arrive(sp)) {
		ibd_rdma_reject_id_busy(id);
		return -EBUSY;
	}
	noio = memalloc_noio_save();
	conn = ibd_rdma_conn_of_request(sp->ia, sp->cm, id, request);
	if (conn)
		ibd_cr_arrive(sp, conn);
	memalloc_noio_restore(noio);
	return conn ? 0 : -ENOMEM;
}

/* Tells a peer the QP of our UD manager. The id has then done its job. */
static int ibd_listener_name_manager(struct ibd_sp *sp, struct rdma_cm_id *id)
{
	struct rdma_conn_param param = { .qp_num = READ_ONCE(sp->manager_qpn), .qkey = IBD_QKEY };

	if (ibd_id_is_on(id, sp->ia->port))
		rdma_accept(id, &param);
	return -ECONNREFUSED;
}

static int ibd_listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_listener *listener = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		WRITE_ONCE(listener->used, true);
		if (id->qp_type == IB_QPT_UD)
			return ibd_listener_name_manager(listener->sp, id);
		return ibd_listener_request(listener->sp, id, &event->param.conn);
	}

	/* A bond has failed over, perhaps to another port. */
	WRITE_ONCE(listener->stale, true);
	ibd_defer(listener->sp->ia, &listener->sp->ia->refresh_listeners, 0);
	return 0;
}

static void ibd_listener_destroy(struct ibd_listener *listener)
{
	rdma_destroy_id(listener->id);
	list_del(&listener->link);
	kfree(listener);
}

/* Returns -EADDRINUSE for any kind of rival. */
static int ibd_listener_start(struct ibd_listener *listener, int backlog)
{
	struct rdma_cm_id *id = listener->id;
	struct ibd_ia *ia = listener->sp->ia;
	int err = rdma_bind_addr(id, &listener->addr.sa);
	struct ibd_netns_visit visit;

	/* Somebody's wildcard listener gives this. So does an address that no link has any more. */
	if (err == -EADDRNOTAVAIL && id->route.addr.dev_addr.bound_dev_if)
		return -EADDRINUSE;
	if (err || !ibd_id_is_on(id, ia->port))
		return err ?: -ENODEV;

	ibd_netns_enter(&visit, ia->net, ia->quirks);
	err = rdma_listen(id, backlog);
	ibd_netns_leave(&visit);
	return err;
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
	id = sp->manager_qpn ? ibd_id_create_ud(sp->ia->net, ibd_listener_event, listener) :
			       ibd_id_create(sp->ia->net, ibd_listener_event, listener);
	if (!id) {
		kfree(listener);
		return -ENOMEM;
	}
	listener->sp = sp;
	listener->id = id;
	listener->addr = *addr;
	ibd_addr_set_port(&listener->addr, ibd_qual_to_port(sp->conn_qual));
	list_add_tail(&listener->link, &sp->listeners);

	err = ibd_listener_start(listener, backlog);
	if (err) {
		ibd_dbg("cannot listen on %pISpc: error %d", &listener->addr, err);
		ibd_listener_destroy(listener);
	} else if (!sp->conn_qual) {
		sp->conn_qual = ibd_addr_port(ibd_id_local(id));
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
	struct ibd_address *list;
	int i, count = ibd_port_addresses(sp->ia->port, sp->ia->net, &list);
	u32 ret = DAT_SUCCESS;

	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	list_for_each_entry_safe(listener, next, &sp->listeners, link)
		if (READ_ONCE(listener->stale) || !ibd_addr_find(list, count, &listener->addr))
			ibd_listener_destroy(listener);

	for (i = 0; i < count; i++) {
		const union ibd_addr *addr = &list[i].addr;
		int err = ibd_sp_wants(sp, addr) ? ibd_listener_create(sp, addr) : 0;

		if (err == -EADDRINUSE)
			ret = DAT_FAILURE(CONN_QUAL_IN_USE);
		else if (err == -ENOMEM)
			ret = ret ?: DAT_OUT_OF(MEMORY);
		else if (err)	/* This must not keep the other addresses from being served. */
			ibd_sps_refresh_later(sp->ia);
	}
	kvfree(list);
	return ret ?: list_empty(&sp->listeners) ? DAT_ERR_NO_ADDRESS : DAT_SUCCESS;
}

/*
 * No request arrives afterwards, though some may be waiting for ia->mutex.
 *
 * On InfiniBand and RoCE the listeners share one id of ib_cm, and rdma_cm waits
 * for a request that is on its way in only when it destroys the last. Any other
 * it may free under that request. So the one most likely to get one goes last.
 */
void ibd_rdma_unlisten(struct ibd_sp *sp)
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
		ibd_rdma_unlisten(sp);
		sp->conn_qual = 0;
	}
	return DAT_FAILURE(CONN_QUAL_UNAVAILABLE);
}

u32 ibd_rdma_listen(struct ibd_sp *sp)
{
	lockdep_assert_held(&sp->ia->mutex);

	return ibd_sync_work(ibd_sp_start, sp);
}
