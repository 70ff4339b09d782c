// SPDX-License-Identifier: GPL-2.0-only
/* The passive side: service points, connection requests and the handoff. */
#include <net/ip.h>

#include "conformance.h"

static void request_names_its_listener_and_its_sender(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_cr_arrival_event_data arrival;
	struct dat_psp_param psp;
	struct dat_cr_param cr;

	KIT_OK(test, dat_psp_query(listener->psp, DAT_PSP_FIELD_ALL, &psp));
	SAME(test, psp.ia_handle, kit->ia);
	SAME(test, psp.evd_handle, listener->evd);
	KIT_EQ(test, psp.conn_qual, listener->qual);
	KIT_EQ(test, psp.psp_flags, DAT_PSP_CONSUMER_FLAG);
	KIT_TRUE(test, listener->qual >= 1024);

	KIT_OK(test, kit_dial(end, listener->qual));
	arrival = KIT_EVENT(test, listener->evd, DAT_CONNECTION_REQUEST_EVENT)
			.event_data.cr_arrival_event_data;
	SAME(test, arrival.sp_handle.psp_handle, listener->psp);
	KIT_EQ(test, arrival.conn_qual, listener->qual);
	KIT_TRUE(test, same_address(arrival.local_ia_address_ptr, &kit->address));
	cr = cr_param(test, arrival.cr_handle);
	KIT_TRUE(test, same_address(cr.remote_ia_address_ptr, &kit->address));
	KIT_EQ(test, cr.remote_port_qual, ep_param(test, end->ep).local_port_qual);
	SAME(test, cr.local_ep_handle, NULL);
}

static void request_beyond_the_backlog_is_refused_and_reported(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_PROVIDER_FLAG);
	struct kit_end *a = kit_end(kit, NULL), *b = kit_end_on(kit, NULL, NULL, NULL, a->conn);

	KIT_OK(test, dat_evd_resize(listener->evd, 1));
	KIT_OK(test, kit_dial(a, listener->qual));
	KIT_OK(test, kit_dial(b, listener->qual));
	KIT_EVENT(test, a->conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	SAME(test, async_event(kit, DAT_ASYNC_ERROR_EVD_OVERFLOW).dat_handle, listener->evd);
	KIT_OK(test, dat_cr_reject(kit_request(listener)));
	KIT_EVENT(test, a->conn, DAT_CONNECTION_EVENT_PEER_REJECTED);
	KIT_EMPTY(test, listener->evd);
}

static void qualifier_is_taken_until_its_listener_is_freed(struct kunit *test)
{
	struct kit *kit = test->priv, *other = kit_open(test, kit_ia_name());
	struct kit_listener *first = kit_listen(other, DAT_PSP_CONSUMER_FLAG);
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_CR_FLAG);
	struct kit_end *end = kit_end(kit, NULL);
	struct dat_psp *psp;
	struct dat_rsp *rsp;

	KIT_FAILS(test, dat_psp_create(kit->ia, first->qual, evd, 0, &psp), DAT_CONN_QUAL_IN_USE);
	KIT_FAILS(test, dat_rsp_create(kit->ia, first->qual, end->ep, evd, &rsp),
		  DAT_CONN_QUAL_IN_USE);
	IN_STATE(test, end, UNCONNECTED);
	KIT_TRUE(test, kit_listen(kit, DAT_PSP_CONSUMER_FLAG)->qual != first->qual);
	KIT_OK(test, dat_psp_free(first->psp));
	KIT_OK(test, dat_psp_create(kit->ia, first->qual, evd, 0, &psp));
}

static void any_qualifier_runs_out(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_CR_FLAG);
	struct dat_psp *psp;
	int port, last;
	u64 qual = 0;

	inet_get_local_port_range(&init_net, &port, &last);
	if (last - port > 8)
		kunit_skip(test, "net.ipv4.ip_local_port_range is too wide to fill");
	for (; port <= last; port++)
		KIT_OK(test, dat_psp_create(kit->ia, port, evd, 0, &psp));
	KIT_FAILS(test, dat_psp_create_any(kit->ia, &qual, evd, 0, &psp),
		  DAT_CONN_QUAL_UNAVAILABLE);
	KIT_EQ(test, qual, 0);
}

static void listening_calls_check_their_arguments(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_CR_FLAG);
	u64 qual = free_qual(kit);
	struct dat_psp *psp;
	struct dat_rsp *rsp;

	BAD_ARG(test, dat_psp_create(kit->ia, 0, evd, 0, &psp), 2);
	BAD_ARG(test, dat_psp_create(kit->ia, qual, evd, 2, &psp), 4);
	BAD_ARG(test, dat_psp_create(kit->ia, qual, evd, 0, NULL), 5);
	BAD_ARG(test, dat_psp_create_any(kit->ia, NULL, evd, 0, &psp), 2);
	BAD_ARG(test, dat_rsp_create(kit->ia, 0, NULL, evd, &rsp), 2);
	BAD_ARG(test, dat_rsp_create(kit->ia, qual, NULL, evd, NULL), 5);
	KIT_OK(test, dat_evd_free(evd));
}

