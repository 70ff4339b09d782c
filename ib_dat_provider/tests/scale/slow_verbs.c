// SPDX-License-Identifier: GPL-2.0-only
/*
 * One thread creates, connects and frees an object of each kind. In each of its verbs the
 * adapter stops until a second thread has made calls on the same IA.
 */
#include <linux/workqueue.h>

#include "scale.h"

#define OTHER_WAIT	(5 * HZ)
/* Long enough for the second thread to begin a call that has to wait for the first. */
#define OTHER_START	msecs_to_jiffies(20)

static struct {
	struct kit *kit;
	void *buffer;
	u64 qual;
	struct dat_evd *requests;
	struct dat_ep *active, *passive;
	struct dat_srq *srq;
	struct dat_cr *cr;
	bool accepting, grown;

	struct work_struct other;	/* the second thread */
	struct completion other_done;
	u32 other_result;
	unsigned int verbs;
	unsigned int chosen;		/* the one verb that stops, or 0 for all */
	unsigned int held_up;		/* verbs that the second thread had to wait for */
} scene;

static void slow_verb(void)
{
	if (++scene.verbs != scene.chosen && (scene.chosen || scene.held_up))
		return;
	reinit_completion(&scene.other_done);
	schedule_work(&scene.other);
	if (!wait_for_completion_timeout(&scene.other_done,
					 scene.chosen ? OTHER_START : OTHER_WAIT))
		scene.held_up = scene.verbs;
}

/* The second thread may have freed what would have made the event. */
static u32 await_event(struct dat_evd *evd, struct dat_event *event)
{
	bool in_doubt = scene.chosen && scene.verbs >= scene.chosen;

	return dat_evd_wait(evd, in_doubt ? 100 * USEC_PER_MSEC : KIT_PATIENCE_US, event);
}

static u32 create_lmr(struct dat_pz *pz, enum dat_mem_priv_flags privileges, struct dat_lmr **lmr)
{
	union dat_region_description region = { .for_va = scene.buffer };
	struct dat_lmr_triplet local;

	return dat_lmr_kcreate(scene.kit->ia, DAT_MEM_TYPE_VIRTUAL, region, PAGE_SIZE, pz,
			       privileges, 0, lmr, &local.lmr_context, NULL, &local.segment_length,
			       &local.virtual_address);
}

static u32 create_evd(struct dat_evd **evd)
{
	return dat_evd_kcreate(scene.kit->ia, KIT_QLEN, DAT_UPCALL_DISABLE, NULL,
			       DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, evd);
}

static u32 connect_both(struct dat_evd *evd)
{
	struct dat_event event;
	u32 ret;

	ret = dat_ep_connect(scene.active, (struct sockaddr *)&scene.kit->address, scene.qual,
			     KIT_PATIENCE_US, 0, NULL, 0, 0) ?: await_event(scene.requests, &event);
	if (ret)
		return ret;
	scene.cr = event.event_data.cr_arrival_event_data.cr_handle;
	scene.accepting = true;
	ret = dat_cr_accept(scene.cr, scene.passive, 0, NULL);
	scene.accepting = false;
	return ret ?: await_event(evd, &event) ?: await_event(evd, &event);
}

static u32 create_connect_and_free(void)
{
	struct dat_srq_attr srq_attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	struct dat_ep_attr attr = kit_ep_attr(scene.kit);
	struct dat_ia *ia = scene.kit->ia;
	struct dat_evd *evd;
	struct dat_lmr *lmr;
	struct dat_rmr *rmr;
	struct dat_pz *pz;

	return dat_pz_create(ia, &pz) ?: create_lmr(pz, KIT_ALL, &lmr) ?:
	       dat_rmr_create(pz, &rmr) ?:
	       dat_srq_create(ia, pz, &srq_attr, &scene.srq) ?: create_evd(&evd) ?:
	       dat_ep_create(ia, pz, evd, evd, evd, &attr, &scene.active) ?:
	       dat_ep_create_with_srq(ia, pz, evd, evd, evd, scene.srq, &attr, &scene.passive) ?:
	       connect_both(evd) ?: dat_ep_free(scene.active) ?: dat_ep_free(scene.passive) ?:
	       dat_evd_free(evd) ?: dat_srq_free(scene.srq) ?: dat_rmr_free(rmr) ?:
	       dat_lmr_free(lmr) ?: dat_pz_free(pz);
}

