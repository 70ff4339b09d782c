// SPDX-License-Identifier: GPL-2.0-only
/*
 * An EVD's queue of events. It is a list of nodes that live in whatever the event
 * is about: a post's slot, an EP, a request. So only software and async events
 * need storage here, and nothing that has been promised to the consumer overflows.
 */
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "queue/complete.h"

void ibd_notice_init(struct ibd_notice *notice, enum ibd_node_kind kind)
{
	INIT_LIST_HEAD(&notice->node.link);
	notice->node.kind = kind;
}

static bool ibd_notice_add(struct ibd_evd *evd, struct ibd_notice *notice)
{
	if (notice->node.kind != IBD_NODE_RESERVED) {
		if (evd->backlog >= evd->qlen)
			return false;
		evd->backlog++;
		evd->overflowing = false;
	}
	ibd_evd_add(evd, &notice->node, false);
	return true;
}

static void ibd_notice_remove(struct ibd_evd *evd, struct ibd_notice *notice)
{
	ibd_evd_unlink(evd, &notice->node);
	INIT_LIST_HEAD(&notice->node.link);
	if (notice->node.kind != IBD_NODE_RESERVED)
		evd->backlog--;
	if (notice->node.kind == IBD_NODE_POOLED)
		list_add(&notice->node.link, &evd->spare);
}

/* Returns false if there is no room. */
bool ibd_notice_post(struct ibd_evd *evd, struct ibd_notice *notice)
{
	bool posted = true;

	ibd_evd_lock(evd);
	if (!evd->obj.dead && list_empty(&notice->node.link))
		posted = ibd_notice_add(evd, notice);
	ibd_evd_unlock(evd);
	return posted;
}

void ibd_notice_cancel(struct ibd_evd *evd, struct ibd_notice *notice)
{
	ibd_evd_lock(evd);
	if (!list_empty(&notice->node.link))
		ibd_notice_remove(evd, notice);
	ibd_evd_unlock(evd);
}

/* Once only notices are left. Some may be part of other IAs, and outlive the EVD. */
void ibd_notices_cancel_all(struct ibd_evd *evd)
{
	struct ibd_notice *notice, *next;

	ibd_evd_lock(evd);
	list_for_each_entry_safe(notice, next, &evd->events, node.link)
		ibd_notice_remove(evd, notice);
	ibd_evd_unlock(evd);
}

/* Returns false if there is no room, or no EVD any more. */
bool ibd_evd_post_copy(struct ibd_evd *evd, const struct dat_event *event)
{
	struct ibd_notice *notice;
	bool posted = false;

	ibd_evd_lock(evd);
	if (!evd->obj.dead && evd->backlog < evd->qlen) {
		notice = list_first_entry(&evd->spare, struct ibd_notice, node.link);
		list_del(&notice->node.link);
		notice->event = *event;
		posted = ibd_notice_add(evd, notice);
	}
	ibd_evd_unlock(evd);
	return posted;
}

/* Returns true for the first of a run, which is the one to report. */
bool ibd_evd_note_overflow(struct ibd_evd *evd)
{
	bool first;

	ibd_evd_lock(evd);
	first = !evd->overflowing;
	evd->overflowing = true;
	evd->overflows++;
	ibd_evd_unlock(evd);
	return first;
}

void ibd_notice_take(struct ibd_evd *evd, struct ibd_notice *notice, struct dat_event *event)
{
	*event = notice->event;
	event->evd_handle = evd->obj.dat.handle;
	ibd_notice_remove(evd, notice);
}

u32 ibd_evd_post_se(struct dat_object *obj, void *pointer)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	struct dat_event event = {
		.event_number = DAT_SOFTWARE_EVENT,
		.event_data.software_event_data.pointer = pointer,
	};

	if (!(evd->flags & DAT_EVD_SOFTWARE_FLAG))
		return DAT_BAD_ARG(1);
	if (ibd_evd_post_copy(evd, &event))
		return DAT_SUCCESS;
	return READ_ONCE(evd->obj.dead) ? dat_bad_handle(obj->type) :
					  DAT_FAILURE(QUEUE_FULL);
}

/* Polls each CQ once, so that none starves. @more tells if any may have more. */
static __always_inline int ibd_evd_harvest(struct ibd_evd *evd, struct dat_event *events, int max,
					   bool *more)
{
	struct ibd_cq *cq;
	int count = 0;

	*more = false;
	list_for_each_entry(cq, &evd->cqs, link) {
		struct ibd_harvest harvest;

		harvest = ibd_cq_poll(evd, cq, events + count,
				      list_empty(&evd->events) ? max - count : 0);
		count += harvest.taken;
		*more |= harvest.more;
	}
	return count;
}

