// SPDX-License-Identifier: GPL-2.0-only
/* An IA's addresses, IPv6, address translation, and watching the registry. */
#include <linux/in.h>
#include <net/ipv6.h>
#include <net/net_namespace.h>
#include "conformance.h"

#define MAX_ADDRESSES 8

enum kind { IPV4, IPV6, LINK_LOCAL };

static enum kind kind_of(const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *in6 = (const void *)address;

	if (address->ss_family == AF_INET)
		return IPV4;
	return ipv6_addr_type(&in6->sin6_addr) & IPV6_ADDR_LINKLOCAL ? LINK_LOCAL : IPV6;
}

static struct sockaddr *address_of_kind(struct kit *kit, enum kind kind)
{
	struct sockaddr_storage *list = kit_alloc(kit, MAX_ADDRESSES * sizeof(*list));
	struct dat_ia_status status;
	int i;

	KIT_OK(kit->test, dat_registry_query(kit->name, &status, list, MAX_ADDRESSES));
	for (i = 0; i < min(status.num_addresses, MAX_ADDRESSES); i++)
		if (kind_of(&list[i]) == kind)
			return (struct sockaddr *)&list[i];
	kunit_skip(kit->test, "the IA has no such address");
	return NULL;
}

static const enum kind kinds[] = { IPV4, IPV6 };

