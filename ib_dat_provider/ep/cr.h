/* SPDX-License-Identifier: GPL-2.0-only */
/* Connection requests. */
#ifndef IBD_EP_CR_H
#define IBD_EP_CR_H

#include "ep/conn.h"
#include "ep/sp.h"

/* So many requests may wait for ia->mutex. The EVD's queue length applies after that. */
#define IBD_MAX_ARRIVALS	4096

struct ibd_cr {
	struct ibd_object obj;
	struct ibd_conn *conn;		/* NULL during an accept, and once the adapter has gone */
	struct ibd_conn_params params;	/* a copy that outlasts the conn */

	/* Until it has a handle. */
	struct ibd_deferred arrival;
	struct ibd_sp *sp;		/* referenced */

	struct ibd_evd *evd;		/* referenced */
	struct ibd_ep *ep;		/* that is held for it, or NULL */
	struct dat_ep *ep_handle;
	struct ibd_event_entry event;
};

void ibd_cr_arrive(struct ibd_sp *sp, struct ibd_conn *conn);
void ibd_crs_refuse_queued(struct ibd_evd *evd);
void ibd_cr_shut_down(struct ibd_cr *cr);
void ibd_cr_destroy(struct ibd_cr *cr);
u32 ibd_cr_query(struct dat_object *obj, struct dat_cr_param *param);
u32 ibd_cr_get_addresses(struct dat_object *obj, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote);
u32 ibd_cr_accept(struct dat_object *obj, struct dat_ep *handle, int private_size,
		  const void *private_data);
u32 ibd_cr_reject(struct dat_object *obj, int private_size, const void *private_data);
u32 ibd_cr_handoff(struct dat_object *obj, u64 conn_qual);

/* A manager asks this first, so that it can turn a flood away without allocating. */
static inline bool ibd_cr_may_arrive(const struct ibd_sp *sp)
{
	return atomic_read(&sp->ia->arrivals) < IBD_MAX_ARRIVALS;
}

#endif /* IBD_EP_CR_H */
