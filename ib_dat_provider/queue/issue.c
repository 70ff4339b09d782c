// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turning slots into work requests, under ep->lock.
 *
 * Most slots become one, at once. A long scatterlist, or a read that the adapter
 * cannot do in one piece, may need more than the send queue holds. So a cursor
 * remembers the place, and the conn's work goes on after the next completion.
 *
 * On iWARP the response to a read is a remote write, so its sink must allow
 * those. Unless the consumer's LMR does, each piece gets an MR of the conn for
 * just that long.
 */
#include "queue/issue.h"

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
	union ibd_wr *next_wr;
	struct ib_sge *next_sge;
	union ibd_wr wrs[IBD_BATCH_WRS];
	struct ib_sge sges[IBD_BATCH_SGES];
	struct scatterlist sg[IBD_SINK_PAGES];
};

/* Used under an EP's lock, which keeps softirqs off. */
static struct ibd_batch __percpu *ibd_batches;

int ibd_batches_init(void)
{
	int cpu;

	ibd_batches = alloc_percpu(struct ibd_batch);
	if (!ibd_batches)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		sg_init_table(per_cpu_ptr(ibd_batches, cpu)->sg, IBD_SINK_PAGES);
	return 0;
}

void ibd_batches_exit(void)
{
	free_percpu(ibd_batches);
}

static __always_inline struct ibd_batch *ibd_batch_begin(void)
{
	struct ibd_batch *batch = this_cpu_ptr(ibd_batches);

	batch->next_wr = batch->wrs;
	batch->next_sge = batch->sges;
	return batch;
}

/* siw says -ENOTCONN once the peer has closed. */
static void ibd_post_failed(struct ibd_conn *conn, int err)
{
	ibd_dbg("EP %#lx: cannot post: error %d", ibd_id(&conn->ep->obj), err);
	if (err != -ENOTCONN)
		ibd_ep_note_error(conn->ep, "the adapter refused a work request");
	ibd_conn_fault(conn, err == -ENOTCONN ? IBD_END_PEER : IBD_END_FAULT);
}

/* siw refuses receives while it connects, so those are tried again afterwards. */
void ibd_recv_failed(struct ibd_ep *ep, u64 ticket, int err)
{
	ep->recv.sent += (u16)((ticket >> IBD_WR_SEQ_SHIFT) - ep->recv.sent);
	if (ep->conn->phase == IBD_ESTABLISHED)
		ibd_post_failed(ep->conn, err);
}

void ibd_recv_run(struct ibd_ep *ep)
{
	union ibd_wr *wrs = this_cpu_ptr(ibd_batches)->wrs;
	struct ibd_queue *queue = &ep->recv;
	const struct ib_recv_wr *bad;
	int err;

	/* Voided receives finish without being sent. */
	if (unlikely(ibd_before(queue->sent, READ_ONCE(queue->done))))
		queue->sent = READ_ONCE(queue->done);

	while (queue->sent != queue->tail && likely(queue->qp)) {
		union ibd_wr *wr = wrs;
		u32 seq = queue->sent;

		do {
			struct ibd_slot *slot = ibd_slot(queue, seq);

			if (unlikely(slot->status != IBD_PENDING))
				continue;
			if (slot->flags & IBD_SLOT_SYNC)
				ibd_slot_sync(slot, false);
			ibd_recv_wr_fill(&wr->recv, ep->conn, slot, seq);
			wr->recv.next = &wr[1].recv;
			wr++;
		} while (++seq != queue->tail && wr < wrs + IBD_BATCH_WRS);

		if (likely(wr != wrs)) {
			wr[-1].recv.next = NULL;
			bad = &wrs->recv;
			err = ib_post_recv(queue->qp, &wrs->recv, &bad);
			if (unlikely(err))
				return ibd_recv_failed(ep, bad->wr_id, err);
		}
		queue->sent = seq;
	}
}

static __always_inline union ibd_wr *ibd_batch_add(struct ibd_batch *batch)
{
	union ibd_wr *wr = batch->next_wr++;

	wr->send.next = &wr[1].send;
	return wr;
}

/* Starts a work request with no segments. */
static __always_inline union ibd_wr *ibd_emit(struct ibd_conn *conn, struct ibd_batch *batch,
					      u32 kind, u8 opcode, u8 flags)
{
	union ibd_wr *wr = ibd_batch_add(batch);

	ibd_send_wr_start(&wr->send, conn, conn->ep->send.sent, kind, opcode, flags);
	wr->send.num_sge = 0;
	return wr;
}

