// SPDX-License-Identifier: GPL-2.0-only
/*
 * Adapter ports: each is offered to the registry under its device's name.
 *
 * An event only starts the port's recheck, a work item that looks at the link and the
 * addresses, and tells the registry and the open IAs what has changed. Some drivers (cxgb4,
 * hns) raise no port events, so those of network devices count too.
 *
 * A fatal error is handled like a removal. Each port has its own work and its own locks, so
 * the trouble of one adapter delays no other.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_mad.h>

#include "cm/ud/ops.h"
#include "core/attr.h"
#include "core/ports.h"
#include "debugfs.h"
#include "event/async.h"
#include "ia.h"
#include "port.h"

/* So many items may block at a time on each of a port's workqueues. */
#define IBD_BLOCKING_WORKERS	512
/* Nothing announces the end of duplicate address detection. */
#define IBD_TENTATIVE_RECHECK	(HZ / 4)

/* ib_core keeps this for us with each device. */
struct ibd_device {
	atomic_t *vector_evds;
	int num_ports;
	struct ibd_port *ports[];
};

static const struct dat_ops *ibd_methods;
static const struct dat_ext_ops *ibd_ext_methods;
static struct ib_client ibd_client;

static void ibd_port_publish(struct ibd_port *port)
{
	const char *device = dev_name(&port->device->dev);
	u32 index = port->num - rdma_start_port(port->device);
	struct dat_provider_info info = {
		.dapl_version_major = DAT_VERSION_MAJOR,
		.dapl_version_minor = DAT_VERSION_MINOR,
		.is_thread_safe = true,
	};

	if (index <= 'z' - 'a')
		snprintf(info.ia_name, sizeof(info.ia_name), "%s%c", device, 'a' + index);
	else
		snprintf(info.ia_name, sizeof(info.ia_name), "%sp%u", device, port->num);

	lockdep_assert_held(&port->name_mutex);

	/* A watcher that hears of the name may at once look up a route to it. */
	ibd_port_set_name(port, info.ia_name);
	if (dat_registry_add_provider(&port->provider, &info)) {
		ibd_port_set_name(port, "");
		pr_warn("another provider has the name %*pE\n",
			(int)strlen(info.ia_name), info.ia_name);
		return;
	}
	ibd_debugfs_add(port);
}

static void ibd_port_withdraw(struct ibd_port *port)
{
	lockdep_assert_held(&port->name_mutex);

	ibd_port_set_name(port, "");
	dat_registry_withdraw_provider(&port->provider);
	ibd_debugfs_remove(port);
}

/* The recheck calls this after a fatal error, and the removal once that has been stopped. */
static void ibd_port_shut_down(struct ibd_port *port)
{
	if (port->gone)
		return;
	mutex_lock(&port->name_mutex);
	port->gone = true;
	ibd_port_withdraw(port);
	mutex_unlock(&port->name_mutex);
	ibd_ias_lose_adapter(port);
}

static void ibd_port_tell_ias(struct ibd_port *port, bool link_changed)
{
	struct ibd_ia *ia;

	guard(mutex)(&port->mutex);
	list_for_each_entry(ia, &port->ias, obj.link) {
		if (ia->lost)
			continue;
		if (link_changed)
			ibd_async_post(ia, port->link_up ? DAT_ASYNC_LINK_UP_EVENT :
							   DAT_ASYNC_LINK_DOWN_EVENT,
				       ibd_handle(&ia->obj), DAT_IA_OTHER_ERROR);
		ibd_defer(ia, &ia->refresh_listeners, 0);
	}
}

/* Returns whether the addresses may differ from those at the last call. */
static bool ibd_port_note_addresses(struct ibd_port *port)
{
	/* On RoCE an address is the port's only once it has a GID, which comes a little later. */
	bool tentative, gids_changed = atomic_xchg(&port->gids_changed, 0);
	u32 before = port->addresses_hash;

	port->addresses_hash = ibd_port_address_hash(port, &tentative);
	if (tentative)
		queue_delayed_work(ibd_wq, &port->recheck, IBD_TENTATIVE_RECHECK);
	return gids_changed || port->addresses_hash != before;
}

