// SPDX-License-Identifier: GPL-2.0-only
/* IPv6 may be a module, whose routing is then reached through a table of stubs. */
#include <net/addrconf.h>
#include <net/ipv6.h>

#ifdef PRESENT
#include <net/ipv6_stubs.h>
#define lookup ipv6_stub->ipv6_dst_lookup_flow
#elif __has_include("net/ipv6_stubs.h")
#error "<net/ipv6_stubs.h> exists"
#else
#define lookup ip6_dst_lookup_flow
#endif

struct dst_entry *probe(struct net *net, struct flowi6 *flow)
{
	return lookup(net, NULL, flow, NULL);
}
