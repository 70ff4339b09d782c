// SPDX-License-Identifier: GPL-2.0-only
/*
 * Posting. A post only checks and copies the request; engine.c carries it out later, and in
 * order. So where a real driver would do the wrong thing in silence, the check is here.
 */
#include "strict.h"

/* cxgb4 makes one request of a write and a send of just this size. */
#define STRICT_JOINED_SEND	16
#define STRICT_JOINED_SEGMENTS	4

/* Fills the next slot of @queue, which the caller then commits. */
static struct strict_wqe *strict_prepare(struct strict_dev *dev, struct strict_queue *queue,
					 u64 wr_id, const struct ib_sge *sge, int num_sge)
{
	struct strict_wqe *wqe = strict_wqe_at(queue, queue->posted);
	u64 length = 0;
	int i;

	if (dev->dead && strict_has(dev, FATAL_REFUSES_POSTS))
		return ERR_PTR(-EIO);
	if (!queue->room) {
		strict_violation(dev, "post to a full queue");
		return ERR_PTR(-ENOMEM);
	}
	if (num_sge < 0 || num_sge > queue->max_sge)
		return ERR_PTR(strict_violation(dev, "too many segments"));
	for (i = 0; i < num_sge; i++) {
		wqe->sge[i] = sge[i];
		length += sge[i].length;
	}
	wqe->wr_id = wr_id;
	wqe->flags = 0;
	wqe->num_sge = num_sge;
	wqe->length = min_t(u64, length, U32_MAX);
	return wqe;
}

static void strict_commit(struct strict_queue *queue)
{
	queue->posted++;
	queue->room--;
}

/* Is a READ unfinished, and if @key is not NULL, one into that region? */
static bool strict_read_is_filling(const struct strict_queue *sq, const u32 *key)
{
	for (u32 i = sq->done; i != sq->posted; i++) {
		const struct strict_wqe *wqe = strict_wqe_at(sq, i);

		if (strict_is_read(wqe->opcode) && wqe->length &&
		    (!key || wqe->sge[0].lkey == *key))
			return true;
	}
	return false;
}

/* Inline segments hold CPU pointers, and are read before the post returns. */
static const char *strict_copy_inline(struct strict_qp *qp, struct strict_wqe *wqe,
				      const struct ib_send_wr *wr)
{
	u8 *to = (u8 *)wqe->sge;
	int i;

	if (!(wr->send_flags & IB_SEND_INLINE))
		return NULL;
	if (strict_is_read(wr->opcode) || wqe->length > qp->cap.max_inline_data)
		return "cannot be sent inline";
	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];
		const void *from = (const void *)(uintptr_t)sge->addr;

		if (sge->length && !virt_addr_valid(from) && !is_vmalloc_addr(from))
			return "inline segment is not a CPU pointer";
		memcpy(to, from, sge->length);
		to += sge->length;
	}
	return NULL;
}

/* Each of these returns the rule that @wr breaks, or NULL. */
static const char *strict_parse_datagram(struct strict_qp *qp, struct strict_wqe *wqe,
					 const struct ib_send_wr *wr)
{
	if (wr->opcode != IB_WR_SEND && wr->opcode != IB_WR_SEND_WITH_IMM)
		return "not an operation of datagrams";
	if (wqe->length > ib_mtu_enum_to_int(STRICT_MTU))
		return "datagram longer than the MTU";
	if (qp->ib.qp_type == IB_QPT_GSI && ud_wr(wr)->pkey_index >= STRICT_PKEYS)
		return "no such P_Key index";
	wqe->key = ud_wr(wr)->remote_qkey;
	wqe->ud.ah = to_strict(ah, ud_wr(wr)->ah);
	wqe->ud.qpn = ud_wr(wr)->remote_qpn;
	wqe->ud.pkey_index = ud_wr(wr)->pkey_index;
	return strict_copy_inline(qp, wqe, wr);
}

static const char *strict_parse_rdma(struct strict_qp *qp, struct strict_wqe *wqe,
				     const struct ib_send_wr *wr)
{
	struct strict_dev *dev = strict_dev_of(qp);

	wqe->key = rdma_wr(wr)->rkey;
	wqe->addr = rdma_wr(wr)->remote_addr;
	if (!wqe->length && !wqe->key && strict_has(dev, EMPTY_RDMA_NEEDS_KEY) &&
	    strict_is(dev, STRICT_IWARP))
		return "empty READ or WRITE with a key of 0";
	if (strict_is_read(wr->opcode) && wr->num_sge > dev->model->read_sge)
		return "READ into too many segments";
	if (strict_is_read(wr->opcode) && !wr->num_sge && strict_has(dev, READ_NEEDS_SEGMENT))
		return "READ without a segment";
	return strict_copy_inline(qp, wqe, wr);
}

