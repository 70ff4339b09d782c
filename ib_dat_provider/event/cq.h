/* SPDX-License-Identifier: GPL-2.0-only */
/* An EVD's completion queues, and the work queues that use them. */
#ifndef IBD_EVENT_CQ_H
#define IBD_EVENT_CQ_H

#include "event/evd.h"

struct ibd_qp;
struct ibd_queue;

struct ibd_cq {
	struct list_head link;
	struct ib_cq *hw;
	struct ibd_evd *evd;	/* NULL once only a QP that awaits its release has the CQ */
	struct kref kref;	/* the EVD's, and one for each such QP */
	int size;
	int reserved;
	bool armed;		/* set under evd->lock, and cleared by the interrupt */
};

/* Room in a CQ. All QPs that receive from one SRQ into one EVD share theirs. */
struct ibd_cq_reservation {
	struct list_head link;	/* in evd->shared, with an SRQ */
	struct ibd_cq *cq;
	const void *srq;
	int entries;
	int users;
};

/* The send queue or the receive queue of one QP, as a user of an EVD's CQ. */
struct ibd_cq_user {
	struct ibd_qp *qp;
	struct ibd_evd *evd;
	struct ibd_cq_reservation *reservation;	/* NULL unless it is open */
	u32 index;				/* in evd->cq_users */
	u32 wr_id;				/* the bits that all its work requests have */

	/* Under evd->lock. */
	struct ibd_queue *queue;	/* where its completions go; NULL drops them */
	bool held;			/* no event may precede ESTABLISHED */
	bool failed;			/* an error has come through */
	bool drained;			/* so has the last work request of a stopped QP */
	bool watched;			/* the next completion is told to the QP's owner */
};

u32 ibd_cq_user_open(struct ibd_cq_user *user, struct ibd_evd *evd, int entries, const void *srq);
void ibd_cq_user_close(struct ibd_cq_user *user);
void ibd_cq_put(struct ibd_cq *cq);
void ibd_cqs_destroy(struct ibd_evd *evd);

/* Returns false if a CQ has entries that will raise no interrupt. */
static __always_inline bool ibd_cqs_arm(struct ibd_evd *evd)
{
	struct ibd_cq *cq;
	bool idle = true;

	lockdep_assert_held(&evd->lock);

	list_for_each_entry(cq, &evd->cqs, link) {
		if (READ_ONCE(cq->armed))
			continue;
		WRITE_ONCE(cq->armed, true);
		if (ib_req_notify_cq(cq->hw, evd->notify_flags) > 0) {
			WRITE_ONCE(cq->armed, false);
			idle = false;
		}
	}
	return idle;
}

#endif /* IBD_EVENT_CQ_H */
