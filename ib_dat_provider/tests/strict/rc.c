// SPDX-License-Identifier: GPL-2.0-only
/*
 * The QP states of InfiniBand and RoCE, and their reliable connections. No connection
 * manager is involved here: a QP has only the address and the number of its peer.
 *
 * A request that nobody takes is tried again for as long as the QP's timeout and retry count
 * allow. One that finds no receive waits for the peer's RNR timer in the same way.
 */
#include "strict.h"

#define STRICT_FULL_MEMBER	0x8000
#define STRICT_RNR_FOR_EVER	7
#define STRICT_TIMEOUT_UNIT_NS	4096ULL

/* Two limited members of a partition cannot talk to each other. */
bool strict_pkeys_match(u16 ours, u16 theirs)
{
	return ours & ~STRICT_FULL_MEMBER && !((ours ^ theirs) & ~STRICT_FULL_MEMBER) &&
	       (ours | theirs) & STRICT_FULL_MEMBER;
}

static int strict_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	*pkey = READ_ONCE(to_strict(dev, ibdev)->pkeys[index]);
	return 0;
}

/* Returns the rule that the change breaks, or NULL. */
static const char *strict_check_change(struct strict_qp *qp, const struct ib_qp_attr *attr,
				       int mask)
{
	struct strict_dev *dev = strict_dev_of(qp);

	if (mask & IB_QP_PORT && attr->port_num != 1)
		return "no such port";
	if (mask & IB_QP_PKEY_INDEX && attr->pkey_index >= dev->ib.attrs.max_pkeys)
		return "no such P_Key index";
	if ((mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > dev->model->reads_out) ||
	    (mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic > dev->model->reads_in))
		return "READ depth above the limit";
	if (mask & IB_QP_PATH_MTU && (attr->path_mtu < IB_MTU_256 || attr->path_mtu > STRICT_MTU))
		return "no such MTU";
	if ((mask & IB_QP_TIMEOUT && attr->timeout > 31) ||
	    (mask & IB_QP_MIN_RNR_TIMER && attr->min_rnr_timer > 31) ||
	    (mask & IB_QP_RETRY_CNT && attr->retry_cnt > 7) ||
	    (mask & IB_QP_RNR_RETRY && attr->rnr_retry > 7))
		return "a timer or a count is wider than its field";
	return NULL;
}

static void strict_apply_change(struct strict_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_DEST_QPN)
		qp->dest_qpn = attr->dest_qp_num;
	if (mask & IB_QP_TIMEOUT)
		qp->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		qp->retry_count = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		qp->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		qp->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		qp->ord = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->ird = attr->max_dest_rd_atomic;
}

static int strict_change_qp(struct strict_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	const char *broken = strict_check_change(qp, attr, mask);
	struct strict_dev *dev = strict_dev_of(qp);

	if (broken)
		return strict_violation(dev, broken);
	/* A QP can fail at any time, and IPoIB stops one that it has never started. */
	if (!ib_modify_qp_is_ok(qp->state, next, qp->ib.qp_type, mask))
		return qp->state == IB_QPS_ERR || next == IB_QPS_ERR ? -EINVAL :
		       strict_violation(dev, "illegal QP step");
	if (mask & IB_QP_AV && strict_address_init(dev, &qp->address, &attr->ah_attr))
		return -EINVAL;
	strict_apply_change(qp, attr, mask);

	if (next == IB_QPS_ERR)
		strict_qp_fail(qp);
	else if (next == IB_QPS_RESET)
		strict_qp_reset(qp);
	else
		qp->state = next;
	strict_engine_retry();
	return 0;
}

static int strict_rc_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			       struct ib_udata *udata)
{
	int err;

	strict_verb_sleeps();
	if (ibqp->qp_type == IB_QPT_RC && strict_verb_fails(to_strict(dev, ibqp->device), "modify_qp"))
		return -EIO;
	spin_lock_irq(&strict_lock);
	err = strict_change_qp(to_strict(qp, ibqp), attr, mask);
	spin_unlock_irq(&strict_lock);
	return err;
}

const struct ib_device_ops strict_rc_ops = {
	.modify_qp = strict_rc_modify_qp,
	.query_pkey = strict_query_pkey,
};

/* The QP that takes a request of @qp, and whose answer gets back. */
static struct strict_qp *strict_find_peer(struct strict_qp *qp)
{
	struct strict_dev *dev = strict_dev_of(qp);
	struct strict_dev *other = dev->transport->route(dev, &qp->address);
	struct strict_qp *peer = other ? xa_load(&other->qps, qp->dest_qpn) : NULL;

	if (!peer || dev->port_state != IB_PORT_ACTIVE || other->port_state != IB_PORT_ACTIVE)
		return NULL;
	if (peer->ib.qp_type != IB_QPT_RC ||
	    (peer->state != IB_QPS_RTR && peer->state != IB_QPS_RTS))
		return NULL;
	if (peer->dest_qpn != qp->ib.qp_num ||
	    other->transport->route(other, &peer->address) != dev)
		return NULL;
	return strict_pkeys_match(dev->pkeys[qp->pkey_index], other->pkeys[peer->pkey_index]) ?
	       peer : NULL;
}

/* The code 0 is the longest. From 2 on, the time doubles with every second code. */
static u64 strict_rnr_timer_ns(u8 code)
{
	u32 step = code ?: 32;

	return step == 1 ? 10 * NSEC_PER_USEC :
	       (step & 1 ? 15ULL : 10ULL) * NSEC_PER_USEC << step / 2;
}

/* Returns true while the oldest request is to be tried again, rather than fail with @status. */
static bool strict_retries(struct strict_qp *qp, struct strict_qp *peer, enum ib_wc_status status)
{
	u64 patience;

	if (peer ? qp->rnr_retry == STRICT_RNR_FOR_EVER : !qp->timeout) {
		qp->retrying = status;
		return true;
	}
	if (qp->retrying != status) {
		patience = peer ? qp->rnr_retry * strict_rnr_timer_ns(peer->min_rnr_timer) :
				  (qp->retry_count + 1) * (STRICT_TIMEOUT_UNIT_NS << qp->timeout);
		qp->retrying = status;
		qp->retries_end = ktime_add_ns(ktime_get(), patience);
	}
	return ktime_before(ktime_get(), qp->retries_end);
}

/* Returns the request's status, or -EAGAIN to leave it at the head of the queue. */
int strict_rc_execute(struct strict_qp *qp, struct strict_wqe *wqe)
{
	struct strict_qp *peer = strict_is_local(wqe->opcode) ? NULL : strict_find_peer(qp);
	struct strict_outcome outcome = strict_transfer(qp, peer, wqe);

	if (peer && peer->state == IB_QPS_RTR && !peer->heard) {
		peer->heard = true;
		strict_qp_event(peer, IB_EVENT_COMM_EST);
	}
	if ((outcome.status == IB_WC_RETRY_EXC_ERR || outcome.status == IB_WC_RNR_RETRY_EXC_ERR) &&
	    strict_retries(qp, peer, outcome.status))
		return -EAGAIN;

	qp->retrying = IB_WC_SUCCESS;
	if (outcome.refused) {
		if (outcome.peer_event)
			strict_qp_event(peer, outcome.peer_event);
		strict_qp_fail(peer);
	}
	if (outcome.status)
		strict_qp_fail(qp);
	return outcome.status;
}
