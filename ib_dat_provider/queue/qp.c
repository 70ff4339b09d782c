// SPDX-License-Identifier: GPL-2.0-only
/*
 * A conn's queue pair, with its lanes. It is ours rather than rdma_cm's, so that
 * it exists before the address is resolved, can outlive or precede the id, and
 * carries our name in "rdma resource".
 */
#include "conn.h"

#define IBD_MAX_INLINE	64
/* Beside one for each slot: for probes, binds, and the mark of a teardown. */
#define IBD_SPARE_WRS	8

/* In a hard interrupt, or under the driver's locks. */
static void ibd_qp_event(struct ib_event *event, void *context)
{
	struct ibd_conn *conn = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		ibd_conn_overtaken(conn);
		break;
	case IB_EVENT_QP_LAST_WQE_REACHED:
		WRITE_ONCE(conn->last_wqe, true);
		break;
	case IB_EVENT_QP_FATAL:
		if (ibd_stream_peer_has_closed(conn)) {
			ibd_conn_fault(conn, IBD_END_PEER);
			break;
		}
		fallthrough;
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		cmpxchg(&conn->qp_error, NULL, ib_event_msg(event->event));
		ibd_conn_fault(conn, IBD_END_FAULT);
		break;
	default:
		break;
	}
}

/* rxe's have room for the mark of a teardown. */
static u32 ibd_recv_wrs(const struct ibd_conn *conn, const struct ibd_ep *ep)
{
	return max(ep->recv.depth + conn->ia->limits.rxe, 1U);
}

static u32 ibd_qp_create_hw(struct ibd_conn *conn, struct ibd_ep *ep)
{
	const struct ib_qp_cap cap = {
		.max_send_wr = conn->sender.depth,
		.max_send_sge = ep->send.ring.max_sge,
		.max_recv_wr = ep->srq ? 0 : ibd_recv_wrs(conn, ep),
		.max_recv_sge = ep->srq ? 0 : ep->recv.ring.max_sge,
	};
	struct ib_qp_init_attr attr = {
		.event_handler = ibd_qp_event,
		.qp_context = conn,
		.send_cq = conn->send_lane.booking->cq->cq,
		.recv_cq = conn->recv_lane.booking->cq->cq,
		.srq = ep->srq ? ep->srq->srq : NULL,
		.cap = cap,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = conn->ia->port->num,
	};
	struct ib_qp *qp;

	/* No attribute says how much an adapter can send inline. */
	attr.cap.max_inline_data = IBD_MAX_INLINE;
	qp = ib_create_qp(conn->pz->pd, &attr);
	if (qp == ERR_PTR(-EINVAL)) {
		attr.cap = cap;
		qp = ib_create_qp(conn->pz->pd, &attr);
	}
	if (IS_ERR(qp)) {
		ibd_dbg("EP %#lx: cannot create a QP: %pe", ibd_id(&ep->obj), qp);
		return DAT_OUT_OF(TEP);
	}
	conn->qp = qp;
	conn->sender.max_inline = min_t(u32, attr.cap.max_inline_data, IBD_MAX_INLINE);
	if (conn->srq)
		ibd_srq_attach(conn->srq, conn);
	return DAT_SUCCESS;
}

/* Under ia->mutex. A failure leaves the conn as it was. */
u32 ibd_qp_create(struct ibd_conn *conn, struct ibd_ep *ep)
{
	struct ibd_ia *ia = conn->ia;
	int reads = ep->attr.max_rdma_read_out;
	int sinks = ibd_sinks_wanted(ep);
	int depth = min_t(int, ep->send.depth + IBD_SPARE_WRS + 2 * sinks, ia->limits.qp_depth);
	u32 ret;

	conn->sender.depth = depth;
	conn->pz = ep->pz;
	conn->srq = ep->srq;
	atomic_inc(&conn->pz->qps);
	if (conn->srq)
		atomic_inc(&conn->srq->qps);

	/* On siw a read leaves the send queue before it completes. */
	ret = ibd_lane_open(&conn->send_lane, ep->send.evd,
			    min(depth + reads + 1, ia->limits.cq_depth), NULL) ?:
	      ibd_lane_open(&conn->recv_lane, ep->recv.evd,
			    ep->srq ? ep->srq->hw_depth : ibd_recv_wrs(conn, ep), ep->srq) ?:
	      ibd_sinks_create(conn, sinks) ?:
	      ibd_qp_create_hw(conn, ep);
	if (ret)
		ibd_qp_destroy(conn);
	return ret;
}

static int ibd_qp_move(struct ib_qp *qp, struct rdma_cm_id *id, enum ib_qp_state state,
		       u8 reads)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	err = rdma_init_qp_attr(id, &attr, &mask);
	if (err)
		return err;
	attr.max_dest_rd_atomic = reads;
	attr.max_rd_atomic = reads;
	/* The default makes a late receive cost 655 ms. */
	attr.min_rnr_timer = IB_RNR_TIMER_001_28;
	return ib_modify_qp(qp, &attr, mask);
}

/* Lets the QP take receives. On iWARP the driver does the rest when it connects. */
int ibd_qp_init(struct ib_qp *qp, struct rdma_cm_id *id)
{
	const int mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
		.port_num = id->port_num,
	};
	int err;

	if (!rdma_protocol_iwarp(id->device, id->port_num))
		return ibd_qp_move(qp, id, IB_QPS_INIT, 0);
	err = ib_modify_qp(qp, &attr, mask);
	attr.qp_state = IB_QPS_RTR;
	return err ?: ib_modify_qp(qp, &attr, mask);
}

/* Once the peer's QP is known. Only then does INIT bring the access rights. */
int ibd_qp_ready(struct ib_qp *qp, struct rdma_cm_id *id, u8 reads_in, u8 reads_out)
{
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return 0;
	return ibd_qp_move(qp, id, IB_QPS_INIT, 0) ?:
	       ibd_qp_move(qp, id, IB_QPS_RTR, reads_in) ?:
	       ibd_qp_move(qp, id, IB_QPS_RTS, reads_out);
}

/* rxe and siw leave a destroyed QP's completions behind. */
static void ibd_qp_destroy_hw(struct ibd_conn *conn)
{
	ib_destroy_qp(conn->qp);
	ibd_lane_drain(&conn->send_lane);
	ibd_lane_drain(&conn->recv_lane);
}

/* Afterwards the adapter touches no buffer of this conn. Harmless a second time. */
void ibd_qp_destroy(struct ibd_conn *conn)
{
	struct ibd_srq *srq = conn->srq;
	struct ibd_pz *pz = conn->pz;

	if (!pz)
		return;
	if (conn->qp && srq) {
		guard(mutex)(&srq->mutex);
		ibd_qp_destroy_hw(conn);
		ibd_srq_detach(srq, conn);
	} else if (conn->qp) {
		ibd_qp_destroy_hw(conn);
	}
	conn->qp = NULL;
	ibd_sinks_destroy(&conn->sender);
	ibd_lane_close(&conn->send_lane);
	ibd_lane_close(&conn->recv_lane);

	conn->pz = NULL;
	if (srq)
		atomic_fetch_dec_release(&srq->qps);
	atomic_fetch_dec_release(&pz->qps);
	wake_up_all(&conn->ia->wait);
}
