// SPDX-License-Identifier: GPL-2.0-only
/*
 * From work completions to events. All of this runs under the EVD's lock.
 *
 * A completion only notes its status in its slot. Slots are then finished from the oldest
 * on, since siw completes a send before an earlier read, and DAT promises order. An error
 * stops that: it is recorded and the QP's owner is told, whose teardown flushes the rest.
 * Drivers fill in little of a failed completion, so only its wr_id and status are read.
 */
#include "queue/complete.h"
#include "queue/srq.h"
#include "queue/ud.h"

struct ibd_wc_batch __percpu *ibd_wc_batches;

int ibd_wc_batches_init(void)
{
	int cpu;

	ibd_wc_batches = alloc_percpu(struct ibd_wc_batch);
	if (!ibd_wc_batches)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		local_lock_init(&per_cpu_ptr(ibd_wc_batches, cpu)->lock);
	return 0;
}

void ibd_wc_batches_exit(void)
{
	free_percpu(ibd_wc_batches);
}

/* The EP has @held receive buffers. @qp is its QP, or NULL. */
void ibd_queues_check_watermarks(struct ibd_queues *queues, u32 held, struct ibd_qp *qp)
{
	lockdep_assert_held(&queues->recv.evd->lock);

	if (held > queues->soft_watermark) {
		WRITE_ONCE(queues->soft_watermark, DAT_WATERMARK_INFINITE);
		ibd_async_source_raise(&queues->soft_watermark_event);
	}
	if (held > queues->hard_watermark && qp) {
		ibd_queues_note_error(queues, DAT_END_LOCAL_FAULT, "hard watermark passed");
		ibd_qp_notify(qp, IBD_QP_FAILED);
	}
}

/* Gives the slot's memory back to the consumer. */
static noinline void ibd_slot_unload(struct ibd_slot *slot)
{
	bool filled = !slot->status && slot->operation >= DAT_DTO_RDMA_READ;

	if (slot->flags & IBD_SLOT_SYNC && filled)
		ibd_slot_sync(slot, true);
	if (slot->flags & IBD_SLOT_SG)
		ib_dma_unmap_sg(slot->queue->queues->ia->device, slot->sgl, slot->count,
				ibd_slot_direction(slot));
	if (slot->flags & IBD_SLOT_BIND)
		ibd_rmr_end_bind(slot->bind.rmr, !slot->status);
}

/* Counts a completion, and returns whether it has an event. */
static __always_inline bool ibd_slot_announce(struct ibd_queue *queue, struct ibd_slot *slot)
{
	bool good = slot->status == DAT_DTO_SUCCESS;

	trace_dat_complete(ibd_queue_id(queue), slot, queue->done);
	WRITE_ONCE(queue->completions, queue->completions + 1);
	if (likely(good))
		queue->bytes += slot->length;
	else
		slot->length = 0;
	if ((slot->flags & IBD_SLOT_SUPPRESSED && good) || unlikely(queue->no_events))
		return false;
	ibd_evd_add(queue->evd, &slot->node,
		    good && (slot->flags & IBD_SLOT_NO_UPCALL || queue->evd->solicited));
	return true;
}

/* Finishes the oldest unfinished slot. From here on SUPPRESSED means "no event". */
static __always_inline void ibd_queue_finish(struct ibd_queue *queue, struct ibd_slot *slot)
{
	u32 seq = queue->done;

	if (unlikely(slot->flags & (IBD_SLOT_SYNC | IBD_SLOT_SG | IBD_SLOT_BIND)))
		ibd_slot_unload(slot);
	if (ibd_slot_announce(queue, slot)) {
		slot->flags = 0;
	} else {
		slot->flags = IBD_SLOT_SUPPRESSED;
		if (queue->head == seq)
			ibd_queue_set_head(queue, seq + 1);
	}
	WRITE_ONCE(queue->done, seq + 1);
}

