// SPDX-License-Identifier: GPL-2.0-only
/*
 * ucm's states, as a pure function. A step changes the state and only then says what to
 * send, so even the promptest answer meets the new state.
 *
 * Any message may be lost, repeated, late or out of order. Whoever awaits an answer repeats
 * its message, and the other side repeats its answer. The side that has listened remembers
 * an ended connection for a while, since a late request would otherwise look like a new one.
 * The other side need not: ucm_answer_stray() has all that it would say.
 */
#include "cm/ud/machine.h"

#define UCM_FIRST_RESEND_MS	250
#define UCM_LAST_RESEND_MS	1000
#define UCM_TIME_WAIT_MS	10000
/* Resends before giving up, each about a second. */
#define UCM_REQ_RESENDS		70
#define UCM_REP_RESENDS		30
#define UCM_DREQ_RESENDS	20

#define UCM_NOTHING	((struct ucm_actions){})

/* Sends @op until the state is left. */
static struct ucm_actions ucm_await(struct ucm_machine *machine, __u8 state, __u8 op)
{
	machine->state = state;
	machine->resends = 0;
	machine->silence = 0;
	return (struct ucm_actions){ .send = op, .timer_ms = UCM_FIRST_RESEND_MS };
}

static struct ucm_actions ucm_resend(struct ucm_machine *machine, __u8 op)
{
	machine->resends += machine->resends < 255;
	machine->silence++;
	return (struct ucm_actions){
		.send = op,
		.timer_ms = machine->resends == 1 ? 2 * UCM_FIRST_RESEND_MS : UCM_LAST_RESEND_MS,
	};
}

static struct ucm_actions ucm_answer(__u8 op)
{
	return (struct ucm_actions){ .send = op };
}

/* Ends it, with one last message or none. */
static struct ucm_actions ucm_finish(struct ucm_machine *machine, __u8 op, __u8 outcome)
{
	machine->state = machine->passive ? UCM_TIME_WAIT : UCM_DONE;
	machine->last_word = op == UCM_REJECT ? UCM_REJECT : UCM_REFUSE;
	return (struct ucm_actions){
		.send = op,
		.timer_ms = machine->passive ? UCM_TIME_WAIT_MS : 0,
		.outcome = outcome,
	};
}

/* Datagram EPs have all that they came for by now. */
static struct ucm_actions ucm_establish(struct ucm_machine *machine, __u8 op)
{
	machine->state = machine->datagram ? UCM_TIME_WAIT : UCM_CONNECTED;
	return (struct ucm_actions){
		.send = op,
		.timer_ms = machine->datagram ? UCM_TIME_WAIT_MS : 0,
		.established = true,
	};
}

static struct ucm_actions ucm_idle(struct ucm_machine *machine, unsigned int input)
{
	if (input == UCM_CONNECT)
		return ucm_await(machine, UCM_AWAIT_REP, UCM_REQ);
	if (input == UCM_CLOSE)
		return ucm_finish(machine, 0, UCM_GOES_ON);
	if (input == UCM_REQ) {
		machine->passive = true;
		machine->state = UCM_AWAIT_CONSUMER;
	}
	return UCM_NOTHING;
}

static struct ucm_actions ucm_await_rep(struct ucm_machine *machine, unsigned int input)
{
	switch (input) {
	case UCM_CONNECT:	/* The peer has been found somewhere else. */
		return ucm_await(machine, UCM_AWAIT_REP, UCM_REQ);
	case UCM_REP:
		machine->state = UCM_REP_RECEIVED;
		return UCM_NOTHING;
	case UCM_WAIT:
		machine->silence = 0;
		return UCM_NOTHING;
	case UCM_REJECT:
		return ucm_finish(machine, 0, UCM_REJECTED);
	case UCM_REFUSE:
		return ucm_finish(machine, 0, UCM_REFUSED);
	case UCM_DREQ:		/* It has accepted and left, and the reply was lost. */
		return ucm_finish(machine, UCM_DREP, UCM_REFUSED);
	case UCM_CLOSE:
		return ucm_finish(machine, UCM_REFUSE, UCM_GOES_ON);
	case UCM_TIMER:
		if (machine->patient || machine->resends < UCM_REQ_RESENDS)
			return ucm_resend(machine, UCM_REQ);
		return ucm_finish(machine, UCM_REFUSE, UCM_TIMED_OUT);
	default:
		return UCM_NOTHING;
	}
}

static struct ucm_actions ucm_rep_received(struct ucm_machine *machine, unsigned int input)
{
	if (input == UCM_QP_READY)
		return ucm_establish(machine, UCM_RTU);
	return input == UCM_CLOSE ? ucm_finish(machine, UCM_REFUSE, UCM_GOES_ON) : UCM_NOTHING;
}

static struct ucm_actions ucm_await_consumer(struct ucm_machine *machine, unsigned int input)
{
	switch (input) {
	case UCM_REQ:
		return ucm_answer(UCM_WAIT);
	case UCM_REFUSE:
		machine->state = UCM_ABANDONED;
		return UCM_NOTHING;
	case UCM_ACCEPT:
		return ucm_await(machine, UCM_AWAIT_RTU, UCM_REP);
	case UCM_DECLINE:
		return ucm_finish(machine, UCM_REJECT, UCM_GOES_ON);
	case UCM_CLOSE:
		return ucm_finish(machine, UCM_REFUSE, UCM_GOES_ON);
	default:
		return UCM_NOTHING;
	}
}

