/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared receive queues. */
#ifndef IBD_QUEUE_SRQ_H
#define IBD_QUEUE_SRQ_H

#include <linux/hashtable.h>

#include "queue/qp.h"

/* The adapter's queue. A QP that awaits its release can keep it after the SRQ has been freed. */
struct ibd_hw_srq {
	struct ib_srq *srq;
	struct ibd_pd *pd;
	struct ibd_srq *owner;	/* NULL once only such QPs have it */
	struct kref kref;
};

struct ibd_srq {
	struct ibd_object obj;
	struct ibd_pz *pz;
	int max_iov;
	bool failed;
	struct ibd_async_source low_event;
	struct ibd_async_source failure_event;

	/* Under ia->mutex. */
	int users;
	int qps_due;		/* that are being made, and may not be in the table yet */
	int hw_depth;
	struct ibd_pool pool;

	/* This keeps a new QP out of the table while a dead one may have its address. */
	struct mutex mutex;

	spinlock_t lock;	/* protects the rest */
	struct ibd_hw_srq *hw;
	struct list_head spare;
	struct list_head posted;
	int depth;
	int available;		/* posted, and not yet taken by a QP */
	int outstanding;	/* posted, with an event that has not been handed out */
	int low_watermark;
	bool low_armed;
	DECLARE_HASHTABLE(qps, 8);
};

void ibd_hw_srq_put(struct ibd_hw_srq *hw);
void ibd_srq_attach(struct ibd_srq *srq, struct ibd_qp *qp);
void ibd_srq_detach(struct ibd_srq *srq, struct ibd_qp *qp);
struct ibd_qp *ibd_srq_consume(struct ibd_slot *buffer, const struct ib_wc *wc);
void ibd_buffer_unpin(struct ibd_slot *buffer);
void ibd_srq_recycle(struct ibd_slot *buffer);
void ibd_srq_take_back(struct ibd_slot *buffer);
void ibd_srq_shut_down(struct ibd_srq *srq);
void ibd_srq_destroy(struct ibd_srq *srq);
u32 ibd_srq_create(struct dat_object *obj, struct dat_pz *pz,
		   const struct dat_srq_attr *attr, struct dat_srq **handle);
u32 ibd_srq_post_recv(struct dat_object *obj, int count,
		      const struct dat_lmr_triplet *iov, union dat_context cookie);
u32 ibd_srq_query(struct dat_object *obj, struct dat_srq_param *param);
u32 ibd_srq_resize(struct dat_object *obj, int max_recv_dtos);
u32 ibd_srq_set_lw(struct dat_object *obj, int low_watermark);
u32 ibd_srq_free(struct dat_object *obj);

#endif /* IBD_QUEUE_SRQ_H */
