// SPDX-License-Identifier: GPL-2.0-only
/* Upcalls: the policies, what notifies, and what an upcall may do. */
#include "conformance.h"

#define ENABLE DAT_UPCALL_SINGLE_INSTANCE

static struct dat_evd *software_evd(struct kunit *test)
{
	return kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
}

static void saw_values(struct kunit *test, struct recorder *recorder, int count)
{
	unsigned long i;

	KIT_UNTIL(test, recorded(recorder) == count);
	for (i = 0; i < count; i++)
		SAME(test, recorder->events[i].event_data.software_event_data.pointer, i);
}

static void linger(struct recorder *recorder, const struct dat_event *event)
{
	usleep_range(2000, 3000);
}

static void wait_at_gate(struct recorder *recorder, const struct dat_event *event)
{
	wait_for_completion_timeout(&recorder->gate, msecs_to_jiffies(KIT_PATIENCE_MS));
}

static void linger_behind_gate(struct recorder *recorder, const struct dat_event *event)
{
	wait_at_gate(recorder, event);
	settle();
}

/* Returns while the first of two events is in its upcall, until the gate opens. */
static struct recorder *hold_an_upcall(struct kunit *test, struct dat_evd *evd)
{
	struct recorder *recorder = record(test->priv, evd);

	recorder->hook = linger_behind_gate;
	KIT_OK(test, post_se(evd, 0));
	KIT_UNTIL(test, atomic_read(&recorder->running));
	KIT_OK(test, post_se(evd, 1));
	return recorder;
}

static void upcall_gets_the_event_already_dequeued(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder = record(test->priv, evd);

	KIT_OK(test, post_se(evd, 0));
	saw_values(test, recorder, 1);
	SAME(test, recorder->events[0].evd_handle, evd);
	KIT_TRUE(test, !recorder->softirq);
	KIT_EMPTY(test, evd);
}

static void upcall_object_is_copied(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct recorder *recorder = new_recorder(kit);
	struct dat_evd *evd;

	KIT_OK(test, dat_evd_kcreate(kit->ia, 1, ENABLE, &recorder->upcall,
				     DAT_EVD_SOFTWARE_FLAG, &evd));
	recorder->upcall = DAT_UPCALL_NULL;
	KIT_OK(test, post_se(evd, 0));
	saw_values(test, recorder, 1);
}

static void upcalls_may_sleep_and_come_one_at_a_time(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder = record(test->priv, evd);
	int i;

	recorder->hook = linger;
	for (i = 0; i < 8; i++) {
		if (i == 4)
			KIT_OK(test, dat_evd_modify_upcall(evd, DAT_UPCALL_MANY, DAT_UPCALL_SAME));
		KIT_OK(test, post_se(evd, i));
	}
	saw_values(test, recorder, 8);
	KIT_TRUE(test, !recorder->overlapped);
}

static void events_stay_queued_when_disabled_or_with_no_function(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder = record(test->priv, evd);

	KIT_OK(test, dat_evd_modify_upcall(evd, DAT_UPCALL_DISABLE, DAT_UPCALL_SAME));
	KIT_OK(test, post_se(evd, 0));
	settle();
	KIT_OK(test, dat_evd_modify_upcall(evd, ENABLE, &DAT_UPCALL_NULL));
	KIT_OK(test, post_se(evd, 1));
	settle();
	KIT_EQ(test, recorded(recorder), 0);
	KIT_EVENT(test, evd, DAT_SOFTWARE_EVENT);
	KIT_EVENT(test, evd, DAT_SOFTWARE_EVENT);
}

static void enabling_delivers_what_is_queued_and_hints_at_more(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder;
	int i;

	for (i = 0; i < 3; i++)
		KIT_OK(test, post_se(evd, i));
	recorder = record(test->priv, evd);
	saw_values(test, recorder, 3);
	KIT_TRUE(test, recorder->more[0] && recorder->more[1] && !recorder->more[2]);
}

static void enabling_delivers_completions_that_nobody_polled(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct recorder *recorder;

	KIT_OK(test, recv_empty(r->b, 5));
	KIT_OK(test, send_empty(r->a, 1, 0));
	KIT_DONE(test, r->a->request, 1);
	recorder = record(r->kit, r->b->recv);
	KIT_UNTIL(test, recorded(recorder) == 1);
	KIT_EQ(test, cookie_of(&recorder->events[0]), 5);
}

static void new_upcall_replaces_the_old(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *old = record(test->priv, evd);
	struct recorder *new = record(test->priv, evd);

	KIT_OK(test, post_se(evd, 0));
	saw_values(test, new, 1);
	KIT_EQ(test, recorded(old), 0);
}

