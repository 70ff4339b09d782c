// SPDX-License-Identifier: GPL-2.0-only
/*
 * A request's way from its arrival to its reply. Nothing here allocates.
 *
 * Completions and the consumer's calls only put a request on its connection's ready list, so they
 * may come from any context. One runner at a time takes each a step further: the connection's
 * work item or, for an atomic service, its upcall. All replies of one pass share a message, and
 * none waits for a later pass.
 *
 * An outbox is used again without waiting for its send. There are more of them than credits, so
 * by then the client has used some tag again, which it could only after it had that message. A
 * client that overspends garbles only its own replies.
 */
#include "service/service.h"
#include "trace.h"

/* So many passes are made before others get the CPU. */
#define RPC_PASSES	8

struct workqueue_struct *rpc_request_wq, *rpc_close_wq;

static struct rpc_request *rpc_request_of(struct dat_rpc_request *request)
{
	return container_of(request, struct rpc_request, public);
}

/* In any context. @fault is NULL unless the client has made a mistake. */
void rpc_conn_end(struct rpc_conn *conn, const char *fault)
{
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	if (!conn->ending) {
		WRITE_ONCE(conn->ending, true);
		conn->fault = fault;
		if (!conn->starting)
			queue_work(rpc_close_wq, &conn->stop_work);
	}
	spin_unlock_irqrestore(&conn->lock, flags);
}

static void rpc_conn_check_post(struct rpc_conn *conn, u32 ret)
{
	if (unlikely(ret))
		rpc_conn_end(conn, DAT_GET_TYPE(ret) == DAT_INVALID_HANDLE ? NULL :
				   dat_return_name(ret));
}

/* A runner looks again under the lock before it leaves. */
static void rpc_conn_wake(struct rpc_conn *conn)
{
	lockdep_assert_held(&conn->lock);

	if (!conn->running)
		queue_work(rpc_request_wq, &conn->run_work);
}

static void rpc_make_ready(struct rpc_request *request, enum rpc_step step)
{
	struct rpc_conn *conn = request->conn;
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	request->step = step;
	request->error = 0;
	list_add_tail(&request->link, &conn->ready);
	rpc_conn_wake(conn);
	spin_unlock_irqrestore(&conn->lock, flags);
}

void dat_rpc_pull(struct dat_rpc_request *public, const struct dat_rpc_bulk *to,
		  dat_rpc_bulk_fn done)
{
	struct rpc_request *request = rpc_request_of(public);

	request->bulk = *to;
	request->done = done;
	rpc_make_ready(request, RPC_STEP_PULL);
}
EXPORT_SYMBOL_GPL(dat_rpc_pull);

void dat_rpc_reply_bulk(struct dat_rpc_request *public, u32 status, const void *message,
			u32 length, const struct dat_rpc_bulk *from, dat_rpc_bulk_fn done)
{
	struct rpc_request *request = rpc_request_of(public);

	request->bulk = *from;
	request->done = done;
	request->reply = (struct rpc_reply){
		.type = RPC_CALL,
		.tag = cpu_to_le16(public->tag),
		.status = cpu_to_le32(status),
	};
	if (unlikely(length > public->reply_room || from->length > public->bulk_room)) {
		request->reply.flags = RPC_REPLY_TOO_LONG;
	} else {
		request->reply.message_length = cpu_to_le16(length);
		request->reply.bulk_length = cpu_to_le32(from->length);
		memcpy(request->reply_message, message, length);
	}
	rpc_make_ready(request, RPC_STEP_REPLY);
}
EXPORT_SYMBOL_GPL(dat_rpc_reply_bulk);

void dat_rpc_reply(struct dat_rpc_request *request, u32 status, const void *message, u32 length)
{
	dat_rpc_reply_bulk(request, status, message, length, &(struct dat_rpc_bulk){}, NULL);
}
EXPORT_SYMBOL_GPL(dat_rpc_reply);

static void rpc_outbox_send(struct rpc_conn *conn)
{
	struct dat_lmr_triplet iov = conn->outboxes.buffers[conn->outbox].iov;
	struct dat_ep *ep = conn->endpoint.ep;

	if (!conn->filled)
		return;
	iov.segment_length = conn->filled;
	rpc_conn_check_post(conn, conn->invalidate ?
			    dat_ep_post_send_with_invalidate(ep, 1, &iov, RPC_NO_COOKIE,
							     DAT_COMPLETION_SUPPRESS_FLAG, true,
							     conn->invalidate_key) :
			    dat_ep_post_send(ep, 1, &iov, RPC_NO_COOKIE,
					     DAT_COMPLETION_SUPPRESS_FLAG));
	conn->filled = 0;
	conn->invalidate = false;
	if (++conn->outbox == conn->outboxes.count)
		conn->outbox = 0;
}

