// SPDX-License-Identifier: GPL-2.0-only
/*
 * What is particular to the UD manager: choosing it, ucm's addresses, and its wire. The
 * fixture's parameter "cm" runs the other suites over it.
 */
#include "script.h"

static struct rig *ud_rig(struct kunit *test)
{
	struct kit *kit = test->priv;

	need_extension(kit, DAT_EXT_UD_CM);
	KIT_OK(test, dat_ia_set_cm(kit->ia, DAT_CM_UD));
	return idle_rig(test, NULL);
}

static enum dat_end_reason reason_of(struct kit_end *end)
{
	struct dat_ep_end why;

	KIT_OK(end->kit->test, dat_ep_query_end(end->ep, &why));
	return why.reason;
}

static void only_iwarp_lacks_the_ud_manager(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_psp_attr attr = { .evd = kit_evd(kit, DAT_EVD_CR_FLAG), .cm = DAT_CM_UD };
	u32 wanted = kit->iwarp ? DAT_ERROR(DAT_MODEL_NOT_SUPPORTED, 0) : DAT_SUCCESS;
	struct dat_ib_address address;
	struct dat_psp *psp;

	KIT_EQ(test, !(kit->attr.extensions & DAT_EXT_UD_CM), kit->iwarp);
	KIT_EQ(test, dat_ep_set_cm(kit_end(kit, NULL)->ep, DAT_CM_UD), wanted);
	KIT_EQ(test, dat_ia_set_cm(kit->ia, DAT_CM_UD), wanted);
	KIT_EQ(test, dat_psp_create_attr(kit->ia, &attr, &psp), wanted);
	KIT_EQ(test, dat_ib_ia_address(kit->ia, &address), wanted);
	BAD_ARG(test, dat_ia_set_cm(kit->ia, 2), 2);
	attr.cm = 2;
	BAD_ARG(test, dat_psp_create_attr(kit->ia, &attr, &psp), 2);
}

static void each_manager_has_its_own_qualifiers(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct kit_listener *over_ud = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_listener over_rdma = { r->kit, NULL, kit_evd(r->kit, DAT_EVD_CR_FLAG),
					  over_ud->qual };
	struct dat_psp_attr attr = { over_ud->qual, over_rdma.evd, .cm = DAT_CM_RDMA };
	struct kit_end *other = kit_end(r->kit, NULL);

	KIT_OK(test, dat_ep_set_cm(other->ep, DAT_CM_RDMA));
	KIT_OK(test, kit_dial(other, over_ud->qual));
	CONN_EVENT(test, other, NON_PEER_REJECTED);
	KIT_OK(test, dat_ep_reset(other->ep));
	KIT_OK(test, dat_psp_create_attr(r->kit->ia, &attr, &over_rdma.psp));
	accept_from(other, &over_rdma, kit_end(r->kit, NULL));
	accept_from(r->a, over_ud, r->b);
	carries_data(r);
}

static void ucm_address_connects_and_is_reported(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *second = kit_end(r->kit, NULL);
	struct sockaddr_storage local, remote;
	struct dat_cr *cr;

	KIT_OK(test, dat_ib_ia_address(r->kit->ia, (struct dat_ib_address *)&r->kit->address));
	KIT_TRUE(test, dat_ib_is_address((struct sockaddr *)&r->kit->address));
	cr = request_from(r->a, listener);
	KIT_OK(test, dat_cr_get_addresses(cr, &local, &remote));
	KIT_TRUE(test, !memcmp(&local, &r->kit->address, sizeof(struct dat_ib_address)));
	KIT_TRUE(test, !memcmp(&remote, &r->kit->address, sizeof(struct dat_ib_address)));
	accept_as(cr, r->b->ep, r->a, r->b);
	carries_data(r);
	KIT_OK(test, dat_ep_dup_connect(second->ep, r->a->ep, KIT_PATIENCE_US, 0, NULL, 0));
	KIT_OK(test, dat_cr_reject(kit_request(listener)));
	CONN_EVENT(test, second, PEER_REJECTED);
}