static noinline int ibd_evd_take_many(struct ibd_evd *evd, struct dat_event *events, int max,
				      bool may_poll)
{
	int taken, count = 0;

	while (count < max) {
		if (!list_empty(&evd->events)) {
			ibd_evd_take(evd, &events[count++]);
		} else if (may_poll) {
			taken = ibd_evd_harvest(evd, events + count, max - count, &may_poll);
			count += taken;
			/* Suppressed work could keep a batch full for ever. */
			may_poll &= taken || !list_empty(&evd->events);
		} else {
			break;
		}
	}
	return count;
}

/* Usually nothing is queued and there is one CQ, whose one batch is all there is. */
static __always_inline int ibd_evd_collect(struct ibd_evd *evd, struct dat_event *events, int max)
{
	struct ibd_harvest harvest;
	struct ibd_cq *cq;

	evd->polled = true;
	if (unlikely(!list_empty(&evd->events) || !list_is_singular(&evd->cqs)))
		return ibd_evd_take_many(evd, events, max, true);

	cq = list_first_entry(&evd->cqs, struct ibd_cq, link);
	harvest = ibd_cq_poll(evd, cq, events, max);
	if (likely(!harvest.more && list_empty(&evd->events)))
		return harvest.taken;
	return harvest.taken + ibd_evd_take_many(evd, events + harvest.taken, max - harvest.taken,
						 harvest.more);
}

u32 ibd_evd_dequeue(struct dat_object *obj, struct dat_event *events,
		    int max_events, int *num_events)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	int count;

	spin_lock(&evd->lock);
	if (unlikely(evd->obj.dead)) {
		spin_unlock(&evd->lock);
		*num_events = 0;
		return dat_bad_handle(obj->type);
	}
	count = ibd_evd_collect(evd, events, max_events);
	ibd_evd_notify(evd);
	spin_unlock(&evd->lock);
	*num_events = count;
	return count ? DAT_SUCCESS : DAT_FAILURE(QUEUE_EMPTY);
}

/* Drops the lock to sleep. Returns false once the time is up. */
static bool ibd_evd_sleep(struct ibd_evd *evd, ktime_t *deadline)
	__must_hold(&evd->lock)
{
	DEFINE_WAIT(entry);
	bool expired = false;

	prepare_to_wait(&evd->wait, &entry, TASK_KILLABLE | TASK_NOLOAD);
	if (ibd_cqs_arm(evd)) {
		ibd_evd_unlock(evd);
		expired = !schedule_hrtimeout_range(deadline, current->timer_slack_ns,
						    HRTIMER_MODE_ABS);
		finish_wait(&evd->wait, &entry);
	} else {
		finish_wait(&evd->wait, &entry);
		ibd_evd_unlock(evd);
		cond_resched();
		expired = deadline && ktime_after(ktime_get(), *deadline);
	}
	ibd_evd_lock(evd);
	return !expired;
}

/* While there is a waiter, the CQs wake it and it polls for itself. */
u32 ibd_evd_wait(struct dat_object *obj, u32 timeout, struct dat_event *event)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	bool patient = timeout;
	ktime_t deadline = 0;
	u32 ret;

	ibd_evd_lock(evd);
	ret = ibd_check_alive(&evd->obj);
	while (!ret && !ibd_evd_collect(evd, event, 1)) {
		if (!patient) {
			ret = DAT_FAILURE(TIMEOUT_EXPIRED);
			break;
		}
		if (fatal_signal_pending(current)) {
			ret = DAT_FAILURE(INTERRUPTED_CALL);
			break;
		}
		if (!deadline)
			deadline = ktime_add_us(ktime_get(), timeout);

		WRITE_ONCE(evd->waiters, evd->waiters + 1);
		patient = ibd_evd_sleep(evd, timeout == DAT_TIMEOUT_INFINITE ?
					NULL : &deadline);
		WRITE_ONCE(evd->waiters, evd->waiters - 1);
		if (evd->obj.dead)
			ret = DAT_FAILURE(ABORT);
		else
			ibd_poller_stand_by(evd);
	}
	ibd_evd_unlock(evd);
	return ret;
}
