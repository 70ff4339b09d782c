// SPDX-License-Identifier: GPL-2.0-only
/*
 * Queue pairs, shared receive queues, and posting to them. A post only checks
 * and copies the request; engine.c carries it out later.
 */
#include "strict.h"

#define STRICT_QP_NUMBERS XA_LIMIT(1, 0xffffff)

static int strict_queue_init(struct strict_queue *queue, u32 depth, u32 max_sge)
{
	queue->mask = roundup_pow_of_two(depth ?: 1) - 1;
	queue->room = depth;
	queue->max_sge = max_sge;
	queue->ring = kvmalloc_array(queue->mask + 1, sizeof(*queue->ring), GFP_KERNEL);
	return queue->ring ? 0 : -ENOMEM;
}

static void strict_qp_interrupt(struct irq_work *irq)
{
	struct strict_qp *qp = container_of(irq, struct strict_qp, irq);
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib };
	unsigned long events = xchg(&qp->events, 0);
	unsigned int type;

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (qp->ib.event_handler)
			qp->ib.event_handler(&event, qp->ib.qp_context);
	}
}

void strict_qp_event(struct strict_qp *qp, enum ib_event_type event)
{
	set_bit(event, &qp->events);
	irq_work_queue(&qp->irq);
}

static bool strict_cap_is_valid(const struct ib_qp_cap *cap)
{
	return cap->max_send_wr <= STRICT_MAX_WR && cap->max_recv_wr <= STRICT_MAX_WR &&
	       cap->max_send_sge <= STRICT_MAX_SGE && cap->max_recv_sge <= STRICT_MAX_SGE &&
	       cap->max_inline_data <= STRICT_MAX_INLINE;
}

static void strict_qp_release(struct strict_qp *qp)
{
	kvfree(qp->sq.ring);
	kvfree(qp->rq.ring);
	strict_put_object(to_strict(dev, qp->ib.device), STRICT_QP);
}

static int strict_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			    struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);
	int err;

	if (attr->qp_type != IB_QPT_RC || attr->create_flags)
		return -EOPNOTSUPP;
	if (attr->srq) {
		attr->cap.max_recv_wr = 0;
		attr->cap.max_recv_sge = 0;
	}
	if (!attr->send_cq || !attr->recv_cq || !strict_cap_is_valid(&attr->cap))
		return -EINVAL;
	err = strict_get_object(dev, STRICT_QP, "create_qp");
	if (err)
		return err;

	qp->cap = attr->cap;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->busy);
	init_irq_work(&qp->irq, strict_qp_interrupt);
	strict_cm_init_qp(qp);
	if (strict_queue_init(&qp->sq, qp->cap.max_send_wr, qp->cap.max_send_sge) ||
	    strict_queue_init(&qp->rq, qp->cap.max_recv_wr, qp->cap.max_recv_sge) ||
	    xa_alloc_cyclic(&dev->qps, &ibqp->qp_num, qp, STRICT_QP_NUMBERS, &dev->next_qp,
			    GFP_KERNEL) < 0) {
		strict_qp_release(qp);
		return -ENOMEM;
	}
	return 0;
}

/* iw_cm asks for SQD to close a connection in order, and for ERR to abort it. */
static int strict_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			    struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);
	int err = 0;

	might_sleep();
	if (strict_verb_fails(dev, "modify_qp"))
		return -EIO;
	if (!(mask & IB_QP_STATE))
		return 0;

	spin_lock_irq(&dev->lock);
	if (attr->qp_state == IB_QPS_ERR)
		strict_cm_close(qp, -ECONNRESET);
	else if (attr->qp_state == IB_QPS_SQD)
		strict_cm_close(qp, 0);
	else if (qp->state != STRICT_IDLE || attr->qp_state == IB_QPS_RTS)
		err = -EINVAL;
	spin_unlock_irq(&dev->lock);
	return err;
}

