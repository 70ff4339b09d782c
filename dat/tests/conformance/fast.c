// SPDX-License-Identifier: GPL-2.0-only
/* The fast paths behave as the plain ones do. */
#include <linux/cpumask.h>
#include "conformance.h"

#define ROUNDS 80

static u32 create_for(struct kit *kit, struct recorder *recorder, struct dat_evd_attr attr,
		      struct dat_evd **evd)
{
	attr.min_qlen = 1;
	attr.flags = attr.flags ?: DAT_EVD_DTO_FLAG;
	attr.policy = DAT_UPCALL_SINGLE_INSTANCE;
	attr.upcall = recorder->upcall;
	return dat_evd_kcreate_attr(kit->ia, &attr, evd);
}

static u32 write_nothing(struct kit_end *end, u64 cookie, u32 flags)
{
	struct dat_rmr_triplet nothing = {};

	return dat_ep_post_rdma_write(end->ep, 0, NULL, kit_cookie(cookie), &nothing, flags);
}

static void write_again(struct recorder *recorder, const struct dat_event *event)
{
	u64 next = cookie_of(event) + 1;

	recorder->results[0] |= !recorder->softirq || cookie_of(event) != recorded(recorder);
	if (next < ROUNDS)
		recorder->results[0] |= write_nothing(recorder->data, next, 0);
	else
		recorder->results[1] = dat_evd_free(event->evd_handle);
}

static void softirq_upcalls_come_in_order_and_may_post(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct recorder *recorder = new_recorder(kit);
	struct dat_evd_attr attr = {
		.options = DAT_EVD_OPT_SOFTIRQ | DAT_EVD_OPT_VECTOR,
		.comp_vector = kit->attr.num_comp_vectors - 1,
	};
	struct kit_end *end;
	struct dat_evd *evd;

	KIT_OK(test, create_for(kit, recorder, attr, &evd));
	end = kit_end_on(kit, NULL, NULL, evd, NULL);
	kit_connect(end, kit_end(kit, NULL));
	recorder->hook = write_again;
	recorder->data = end;
	KIT_OK(test, write_nothing(end, 0, 0));
	KIT_UNTIL(test, recorded(recorder) == ROUNDS);
	KIT_OK(test, recorder->results[0]);
	KIT_FAILS(test, recorder->results[1], DAT_INVALID_STATE);

	/* A flush, which no interrupt announces, comes the same way. */
	recorder->hook = NULL;
	KIT_OK(test, dat_ep_disconnect(end->ep, ABRUPT));
	KIT_OK(test, write_nothing(end, 0, 0));
	KIT_UNTIL(test, recorded(recorder) == ROUNDS + 1);
	KIT_TRUE(test, recorder->softirq && !recorder->overlapped);
	KIT_OK(test, dat_evd_modify_upcall(evd, DAT_UPCALL_TEARDOWN, DAT_UPCALL_SAME));
	KIT_OK(test, write_nothing(end, 1, 0));
	FLUSHED(test, evd, 1);
}

static void upcalls_run_on_the_chosen_cpu(struct kunit *test)
{
	struct dat_evd_attr attr = { .options = DAT_EVD_OPT_CPU, .flags = DAT_EVD_SOFTWARE_FLAG };
	struct dat_evd *evd;
	int cpu;

	for_each_online_cpu(cpu) {
		struct recorder *recorder = new_recorder(test->priv);

		attr.cpu = cpu;
		KIT_OK(test, create_for(test->priv, recorder, attr, &evd));
		KIT_OK(test, post_se(evd, 0));
		KIT_UNTIL(test, recorded(recorder));
		KIT_EQ(test, recorder->cpu, cpu);
		KIT_OK(test, dat_evd_free(evd));
	}
}

static void evd_options_are_checked(struct kunit *test)
{
	struct kit *kit = test->priv;
	const struct dat_evd_attr bad[] = {
		{ .options = BIT(3) },
		{ .options = DAT_EVD_OPT_SOFTIRQ | DAT_EVD_OPT_CPU },
		{ .options = DAT_EVD_OPT_SOFTIRQ, .flags = DAT_EVD_DEFAULT_FLAG },
		{ .options = DAT_EVD_OPT_CPU, .cpu = -1 },
		{ .options = DAT_EVD_OPT_CPU, .cpu = nr_cpu_ids },
		{ .options = DAT_EVD_OPT_VECTOR, .comp_vector = kit->attr.num_comp_vectors },
	};
	struct recorder *recorder = new_recorder(kit);
	struct dat_evd *evd;
	int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		BAD_ARG(test, create_for(kit, recorder, bad[i], &evd), 2);
	BAD_ARG(test, dat_evd_kcreate_attr(kit->ia, NULL, &evd), 2);
	BAD_ARG(test, create_for(kit, recorder, (struct dat_evd_attr){}, NULL), 3);
}

