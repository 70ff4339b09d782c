// SPDX-License-Identifier: GPL-2.0-only
/* The EVD as a queue: software events, overflow, resizing and waiting. */
#include <linux/kthread.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <dat_compat.h>
#include "conformance.h"

static unsigned long value_of(const struct dat_event *event)
{
	return (unsigned long)event->event_data.software_event_data.pointer;
}

static void takes(struct kunit *test, struct dat_evd *evd, unsigned long value)
{
	struct dat_event event;

	KIT_OK(test, dat_evd_dequeue(evd, &event));
	KIT_EQ(test, event.event_number, DAT_SOFTWARE_EVENT);
	SAME(test, event.evd_handle, evd);
	KIT_EQ(test, value_of(&event), value);
}

static int qlen_of(struct kunit *test, struct dat_evd *evd)
{
	struct dat_evd_param param;

	KIT_OK(test, dat_evd_query(evd, DAT_EVD_FIELD_EVD_QLEN, &param));
	return param.evd_qlen;
}

/* A thread that keeps its result until it is joined. */
struct helper {
	struct task_struct *task;
	struct dat_evd *evd;
	atomic_t *seen;
	bool started;
	bool finished;
	u32 ret;
	struct dat_event event;
};

static struct helper *start_helper(struct kit *kit, int (*function)(void *),
				   struct dat_evd *evd, atomic_t *seen)
{
	struct helper *helper = kit_alloc(kit, sizeof(*helper));

	helper->evd = evd;
	helper->seen = seen;
	helper->task = kthread_create(function, helper, "dat_conformance");
	KIT_TRUE(kit->test, !IS_ERR(helper->task));
	get_task_struct(helper->task);
	wake_up_process(helper->task);
	KIT_UNTIL(kit->test, READ_ONCE(helper->started));
	return helper;
}

static u32 join_helper(struct kunit *test, struct helper *helper)
{
	KIT_UNTIL(test, READ_ONCE(helper->finished));
	kthread_stop(helper->task);
	put_task_struct(helper->task);
	return helper->ret;
}

static int wait_once(void *data)
{
	struct helper *helper = data;

	allow_signal(SIGKILL);
	WRITE_ONCE(helper->started, true);
	helper->ret = dat_evd_wait(helper->evd, DAT_TIMEOUT_INFINITE, &helper->event);
	WRITE_ONCE(helper->finished, true);
	return 0;
}

/* Counts each value, until it takes a zero. */
static int drain(void *data)
{
	struct helper *helper = data;

	WRITE_ONCE(helper->started, true);
	for (;;) {
		helper->ret = dat_evd_wait(helper->evd, KIT_PATIENCE_US, &helper->event);
		if (helper->ret || !value_of(&helper->event))
			break;
		atomic_inc(&helper->seen[value_of(&helper->event)]);
	}
	WRITE_ONCE(helper->finished, true);
	return 0;
}

