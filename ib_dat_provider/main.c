// SPDX-License-Identifier: GPL-2.0-only
/* The module, and the table of methods through which dat.ko calls it. */
#include <linux/module.h>
#include <kdapl_version.h>

#include "cm/rdma/conn.h"
#include "cm/rdma/route.h"
#include "cm/ud/ops.h"
#include "core/attr.h"
#include "debugfs.h"
#include "ep/connect.h"
#include "ep/cr.h"
#include "ep/datagram.h"
#include "ep/ep_setup.h"
#include "ep/free_notify.h"
#include "ep/keepalive.h"
#include "ep/outcome.h"
#include "ep/quiesce.h"
#include "ep/recv.h"
#include "ep/request.h"
#include "ep/resolve.h"
#include "evd.h"
#include "ia.h"
#include "port.h"
#include "queue/complete.h"
#include "queue/issue.h"
#include "queue/poll.h"
#include "queue/upcall.h"

static void ibd_release(struct dat_object *dat)
{
	struct ibd_object *obj = container_of(dat, struct ibd_object, dat);

	kfree_rcu(obj, rcu);
}

static const struct dat_ops ibd_ops = {
	.module			= THIS_MODULE,
	.release		= ibd_release,
	.ia_query		= ibd_ia_query,
	.ia_close		= ibd_ia_close,
	.ia_memtype_hint	= ibd_ia_memtype_hint,
	.ia_dma_map		= ibd_ia_dma_map,
	.ia_dma_unmap		= ibd_ia_dma_unmap,
	.evd_create		= ibd_evd_create,
	.evd_modify_upcall	= ibd_evd_modify_upcall,
	.evd_teardown		= ibd_evd_teardown,
	.evd_query		= ibd_evd_query,
	.evd_resize		= ibd_evd_resize,
	.evd_post_se		= ibd_evd_post_se,
	.evd_dequeue		= ibd_evd_dequeue,
	.evd_wait		= ibd_evd_wait,
	.evd_free		= ibd_evd_free,
	.pz_create		= ibd_pz_create,
	.pz_query		= ibd_pz_query,
	.pz_free		= ibd_pz_free,
	.lmr_create		= ibd_lmr_create,
	.lmr_query		= ibd_lmr_query,
	.lmr_free		= ibd_lmr_free,
	.lmr_sync		= ibd_lmr_sync,
	.rmr_create		= ibd_rmr_create,
	.rmr_query		= ibd_rmr_query,
	.rmr_bind		= ibd_rmr_bind,
	.rmr_revoke		= ibd_rmr_revoke,
	.rmr_free		= ibd_rmr_free,
	.ep_create		= ibd_ep_create,
	.ep_query		= ibd_ep_query,
	.ep_modify		= ibd_ep_modify,
	.ep_connect		= ibd_ep_connect,
	.ep_dup_connect		= ibd_ep_dup_connect,
	.ep_disconnect		= ibd_ep_disconnect,
	.ep_reset		= ibd_ep_reset,
	.ep_get_status		= ibd_ep_get_status,
	.ep_recv_query		= ibd_ep_recv_query,
	.ep_set_watermark	= ibd_ep_set_watermark,
	.ep_set_keepalive	= ibd_ep_set_keepalive,
	.ep_free		= ibd_ep_free,
	.post_request		= ibd_post_request,
	.post_single		= ibd_post_single,
	.post_recv		= ibd_post_recv,
	.srq_post_recv		= ibd_srq_post_recv,
	.psp_create		= ibd_psp_create,
	.psp_query		= ibd_psp_query,
	.rsp_create		= ibd_rsp_create,
	.rsp_query		= ibd_rsp_query,
	.sp_free		= ibd_sp_free,
	.cr_query		= ibd_cr_query,
	.cr_accept		= ibd_cr_accept,
	.cr_reject		= ibd_cr_reject,
	.cr_handoff		= ibd_cr_handoff,
	.srq_create		= ibd_srq_create,
	.srq_query		= ibd_srq_query,
	.srq_resize		= ibd_srq_resize,
	.srq_set_lw		= ibd_srq_set_lw,
	.srq_free		= ibd_srq_free,
};

static u32 ibd_get_addresses(struct dat_object *obj, struct sockaddr_storage *local,
			     struct sockaddr_storage *remote)
{
	if (obj->type == DAT_HANDLE_TYPE_CR)
		return ibd_cr_get_addresses(obj, local, remote);
	return ibd_ep_get_addresses(obj, local, remote);
}

static const struct dat_ext_ops ibd_ext_ops = {
	.is_in_net		= ibd_ia_is_in_net,
	.ia_open_net		= ibd_ia_open,
	.ia_status_net		= ibd_ia_status,
	.route_resolve_net	= ibd_route_resolve,
	.ia_diagnose		= ibd_ia_diagnose,
	.in_upcall		= ibd_in_upcall,
	.evd_wait_interruptible	= ibd_evd_wait_interruptible,
	.ep_default_attr	= ibd_ia_default_ep_attr,
	.ep_set_path		= ibd_ep_set_path,
	.ep_query_end		= ibd_ep_query_end,
	.get_addresses		= ibd_get_addresses,
	.ep_free_notify		= ibd_ep_free_notify,
	.set_cm			= ibd_set_cm,
	.psp_create_attr	= ibd_psp_create_attr,
	.ia_ib_address		= ibd_ia_ib_address,
	.ep_ib_address		= ibd_ep_ib_address,
	.ah_create		= ibd_ah_create,
	.ah_query		= ibd_ah_query,
	.ah_free		= ibd_ah_free,
	.ud_connect		= ibd_ud_connect,
	.ud_accept		= ibd_ud_accept,
	.post_send_ud		= ibd_post_send_ud,
};

/* This also undoes an ibd_alloc_resources() that got only part of the way. */
static void ibd_free_resources(void)
{
	ibd_workqueues_exit();
	ibd_wr_batches_exit();
	ibd_wc_batches_exit();
	ibd_rings_exit();
	ibd_rdma_conns_exit();
}

static int ibd_alloc_resources(void)
{
	return ibd_workqueues_init() ?: ibd_rdma_conns_init() ?: ibd_rings_init() ?:
	       ibd_wc_batches_init() ?: ibd_wr_batches_init();
}

static int __init ibd_init(void)
{
	int err;

	ibd_debugfs_init();
	err = ibd_alloc_resources() ?: ibd_ports_init(&ibd_ops, &ibd_ext_ops);
	if (err) {
		ibd_free_resources();
		ibd_debugfs_exit();
	}
	return err;
}
module_init(ibd_init);

static void __exit ibd_exit(void)
{
	/* A call may still be finding out that its object has been freed. */
	synchronize_rcu();
	ibd_ports_exit();
	ibd_free_resources();
	ibd_debugfs_exit();
}
module_exit(ibd_exit);

MODULE_DESCRIPTION("A DAT provider for every RDMA adapter port");
MODULE_LICENSE("GPL");
MODULE_VERSION(KDAPL_VERSION);
