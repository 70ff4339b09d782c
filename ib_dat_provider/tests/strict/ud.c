// SPDX-License-Identifier: GPL-2.0-only
/*
 * Datagrams: address handles, the management QPs, and InfiniBand's multicast. A datagram
 * that finds no port, no QP, no receive or the wrong keys is lost, and its sender never knows.
 */
#include <linux/ip.h>
#include <net/ip.h>
#include <rdma/ib_cache.h>

#include "strict.h"

/* In a work request, this bit asks for the sending QP's own Q_Key. */
#define STRICT_OWN_QKEY		BIT(31)
#define STRICT_NO_VLAN		0xffff
#define STRICT_IBA_NEXT_HEADER	0x1b

struct strict_group {
	struct list_head node;
	struct strict_qp *qp;
	union ib_gid gid;
	u16 lid;
};

/* What a receiver learns of a datagram. */
struct strict_datagram {
	struct strict_qp *sender;
	const struct strict_wqe *wqe;
	const struct strict_address *address;
	struct strict_buffer payload;
	u32 qkey;
	u16 pkey;
};

/* Any context. */
int strict_address_init(struct strict_dev *dev, struct strict_address *address,
			const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	*address = (struct strict_address) {
		.dlid = rdma_ah_get_dlid(attr),
		.vlan = STRICT_NO_VLAN,
		.sl = rdma_ah_get_sl(attr),
		.has_grh = rdma_ah_get_ah_flags(attr) & IB_AH_GRH,
	};
	if (address->has_grh) {
		address->sgid = grh->sgid_attr->gid;
		address->dgid = grh->dgid;
	}
	if (strict_is(dev, STRICT_IB))
		return 0;
	ether_addr_copy(address->dmac, attr->roce.dmac);
	return rdma_read_gid_l2_fields(grh->sgid_attr, &address->vlan, NULL);
}

static int strict_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			    struct ib_udata *udata)
{
	might_sleep_if(init->flags & RDMA_CREATE_AH_SLEEPABLE);
	if (strict_is_providers(ibah->pd) &&
	    strict_verb_fails(to_strict(dev, ibah->device), "create_ah"))
		return -ENOMEM;
	return strict_address_init(to_strict(dev, ibah->device), &to_strict(ah, ibah)->address,
				   init->ah_attr);
}

/* The kernel's client of the subnet administrator looks at the LID before each query. */
static int strict_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct strict_address *address = &to_strict(ah, ibah)->address;

	attr->type = ibah->type;
	rdma_ah_set_port_num(attr, 1);
	rdma_ah_set_dlid(attr, address->dlid);
	rdma_ah_set_sl(attr, address->sl);
	return 0;
}

static int strict_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	might_sleep_if(flags & RDMA_DESTROY_AH_SLEEPABLE);
	return 0;
}

static struct strict_group *strict_find_group(struct strict_qp *qp, const union ib_gid *gid,
					      u16 lid)
{
	struct strict_group *group;

	list_for_each_entry(group, &strict_dev_of(qp)->groups, node)
		if (group->qp == qp && group->lid == lid && !memcmp(&group->gid, gid, sizeof(*gid)))
			return group;
	return NULL;
}

static int strict_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct strict_group *group = kmalloc(sizeof(*group), GFP_KERNEL);
	struct strict_qp *qp = to_strict(qp, ibqp);

	if (!group)
		return -ENOMEM;
	*group = (struct strict_group) { .qp = qp, .gid = *gid, .lid = lid };
	spin_lock_irq(&strict_lock);
	if (strict_find_group(qp, gid, lid))
		kfree(group);
	else
		list_add(&group->node, &strict_dev_of(qp)->groups);
	spin_unlock_irq(&strict_lock);
	return 0;
}

static int strict_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct strict_group *group;
	int err = -EINVAL;

	spin_lock_irq(&strict_lock);
	group = strict_find_group(to_strict(qp, ibqp), gid, lid);
	if (group) {
		list_del(&group->node);
		kfree(group);
		err = 0;
	}
	spin_unlock_irq(&strict_lock);
	return err;
}

const struct ib_device_ops strict_ud_ops = {
	.attach_mcast = strict_attach_mcast,
	.create_ah = strict_create_ah,
	.destroy_ah = strict_destroy_ah,
	.detach_mcast = strict_detach_mcast,
	.query_ah = strict_query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, strict_ah, ib),
};

/* Fills the 40 bytes before the message. RoCE puts an IPv4 header into the last 20. */
static enum rdma_network_type strict_make_header(const struct strict_datagram *datagram,
						 union rdma_network_hdr *header)
{
	const struct strict_address *address = datagram->address;
	bool roce = strict_is(strict_dev_of(datagram->sender), STRICT_ROCE);

	memset(header, 0, sizeof(*header));
	if (roce && ipv6_addr_v4mapped((const struct in6_addr *)&address->dgid)) {
		header->roce4grh.version = IPVERSION;
		header->roce4grh.ihl = sizeof(struct iphdr) / sizeof(u32);
		header->roce4grh.protocol = IPPROTO_UDP;
		memcpy(&header->roce4grh.saddr, address->sgid.raw + 12, sizeof(__be32));
		memcpy(&header->roce4grh.daddr, address->dgid.raw + 12, sizeof(__be32));
		ip_send_check(&header->roce4grh);
		return RDMA_NETWORK_IPV4;
	}
	header->ibgrh.version_tclass_flow = cpu_to_be32(6 << 28);
	header->ibgrh.paylen = cpu_to_be16(datagram->wqe->length);
	header->ibgrh.next_hdr = roce ? IPPROTO_UDP : STRICT_IBA_NEXT_HEADER;
	header->ibgrh.sgid = address->sgid;
	header->ibgrh.dgid = address->dgid;
	return roce ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_IB;
}