static void query_returns_what_was_created(struct kunit *test)
{
	enum dat_evd_flags flags = DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG;
	struct kit *kit = test->priv;
	struct recorder *recorder = new_recorder(kit);
	struct dat_evd_param param;
	struct dat_evd *evd;

	KIT_OK(test, dat_evd_kcreate(kit->ia, 5, DAT_UPCALL_MANY, &recorder->upcall, flags, &evd));
	KIT_OK(test, dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
	SAME(test, param.ia_handle, kit->ia);
	KIT_TRUE(test, param.evd_qlen >= 5);
	KIT_EQ(test, param.upcall_policy, DAT_UPCALL_MANY);
	SAME(test, param.upcall.instance_data, recorder);
	SAME(test, param.upcall.upcall_func, recorder->upcall.upcall_func);
	KIT_EQ(test, param.evd_flags, flags);
}

static void evd_calls_check_their_arguments(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_SOFTWARE_FLAG);
	struct dat_event event;
	int count;

	BAD_ARG(test, dat_evd_kcreate(kit->ia, 0, 0, NULL, DAT_EVD_DTO_FLAG, &evd), 2);
	BAD_ARG(test, dat_evd_kcreate(kit->ia, -1, 0, NULL, DAT_EVD_DTO_FLAG, &evd), 2);
	BAD_ARG(test, dat_evd_kcreate(kit->ia, 1, 2, NULL, DAT_EVD_DTO_FLAG, &evd), 3);
	BAD_ARG(test, dat_evd_kcreate(kit->ia, 1, 0, NULL, 0, &evd), 5);
	BAD_ARG(test, dat_evd_kcreate(kit->ia, 1, 0, NULL, 0x200, &evd), 5);
	BAD_ARG(test, dat_evd_kcreate(kit->ia, 1, 0, NULL, DAT_EVD_DTO_FLAG, NULL), 6);
	BAD_ARG(test, dat_evd_modify_upcall(evd, 2, DAT_UPCALL_SAME), 2);
	BAD_ARG(test, dat_evd_resize(evd, 0), 2);
	BAD_ARG(test, dat_evd_post_se(evd, NULL), 2);
	BAD_ARG(test, dat_evd_dequeue(evd, NULL), 2);
	BAD_ARG(test, dat_evd_wait(evd, 0, NULL), 3);
	BAD_ARG(test, dat_evd_dequeue_many(evd, NULL, 1, &count), 2);
	BAD_ARG(test, dat_evd_dequeue_many(evd, &event, 0, &count), 3);
	BAD_ARG(test, dat_evd_dequeue_many(evd, &event, 1, NULL), 4);
}

static void events_come_out_once_and_in_order(struct kunit *test)
{
	struct dat_evd *evd = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
	int i;

	KIT_EMPTY(test, evd);
	KIT_OK(test, post_se(evd, 0));
	for (i = 0; i < 5 * KIT_QLEN; i++) {
		KIT_OK(test, post_se(evd, i + 1));
		takes(test, evd, i);
	}
	takes(test, evd, i);
	KIT_EMPTY(test, evd);
}

static void each_event_goes_to_one_of_several_takers_despite_resizes(struct kunit *test)
{
	enum { EVENTS = 200, TAKERS = 3 };
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_SOFTWARE_FLAG);
	atomic_t *seen = kit_alloc(kit, (EVENTS + 1) * sizeof(*seen));
	struct helper *takers[TAKERS];
	int i;

	for (i = 0; i < TAKERS; i++)
		takers[i] = start_helper(kit, drain, evd, seen);
	for (i = 1; i <= EVENTS + TAKERS; i++) {
		KIT_UNTIL(test, post_se(evd, i <= EVENTS ? i : 0) == DAT_SUCCESS);
		if (i % 10 == 0)
			KIT_OK(test, dat_evd_resize(evd, KIT_QLEN + i));
	}
	for (i = 0; i < TAKERS; i++)
		KIT_OK(test, join_helper(test, takers[i]));
	for (i = 1; i <= EVENTS; i++)
		KIT_EQ(test, atomic_read(&seen[i]), 1);
}

static void evd_needs_the_flag_for_its_role(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_SOFTWARE_FLAG);
	void *out = kit_alloc(kit, sizeof(u64));

	BAD_HANDLE(test, dat_ep_create(kit->ia, kit->pz, evd, NULL, NULL, NULL, out), EVD_RECV);
	BAD_HANDLE(test, dat_ep_create(kit->ia, kit->pz, NULL, evd, NULL, NULL, out), EVD_REQUEST);
	BAD_HANDLE(test, dat_ep_create(kit->ia, kit->pz, NULL, NULL, evd, NULL, out), EVD_CONN);
	BAD_HANDLE(test, dat_psp_create(kit->ia, free_qual(kit), evd, 0, out), EVD_CR);
	BAD_HANDLE(test, dat_psp_create(kit->ia, free_qual(kit), NULL, 0, out), EVD_CR);
	BAD_HANDLE(test, dat_rsp_create(kit->ia, free_qual(kit), NULL, evd, out), EVD_CR);
	KIT_OK(test, dat_evd_free(evd));
}

static void full_queue_refuses_a_software_event_quietly(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_SOFTWARE_FLAG);
	int i, qlen = qlen_of(test, evd);

	for (i = 0; i < qlen; i++)
		KIT_OK(test, post_se(evd, i));
	KIT_FAILS(test, post_se(evd, qlen), DAT_QUEUE_FULL);
	for (i = 0; i < qlen; i++)
		takes(test, evd, i);
	KIT_EMPTY(test, evd);
	KIT_EMPTY(test, kit->async);
}

