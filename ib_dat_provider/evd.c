// SPDX-License-Identifier: GPL-2.0-only
/*
 * EVDs. The queue is a list of nodes that live in whatever the event is about:
 * a post's slot, an EP, a request. So only software and async events need
 * storage here, and nothing that has been promised to the consumer overflows.
 */
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "complete.h"

#define IBD_EVD_OPTIONS	(DAT_EVD_OPT_SOFTIRQ | DAT_EVD_OPT_CPU | DAT_EVD_OPT_VECTOR)
#define IBD_EVD_COMPLETIONS	(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)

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

static void ibd_evd_set_upcall(struct ibd_evd *evd, enum dat_upcall_policy policy,
			       const struct dat_upcall_object *upcall)
{
	evd->policy = policy;
	if (upcall)
		evd->upcall = *upcall;
	evd->upcalls = policy > DAT_UPCALL_DISABLE && evd->upcall.upcall_func;
}

u32 ibd_evd_modify_upcall(struct dat_object *obj, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	u32 ret;

	ibd_evd_lock(evd);
	ret = ibd_check_alive(&evd->obj);
	if (!ret) {
		ibd_evd_set_upcall(evd, policy, upcall);
		if (evd->upcalls)
			ibd_poller_take_over(evd);
	}
	ibd_evd_unlock(evd);
	return ret;
}

u32 ibd_evd_teardown(struct dat_object *obj, const struct dat_upcall_object *upcall)
{
	u32 ret;

	if (ibd_in_upcall())
		return DAT_FAILURE(INVALID_STATE);
	ret = ibd_evd_modify_upcall(obj, DAT_UPCALL_TEARDOWN, upcall);
	if (!ret)
		ibd_poller_flush(ibd_of(evd, obj));
	return ret;
}

u32 ibd_evd_query(struct dat_object *obj, struct dat_evd_param *param)
{
	struct ibd_evd *evd = ibd_of(evd, obj);

	ibd_evd_lock(evd);
	*param = (struct dat_evd_param){
		.ia_handle = obj->parent->handle,
		.evd_qlen = evd->qlen,
		.upcall_policy = evd->policy,
		.upcall = evd->upcall,
		.evd_flags = evd->flags,
	};
	ibd_evd_unlock(evd);
	return DAT_SUCCESS;
}

static u32 ibd_evd_set_qlen(struct ibd_evd *evd, int qlen)
{
	u32 ret = DAT_SUCCESS;
	LIST_HEAD(fresh);

	if (qlen > IBD_MAX_QLEN)
		return DAT_BAD_ARG(2);
	if (evd->flags & (DAT_EVD_SOFTWARE_FLAG | DAT_EVD_ASYNC_FLAG) &&
	    !ibd_pool_grow(&evd->pool, qlen, sizeof(struct ibd_notice),
			   IBD_NODE_POOLED, &fresh))
		return DAT_OUT_OF(MEMORY);

	ibd_evd_lock(evd);
	list_splice(&fresh, &evd->spare);
	if (evd->backlog > qlen)
		ret = DAT_FAILURE(INVALID_STATE);
	else
		WRITE_ONCE(evd->qlen, qlen);
	ibd_evd_unlock(evd);
	return ret;
}

u32 ibd_evd_resize(struct dat_object *obj, int min_qlen)
{
	struct ibd_evd *evd = ibd_of(evd, obj);

	guard(mutex)(&ibd_ia(&evd->obj)->mutex);
	return ibd_check_alive(&evd->obj) ?: ibd_evd_set_qlen(evd, min_qlen);
}

/* Finds an EVD that can take the stream. Under ia->mutex. */
struct ibd_evd *ibd_evd_find(struct ibd_ia *ia, struct dat_evd *handle,
			     enum dat_evd_flags flag)
{
	struct ibd_evd *evd = ibd_object_find(ia, handle, DAT_HANDLE_TYPE_EVD);

	return evd && evd != ia->hidden && evd->flags & flag ? evd : NULL;
}

/* Counts a role. On iWARP every receive notifies: siw drops the flag. */
void ibd_evd_use(struct ibd_evd *evd, bool solicited, int change)
{
	struct ibd_ia *ia = ibd_ia(&evd->obj);
	struct ibd_cq *cq;

	lockdep_assert_held(&ia->mutex);

	if (evd == ia->hidden)
		return;
	WRITE_ONCE(evd->users, evd->users + change);
	evd->solicited_users += solicited ? change : 0;
	if (ia->iwarp || evd->solicited == !!evd->solicited_users)
		return;

	ibd_evd_lock(evd);
	evd->solicited = evd->solicited_users;
	list_for_each_entry(cq, &evd->cqs, link)
		WRITE_ONCE(cq->armed, false);
	ibd_poller_take_over(evd);
	ibd_evd_unlock(evd);
}

static bool ibd_evd_options_are_valid(struct ibd_ia *ia, const struct dat_evd_attr *attr)
{
	if (attr->options & ~IBD_EVD_OPTIONS)
		return false;
	if (attr->options & DAT_EVD_OPT_SOFTIRQ &&
	    (attr->options & DAT_EVD_OPT_CPU || attr->flags & ~IBD_EVD_COMPLETIONS))
		return false;
	if (attr->options & DAT_EVD_OPT_CPU &&
	    ((unsigned int)attr->cpu >= nr_cpu_ids || !cpu_online(attr->cpu)))
		return false;
	return !(attr->options & DAT_EVD_OPT_VECTOR) ||
	       (unsigned int)attr->comp_vector < ia->limits.vectors;
}

