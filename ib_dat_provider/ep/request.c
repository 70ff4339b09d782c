// SPDX-License-Identifier: GPL-2.0-only
/*
 * The posts on an EP's request queue: sends, RDMA, atomics and binds. Each is checked and
 * described in a slot here, and queue/issue.c then makes work requests of that.
 */
#include <linux/sizes.h>

#include "ep/post.h"
#include "ep/request.h"

#define IBD_TOO_LONG		DAT_FAILURE(LENGTH_ERROR)
#define IBD_UNSUPPORTED		DAT_FAILURE(MODEL_NOT_SUPPORTED)
/* Every EP allows these for a request. */
#define IBD_USUAL_FLAGS		(DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_MORE_FLAG)
/* Only completions show the keepalive that a busy connection is making progress. */
#define IBD_MAX_UNSIGNALLED	SZ_64K

static __always_inline u32 ibd_request_check(struct ibd_ep *ep, u32 flags)
{
	if (unlikely(ep->state != DAT_EP_STATE_CONNECTED) &&
	    (ep->state != DAT_EP_STATE_DISCONNECTED || ep->obj.dead))
		return ibd_ep_state_error(ep);
	if (unlikely(ep->queues.ud))
		return IBD_UNSUPPORTED;
	if (unlikely(flags & ~ep->queues.send.post_flags))
		return DAT_BAD_ARG(6);
	if (unlikely(!ep->pz))
		return DAT_BAD_STATE(EP_NOTREADY);
	return ibd_queue_check_room(&ep->queues.send);
}

/*
 * Suppressed work needs no completion of its own if a later one proves it done. That does
 * not hold for a read on iWARP, where a send can complete before an earlier read. And some
 * completion must come to free a full queue.
 */
static __always_inline bool ibd_may_go_unsignalled(struct ibd_ep *ep, struct ibd_slot *slot)
{
	struct ibd_ia *ia = ep->queues.ia;
	struct ibd_queue *queue = &ep->queues.send;

	if (slot->operation == IBD_BIND ||
	    (slot->operation == DAT_DTO_RDMA_READ &&
	     (ia->read_mrs || slot->flags & IBD_SLOT_SYNC)) ||
	    slot->length > (ibd_has_quirk(ia, UNSIGNALLED_HOLDS_PAGES) ? PAGE_SIZE - 1 :
									 IBD_MAX_UNSIGNALLED))
		return false;
	return 2 * (queue->unsignalled + 1) < queue->depth &&
	       queue->tail + 1 - READ_ONCE(queue->head) < queue->depth;
}

/*
 * Reads do complete in order among themselves. So on iWARP a suppressed read that the
 * adapter has not been given needs no completion once another follows it. It stays
 * pending, so that only a read's completion can finish it.
 */
static __always_inline void ibd_chain_read(struct ibd_slot *slot)
{
	if (slot->operation == DAT_DTO_RDMA_READ && slot->flags == IBD_SLOT_SUPPRESSED &&
	    slot->length <= IBD_MAX_UNSIGNALLED)
		slot->send_flags &= ~IB_SEND_SIGNALED;
}

/* Returns the request's sequence number. */
static __always_inline u32 ibd_request_enqueue(struct ibd_ep *ep, struct ibd_slot *slot,
					       union dat_context cookie, u32 flags)
{
	struct ibd_queue *queue = &ep->queues.send;

	slot->cookie = cookie;
	if (unlikely(flags & ~IBD_USUAL_FLAGS)) {
		if (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG)
			slot->send_flags |= IB_SEND_FENCE;
		if (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
			slot->send_flags |= IB_SEND_SOLICITED;
		if (flags & DAT_COMPLETION_UNSIGNALLED_FLAG)
			slot->flags |= IBD_SLOT_NO_UPCALL;
	}
	if (flags & DAT_COMPLETION_SUPPRESS_FLAG)
		slot->flags |= IBD_SLOT_SUPPRESSED;

	if (flags & DAT_COMPLETION_SUPPRESS_FLAG && ibd_may_go_unsignalled(ep, slot)) {
		slot->status = DAT_DTO_SUCCESS;
		queue->unsignalled++;
	} else {
		slot->status = IBD_PENDING;
		slot->send_flags |= IB_SEND_SIGNALED;
		queue->unsignalled = 0;
	}
	return queue->tail++;
}

static __always_inline void ibd_request_commit(struct ibd_ep *ep, struct ibd_slot *slot,
					       union dat_context cookie, u32 flags)
{
	u32 seq;