/* Each message is followed by one whose answer shows that the first has been dealt with. */
static void fence(struct script *script)
{
	struct script_message kept = script->out;

	script->out.to_port = htons(9);
	script->out.to_id = 0;
	script_send(script, REQ, SCRIPT_HEADER);
	script_expect(script, REFUSE);
	KIT_EQ(script->end->kit->test, ntohs(script->in.from_port), 9);
	script->out = kept;
}

static void stock_requester_may_repeat_anything_and_lie_about_sizes(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct script *script = script_start(r->kit, listener->qual);
	struct script_message request;
	struct dat_cr *cr;

	memcpy(script->out.data, "hello", 5);
	script->out.size = htons(60000);
	request = script->out;
	script_send(script, REQ, SCRIPT_HEADER + 5);
	cr = kit_request(listener);
	KIT_EQ(test, cr_param(test, cr).private_data_size, 5);
	script_send(script, REQ, SCRIPT_HEADER + 5);
	fence(script);

	KIT_OK(test, dat_cr_accept(cr, r->b->ep, 3, "bye"));
	script_expect(script, REP);
	KIT_TRUE(test, script->in_length == SCRIPT_HEADER + 3 && !memcmp(script->in.data, "bye", 3));
	KIT_TRUE(test, script->in.to_id == htonl(SCRIPT_ID) && script->in.from.qp_type == 2 &&
		 script->in.to_manager == script->own.qpn && script->in.mtu && script->in.mtu <= 4);
	script_expect(script, REP);
	KIT_TRUE(test, script->in.resends);
	script_follow(script);
	script_send(script, RTU, SCRIPT_HEADER);
	KIT_EQ(test, CONN_EVENT(test, r->b, ESTABLISHED).private_data_size, 0);

	for (int i = 0; i < 2; i++) {
		script_send(script, DREQ, SCRIPT_HEADER);
		script_expect(script, DREP);
	}
	CONN_EVENT(test, r->b, DISCONNECTED);
	script->out = request;
	script_send(script, REQ, SCRIPT_HEADER);
	script_expect(script, REFUSE);
	KIT_EMPTY(test, listener->evd);
	KIT_EMPTY(test, r->b->conn);
}

static void lost_reject_is_repeated_and_makes_no_second_request(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct script *script = script_start(r->kit, listener->qual);
	struct dat_cr *cr;

	script->out.size = htons(68);
	script_send(script, REQ, SCRIPT_HEADER + 68);
	cr = kit_request(listener);
	KIT_EQ(test, cr_param(test, cr).private_data_size, 68);
	KIT_OK(test, dat_cr_reject_with_data(cr, 2, "no"));
	script_expect(script, REJECT);
	script_send(script, REQ, SCRIPT_HEADER);
	script_expect(script, REJECT);
	KIT_TRUE(test, ntohs(script->in.size) == 2 && !memcmp(script->in.data, "no", 2));
	KIT_EMPTY(test, listener->evd);
}

static struct script *connect_to_script(struct rig *r, u32 timeout)
{
	struct script *script = script_start(r->kit, 0);

	KIT_OK(r->test, dat_ep_connect(r->a->ep, (struct sockaddr *)&script->own, 4711, timeout, 0,
				       NULL, 0, 0));
	script_expect(script, REQ);
	KIT_TRUE(r->test, ntohs(script->in.to_port) == 4711 && !script->in.to_id &&
		 !script->in.to.qpn && !script->in.resends);
	script_follow(script);
	return script;
}

static void only_the_right_id_and_gid_end_a_connection_and_disconnects_may_cross(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct script *script = connect_to_script(r, KIT_PATIENCE_US);
	struct script_message good = script->out;

	for (int i = 0; i < 2; i++) {
		script_send(script, REP, SCRIPT_HEADER);
		script_expect(script, RTU);
	}
	CONN_EVENT(test, r->a, ESTABLISHED);

	script->out.from.gid[15] ^= 1;
	script_send(script, DREQ, SCRIPT_HEADER);
	script_expect(script, DREP);
	script->out = good;
	script->out.to_id ^= htonl(1);
	script_send(script, DREQ, SCRIPT_HEADER);
	script_expect(script, DREP);
	script->out = good;
	script_send(script, REFUSE, SCRIPT_HEADER);
	fence(script);
	settle();
	IN_STATE(test, r->a, CONNECTED);

	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	script_expect(script, DREQ);
	script_send(script, DREQ, SCRIPT_HEADER);
	script_expect(script, DREP);
	CONN_EVENT(test, r->a, DISCONNECTED);
	KIT_EMPTY(test, r->a->conn);
}