static const char *strict_parse_atomic(struct strict_dev *dev, struct strict_wqe *wqe,
				       const struct ib_atomic_wr *wr)
{
	if (wqe->num_sge != 1 || wqe->length != sizeof(u64) || wqe->flags & IB_SEND_INLINE)
		return "an atomic's result is one segment of 8 bytes";
	if (strict_has(dev, ATOMIC_NEEDS_ALIGNMENT) && !IS_ALIGNED(wqe->sge[0].addr, sizeof(u64)))
		return "an atomic's local address is not aligned";
	wqe->key = wr->rkey;
	wqe->addr = wr->remote_addr;
	wqe->operands[0] = wr->compare_add;
	wqe->operands[1] = wr->swap;
	return NULL;
}

static void strict_parse_registration(struct strict_qp *qp, struct strict_wqe *wqe,
				      const struct ib_reg_wr *wr)
{
	wqe->key = wr->key;
	wqe->addr = wr->mr->iova;
	wqe->length = wr->mr->length;
	wqe->reg.access = wr->access;
	wqe->reg.status = -1;
	if (strict_has(strict_dev_of(qp), REGISTERS_IN_POST))
		wqe->reg.status = strict_mr_register(qp, wqe) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
}

static bool strict_knows(struct strict_dev *dev, enum ib_wr_opcode opcode)
{
	if (opcode == IB_WR_RDMA_READ_WITH_INV)
		return strict_is(dev, STRICT_IWARP);
	if (opcode == IB_WR_SEND_WITH_IMM || opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		return !strict_is(dev, STRICT_IWARP);
	if (strict_is_atomic(opcode))
		return dev->ib.attrs.atomic_cap != IB_ATOMIC_NONE;
	if (opcode == IB_WR_LOCAL_INV)
		return !strict_has(dev, NO_LOCAL_INV);
	return opcode == IB_WR_SEND || opcode == IB_WR_SEND_WITH_INV || opcode == IB_WR_REG_MR ||
	       opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_READ;
}

static const char *strict_parse_connected(struct strict_qp *qp, struct strict_wqe *wqe,
					  const struct ib_send_wr *wr)
{
	struct strict_dev *dev = strict_dev_of(qp);
	bool fenced = wr->send_flags & IB_SEND_FENCE;

	if (!strict_knows(dev, wr->opcode))
		return "not an operation of this adapter";
	if (wqe->length > dev->model->message)
		return "message too long";
	/* Hardware lets later work overtake a READ unless it is fenced. */
	if (fenced && dev->model->unfenced & BIT_ULL(wr->opcode) &&
	    strict_read_is_filling(&qp->sq, NULL))
		return "a fence that this driver drops";

	switch (wr->opcode) {
	case IB_WR_SEND_WITH_INV:
		wqe->key = wr->ex.invalidate_rkey;
		fallthrough;
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		return strict_copy_inline(qp, wqe, wr);
	case IB_WR_LOCAL_INV:
		wqe->key = wr->ex.invalidate_rkey;
		return !fenced && strict_read_is_filling(&qp->sq, &wqe->key) ?
		       "unfenced LOCAL_INV of a READ's sink" : NULL;
	case IB_WR_REG_MR:
		strict_parse_registration(qp, wqe, reg_wr(wr));
		return NULL;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return strict_parse_atomic(dev, wqe, atomic_wr(wr));
	default:
		return strict_parse_rdma(qp, wqe, wr);
	}
}

/* cxgb4's short cut looks at first segments that may not exist, and at none of these flags. */
static bool strict_is_joined_wrongly(const struct ib_send_wr *write)
{
	const struct ib_send_wr *send = write->next;

	if (!send || send->next || write->opcode != IB_WR_RDMA_WRITE)
		return false;
	if (!write->num_sge)
		return true;
	if (write->num_sge > STRICT_JOINED_SEGMENTS ||
	    (send->opcode != IB_WR_SEND && send->opcode != IB_WR_SEND_WITH_INV))
		return false;
	return !send->num_sge ||
	       (send->num_sge == 1 && send->sg_list->length == STRICT_JOINED_SEND &&
		(write->send_flags & IB_SEND_INLINE ||
		 send->send_flags & (IB_SEND_FENCE | IB_SEND_SOLICITED)));
}

static int strict_queue_send(struct strict_dev *dev, struct strict_qp *qp,
			     const struct ib_send_wr *wr)
{
	bool connected = qp->ib.qp_type == IB_QPT_RC;
	struct strict_wqe *wqe;
	const char *broken;

	if ((connected || strict_is_providers(qp->ib.pd)) && strict_verb_fails(dev, "post_send"))
		return -ENOMEM;
	if (qp->state < IB_QPS_RTS)
		return strict_violation(dev, "send posted before the QP is ready");
	wqe = strict_prepare(dev, &qp->sq, wr->wr_id, wr->sg_list, wr->num_sge);
	if (IS_ERR(wqe))
		return PTR_ERR(wqe);
	wqe->opcode = wr->opcode;
	wqe->flags = wr->send_flags;
	wqe->immediate = wr->ex.imm_data;
	broken = connected ? strict_parse_connected(qp, wqe, wr) :
			     strict_parse_datagram(qp, wqe, wr);
	if (broken)
		return strict_violation(dev, broken);
	strict_commit(&qp->sq);
	strict_engine_kick(qp);
	return 0;
}

/* Keys still change state in instant mode, through the engine, and order is kept. */
static bool strict_is_instant(const struct strict_qp *qp, const struct ib_send_wr *wr)
{
	return READ_ONCE(strict_controls.instant) && qp->peer && qp->sq.room &&
	       qp->sq.done == qp->sq.posted &&
	       (wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_RDMA_WRITE ||
		wr->opcode == IB_WR_RDMA_READ);
}

/* After a flush from here, the CQ's handler runs as the lock is left, inside the post. */
static void strict_posted_to_failed(struct strict_qp *qp)
{
	if (strict_has(strict_dev_of(qp), FLUSHES_IN_POST))
		strict_flush(qp);
	else
		strict_engine_kick(qp);
}

static int strict_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);
	unsigned long flags;
	int err = 0;

	if (strict_has(dev, JOINS_WRITE_AND_SEND) && strict_is_joined_wrongly(wr)) {
		*bad = wr;
		return strict_violation(dev, "a pair that this driver joins wrongly");
	}
	spin_lock_irqsave(&strict_lock, flags);
	for (; wr; wr = wr->next) {
		if (strict_is_instant(qp, wr)) {
			strict_complete_at_once(qp, wr);
			continue;
		}
		err = strict_queue_send(dev, qp, wr);
		if (err) {
			*bad = wr;
			break;
		}
	}
	if (qp->state == IB_QPS_ERR)
		strict_posted_to_failed(qp);
	spin_unlock_irqrestore(&strict_lock, flags);
	return err;
}

