/* SPDX-License-Identifier: GPL-2.0-only */
/* An EVD's poller. */
#ifndef IBD_QUEUE_UPCALL_H
#define IBD_QUEUE_UPCALL_H

#include "event/evd.h"

void ibd_poller_init(struct ibd_evd *evd);
void ibd_poller_stand_by(struct ibd_evd *evd);
void ibd_poller_flush(struct ibd_evd *evd);
void ibd_poller_stop(struct ibd_evd *evd);
void ibd_upcaller_add(struct ibd_upcaller *upcaller, const struct work_struct *work);
void ibd_upcaller_remove(struct ibd_upcaller *upcaller);
bool ibd_in_upcall(void);

#endif /* IBD_QUEUE_UPCALL_H */
