/* SPDX-License-Identifier: GPL-2.0-only */
/* Workqueues, deferred work and deadlines. */
#ifndef IBD_CORE_WORK_H
#define IBD_CORE_WORK_H

#include <linux/jiffies.h>
#include <linux/workqueue.h>

struct ibd_ia;

extern struct workqueue_struct *ibd_wq;
extern struct workqueue_struct *ibd_sync_wq;
extern struct workqueue_struct *ibd_upcall_wq;
extern struct workqueue_struct *ibd_notify_wq;

/* Part of an object that sometimes needs ia->mutex when it cannot wait for that. */
struct ibd_deferred {
	struct list_head link;
	void (*run)(struct ibd_deferred *deferred);
};

int ibd_workqueues_init(void);
void ibd_workqueues_exit(void);
u32 ibd_sync_work(u32 (*fn)(void *arg), void *arg);

void ibd_ia_work_init(struct ibd_ia *ia);
void ibd_defer(struct ibd_ia *ia, struct ibd_deferred *deferred, unsigned long delay);
void ibd_deferred_cancel(struct ibd_ia *ia, struct ibd_deferred *deferred);
void ibd_deferred_finish(struct ibd_ia *ia);

static inline void ibd_deferred_init(struct ibd_deferred *deferred,
				     void (*run)(struct ibd_deferred *deferred))
{
	INIT_LIST_HEAD(&deferred->link);
	deferred->run = run;
}

/* A time in jiffies, or zero for never. */
typedef unsigned long ibd_time_t;

static inline ibd_time_t ibd_in(unsigned long delay)
{
	return (jiffies + delay) ?: 1;
}

/* This is never early, although the current jiffy is partly over. */
static inline ibd_time_t ibd_in_usecs(u32 usecs)
{
	return ibd_in(usecs_to_jiffies(usecs) + 1);
}

static inline bool ibd_is_due(ibd_time_t time)
{
	return time && time_after_eq(jiffies, time);
}

static inline long ibd_time_left(ibd_time_t time)
{
	return max_t(long, time - jiffies, 0);
}

#endif /* IBD_CORE_WORK_H */