static void delivered_request_outlives_its_listener(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct dat_cr *cr = request_from(r->a, listener);
	struct kit_end *late = kit_end(r->kit, NULL);

	KIT_OK(test, dat_psp_free(listener->psp));
	KIT_OK(test, dat_evd_free(listener->evd));
	accept_as(cr, r->b->ep, r->a, r->b);
	KIT_TRUE(test, !is_live(cr));
	carries_data(r);
	KIT_OK(test, kit_dial(late, listener->qual));
	CONN_EVENT(test, late, NON_PEER_REJECTED);
}

static void request_that_nobody_will_hear_of_is_refused(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_end *end = kit_end(kit, NULL);
	int delay;

	/* From a race with the free to a request that waits in the EVD. */
	for (delay = 0; delay <= 60; delay += 20) {
		struct kit_listener *listener = kit_listen(kit, DAT_PSP_PROVIDER_FLAG);

		KIT_OK(test, kit_dial(end, listener->qual));
		msleep(delay);
		KIT_OK(test, dat_psp_free(listener->psp));
		KIT_OK(test, dat_evd_free(listener->evd));
		CONN_EVENT(test, end, NON_PEER_REJECTED);
		KIT_OK(test, dat_ep_reset(end->ep));
	}
}

static void providers_ep_comes_bare_and_is_configured_before_the_accept(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct dat_ep_param param;
	struct dat_cr *cr;
	struct dat_ep *ep;
	struct rig *r;

	attr.max_rdma_read_in = 2;
	attr.max_rdma_read_out = 2;
	r = idle_rig(test, &attr);
	cr = request_from(r->a, kit_listen(r->kit, DAT_PSP_PROVIDER_FLAG));
	ep = cr_param(test, cr).local_ep_handle;
	param = ep_param(test, ep);
	KIT_EQ(test, param.ep_state, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	KIT_TRUE(test, !param.pz_handle && !param.recv_evd_handle && !param.request_evd_handle &&
		 !param.connect_evd_handle);
	/* On iWARP, Intel's driver does not pass on what the requester asked for. */
	if (r->kit->iwarp && !strcmp(r->kit->attr.vendor_name, "008086"))
		KIT_TRUE(test, param.ep_attr.max_rdma_read_in >= 2);
	else
		KIT_EQ(test, param.ep_attr.max_rdma_read_in, 2);
	BAD_STATE(test, dat_cr_accept(cr, NULL, 0, NULL), EP_NOTREADY);
	BAD_HANDLE(test, dat_cr_accept(cr, r->b->ep, 0, NULL), EP);
	r->b = adopt(r->kit, ep);
	accept_as(cr, NULL, r->a, r->b);
	carries_data(r);
}

static void reject_frees_the_providers_ep(struct kunit *test)
{
	struct kit_end *end = kit_end(test->priv, NULL);
	struct dat_cr *cr = request_from(end, kit_listen(test->priv, DAT_PSP_PROVIDER_FLAG));
	struct dat_ep *ep = cr_param(test, cr).local_ep_handle;

	KIT_OK(test, dat_cr_reject(cr));
	KIT_TRUE(test, !is_live(ep));
	CONN_EVENT(test, end, PEER_REJECTED);
}

static void unsuitable_ep_leaves_the_request_as_it_was(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_cr *cr = request_from(r->a, kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG));
	struct dat_ep *bare;

	KIT_OK(test, dat_ep_create(r->kit->ia, r->kit->pz, NULL, NULL, NULL, NULL, &bare));
	BAD_HANDLE(test, dat_cr_accept(cr, NULL, 0, NULL), EP);
	BAD_HANDLE(test, dat_cr_accept(cr, bare, 0, NULL), EVD_CONN);
	BAD_STATE(test, dat_cr_accept(cr, r->a->ep, 0, NULL), EP_ACTCONNPENDING);
	accept_as(cr, r->b->ep, r->a, r->b);
	carries_data(r);
}

