// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turning slots into work requests. All of this runs under the EP's lock.
 *
 * Most slots become one, at once. A long scatterlist, or a read that the adapter cannot do
 * in one piece, may need more than the send queue holds. So a cursor remembers the place,
 * and after the next completion the QP's owner calls ibd_send_run() again.
 *
 * On iWARP each piece of a read borrows an MR for just that long, unless the consumer's LMR
 * allows remote writes anyway. read_mr.c says why.
 */
#include <linux/irqflags.h>
#include <linux/local_lock.h>

#include "queue/cursor.h"
#include "queue/issue.h"
#include "queue/read_mr.h"
#include "queue/trace.h"
#include "queue/ud.h"

#define IBD_BATCH_WRS	32
#define IBD_BATCH_SGES	(2 * IBD_MAX_IOV)

union ibd_wr {
	struct ib_send_wr send;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
	struct ib_recv_wr recv;
};

/* What goes to the adapter with one doorbell. */
struct ibd_batch {
	local_lock_t lock;
	union ibd_wr *next_wr;
	struct ib_sge *next_sge;
	union ibd_wr wrs[IBD_BATCH_WRS];
	struct ib_sge sges[IBD_BATCH_SGES];
	struct scatterlist sg[IBD_READ_MR_PAGES];
};

static struct ibd_batch __percpu *ibd_batches;

int ibd_wr_batches_init(void)
{
	int cpu;

	ibd_batches = alloc_percpu(struct ibd_batch);
	if (!ibd_batches)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		local_lock_init(&per_cpu_ptr(ibd_batches, cpu)->lock);
		sg_init_table(per_cpu_ptr(ibd_batches, cpu)->sg, IBD_READ_MR_PAGES);
	}
	return 0;
}

void ibd_wr_batches_exit(void)
{
	free_percpu(ibd_batches);
}

static __always_inline struct ibd_batch *ibd_batch_begin(void)
{
	struct ibd_batch *batch;

	local_lock_nested_bh(&ibd_batches->lock);
	batch = this_cpu_ptr(ibd_batches);
	batch->next_wr = batch->wrs;
	batch->next_sge = batch->sges;
	return batch;
}

static __always_inline void ibd_batch_end(void)
{
	local_unlock_nested_bh(&ibd_batches->lock);
}

/* siw says -ENOTCONN once the peer has closed. */
static void ibd_post_failed(struct ibd_qp *qp, int err)
{
	ibd_dbg("EP %#lx: cannot post: error %d", ibd_queue_id(&qp->queues->send), err);
	if (err != -ENOTCONN)
		ibd_queues_note_error(qp->queues, DAT_END_LOCAL_FAULT,
				      "the adapter refused a work request");
	ibd_qp_notify(qp, err == -ENOTCONN ? IBD_QP_PEER_CLOSED : IBD_QP_FAILED);
}

/* siw refuses receives while it connects, so those are tried again afterwards. */
void ibd_recv_failed(struct ibd_queues *queues, u64 wr_id, int err)
{
	queues->recv.sent += (u16)((wr_id >> IBD_WR_SEQ_SHIFT) - queues->recv.sent);
	if (queues->qp->established)
		ibd_post_failed(queues->qp, err);
}

/* Returns false if the adapter refused a receive. */
static bool ibd_recv_batch(struct ibd_queues *queues, union ibd_wr *wrs)
{
	const struct ib_recv_wr *bad = &wrs->recv;
	struct ibd_queue *queue = &queues->recv;
	union ibd_wr *wr = wrs;
	u32 seq = queue->sent;
	int err = 0;

	do {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (unlikely(slot->status != IBD_PENDING))
			continue;
		if (slot->flags & IBD_SLOT_SYNC)
			ibd_slot_sync(slot, false);
		ibd_recv_wr_fill(&wr->recv, queues->qp, slot, seq);
		wr->recv.next = &wr[1].recv;
		wr++;
	} while (++seq != queue->tail && wr < wrs + IBD_BATCH_WRS);

	if (likely(wr != wrs)) {
		wr[-1].recv.next = NULL;
		err = ib_post_recv(queue->hw, &wrs->recv, &bad);
	}
	if (unlikely(err))
		ibd_recv_failed(queues, bad->wr_id, err);
	else
		queue->sent = seq;
	return !err;
}