/* Adds a reply to the outbox, and returns the place for what follows its header. */
static void *rpc_outbox_add(struct rpc_conn *conn, const struct rpc_reply *reply)
{
	u32 size = rpc_reply_size(reply);
	struct rpc_reply *place;

	if (conn->filled + size > rpc_buffer_size(&conn->limits))
		rpc_outbox_send(conn);
	place = conn->outboxes.buffers[conn->outbox].data + conn->filled;
	conn->filled += size;
	*place = *reply;
	return place + 1;
}

static void rpc_add_reply(struct rpc_conn *conn, struct rpc_request *request)
{
	const struct rpc_call *call = request->inbox->data;
	u32 length = le16_to_cpu(request->reply.message_length);
	void *place;

	if (request->reply.bulk_length && !(call->flags & RPC_CALL_RDMA))
		request->reply.flags = RPC_REPLY_INLINE;
	place = rpc_outbox_add(conn, &request->reply);
	memcpy(place, request->reply_message, length);
	place = rpc_pad(place, length);
	if (request->reply.flags & RPC_REPLY_INLINE) {
		rpc_bulk_copy(&request->bulk, place, request->bulk.length, true);
		rpc_pad(place, request->bulk.length);
	}
	/* A message can end one key. The client ends the others itself. */
	if (call->flags & RPC_CALL_INVALIDATE) {
		conn->invalidate = true;
		conn->invalidate_key = le32_to_cpu(call->key);
	}
	conn->replies++;
}

/* The reply's credit stands for a receive and a tag, so both are free before it is sent. */
static void rpc_request_release(struct rpc_conn *conn, struct rpc_request *request)
{
	if (likely(!READ_ONCE(conn->ending)))
		rpc_conn_check_post(conn, rpc_post_inbox(&conn->endpoint, request->inbox));
	/* Pairs with the cmpxchg() of rpc_take_call(), perhaps for another connection. */
	smp_store_release(&request->conn, NULL);
}

/* Starts the RDMA. Its completion, or the connection's stop, makes the request ready again. */
static void rpc_move_bulk(struct rpc_conn *conn, struct rpc_request *request, enum rpc_step next)
{
	const struct rpc_call *call = request->inbox->data;
	int nents = rpc_bulk_to_sg(&request->bulk, request->sg);
	struct dat_rmr_triplet remote = {
		.rmr_context = le32_to_cpu(call->key),
		.target_address = le64_to_cpu(call->address),
		.segment_length = request->bulk.length,
	};
	unsigned long flags;
	bool ending;

	spin_lock_irqsave(&conn->lock, flags);
	ending = conn->ending;
	request->step = next;
	request->error = -ECONNRESET;
	list_add_tail(&request->link, ending ? &conn->ready : &conn->moving);
	spin_unlock_irqrestore(&conn->lock, flags);
	if (ending)
		return;
	rpc_conn_check_post(conn, next == RPC_STEP_PULLED ?
			    dat_ep_post_rdma_read_sg(conn->endpoint.ep, request->sg, nents,
						     RPC_COOKIE(request), &remote, 0) :
			    dat_ep_post_rdma_write_sg(conn->endpoint.ep, request->sg, nents,
						      RPC_COOKIE(request), &remote, 0));
}

static void rpc_request_start(struct rpc_conn *conn, struct rpc_request *request)
{
	const struct rpc_call *call = request->inbox->data;
	struct dat_rpc_request *public = &request->public;
	u32 bulk = le32_to_cpu(call->bulk_length);

	trace_dat_rpc_request(conn->link_number, call);
	WRITE_ONCE(request->serial, call->serial);
	public->message = call + 1;
	public->message_length = le16_to_cpu(call->message_length);
	public->reply_room = le16_to_cpu(call->reply_room);
	public->bulk_length = call->flags & RPC_CALL_SENDS ? bulk : 0;
	public->bulk_room = bulk - public->bulk_length;
	public->context = NULL;
	conn->peer->service->ops.request(public);
}

