/* SPDX-License-Identifier: GPL-2.0-only */
/* IP addresses, and which of them belong to a port. */
#ifndef IBD_CORE_ADDRESS_H
#define IBD_CORE_ADDRESS_H

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/math64.h>
#include <net/ipv6.h>

struct ibd_port;
struct net;
struct net_device;

union ibd_addr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* One of a port's addresses. */
struct ibd_address {
	union ibd_addr addr;
	int ifindex;	/* of the link that has it */
	u32 rank;	/* lower is better */
};

int ibd_addresses_init(void);
void ibd_addresses_exit(void);
struct net_device *ibd_port_get_link(struct ibd_port *port);
u32 ibd_port_address_hash(struct ibd_port *port, bool *tentative);
int ibd_port_addresses(struct ibd_port *port, struct net *net, struct ibd_address **list);
u32 ibd_port_first_address(struct ibd_port *port, struct net *net, union ibd_addr *first);
void ibd_addr_export(struct sockaddr_storage *to, const union ibd_addr *from, u16 port);
void ibd_addr_copy(union ibd_addr *to, const void *from);
const struct ibd_address *ibd_addr_find(const struct ibd_address *list, int count,
					const union ibd_addr *addr);
bool ibd_addr_same(const union ibd_addr *a, const union ibd_addr *b);

static inline bool ibd_addr_is_link_local(const union ibd_addr *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       ipv6_addr_type(&addr->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL;
}

/* The port number is at the same place in both families. */
static inline u16 ibd_addr_port(const union ibd_addr *addr)
{
	return ntohs(addr->in.sin_port);
}

static inline void ibd_addr_set_port(union ibd_addr *addr, u16 port)
{
	addr->in.sin_port = htons(port);
}

/* Large qualifiers fold as they do in uDAPL, so that the two can connect. */
static inline u16 ibd_qual_to_port(u64 qual)
{
	return qual > U16_MAX ? do_div(qual, 32001) + 33534 : qual;
}

#endif /* IBD_CORE_ADDRESS_H */