/* Gives the adapter all receives that it lacks. */
void ibd_recv_run(struct ibd_queues *queues)
{
	struct ibd_queue *queue = &queues->recv;
	bool taken = true;

	lockdep_assert_held(&queues->lock);

	if (unlikely(queues->ud))
		return ibd_ud_recv_run(queues);
	/* Receives that failed unposted finish without being sent. */
	if (unlikely(ibd_before(queue->sent, READ_ONCE(queue->done))))
		queue->sent = READ_ONCE(queue->done);

	while (taken && queue->sent != queue->tail && likely(queue->hw)) {
		taken = ibd_recv_batch(queues, ibd_batch_begin()->wrs);
		ibd_batch_end();
	}
}

static __always_inline union ibd_wr *ibd_batch_add(struct ibd_batch *batch)
{
	union ibd_wr *wr = batch->next_wr++;

	wr->send.next = &wr[1].send;
	return wr;
}

/* Starts a work request with no segments. */
static __always_inline union ibd_wr *ibd_emit(struct ibd_qp *qp, struct ibd_batch *batch,
					      u32 kind, u8 opcode, u8 flags)
{
	union ibd_wr *wr = ibd_batch_add(batch);

	ibd_send_wr_start(&wr->send, qp, qp->queues->send.sent, kind, opcode, flags);
	wr->send.num_sge = 0;
	return wr;
}

/*
 * What an RDMA of no bytes needs as number @seq, so that the reads before it can be repeated.
 * It gets no fence without need: rxe cannot repeat a fenced request that a read has followed.
 */
u8 ibd_empty_wr_flags(struct ibd_queues *queues, u32 seq)
{
	struct ibd_queue *queue = &queues->send;

	if (queues->ia->iwarp || !ibd_has_quirk(queues->ia, EMPTY_WR_STOPS_READ_RETRY))
		return 0;
	for (u32 at = READ_ONCE(queue->done); ibd_before(at, seq); at++)
		if (ibd_slot(queue, at)->operation == DAT_DTO_RDMA_READ)
			return IB_SEND_FENCE;
	return 0;
}

static void ibd_emit_empty(struct ibd_qp *qp, struct ibd_batch *batch, u32 kind,
			   u8 opcode, u8 flags)
{
	union ibd_wr *wr = ibd_emit(qp, batch, kind, opcode,
				    flags | ibd_empty_wr_flags(qp->queues, qp->queues->send.sent));

	wr->rdma.remote_addr = 0;
	wr->rdma.rkey = IBD_EMPTY_KEY;
	wr->send.sg_list = batch->next_sge;
	if (opcode == IB_WR_RDMA_READ && ibd_has_quirk(qp, READ_NEEDS_SEGMENT)) {
		*batch->next_sge++ = (struct ib_sge){ .lkey = qp->pz->dma_lkey ?: IBD_EMPTY_KEY };
		wr->send.num_sge = 1;
	}
}

static void ibd_emit_register(struct ibd_qp *qp, struct ibd_batch *batch, u32 kind,
			      u8 flags, struct ib_mr *mr, int access)
{
	union ibd_wr *wr = ibd_emit(qp, batch, kind, IB_WR_REG_MR, flags);

	wr->reg.mr = mr;
	wr->reg.key = mr->rkey;
	wr->reg.access = access;
}

static void ibd_emit_invalidate(struct ibd_qp *qp, struct ibd_batch *batch, u32 kind,
				u8 flags, u32 key)
{
	ibd_emit(qp, batch, kind, IB_WR_LOCAL_INV, flags)->send.ex.invalidate_rkey = key;
}

static __always_inline void ibd_emit_simple(struct ibd_qp *qp, struct ibd_batch *batch,
					    struct ibd_slot *slot, u32 seq)
{
	union ibd_wr *wr = ibd_batch_add(batch);

	ibd_send_wr_fill(&wr->rdma, qp, slot, seq);
	if (unlikely(slot->flags & IBD_SLOT_ATOMIC)) {
		wr->atomic.remote_addr = slot->remote_addr;
		wr->atomic.rkey = slot->rkey;
		wr->atomic.compare_add = slot->operands[0];
		wr->atomic.swap = slot->operands[1];
	}
}