/* The index of the P_Key under which @qp takes the datagram, or -1. QP 1 has all of the port's. */
static int strict_admit(struct strict_qp *qp, const struct strict_datagram *datagram)
{
	bool managing = qp->ib.qp_type == IB_QPT_SMI;
	struct strict_dev *dev = strict_dev_of(qp);

	if (qp->ib.qp_type == IB_QPT_RC || (qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS) ||
	    managing != (datagram->sender->ib.qp_type == IB_QPT_SMI))
		return -1;
	if (managing)
		return 0;
	if (dev->port_state != IB_PORT_ACTIVE || datagram->qkey != qp->qkey)
		return -1;
	for (int i = 0; i < STRICT_PKEYS; i++)
		if ((qp->ib.qp_type == IB_QPT_GSI || i == qp->pkey_index) &&
		    strict_pkeys_match(dev->pkeys[i], datagram->pkey))
			return i;
	return -1;
}

static void strict_deliver(struct strict_qp *qp, const struct strict_datagram *datagram)
{
	const struct strict_address *address = datagram->address;
	int pkey_index = qp ? strict_admit(qp, datagram) : -1;
	const struct strict_wqe *wqe = datagram->wqe;
	union rdma_network_hdr header;
	struct strict_buffer to, grh = { .data = (u8 *)&header };
	struct strict_wqe *receive;
	struct strict_cqe cqe;

	receive = pkey_index < 0 ? NULL : strict_take_receive(qp, &cqe);
	if (!receive)
		return;
	cqe.network = strict_make_header(datagram, &header);
	cqe.length = sizeof(header) + wqe->length;
	if (cqe.length > receive->length)
		cqe.status = IB_WC_LOC_LEN_ERR;
	else if (!strict_buffer_of(&to, qp, receive, IB_ACCESS_LOCAL_WRITE) ||
		 !strict_buffer_copy(&to, 0, &grh, address->has_grh ? sizeof(header) : 0) ||
		 !strict_buffer_copy(&to, sizeof(header), &datagram->payload, wqe->length))
		cqe.status = IB_WC_LOC_PROT_ERR;

	cqe.src_qp = datagram->sender->ib.qp_num;
	cqe.slid = address->dlid == be16_to_cpu(IB_LID_PERMISSIVE) ? address->dlid :
		   be16_to_cpu(strict_dev_of(datagram->sender)->port_info.lid);
	cqe.sl = address->sl;
	cqe.pkey_index = pkey_index;
	cqe.vlan = address->vlan;
	cqe.word = (__force u32)wqe->immediate;
	cqe.flags = (address->has_grh ? IB_WC_GRH : 0) |
		    (wqe->opcode == IB_WR_SEND_WITH_IMM ? IB_WC_WITH_IMM : 0) |
		    (address->vlan != STRICT_NO_VLAN ? IB_WC_WITH_VLAN : 0) |
		    (cqe.network != RDMA_NETWORK_IB ? IB_WC_WITH_NETWORK_HDR_TYPE : 0);
	strict_cq_add(qp->ib.recv_cq, &cqe, wqe->flags & IB_SEND_SOLICITED);
}

static void strict_deliver_to_groups(struct strict_dev *dev, const struct strict_datagram *datagram)
{
	const struct strict_address *address = datagram->address;
	struct strict_group *group;

	if (!dev)
		return;
	list_for_each_entry(group, &dev->groups, node)
		if (group->lid == address->dlid &&
		    !memcmp(&group->gid, &address->dgid, sizeof(group->gid)))
			strict_deliver(group->qp, datagram);
}

/* Returns the request's status. */
int strict_ud_execute(struct strict_qp *qp, struct strict_wqe *wqe)
{
	struct strict_dev *other, *dev = strict_dev_of(qp);
	struct strict_datagram datagram = {
		.sender = qp,
		.wqe = wqe,
		.address = &wqe->ud.ah->address,
		.qkey = wqe->key & STRICT_OWN_QKEY ? qp->qkey : wqe->key,
		.pkey = dev->pkeys[qp->ib.qp_type == IB_QPT_GSI ? wqe->ud.pkey_index :
								  qp->pkey_index],
	};

	if (!strict_buffer_of(&datagram.payload, qp, wqe, 0) ||
	    (strict_is_providers(qp->ib.pd) && strict_verb_fails(dev, "a datagram"))) {
		strict_qp_fail(qp);
		return IB_WC_LOC_PROT_ERR;
	}
	/* The packets of a subnet manager are all that a port carries before it is active. */
	if (dev->port_state < (qp->ib.qp_type == IB_QPT_SMI ? IB_PORT_INIT : IB_PORT_ACTIVE) ||
	    READ_ONCE(strict_controls.lose_datagrams))
		return IB_WC_SUCCESS;

	if (wqe->ud.qpn == IB_MULTICAST_QPN && strict_is(dev, STRICT_IB)) {
		strict_deliver_to_groups(dev, &datagram);
		strict_deliver_to_groups(strict_ib_neighbour(dev), &datagram);
	} else {
		other = dev->transport->route(dev, datagram.address);
		strict_deliver(other ? xa_load(&other->qps, wqe->ud.qpn) : NULL, &datagram);
	}
	return IB_WC_SUCCESS;
}
