/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that are not completions. */
#ifndef IBD_EVENT_ENTRY_H
#define IBD_EVENT_ENTRY_H

#include "core/pool.h"

struct ibd_evd;

void ibd_event_entry_init(struct ibd_event_entry *entry, enum ibd_node_kind kind);
bool ibd_event_entry_post(struct ibd_evd *evd, struct ibd_event_entry *entry);
void ibd_event_entry_take(struct ibd_evd *evd, struct ibd_event_entry *entry,
			  struct dat_event *event);
void ibd_event_entry_cancel(struct ibd_evd *evd, struct ibd_event_entry *entry);
void ibd_event_entries_cancel_all(struct ibd_evd *evd);
void ibd_evd_drop_async(struct ibd_evd *evd, const void *handle);
bool ibd_evd_post_copy(struct ibd_evd *evd, const struct dat_event *event);
bool ibd_evd_note_overflow(struct ibd_evd *evd);
u32 ibd_evd_post_se(struct dat_object *obj, void *pointer);

#endif /* IBD_EVENT_ENTRY_H */
