// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking a conn's QP to RTS, from what the two messages have said and from the peer's way.
 *
 * QP numbers are soon reused, and a packet of the last connection may still be on its way.
 * Between two of our managers the first packet numbers are random, so that it fits nothing.
 * Stock starts with 1, and then the release keeps the QP, and so its number, for a while.
 */
#include "cm/attr.h"
#include "cm/ud/exchange.h"

/* Lets the QP take receives. */
bool ibd_exchange_init_qp(struct ibd_exchange *exchange)
{
	struct ibd_conn *conn = &exchange->conn;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
				   IB_ACCESS_REMOTE_ATOMIC,
		.port_num = conn->ia->port->num,
	};

	if (ib_modify_qp(conn->qp.hw, &attr,
			 IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS))
		return false;
	ibd_conn_take_receives(conn, IBD_CONN_HANDSHAKE);
	return true;
}

/* Lets it send. */
bool ibd_exchange_aim_qp(struct ibd_exchange *exchange)
{
	struct ibd_conn *conn = &exchange->conn;
	struct ib_qp *qp = conn->qp.hw;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		/* The exchange's reference on the peer keeps the GID that this names. */
		.ah_attr = exchange->peer->attr,
		.path_mtu = exchange->path_mtu,
		.dest_qp_num = exchange->ours.to.qpn,
		.rq_psn = exchange->peer_psn,
		.sq_psn = exchange->stock ? UCM_STOCK_PSN : exchange->ours.psn,
		.max_dest_rd_atomic = conn->params.reads_in,
		.max_rd_atomic = conn->params.reads_out,
		.min_rnr_timer = IBD_RNR_TIMER,
		.timeout = IBD_ACK_TIMEOUT,
		.retry_cnt = IBD_RETRIES,
		.rnr_retry = IBD_RNR_RETRIES,
	};

	if (ibd_is_roce(conn->ia->port)) {
		attr.ah_attr.grh.traffic_class = conn->params.path.tos;
		/* This spreads connections over a fabric's equal paths. */
		attr.ah_attr.grh.flow_label = rdma_calc_flow_label(qp->qp_num, attr.dest_qp_num);
		conn->path_mtu = ib_mtu_enum_to_int(attr.path_mtu);
	}
	ibd_apply_path(&attr, &conn->params.path);
	exchange->qp_aimed = true;
	if (ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
				    IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER))
		return false;
	attr.qp_state = IB_QPS_RTS;
	return !ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
					IB_QP_RNR_RETRY | IB_QP_SQ_PSN | IB_QP_MAX_QP_RD_ATOMIC);
}
