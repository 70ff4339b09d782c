// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address translation. It takes the first two steps of a connect, and so finds the adapter
 * and the path that a connect would, without sending anything to the peer's consumer.
 */
#include <linux/netdevice.h>
#include <rdma/ib_sa.h>

#include "cm/rdma/id.h"
#include "cm/rdma/route.h"
#include "core/ports.h"

#define IBD_UNREACHABLE	DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE)

struct ibd_lookup {
	struct dat_route_query *query;
	int status;	/* -EINPROGRESS until the step has ended */
};

static int ibd_lookup_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_lookup *lookup = id->context;
	bool resolved = event->event == RDMA_CM_EVENT_ADDR_RESOLVED ||
			event->event == RDMA_CM_EVENT_ROUTE_RESOLVED;

	/* The waiter goes on to read the id. */
	smp_store_release(&lookup->status, resolved ? 0 : event->status ?: -ENODEV);
	wake_up(&lookup->query->wait);
	return 0;
}

static long ibd_lookup_time_left(const struct ibd_lookup *lookup)
{
	return max_t(long, lookup->query->deadline - jiffies, 1);
}

static int ibd_lookup_status(struct ibd_lookup *lookup)
{
	/* Pairs with the event handler. */
	return smp_load_acquire(&lookup->status);
}

static int ibd_lookup_step(struct ibd_lookup *lookup, struct rdma_cm_id *id, bool route)
{
	struct dat_route_query *query = lookup->query;
	unsigned int msecs = jiffies_to_msecs(ibd_lookup_time_left(lookup));
	struct sockaddr *destination = (struct sockaddr *)&query->route.destination;
	int err;

	WRITE_ONCE(lookup->status, -EINPROGRESS);
	err = route ? rdma_resolve_route(id, msecs) :
		      rdma_resolve_addr(id, NULL, destination, msecs);
	if (err)
		return err;
	wait_event_idle_timeout(query->wait,
				ibd_lookup_status(lookup) != -EINPROGRESS ||
				READ_ONCE(query->cancelled),
				ibd_lookup_time_left(lookup));
	err = ibd_lookup_status(lookup);
	return err == -EINPROGRESS ? -ETIMEDOUT : err;
}

static u32 ibd_link_mtu(int ifindex)
{
	struct net_device *netdev;
	u32 mtu;

	rcu_read_lock();
	netdev = dev_get_by_index_rcu(&init_net, ifindex);
	mtu = netdev ? READ_ONCE(netdev->mtu) : 0;
	rcu_read_unlock();
	return mtu;
}

static int ibd_route_describe(struct dat_route *route, struct rdma_cm_id *id)
{
	struct sa_path_rec *path = id->route.path_rec;
	union ib_gid sgid, dgid;

	if (!ibd_port_name(id->device, id->port_num, route->ia_name, &route->transport))
		return -ENODEV;

	ibd_addr_copy((union ibd_addr *)&route->source, ibd_id_local(id));
	route->port = id->port_num;
	rdma_read_gids(id, &sgid, &dgid);
	memcpy(route->sgid, &sgid, sizeof(route->sgid));
	memcpy(route->dgid, &dgid, sizeof(route->dgid));
	if (route->transport == DAT_TRANSPORT_IWARP) {
		route->mtu = ibd_link_mtu(id->route.addr.dev_addr.bound_dev_if);
		return 0;
	}

	route->mtu = ib_mtu_enum_to_int(path->mtu);
	route->pkey = be16_to_cpu(path->pkey);
	if (route->transport == DAT_TRANSPORT_INFINIBAND) {
		route->slid = be32_to_cpu(sa_path_get_slid(path));
		route->dlid = be32_to_cpu(sa_path_get_dlid(path));
		route->sl = path->sl;
	}
	return 0;
}

u32 ibd_route_resolve(struct dat_route_query *query)
{
	struct ibd_lookup lookup = { .query = query };
	struct rdma_cm_id *id;
	int err;

	id = ibd_id_create(ibd_lookup_event, &lookup);
	if (!id)
		return DAT_OUT_OF(MEMORY);
	err = ibd_lookup_step(&lookup, id, false) ?:
	      ibd_lookup_step(&lookup, id, true) ?:
	      ibd_route_describe(&query->route, id);
	rdma_destroy_id(id);

	switch (err) {
	case 0:
		return DAT_SUCCESS;
	case -ETIMEDOUT:
		return DAT_FAILURE(TIMEOUT_EXPIRED);
	case -ENOMEM:
		return DAT_OUT_OF(MEMORY);
	default:
		return IBD_UNREACHABLE;
	}
}