static void disabling_does_not_wait_but_starts_no_more(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder = hold_an_upcall(test, evd);

	KIT_OK(test, dat_evd_modify_upcall(evd, DAT_UPCALL_DISABLE, DAT_UPCALL_SAME));
	KIT_EQ(test, recorded(recorder), 0);
	complete_all(&recorder->gate);
	saw_values(test, recorder, 1);
	settle();
	KIT_EQ(test, atomic_read(&recorder->running), 0);
	KIT_OK(test, dat_evd_modify_upcall(evd, ENABLE, DAT_UPCALL_SAME));
	saw_values(test, recorder, 2);
}

static void ends_upcalls(struct kunit *test, u32 (*end)(struct kit *kit, struct dat_evd *evd))
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder = hold_an_upcall(test, evd);
	int count;

	complete_all(&recorder->gate);
	KIT_OK(test, end(test->priv, evd));
	count = recorded(recorder);
	KIT_TRUE(test, count >= 1);
	KIT_EQ(test, atomic_read(&recorder->running), 0);
	post_se(evd, 2);
	settle();
	KIT_EQ(test, atomic_read(&recorder->running), 0);
	KIT_EQ(test, recorded(recorder), count);
}

static u32 tear_down(struct kit *kit, struct dat_evd *evd)
{
	return dat_evd_modify_upcall(evd, DAT_UPCALL_TEARDOWN, DAT_UPCALL_SAME);
}

static u32 free_evd(struct kit *kit, struct dat_evd *evd)
{
	return dat_evd_free(evd);
}

static u32 close_ia(struct kit *kit, struct dat_evd *evd)
{
	return dat_ia_close(kit->ia, ABRUPT);
}

static void teardown_waits_for_the_running_upcall(struct kunit *test)
{
	ends_upcalls(test, tear_down);
}

static void evd_free_waits_for_the_running_upcall(struct kunit *test)
{
	ends_upcalls(test, free_evd);
}

static void close_waits_for_the_running_upcall(struct kunit *test)
{
	ends_upcalls(test, close_ia);
}

static void slow_upcall_delays_only_its_own_evd(struct kunit *test)
{
	struct recorder *slow = hold_an_upcall(test, software_evd(test));
	struct dat_evd *evd = software_evd(test);
	struct recorder *other = record(test->priv, evd);

	KIT_OK(test, post_se(evd, 0));
	saw_values(test, other, 1);
	KIT_EQ(test, recorded(slow), 0);
	complete_all(&slow->gate);
}

static void try_what_would_deadlock(struct recorder *recorder, const struct dat_event *event)
{
	struct kit_end *end = recorder->data;

	recorder->results[0] = tear_down(end->kit, event->evd_handle);
	recorder->results[1] = dat_evd_free(event->evd_handle);
	recorder->results[2] = tear_down(end->kit, end->conn);
	recorder->results[3] = close_ia(end->kit, NULL);
	recorder->results[4] = dat_evd_modify_upcall(event->evd_handle, DAT_UPCALL_DISABLE, NULL);
}

static void calls_that_wait_for_upcalls_are_refused_in_one(struct kunit *test)
{
	struct dat_evd *evd = software_evd(test);
	struct recorder *recorder = record(test->priv, evd);
	int i;

	recorder->hook = try_what_would_deadlock;
	recorder->data = kit_end(test->priv, NULL);
	KIT_OK(test, post_se(evd, 0));
	saw_values(test, recorder, 1);
	for (i = 0; i < 4; i++)
		KIT_FAILS(test, recorder->results[i], DAT_INVALID_STATE);
	KIT_OK(test, recorder->results[4]);
}

static void take_the_next(struct recorder *recorder, const struct dat_event *event)
{
	recorder->results[0] = dat_evd_dequeue(event->evd_handle, &recorder->events[1]);
}

static void upcall_may_dequeue_from_its_own_evd(struct kunit *test)
{
	struct recorder *recorder = new_recorder(test->priv);
	struct dat_evd *evd = software_evd(test);

	recorder->hook = take_the_next;
	KIT_OK(test, post_se(evd, 0));
	KIT_OK(test, post_se(evd, 1));
	KIT_OK(test, dat_evd_modify_upcall(evd, ENABLE, &recorder->upcall));
	saw_values(test, recorder, 1);
	KIT_OK(test, recorder->results[0]);
	SAME(test, recorder->events[1].event_data.software_event_data.pointer, 1UL);
	KIT_EMPTY(test, evd);
}