/* An empty transfer needs no key. siw wants one segment for a read all the same. */
static void ibd_emit_empty(struct ibd_conn *conn, struct ibd_batch *batch, u32 kind,
			   u8 opcode, u8 flags)
{
	union ibd_wr *wr = ibd_emit(conn, batch, kind, opcode, flags);

	wr->rdma.remote_addr = 0;
	wr->rdma.rkey = 0;
	wr->send.sg_list = batch->next_sge;
	if (opcode == IB_WR_RDMA_READ && conn->ia->iwarp) {
		*batch->next_sge++ = (struct ib_sge){ .lkey = conn->pz->dma_lkey };
		wr->send.num_sge = 1;
	}
}

static void ibd_emit_register(struct ibd_conn *conn, struct ibd_batch *batch, u32 kind,
			      u8 flags, struct ib_mr *mr, int access)
{
	union ibd_wr *wr = ibd_emit(conn, batch, kind, IB_WR_REG_MR, flags);

	wr->reg.mr = mr;
	wr->reg.key = mr->rkey;
	wr->reg.access = access;
}

static void ibd_emit_invalidate(struct ibd_conn *conn, struct ibd_batch *batch, u32 kind,
				u8 flags, u32 key)
{
	ibd_emit(conn, batch, kind, IB_WR_LOCAL_INV, flags)->send.ex.invalidate_rkey = key;
}

static __always_inline void ibd_emit_simple(struct ibd_conn *conn, struct ibd_batch *batch,
					    struct ibd_slot *slot, u32 seq)
{
	union ibd_wr *wr = ibd_batch_add(batch);

	ibd_send_wr_fill(&wr->rdma, conn, slot, seq);
	if (unlikely(slot->flags & IBD_SLOT_ATOMIC)) {
		wr->atomic.remote_addr = slot->remote_addr;
		wr->atomic.rkey = slot->rkey;
		wr->atomic.compare_add = slot->operands[0];
		wr->atomic.swap = slot->operands[1];
	}
}

static void ibd_emit_bind(struct ibd_conn *conn, struct ibd_batch *batch,
			  struct ibd_slot *slot)
{
	struct ibd_window *opening = slot->bind.opening;
	u8 flags = slot->send_flags;

	if (slot->opcode == IB_WR_LOCAL_INV)
		ibd_emit_invalidate(conn, batch, opening ? IBD_WR_PART : IBD_WR_SEND,
				    opening ? flags & IB_SEND_FENCE : flags, slot->word);
	else if (!opening)	/* Nothing to do, but its event must take its turn. */
		ibd_emit_empty(conn, batch, IBD_WR_SEND, IB_WR_RDMA_WRITE, flags);
	if (opening)
		ibd_emit_register(conn, batch, IBD_WR_SEND, flags, opening->mr, opening->access);
}

/* The rest of the segment under the cursor. */
static struct ib_sge ibd_cursor_peek(struct ibd_conn *conn, struct ibd_slot *slot)
{
	struct ibd_cursor *cursor = &conn->sender.cursor;
	struct ib_sge sge;

	if (slot->flags & IBD_SLOT_SG)
		sge = (struct ib_sge){
			.addr = sg_dma_address(cursor->sg),
			.length = sg_dma_len(cursor->sg),
			.lkey = conn->pz->dma_lkey,
		};
	else
		sge = slot->sge[cursor->index];
	sge.addr += cursor->offset;
	sge.length = min(sge.length - cursor->offset, slot->length - cursor->total);
	return sge;
}

static void ibd_cursor_skip(struct ibd_cursor *cursor, struct ibd_slot *slot, u32 length)
{
	bool list = slot->flags & IBD_SLOT_SG;

	cursor->total += length;
	cursor->offset += length;
	if (cursor->offset < (list ? sg_dma_len(cursor->sg) : slot->sge[cursor->index].length))
		return;
	cursor->offset = 0;
	cursor->index++;
	if (list)
		cursor->sg = sg_next(cursor->sg);
}

static u32 ibd_cursor_kind(struct ibd_conn *conn, struct ibd_slot *slot)
{
	return conn->sender.cursor.total == slot->length ? IBD_WR_SEND : IBD_WR_PART;
}