static void only_software_events_are_posted_and_only_with_the_flag(struct kunit *test)
{
	struct dat_event event = { .event_number = DAT_DTO_COMPLETION_EVENT };
	struct dat_evd *software = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
	struct dat_evd *other = kit_evd(test->priv, DAT_EVD_DEFAULT_FLAG);

	BAD_VALUE(test, dat_evd_post_se(software, &event));
	BAD_VALUE(test, post_se(other, 1));
	KIT_EMPTY(test, software);
	KIT_EMPTY(test, other);
}

static void resize_keeps_the_events_and_their_order(struct kunit *test)
{
	struct dat_evd *evd = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
	int i;

	/* Start in the middle, so that a ring would wrap. */
	for (i = 0; i < KIT_QLEN / 2; i++) {
		KIT_OK(test, post_se(evd, i));
		takes(test, evd, i);
	}
	for (i = 0; i < KIT_QLEN; i++)
		KIT_OK(test, post_se(evd, i));
	KIT_OK(test, dat_evd_resize(evd, 3 * KIT_QLEN));
	KIT_TRUE(test, qlen_of(test, evd) >= 3 * KIT_QLEN);
	for (; i < 3 * KIT_QLEN; i++)
		KIT_OK(test, post_se(evd, i));
	for (i = 0; i < 3 * KIT_QLEN; i++)
		takes(test, evd, i);
}

static void shrinking_below_the_queued_events_changes_nothing(struct kunit *test)
{
	struct dat_evd *evd = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
	int i, qlen = qlen_of(test, evd);

	for (i = 0; i < 3; i++)
		KIT_OK(test, post_se(evd, i));
	KIT_FAILS(test, dat_evd_resize(evd, 2), DAT_INVALID_STATE);
	KIT_EQ(test, qlen_of(test, evd), qlen);
	KIT_OK(test, dat_evd_resize(evd, 3));
	for (i = 0; i < 3; i++)
		takes(test, evd, i);
}

static void completions_never_overflow_a_short_queue(struct kunit *test)
{
	struct rig *r = connected_rig(test, NULL);
	int i;

	KIT_OK(test, dat_evd_resize(r->b->recv, 1));
	for (i = 0; i < 6; i++) {
		KIT_OK(test, recv_empty(r->b, i));
		KIT_OK(test, send_empty(r->a, i, 0));
		KIT_DONE(test, r->a->request, i);
	}
	KIT_OK(test, dat_evd_resize(r->b->recv, 2));
	for (i = 0; i < 6; i++)
		KIT_DONE(test, r->b->recv, i);
	KIT_EMPTY(test, r->kit->async);
}

/* The reference implementation marks such an EVD dead. Ours keeps working. */
static void async_evd_survives_its_own_overflow(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_srq *srq = new_srq(kit, 1);
	int i, qlen = qlen_of(test, kit->async);

	for (i = 0; i < qlen + 2; i++)
		KIT_OK(test, dat_srq_set_lw(srq, 1));
	for (i = 0; i < qlen; i++)
		async_event(kit, DAT_ASYNC_WATERMARK_EVENT);
	SAME(test, async_event(kit, DAT_ASYNC_ERROR_EVD_OVERFLOW).dat_handle, kit->async);
	KIT_EMPTY(test, kit->async);
	KIT_OK(test, dat_srq_set_lw(srq, 1));
	async_event(kit, DAT_ASYNC_WATERMARK_EVENT);
}