static __always_inline void __ibd_queue_advance(struct ibd_queue *queue)
{
	while (queue->done != queue->seen || unlikely(queue->lone_failures)) {
		struct ibd_slot *slot = ibd_slot(queue, queue->done);

		if (unlikely(slot->flags & IBD_SLOT_LONE_FAILURE)) {
			queue->lone_failures--;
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
		ibd_srq_take_back(buffer);
}

static void ibd_slot_fail(struct ibd_slot *slot, u8 status)
{
	if (slot->status == IBD_PENDING || slot->status == DAT_DTO_SUCCESS)
		WRITE_ONCE(slot->status, status);
}

/* Fails all unfinished work. The adapter has none of it any more. */
void ibd_queue_flush(struct ibd_queue *queue)
{
	struct ibd_queues *queues = queue->queues;
	struct ibd_slot *slot, *next;

	lockdep_assert_held(&queues->lock);

	ibd_evd_lock(queue->evd);
	while (queue->done != queue->tail) {
		slot = ibd_slot(queue, queue->done);
		ibd_slot_fail(slot, DAT_DTO_ERR_FLUSHED);
		ibd_queue_finish(queue, slot);
	}
	queue->seen = queue->tail;
	queue->sent = queue->tail;
	queue->lone_failures = 0;

	if (queue == &queues->recv) {
		list_for_each_entry_safe(slot, next, &queues->parked, node.link) {
			list_del(&slot->node.link);
			ibd_slot_fail(slot, DAT_DTO_ERR_FLUSHED);
			ibd_buffer_finish(queue, slot);
		}
	}
	ibd_evd_unlock(queue->evd);
}

/* ESTABLISHED has been queued, so what came before it can follow. */
void ibd_cq_user_release(struct ibd_cq_user *user)
{
	struct ibd_queue *queue = user->queue;
	struct ibd_slot *buffer, *next;

	lockdep_assert_held(&user->evd->lock);

	user->held = false;
	ibd_queue_advance(queue);
	if (queue != &queue->queues->recv)
		return;
	list_for_each_entry_safe(buffer, next, &queue->queues->parked, node.link) {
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

/* Why a connection ends whose first failed completion has this status. */
static enum dat_end_reason ibd_end_reason(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_LOC_ACCESS_ERR:
		return DAT_END_BAD_KEY;
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RESP_TIMEOUT_ERR:
		return DAT_END_RETRIES;
	case IB_WC_RNR_RETRY_EXC_ERR:
		return DAT_END_NO_RECEIVE;
	case IB_WC_BAD_RESP_ERR:
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
	case IB_WC_REM_INV_RD_REQ_ERR:
	case IB_WC_REM_ABORT_ERR:
		return DAT_END_PEER_FAULT;
	default:
		return DAT_END_LOCAL_FAULT;
	}
}

/* Corrects the statuses that some drivers get wrong. @slot may be NULL. */
static enum ib_wc_status ibd_true_status(struct ibd_qp *qp, struct ibd_slot *slot,
					 enum ib_wc_status status)
{
	if (ibd_has_quirk(qp, CLOSE_FAILS_SEND) && status == IB_WC_LOC_QP_OP_ERR &&
	    ibd_tcp_peek_peer_has_closed(&qp->peek))
		return IB_WC_WR_FLUSH_ERR;
	/* The post has ruled out every other cause of these two. */
	if (ibd_has_quirk(qp, WRONG_RECV_STATUS) && slot && slot->operation == DAT_DTO_RECEIVE &&
	    (status == IB_WC_LOC_QP_OP_ERR || status == IB_WC_REM_INV_REQ_ERR))
		return IB_WC_LOC_LEN_ERR;
	return status;
}

/* A work request has failed. @slot is NULL if it was internal, or its slot has finished. */
static noinline void ibd_cq_user_fail(struct ibd_cq_user *user, struct ibd_slot *slot,
				      enum ib_wc_status status)
{
	struct ibd_qp *qp = user->qp;
	bool flush;

	status = ibd_true_status(qp, slot, status);
	flush = status == IB_WC_WR_FLUSH_ERR;
	if (slot)
		ibd_slot_fail(slot, ibd_status(status, slot->operation));
	if (!flush)
		ibd_queues_note_error(qp->queues, ibd_end_reason(status), ib_wc_status_msg(status));

	/* iWARP also flushes when the peer closes in good order. Saying so once is enough. */
	if (!user->failed || !flush)
		ibd_qp_notify(qp, flush && qp->queues->ia->iwarp ? IBD_QP_PEER_CLOSED :
								   IBD_QP_FAILED);
	user->failed = true;
}

static noinline void ibd_receive_extras(struct ibd_cq_user *user, struct ibd_slot *slot,
					const struct ib_wc *wc)
{
	if (wc->wc_flags & IB_WC_WITH_IMM) {
		slot->operation = DAT_DTO_RECEIVE_IMMEDIATE;
		slot->word = be32_to_cpu(wc->ex.imm_data);
		if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM)
			slot->flags &= ~IBD_SLOT_SYNC;
	} else if (ibd_rmr_invalidated(user->qp->pz, wc->ex.invalidate_rkey)) {
		slot->operation = DAT_DTO_RECEIVE_WITH_INVALIDATE;
		slot->word = wc->ex.invalidate_rkey;
	} else {
		ibd_cq_user_fail(user, slot, IB_WC_LOC_ACCESS_ERR);
	}
}

static __always_inline void ibd_receive_done(struct ibd_cq_user *user, struct ibd_slot *slot,
					     const struct ib_wc *wc)
{
	slot->status = DAT_DTO_SUCCESS;
	slot->length = wc->byte_len;
	slot->word = 0;
	if (unlikely(wc->wc_flags & IBD_WC_EXTRAS))
		ibd_receive_extras(user, slot, wc);
}

static noinline void ibd_cq_user_tell_owner(struct ibd_cq_user *user)
{
	if (user->held && !user->failed)
		ibd_qp_notify(user->qp, IBD_QP_COMM_EST);
	if (user->watched)
		ibd_qp_notify(user->qp, IBD_QP_PROGRESS);
	user->watched = false;
}

/* A buffer of an SRQ has completed, and only now belongs to an EP. */
static noinline void ibd_complete_buffer(const struct ib_wc *wc)
{
	struct ibd_slot *buffer = (void *)(unsigned long)wc->wr_id;
	struct ibd_qp *qp = ibd_srq_consume(buffer, wc);
	struct ibd_cq_user *user;
	struct ibd_queues *queues;

	if (WARN_ON_ONCE(!qp))
		return;
	user = &qp->recv_cq;
	queues = qp->queues;
	buffer->queue = &queues->recv;
	if (wc->status == IB_WC_SUCCESS)
		ibd_receive_done(user, buffer, wc);
	else
		ibd_cq_user_fail(user, buffer, wc->status);
	if (buffer->flags & IBD_SLOT_SYNC)
		ibd_slot_unload(buffer);
	ibd_buffer_unpin(buffer);

	WRITE_ONCE(queues->buffers, queues->buffers + 1);
	ibd_queues_check_watermarks(queues, queues->buffers, qp);
	if (user->held || user->failed)
		list_add_tail(&buffer->node.link, &queues->parked);
	else
		ibd_buffer_finish(&queues->recv, buffer);
	if (user->held || user->watched)
		ibd_cq_user_tell_owner(user);
}

/* A keepalive may complete so late that 16 bits no longer tell when it was sent. */
static noinline u32 ibd_keepalive_done(struct ibd_sender *sender)
{
	u32 seq = sender->keepalive_seq;

	if (ibd_before(sender->completed, sender->keepalive_count))
		WRITE_ONCE(sender->completed, sender->keepalive_count);
	/* Pairs with ibd_emit_internal(). */
	smp_store_release(&sender->keepalive_out, false);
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

/* A completion also proves that all before it has left the adapter's queue. */
static __always_inline void ibd_complete_wr(struct ibd_cq_user *user, const struct ib_wc *wc)
{
	struct ibd_sender *sender = &user->qp->sender;
	struct ibd_queue *queue = user->queue;
	u32 kind = wc->wr_id & IBD_WR_KIND;
	/* The wr_id has only the low bits of the sequence number, which lies near "done". */
	u32 seq = queue->done + (s16)((wc->wr_id >> IBD_WR_SEQ_SHIFT) - queue->done);
	struct ibd_slot *slot = ibd_slot(queue, seq);

	if (unlikely(kind == IBD_WR_KEEPALIVE))
		seq = ibd_keepalive_done(sender);
	else if (kind != IBD_WR_RECV)
		ibd_sender_credit(sender, wc->wr_id >> IBD_WR_COUNT_SHIFT);

	if (unlikely(kind >= IBD_WR_DRAIN || ibd_before(seq, queue->done))) {
		if (wc->status != IB_WC_SUCCESS)
			ibd_cq_user_fail(user, NULL, wc->status);
		user->drained |= kind >= IBD_WR_LAST;
	} else if (unlikely(wc->status != IB_WC_SUCCESS)) {
		ibd_cq_user_fail(user, slot, wc->status);
	} else if (kind == IBD_WR_RECV) {
		ibd_receive_done(user, slot, wc);
		seq++;
	} else {
		if (unlikely(wc->wr_id & IBD_WR_READ_MR))
			WRITE_ONCE(sender->read_mrs_back, sender->read_mrs_back + 1);
		if (likely(kind == IBD_WR_SEND)) {
			if (likely(slot->status == IBD_PENDING))
				WRITE_ONCE(slot->status, DAT_DTO_SUCCESS);
			ibd_complete_chain(queue, seq++);
		}
	}

	if (likely(ibd_before(queue->seen, seq)))
		queue->seen = seq;
}

static noinline void ibd_complete(struct ibd_evd *evd, const struct ib_wc *wc)
{
	struct ibd_cq_user *user;

	if (unlikely(!(wc->wr_id & IBD_WR_OF_QP)))
		return ibd_complete_buffer(wc);
	user = evd->cq_users[(u32)wc->wr_id >> IBD_WR_INDEX_SHIFT];
	if (unlikely(!user || !user->queue))
		return;
	if ((wc->wr_id & IBD_WR_KIND) == IBD_WR_DATAGRAM)
		ibd_ud_complete(user, wc);
	else
		ibd_complete_wr(user, wc);
	if (likely(!user->held))
		__ibd_queue_advance(user->queue);
	if (unlikely(user->held || user->watched))
		ibd_cq_user_tell_owner(user);
}

/* The short way has found that all slots before @end have succeeded. */
void ibd_queue_trace_done(struct ibd_queue *queue, u32 end)
{
	for (u32 seq = queue->done; seq != end; seq++) {
		WRITE_ONCE(ibd_slot(queue, seq)->status, DAT_DTO_SUCCESS);
		trace_dat_complete(ibd_queue_id(queue), ibd_slot(queue, seq), seq);
	}
}

/*
 * Finishes the @count oldest slots, if all are suppressed successes with nothing to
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

		if (slot->flags != IBD_SLOT_SUPPRESSED ||
		    (slot->status != DAT_DTO_SUCCESS && !ibd_slot_is_chained(slot)))
			return false;
		bytes += slot->length;
	}
	if (trace_dat_complete_enabled())
		ibd_queue_trace_done(queue, end);
	WRITE_ONCE(queue->completions, queue->completions + count);
	queue->bytes += bytes;
	queue->seen = end;
	ibd_queue_set_head(queue, end);
	WRITE_ONCE(queue->done, end);
	return true;
}

/* Hands out up to @room events, which are older than all that it queues, and returns how many. */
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

	lockdep_assert_held(&evd->lock);

	if (unlikely(node->kind > IBD_NODE_BUFFER))
		return ibd_event_entry_take(evd, container_of(node, struct ibd_event_entry, node),
					    event);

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
	while (head != queue->done && ibd_slot(queue, head)->flags & IBD_SLOT_SUPPRESSED)
		head++;
	ibd_queue_set_head(queue, head);
}