static void kind_name(const enum kind *kind, char *name)
{
	strscpy(name, *kind == IPV4 ? "ipv4" : "ipv6", KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(kind, kinds, kind_name);

static void registry_tells_the_link_and_the_addresses_in_order(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct sockaddr_storage *list = kit_alloc(kit, MAX_ADDRESSES * sizeof(*list));
	struct dat_ia_status status, counted;
	int i;

	KIT_OK(test, dat_registry_query(kit->name, &counted, list, 1));
	KIT_EQ(test, list[1].ss_family, 0);
	KIT_OK(test, dat_registry_query(kit->name, &status, list, MAX_ADDRESSES));
	KIT_EQ(test, counted.num_addresses, status.num_addresses);
	KIT_TRUE(test, status.link_up && same_address(list, kit->attr.ia_address_ptr));
	for (i = 1; i < min(status.num_addresses, MAX_ADDRESSES); i++)
		KIT_TRUE(test, kind_of(&list[i - 1]) <= kind_of(&list[i]));
	KIT_FAILS(test, dat_registry_query("nosuch0a", &status, NULL, 0), DAT_PROVIDER_NOT_FOUND);
	BAD_ARG(test, dat_registry_query(NULL, &status, NULL, 0), 1);
	BAD_ARG(test, dat_registry_query(kit->name, NULL, NULL, 0), 2);
	BAD_VALUE(test, dat_registry_query(kit->name, &status, NULL, 1));
	BAD_VALUE(test, dat_registry_query(kit->name, &status, list, -1));
}

static void listener_is_reached_at_each_address(struct kunit *test)
{
	struct sockaddr *address = address_of_kind(test->priv, *(enum kind *)test->param_value);
	struct rig *r = idle_rig(test, NULL);

	memcpy(&r->kit->address, address, sizeof(r->kit->address));
	kit_connect(r->a, r->b);
	KIT_TRUE(test, same_address(ep_param(test, r->a->ep).local_ia_address_ptr, address));
	KIT_TRUE(test, same_address(ep_param(test, r->b->ep).remote_ia_address_ptr, address));
	carries_data(r);
}

static void link_local_address_needs_no_scope(struct kunit *test)
{
	struct sockaddr *address = address_of_kind(test->priv, LINK_LOCAL);
	struct rig *r = idle_rig(test, NULL);

	memcpy(&r->kit->address, address, sizeof(r->kit->address));
	((struct sockaddr_in6 *)&r->kit->address)->sin6_scope_id = 0;
	kit_connect(r->a, r->b);
	carries_data(r);
}

static void loopback_address_means_this_port(struct kunit *test)
{
	struct sockaddr *own = address_of_kind(test->priv, IPV4);
	struct rig *r = idle_rig(test, NULL);

	*(struct sockaddr_in *)&r->kit->address = (struct sockaddr_in){
		.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	kit_connect(r->a, r->b);
	KIT_TRUE(test, same_address(ep_param(test, r->a->ep).remote_ia_address_ptr, own));
}

static void one_address_can_be_chosen_on_either_side(struct kunit *test)
{
	struct sockaddr *v4 = address_of_kind(test->priv, IPV4);
	struct sockaddr *v6 = address_of_kind(test->priv, IPV6);
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener at = { r->kit, NULL, kit_evd(r->kit, DAT_EVD_CR_FLAG) };

	at.qual = free_qual(r->kit);
	KIT_OK(test, dat_psp_create_at(r->kit->ia, at.qual, at.evd, 0, &at.psp, v6));
	KIT_FAILS(test, dat_ep_connect_from(r->a->ep, v6, at.qual, 1, 0, NULL, 0, 0, v4),
		  DAT_INVALID_ADDRESS);
	KIT_OK(test, dat_ep_connect_from(r->a->ep, v4, at.qual, KIT_PATIENCE_US, 0, NULL, 0, 0,
					 v4));
	CONN_EVENT(test, r->a, NON_PEER_REJECTED);
	KIT_OK(test, dat_ep_reset(r->a->ep));
	KIT_OK(test, dat_ep_connect_from(r->a->ep, v6, at.qual, KIT_PATIENCE_US, 0, NULL, 0, 0,
					 v6));
	accept_as(kit_request(&at), r->b->ep, r->a, r->b);
}

static void address_that_the_ia_lacks_cannot_be_chosen(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct sockaddr_storage foreign;
	struct dat_psp *psp;

	silent_address(kit, &foreign);
	KIT_EQ(test, dat_psp_create_at(kit->ia, free_qual(kit), kit_evd(kit, DAT_EVD_CR_FLAG), 0,
				       &psp, (void *)&foreign), DAT_ERR_NO_ADDRESS);
	KIT_EQ(test, dat_ep_connect_from(kit_end(kit, NULL)->ep, (void *)&kit->address,
					 free_qual(kit), 1, 0, NULL, 0, 0, (void *)&foreign),
	       DAT_ERR_NO_ADDRESS);
}

struct answer {
	struct dat_route_request *request;
	atomic_t calls;
	u32 result;
	bool has_route;
	bool cancelled_itself;
	struct dat_route route;
};

static void keep_answer(void *context, u32 result, const struct dat_route *route)
{
	struct answer *answer = context;

	answer->result = result;
	answer->has_route = route;
	if (route)
		answer->route = *route;
	answer->cancelled_itself = dat_route_cancel(answer->request);
	atomic_inc_return_release(&answer->calls);
}

static struct answer *resolve(struct kit *kit, const void *address)
{
	struct answer *answer = kit_alloc(kit, sizeof(*answer));

	KIT_OK(kit->test, dat_route_resolve(address, KIT_PATIENCE_US, keep_answer, answer,
					    &answer->request));
	return answer;
}

static void translation_names_the_ia_and_the_path(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct sockaddr *address = address_of_kind(kit, *(enum kind *)test->param_value);
	struct answer *answer = resolve(kit, address);
	struct dat_route *route = &answer->route;

	KIT_UNTIL(test, atomic_read_acquire(&answer->calls));
	KIT_TRUE(test, !answer->cancelled_itself && !dat_route_cancel(answer->request));
	KIT_OK(test, answer->result);
	KUNIT_EXPECT_STREQ(test, (const char *)route->ia_name, kit->name);
	KIT_EQ(test, route->transport == DAT_TRANSPORT_IWARP, kit->iwarp);
	KIT_TRUE(test, same_address(&route->source, address));
	KIT_TRUE(test, same_address(&route->destination, address));
	KIT_TRUE(test, route->port >= 1 && route->mtu >= 256);
	KIT_TRUE(test, memchr_inv(route->sgid, 0, sizeof(route->sgid)));
	KIT_TRUE(test, kit->iwarp || (route->pkey && !memcmp(route->sgid, route->dgid, 16)));
	if (route->transport != DAT_TRANSPORT_INFINIBAND)
		KIT_EQ(test, route->slid | route->dlid | route->sl, 0);

	memset(route, 0, sizeof(*route));
	KIT_OK(test, dat_route_find(address, KIT_PATIENCE_US, route));
	KUNIT_EXPECT_STREQ(test, (const char *)route->ia_name, kit->name);
	BAD_ARG(test, dat_route_find(NULL, 1, route), 1);
	BAD_ARG(test, dat_route_find(address, 0, route), 2);
	BAD_ARG(test, dat_route_find(address, 1, NULL), 3);
}

static void address_without_a_route_fails_to_translate_and_to_connect(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_end *end = kit_end(kit, NULL);
	struct answer *answer;

	unrouted_address(kit, &kit->address);
	answer = resolve(kit, &kit->address);
	KIT_UNTIL(test, atomic_read_acquire(&answer->calls));
	KIT_FAILS(test, answer->result, DAT_INVALID_ADDRESS);
	KIT_TRUE(test, !answer->has_route);
	/* The rest is skipped if the IA has no address of that family, to connect from. */
	address_of_kind(kit, kind_of(&kit->address));
	KIT_OK(test, dial_with(end, free_qual(kit), 200000, 0, NULL));
	KIT_TRUE(test, KIT_EVENT(test, end->conn, 0).event_number !=
		 DAT_CONNECTION_EVENT_ESTABLISHED);
	IN_STATE(test, end, DISCONNECTED);
}

static void cancel_says_whether_the_callback_ran_and_none_follows(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct answer *answers[8];
	bool cancelled[8];
	int i;

	for (i = 0; i < ARRAY_SIZE(answers); i++) {
		answers[i] = resolve(kit, &kit->address);
		if (i % 2)
			usleep_range(1000 * i, 1000 * i + 1);
		cancelled[i] = dat_route_cancel(answers[i]->request);
		KIT_EQ(test, atomic_read(&answers[i]->calls), !cancelled[i]);
		KIT_TRUE(test, !dat_route_cancel(answers[i]->request));
	}
	settle();
	for (i = 0; i < ARRAY_SIZE(answers); i++)
		KIT_EQ(test, atomic_read(&answers[i]->calls), !cancelled[i]);
	KIT_TRUE(test, !dat_route_cancel(NULL) && !dat_route_cancel((void *)kit->ia));
}

static void translation_checks_its_arguments(struct kunit *test)
{
	struct sockaddr *to = ((struct kit *)test->priv)->attr.ia_address_ptr;
	struct sockaddr_in any = { .sin_family = AF_INET };
	struct dat_route_request *request;

	BAD_ARG(test, dat_route_resolve(NULL, 1, keep_answer, NULL, &request), 1);
	BAD_ARG(test, dat_route_resolve(to, 0, keep_answer, NULL, &request), 2);
	BAD_ARG(test, dat_route_resolve(to, 1, NULL, NULL, &request), 3);
	BAD_ARG(test, dat_route_resolve(to, 1, keep_answer, NULL, NULL), 5);
	KIT_FAILS(test, dat_route_resolve((void *)&any, 1, keep_answer, NULL, &request),
		  DAT_INVALID_ADDRESS);
}

static void translation_takes_a_source_and_an_ia(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct answer *answer = kit_alloc(kit, sizeof(*answer));
	struct dat_route_attr attr = {
		.net = &init_net,
		.destination = address_of_kind(kit, IPV4),
		.ia_name = kit->name,
		.timeout = KIT_PATIENCE_US,
	};

	KIT_OK(test, dat_route_resolve_attr(&attr, keep_answer, answer, &answer->request));
	KIT_UNTIL(test, atomic_read_acquire(&answer->calls));
	KIT_OK(test, answer->result);
	KIT_TRUE(test, same_address(&answer->route.source, attr.destination));

	attr.source = attr.destination;
	KIT_OK(test, dat_route_find_attr(&attr, &answer->route));
	attr.ia_name = "nosuch0a";
	KIT_FAILS(test, dat_route_find_attr(&attr, &answer->route), DAT_INVALID_ADDRESS);
	BAD_ARG(test, dat_route_find_attr(NULL, &answer->route), 1);
	BAD_ARG(test, dat_route_find_attr(&attr, NULL), 2);
	BAD_ARG(test, dat_route_resolve_attr(&attr, NULL, NULL, &answer->request), 2);
	BAD_ARG(test, dat_route_resolve_attr(&attr, keep_answer, NULL, NULL), 4);
	attr.source = address_of_kind(kit, IPV6);
	KIT_FAILS_AS(test, dat_route_find_attr(&attr, &answer->route), DAT_INVALID_ADDRESS,
		     DAT_INVALID_ADDRESS_UNSUPPORTED);
}

struct watcher {
	struct dat_watch *watch;
	bool leaves;
	u32 result;
	atomic_t added;
};

static void open_what_appears(void *context, const char *name, enum dat_ia_change change)
{
	struct watcher *watcher = context;
	struct dat_evd *async = NULL;
	struct dat_ia *ia;

	if (change != DAT_IA_ADDED || strcmp(name, kit_ia_name()))
		return;
	watcher->result = dat_ia_open(name, 1, &async, &ia) ?: dat_ia_close(ia, GRACEFUL);
	if (watcher->leaves)
		watcher->result |= dat_registry_unwatch(watcher->watch);
	atomic_inc_return_release(&watcher->added);
}

static void watch_starts_with_the_present_ias_and_may_end_itself(struct kunit *test)
{
	struct kit *kit = test->priv;
	int leaves;

	KIT_TRUE(test, kit->attr.extensions & DAT_EXT_WATCH);
	for (leaves = 0; leaves < 2; leaves++) {
		struct watcher *watcher = kit_alloc(kit, sizeof(*watcher));

		watcher->leaves = leaves;
		BAD_ARG(test, dat_registry_watch(NULL, watcher, &watcher->watch), 1);
		BAD_ARG(test, dat_registry_watch(open_what_appears, watcher, NULL), 3);
		KIT_OK(test, dat_registry_watch(open_what_appears, watcher, &watcher->watch));
		KIT_UNTIL(test, atomic_read_acquire(&watcher->added));
		if (!leaves)
			KIT_OK(test, dat_registry_unwatch(watcher->watch));
		KIT_OK(test, watcher->result);
		KIT_FAILS(test, dat_registry_unwatch(watcher->watch), DAT_INVALID_HANDLE);
		KIT_EQ(test, atomic_read(&watcher->added), 1);
	}
}

static void initial_namespace_is_that_of_the_plain_calls(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct watcher *watcher = kit_alloc(kit, sizeof(*watcher));
	struct dat_ia_status plain, named;
	struct dat_evd *async = NULL;
	enum dat_ia_fault fault;
	int all, in_net;
	struct dat_ia *ia;

	KIT_OK(test, dat_ia_open_net(&init_net, kit->name, 1, &async, &ia));
	KIT_OK(test, dat_ia_close(ia, GRACEFUL));
	BAD_ARG(test, dat_ia_open_net(NULL, kit->name, 1, &async, &ia), 1);
	BAD_ARG(test, dat_ia_open_net(&init_net, NULL, 1, &async, &ia), 2);
	BAD_ARG(test, dat_ia_open_net(&init_net, kit->name, 1, &async, NULL), 5);

	BAD_ARG(test, dat_registry_list_providers(0, &all, NULL), 3);
	BAD_ARG(test, dat_registry_list_net(&init_net, 0, &in_net, NULL), 4);
	BAD_ARG(test, dat_registry_list_net(NULL, 0, &in_net, NULL), 1);
	KIT_EQ(test, in_net, all);

	KIT_OK(test, dat_registry_query(kit->name, &plain, NULL, 0));
	KIT_OK(test, dat_registry_query_net(&init_net, kit->name, &named, NULL, 0));
	KIT_EQ(test, named.num_addresses, plain.num_addresses);
	BAD_ARG(test, dat_registry_query_net(NULL, kit->name, &named, NULL, 0), 1);

	KIT_OK(test, dat_registry_diagnose(&init_net, kit->name, &fault));
	KIT_EQ(test, fault, DAT_IA_FAULT_NONE);
	KIT_FAILS(test, dat_registry_diagnose(&init_net, "nosuch0a", &fault), DAT_PROVIDER_NOT_FOUND);
	BAD_ARG(test, dat_registry_diagnose(&init_net, kit->name, NULL), 3);

	BAD_ARG(test, dat_registry_watch_net(NULL, open_what_appears, watcher, &watcher->watch), 1);
	KIT_OK(test,
	       dat_registry_watch_net(&init_net, open_what_appears, watcher, &watcher->watch));
	KIT_UNTIL(test, atomic_read_acquire(&watcher->added));
	KIT_OK(test, dat_registry_unwatch(watcher->watch));
}

static struct kunit_case address_cases[] = {
	KUNIT_CASE(registry_tells_the_link_and_the_addresses_in_order),
	KUNIT_CASE_PARAM(listener_is_reached_at_each_address, kind_gen_params),
	KUNIT_CASE(link_local_address_needs_no_scope),
	KUNIT_CASE(loopback_address_means_this_port),
	KUNIT_CASE(one_address_can_be_chosen_on_either_side),
	KUNIT_CASE(address_that_the_ia_lacks_cannot_be_chosen),
	KUNIT_CASE_PARAM(translation_names_the_ia_and_the_path, kind_gen_params),
	KUNIT_CASE(address_without_a_route_fails_to_translate_and_to_connect),
	KUNIT_CASE(cancel_says_whether_the_callback_ran_and_none_follows),
	KUNIT_CASE(translation_checks_its_arguments),
	KUNIT_CASE(translation_takes_a_source_and_an_ia),
	KUNIT_CASE(initial_namespace_is_that_of_the_plain_calls),
	KUNIT_CASE(watch_starts_with_the_present_ias_and_may_end_itself),
	{}
};

CONFORMANCE_SUITE(address);
