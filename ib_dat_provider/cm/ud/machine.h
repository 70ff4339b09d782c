/* SPDX-License-Identifier: GPL-2.0-only */
/* The state machine of one connection over ucm. It also builds in user space, for a model. */
#ifndef IBD_CM_UD_MACHINE_H
#define IBD_CM_UD_MACHINE_H

#include "cm/ud/wire.h"

enum ucm_state {
	UCM_IDLE,
	UCM_AWAIT_REP,
	UCM_REP_RECEIVED,	/* our QP is yet to be aimed at the peer's */
	UCM_AWAIT_CONSUMER,
	UCM_ABANDONED,		/* the requester has given up, and the consumer has not answered */
	UCM_AWAIT_RTU,
	UCM_CONNECTED,
	UCM_DREQ_RECEIVED,	/* our QP is yet to be stopped */
	UCM_AWAIT_DREP,
	UCM_TIME_WAIT,		/* it only answers what the peer repeats */
	UCM_DONE,
};

/* An input is a message's opcode, or one of these. */
enum {
	UCM_CONNECT = UCM_OPS,
	UCM_QP_READY,
	UCM_ACCEPT,
	UCM_DECLINE,		/* the consumer rejects */
	UCM_CLOSE,		/* this side is done, in any state, and its QP has stopped */
	UCM_DATA,		/* the QP has had a packet */
	UCM_TIMER,
	UCM_INPUTS
};

/* How it has ended, if that was not this side's doing. Each connection reports one at most. */
enum ucm_outcome {
	UCM_GOES_ON,
	UCM_REJECTED,
	UCM_REFUSED,
	UCM_TIMED_OUT,
	UCM_DISCONNECTED,
};

struct ucm_machine {
	__u8 state;
	bool passive;
	bool datagram;		/* it only trades addresses, so nobody disconnects */
	bool patient;		/* a timeout of the consumer's ends the request, if anything must */
	__u8 resends;		/* of the present message; this stops at 255 */
	__u8 silence;		/* timers since the peer was last heard */
	__u8 last_word;		/* in time wait, the answer to a repeated request */
};

/* What to do after a step, in this order. */
struct ucm_actions {
	__u16 timer_ms;		/* or zero to leave the timer alone; a stale one does no harm */
	__u8 send;		/* an opcode, or zero */
	bool established;
	__u8 outcome;
};

struct ucm_actions ucm_step(struct ucm_machine *machine, unsigned int input);

#endif /* IBD_CM_UD_MACHINE_H */
