// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as a message of ucm, and then as the inputs of its state machine. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cm/ud/machine.h"

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size);

static void take_message(const __u8 *data, size_t size)
{
	struct ucm_message message, again, answer;
	__u8 buffer[UCM_MAX_MESSAGE];

	if (!ucm_decode(&message, data, size))
		return;
	assert(message.op >= UCM_REQ && message.op < UCM_OPS && message.psn <= UCM_PSN_MASK);
	assert(message.size <= UCM_MAX_DATA && UCM_HEADER_SIZE + message.size <= size);
	if (message.op <= UCM_REP)
		assert(message.mtu >= 1 && message.mtu <= 5 && message.from.id &&
		       message.from.qpn > 1);

	assert(ucm_decode(&again, buffer, ucm_encode(&message, buffer)));
	assert(!memcmp(&again, &message, sizeof(message)));

	/* Its sender must recognise the answer, and two strangers must not answer each other. */
	if (ucm_answer_stray(&message, &answer)) {
		assert(ucm_decode(&again, buffer, ucm_encode(&answer, buffer)));
		assert(ucm_matches(&message, message.op == UCM_REP, &again));
		assert(!ucm_answer_stray(&again, &answer));
	}
}

static void take_inputs(const __u8 *data, size_t size)
{
	struct ucm_machine machine = { .datagram = size & 1, .patient = size & 2 };
	int established = 0, outcomes = 0;

	for (size_t i = 0; i < size; i++) {
		struct ucm_actions actions = ucm_step(&machine, data[i] % UCM_INPUTS);

		assert(!(actions.established && outcomes));
		established += actions.established;
		outcomes += !!actions.outcome;
		assert(established <= 1 && outcomes <= 1 && actions.send < UCM_OPS);
	}
	/* Once it is closed, silence alone ends it. */
	ucm_step(&machine, UCM_CLOSE);
	for (int i = 0; i < 100; i++)
		ucm_step(&machine, UCM_TIMER);
	assert(machine.state == UCM_DONE);
}

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size)
{
	take_message(data, size);
	take_inputs(data, size);
	return 0;
}
