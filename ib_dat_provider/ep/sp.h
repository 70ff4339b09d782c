/* SPDX-License-Identifier: GPL-2.0-only */
/* Service points. */
#ifndef IBD_EP_SP_H
#define IBD_EP_SP_H

#include "ep/cm_ops.h"
#include "ep/ep.h"

/* A PSP or an RSP. */
struct ibd_sp {
	struct ibd_object obj;
	struct ibd_ia *ia;
	const struct ibd_cm_ops *cm;
	struct ibd_evd *evd;
	struct dat_evd *evd_handle;
	struct dat_ep *ep_handle;	/* of an RSP */
	u64 conn_qual;
	enum dat_psp_flags flags;
	bool datagram;			/* its requests are for a datagram EP's address */
	bool one_address;		/* rather than all of the port's */
	union ibd_addr address;

	/* Under ia->mutex. */
	struct list_head listeners;	/* the manager's; empty if it listens nowhere */
	struct hlist_node by_port;	/* these two are the UD manager's */
	u32 manager_qpn;
	struct ibd_ep *ep;		/* until an RSP's request takes it */
	bool spent;			/* an RSP has had its request */
};

struct ibd_sp *ibd_sp_find(const struct ibd_conn *conn, u64 conn_qual);
void ibd_sp_destroy(struct ibd_sp *sp);
void ibd_sps_refresh(struct ibd_deferred *deferred);
void ibd_sps_refresh_later(struct ibd_ia *ia);
u32 ibd_psp_create(struct dat_object *obj, struct dat_listen *listen, struct dat_psp **handle);
u32 ibd_psp_create_attr(struct dat_object *obj, const struct dat_psp_attr *attr,
			struct dat_psp **handle);
u32 ibd_psp_query(struct dat_object *obj, struct dat_psp_param *param);
u32 ibd_rsp_create(struct dat_object *obj, struct dat_listen *listen, struct dat_ep *ep,
		   struct dat_rsp **handle);
u32 ibd_rsp_query(struct dat_object *obj, struct dat_rsp_param *param);
u32 ibd_sp_free(struct dat_object *obj);

#endif /* IBD_EP_SP_H */
