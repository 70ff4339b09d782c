// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which IP addresses belong to which port. Nothing is remembered: each question goes to the
 * kernel, so no answer can be stale, and no failure outlasts its cause.
 *
 * A port's addresses can lie only on its own link and on those stacked on that, such as
 * VLANs and bonds. So no other link is looked at, however many the host has. rdma_cm has the
 * last word on each, since it may give a bond's address to the other port.
 */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/jhash.h>
#include <linux/sched/mm.h>
#include <linux/sort.h>
#include <net/addrconf.h>
#include <rdma/rdma_cm.h>

#include "core/ports.h"

/* The bits of a rank, from the worst down. Below them is the order of finding. */
#define IBD_RANK_LINK_LOCAL	BIT(31)
#define IBD_RANK_IPV6		BIT(30)
#define IBD_RANK_LINK_DOWN	BIT(29)

/* One walk over the addresses of a port's links. */
struct ibd_address_walk {
	const struct net *net;		/* NULL for all */
	struct ibd_address *entries;
	int room;
	int count;			/* also of those that did not fit */
	u32 hash;
	bool tentative;
	bool ipv4_only;
};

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

const struct ibd_address *ibd_addr_find(const struct ibd_address *list, int count,
					const union ibd_addr *addr)
{
	for (; count--; list++)
		if (ibd_addr_same(&list->addr, addr))
			return list;
	return NULL;
}

/* @to may be NULL. An address of ucm's kind has its LID in place of a port. */
void ibd_addr_export(struct sockaddr_storage *to, const union ibd_addr *from, u16 port)
{
	if (!to)
		return;
	memcpy_and_pad(to, sizeof(*to), from, sizeof(*from), 0);
	if (!dat_ib_is_address(&from->sa))
		ibd_addr_set_port((union ibd_addr *)to, port);
}

static void ibd_walk_add(struct ibd_address_walk *walk, const struct net_device *link,
			 const union ibd_addr *addr)
{
	struct ibd_address entry = { .ifindex = link->ifindex };

	ibd_addr_copy(&entry.addr, addr);
	entry.rank = (ibd_addr_is_link_local(addr) ? IBD_RANK_LINK_LOCAL : 0) |
		     (addr->sa.sa_family == AF_INET6 ? IBD_RANK_IPV6 : 0) |
		     (netif_running(link) ? 0 : IBD_RANK_LINK_DOWN) | walk->count;
	walk->hash = jhash(&entry, sizeof(entry), walk->hash);
	if (walk->count < walk->room)
		walk->entries[walk->count] = entry;
	walk->count++;
}

static void ibd_walk_ipv4(struct ibd_address_walk *walk, struct net_device *link)
{
	struct in_device *in_dev = __in_dev_get_rcu(link);
	union ibd_addr addr = { .in.sin_family = AF_INET };
	const struct in_ifaddr *ifa;

	if (!in_dev)
		return;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		addr.in.sin_addr.s_addr = ifa->ifa_local;
		ibd_walk_add(walk, link, &addr);
	}
}

static void ibd_walk_ipv6(struct ibd_address_walk *walk, struct net_device *link)
{
	struct inet6_dev *in6_dev = __in6_dev_get(link);
	union ibd_addr addr = { .in6.sin6_family = AF_INET6 };
	struct inet6_ifaddr *ifa;

	if (!IS_ENABLED(CONFIG_IPV6) || !in6_dev || walk->ipv4_only)
		return;
	read_lock_bh(&in6_dev->lock);
	list_for_each_entry(ifa, &in6_dev->addr_list, if_list) {
		addr.in6.sin6_addr = ifa->addr;
		addr.in6.sin6_scope_id = ibd_addr_is_link_local(&addr) ? link->ifindex : 0;
		if (ifa->flags & IFA_F_DADFAILED)
			continue;
		if (!(ifa->flags & IFA_F_TENTATIVE))
			ibd_walk_add(walk, link, &addr);
		else if (netif_running(link) && netif_carrier_ok(link))
			walk->tentative = true;
	}
	read_unlock_bh(&in6_dev->lock);
}

