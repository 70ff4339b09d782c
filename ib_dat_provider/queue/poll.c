// SPDX-License-Identifier: GPL-2.0-only
/*
 * Polling by anyone but the EVD's poller: a consumer that dequeues or waits, and our own
 * calls that need to know how far the adapter has got. All poll under the EVD's lock, so
 * events keep their order whoever finds them.
 */
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/sched/signal.h>

#include "queue/complete.h"
#include "queue/poll.h"
#include "queue/upcall.h"

/* Takes all that was in the CQ at the call, however fast others fill it. */
static void ibd_cq_catch_up(struct ibd_evd *evd, struct ibd_cq *cq)
{
	int left = cq->reserved;

	while (ibd_cq_poll(evd, cq, NULL, 0).more && left > 0)
		left -= IBD_POLL_BATCH;
}

void ibd_cqs_catch_up(struct ibd_evd *evd)
{
	struct ibd_cq *cq;

	list_for_each_entry(cq, &evd->cqs, link)
		ibd_cq_catch_up(evd, cq);
}

void ibd_cq_user_poll(struct ibd_cq_user *user)
{
	ibd_evd_lock(user->evd);
	ibd_cq_catch_up(user->evd, user->reservation->cq);
	ibd_evd_unlock(user->evd);
}

/* Polls, and returns how many posts are still unfinished. */
u32 ibd_queue_catch_up(struct ibd_queue *queue)
{
	u32 count;

	lockdep_assert_held(&queue->queues->lock);

	ibd_evd_lock(queue->evd);
	ibd_cqs_catch_up(queue->evd);
	count = queue->tail - queue->done;
	ibd_evd_unlock(queue->evd);
	return count;
}

/* Polls each CQ once, so that none starves. @more tells if any may have more. */
static __always_inline int ibd_evd_poll_all(struct ibd_evd *evd, struct dat_event *events,
					    int max, bool *more)
{
	struct ibd_cq *cq;
	int count = 0;

	*more = false;
	list_for_each_entry(cq, &evd->cqs, link) {
		struct ibd_poll_result result;

		result = ibd_cq_poll(evd, cq, events + count,
				      list_empty(&evd->events) ? max - count : 0);
		count += result.taken;
		*more |= result.more;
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
			taken = ibd_evd_poll_all(evd, events + count, max - count, &may_poll);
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
	struct ibd_poll_result result;
	struct ibd_cq *cq;

	evd->polled = true;
	if (unlikely(!list_empty(&evd->events) || !list_is_singular(&evd->cqs)))
		return ibd_evd_take_many(evd, events, max, true);

	cq = list_first_entry(&evd->cqs, struct ibd_cq, link);
	result = ibd_cq_poll(evd, cq, events, max);
	if (likely(!result.more && list_empty(&evd->events)))
		return result.taken;
	return result.taken + ibd_evd_take_many(evd, events + result.taken, max - result.taken,
						 result.more);
}

/* dat.ko has turned softirqs off. */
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

/* Must a sleep in @state end? An interruptible one also does when its kthread is to stop. */
static bool ibd_is_interrupted(unsigned int state)
{
	return signal_pending_state(state, current) ||
	       (state == TASK_INTERRUPTIBLE && current->flags & PF_KTHREAD &&
		kthread_should_stop());
}

/* Drops the lock to sleep. Returns false once the time is up. */
static bool ibd_evd_sleep(struct ibd_evd *evd, ktime_t *deadline, unsigned int state)
	__must_hold(&evd->lock)
{
	DEFINE_WAIT(entry);
	bool expired = false;

	prepare_to_wait(&evd->wait, &entry, state);
	if (ibd_cqs_arm(evd) && !ibd_is_interrupted(state)) {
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
static __always_inline u32 ibd_evd_wait_as(struct ibd_evd *evd, u32 timeout,
					   struct dat_event *event, unsigned int state)
{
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
		if (ibd_is_interrupted(state)) {
			ret = DAT_FAILURE(INTERRUPTED_CALL);
			break;
		}
		if (!deadline)
			deadline = ktime_add_us(ktime_get(), timeout);

		WRITE_ONCE(evd->waiters, evd->waiters + 1);
		patient = ibd_evd_sleep(evd, timeout == DAT_TIMEOUT_INFINITE ?
					NULL : &deadline, state);
		WRITE_ONCE(evd->waiters, evd->waiters - 1);
		if (evd->obj.dead)
			ret = DAT_FAILURE(ABORT);
		else
			ibd_poller_stand_by(evd);
	}
	ibd_evd_unlock(evd);
	return ret;
}

u32 ibd_evd_wait(struct dat_object *obj, u32 timeout, struct dat_event *event)
{
	return ibd_evd_wait_as(ibd_of(evd, obj), timeout, event, TASK_KILLABLE | TASK_NOLOAD);
}

u32 ibd_evd_wait_interruptible(struct dat_object *obj, u32 timeout, struct dat_event *event)
{
	return ibd_evd_wait_as(ibd_of(evd, obj), timeout, event, TASK_INTERRUPTIBLE);
}
