/* SPDX-License-Identifier: GPL-2.0-only */
/* IP addresses, and which of them belong to a port. */
#ifndef IBD_CORE_ADDRESS_H
#define IBD_CORE_ADDRESS_H

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/math64.h>

struct ibd_port;

union ibd_addr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

int ibd_addresses_init(void);
void ibd_addresses_exit(void);
void ibd_addresses_changed(void);
int ibd_port_addresses(struct ibd_port *port, union ibd_addr **list);
u32 ibd_port_first_address(struct ibd_port *port, union ibd_addr *first);
u32 ibd_pick_source(struct ibd_port *port, const struct sockaddr *wanted,
		    union ibd_addr *remote, union ibd_addr *source);
void ibd_addr_copy(union ibd_addr *to, const void *from);
const union ibd_addr *ibd_addr_find(const union ibd_addr *list, int count,
				    const union ibd_addr *addr);
bool ibd_addr_same(const union ibd_addr *a, const union ibd_addr *b);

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