static void request_is_repeated_until_the_timeout_and_then_withdrawn(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct script *script = connect_to_script(r, KIT_PATIENCE_US);
	struct script_message first = script->in;

	script_expect(script, REQ);
	KIT_TRUE(test, script->in.resends == 1 && script->in.from_id == first.from_id);
	script->out.to_id = 0;
	script->out.from_id = 0;
	script_send(script, REFUSE, SCRIPT_HEADER);
	CONN_EVENT(test, r->a, NON_PEER_REJECTED);
	KIT_EQ(test, reason_of(r->a), DAT_END_NO_LISTENER);

	KIT_OK(test, dat_ep_reset(r->a->ep));
	KIT_OK(test, dat_ep_connect(r->a->ep, (struct sockaddr *)&script->own, 4711, 100000, 0,
				    NULL, 0, 0));
	CONN_EVENT(test, r->a, TIMED_OUT);
	script_expect(script, REQ);
	KIT_TRUE(test, script->in.from_id != first.from_id && script->in.psn != first.psn &&
		 script->in.from_port != first.from_port);
	script_expect(script, REFUSE);
}

static void flood_and_garbage_leave_the_manager_working(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct kit_listener *flooded = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct script *script = script_start(r->kit, flooded->qual);
	struct dat_event event;
	int requests = 0;

	for (int i = 1; i <= KIT_QLEN + 20; i++) {
		script->out.from_id = htonl(i);
		script_send(script, REQ, SCRIPT_HEADER);
		if (i > KIT_QLEN)
			script_expect(script, REFUSE);
	}
	while (!dat_evd_dequeue(flooded->evd, &event))
		requests++;
	KIT_EQ(test, requests, KIT_QLEN);

	script->out.from_id = htonl(SCRIPT_ID);
	script_send(script, REQ, SCRIPT_HEADER - 1);
	script_send(script, 99, SCRIPT_HEADER);
	script->out.version = htons(5);
	script_send(script, REQ, SCRIPT_HEADER);
	/* This is more than the manager's buffers hold, which stops the QP of some adapters. */
	script_send(script, REQ, 256);
	kit_connect(r->a, r->b);
	carries_data(r);
	KIT_EMPTY(test, flooded->evd);
}

/* The requester looks the silent peer up again, and finds no listener. */
static void slow_consumer_that_has_stopped_listening_can_still_accept(struct kunit *test)
{
	struct rig *r = ud_rig(test);
	struct dat_cr *cr;

	need_time(r->kit);
	cr = request_from(r->a, reserve(r->kit, r->b->ep, NULL));
	msleep(4000);
	accept_as(cr, NULL, r->a, r->b);
}

static struct kunit_case ucm_cases[] = {
	KUNIT_CASE(only_iwarp_lacks_the_ud_manager),
	KUNIT_CASE(each_manager_has_its_own_qualifiers),
	KUNIT_CASE(ucm_address_connects_and_is_reported),
	KUNIT_CASE(stock_requester_may_repeat_anything_and_lie_about_sizes),
	KUNIT_CASE(lost_reject_is_repeated_and_makes_no_second_request),
	KUNIT_CASE(only_the_right_id_and_gid_end_a_connection_and_disconnects_may_cross),
	KUNIT_CASE(request_is_repeated_until_the_timeout_and_then_withdrawn),
	KUNIT_CASE(flood_and_garbage_leave_the_manager_working),
	KUNIT_CASE(slow_consumer_that_has_stopped_listening_can_still_accept),
	{}
};

CONFORMANCE_SUITE(ucm);
