// SPDX-License-Identifier: GPL-2.0-only
/*
 * Completion queues. They belong to an EVD, and are never resized, since some
 * adapters cannot. A QP books room for all that it can complete, and the EVD
 * adds a larger CQ when none of its own has that room.
 */
#include "queue/complete.h"

#define IBD_FIRST_CQ	64
#define IBD_CQ_GROWTH	4

/* In a hard interrupt, or inside a post or a poll: it may take none of our locks. */
static void ibd_cq_interrupt(struct ib_cq *ib_cq, void *context)
{
	struct ibd_cq *cq = context;
	struct ibd_evd *evd = cq->evd;

	WRITE_ONCE(cq->armed, false);
	if (READ_ONCE(evd->waiters))
		wake_up(&evd->wait);
	else
		ibd_poller_schedule(evd);
}

/* Takes all that was in the CQ at the call, however fast others fill it. */
static void ibd_cq_catch_up(struct ibd_cq *cq)
{
	int left = cq->booked;

	while (ibd_cq_poll(cq->evd, cq, NULL, 0).more && left > 0)
		left -= IBD_POLL_BATCH;
}

void ibd_cqs_catch_up(struct ibd_evd *evd)
{
	struct ibd_cq *cq;

	list_for_each_entry(cq, &evd->cqs, link)
		ibd_cq_catch_up(cq);
}

void ibd_lane_drain(struct ibd_lane *lane)
{
	ibd_evd_lock(lane->evd);
	ibd_cq_catch_up(lane->booking->cq);
	ibd_evd_unlock(lane->evd);
}

static struct ibd_cq *ibd_cq_create(struct ibd_evd *evd, int size)
{
	struct ib_cq_init_attr attr = { .cqe = size, .comp_vector = evd->vector };
	struct ibd_cq *cq = kzalloc(sizeof(*cq), GFP_KERNEL);

	if (!cq)
		return NULL;
	cq->evd = evd;
	cq->size = size;
	cq->cq = ib_create_cq(ibd_ia(&evd->obj)->device, ibd_cq_interrupt, NULL, cq, &attr);
	if (IS_ERR(cq->cq)) {
		ibd_dbg("cannot create a CQ of %d entries: %pe", size, cq->cq);
		kfree(cq);
		return NULL;
	}

	ibd_evd_lock(evd);
	list_add_tail(&cq->link, &evd->cqs);
	if (!ibd_cqs_arm(evd))
		ibd_poller_schedule(evd);
	ibd_evd_unlock(evd);
	return cq;
}

/* Under ia->mutex, so the room can only grow before it is booked. */
static struct ibd_cq *ibd_cq_with_room(struct ibd_evd *evd, int entries)
{
	int size = max(2 * entries, IBD_FIRST_CQ);
	struct ibd_cq *cq;

	list_for_each_entry(cq, &evd->cqs, link) {
		if (cq->size - READ_ONCE(cq->booked) >= entries)
			return cq;
		size = max(size, cq->size * IBD_CQ_GROWTH);
	}
	return ibd_cq_create(evd, min(size, ibd_ia(&evd->obj)->limits.cq_depth));
}

static struct ibd_booking *ibd_booking_share(struct ibd_evd *evd, struct ibd_srq *srq)
{
	struct ibd_booking *booking, *found = NULL;

	ibd_evd_lock(evd);
	list_for_each_entry(booking, &evd->shared, link)
		if (booking->srq == srq)
			found = booking;
	if (found)
		found->lanes++;
	ibd_evd_unlock(evd);
	return found;
}

static struct ibd_booking *ibd_booking_create(struct ibd_evd *evd, int entries,
					      struct ibd_srq *srq)
{
	struct ibd_cq *cq = ibd_cq_with_room(evd, entries);
	struct ibd_booking *booking = cq ? kmalloc(sizeof(*booking), GFP_KERNEL) : NULL;

	if (!booking)
		return NULL;
	*booking = (struct ibd_booking){ .cq = cq, .srq = srq, .entries = entries, .lanes = 1 };
	INIT_LIST_HEAD(&booking->link);

	ibd_evd_lock(evd);
	WRITE_ONCE(cq->booked, cq->booked + entries);
	if (srq)
		list_add(&booking->link, &evd->shared);
	ibd_evd_unlock(evd);
	return booking;
}

/* Keeps the table at most half full, so that a free index is found at once. */
static bool ibd_lanes_make_room(struct ibd_evd *evd)
{
	u32 size = max(2 * evd->num_lanes, 4U);
	struct ibd_lane **lanes;

	if (2 * atomic_read(&evd->qps) < evd->num_lanes)
		return true;
	lanes = kvcalloc(size, sizeof(*lanes), GFP_KERNEL);
	if (!lanes)
		return false;

	ibd_evd_lock(evd);
	if (evd->lanes)
		memcpy(lanes, evd->lanes, evd->num_lanes * sizeof(*lanes));
	swap(lanes, evd->lanes);
	evd->num_lanes = size;
	ibd_evd_unlock(evd);
	kvfree(lanes);
	return true;
}

/* Under ia->mutex. The lane starts out held, and leads nowhere. */
u32 ibd_lane_open(struct ibd_lane *lane, struct ibd_evd *evd, int entries,
		  struct ibd_srq *srq)
{
	struct ibd_booking *booking;

	if (!ibd_lanes_make_room(evd))
		return DAT_OUT_OF(MEMORY);
	booking = ibd_booking_share(evd, srq) ?: ibd_booking_create(evd, entries, srq);
	if (!booking)
		return DAT_OUT_OF(TEVD);
	lane->evd = evd;
	lane->booking = booking;
	lane->held = true;
	atomic_inc(&evd->qps);

	ibd_evd_lock(evd);
	while (evd->lanes[evd->next_lane])
		evd->next_lane = (evd->next_lane + 1) % evd->num_lanes;
	lane->ticket = evd->next_lane << IBD_WR_LANE_SHIFT | IBD_WR_TICKET;
	evd->lanes[evd->next_lane] = lane;
	ibd_evd_unlock(evd);
	return DAT_SUCCESS;
}

/* Once the QP is gone and its entries are drained. The caller wakes ia->wait. */
void ibd_lane_close(struct ibd_lane *lane)
{
	struct ibd_booking *booking = lane->booking;
	struct ibd_evd *evd = lane->evd;

	if (!booking)
		return;
	ibd_evd_lock(evd);
	evd->lanes[lane->ticket >> IBD_WR_LANE_SHIFT] = NULL;
	if (!--booking->lanes) {
		WRITE_ONCE(booking->cq->booked, booking->cq->booked - booking->entries);
		list_del(&booking->link);
		kfree(booking);
	}
	ibd_evd_unlock(evd);
	lane->booking = NULL;
	atomic_fetch_dec_release(&evd->qps);
}

/* Under ia->mutex, with no lane open. */
void ibd_cqs_destroy(struct ibd_evd *evd)
{
	struct ibd_cq *cq, *next;
	LIST_HEAD(cqs);

	ibd_evd_lock(evd);
	list_splice_init(&evd->cqs, &cqs);
	ibd_evd_unlock(evd);

	list_for_each_entry_safe(cq, next, &cqs, link) {
		ib_destroy_cq(cq->cq);
		kfree(cq);
	}
	kvfree(evd->lanes);
	evd->lanes = NULL;
}
