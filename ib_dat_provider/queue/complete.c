// SPDX-License-Identifier: GPL-2.0-only
/*
 * From work completions to events, under the EVD's lock.
 *
 * A completion only marks its slot. Slots are then finished from the oldest on,
 * since siw completes a send before an earlier read. An error stops that: it is
 * recorded and breaks the connection, whose teardown flushes the rest in order.
 * Nothing of a failed completion is read but its wr_id and status.
 */
#include "queue/complete.h"

struct ibd_wc_batch __percpu *ibd_wc_batches;

int ibd_cqs_init(void)
{
	ibd_wc_batches = alloc_percpu(struct ibd_wc_batch);
	return ibd_wc_batches ? 0 : -ENOMEM;
}

void ibd_cqs_exit(void)
{
	free_percpu(ibd_wc_batches);
}

/* The LMRs are in place while the slot is unfinished. */
void ibd_slot_sync(struct ibd_slot *slot, bool for_cpu)
{
	u32 left = slot->length;
	int i;

	for (i = 0; i < slot->count && left; i++) {
		struct ibd_lmr *lmr = ibd_slot_lmrs(slot)[i];
		u32 length = min(slot->sge[i].length, left);

		if (lmr->needs_sync)
			ibd_map_sync(lmr->map, lmr->offset + slot->sge[i].addr - lmr->local,
				     length, for_cpu);
		left -= length;
	}
}

/* Gives the slot's memory back to the consumer. */
static noinline void ibd_slot_unload(struct ibd_slot *slot)
{
	bool filled = !slot->status && slot->operation >= DAT_DTO_RDMA_READ;

	if (slot->flags & IBD_SLOT_SYNC && filled)
		ibd_slot_sync(slot, true);
	if (slot->flags & IBD_SLOT_SG)
		ib_dma_unmap_sg(ibd_ia(&slot->queue->ep->obj)->device, slot->sgl, slot->count,
				ibd_slot_direction(slot));
	if (slot->flags & IBD_SLOT_BIND)
		ibd_rmr_end_bind(slot->bind.rmr, !slot->status);
}

/* Counts a completion, and returns whether it has an event. */
static __always_inline bool ibd_slot_announce(struct ibd_queue *queue, struct ibd_slot *slot)
{
	bool good = slot->status == DAT_DTO_SUCCESS;

	trace_dat_complete(queue->ep, slot, queue->done);
	WRITE_ONCE(queue->completions, queue->completions + 1);
	if (likely(good))
		queue->bytes += slot->length;
	else
		slot->length = 0;
	if ((slot->flags & IBD_SLOT_SILENT && good) || unlikely(queue->mute))
		return false;
	ibd_evd_add(queue->evd, &slot->node,
		    good && (slot->flags & IBD_SLOT_QUIET || queue->evd->solicited));
	return true;
}

/* Finishes the oldest unfinished slot. From here on SILENT means "no event". */
static __always_inline void ibd_queue_finish(struct ibd_queue *queue, struct ibd_slot *slot)
{
	u32 seq = queue->done;

	if (unlikely(slot->flags & (IBD_SLOT_SYNC | IBD_SLOT_SG | IBD_SLOT_BIND)))
		ibd_slot_unload(slot);
	if (ibd_slot_announce(queue, slot)) {
		slot->flags = 0;
	} else {
		slot->flags = IBD_SLOT_SILENT;
		if (queue->head == seq)
			ibd_queue_set_head(queue, seq + 1);
	}
	WRITE_ONCE(queue->done, seq + 1);
}

static __always_inline void __ibd_queue_advance(struct ibd_queue *queue)
{
	while (queue->done != queue->seen || unlikely(queue->voids)) {
		struct ibd_slot *slot = ibd_slot(queue, queue->done);

		if (unlikely(slot->flags & IBD_SLOT_VOID)) {
			queue->voids--;
			queue->seen += queue->done == queue->seen;
		} else if (unlikely(slot->status || queue->done == queue->seen)) {
			break;
		}
		ibd_queue_finish(queue, slot);
	}
}

void ibd_queue_advance(struct ibd_queue *queue)
{
	__ibd_queue_advance(queue);
}

static void ibd_buffer_finish(struct ibd_queue *queue, struct ibd_slot *buffer)
{
	if (!ibd_slot_announce(queue, buffer))
		ibd_srq_recycle(buffer);
}

static void ibd_slot_fail(struct ibd_slot *slot, u8 status)
{
	if (slot->status == IBD_PENDING || slot->status == DAT_DTO_SUCCESS)
		WRITE_ONCE(slot->status, status);
}

