/* SPDX-License-Identifier: GPL-2.0-only */
/* EVDs, their completion queues, and the lanes that lead into those. */
#ifndef IBD_EVD_H
#define IBD_EVD_H

#include <linux/list.h>
#include <linux/irq_poll.h>
#include <linux/timer.h>

#include "ibd.h"

#define IBD_POLL_BATCH	16

struct ibd_conn;
struct ibd_queue;
struct ibd_srq;

struct ibd_cq {
	struct list_head link;
	struct ib_cq *cq;
	struct ibd_evd *evd;
	int size;
	int booked;
	bool armed;	/* set under evd->lock, cleared by the interrupt */
};

/* Room in a CQ. All lanes of one SRQ into one EVD share theirs. */
struct ibd_booking {
	struct list_head link;	/* in evd->shared, with an SRQ */
	struct ibd_cq *cq;
	struct ibd_srq *srq;
	int entries;
	int lanes;
};

/* Leads the completions of one work queue of one QP to the EP's queue. */
struct ibd_lane {
	struct ibd_conn *conn;
	struct ibd_evd *evd;
	struct ibd_booking *booking;	/* NULL unless the lane is open */
	u32 ticket;			/* holds its index in evd->lanes */

	/* Under evd->lock. */
	struct ibd_queue *queue;	/* NULL drops the completions */
	bool held;			/* until ESTABLISHED is queued */
	bool failed;			/* an error has come through */
	bool flushed;			/* a flush has */
	bool watched;			/* the next completion kicks the conn */
};

struct ibd_evd {
	struct ibd_object obj;

	/* Protects all down to the gap, and the consuming end of each queue. */
	spinlock_t lock;
	struct list_head events;
	unsigned int loud;	/* events that are not quiet */
	unsigned int waiters;
	bool upcalls;		/* there is an upcall, and the policy allows it */
	bool running;		/* the poller is between its first and last upcall */
	bool polled;		/* by the consumer, since the watchdog's last look */
	bool solicited;		/* only solicited receives make an upcall */
	bool softirq;
	struct dat_upcall_object upcall;
	struct list_head cqs;
	struct ibd_lane **lanes;
	u32 num_lanes;
	u32 next_lane;
	struct list_head shared;
	enum dat_upcall_policy policy;
	unsigned int runs;
	int qlen;
	int backlog;		/* events that count against qlen */
	struct list_head spare;	/* unused notices of the pool */
	bool overflowing;
	unsigned long overflows;
	struct ibd_notice overflow_notice;
	int async_users;	/* IAs that send their async events here */

	/* Under ia->mutex. */
	int users;		/* roles in EPs and service points */
	int solicited_users;
	struct ibd_pool pool;

	enum dat_evd_flags flags;
	int cpu;
	int vector;
	atomic_t qps;		/* open lanes */
	wait_queue_head_t wait;
	struct timer_list watchdog;
	struct dat_event upcall_event;	/* the poller's own */
	struct irq_poll iop;
	struct work_struct work;	/* holds a reference while queued */
	struct hlist_node by_work;
};

/* upcall.c */
void ibd_poller_init(struct ibd_evd *evd);
void ibd_poller_schedule(struct ibd_evd *evd);
void ibd_poller_take_over(struct ibd_evd *evd);
void ibd_poller_stand_by(struct ibd_evd *evd);
void ibd_poller_flush(struct ibd_evd *evd);
void ibd_poller_stop(struct ibd_evd *evd);
bool ibd_in_upcall(void);

static inline void ibd_evd_lock(struct ibd_evd *evd) __acquires(&evd->lock)
{
	spin_lock_bh(&evd->lock);
}

/* Whoever may have added events does this before unlocking: no wake-up is lost. */
static __always_inline void ibd_evd_notify(struct ibd_evd *evd)
{
	if (evd->loud && evd->upcalls && !evd->running)
		ibd_poller_schedule(evd);
	if (unlikely(evd->waiters) && !list_empty(&evd->events))
		wake_up(&evd->wait);
}

