// SPDX-License-Identifier: GPL-2.0-only
/*
 * The devices: "rdma link add NAME type TYPE netdev LINK", their attributes, and their port
 * and fatal events. TYPE is strict for iWARP, strict_roce or strict_ib. No packet crosses the
 * link. It lends its state, and to an Ethernet device its addresses too.
 */
#include <linux/module.h>
#include <linux/netdevice.h>
#include <net/addrconf.h>
#include <rdma/rdma_netlink.h>

#include "strict.h"

static unsigned int max_objects = 1024;
module_param(max_objects, uint, 0444);
MODULE_PARM_DESC(max_objects, "PDs, CQs, QPs, SRQs and MRs of a plain iWARP device, each (default 1024)");

static char model[16];
module_param_string(model, model, sizeof(model), 0644);
MODULE_PARM_DESC(model, "The driver whose limits and habits new devices get (default: none)");

DEFINE_SPINLOCK(strict_lock);
LIST_HEAD(strict_devices);

/* The start of every verb that creates something. */
int strict_get_object(struct strict_dev *dev, enum strict_kind kind, const char *verb)
{
	strict_verb_sleeps();
	if (strict_verb_fails(dev, verb))
		return -ENOMEM;
	if (READ_ONCE(dev->dead))
		return -EIO;
	if (!atomic_add_unless(&dev->count[kind], 1, dev->max_objects))
		return -ENOMEM;
	atomic_inc(&strict_controls.objects);
	return 0;
}

void strict_put_object(struct strict_dev *dev, enum strict_kind kind)
{
	strict_verb_sleeps();
	atomic_dec(&dev->count[kind]);
	atomic_dec(&strict_controls.objects);
}

static int strict_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibdev);
	const struct strict_model *limits = dev->model;
	bool iwarp = strict_is(dev, STRICT_IWARP);

	*attr = (struct ib_device_attr) {
		.sys_image_guid = ibdev->node_guid,
		.vendor_id = limits->vendor_id,
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_pd = dev->max_objects,
		.max_cq = dev->max_objects,
		.max_cqe = limits->cqe,
		.max_qp = dev->max_objects,
		.max_qp_wr = limits->qp_wr,
		.max_send_sge = limits->send_sge,
		.max_recv_sge = limits->recv_sge,
		.max_sge_rd = limits->read_sge,
		.max_qp_rd_atom = limits->reads_in,
		.max_qp_init_rd_atom = limits->reads_out,
		.max_res_rd_atom = limits->reads_in * dev->max_objects,
		.atomic_cap = limits->atomics && !iwarp ? IB_ATOMIC_HCA : IB_ATOMIC_NONE,
		.max_srq = limits->srq_wr ? dev->max_objects : 0,
		.max_srq_wr = limits->srq_wr,
		.max_srq_sge = limits->srq_sge,
		.max_mr = dev->max_objects,
		.max_mr_size = (u64)limits->mr_pages * PAGE_SIZE,
		.max_fast_reg_page_list_len = limits->mr_pages,
		.page_size_cap = limits->page_sizes,
		.max_ah = iwarp ? 0 : INT_MAX,
		.max_pkeys = strict_is(dev, STRICT_IB) ? STRICT_PKEYS : !iwarp,
		.local_ca_ack_delay = 15,
	};
	return 0;
}

static bool strict_port_is_silent(struct strict_dev *dev)
{
	return READ_ONCE(strict_controls.silent_port) || strict_has(dev, NO_PORT_EVENTS);
}

