// SPDX-License-Identifier: GPL-2.0-only
/*
 * A manager's QP has no fixed number, so the first connect to an IP address asks rdma_cm's
 * datagram service, at the port number of the service point. The answer is kept for all
 * ports of that address. It never expires: a connect that gets no answer asks again.
 */
#include <linux/sched/mm.h>

#include "cm/rdma/route.h"
#include "cm/ud/host.h"

#define IBD_MAX_HOSTS	65536

struct ibd_host {
	struct hlist_node by_addr;
	struct list_head by_age;
	union ibd_addr local;
	union ibd_addr remote;
	struct ibd_av av;
	u8 mtu;				/* of the path */
};

struct ibd_host_lookup {
	struct list_head link;
	struct ibd_manager *manager;
	struct ibd_host *host;		/* that it fills in */
	u16 port;
	struct list_head waiters;
	struct work_struct work;
	struct dat_route_query query;
};

static u32 ibd_addr_hash(const union ibd_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return (__force u32)addr->in.sin_addr.s_addr;
	return ipv6_addr_hash(&addr->in6.sin6_addr);
}

static bool ibd_host_is(const struct ibd_host *host, const union ibd_addr *local,
			const union ibd_addr *remote)
{
	return ibd_addr_same(&host->remote, remote) && ibd_addr_same(&host->local, local);
}

static struct ibd_host *ibd_host_in_cache(struct ibd_manager *manager, const union ibd_addr *local,
					  const union ibd_addr *remote)
{
	struct ibd_host *host;

	lockdep_assert_held(&manager->lock);

	hash_for_each_possible(manager->hosts, host, by_addr, ibd_addr_hash(remote))
		if (ibd_host_is(host, local, remote))
			return host;
	return NULL;
}

static void ibd_host_drop(struct ibd_manager *manager, struct ibd_host *host)
{
	if (!host)
		return;
	hash_del(&host->by_addr);
	ibd_age_list_del(&manager->old_hosts, &host->by_age);
	kfree(host);
}

static struct ibd_host *ibd_oldest_host(struct ibd_manager *manager)
{
	return list_first_entry_or_null(&manager->old_hosts.list, struct ibd_host, by_age);
}

bool ibd_host_find(struct ibd_manager *manager, const struct ibd_conn_params *params,
		   struct ibd_av *av, u8 *mtu)
{
	struct ibd_host *host;

	spin_lock(&manager->lock);
	host = ibd_host_in_cache(manager, &params->local, &params->remote);
	if (host) {
		*av = host->av;
		*mtu = host->mtu;
	}
	spin_unlock(&manager->lock);
	return host;
}

void ibd_host_forget(struct ibd_manager *manager, const struct ibd_conn_params *params)
{
	spin_lock(&manager->lock);
	ibd_host_drop(manager, ibd_host_in_cache(manager, &params->local, &params->remote));
	spin_unlock(&manager->lock);
}

/* For a manager that has lost its last IA. It also ends the lookups that are under way. */
void ibd_hosts_forget(struct ibd_manager *manager)
{
	struct ibd_host_lookup *lookup;

	lockdep_assert_held(&manager->lock);

	while (manager->old_hosts.count)
		ibd_host_drop(manager, ibd_oldest_host(manager));
	while ((lookup = list_first_entry_or_null(&manager->lookups, typeof(*lookup), link))) {
		list_del_init(&lookup->link);
		WRITE_ONCE(lookup->query.cancelled, true);
		wake_up(&lookup->query.wait);
	}
}

static void ibd_host_lookup_work(struct work_struct *work)
{
	struct ibd_host_lookup *lookup = container_of(work, struct ibd_host_lookup, work);
	struct ibd_manager *manager = lookup->manager;
	unsigned int noio = memalloc_noio_save();
	struct ibd_host *host = lookup->host;
	int err;

	ibd_addr_export(&lookup->query.route.source, &host->local, 0);
	ibd_addr_export(&lookup->query.route.destination, &host->remote, lookup->port);
	err = ibd_route_find_manager(&lookup->query, manager->net, manager->qp.port, &host->av,
				     &host->mtu);

	spin_lock(&manager->lock);
	list_del(&lookup->link);
	ibd_host_drop(manager, ibd_host_in_cache(manager, &host->local, &host->remote));
	if (!err && !lookup->query.cancelled) {
		if (manager->old_hosts.count == IBD_MAX_HOSTS)
			ibd_host_drop(manager, ibd_oldest_host(manager));
		hash_add(manager->hosts, &host->by_addr, ibd_addr_hash(&host->remote));
		ibd_age_list_add(&manager->old_hosts, &host->by_age);
		host = NULL;
	}
	spin_unlock(&manager->lock);

	ibd_waiters_wake(&lookup->waiters, err);
	kfree(host);
	kfree(lookup);
	ibd_manager_put(manager);
	memalloc_noio_restore(noio);
}

static bool ibd_host_join_lookup(struct ibd_manager *manager, const struct ibd_conn_params *params,
				 struct ibd_waiter *waiter)
{
	struct ibd_host_lookup *lookup;
	bool joined = false;

	spin_lock(&manager->lock);
	list_for_each_entry(lookup, &manager->lookups, link) {
		joined = lookup->port == ibd_qual_to_port(params->remote_qual) &&
			 ibd_host_is(lookup->host, &params->local, &params->remote);
		if (joined) {
			list_add_tail(&waiter->link, &lookup->waiters);
			break;
		}
	}
	spin_unlock(&manager->lock);
	return joined;
}

/*
 * Asks the network, whatever the cache says. Returns -EINPROGRESS if @waiter will be told, or
 * an error. Connects to one service point share one question.
 */
int ibd_host_look_up(struct ibd_manager *manager, const struct ibd_conn_params *params,
		     struct ibd_waiter *waiter)
{
	struct ibd_host_lookup *lookup;
	struct ibd_host *host;
	int err = -ENOMEM;

	if (ibd_host_join_lookup(manager, params, waiter))
		return -EINPROGRESS;
	lookup = kzalloc(sizeof(*lookup), GFP_KERNEL);
	host = kzalloc(sizeof(*host), GFP_KERNEL);
	if (lookup && host) {
		host->local = params->local;
		host->remote = params->remote;
		lookup->manager = manager;
		lookup->host = host;
		lookup->port = ibd_qual_to_port(params->remote_qual);
		INIT_LIST_HEAD(&lookup->waiters);
		list_add(&waiter->link, &lookup->waiters);
		INIT_WORK(&lookup->work, ibd_host_lookup_work);
		init_waitqueue_head(&lookup->query.wait);

		spin_lock(&manager->lock);
		err = manager->users ? -EINPROGRESS : -ESHUTDOWN;
		if (manager->users) {
			ibd_manager_get(manager);
			list_add(&lookup->link, &manager->lookups);
			queue_work(manager->qp.port->lookup_wq, &lookup->work);
		}
		spin_unlock(&manager->lock);
	}
	if (err != -EINPROGRESS) {
		kfree(host);
		kfree(lookup);
	}
	return err;
}
