// SPDX-License-Identifier: GPL-2.0-only
/*
 * The UD manager's methods, and listening. A service point also listens on rdma_cm's
 * datagram service, which tells peers our QP, and keeps two from having one port number.
 */
#include "cm/attr.h"
#include "cm/rdma/listen.h"
#include "cm/ud/conn.h"
#include "cm/ud/ops.h"
#include "ep/sp.h"

static struct ibd_conn *ibd_ud_cm_create(struct ibd_ia *ia)
{
	struct ibd_manager *manager = ibd_manager_of(ia);
	struct ibd_exchange *exchange = manager ? ibd_exchange_alloc(ia, manager) : NULL;

	return exchange ? &exchange->conn : NULL;
}

static u32 ibd_ud_cm_listen(struct ibd_sp *sp)
{
	struct ibd_manager *manager = ibd_manager_of(sp->ia);
	u32 ret;

	if (!manager)
		return DAT_OUT_OF(MEMORY);
	WRITE_ONCE(sp->manager_qpn, manager->qpn);
	ret = ibd_rdma_listen(sp);
	if (ret || hash_hashed(&sp->by_port))
		return ret;

	guard(mutex)(&manager->listen_mutex);
	hash_add(manager->sps, &sp->by_port, ibd_qual_to_port(sp->conn_qual));
	return DAT_SUCCESS;
}

static void ibd_ud_cm_unlisten(struct ibd_sp *sp)
{
	ibd_rdma_unlisten(sp);
	if (!hash_hashed(&sp->by_port))
		return;

	guard(mutex)(&sp->ia->manager->listen_mutex);
	hash_del(&sp->by_port);
}

const struct ibd_cm_ops ibd_ud_cm_ops = {
	.max_private_data	= IBD_MAX_PRIVATE_DATA,
	.create			= ibd_ud_cm_create,
	.aim			= ibd_ud_cm_aim,
	.connect		= ibd_ud_cm_connect,
	.accept			= ibd_ud_cm_accept,
	.reject			= ibd_ud_cm_reject,
	.reject_busy		= ibd_ud_cm_reject_busy,
	.listen			= ibd_ud_cm_listen,
	.unlisten		= ibd_ud_cm_unlisten,
	.comm_est		= ibd_ud_cm_comm_est,
	.cancel			= ibd_ud_cm_cancel,
	.disconnect		= ibd_ud_cm_disconnect,
	.await_peer		= ibd_ud_cm_await_peer,
	.holds_qp		= ibd_ud_cm_holds_qp,
	.release		= ibd_ud_cm_release,
	.free			= ibd_ud_cm_free,
	.offer			= ibd_ud_cm_offer,
	.resolution		= ibd_ud_cm_resolution,
};

u32 ibd_ia_ib_address(struct dat_object *obj, struct dat_ib_address *address)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_manager *manager;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj) ?: ibd_check_cm(ia, DAT_CM_UD);
	if (ret)
		return ret;
	manager = ibd_manager_of(ia);
	return manager ? ibd_own_ib_address(ia, manager->qpn, address) : DAT_OUT_OF(MEMORY);
}
