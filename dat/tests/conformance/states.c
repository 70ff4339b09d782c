// SPDX-License-Identifier: GPL-2.0-only
/* The table of EP states and calls, with one run for each cell. */
#include "conformance.h"

#define S(state)	DAT_EP_STATE_##state
#define REFUSED		(-1)
#define FREED		(-2)
#define STAYS		(-3)

enum call { CONNECT, DUP_CONNECT, ABORT, CLOSE, REQUEST, RECEIVE, MODIFY, RESET, FREE, CALLS };

static const char * const call_names[CALLS] = {
	"connect", "dup_connect", "abrupt_disconnect", "graceful_disconnect", "post_request",
	"post_recv", "modify", "reset", "free",
};

#define DIALS	S(ACTIVE_CONNECTION_PENDING)
#define ENDS	S(DISCONNECTED)

static const struct row {
	const char *name;
	enum dat_ep_state state;
	u32 subtype;
	int outcomes[CALLS];
} rows[] = {
	{ "unconnected", S(UNCONNECTED), DAT_INVALID_STATE_EP_UNCONNECTED,
	  { DIALS, DIALS, REFUSED, REFUSED, REFUSED, STAYS, STAYS, STAYS, FREED } },
	{ "reserved", S(RESERVED), DAT_INVALID_STATE_EP_RESERVED,
	  { REFUSED, REFUSED, REFUSED, REFUSED, REFUSED, STAYS, STAYS, REFUSED, REFUSED } },
	{ "passive", S(PASSIVE_CONNECTION_PENDING), DAT_INVALID_STATE_EP_PASSCONNPENDING,
	  { REFUSED, REFUSED, REFUSED, REFUSED, REFUSED, STAYS, STAYS, REFUSED, REFUSED } },
	{ "tentative", S(TENTATIVE_CONNECTION_PENDING), DAT_INVALID_STATE_EP_TENTCONNPENDING,
	  { REFUSED, REFUSED, REFUSED, REFUSED, REFUSED, STAYS, STAYS, REFUSED, REFUSED } },
	{ "active", S(ACTIVE_CONNECTION_PENDING), DAT_INVALID_STATE_EP_ACTCONNPENDING,
	  { REFUSED, REFUSED, ENDS, ENDS, REFUSED, STAYS, REFUSED, REFUSED, FREED } },
	{ "completion_pending", S(COMPLETION_PENDING), DAT_INVALID_STATE_EP_COMPLPENDING,
	  { REFUSED, REFUSED, ENDS, ENDS, REFUSED, STAYS, REFUSED, REFUSED, FREED } },
	{ "connected", S(CONNECTED), DAT_INVALID_STATE_EP_CONNECTED,
	  { REFUSED, REFUSED, ENDS, ENDS, STAYS, STAYS, REFUSED, REFUSED, FREED } },
	{ "disconnect_pending", S(DISCONNECT_PENDING), DAT_INVALID_STATE_EP_DISCPENDING,
	  { REFUSED, REFUSED, ENDS, STAYS, REFUSED, STAYS, REFUSED, REFUSED, FREED } },
	{ "disconnected", S(DISCONNECTED), DAT_INVALID_STATE_EP_DISCONNECTED,
	  { REFUSED, REFUSED, STAYS, STAYS, STAYS, STAYS, REFUSED, S(UNCONNECTED), FREED } },
};

/* A cell is its number, counted from one. */
/* A case's parameter is one of these, and only its place in the array counts. */
static const u8 cells[ARRAY_SIZE(rows) * CALLS];

static void cell_name(const u8 *cell, char *name)
{
	snprintf(name, KUNIT_PARAM_DESC_SIZE, "%s_when_%s", call_names[(cell - cells) % CALLS],
		 rows[(cell - cells) / CALLS].name);
}

KUNIT_ARRAY_PARAM(cell, cells, cell_name);

static struct kit_end *end_on_an_rsp(struct kit *kit, bool requested)
{
	struct kit_end *end = kit_end(kit, NULL);
	struct kit_listener *rsp = reserve(kit, end->ep, NULL);

	if (requested)
		request_from(kit_end(kit, NULL), rsp);
	return end;
}

static struct kit_end *end_on_a_psp(struct kit *kit, enum dat_ep_state state)
{
	bool tentative = state == S(TENTATIVE_CONNECTION_PENDING);
	struct kit_listener *psp = kit_listen(kit, tentative);
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_cr *cr;

	if (state == S(COMPLETION_PENDING)) {
		mute_peer_dial(kit, psp->qual);
		KIT_OK(kit->test, dat_cr_accept(kit_request(psp), end->ep, 0, NULL));
		return end;
	}
	cr = request_from(end, psp);
	return tentative ? adopt(kit, cr_param(kit->test, cr).local_ep_handle) : end;
}

