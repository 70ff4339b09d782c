// SPDX-License-Identifier: GPL-2.0-only
/*
 * An EVD's queue of events. It is a list of nodes that live in whatever the event
 * is about: a post's slot, an EP, a request. So only software and async events
 * need storage here, and nothing that has been promised to the consumer overflows.
 */
#include "event/evd.h"

void ibd_event_entry_init(struct ibd_event_entry *entry, enum ibd_node_kind kind)
{
	INIT_LIST_HEAD(&entry->node.link);
	entry->node.kind = kind;
}

static bool ibd_event_entry_add(struct ibd_evd *evd, struct ibd_event_entry *entry)
{
	if (entry->node.kind != IBD_NODE_RESERVED) {
		if (evd->backlog >= evd->qlen)
			return false;
		evd->backlog++;
		evd->overflowing = false;
	}
	ibd_evd_add(evd, &entry->node, false);
	return true;
}

static void ibd_event_entry_remove(struct ibd_evd *evd, struct ibd_event_entry *entry)
{
	ibd_evd_unlink(evd, &entry->node);
	INIT_LIST_HEAD(&entry->node.link);
	if (entry->node.kind != IBD_NODE_RESERVED)
		evd->backlog--;
	if (entry->node.kind == IBD_NODE_POOLED)
		list_add(&entry->node.link, &evd->spare);
}

/* Queues @entry, unless it is queued already. Returns false if there is no room. */
bool ibd_event_entry_post(struct ibd_evd *evd, struct ibd_event_entry *entry)
{
	bool posted = true;

	ibd_evd_lock(evd);
	if (!evd->obj.dead && list_empty(&entry->node.link))
		posted = ibd_event_entry_add(evd, entry);
	ibd_evd_unlock(evd);
	return posted;
}

void ibd_event_entry_cancel(struct ibd_evd *evd, struct ibd_event_entry *entry)
{
	ibd_evd_lock(evd);
	if (!list_empty(&entry->node.link))
		ibd_event_entry_remove(evd, entry);
	ibd_evd_unlock(evd);
}

/* No completion is queued any more. Some entries may be part of other IAs, and outlive the EVD. */
void ibd_event_entries_cancel_all(struct ibd_evd *evd)
{
	struct ibd_event_entry *entry, *next;

	ibd_evd_lock(evd);
	list_for_each_entry_safe(entry, next, &evd->events, node.link)
		ibd_event_entry_remove(evd, entry);
	ibd_evd_unlock(evd);
}

/* Drops the async events about an object that has been freed. */
void ibd_evd_drop_async(struct ibd_evd *evd, const void *handle)
{
	struct ibd_node *node, *next;

	ibd_evd_lock(evd);
	list_for_each_entry_safe(node, next, &evd->events, link) {
		struct ibd_event_entry *entry = container_of(node, struct ibd_event_entry, node);

		if (node->kind == IBD_NODE_POOLED &&
		    entry->event.event_number == DAT_ASYNC_WATERMARK_EVENT &&
		    entry->event.event_data.asynch_error_event_data.dat_handle == handle)
			ibd_event_entry_remove(evd, entry);
	}
	ibd_evd_unlock(evd);
}

/* Returns false if there is no room, or no EVD any more. */
bool ibd_evd_post_copy(struct ibd_evd *evd, const struct dat_event *event)
{
	struct ibd_event_entry *entry;
	bool posted = false;

	ibd_evd_lock(evd);
	if (!evd->obj.dead && evd->backlog < evd->qlen) {
		entry = list_first_entry(&evd->spare, struct ibd_event_entry, node.link);
		list_del(&entry->node.link);
		entry->event = *event;
		posted = ibd_event_entry_add(evd, entry);
	}
	ibd_evd_unlock(evd);
	return posted;
}

/* Counts an event that did not fit. Only the first of a run is to be reported. */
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

void ibd_event_entry_take(struct ibd_evd *evd, struct ibd_event_entry *entry,
			  struct dat_event *event)
{
	*event = entry->event;
	event->evd_handle = evd->obj.dat.handle;
	ibd_event_entry_remove(evd, entry);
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
