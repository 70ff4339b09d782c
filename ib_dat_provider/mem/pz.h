/* SPDX-License-Identifier: GPL-2.0-only */
/* Protection zones. */
#ifndef IBD_MEM_PZ_H
#define IBD_MEM_PZ_H

#include "core/adapter.h"

struct ibd_pz;
struct ibd_registrar;

/* A PD. A QP that awaits its release can keep it after the PZ has been freed. */
struct ibd_pd {
	struct ib_pd *hw;
	struct kref kref;
};

/* Makes MRs valid outside any EP. That may take a connection, so it is part of cm/. */
struct ibd_registrar_ops {
	/* Called without ia->mutex. After a failure, nothing uses @mr, whose state is unknown. */
	u32 (*register_mr)(struct ibd_pz *pz, struct ib_mr *mr, int access, ibd_time_t deadline);
	/* Lets go of pz->registrar, if there is one, and does not wait. */
	void (*release)(struct ibd_pz *pz);
};

struct ibd_pz {
	struct ibd_object obj;
	struct ibd_pd *pd;
	u32 dma_lkey;
	int users;			/* under ia->mutex */

	atomic_t registering;		/* whoever sets this has the registrar */
	struct ibd_registrar *registrar;
	bool try_pair;			/* of QPs, for the next registration alone */
};

void ibd_pd_put(struct ibd_pd *pd);
void ibd_pz_shut_down(struct ibd_pz *pz);
void ibd_pz_destroy(struct ibd_pz *pz);
u32 ibd_pz_create(struct dat_object *obj, struct dat_pz **handle);
u32 ibd_pz_query(struct dat_object *obj, struct dat_pz_param *param);
u32 ibd_pz_free(struct dat_object *obj);

static inline struct ibd_pd *ibd_pd_get(struct ibd_pd *pd)
{
	kref_get(&pd->kref);
	return pd;
}

#endif /* IBD_MEM_PZ_H */
