// SPDX-License-Identifier: GPL-2.0-only
/* Names, versions, pinning, and the watches. */
#include <linux/delay.h>
#include <linux/in6.h>

#include "fake.h"

#define NOT_FOUND(why)	DAT_ERROR(DAT_PROVIDER_NOT_FOUND, DAT_##why)
#define EXPECT(call, ret)	KUNIT_EXPECT_EQ(test, (u32)(call), (u32)(ret))

static void a_name_is_registered_once(struct kunit *test)
{
	struct fake *fake = test->priv;
	struct dat_provider twin = { .ops = fake->provider.ops };
	struct dat_provider_info other = { .ia_name = "fake1a" };

	EXPECT(dat_registry_add_provider(&twin, &fake->info),
	       DAT_FAILURE(PROVIDER_ALREADY_REGISTERED));
	EXPECT(dat_registry_add_provider(&fake->provider, &other),
	       DAT_FAILURE(PROVIDER_ALREADY_REGISTERED));
	EXPECT(dat_registry_remove_provider(&twin, &fake->info), DAT_BAD_ARG(2));
}

static void a_provider_needs_methods_and_a_name(struct kunit *test)
{
	struct fake *fake = test->priv;
	struct dat_provider_info info = {};
	struct dat_provider provider = {};

	EXPECT(dat_registry_add_provider(&provider, &fake->info), DAT_BAD_ARG(1));
	provider.ops = fake->provider.ops;
	EXPECT(dat_registry_add_provider(&provider, NULL), DAT_BAD_ARG(2));
	EXPECT(dat_registry_add_provider(&provider, &info), DAT_BAD_ARG(2));
	memset(info.ia_name, 'x', sizeof(info.ia_name));
	EXPECT(dat_registry_add_provider(&provider, &info), DAT_BAD_ARG(2));
	EXPECT(dat_registry_remove_provider(NULL, &info), DAT_BAD_ARG(1));
}

static u32 no_rmr_create(struct dat_object *pz, int max_pages, struct dat_rmr **rmr)
{
	return DAT_OUT_OF(MEMORY_REGION);
}

static void a_provider_needs_the_required_methods(struct kunit *test)
{
	struct dat_ops *ops = kunit_kzalloc(test, sizeof(*ops), GFP_KERNEL);
	struct dat_provider provider = { .ops = ops };
	struct fake *fake = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, ops);
	*ops = *fake->provider.ops;
	ops->ia_close = NULL;
	EXPECT(dat_registry_add_provider(&provider, &fake->info), DAT_BAD_ARG(1));
	*ops = *fake->provider.ops;
	ops->rmr_create = no_rmr_create;
	EXPECT(dat_registry_add_provider(&provider, &fake->info), DAT_BAD_ARG(1));
}

static void a_method_that_is_left_out_is_not_supported(struct kunit *test)
{
	/* A guest has no default route, so no other provider answers either. */
	struct sockaddr_in6 nowhere = {
		.sin6_family = AF_INET6,
		.sin6_addr.s6_addr = { 0x20, 0x01, 0x0d, 0xb8, 0xff, 0xff, [15] = 1 },
	};
	struct dat_route *route = kunit_kzalloc(test, sizeof(*route), GFP_KERNEL);
	struct dat_ia *ia = fake_open(test);

	EXPECT(dat_ia_dma_unmap(ia, 0), DAT_FAILURE(MODEL_NOT_SUPPORTED));
	EXPECT(dat_lmr_sync_rdma_read(ia, NULL, 0), DAT_FAILURE(MODEL_NOT_SUPPORTED));
	EXPECT(DAT_GET_TYPE(dat_route_find((struct sockaddr *)&nowhere, USEC_PER_SEC, route)),
	       DAT_INVALID_ADDRESS);
}

static void an_open_says_what_did_not_match(struct kunit *test)
{
	struct fake *fake = test->priv;

	EXPECT(fake_openv(fake, "fake0", 1, 2, true), NOT_FOUND(NAME_NOT_REGISTERED));
	EXPECT(fake_openv(fake, FAKE_NAME, 2, 0, true), NOT_FOUND(MAJOR_NOT_FOUND));
	EXPECT(fake_openv(fake, FAKE_NAME, 0, 2, true), NOT_FOUND(MAJOR_NOT_FOUND));
	EXPECT(fake_openv(fake, FAKE_NAME, 1, 3, true), NOT_FOUND(MINOR_NOT_FOUND));
	EXPECT(fake_openv(fake, FAKE_NAME, 1, 1, false), DAT_SUCCESS);
}

static void thread_safety_is_given_only_by_a_provider_that_has_it(struct kunit *test)
{
	struct fake *fake = test->priv;

	EXPECT(dat_registry_remove_provider(&fake->provider, &fake->info), DAT_SUCCESS);
	fake->info.is_thread_safe = false;
	EXPECT(dat_registry_add_provider(&fake->provider, &fake->info), DAT_SUCCESS);
	EXPECT(fake_openv(fake, FAKE_NAME, 1, 2, true), NOT_FOUND(THREAD_SAFETY_NOT_FOUND));
	EXPECT(fake_openv(fake, FAKE_NAME, 1, 2, false), DAT_SUCCESS);
}

