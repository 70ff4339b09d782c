// SPDX-License-Identifier: GPL-2.0-only
/*
 * The subnet management agent of an InfiniBand port. It answers what a subnet manager needs
 * to bring up a channel adapter, and raises the events that hardware raises. There is one
 * virtual lane, one LID and no M_Key. The agent sends no traps, so changes wait for a sweep.
 */
#include "strict.h"

#define STRICT_WIDTH_1X_AND_4X	3
#define STRICT_ONE_VL		1
#define STRICT_REREGISTER	0x80
#define STRICT_RESPONSE_TIME	20	/* 4.096 us << 20, since a guest is slow */

static void strict_get_node_info(struct strict_dev *dev, struct ib_node_info *info)
{
	*info = (struct ib_node_info) {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = dev->ib.node_guid,
		.node_guid = dev->ib.node_guid,
		.port_guid = dev->guids[0],
		.partition_cap = cpu_to_be16(STRICT_PKEYS),
		.local_port_num = 1,
	};
}

static void strict_get_port_info(struct strict_dev *dev, struct ib_port_info *info)
{
	struct ib_port_attr attr = {};

	strict_describe_port(dev, &attr);
	*info = dev->port_info;
	info->cap_mask = cpu_to_be32(attr.port_cap_flags);
	info->local_port_num = 1;
	info->link_width_enabled = STRICT_WIDTH_1X_AND_4X;
	info->link_width_supported = STRICT_WIDTH_1X_AND_4X;
	info->link_width_active = attr.active_width;
	info->linkspeed_portstate = attr.active_speed << 4 | attr.state;
	info->portphysstate_linkdown = attr.phys_state << 4 | IB_PORT_PHYS_STATE_POLLING;
	info->linkspeedactive_enabled = attr.active_speed << 4 | attr.active_speed;
	info->vlcap_inittype = STRICT_ONE_VL << 4;
	info->inittypereply_mtucap = attr.max_mtu;
	info->operationalvl_pei_peo_fpi_fpo = STRICT_ONE_VL << 4;
	info->guid_cap = STRICT_GUIDS;
	info->resv_resptimevalue = STRICT_RESPONSE_TIME;
}

/* Returns false for a step that a manager may not ask for. */
static bool strict_step_port(struct strict_dev *dev, enum ib_port_state state)
{
	struct strict_dev *other = strict_ib_neighbour(dev);

	if (state == IB_PORT_DOWN && other && dev->carrier) {
		/* The link trains again at once, at both ends. */
		strict_set_port_state(dev, IB_PORT_INIT);
		strict_set_port_state(other, IB_PORT_INIT);
	} else if ((state == IB_PORT_ARMED || state == IB_PORT_ACTIVE) &&
		   dev->port_state == state - 1) {
		strict_set_port_state(dev, state);
	} else {
		return state == IB_PORT_NOP || state == dev->port_state;
	}
	return true;
}

static bool strict_set_port_info(struct strict_dev *dev, const struct ib_port_info *info)
{
	struct ib_port_info old = dev->port_info;
	u8 mtu = info->neighbormtu_mastersmsl >> 4;

	if (be16_to_cpu(info->lid) >= be16_to_cpu(IB_MULTICAST_LID_BASE) || !mtu ||
	    mtu > STRICT_MTU)
		return false;
	dev->port_info = *info;
	dev->port_info.clientrereg_resv_subnetto &= ~STRICT_REREGISTER;
	dev->port_info.mkeyprot_resv_lmc = 0;

	if (info->gid_prefix != old.gid_prefix)
		strict_report(dev, IB_EVENT_GID_CHANGE);
	if (info->lid != old.lid)
		strict_report(dev, IB_EVENT_LID_CHANGE);
	if (info->sm_lid != old.sm_lid)
		strict_report(dev, IB_EVENT_SM_CHANGE);
	if (info->clientrereg_resv_subnetto & STRICT_REREGISTER)
		strict_report(dev, IB_EVENT_CLIENT_REREGISTER);
	return strict_step_port(dev, info->linkspeed_portstate & 0xf);
}

static void strict_swap_pkeys(struct strict_dev *dev, __be16 *block, bool set)
{
	bool changed = false;

	for (int i = 0; i < STRICT_PKEYS; i++) {
		if (set && dev->pkeys[i] != be16_to_cpu(block[i])) {
			WRITE_ONCE(dev->pkeys[i], be16_to_cpu(block[i]));
			changed = true;
		}
		block[i] = cpu_to_be16(dev->pkeys[i]);
	}
	if (changed)
		strict_report(dev, IB_EVENT_PKEY_CHANGE);
}

/* The first GUID is the manufacturer's, and stays. */
static void strict_swap_guids(struct strict_dev *dev, __be64 *block, bool set)
{
	size_t size = sizeof(dev->guids) - sizeof(*block);

	if (set && memcmp(dev->guids + 1, block + 1, size)) {
		memcpy(dev->guids + 1, block + 1, size);
		strict_report(dev, IB_EVENT_GID_CHANGE);
	}
	memcpy(block, dev->guids, sizeof(dev->guids));
}

/* Turns the request in @smp into its reply, and returns the status. */
static u16 strict_answer(struct strict_dev *dev, struct ib_smp *smp)
{
	bool set = smp->method == IB_MGMT_METHOD_SET;
	u32 modifier = be32_to_cpu(smp->attr_mod);
	bool good = !modifier;
	void *data = smp->data;

	if (smp->attr_id == IB_SMP_ATTR_NODE_INFO && !set) {
		strict_get_node_info(dev, data);
	} else if (smp->attr_id == IB_SMP_ATTR_NODE_DESC && !set) {
		memcpy(data, dev->ib.node_desc, sizeof(smp->data));
	} else if (smp->attr_id == IB_SMP_ATTR_PORT_INFO) {
		/* The top bit only says that the manager knows of extended speeds. */
		good = (modifier & S32_MAX) <= 1 && (!set || strict_set_port_info(dev, data));
		strict_get_port_info(dev, data);
	} else if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE) {
		/* The upper half is a port's number, which only a switch heeds. */
		good = !(modifier & U16_MAX);
		strict_swap_pkeys(dev, data, set && good);
	} else if (smp->attr_id == IB_SMP_ATTR_GUID_INFO) {
		strict_swap_guids(dev, data, set && good);
	} else {
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
	return good ? 0 : IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
}

/* Whatever this does not answer goes on to the kernel's agents, and to the manager. */
static int strict_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
			      const struct ib_grh *grh, const struct ib_mad *request,
			      struct ib_mad *reply, size_t *size, u16 *pkey_index)
{
	const struct ib_mad_hdr *header = &request->mad_hdr;
	bool directed = header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	struct ib_smp *smp = (struct ib_smp *)reply;
	unsigned long irq_flags;

	if ((!directed && header->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED) ||
	    (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET) ||
	    header->attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS;

	*reply = *request;
	spin_lock_irqsave(&strict_lock, irq_flags);
	smp->status = cpu_to_be16(strict_answer(to_strict(dev, ibdev), smp));
	spin_unlock_irqrestore(&strict_lock, irq_flags);
	if (directed)
		smp->status |= IB_SMP_DIRECTION;
	smp->method = IB_MGMT_METHOD_GET_RESP;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops strict_sma_ops = {
	.process_mad = strict_process_mad,
};
