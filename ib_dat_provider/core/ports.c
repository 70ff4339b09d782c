// SPDX-License-Identifier: GPL-2.0-only
/*
 * The list of ports. Its lock is a spinlock, so nothing that happens to one adapter
 * can hold up a look at another.
 */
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

/* Has each port look at its link and its addresses, after at most @delay. Any context. */
void ibd_ports_recheck(unsigned long delay)
{
	struct ibd_port *port;
	unsigned long flags;

	spin_lock_irqsave(&ibd_ports_lock, flags);
	list_for_each_entry(port, &ibd_ports, link) {
		if (delay)
			queue_delayed_work(ibd_wq, &port->recheck, delay);
		else
			mod_delayed_work(ibd_wq, &port->recheck, 0);
	}
	spin_unlock_irqrestore(&ibd_ports_lock, flags);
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
