// SPDX-License-Identifier: GPL-2.0-only
/*
 * Async events. An IA keeps a reference on its async EVD, which may belong to
 * another open of the port. If that one closes first, later events are dropped.
 */
#include "evd.h"

/* Under port->mutex, which keeps each open's async EVD in place. */
static struct ibd_evd *ibd_async_of_another(struct ibd_port *port)
{
	struct ibd_ia *other;

	list_for_each_entry(other, &port->ias, obj.link) {
		if (!READ_ONCE(other->async->obj.dead)) {
			ibd_get(&other->async->obj);
			return other->async;
		}
	}
	return NULL;
}

static struct ibd_evd *ibd_async_by_handle(struct ibd_port *port, struct dat_evd *handle)
{
	struct ibd_evd *evd = NULL;
	struct dat_object *obj;

	rcu_read_lock();
	obj = dat_object_find(handle, DAT_HANDLE_TYPE_EVD);
	if (obj && obj->parent->provider == &port->provider &&
	    ibd_of(evd, obj)->flags & DAT_EVD_ASYNC_FLAG &&
	    dat_object_tryget(obj))
		evd = ibd_of(evd, obj);
	rcu_read_unlock();
	return evd;
}

static u32 ibd_async_make(struct ibd_ia *ia, int min_qlen, struct ibd_evd **evd)
{
	const struct dat_evd_attr attr = {
		.min_qlen = min_qlen,
		.flags = DAT_EVD_ASYNC_FLAG,
	};
	u32 ret = min_qlen > 0 ? ibd_evd_make(ia, &attr, false, evd) : DAT_BAD_ARG(2);

	if (!ret)
		ibd_get(&(*evd)->obj);
	return ret;
}

/* Under port->mutex and ia->mutex. */
u32 ibd_async_attach(struct ibd_ia *ia, const struct dat_open *open)
{
	struct dat_evd *wanted = *open->async_evd;
	struct ibd_evd *evd = NULL;
	u32 ret = DAT_SUCCESS;
	bool dead;

	if (!wanted)
		ret = ibd_async_make(ia, open->async_min_qlen, &evd);
	else if (wanted == DAT_EVD_ASYNC_EXISTS)
		evd = ibd_async_of_another(ia->port);
	else
		evd = ibd_async_by_handle(ia->port, wanted);
	if (!evd)
		return ret ?: DAT_BAD_HANDLE(EVD_ASYNC);

	ibd_evd_lock(evd);
	dead = evd->obj.dead;
	evd->async_users++;
	ibd_evd_unlock(evd);
	ia->async = evd;
	if (dead)
		return DAT_BAD_HANDLE(EVD_ASYNC);

	ia->async_handle = wanted == DAT_EVD_ASYNC_EXISTS ? DAT_EVD_OUT_OF_SCOPE :
							    ibd_handle(&evd->obj);
	*open->async_evd = ia->async_handle;
	return DAT_SUCCESS;
}

void ibd_async_detach(struct ibd_ia *ia)
{
	struct ibd_evd *evd = ia->async;

	if (!evd)
		return;
	ibd_notice_cancel(evd, &ia->last_words);
	ibd_evd_lock(evd);
	evd->async_users--;
	ibd_evd_unlock(evd);
	ibd_put(&evd->obj);
}

static struct dat_event ibd_async_event(enum dat_event_number number, void *handle,
					int reason)
{
	return (struct dat_event){
		.event_number = number,
		.event_data.asynch_error_event_data = { handle, reason },
	};
}

/* With no EVD's lock held. An overflow is reported in a place of its own. */
void ibd_async_post(struct ibd_ia *ia, enum dat_event_number number,
		    void *handle, int reason)
{
	struct dat_event event = ibd_async_event(number, handle, reason);
	struct ibd_evd *evd = ia->async;

	if (!ibd_evd_post_copy(evd, &event) && ibd_evd_note_overflow(evd))
		ibd_notice_post(evd, &evd->overflow_notice);
}

/* The one event that must never be lost to a full queue. */
void ibd_async_post_last(struct ibd_ia *ia)
{
	ibd_alarms_post(ia);
	ia->last_words.event = ibd_async_event(DAT_ASYNC_ERROR_IA_CATASTROPHIC,
					       ibd_handle(&ia->obj),
					       DAT_IA_CATASTROPHIC_ERROR);
	ibd_notice_post(ia->async, &ia->last_words);
}

void ibd_alarm_init(struct ibd_alarm *alarm, struct ibd_object *obj,
		    enum dat_event_number number, int reason)
{
	*alarm = (struct ibd_alarm){ .obj = obj, .number = number, .reason = reason };
	INIT_LIST_HEAD(&alarm->link);
}

/* Any context. */
void ibd_alarm_raise(struct ibd_alarm *alarm)
{
	struct ibd_ia *ia = ibd_ia(alarm->obj);
	unsigned long flags;

	spin_lock_irqsave(&ia->lock, flags);
	if (!alarm->count++)
		list_add_tail(&alarm->link, &ia->alarms);
	spin_unlock_irqrestore(&ia->lock, flags);
	ibd_ia_kick(ia);
}

/* Under ia->mutex, once nothing can raise it again. */
void ibd_alarm_cancel(struct ibd_alarm *alarm)
{
	struct ibd_ia *ia = ibd_ia(alarm->obj);

	spin_lock_irq(&ia->lock);
	list_del_init(&alarm->link);
	alarm->count = 0;
	spin_unlock_irq(&ia->lock);
}

void ibd_alarms_post(struct ibd_ia *ia)
{
	struct ibd_alarm *alarm;

	lockdep_assert_held(&ia->mutex);

	for (;;) {
		spin_lock_irq(&ia->lock);
		alarm = list_first_entry_or_null(&ia->alarms, struct ibd_alarm, link);
		if (alarm && !--alarm->count)
			list_del_init(&alarm->link);
		spin_unlock_irq(&ia->lock);
		if (!alarm)
			return;
		ibd_async_post(ia, alarm->number, ibd_handle(alarm->obj), alarm->reason);
		cond_resched();
	}
}
