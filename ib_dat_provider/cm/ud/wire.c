// SPDX-License-Identifier: GPL-2.0-only
/*
 * Encoding, checking and matching ucm's messages. These are pure functions.
 *
 * ucm has room for an alternate path, which it leaves zero and never reads. Our own fields
 * go there, so one format serves stock peers and ours.
 */
#include <asm/byteorder.h>
#ifdef __KERNEL__
#include <linux/string.h>
#else
#include <string.h>
#endif

#include "cm/ud/wire.h"

#define UCM_VERSION		9
#define UCM_OLDEST_VERSION	6
#define UCM_MTU_2048		4
#define UCM_MTU_4096		5
/* The opcode is added, so that a peer which copies our fields into its answer is not believed. */
#define UCM_MAGIC		0x6b444100

struct ucm_wire_address {
	__u16 family;
	__be16 lid;
	__be32 qpn;
	__u8 gid[16];
	__u16 zero;
	__u8 sl;
	__u8 qp_type;
};

struct ucm_wire {
	__be16 version;
	__be16 op;
	__be16 from_port, to_port;
	__be32 from_manager, to_manager;
	__be16 size;
	__u16 padding;
	__be32 from_id, to_id;
	__u8 reads_in;				/* from version 7 */
	__u8 from_port_high, to_port_high;	/* these and the next from version 8 */
	__u8 resends;
	__u8 mtu;				/* from version 9 */
	__u8 zero[3];
	struct ucm_wire_address from, to;

	__be32 magic;
	__be32 psn;
	__u8 from_ip[16], to_ip[16];
	__u8 reads_out;
	__u8 tos;
	__u8 refusal;
	__u8 spare[13];
};

_Static_assert(sizeof(struct ucm_wire) == UCM_HEADER_SIZE, "the header has no padding");

static bool ucm_has_data(unsigned int op)
{
	return op == UCM_REQ || op == UCM_REP || op == UCM_REJECT;
}

static void ucm_encode_address(struct ucm_wire_address *wire, const struct ucm_end *end)
{
	wire->lid = __cpu_to_be16(end->lid);
	wire->qpn = __cpu_to_be32(end->qpn);
	memcpy(wire->gid, end->gid, sizeof(wire->gid));
	wire->sl = end->sl;
	wire->qp_type = end->qp_type;
}

/* @buffer has room for UCM_MAX_MESSAGE bytes. Returns the length. */
size_t ucm_encode(const struct ucm_message *message, void *buffer)
{
	size_t size = ucm_has_data(message->op) ? message->size : 0;
	struct ucm_wire wire = {
		.version = __cpu_to_be16(UCM_VERSION),
		.op = __cpu_to_be16(message->op),
		.from_port = __cpu_to_be16(message->from.port & 0xffff),
		.to_port = __cpu_to_be16(message->to.port & 0xffff),
		.from_manager = __cpu_to_be32(message->from.manager_qpn),
		.to_manager = __cpu_to_be32(message->to.manager_qpn),
		.size = __cpu_to_be16(size),
		.from_id = __cpu_to_be32(message->from.id),
		.to_id = __cpu_to_be32(message->to.id),
		.reads_in = message->reads_in,
		.from_port_high = message->from.port >> 16,
		.to_port_high = message->to.port >> 16,
		.resends = message->resends,
		.mtu = message->mtu,
	};

	ucm_encode_address(&wire.from, &message->from);
	ucm_encode_address(&wire.to, &message->to);
	if (message->extended) {
		wire.magic = __cpu_to_be32(UCM_MAGIC + message->op);
		wire.psn = __cpu_to_be32(message->psn);
		memcpy(wire.from_ip, message->from.ip, sizeof(wire.from_ip));
		memcpy(wire.to_ip, message->to.ip, sizeof(wire.to_ip));
		wire.reads_out = message->reads_out;
		wire.tos = message->tos;
		wire.refusal = message->refusal;
	}
	memcpy(buffer, &wire, sizeof(wire));
	memcpy((__u8 *)buffer + sizeof(wire), message->data, size);
	return sizeof(wire) + size;
}

static void ucm_decode_address(struct ucm_end *end, const struct ucm_wire_address *wire)
{
	end->lid = __be16_to_cpu(wire->lid);
	end->qpn = __be32_to_cpu(wire->qpn);
	memcpy(end->gid, wire->gid, sizeof(end->gid));
	end->sl = wire->sl;
	end->qp_type = wire->qp_type;
}