/* Fails all unfinished work, once the adapter has none of it. Under ep->lock. */
void ibd_queue_flush(struct ibd_queue *queue)
{
	struct ibd_ep *ep = queue->ep;
	struct ibd_slot *slot, *next;

	lockdep_assert_held(&ep->lock);

	ibd_evd_lock(queue->evd);
	while (queue->done != queue->tail) {
		slot = ibd_slot(queue, queue->done);
		ibd_slot_fail(slot, DAT_DTO_ERR_FLUSHED);
		ibd_queue_finish(queue, slot);
	}
	queue->seen = queue->tail;
	queue->sent = queue->tail;
	queue->voids = 0;

	if (queue == &ep->recv) {
		list_for_each_entry_safe(slot, next, &ep->parked, node.link) {
			list_del(&slot->node.link);
			ibd_slot_fail(slot, DAT_DTO_ERR_FLUSHED);
			ibd_buffer_finish(queue, slot);
		}
	}
	ibd_evd_unlock(queue->evd);
}

/* ESTABLISHED has been queued, so what came before it can follow. */
void ibd_lane_release(struct ibd_lane *lane)
{
	struct ibd_queue *queue = lane->queue;
	struct ibd_slot *buffer, *next;

	lockdep_assert_held(&lane->evd->lock);

	lane->held = false;
	ibd_queue_advance(queue);
	if (queue != &queue->ep->recv)
		return;
	list_for_each_entry_safe(buffer, next, &queue->ep->parked, node.link) {
		if (buffer->status)
			break;
		list_del(&buffer->node.link);
		ibd_buffer_finish(queue, buffer);
	}
}

static u8 ibd_status(enum ib_wc_status status, u8 operation)
{
	if (status == IB_WC_WR_FLUSH_ERR)
		return DAT_DTO_ERR_FLUSHED;
	if (operation == IBD_BIND)
		return DAT_RMR_OPERATION_FAILED;

	switch (status) {
	case IB_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IB_WC_LOC_QP_OP_ERR:
		return DAT_DTO_ERR_LOCAL_EP;
	case IB_WC_LOC_PROT_ERR:
	case IB_WC_LOC_ACCESS_ERR:
	case IB_WC_LOC_RDD_VIOL_ERR:
	case IB_WC_MW_BIND_ERR:
		return DAT_DTO_ERR_LOCAL_PROTECTION;
	case IB_WC_BAD_RESP_ERR:
		return DAT_DTO_ERR_BAD_RESPONSE;
	case IB_WC_REM_ACCESS_ERR:
		return DAT_DTO_ERR_REMOTE_ACCESS;
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
	case IB_WC_REM_INV_RD_REQ_ERR:
	case IB_WC_REM_ABORT_ERR:
		return DAT_DTO_ERR_REMOTE_RESPONDER;
	case IB_WC_RNR_RETRY_EXC_ERR:
	case IB_WC_RESP_TIMEOUT_ERR:
		return DAT_DTO_ERR_RECEIVER_NOT_READY;
	default:
		return DAT_DTO_ERR_TRANSPORT;
	}
}

/* iWARP also flushes when the peer closes in good order. @slot may be NULL. */
static noinline void ibd_lane_fail(struct ibd_lane *lane, struct ibd_slot *slot,
				   enum ib_wc_status status)
{
	struct ibd_conn *conn = lane->conn;
	bool flush;

	if (status == IB_WC_LOC_QP_OP_ERR && ibd_stream_peer_has_closed(conn))
		status = IB_WC_WR_FLUSH_ERR;
	flush = status == IB_WC_WR_FLUSH_ERR;

	/* The post has ruled out all else for which rxe fails a receive like this. */
	if (slot && slot->operation == DAT_DTO_RECEIVE &&
	    (status == IB_WC_LOC_QP_OP_ERR || status == IB_WC_REM_INV_REQ_ERR))
		status = IB_WC_LOC_LEN_ERR;
	if (slot)
		ibd_slot_fail(slot, ibd_status(status, slot->operation));
	if (!flush)
		ibd_ep_note_error(conn->ep, ib_wc_status_msg(status));
	lane->failed = true;
	lane->flushed |= flush;
	ibd_conn_fault(conn, flush && conn->ia->iwarp ? IBD_END_PEER : IBD_END_FAULT);
}

