// SPDX-License-Identifier: GPL-2.0-only
/*
 * On iWARP the response to a read is a remote write, so its target needs an MR that allows
 * those. A QP lends one to each read into memory that is not open to the peer anyway.
 *
 * MRs are dear and most connections never read, so a QP starts with one, which is all that
 * progress needs. The first time that a read has to wait for it, deferred work adds the
 * rest. No post depends on that.
 */
#include "queue/read_mr.h"

/* Returns how many of @count it could get. */
static int ibd_read_mrs_alloc(struct ibd_pz *pz, struct ib_mr **mrs, int count)
{
	int i;

	for (i = 0; i < count; i++) {
		mrs[i] = ibd_mr_alloc(pz, ibd_read_mr_pages(ibd_ia(&pz->obj)));
		if (IS_ERR(mrs[i]))
			break;
	}
	return i;
}

static void ibd_read_mrs_free(struct ib_mr **mrs, int count)
{
	while (count--)
		ib_dereg_mr(mrs[count]);
}

/* Makes room for @count, and allocates the first. */
u32 ibd_read_mrs_create(struct ibd_qp *qp, int count)
{
	struct ibd_sender *sender = &qp->sender;

	if (!count)
		return DAT_SUCCESS;
	sender->read_mrs = kcalloc(count, sizeof(*sender->read_mrs), GFP_KERNEL);
	if (!sender->read_mrs)
		return DAT_OUT_OF(MEMORY);
	sender->num_read_mrs = ibd_read_mrs_alloc(qp->pz, sender->read_mrs, 1);
	sender->max_read_mrs = count;
	return sender->num_read_mrs ? DAT_SUCCESS : DAT_OUT_OF(MEMORY_REGION);
}

/* The QP is closed or was never attached, so none is being added. */
void ibd_read_mrs_destroy(struct ibd_sender *sender)
{
	ibd_read_mrs_free(sender->read_mrs, sender->num_read_mrs);
	sender->num_read_mrs = 0;
	kfree(sender->read_mrs);
	sender->read_mrs = NULL;
}

/* A read is waiting for an MR. A QP asks only once, even if the allocation then fails. */
void ibd_read_mrs_ask_for_more(struct ibd_qp *qp)
{
	struct ibd_sender *sender = &qp->sender;

	lockdep_assert_held(&qp->queues->lock);

	if (sender->max_read_mrs <= sender->num_read_mrs)
		return;
	sender->read_mrs_due = sender->max_read_mrs - sender->num_read_mrs;
	sender->max_read_mrs = sender->num_read_mrs;
	ibd_defer(qp->queues->ia, &qp->queues->add_read_mrs, 0);
}

/* This is deferred work, under ia->mutex. So the QP may end meanwhile, but no other begins. */
void ibd_read_mrs_add(struct ibd_deferred *deferred)
{
	struct ibd_queues *queues = container_of(deferred, struct ibd_queues, add_read_mrs);
	struct ib_mr *mrs[IBD_MAX_READ_MRS - 1];
	struct ibd_pz *pz = NULL;
	int count = 0;

	spin_lock_bh(&queues->lock);
	if (ibd_queues_are_live(queues)) {
		pz = queues->qp->pz;
		swap(count, queues->qp->sender.read_mrs_due);
	}
	spin_unlock_bh(&queues->lock);

	count = ibd_read_mrs_alloc(pz, mrs, count);

	spin_lock_bh(&queues->lock);
	if (count && ibd_queues_are_live(queues)) {
		struct ibd_sender *sender = &queues->qp->sender;

		memcpy(sender->read_mrs + 1, mrs, count * sizeof(*mrs));
		sender->num_read_mrs += count;
		/* The first may be in use, so its turn comes last. */
		sender->next_read_mr = 1;
		count = 0;
		ibd_qp_notify(queues->qp, IBD_QP_PROGRESS);
	}
	spin_unlock_bh(&queues->lock);
	ibd_read_mrs_free(mrs, count);
}
