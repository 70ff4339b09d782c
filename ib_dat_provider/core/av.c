// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address vectors, and the states of a datagram QP.
 *
 * An address handle takes a link address on RoCE, and finding that can sleep. So a peer is
 * first only described, which any context can do, and a worker resolves the description.
 */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "core/av.h"
#include "core/source.h"

#define IBD_NO_VLAN	0xffff
#define IBD_MALFORMED	DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED)

static u8 ibd_roce_network(const struct ib_wc *wc, const union rdma_network_hdr *header)
{
	if (wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return wc->network_hdr_type;
	if (ib_get_rdma_header_version(header) == 4)
		return RDMA_NETWORK_IPV4;
	return header->ibgrh.next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

/* The way back to the sender of a datagram. Any context. */
void ibd_av_of_datagram(struct ibd_av *av, bool roce, const struct ib_wc *wc,
			const union rdma_network_hdr *header)
{
	*av = (struct ibd_av){
		.qpn = wc->src_qp,
		.lid = roce ? 0 : wc->slid,
		.vlan = wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id : IBD_NO_VLAN,
		.sl = wc->sl,
		.path_bits = roce ? 0 : wc->dlid_path_bits,
		.network = roce ? ibd_roce_network(wc, header) : RDMA_NETWORK_IB,
		.global = wc->wc_flags & IB_WC_GRH,
	};
	if (av->global)
		ib_get_gids_from_rdma_hdr(header, av->network, &av->remote_gid, &av->local_gid);
}

static void ibd_av_set_source(struct ibd_av *av, const struct ib_gid_attr *gid)
{
	av->global = true;
	av->local_gid = gid->gid;
	if (!rdma_protocol_roce(gid->device, gid->port_num))
		return;
	av->network = rdma_gid_attr_network_type(gid);
	rdma_read_gid_l2_fields(gid, &av->vlan, NULL);
}

void ibd_av_of_attr(struct ibd_av *av, const struct rdma_ah_attr *attr, u32 qpn)
{
	*av = (struct ibd_av){
		.qpn = qpn,
		.lid = rdma_ah_get_dlid(attr),
		.vlan = IBD_NO_VLAN,
		.sl = rdma_ah_get_sl(attr),
		.path_bits = rdma_ah_get_path_bits(attr),
		.network = RDMA_NETWORK_IB,
	};
	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		av->remote_gid = rdma_ah_read_grh(attr)->dgid;
		ibd_av_set_source(av, rdma_ah_read_grh(attr)->sgid_attr);
	}
}

/* On RoCE a GID is an IP address, so the routes choose ours. */
static u32 ibd_av_route(struct ibd_av *av, struct ibd_ia *ia, const struct sockaddr *local)
{
	bool v2 = rdma_protocol_roce_udp_encap(ia->device, ia->port->num);
	union ibd_addr remote = {}, source;
	const struct ib_gid_attr *gid;
	u32 ret;

	rdma_gid2ip((struct sockaddr *)&remote, &av->remote_gid);
	ret = dat_check_address(&remote.sa) ?:
	      ibd_pick_source(ia->port, ia->net, local, &remote, &source);
	if (ret)
		return ret;
	rdma_ip2gid(&remote.sa, &av->remote_gid);
	rdma_ip2gid(&source.sa, &av->local_gid);
	gid = rdma_find_gid_by_port(ia->device, &av->local_gid,
				    v2 ? IB_GID_TYPE_ROCE_UDP_ENCAP : IB_GID_TYPE_ROCE,
				    ia->port->num, NULL);
	if (IS_ERR(gid))
		return DAT_ERR_NO_ADDRESS;
	ibd_av_set_source(av, gid);
	rdma_put_gid_attr(gid);
	return DAT_SUCCESS;
}

/* @local is the IP address to send from, or NULL. InfiniBand has no use for one. */
u32 ibd_av_of_address(struct ibd_av *av, struct ibd_ia *ia, const struct dat_ib_address *address,
		      const struct sockaddr *local)
{
	*av = (struct ibd_av){
		.qpn = be32_to_cpu(address->qpn),
		.vlan = IBD_NO_VLAN,
		.sl = address->sl,
		.network = RDMA_NETWORK_IB,
	};
	memcpy(&av->remote_gid, address->gid, sizeof(av->remote_gid));
	/* The first two QPs are the subnet's own, and the last number means multicast. */
	if (!dat_ib_is_address((const void *)address) || av->qpn < 2 ||
	    av->qpn >= IB_MULTICAST_QPN || av->sl > 15)
		return IBD_MALFORMED;
	if (ibd_is_roce(ia->port))
		return ibd_av_route(av, ia, local);

	av->lid = be16_to_cpu(address->lid);
	if (!av->lid || av->lid >= be16_to_cpu(IB_MULTICAST_LID_BASE))
		return IBD_MALFORMED;
	if (rdma_query_gid(ia->device, ia->port->num, 0, &av->local_gid))
		return DAT_ERR_NO_ADDRESS;
	av->global = rdma_is_grh_required(ia->device, ia->port->num) ||
		     (!ibd_gid_is_zero(&av->remote_gid) &&
		      av->remote_gid.global.subnet_prefix != av->local_gid.global.subnet_prefix);
	return av->global && ibd_gid_is_zero(&av->remote_gid) ? IBD_MALFORMED : DAT_SUCCESS;
}

static bool ibd_gid_is_in_net(const struct ib_gid_attr *gid, const struct net *net)
{
	struct net_device *link;
	bool inside;

	rcu_read_lock();
	link = rdma_read_gid_attr_ndev_rcu(gid);
	inside = !IS_ERR(link) && net_eq(dev_net(link), net);
	rcu_read_unlock();
	return inside;
}

/*
 * Sleeps for up to a second. On success the caller ends with rdma_destroy_ah_attr().
 * ib_core resolves only the way back from a completion, so this makes one up.
 */
int ibd_av_resolve(const struct ibd_av *av, struct ibd_port *port, const struct net *net,
		   struct rdma_ah_attr *attr)
{
	union rdma_network_hdr header = {};
	struct ib_wc wc = {
		.wc_flags = IB_WC_WITH_NETWORK_HDR_TYPE | IB_WC_WITH_VLAN |
			    (av->global ? IB_WC_GRH : 0),
		.slid = av->lid,
		.sl = av->sl,
		.dlid_path_bits = av->path_bits,
		.vlan_id = av->vlan,
		.network_hdr_type = av->network,
	};
	int err;

	if (av->network == RDMA_NETWORK_IPV4) {
		memcpy(&header.roce4grh.saddr, av->remote_gid.raw + 12, sizeof(__be32));
		memcpy(&header.roce4grh.daddr, av->local_gid.raw + 12, sizeof(__be32));
	} else {
		header.ibgrh.sgid = av->remote_gid;
		header.ibgrh.dgid = av->local_gid;
	}
	err = ib_init_ah_attr_from_wc(port->device, port->num, &wc, &header.ibgrh, attr);
	/* A QP gets datagrams that are sent to any address of its port, in any namespace. */
	if (err || !ibd_is_roce(port) || ibd_gid_is_in_net(attr->grh.sgid_attr, net))
		return err;
	rdma_destroy_ah_attr(attr);
	return -ENETUNREACH;
}

void ibd_av_export(const struct ibd_av *av, struct dat_ib_address *address)
{
	*address = (struct dat_ib_address){
		.family = AF_INET6,
		.lid = cpu_to_be16(av->lid),
		.qpn = cpu_to_be32(av->qpn),
		.sl = av->sl,
		.qp_type = DAT_IB_QP_TYPE_UD,
	};
	memcpy(address->gid, &av->remote_gid, sizeof(address->gid));
}

/* The address under which others reach our QP. On RoCE it has the IA's first IP address. */
u32 ibd_own_ib_address(struct ibd_ia *ia, u32 qpn, struct dat_ib_address *address)
{
	struct ibd_av av = { .qpn = qpn };
	struct ib_port_attr attr;
	union ibd_addr first;
	u32 ret;

	if (ibd_is_roce(ia->port)) {
		ret = ibd_port_first_address(ia->port, ia->net, &first);
		if (ret)
			return ret;
		rdma_ip2gid(&first.sa, &av.remote_gid);
	} else {
		if (ib_query_port(ia->device, ia->port->num, &attr) ||
		    rdma_query_gid(ia->device, ia->port->num, 0, &av.remote_gid))
			return DAT_FAILURE(INTERNAL_ERROR);
		av.lid = attr.lid;
	}
	ibd_av_export(&av, address);
	return DAT_SUCCESS;
}

/* Takes a datagram QP from reset to RTS, in the port's first partition. */
int ibd_ud_qp_start(struct ibd_port *port, struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = port->num,
				   .qkey = IBD_QKEY };
	int err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY);

	attr.qp_state = IB_QPS_RTR;
	err = err ?: ib_modify_qp(qp, &attr, IB_QP_STATE);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

/* The adapter forgets all work of the QP, which keeps its number. */
int ibd_ud_qp_reset(struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}