static void an_open_ia_pins_its_provider(struct kunit *test)
{
	int references = module_refcount(THIS_MODULE);
	struct dat_ia *ia = fake_open(test);
	struct fake *fake = test->priv;

	KUNIT_EXPECT_EQ(test, module_refcount(THIS_MODULE), references + 1);
	EXPECT(dat_registry_remove_provider(&fake->provider, &fake->info),
	       DAT_FAILURE(PROVIDER_IN_USE));
	EXPECT(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_SUCCESS);
	KUNIT_EXPECT_EQ(test, module_refcount(THIS_MODULE), references);
	EXPECT(dat_registry_remove_provider(&fake->provider, &fake->info), DAT_SUCCESS);
	EXPECT(dat_registry_remove_provider(&fake->provider, &fake->info), DAT_BAD_ARG(2));
}

static void an_ia_outlives_its_name(struct kunit *test)
{
	struct dat_ia *ia = fake_open(test);
	struct fake *fake = test->priv;
	struct dat_ia_status status;
	struct dat_pz *pz = NULL;

	EXPECT(dat_registry_query(FAKE_NAME, &status, NULL, 0), DAT_SUCCESS);
	KUNIT_EXPECT_TRUE(test, status.link_up);
	dat_registry_withdraw_provider(&fake->provider);
	EXPECT(dat_registry_query(FAKE_NAME, &status, NULL, 0), NOT_FOUND(NAME_NOT_REGISTERED));
	EXPECT(fake_openv(fake, FAKE_NAME, 1, 2, true), NOT_FOUND(NAME_NOT_REGISTERED));
	EXPECT(dat_pz_create(ia, &pz), DAT_SUCCESS);
	EXPECT(dat_pz_free(pz), DAT_SUCCESS);
}

static void a_short_list_still_gives_the_count(struct kunit *test)
{
	struct dat_provider_info **list, *last;
	int i, count = 0;

	EXPECT(dat_registry_list_providers(0, &count, NULL), DAT_BAD_ARG(3));
	KUNIT_ASSERT_GT(test, count, 0);
	list = kunit_kzalloc(test, count * sizeof(*list), GFP_KERNEL);
	last = kunit_kzalloc(test, sizeof(*last), GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, list && last);
	EXPECT(dat_registry_list_providers(count, &count, list), DAT_BAD_ARG(3));

	for (i = 0; i < count; i++)
		list[i] = last;
	EXPECT(dat_registry_list_providers(count - 1, &count, list), DAT_BAD_ARG(1));
	EXPECT(dat_registry_list_providers(count, &count, list), DAT_SUCCESS);
	KUNIT_EXPECT_STREQ(test, last->ia_name, FAKE_NAME);
	KUNIT_EXPECT_EQ(test, last->dapl_version_minor, 2U);
}

struct watcher {
	struct dat_watch *watch;
	struct completion gate;
	struct completion heard;
	char changes[8];
	int count;
	bool returned;
};

static void watcher_notify(void *context, const char *name, enum dat_ia_change change)
{
	struct watcher *watcher = context;

	if (strcmp(name, FAKE_NAME))
		return;
	wait_for_completion(&watcher->gate);
	if (watcher->count < sizeof(watcher->changes) - 1)
		watcher->changes[watcher->count++] = "ACR"[change];
	if (change == DAT_IA_REMOVED) {
		dat_registry_unwatch(watcher->watch);
		complete(&watcher->heard);
		/* Gives an unwatch that does not wait the time to show it. */
		msleep(100);
		WRITE_ONCE(watcher->returned, true);
	}
}

static void a_stuck_watcher_holds_nobody_up_and_misses_nothing(struct kunit *test)
{
	struct watcher *watcher = kunit_kzalloc(test, sizeof(*watcher), GFP_KERNEL);
	struct fake *fake = test->priv;
	int i;

	KUNIT_ASSERT_NOT_NULL(test, watcher);
	init_completion(&watcher->gate);
	init_completion(&watcher->heard);
	KUNIT_ASSERT_EQ(test, dat_registry_watch(watcher_notify, watcher, &watcher->watch), 0U);

	for (i = 0; i < 100; i++)
		dat_registry_provider_changed(&fake->provider);
	dat_registry_withdraw_provider(&fake->provider);
	dat_registry_provider_changed(&fake->provider);
	EXPECT(dat_registry_add_provider(&fake->provider, &fake->info), DAT_SUCCESS);
	complete_all(&watcher->gate);

	/* It ends its own watch at the removal, so it does not hear of the return. */
	KUNIT_EXPECT_TRUE(test, wait_for_completion_timeout(&watcher->heard, 20 * HZ));
	EXPECT(DAT_GET_TYPE(dat_registry_unwatch(watcher->watch)), DAT_INVALID_HANDLE);
	KUNIT_EXPECT_TRUE(test, READ_ONCE(watcher->returned));
	KUNIT_EXPECT_STREQ(test, watcher->changes, "ACR");
}

static struct kunit_case registry_cases[] = {
	KUNIT_CASE(a_name_is_registered_once),
	KUNIT_CASE(a_provider_needs_methods_and_a_name),
	KUNIT_CASE(a_provider_needs_the_required_methods),
	KUNIT_CASE(a_method_that_is_left_out_is_not_supported),
	KUNIT_CASE(an_open_says_what_did_not_match),
	KUNIT_CASE(thread_safety_is_given_only_by_a_provider_that_has_it),
	KUNIT_CASE(an_open_ia_pins_its_provider),
	KUNIT_CASE(an_ia_outlives_its_name),
	KUNIT_CASE(a_short_list_still_gives_the_count),
	KUNIT_CASE(a_stuck_watcher_holds_nobody_up_and_misses_nothing),
	{}
};

static struct kunit_suite registry_suite = {
	.name = "dat_registry",
	.init = fake_init,
	.exit = fake_exit,
	.test_cases = registry_cases,
};

kunit_test_suite(registry_suite);