static void ibd_emit_bind(struct ibd_qp *qp, struct ibd_batch *batch, struct ibd_slot *slot)
{
	struct ibd_rmr_mr *opening = slot->bind.opening;
	u8 fence = qp->queues->ia->iwarp ? 0 : slot->send_flags & IB_SEND_FENCE;
	u8 flags = slot->send_flags & ~IB_SEND_FENCE;

	/*
	 * On iWARP the slot has waited for its reads. Elsewhere many drivers drop the fence of a
	 * key's work request, so an empty write carries it. rdmavt ends a key inside the post,
	 * unless that request has a fence of its own.
	 */
	if (fence)
		ibd_emit_empty(qp, batch, IBD_WR_PART, IB_WR_RDMA_WRITE, fence);
	if (ibd_has_quirk(qp, LOCAL_INV_UNFENCED))
		fence = 0;
	if (slot->bind.closes)
		ibd_emit_invalidate(qp, batch, opening ? IBD_WR_PART : IBD_WR_SEND,
				    opening ? fence : flags | fence, slot->bind.closing_key);
	else if (!opening)	/* There is nothing to do, but its event must take its turn. */
		ibd_emit_empty(qp, batch, IBD_WR_SEND, IB_WR_RDMA_WRITE, flags);
	if (opening)
		ibd_emit_register(qp, batch, IBD_WR_SEND, flags, opening->hw, opening->access);
}

static u32 ibd_cursor_kind(struct ibd_qp *qp, struct ibd_slot *slot)
{
	return qp->sender.cursor.total == slot->length ? IBD_WR_SEND : IBD_WR_PART;
}

/*
 * The flags of the piece of @slot that begins at @start and ends at the cursor. Only the
 * first piece needs the fence. On iWARP a later piece cannot vouch for an earlier one.
 */
static u8 ibd_part_flags(struct ibd_qp *qp, struct ibd_slot *slot, u32 start)
{
	u8 flags = slot->send_flags;

	if (start || (ibd_has_quirk(qp, NO_READ_FENCE) && slot->operation == DAT_DTO_RDMA_READ))
		flags &= ~IB_SEND_FENCE;
	if (ibd_cursor_kind(qp, slot) == IBD_WR_PART)
		flags = (flags & IB_SEND_FENCE) | (qp->queues->ia->iwarp ? IB_SEND_SIGNALED : 0);
	return flags;
}

static void ibd_aim_part(union ibd_wr *wr, struct ibd_batch *batch, struct ibd_slot *slot,
			 u32 start, int count)
{
	wr->send.sg_list = batch->next_sge - count;
	wr->send.num_sge = count;
	wr->rdma.remote_addr = slot->remote_addr + start;
	wr->rdma.rkey = slot->rkey;
}

static void ibd_emit_part(struct ibd_qp *qp, struct ibd_batch *batch,
			  struct ibd_slot *slot, int max_sge)
{
	struct ibd_cursor *cursor = &qp->sender.cursor;
	u32 start = cursor->total;
	union ibd_wr *wr;
	int count;

	for (count = 0; count < max_sge && cursor->total < slot->length; count++)
		*batch->next_sge++ = ibd_cursor_take_segment(qp, slot);
	wr = ibd_emit(qp, batch, ibd_cursor_kind(qp, slot), slot->opcode,
		      ibd_part_flags(qp, slot, start));
	ibd_aim_part(wr, batch, slot, start, count);
}

