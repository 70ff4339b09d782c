// SPDX-License-Identifier: GPL-2.0-only
/*
 * Putting a call on the wire. Its message and small bulk data are copied to its tag's outbox, so
 * the adapter never sees their memory. Larger bulk data is opened through its tag's RMR.
 *
 * An outbox is used again without waiting for its send: the reply has shown that it has arrived.
 * A service that replies too early garbles only what is sent to itself.
 */
#include <linux/mm.h>

#include "client/client.h"

/* A path may have smaller limits than the session has asked for. */
bool rpc_call_fits(const struct dat_rpc_call *call, const struct rpc_path *path)
{
	const struct dat_rpc_bulk *bulk = &call->bulk;
	u32 offset;

	if (call->message_length > path->limits.message || bulk->length > path->limits.bulk)
		return false;
	if (bulk->length <= path->limits.inline_bulk || !path->rmr_pages)
		return true;
	offset = bulk->data ? offset_in_page(bulk->data) : offset_in_page(bulk->sg->offset);
	return DIV_ROUND_UP(offset + bulk->length, PAGE_SIZE) <= path->rmr_pages;
}

/* Opens exactly the call's bytes, in one direction, under a fresh key. */
static u32 rpc_bind(struct rpc_slot *slot, u32 tag, struct dat_rmr_triplet *remote)
{
	struct rpc_queue *queue = slot->queue;

	slot->header.flags |= RPC_CALL_INVALIDATE;
	slot->waits |= RPC_WAIT_SEND | RPC_WAIT_UNBIND;
	/* The send is queued behind the bind, so it can carry the key at once. */
	return dat_rmr_bind_sg(queue->path->rmrs[tag], slot->sg,
			       rpc_bulk_to_sg(&slot->call->bulk, slot->sg),
			       slot->header.flags & RPC_CALL_SENDS ? DAT_MEM_PRIV_REMOTE_READ_FLAG :
								     DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
			       queue->endpoint.ep, RPC_COOKIE(slot),
			       DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_MORE_FLAG, remote);
}

static u32 rpc_bounce_out(struct rpc_slot *slot, u32 tag, struct dat_rmr_triplet *remote)
{
	const struct dat_rpc_bulk *bulk = &slot->call->bulk;
	struct rpc_path *path = slot->queue->path;
	struct rpc_bounce *bounce = &path->bounces[tag];
	struct dat_lmr_triplet part = bounce->local;

	if (slot->header.flags & RPC_CALL_SENDS)
		rpc_bulk_copy(bulk, bounce->data, bulk->length, true);
	remote->rmr_context = bounce->key;
	remote->target_address = part.virtual_address;
	part.segment_length = bulk->length;
	return dat_lmr_sync_rdma_read(path->ia, &part, 1);
}

static u32 rpc_open_bulk(struct rpc_slot *slot, u32 tag)
{
	struct dat_rmr_triplet remote = {};
	u32 ret = slot->queue->path->rmr_pages ? rpc_bind(slot, tag, &remote) :
						 rpc_bounce_out(slot, tag, &remote);

	slot->header.flags |= RPC_CALL_RDMA;
	slot->header.address = cpu_to_le64(remote.target_address);
	slot->header.key = cpu_to_le32(remote.rmr_context);
	return ret;
}

/*
 * Returns false if the memory cannot be mapped just now, and nothing was posted. Any other
 * failure ends the link, and leaves the call in its slot as if it had been sent.
 */
bool rpc_send_call(struct rpc_slot *slot)
{
	struct dat_rpc_call *call = slot->call;
	struct rpc_queue *queue = slot->queue;
	struct rpc_path *path = queue->path;
	u32 tag = rpc_tag(path->session, slot);
	struct rpc_buffer *outbox = &path->outboxes.buffers[tag];
	void *end = outbox->data + sizeof(slot->header);
	struct dat_lmr_triplet iov = outbox->iov;
	u32 ret = DAT_SUCCESS;

	lockdep_assert_held(&queue->lock);

	slot->waits = RPC_WAIT_REPLY;
	slot->header = (struct rpc_call){
		.type = RPC_CALL,
		.flags = call->flags & DAT_RPC_SEND_BULK ? RPC_CALL_SENDS : 0,
		.tag = cpu_to_le16(tag),
		.message_length = cpu_to_le16(call->message_length),
		.reply_room = cpu_to_le16(min(call->reply_room, path->limits.message)),
		.serial = cpu_to_le32(++slot->serial),
		.bulk_length = cpu_to_le32(call->bulk.length),
	};
	memcpy(end, call->message, call->message_length);
	end = rpc_pad(end, call->message_length);

	if (call->bulk.length > path->limits.inline_bulk) {
		ret = rpc_open_bulk(slot, tag);
		if (DAT_GET_TYPE(ret) == DAT_INSUFFICIENT_RESOURCES)
			return false;
	} else if (call->bulk.length && call->flags & DAT_RPC_SEND_BULK) {
		rpc_bulk_copy(&call->bulk, end, call->bulk.length, true);
		end += call->bulk.length;
	}
	*(struct rpc_call *)outbox->data = slot->header;
	iov.segment_length = end - outbox->data;

	trace_dat_rpc_send(path->number, &slot->header);
	ret = ret ?: dat_ep_post_send(queue->endpoint.ep, 1, &iov, RPC_COOKIE(slot),
				      slot->waits & RPC_WAIT_SEND ? 0 :
				      DAT_COMPLETION_SUPPRESS_FLAG);
	if (unlikely(ret))
		rpc_path_fail(path, dat_return_name(ret));
	return true;
}

/* The session's lock keeps the path up. */
void rpc_send_fence(struct rpc_path *path, u32 link)
{
	struct rpc_buffer *outbox = &path->outboxes.buffers[path->outboxes.count - 1];
	struct dat_lmr_triplet iov = outbox->iov;
	struct rpc_call *fence = outbox->data;
	u32 ret;

	lockdep_assert_held(&path->session->lock);

	*fence = (struct rpc_call){ .type = RPC_FENCE, .serial = cpu_to_le32(link) };
	iov.segment_length = sizeof(*fence);
	ret = dat_ep_post_send(path->queues->endpoint.ep, 1, &iov, RPC_NO_COOKIE,
			       DAT_COMPLETION_SUPPRESS_FLAG);
	if (ret)
		rpc_path_fail(path, dat_return_name(ret));
}