	trace_dat_post(ibd_id(&ep->obj), slot, ep->queues.send.tail);
	seq = ibd_request_enqueue(ep, slot, cookie, flags);

	if (unlikely(!ep->queues.qp))
		ibd_queue_flush(&ep->queues.send);
	else if (flags & DAT_COMPLETION_MORE_FLAG)
		ibd_post_later(ibd_ep_conn(ep));
	else if (slot->flags & (IBD_SLOT_SPLIT | IBD_SLOT_ATOMIC) ||
		 slot->send_flags & IB_SEND_FENCE)
		ibd_send_run(&ep->queues);
	else
		ibd_send_run_newest(&ep->queues, ep->queues.qp, slot, seq, IBD_ANY_OPCODE);
}

static noinline u32 ibd_measure_list(struct ibd_slot *slot, const struct dat_request *request)
{
	struct scatterlist *sg;
	u64 length = 0;
	int i;

	for_each_sg(request->sgl, sg, request->count, i) {
		if (!sg || !sg->length)
			return DAT_BAD_ARG(3);
		length += sg->length;
	}
	slot->count = 0;
	slot->flags = 0;
	slot->length = min_t(u64, length, U32_MAX);
	return DAT_SUCCESS;
}

/* The last step of a post, since no error may follow it. */
static noinline u32 ibd_map_list(struct ibd_ep *ep, struct ibd_slot *slot,
				 const struct dat_request *request)
{
	if (!slot->length || !ibd_queues_are_live(&ep->queues))
		return DAT_SUCCESS;
	if (!ib_dma_map_sg(ep->queues.ia->device, request->sgl, request->count,
			   ibd_slot_direction(slot)))
		return DAT_OUT_OF(MEMORY);
	slot->sgl = request->sgl;
	slot->count = request->count;
	slot->flags |= IBD_SLOT_SG | IBD_SLOT_SPLIT;
	return DAT_SUCCESS;
}

static __always_inline u32 ibd_request_gather(struct ibd_ep *ep, struct ibd_slot *slot,
					      const struct dat_request *request)
{
	bool reads = request->operation >= DAT_DTO_RDMA_READ;
	bool list = request->modifiers & DAT_REQUEST_SG;
	u32 limit;

	if (request->operation == DAT_DTO_SEND)
		limit = ep->attr.max_request_iov;
	else if (unlikely(list))
		limit = IBD_MAX_SG;
	else
		limit = reads ? ep->attr.max_rdma_read_iov : ep->attr.max_rdma_write_iov;
	if (unlikely((u32)request->count > limit))
		return DAT_BAD_ARG(2);

	if (unlikely(list))
		return ibd_measure_list(slot, request);
	return ibd_slot_gather(slot, ep->pz, request->count, request->iov,
			       reads ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG :
				       DAT_MEM_PRIV_LOCAL_READ_FLAG);
}

static __always_inline void ibd_try_inline(struct ibd_ep *ep, struct ibd_slot *slot, u32 flags)
{
	/* The copy would be made now, and a fence waits for a read to bring the data. */
	if (ep->queues.qp && slot->count == 1 && !(flags & DAT_COMPLETION_BARRIER_FENCE_FLAG))
		ibd_slot_try_inline(slot, ibd_slot_lmrs(slot)[0], ep->queues.qp);
}

/* Describes the segments by their kernel addresses, for an adapter that needs that. */
static void ibd_avoid_page_lists(struct ibd_ep *ep, struct ibd_slot *slot)
{
	int i;

	if (slot->count < 2 || !ibd_has_quirk(ep->queues.ia, SEGMENTS_NEED_KERNEL_ADDRESS))
		return;
	for (i = 0; i < slot->count; i++) {
		struct ibd_lmr *lmr = ibd_slot_lmrs(slot)[i];

		if (!lmr->cpu)
			continue;
		slot->sge[i].addr += (unsigned long)lmr->cpu - lmr->local;
		slot->sge[i].lkey = ep->pz->dma_lkey;
	}
}

static __always_inline u32 ibd_prepare_send(struct ibd_ep *ep, struct ibd_slot *slot,
					    const struct dat_request *request)
{
	if (unlikely(slot->length > ep->attr.max_message_size))
		return IBD_TOO_LONG;
	ibd_avoid_page_lists(ep, slot);
	slot->opcode = request->modifiers & DAT_REQUEST_INVALIDATE ? IB_WR_SEND_WITH_INV :
								     IB_WR_SEND;
	if (likely(slot->opcode == IB_WR_SEND) ||
	    !ibd_has_quirk(ep->queues.ia, NO_INLINE_INVALIDATE))
		ibd_try_inline(ep, slot, request->flags);
	return DAT_SUCCESS;
}

static __always_inline u32 ibd_prepare_write(struct ibd_ep *ep, struct ibd_slot *slot,
					     const struct dat_request *request)
{
	if (unlikely(slot->length > request->remote->segment_length ||
		     slot->length > ep->attr.max_rdma_size))
		return IBD_TOO_LONG;
	ibd_avoid_page_lists(ep, slot);
	slot->opcode = IB_WR_RDMA_WRITE;
	if (unlikely(!slot->length)) {
		slot->rkey = IBD_EMPTY_KEY;
		slot->send_flags |= ibd_empty_wr_flags(&ep->queues, ep->queues.send.tail);
	}
	if (unlikely(request->modifiers & DAT_REQUEST_IMMEDIATE)) {
		if (!(ep->queues.ia->limits.extensions & DAT_EXT_IMMEDIATE))
			return IBD_UNSUPPORTED;
		slot->opcode = IB_WR_RDMA_WRITE_WITH_IMM;
		slot->word = (__force u32)cpu_to_be32(request->word);
	}
	ibd_try_inline(ep, slot, request->flags);
	return DAT_SUCCESS;
}

static bool ibd_ep_may_read(const struct ibd_ep *ep)
{
	return ep->attr.max_rdma_read_out && (!ep->queues.qp || ep->queues.qp->may_read);
}

static void ibd_slot_trim(struct ibd_slot *slot, u32 length)
{
	int i;

	slot->length = length;
	for (i = 0; i < slot->count && length; i++) {
		slot->sge[i].length = min(slot->sge[i].length, length);
		length -= slot->sge[i].length;
	}
	slot->count = i;
}

static __always_inline bool ibd_read_is_simple(struct ibd_ia *ia, struct ibd_slot *slot,
					       u32 flags)
{
	if (!slot->length ||
	    (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG && ibd_has_quirk(ia, NO_READ_FENCE)))
		return false;
	if (!ia->read_mrs)
		return slot->count <= ia->limits.read_sge;
	return slot->count == 1 &&
	       ibd_slot_lmrs(slot)[0]->privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
}

static __always_inline u32 ibd_prepare_read(struct ibd_ep *ep, struct ibd_slot *slot,
					    const struct dat_request *request)
{
	u64 length = request->remote->segment_length;

	if (unlikely(length > slot->length || length > ep->attr.max_rdma_size))
		return IBD_TOO_LONG;
	if (unlikely(!ibd_ep_may_read(ep)))
		return IBD_UNSUPPORTED;
	if (unlikely(length < slot->length))
		ibd_slot_trim(slot, length);
	slot->opcode = IB_WR_RDMA_READ;
	if (!ibd_read_is_simple(ep->queues.ia, slot, request->flags))
		slot->flags |= IBD_SLOT_SPLIT;
	return DAT_SUCCESS;
}

static noinline u32 ibd_prepare_atomic(struct ibd_ep *ep, struct ibd_slot *slot,
				       const struct dat_request *request)
{
	if (!(ep->queues.ia->limits.extensions & DAT_EXT_ATOMIC) || !ibd_ep_may_read(ep))
		return IBD_UNSUPPORTED;
	if (slot->length < sizeof(u64) || request->remote->segment_length < sizeof(u64))
		return IBD_TOO_LONG;
	if (!IS_ALIGNED(slot->remote_addr, sizeof(u64)))
		return DAT_BAD_ARG(5);
	if (ibd_has_quirk(ep->queues.ia, ATOMIC_NEEDS_ALIGNMENT) &&
	    !IS_ALIGNED(slot->sge[0].addr, sizeof(u64)))
		return DAT_BAD_ARG(3);

	ibd_slot_trim(slot, sizeof(u64));
	memcpy(slot->operands, request->operands, sizeof(slot->operands));
	slot->flags |= IBD_SLOT_ATOMIC;
	slot->opcode = request->operation == DAT_DTO_FETCH_AND_ADD ?
		       IB_WR_ATOMIC_FETCH_AND_ADD : IB_WR_ATOMIC_CMP_AND_SWP;
	return DAT_SUCCESS;
}

static __always_inline u32 ibd_request_prepare(struct ibd_ep *ep, struct ibd_slot *slot,
					       const struct dat_request *request)
{
	slot->operation = request->operation;
	slot->word = request->word;
	slot->send_flags = 0;
	if (request->operation == DAT_DTO_SEND)
		return ibd_prepare_send(ep, slot, request);

	if (unlikely(!request->remote))
		return DAT_BAD_ARG(5);
	slot->remote_addr = request->remote->target_address;
	slot->rkey = request->remote->rmr_context;
	if (request->operation == DAT_DTO_RDMA_WRITE)
		return ibd_prepare_write(ep, slot, request);
	if (request->operation == DAT_DTO_RDMA_READ)
		return ibd_prepare_read(ep, slot, request);
	return ibd_prepare_atomic(ep, slot, request);
}

static __always_inline u32 ibd_queue_request(struct ibd_ep *ep,
					     const struct dat_request *request)
{
	u32 ret, flags = request->flags;
	struct ibd_slot *slot;

	/* Only what completes a receive can solicit. */
	if (request->operation == DAT_DTO_SEND || request->modifiers & DAT_REQUEST_IMMEDIATE)
		flags &= ~DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	ret = ibd_request_check(ep, flags);
	if (unlikely(ret))
		return ret;

	slot = ibd_slot(&ep->queues.send, ep->queues.send.tail);
	ret = ibd_request_gather(ep, slot, request) ?: ibd_request_prepare(ep, slot, request);
	if (unlikely(request->modifiers & DAT_REQUEST_SG) && !ret)
		ret = ibd_map_list(ep, slot, request);
	if (likely(!ret))
		ibd_request_commit(ep, slot, request->cookie, request->flags);
	return ret;
}

u32 ibd_post_request(struct dat_object *obj, const struct dat_request *request)
{
	struct ibd_ep *ep = ibd_of(ep, obj);
	u32 ret;

	spin_lock(&ep->queues.lock);
	ret = ibd_queue_request(ep, request);
	spin_unlock(&ep->queues.lock);
	return ret;
}

/* What an RDMA needs beyond its local segment. */
static __always_inline bool ibd_single_fits(struct ibd_ep *ep, u8 operation, u64 length,
					    const struct ibd_lmr *lmr,
					    const struct dat_rmr_triplet *remote)
{
	if (operation == DAT_DTO_SEND)
		return true;
	if (operation == DAT_DTO_RDMA_WRITE)
		return remote && length <= remote->segment_length;
	return remote && length == remote->segment_length && ep->queues.qp->may_read &&
	       (lmr->privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG || !ep->queues.ia->read_mrs);
}

/* The short way for a request. Returns false if it has not taken the post. */
static __always_inline bool ibd_try_request(struct ibd_ep *ep, u8 operation,
					    const struct dat_lmr_triplet *iov,
					    union dat_context cookie,
					    const struct dat_rmr_triplet *remote, u32 flags)
{
	bool reads = operation == DAT_DTO_RDMA_READ;
	u8 opcode = operation == DAT_DTO_SEND ? IB_WR_SEND :
		    reads ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
	struct ibd_slot *slot;
	struct ibd_qp *qp;
	struct ibd_lmr *lmr;
	u32 seq;

	if (unlikely(ep->state != DAT_EP_STATE_CONNECTED || ibd_queue_is_full(&ep->queues.send)))
		return false;
	/* Where the adapter does not keep a fence, the full way waits for earlier reads. */
	if (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG &&
	    ibd_has_quirk(ep->queues.ia, NO_READ_FENCE) &&
	    (reads || READ_ONCE(ep->queues.send.done) != ep->queues.send.tail))
		return false;
	lmr = ibd_single_lmr(ep, operation, iov);
	qp = ep->queues.qp;
	if (unlikely(!lmr || !ibd_single_fits(ep, operation, iov->segment_length, lmr, remote)))
		return false;

	slot = ibd_slot(&ep->queues.send, ep->queues.send.tail);
	ibd_single_fill(slot, lmr, iov, operation);
	slot->word = 0;
	slot->send_flags = 0;
	slot->opcode = opcode;
	if (operation != DAT_DTO_SEND) {
		slot->remote_addr = remote->target_address;
		slot->rkey = remote->rmr_context;
	}
	if (!reads && !(flags & DAT_COMPLETION_BARRIER_FENCE_FLAG))
		ibd_slot_try_inline(slot, lmr, qp);
	if (reads && ep->queues.send.sent != ep->queues.send.tail && ep->queues.ia->read_mrs)
		ibd_chain_read(ibd_slot(&ep->queues.send, ep->queues.send.tail - 1));
	seq = ibd_request_enqueue(ep, slot, cookie, flags);
	if (flags & DAT_COMPLETION_MORE_FLAG)
		ibd_post_later(container_of(qp, struct ibd_conn, qp));
	else
		ibd_send_run_newest(&ep->queues, qp, slot, seq, opcode);
	return true;
}

static noinline u32 ibd_post_single_fully(struct ibd_ep *ep, u8 operation,
					  const struct dat_lmr_triplet *iov,
					  union dat_context cookie,
					  const struct dat_rmr_triplet *remote, u32 flags)
{
	struct dat_request request = {
		.operation = operation,
		.flags = flags,
		.count = 1,
		.iov = iov,
		.cookie = cookie,
		.remote = remote,
	};

	return ibd_post_request(&ep->obj.dat, &request);
}

static __always_inline u32 __ibd_post_single(struct ibd_ep *ep, u8 operation,
					     const struct dat_lmr_triplet *iov,
					     union dat_context cookie,
					     const struct dat_rmr_triplet *remote, u32 flags)
{
	spin_lock(&ep->queues.lock);
	if (likely(ibd_try_request(ep, operation, iov, cookie, remote, flags))) {
		spin_unlock(&ep->queues.lock);
		return DAT_SUCCESS;
	}
	spin_unlock(&ep->queues.lock);
	return ibd_post_single_fully(ep, operation, iov, cookie, remote, flags);
}

/* Of the other flags, only a fence can take the short way. It has its own copy of that. */
static noinline u32 ibd_post_single_flagged(struct ibd_ep *ep, u8 operation,
					    const struct dat_lmr_triplet *iov,
					    union dat_context cookie,
					    const struct dat_rmr_triplet *remote, u32 flags)
{
	if ((flags & ~IBD_USUAL_FLAGS) != DAT_COMPLETION_BARRIER_FENCE_FLAG)
		return ibd_post_single_fully(ep, operation, iov, cookie, remote, flags);
	return __ibd_post_single(ep, operation, iov, cookie, remote, flags);
}

/* One copy for each operation, so that none tests for the others. */
u32 ibd_post_single(struct dat_object *obj, enum dat_dto_operation operation,
		    const struct dat_lmr_triplet *iov, union dat_context cookie,
		    const struct dat_rmr_triplet *remote, u32 flags)
{
	struct ibd_ep *ep = ibd_of(ep, obj);

	if (unlikely(flags & ~IBD_USUAL_FLAGS))
		return ibd_post_single_flagged(ep, operation, iov, cookie, remote, flags);
	if (operation == DAT_DTO_RDMA_WRITE)
		return __ibd_post_single(ep, DAT_DTO_RDMA_WRITE, iov, cookie, remote, flags);
	if (operation == DAT_DTO_SEND)
		return __ibd_post_single(ep, DAT_DTO_SEND, iov, cookie, NULL, flags);
	return __ibd_post_single(ep, DAT_DTO_RDMA_READ, iov, cookie, remote, flags);
}

static u32 ibd_queue_bind(struct ibd_ep *ep, struct ibd_rmr *rmr, struct dat_bind *bind)
{
	u32 ret = ibd_request_check(ep, bind->flags);
	struct ibd_slot *slot;

	if (ret)
		return ret;
	if (ep->pz != rmr->pz)
		return DAT_FAILURE(PROTECTION_VIOLATION);
	/* The last bind may be done, with nobody having polled for it yet. */
	if (READ_ONCE(rmr->binder) == &ep->queues.send)
		ibd_queue_catch_up(&ep->queues.send);

	slot = ibd_slot(&ep->queues.send, ep->queues.send.tail);
	slot->operation = IBD_BIND;
	slot->flags = IBD_SLOT_SPLIT;
	slot->send_flags = 0;
	slot->count = 0;
	ret = ibd_rmr_begin_bind(rmr, bind, &slot->bind,
				 ibd_queues_are_live(&ep->queues) ? &ep->queues.send : NULL);
	if (ret)
		return ret;
	if (slot->bind.rmr)
		slot->flags |= IBD_SLOT_BIND;
	slot->length = bind->remote.segment_length;
	ibd_request_commit(ep, slot, bind->cookie, bind->flags);
	return DAT_SUCCESS;
}

u32 ibd_rmr_bind(struct dat_object *obj, struct dat_bind *bind)
{
	struct dat_object *found = dat_object_find(bind->ep, DAT_HANDLE_TYPE_EP);
	struct ibd_ep *ep;
	u32 ret;

	if (!found || found->parent != obj->parent)
		return DAT_BAD_HANDLE(EP);
	ep = ibd_of(ep, found);
	ibd_ep_lock(ep);
	ret = ibd_queue_bind(ep, ibd_of(rmr, obj), bind);
	ibd_ep_unlock(ep);
	return ret;
}