static void free_the_ep(struct recorder *recorder, const struct dat_event *event)
{
	recorder->results[0] = dat_ep_free(event->event_data.dto_completion_event_data.ep_handle);
}

static void upcall_may_free_its_own_ep(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct recorder *recorder = record(r->kit, r->b->recv);

	recorder->hook = free_the_ep;
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, recv_empty(r->b, 2));
	KIT_OK(test, send_empty(r->a, 1, 0));
	KIT_ENDED(test, r->a);
	KIT_UNTIL(test, recorded(recorder));
	KIT_OK(test, recorder->results[0]);
	KIT_OK(test, dat_evd_free(r->b->recv));
	KIT_EQ(test, recorded(recorder), 1);
}

static void ep_free_does_not_wait_for_an_upcall(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	struct recorder *recorder = record(r->kit, r->b->recv);

	recorder->hook = wait_at_gate;
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, send_empty(r->a, 1, 0));
	KIT_UNTIL(test, atomic_read(&recorder->running));
	KIT_OK(test, dat_ep_free(r->b->ep));
	KIT_EQ(test, recorded(recorder), 0);
	complete_all(&recorder->gate);
}

#define ROUNDS 100

static void write_again(struct recorder *recorder, const struct dat_event *event)
{
	struct dat_rmr_triplet nothing = {};
	struct kit_end *end = recorder->data;

	if (cookie_of(event) != recorded(recorder) ||
	    event->event_data.dto_completion_event_data.status)
		recorder->results[1]++;
	if (cookie_of(event) + 4 < ROUNDS)
		recorder->results[0] |= dat_ep_post_rdma_write(end->ep, 0, NULL,
							       kit_cookie(cookie_of(event) + 4),
							       &nothing, 0);
}

/* The queue is always full, so each repost needs the place that its event held. */
static void every_completion_makes_an_upcall_that_can_post_again(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct recorder *recorder = new_recorder(test->priv);
	struct dat_rmr_triplet nothing = {};
	struct rig *r;
	int i;

	attr.max_request_dtos = 4;
	r = connected_rig(test, &attr);
	recorder->hook = write_again;
	recorder->data = r->a;
	for (i = 0; i < 4; i++)
		KIT_OK(test, dat_ep_post_rdma_write(r->a->ep, 0, NULL, kit_cookie(i), &nothing, 0));
	KIT_OK(test, dat_evd_modify_upcall(r->a->request, ENABLE, &recorder->upcall));
	KIT_UNTIL(test, recorded(recorder) == ROUNDS);
	KIT_OK(test, recorder->results[0]);
	KIT_EQ(test, recorder->results[1], 0);
}

static struct rig *unsignalled_rig(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);

	attr.request_completion_flags = UNSIGNALLED;
	attr.recv_completion_flags = UNSIGNALLED;
	return connected_rig(test, &attr);
}

static void saw_cookies(struct kunit *test, struct recorder *recorder, int count)
{
	int i;

	KIT_UNTIL(test, recorded(recorder) == count);
	for (i = 0; i < count; i++)
		KIT_EQ(test, cookie_of(&recorder->events[i]), i);
}

static void unsignalled_work_waits_for_the_next_notification(struct kunit *test)
{
	struct rig *r = unsignalled_rig(test);
	struct recorder *requests = record(r->kit, r->a->request);
	struct recorder *receives = record(r->kit, r->b->recv);

	settle();
	KIT_OK(test, dat_ep_post_recv(r->b->ep, 0, NULL, kit_cookie(0), UNSIGNALLED));
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, send_empty(r->a, 0, UNSIGNALLED));
	settle();
	KIT_EQ(test, recorded(requests), 0);
	KIT_EQ(test, recorded(receives), 0);
	KIT_OK(test, send_empty(r->a, 1, 0));
	saw_cookies(test, requests, 2);
	saw_cookies(test, receives, 2);
}

static void unsignalled_work_can_be_dequeued_and_notifies_on_failure(struct kunit *test)
{
	struct rig *r = unsignalled_rig(test);
	struct recorder *recorder;
	struct dat_event event;

	KIT_OK(test, recv_empty(r->b, 0));
	KIT_OK(test, send_empty(r->a, 7, UNSIGNALLED));
	KIT_UNTIL(test, dat_evd_dequeue(r->a->request, &event) == DAT_SUCCESS);
	KIT_EQ(test, cookie_of(&event), 7);

	recorder = record(r->kit, r->a->recv);
	KIT_OK(test, dat_ep_post_recv(r->a->ep, 0, NULL, kit_cookie(0), UNSIGNALLED));
	KIT_OK(test, dat_ep_disconnect(r->a->ep, ABRUPT));
	saw_cookies(test, recorder, 1);
}