static void rpc_request_pull(struct rpc_conn *conn, struct rpc_request *request)
{
	struct rpc_call *call = request->inbox->data;
	struct dat_rpc_request *public = &request->public;
	const struct dat_rpc_bulk *to = &request->bulk;

	if (to->length > public->bulk_length || !rpc_bulk_is_valid(to)) {
		request->done(public, -EINVAL);
	} else if (to->length && call->flags & RPC_CALL_RDMA) {
		rpc_move_bulk(conn, request, RPC_STEP_PULLED);
	} else {
		if (to->length)
			rpc_bulk_copy(to, (void *)(call + 1) + RPC_PAD(public->message_length),
				      to->length, false);
		request->done(public, 0);
	}
}

static void rpc_request_finish(struct rpc_conn *conn, struct rpc_request *request, int error)
{
	if (likely(!READ_ONCE(conn->ending)))
		rpc_add_reply(conn, request);
	else
		error = -ECONNRESET;
	if (request->done)
		request->done(&request->public, error);
	rpc_request_release(conn, request);
}

/* Returns false if the reply must wait for its bulk data's completion. */
static bool rpc_request_reply(struct rpc_conn *conn, struct rpc_request *request)
{
	const struct rpc_call *call = request->inbox->data;
	int error = request->reply.flags & RPC_REPLY_TOO_LONG ? -EOVERFLOW : 0;

	if (request->reply.bulk_length && !rpc_bulk_is_valid(&request->bulk)) {
		rpc_log(err_ratelimited, &conn->peer->service->end,
			"a reply's bulk memory has a gap, or is none that an adapter can reach");
		request->reply.flags = RPC_REPLY_TOO_LONG;
		request->reply.message_length = 0;
		request->reply.bulk_length = 0;
		error = -EINVAL;
	}
	if (request->reply.bulk_length && call->flags & RPC_CALL_RDMA) {
		rpc_move_bulk(conn, request, RPC_STEP_PUSHED);
		return false;
	}
	rpc_request_finish(conn, request, error);
	return true;
}

/* Returns true if the request has ended. */
static bool rpc_request_step(struct rpc_conn *conn, struct rpc_request *request)
{
	switch (request->step) {
	case RPC_STEP_START:
		if (unlikely(READ_ONCE(conn->ending))) {
			rpc_request_release(conn, request);
			return true;
		}
		rpc_request_start(conn, request);
		return false;
	case RPC_STEP_PULL:
		rpc_request_pull(conn, request);
		return false;
	case RPC_STEP_PULLED:
		request->done(&request->public, request->error);
		return false;
	case RPC_STEP_REPLY:
		return rpc_request_reply(conn, request);
	default:
		rpc_request_finish(conn, request, request->error);
		return true;
	}
}

static void rpc_add_fence_answer(struct rpc_conn *conn)
{
	u32 length = conn->limits.credits * sizeof(__le32);
	struct rpc_reply reply = { .type = RPC_FENCE, .message_length = cpu_to_le16(length) };
	__le32 *serials = rpc_outbox_add(conn, &reply);

	for (u32 tag = 0; tag < conn->limits.credits; tag++)
		serials[tag] = READ_ONCE(conn->peer->requests[tag]->serial);
	rpc_pad(serials, length);
}

/* Called and returns with the lock held, and interrupts off. They were on before. */
static void rpc_conn_run(struct rpc_conn *conn)
	__must_hold(&conn->lock)
{
	struct rpc_request *request, *next;

	if (conn->running)
		return;
	conn->running = true;
	for (int pass = 0; !list_empty(&conn->ready) || conn->fenced; pass++) {
		bool fenced = conn->fenced;
		LIST_HEAD(ready);
		u32 ended = 0;

		if (pass == RPC_PASSES) {
			queue_work(rpc_request_wq, &conn->run_work);
			break;
		}
		conn->fenced = false;
		list_splice_init(&conn->ready, &ready);
		spin_unlock_irq(&conn->lock);

		list_for_each_entry_safe(request, next, &ready, link)
			ended += rpc_request_step(conn, request);
		if (unlikely(fenced))
			rpc_add_fence_answer(conn);
		rpc_outbox_send(conn);

		spin_lock_irq(&conn->lock);
		conn->requests -= ended;
	}
	conn->running = false;
	if (unlikely(conn->stopped) && !conn->requests && !conn->drained) {
		conn->drained = true;
		queue_work(rpc_close_wq, &conn->free_work);
	}
}

