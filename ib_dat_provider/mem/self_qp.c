// SPDX-License-Identifier: GPL-2.0-only
/*
 * A registration is a work request, and only a QP in RTS takes those. On InfiniBand and RoCE
 * that state needs no peer, only a peer's address. So the QP gets its own, and never sends a
 * packet. This takes no IP address, no link, no path and no subnet manager.
 */
#include <rdma/ib_cache.h>

#include "mem/self_qp.h"

/* RoCE keeps its default GIDs in the first slots, one for each of its two versions. */
#define IBD_DEFAULT_GIDS	2

/* While a QP holds a default GID, the kernel cannot replace that. So those come last. */
static const struct ib_gid_attr *ibd_any_gid(struct ibd_port *port)
{
	int count = port->device->port_data[port->num].immutable.gid_tbl_len;
	int first = port->limits.transport == DAT_TRANSPORT_ROCE ? IBD_DEFAULT_GIDS : 0;
	const struct ib_gid_attr *gid = ERR_PTR(-ENOENT);

	for (int i = 0; i < count && IS_ERR(gid); i++)
		gid = rdma_get_gid_attr(port->device, port->num, (first + i) % count);
	return gid;
}

/* On success the caller ends with rdma_destroy_ah_attr(). */
static int ibd_own_address(struct ibd_port *port, struct rdma_ah_attr *address)
{
	const struct ib_gid_attr *gid = ibd_any_gid(port);
	struct ib_port_attr attr;
	union ib_gid own;
	int err;

	if (IS_ERR(gid))
		return PTR_ERR(gid);
	own = gid->gid;
	address->type = rdma_ah_find_type(port->device, port->num);
	rdma_ah_set_port_num(address, port->num);
	rdma_move_grh_sgid_attr(address, &own, 0, 1, 0, gid);

	if (port->limits.transport == DAT_TRANSPORT_ROCE) {
		err = rdma_read_gid_l2_fields(gid, NULL, address->roce.dmac);
	} else {
		err = ib_query_port(port->device, port->num, &attr);
		if (!err)
			rdma_ah_set_dlid(address, attr.lid);
	}
	if (err)
		rdma_destroy_ah_attr(address);
	return err;
}

static int ibd_qp_step(struct ib_qp *qp, struct ib_qp_attr *attr, enum ib_qp_state state, int mask)
{
	attr->qp_state = state;
	return ib_modify_qp(qp, attr, IB_QP_STATE | mask);
}

/* Takes a new QP to RTS. It allows no remote access, and has no receive to fill. */
int ibd_qp_aim_at_itself(struct ibd_port *port, struct ib_qp *qp)
{
	struct ib_qp_attr attr = {
		.port_num = port->num,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
	};
	int err = ibd_own_address(port, &attr.ah_attr);

	if (err)
		return err;
	err = ibd_qp_step(qp, &attr, IB_QPS_INIT,
			  IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS) ?:
	      ibd_qp_step(qp, &attr, IB_QPS_RTR,
			  IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			  IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER) ?:
	      ibd_qp_step(qp, &attr, IB_QPS_RTS,
			  IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
			  IB_QP_MAX_QP_RD_ATOMIC);
	rdma_destroy_ah_attr(&attr.ah_attr);
	return err;
}
