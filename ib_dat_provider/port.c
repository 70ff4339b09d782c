// SPDX-License-Identifier: GPL-2.0-only
/*
 * Adapter ports: each is offered to the registry under its device's name.
 *
 * Events only start one work item, which looks at every port and tells the
 * registry and the open IAs what has changed. Some drivers (cxgb4, hns) raise no
 * port events, so those of network devices count too.
 *
 * A fatal error is handled like a removal, which takes all verbs state away
 * from the IAs and never waits for their consumers.
 */
#include <linux/jhash.h>

#include "ibd.h"

static DEFINE_MUTEX(ibd_ports_mutex);
static LIST_HEAD(ibd_ports);

static void ibd_port_release(struct kref *kref)
{
	kfree(container_of(kref, struct ibd_port, kref));
}

void ibd_port_put(struct ibd_port *port)
{
	kref_put(&port->kref, ibd_port_release);
}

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

	if (dat_registry_add_provider(&port->provider, &info))
		pr_warn("another provider has the name %*pE\n",
			(int)strlen(info.ia_name), info.ia_name);
	else
		ibd_debugfs_add(port);
}

static void ibd_port_withdraw(struct ibd_port *port)
{
	dat_registry_withdraw_provider(&port->provider);
	ibd_debugfs_remove(port);
}

/* All IAs start before any is waited for, so that the waits overlap. */
static void ibd_port_shut_down(struct ibd_port *port)
{
	struct ibd_ia *ia;

	if (port->gone)
		return;
	port->gone = true;
	ibd_port_withdraw(port);

	guard(mutex)(&port->mutex);
	list_for_each_entry(ia, &port->ias, obj.link)
		ibd_ia_begin_shutdown(ia);
	list_for_each_entry(ia, &port->ias, obj.link)
		ibd_ia_finish_shutdown(ia);
}

static void ibd_port_tell_ias(struct ibd_port *port, bool link_changed)
{
	struct ibd_ia *ia;

	guard(mutex)(&port->mutex);
	list_for_each_entry(ia, &port->ias, obj.link) {
		if (link_changed)
			ibd_async_post(ia, port->link_up ? DAT_ASYNC_LINK_UP_EVENT :
							   DAT_ASYNC_LINK_DOWN_EVENT,
				       ibd_handle(&ia->obj), DAT_IA_OTHER_ERROR);
		ibd_ia_add_chore(ia, IBD_CHORE_LISTENERS);
	}
}

/* Returns whether the addresses differ from those at the last call. */
static bool ibd_port_note_addresses(struct ibd_port *port)
{
	u32 told = port->told_addresses;
	union ibd_addr *list;
	int count = ibd_port_addresses(port, &list);

	if (count < 0) {
		ibd_ports_recheck(HZ);
		return false;
	}
	port->told_addresses = count ? jhash(list, count * sizeof(*list), 0) : 0;
	kvfree(list);
	return port->told_addresses != told;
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
		ibd_ports_recheck(HZ);
		return false;
	}
	if (port->link_up == ibd_link_is_up(port, &attr))
		return false;
	WRITE_ONCE(port->link_up, !port->link_up);
	return true;
}

static void ibd_port_recheck(struct ibd_port *port)
{
	bool changed, link_changed;

	if (READ_ONCE(port->fatal))
		ibd_port_shut_down(port);
	if (port->gone)
		return;

	link_changed = ibd_port_note_link(port);
	changed = ibd_port_note_addresses(port) || link_changed;
	if (atomic_xchg(&port->listeners_lag, 0) || changed)
		ibd_port_tell_ias(port, link_changed);
	if (changed)
		dat_registry_provider_changed(&port->provider);
}

static void ibd_recheck_work(struct work_struct *work)
{
	struct ibd_port *port;

	guard(mutex)(&ibd_ports_mutex);
	list_for_each_entry(port, &ibd_ports, link)
		ibd_port_recheck(port);
}

static DECLARE_DELAYED_WORK(ibd_recheck, ibd_recheck_work);

/* Any context. */
void ibd_ports_recheck(unsigned long delay)
{
	if (delay)
		queue_delayed_work(ibd_wq, &ibd_recheck, delay);
	else
		mod_delayed_work(ibd_wq, &ibd_recheck, 0);
}