static void only_a_solicited_message_wakes_a_solicited_wait_receiver(struct kunit *test)
{
	struct dat_ep_attr attr = kit_ep_attr(test->priv);
	struct recorder *recorder;
	struct rig *r;

	attr.recv_completion_flags = SOLICITED;
	r = connected_rig(test, &attr);
	recorder = record(r->kit, r->b->recv);
	settle();
	KIT_OK(test, recv_empty(r->b, 0));
	KIT_OK(test, recv_empty(r->b, 1));
	KIT_OK(test, send_empty(r->a, 0, 0));
	KIT_DONE(test, r->a->request, 0);
	if (r->kit->iwarp) {
		saw_cookies(test, recorder, 1);
	} else {
		settle();
		KIT_EQ(test, recorded(recorder), 0);
	}
	KIT_OK(test, send_empty(r->a, 1, SOLICITED));
	saw_cookies(test, recorder, 2);
}

static void solicited_wait_receives_need_an_evd_of_their_own(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DTO_FLAG);
	struct dat_ep_attr attr = kit_ep_attr(kit);
	struct dat_ep *ep, *second;

	attr.recv_completion_flags = SOLICITED;
	BAD_VALUE(test, dat_ep_create(kit->ia, kit->pz, evd, evd, NULL, &attr, &ep));
	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, evd, NULL, NULL, NULL, &ep));
	BAD_VALUE(test, dat_ep_create(kit->ia, kit->pz, evd, NULL, NULL, &attr, &second));
	KIT_OK(test, dat_ep_free(ep));

	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, evd, NULL, NULL, &attr, &ep));
	KIT_OK(test, dat_ep_create(kit->ia, kit->pz, evd, NULL, NULL, &attr, &second));
	BAD_VALUE(test, dat_ep_create(kit->ia, kit->pz, evd, NULL, NULL, NULL, &ep));
	BAD_VALUE(test, dat_ep_create(kit->ia, kit->pz, NULL, evd, NULL, NULL, &ep));
}

static void async_evd_takes_an_upcall_too(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct recorder *recorder = record(kit, kit->async);
	struct kit_end *end = kit_end(kit, NULL);

	KIT_OK(test, dat_ep_set_watermark(end->ep, 0, DAT_WATERMARK_INFINITE));
	KIT_OK(test, recv_empty(end, 1));
	KIT_UNTIL(test, recorded(recorder) == 1);
	KIT_EQ(test, recorder->events[0].event_number, DAT_ASYNC_WATERMARK_EVENT);
}

static struct kunit_case upcall_cases[] = {
	KUNIT_CASE(upcall_gets_the_event_already_dequeued),
	KUNIT_CASE(upcall_object_is_copied),
	KUNIT_CASE(upcalls_may_sleep_and_come_one_at_a_time),
	KUNIT_CASE(events_stay_queued_when_disabled_or_with_no_function),
	KUNIT_CASE(enabling_delivers_what_is_queued_and_hints_at_more),
	KUNIT_CASE(enabling_delivers_completions_that_nobody_polled),
	KUNIT_CASE(new_upcall_replaces_the_old),
	KUNIT_CASE(disabling_does_not_wait_but_starts_no_more),
	KUNIT_CASE(teardown_waits_for_the_running_upcall),
	KUNIT_CASE(evd_free_waits_for_the_running_upcall),
	KUNIT_CASE(close_waits_for_the_running_upcall),
	KUNIT_CASE(slow_upcall_delays_only_its_own_evd),
	KUNIT_CASE(calls_that_wait_for_upcalls_are_refused_in_one),
	KUNIT_CASE(upcall_may_dequeue_from_its_own_evd),
	KUNIT_CASE(upcall_may_free_its_own_ep),
	KUNIT_CASE(ep_free_does_not_wait_for_an_upcall),
	KUNIT_CASE(every_completion_makes_an_upcall_that_can_post_again),
	KUNIT_CASE(unsignalled_work_waits_for_the_next_notification),
	KUNIT_CASE(unsignalled_work_can_be_dequeued_and_notifies_on_failure),
	KUNIT_CASE(only_a_solicited_message_wakes_a_solicited_wait_receiver),
	KUNIT_CASE(solicited_wait_receives_need_an_evd_of_their_own),
	KUNIT_CASE(async_evd_takes_an_upcall_too),
	{}
};

CONFORMANCE_SUITE(upcall);
