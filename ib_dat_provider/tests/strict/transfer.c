// SPDX-License-Identifier: GPL-2.0-only
/*
 * What one work request of a connected QP does to memory, and to the peer's receive queue.
 * This is the same on all protocols. They differ in who hears of a failure, and how.
 */
#include "strict.h"

/* Takes the next receive of @qp, and starts its completion in @cqe. */
struct strict_wqe *strict_take_receive(struct strict_qp *qp, struct strict_cqe *cqe)
{
	struct strict_srq *srq = qp->ib.srq ? to_strict(srq, qp->ib.srq) : NULL;
	struct strict_queue *rq = srq ? &srq->rq : &qp->rq;
	struct strict_wqe *wqe;

	if (rq->done == rq->posted)
		return NULL;
	wqe = strict_wqe_at(rq, rq->done++);
	if (srq && rq->posted - rq->done < srq->limit) {
		srq->limit = 0;
		irq_work_queue(&srq->irq);
	}
	*cqe = (struct strict_cqe) {
		.wr_id = wqe->wr_id, .qp = qp, .queue = rq, .slots = 1, .opcode = IB_WC_RECV,
	};
	return wqe;
}

static struct strict_outcome strict_local(enum ib_wc_status status)
{
	return (struct strict_outcome) { .status = status };
}

static struct strict_outcome strict_refused(enum ib_wc_status status, enum ib_event_type event)
{
	return (struct strict_outcome) { .status = status, .refused = true, .peer_event = event };
}

static struct strict_outcome strict_send(struct strict_qp *peer, const struct strict_wqe *wqe,
					 const struct strict_buffer *from)
{
	struct strict_wqe *receive;
	struct strict_buffer to;
	struct strict_cqe cqe;

	receive = strict_take_receive(peer, &cqe);
	if (!receive)
		return strict_local(IB_WC_RNR_RETRY_EXC_ERR);
	if (wqe->length > receive->length)
		cqe.status = IB_WC_LOC_LEN_ERR;
	else if (!strict_buffer_of(&to, peer, receive, IB_ACCESS_LOCAL_WRITE) ||
		 !strict_buffer_copy(&to, 0, from, wqe->length))
		cqe.status = IB_WC_LOC_PROT_ERR;
	else if (wqe->opcode == IB_WR_SEND_WITH_INV && !strict_mr_invalidate(peer, wqe->key, true))
		cqe.status = IB_WC_LOC_ACCESS_ERR;

	cqe.length = wqe->length;
	if (wqe->opcode == IB_WR_SEND_WITH_INV) {
		cqe.flags = IB_WC_WITH_INVALIDATE;
		cqe.word = wqe->key;
	} else if (wqe->opcode == IB_WR_SEND_WITH_IMM) {
		cqe.flags = IB_WC_WITH_IMM;
		cqe.word = (__force u32)wqe->immediate;
	}
	strict_cq_add(peer->ib.recv_cq, &cqe, wqe->flags & IB_SEND_SOLICITED);
	if (!cqe.status)
		return strict_local(IB_WC_SUCCESS);
	return strict_refused(cqe.status == IB_WC_LOC_LEN_ERR ? IB_WC_REM_INV_REQ_ERR :
			      cqe.status == IB_WC_LOC_PROT_ERR ? IB_WC_REM_OP_ERR :
								 IB_WC_REM_ACCESS_ERR, 0);
}

static struct strict_outcome strict_write(struct strict_qp *peer, const struct strict_wqe *wqe,
					  const struct strict_buffer *to,
					  const struct strict_buffer *from)
{
	bool notifies = wqe->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	struct strict_cqe cqe;

	if (!strict_buffer_copy(to, 0, from, wqe->length))
		return strict_local(IB_WC_LOC_PROT_ERR);
	if (!notifies)
		return strict_local(IB_WC_SUCCESS);
	if (!strict_take_receive(peer, &cqe))
		return strict_local(IB_WC_RNR_RETRY_EXC_ERR);
	cqe.opcode = IB_WC_RECV_RDMA_WITH_IMM;
	cqe.flags = IB_WC_WITH_IMM;
	cqe.word = (__force u32)wqe->immediate;
	cqe.length = wqe->length;
	strict_cq_add(peer->ib.recv_cq, &cqe, wqe->flags & IB_SEND_SOLICITED);
	return strict_local(IB_WC_SUCCESS);
}

static struct strict_outcome strict_read(struct strict_qp *qp, const struct strict_wqe *wqe,
					 const struct strict_buffer *to,
					 const struct strict_buffer *from)
{
	if (!strict_buffer_copy(to, 0, from, wqe->length))
		return strict_local(IB_WC_LOC_PROT_ERR);
	if (wqe->opcode == IB_WR_RDMA_READ_WITH_INV &&
	    !(wqe->num_sge && strict_mr_invalidate(qp, wqe->sge[0].lkey, false)))
		return strict_local(IB_WC_LOC_PROT_ERR);
	return strict_local(IB_WC_SUCCESS);
}

