// SPDX-License-Identifier: GPL-2.0-only
/*
 * An InfiniBand port. Two nodes that were added on the same link are cabled back to back,
 * and that link's carrier is the cable's. A port then comes up as far as INIT. Only a subnet
 * manager, through sma.c, gives it a LID and takes it on to ACTIVE.
 */
#include "strict.h"

#define STRICT_DEFAULT_PREFIX	0xfe80000000000000ULL

/* The node at the other end of the cable, whether or not that is plugged in. */
struct strict_dev *strict_ib_neighbour(struct strict_dev *dev)
{
	struct strict_dev *other;

	lockdep_assert_held(&strict_lock);

	list_for_each_entry(other, &strict_devices, node)
		if (other != dev && dev->link && other->link == dev->link &&
		    strict_is(other, STRICT_IB))
			return other;
	return NULL;
}

static int strict_ib_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct strict_dev *dev = to_strict(dev, ibdev);
	const struct ib_port_info *info = &dev->port_info;

	spin_lock_irq(&strict_lock);
	strict_describe_port(dev, attr);
	attr->lid = be16_to_cpu(info->lid);
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 0xf;
	attr->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attr->subnet_timeout = info->clientrereg_resv_subnetto & 0x1f;
	spin_unlock_irq(&strict_lock);
	attr->gid_tbl_len = STRICT_GUIDS;
	attr->pkey_tbl_len = STRICT_PKEYS;
	attr->max_vl_num = 1;
	return 0;
}

static int strict_ib_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *imm)
{
	imm->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	imm->gid_tbl_len = STRICT_GUIDS;
	imm->pkey_tbl_len = STRICT_PKEYS;
	imm->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int strict_ib_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	struct strict_dev *dev = to_strict(dev, ibdev);

	spin_lock_irq(&strict_lock);
	gid->global.subnet_prefix = dev->port_info.gid_prefix;
	gid->global.interface_id = dev->guids[index];
	spin_unlock_irq(&strict_lock);
	return 0;
}

/* ib_cm and a subnet manager announce themselves by a bit in the port's capabilities. */
static int strict_ib_modify_port(struct ib_device *ibdev, u32 port, int mask,
				 struct ib_port_modify *change)
{
	struct strict_dev *dev = to_strict(dev, ibdev);

	spin_lock_irq(&strict_lock);
	dev->port_caps = (dev->port_caps | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
	spin_unlock_irq(&strict_lock);
	return 0;
}

static const struct ib_device_ops strict_ib_ops = {
	.get_port_immutable = strict_ib_immutable,
	.modify_port = strict_ib_modify_port,
	.query_gid = strict_ib_query_gid,
	.query_port = strict_ib_query_port,
};

static int strict_ib_init(struct strict_dev *dev)
{
	struct strict_dev *other;
	int ends = 0;

	/* A node that is added again gets the GUID that it had. */
	spin_lock_irq(&strict_lock);
	list_for_each_entry(other, &strict_devices, node) {
		if (other->link != dev->link)
			continue;
		ends++;
		dev->ib.node_guid = other->ib.node_guid ^ cpu_to_be64(1);
	}
	spin_unlock_irq(&strict_lock);
	if (ends == 2)
		return -EEXIST;

	dev->ib.node_type = RDMA_NODE_IB_CA;
	dev->port_caps = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_CLIENT_REG_SUP;
	dev->guids[0] = dev->ib.node_guid;
	dev->port_info.gid_prefix = cpu_to_be64(STRICT_DEFAULT_PREFIX);
	dev->port_info.neighbormtu_mastersmsl = STRICT_MTU << 4;
	ib_set_device_ops(&dev->ib, &strict_ib_ops);
	ib_set_device_ops(&dev->ib, &strict_sma_ops);
	ib_set_device_ops(&dev->ib, &strict_rc_ops);
	ib_set_device_ops(&dev->ib, &strict_ud_ops);
	return 0;
}

static void strict_ib_link_changed(struct strict_dev *dev)
{
	if (!dev->carrier || !strict_ib_neighbour(dev))
		strict_set_port_state(dev, IB_PORT_DOWN);
	else if (dev->port_state == IB_PORT_DOWN)
		strict_set_port_state(dev, IB_PORT_INIT);
}

static struct strict_dev *strict_ib_route(struct strict_dev *from, const struct strict_address *to)
{
	struct strict_dev *other = strict_ib_neighbour(from);
	__be16 dlid = cpu_to_be16(to->dlid);

	if (dlid && dlid == from->port_info.lid)
		return from;
	if (other && dlid && (dlid == IB_LID_PERMISSIVE || dlid == other->port_info.lid))
		return other;
	return NULL;
}

const struct strict_transport strict_ib = {
	.protocol = STRICT_IB,
	.init = strict_ib_init,
	.link_changed = strict_ib_link_changed,
	.route = strict_ib_route,
};
