// SPDX-License-Identifier: GPL-2.0-only
/* The registry, opening and closing an IA, and what may be freed when. */
#include "conformance.h"

#define MAX_IAS 16

static u32 open_as(const char *name, u32 major, u32 minor, bool thread_safe)
{
	struct dat_evd *async = NULL;
	struct dat_ia *ia;

	return dat_ia_openv(name, 1, &async, &ia, major, minor, thread_safe) ?:
	       dat_ia_close(ia, GRACEFUL);
}

static void registry_lists_the_ia_once(struct kunit *test)
{
	struct dat_provider_info *list[MAX_IAS];
	int i, entries, found = 0;

	for (i = 0; i < MAX_IAS; i++)
		list[i] = kit_alloc(test->priv, sizeof(*list[i]));
	KIT_OK(test, dat_registry_list_providers(MAX_IAS, &entries, list));
	for (i = 0; i < entries; i++) {
		if (strcmp(list[i]->ia_name, kit_ia_name()))
			continue;
		found++;
		KIT_EQ(test, list[i]->dapl_version_major, 1);
		KIT_EQ(test, list[i]->dapl_version_minor, 2);
		KIT_TRUE(test, list[i]->is_thread_safe);
	}
	KIT_EQ(test, found, 1);
}

static void short_list_fails_and_still_gives_the_count(struct kunit *test)
{
	struct dat_provider_info *list[MAX_IAS] = {};
	int entries = 0, again = 0;

	BAD_VALUE(test, dat_registry_list_providers(MAX_IAS, &entries, NULL));
	KIT_TRUE(test, entries >= 1);
	BAD_VALUE(test, dat_registry_list_providers(0, &again, list));
	KIT_EQ(test, again, entries);
	BAD_VALUE(test, dat_registry_list_providers(-1, &again, list));
	BAD_VALUE(test, dat_registry_list_providers(MAX_IAS, &again, list));
	BAD_ARG(test, dat_registry_list_providers(MAX_IAS, NULL, list), 2);
}

