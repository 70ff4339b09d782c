// SPDX-License-Identifier: GPL-2.0-only
/* The scripted ucm peer. Its first buffer is for sending, and the others receive. */
#include "script.h"

#define SCRIPT_RECEIVES	8
#define SCRIPT_STRIDE	512

static_assert(offsetof(struct script_message, data) == SCRIPT_HEADER);

static void script_listen(struct script *script, u64 index)
{
	struct dat_lmr_triplet room = kit_local(script->buffers, index * SCRIPT_STRIDE,
						SCRIPT_STRIDE);

	KIT_OK(script->end->kit->test, dat_ib_post_recv_ud(script->end->ep, 1, &room,
							   kit_cookie(index), 0));
}

/* The next message is then a request to @qual. */
struct script *script_start(struct kit *kit, u64 qual)
{
	struct script *script = kit_alloc(kit, sizeof(*script));
	struct dat_ep_attr attr = datagram_attr(kit);
	struct dat_ib_address manager;
	struct kunit *test = kit->test;

	script->end = kit_end(kit, &attr);
	script->buffers = kit_buf(kit, (SCRIPT_RECEIVES + 1) * SCRIPT_STRIDE, KIT_LOCAL);
	KIT_OK(test, dat_ib_ia_address(kit->ia, &manager));
	KIT_OK(test, dat_ib_ud_ah_create(script->end->ep, &manager, &script->ah));
	KIT_OK(test, dat_ib_ud_ep_address(script->end->ep, &script->own));
	for (int i = 1; i <= SCRIPT_RECEIVES; i++)
		script_listen(script, i);

	script->out = (struct script_message){
		.version = htons(9),
		.from_port = htons(1),
		.to_port = htons(qual),
		.from_manager = script->own.qpn,
		.to_manager = manager.qpn,
		.from_id = htonl(SCRIPT_ID),
		.reads = 2,
		.from = script->own,
		.to.lid = manager.lid,
	};
	script->out.from.family = 0;
	script->out.from.qpn = htonl(SCRIPT_QPN);
	script->out.from.qp_type = 2;
	return script;
}

void script_send(struct script *script, u16 op, u32 length)
{
	struct kunit *test = script->end->kit->test;

	script->out.op = htons(op);
	memcpy(script->buffers->data, &script->out, sizeof(script->out));
	KIT_OK(test, send_datagram(script->end, script->buffers, length, script->ah, 0, 0));
	KIT_DONE(test, script->end->request, 0);
}

/* Waits for a message, past those that a timer may have repeated. */
void script_expect(struct script *script, u16 op)
{
	struct kunit *test = script->end->kit->test;

	do {
		struct dat_event event = KIT_EVENT(test, script->end->recv,
						   DAT_DTO_COMPLETION_EVENT);

		script->in_length = event.event_data.dto_completion_event_data.transfered_length;
		KIT_TRUE(test, script->in_length >= SCRIPT_HEADER);
		memcpy(&script->in, script->buffers->data + cookie_of(&event) * SCRIPT_STRIDE,
		       sizeof(script->in));
		script_listen(script, cookie_of(&event));
	} while (ntohs(script->in.op) != op && script->in.resends);
	KIT_EQ(test, ntohs(script->in.op), op);
	KIT_EQ(test, ntohs(script->in.version), 9);
}

/* The next message answers the last that has come. */
void script_follow(struct script *script)
{
	script->out.from_port = script->in.to_port;
	script->out.to_port = script->in.from_port;
	script->out.to_id = script->in.from_id;
	script->out.to = script->in.from;
}