/* siw takes no fence on a read, so there ibd_step_is_blocked() is the fence. */
static u8 ibd_part_flags(struct ibd_conn *conn, struct ibd_slot *slot, u32 start)
{
	bool iwarp = conn->ia->iwarp;
	u8 flags = slot->send_flags;

	if (start || (iwarp && slot->operation == DAT_DTO_RDMA_READ))
		flags &= ~IB_SEND_FENCE;
	if (ibd_cursor_kind(conn, slot) == IBD_WR_PART)
		flags = (flags & IB_SEND_FENCE) | (iwarp ? IB_SEND_SIGNALED : 0);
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

static void ibd_emit_part(struct ibd_conn *conn, struct ibd_batch *batch,
			  struct ibd_slot *slot, int max_sge)
{
	struct ibd_cursor *cursor = &conn->sender.cursor;
	u32 start = cursor->total;
	union ibd_wr *wr;
	int count;

	for (count = 0; count < max_sge && cursor->total < slot->length; count++) {
		*batch->next_sge = ibd_cursor_peek(conn, slot);
		ibd_cursor_skip(cursor, slot, batch->next_sge++->length);
	}
	wr = ibd_emit(conn, batch, ibd_cursor_kind(conn, slot), slot->opcode,
		      ibd_part_flags(conn, slot, start));
	ibd_aim_part(wr, batch, slot, start, count);
}

/* Describes as much as one sink holds in batch->sg. Returns the entries. */
static int ibd_sink_take_segment(struct ibd_conn *conn, struct ibd_batch *batch,
				 struct ibd_slot *slot, u32 pages)
{
	struct ibd_cursor *cursor = &conn->sender.cursor;
	struct ibd_lmr *lmr = ibd_slot_lmrs(slot)[cursor->index];
	struct ib_sge sge = ibd_cursor_peek(conn, slot);
	u32 length = min_t(u32, sge.length, pages * PAGE_SIZE - offset_in_page(sge.addr));

	ibd_cursor_skip(cursor, slot, length);
	return ibd_map_slice(lmr->map, lmr->offset + sge.addr - lmr->local, length, batch->sg);
}

static int ibd_sink_take_list(struct ibd_conn *conn, struct ibd_batch *batch,
			      struct ibd_slot *slot, u32 pages)
{
	struct ibd_cursor *cursor = &conn->sender.cursor;
	struct ib_sge sge;
	int count = 0;

	do {
		sge = ibd_cursor_peek(conn, slot);
		if (count && offset_in_page(sge.addr))
			break;
		sge.length = min_t(u32, sge.length, pages * PAGE_SIZE - offset_in_page(sge.addr));
		sg_dma_address(&batch->sg[count]) = sge.addr;
		sg_dma_len(&batch->sg[count++]) = sge.length;
		pages -= ibd_pages_spanned(sge.addr, sge.length);
		ibd_cursor_skip(cursor, slot, sge.length);
	} while (pages && cursor->total < slot->length && !offset_in_page(sge.addr + sge.length));
	return count;
}

static int ibd_emit_sink_read(struct ibd_conn *conn, struct ibd_batch *batch,
			      struct ibd_slot *slot)
{
	u32 pages = ibd_sink_pages(conn->ia);
	struct ibd_sender *sender = &conn->sender;
	struct ib_mr *mr = sender->sinks[sender->next_sink];
	u32 kind, start = sender->cursor.total;
	union ibd_wr *wr;
	int nents, err;
	u8 flags;

	nents = slot->flags & IBD_SLOT_SG ? ibd_sink_take_list(conn, batch, slot, pages) :
					    ibd_sink_take_segment(conn, batch, slot, pages);
	/* The sink's address goes on the wire, so it must not be the kernel's. */
	err = ibd_mr_map(mr, batch->sg, nents, sender->cursor.total - start,
			 offset_in_page(sg_dma_address(batch->sg)));
	if (err)
		return err;
	sender->next_sink = (sender->next_sink + 1) % sender->num_sinks;
	sender->sinks_taken++;
	*batch->next_sge++ = (struct ib_sge){ mr->iova, mr->length, mr->lkey };

	kind = ibd_cursor_kind(conn, slot) | IBD_WR_SINK;
	flags = ibd_part_flags(conn, slot, start) & IB_SEND_FENCE;
	ibd_emit_register(conn, batch, IBD_WR_PART, 0, mr,
			  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	if (conn->ia->iwarp) {
		wr = ibd_emit(conn, batch, kind, IB_WR_RDMA_READ_WITH_INV, IB_SEND_SIGNALED);
		wr->send.ex.invalidate_rkey = mr->lkey;
	} else {
		wr = ibd_emit(conn, batch, IBD_WR_PART, IB_WR_RDMA_READ, flags);
		ibd_emit_invalidate(conn, batch, kind, IB_SEND_FENCE | IB_SEND_SIGNALED, mr->rkey);
	}
	ibd_aim_part(wr, batch, slot, start, 1);
	return 0;
}

static bool ibd_needs_sink(struct ibd_conn *conn, struct ibd_slot *slot)
{
	if (slot->flags & IBD_SLOT_SG)
		return true;
	return slot->length && !(ibd_slot_lmrs(slot)[conn->sender.cursor.index]->privileges &
				 DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
}

static int ibd_emit_read(struct ibd_conn *conn, struct ibd_batch *batch, struct ibd_slot *slot)
{
	struct ibd_ia *ia = conn->ia;

	if (ia->sinks && ibd_needs_sink(conn, slot))
		return ibd_emit_sink_read(conn, batch, slot);

	if (!slot->length)
		ibd_emit_empty(conn, batch, IBD_WR_SEND, IB_WR_RDMA_READ,
			       ibd_part_flags(conn, slot, 0));
	else
		ibd_emit_part(conn, batch, slot, ia->sinks ? 1 :
			      min_t(int, ia->limits.read_sge, slot->max_sge));
	return 0;
}

/* One step of a slot that is not simple. */
static noinline void ibd_step(struct ibd_ep *ep, struct ibd_batch *batch,
			      struct ibd_slot *slot)
{
	struct ibd_conn *conn = ep->conn;
	struct ibd_cursor *cursor = &conn->sender.cursor;
	int err = 0;

	if (slot->operation == IBD_BIND) {
		ibd_emit_bind(conn, batch, slot);
		ep->send.sent++;
		return;
	}
	if (!cursor->total) {
		cursor->sg = slot->sgl;
		if (slot->flags & IBD_SLOT_SYNC)
			ibd_slot_sync(slot, false);
	}

	if (slot->operation == DAT_DTO_RDMA_READ)
		err = ibd_emit_read(conn, batch, slot);
	else
		ibd_emit_part(conn, batch, slot, slot->max_sge);

	if (err) {
		ep->send.qp = NULL;
		ibd_post_failed(conn, err);
	} else if (cursor->total == slot->length) {
		*cursor = (struct ibd_cursor){};
		ep->send.sent++;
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

/* @slot is NULL for the probes. */
static bool ibd_step_is_blocked(struct ibd_ep *ep, struct ibd_slot *slot)
{
	struct ibd_conn *conn = ep->conn;
	struct ibd_sender *sender = &conn->sender;

	if (ibd_sender_is_full(sender))
		return true;
	if (!slot)
		return false;
	/* A sync for the adapter would undo a read that is yet to be synced for the CPU. */
	if (ibd_sync_is_fenced(slot) && ibd_read_is_unfinished(&ep->send))
		return true;
	if (!(slot->flags & IBD_SLOT_SPLIT) || slot->operation != DAT_DTO_RDMA_READ ||
	    !conn->ia->sinks)
		return false;
	if (slot->send_flags & IB_SEND_FENCE && ibd_read_is_unfinished(&ep->send))
		return true;
	if (!ibd_needs_sink(conn, slot) ||
	    sender->sinks_taken - READ_ONCE(sender->sinks_back) < sender->num_sinks)
		return false;
	ibd_sinks_ask_for_more(conn);
	return true;
}

/* Looks again under the poller's lock, so that the completion is not missed. */
static noinline bool ibd_step_must_wait(struct ibd_ep *ep, struct ibd_slot *slot)
{
	struct ibd_evd *evd = ep->send.evd;
	bool blocked;

	/* Only the lock orders a fenced slot's sync after the poller's. */
	if (!(slot && ibd_sync_is_fenced(slot)) && !ibd_step_is_blocked(ep, slot))
		return false;
	ibd_evd_lock(evd);
	blocked = ibd_step_is_blocked(ep, slot);
	if (blocked) {
		ep->conn->send_lane.watched = true;
		ibd_poller_take_over(evd);
	}
	ibd_evd_unlock(evd);
	return blocked;
}

static noinline void ibd_emit_probes(struct ibd_ep *ep, struct ibd_batch *batch)
{
	struct ibd_conn *conn = ep->conn;
	struct ibd_sender *sender = &conn->sender;

	if (ibd_step_must_wait(ep, NULL))
		return;
	if (sender->probes & IBD_PROBE_MARK)
		ibd_emit_empty(conn, batch, IBD_WR_MARK, IB_WR_RDMA_WRITE, IB_SEND_SIGNALED);
	sender->probes &= ~IBD_PROBE_MARK;

	/* The poller is done with the last ping's numbers once it clears this. */
	if (!sender->probes || smp_load_acquire(&sender->pinging))
		return;
	/* A read is a ping too, and rxe cannot repeat it once an empty request follows. */
	if (!conn->ia->iwarp && ibd_read_is_unfinished(&ep->send))
		return;
	ibd_emit_empty(conn, batch, IBD_WR_PING,
		       conn->ping_reads ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE, IB_SEND_SIGNALED);
	sender->ping_seq = ep->send.sent;
	sender->ping_count = sender->posted;
	WRITE_ONCE(sender->pinging, true);
	sender->probes = 0;
}

/* Returns true if there is more to do than the batch holds. */
static __always_inline bool ibd_batch_fill(struct ibd_ep *ep, struct ibd_batch *batch)
{
	struct ibd_queue *queue = &ep->send;
	struct ibd_conn *conn = ep->conn;

	while (queue->sent != queue->tail) {
		struct ibd_slot *slot = ibd_slot(queue, queue->sent);

		if (likely(!(slot->flags & IBD_SLOT_SPLIT) && !ibd_sender_is_full(&conn->sender))) {
			if (unlikely(slot->flags & IBD_SLOT_SYNC)) {
				if (slot->send_flags & IB_SEND_FENCE &&
				    ibd_step_must_wait(ep, slot))
					return false;
				ibd_slot_sync(slot, false);
			}
			ibd_emit_simple(conn, batch, slot, queue->sent++);
		} else if (!queue->qp || ibd_step_must_wait(ep, slot)) {
			return false;
		} else if (slot->flags & IBD_SLOT_SPLIT) {
			ibd_step(ep, batch, slot);
			if (batch->next_sge >= batch->sges + IBD_BATCH_SGES - IBD_MAX_IOV)
				return true;
		}
		if (unlikely(batch->next_wr > batch->wrs + IBD_BATCH_WRS - IBD_STEP_WRS))
			return true;
	}
	if (unlikely(conn->sender.probes))
		ibd_emit_probes(ep, batch);
	return false;
}

/* Steps back to what the adapter refused, so that no mark vouches for it. */
void ibd_send_failed(struct ibd_ep *ep, u64 ticket, int err)
{
	ep->send.sent -= (u16)(ep->send.sent - (ticket >> IBD_WR_SEQ_SHIFT));
	ep->send.qp = NULL;
	ibd_post_failed(ep->conn, err);
}

static __always_inline void ibd_batch_post(struct ibd_ep *ep, struct ibd_batch *batch)
{
	const struct ib_send_wr *bad = &batch->wrs->send;
	int err;

	if (unlikely(batch->next_wr == batch->wrs))
		return;
	batch->next_wr[-1].send.next = NULL;
	err = ib_post_send(ep->conn->qp, &batch->wrs->send, &bad);
	if (unlikely(err))
		ibd_send_failed(ep, bad->wr_id, err);
}

/* Gives the adapter all that it can take now. */
void ibd_send_run(struct ibd_ep *ep)
{
	bool more = true;

	lockdep_assert_held(&ep->lock);

	while (more && likely(ep->send.qp)) {
		struct ibd_batch *batch = ibd_batch_begin();

		more = ibd_batch_fill(ep, batch);
		ibd_batch_post(ep, batch);
	}
}

void ibd_send_probe(struct ibd_ep *ep, u8 probe)
{
	ep->conn->sender.probes |= probe;
	ibd_send_run(ep);
}

/* Makes sure that a completion follows all that has been posted. */
void ibd_send_mark(struct ibd_ep *ep)
{
	if (!ep->conn)
		return;
	ibd_send_probe(ep, ep->send.unsignalled ? IBD_PROBE_MARK : 0);
	ep->send.unsignalled = 0;
}

/*
 * On a QP in error. The first flush tells which unsignalled work had succeeded,
 * and this makes sure that there is one, even with no such work if @always.
 * Returns whether to wait for it.
 */
bool ibd_send_last_mark(struct ibd_conn *conn, bool always)
{
	struct ibd_ep *ep = conn->ep;
	struct ibd_batch *batch;
	bool posted = false;

	spin_lock_bh(&ep->lock);
	if (always || READ_ONCE(ep->send.done) != ep->send.sent) {
		batch = ibd_batch_begin();
		ibd_emit_empty(conn, batch, IBD_WR_MARK, IB_WR_RDMA_WRITE, IB_SEND_SIGNALED);
		batch->wrs->send.next = NULL;
		posted = !ib_post_send(conn->qp, &batch->wrs->send, NULL);
	}
	spin_unlock_bh(&ep->lock);
	return posted;
}

/* The same for the receive queue. The ticket is of a finished receive, so it fails none. */
void ibd_recv_last_mark(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;
	struct ib_recv_wr wr = {
		.wr_id = ibd_ticket(&conn->recv_lane, IBD_WR_RECV, READ_ONCE(ep->recv.done) - 1),
	};

	spin_lock_bh(&ep->lock);
	ib_post_recv(conn->qp, &wr, NULL);
	spin_unlock_bh(&ep->lock);
}
