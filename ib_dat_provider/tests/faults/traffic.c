// SPDX-License-Identifier: GPL-2.0-only
/*
 * A round writes a pattern to the server, reads it back and sends a message.
 * Both EPs share a PZ, so the client can bind the window that it then uses.
 * Everything here but the entry points runs under the rig's lock.
 */
#include <linux/delay.h>
#include <linux/vmalloc.h>

#include "faults.h"

/* Transfers start at an odd place and cross into a second page. */
#define DATA_OFFSET	101
#define DATA_SIZE	(PAGE_SIZE + 903)
#define MESSAGE_SIZE	300
#define SHORT_SIZE	48
#define FENCE		DAT_COMPLETION_BARRIER_FENCE_FLAG

static struct dat_lmr_triplet local_range(struct rig *rig, const u8 *start, size_t size)
{
	return (struct dat_lmr_triplet) {
		.lmr_context = rig->local.lmr_context,
		.virtual_address = rig->local.address + (start - (u8 *)&rig->memory->local),
		.segment_length = size,
	};
}

static union dat_context next_cookie(const struct rig *rig, enum rig_queue_id id)
{
	return (union dat_context) { .as_64 = rig->queue[id].posted * RIG_QUEUES + id };
}

/* Books the post that returned @ret. */
static u32 posted(struct rig *rig, enum rig_queue_id id, u32 flags, u32 ret)
{
	struct rig_queue *queue = &rig->queue[id];
	u64 bit = BIT_ULL(queue->posted & 63);

	if (ret) {
		rig->failed = true;
		return ret;
	}
	queue->posted++;
	if (flags & DAT_COMPLETION_SUPPRESS_FLAG) {
		queue->suppressed |= bit;
	} else {
		queue->suppressed &= ~bit;
		queue->owed = queue->posted;
	}
	return DAT_SUCCESS;
}

static union dat_context cookie(const struct rig *rig)
{
	return next_cookie(rig, CLIENT_REQUESTS);
}

static u32 requested(struct rig *rig, u32 ret)
{
	return posted(rig, CLIENT_REQUESTS, 0, ret);
}

static u32 post_receive(struct rig *rig, enum rig_queue_id id)
{
	bool server = id == SERVER_RECEIVES;
	u8 *buffer = rig->memory->local.inbox + (server ? 0 : PAGE_SIZE / 2);
	struct dat_lmr_triplet range = local_range(rig, buffer, MESSAGE_SIZE);
	struct dat_ep *ep = server ? rig->server.ep : rig->client.ep;

	if (server && rig->shared)
		return posted(rig, id, 0,
			      dat_srq_post_recv(rig->srq, 1, &range, next_cookie(rig, id)));
	return posted(rig, id, 0, dat_ep_post_recv(ep, 1, &range, next_cookie(rig, id), 0));
}

static u32 post_write_and_read(struct rig *rig, u32 key, u32 flags)
{
	struct dat_rmr_triplet remote = {
		.rmr_context = key,
		.target_address = rig->target.address + DATA_OFFSET,
		.segment_length = DATA_SIZE,
	};
	u8 *sink = rig->memory->local.sink + DATA_OFFSET;
	struct dat_lmr_triplet to[] = {
		local_range(rig, sink, 500),
		local_range(rig, sink + 500, DATA_SIZE - 500),
	};
	struct dat_lmr_triplet from;
	struct dat_ep *ep = rig->client.ep;

	from = local_range(rig, rig->memory->local.source + DATA_OFFSET, DATA_SIZE);
	return posted(rig, CLIENT_REQUESTS, flags,
		      dat_ep_post_rdma_write(ep, 1, &from, cookie(rig), &remote, flags)) ?:
	       posted(rig, CLIENT_REQUESTS, flags,
		      dat_ep_post_rdma_read(ep, 2, to, cookie(rig), &remote, flags));
}

static u32 post_message(struct rig *rig, u32 invalidate)
{
	struct dat_lmr_triplet from;

	from = local_range(rig, rig->memory->local.source + DATA_OFFSET, MESSAGE_SIZE);
	return requested(rig, dat_ep_post_send_with_invalidate(rig->client.ep, 1, &from,
							       cookie(rig), FENCE, invalidate,
							       invalidate));
}

