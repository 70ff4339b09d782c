/* SPDX-License-Identifier: GPL-2.0-only */
/* Creating, changing and freeing EVDs. */
#ifndef IBD_EVD_H
#define IBD_EVD_H

#include "event/evd.h"

u32 ibd_evd_make(struct ibd_ia *ia, const struct dat_evd_attr *attr, bool counted,
		 struct ibd_evd **made);
void ibd_evd_silence(struct ibd_evd *evd);
void ibd_evd_finish(struct ibd_evd *evd);
void ibd_evd_destroy(struct ibd_evd *evd);
u32 ibd_evd_create(struct dat_object *obj, const struct dat_evd_attr *attr,
		   struct dat_evd **handle);
u32 ibd_evd_modify_upcall(struct dat_object *obj, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall);
u32 ibd_evd_teardown(struct dat_object *obj, const struct dat_upcall_object *upcall);
u32 ibd_evd_query(struct dat_object *obj, struct dat_evd_param *param);
u32 ibd_evd_resize(struct dat_object *obj, int min_qlen);
u32 ibd_evd_free(struct dat_object *obj);

#endif /* IBD_EVD_H */
