// SPDX-License-Identifier: GPL-2.0-only
/* A module may ask for the network device of an adapter's port. */
#include <rdma/ib_verbs.h>

#ifdef PRESENT
struct net_device *probe(struct ib_device *device)
{
	return ib_device_get_netdev(device, 1);
}
#else
int ib_device_get_netdev;
#endif
