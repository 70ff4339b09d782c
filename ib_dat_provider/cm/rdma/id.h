/* SPDX-License-Identifier: GPL-2.0-only */
/* What all users of an rdma_cm id share. */
#ifndef IBD_CM_RDMA_ID_H
#define IBD_CM_RDMA_ID_H

#include <rdma/rdma_cm.h>

#include "cm/attr.h"

#define IBD_RESOLVE_MS		5000
/*
 * rdma_cm misses a neighbour's answer that comes at once, as on veth, and then looks again
 * only at its timeout. So the first try to resolve an address gets just this long.
 */
#define IBD_FIRST_RESOLVE_MS	50

/* Lets another thread interrupt a connect that blocks. */
struct ibd_connector {
	spinlock_t lock;
	struct task_struct *task;	/* that is in rdma_connect_locked() */
	ibd_time_t grace_ends;
	bool cancelled;
	u32 quirks;
};

struct rdma_cm_id *ibd_id_create(struct net *net, rdma_cm_event_handler handler, void *context);
struct rdma_cm_id *ibd_id_create_ud(struct net *net, rdma_cm_event_handler handler, void *context);
int ibd_id_init_qp(struct rdma_cm_id *id, struct ib_qp *qp);
int ibd_id_ready_qp(struct rdma_cm_id *id, struct ib_qp *qp, u8 reads_in, u8 reads_out,
		    const struct dat_ep_path *path);
int ibd_connector_run(struct ibd_connector *connector, struct rdma_cm_id *id,
		      struct rdma_conn_param *param);
void ibd_connector_cancel(struct ibd_connector *connector);

static inline void ibd_connector_init(struct ibd_connector *connector, u32 quirks)
{
	spin_lock_init(&connector->lock);
	connector->quirks = quirks;
}

/* rdma_cm gives an id to the first device that has its address, which may not be ours. */
static inline bool ibd_id_is_on(const struct rdma_cm_id *id, const struct ibd_port *port)
{
	return id->device == port->device && id->port_num == port->num;
}

/* The id holds a reference on this. */
static inline struct net *ibd_id_net(const struct rdma_cm_id *id)
{
	return id->route.addr.dev_addr.net;
}

static inline union ibd_addr *ibd_id_local(struct rdma_cm_id *id)
{
	return (union ibd_addr *)&id->route.addr.src_addr;
}

static inline union ibd_addr *ibd_id_remote(struct rdma_cm_id *id)
{
	return (union ibd_addr *)&id->route.addr.dst_addr;
}

#endif /* IBD_CM_RDMA_ID_H */
