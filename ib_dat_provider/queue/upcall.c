// SPDX-License-Identifier: GPL-2.0-only
/*
 * An EVD's poller: one work item, or one irq_poll, that polls the CQs and makes
 * the upcalls. It also runs for an EVD without upcalls, since errors must break
 * connections and long requests must go on whether or not anybody looks.
 *
 * While the consumer polls, the CQs stay unarmed and a watchdog takes the place
 * of interrupts. So at any time each CQ is armed, or the poller is scheduled,
 * or the watchdog is pending.
 */
#include <linux/hashtable.h>

#include "queue/complete.h"
#include "queue/upcall.h"

/* So many upcalls and full batches are handled before others get the CPU. */
#define IBD_POLL_BUDGET		64
#define IBD_WATCHDOG		msecs_to_jiffies(10)

/*
 * The pollers by the address of their work item, so that a call can tell that it comes from
 * an upcall. current_work() may be anybody's, and freed, so it can only be compared.
 */
static DEFINE_HASHTABLE(ibd_pollers, 10);
static DEFINE_SPINLOCK(ibd_pollers_lock);

void ibd_upcaller_add(struct ibd_upcaller *upcaller, const struct work_struct *work)
{
	upcaller->work = work;
	spin_lock(&ibd_pollers_lock);
	hash_add(ibd_pollers, &upcaller->link, (unsigned long)work);
	spin_unlock(&ibd_pollers_lock);
}

void ibd_upcaller_remove(struct ibd_upcaller *upcaller)
{
	spin_lock(&ibd_pollers_lock);
	hash_del(&upcaller->link);
	spin_unlock(&ibd_pollers_lock);
}

bool ibd_in_upcall(void)
{
	struct work_struct *work = current_work();
	struct ibd_upcaller *upcaller;
	bool found = false;

	if (!work)
		return false;
	spin_lock(&ibd_pollers_lock);
	hash_for_each_possible(ibd_pollers, upcaller, link, (unsigned long)work)
		found |= upcaller->work == work;
	spin_unlock(&ibd_pollers_lock);
	return found;
}

/* A waiter has taken an interrupt that was the poller's, and may not return. */
void ibd_poller_stand_by(struct ibd_evd *evd)
{
	lockdep_assert_held(&evd->lock);

	if (evd->upcalls)
		ibd_poller_take_over(evd);
	if (!timer_pending(&evd->watchdog) && !list_empty(&evd->cqs))
		mod_timer(&evd->watchdog, jiffies + IBD_WATCHDOG);
}

static void ibd_poller_watchdog(struct timer_list *timer)
{
	ibd_poller_schedule(container_of(timer, struct ibd_evd, watchdog));
}

/* A completion does not say that it was solicited. Only the interrupt does. */
static void ibd_poller_solicit(struct ibd_evd *evd)
{
	struct ibd_node *last;

	if (list_empty(&evd->events))
		return;
	last = list_last_entry(&evd->events, struct ibd_node, link);
	evd->upcalls_due += last->no_upcall;
	last->no_upcall = false;
}

/* A softirq poller need not turn softirqs off. */
static __always_inline void ibd_poller_lock(struct ibd_evd *evd, bool softirq)
	__acquires(&evd->lock)
{
	if (softirq)
		spin_lock(&evd->lock);
	else
		spin_lock_bh(&evd->lock);
}

static __always_inline void ibd_poller_unlock(struct ibd_evd *evd, bool softirq)
	__releases(&evd->lock)
{
	if (softirq)
		spin_unlock(&evd->lock);
	else
		spin_unlock_bh(&evd->lock);
}

/* Polls the CQs that have interrupted. It may take one event, as evd->upcall_event. */
static __always_inline struct ibd_poll_result ibd_poller_poll(struct ibd_evd *evd)
{
	struct ibd_poll_result one, all = {};
	struct ibd_cq *cq;

	list_for_each_entry(cq, &evd->cqs, link) {
		if (READ_ONCE(cq->armed))
			continue;
		one = ibd_cq_poll(evd, cq, &evd->upcall_event,
				  !all.taken && evd->upcalls && list_empty(&evd->events));
		all.taken += one.taken;
		all.more |= one.more;
		if (unlikely(evd->solicited))
			ibd_poller_solicit(evd);
	}
	return all;
}