/* ib_core calls an iWARP port INIT for as long as it has no IPv4 address. */
static bool ibd_link_is_up(struct ibd_port *port, const struct ib_port_attr *attr)
{
	return attr->state == IB_PORT_ACTIVE ||
	       (attr->state == IB_PORT_INIT && port->limits.transport == DAT_TRANSPORT_IWARP);
}

/* Returns whether the link differs from that at the last call. */
static bool ibd_port_note_link(struct ibd_port *port)
{
	struct ib_port_attr attr;

	if (ib_query_port(port->device, port->num, &attr)) {
		queue_delayed_work(ibd_wq, &port->recheck, HZ);
		return false;
	}
	if (port->link_up == ibd_link_is_up(port, &attr))
		return false;
	WRITE_ONCE(port->link_up, !port->link_up);
	return true;
}

static void ibd_port_recheck(struct work_struct *work)
{
	struct ibd_port *port = container_of(work, struct ibd_port, recheck.work);
	unsigned int noio = memalloc_noio_save();

	if (READ_ONCE(port->fatal)) {
		ibd_port_shut_down(port);
	} else {
		bool link_changed = ibd_port_note_link(port);

		if (ibd_port_note_addresses(port) || link_changed) {
			ibd_port_tell_ias(port, link_changed);
			dat_registry_provider_changed(&port->provider);
		}
	}
	memalloc_noio_restore(noio);
}

static void ibd_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct ibd_port *port = container_of(handler, struct ibd_port, events);

	switch (event->event) {
	case IB_EVENT_DEVICE_FATAL:
		pr_err("%s failed; breaking its connections\n",
		       dev_name(&event->device->dev));
		WRITE_ONCE(port->fatal, true);
		break;
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
		if (event->element.port_num != port->num)
			return;
		atomic_set(&port->gids_changed, 1);
		break;
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
		break;
	default:
		return;
	}
	mod_delayed_work(ibd_wq, &port->recheck, 0);
}

/* Destroying the queues waits for all that the port's conns and registrars still hold. */
static void ibd_port_destroy(struct ibd_port *port)
{
	/* The releases go first, since they wait for work on the others. */
	struct workqueue_struct *queues[] = {
		port->release_wq, port->registrar_wq, port->connect_wq, port->conn_wq,
		port->ah_wq, port->lookup_wq,
	};

	for (int i = 0; i < ARRAY_SIZE(queues); i++)
		if (queues[i])
			destroy_workqueue(queues[i]);
	ibd_port_put(port);
}

static struct workqueue_struct *ibd_port_alloc_wq(const char *job, unsigned int flags)
{
	return alloc_workqueue("ibd_%s", WQ_UNBOUND | flags, IBD_BLOCKING_WORKERS, job);
}

static struct ibd_port *ibd_port_create(struct ib_device *device, u32 num, atomic_t *vector_evds)
{
	struct ib_port_attr attr;
	struct ibd_port *port;
	int err;

	/* Such a port carries raw Ethernet, or only a subnet manager's packets. */
	if (!rdma_cap_ib_cm(device, num) && !rdma_cap_iw_cm(device, num))
		return ERR_PTR(-EOPNOTSUPP);
	err = ib_query_port(device, num, &attr);
	if (err)
		return ERR_PTR(err);
	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return ERR_PTR(-ENOMEM);
	port->provider.ops = ibd_methods;
	port->provider.ext = ibd_ext_methods;
	port->device = device;
	port->num = num;
	port->vector_evds = vector_evds;
	kref_init(&port->kref);
	mutex_init(&port->name_mutex);
	mutex_init(&port->mutex);
	INIT_LIST_HEAD(&port->ias);
	mutex_init(&port->managers_mutex);
	INIT_LIST_HEAD(&port->managers);
	init_waitqueue_head(&port->wait);
	INIT_DELAYED_WORK(&port->recheck, ibd_port_recheck);
	INIT_DELAYED_WORK(&port->netns_check, ibd_ias_check_netns);
	INIT_IB_EVENT_HANDLER(&port->events, device, ibd_port_event);
	ibd_limits_init(port, &attr);
	port->link_up = ibd_link_is_up(port, &attr);