static int strict_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_qp_init_attr *init)
{
	static const enum ib_qp_state states[] = {
		[STRICT_IDLE] = IB_QPS_INIT,
		[STRICT_CONNECTING] = IB_QPS_RTR,
		[STRICT_CONNECTED] = IB_QPS_RTS,
		[STRICT_ERROR] = IB_QPS_ERR,
	};
	struct strict_qp *qp = to_strict(qp, ibqp);

	might_sleep();
	if (strict_verb_fails(to_strict(dev, ibqp->device), "query_qp"))
		return -EIO;
	*attr = (struct ib_qp_attr) {
		.qp_state = states[READ_ONCE(qp->state)],
		.cap = qp->cap,
		.max_rd_atomic = qp->ord,
		.max_dest_rd_atomic = qp->ird,
		.port_num = 1,
	};
	*init = (struct ib_qp_init_attr) { .qp_type = IB_QPT_RC, .cap = qp->cap };
	return 0;
}

/* Work that has not been flushed yet, and completions not yet polled, are lost. */
static int strict_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);

	xa_erase(&dev->qps, ibqp->qp_num);
	spin_lock_irq(&dev->lock);
	strict_cm_close(qp, -ECONNRESET);
	list_del_init(&qp->busy);
	strict_cq_purge(ibqp->send_cq, qp);
	strict_cq_purge(ibqp->recv_cq, qp);
	spin_unlock_irq(&dev->lock);

	cancel_delayed_work_sync(&qp->connect_timeout);
	irq_work_sync(&qp->irq);
	if (!refcount_dec_and_test(&qp->refs))
		wait_for_completion(&qp->released);
	strict_qp_release(qp);
	return 0;
}

/* Fills the next slot of @queue, which the caller then commits. */
static struct strict_wqe *strict_prepare(struct strict_dev *dev, struct strict_queue *queue,
					 u64 wr_id, const struct ib_sge *sge, int num_sge)
{
	struct strict_wqe *wqe = &queue->ring[queue->posted & queue->mask];
	u64 length = 0;
	int i;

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
	wqe->num_sge = num_sge;
	wqe->length = min_t(u64, length, U32_MAX);
	return wqe;
}

static void strict_commit(struct strict_queue *queue)
{
	queue->posted++;
	queue->room--;
}

static bool strict_is_read(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_RDMA_READ || opcode == IB_WR_RDMA_READ_WITH_INV;
}

/* Hardware lets later work overtake a READ unless it is fenced. */
static bool strict_read_is_filling(const struct strict_queue *sq, u32 key)
{
	u32 i;

	for (i = sq->done; i != sq->posted; i++) {
		const struct strict_wqe *wqe = &sq->ring[i & sq->mask];

		if (strict_is_read(wqe->opcode) && wqe->length && wqe->sge[0].lkey == key)
			return true;
	}
	return false;
}

/* Inline segments hold CPU pointers, and are read before the post returns. */
static const char *strict_copy_inline(struct strict_qp *qp, struct strict_wqe *wqe,
				      const struct ib_send_wr *wr)
{
	u8 *to = wqe->data;
	int i;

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

/* Returns the rule that @wr breaks, or NULL. */
static const char *strict_parse_send(struct strict_qp *qp, struct strict_wqe *wqe,
				     const struct ib_send_wr *wr)
{
	wqe->opcode = wr->opcode;
	wqe->flags = wr->send_flags;
	if (wqe->length > STRICT_MAX_MESSAGE)
		return "message too long";
	if (strict_is_read(wr->opcode) && wr->num_sge > 1)
		return "READ into more than one segment";

	switch (wr->opcode) {
	case IB_WR_SEND:
		break;
	case IB_WR_SEND_WITH_INV:
		wqe->key = wr->ex.invalidate_rkey;
		break;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		wqe->key = rdma_wr(wr)->rkey;
		wqe->addr = rdma_wr(wr)->remote_addr;
		break;
	case IB_WR_LOCAL_INV:
		wqe->key = wr->ex.invalidate_rkey;
		if (!(wr->send_flags & IB_SEND_FENCE) && strict_read_is_filling(&qp->sq, wqe->key))
			return "unfenced LOCAL_INV of a READ's sink";
		return NULL;
	case IB_WR_REG_MR:
		wqe->key = reg_wr(wr)->key;
		wqe->access = reg_wr(wr)->access;
		wqe->addr = reg_wr(wr)->mr->iova;
		wqe->length = reg_wr(wr)->mr->length;
		return NULL;
	default:
		return "not an iWARP operation";
	}
	return wr->send_flags & IB_SEND_INLINE ? strict_copy_inline(qp, wqe, wr) : NULL;
}

static int strict_queue_send(struct strict_dev *dev, struct strict_qp *qp,
			     const struct ib_send_wr *wr)
{
	struct strict_wqe *wqe;
	const char *broken;

	if (strict_verb_fails(dev, "post_send"))
		return -ENOMEM;
	if (qp->state < STRICT_CONNECTED)
		return strict_violation(dev, "send posted before the connection");
	wqe = strict_prepare(dev, &qp->sq, wr->wr_id, wr->sg_list, wr->num_sge);
	if (IS_ERR(wqe))
		return PTR_ERR(wqe);
	broken = strict_parse_send(qp, wqe, wr);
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

static int strict_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&dev->lock, flags);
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
	spin_unlock_irqrestore(&dev->lock, flags);
	return err;
}

