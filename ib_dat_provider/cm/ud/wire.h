/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The messages of ucm, uDAPL's connection manager over datagrams. Documentation/datagrams.md
 * has the format. This header and wire.c also build in user space, for the fuzzer.
 */
#ifndef IBD_CM_UD_WIRE_H
#define IBD_CM_UD_WIRE_H

#include <linux/types.h>
#ifndef __KERNEL__
#include <stdbool.h>
#include <stddef.h>
#endif

#define UCM_HEADER_SIZE		148
#define UCM_MAX_DATA		68
#define UCM_MAX_MESSAGE		(UCM_HEADER_SIZE + UCM_MAX_DATA)
#define UCM_QP_RC		2
#define UCM_QP_UD		4
#define UCM_PSN_MASK		0xffffff
/* A stock peer starts every connection with this packet number. */
#define UCM_STOCK_PSN		1
#define UCM_ANY_READS		255

enum ucm_op {
	UCM_REQ = 1,
	UCM_REP,
	UCM_REJECT,	/* by the consumer */
	UCM_REFUSE,	/* by the manager */
	UCM_RTU,
	UCM_DREQ,
	UCM_DREP,
	UCM_WAIT,	/* ours: the consumer has the request, and has yet to answer */
	UCM_OPS
};

enum ucm_refusal {
	UCM_GAVE_UP,
	UCM_NO_LISTENER,
	UCM_BUSY,
};

/* One side of a connection. */
struct ucm_end {
	__u32 port;		/* only its low 16 bits count */
	__u32 manager_qpn;
	__u32 id;		/* zero while it is not known */
	__u32 qpn;		/* the endpoint's */
	__u16 lid;
	__u8 sl;
	__u8 qp_type;
	__u8 gid[16];
	__u8 ip[16];		/* as IPv6; zero if the connect was to ucm's kind of address */
};

struct ucm_message {
	struct ucm_end from;
	struct ucm_end to;
	__u32 psn;		/* the first that the sender's QP will use */
	__u8 op;
	__u8 resends;
	__u8 mtu;		/* 1 to 5, for 256 to 4096 bytes */
	__u8 reads_in;
	__u8 reads_out;
	__u8 tos;
	__u8 refusal;
	bool extended;		/* it has our fields, which otherwise stand for what stock does */
	__u8 size;
	__u8 data[UCM_MAX_DATA];
};

size_t ucm_encode(const struct ucm_message *message, void *buffer);
bool ucm_decode(struct ucm_message *message, const void *buffer, size_t length);
bool ucm_matches(const struct ucm_message *ours, bool passive, const struct ucm_message *theirs);
bool ucm_answer_stray(const struct ucm_message *stray, struct ucm_message *answer);

#endif /* IBD_CM_UD_WIRE_H */
