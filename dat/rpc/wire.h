/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the ends say to each other, in little-endian order. Documentation/rpc.md describes it.
 * This header and wire.c also build in user space, for the fuzzer.
 */
#ifndef DAT_RPC_WIRE_H
#define DAT_RPC_WIRE_H

#include <linux/types.h>
#include <asm/byteorder.h>
#ifdef __KERNEL__
#include <linux/string.h>
#else
#include <stdbool.h>
#include <string.h>
#endif

#define RPC_MAGIC		0x31435244	/* "DRC1"; the digit is the format's version */
#define RPC_TOKEN_SIZE		24
#define RPC_PAD(length)		(((length) + 7) & ~7U)

/* What an end can take. */
struct rpc_limits {
	__u32 credits;
	__u32 queues;
	__u32 message;
	__u32 inline_bulk;
	__u32 bulk;
};

/* The counts go less one, so that each fits a byte and none can be zero. */
struct rpc_wire_limits {
	__u8 last_tag;
	__u8 last_queue;
	__le16 message;
	__le16 inline_bulk;
	__le16 bulk_kib;
};

/* These three are private data, of which InfiniBand carries 56 bytes. */
struct rpc_hello {
	__le32 magic;
	__le32 link;		/* the same for a path's queues, and new at each reconnect */
	__le64 session;		/* random */
	__le32 service;
	__le32 version;
	struct rpc_wire_limits limits;
	__u8 token[RPC_TOKEN_SIZE];
};

struct rpc_welcome {
	__le32 magic;
	__le32 zero;
	__le64 service_id;	/* random for each dat_rpc_listen() */
	__le64 peer_id;		/* changes when the service has forgotten the session */
	struct rpc_wire_limits limits;
	__u8 token[RPC_TOKEN_SIZE];
};

enum rpc_refusal_reason {
	RPC_REFUSED_FORMAT	= 1,
	RPC_REFUSED_SERVICE	= 2,
	RPC_REFUSED_VERSION	= 3,
	RPC_REFUSED_ADMISSION	= 4,
	RPC_REFUSED_FULL	= 5,
	RPC_REFUSED_RESOURCES	= 6,
};

struct rpc_refusal {
	__le32 magic;
	__le32 reason;
	__le32 service;
	__le32 version;
};

enum rpc_type {
	RPC_CALL	= 1,
	RPC_FENCE	= 2,
};

#define RPC_CALL_SENDS		0x1	/* the bulk data goes to the service */
#define RPC_CALL_RDMA		0x2	/* it is at the address and key, not in a message */
#define RPC_CALL_INVALIDATE	0x4	/* the reply may end that key */

/* The message follows, and from the next multiple of 8 any inline data. */
struct rpc_call {
	__u8 type;
	__u8 flags;
	__le16 tag;
	__le16 message_length;
	__le16 reply_room;
	__le32 serial;		/* new each time the tag is used; in a fence, the lost link */
	__le32 bulk_length;
	__le64 address;
	__le32 key;
	__le32 zero;
};

#define RPC_REPLY_INLINE	0x1
#define RPC_REPLY_TOO_LONG	0x2

/*
 * The same follow, each padded to a multiple of 8, and then perhaps another reply. The message
 * that answers a fence has, for each tag, the serial of the last call that was started.
 */
struct rpc_reply {
	__u8 type;
	__u8 flags;
	__le16 tag;
	__le16 message_length;
	__le16 zero;
	__le32 status;
	__le32 bulk_length;
};

/* The longest message in either direction. */
static inline __u32 rpc_buffer_size(const struct rpc_limits *limits)
{
	__u32 call = RPC_PAD(limits->message) + RPC_PAD(limits->inline_bulk);
	__u32 fence = RPC_PAD(limits->credits * 4);

	return sizeof(struct rpc_call) + (call > fence ? call : fence);
}

static inline __u32 rpc_reply_size(const struct rpc_reply *reply)
{
	return sizeof(*reply) + RPC_PAD(__le16_to_cpu(reply->message_length)) +
	       (reply->flags & RPC_REPLY_INLINE ? RPC_PAD(__le32_to_cpu(reply->bulk_length)) : 0);
}

void rpc_limits_encode(struct rpc_wire_limits *wire, const struct rpc_limits *limits);
void rpc_limits_reduce(struct rpc_limits *limits, const struct rpc_wire_limits *wire);

/* Each returns NULL, or what is wrong. */
const char *rpc_check_hello(struct rpc_hello *hello, const void *data, int length);
const char *rpc_check_welcome(struct rpc_welcome *welcome, const void *data, int length,
			      const struct rpc_limits *asked);
const char *rpc_check_call(const struct rpc_call *call, __u32 length,
			   const struct rpc_limits *limits);
const char *rpc_check_reply(const struct rpc_reply *reply, __u32 length,
			    const struct rpc_limits *limits);
const char *rpc_check_answer(const struct rpc_reply *reply, const struct rpc_call *call);

#endif /* DAT_RPC_WIRE_H */