static void ibd_evd_init(struct ibd_evd *evd, struct ibd_ia *ia,
			 const struct dat_evd_attr *attr)
{
	spin_lock_init(&evd->lock);
	INIT_LIST_HEAD(&evd->events);
	INIT_LIST_HEAD(&evd->cqs);
	INIT_LIST_HEAD(&evd->shared);
	INIT_LIST_HEAD(&evd->spare);
	init_waitqueue_head(&evd->wait);
	ibd_pool_init(&evd->pool);
	ibd_notice_init(&evd->overflow_notice, IBD_NODE_RESERVED);
	ibd_evd_set_upcall(evd, attr->policy, &attr->upcall);
	evd->flags = attr->flags;
	evd->softirq = attr->options & DAT_EVD_OPT_SOFTIRQ;
	evd->cpu = attr->options & DAT_EVD_OPT_CPU ? attr->cpu : WORK_CPU_UNBOUND;
	evd->vector = attr->options & DAT_EVD_OPT_VECTOR ? attr->comp_vector :
		      ia->next_vector++ % ia->limits.vectors;
}

/* An EVD that is not @counted is the IA's own, and goes only with it. */
u32 ibd_evd_make(struct ibd_ia *ia, const struct dat_evd_attr *attr,
		 bool counted, struct ibd_evd **made)
{
	int *count = &ia->counts[DAT_HANDLE_TYPE_EVD];
	struct ibd_evd *evd;
	u32 ret;

	if (!ibd_evd_options_are_valid(ia, attr))
		return DAT_BAD_ARG(2);
	evd = kzalloc(sizeof(*evd), GFP_KERNEL);
	if (!evd)
		return DAT_OUT_OF(MEMORY);
	ibd_evd_init(evd, ia, attr);
	ibd_poller_init(evd);

	ret = ibd_evd_set_qlen(evd, attr->min_qlen) ?:
	      ibd_object_add(ia, &evd->obj, DAT_HANDLE_TYPE_EVD);
	if (ret) {
		ibd_poller_stop(evd);
		ibd_pool_destroy(&evd->pool);
		kfree(evd);
		return ret;
	}
	evd->overflow_notice.event = (struct dat_event){
		.event_number = DAT_ASYNC_ERROR_EVD_OVERFLOW,
		.event_data.asynch_error_event_data = {
			ibd_handle(&evd->obj), DAT_EVD_OVERFLOW_ERROR
		},
	};
	atomic_inc(&ia->evds);
	*count -= !counted;
	*made = evd;
	return DAT_SUCCESS;
}

u32 ibd_evd_create(struct dat_object *obj, const struct dat_evd_attr *attr,
		   struct dat_evd **handle)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	struct ibd_evd *evd;
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_usable(ia, &ia->obj) ?: ibd_evd_make(ia, attr, true, &evd);
	if (!ret)
		*handle = ibd_handle(&evd->obj);
	return ret;
}

static void __ibd_evd_silence(struct ibd_evd *evd)
{
	WRITE_ONCE(evd->obj.dead, true);
	evd->upcalls = false;
	wake_up_all(&evd->wait);
}

/* No event is handed out after this, though an upcall may still be running. */
void ibd_evd_silence(struct ibd_evd *evd)
{
	ibd_evd_lock(evd);
	__ibd_evd_silence(evd);
	ibd_evd_unlock(evd);
}

/* Once it is silent and unused. The caller keeps a reference, to finish. */
void ibd_evd_destroy(struct ibd_evd *evd)
{
	struct ibd_notice *notice, *next;

	ibd_crs_refuse_queued(evd);
	ibd_cqs_destroy(evd);

	/* Only notices are left, and some may be part of other IAs. */
	ibd_evd_lock(evd);
	list_for_each_entry_safe(notice, next, &evd->events, node.link)
		ibd_notice_remove(evd, notice);
	ibd_evd_unlock(evd);
	ibd_pool_destroy(&evd->pool);
	ibd_object_remove(&evd->obj);
}

/* Waits for the upcall, so no lock may be held. */
void ibd_evd_finish(struct ibd_evd *evd)
{
	struct ibd_ia *ia = ibd_ia(&evd->obj);

	ibd_poller_stop(evd);
	if (atomic_dec_and_test(&ia->evds))
		wake_up_all(&ia->wait);
}

static u32 ibd_evd_destroy_unused(struct ibd_ia *ia, struct ibd_evd *evd)
{
	u32 ret;

	guard(mutex)(&ia->mutex);
	ibd_wait_for_qps(ia, &evd->users, &evd->qps);

	ibd_evd_lock(evd);
	ret = ibd_check_alive(&evd->obj);
	if (!ret && (evd->users || evd->async_users || evd == ia->hidden))
		ret = DAT_BAD_STATE(EVD_IN_USE);
	if (!ret)
		__ibd_evd_silence(evd);
	ibd_evd_unlock(evd);
	if (!ret)
		ibd_evd_destroy(evd);
	return ret;
}

u32 ibd_evd_free(struct dat_object *obj)
{
	struct ibd_evd *evd = ibd_of(evd, obj);
	u32 ret;

	if (ibd_in_upcall())
		return DAT_FAILURE(INVALID_STATE);
	ret = ibd_evd_destroy_unused(ibd_ia(&evd->obj), evd);
	if (!ret)
		ibd_evd_finish(evd);
	return ret;
}