static __always_inline void ibd_poller_upcall(struct ibd_evd *evd, bool softirq)
{
	struct dat_upcall_object upcall = evd->upcall;
	bool more = !list_empty(&evd->events);

	ibd_poller_unlock(evd, softirq);
	upcall.upcall_func(upcall.instance_data, &evd->upcall_event, more);
	ibd_poller_lock(evd, softirq);
}

/* The EVD's lock is dropped for each upcall. Returns false if the budget has run out. */
static __always_inline bool ibd_poller_run(struct ibd_evd *evd, bool softirq)
{
	int budget = IBD_POLL_BUDGET;
	struct ibd_poll_result result;

	lockdep_assert_held(&evd->lock);

	evd->running = true;
	do {
		result = ibd_poller_poll(evd);
		if (result.taken) {
			ibd_poller_upcall(evd, softirq);
			budget--;
		}
		for (; evd->upcalls_due && evd->upcalls && budget > 0; budget--) {
			ibd_evd_take(evd, &evd->upcall_event);
			ibd_poller_upcall(evd, softirq);
		}
	} while (result.more && --budget > 0);
	evd->running = false;

	WRITE_ONCE(evd->runs, evd->runs + 1);
	if (unlikely(!evd->upcalls) && wq_has_sleeper(&evd->wait))
		wake_up_all(&evd->wait);
	return budget > 0 || evd->obj.dead;
}

/* Arms the CQs or the watchdog. Returns false if a completion has come in meanwhile. */
static __always_inline bool ibd_poller_rest(struct ibd_evd *evd)
{
	if (unlikely(!evd->upcalls)) {
		if (evd->obj.dead)
			return true;
		if (evd->polled && !evd->waiters) {
			evd->polled = false;
			mod_timer(&evd->watchdog, jiffies + IBD_WATCHDOG);
			return true;
		}
	}
	return ibd_cqs_arm(evd);
}

static void ibd_poller_work(struct work_struct *work)
{
	struct ibd_evd *evd = container_of(work, struct ibd_evd, work);

	ibd_evd_lock(evd);
	if (!ibd_poller_run(evd, false) || !ibd_poller_rest(evd))
		ibd_poller_schedule(evd);
	ibd_evd_unlock(evd);
	ibd_put(&evd->obj);
}

static int ibd_poller_softirq(struct irq_poll *iop, int weight)
{
	struct ibd_evd *evd = container_of(iop, struct ibd_evd, iop);
	bool finished;

	spin_lock(&evd->lock);
	finished = ibd_poller_run(evd, true);
	if (finished) {
		/* An interrupt is ignored until this, so arm only afterwards. */
		irq_poll_complete(iop);
		if (!ibd_poller_rest(evd))
			irq_poll_sched(iop);
	}
	ibd_evd_notify(evd);
	spin_unlock(&evd->lock);
	return finished ? 0 : weight;
}

void ibd_poller_init(struct ibd_evd *evd)
{
	/* The watchdog stays on the CPU that polls, and so do the locks that it takes. */
	timer_setup(&evd->watchdog, ibd_poller_watchdog, TIMER_PINNED);
	irq_poll_init(&evd->iop, IBD_POLL_BUDGET, ibd_poller_softirq);
	INIT_WORK(&evd->work, ibd_poller_work);
	ibd_upcaller_add(&evd->upcaller, &evd->work);
}

/*
 * Waits for the upcall that is running now, if there is one. It flushes no
 * work item, which a caller on a reclaim workqueue could not do.
 */
void ibd_poller_flush(struct ibd_evd *evd)
{
	unsigned int runs;
	bool running;

	ibd_evd_lock(evd);
	running = evd->running;
	runs = evd->runs;
	ibd_evd_unlock(evd);

	/* Nothing wakes us while upcalls are on. */
	while (running)
		running = !wait_event_idle_timeout(evd->wait, READ_ONCE(evd->runs) != runs,
						   IBD_WATCHDOG);
}

/* The EVD is dead and has no CQs, so a work item that is still queued does nothing. */
void ibd_poller_stop(struct ibd_evd *evd)
{
	ibd_poller_flush(evd);
	timer_delete_sync(&evd->watchdog);
	irq_poll_disable(&evd->iop);
	ibd_upcaller_remove(&evd->upcaller);
}
