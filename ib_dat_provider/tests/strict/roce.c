// SPDX-License-Identifier: GPL-2.0-only
/*
 * A RoCE v2 port. ib_core fills its GID table from the link's addresses. A packet reaches
 * the device itself, or another that has the MAC address which the neighbour table gave.
 */
#include <linux/etherdevice.h>

#include "strict.h"

static int strict_roce_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	strict_describe_port(to_strict(dev, ibdev), attr);
	attr->active_mtu = IB_MTU_1024;
	attr->gid_tbl_len = STRICT_ROCE_GIDS;
	attr->pkey_tbl_len = 1;
	attr->ip_gids = true;
	return 0;
}

static int strict_roce_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *imm)
{
	if (strict_has(to_strict(dev, ibdev), RAW_PORT)) {
		imm->core_cap_flags = RDMA_CORE_PORT_RAW_PACKET;
		return 0;
	}
	imm->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	imm->gid_tbl_len = STRICT_ROCE_GIDS;
	imm->pkey_tbl_len = 1;
	imm->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer strict_roce_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int strict_roce_set_gid(const struct ib_gid_attr *attr, const union ib_gid *gid)
{
	spin_lock_irq(&strict_lock);
	to_strict(dev, attr->device)->gids[attr->index] = *gid;
	spin_unlock_irq(&strict_lock);
	return 0;
}

static int strict_roce_add_gid(const struct ib_gid_attr *attr, void **context)
{
	return strict_roce_set_gid(attr, &attr->gid);
}

static int strict_roce_del_gid(const struct ib_gid_attr *attr, void **context)
{
	return strict_roce_set_gid(attr, &zgid);
}

static const struct ib_device_ops strict_roce_ops = {
	.add_gid = strict_roce_add_gid,
	.del_gid = strict_roce_del_gid,
	.get_link_layer = strict_roce_link_layer,
	.get_port_immutable = strict_roce_immutable,
	.query_port = strict_roce_query_port,
};

static int strict_roce_init(struct strict_dev *dev)
{
	dev->ib.node_type = RDMA_NODE_IB_CA;
	dev->port_caps = IB_PORT_CM_SUP;
	ib_set_device_ops(&dev->ib, &strict_roce_ops);
	ib_set_device_ops(&dev->ib, &strict_rc_ops);
	ib_set_device_ops(&dev->ib, &strict_ud_ops);
	return 0;
}

static void strict_roce_link_changed(struct strict_dev *dev)
{
	strict_set_port_state(dev, dev->carrier ? IB_PORT_ACTIVE : IB_PORT_DOWN);
}

static bool strict_roce_has_gid(const struct strict_dev *dev, const union ib_gid *gid)
{
	for (int i = 0; i < STRICT_ROCE_GIDS; i++)
		if (!memcmp(&dev->gids[i], gid, sizeof(*gid)))
			return true;
	return false;
}

static struct strict_dev *strict_roce_route(struct strict_dev *from,
					    const struct strict_address *to)
{
	struct strict_dev *dev;

	if (strict_roce_has_gid(from, &to->dgid))
		return from;
	list_for_each_entry(dev, &strict_devices, node)
		if (strict_is(dev, STRICT_ROCE) && ether_addr_equal(dev->mac, to->dmac) &&
		    strict_roce_has_gid(dev, &to->dgid))
			return dev;
	return NULL;
}

const struct strict_transport strict_roce = {
	.protocol = STRICT_ROCE,
	.init = strict_roce_init,
	.link_changed = strict_roce_link_changed,
	.route = strict_roce_route,
};
