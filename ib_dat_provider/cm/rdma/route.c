// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address translation. It takes the first two steps of a connect, and so finds the adapter
 * and the path that a connect would, without sending anything to the peer's consumer.
 *
 * One more step asks the peer's datagram service for the QP of its UD manager.
 */
#include <linux/delay.h>
#include <linux/netdevice.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_sa.h>

#include "cm/rdma/id.h"
#include "cm/rdma/route.h"
#include "core/ports.h"
#include "core/source.h"

#define IBD_UNREACHABLE	DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE)
/* ib_cm gives up by itself a little earlier. */
#define IBD_ASK_LIMIT	(70 * HZ)

enum ibd_lookup_step { IBD_FIND_ADDRESS, IBD_FIND_PATH, IBD_FIND_MANAGER };

struct ibd_lookup {
	struct dat_route_query *query;
	union ibd_addr source;
	struct ibd_av *manager;
	int status;	/* -EINPROGRESS until the step has ended */
};

static int ibd_lookup_result(struct ibd_lookup *lookup, const struct rdma_cm_event *event)
{
	const struct rdma_ud_param *answer = &event->param.ud;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return 0;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* Some other program may have that port number. */
		if (answer->qkey != IBD_QKEY)
			return -ECONNREFUSED;
		/* rdma_cm does not say when it has failed to fill this in. */
		if (!rdma_ah_get_dlid(&answer->ah_attr) && !answer->ah_attr.grh.sgid_attr)
			return -EHOSTUNREACH;
		ibd_av_of_attr(lookup->manager, &answer->ah_attr, answer->qp_num);
		return 0;
	default:
		/* A positive status is the datagram service's refusal. */
		return event->status > 0 ? -ECONNREFUSED : event->status ?: -ENODEV;
	}
}

static int ibd_lookup_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_lookup *lookup = id->context;

	/* The waiter goes on to read the id. */
	smp_store_release(&lookup->status, ibd_lookup_result(lookup, event));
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

static int ibd_lookup_step(struct ibd_lookup *lookup, struct rdma_cm_id *id,
			   enum ibd_lookup_step step, unsigned int most_msecs)
{
	unsigned int msecs = min(jiffies_to_msecs(ibd_lookup_time_left(lookup)), most_msecs);
	struct dat_route_query *query = lookup->query;
	struct sockaddr *destination = (struct sockaddr *)&query->route.destination;
	int err;

	WRITE_ONCE(lookup->status, -EINPROGRESS);
	if (step == IBD_FIND_ADDRESS)
		err = rdma_resolve_addr(id, &lookup->source.sa, destination, msecs);
	else if (step == IBD_FIND_PATH)
		err = rdma_resolve_route(id, msecs);
	else
		err = rdma_connect(id, &(struct rdma_conn_param){});
	if (err)
		return err;
	wait_event_idle_timeout(query->wait,
				ibd_lookup_status(lookup) != -EINPROGRESS ||
				READ_ONCE(query->cancelled),
				ibd_lookup_time_left(lookup));
	if (step == IBD_FIND_PATH)
		wait_event_idle_timeout(query->wait, ibd_lookup_status(lookup) != -EINPROGRESS,
					msecs_to_jiffies(IBD_PATH_ANSWER_MS));
	err = ibd_lookup_status(lookup);
	return err == -EINPROGRESS ? -ETIMEDOUT : err;
}

/* After an event of an InfiniBand port, the kernel has yet to learn where the manager is. */
static int ibd_lookup_path(struct ibd_lookup *lookup, struct rdma_cm_id *id)
{
	int err;

	while ((err = ibd_lookup_step(lookup, id, IBD_FIND_PATH, UINT_MAX)) == -EAGAIN) {
		if (ibd_is_due(lookup->query->deadline) || READ_ONCE(lookup->query->cancelled))
			return -ETIMEDOUT;
		msleep(20);
	}
	return err;
}

static int ibd_lookup_route(struct ibd_lookup *lookup, struct rdma_cm_id *id)
{
	int err = ibd_id_bind_source(id, &lookup->source) ?:
		  ibd_lookup_step(lookup, id, IBD_FIND_ADDRESS, IBD_FIRST_RESOLVE_MS);

	if (ibd_lookup_status(lookup) == -ETIMEDOUT && !ibd_is_due(lookup->query->deadline))
		err = ibd_lookup_step(lookup, id, IBD_FIND_ADDRESS, UINT_MAX);
	return err ?: ibd_lookup_path(lookup, id);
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
	err = ibd_lookup_route(&lookup, id) ?: ibd_route_describe(&query->route, id);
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

/* A UD manager's QP is in the port's first partition, whichever one the address is in. */
static int ibd_route_check_manager(struct rdma_cm_id *id, struct ibd_port *port)
{
	u16 pkey;

	if (!ibd_id_is_on(id, port))
		return -ENODEV;
	if (ibd_is_roce(port))
		return 0;
	return ib_get_cached_pkey(port->device, port->num, 0, &pkey) ?:
	       (pkey ^ be16_to_cpu(id->route.path_rec->pkey)) & 0x7fff ? -EPFNOSUPPORT : 0;
}

/*
 * Finds the UD manager that listens at the query's destination, port number and all, and the
 * MTU of the path. It gives -ECONNREFUSED if the host has none there.
 */
int ibd_route_find_manager(struct dat_route_query *query, struct net *net, struct ibd_port *port,
			   struct ibd_av *manager, u8 *mtu)
{
	struct ibd_lookup lookup = { .query = query, .manager = manager };
	struct rdma_cm_id *id = ibd_id_create_ud(net, ibd_lookup_event, &lookup);
	int err;

	if (!id)
		return -ENOMEM;
	ibd_addr_copy(&lookup.source, &query->route.source);
	query->deadline = ibd_in(msecs_to_jiffies(IBD_RESOLVE_MS));
	err = ibd_lookup_route(&lookup, id) ?: ibd_route_check_manager(id, port);
	if (!err) {
		*mtu = id->route.path_rec->mtu;
		query->deadline = ibd_in(IBD_ASK_LIMIT);
		err = ibd_lookup_step(&lookup, id, IBD_FIND_MANAGER, UINT_MAX);
	}
	rdma_destroy_id(id);
	return err;
}