static inline void ibd_evd_unlock(struct ibd_evd *evd) __releases(&evd->lock)
{
	ibd_evd_notify(evd);
	spin_unlock_bh(&evd->lock);
}

static inline void ibd_evd_add(struct ibd_evd *evd, struct ibd_node *node,
			       bool quiet)
{
	lockdep_assert_held(&evd->lock);

	node->quiet = quiet;
	evd->loud += !quiet;
	list_add_tail(&node->link, &evd->events);
}

static inline void ibd_evd_unlink(struct ibd_evd *evd, struct ibd_node *node)
{
	lockdep_assert_held(&evd->lock);

	evd->loud -= !node->quiet;
	__list_del_entry(&node->link);
}

/* Returns false if a CQ has entries that will raise no interrupt. */
static __always_inline bool ibd_cqs_arm(struct ibd_evd *evd)
{
	struct ibd_cq *cq;
	bool idle = true;

	lockdep_assert_held(&evd->lock);

	list_for_each_entry(cq, &evd->cqs, link) {
		if (READ_ONCE(cq->armed))
			continue;
		WRITE_ONCE(cq->armed, true);
		if (ib_req_notify_cq(cq->cq, IB_CQ_REPORT_MISSED_EVENTS |
				     (evd->solicited ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP)) > 0) {
			WRITE_ONCE(cq->armed, false);
			idle = false;
		}
	}
	return idle;
}

/* evd.c */
u32 ibd_evd_make(struct ibd_ia *ia, const struct dat_evd_attr *attr,
		 bool counted, struct ibd_evd **made);
void ibd_evd_silence(struct ibd_evd *evd);
void ibd_evd_destroy(struct ibd_evd *evd);
void ibd_evd_finish(struct ibd_evd *evd);
struct ibd_evd *ibd_evd_find(struct ibd_ia *ia, struct dat_evd *handle,
			     enum dat_evd_flags flag);
void ibd_evd_use(struct ibd_evd *evd, bool solicited, int change);
u32 ibd_evd_create(struct dat_object *obj, const struct dat_evd_attr *attr,
		   struct dat_evd **handle);
u32 ibd_evd_modify_upcall(struct dat_object *obj, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall);
u32 ibd_evd_teardown(struct dat_object *obj,
		     const struct dat_upcall_object *upcall);
u32 ibd_evd_query(struct dat_object *obj, struct dat_evd_param *param);
u32 ibd_evd_resize(struct dat_object *obj, int min_qlen);
u32 ibd_evd_free(struct dat_object *obj);

/* event.c */
void ibd_notice_init(struct ibd_notice *notice, enum ibd_node_kind kind);
bool ibd_notice_post(struct ibd_evd *evd, struct ibd_notice *notice);
void ibd_notice_take(struct ibd_evd *evd, struct ibd_notice *notice,
		     struct dat_event *event);
void ibd_notice_cancel(struct ibd_evd *evd, struct ibd_notice *notice);
void ibd_notices_cancel_all(struct ibd_evd *evd);
bool ibd_evd_post_copy(struct ibd_evd *evd, const struct dat_event *event);
bool ibd_evd_note_overflow(struct ibd_evd *evd);
u32 ibd_evd_post_se(struct dat_object *obj, void *pointer);
u32 ibd_evd_dequeue(struct dat_object *obj, struct dat_event *events,
		    int max_events, int *num_events);
u32 ibd_evd_wait(struct dat_object *obj, u32 timeout, struct dat_event *event);

/* complete.c */
int ibd_cqs_init(void);
void ibd_cqs_exit(void);
void ibd_evd_take(struct ibd_evd *evd, struct dat_event *event);

/* cq.c */
u32 ibd_lane_open(struct ibd_lane *lane, struct ibd_evd *evd, int entries,
		  struct ibd_srq *srq);
void ibd_lane_close(struct ibd_lane *lane);
void ibd_lane_drain(struct ibd_lane *lane);
void ibd_cqs_catch_up(struct ibd_evd *evd);
void ibd_cqs_destroy(struct ibd_evd *evd);

#endif /* IBD_EVD_H */
