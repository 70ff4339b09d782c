/* SPDX-License-Identifier: GPL-2.0-only */
/* A datagram EP that plays a stock ucm, one message at a time, to the IA's UD manager. */
#ifndef DAT_CONFORMANCE_SCRIPT_H
#define DAT_CONFORMANCE_SCRIPT_H

#include "conformance.h"

enum { REQ = 1, REP, REJECT, REFUSE, RTU, DREQ, DREP };

#define SCRIPT_HEADER	148
#define SCRIPT_ID	0x1234
#define SCRIPT_QPN	0xffff00	/* which nobody has */

/* This is written from the format's description, and shares nothing with the provider. */
struct script_message {
	__be16 version, op, from_port, to_port;
	__be32 from_manager, to_manager;
	__be16 size, padding;
	__be32 from_id, to_id;
	u8 reads, ports_high[2], resends, mtu, zero[3];
	struct dat_ib_address from, to;
	__be32 magic, psn;
	u8 unused[48];
	u8 data[200];
};

struct script {
	struct kit_end *end;
	struct kit_buf *buffers;
	struct dat_ib_ah *ah;
	struct dat_ib_address own;
	struct script_message out;	/* the next, which a case may change */
	struct script_message in;	/* the last */
	u32 in_length;
};

struct script *script_start(struct kit *kit, u64 qual);
void script_send(struct script *script, u16 op, u32 length);
void script_expect(struct script *script, u16 op);
void script_follow(struct script *script);

#endif /* DAT_CONFORMANCE_SCRIPT_H */
