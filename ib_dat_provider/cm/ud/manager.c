// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a manager. The first IA that needs one makes it. It goes when the last has
 * left and the last disconnect has been answered, or when the adapter is removed.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "cm/ud/exchange.h"
#include "cm/ud/host.h"
#include "cm/ud/ops.h"
#include "cm/ud/receive.h"

static void ibd_manager_free(struct ibd_manager *manager)
{
	ibd_cm_qp_close(&manager->qp);
	ibd_peers_forget(manager);
	if (!IS_ERR_OR_NULL(manager->qp.pd))
		ib_dealloc_pd(manager->qp.pd);
	put_net(manager->net);
	kvfree(manager);
}

/* This runs on a queue of the port, whose removal waits for it. */
static void ibd_manager_destroy(struct work_struct *work)
{
	struct ibd_manager *manager = container_of(work, struct ibd_manager, destroy);
	struct ibd_port *port = manager->qp.port;
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&port->managers_mutex);
	list_del(&manager->link);
	mutex_unlock(&port->managers_mutex);
	wake_up_all(&port->wait);
	ibd_manager_free(manager);
	memalloc_noio_restore(noio);
}

static struct ibd_manager *ibd_manager_create(struct ibd_port *port, struct net *net)
{
	struct ibd_manager *manager = kvzalloc(sizeof(*manager), GFP_KERNEL);
	int err;

	if (!manager)
		return NULL;
	manager->qp.port = port;
	manager->qp.received = ibd_manager_receive;
	manager->qp.sent = ibd_peer_put;
	manager->net = get_net(net);
	manager->next_port = get_random_u32();
	refcount_set(&manager->refs, 1);
	INIT_WORK(&manager->destroy, ibd_manager_destroy);
	mutex_init(&manager->listen_mutex);
	spin_lock_init(&manager->lock);
	INIT_LIST_HEAD(&manager->lingering.list);
	INIT_LIST_HEAD(&manager->old_peers.list);
	INIT_LIST_HEAD(&manager->old_hosts.list);
	INIT_LIST_HEAD(&manager->lookups);

	err = ibd_cm_qp_open(&manager->qp);
	if (err) {
		ibd_dbg("cannot start a UD manager: error %d", err);
		ibd_manager_free(manager);
		return NULL;
	}
	manager->qpn = manager->qp.hw->qp_num;
	list_add(&manager->link, &port->managers);
	return manager;
}

static struct ibd_manager *ibd_manager_share(struct ibd_port *port, struct net *net)
{
	struct ibd_manager *manager;

	guard(mutex)(&port->managers_mutex);
	list_for_each_entry(manager, &port->managers, link)
		if (net_eq(manager->net, net) && refcount_inc_not_zero(&manager->refs))
			return manager;
	return ibd_manager_create(port, net);
}

/* Returns the manager of a usable IA, which then keeps it, or NULL if none can be made. */
struct ibd_manager *ibd_manager_of(struct ibd_ia *ia)
{
	unsigned int noio;

	lockdep_assert_held(&ia->mutex);

	if (ia->manager)
		return ia->manager;
	/* Other consumers need the port's mutex to reconnect. */
	noio = memalloc_noio_save();
	ia->manager = ibd_manager_share(ia->port, ia->net);
	memalloc_noio_restore(noio);
	if (!ia->manager)
		return NULL;
	spin_lock(&ia->manager->lock);
	ia->manager->users++;
	spin_unlock(&ia->manager->lock);
	return ia->manager;
}

/* The IA has no conn and no listener any more. */
void ibd_manager_leave(struct ibd_ia *ia)
{
	struct ibd_manager *manager = ia->manager;

	lockdep_assert_held(&ia->mutex);

	if (!manager)
		return;
	ia->manager = NULL;
	spin_lock(&manager->lock);
	if (!--manager->users) {
		ibd_hosts_forget(manager);
		ibd_exchanges_hurry(manager);
	}
	spin_unlock(&manager->lock);
	ibd_manager_put(manager);
}

/* All IAs have left the port. This ends what lingers, and so waits for no peer. */
void ibd_managers_stop(struct ibd_port *port)
{
	struct ibd_manager *manager;

	mutex_lock(&port->managers_mutex);
	list_for_each_entry(manager, &port->managers, link) {
		spin_lock(&manager->lock);
		WRITE_ONCE(manager->stopped, true);
		ibd_exchanges_hurry(manager);
		spin_unlock(&manager->lock);
	}
	mutex_unlock(&port->managers_mutex);
	wake_up_all(&port->wait);
	wait_event(port->wait, list_empty(&port->managers));
}