	port->conn_wq = ibd_port_alloc_wq("conn", WQ_MEM_RECLAIM);
	port->connect_wq = ibd_port_alloc_wq("connect", WQ_MEM_RECLAIM);
	port->registrar_wq = ibd_port_alloc_wq("registrar", WQ_MEM_RECLAIM);
	port->ah_wq = ibd_port_alloc_wq("ah", WQ_MEM_RECLAIM);
	/* An id's end waits for queues of the kernel that have no rescuer, so these have none. */
	port->release_wq = ibd_port_alloc_wq("release", 0);
	port->lookup_wq = ibd_port_alloc_wq("lookup", 0);
	if (port->conn_wq && port->connect_wq && port->registrar_wq && port->ah_wq &&
	    port->release_wq && port->lookup_wq)
		return port;
	ibd_port_destroy(port);
	return ERR_PTR(-ENOMEM);
}

static void ibd_port_start(struct ibd_port *port)
{
	ibd_port_note_addresses(port);
	ib_register_event_handler(&port->events);

	guard(mutex)(&port->name_mutex);
	ibd_ports_add(port);
	/* A fatal error may have come already, and then nothing would withdraw the name. */
	if (!port->gone)
		ibd_port_publish(port);
	/* This finds whatever has changed since the port was queried. */
	mod_delayed_work(ibd_wq, &port->recheck, 0);
}

static void ibd_port_stop(struct ibd_port *port)
{
	ib_unregister_event_handler(&port->events);
	ibd_ports_remove(port);
	cancel_delayed_work_sync(&port->recheck);
	ibd_port_shut_down(port);
	cancel_delayed_work_sync(&port->netns_check);
	ibd_managers_stop(port);
}

static void ibd_device_destroy(struct ibd_device *ours)
{
	while (ours->num_ports--)
		ibd_port_destroy(ours->ports[ours->num_ports]);
	kfree(ours->vector_evds);
	kfree(ours);
}

static void ibd_device_remove(struct ib_device *device, void *data)
{
	struct ibd_device *ours = data;

	for (int i = 0; i < ours->num_ports; i++)
		ibd_port_stop(ours->ports[i]);
	ibd_device_destroy(ours);
	/* rdma_cm may now give their addresses to another device on the same link. */
	ibd_ports_recheck_all();
}

static int ibd_device_add(struct ib_device *device)
{
	struct ibd_device *ours;
	unsigned int num;

	if (!(device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS)) {
		pr_info("skipping %s, which has no fast registration\n", dev_name(&device->dev));
		return -EOPNOTSUPP;
	}
	ours = kzalloc(struct_size(ours, ports, device->phys_port_cnt + 1), GFP_KERNEL);
	if (!ours)
		return -ENOMEM;
	ours->vector_evds = kcalloc(max(device->num_comp_vectors, 1), sizeof(atomic_t), GFP_KERNEL);
	if (!ours->vector_evds) {
		kfree(ours);
		return -ENOMEM;
	}

	rdma_for_each_port(device, num) {
		struct ibd_port *port = ibd_port_create(device, num, ours->vector_evds);

		if (port == ERR_PTR(-EOPNOTSUPP))
			pr_info("skipping port %u of %s, which has no connection manager\n", num,
				dev_name(&device->dev));
		else if (IS_ERR(port))
			pr_warn("skipping port %u of %s: error %ld\n", num, dev_name(&device->dev),
				PTR_ERR(port));
		else
			ours->ports[ours->num_ports++] = port;
	}
	ib_set_client_data(device, &ibd_client, ours);
	for (int i = 0; i < ours->num_ports; i++)
		ibd_port_start(ours->ports[i]);
	return 0;
}