static void ucm_decode_extension(struct ucm_message *message, const struct ucm_wire *wire)
{
	message->extended = __be32_to_cpu(wire->magic) == UCM_MAGIC + (__u32)message->op;
	if (!message->extended) {
		message->psn = UCM_STOCK_PSN;
		message->reads_out = message->reads_in;
		message->refusal = UCM_NO_LISTENER;
		return;
	}
	message->psn = __be32_to_cpu(wire->psn) & UCM_PSN_MASK;
	memcpy(message->from.ip, wire->from_ip, sizeof(wire->from_ip));
	memcpy(message->to.ip, wire->to_ip, sizeof(wire->to_ip));
	message->reads_out = wire->reads_out;
	message->tos = wire->tos;
	message->refusal = wire->refusal;
}

/* A request and a reply name the QP that the receiver will be aimed at. */
static bool ucm_offer_is_sound(const struct ucm_message *message)
{
	const struct ucm_end *from = &message->from;

	return from->qpn > 1 && from->qpn < 0xffffff && from->id && message->mtu <= UCM_MTU_4096 &&
	       (from->qp_type == UCM_QP_RC || from->qp_type == UCM_QP_UD) &&
	       (message->op == UCM_REP || (!message->to.id && message->to.port & 0xffff));
}

/* Returns false for anything that is to be dropped. */
bool ucm_decode(struct ucm_message *message, const void *buffer, size_t length)
{
	unsigned int version, op;
	struct ucm_wire wire;
	size_t size;

	if (length < sizeof(wire))
		return false;
	memcpy(&wire, buffer, sizeof(wire));
	version = __be16_to_cpu(wire.version);
	op = __be16_to_cpu(wire.op);
	if (version < UCM_OLDEST_VERSION || op < UCM_REQ || op >= UCM_OPS)
		return false;

	memset(message, 0, sizeof(*message));
	message->op = op;
	message->from.port = __be16_to_cpu(wire.from_port);
	message->to.port = __be16_to_cpu(wire.to_port);
	message->from.manager_qpn = __be32_to_cpu(wire.from_manager);
	message->to.manager_qpn = __be32_to_cpu(wire.to_manager);
	message->from.id = __be32_to_cpu(wire.from_id);
	message->to.id = __be32_to_cpu(wire.to_id);
	message->reads_in = version >= 7 ? wire.reads_in : UCM_ANY_READS;
	if (version >= 8) {
		message->from.port |= wire.from_port_high << 16;
		message->to.port |= wire.to_port_high << 16;
		message->resends = wire.resends;
	}
	message->mtu = version >= 9 && wire.mtu ? wire.mtu : UCM_MTU_2048;
	ucm_decode_address(&message->from, &wire.from);
	ucm_decode_address(&message->to, &wire.to);
	ucm_decode_extension(message, &wire);

	/* Stock leaves an earlier message's size in one that has no data. */
	size = ucm_has_data(op) ? __be16_to_cpu(wire.size) : 0;
	if (size > length - sizeof(wire))
		size = length - sizeof(wire);
	message->size = size < UCM_MAX_DATA ? size : UCM_MAX_DATA;
	memcpy(message->data, (const __u8 *)buffer + sizeof(wire), message->size);
	return (op != UCM_REQ && op != UCM_REP) || ucm_offer_is_sound(message);
}

/*
 * Does @theirs belong to the connection for which we send @ours? The caller has checked where
 * it came from. Our ids are random, so no message of an earlier connection passes.
 */
bool ucm_matches(const struct ucm_message *ours, bool passive, const struct ucm_message *theirs)
{
	if ((theirs->to.port ^ ours->from.port) & 0xffff ||
	    (theirs->from.port ^ ours->to.port) & 0xffff || (theirs->op == UCM_REQ && !passive))
		return false;
	/* Until the reply we know nothing more of the peer. Stock refuses with no ids at all. */
	if (!ours->to.id)
		return theirs->to.id == ours->from.id ||
		       (theirs->op == UCM_REFUSE && !theirs->extended && !theirs->to.id);
	if (theirs->from.id != ours->to.id || memcmp(theirs->from.gid, ours->to.gid, 16))
		return false;
	/* A requester that has had no reply does not know our id. */
	return theirs->to.id == ours->from.id ||
	       (passive && !theirs->to.id && (theirs->op == UCM_REQ || theirs->op == UCM_REFUSE));
}

/* Returns whether a message that belongs to no connection has an answer, and makes that. */
bool ucm_answer_stray(const struct ucm_message *stray, struct ucm_message *answer)
{
	memset(answer, 0, sizeof(*answer));
	answer->from = stray->to;
	answer->to = stray->from;
	answer->extended = true;
	answer->op = stray->op == UCM_DREQ ? UCM_DREP : UCM_REFUSE;
	answer->refusal = stray->op == UCM_REQ ? UCM_NO_LISTENER : UCM_GAVE_UP;
	return stray->op == UCM_REQ || stray->op == UCM_REP || stray->op == UCM_DREQ;
}
