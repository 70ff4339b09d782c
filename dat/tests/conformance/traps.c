// SPDX-License-Identifier: GPL-2.0-only
/* The calls and subtypes that keep a consumer from an easy mistake. */
#include <linux/hrtimer.h>
#include <linux/in.h>
#include <linux/kthread.h>
#include <dat_compat.h>
#include "conformance.h"

#define OUT_OF(test, call, what) \
	KIT_FAILS_AS(test, call, DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_##what)

static void full_queue_is_told_from_one_of_depth_zero(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_ep_attr attr = {};
	struct kit_end *end;
	struct dat_srq *srq;

	OUT_OF(test, recv_empty(kit_end(kit, &attr), 0), ZERO_DEPTH);

	KIT_OK(test, dat_ep_default_attr(kit->ia, &attr));
	BAD_ARG(test, dat_ep_default_attr(kit->ia, NULL), 2);
	KIT_EQ(test, attr.max_request_dtos,
	       ep_param(test, kit_end(kit, NULL)->ep).ep_attr.max_request_dtos);
	attr.max_recv_dtos = 1;
	end = kit_end(kit, &attr);
	KIT_OK(test, recv_empty(end, 0));
	OUT_OF(test, recv_empty(end, 0), QUEUE_FULL);
	KIT_EQ(test, dat_errno(recv_empty(end, 0)), -EAGAIN);

	srq = new_srq(kit, 1);
	KIT_OK(test, dat_srq_post_recv(srq, 0, NULL, NO_COOKIE));
	OUT_OF(test, dat_srq_post_recv(srq, 0, NULL, NO_COOKIE), QUEUE_FULL);
}

static void busy_rmr_is_told_from_a_lack_of_memory(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct dat_lmr_triplet local = kit_local(r->dst, 0, 8);
	struct dat_rmr *rmr = new_rmr(r->kit);
	u32 key, ret;

	stall_send(r, 0);
	KIT_OK(test, dat_rmr_bind(rmr, &local, KIT_REMOTE, r->a->ep, NO_COOKIE, 0, &key));
	ret = dat_rmr_bind(rmr, &local, KIT_REMOTE, r->a->ep, NO_COOKIE, 0, &key);
	OUT_OF(test, ret, RMR_BUSY);
	KIT_EQ(test, dat_errno(ret), -EAGAIN);
}

struct interrupt_call {
	struct hrtimer timer;
	struct kit_end *end;
	struct completion done;
	u32 results[3];
};

static enum hrtimer_restart call_in_interrupt(struct hrtimer *timer)
{
	struct interrupt_call *call = container_of(timer, struct interrupt_call, timer);
	struct dat_event event;

	call->results[0] = recv_empty(call->end, 0);
	call->results[1] = dat_evd_dequeue(call->end->recv, &event);
	call->results[2] = dat_ep_free(call->end->ep);
	complete(&call->done);
	return HRTIMER_NORESTART;
}

static void close_in_upcall(struct recorder *recorder, const struct dat_event *event)
{
	recorder->results[0] = dat_ia_close(recorder->data, ABRUPT);
}

static void wrong_context_is_told_from_a_busy_object(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct interrupt_call *call = kit_alloc(kit, sizeof(*call));
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_SOFTWARE_FLAG);
	struct recorder *recorder = record(kit, evd);
	u32 ret;

	call->end = kit_end(kit, NULL);
	init_completion(&call->done);
	hrtimer_setup(&call->timer, call_in_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	hrtimer_start(&call->timer, 0, HRTIMER_MODE_REL_HARD);
	wait_for_completion(&call->done);
	hrtimer_cancel(&call->timer);
	for (int i = 0; i < ARRAY_SIZE(call->results); i++)
		BAD_STATE(test, call->results[i], CONTEXT);
	KIT_TRUE(test, recv_idle(call->end));

	local_bh_disable();
	ret = dat_ep_free(call->end->ep);
	local_bh_enable();
	BAD_STATE(test, ret, CONTEXT);

	recorder->hook = close_in_upcall;
	recorder->data = kit->ia;
	KIT_OK(test, post_se(evd, 0));
	KIT_UNTIL(test, recorded(recorder));
	BAD_STATE(test, recorder->results[0], CONTEXT);
}

static void note_freed(void *context)
{
	struct recorder *recorder = context;

	recorder->results[1] = atomic_read(&recorder->running);
	recorder->results[2] = dat_evd_free(recorder->events[0].evd_handle);
	msleep(20);
	WRITE_ONCE(recorder->results[3], recorder->results[3] + 1);
}

static void free_own_ep_and_linger(struct recorder *recorder, const struct dat_event *event)
{
	recorder->results[0] = dat_ep_free_notify(recorder->data, note_freed, recorder);
	complete(&recorder->gate);
	msleep(50);
}

static void free_notifies_after_the_last_upcall_and_before_the_close(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct recorder *recorder = record(r->kit, r->b->recv);

	BAD_ARG(test, dat_ep_free_notify(r->b->ep, NULL, NULL), 2);
	recorder->hook = free_own_ep_and_linger;
	recorder->data = r->b->ep;
	KIT_OK(test, recv_empty(r->b, 0));
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, send_empty(r->a, 0, 0));
	KIT_TRUE(test, wait_for_completion_timeout(&recorder->gate,
						   msecs_to_jiffies(KIT_PATIENCE_MS)));
	BAD_HANDLE(test, dat_ep_free_notify(r->b->ep, note_freed, recorder), EP);
	KIT_OK(test, dat_ia_close(r->kit->ia, ABRUPT));

	KIT_OK(test, recorder->results[0]);
	KIT_EQ(test, recorded(recorder), 1);
	KIT_EQ(test, recorder->results[1], 0);
	KIT_TRUE(test, recorder->results[2]);
	KIT_EQ(test, READ_ONCE(recorder->results[3]), 1);
}

