// SPDX-License-Identifier: GPL-2.0-only
/*
 * The client's I/O path, which never copies data, sleeps or allocates.
 *
 * A small write is sent straight from its pages. For any other I/O the pages
 * are bound to an RMR, the server moves the data with RDMA, and the request
 * ends only when the key is dead.
 *
 * Nothing here recovers from an error. It calls datblk_fail() and leaves the
 * request in its slot, for the link thread to send again.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "client.h"

u32 datblk_post_inbox(struct datblk_link *link, unsigned int index)
{
	size_t size = sizeof(*link->inboxes);
	struct dat_lmr_triplet iov =
		datblk_slice(&link->inbox_memory, index * size, size);

	return dat_ep_post_recv(link->ep, 1, &iov,
				(union dat_context){ .as_index = index },
				DAT_COMPLETION_DEFAULT_FLAG);
}

/* Open the request's pages to the server, in the one direction that it needs. */
static u32 datblk_bind(struct datblk_link *link, struct datblk_slot *slot,
		       int nents)
{
	struct dat_rmr_triplet remote;
	u32 ret;

	/* The send is queued behind the bind, so it can carry the key at once. */
	ret = dat_rmr_bind_sg(slot->rmr, slot->sg + 1, nents,
			      slot->request.op == DATBLK_READ ?
			      DAT_MEM_PRIV_REMOTE_WRITE_FLAG :
			      DAT_MEM_PRIV_REMOTE_READ_FLAG,
			      link->ep, (union dat_context){ .as_ptr = slot },
			      DAT_COMPLETION_SUPPRESS_FLAG |
			      DAT_COMPLETION_MORE_FLAG, &remote);
	if (ret)
		return ret;
	slot->request.address = cpu_to_le64(remote.target_address);
	slot->request.key = cpu_to_le32(remote.rmr_context);
	return DAT_SUCCESS;
}

static enum datblk_op datblk_choose_op(struct datblk_link *link,
				       struct request *rq, int nents)
{
	if (req_op(rq) == REQ_OP_FLUSH)
		return DATBLK_FLUSH;
	if (req_op(rq) == REQ_OP_READ)
		return DATBLK_READ;
	if (blk_rq_bytes(rq) <= DATBLK_MAX_INLINE && nents < link->max_send_sg)
		return DATBLK_WRITE_INLINE;
	return DATBLK_WRITE;
}

/* Send a read, a write or a flush. The link cannot close meanwhile. */
blk_status_t datblk_submit(struct datblk_link *link, struct request *rq)
{
	unsigned int waits = DATBLK_WAIT_SEND | DATBLK_WAIT_REPLY;
	struct datblk_slot *slot = &link->slots[rq->tag];
	enum datblk_op op;
	int nents = 0;
	u32 ret;

	if (atomic_dec_if_positive(&link->credits) < 0)
		return BLK_STS_RESOURCE;

	sg_init_table(slot->sg, 1 + blk_rq_nr_phys_segments(rq));
	sg_set_buf(slot->sg, &slot->request, sizeof(slot->request));
	if (blk_rq_nr_phys_segments(rq))
		nents = compat_rq_map_sg(rq, slot->sg + 1);

	op = datblk_choose_op(link, rq, nents);
	slot->rq = rq;
	slot->request = (struct datblk_request){
		.op = op,
		.tag = cpu_to_le16(rq->tag),
	};
	if (op != DATBLK_FLUSH) {
		slot->request.length = cpu_to_le32(blk_rq_bytes(rq));
		slot->request.sector = cpu_to_le64(blk_rq_pos(rq));
	}
	if (req_op(rq) == REQ_OP_WRITE && (rq->cmd_flags & REQ_FUA))
		slot->request.flags = DATBLK_FUA;

	if (op == DATBLK_READ || op == DATBLK_WRITE) {
		ret = datblk_bind(link, slot, nents);
		if (ret) {
			atomic_inc(&link->credits);
			if (DAT_GET_TYPE(ret) == DAT_INSUFFICIENT_RESOURCES)
				return BLK_STS_RESOURCE;
			pr_err_ratelimited("cannot bind a request: %s\n",
					   dat_return_name(ret));
			return BLK_STS_IOERR;
		}
		waits |= DATBLK_WAIT_UNBIND;
		nents = 0;
	}

	blk_mq_start_request(rq);
	/* Pairs with datblk_take_reply(): a server may name any tag at any time. */
	smp_store_release(&slot->waits, waits);
	ret = dat_ep_post_send_sg(link->ep, slot->sg, 1 + nents,
				  (union dat_context){ .as_ptr = slot },
				  DAT_COMPLETION_DEFAULT_FLAG);
	if (ret)
		datblk_fail(link, dat_return_name(ret));
	return BLK_STS_OK;
}

