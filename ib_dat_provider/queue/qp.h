/* SPDX-License-Identifier: GPL-2.0-only */
/* A queue pair, which carries out the posts of an EP's queues for one connection. */
#ifndef IBD_QUEUE_QP_H
#define IBD_QUEUE_QP_H

#include "core/tcp_peek.h"
#include "queue/queue.h"
#include "queue/wr_id.h"

struct ibd_hw_srq;

/* What a QP has to tell its owner. */
enum ibd_qp_note {
	IBD_QP_FAILED,
	IBD_QP_PEER_CLOSED,	/* iWARP tells that by flushing */
	IBD_QP_COMM_EST,	/* a message has come before the end of the handshake */
	IBD_QP_PROGRESS,	/* a completion has come that was being watched for */
	IBD_QP_LAST_WQE,	/* it takes no more from its SRQ; only the drain reads this */
	IBD_QP_STOPPED,		/* a datagram QP needs ibd_qp_restart() */
};

/* The internal work requests that are wanted. Each is an empty transfer. */
#define IBD_INTERNAL_DRAIN	BIT(0)	/* completes after all that is queued */
#define IBD_INTERNAL_KEEPALIVE	BIT(1)	/* and only once the peer has answered */

/* How far the oldest unsent slot has been turned into work requests. */
struct ibd_cursor {
	struct scatterlist *sg;
	u32 index;
	u32 offset;	/* in that segment */
	u32 total;
};

/* The adapter's send queue. */
struct ibd_sender {
	u16 depth;
	u16 max_inline;

	/* Under the EP's lock. */
	u8 num_read_mrs;
	u8 max_read_mrs;	/* lowered to the number once more have been asked for */
	u8 read_mrs_due;	/* so many have been asked for */
	struct ib_mr **read_mrs;	/* used in turn */
	u32 posted;		/* work requests */
	u32 read_mrs_taken;
	u32 next_read_mr;
	u16 unsignalled;
	u8 internal_wrs;
	bool keepalive_reads;	/* the keepalive is a read and not a write */
	struct ibd_cursor cursor;
	u32 keepalive_seq;	/* the slot that followed the last keepalive */
	u32 keepalive_count;	/* and the number of its work request */

	/* Under the EVD's lock. The poster reads them, and sets keepalive_out. */
	u32 completed;
	u32 read_mrs_back;
	bool keepalive_out;
};

/* For a post that goes to the adapter by itself. Their next pointers stay NULL. */
struct ibd_lone_wrs {
	struct ib_rdma_wr rdma;
	struct ib_recv_wr recv;
	const struct ib_send_wr *bad_send;
	const struct ib_recv_wr *bad_recv;
};

struct ibd_qp {
	struct ibd_queues *queues;
	struct ibd_sender sender;
	struct ibd_cq_user send_cq;
	struct ibd_cq_user recv_cq;
	struct ib_qp *hw;
	struct ibd_pz *pz;
	struct ibd_srq *srq;
	struct hlist_node by_hw;	/* in its SRQ's table */
	u32 quirks;

	/* Under the EP's lock. */
	bool established;
	bool closed;			/* to posts, which now wait for the flush */
	bool may_read;			/* the peer has agreed to that */
	struct ibd_lone_wrs lone;

	/* Any context. */
	unsigned long notes;
	u32 error_event;		/* the adapter's first, or zero */
	struct workqueue_struct *owner_wq;
	struct work_struct *owner_work;	/* reads the notes */
	struct ibd_tcp_peek peek;

	/* What the adapter's QP still uses once it has been detached. */
	struct {
		struct ibd_pd *pd;
		struct ibd_cq *send_cq;
		struct ibd_cq *recv_cq;
		struct ibd_hw_srq *srq;
	} kept;
};

u32 ibd_qp_create(struct ibd_qp *qp, struct ibd_queues *queues, struct ibd_pz *pz,
		  struct ibd_srq *srq, int reads);
void ibd_qp_attach(struct ibd_qp *qp);
bool ibd_qp_stop(struct ibd_qp *qp);
bool ibd_qp_drain(struct ibd_qp *qp, bool both_queues, bool may_have_buffers);
bool ibd_qp_restart(struct ibd_qp *qp);
void ibd_qp_destroy(struct ibd_qp *qp);
void ibd_qp_detach(struct ibd_qp *qp);
void ibd_qp_release(struct ibd_qp *qp);

/* Tells the QP's owner, from any context. */
static inline void ibd_qp_notify(struct ibd_qp *qp, enum ibd_qp_note note)
{
	set_bit(note, &qp->notes);
	queue_work(qp->owner_wq, qp->owner_work);
}

/* Lets the posts of @queue go to the adapter, unless the QP has been closed. */
static inline void ibd_qp_open(struct ibd_qp *qp, struct ibd_queue *queue)
{
	lockdep_assert_held(&qp->queues->lock);

	queue->hw = qp->closed ? NULL : qp->hw;
}

static inline void ibd_qp_close(struct ibd_qp *qp)
{
	qp->closed = true;
	ibd_qp_open(qp, &qp->queues->send);
	ibd_qp_open(qp, &qp->queues->recv);
}

/* If not, a request is only going to be flushed, and the adapter may be gone. */
static inline bool ibd_queues_are_live(const struct ibd_queues *queues)
{
	return queues->qp && !queues->qp->closed;
}

#endif /* IBD_QUEUE_QP_H */