static int wait_until_stopped(void *data)
{
	struct recorder *recorder = data;
	struct dat_event event;

	while (!(recorder->results[0] = dat_evd_wait_interruptible(recorder->data,
								   DAT_TIMEOUT_INFINITE, &event)))
		complete(&recorder->gate);
	return 0;
}

static void kthread_stop_ends_an_interruptible_wait(struct kunit *test)
{
	struct recorder *recorder = new_recorder(test->priv);
	struct task_struct *thread;
	struct dat_event event;

	recorder->data = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
	KIT_FAILS(test, dat_evd_wait_interruptible(recorder->data, 1, &event), DAT_TIMEOUT_EXPIRED);
	BAD_ARG(test, dat_evd_wait_interruptible(recorder->data, 1, NULL), 3);
	KIT_OK(test, post_se(recorder->data, 0));
	thread = kthread_run(wait_until_stopped, recorder, "dat_waiter");
	KIT_TRUE(test, !IS_ERR(thread));
	wait_for_completion(&recorder->gate);
	settle();
	kthread_stop(thread);
	KIT_FAILS(test, recorder->results[0], DAT_INTERRUPTED_CALL);
}

static void path_is_checked_and_a_connection_takes_it(struct kunit *test)
{
	struct dat_ep_path path = { .options = BIT(4) };
	struct rig *r = idle_rig(test, NULL);

	BAD_ARG(test, dat_ep_set_path(r->a->ep, NULL), 2);
	BAD_ARG(test, dat_ep_set_path(r->a->ep, &path), 2);
	path = (struct dat_ep_path){ BIT(4) - 1, 0x68, 0, 7, 7 };
	BAD_ARG(test, dat_ep_set_path(r->a->ep, &path), 2);
	path.ack_timeout = 32;
	BAD_ARG(test, dat_ep_set_path(r->a->ep, &path), 2);
	path = (struct dat_ep_path){ BIT(4) - 1, 0x68, 20, 8, 7 };
	BAD_ARG(test, dat_ep_set_path(r->a->ep, &path), 2);
	path = (struct dat_ep_path){ BIT(4) - 1, 0x68, 20, 3, 8 };
	BAD_ARG(test, dat_ep_set_path(r->a->ep, &path), 2);
	path.rnr_retry_count = 3;
	KIT_OK(test, dat_ep_set_path(r->a->ep, &path));
	KIT_OK(test, dat_ep_set_path(r->b->ep, &path));
	kit_connect(r->a, r->b);
	carries_data(r);
}