static void long_chain_is_posted_at_once_and_dequeued_in_batches(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct dat_event *events = kit_alloc(test->priv, 50 * sizeof(*events));
	int i, count, taken = 0;
	struct recorder *recorder;
	struct rig *r;

	attr.max_recv_dtos = ROUNDS;
	attr.max_request_dtos = ROUNDS;
	r = connected_rig(test, &attr);
	for (i = 1; i <= ROUNDS; i++)
		KIT_OK(test, dat_ep_post_recv(r->b->ep, 0, NULL, kit_cookie(i),
					      i < ROUNDS ? MORE : 0));
	for (i = 1; i <= ROUNDS; i++)
		KIT_OK(test, send_empty(r->a, i, i < ROUNDS ? MORE : 0));
	KIT_UNTIL(test, recv_idle(r->b));
	while (taken < ROUNDS) {
		KIT_OK(test, dat_evd_dequeue_many(r->b->recv, events, 50, &count));
		KIT_EQ(test, count, min(50, ROUNDS - taken));
		for (i = 0; i < count; i++)
			KIT_EQ(test, cookie_of(&events[i]), ++taken);
	}
	KIT_FAILS(test, dat_evd_dequeue_many(r->b->recv, events, 50, &count), DAT_QUEUE_EMPTY);
	KIT_EQ(test, count, 0);
	KIT_UNTIL(test, request_idle(r->a));
	recorder = record(r->kit, r->a->request);
	KIT_UNTIL(test, recorded(recorder) == ROUNDS);
}

static void work_starts_though_the_promised_post_fails_or_never_comes(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);

	KIT_OK(test, write_nothing(r->a, 1, MORE));
	KIT_DONE(test, r->a->request, 1);
	KIT_OK(test, write_nothing(r->a, 2, MORE));
	BAD_VALUE(test, write_nothing(r->a, 3, UNSIGNALLED));
	KIT_DONE(test, r->a->request, 2);
}

static void suppressed_work_flows_through_a_shallow_queue_unpolled(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct kit_buf *window = kit_buf(test->priv, RIG_BYTES, KIT_ALL);
	struct rig *r;
	int i;

	attr.max_request_dtos = 5;
	r = connected_rig(test, &attr);
	for (i = 0; i < ROUNDS + 1; i++) {
		struct dat_lmr_triplet local = kit_local(r->src, i, 1);
		struct dat_rmr_triplet remote = kit_remote(window, i, 1);

		KIT_UNTIL(test, dat_ep_post_rdma_write(r->a->ep, 1, &local, NO_COOKIE, &remote,
						       SUPPRESS) == DAT_SUCCESS);
	}
	KIT_UNTIL(test, request_idle(r->a));
	KIT_EMPTY(test, r->a->request);
	ping(r->a, r->b);
	KIT_TRUE(test, kit_holds(window, 0, ROUNDS + 1, RIG_SEED));
}

/* The CPU copies inline data, here across the border of two separate pages. */
static void sends_around_the_inline_limit_arrive_intact(struct kunit *test)
{
	static const int sizes[] = { 1, 31, 32, 33, 63, 64, 65 };
	struct rig *r = connected_rig(test, NULL);
	int i;

	r->src = kit_register(r->kit, kit_valloc(r->kit, 2 * PAGE_SIZE) + PAGE_SIZE - 20, 65,
			      KIT_LOCAL);
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		kit_fill(r->src, 0, 65, 2 + i);
		KIT_OK(test, kit_recv(r->b, r->dst, RIG_BYTES, i));
		KIT_OK(test, kit_send(r->a, r->src, sizes[i], i, 0));
		KIT_DONE(test, r->a->request, i);
		KIT_EQ(test, KIT_DONE(test, r->b->recv, i).transfered_length, sizes[i]);
		KIT_TRUE(test, kit_holds(r->dst, 0, sizes[i], 2 + i));
	}
}

static void many_connections_share_one_evd_that_is_only_polled(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	struct dat_evd *conn = kit_evd(kit, DAT_EVD_CONNECTION_FLAG);
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DTO_FLAG);
	struct kit_end *a[6], *b[6];
	struct dat_event event;
	int i;

	for (i = 0; i < ARRAY_SIZE(a); i++) {
		a[i] = kit_end_on(kit, NULL, evd, evd, NULL);
		b[i] = kit_end_on(kit, NULL, evd, evd, conn);
		accept_from(a[i], listener, b[i]);
		KIT_OK(test, recv_empty(b[i], i));
	}
	while (i--) {
		KIT_OK(test, send_empty(a[i], i, SUPPRESS));
		KIT_UNTIL(test, dat_evd_dequeue(evd, &event) == DAT_SUCCESS);
		KIT_EQ(test, cookie_of(&event), i);
		SAME(test, event.event_data.dto_completion_event_data.ep_handle, b[i]->ep);
	}
}

static struct kunit_case fast_cases[] = {
	KUNIT_CASE(softirq_upcalls_come_in_order_and_may_post),
	KUNIT_CASE(upcalls_run_on_the_chosen_cpu),
	KUNIT_CASE(evd_options_are_checked),
	KUNIT_CASE(long_chain_is_posted_at_once_and_dequeued_in_batches),
	KUNIT_CASE(work_starts_though_the_promised_post_fails_or_never_comes),
	KUNIT_CASE(suppressed_work_flows_through_a_shallow_queue_unpolled),
	KUNIT_CASE(sends_around_the_inline_limit_arrive_intact),
	KUNIT_CASE(many_connections_share_one_evd_that_is_only_polled),
	{}
};

CONFORMANCE_SUITE(fast);
