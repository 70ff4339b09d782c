/* SPDX-License-Identifier: GPL-2.0-only */
/* An EP's two queues of posts, which outlast any one QP. */
#ifndef IBD_QUEUE_QUEUE_H
#define IBD_QUEUE_QUEUE_H

#include "event/async.h"
#include "queue/ring.h"

struct ibd_ud;

/*
 * One direction. Sequence numbers run freely:
 *
 *	head	the oldest post whose event has not been handed out
 *	done	the oldest that is unfinished
 *	seen	the adapter has got at least this far
 *	sent	the oldest that the adapter has not been given
 *	tail	the next post
 */
struct ibd_queue {
	struct ibd_queues *queues;
	struct dat_ep *ep_handle;

	/* These change under both the EP's lock and the EVD's. */
	struct ibd_evd *evd;
	struct ibd_ring ring;
	u32 depth;
	bool no_events;		/* it has no EVD, or is being freed */
	u32 post_flags;		/* that are allowed */

	/* Under the EP's lock. It is NULL while the adapter may not be given work. */
	struct ib_qp *hw;

	struct_group(progress,
		/* Under the EP's lock. */
		u32 tail;
		u32 sent;
		u32 unsignalled;	/* posts in a row */

		/* Under evd->lock. The poster also reads head and done. */
		u32 seen;
		u32 done;
		u32 head;
		u32 lone_failures;	/* unfinished slots with IBD_SLOT_LONE_FAILURE */
		unsigned long completions;
		u64 bytes;
	);
};

/* The part of an EP that the data path needs. */
struct ibd_queues {
	spinlock_t lock;		/* the EP's lock */
	struct ibd_qp *qp;		/* under the lock; NULL between connections */
	struct ibd_ia *ia;
	struct ibd_ud *ud;		/* NULL unless it is a datagram EP */
	struct ibd_queue send;
	struct ibd_queue recv;

	/* These are under the receive EVD's lock, and set under the EP's too. -1 is off. */
	u32 soft_watermark;
	u32 hard_watermark;

	/* Under the receive EVD's lock. */
	u32 buffers;			/* of the SRQ, whose events have not been handed out */
	struct list_head parked;	/* those among them that may not be queued yet */

	/* The first failure that was not a flush. The text follows the reason, and may be NULL. */
	u32 first_reason;
	const char *first_error;
	struct ibd_async_source soft_watermark_event;
	struct ibd_deferred add_read_mrs;
};

void ibd_queues_init(struct ibd_queues *queues, struct ibd_ia *ia, struct ibd_object *owner);
void ibd_queues_destroy(struct ibd_queues *queues);
bool ibd_queue_fits(struct ibd_queue *queue, int depth, int max_sge);
void ibd_queue_move(struct ibd_queue *queue, struct ibd_ring *ring, int depth,
		    struct ibd_evd *evd, bool fail_all);
void ibd_queue_discard(struct ibd_queue *queue, bool for_good);
void ibd_queue_fail_unposted(struct ibd_queue *queue, struct ibd_slot *slot);

static inline struct ibd_slot *ibd_slot(const struct ibd_queue *queue, u32 seq)
{
	return ibd_ring_slot(&queue->ring, seq);
}

/* Fails a slot that the adapter does not have. Its event comes in its turn. */
static inline void ibd_queue_fail_alone(struct ibd_queue *queue, struct ibd_slot *slot, u8 status)
{
	lockdep_assert_held(&queue->evd->lock);

	queue->lone_failures += !(slot->flags & IBD_SLOT_LONE_FAILURE);
	slot->flags = IBD_SLOT_LONE_FAILURE;
	WRITE_ONCE(slot->status, status);
	slot->count = 0;
}

static inline bool ibd_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

/* The EP's handle as a number, for logs and traces. */
static inline unsigned long ibd_queue_id(const struct ibd_queue *queue)
{
	return (unsigned long)queue->ep_handle;
}

/* Any context may call this. @what is a constant. */
static inline void ibd_queues_note_error(struct ibd_queues *queues, enum dat_end_reason reason,
					 const char *what)
{
	if (cmpxchg(&queues->first_reason, DAT_END_NONE, reason) == DAT_END_NONE)
		WRITE_ONCE(queues->first_error, what);
}

#endif /* IBD_QUEUE_QUEUE_H */