static u16 port_of(const struct sockaddr_storage *address)
{
	return ntohs(((const struct sockaddr_in *)address)->sin_port);
}

static void addresses_are_copied_out_with_their_ports(struct kunit *test)
{
	struct rig *r = idle_rig(test, NULL);
	struct kit_listener *listener = kit_listen(r->kit, DAT_PSP_CONSUMER_FLAG);
	struct sockaddr_storage *got = kit_alloc(r->kit, 4 * sizeof(*got));
	struct dat_cr *cr;

	KIT_OK(test, dat_ep_get_addresses(r->a->ep, NULL, &got[0]));
	KIT_EQ(test, got[0].ss_family, AF_UNSPEC);
	cr = request_from(r->a, listener);
	KIT_OK(test, dat_cr_get_addresses(cr, &got[0], &got[1]));
	KIT_TRUE(test, same_address(&got[0], &r->kit->address) && same_address(&got[0], &got[1]));
	KIT_EQ(test, port_of(&got[0]), listener->qual);
	accept_as(cr, r->b->ep, r->a, r->b);
	BAD_HANDLE(test, dat_cr_get_addresses(cr, NULL, NULL), CR);

	KIT_OK(test, dat_ep_get_addresses(r->b->ep, &got[2], &got[3]));
	KIT_EQ(test, memcmp(&got[0], &got[2], 2 * sizeof(*got)), 0);
	KIT_OK(test, dat_ep_get_addresses(r->a->ep, &got[3], &got[2]));
	KIT_EQ(test, memcmp(&got[0], &got[2], 2 * sizeof(*got)), 0);
}

static void physical_address_in_place_of_an_array_is_refused(struct kunit *test)
{
	static const enum dat_mem_type types[] = { DAT_MEM_TYPE_PHYSICAL, DAT_MEM_TYPE_PLATFORM };
	struct kit *kit = test->priv;
	union dat_region_description region = {
		.for_pa = page_to_phys(virt_to_page(kit_alloc(kit, PAGE_SIZE))),
	};
	struct dat_lmr *lmr;

	if (!IS_ENABLED(CONFIG_64BIT))
		kunit_skip(test, "here a physical address may be a kernel address too");
	for (int i = 0; i < ARRAY_SIZE(types); i++)
		BAD_ARG(test, dat_lmr_kcreate(kit->ia, types[i], region, 1, kit->pz, KIT_LOCAL, 0,
					      &lmr, NULL, NULL, NULL, NULL), 3);
}

static struct kunit_case traps_cases[] = {
	KUNIT_CASE(full_queue_is_told_from_one_of_depth_zero),
	KUNIT_CASE(busy_rmr_is_told_from_a_lack_of_memory),
	KUNIT_CASE(wrong_context_is_told_from_a_busy_object),
	KUNIT_CASE(free_notifies_after_the_last_upcall_and_before_the_close),
	KUNIT_CASE(kthread_stop_ends_an_interruptible_wait),
	KUNIT_CASE(path_is_checked_and_a_connection_takes_it),
	KUNIT_CASE(addresses_are_copied_out_with_their_ports),
	KUNIT_CASE(physical_address_in_place_of_an_array_is_refused),
	{}
};

CONFORMANCE_SUITE(traps);
