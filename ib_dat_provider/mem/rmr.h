/* SPDX-License-Identifier: GPL-2.0-only */
/* Remote memory regions. */
#ifndef IBD_MEM_RMR_H
#define IBD_MEM_RMR_H

#include "mem/lmr.h"

/* One of an RMR's two MRs, and the memory that is open through it. */
struct ibd_rmr_mr {
	struct ibd_rmr *rmr;
	struct ib_mr *hw;	/* NULL from a failure until it has been replaced */
	int access;
	bool open;
	struct ibd_lmr *lmr;	/* pinned; or else the memory is this list */
	struct scatterlist *sgl;
	int nents;
};

struct ibd_rmr {
	struct ibd_object obj;
	struct ibd_pz *pz;
	int max_pages;
	struct ibd_deferred replace_mrs;

	spinlock_t lock;		/* protects the rest */
	struct ibd_rmr_mr mrs[2];
	struct ibd_rmr_mr *latest;	/* what the last bind opened, or NULL */
	const void *binder;		/* the queue of the unfinished bind, or NULL */
	int revokes;			/* that are under way, and keep binds out */
	struct dat_rmr_param param;
	struct scatterlist *scratch;
};

/* What one bind asks of the send queue: to invalidate one MR, register the other, or both. */
struct ibd_bind {
	struct dat_rmr *handle;
	struct ibd_rmr *rmr;		/* NULL if it changes nothing */
	struct ibd_rmr_mr *opening;	/* to register, or NULL */
	u32 closing_key;
	bool closes;
};

u32 ibd_rmr_begin_bind(struct ibd_rmr *rmr, struct dat_bind *request, struct ibd_bind *bind,
		       const void *binder);
void ibd_rmr_end_bind(struct ibd_rmr *rmr, bool succeeded);
bool ibd_rmr_invalidated(struct ibd_pz *pz, u32 key);
void ibd_rmr_close_all(struct ibd_rmr *rmr);
void ibd_rmr_shut_down(struct ibd_rmr *rmr);
void ibd_rmr_destroy(struct ibd_rmr *rmr);
u32 ibd_rmr_create(struct dat_object *obj, int max_pages, struct dat_rmr **handle);
u32 ibd_rmr_query(struct dat_object *obj, struct dat_rmr_param *param);

#endif /* IBD_MEM_RMR_H */
