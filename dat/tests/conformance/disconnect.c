// SPDX-License-Identifier: GPL-2.0-only
/* How connections end, and what becomes of their work. */
#include "conformance.h"

static void either_side_ends_it_for_both(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	int round;

	for (round = 0; round < 4; round++) {
		reconnect(r);
		carries_data(r);
		KIT_OK(test, recv_empty(r->a, 1));
		KIT_OK(test, recv_empty(r->b, 2));
		KIT_OK(test, dat_ep_disconnect(round & 1 ? r->b->ep : r->a->ep,
					       round & 2 ? GRACEFUL : ABRUPT));
		CONN_EVENT(test, r->a, DISCONNECTED);
		CONN_EVENT(test, r->b, DISCONNECTED);
		FLUSHED(test, r->a->recv, 1);
		FLUSHED(test, r->b->recv, 2);
	}
}

static void graceful_delivers_all_requests_and_waits_for_no_receive(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	int i;

	KIT_OK(test, recv_empty(r->a, 9));
	for (i = 0; i < 8; i++)
		KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, i));
	for (i = 0; i < 8; i++)
		KIT_OK(test, kit_send(r->a, r->src, RIG_BYTES, i, i < 6 ? 0 : SUPPRESS));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	CONN_EVENT(test, r->a, DISCONNECTED);
	for (i = 0; i < 6; i++)
		KIT_DONE(test, r->a->request, i);
	KIT_EMPTY(test, r->a->request);
	for (i = 0; i < 8; i++)
		KIT_DONE(test, r->b->recv, i);
	FLUSHED(test, r->a->recv, 9);
}

static void graceful_is_pending_until_the_last_request_is_done(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	stall_send(r, 1);
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	settle();
	IN_STATE(test, r->a, DISCONNECT_PENDING);
	KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, 2));
	CONN_EVENT(test, r->a, DISCONNECTED);
	KIT_DONE(test, r->a->request, 1);
	KIT_DONE(test, r->b->recv, 2);
}

static void peers_disconnect_ends_a_pending_one(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	stall_send(r, 1);
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	KIT_OK(test, dat_ep_disconnect(r->b->ep, ABRUPT));
	CONN_EVENT(test, r->a, DISCONNECTED);
	FLUSHED(test, r->a->request, 1);
}

static void abrupt_completes_all_and_nothing_succeeds_after_a_failure(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DEFAULT_FLAG);
	struct kit_buf *window = kit_buf(kit, RIG_BYTES, KIT_ALL);
	struct rig *r = idle_rig(test, NULL);
	int i, status = KIT_ANY_STATUS;

	r->a = kit_end_on(kit, NULL, evd, evd, evd);
	kit_connect(r->a, r->b);
	for (i = 0; i < 16; i++)
		KIT_OK(test, (i % 4 == 3 ? kit_read : kit_write)(r->a, r->src,
					kit_remote(window, 0, RIG_BYTES), i));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	IN_STATE(test, r->a, DISCONNECTED);
	for (i = 0; i < 16; i++)
		if (KIT_DTO(test, evd, i, status).status)
			status = KIT_ANY_ERROR;
	CONN_EVENT(test, r->a, DISCONNECTED);
	KIT_EMPTY(test, evd);
}

static void suppressed_work_that_is_flushed_has_its_event(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	need_patient_sends(r->kit);
	KIT_OK(test, send_empty(r->a, 1, SUPPRESS));
	KIT_OK(test, send_empty(r->a, 2, SUPPRESS));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	FLUSHED(test, r->a->request, 1);
	FLUSHED(test, r->a->request, 2);
}

static void marker_is_flushed_behind_all_earlier_completions(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	KIT_OK(test, send_empty(r->a, 1, 0));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	KIT_ENDED(test, r->a);
	KIT_ENDED(test, r->b);
	KIT_OK(test, send_empty(r->a, 2, SUPPRESS));
	KIT_OK(test, recv_empty(r->b, 3));
	KIT_DONE(test, r->a->request, 1);
	FLUSHED(test, r->a->request, 2);
	KIT_DONE(test, r->b->recv, 1);
	FLUSHED(test, r->b->recv, 2);
	KIT_EQ(test, FLUSHED(test, r->b->recv, 3).operation, DAT_DTO_RECEIVE);
}

static void reset_and_free_discard_what_was_not_dequeued(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, recv_empty(r->a, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	KIT_OK(test, dat_ep_disconnect(r->b->ep, ABRUPT));
	KIT_OK(test, send_empty(r->a, 3, 0));
	KIT_OK(test, dat_ep_reset(r->a->ep));
	KIT_OK(test, dat_ep_free(r->b->ep));
	KIT_EMPTY(test, r->a->recv);
	KIT_EMPTY(test, r->a->request);
	KIT_EMPTY(test, r->a->conn);
	KIT_EMPTY(test, r->b->recv);
	KIT_EMPTY(test, r->b->conn);
	SAME(test, ep_param(test, r->a->ep).remote_ia_address_ptr, NULL);
	r->b = kit_end(r->kit, NULL);
	kit_connect(r->a, r->b);
	carries_data(r);
}

static void free_of_a_connected_ep_disconnects_its_peer(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, kit_recv(r->a, r->dst, 8, 1));
	KIT_OK(test, dat_ep_free(r->a->ep));
	CONN_EVENT(test, r->b, DISCONNECTED);
	KIT_EMPTY(test, r->a->recv);
}

static void graceful_turns_abrupt_after_ten_seconds(struct kunit *test)
{
	/* The rxe of 6.1 uses up its retries while it waits for a receive, but 7 has no end. */
	struct dat_ep_path path = { .options = DAT_PATH_RETRY_COUNT, .retry_count = 7 };
	struct rig *r = idle_rig(test, NULL);

	need_time(r->kit);
	need_patient_sends(r->kit);
	KIT_OK(test, dat_ep_set_path(r->a->ep, &path));
	kit_connect(r->a, r->b);
	stall_send(r, 1);
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	ssleep(8);
	IN_STATE(test, r->a, DISCONNECT_PENDING);
	CONN_EVENT(test, r->a, DISCONNECTED);
	FLUSHED(test, r->a->request, 1);
}

static struct kunit_case disconnect_cases[] = {
	KUNIT_CASE(either_side_ends_it_for_both),
	KUNIT_CASE(graceful_delivers_all_requests_and_waits_for_no_receive),
	KUNIT_CASE(graceful_is_pending_until_the_last_request_is_done),
	KUNIT_CASE(peers_disconnect_ends_a_pending_one),
	KUNIT_CASE(abrupt_completes_all_and_nothing_succeeds_after_a_failure),
	KUNIT_CASE(suppressed_work_that_is_flushed_has_its_event),
	KUNIT_CASE(marker_is_flushed_behind_all_earlier_completions),
	KUNIT_CASE(reset_and_free_discard_what_was_not_dequeued),
	KUNIT_CASE(free_of_a_connected_ep_disconnects_its_peer),
	KUNIT_CASE(graceful_turns_abrupt_after_ten_seconds),
	{}
};

CONFORMANCE_SUITE(disconnect);
