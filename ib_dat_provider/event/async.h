/* SPDX-License-Identifier: GPL-2.0-only */
/* Posting async events. */
#ifndef IBD_EVENT_ASYNC_H
#define IBD_EVENT_ASYNC_H

#include "event/evd.h"

/* An async event of one object, which can be raised under any lock. */
struct ibd_async_source {
	struct ibd_deferred deferred;
	struct ibd_object *obj;
	enum dat_event_number number;
	int reason;
	atomic_t count;		/* raised, and not yet posted */
};

void ibd_async_post(struct ibd_ia *ia, enum dat_event_number number, void *handle, int reason);
void ibd_async_post_fatal(struct ibd_ia *ia);
void ibd_async_source_init(struct ibd_async_source *source, struct ibd_object *obj,
			   enum dat_event_number number, int reason);
void ibd_async_source_raise(struct ibd_async_source *source);
void ibd_async_source_flush(struct ibd_async_source *source);

static inline void ibd_async_source_cancel(struct ibd_async_source *source)
{
	ibd_deferred_cancel(ibd_ia(source->obj), &source->deferred);
}

#endif /* IBD_EVENT_ASYNC_H */
