// SPDX-License-Identifier: GPL-2.0-only
/* Creating and ending queue pairs and shared receive queues, on all protocols. */
#include "strict.h"

/* 0 and 1 are the management QPs, and the last is that of multicast. */
#define STRICT_QP_NUMBERS	XA_LIMIT(2, IB_MULTICAST_QPN - 1)
#define STRICT_LATE_FLUSH_MS	20

/* mlx5's send queue is made of blocks. An entry has room for any header before its segments. */
#define STRICT_SQ_BLOCK		64
#define STRICT_SQ_BLOCKS	32768
#define STRICT_SQ_HEADER	132

static int strict_queue_init(struct strict_queue *queue, u32 depth, u32 max_sge, u32 max_inline)
{
	queue->mask = roundup_pow_of_two(depth ?: 1) - 1;
	queue->depth = depth;
	queue->room = depth;
	queue->max_sge = max_sge;
	queue->stride = sizeof(struct strict_wqe) +
			max_t(u32, max_sge * sizeof(struct ib_sge), ALIGN(max_inline, sizeof(u64)));
	queue->ring = kvmalloc_array(queue->mask + 1, queue->stride, GFP_KERNEL);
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

/* Moves @qp to the error state, from any other. An iWARP connection is reset. */
void strict_qp_fail(struct strict_qp *qp)
{
	lockdep_assert_held(&strict_lock);

	if (qp->cm_id) {
		strict_iwarp_close(qp, -ECONNRESET);
	} else if (qp->state != IB_QPS_ERR) {
		qp->state = IB_QPS_ERR;
		qp->due = ktime_add_ms(ktime_get(), STRICT_LATE_FLUSH_MS);
		strict_engine_kick(qp);
	}
}

/* Work that has not been flushed yet, and completions not yet polled, are lost. */
void strict_qp_reset(struct strict_qp *qp)
{
	lockdep_assert_held(&strict_lock);

	list_del_init(&qp->busy);
	strict_cq_forget(qp->ib.send_cq, qp, false);
	strict_cq_forget(qp->ib.recv_cq, qp, false);
	qp->state = IB_QPS_RESET;
	qp->sq.done = qp->sq.posted;
	qp->sq.room = qp->sq.depth;
	qp->rq.done = qp->rq.posted;
	qp->rq.room = qp->rq.depth;
	qp->unsignalled = 0;
	qp->delayed = NULL;
	qp->retrying = IB_WC_SUCCESS;
	qp->last_wqe_told = false;
	qp->heard = false;
}

static int strict_check_cap(struct strict_dev *dev, const struct ib_qp_init_attr *attr)
{
	const struct strict_model *limits = dev->model;
	const struct ib_qp_cap *cap = &attr->cap;
	u64 entry = ALIGN(STRICT_SQ_HEADER + cap->max_send_sge * sizeof(struct ib_sge),
			  STRICT_SQ_BLOCK);

	if (cap->max_send_wr > limits->qp_wr || cap->max_recv_wr > limits->qp_wr ||
	    cap->max_send_sge > limits->send_sge || cap->max_recv_sge > limits->recv_sge ||
	    cap->max_inline_data > limits->max_inline)
		return -EINVAL;
	if (strict_has(dev, NO_EMPTY_QUEUE) && !(cap->max_send_wr && cap->max_recv_wr))
		return -EINVAL;
	if (strict_has(dev, LIMITS_SQ_BYTES) &&
	    cap->max_send_wr * entry > STRICT_SQ_BLOCKS * STRICT_SQ_BLOCK)
		return -ENOMEM;
	return 0;
}

static bool strict_offers(struct strict_dev *dev, enum ib_qp_type type)
{
	if (type == IB_QPT_UD || type == IB_QPT_GSI)
		return !strict_is(dev, STRICT_IWARP);
	return type == IB_QPT_RC || (type == IB_QPT_SMI && strict_is(dev, STRICT_IB));
}

static int strict_number_qp(struct strict_dev *dev, struct strict_qp *qp)
{
	if (READ_ONCE(strict_controls.reuse_numbers))
		dev->next_qp = 0;
	if (qp->ib.qp_type != IB_QPT_SMI && qp->ib.qp_type != IB_QPT_GSI)
		return min(xa_alloc_cyclic(&dev->qps, &qp->ib.qp_num, qp, STRICT_QP_NUMBERS,
					   &dev->next_qp, GFP_KERNEL), 0);
	qp->ib.qp_num = qp->ib.qp_type == IB_QPT_GSI;
	return xa_insert(&dev->qps, qp->ib.qp_num, qp, GFP_KERNEL);
}

static void strict_qp_release(struct strict_qp *qp)
{
	kvfree(qp->sq.ring);
	kvfree(qp->rq.ring);
	strict_put_object(strict_dev_of(qp), STRICT_QP);
}

static int strict_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			    struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);
	struct ib_qp_cap *cap = &attr->cap;
	int err;

	if (!strict_offers(dev, attr->qp_type) || attr->create_flags)
		return -EOPNOTSUPP;
	if (attr->srq) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
	}
	if (!attr->send_cq || !attr->recv_cq)
		return -EINVAL;
	err = strict_check_cap(dev, attr) ?: strict_get_object(dev, STRICT_QP, "create_qp");
	if (err)
		return err;

	qp->cap = *cap;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->busy);
	init_irq_work(&qp->irq, strict_qp_interrupt);
	if (strict_is(dev, STRICT_IWARP))
		strict_iwarp_init_qp(qp);
	err = strict_queue_init(&qp->sq, cap->max_send_wr, cap->max_send_sge,
				cap->max_inline_data) ?:
	      strict_queue_init(&qp->rq, cap->max_recv_wr, cap->max_recv_sge, 0) ?:
	      strict_number_qp(dev, qp);
	if (err)
		strict_qp_release(qp);
	else if (strict_has(dev, HIDES_INLINE))
		cap->max_inline_data = 0;
	return err;
}

