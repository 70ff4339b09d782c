// SPDX-License-Identifier: GPL-2.0-only
/*
 * Choosing the address that a connection starts from. The consumer has chosen the port, and
 * the kernel's routing does the rest. We put three questions to it, until one of the port's
 * addresses is the answer:
 *
 *  1. Which source would any socket get?
 *  2. Which would one get that is bound to a link of the port? That also finds a VRF's.
 *  3. Which address has a policy rule that leads out of its own link?
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/route.h>

#include "core/source.h"

/* Returns the route's link, or zero if there is none. It fills in @source if that is zero. */
static int ibd_route_ipv4(struct net *net, __be32 remote, int ifindex, __be32 *source)
{
	struct flowi4 flow = { .daddr = remote, .saddr = *source, .flowi4_oif = ifindex };
	struct flowi4 strict = flow;
	struct fib_result found;
	struct rtable *route;
	int err = 0;

	/* With a link and no route, the usual lookup takes the peer for a neighbour. */
	if (ifindex) {
		strict.flowi4_iif = LOOPBACK_IFINDEX;
		rcu_read_lock();
		err = fib_lookup(net, &strict, &found, 0);
		rcu_read_unlock();
	}
	route = err ? ERR_PTR(err) : ip_route_output_key(net, &flow);
	if (IS_ERR(route))
		return 0;
	*source = flow.saddr;
	ifindex = route->dst.dev->ifindex;
	ip_rt_put(route);
	return ifindex;
}

static int ibd_route_ipv6(struct net *net, const struct sockaddr_in6 *remote, int ifindex,
			  struct sockaddr_in6 *source)
{
	struct flowi6 flow = {
		.daddr = remote->sin6_addr,
		.saddr = source->sin6_addr,
		.flowi6_oif = remote->sin6_scope_id ?: ifindex,
	};
	struct dst_entry *route = compat_ip6_route(net, &flow);

	if (IS_ERR(route))
		return 0;
	ifindex = route->dev->ifindex;
	dst_release(route);
	source->sin6_addr = flow.saddr;
	if (ipv6_addr_type(&flow.saddr) & IPV6_ADDR_LINKLOCAL)
		source->sin6_scope_id = flow.flowi6_oif ?:
					ifindex == LOOPBACK_IFINDEX ? 0 : ifindex;
	return ifindex;
}

static int ibd_route(struct net *net, const union ibd_addr *remote, int ifindex,
		     union ibd_addr *source)
{
	if (remote->sa.sa_family == AF_INET)
		return ibd_route_ipv4(net, remote->in.sin_addr.s_addr, ifindex,
				      &source->in.sin_addr.s_addr);
	return IS_ENABLED(CONFIG_IPV6) ?
	       ibd_route_ipv6(net, &remote->in6, ifindex, &source->in6) : 0;
}

/* Gives the kernel's source for @remote, through that link or any. False means no route. */
bool ibd_route_source(struct net *net, const union ibd_addr *remote, int ifindex,
		      union ibd_addr *source)
{
	memset(source, 0, sizeof(*source));
	source->sa.sa_family = remote->sa.sa_family;
	return ibd_route(net, remote, ifindex, source);
}

/* This is the usual case, and needs no list of addresses. */
static bool ibd_is_on_own_link(struct ibd_port *port, struct net *net, const union ibd_addr *addr)
{
	struct net_device *link = ibd_port_get_link(port);
	bool found;

	if (!link)
		return false;
	rcu_read_lock();
	if (addr->sa.sa_family == AF_INET)
		found = __ip_dev_find(net, addr->in.sin_addr.s_addr, false) == link;
	else
		found = IS_ENABLED(CONFIG_IPV6) && !ibd_addr_is_link_local(addr) &&
			ipv6_chk_addr(net, &addr->in6.sin6_addr, link, true);
	rcu_read_unlock();
	dev_put(link);
	return found;
}

static bool ibd_addr_suits(const union ibd_addr *addr, const union ibd_addr *remote)
{
	return addr->sa.sa_family == remote->sa.sa_family &&
	       (ibd_addr_is_link_local(addr) || !ibd_addr_is_link_local(remote));
}

static const struct ibd_address *ibd_choose_by_route(struct net *net,
						     const struct ibd_address *list, int count,
						     const union ibd_addr *remote)
{
	const struct ibd_address *entry, *found = NULL;
	union ibd_addr source;

	if (ibd_route_source(net, remote, 0, &source))
		found = ibd_addr_find(list, count, &source);
	for (entry = list; !found && entry < list + count; entry++)
		if (ibd_addr_suits(&entry->addr, remote) &&
		    ibd_route_source(net, remote, entry->ifindex, &source))
			found = ibd_addr_find(list, count, &source);
	for (entry = list; !found && entry < list + count; entry++) {
		source = entry->addr;
		if (ibd_addr_suits(&source, remote) &&
		    ibd_route(net, remote, 0, &source) == entry->ifindex)
			found = entry;
	}
	return found;
}

/* With @guess, an address of the right kind does even if no route leads through the port. */
static u32 ibd_choose_source(struct ibd_port *port, struct net *net, const struct sockaddr *wanted,
			     const union ibd_addr *remote, bool guess, union ibd_addr *source)
{
	const struct ibd_address *found;
	struct ibd_address *list;
	int count;

	if (!wanted && ibd_route_source(net, remote, 0, source) &&
	    ibd_is_on_own_link(port, net, source))
		return DAT_SUCCESS;

	count = ibd_port_addresses(port, net, &list);
	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	if (wanted) {
		ibd_addr_copy(source, wanted);
		found = ibd_addr_find(list, count, source);
	} else {
		found = ibd_choose_by_route(net, list, count, remote);
		for (int i = 0; guess && !found && i < count; i++)
			if (ibd_addr_suits(&list[i].addr, remote))
				found = &list[i];
	}
	if (found)
		*source = found->addr;
	kvfree(list);
	return found ? DAT_SUCCESS : DAT_ERR_NO_ADDRESS;
}

/* Gives DAT_ERR_NO_ADDRESS unless a route to @remote leads through the port. */
u32 ibd_routed_source(struct ibd_port *port, struct net *net, const union ibd_addr *remote,
		      union ibd_addr *source)
{
	return ibd_choose_source(port, net, NULL, remote, false, source);
}

static bool ibd_addr_is_loopback(const union ibd_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_loopback(addr->in.sin_addr.s_addr);
	return ipv6_addr_loopback(&addr->in6.sin6_addr);
}

/*
 * Chooses the address to connect from, and completes @remote: a link-local one gets its
 * scope, and a loopback one means this port. The lack of a route is left to the connect.
 */
u32 ibd_pick_source(struct ibd_port *port, struct net *net, const struct sockaddr *wanted,
		    union ibd_addr *remote, union ibd_addr *source)
{
	u32 ret = ibd_choose_source(port, net, wanted, remote, true, source);

	if (ret)
		return ret;
	if (source->sa.sa_family != remote->sa.sa_family)
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	if (ibd_addr_is_loopback(remote))
		*remote = *source;
	if (ibd_addr_is_link_local(remote) && !remote->in6.sin6_scope_id)
		remote->in6.sin6_scope_id = source->in6.sin6_scope_id;
	return DAT_SUCCESS;
}
