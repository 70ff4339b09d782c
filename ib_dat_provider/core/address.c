// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which IP addresses belong to which port. rdma_cm is asked, by binding to each
 * address of the host in turn, which covers IPoIB, VLANs and bonds alike. The
 * answers are kept until a notifier says that they may be stale.
 */
#include <linux/inetdevice.h>
#include <linux/sched/mm.h>
#include <net/addrconf.h>
#include <net/route.h>
#include <rdma/rdma_cm.h>

#include "core/ports.h"

/* Nothing announces the end of duplicate address detection. */
#define IBD_TENTATIVE_RECHECK	(HZ / 4)

struct ibd_address {
	union ibd_addr addr;
	const struct ib_device *device;	/* only ever compared */
	u32 port;
};

struct ibd_address_table {
	struct ibd_address *entries;
	int count;
	int room;
	bool tentative;
};

/* Protects the table. Only rdma_cm's locks nest inside. */
static DEFINE_MUTEX(ibd_address_mutex);
static struct ibd_address_table ibd_table;
static atomic_t ibd_table_stale = ATOMIC_INIT(1);

/* Copies the address alone: no port, no flow label, no padding. */
void ibd_addr_copy(union ibd_addr *to, const void *from)
{
	const struct sockaddr_in6 *in6 = from;
	const struct sockaddr_in *in = from;

	memset(to, 0, sizeof(*to));
	to->sa.sa_family = in->sin_family;
	if (in->sin_family == AF_INET) {
		to->in.sin_addr = in->sin_addr;
	} else if (in->sin_family == AF_INET6) {
		to->in6.sin6_addr = in6->sin6_addr;
		to->in6.sin6_scope_id = in6->sin6_scope_id;
	}
}