static u32 play(struct kit *kit, work_func_t other, unsigned int chosen)
{
	struct kit_listener *listener = kit_listen(kit, DAT_PSP_CONSUMER_FLAG);
	u32 ret;

	memset(&scene, 0, sizeof(scene));
	scene.kit = kit;
	scene.buffer = kit_alloc(kit, PAGE_SIZE);
	scene.qual = listener->qual;
	scene.requests = listener->evd;
	scene.chosen = chosen;
	INIT_WORK(&scene.other, other);
	init_completion(&scene.other_done);

	strict_controls.slow_verb = slow_verb;
	WRITE_ONCE(strict_controls.slow_task, current);
	ret = create_connect_and_free();
	WRITE_ONCE(strict_controls.slow_task, NULL);
	flush_work(&scene.other);
	return ret;
}

static void use_other_objects(struct work_struct *work)
{
	struct dat_ia *ia = scene.kit->ia;
	struct dat_evd *evd;
	struct dat_lmr *lmr;
	struct dat_pz *pz;
	struct dat_ep *ep;

	scene.other_result = scene.other_result ?: dat_pz_create(ia, &pz) ?:
			     create_lmr(pz, KIT_LOCAL, &lmr) ?: create_evd(&evd) ?:
			     dat_ep_create(ia, pz, evd, evd, evd, NULL, &ep) ?: dat_ep_free(ep) ?:
			     dat_evd_free(evd) ?: dat_lmr_free(lmr) ?: dat_pz_free(pz);
	complete(&scene.other_done);
}

static void no_slow_verb_delays_another_threads_objects(struct kunit *test)
{
	KIT_OK(test, play(test->priv, use_other_objects, 0));
	KIT_OK(test, scene.other_result);
	KIT_EQ(test, scene.held_up, 0);
	/* A PD, three MRs, an SRQ and a CQ come and go, and two QPs come. */
	KIT_TRUE(test, scene.verbs >= 14);
}

/* An SRQ's first queue in the adapter holds 256, so this needs a new one. */
static void grow_the_srq(struct work_struct *work)
{
	if (scene.accepting && !scene.grown) {
		scene.other_result = dat_srq_resize(scene.srq, 257);
		scene.grown = !scene.other_result;
	}
	complete(&scene.other_done);
}

/* Its new queue would be deeper than the room that the accept has reserved in the CQ. */
static void an_srq_does_not_grow_during_an_accept(struct kunit *test)
{
	struct kit *kit = test->priv;

	if (kit->attr.max_recv_per_srq <= 256)
		kunit_skip(test, "the adapter's SRQs are too small to grow");
	KIT_OK(test, play(kit, grow_the_srq, 0));
	KIT_FAILS(test, scene.other_result, DAT_INSUFFICIENT_RESOURCES);
}

/* Any of these may find a handle that is null or stale, and is then refused. */
static void free_the_endpoints(struct work_struct *work)
{
	dat_ep_free(scene.passive);
	dat_ep_free(scene.active);
	dat_cr_reject(scene.cr);
	complete(&scene.other_done);
}

static void reject_the_request(struct work_struct *work)
{
	dat_cr_reject(scene.cr);
	complete(&scene.other_done);
}

static void close_the_ia(struct work_struct *work)
{
	scene.other_result = dat_ia_close(scene.kit->ia, DAT_CLOSE_ABRUPT_FLAG);
	complete(&scene.other_done);
}

static void disturb_each_verb(struct kunit *test, work_func_t other)
{
	unsigned int chosen = 0;
	int objects;

	if (!kit_options.slow)
		kunit_skip(test, "it takes many seconds");
	objects = atomic_read(&strict_controls.objects);
	do {
		struct kit *kit = kit_open(test, kit_ia_name());
		u32 ret = play(kit, other, ++chosen);

		KIT_OK(test, scene.other_result);
		if (scene.verbs < chosen)
			KIT_OK(test, ret);
		if (scene.verbs < chosen || other != close_the_ia)
			KIT_OK(test, dat_ia_close(kit->ia, DAT_CLOSE_ABRUPT_FLAG));
	} while (scene.verbs >= chosen);
	KIT_UNTIL(test, atomic_read(&strict_controls.objects) <= objects);
}

static void a_free_during_any_verb_leaves_nothing(struct kunit *test)
{
	disturb_each_verb(test, free_the_endpoints);
}

static void a_reject_during_any_verb_leaves_nothing(struct kunit *test)
{
	disturb_each_verb(test, reject_the_request);
}

static void a_close_during_any_verb_leaves_nothing(struct kunit *test)
{
	disturb_each_verb(test, close_the_ia);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(no_slow_verb_delays_another_threads_objects),
	KUNIT_CASE(an_srq_does_not_grow_during_an_accept),
	KUNIT_CASE(a_free_during_any_verb_leaves_nothing),
	KUNIT_CASE(a_reject_during_any_verb_leaves_nothing),
	KUNIT_CASE(a_close_during_any_verb_leaves_nothing),
	{}
};

struct kunit_suite slow_verbs_suite = {
	.name = "dat_slow_verbs",
	.init = kit_init,
	.exit = kit_exit,
	.test_cases = cases,
};
