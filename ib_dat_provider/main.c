// SPDX-License-Identifier: GPL-2.0-only
/* The module: its parameters, its workqueues and its table of methods. */
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <kdapl_version.h>

#include "conn.h"

bool ibd_debug __read_mostly;
module_param_named(debug, ibd_debug, bool, 0644);
MODULE_PARM_DESC(debug, "Log connection events and failed verbs");

bool ibd_force_iwarp;
module_param_named(force_iwarp, ibd_force_iwarp, bool, 0644);
MODULE_PARM_DESC(force_iwarp, "Follow iWARP's rules for RDMA reads on any adapter; read at each open");

unsigned int ibd_max_objects = 131072;
module_param_named(max_objects, ibd_max_objects, uint, 0644);
MODULE_PARM_DESC(max_objects, "Most objects of each type in one open IA (default 131072); read at each open");

struct workqueue_struct *ibd_wq;	/* whatever takes ia->mutex */
struct workqueue_struct *ibd_upcall_wq;
struct workqueue_struct *ibd_conn_wq;	/* timers and teardown, also in reclaim */
struct workqueue_struct *ibd_dial_wq;	/* may block for minutes */
struct workqueue_struct *ibd_reap_wq;	/* may block for seconds */

static const struct {
	struct workqueue_struct **wq;
	const char *name;
	unsigned int flags;
} ibd_queues[] = {
	{ &ibd_wq, "ibd", WQ_UNBOUND },
	{ &ibd_upcall_wq, "ibd_upcall", WQ_PERCPU | WQ_HIGHPRI | COMPAT_WQ_MAY_HOG },
	{ &ibd_conn_wq, "ibd_conn", WQ_UNBOUND | WQ_MEM_RECLAIM },
	{ &ibd_dial_wq, "ibd_dial", WQ_UNBOUND },
	{ &ibd_reap_wq, "ibd_reap", WQ_UNBOUND },
};

struct ibd_errand {
	struct work_struct work;
	struct completion done;
	u32 (*fn)(void *arg);
	void *arg;
	u32 ret;
};

static void ibd_errand_work(struct work_struct *work)
{
	struct ibd_errand *errand = container_of(work, struct ibd_errand, work);
	unsigned int noio = memalloc_noio_save();

	errand->ret = errand->fn(errand->arg);
	memalloc_noio_restore(noio);
	complete(&errand->done);
}

/*
 * siw makes its sockets in the caller's network namespace, and gives up on a
 * pending signal. A worker is in init_net and has none.
 */
u32 ibd_call_in_worker(u32 (*fn)(void *arg), void *arg)
{
	struct ibd_errand errand = { .fn = fn, .arg = arg };

	INIT_WORK_ONSTACK(&errand.work, ibd_errand_work);
	init_completion(&errand.done);
	queue_work(ibd_wq, &errand.work);
	wait_for_completion(&errand.done);
	destroy_work_on_stack(&errand.work);
	return errand.ret;
}

static void ibd_release(struct dat_object *dat)
{
	struct ibd_object *obj = container_of(dat, struct ibd_object, dat);

	kfree_rcu(obj, rcu);
}

const struct dat_ops ibd_ops = {
	.module			= THIS_MODULE,
	.release		= ibd_release,
	.ia_open		= ibd_ia_open,
	.ia_status		= ibd_ia_status,
	.route_resolve		= ibd_route_resolve,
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

/* Also undoes an ibd_alloc_resources() that got only part of the way. */
static void ibd_free_resources(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(ibd_queues); i++)
		if (*ibd_queues[i].wq)
			destroy_workqueue(*ibd_queues[i].wq);
	ibd_batches_exit();
	ibd_cqs_exit();
	ibd_rings_exit();
	ibd_conns_exit();
}

static int ibd_alloc_resources(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(ibd_queues); i++) {
		*ibd_queues[i].wq = alloc_workqueue("%s", ibd_queues[i].flags,
						    WQ_MAX_ACTIVE, ibd_queues[i].name);
		if (!*ibd_queues[i].wq)
			return -ENOMEM;
	}
	return ibd_conns_init() ?: ibd_rings_init() ?: ibd_cqs_init() ?: ibd_batches_init();
}

static int __init ibd_init(void)
{
	int err;

	ibd_debugfs_init();
	err = ibd_alloc_resources() ?: ibd_ports_init();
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