static u32 post_window(struct rig *rig)
{
	struct dat_lmr_triplet range = {
		.lmr_context = rig->target.lmr_context,
		.virtual_address = rig->target.address + DATA_OFFSET,
		.segment_length = DATA_SIZE,
	};
	u32 key;

	return requested(rig, dat_rmr_bind(rig->rmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG |
					   DAT_MEM_PRIV_REMOTE_WRITE_FLAG, rig->client.ep,
					   cookie(rig), 0, &key)) ?:
	       post_write_and_read(rig, key, 0) ?: post_message(rig, key);
}

static size_t message_size(const struct rig *rig)
{
	return rig->round == ROUND_SHORT_RELAY ? SHORT_SIZE : MESSAGE_SIZE;
}

/* The pause lets the read land, while the lock keeps this CPU from polling for it. */
static u32 post_relay(struct rig *rig)
{
	struct dat_lmr_triplet buffer = {
		.lmr_context = rig->mapped.lmr_context,
		.virtual_address = rig->mapped.address,
		.segment_length = message_size(rig),
	};
	struct dat_rmr_triplet remote = {
		.rmr_context = rig->target.rmr_context,
		.target_address = rig->target.address + DATA_OFFSET,
		.segment_length = message_size(rig),
	};
	u32 ret, quiet = DAT_COMPLETION_SUPPRESS_FLAG;
	struct dat_ep *ep = rig->client.ep;

	ret = requested(rig, dat_rmr_invalidate(rig->rmr, ep, cookie(rig), 0)) ?:
	      post_write_and_read(rig, remote.rmr_context, 0) ?:
	      posted(rig, CLIENT_REQUESTS, quiet,
		     dat_ep_post_rdma_read(ep, 1, &buffer, cookie(rig), &remote, quiet));
	mdelay(rig->dawdle_ms);
	return ret ?: requested(rig, dat_ep_post_send(ep, 1, &buffer, cookie(rig), FENCE));
}

static struct scatterlist *scatter(struct scatterlist *sgl, u8 *buffer, size_t size)
{
	size_t head = min_t(size_t, size, PAGE_SIZE - DATA_OFFSET);

	sg_init_table(sgl, size > head ? 2 : 1);
	sg_set_page(sgl, vmalloc_to_page(buffer), head, DATA_OFFSET);
	if (size > head)
		sg_set_page(sgl + 1, vmalloc_to_page(buffer + PAGE_SIZE), size - head, 0);
	return sgl;
}

static u32 post_scatter(struct rig *rig)
{
	struct rig_memory *memory = rig->memory;
	struct scatterlist *source = scatter(rig->sg_source, memory->sg_source, DATA_SIZE);
	struct scatterlist *target = scatter(rig->sg_target, memory->sg_target, DATA_SIZE);
	struct scatterlist *sink = scatter(rig->sg_sink, memory->sg_sink, DATA_SIZE);
	struct scatterlist *message = scatter(rig->sg_message, memory->sg_message, MESSAGE_SIZE);
	struct dat_ep *ep = rig->client.ep;
	struct dat_rmr_triplet remote;

	return requested(rig, dat_rmr_bind_sg(rig->rmr, target, 2, DAT_MEM_PRIV_REMOTE_READ_FLAG |
					      DAT_MEM_PRIV_REMOTE_WRITE_FLAG, ep, cookie(rig), 0,
					      &remote)) ?:
	       requested(rig, dat_ep_post_rdma_write_sg(ep, source, 2, cookie(rig), &remote, 0)) ?:
	       requested(rig, dat_ep_post_rdma_read_sg(ep, sink, 2, cookie(rig), &remote, 0)) ?:
	       requested(rig, dat_ep_post_send_sg(ep, message, 1, cookie(rig), FENCE));
}

/* No two rounds have the same pattern, even in rigs that had the same memory. */
static void fill_sources(struct rig_memory *memory)
{
	u8 *source = memory->local.source + DATA_OFFSET;
	u8 first = source[0] + 1;

	memset(source, first, DATA_SIZE / 2);
	memset(source + DATA_SIZE / 2, (u8)~first, DATA_SIZE - DATA_SIZE / 2);
	memcpy(memory->sg_source + DATA_OFFSET, source, DATA_SIZE);
	memcpy(memory->sg_message + DATA_OFFSET, source, MESSAGE_SIZE);
}

