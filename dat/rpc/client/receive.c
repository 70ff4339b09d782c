// SPDX-License-Identifier: GPL-2.0-only
/*
 * A queue's completions, in softirq context. Nothing here recovers from an error. It fails the
 * link, and leaves the calls in their slots for the path's thread.
 */
#include "client/client.h"

/*
 * Drops the queue's lock. A reply can overtake the completions of its own bind and send, and an
 * RMR takes one step at a time. So a key that is still alive is invalidated last of all.
 */
static const char *rpc_slot_advance(struct rpc_queue *queue, struct rpc_slot *slot,
				    unsigned int done)
	__releases(&queue->lock)
{
	struct rpc_path *path = queue->path;
	unsigned int waits = slot->waits & ~done;
	u32 ret = DAT_SUCCESS;

	slot->waits = waits;
	if (!waits)
		WRITE_ONCE(slot->queue, NULL);
	else if (waits == RPC_WAIT_UNBIND)
		ret = dat_rmr_invalidate(path->rmrs[rpc_tag(path->session, slot)],
					 queue->endpoint.ep, RPC_COOKIE(slot), 0);
	spin_unlock(&queue->lock);
	if (!waits)
		rpc_slot_finish(path, slot);
	return ret ? dat_return_name(ret) : NULL;
}

static void rpc_bounce_in(struct rpc_path *path, struct dat_rpc_call *call, u32 tag)
{
	struct dat_lmr_triplet part = path->bounces[tag].local;

	part.segment_length = call->bulk_received;
	dat_lmr_sync_rdma_write(path->ia, &part, 1);
	rpc_bulk_copy(&call->bulk, path->bounces[tag].data, call->bulk_received, false);
}

static void rpc_copy_answer(struct rpc_path *path, struct dat_rpc_call *call,
			    struct rpc_reply *reply)
{
	void *message = reply + 1;

	call->error = reply->flags & RPC_REPLY_TOO_LONG ? -EOVERFLOW : 0;
	call->status = le32_to_cpu(reply->status);
	call->reply_length = le16_to_cpu(reply->message_length);
	call->bulk_received = le32_to_cpu(reply->bulk_length);
	memcpy(call->reply, message, call->reply_length);
	if (reply->flags & RPC_REPLY_INLINE)
		rpc_bulk_copy(&call->bulk, message + RPC_PAD(call->reply_length),
			      call->bulk_received, false);
	else if (call->bulk_received && !path->rmr_pages)
		rpc_bounce_in(path, call, le16_to_cpu(reply->tag));
}

/* These return NULL, or the reason to give the link up. */
static const char *rpc_take_reply(struct rpc_queue *queue, struct rpc_reply *reply,
				  const struct dat_dto_completion_event_data *message)
{
	struct rpc_slot *slot = &queue->path->session->slots[le16_to_cpu(reply->tag)];
	unsigned int done = RPC_WAIT_REPLY;
	const char *fault;

	spin_lock(&queue->lock);
	/* Pairs with rpc_slot_take(): a service may name any tag at any time. */
	if (smp_load_acquire(&slot->queue) != queue || !(slot->waits & RPC_WAIT_REPLY))
		fault = "a reply to no call";
	else
		fault = rpc_check_answer(reply, &slot->header);
	if (unlikely(fault)) {
		spin_unlock(&queue->lock);
		return fault;
	}
	trace_dat_rpc_answered(queue->path->number, &slot->header);
	if (likely(slot->call))
		rpc_copy_answer(queue->path, slot->call, reply);
	/* Only the adapter's word shows that a key is dead. */
	if (message->operation == DAT_DTO_RECEIVE_WITH_INVALIDATE &&
	    message->rmr_context == le32_to_cpu(slot->header.key))
		done |= RPC_WAIT_UNBIND;
	return rpc_slot_advance(queue, slot, done);
}

static const char *rpc_take_message(struct rpc_queue *queue,
				    const struct dat_dto_completion_event_data *message)
{
	struct rpc_buffer *inbox = message->user_cookie.as_ptr;
	u32 left = message->operation == DAT_DTO_RECEIVE_IMMEDIATE ? 0 : message->transfered_length;
	struct rpc_reply *reply = inbox->data;
	const char *fault;
	u32 ret;

	do {
		fault = rpc_check_reply(reply, left, &queue->path->limits);
		if (unlikely(fault))
			return fault;
		if (likely(reply->type == RPC_CALL))
			fault = rpc_take_reply(queue, reply, message);
		else if (!rpc_fence_answered(queue->path, (__le32 *)(reply + 1)))
			fault = "an answer to no fence";
		if (unlikely(fault))
			return fault;
		left -= rpc_reply_size(reply);
		reply = (void *)reply + rpc_reply_size(reply);
	} while (left);
	ret = rpc_post_inbox(&queue->endpoint, inbox);
	return ret ? dat_return_name(ret) : NULL;
}

static const char *rpc_take_completion(struct rpc_queue *queue, struct rpc_slot *slot,
				       unsigned int done)
{
	spin_lock(&queue->lock);
	return rpc_slot_advance(queue, slot, done);
}

void rpc_queue_upcall(void *context, const struct dat_event *event, bool more)
{
	const struct dat_rmr_bind_completion_event_data *unbind =
		&event->event_data.rmr_completion_event_data;
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	struct rpc_queue *queue = context;
	const char *fault;

	if (event->event_number == DAT_RMR_BIND_COMPLETION_EVENT)
		/* A bind's success is suppressed, so this is an invalidation's. */
		fault = unbind->status ? dat_dto_status_name(unbind->status) :
			rpc_take_completion(queue, unbind->user_cookie.as_ptr, RPC_WAIT_UNBIND);
	else if (unlikely(dto->status))
		fault = dat_dto_status_name(dto->status);
	else if (dto->operation == DAT_DTO_SEND)
		fault = rpc_take_completion(queue, dto->user_cookie.as_ptr, RPC_WAIT_SEND);
	else
		fault = rpc_take_message(queue, dto);
	if (unlikely(fault))
		rpc_path_fail(queue->path, fault);
}