static int ibd_walk_link(struct net_device *link, struct netdev_nested_priv *priv)
{
	struct ibd_address_walk *walk = priv->data;

	if (!walk->net || net_eq(dev_net(link), walk->net)) {
		ibd_walk_ipv4(walk, link);
		ibd_walk_ipv6(walk, link);
	}
	return 0;
}

/* No driver says which IPoIB links are a port's, so all are candidates. */
static void ibd_walk_ipoib(struct netdev_nested_priv *priv)
{
	const struct ibd_address_walk *walk = priv->data;
	struct net_device *link;
	struct net *net;

	for_each_net_rcu(net) {
		if (walk->net && !net_eq(net, walk->net))
			continue;
		for_each_netdev_rcu(net, link)
			if (link->type == ARPHRD_INFINIBAND)
				ibd_walk_link(link, priv);
	}
}

/* Returns the port's own link with a reference, or NULL. */
struct net_device *ibd_port_get_link(struct ibd_port *port)
{
	if (port->limits.transport == DAT_TRANSPORT_INFINIBAND)
		return NULL;
	return compat_port_netdev(port->device, port->num);
}

/* rdma_cm gives an iWARP port on a VLAN the addresses of the link beneath it too. */
static struct net_device *ibd_lowest_link(struct ibd_port *port, struct net_device *link)
{
	if (link && is_vlan_dev(link) && port->limits.transport == DAT_TRANSPORT_IWARP)
		return vlan_dev_real_dev(link);
	return link;
}

/* Returns the link that the walk began at, which is only good for comparing. */
static const void *ibd_port_walk(struct ibd_port *port, struct ibd_address_walk *walk)
{
	struct net_device *lowest, *link = ibd_port_get_link(port);
	struct netdev_nested_priv priv = { .data = walk };

	walk->count = 0;
	walk->ipv4_only = ibd_quirks_of(port) & IBD_QUIRK_IPV4_ONLY;
	rcu_read_lock();
	lowest = ibd_lowest_link(port, link);
	if (lowest) {
		ibd_walk_link(lowest, &priv);
		netdev_walk_all_upper_dev_rcu(lowest, ibd_walk_link, &priv);
	} else if (port->limits.transport == DAT_TRANSPORT_INFINIBAND) {
		ibd_walk_ipoib(&priv);
	}
	rcu_read_unlock();
	if (link)
		dev_put(link);
	return lowest;
}

/*
 * A number that changes with the addresses on the port's links, in any namespace. This also
 * tells the notifiers which link to look out for.
 */
u32 ibd_port_address_hash(struct ibd_port *port, bool *tentative)
{
	struct ibd_address_walk walk = {};

	WRITE_ONCE(port->lowest_link, ibd_port_walk(port, &walk));
	*tentative = walk.tentative;
	return walk.hash;
}

static int ibd_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/*
 * Returns whether rdma_cm gives the address to @port. An error means that it could not say.
 * The id is in a port space that no listener of ours can fill.
 */
static int ibd_address_probe(struct net *net, const union ibd_addr *addr,
			     const struct ibd_port *port)
{
	struct rdma_cm_id *id = rdma_create_id(net, ibd_ignore_event, NULL, RDMA_PS_IB, IB_QPT_RC);
	union ibd_addr copy = *addr;
	int ret;

	if (IS_ERR(id))
		return PTR_ERR(id);
	ret = rdma_bind_addr(id, &copy.sa);
	if (!ret)
		ret = id->device == port->device && id->port_num == port->num;
	else if (ret == -ENODEV || (ret == -EADDRNOTAVAIL && !id->route.addr.dev_addr.bound_dev_if))
		ret = 0;	/* No adapter has it, or no link any more. */
	rdma_destroy_id(id);
	return ret;
}

static int ibd_address_compare(const void *a, const void *b)
{
	const struct ibd_address *first = a, *second = b;

	return first->rank < second->rank ? -1 : first->rank > second->rank;
}