/* @qp is NULL for an SRQ. */
static int strict_queue_receive(struct strict_dev *dev, struct strict_qp *qp,
				struct strict_queue *rq, const struct ib_recv_wr *wr)
{
	struct strict_wqe *wqe;

	if (!READ_ONCE(strict_controls.instant) &&
	    (!qp || qp->ib.qp_type == IB_QPT_RC ||
	     (wr->num_sge > 1 && strict_is_providers(qp->ib.pd))) &&
	    strict_verb_fails(dev, "post_recv"))
		return -ENOMEM;
	if (qp && qp->state == IB_QPS_RESET)
		return strict_violation(dev, "receive posted before INIT");
	wqe = strict_prepare(dev, rq, wr->wr_id, wr->sg_list, wr->num_sge);
	if (IS_ERR(wqe))
		return PTR_ERR(wqe);
	strict_commit(rq);
	return 0;
}

static int strict_post_receives(struct strict_dev *dev, struct strict_qp *qp,
				struct strict_queue *rq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&strict_lock, flags);
	for (; wr; wr = wr->next) {
		err = strict_queue_receive(dev, qp, rq, wr);
		if (err) {
			*bad = wr;
			break;
		}
	}
	if (qp && qp->state == IB_QPS_ERR)
		strict_posted_to_failed(qp);
	else
		strict_engine_retry();
	spin_unlock_irqrestore(&strict_lock, flags);
	return err;
}

static int strict_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad)
{
	struct strict_qp *qp = to_strict(qp, ibqp);

	return strict_post_receives(strict_dev_of(qp), qp, &qp->rq, wr, bad);
}

static int strict_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad)
{
	struct strict_srq *srq = to_strict(srq, ibsrq);

	return strict_post_receives(strict_dev_of(srq), NULL, &srq->rq, wr, bad);
}

const struct ib_device_ops strict_post_ops = {
	.post_recv = strict_post_recv,
	.post_send = strict_post_send,
	.post_srq_recv = strict_post_srq_recv,
};
