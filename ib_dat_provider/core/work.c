// SPDX-License-Identifier: GPL-2.0-only
/*
 * Work that cannot be done where the need for it arises.
 *
 * Interrupts, code under a spinlock and the handlers of a connection manager may not
 * wait for ia->mutex. They defer a function of their object instead, which the IA's
 * work item then runs under that mutex, in the order of asking.
 *
 * A consumer such as a block driver must be able to close and reconnect while memory
 * reclaim waits for it. So all queues but those of the upcalls have a rescuer, and
 * their work allocates without I/O. Upcalls are the consumer's code, which may do anything.
 */
#include <linux/sched/mm.h>

#include "core/adapter.h"

struct workqueue_struct *ibd_wq;	/* work that waits for ia->mutex */
struct workqueue_struct *ibd_sync_wq;	/* work that a call waits for; never takes ia->mutex */
struct workqueue_struct *ibd_upcall_wq;
struct workqueue_struct *ibd_notify_wq;	/* callbacks that first wait for upcalls */

static const struct {
	struct workqueue_struct **wq;
	const char *name;
	unsigned int flags;
} ibd_workqueues[] = {
	{ &ibd_wq, "ibd", WQ_UNBOUND | WQ_MEM_RECLAIM },
	{ &ibd_sync_wq, "ibd_sync", WQ_UNBOUND | WQ_MEM_RECLAIM },
	{ &ibd_upcall_wq, "ibd_upcall", WQ_PERCPU | WQ_HIGHPRI | COMPAT_WQ_MAY_HOG },
	{ &ibd_notify_wq, "ibd_notify", WQ_UNBOUND },
};

int ibd_workqueues_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(ibd_workqueues); i++) {
		*ibd_workqueues[i].wq = alloc_workqueue("%s", ibd_workqueues[i].flags,
							WQ_MAX_ACTIVE, ibd_workqueues[i].name);
		if (!*ibd_workqueues[i].wq)
			return -ENOMEM;
	}
	return 0;
}

/* This also undoes an ibd_workqueues_init() that got only part of the way. */
void ibd_workqueues_exit(void)
{
	for (int i = 0; i < ARRAY_SIZE(ibd_workqueues); i++)
		if (*ibd_workqueues[i].wq)
			destroy_workqueue(*ibd_workqueues[i].wq);
}

struct ibd_sync_work {
	struct work_struct work;
	u32 (*fn)(void *arg);
	void *arg;
	u32 ret;
};

static void ibd_sync_work_run(struct work_struct *work)
{
	struct ibd_sync_work *sync = container_of(work, struct ibd_sync_work, work);
	unsigned int noio = memalloc_noio_save();

	sync->ret = sync->fn(sync->arg);
	memalloc_noio_restore(noio);
}

/*
 * Runs @fn in a worker and waits for it. siw makes its sockets in the caller's network
 * namespace, and gives up on a pending signal. A worker can visit any, and has no signal.
 */
u32 ibd_sync_work(u32 (*fn)(void *arg), void *arg)
{
	struct ibd_sync_work sync = { .fn = fn, .arg = arg };

	INIT_WORK_ONSTACK(&sync.work, ibd_sync_work_run);
	queue_work(ibd_sync_wq, &sync.work);
	/* A flush, unlike a completion, has lockdep check that no such work needs our locks. */
	flush_work(&sync.work);
	destroy_work_on_stack(&sync.work);
	return sync.ret;
}

/* Returns false if nothing was due. */
static bool ibd_deferred_run_one(struct ibd_ia *ia)
{
	struct ibd_deferred *deferred;
	unsigned int noio;

	lockdep_assert_held(&ia->mutex);

	spin_lock_irq(&ia->lock);
	deferred = list_first_entry_or_null(&ia->deferred, struct ibd_deferred, link);
	if (deferred)
		list_del_init(&deferred->link);
	spin_unlock_irq(&ia->lock);
	if (!deferred)
		return false;

	noio = memalloc_noio_save();
	deferred->run(deferred);
	memalloc_noio_restore(noio);
	cond_resched();
	return true;
}

/* The mutex is taken for each function, so that a flood of them lets calls in between. */
static void ibd_ia_work(struct work_struct *work)
{
	struct ibd_ia *ia = container_of(work, struct ibd_ia, work);
	bool ran;

	do {
		mutex_lock(&ia->mutex);
		ran = ibd_deferred_run_one(ia);
		mutex_unlock(&ia->mutex);
	} while (ran);
	ibd_put(&ia->obj);
}

static void ibd_ia_queue_work(struct ibd_ia *ia)
{
	ibd_get(&ia->obj);
	if (!queue_work(ibd_wq, &ia->work))
		ibd_put(&ia->obj);
}

static void ibd_ia_timer(struct timer_list *timer)
{
	struct ibd_ia *ia = container_of(timer, struct ibd_ia, timer);
	unsigned long flags;

	spin_lock_irqsave(&ia->lock, flags);
	list_splice_tail_init(&ia->delayed, &ia->deferred);
	spin_unlock_irqrestore(&ia->lock, flags);
	ibd_ia_queue_work(ia);
}

void ibd_ia_work_init(struct ibd_ia *ia)
{
	INIT_WORK(&ia->work, ibd_ia_work);
	timer_setup(&ia->timer, ibd_ia_timer, 0);
	spin_lock_init(&ia->lock);
	INIT_LIST_HEAD(&ia->deferred);
	INIT_LIST_HEAD(&ia->delayed);
}

/*
 * Has @deferred run once under ia->mutex, after at most @delay. Any context may ask
 * without a delay. The function runs even if the IA has gone, and must look for itself.
 */
void ibd_defer(struct ibd_ia *ia, struct ibd_deferred *deferred, unsigned long delay)
{
	unsigned long flags;

	spin_lock_irqsave(&ia->lock, flags);
	if (!delay) {
		list_move_tail(&deferred->link, &ia->deferred);
	} else if (list_empty(&deferred->link) && !READ_ONCE(ia->gone)) {
		list_add_tail(&deferred->link, &ia->delayed);
		timer_reduce(&ia->timer, jiffies + delay);
	}
	spin_unlock_irqrestore(&ia->lock, flags);
	if (!delay)
		ibd_ia_queue_work(ia);
}

/* For an object that is going, once nothing can defer it again. */
void ibd_deferred_cancel(struct ibd_ia *ia, struct ibd_deferred *deferred)
{
	lockdep_assert_held(&ia->mutex);

	spin_lock_irq(&ia->lock);
	list_del_init(&deferred->link);
	spin_unlock_irq(&ia->lock);
}

/* Runs all that is due now. Once the IA has gone, what was delayed is never run. */
void ibd_deferred_finish(struct ibd_ia *ia)
{
	while (ibd_deferred_run_one(ia))
		;
	/* The lock, taken above, has waited for an ibd_defer() that saw the IA still there. */
	timer_delete_sync(&ia->timer);
}
