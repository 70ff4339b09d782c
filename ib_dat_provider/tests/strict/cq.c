// SPDX-License-Identifier: GPL-2.0-only
/*
 * Completion queues. A CQ holds exactly what was asked for and cannot be
 * resized. Arming it interrupts only for entries that come later.
 */
#include "strict.h"

struct uverbs_attr_bundle;

static void strict_cq_interrupt(struct irq_work *irq)
{
	struct strict_cq *cq = container_of(irq, struct strict_cq, irq);

	if (cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static int strict_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr)
{
	struct strict_dev *dev = to_strict(dev, ibcq->device);
	struct strict_cq *cq = to_strict(cq, ibcq);
	int err;

	if (!attr->cqe || attr->cqe > dev->model->cqe || attr->flags ||
	    attr->comp_vector >= dev->ib.num_comp_vectors)
		return -EINVAL;
	err = strict_get_object(dev, STRICT_CQ, "create_cq");
	if (err)
		return err;
	cq->mask = roundup_pow_of_two(attr->cqe) - 1;
	cq->ring = kvmalloc_array(cq->mask + 1, sizeof(*cq->ring), GFP_KERNEL);
	if (!cq->ring) {
		strict_put_object(dev, STRICT_CQ);
		return -ENOMEM;
	}
	ibcq->cqe = attr->cqe;
	WRITE_ONCE(strict_controls.vector, attr->comp_vector);
	init_irq_work(&cq->irq, strict_cq_interrupt);
	return 0;
}

/* The method's last argument, which only user space needs, changed type in Linux 6.11. */
static int strict_create_cq_udata(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
				  struct ib_udata *udata)
{
	return strict_create_cq(cq, attr);
}

static int strict_create_cq_bundle(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
				   struct uverbs_attr_bundle *bundle)
{
	return strict_create_cq(cq, attr);
}

static int strict_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct strict_cq *cq = to_strict(cq, ibcq);

	irq_work_sync(&cq->irq);
	kvfree(cq->ring);
	strict_put_object(to_strict(dev, ibcq->device), STRICT_CQ);
	return 0;
}

static void strict_cq_notify(struct strict_cq *cq, const struct strict_cqe *cqe)
{
	if (cq->armed & IB_CQ_NEXT_COMP || (cq->armed && (cqe->solicited || cqe->status))) {
		cq->armed = 0;
		irq_work_queue(&cq->irq);
	}
}

/* Under strict_lock. */
void strict_cq_add(struct ib_cq *ibcq, const struct strict_cqe *cqe, bool solicited)
{
	struct strict_cq *cq = to_strict(cq, ibcq);
	struct strict_cqe *entry;

	if (cq->head - cq->tail == ibcq->cqe) {
		strict_violation(to_strict(dev, ibcq->device), "CQ overrun");
		return;
	}
	entry = &cq->ring[cq->head++ & cq->mask];
	*entry = *cqe;
	entry->solicited = solicited;
	strict_cq_notify(cq, entry);
}

/*
 * Drops a destroyed QP's entries, as mlx5 does and rxe and siw do not. With @keep they stay,
 * as on qedr, where polling them would read the freed QP. Under strict_lock.
 */
void strict_cq_forget(struct ib_cq *ibcq, const struct strict_qp *qp, bool keep)
{
	struct strict_cq *cq = to_strict(cq, ibcq);
	u32 i, kept = cq->tail;

	for (i = cq->tail; i != cq->head; i++) {
		struct strict_cqe *cqe = &cq->ring[i & cq->mask];

		if (cqe->qp == qp) {
			cqe->queue->room += cqe->slots;
			cqe->qp = NULL;
			if (!keep)
				continue;
		}
		cq->ring[kept++ & cq->mask] = *cqe;
	}
	cq->head = kept;
}

static void strict_fill_source(struct ib_wc *wc, const struct strict_cqe *cqe)
{
	wc->src_qp = cqe->src_qp;
	wc->slid = cqe->slid;
	wc->sl = cqe->sl;
	wc->dlid_path_bits = 0;
	wc->pkey_index = cqe->pkey_index;
	wc->port_num = 1;
	wc->vlan_id = cqe->vlan;
	wc->network_hdr_type = cqe->network;
}

static void strict_fill_wc(struct ib_wc *wc, const struct strict_cqe *cqe)
{
	if (cqe->status) {
		/* Only the fields set below mean anything after an error. */
		memset(wc, 0xa5, sizeof(*wc));
	} else {
		wc->opcode = cqe->opcode;
		wc->byte_len = cqe->length;
		wc->ex.invalidate_rkey = cqe->word;
		wc->wc_flags = cqe->flags;
		if (cqe->qp->ib.qp_type != IB_QPT_RC)
			strict_fill_source(wc, cqe);
	}
	wc->wr_id = cqe->wr_id;
	wc->status = cqe->status;
	wc->qp = &cqe->qp->ib;
	wc->vendor_err = 0;
}

static int strict_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	struct strict_dev *dev = to_strict(dev, ibcq->device);
	struct strict_cq *cq = to_strict(cq, ibcq);
	unsigned long flags;
	int n = 0;

	spin_lock_irqsave(&strict_lock, flags);
	while (n < max && cq->tail != cq->head) {
		const struct strict_cqe *cqe = &cq->ring[cq->tail++ & cq->mask];

		if (!cqe->qp) {
			strict_violation(dev, "poll of a completion whose QP has been freed");
			continue;
		}
		cqe->queue->room += cqe->slots;
		strict_fill_wc(&wc[n++], cqe);
	}
	spin_unlock_irqrestore(&strict_lock, flags);
	return n;
}

static void strict_cq_look_back(struct strict_cq *cq)
{
	for (u32 i = cq->tail; i != cq->head && cq->armed; i++)
		strict_cq_notify(cq, &cq->ring[i & cq->mask]);
}

static int strict_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags how)
{
	struct strict_dev *dev = to_strict(dev, ibcq->device);
	struct strict_cq *cq = to_strict(cq, ibcq);
	unsigned long flags;
	bool missed = false;

	spin_lock_irqsave(&strict_lock, flags);
	if (strict_has(dev, ARM_IGNORES_SOLICITED) && how != IB_CQ_SOLICITED)
		cq->armed |= IB_CQ_NEXT_COMP;
	cq->armed |= how & IB_CQ_SOLICITED_MASK;
	if (strict_has(dev, ARM_REPORTS_NOTHING))
		strict_cq_look_back(cq);
	else
		missed = how & IB_CQ_REPORT_MISSED_EVENTS && cq->tail != cq->head;
	spin_unlock_irqrestore(&strict_lock, flags);
	return missed;
}

const struct ib_device_ops strict_cq_ops = {
	.create_cq = __builtin_choose_expr(__same_type(strict_cq_ops.create_cq,
						       &strict_create_cq_udata),
					   strict_create_cq_udata, strict_create_cq_bundle),
	.destroy_cq = strict_destroy_cq,
	.poll_cq = strict_poll_cq,
	.req_notify_cq = strict_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, strict_cq, ib),
};