static int ibd_port_collect(struct ibd_port *port, struct net *net, struct ibd_address_walk *walk)
{
	int count = 0;

	for (ibd_port_walk(port, walk); walk->count > walk->room; ibd_port_walk(port, walk)) {
		kvfree(walk->entries);
		walk->room = walk->count;
		walk->entries = kvmalloc_array(walk->room, sizeof(*walk->entries), GFP_KERNEL);
		if (!walk->entries)
			return -ENOMEM;
	}
	sort(walk->entries, walk->count, sizeof(*walk->entries), ibd_address_compare, NULL);

	for (int i = 0; i < walk->count; i++) {
		const struct ibd_address *entry = &walk->entries[i];
		int ours;

		/* Two links may have one address, and the walk may reach a link by two ways. */
		if (ibd_addr_find(walk->entries, count, &entry->addr))
			continue;
		ours = ibd_address_probe(net, &entry->addr, port);
		if (ours < 0)
			return ours;
		if (ours)
			walk->entries[count++] = *entry;
	}
	return count;
}

/*
 * Lists the port's addresses in a namespace: IPv4 first and link-local last, and within each
 * kind those of live links first. Returns how many there are, for the caller to kvfree(), or
 * an error, which is always worth another try.
 */
int ibd_port_addresses(struct ibd_port *port, struct net *net, struct ibd_address **list)
{
	struct ibd_address_walk walk = { .net = net };
	/* Callers hold locks that a reconnect needs, so reclaim must not wait for I/O here. */
	unsigned int noio = memalloc_noio_save();
	int count = ibd_port_collect(port, net, &walk);

	memalloc_noio_restore(noio);
	if (count < 0)
		kvfree(walk.entries);
	else
		*list = walk.entries;
	return count;
}

/* Gives the address that an open reports, or the reason why the port cannot be used. */
u32 ibd_port_first_address(struct ibd_port *port, struct net *net, union ibd_addr *first)
{
	struct ibd_address *list;
	int count;

	if (READ_ONCE(port->fatal))
		return DAT_ERR_ADAPTER_GONE;
	if (!READ_ONCE(port->link_up))
		return DAT_ERR_LINK_DOWN;
	count = ibd_port_addresses(port, net, &list);
	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	if (count)
		*first = list->addr;
	kvfree(list);
	return count ? DAT_SUCCESS : DAT_ERR_NO_ADDRESS;
}

static int ibd_lower_link_changed(struct net_device *link, struct netdev_nested_priv *priv)
{
	ibd_ports_recheck_link(link);
	return 0;
}

/* Something has happened to a link. Only the ports beneath it need to know. */
static int ibd_link_changed(struct net_device *link)
{
	struct netdev_nested_priv priv = {};

	ibd_ports_recheck_link(link);
	rcu_read_lock();
	netdev_walk_all_lower_dev_rcu(link, ibd_lower_link_changed, &priv);
	rcu_read_unlock();
	return NOTIFY_DONE;
}

static int ibd_inet_event(struct notifier_block *block, unsigned long event, void *data)
{
	return ibd_link_changed(((struct in_ifaddr *)data)->ifa_dev->dev);
}

static int ibd_inet6_event(struct notifier_block *block, unsigned long event, void *data)
{
	return ibd_link_changed(((struct inet6_ifaddr *)data)->idev->dev);
}

static int ibd_link_event(struct notifier_block *block, unsigned long event, void *data)
{
	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEADDR:
	case NETDEV_CHANGEUPPER:
	case NETDEV_BONDING_FAILOVER:
		return ibd_link_changed(netdev_notifier_info_to_dev(data));
	default:
		return NOTIFY_DONE;
	}
}

static struct notifier_block ibd_link_notifier = { .notifier_call = ibd_link_event };
static struct notifier_block ibd_inet_notifier = { .notifier_call = ibd_inet_event };
static struct notifier_block ibd_inet6_notifier = { .notifier_call = ibd_inet6_event };

int ibd_addresses_init(void)
{
	/* These fail only for a notifier that is already registered. */
	return register_inetaddr_notifier(&ibd_inet_notifier) ?:
	       register_inet6addr_notifier(&ibd_inet6_notifier) ?:
	       register_netdevice_notifier(&ibd_link_notifier);
}

void ibd_addresses_exit(void)
{
	unregister_netdevice_notifier(&ibd_link_notifier);
	unregister_inet6addr_notifier(&ibd_inet6_notifier);
	unregister_inetaddr_notifier(&ibd_inet_notifier);
}
