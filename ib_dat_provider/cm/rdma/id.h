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
/*
 * ib_sa reads a path query after its free, if that is cancelled just as the answer comes. So
 * an id is kept this long for an answer that nobody wants any more.
 */
#define IBD_PATH_ANSWER_MS	250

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

/*
 * Precedes rdma_resolve_addr() where the handler's lock is not held. That would bind the id
 * itself, and warn if the adapter were removed just then.
 */
static inline int ibd_id_bind_source(struct rdma_cm_id *id, union ibd_addr *source)
{
	return rdma_bind_addr(id, &source->sa);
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