/* What the ports of all protocols report alike. */
void strict_describe_port(struct strict_dev *dev, struct ib_port_attr *attr)
{
	if (!strict_port_is_silent(dev)) {
		attr->state = READ_ONCE(dev->port_state);
		attr->phys_state = attr->state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING :
								 IB_PORT_PHYS_STATE_LINK_UP;
	}
	attr->port_cap_flags = READ_ONCE(dev->port_caps);
	attr->max_msg_sz = dev->model->message;
	attr->max_mtu = STRICT_MTU;
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_4X;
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

/* Tells the devices on @link that something has changed there. */
static void strict_link_changed(const struct net_device *link)
{
	struct strict_dev *dev;

	lockdep_assert_held(&strict_lock);

	list_for_each_entry(dev, &strict_devices, node)
		if (link && dev->link == link)
			dev->transport->link_changed(dev);
}

/* Runs once every client's remove method has returned. */
static void strict_dealloc_driver(struct ib_device *ibdev)
{
	struct strict_dev *dev = to_strict(dev, ibdev);
	int kind;

	for (kind = 0; kind < STRICT_KINDS; kind++)
		if (atomic_read(&dev->count[kind]))
			strict_violation(dev, "objects outlive the device");
	spin_lock_irq(&strict_lock);
	list_del(&dev->node);
	strict_link_changed(dev->link);
	spin_unlock_irq(&strict_lock);
	xa_destroy(&dev->qps);
	xa_destroy(&dev->mrs);
	strict_bus_detach(dev);
}

/* There are no user contexts. ib_core moves only a device that has this to another namespace. */
static void strict_disassociate_ucontext(struct ib_ucontext *context)
{
}

static const struct ib_device_ops strict_device_ops = {
	.owner = THIS_MODULE,
	.alloc_pd = strict_alloc_pd,
	.dealloc_driver = strict_dealloc_driver,
	.dealloc_pd = strict_dealloc_pd,
	.disassociate_ucontext = strict_disassociate_ucontext,
	.query_device = strict_query_device,
	INIT_RDMA_OBJ_SIZE(ib_pd, strict_pd, ib),
};

/* Any context. The core's queue must get no event of a device that it has let go. */
void strict_report(struct strict_dev *dev, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ib, .event = type, .element.port_num = 1 };

	if (!ib_device_try_get(&dev->ib))
		return;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ib);
}

void strict_set_port_state(struct strict_dev *dev, enum ib_port_state state)
{
	bool was_active = dev->port_state == IB_PORT_ACTIVE;

	lockdep_assert_held(&strict_lock);

	WRITE_ONCE(dev->port_state, state);
	if (was_active != (state == IB_PORT_ACTIVE) && !strict_port_is_silent(dev))
		strict_report(dev, was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE);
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
	struct strict_dev *dev;
	struct strict_qp *qp;
	unsigned long qpn;
	int err = -ENODEV;

	spin_lock_irq(&strict_lock);
	list_for_each_entry(dev, &strict_devices, node) {
		if (!ib_device_try_get(&dev->ib))
			continue;
		if (!strcmp(dev_name(&dev->ib.dev), name)) {
			WRITE_ONCE(dev->dead, true);
			strict_report(dev, IB_EVENT_DEVICE_FATAL);
			xa_for_each(&dev->qps, qpn, qp)
				strict_qp_fail(qp);
			err = 0;
		}
		ib_device_put(&dev->ib);
	}
	spin_unlock_irq(&strict_lock);
	return err;
}
EXPORT_SYMBOL_GPL(strict_raise_fatal);

static bool strict_has_carrier(const struct net_device *link)
{
	return netif_running(link) && netif_carrier_ok(link);
}

static int strict_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *link = netdev_notifier_info_to_dev(info);
	struct strict_dev *dev;

	spin_lock_irq(&strict_lock);
	list_for_each_entry(dev, &strict_devices, node) {
		if (dev->link != link)
			continue;
		dev->carrier = strict_has_carrier(link);
		if (event == NETDEV_UNREGISTER && ib_device_try_get(&dev->ib)) {
			dev->link = NULL;
			ib_unregister_device_queued(&dev->ib);
			ib_device_put(&dev->ib);
		}
	}
	strict_link_changed(link);
	spin_unlock_irq(&strict_lock);
	return NOTIFY_OK;
}

static struct notifier_block strict_netdev_notifier = {
	.notifier_call = strict_netdev_event,
};