static noinline void ibd_receive_extras(struct ibd_lane *lane, struct ibd_slot *slot,
					const struct ib_wc *wc)
{
	if (wc->wc_flags & IB_WC_WITH_IMM) {
		slot->operation = DAT_DTO_RECEIVE_IMMEDIATE;
		slot->word = be32_to_cpu(wc->ex.imm_data);
		if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM)
			slot->flags &= ~IBD_SLOT_SYNC;
	} else if (ibd_rmr_invalidated(lane->conn->pz, wc->ex.invalidate_rkey)) {
		slot->operation = DAT_DTO_RECEIVE_WITH_INVALIDATE;
		slot->word = wc->ex.invalidate_rkey;
	} else {
		ibd_lane_fail(lane, slot, IB_WC_LOC_ACCESS_ERR);
	}
}

static __always_inline void ibd_receive_done(struct ibd_lane *lane, struct ibd_slot *slot,
					     const struct ib_wc *wc)
{
	slot->status = DAT_DTO_SUCCESS;
	slot->length = wc->byte_len;
	slot->word = 0;
	if (unlikely(wc->wc_flags & IBD_WC_EXTRAS))
		ibd_receive_extras(lane, slot, wc);
}

static noinline void ibd_lane_attend(struct ibd_lane *lane)
{
	struct ibd_conn *conn = lane->conn;

	if (lane->held && !lane->failed)
		ibd_conn_overtaken(conn);
	if (lane->watched)
		ibd_conn_kick(conn);
	lane->watched = false;
}

static noinline void ibd_complete_buffer(const struct ib_wc *wc)
{
	struct ibd_slot *buffer = (void *)(unsigned long)wc->wr_id;
	struct ibd_conn *conn = ibd_srq_consume(buffer, wc);
	struct ibd_lane *lane;
	struct ibd_ep *ep;

	if (WARN_ON_ONCE(!conn))
		return;
	lane = &conn->recv_lane;
	ep = conn->ep;
	buffer->queue = &ep->recv;
	if (wc->status == IB_WC_SUCCESS)
		ibd_receive_done(lane, buffer, wc);
	else
		ibd_lane_fail(lane, buffer, wc->status);
	if (buffer->flags & IBD_SLOT_SYNC)
		ibd_slot_unload(buffer);
	ibd_buffer_unpin(buffer);

	WRITE_ONCE(ep->buffers, ep->buffers + 1);
	ibd_ep_check_marks(ep, ep->buffers, conn);
	if (lane->held || lane->failed)
		list_add_tail(&buffer->node.link, &ep->parked);
	else
		ibd_buffer_finish(&ep->recv, buffer);
	if (lane->held || lane->watched)
		ibd_lane_attend(lane);
}

/* A ping may complete so late that 16 bits no longer tell when it was sent. */
static noinline u32 ibd_ping_done(struct ibd_sender *sender)
{
	u32 seq = sender->ping_seq;

	if (ibd_before(sender->completed, sender->ping_count))
		WRITE_ONCE(sender->completed, sender->ping_count);
	/* Pairs with ibd_emit_probes(). */
	smp_store_release(&sender->pinging, false);
	return seq;
}

/* See ibd_chain_read(). */
static bool ibd_slot_is_chained(const struct ibd_slot *slot)
{
	return slot->status == IBD_PENDING && !(slot->send_flags & IB_SEND_SIGNALED);
}

/* Read number @seq has succeeded, and with it those that were chained to it. */
static void ibd_complete_chain(struct ibd_queue *queue, u32 seq)
{
	while (seq-- != queue->done && ibd_slot_is_chained(ibd_slot(queue, seq)))
		WRITE_ONCE(ibd_slot(queue, seq)->status, DAT_DTO_SUCCESS);
}