static int strict_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_qp_init_attr *init)
{
	struct strict_qp *qp = to_strict(qp, ibqp);

	might_sleep();
	if (ibqp->qp_type == IB_QPT_RC && strict_verb_fails(strict_dev_of(qp), "query_qp"))
		return -EIO;
	spin_lock_irq(&strict_lock);
	*attr = (struct ib_qp_attr) {
		.qp_state = qp->state,
		.cap = qp->cap,
		.max_rd_atomic = qp->ord,
		.max_dest_rd_atomic = qp->ird,
		.dest_qp_num = qp->dest_qpn,
		.pkey_index = qp->pkey_index,
		.timeout = qp->timeout,
		.retry_cnt = qp->retry_count,
		.rnr_retry = qp->rnr_retry,
		.port_num = 1,
	};
	spin_unlock_irq(&strict_lock);
	*init = (struct ib_qp_init_attr) { .qp_type = ibqp->qp_type, .cap = qp->cap };
	return 0;
}

static int strict_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct strict_dev *dev = to_strict(dev, ibqp->device);
	struct strict_qp *qp = to_strict(qp, ibqp);

	xa_erase(&dev->qps, ibqp->qp_num);
	spin_lock_irq(&strict_lock);
	strict_qp_fail(qp);
	if (strict_has(dev, CQES_OUTLIVE_QP) && ibqp->qp_type == IB_QPT_RC) {
		strict_flush(qp);
		strict_cq_forget(ibqp->send_cq, qp, true);
		strict_cq_forget(ibqp->recv_cq, qp, true);
	}
	strict_qp_reset(qp);
	spin_unlock_irq(&strict_lock);

	irq_work_sync(&qp->irq);
	if (strict_is(dev, STRICT_IWARP))
		strict_iwarp_exit_qp(qp);
	strict_qp_release(qp);
	return 0;
}

const struct ib_device_ops strict_qp_ops = {
	.create_qp = strict_create_qp,
	.destroy_qp = strict_destroy_qp,
	.query_qp = strict_query_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, strict_qp, ib),
};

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
	if (!init->attr.max_wr || init->attr.max_wr > dev->model->srq_wr ||
	    init->attr.max_sge > dev->model->srq_sge)
		return -EINVAL;
	err = strict_get_object(dev, STRICT_SRQ, "create_srq");
	if (err)
		return err;
	init_irq_work(&srq->irq, strict_srq_interrupt);
	err = strict_queue_init(&srq->rq, init->attr.max_wr, init->attr.max_sge, 0);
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
	if (mask != IB_SRQ_LIMIT || attr->srq_limit > srq->rq.depth)
		return -EINVAL;
	spin_lock_irq(&strict_lock);
	srq->limit = attr->srq_limit;
	spin_unlock_irq(&strict_lock);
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

const struct ib_device_ops strict_srq_ops = {
	.create_srq = strict_create_srq,
	.destroy_srq = strict_destroy_srq,
	.modify_srq = strict_modify_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, strict_srq, ib),
};
