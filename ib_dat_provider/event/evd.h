/* SPDX-License-Identifier: GPL-2.0-only */
/* An EVD, as the layers above see it. */
#ifndef IBD_EVENT_EVD_H
#define IBD_EVENT_EVD_H

#include <linux/list.h>
#include <linux/irq_poll.h>
#include <linux/timer.h>

#include "core/adapter.h"
#include "event/entry.h"

#define IBD_ANY_VECTOR	(-1)

struct ibd_cq_user;

/* Marks a work item as one that runs a consumer's code. */
struct ibd_upcaller {
	struct hlist_node link;
	const struct work_struct *work;
};

struct ibd_evd {
	struct ibd_object obj;

	/* This protects all down to the gap, and the consuming end of each queue. */
	spinlock_t lock;
	struct list_head events;
	unsigned int upcalls_due;	/* events that ask for an upcall */
	unsigned int waiters;		/* in dat_evd_wait() */
	bool upcalls;		/* there is an upcall, and the policy allows it */
	bool running;		/* the poller is between its first and last upcall */
	bool polled;		/* by the consumer, since the watchdog's last look */
	bool solicited;		/* only solicited receives make an upcall */
	bool softirq;
	enum ib_cq_notify_flags notify_flags;	/* with which the CQs are armed */
	struct dat_upcall_object upcall;
	struct list_head cqs;
	struct ibd_cq_user **cq_users;	/* by the index in a wr_id */
	u32 num_cq_users;		/* the size of that table */
	u32 open_cq_users;
	u32 next_cq_user;
	struct list_head shared;	/* the reservations of SRQs */
	enum dat_upcall_policy policy;
	unsigned int runs;	/* of the poller */
	int qlen;
	int backlog;		/* events that count against qlen */
	struct list_head spare;	/* unused entries of the pool */
	bool overflowing;
	unsigned long overflows;
	struct ibd_event_entry overflow_event;
	int async_users;	/* IAs that send their async events here */

	/* Under ia->mutex. */
	int users;		/* roles in EPs and service points */
	int solicited_users;
	struct ibd_pool pool;

	enum dat_evd_flags flags;
	int cpu;
	int vector;		/* chosen with the first CQ, unless the consumer has */
	wait_queue_head_t wait;
	struct timer_list watchdog;
	struct dat_event upcall_event;	/* only the poller uses it */
	struct irq_poll iop;
	struct work_struct work;	/* holds a reference while queued */
	struct ibd_upcaller upcaller;
};

struct ibd_evd *ibd_evd_find(struct ibd_ia *ia, struct dat_evd *handle, enum dat_evd_flags flag);
void ibd_evd_set_solicited(struct ibd_evd *evd, bool solicited);
void ibd_evd_use(struct ibd_evd *evd, bool solicited, int change);
void ibd_poller_queue_work(struct ibd_evd *evd);
void ibd_poller_take_over(struct ibd_evd *evd);

/* Any context may call this, but not once the poller has been stopped. */
static inline void ibd_poller_schedule(struct ibd_evd *evd)
{
	if (evd->softirq)
		irq_poll_sched(&evd->iop);
	else
		ibd_poller_queue_work(evd);
}

static inline void ibd_evd_lock(struct ibd_evd *evd) __acquires(&evd->lock)
{
	spin_lock_bh(&evd->lock);
}

/* Whoever may have added events does this before unlocking, so no wake-up is lost. */
static __always_inline void ibd_evd_notify(struct ibd_evd *evd)
{
	lockdep_assert_held(&evd->lock);

	if (evd->upcalls_due && evd->upcalls && !evd->running)
		ibd_poller_schedule(evd);
	if (unlikely(evd->waiters) && !list_empty(&evd->events))
		wake_up(&evd->wait);
}

static inline void ibd_evd_unlock(struct ibd_evd *evd) __releases(&evd->lock)
{
	ibd_evd_notify(evd);
	spin_unlock_bh(&evd->lock);
}

static inline void ibd_evd_add(struct ibd_evd *evd, struct ibd_node *node, bool no_upcall)
{
	lockdep_assert_held(&evd->lock);

	node->no_upcall = no_upcall;
	evd->upcalls_due += !no_upcall;
	list_add_tail(&node->link, &evd->events);
}

static inline void ibd_evd_unlink(struct ibd_evd *evd, struct ibd_node *node)
{
	lockdep_assert_held(&evd->lock);

	evd->upcalls_due -= !node->no_upcall;
	__list_del_entry(&node->link);
}

#endif /* IBD_EVENT_EVD_H */