void rpc_conn_run_work(struct work_struct *work)
{
	struct rpc_conn *conn = container_of(work, struct rpc_conn, run_work);

	if (conn->atomic)
		local_bh_disable();
	spin_lock_irq(&conn->lock);
	rpc_conn_run(conn);
	spin_unlock_irq(&conn->lock);
	if (conn->atomic)
		local_bh_enable();
}

/* No completion comes any more, and the adapter has let go of all bulk data. */
void rpc_conn_stopped(struct rpc_conn *conn)
{
	spin_lock_irq(&conn->lock);
	conn->stopped = true;
	list_splice_tail_init(&conn->moving, &conn->ready);
	rpc_conn_wake(conn);
	spin_unlock_irq(&conn->lock);
}

static bool rpc_peer_has_link(struct rpc_peer *peer, u32 number)
{
	struct rpc_conn *conn;

	list_for_each_entry(conn, &peer->conns, link)
		if (conn->link_number == number)
			return true;
	return false;
}

void rpc_answer_fences(struct rpc_peer *peer)
{
	struct rpc_conn *conn;

	lockdep_assert_held(&peer->lock);

	list_for_each_entry(conn, &peer->conns, link) {
		if (!conn->fence_link || rpc_peer_has_link(peer, conn->fence_link))
			continue;
		conn->fence_link = 0;
		spin_lock_irq(&conn->lock);
		conn->fenced = true;
		rpc_conn_wake(conn);
		spin_unlock_irq(&conn->lock);
	}
}

/* The lost link may only be silent, so this ends its connections itself. */
static void rpc_take_fence(struct rpc_conn *conn, struct rpc_buffer *inbox)
{
	const struct rpc_call *fence = inbox->data;
	u32 number = le32_to_cpu(fence->serial);
	struct rpc_peer *peer = conn->peer;
	struct rpc_conn *other;

	rpc_conn_check_post(conn, rpc_post_inbox(&conn->endpoint, inbox));
	spin_lock(&peer->lock);
	if (conn->fence_link || !number || number == conn->link_number) {
		rpc_conn_end(conn, "a fence that cannot be answered");
	} else {
		conn->fence_link = number;
		list_for_each_entry(other, &peer->conns, link)
			if (other->link_number == number)
				rpc_conn_end(other, NULL);
		rpc_answer_fences(peer);
	}
	spin_unlock(&peer->lock);
}

/* Returns the request that the message starts, if it starts one. */
static struct rpc_request *rpc_take_call(struct rpc_conn *conn,
					 const struct dat_dto_completion_event_data *dto)
{
	u32 length = dto->operation == DAT_DTO_RECEIVE ? dto->transfered_length : 0;
	struct rpc_buffer *inbox = dto->user_cookie.as_ptr;
	const struct rpc_call *call = inbox->data;
	const char *fault = rpc_check_call(call, length, &conn->limits);
	struct rpc_request *request;

	if (unlikely(fault)) {
		rpc_conn_end(conn, fault);
		return NULL;
	}
	if (unlikely(call->type == RPC_FENCE)) {
		rpc_take_fence(conn, inbox);
		return NULL;
	}
	request = conn->peer->requests[le16_to_cpu(call->tag)];
	if (unlikely(cmpxchg(&request->conn, NULL, conn))) {
		rpc_conn_end(conn, "a call whose tag is in use");
		return NULL;
	}
	request->inbox = inbox;
	return request;
}

/* In softirq context. */
void rpc_conn_upcall(void *context, const struct dat_event *event, bool more)
{
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	bool moved = dto->operation == DAT_DTO_RDMA_READ || dto->operation == DAT_DTO_RDMA_WRITE;
	struct rpc_request *request = NULL;
	struct rpc_conn *conn = context;

	if (unlikely(dto->status))
		rpc_conn_end(conn, dto->status == DAT_DTO_ERR_FLUSHED ? NULL :
				   dat_dto_status_name(dto->status));
	else
		request = moved ? dto->user_cookie.as_ptr : rpc_take_call(conn, dto);

	spin_lock_irq(&conn->lock);
	if (request && moved) {
		request->error = 0;
		list_move_tail(&request->link, &conn->ready);
	} else if (request) {
		request->step = RPC_STEP_START;
		conn->requests++;
		list_add_tail(&request->link, &conn->ready);
	}
	/* Waiting for the next event lets the replies share a message. */
	if (!conn->atomic)
		rpc_conn_wake(conn);
	else if (!more)
		rpc_conn_run(conn);
	spin_unlock_irq(&conn->lock);
}