/* A missing scope matches any. */
bool ibd_addr_same(const union ibd_addr *a, const union ibd_addr *b)
{
	if (a->sa.sa_family != b->sa.sa_family)
		return false;
	if (a->sa.sa_family == AF_INET)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	return ipv6_addr_equal(&a->in6.sin6_addr, &b->in6.sin6_addr) &&
	       (!a->in6.sin6_scope_id || !b->in6.sin6_scope_id ||
		a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

static bool ibd_addr_is_link_local(const union ibd_addr *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       ipv6_addr_type(&addr->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL;
}

static bool ibd_addr_is_loopback(const union ibd_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_loopback(addr->in.sin_addr.s_addr);
	return ipv6_addr_loopback(&addr->in6.sin6_addr);
}

/* Counts what does not fit, so that the caller can try again. */
static void ibd_table_add(struct ibd_address_table *table, const void *sockaddr)
{
	if (table->count < table->room)
		ibd_addr_copy(&table->entries[table->count].addr, sockaddr);
	table->count++;
}

static void ibd_table_add_ipv4(struct ibd_address_table *table,
			       struct net_device *netdev)
{
	struct in_device *in_dev = __in_dev_get_rcu(netdev);
	struct sockaddr_in in = { .sin_family = AF_INET };
	const struct in_ifaddr *ifa;

	if (!in_dev)
		return;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		in.sin_addr.s_addr = ifa->ifa_local;
		ibd_table_add(table, &in);
	}
}

static void ibd_table_add_ipv6(struct ibd_address_table *table,
			       struct net_device *netdev, bool link_local)
{
	struct inet6_dev *in6_dev = __in6_dev_get(netdev);
	union ibd_addr addr = { .in6.sin6_family = AF_INET6 };
	struct inet6_ifaddr *ifa;

	if (!IS_ENABLED(CONFIG_IPV6) || !in6_dev)
		return;
	addr.in6.sin6_scope_id = link_local ? netdev->ifindex : 0;
	read_lock_bh(&in6_dev->lock);
	list_for_each_entry(ifa, &in6_dev->addr_list, if_list) {
		addr.in6.sin6_addr = ifa->addr;
		if (ibd_addr_is_link_local(&addr) != link_local ||
		    ifa->flags & IFA_F_DADFAILED)
			continue;
		if (!(ifa->flags & IFA_F_TENTATIVE))
			ibd_table_add(table, &addr);
		else if (netif_running(netdev) && netif_carrier_ok(netdev))
			table->tentative = true;
	}
	read_unlock_bh(&in6_dev->lock);
}

/* IPv4 first and link-local last, which is the order of preference. */
static void ibd_table_collect(struct ibd_address_table *table)
{
	struct net_device *netdev;
	int pass;

	table->count = 0;
	rcu_read_lock();
	for (pass = 0; pass < 3; pass++) {
		for_each_netdev_rcu(&init_net, netdev) {
			if (netdev->flags & IFF_LOOPBACK)
				continue;
			if (pass)
				ibd_table_add_ipv6(table, netdev, pass == 2);
			else
				ibd_table_add_ipv4(table, netdev);
		}
	}
	rcu_read_unlock();
}

static int ibd_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

static int ibd_address_find_port(struct ibd_address *entry)
{
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, ibd_ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = rdma_bind_addr(id, &entry->addr.sa);
	entry->device = err ? NULL : id->device;
	entry->port = id->port_num;
	rdma_destroy_id(id);
	return err == -ENOMEM ? err : 0;
}

static int ibd_table_rebuild(void)
{
	struct ibd_address_table table = {};
	int i, err = 0;

	for (ibd_table_collect(&table); table.count > table.room;
	     ibd_table_collect(&table)) {
		kvfree(table.entries);
		table.room = table.count;
		table.entries = kvcalloc(table.room, sizeof(*table.entries), GFP_KERNEL);
		if (!table.entries)
			return -ENOMEM;
	}
	for (i = 0; i < table.count && !err; i++)
		err = ibd_address_find_port(&table.entries[i]);
	if (!err)
		swap(table, ibd_table);
	kvfree(table.entries);
	return err;
}

static int ibd_table_update(void)
{
	int err;

	lockdep_assert_held(&ibd_address_mutex);

	if (!atomic_xchg(&ibd_table_stale, 0))
		return 0;
	err = ibd_table_rebuild();
	if (err || ibd_table.tentative) {
		atomic_set(&ibd_table_stale, 1);
		ibd_ports_recheck(IBD_TENTATIVE_RECHECK);
	}
	return err;
}

/* Returns how many there are, or -ENOMEM. The caller kvfree()s *@list. */
int ibd_port_addresses(struct ibd_port *port, union ibd_addr **list)
{
	int i, count = 0;
	unsigned int noio;

	guard(mutex)(&ibd_address_mutex);
	/* Every reconnect needs this mutex, so reclaim must not wait for I/O under it. */
	noio = memalloc_noio_save();
	*list = NULL;
	if (!ibd_table_update())
		*list = kvmalloc_array(ibd_table.count + 1, sizeof(**list), GFP_KERNEL);
	memalloc_noio_restore(noio);
	if (!*list)
		return -ENOMEM;

	for (i = 0; i < ibd_table.count; i++) {
		const struct ibd_address *entry = &ibd_table.entries[i];

		if (entry->device == port->device && entry->port == port->num)
			(*list)[count++] = entry->addr;
	}
	return count;
}

/* Gives the address that an open reports, or the reason why the port cannot be used. */
u32 ibd_port_first_address(struct ibd_port *port, union ibd_addr *first)
{
	union ibd_addr *list;
	int count;

	if (READ_ONCE(port->fatal))
		return DAT_ERR_ADAPTER_GONE;
	if (!READ_ONCE(port->link_up))
		return DAT_ERR_LINK_DOWN;
	count = ibd_port_addresses(port, &list);
	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	if (count)
		*first = list[0];
	kvfree(list);
	return count ? DAT_SUCCESS : DAT_ERR_NO_ADDRESS;
}

/* Leaves @source alone if there is no route. */
static void ibd_route_source(const union ibd_addr *remote, union ibd_addr *source)
{
	if (remote->sa.sa_family == AF_INET) {
		struct flowi4 flow = { .daddr = remote->in.sin_addr.s_addr };
		struct rtable *route = ip_route_output_key(&init_net, &flow);

		if (IS_ERR(route))
			return;
		source->in.sin_addr.s_addr = flow.saddr;
		ip_rt_put(route);
	} else if (IS_ENABLED(CONFIG_IPV6)) {
		struct flowi6 flow = {
			.daddr = remote->in6.sin6_addr,
			.flowi6_oif = remote->in6.sin6_scope_id,
		};
		struct dst_entry *route;

		route = compat_ip6_route(&init_net, &flow);
		if (IS_ERR(route))
			return;
		source->in6.sin6_addr = flow.saddr;
		dst_release(route);
	}
}

const union ibd_addr *ibd_addr_find(const union ibd_addr *list, int count,
				    const union ibd_addr *addr)
{
	for (; count--; list++)
		if (ibd_addr_same(list, addr))
			return list;
	return NULL;
}

/* The route's own source if the port has it, else the first that could do. */
static const union ibd_addr *ibd_addr_choose(const union ibd_addr *list, int count,
					     const union ibd_addr *remote)
{
	const union ibd_addr *found;
	union ibd_addr routed = *remote;

	ibd_route_source(remote, &routed);
	found = ibd_addr_find(list, count, &routed);
	for (; !found && count--; list++)
		if (list->sa.sa_family == remote->sa.sa_family &&
		    (ibd_addr_is_link_local(list) || !ibd_addr_is_link_local(remote)))
			found = list;
	return found;
}

/*
 * Chooses the address to connect from, and completes @remote: a link-local one
 * gets its scope, and a loopback one means this port.
 */
u32 ibd_pick_source(struct ibd_port *port, const struct sockaddr *wanted,
		    union ibd_addr *remote, union ibd_addr *source)
{
	const union ibd_addr *found;
	union ibd_addr *list;
	int count = ibd_port_addresses(port, &list);

	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	if (wanted) {
		ibd_addr_copy(source, wanted);
		found = ibd_addr_find(list, count, source);
	} else {
		found = ibd_addr_choose(list, count, remote);
	}
	if (found)
		*source = *found;
	kvfree(list);

	if (!found)
		return DAT_ERR_NO_ADDRESS;
	if (source->sa.sa_family != remote->sa.sa_family)
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	if (ibd_addr_is_loopback(remote))
		*remote = *source;
	if (ibd_addr_is_link_local(remote) && !remote->in6.sin6_scope_id)
		remote->in6.sin6_scope_id = source->in6.sin6_scope_id;
	return DAT_SUCCESS;
}

/* Marks the table as stale, and has the ports look at it again. Any context. */
void ibd_addresses_changed(void)
{
	atomic_set(&ibd_table_stale, 1);
	ibd_ports_recheck(0);
}

static int ibd_address_event(struct notifier_block *block, unsigned long event,
			     void *data)
{
	ibd_addresses_changed();
	return NOTIFY_DONE;
}

static int ibd_link_event(struct notifier_block *block, unsigned long event, void *data)
{
	if (event == NETDEV_UP || event == NETDEV_DOWN || event == NETDEV_CHANGE)
		ibd_ports_recheck(0);
	return NOTIFY_DONE;
}

static struct notifier_block ibd_link_notifier = { .notifier_call = ibd_link_event };
static struct notifier_block ibd_inet_notifier = { .notifier_call = ibd_address_event };
static struct notifier_block ibd_inet6_notifier = { .notifier_call = ibd_address_event };

int ibd_addresses_init(void)
{
	/* These fail only for a notifier that is already registered. */
	return register_inetaddr_notifier(&ibd_inet_notifier) ?:
	       register_inet6addr_notifier(&ibd_inet6_notifier) ?:
	       register_netdevice_notifier_net(&init_net, &ibd_link_notifier);
}

/* The last port has gone by now. */
void ibd_addresses_exit(void)
{
	unregister_netdevice_notifier_net(&init_net, &ibd_link_notifier);
	unregister_inet6addr_notifier(&ibd_inet6_notifier);
	unregister_inetaddr_notifier(&ibd_inet_notifier);
	kvfree(ibd_table.entries);
}
