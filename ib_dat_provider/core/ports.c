// SPDX-License-Identifier: GPL-2.0-only
/*
 * The list of ports. Its lock is a spinlock, so nothing that happens to one adapter
 * can hold up a look at another.
 */
#include <linux/if_arp.h>

#include "core/ports.h"

static DEFINE_SPINLOCK(ibd_ports_lock);
static LIST_HEAD(ibd_ports);

void ibd_ports_add(struct ibd_port *port)
{
	spin_lock_irq(&ibd_ports_lock);
	list_add_tail(&port->link, &ibd_ports);
	spin_unlock_irq(&ibd_ports_lock);
}

/* Afterwards only the port's recheck itself queues that again. */
void ibd_ports_remove(struct ibd_port *port)
{
	spin_lock_irq(&ibd_ports_lock);
	list_del(&port->link);
	spin_unlock_irq(&ibd_ports_lock);
}

/* Has the ports that may own @link look at it and at their addresses. Any context. */
void ibd_ports_recheck_link(const struct net_device *link)
{
	struct ibd_port *port;
	unsigned long flags;

	spin_lock_irqsave(&ibd_ports_lock, flags);
	list_for_each_entry(port, &ibd_ports, link)
		if (port->limits.transport == DAT_TRANSPORT_INFINIBAND ?
		    link->type == ARPHRD_INFINIBAND : READ_ONCE(port->lowest_link) == link)
			mod_delayed_work(ibd_wq, &port->recheck, 0);
	spin_unlock_irqrestore(&ibd_ports_lock, flags);
}

/* A device is going. rdma_cm hears of that after us, so the ports wait a moment. */
void ibd_ports_recheck_all(void)
{
	struct ibd_port *port;

	spin_lock_irq(&ibd_ports_lock);
	list_for_each_entry(port, &ibd_ports, link) {
		atomic_set(&port->gids_changed, 1);
		queue_delayed_work(ibd_wq, &port->recheck, HZ / 4);
	}
	spin_unlock_irq(&ibd_ports_lock);
}

/* Finds a port by its IA's name. The caller ends with ib_device_put() and ibd_port_put(). */
struct ibd_port *ibd_port_find(const char *name)
{
	struct ibd_port *port, *found = NULL;

	spin_lock_irq(&ibd_ports_lock);
	list_for_each_entry(port, &ibd_ports, link)
		if (!found && !strcmp(port->name, name) && ib_device_try_get(port->device))
			found = port;
	if (found)
		kref_get(&found->kref);
	spin_unlock_irq(&ibd_ports_lock);
	return found;
}

void ibd_port_set_name(struct ibd_port *port, const char *name)
{
	spin_lock_irq(&ibd_ports_lock);
	strscpy(port->name, name, sizeof(port->name));
	spin_unlock_irq(&ibd_ports_lock);
}

/* Gives the name and the transport of that port's IA, or returns false if it has none. */
bool ibd_port_name(struct ib_device *device, u32 num, char *name, enum dat_transport *transport)
{
	struct ibd_port *port;
	bool found = false;

	spin_lock_irq(&ibd_ports_lock);
	list_for_each_entry(port, &ibd_ports, link) {
		if (port->device != device || port->num != num || !port->name[0])
			continue;
		strscpy(name, port->name, DAT_NAME_MAX_LENGTH);
		*transport = port->limits.transport;
		found = true;
	}
	spin_unlock_irq(&ibd_ports_lock);
	return found;
}

static void ibd_port_free(struct kref *kref)
{
	kfree(container_of(kref, struct ibd_port, kref));
}

void ibd_port_put(struct ibd_port *port)
{
	kref_put(&port->kref, ibd_port_free);
}