static u32 start_round(struct rig *rig, enum rig_round round)
{
	u32 quiet = DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_MORE_FLAG;
	u32 ret;

	fill_sources(rig->memory);
	rig->round = round;
	rig->in_round = true;
	ret = post_receive(rig, SERVER_RECEIVES);
	if (ret)
		return ret;
	if (round == ROUND_WINDOW)
		return post_window(rig);
	if (round == ROUND_SCATTER)
		return post_scatter(rig);
	if (round >= ROUND_RELAY)
		return post_relay(rig);
	return post_write_and_read(rig, rig->target.rmr_context,
				   round == ROUND_CHAINED ? quiet : 0) ?: post_message(rig, 0);
}

static bool queue_is_settled(const struct rig *rig, enum rig_queue_id id)
{
	return rig->queue[id].next >= rig->queue[id].owed;
}

/* An SRQ keeps its buffers when a connection ends. */
bool traffic_is_settled(const struct rig *rig, const struct rig_end *end)
{
	if (end == &rig->server)
		return rig->shared || queue_is_settled(rig, SERVER_RECEIVES);
	return queue_is_settled(rig, CLIENT_REQUESTS) && queue_is_settled(rig, CLIENT_RECEIVES);
}

static void finish_round(struct rig *rig)
{
	struct rig_memory *memory = rig->memory;
	u8 *sink = rig->round == ROUND_SCATTER ? memory->sg_sink : memory->local.sink;
	u8 *source = memory->local.source + DATA_OFFSET;

	if (memcmp(sink + DATA_OFFSET, source, DATA_SIZE))
		complain(rig, "a round of kind %d read back the wrong data", rig->round);
	if (memcmp(memory->local.inbox, source, message_size(rig)))
		complain(rig, "a round of kind %d received the wrong message", rig->round);
	rig->in_round = false;
	rig->rounds++;
	if (rig->repeat && rig->rounds % ROUND_KINDS)
		start_round(rig, rig->rounds % ROUND_KINDS);
}

static void completed(struct rig *rig, u64 tag, enum dat_dto_completion_status status)
{
	enum rig_queue_id id = do_div(tag, RIG_QUEUES);
	struct rig_queue *queue = &rig->queue[id];

	if (tag < queue->first)
		return;
	while (queue->next < tag && queue->suppressed & BIT_ULL(queue->next & 63))
		queue->next++;
	if (tag != queue->next || tag >= queue->posted)
		complain(rig, "post %llu of queue %d came in place of %llu", tag, id,
			 queue->next);
	queue->next = tag + 1;
	if (status)
		rig->failed = true;
	if (rig->in_round && !rig->failed && queue_is_settled(rig, CLIENT_REQUESTS) &&
	    queue_is_settled(rig, SERVER_RECEIVES))
		finish_round(rig);
}

void traffic_upcall(void *instance, const struct dat_event *event, bool more)
{
	const union dat_event_data *data = &event->event_data;
	struct rig *rig = instance;

	spin_lock_bh(&rig->lock);
	if (event->event_number == DAT_RMR_BIND_COMPLETION_EVENT)
		completed(rig, data->rmr_completion_event_data.user_cookie.as_64,
			  data->rmr_completion_event_data.status);
	else
		completed(rig, data->dto_completion_event_data.user_cookie.as_64,
			  data->dto_completion_event_data.status);
	spin_unlock_bh(&rig->lock);
	wake_up_all(&rig->wait);
}

u32 traffic_post_receive(struct rig *rig, enum rig_queue_id queue)
{
	u32 ret;

	spin_lock_bh(&rig->lock);
	ret = post_receive(rig, queue);
	spin_unlock_bh(&rig->lock);
	return ret;
}

u32 traffic_start(struct rig *rig, enum rig_round round)
{
	u32 ret;

	spin_lock_bh(&rig->lock);
	ret = start_round(rig, round);
	spin_unlock_bh(&rig->lock);
	return ret;
}

/* One round. A transfer that fails must end the connection by itself. */
u32 traffic_run(struct rig *rig, enum rig_round round)
{
	u32 ret = traffic_start(rig, round);

	if (ret)
		return ret;
	rig_await(rig, !rig->in_round || rig->client.outcome || rig->server.outcome);
	return rig_holds(rig, rig->in_round) ? RIG_FAILED_LATER : DAT_SUCCESS;
}
