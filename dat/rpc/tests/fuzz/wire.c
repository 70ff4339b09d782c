// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as each thing that a peer sends. What passes must lie within them and the limits. */
#include <assert.h>
#include <stdlib.h>

#include "../../wire.h"

static const struct rpc_limits ours = { 16, 4, 100, 200, 8192 };

static void take_limits(const struct rpc_wire_limits *wire)
{
	struct rpc_limits limits = ours;

	rpc_limits_reduce(&limits, wire);
	assert(limits.credits && limits.credits <= ours.credits);
	assert(limits.queues && limits.queues <= ours.queues);
	assert(limits.bulk <= ours.bulk && rpc_buffer_size(&limits) <= rpc_buffer_size(&ours));
}

static void take_call(const struct rpc_call *call, __u32 size)
{
	if (rpc_check_call(call, size, &ours) || call->type != RPC_CALL)
		return;
	assert(size <= rpc_buffer_size(&ours) && call->tag < ours.credits);
	assert(sizeof(*call) + call->message_length <= size && call->bulk_length <= ours.bulk);
	if (call->flags & RPC_CALL_SENDS && !(call->flags & RPC_CALL_RDMA))
		assert(sizeof(*call) + RPC_PAD(call->message_length) + call->bulk_length == size);
	if (!(call->flags & (RPC_CALL_SENDS | RPC_CALL_RDMA)))
		assert(sizeof(struct rpc_reply) + RPC_PAD(call->reply_room) +
		       RPC_PAD(call->bulk_length) <= rpc_buffer_size(&ours));
}

static void take_replies(const struct rpc_reply *reply, __u32 left)
{
	struct rpc_call call = { .type = RPC_CALL, .reply_room = 10, .bulk_length = 20 };

	while (!rpc_check_reply(reply, left, &ours)) {
		assert(rpc_reply_size(reply) <= left && reply->tag < ours.credits);
		if (reply->type == RPC_FENCE)
			assert(sizeof(*reply) + 4 * ours.credits <= left);
		else if (!rpc_check_answer(reply, &call))
			assert(reply->message_length <= 10 && reply->bulk_length <= 20 &&
			       sizeof(*reply) + reply->message_length + reply->bulk_length <= left);
		left -= rpc_reply_size(reply);
		reply = (void *)reply + rpc_reply_size(reply);
	}
}

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size)
{
	void *message = memcpy(malloc(size), data, size);
	struct rpc_welcome welcome;
	struct rpc_hello hello;

	if (!rpc_check_hello(&hello, data, size))
		take_limits(&hello.limits);
	if (!rpc_check_welcome(&welcome, data, size, &ours))
		take_limits(&welcome.limits);
	take_call(message, size);
	take_replies(message, size);
	free(message);
	return 0;
}