static void one_evd_carries_every_stream(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct dat_evd *evd = kit_evd(kit, DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG);
	struct kit_listener listener = { .kit = kit, .evd = evd };
	struct kit_end *b = kit_end_on(kit, NULL, evd, evd, evd);
	struct kit_end *a = kit_end(kit, NULL);

	KIT_OK(test, dat_psp_create_any(kit->ia, &listener.qual, evd, 0, &listener.psp));
	KIT_OK(test, kit_dial(a, listener.qual));
	KIT_OK(test, dat_cr_accept(kit_request(&listener), b->ep, 0, NULL));
	CONN_EVENT(test, a, ESTABLISHED);
	CONN_EVENT(test, b, ESTABLISHED);
	ping(a, b);
	ping(b, a);
	KIT_OK(test, dat_rmr_invalidate(new_rmr(kit), b->ep, kit_cookie(1), 0));
	bind_event(b, 1, DAT_RMR_BIND_SUCCESS);
	KIT_OK(test, post_se(evd, 2));
	takes(test, evd, 2);
}

static void free_discards_queued_events(struct kunit *test)
{
	struct dat_evd *evd = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);

	KIT_OK(test, post_se(evd, 1));
	KIT_OK(test, dat_evd_free(evd));
	KIT_TRUE(test, !is_live(evd));
}

static void wait_times_out_on_an_empty_queue(struct kunit *test)
{
	struct dat_evd *evd = kit_evd(test->priv, DAT_EVD_SOFTWARE_FLAG);
	struct dat_event event;

	KIT_FAILS(test, dat_evd_wait(evd, 5000, &event), DAT_TIMEOUT_EXPIRED);
	KIT_FAILS(test, dat_evd_wait(evd, 0, &event), DAT_TIMEOUT_EXPIRED);
	KIT_OK(test, post_se(evd, 1));
	KIT_OK(test, dat_evd_wait(evd, 0, &event));
}

static struct helper *start_waiter(struct kit *kit)
{
	struct helper *helper;

	helper = start_helper(kit, wait_once, kit_evd(kit, DAT_EVD_SOFTWARE_FLAG), NULL);
	KIT_UNTIL(kit->test, compat_task_state(helper->task) & TASK_WAKEKILL);
	return helper;
}

static void event_wakes_a_waiter(struct kunit *test)
{
	struct helper *waiter = start_waiter(test->priv);

	KIT_OK(test, post_se(waiter->evd, 7));
	KIT_OK(test, join_helper(test, waiter));
	KIT_EQ(test, value_of(&waiter->event), 7);
}

static void fatal_signal_ends_a_wait(struct kunit *test)
{
	struct helper *waiter = start_waiter(test->priv);

	send_sig(SIGKILL, waiter->task, 1);
	KIT_FAILS(test, join_helper(test, waiter), DAT_INTERRUPTED_CALL);
}

static void free_and_close_end_a_wait(struct kunit *test)
{
	struct kit *kit = test->priv;
	struct helper *waiter = start_waiter(kit);

	KIT_OK(test, dat_evd_free(waiter->evd));
	KIT_FAILS(test, join_helper(test, waiter), DAT_ABORT);
	waiter = start_waiter(kit);
	KIT_OK(test, dat_ia_close(kit->ia, ABRUPT));
	KIT_FAILS(test, join_helper(test, waiter), DAT_ABORT);
}

static struct kunit_case evd_cases[] = {
	KUNIT_CASE(query_returns_what_was_created),
	KUNIT_CASE(evd_calls_check_their_arguments),
	KUNIT_CASE(events_come_out_once_and_in_order),
	KUNIT_CASE(each_event_goes_to_one_of_several_takers_despite_resizes),
	KUNIT_CASE(evd_needs_the_flag_for_its_role),
	KUNIT_CASE(full_queue_refuses_a_software_event_quietly),
	KUNIT_CASE(only_software_events_are_posted_and_only_with_the_flag),
	KUNIT_CASE(resize_keeps_the_events_and_their_order),
	KUNIT_CASE(shrinking_below_the_queued_events_changes_nothing),
	KUNIT_CASE(completions_never_overflow_a_short_queue),
	KUNIT_CASE(async_evd_survives_its_own_overflow),
	KUNIT_CASE(one_evd_carries_every_stream),
	KUNIT_CASE(free_discards_queued_events),
	KUNIT_CASE(wait_times_out_on_an_empty_queue),
	KUNIT_CASE(event_wakes_a_waiter),
	KUNIT_CASE(fatal_signal_ends_a_wait),
	KUNIT_CASE(free_and_close_end_a_wait),
	{}
};

CONFORMANCE_SUITE(evd);
