// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the users of an EVD do to it: find it, count their roles in it, and start its
 * poller. The poller itself is in queue/upcall.c, since it handles completions.
 */
#include "event/cq.h"

/* Finds an EVD of the consumer's that takes the stream @flag. */
struct ibd_evd *ibd_evd_find(struct ibd_ia *ia, struct dat_evd *handle, enum dat_evd_flags flag)
{
	struct ibd_evd *evd = ibd_object_find(ia, handle, DAT_HANDLE_TYPE_EVD);

	return evd && evd != ia->hidden && evd->flags & flag ? evd : NULL;
}

/* Under evd->lock, or before the EVD has a handle. */
void ibd_evd_set_solicited(struct ibd_evd *evd, bool solicited)
{
	evd->solicited = solicited;
	evd->notify_flags = solicited ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP;
	if (!solicited || !ibd_has_quirk(ibd_ia(&evd->obj), SOLICITED_ONLY_ALONE))
		evd->notify_flags |= IB_CQ_REPORT_MISSED_EVENTS;
}

/*
 * Counts a role that an EP or a service point begins or ends. While receives that wait
 * for a solicited message use the EVD, its CQs are armed for those alone.
 */
void ibd_evd_use(struct ibd_evd *evd, bool solicited, int change)
{
	struct ibd_ia *ia = ibd_ia(&evd->obj);
	struct ibd_cq *cq;

	lockdep_assert_held(&ia->mutex);

	if (evd == ia->hidden)
		return;
	evd->users += change;
	evd->solicited_users += solicited ? change : 0;
	if (ibd_has_quirk(ia, NO_SOLICITED) || evd->solicited == !!evd->solicited_users)
		return;

	ibd_evd_lock(evd);
	ibd_evd_set_solicited(evd, evd->solicited_users);
	list_for_each_entry(cq, &evd->cqs, link)
		WRITE_ONCE(cq->armed, false);
	ibd_poller_take_over(evd);
	ibd_evd_unlock(evd);
}

void ibd_poller_queue_work(struct ibd_evd *evd)
{
	ibd_get(&evd->obj);
	if (!queue_work_on(evd->cpu, ibd_upcall_wq, &evd->work))
		ibd_put(&evd->obj);
}

static bool ibd_poller_is_needed(struct ibd_evd *evd)
{
	struct ibd_cq *cq;

	list_for_each_entry(cq, &evd->cqs, link)
		if (!READ_ONCE(cq->armed))
			return true;
	return false;
}

/* Goes back from the consumer's polling to interrupts, without waiting for the watchdog. */
void ibd_poller_take_over(struct ibd_evd *evd)
{
	lockdep_assert_held(&evd->lock);

	evd->polled = false;
	if (!evd->obj.dead && !evd->running && ibd_poller_is_needed(evd))
		ibd_poller_schedule(evd);
}