static void rsp_takes_one_request_and_lives_until_it_is_freed(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_end *late = kit_end(r->kit, NULL);
	struct kit_listener *listener;
	struct dat_rsp_param param;
	struct dat_rsp *rsp, *other;
	struct dat_cr *cr;

	listener = reserve(r->kit, r->b->ep, &rsp);
	BAD_STATE(test, dat_rsp_create(r->kit->ia, free_qual(r->kit), r->b->ep, listener->evd,
				       &other), EP_RESERVED);
	cr = request_from(r->a, listener);
	SAME(test, cr_param(test, cr).local_ep_handle, r->b->ep);
	KIT_OK(test, kit_dial(late, listener->qual));
	CONN_EVENT(test, late, NON_PEER_REJECTED);
	BAD_HANDLE(test, dat_cr_accept(cr, r->b->ep, 0, NULL), EP);
	accept_as(cr, NULL, r->a, r->b);

	KIT_OK(test, dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
	SAME(test, param.ia_handle, r->kit->ia);
	SAME(test, param.ep_handle, r->b->ep);
	SAME(test, param.evd_handle, listener->evd);
	KIT_EQ(test, param.conn_qual, listener->qual);
	KIT_OK(test, dat_rsp_free(rsp));
	carries_data(r);
	KIT_OK(test, dat_ep_free(r->b->ep));
}

static void free_of_the_rsp_or_a_reject_releases_its_ep(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_rsp *rsp;
	struct dat_cr *cr;

	reserve(r->kit, r->b->ep, &rsp);
	KIT_OK(test, dat_rsp_free(rsp));
	IN_STATE(test, r->b, UNCONNECTED);
	cr = request_from(r->a, reserve(r->kit, r->b->ep, &rsp));
	KIT_OK(test, dat_rsp_free(rsp));
	IN_STATE(test, r->b, PASSIVE_CONNECTION_PENDING);
	KIT_OK(test, dat_cr_reject(cr));
	IN_STATE(test, r->b, UNCONNECTED);
	KIT_EMPTY(test, r->b->conn);
	CONN_EVENT(test, r->a, PEER_REJECTED);
}

static void rsp_without_an_ep_gets_one_from_the_provider(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_cr *cr = request_from(r->a, reserve(r->kit, NULL, NULL));

	r->b = adopt(r->kit, cr_param(test, cr).local_ep_handle);
	accept_as(cr, NULL, r->a, r->b);
	carries_data(r);
}

static void handoff_gives_the_target_a_fresh_request_with_the_same_data(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *first = kit_listen(r->kit, DAT_PSP_PROVIDER_FLAG);
	struct kit_listener *second = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct kit_listener *last = reserve(r->kit, r->b->ep, NULL);
	struct dat_cr *cr;
	struct dat_ep *ep;

	KIT_OK(test, dial_with(r->a, first->qual, KIT_PATIENCE_US, 5, "hello"));
	cr = kit_request(first);
	ep = cr_param(test, cr).local_ep_handle;
	BAD_ARG(test, dat_cr_handoff(cr, free_qual(r->kit)), 2);
	KIT_OK(test, dat_cr_handoff(cr, second->qual));
	KIT_TRUE(test, !is_live(cr) && !is_live(ep));
	KIT_OK(test, dat_cr_handoff(kit_request(second), last->qual));
	cr = kit_request(last);
	KIT_TRUE(test, !memcmp(cr_param(test, cr).private_data, "hello", 5));
	accept_as(cr, NULL, r->a, r->b);
	carries_data(r);
}

static void handoff_to_a_full_backlog_changes_nothing(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct dat_cr *cr = request_from(r->a, kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG));
	struct dat_evd *evd = kit_evd(r->kit, DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG);
	struct kit_end *held = kit_end(r->kit, NULL);
	u64 qual = free_qual(r->kit);
	struct dat_rsp *rsp;

	KIT_OK(test, dat_evd_resize(evd, 1));
	KIT_OK(test, post_se(evd, 0));
	KIT_OK(test, dat_rsp_create(r->kit->ia, qual, held->ep, evd, &rsp));
	KIT_FAILS(test, dat_cr_handoff(cr, qual), DAT_QUEUE_FULL);
	IN_STATE(test, held, RESERVED);
	accept_as(cr, r->b->ep, r->a, r->b);
}

static void unanswered_request_does_not_stop_a_graceful_close(struct kunit *test)
{
	struct kit *other = kit_open(test, kit_ia_name());
	struct kit_listener *listener = kit_listen(other, DAT_PSP_PROVIDER_FLAG);
	struct kit_end *end = kit_end(test->priv, NULL);

	request_from(end, listener);
	KIT_OK(test, dat_psp_free(listener->psp));
	KIT_OK(test, dat_evd_free(listener->evd));
	KIT_OK(test, dat_pz_free(other->pz));
	KIT_OK(test, dat_ia_close(other->ia, GRACEFUL));
	CONN_EVENT(test, end, NON_PEER_REJECTED);
}

static struct kunit_case listen_cases[] = {
	KUNIT_CASE(request_names_its_listener_and_its_sender),
	KUNIT_CASE(request_beyond_the_backlog_is_refused_and_reported),
	KUNIT_CASE(qualifier_is_taken_until_its_listener_is_freed),
	KUNIT_CASE(any_qualifier_runs_out),
	KUNIT_CASE(listening_calls_check_their_arguments),
	KUNIT_CASE(delivered_request_outlives_its_listener),
	KUNIT_CASE(request_that_nobody_will_hear_of_is_refused),
	KUNIT_CASE(providers_ep_comes_bare_and_is_configured_before_the_accept),
	KUNIT_CASE(reject_frees_the_providers_ep),
	KUNIT_CASE(unsuitable_ep_leaves_the_request_as_it_was),
	KUNIT_CASE(rsp_takes_one_request_and_lives_until_it_is_freed),
	KUNIT_CASE(free_of_the_rsp_or_a_reject_releases_its_ep),
	KUNIT_CASE(rsp_without_an_ep_gets_one_from_the_provider),
	KUNIT_CASE(handoff_gives_the_target_a_fresh_request_with_the_same_data),
	KUNIT_CASE(handoff_to_a_full_backlog_changes_nothing),
	KUNIT_CASE(unanswered_request_does_not_stop_a_graceful_close),
	{}
};

CONFORMANCE_SUITE(listen);
