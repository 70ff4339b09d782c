// SPDX-License-Identifier: GPL-2.0-only
/*
 * Posting async events to an IA's async EVD. That may belong to another open of the port.
 * If that one has closed, the events are dropped.
 *
 * Watermarks are passed under another EVD's lock, and two of those never nest. So such
 * an event is only counted there, and deferred work posts it.
 */
#include "event/async.h"

static struct dat_event ibd_async_event(enum dat_event_number number, void *handle, int reason)
{
	return (struct dat_event){
		.event_number = number,
		.event_data.asynch_error_event_data = { handle, reason },
	};
}

/* No EVD's lock may be held. If the queue is full, an entry kept for that reports the overflow. */
void ibd_async_post(struct ibd_ia *ia, enum dat_event_number number, void *handle, int reason)
{
	struct dat_event event = ibd_async_event(number, handle, reason);
	struct ibd_evd *evd = ia->async;

	if (!ibd_evd_post_copy(evd, &event) && ibd_evd_note_overflow(evd))
		ibd_event_entry_post(evd, &evd->overflow_event);
}

/* The adapter's end must never be lost to a full queue, so it has an entry of its own. */
void ibd_async_post_fatal(struct ibd_ia *ia)
{
	ia->fatal_event.event = ibd_async_event(DAT_ASYNC_ERROR_IA_CATASTROPHIC,
						ibd_handle(&ia->obj), DAT_IA_CATASTROPHIC_ERROR);
	ibd_event_entry_post(ia->async, &ia->fatal_event);
}

/* Posts now what has been raised so far. */
void ibd_async_source_flush(struct ibd_async_source *source)
{
	struct ibd_ia *ia = ibd_ia(source->obj);

	lockdep_assert_held(&ia->mutex);

	for (int count = atomic_xchg(&source->count, 0); count; count--)
		ibd_async_post(ia, source->number, ibd_handle(source->obj), source->reason);
}

static void ibd_async_source_run(struct ibd_deferred *deferred)
{
	ibd_async_source_flush(container_of(deferred, struct ibd_async_source, deferred));
}

void ibd_async_source_init(struct ibd_async_source *source, struct ibd_object *obj,
			   enum dat_event_number number, int reason)
{
	*source = (struct ibd_async_source){ .obj = obj, .number = number, .reason = reason };
	ibd_deferred_init(&source->deferred, ibd_async_source_run);
}

/* Any context. */
void ibd_async_source_raise(struct ibd_async_source *source)
{
	atomic_inc(&source->count);
	ibd_defer(ibd_ia(source->obj), &source->deferred, 0);
}
