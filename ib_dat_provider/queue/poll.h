/* SPDX-License-Identifier: GPL-2.0-only */
/* Polling by anyone but the EVD's poller. */
#ifndef IBD_QUEUE_POLL_H
#define IBD_QUEUE_POLL_H

#include "queue/qp.h"

void ibd_cqs_catch_up(struct ibd_evd *evd);
void ibd_cq_user_poll(struct ibd_cq_user *user);
u32 ibd_queue_catch_up(struct ibd_queue *queue);
u32 ibd_evd_dequeue(struct dat_object *obj, struct dat_event *events,
		    int max_events, int *num_events);
u32 ibd_evd_wait(struct dat_object *obj, u32 timeout, struct dat_event *event);
u32 ibd_evd_wait_interruptible(struct dat_object *obj, u32 timeout, struct dat_event *event);

#endif /* IBD_QUEUE_POLL_H */