static void strict_init_device(struct strict_dev *dev, struct net_device *link)
{
	INIT_LIST_HEAD(&dev->node);
	INIT_LIST_HEAD(&dev->listeners);
	INIT_LIST_HEAD(&dev->groups);
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->mrs, XA_FLAGS_ALLOC1);
	memcpy(dev->mac, link->dev_addr, ETH_ALEN);
	dev->link = link;
	dev->max_objects = dev->model->objects ?: max_objects;
	dev->port_state = IB_PORT_DOWN;
	dev->pkeys[0] = IB_DEFAULT_PKEY_FULL;

	dev->ib.phys_port_cnt = 1;
	dev->ib.num_comp_vectors = num_possible_cpus();
	addrconf_addr_eui48((u8 *)&dev->ib.node_guid, dev->mac);
	strscpy(dev->ib.node_desc, "strict test adapter", sizeof(dev->ib.node_desc));
	ib_set_device_ops(&dev->ib, &strict_device_ops);
	ib_set_device_ops(&dev->ib, &strict_cq_ops);
	ib_set_device_ops(&dev->ib, &strict_mr_ops);
	ib_set_device_ops(&dev->ib, &strict_qp_ops);
	ib_set_device_ops(&dev->ib, &strict_post_ops);
	if (dev->model->srq_wr)
		ib_set_device_ops(&dev->ib, &strict_srq_ops);
	dev->ib.ops.driver_id = dev->model->driver_id;
}

static int strict_take_link(struct strict_dev *dev, struct net_device *link)
{
	struct ib_device *other;

	if (strict_is(dev, STRICT_IB))
		return 0;
	other = ib_device_get_by_netdev(link, RDMA_DRIVER_UNKNOWN);
	if (!other)
		return ib_device_set_netdev(&dev->ib, link, 1);
	ib_device_put(other);
	return -EEXIST;
}

static int strict_add(const struct strict_transport *transport, const char *name,
		      struct net_device *link)
{
	const struct strict_model *found = strict_find_model(model, transport->protocol);
	struct strict_dev *dev;
	int err;

	if (link->type != ARPHRD_ETHER)
		return -EINVAL;
	if (!found) {
		pr_err("%s: no such model for this type of link\n", KBUILD_MODNAME);
		return -ENOENT;
	}
	dev = ib_alloc_device(strict_dev, ib);
	if (!dev)
		return -ENOMEM;
	dev->transport = transport;
	dev->model = found;
	strict_init_device(dev, link);
	err = transport->init(dev) ?: strict_bus_attach(dev) ?: strict_take_link(dev, link);
	if (!err) {
		spin_lock_irq(&strict_lock);
		dev->carrier = strict_has_carrier(link);
		list_add_tail(&dev->node, &strict_devices);
		strict_link_changed(link);
		spin_unlock_irq(&strict_lock);
		err = ib_register_device(&dev->ib, name,
					 strict_has(dev, VIRTUAL_DMA) ? NULL : dev->bus_device);
	}
	if (err)
		ib_dealloc_device(&dev->ib);
	return err;
}

static int strict_add_iwarp(const char *name, struct net_device *link)
{
	return strict_add(&strict_iwarp, name, link);
}

static int strict_add_roce(const char *name, struct net_device *link)
{
	return strict_add(&strict_roce, name, link);
}

static int strict_add_ib(const char *name, struct net_device *link)
{
	return strict_add(&strict_ib, name, link);
}

static struct rdma_link_ops strict_link_ops[] = {
	{ .type = "strict", .newlink = strict_add_iwarp },
	{ .type = "strict_roce", .newlink = strict_add_roce },
	{ .type = "strict_ib", .newlink = strict_add_ib },
};

static int __init strict_init(void)
{
	int err = register_netdevice_notifier(&strict_netdev_notifier);

	if (err)
		return err;
	strict_engine_init();
	strict_debugfs_create();
	for (int i = 0; i < ARRAY_SIZE(strict_link_ops); i++)
		rdma_link_register(&strict_link_ops[i]);
	return 0;
}

static void __exit strict_exit(void)
{
	for (int i = 0; i < ARRAY_SIZE(strict_link_ops); i++)
		rdma_link_unregister(&strict_link_ops[i]);
	strict_debugfs_remove();
	strict_unregister_models();
	unregister_netdevice_notifier(&strict_netdev_notifier);
	strict_engine_exit();
}

module_init(strict_init);
module_exit(strict_exit);
MODULE_ALIAS_RDMA_LINK("strict");
MODULE_ALIAS_RDMA_LINK("strict_roce");
MODULE_ALIAS_RDMA_LINK("strict_ib");
MODULE_DESCRIPTION("An RDMA adapter for tests that enforces the rules of hardware");
MODULE_LICENSE("GPL");