struct kit_end *end_in_state(struct kit *kit, enum dat_ep_state state)
{
	struct kunit *test = kit->test;
	struct kit_end *end;

	switch (state) {
	case S(UNCONNECTED):
		return kit_end(kit, NULL);
	case S(RESERVED):
	case S(PASSIVE_CONNECTION_PENDING):
		return end_on_an_rsp(kit, state != S(RESERVED));
	case S(CONNECTED):
		return kit_pair(kit, NULL).active;
	case S(DISCONNECT_PENDING):
		need_patient_sends(kit);
		end = kit_pair(kit, NULL).active;
		KIT_OK(test, send_empty(end, 9, 0));
		KIT_OK(test, dat_ep_disconnect(end->ep, GRACEFUL));
		return end;
	case S(DISCONNECTED):
		end = kit_end(kit, NULL);
		KIT_OK(test, kit_dial(end, free_qual(kit)));
		CONN_EVENT(test, end, NON_PEER_REJECTED);
		return end;
	default:
		return end_on_a_psp(kit, state);
	}
}

/* The listener stays, and leaves the second request unanswered. */
static u32 dup_connect(struct kit_end *end)
{
	struct kit *kit = end->kit;
	struct kit_end *dup = kit_end(kit, NULL);

	accept_from(dup, kit_listen(kit, DAT_PSP_CONSUMER_FLAG), kit_end(kit, NULL));
	return dat_ep_dup_connect(end->ep, dup->ep, DAT_TIMEOUT_INFINITE, 0, NULL, 0);
}

static u32 make_call(struct kit_end *end, enum call call)
{
	struct dat_ep_param param = { .ep_attr.max_request_dtos = 3 };
	struct dat_rmr_triplet nothing = {};

	switch (call) {
	case CONNECT:
		return kit_dial(end, kit_listen(end->kit, DAT_PSP_CONSUMER_FLAG)->qual);
	case DUP_CONNECT:
		return dup_connect(end);
	case ABORT:
	case CLOSE:
		return dat_ep_disconnect(end->ep, call == ABORT ? ABRUPT : GRACEFUL);
	case REQUEST:
		return dat_ep_post_rdma_write(end->ep, 0, NULL, kit_cookie(2), &nothing, 0);
	case RECEIVE:
		return recv_empty(end, 2);
	case MODIFY:
		return dat_ep_modify(end->ep, DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &param);
	case RESET:
		return dat_ep_reset(end->ep);
	default:
		return dat_ep_free(end->ep);
	}
}

/* What a call that succeeds and keeps the state does to the EP's work. */
static void check_effect(struct kit_end *end, enum call call, bool disconnected)
{
	struct kunit *test = end->kit->test;
	int held;

	if (call == REQUEST)
		KIT_DTO(test, end->request, 2, disconnected ? DAT_DTO_ERR_FLUSHED : 0);
	else if (call == MODIFY)
		KIT_EQ(test, ep_param(test, end->ep).ep_attr.max_request_dtos, 3);
	else if (call == RECEIVE && disconnected)
		FLUSHED(test, end->recv, 2);
	KIT_OK(test, dat_ep_recv_query(end->ep, &held, NULL));
	KIT_EQ(test, held, disconnected ? 0 : 1 + (call == RECEIVE));
	KIT_EMPTY(test, end->conn);
}

static void cell(struct kunit *test)
{
	unsigned long number = (const u8 *)test->param_value - cells;
	const struct row *row = &rows[number / CALLS];
	struct kit_end *end = end_in_state(test->priv, row->state);
	bool disconnected = row->state == S(DISCONNECTED);
	enum call call = number % CALLS;
	int outcome = row->outcomes[call];
	u32 ret;

	KIT_EQ(test, kit_state(end), row->state);
	if (!disconnected)
		KIT_OK(test, recv_empty(end, 1));
	ret = make_call(end, call);
	KIT_EQ(test, ret, outcome == REFUSED ? DAT_ERROR(DAT_INVALID_STATE, row->subtype) : 0);

	if (outcome == FREED) {
		KIT_TRUE(test, !is_live(end->ep));
	} else {
		if (outcome == ENDS) {
			CONN_EVENT(test, end, DISCONNECTED);
			FLUSHED(test, end->recv, 1);
		} else if (outcome == STAYS) {
			check_effect(end, call, disconnected);
		}
		KIT_EQ(test, kit_state(end), outcome < 0 ? row->state : outcome);
	}
	KIT_EMPTY(test, end->recv);
	KIT_EMPTY(test, end->conn);
}

static struct kunit_case states_cases[] = {
	KUNIT_CASE_PARAM(cell, cell_gen_params),
	{}
};

CONFORMANCE_SUITE(states);