static void ibd_device_rename(struct ib_device *device, void *data)
{
	struct ibd_device *ours = data;

	for (int i = 0; i < ours->num_ports; i++) {
		struct ibd_port *port = ours->ports[i];

		guard(mutex)(&port->name_mutex);
		if (port->gone)
			continue;
		ibd_port_withdraw(port);
		ibd_port_publish(port);
	}
}

static struct ib_client ibd_client = {
	.name	= KBUILD_MODNAME,
	.add	= ibd_device_add,
	.remove	= ibd_device_remove,
	.rename	= ibd_device_rename,
};

static struct ibd_port *to_port(struct dat_provider *provider)
{
	return container_of(provider, struct ibd_port, provider);
}

bool ibd_ia_is_in_net(struct dat_provider *provider, const struct net *net)
{
	return rdma_dev_access_netns(to_port(provider)->device, net);
}

u32 ibd_ia_status(struct dat_provider *provider, struct net *net, struct dat_ia_status *status,
		  struct sockaddr_storage *addresses, int max)
{
	struct ibd_port *port = to_port(provider);
	struct ibd_address *list;
	int i, count = ibd_port_addresses(port, net, &list);

	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	*status = (struct dat_ia_status){
		.transport = port->limits.transport,
		.link_up = READ_ONCE(port->link_up),
		.num_addresses = count,
	};
	for (i = 0; i < count && i < max; i++)
		ibd_addr_export(&addresses[i], &list[i].addr, 0);
	kvfree(list);
	return DAT_SUCCESS;
}

static void ibd_mad_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
}

/* QP 1 carries ib_cm's messages. Only an agent can reach it, so one that never sends asks. */
static bool ibd_management_qp_has_failed(struct ibd_port *port)
{
	struct ib_qp_init_attr init_attr;
	struct ib_mad_agent *agent;
	struct ib_qp_attr attr;
	bool failed;

	if (!rdma_cap_ib_cm(port->device, port->num))
		return false;
	agent = ib_register_mad_agent(port->device, port->num, IB_QPT_GSI, NULL, 0, ibd_mad_sent,
				      NULL, NULL, 0);
	if (IS_ERR(agent))
		return false;
	failed = !ib_query_qp(agent->qp, &attr, IB_QP_STATE, &init_attr) &&
		 attr.qp_state == IB_QPS_ERR;
	ib_unregister_mad_agent(agent);
	return failed;
}

/* An InfiniBand link that is plugged in gets this far by itself. */
static bool ibd_port_lacks_manager(struct ibd_port *port)
{
	struct ib_port_attr attr;

	return port->limits.transport == DAT_TRANSPORT_INFINIBAND &&
	       !ib_query_port(port->device, port->num, &attr) &&
	       (attr.state == IB_PORT_INIT || attr.state == IB_PORT_ARMED);
}

enum dat_ia_fault ibd_ia_diagnose(struct dat_provider *provider, struct net *net)
{
	struct ibd_port *port = to_port(provider);
	enum dat_ia_fault fault = DAT_IA_FAULT_NONE;
	unsigned int noio;

	if (!net_eq(net, &init_net) && ibd_quirks_of(port) & IBD_QUIRK_INIT_NET_ONLY)
		return DAT_IA_FAULT_INIT_NET_ONLY;
	/* The caller holds the registry's lock, which a reconnect needs. */
	noio = memalloc_noio_save();
	if (ibd_port_lacks_manager(port))
		fault = DAT_IA_FAULT_NO_SUBNET_MANAGER;
	else if (ibd_management_qp_has_failed(port))
		fault = DAT_IA_FAULT_MANAGEMENT_QP;
	memalloc_noio_restore(noio);
	return fault;
}

int ibd_ports_init(const struct dat_ops *ops, const struct dat_ext_ops *ext)
{
	int err = ibd_addresses_init();

	if (err)
		return err;
	ibd_methods = ops;
	ibd_ext_methods = ext;
	err = ib_register_client(&ibd_client);
	if (err)
		ibd_addresses_exit();
	return err;
}

void ibd_ports_exit(void)
{
	ib_unregister_client(&ibd_client);
	ibd_addresses_exit();
}
