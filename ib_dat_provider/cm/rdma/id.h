/* SPDX-License-Identifier: GPL-2.0-only */
/* What all users of an rdma_cm id share. */
#ifndef IBD_CM_RDMA_ID_H
#define IBD_CM_RDMA_ID_H

#include <rdma/rdma_cm.h>

#include "core/adapter.h"

/* Lets another thread interrupt a connect that blocks. */
struct ibd_connector {
	spinlock_t lock;
	struct task_struct *task;	/* that is in rdma_connect_locked() */
	ibd_time_t grace_ends;
	bool cancelled;
};

struct rdma_cm_id *ibd_id_create(rdma_cm_event_handler handler, void *context);
int ibd_id_init_qp(struct rdma_cm_id *id, struct ib_qp *qp);
int ibd_id_ready_qp(struct rdma_cm_id *id, struct ib_qp *qp, u8 reads_in, u8 reads_out);
int ibd_connector_run(struct ibd_connector *connector, struct rdma_cm_id *id,
		      struct rdma_conn_param *param);
void ibd_connector_cancel(struct ibd_connector *connector);

static inline void ibd_connector_init(struct ibd_connector *connector)
{
	spin_lock_init(&connector->lock);
}

/* rdma_cm gives an id to the first device that has its address, which may not be ours. */
static inline bool ibd_id_is_on(const struct rdma_cm_id *id, const struct ibd_port *port)
{
	return id->device == port->device && id->port_num == port->num;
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