static struct ucm_actions ucm_abandoned(struct ucm_machine *machine, unsigned int input)
{
	if (input == UCM_ACCEPT)
		return ucm_finish(machine, 0, UCM_REFUSED);
	if (input == UCM_DECLINE || input == UCM_CLOSE)
		return ucm_finish(machine, 0, UCM_GOES_ON);
	return UCM_NOTHING;
}

/* The peer may be connected already, so leaving this state takes a disconnect. */
static struct ucm_actions ucm_await_rtu(struct ucm_machine *machine, unsigned int input)
{
	struct ucm_actions actions;

	switch (input) {
	case UCM_RTU:
	case UCM_DATA:
		return ucm_establish(machine, 0);
	case UCM_REQ:
		return ucm_answer(UCM_REP);
	case UCM_REFUSE:
		return ucm_finish(machine, 0, UCM_REFUSED);
	case UCM_DREQ:		/* Only a peer that was connected says so. */
		if (machine->datagram)
			return ucm_establish(machine, UCM_DREP);
		machine->state = UCM_DREQ_RECEIVED;
		return (struct ucm_actions){ .established = true, .outcome = UCM_DISCONNECTED };
	case UCM_CLOSE:
		return machine->datagram ? UCM_NOTHING :
		       ucm_await(machine, UCM_AWAIT_DREP, UCM_DREQ);
	case UCM_TIMER:
		if (machine->resends < UCM_REP_RESENDS)
			return ucm_resend(machine, UCM_REP);
		actions = machine->datagram ? ucm_finish(machine, 0, UCM_GOES_ON) :
					      ucm_await(machine, UCM_AWAIT_DREP, UCM_DREQ);
		actions.outcome = UCM_TIMED_OUT;
		return actions;
	default:
		return UCM_NOTHING;
	}
}

/* A refusal that comes now answers an earlier copy of our request, and means nothing. */
static struct ucm_actions ucm_connected(struct ucm_machine *machine, unsigned int input)
{
	switch (input) {
	case UCM_REP:
		return ucm_answer(machine->passive ? 0 : UCM_RTU);
	case UCM_DREQ:
		machine->state = UCM_DREQ_RECEIVED;
		return (struct ucm_actions){ .outcome = UCM_DISCONNECTED };
	case UCM_CLOSE:
		return ucm_await(machine, UCM_AWAIT_DREP, UCM_DREQ);
	default:
		return UCM_NOTHING;
	}
}

static struct ucm_actions ucm_await_drep(struct ucm_machine *machine, unsigned int input)
{
	switch (input) {
	case UCM_REP:		/* Stock heeds no disconnect until it has had this. */
		return ucm_answer(machine->passive ? 0 : UCM_RTU);
	case UCM_DREQ:
		return ucm_finish(machine, UCM_DREP, UCM_GOES_ON);
	case UCM_DREP:
		return ucm_finish(machine, 0, UCM_GOES_ON);
	case UCM_TIMER:
		return machine->resends < UCM_DREQ_RESENDS ? ucm_resend(machine, UCM_DREQ) :
							     ucm_finish(machine, 0, UCM_GOES_ON);
	default:
		return UCM_NOTHING;
	}
}

static struct ucm_actions ucm_time_wait(struct ucm_machine *machine, unsigned int input)
{
	switch (input) {
	case UCM_REQ:
		return (struct ucm_actions){ .send = machine->last_word,
					     .timer_ms = UCM_TIME_WAIT_MS };
	case UCM_REP:
		return ucm_answer(machine->passive ? 0 : UCM_RTU);
	case UCM_DREQ:
		return ucm_answer(UCM_DREP);
	case UCM_TIMER:
		machine->state = UCM_DONE;
		return UCM_NOTHING;
	default:
		return UCM_NOTHING;
	}
}

struct ucm_actions ucm_step(struct ucm_machine *machine, unsigned int input)
{
	switch (machine->state) {
	case UCM_IDLE:
		return ucm_idle(machine, input);
	case UCM_AWAIT_REP:
		return ucm_await_rep(machine, input);
	case UCM_REP_RECEIVED:
		return ucm_rep_received(machine, input);
	case UCM_AWAIT_CONSUMER:
		return ucm_await_consumer(machine, input);
	case UCM_ABANDONED:
		return ucm_abandoned(machine, input);
	case UCM_AWAIT_RTU:
		return ucm_await_rtu(machine, input);
	case UCM_CONNECTED:
		return ucm_connected(machine, input);
	case UCM_DREQ_RECEIVED:
		return input == UCM_CLOSE ? ucm_finish(machine, UCM_DREP, UCM_GOES_ON) :
		       UCM_NOTHING;
	case UCM_AWAIT_DREP:
		return ucm_await_drep(machine, input);
	case UCM_TIME_WAIT:
		return ucm_time_wait(machine, input);
	default:
		return UCM_NOTHING;
	}
}
