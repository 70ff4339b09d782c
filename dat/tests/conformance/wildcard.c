// SPDX-License-Identifier: GPL-2.0-only
/* Listening on every adapter. */
#include "conformance.h"

/* A case that fails may leave its listener to the module's unloading, so this is static. */
static struct service {
	struct dat_listener *listener;
	atomic_t added;
	atomic_t removed;
	atomic_t refusals;	/* that are still to be made */
	u32 freed_in_upcall;
} service;

static u32 service_add(void *context, struct dat_ia *ia, void **ia_context)
{
	struct dat_pz *pz;
	u32 ret = dat_pz_create(ia, &pz);

	if (ret || atomic_dec_if_positive(&service.refusals) >= 0)
		return ret ?: DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	*ia_context = pz;
	atomic_inc(&service.added);
	return DAT_SUCCESS;
}

static void service_request(void *ia_context, struct dat_ia *ia, struct dat_cr *cr)
{
	struct dat_evd *evd;
	struct dat_ep *ep;

	service.freed_in_upcall = dat_listener_free(service.listener);
	if (dat_evd_kcreate(ia, 1, DAT_UPCALL_DISABLE, NULL, DAT_EVD_CONNECTION_FLAG, &evd) ||
	    dat_ep_create(ia, ia_context, NULL, NULL, evd, NULL, &ep) ||
	    dat_cr_accept(cr, ep, 0, NULL))
		dat_cr_reject(cr);
}

static void service_remove(void *ia_context)
{
	/* The PZ has gone with the IA. */
	atomic_add(!is_live(ia_context), &service.removed);
}

static struct dat_listener_attr new_service(struct kit *kit)
{
	memset(&service, 0, sizeof(service));
	return (struct dat_listener_attr){
		.conn_qual = free_qual(kit),
		.cm = kit_options.cm,
		.add = service_add,
		.request = service_request,
		.remove = service_remove,
	};
}

static void listener_serves_at_once_and_its_free_closes_all(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_listener_attr attr = new_service(kit);
	struct kit_end *end = kit_end(kit, NULL);

	KIT_OK(test, dat_listener_create(&attr, &service.listener));
	KIT_OK(test, kit_dial(end, attr.conn_qual));
	CONN_EVENT(test, end, ESTABLISHED);
	BAD_STATE(test, service.freed_in_upcall, CONTEXT);

	KIT_OK(test, dat_listener_free(service.listener));
	KIT_TRUE(test, atomic_read(&service.added));
	KIT_EQ(test, atomic_read(&service.removed), atomic_read(&service.added));
	KIT_ENDED(test, end);
	KIT_FAILS(test, dat_listener_free(service.listener), DAT_INVALID_HANDLE);
}

static void listener_refuses_a_taken_qualifier_and_bad_arguments(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_listener_attr attr = new_service(kit);

	BAD_ARG(test, dat_listener_create(NULL, &service.listener), 1);
	BAD_ARG(test, dat_listener_create(&attr, NULL), 2);
	attr.backlog = INT_MAX;
	BAD_ARG(test, dat_listener_create(&attr, &service.listener), 1);
	attr.backlog = 0;
	attr.conn_qual = kit_listen(kit, DAT_PSP_CONSUMER_FLAG)->qual;
	KIT_FAILS(test, dat_listener_create(&attr, &service.listener), DAT_CONN_QUAL_IN_USE);
	KIT_EQ(test, atomic_read(&service.removed), atomic_read(&service.added));
}

static void listener_can_await_its_qualifier(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *other = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct dat_listener_attr attr = new_service(kit);

	attr.conn_qual = other->qual;
	attr.address = (struct sockaddr *)&kit->address;
	attr.await_qual = true;
	KIT_OK(test, dat_listener_create(&attr, &service.listener));
	KIT_EQ(test, atomic_read(&service.added), 0);
	KIT_OK(test, dat_psp_free(other->psp));
	KIT_UNTIL(test, atomic_read(&service.added));
	KIT_OK(test, dat_listener_free(service.listener));
}

static void listener_on_an_address_leaves_other_adapters_alone(struct kunit *test)
{
	struct dat_listener_attr attr = new_service(test->priv);
	struct sockaddr_storage foreign = { .ss_family = AF_UNIX };

	attr.address = (struct sockaddr *)&foreign;
	KIT_FAILS(test, dat_listener_create(&attr, &service.listener), DAT_INVALID_ADDRESS);
	unrouted_address(test->priv, &foreign);
	KIT_OK(test, dat_listener_create(&attr, &service.listener));
	KIT_OK(test, dat_listener_free(service.listener));
	KIT_EQ(test, atomic_read(&service.added), 0);
}

static void ia_that_the_consumer_could_not_add_is_tried_again(struct kunit *test)
{
	struct dat_listener_attr attr = new_service(test->priv);

	atomic_set(&service.refusals, 2);
	KIT_OK(test, dat_listener_create(&attr, &service.listener));
	KIT_UNTIL(test, atomic_read(&service.added));
	KIT_OK(test, dat_listener_free(service.listener));
	KIT_EQ(test, atomic_read(&service.removed), atomic_read(&service.added));
}

static struct kunit_case wildcard_cases[] = {
	KUNIT_CASE(listener_serves_at_once_and_its_free_closes_all),
	KUNIT_CASE(listener_refuses_a_taken_qualifier_and_bad_arguments),
	KUNIT_CASE(listener_can_await_its_qualifier),
	KUNIT_CASE(listener_on_an_address_leaves_other_adapters_alone),
	KUNIT_CASE(ia_that_the_consumer_could_not_add_is_tried_again),
	{}
};

CONFORMANCE_SUITE(wildcard);
