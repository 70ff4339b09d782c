// SPDX-License-Identifier: GPL-2.0-only
/*
 * The device: "rdma link add NAME type strict netdev LINK", its attributes,
 * and its port and fatal events. The link lends its addresses and its state;
 * no packet crosses it.
 */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/platform_device.h>
#include <net/addrconf.h>
#include <rdma/rdma_netlink.h>

#include "strict.h"

/* The core finds a driver's devices by this number. No real driver has it. */
#define STRICT_DRIVER_ID ((enum rdma_driver_id)0x7f)

static unsigned int max_objects = 1024;
module_param(max_objects, uint, 0444);
MODULE_PARM_DESC(max_objects, "PDs, CQs, QPs, SRQs and MRs of one device, each (default 1024)");

/* The start of every verb that creates something. */
int strict_get_object(struct strict_dev *dev, enum strict_kind kind, const char *verb)
{
	might_sleep();
	if (strict_verb_fails(dev, verb))
		return -ENOMEM;
	if (READ_ONCE(dev->dead))
		return -EIO;
	if (!atomic_add_unless(&dev->count[kind], 1, max_objects))
		return -ENOMEM;
	atomic_inc(&strict_controls.objects);
	return 0;
}

void strict_put_object(struct strict_dev *dev, enum strict_kind kind)
{
	might_sleep();
	atomic_dec(&dev->count[kind]);
	atomic_dec(&strict_controls.objects);
}

static int strict_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	*attr = (struct ib_device_attr) {
		.sys_image_guid = ibdev->node_guid,
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_pd = max_objects,
		.max_cq = max_objects,
		.max_cqe = STRICT_MAX_CQE,
		.max_qp = max_objects,
		.max_qp_wr = STRICT_MAX_WR,
		.max_send_sge = STRICT_MAX_SGE,
		.max_recv_sge = STRICT_MAX_SGE,
		.max_sge_rd = 1,
		.max_qp_rd_atom = STRICT_MAX_READS,
		.max_qp_init_rd_atom = STRICT_MAX_READS,
		.max_res_rd_atom = STRICT_MAX_READS * max_objects,
		.max_srq = max_objects,
		.max_srq_wr = STRICT_MAX_SRQ_WR,
		.max_srq_sge = STRICT_MAX_SRQ_SGE,
		.max_mr = max_objects,
		.max_mr_size = STRICT_MAX_MR_PAGES * PAGE_SIZE,
		.max_fast_reg_page_list_len = STRICT_MAX_MR_PAGES,
		.page_size_cap = PAGE_SIZE,
	};
	return 0;
}

static int strict_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	bool up = READ_ONCE(to_strict(dev, ibdev)->port_up);

	if (!READ_ONCE(strict_controls.silent_port)) {
		attr->state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
		attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	}
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->gid_tbl_len = 1;
	attr->max_msg_sz = STRICT_MAX_MESSAGE;
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_1X;
	return 0;
}

static int strict_port_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *imm)
{
	imm->core_cap_flags = RDMA_CORE_PORT_IWARP;
	imm->gid_tbl_len = 1;
	return 0;
}

/* rdma_cm matches an iWARP port to a link by the MAC address in its GID. */
static int strict_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	memset(gid, 0, sizeof(*gid));
	memcpy(gid->raw, to_strict(dev, ibdev)->mac, ETH_ALEN);
	return 0;
}

static int strict_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return strict_get_object(to_strict(dev, pd->device), STRICT_PD, "alloc_pd");
}

static int strict_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, pd->device);

	if (atomic_read(&pd->usecnt))
		strict_violation(dev, "PD freed while in use");
	strict_put_object(dev, STRICT_PD);
	return 0;
}

/* Runs once every client's remove method has returned. */
static void strict_dealloc_driver(struct ib_device *ibdev)
{
	struct strict_dev *dev = to_strict(dev, ibdev);
	int kind;

	for (kind = 0; kind < STRICT_KINDS; kind++)
		if (atomic_read(&dev->count[kind]))
			strict_violation(dev, "objects outlive the device");
	hrtimer_cancel(&dev->engine);
	xa_destroy(&dev->qps);
	xa_destroy(&dev->mrs);
	platform_device_unregister(dev->pdev);
}

/* There are no user contexts. ib_core moves only a device that has this to another namespace. */
static void strict_disassociate_ucontext(struct ib_ucontext *context)
{
}

static const struct ib_device_ops strict_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = STRICT_DRIVER_ID,
	.alloc_pd = strict_alloc_pd,
	.dealloc_driver = strict_dealloc_driver,
	.dealloc_pd = strict_dealloc_pd,
	.disassociate_ucontext = strict_disassociate_ucontext,
	.get_port_immutable = strict_port_immutable,
	.query_device = strict_query_device,
	.query_gid = strict_query_gid,
	.query_port = strict_query_port,
	INIT_RDMA_OBJ_SIZE(ib_pd, strict_pd, ib),
};

static void strict_report(struct strict_dev *dev, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ib, .event = type, .element.port_num = 1 };

	ib_dispatch_event(&event);
}

/* Resets every connection. A dead device takes its unconnected QPs along. */
static void strict_reset_connections(struct strict_dev *dev)
{
	struct strict_qp *qp;
	unsigned long qpn;

	spin_lock_irq(&dev->lock);
	xa_for_each(&dev->qps, qpn, qp)
		if (qp->cm_id || dev->dead)
			strict_cm_close(qp, -ECONNRESET);
	spin_unlock_irq(&dev->lock);
}

static struct ib_device *strict_get_by_name(const char *name)
{
	struct ib_device *ibdev = NULL;
	struct net_device *link;