void ibd_port_retry_listeners(struct ibd_port *port)
{
	atomic_set(&port->listeners_lag, 1);
	ibd_ports_recheck(HZ);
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
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_GID_CHANGE:
		break;
	default:
		return;
	}
	ibd_addresses_changed();
}

static int ibd_port_add(struct ib_device *device, u32 num)
{
	struct ib_port_attr attr;
	struct ibd_port *port;
	int err;

	err = ib_query_port(device, num, &attr);
	if (err)
		return err;
	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;
	port->provider.ops = &ibd_ops;
	port->device = device;
	port->num = num;
	kref_init(&port->kref);
	mutex_init(&port->mutex);
	INIT_LIST_HEAD(&port->ias);
	ibd_limits_init(port, &attr);
	port->link_up = ibd_link_is_up(port, &attr);
	INIT_IB_EVENT_HANDLER(&port->events, device, ibd_port_event);
	ib_register_event_handler(&port->events);

	/* The recheck that this starts finds any change since the query. */
	guard(mutex)(&ibd_ports_mutex);
	list_add_tail(&port->link, &ibd_ports);
	ibd_addresses_changed();
	ibd_port_note_addresses(port);
	ibd_port_publish(port);
	return 0;
}

static void ibd_device_remove(struct ib_device *device, void *data)
{
	struct ibd_port *port, *next;

	guard(mutex)(&ibd_ports_mutex);
	list_for_each_entry_safe(port, next, &ibd_ports, link) {
		if (port->device != device)
			continue;
		ib_unregister_event_handler(&port->events);
		ibd_port_shut_down(port);
		list_del(&port->link);
		ibd_port_put(port);
	}
	ibd_addresses_changed();
}

static int ibd_device_add(struct ib_device *device)
{
	unsigned int num;
	int err;

	if (!rdma_dev_access_netns(device, &init_net))
		return -EOPNOTSUPP;
	if (!(device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS)) {
		pr_info("skipping %s, which has no fast registration\n",
			dev_name(&device->dev));
		return -EOPNOTSUPP;
	}

	rdma_for_each_port(device, num) {
		err = ibd_port_add(device, num);
		if (err) {
			pr_warn("skipping %s: error %d\n", dev_name(&device->dev), err);
			ibd_device_remove(device, NULL);
			return err;
		}
	}
	return 0;
}

static void ibd_device_rename(struct ib_device *device, void *data)
{
	struct ibd_port *port;

	guard(mutex)(&ibd_ports_mutex);
	list_for_each_entry(port, &ibd_ports, link) {
		if (port->device != device || port->gone)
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

/* Returns false unless that port has an IA. */
bool ibd_port_name(struct ib_device *device, u32 num, char *name,
		   enum dat_transport *transport)
{
	struct ibd_port *port;

	guard(mutex)(&ibd_ports_mutex);
	list_for_each_entry(port, &ibd_ports, link) {
		if (port->device != device || port->num != num || port->gone)
			continue;
		strscpy(name, port->provider.info.ia_name, DAT_NAME_MAX_LENGTH);
		*transport = port->limits.transport;
		return true;
	}
	return false;
}

u32 ibd_ia_status(struct dat_provider *provider, struct dat_ia_status *status,
		  struct sockaddr_storage *addresses, int max)
{
	struct ibd_port *port = container_of(provider, struct ibd_port, provider);
	union ibd_addr *list;
	int i, count = ibd_port_addresses(port, &list);

	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	*status = (struct dat_ia_status){
		.transport = port->limits.transport,
		.link_up = READ_ONCE(port->link_up),
		.num_addresses = count,
	};
	for (i = 0; i < count && i < max; i++)
		memcpy_and_pad(&addresses[i], sizeof(*addresses), &list[i],
			       sizeof(*list), 0);
	kvfree(list);
	return DAT_SUCCESS;
}

static void ibd_ports_stop_watching(void)
{
	ibd_addresses_exit();
	cancel_delayed_work_sync(&ibd_recheck);
}

int ibd_ports_init(void)
{
	int err = ibd_addresses_init();

	if (err)
		return err;
	err = ib_register_client(&ibd_client);
	if (err)
		ibd_ports_stop_watching();
	return err;
}

void ibd_ports_exit(void)
{
	ib_unregister_client(&ibd_client);
	ibd_ports_stop_watching();
}
