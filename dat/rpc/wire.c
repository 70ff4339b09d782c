// SPDX-License-Identifier: GPL-2.0-only
/* The checks of all that a peer sends. They keep no state, and read only what they are given. */
#include "wire.h"

#define RPC_KIB	1024

void rpc_limits_encode(struct rpc_wire_limits *wire, const struct rpc_limits *limits)
{
	wire->last_tag = limits->credits - 1;
	wire->last_queue = limits->queues - 1;
	wire->message = __cpu_to_le16(limits->message);
	wire->inline_bulk = __cpu_to_le16(limits->inline_bulk);
	wire->bulk_kib = __cpu_to_le16(limits->bulk / RPC_KIB);
}

static void rpc_reduce(__u32 *ours, __u32 theirs)
{
	if (theirs < *ours)
		*ours = theirs;
}

/* Whatever the peer has sent, no limit grows. */
void rpc_limits_reduce(struct rpc_limits *limits, const struct rpc_wire_limits *wire)
{
	rpc_reduce(&limits->credits, wire->last_tag + 1);
	rpc_reduce(&limits->queues, wire->last_queue + 1);
	rpc_reduce(&limits->message, __le16_to_cpu(wire->message));
	rpc_reduce(&limits->bulk, __le16_to_cpu(wire->bulk_kib) * RPC_KIB);
	rpc_reduce(&limits->inline_bulk, __le16_to_cpu(wire->inline_bulk));
	rpc_reduce(&limits->inline_bulk, limits->bulk);
}

/* Private data need not be aligned, so it is copied out. */
const char *rpc_check_hello(struct rpc_hello *hello, const void *data, int length)
{
	if (length < (int)sizeof(*hello))
		return "it speaks another protocol";
	memcpy(hello, data, sizeof(*hello));
	return __le32_to_cpu(hello->magic) == RPC_MAGIC ? NULL : "it speaks another protocol";
}

const char *rpc_check_welcome(struct rpc_welcome *welcome, const void *data, int length,
			      const struct rpc_limits *asked)
{
	struct rpc_limits limits = *asked;
	struct rpc_wire_limits agreed;

	if (length < (int)sizeof(*welcome))
		return "the server speaks another protocol";
	memcpy(welcome, data, sizeof(*welcome));
	if (__le32_to_cpu(welcome->magic) != RPC_MAGIC || welcome->zero)
		return "the server speaks another protocol";
	rpc_limits_reduce(&limits, &welcome->limits);
	rpc_limits_encode(&agreed, &limits);
	if (memcmp(&agreed, &welcome->limits, sizeof(agreed)))
		return "the server grants more than was asked";
	return NULL;
}

static const char *rpc_check_bulk(const struct rpc_call *call, const struct rpc_limits *limits)
{
	__u32 length = __le32_to_cpu(call->bulk_length);

	if (call->flags & RPC_CALL_RDMA)
		return length && length <= limits->bulk ? NULL : "a call with a bad bulk length";
	if (call->flags & RPC_CALL_INVALIDATE || call->address || call->key)
		return "a call with a key that it does not use";
	return length <= limits->inline_bulk ? NULL : "a call with too much inline data";
}

const char *rpc_check_call(const struct rpc_call *call, __u32 length,
			   const struct rpc_limits *limits)
{
	const char *fault;
	__u32 expected;

	if (length < sizeof(*call))
		return "a call that is too short";
	if (call->type == RPC_FENCE) {
		struct rpc_call plain = { .type = RPC_FENCE, .serial = call->serial };

		return length != sizeof(plain) || memcmp(call, &plain, length) ?
		       "a malformed fence" : NULL;
	}
	if (call->type != RPC_CALL || call->zero ||
	    call->flags & ~(RPC_CALL_SENDS | RPC_CALL_RDMA | RPC_CALL_INVALIDATE))
		return "a call of an unknown kind";
	if (__le16_to_cpu(call->tag) >= limits->credits)
		return "a call with a bad tag";
	if (__le16_to_cpu(call->message_length) > limits->message ||
	    __le16_to_cpu(call->reply_room) > limits->message)
		return "a call with too long a message";
	fault = rpc_check_bulk(call, limits);
	if (fault)
		return fault;

	expected = sizeof(*call) + RPC_PAD(__le16_to_cpu(call->message_length));
	if (call->flags == RPC_CALL_SENDS)
		expected += __le32_to_cpu(call->bulk_length);
	return length == expected ? NULL : "a call of the wrong length";
}

/* @length is what is left of the message, in which other replies may follow. */
const char *rpc_check_reply(const struct rpc_reply *reply, __u32 length,
			    const struct rpc_limits *limits)
{
	if (length < sizeof(*reply))
		return "a reply that is too short";
	if (reply->type == RPC_FENCE) {
		struct rpc_reply plain = {
			.type = RPC_FENCE,
			.message_length = __cpu_to_le16(limits->credits * sizeof(__le32)),
		};

		if (memcmp(reply, &plain, sizeof(plain)))
			return "a malformed answer to a fence";
	} else if (reply->type != RPC_CALL || reply->zero || reply->flags > RPC_REPLY_TOO_LONG) {
		return "a reply of an unknown kind";
	}
	if (__le16_to_cpu(reply->tag) >= limits->credits)
		return "a reply with a bad tag";
	if (__le32_to_cpu(reply->bulk_length) > limits->bulk)
		return "a reply with a bad bulk length";
	return rpc_reply_size(reply) <= length ? NULL : "a reply that is too short";
}

/* Does a well-formed reply keep to what its call has allowed? */
const char *rpc_check_answer(const struct rpc_reply *reply, const struct rpc_call *call)
{
	__u32 room = call->flags & RPC_CALL_SENDS ? 0 : __le32_to_cpu(call->bulk_length);
	__u32 bulk = __le32_to_cpu(reply->bulk_length);
	bool is_inline = reply->flags & RPC_REPLY_INLINE;

	if (__le16_to_cpu(reply->message_length) > __le16_to_cpu(call->reply_room) || bulk > room)
		return "a reply that is longer than its call allows";
	if (is_inline != (bulk && !(call->flags & RPC_CALL_RDMA)))
		return "a reply whose bulk data has come the wrong way";
	return NULL;
}