static int ibd_emit_read_via_mr(struct ibd_qp *qp, struct ibd_batch *batch, struct ibd_slot *slot)
{
	u32 pages = ibd_read_mr_pages(qp->queues->ia);
	struct ibd_sender *sender = &qp->sender;
	struct ib_mr *mr = sender->read_mrs[sender->next_read_mr];
	u32 kind, start = sender->cursor.total;
	union ibd_wr *wr;
	int nents, err;
	u8 flags;

	nents = ibd_cursor_take_pages(qp, slot, batch->sg, pages);
	/* The MR's address goes on the wire, so it must not be the kernel's. */
	err = ibd_mr_map(qp->queues->ia, mr, batch->sg, nents, sender->cursor.total - start,
			 offset_in_page(sg_dma_address(batch->sg)));
	if (err)
		return err;
	sender->next_read_mr = (sender->next_read_mr + 1) % sender->num_read_mrs;
	sender->read_mrs_taken++;
	*batch->next_sge++ = (struct ib_sge){ mr->iova, mr->length, mr->lkey };

	kind = ibd_cursor_kind(qp, slot) | IBD_WR_READ_MR;
	flags = ibd_part_flags(qp, slot, start) & IB_SEND_FENCE;
	ibd_emit_register(qp, batch, IBD_WR_PART, 0, mr,
			  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	if (qp->queues->ia->iwarp) {
		wr = ibd_emit(qp, batch, kind, IB_WR_RDMA_READ_WITH_INV, IB_SEND_SIGNALED);
		wr->send.ex.invalidate_rkey = mr->lkey;
	} else {
		wr = ibd_emit(qp, batch, IBD_WR_PART, IB_WR_RDMA_READ, flags);
		ibd_emit_invalidate(qp, batch, kind, IB_SEND_FENCE | IB_SEND_SIGNALED, mr->rkey);
	}
	ibd_aim_part(wr, batch, slot, start, 1);
	return 0;
}

static bool ibd_needs_read_mr(struct ibd_qp *qp, struct ibd_slot *slot)
{
	if (slot->flags & IBD_SLOT_SG)
		return true;
	return slot->length && !(ibd_slot_lmrs(slot)[qp->sender.cursor.index]->privileges &
				 DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
}

static int ibd_emit_read(struct ibd_qp *qp, struct ibd_batch *batch, struct ibd_slot *slot)
{
	struct ibd_ia *ia = qp->queues->ia;

	if (ia->read_mrs && ibd_needs_read_mr(qp, slot))
		return ibd_emit_read_via_mr(qp, batch, slot);

	if (!slot->length)
		ibd_emit_empty(qp, batch, IBD_WR_SEND, IB_WR_RDMA_READ,
			       ibd_part_flags(qp, slot, 0));
	else
		ibd_emit_part(qp, batch, slot, ia->read_mrs ? 1 :
			      min_t(int, ia->limits.read_sge, slot->max_sge));
	return 0;
}

/* Adds the next work requests of a slot that does not simply become one. */
static noinline void ibd_step(struct ibd_queues *queues, struct ibd_batch *batch,
			      struct ibd_slot *slot)
{
	struct ibd_qp *qp = queues->qp;
	struct ibd_cursor *cursor = &qp->sender.cursor;
	int err = 0;

	if (slot->operation == IBD_BIND) {
		ibd_emit_bind(qp, batch, slot);
		queues->send.sent++;
		return;
	}
	if (!cursor->total) {
		cursor->sg = slot->sgl;
		if (slot->flags & IBD_SLOT_SYNC)
			ibd_slot_sync(slot, false);
	}

	if (slot->operation == DAT_DTO_RDMA_READ)
		err = ibd_emit_read(qp, batch, slot);
	else
		ibd_emit_part(qp, batch, slot, slot->max_sge);

	if (err) {
		queues->send.hw = NULL;
		ibd_post_failed(qp, err);
	} else if (cursor->total == slot->length) {
		*cursor = (struct ibd_cursor){};
		queues->send.sent++;
	}
}

static bool ibd_read_is_unfinished(struct ibd_queue *queue)
{
	u32 seq;

	for (seq = READ_ONCE(queue->done); seq != queue->sent; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (slot->operation == DAT_DTO_RDMA_READ &&
		    (READ_ONCE(slot->status) != DAT_DTO_SUCCESS ||
		     READ_ONCE(slot->flags) & IBD_SLOT_SYNC))
			return true;
	}
	return false;
}

static bool ibd_sync_is_fenced(const struct ibd_slot *slot)
{
	return slot->flags & IBD_SLOT_SYNC && slot->send_flags & IB_SEND_FENCE;
}

/* Must the next step wait for a completion? @slot is NULL for internal work requests. */
static bool ibd_step_is_blocked(struct ibd_queues *queues, struct ibd_slot *slot)
{
	struct ibd_qp *qp = queues->qp;
	struct ibd_sender *sender = &qp->sender;

	if (ibd_sender_is_full(sender))
		return true;
	if (!slot)
		return false;
	/* A sync for the adapter would undo a read that is yet to be synced for the CPU. */
	if (slot->send_flags & IB_SEND_FENCE &&
	    (slot->flags & IBD_SLOT_SYNC || ibd_has_quirk(qp, NO_READ_FENCE)) &&
	    ibd_read_is_unfinished(&queues->send))
		return true;
	if (!(slot->flags & IBD_SLOT_SPLIT) || slot->operation != DAT_DTO_RDMA_READ)
		return false;
	if (!queues->ia->read_mrs || !ibd_needs_read_mr(qp, slot) ||
	    sender->read_mrs_taken - READ_ONCE(sender->read_mrs_back) < sender->num_read_mrs)
		return false;
	ibd_read_mrs_ask_for_more(qp);
	return true;
}

/* Looks again under the poller's lock, so that the completion is not missed. */
static noinline bool ibd_step_must_wait(struct ibd_queues *queues, struct ibd_slot *slot)
{
	struct ibd_evd *evd = queues->send.evd;
	bool blocked;

	/* Only the lock orders a fenced slot's sync after the poller's. */
	if (!(slot && ibd_sync_is_fenced(slot)) && !ibd_step_is_blocked(queues, slot))
		return false;
	ibd_evd_lock(evd);
	blocked = ibd_step_is_blocked(queues, slot);
	if (blocked) {
		queues->qp->send_cq.watched = true;
		ibd_poller_take_over(evd);
	}
	ibd_evd_unlock(evd);
	return blocked;
}

static noinline void ibd_emit_internal(struct ibd_queues *queues, struct ibd_batch *batch)
{
	struct ibd_qp *qp = queues->qp;
	struct ibd_sender *sender = &qp->sender;

	if (ibd_step_must_wait(queues, NULL))
		return;
	if (sender->internal_wrs & IBD_INTERNAL_DRAIN)
		ibd_emit_empty(qp, batch, IBD_WR_DRAIN, IB_WR_RDMA_WRITE, IB_SEND_SIGNALED);
	sender->internal_wrs &= ~IBD_INTERNAL_DRAIN;

	/* The poller is done with the last keepalive's numbers once it clears this. */
	if (!sender->internal_wrs || smp_load_acquire(&sender->keepalive_out))
		return;
	/* An unfinished read serves as a keepalive too. */
	if (ibd_has_quirk(qp, EMPTY_WR_STOPS_READ_RETRY) && ibd_read_is_unfinished(&queues->send))
		return;
	trace_dat_keepalive(ibd_queue_id(&queues->send));
	ibd_emit_empty(qp, batch, IBD_WR_KEEPALIVE,
		       sender->keepalive_reads ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE,
		       IB_SEND_SIGNALED);
	sender->keepalive_seq = queues->send.sent;
	sender->keepalive_count = sender->posted;
	WRITE_ONCE(sender->keepalive_out, true);
	sender->internal_wrs = 0;
}

/* Returns true if there is more to do than the batch holds. */
static __always_inline bool ibd_batch_fill(struct ibd_queues *queues, struct ibd_batch *batch)
{
	struct ibd_queue *queue = &queues->send;
	struct ibd_qp *qp = queues->qp;

	while (queue->sent != queue->tail) {
		struct ibd_slot *slot = ibd_slot(queue, queue->sent);

		if (likely(!(slot->flags & IBD_SLOT_SPLIT) && !ibd_sender_is_full(&qp->sender))) {
			if (unlikely(slot->send_flags & IB_SEND_FENCE) &&
			    ibd_step_must_wait(queues, slot))
				return false;
			if (unlikely(slot->flags & IBD_SLOT_SYNC))
				ibd_slot_sync(slot, false);
			ibd_emit_simple(qp, batch, slot, queue->sent++);
		} else if (!queue->hw || ibd_step_must_wait(queues, slot)) {
			return false;
		} else if (slot->flags & IBD_SLOT_SPLIT) {
			ibd_step(queues, batch, slot);
			if (batch->next_sge >= batch->sges + IBD_BATCH_SGES - IBD_MAX_IOV)
				return true;
		}
		if (unlikely(batch->next_wr > batch->wrs + IBD_BATCH_WRS - IBD_STEP_WRS))
			return true;
	}
	if (unlikely(qp->sender.internal_wrs))
		ibd_emit_internal(queues, batch);
	return false;
}

/* Steps back to what the adapter refused, so that no drain request vouches for it. */
void ibd_send_failed(struct ibd_queues *queues, u64 wr_id, int err)
{
	queues->send.sent -= (u16)(queues->send.sent - (wr_id >> IBD_WR_SEQ_SHIFT));
	queues->send.hw = NULL;
	ibd_post_failed(queues->qp, err);
}

static noinline int ibd_post_apart(struct ib_qp *hw, union ibd_wr *pair,
				   const struct ib_send_wr **bad)
{
	pair[0].send.next = NULL;
	return ib_post_send(hw, &pair[0].send, bad) ?: ib_post_send(hw, &pair[1].send, bad);
}

static __always_inline void ibd_batch_post(struct ibd_queues *queues, struct ibd_batch *batch)
{
	const struct ib_send_wr *bad = &batch->wrs->send;
	int err;

	if (unlikely(batch->next_wr == batch->wrs))
		return;
	batch->next_wr[-1].send.next = NULL;
	if (unlikely(ibd_has_quirk(queues->qp, JOINS_WRITE_AND_SEND)) &&
	    batch->next_wr == batch->wrs + 2 && bad->opcode == IB_WR_RDMA_WRITE)
		err = ibd_post_apart(queues->qp->hw, batch->wrs, &bad);
	else
		err = ib_post_send(queues->qp->hw, &batch->wrs->send, &bad);
	if (unlikely(err))
		ibd_send_failed(queues, bad->wr_id, err);
}

/* Gives the adapter all that it can take now. */
void ibd_send_run(struct ibd_queues *queues)
{
	bool more = true;

	lockdep_assert_held(&queues->lock);

	if (unlikely(queues->ud))
		return ibd_ud_send_run(queues);
	while (more && likely(queues->send.hw)) {
		struct ibd_batch *batch = ibd_batch_begin();

		more = ibd_batch_fill(queues, batch);
		ibd_batch_post(queues, batch);
		ibd_batch_end();
	}
}

/* Asks for internal work requests, which follow all that has been posted. */
void ibd_send_internal(struct ibd_queues *queues, u8 which)
{
	queues->qp->sender.internal_wrs |= which;
	ibd_send_run(queues);
}

/* Makes sure that a completion follows all that has been posted, unsignalled or not. */
void ibd_send_drain(struct ibd_queues *queues)
{
	if (!queues->qp)
		return;
	ibd_send_internal(queues, queues->send.unsignalled ? IBD_INTERNAL_DRAIN : 0);
	queues->send.unsignalled = 0;
}

/*
 * Makes sure that the send queue of a stopped QP has something to flush, if it has
 * unfinished work or if @always. Returns whether a flush is to be waited for.
 */
bool ibd_send_drain_stopped(struct ibd_qp *qp, bool always)
{
	struct ibd_queues *queues = qp->queues;
	struct ibd_batch *batch;
	bool posted = false;

	spin_lock_bh(&queues->lock);
	if (always || READ_ONCE(queues->send.done) != queues->send.sent) {
		batch = ibd_batch_begin();
		ibd_emit_empty(qp, batch, IBD_WR_LAST, IB_WR_RDMA_WRITE, IB_SEND_SIGNALED);
		batch->wrs->send.next = NULL;
		posted = !ib_post_send(qp->hw, &batch->wrs->send, NULL);
		ibd_batch_end();
	}
	spin_unlock_bh(&queues->lock);
	return posted;
}

/* The same for the receive queue. The number is that of a finished receive, so it fails none. */
bool ibd_recv_drain_stopped(struct ibd_qp *qp)
{
	struct ibd_queues *queues = qp->queues;
	struct ib_recv_wr wr = {
		.wr_id = ibd_wr_id(&qp->recv_cq, IBD_WR_LAST, READ_ONCE(queues->recv.done) - 1),
	};
	int err;

	spin_lock_bh(&queues->lock);
	err = ib_post_recv(qp->hw, &wr, NULL);
	spin_unlock_bh(&queues->lock);
	return !err;
}