static void unknown_name_fails_with_its_own_reason(struct kunit *test)
{
	char *name = kit_alloc(test->priv, 2 * DAT_NAME_MAX_LENGTH);

	KIT_FAILS_AS(test, open_as("nosuch0a", 1, 2, true),
		     DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
	KIT_FAILS(test, open_as("", 1, 2, true), DAT_PROVIDER_NOT_FOUND);
	strscpy(name, kit_ia_name(), strlen(kit_ia_name()));
	KIT_FAILS(test, open_as(name, 1, 2, true), DAT_PROVIDER_NOT_FOUND);
	memset(name, 'x', 2 * DAT_NAME_MAX_LENGTH - 1);
	KIT_FAILS(test, open_as(name, 1, 2, true), DAT_PROVIDER_NOT_FOUND);
}

static void open_needs_the_same_major_and_no_newer_minor(struct kunit *test)
{
	const char *name = kit_ia_name();

	KIT_OK(test, open_as(name, 1, 0, true));
	KIT_OK(test, open_as(name, 1, 2, false));
	KIT_FAILS_AS(test, open_as(name, 1, 3, true), DAT_PROVIDER_NOT_FOUND, DAT_MINOR_NOT_FOUND);
	KIT_FAILS_AS(test, open_as(name, 2, 0, true), DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
	KIT_FAILS_AS(test, open_as(name, 0, 2, true), DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
}

static void open_query_and_close_check_their_arguments(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *async = NULL;
	struct dat_ia *ia;

	BAD_ARG(test, dat_ia_open(NULL, 1, &async, &ia), 1);
	BAD_ARG(test, dat_ia_open(kit->name, 0, &async, &ia), 2);
	BAD_ARG(test, dat_ia_open(kit->name, -1, &async, &ia), 2);
	BAD_ARG(test, dat_ia_open(kit->name, INT_MAX, &async, &ia), 2);
	BAD_ARG(test, dat_ia_open(kit->name, 1, NULL, &ia), 3);
	BAD_ARG(test, dat_ia_open(kit->name, 1, &async, NULL), 4);
	SAME(test, async, NULL);
	BAD_ARG(test, dat_ia_query(kit->ia, NULL, DAT_IA_FIELD_ALL + 1, &kit->attr, 0, NULL), 3);
	BAD_ARG(test, dat_ia_query(kit->ia, NULL, DAT_IA_FIELD_ALL, NULL, 0, NULL), 4);
	BAD_ARG(test, dat_ia_query(kit->ia, NULL, 0, NULL, BIT(26), &kit->provider), 5);
	BAD_ARG(test, dat_ia_query(kit->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, NULL), 6);
	BAD_ARG(test, dat_ia_close(kit->ia, 2), 2);
	BAD_ARG(test, dat_pz_create(kit->ia, NULL), 2);
}

static void query_describes_the_adapter_and_the_provider(struct kunit *test)
{
	struct kit *kit = test->priv;
	const struct dat_provider_attr *provider = &kit->provider;
	struct dat_pz_param pz;
	int i;

	KUNIT_EXPECT_STREQ(test, (const char *)kit->attr.adapter_name, kit->name);
	KIT_TRUE(test, provider->provider_name[0]);
	KIT_EQ(test, provider->dapl_version_major, DAT_VERSION_MAJOR);
	KIT_EQ(test, provider->dapl_version_minor, DAT_VERSION_MINOR);
	KIT_EQ(test, provider->max_private_data_size, 56);
	KIT_EQ(test, provider->iov_ownership_on_return, DAT_IOV_CONSUMER);
	KIT_EQ(test, provider->ep_creator, DAT_PSP_CREATES_EP_IFASKED);
	KIT_EQ(test, provider->lmr_mem_types_supported, 0xf1);
	KIT_EQ(test, provider->completion_flags_supported, 0x0f | MORE);
	KIT_EQ(test, DAT_OPTIMAL_ALIGNMENT % provider->optimal_buffer_alignment, 0);
	KIT_TRUE(test, provider->is_thread_safe && !provider->supports_multipath);
	for (i = 0; i < 36; i++)
		KIT_TRUE(test, provider->evd_stream_merging_supported[i / 6][i % 6]);
	KIT_OK(test, dat_pz_query(kit->pz, DAT_PZ_FIELD_ALL, &pz));
	SAME(test, pz.ia_handle, kit->ia);
}

static void open_makes_an_async_evd_that_the_close_destroys(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd_param param;
	struct dat_evd *async;

	KIT_OK(test, dat_ia_query(kit->ia, &async, 0, NULL, 0, NULL));
	SAME(test, async, kit->async);
	KIT_OK(test, dat_evd_query(async, DAT_EVD_FIELD_ALL, &param));
	KIT_TRUE(test, param.evd_qlen >= KIT_QLEN);
	KIT_TRUE(test, param.evd_flags & DAT_EVD_ASYNC_FLAG);
	SAME(test, param.upcall.upcall_func, NULL);
	BAD_STATE(test, dat_evd_free(async), EVD_IN_USE);

	KIT_OK(test, dat_pz_free(kit->pz));
	KIT_OK(test, dat_ia_close(kit->ia, GRACEFUL));
	KIT_TRUE(test, !is_live(async) && !is_live(kit->ia));
}

/* Open again with this async EVD. Returns a kit that kit_exit() closes. */
static struct kit *open_with(struct kunit *test, struct dat_evd *async)
{
	struct kit *kit = kit_open(test, kit_ia_name());

	KIT_OK(test, dat_ia_close(kit->ia, ABRUPT));
	kit->async = async;
	KIT_OK(test, dat_ia_open(kit->name, 0, &kit->async, &kit->ia));
	KIT_OK(test, dat_pz_create(kit->ia, &kit->pz));
	return kit;
}

static struct dat_ep *raise_async_event(struct kit *kit)
{
	struct kit_end *end = kit_end(kit, NULL);

	KIT_OK(kit->test, recv_empty(end, 1));
	KIT_OK(kit->test, dat_ep_set_watermark(end->ep, 0, DAT_WATERMARK_INFINITE));
	return end->ep;
}

static void second_open_shares_an_async_evd_and_leaves_it_alone(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit *second = open_with(test, kit->async);
	struct dat_ep *ep = raise_async_event(second);

	SAME(test, second->async, kit->async);
	SAME(test, async_event(kit, DAT_ASYNC_WATERMARK_EVENT).dat_handle, ep);
	KIT_OK(test, dat_ia_close(second->ia, ABRUPT));
	KIT_EMPTY(test, kit->async);
}

static void sharer_outlives_the_owner_of_its_async_evd(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit *second = open_with(test, kit->async);

	KIT_OK(test, dat_ia_close(kit->ia, ABRUPT));
	raise_async_event(second);
	KIT_OK(test, dat_ia_close(second->ia, ABRUPT));
	KIT_TRUE(test, !is_live(kit->async));
}

static void open_can_leave_async_events_to_another(struct kunit *test)
{
	struct kit *second = open_with(test, DAT_EVD_ASYNC_EXISTS);
	struct dat_ep *ep = raise_async_event(second);
	struct dat_evd *async;

	SAME(test, second->async, DAT_EVD_OUT_OF_SCOPE);
	KIT_OK(test, dat_ia_query(second->ia, &async, 0, NULL, 0, NULL));
	SAME(test, async, DAT_EVD_OUT_OF_SCOPE);
	SAME(test, async_event(test->priv, DAT_ASYNC_WATERMARK_EVENT).dat_handle, ep);
}

static void open_refuses_what_is_not_an_async_evd(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *async = kit_evd(kit, DAT_EVD_DTO_FLAG);
	struct dat_ia *ia;

	BAD_HANDLE(test, dat_ia_open(kit->name, 1, &async, &ia), EVD_ASYNC);
	KIT_OK(test, dat_evd_free(async));
	BAD_HANDLE(test, dat_ia_open(kit->name, 1, &async, &ia), EVD_ASYNC);
}

static void graceful_close_waits_for_the_consumers_objects(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd;
	struct dat_ep *ep;

	BAD_STATE(test, dat_ia_close(kit->ia, GRACEFUL), IA_IN_USE);
	KIT_OK(test, dat_pz_free(kit->pz));
	evd = kit_evd(kit, DAT_EVD_DTO_FLAG);
	BAD_STATE(test, dat_ia_close(kit->ia, GRACEFUL), IA_IN_USE);
	KIT_OK(test, dat_evd_free(evd));
	KIT_OK(test, dat_ep_create(kit->ia, NULL, NULL, NULL, NULL, NULL, &ep));
	BAD_STATE(test, dat_ia_close(kit->ia, GRACEFUL), IA_IN_USE);
	KIT_OK(test, dat_ep_free(ep));
	KIT_OK(test, dat_ia_close(kit->ia, GRACEFUL));
}

static void abrupt_close_ends_its_connections_and_requests(struct kunit *test)
{
	struct kit *other = kit_open(test, kit_ia_name());
	struct kit_listener *listener = kit_listen(other, DAT_PSP_PROVIDER_FLAG);
	struct kit_end *connected = kit_end(test->priv, NULL);
	struct kit_end *waiting = kit_end(test->priv, NULL);
	struct kit_end *doomed = kit_end(other, NULL);

	kit_connect(connected, doomed);
	KIT_OK(test, kit_recv(doomed, kit_buf(other, 64, KIT_ALL), 64, 1));
	KIT_OK(test, kit_dial(waiting, listener->qual));
	kit_request(listener);

	KIT_OK(test, dat_ia_close(other->ia, ABRUPT));
	KIT_ENDED(test, connected);
	CONN_EVENT(test, waiting, NON_PEER_REJECTED);
}

static void pz_is_in_use_while_anything_lies_in_it(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_srq *srq;
	struct dat_rmr *rmr;
	struct dat_lmr *lmr;
	struct dat_ep *ep;

	ep = kit_end(kit, NULL)->ep;
	BAD_STATE(test, dat_pz_free(kit->pz), PZ_IN_USE);
	KIT_OK(test, dat_ep_free(ep));
	lmr = kit_buf(kit, 64, KIT_ALL)->lmr;
	BAD_STATE(test, dat_pz_free(kit->pz), PZ_IN_USE);
	KIT_OK(test, dat_lmr_free(lmr));
	rmr = new_rmr(kit);
	BAD_STATE(test, dat_pz_free(kit->pz), PZ_IN_USE);
	KIT_OK(test, dat_rmr_free(rmr));
	srq = new_srq(kit, 2);
	BAD_STATE(test, dat_pz_free(kit->pz), PZ_IN_USE);
	KIT_OK(test, dat_srq_free(srq));
	KIT_OK(test, dat_pz_free(kit->pz));
}

static void evd_is_in_use_while_a_stream_feeds_it(struct kunit *test)
{
	struct kit_listener *listener = kit_listen(test->priv, DAT_PSP_CONSUMER_FLAG);
	struct kit_end *end = kit_end(test->priv, NULL);

	BAD_STATE(test, dat_evd_free(end->recv), EVD_IN_USE);
	BAD_STATE(test, dat_evd_free(end->request), EVD_IN_USE);
	BAD_STATE(test, dat_evd_free(end->conn), EVD_IN_USE);
	BAD_STATE(test, dat_evd_free(listener->evd), EVD_IN_USE);
	KIT_OK(test, dat_ep_free(end->ep));
	KIT_OK(test, dat_psp_free(listener->psp));
	KIT_OK(test, dat_evd_free(end->recv));
	KIT_OK(test, dat_evd_free(end->request));
	KIT_OK(test, dat_evd_free(end->conn));
	KIT_OK(test, dat_evd_free(listener->evd));
}

static void free_end(struct kunit *test, struct kit_end *end)
{
	KIT_OK(test, dat_ep_free(end->ep));
	KIT_OK(test, dat_evd_free(end->recv));
	KIT_OK(test, dat_evd_free(end->request));
	KIT_OK(test, dat_evd_free(end->conn));
}

static void tidy_consumer_can_close_gracefully(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	carries_data(r);
	free_end(test, r->a);
	free_end(test, r->b);
	KIT_OK(test, dat_lmr_free(r->src->lmr));
	KIT_OK(test, dat_lmr_free(r->dst->lmr));
	KIT_OK(test, dat_pz_free(r->kit->pz));
	KIT_OK(test, dat_ia_close(r->kit->ia, GRACEFUL));
}

static struct kunit_case ia_cases[] = {
	KUNIT_CASE(registry_lists_the_ia_once),
	KUNIT_CASE(short_list_fails_and_still_gives_the_count),
	KUNIT_CASE(unknown_name_fails_with_its_own_reason),
	KUNIT_CASE(open_needs_the_same_major_and_no_newer_minor),
	KUNIT_CASE(open_query_and_close_check_their_arguments),
	KUNIT_CASE(query_describes_the_adapter_and_the_provider),
	KUNIT_CASE(open_makes_an_async_evd_that_the_close_destroys),
	KUNIT_CASE(second_open_shares_an_async_evd_and_leaves_it_alone),
	KUNIT_CASE(sharer_outlives_the_owner_of_its_async_evd),
	KUNIT_CASE(open_can_leave_async_events_to_another),
	KUNIT_CASE(open_refuses_what_is_not_an_async_evd),
	KUNIT_CASE(graceful_close_waits_for_the_consumers_objects),
	KUNIT_CASE(abrupt_close_ends_its_connections_and_requests),
	KUNIT_CASE(pz_is_in_use_while_anything_lies_in_it),
	KUNIT_CASE(evd_is_in_use_while_a_stream_feeds_it),
	KUNIT_CASE(tidy_consumer_can_close_gracefully),
	{}
};

CONFORMANCE_SUITE(ia);