static __always_inline void ibd_complete_ticket(struct ibd_lane *lane, const struct ib_wc *wc)
{
	struct ibd_sender *sender = &lane->conn->sender;
	struct ibd_queue *queue = lane->queue;
	u32 kind = wc->wr_id & IBD_WR_KIND;
	u32 seq = queue->done + (s16)((wc->wr_id >> IBD_WR_SEQ_SHIFT) - queue->done);
	struct ibd_slot *slot = ibd_slot(queue, seq);

	if (unlikely(kind == IBD_WR_PING))
		seq = ibd_ping_done(sender);
	else if (kind != IBD_WR_RECV)
		ibd_sender_credit(sender, wc->wr_id >> IBD_WR_COUNT_SHIFT);

	if (unlikely(kind >= IBD_WR_MARK || ibd_before(seq, queue->done))) {
		if (wc->status != IB_WC_SUCCESS)
			ibd_lane_fail(lane, NULL, wc->status);
	} else if (unlikely(wc->status != IB_WC_SUCCESS)) {
		ibd_lane_fail(lane, slot, wc->status);
	} else if (kind == IBD_WR_RECV) {
		ibd_receive_done(lane, slot, wc);
		seq++;
	} else {
		if (unlikely(wc->wr_id & IBD_WR_SINK))
			WRITE_ONCE(sender->sinks_back, sender->sinks_back + 1);
		if (likely(kind == IBD_WR_SEND)) {
			if (likely(slot->status == IBD_PENDING))
				WRITE_ONCE(slot->status, DAT_DTO_SUCCESS);
			ibd_complete_chain(queue, seq++);
		}
	}

	if (likely(ibd_before(queue->seen, seq)))
		queue->seen = seq;
	if (likely(!lane->held))
		__ibd_queue_advance(queue);
	if (unlikely(lane->held || lane->watched))
		ibd_lane_attend(lane);
}

static noinline void ibd_complete(struct ibd_evd *evd, const struct ib_wc *wc)
{
	struct ibd_lane *lane;

	if (unlikely(!(wc->wr_id & IBD_WR_TICKET)))
		return ibd_complete_buffer(wc);
	lane = evd->lanes[(u32)wc->wr_id >> IBD_WR_LANE_SHIFT];
	if (likely(lane && lane->queue))
		ibd_complete_ticket(lane, wc);
}

/*
 * Finishes the @count oldest slots, if all are silent successes with nothing to
 * unload. The next has succeeded, so a chain that reaches it has too.
 */
bool ibd_queue_try_retire(struct ibd_queue *queue, u16 count)
{
	u32 seq = queue->done, end = seq + count;
	u64 bytes = 0;

	if (count > queue->depth || queue->head != seq)
		return false;
	for (; seq != end; seq++) {
		struct ibd_slot *slot = ibd_slot(queue, seq);

		if (slot->flags != IBD_SLOT_SILENT ||
		    (slot->status != DAT_DTO_SUCCESS && !ibd_slot_is_chained(slot)))
			return false;
		bytes += slot->length;
	}
	WRITE_ONCE(queue->completions, queue->completions + count);
	queue->bytes += bytes;
	queue->seen = end;
	ibd_queue_set_head(queue, end);
	WRITE_ONCE(queue->done, end);
	return true;
}

/* The events that it hands out are older than all that it queues. */
int ibd_complete_batch(struct ibd_evd *evd, const struct ib_wc *wc, int count,
		       struct dat_event *events, int room)
{
	int taken = 0;

	do {
		struct ibd_slot *slot = ibd_try_complete(evd, wc);

		if (unlikely(!slot)) {
			ibd_complete(evd, wc);
			if (!list_empty(&evd->events))
				room = 0;
		} else if (taken < room) {
			ibd_slot_hand_out(evd, slot, &events[taken++]);
		} else {
			ibd_evd_add(evd, &slot->node, false);
		}
	} while (wc++, --count);
	return taken;
}

static noinline void ibd_bind_describe(struct ibd_slot *slot, struct dat_event *event)
{
	event->event_number = DAT_RMR_BIND_COMPLETION_EVENT;
	event->event_data.rmr_completion_event_data = (struct dat_rmr_bind_completion_event_data){
		.rmr_handle = slot->bind.handle,
		.user_cookie = slot->cookie,
		.status = slot->status,
	};
}

/* Hands out the oldest event, and frees its slot. There must be one. */
void ibd_evd_take(struct ibd_evd *evd, struct dat_event *event)
{
	struct ibd_node *node = list_first_entry(&evd->events, struct ibd_node, link);
	struct ibd_slot *slot = container_of(node, struct ibd_slot, node);
	struct ibd_queue *queue;
	u32 head;

	if (unlikely(node->kind > IBD_NODE_BUFFER))
		return ibd_notice_take(evd, container_of(node, struct ibd_notice, node), event);

	event->evd_handle = evd->obj.dat.handle;
	if (likely(slot->operation != IBD_BIND))
		ibd_dto_describe(slot, event);
	else
		ibd_bind_describe(slot, event);
	ibd_evd_unlink(evd, node);
	if (unlikely(node->kind == IBD_NODE_BUFFER))
		return ibd_srq_recycle(slot);

	queue = slot->queue;
	head = queue->head + 1;
	while (head != queue->done && ibd_slot(queue, head)->flags & IBD_SLOT_SILENT)
		head++;
	ibd_queue_set_head(queue, head);
}