	rcu_read_lock();
	for_each_netdev_rcu(&init_net, link) {
		ibdev = ib_device_get_by_netdev(link, STRICT_DRIVER_ID);
		if (!ibdev)
			continue;
		if (!strcmp(dev_name(&ibdev->dev), name))
			break;
		ib_device_put(ibdev);
		ibdev = NULL;
	}
	rcu_read_unlock();
	return ibdev;
}

/**
 * strict_raise_fatal() - kill a strict device, as a firmware crash would
 * @name: the device's name
 *
 * Every QP is flushed, and nothing can be created on the device again.
 *
 * Context: May sleep.
 * Return: 0, or -ENODEV if no strict device has that name.
 */
int strict_raise_fatal(const char *name)
{
	struct ib_device *ibdev = strict_get_by_name(name);
	struct strict_dev *dev;

	if (!ibdev)
		return -ENODEV;
	dev = to_strict(dev, ibdev);
	WRITE_ONCE(dev->dead, true);
	strict_report(dev, IB_EVENT_DEVICE_FATAL);
	strict_reset_connections(dev);
	ib_device_put(ibdev);
	return 0;
}
EXPORT_SYMBOL_GPL(strict_raise_fatal);

static bool strict_link_is_up(const struct net_device *link)
{
	return netif_running(link) && netif_carrier_ok(link);
}

static int strict_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *link = netdev_notifier_info_to_dev(info);
	struct ib_device *ibdev = ib_device_get_by_netdev(link, STRICT_DRIVER_ID);
	bool up = strict_link_is_up(link);
	struct strict_dev *dev;

	if (!ibdev)
		return NOTIFY_DONE;
	dev = to_strict(dev, ibdev);
	if (event == NETDEV_UNREGISTER) {
		ib_unregister_device_queued(ibdev);
	} else if (up != dev->port_up) {
		WRITE_ONCE(dev->port_up, up);
		if (!READ_ONCE(strict_controls.silent_port))
			strict_report(dev, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
		if (!up)
			strict_reset_connections(dev);
	}
	ib_device_put(ibdev);
	return NOTIFY_OK;
}

static struct notifier_block strict_netdev_notifier = {
	.notifier_call = strict_netdev_event,
};

static int strict_add_dma_device(struct strict_dev *dev)
{
	struct platform_device *pdev;

	pdev = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_AUTO, NULL, 0);
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	dev->pdev = pdev;
	dev->ib.dev.parent = &pdev->dev;

	/* A bounce buffer then keeps its offset in the page, which an MR needs. */
	dma_set_min_align_mask(&pdev->dev, PAGE_SIZE - 1);
	dma_set_max_seg_size(&pdev->dev, STRICT_MAX_MESSAGE);
	return dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
}

static void strict_init_device(struct strict_dev *dev, struct net_device *link)
{
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->listeners);
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC1);
	xa_init_flags(&dev->mrs, XA_FLAGS_ALLOC1);
	strict_engine_init(dev);
	memcpy(dev->mac, link->dev_addr, ETH_ALEN);
	dev->port_up = strict_link_is_up(link);

	dev->ib.node_type = RDMA_NODE_RNIC;
	dev->ib.phys_port_cnt = 1;
	dev->ib.num_comp_vectors = num_possible_cpus();
	addrconf_addr_eui48((u8 *)&dev->ib.node_guid, dev->mac);
	strscpy(dev->ib.node_desc, "strict test adapter", sizeof(dev->ib.node_desc));
	strscpy(dev->ib.iw_ifname, link->name, sizeof(dev->ib.iw_ifname));
	ib_set_device_ops(&dev->ib, &strict_device_ops);
	ib_set_device_ops(&dev->ib, &strict_cm_ops);
	ib_set_device_ops(&dev->ib, &strict_cq_ops);
	ib_set_device_ops(&dev->ib, &strict_mr_ops);
	ib_set_device_ops(&dev->ib, &strict_qp_ops);
}

static int strict_newlink(const char *name, struct net_device *link)
{
	struct ib_device *other;
	struct strict_dev *dev;
	int err;

	if (link->type != ARPHRD_ETHER)
		return -EINVAL;
	other = ib_device_get_by_netdev(link, RDMA_DRIVER_UNKNOWN);
	if (other) {
		ib_device_put(other);
		return -EEXIST;
	}

	dev = ib_alloc_device(strict_dev, ib);
	if (!dev)
		return -ENOMEM;
	strict_init_device(dev, link);
	err = strict_add_dma_device(dev);
	if (!err)
		err = ib_device_set_netdev(&dev->ib, link, 1);
	if (!err)
		err = ib_register_device(&dev->ib, name, &dev->pdev->dev);
	if (err)
		ib_dealloc_device(&dev->ib);
	return err;
}

static struct rdma_link_ops strict_link_ops = {
	.type = "strict",
	.newlink = strict_newlink,
};

static int __init strict_init(void)
{
	int err = register_netdevice_notifier(&strict_netdev_notifier);

	if (err)
		return err;
	strict_debugfs_create();
	rdma_link_register(&strict_link_ops);
	return 0;
}

static void __exit strict_exit(void)
{
	rdma_link_unregister(&strict_link_ops);
	strict_debugfs_remove();
	ib_unregister_driver(STRICT_DRIVER_ID);
	unregister_netdevice_notifier(&strict_netdev_notifier);
}

module_init(strict_init);
module_exit(strict_exit);
MODULE_ALIAS_RDMA_LINK("strict");
MODULE_DESCRIPTION("An iWARP adapter for tests that enforces the rules of hardware");
MODULE_LICENSE("GPL");