static struct strict_outcome strict_atomic(const struct strict_wqe *wqe,
					   const struct strict_buffer *result,
					   const struct strict_buffer *target)
{
	u64 old, new;
	struct strict_buffer before = { .data = (u8 *)&old }, after = { .data = (u8 *)&new };

	if (!IS_ALIGNED(wqe->addr, sizeof(old)))
		return strict_refused(IB_WC_REM_INV_REQ_ERR, IB_EVENT_QP_REQ_ERR);
	if (!strict_buffer_copy(&before, 0, target, sizeof(old)))
		return strict_refused(IB_WC_REM_OP_ERR, IB_EVENT_QP_FATAL);
	if (wqe->opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
		new = old + wqe->operands[0];
	else
		new = old == wqe->operands[0] ? wqe->operands[1] : old;
	return strict_local(strict_buffer_copy(target, 0, &after, sizeof(new)) &&
			    strict_buffer_copy(result, 0, &before, sizeof(old)) ?
			    IB_WC_SUCCESS : IB_WC_LOC_PROT_ERR);
}

static struct strict_outcome strict_rdma(struct strict_qp *qp, struct strict_qp *peer,
					 const struct strict_wqe *wqe,
					 const struct strict_buffer *local)
{
	struct ib_sge range = { wqe->addr, wqe->length, wqe->key };
	struct strict_buffer remote = { .qp = peer, .sge = &range, .remote = true };
	int access = strict_is_read(wqe->opcode) ? IB_ACCESS_REMOTE_READ :
		     strict_is_atomic(wqe->opcode) ? IB_ACCESS_REMOTE_ATOMIC :
		     IB_ACCESS_REMOTE_WRITE;

	if (access != IB_ACCESS_REMOTE_WRITE && !peer->ird)
		return strict_refused(IB_WC_REM_INV_REQ_ERR, IB_EVENT_QP_REQ_ERR);
	if (!(peer->access & access) || !strict_buffer_check(&remote, 1, access))
		return strict_refused(IB_WC_REM_ACCESS_ERR, IB_EVENT_QP_ACCESS_ERR);
	if (access == IB_ACCESS_REMOTE_READ)
		return strict_read(qp, wqe, local, &remote);
	if (access == IB_ACCESS_REMOTE_ATOMIC)
		return strict_atomic(wqe, local, &remote);
	return strict_write(peer, wqe, &remote, local);
}

static enum ib_wc_status strict_change_key(struct strict_qp *qp, const struct strict_wqe *wqe)
{
	if (wqe->opcode == IB_WR_LOCAL_INV)
		return strict_mr_invalidate(qp, wqe->key, false) ? IB_WC_SUCCESS :
								   IB_WC_MW_BIND_ERR;
	if (wqe->reg.status >= 0)
		return wqe->reg.status;
	return strict_mr_register(qp, wqe) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
}

/*
 * @peer is NULL if nobody answers. That, and a peer with no receive, give the status for
 * used-up retries. Such a request may be carried out again.
 */
struct strict_outcome strict_transfer(struct strict_qp *qp, struct strict_qp *peer,
				      struct strict_wqe *wqe)
{
	bool fetches = strict_is_read(wqe->opcode) || strict_is_atomic(wqe->opcode);
	struct strict_dev *dev = strict_dev_of(qp);
	struct strict_buffer local;

	if (!qp->retrying && strict_verb_fails(dev, "work request"))
		return strict_local(IB_WC_GENERAL_ERR);
	if (strict_is_local(wqe->opcode))
		return strict_local(strict_change_key(qp, wqe));

	if (fetches && !qp->ord) {
		strict_violation(dev, "READ with an initiator depth of zero");
		return strict_local(IB_WC_LOC_QP_OP_ERR);
	}
	if (!strict_buffer_of(&local, qp, wqe, fetches ? IB_ACCESS_LOCAL_WRITE : 0))
		return strict_local(IB_WC_LOC_PROT_ERR);
	/* On iWARP the response to a READ arrives as a tagged write, which the sink must allow. */
	if (fetches && strict_is(dev, STRICT_IWARP) &&
	    !strict_buffer_check(&local, wqe->num_sge, IB_ACCESS_REMOTE_WRITE)) {
		strict_violation(dev, "READ sink without remote write access");
		return strict_local(IB_WC_LOC_ACCESS_ERR);
	}
	if (!peer)
		return strict_local(IB_WC_RETRY_EXC_ERR);

	if (wqe->opcode == IB_WR_SEND || wqe->opcode == IB_WR_SEND_WITH_INV ||
	    wqe->opcode == IB_WR_SEND_WITH_IMM)
		return strict_send(peer, wqe, &local);
	return strict_rdma(qp, peer, wqe, &local);
}
