// SPDX-License-Identifier: GPL-2.0-only
/* Asking why a connect failed or a connection ended. */
#include "conformance.h"

static struct dat_ep_end end_of(struct kit_end *end)
{
	struct dat_ep_end why;

	KIT_OK(end->kit->test, dat_ep_query_end(end->ep, &why));
	KIT_TRUE(end->kit->test, why.text[0]);
	return why;
}

#define ENDED_FOR(test, end, why, err) do {			\
	struct dat_ep_end __end = end_of(end);			\
								\
	KIT_EQ(test, __end.reason, DAT_END_##why);		\
	KIT_EQ(test, __end.error, err);				\
} while (0)

static void disconnect_names_its_side_until_a_reset(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	BAD_ARG(test, dat_ep_query_end(r->a->ep, NULL), 2);
	ENDED_FOR(test, r->a, NONE, 0);
	KIT_OK(test, dat_ep_disconnect(r->a->ep, GRACEFUL));
	KIT_ENDED(test, r->a);
	KIT_ENDED(test, r->b);
	ENDED_FOR(test, r->a, LOCAL, -ESHUTDOWN);
	ENDED_FOR(test, r->b, PEER, -ENOTCONN);
	KIT_OK(test, dat_ep_reset(r->a->ep));
	ENDED_FOR(test, r->a, NONE, 0);
}

static void closed_port_reject_and_silence_are_told_apart(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_event event;

	KIT_OK(test, kit_dial(end, free_qual(kit)));
	CONN_EVENT(test, end, NON_PEER_REJECTED);
	ENDED_FOR(test, end, NO_LISTENER, -ECONNREFUSED);

	KIT_OK(test, dat_ep_reset(end->ep));
	KIT_OK(test, dat_cr_reject(request_from(end, listener)));
	CONN_EVENT(test, end, PEER_REJECTED);
	ENDED_FOR(test, end, REJECTED, -ECONNREFUSED);

	/* A slow machine may not have sent the request by then. */
	KIT_OK(test, dat_ep_reset(end->ep));
	KIT_OK(test, dial_with(end, listener->qual, 300000, 0, NULL));
	event = KIT_EVENT(test, end->conn, 0);
	if (event.event_number == DAT_CONNECTION_EVENT_TIMED_OUT)
		ENDED_FOR(test, end, TIMEOUT, -ETIMEDOUT);
	else
		ENDED_FOR(test, end, UNREACHABLE, -EHOSTUNREACH);
}

static void unanswered_connect_ends_with_a_full_receive_queue(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct kit_end *end = kit_end(kit, &attr);

	for (int i = 0; i < attr.max_recv_dtos; i++)
		KIT_OK(test, recv_empty(end, i));
	request_from(end, kit_listen(kit, DAT_PSP_CONSUMER_FLAG));
	KIT_OK(test, dat_ep_disconnect(end->ep, ABRUPT));
	for (int i = 0; i < attr.max_recv_dtos; i++)
		FLUSHED(test, end->recv, i);
	ENDED_FOR(test, end, LOCAL, -ESHUTDOWN);
}

static void full_backlog_is_told_from_a_closed_port(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *first = kit_end(kit, NULL);
	struct kit_end *second = kit_end_on(kit, NULL, NULL, NULL, first->conn);
	struct dat_event event;

	KIT_OK(test, dat_evd_resize(listener->evd, 1));
	KIT_OK(test, kit_dial(first, listener->qual));
	KIT_OK(test, kit_dial(second, listener->qual));
	event = KIT_EVENT(test, first->conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	ENDED_FOR(test, event.event_data.connect_event_data.ep_handle == first->ep ? first : second,
		  BACKLOG_FULL, -EAGAIN);
}

static void read_with_a_bad_key_is_told_from_a_clean_close(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct dat_rmr_triplet remote = kit_remote(kit_buf(r->kit, 8, KIT_ALL), 0, 8);
	enum dat_end_reason reason;

	remote.rmr_context ^= 0x550000;
	read_is_refused(r, remote);
	reason = end_of(r->a).reason;
	if (!r->kit->iwarp && reason == DAT_END_PEER)
		kunit_skip(test, "the peer's disconnect overtook its refusal");
	KIT_TRUE(test, reason == DAT_END_BAD_KEY ||
		       (r->kit->iwarp && reason == DAT_END_READ_UNANSWERED));
}

static void memory_freed_under_a_receive_is_a_local_fault(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, kit_recv(r->b, r->dst, 8, 0));
	KIT_OK(test, dat_lmr_free(r->dst->lmr));
	CONN_EVENT(test, r->b, BROKEN);
	ENDED_FOR(test, r->b, LOCAL_FAULT, -EIO);
}

static void keepalive_behind_a_stalled_send_says_so(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	stall_send(r, 0);
	KIT_OK(test, dat_ep_set_keepalive(r->a->ep, 1000, 20000));
	CONN_EVENT(test, r->a, BROKEN);
	ENDED_FOR(test, r->a, KEEPALIVE, -ETIMEDOUT);
}

static void rnr_retry_count_holds_on_the_side_that_set_it(struct kunit *test)
{
	struct dat_ep_path path = { .options = DAT_PATH_RNR_RETRY_COUNT, .rnr_retry_count = 1 };

	need_patient_sends(test->priv);
	for (int passive = 0; passive < 2; passive++) {
		struct rig *r = idle_rig(test, NULL);
		struct kit_end *sender = passive ? r->b : r->a;

		KIT_OK(test, dat_ep_set_path(sender->ep, &path));
		kit_connect(r->a, r->b);
		KIT_OK(test, send_empty(sender, 1, 0));
		KIT_DTO(test, sender->request, 1, DAT_DTO_ERR_RECEIVER_NOT_READY);
		KIT_ENDED(test, sender);
		ENDED_FOR(test, sender, NO_RECEIVE, -ENOBUFS);
	}
}

static struct kunit_case ends_cases[] = {
	KUNIT_CASE(disconnect_names_its_side_until_a_reset),
	KUNIT_CASE(closed_port_reject_and_silence_are_told_apart),
	KUNIT_CASE(unanswered_connect_ends_with_a_full_receive_queue),
	KUNIT_CASE(full_backlog_is_told_from_a_closed_port),
	KUNIT_CASE(read_with_a_bad_key_is_told_from_a_clean_close),
	KUNIT_CASE(memory_freed_under_a_receive_is_a_local_fault),
	KUNIT_CASE(keepalive_behind_a_stalled_send_says_so),
	KUNIT_CASE(rnr_retry_count_holds_on_the_side_that_set_it),
	{}
};

CONFORMANCE_SUITE(ends);
