// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address translation. It takes the first two steps of a connect, and so finds the adapter
 * and the path that a connect would, without sending anything to the peer's consumer.
 */
#include <linux/delay.h>
#include <linux/netdevice.h>
#include <rdma/ib_sa.h>

#include "cm/rdma/id.h"
#include "cm/rdma/route.h"
#include "core/ports.h"
#include "core/source.h"

#define IBD_UNREACHABLE	DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE)

struct ibd_lookup {
	struct dat_route_query *query;
	union ibd_addr source;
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

static int ibd_lookup_step(struct ibd_lookup *lookup, struct rdma_cm_id *id, bool route,
			   unsigned int most_msecs)
{
	unsigned int msecs = min(jiffies_to_msecs(ibd_lookup_time_left(lookup)), most_msecs);
	struct dat_route_query *query = lookup->query;
	struct sockaddr *destination = (struct sockaddr *)&query->route.destination;
	int err;

	WRITE_ONCE(lookup->status, -EINPROGRESS);
	err = route ? rdma_resolve_route(id, msecs) :
		      rdma_resolve_addr(id, &lookup->source.sa, destination, msecs);
	if (err)
		return err;
	wait_event_idle_timeout(query->wait,
				ibd_lookup_status(lookup) != -EINPROGRESS ||
				READ_ONCE(query->cancelled),
				ibd_lookup_time_left(lookup));
	err = ibd_lookup_status(lookup);
	return err == -EINPROGRESS ? -ETIMEDOUT : err;
}

/* After an event of an InfiniBand port, the kernel has yet to learn where the manager is. */
static int ibd_lookup_path(struct ibd_lookup *lookup, struct rdma_cm_id *id)
{
	int err;

	while ((err = ibd_lookup_step(lookup, id, true, UINT_MAX)) == -EAGAIN) {
		if (ibd_is_due(lookup->query->deadline) || READ_ONCE(lookup->query->cancelled))
			return -ETIMEDOUT;
		msleep(20);
	}
	return err;
}

static u32 ibd_link_mtu(struct net *net, int ifindex)
{
	struct net_device *netdev;
	u32 mtu;

	rcu_read_lock();
	netdev = dev_get_by_index_rcu(net, ifindex);
	mtu = netdev ? READ_ONCE(netdev->mtu) : 0;
	rcu_read_unlock();
	return mtu;
}

static int ibd_route_describe(struct dat_route *route, struct rdma_cm_id *id)
{
	struct sa_path_rec *path = id->route.path_rec;
	char name[DAT_NAME_MAX_LENGTH];
	union ib_gid sgid, dgid;

	if (!ibd_port_name(id->device, id->port_num, name, &route->transport) ||
	    (route->ia_name[0] && strcmp(route->ia_name, name)))
		return -ENODEV;
	strscpy(route->ia_name, name, sizeof(route->ia_name));

	ibd_addr_copy((union ibd_addr *)&route->source, ibd_id_local(id));
	route->port = id->port_num;
	rdma_read_gids(id, &sgid, &dgid);
	memcpy(route->sgid, &sgid, sizeof(route->sgid));
	memcpy(route->dgid, &dgid, sizeof(route->dgid));
	if (route->transport == DAT_TRANSPORT_IWARP) {
		route->mtu = ibd_link_mtu(ibd_id_net(id), id->route.addr.dev_addr.bound_dev_if);
		return 0;
	}

	route->mtu = ib_mtu_enum_to_int(path->mtu);
	route->pkey = be16_to_cpu(path->pkey);
	if (route->transport == DAT_TRANSPORT_INFINIBAND) {
		route->slid = be32_to_cpu(sa_path_get_slid(path));
		route->dlid = be32_to_cpu(sa_path_get_dlid(path));
		route->sl = path->sl;
		route->rate = path->rate;
	}
	return 0;
}

/*
 * rdma_cm would wait for a neighbour's answer before it saw that no adapter is on that link.
 * Given the source, it fails at once.
 */
static u32 ibd_lookup_source(struct ibd_lookup *lookup, struct net *net)
{
	const struct dat_route *route = &lookup->query->route;
	struct ibd_port *port;
	union ibd_addr remote;
	u32 ret;

	ibd_addr_copy(&remote, &route->destination);
	ibd_addr_copy(&lookup->source, &route->source);
	if (lookup->source.sa.sa_family)
		return DAT_SUCCESS;
	if (!route->ia_name[0])
		return ibd_route_source(net, &remote, 0, &lookup->source) ? DAT_SUCCESS :
									    IBD_UNREACHABLE;
	port = ibd_port_find(route->ia_name);
	if (!port)
		return IBD_UNREACHABLE;
	ret = ibd_routed_source(port, net, &remote, &lookup->source);
	ib_device_put(port->device);
	ibd_port_put(port);
	return ret == DAT_ERR_NO_ADDRESS ? IBD_UNREACHABLE : ret;
}

u32 ibd_route_resolve(struct dat_route_query *query, struct net *net)
{
	struct ibd_lookup lookup = { .query = query };
	u32 ret = ibd_lookup_source(&lookup, net);
	struct rdma_cm_id *id;
	int err;

	if (ret)
		return ret;
	id = ibd_id_create(net, ibd_lookup_event, &lookup);
	if (!id)
		return DAT_OUT_OF(MEMORY);
	err = ibd_lookup_step(&lookup, id, false, IBD_FIRST_RESOLVE_MS);
	if (ibd_lookup_status(&lookup) == -ETIMEDOUT && !ibd_is_due(query->deadline))
		err = ibd_lookup_step(&lookup, id, false, UINT_MAX);
	err = err ?: ibd_lookup_path(&lookup, id) ?: ibd_route_describe(&query->route, id);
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