/*
 * A reply can overtake the completions of its own bind and send, and an RMR takes
 * one step at a time. So a key that is still alive is invalidated last of all.
 */
static void datblk_advance(struct datblk_link *link, struct datblk_slot *slot,
			   unsigned int done)
{
	u32 ret;

	slot->waits &= ~done;
	if (slot->waits == DATBLK_WAIT_UNBIND) {
		ret = dat_rmr_invalidate(slot->rmr, link->ep,
					 (union dat_context){ .as_ptr = slot },
					 DAT_COMPLETION_DEFAULT_FLAG);
		if (ret)
			datblk_fail(link, dat_return_name(ret));
	} else if (!slot->waits) {
		atomic_inc(&link->credits);
		blk_mq_end_request(slot->rq, slot->status);
	}
}

static blk_status_t datblk_blk_status(enum datblk_status status)
{
	if (status == DATBLK_OK)
		return BLK_STS_OK;
	return status == DATBLK_NO_SPACE ? BLK_STS_NOSPC : BLK_STS_IOERR;
}

/* Returns NULL, or the reason to give the connection up. */
static const char *
datblk_take_reply(struct datblk_link *link, const struct datblk_reply *reply,
		  const struct dat_dto_completion_event_data *message)
{
	unsigned int tag = le16_to_cpu(reply->tag);
	unsigned int done = DATBLK_WAIT_REPLY;
	struct datblk_slot *slot;

	if (tag >= DATBLK_MAX_CREDITS)
		return "a reply with a bad tag";
	slot = &link->slots[tag];
	/* Pairs with datblk_submit(). */
	if (!(smp_load_acquire(&slot->waits) & DATBLK_WAIT_REPLY))
		return "a reply to no request";

	slot->status = datblk_blk_status(le16_to_cpu(reply->status));
	if (message->operation == DAT_DTO_RECEIVE_WITH_INVALIDATE &&
	    message->rmr_context == le32_to_cpu(slot->request.key))
		done |= DATBLK_WAIT_UNBIND;
	datblk_advance(link, slot, done);
	return NULL;
}

static const char *
datblk_take_message(struct datblk_link *link,
		    const struct dat_dto_completion_event_data *message)
{
	unsigned int index = message->user_cookie.as_index;
	const struct datblk_reply *reply = link->inboxes[index].reply;
	size_t length = message->transfered_length;
	const char *why;
	u32 ret;

	if (message->operation == DAT_DTO_RECEIVE_IMMEDIATE || !length ||
	    length % sizeof(*reply))
		return "a malformed reply";
	for (; length; length -= sizeof(*reply)) {
		why = datblk_take_reply(link, reply++, message);
		if (why)
			return why;
	}
	ret = datblk_post_inbox(link, index);
	return ret ? dat_return_name(ret) : NULL;
}

/* In softirq context. One EVD carries all I/O, so the slots need no lock. */
void datblk_io_upcall(void *context, const struct dat_event *event, bool more)
{
	const struct dat_rmr_bind_completion_event_data *unbind =
		&event->event_data.rmr_completion_event_data;
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	struct datblk_link *link = context;
	const char *why = NULL;

	if (event->event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
		/* A bind's success is suppressed, so this is an invalidation's. */
		if (unbind->status)
			why = dat_dto_status_name(unbind->status);
		else
			datblk_advance(link, unbind->user_cookie.as_ptr,
				       DATBLK_WAIT_UNBIND);
	} else if (dto->status == DAT_DTO_ERR_FLUSHED) {
		why = "it was closed, or it broke";
	} else if (dto->status) {
		why = dat_dto_status_name(dto->status);
	} else if (dto->operation == DAT_DTO_SEND) {
		datblk_advance(link, dto->user_cookie.as_ptr, DATBLK_WAIT_SEND);
	} else {
		why = datblk_take_message(link, dto);
	}
	if (why)
		datblk_fail(link, why);
}