/* @qp is NULL for an SRQ. */
static int strict_post_receives(struct strict_dev *dev, struct strict_qp *qp,
				struct strict_queue *rq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&dev->lock, flags);
	for (; wr; wr = wr->next) {
		if (!READ_ONCE(strict_controls.instant) && strict_verb_fails(dev, "post_recv"))
			err = -ENOMEM;
		else
			err = PTR_ERR_OR_ZERO(strict_prepare(dev, rq, wr->wr_id, wr->sg_list,
							     wr->num_sge));
		if (err) {
			*bad = wr;
			break;
		}
		strict_commit(rq);
	}
	if (qp && qp->state == STRICT_ERROR)
		strict_engine_kick(qp);
	spin_unlock_irqrestore(&dev->lock, flags);
	return err;
}

static int strict_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad)
{
	struct strict_qp *qp = to_strict(qp, ibqp);

	return strict_post_receives(to_strict(dev, ibqp->device), qp, &qp->rq, wr, bad);
}

static int strict_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad)
{
	return strict_post_receives(to_strict(dev, ibsrq->device), NULL,
				    &to_strict(srq, ibsrq)->rq, wr, bad);
}

static void strict_srq_interrupt(struct irq_work *irq)
{
	struct ib_srq *srq = &container_of(irq, struct strict_srq, irq)->ib;
	struct ib_event event = {
		.device = srq->device,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
		.element.srq = srq,
	};

	if (srq->event_handler)
		srq->event_handler(&event, srq->srq_context);
}

static int strict_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			     struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibsrq->device);
	struct strict_srq *srq = to_strict(srq, ibsrq);
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!init->attr.max_wr || init->attr.max_wr > STRICT_MAX_SRQ_WR ||
	    init->attr.max_sge > STRICT_MAX_SRQ_SGE)
		return -EINVAL;
	err = strict_get_object(dev, STRICT_SRQ, "create_srq");
	if (err)
		return err;
	srq->max_wr = init->attr.max_wr;
	init_irq_work(&srq->irq, strict_srq_interrupt);
	err = strict_queue_init(&srq->rq, init->attr.max_wr, init->attr.max_sge);
	if (err)
		strict_put_object(dev, STRICT_SRQ);
	return err;
}

/* The limit can be set. The size cannot. */
static int strict_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibsrq->device);
	struct strict_srq *srq = to_strict(srq, ibsrq);

	might_sleep();
	if (strict_verb_fails(dev, "modify_srq"))
		return -EIO;
	if (mask != IB_SRQ_LIMIT || attr->srq_limit > srq->max_wr)
		return -EINVAL;
	spin_lock_irq(&dev->lock);
	srq->limit = attr->srq_limit;
	spin_unlock_irq(&dev->lock);
	return 0;
}

static int strict_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct strict_srq *srq = to_strict(srq, ibsrq);

	irq_work_sync(&srq->irq);
	kvfree(srq->rq.ring);
	strict_put_object(to_strict(dev, ibsrq->device), STRICT_SRQ);
	return 0;
}

const struct ib_device_ops strict_qp_ops = {
	.create_qp = strict_create_qp,
	.create_srq = strict_create_srq,
	.destroy_qp = strict_destroy_qp,
	.destroy_srq = strict_destroy_srq,
	.modify_qp = strict_modify_qp,
	.modify_srq = strict_modify_srq,
	.post_recv = strict_post_recv,
	.post_send = strict_post_send,
	.post_srq_recv = strict_post_srq_recv,
	.query_qp = strict_query_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, strict_qp, ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, strict_srq, ib),
};
