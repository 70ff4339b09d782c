/* SPDX-License-Identifier: GPL-2.0-only */
/* Conns over rdma_cm. Each function but the first five is a method of struct ibd_cm_ops. */
#ifndef IBD_CM_RDMA_CONN_H
#define IBD_CM_RDMA_CONN_H

#include "cm/rdma/id.h"
#include "ep/conn.h"

int ibd_rdma_conns_init(void);
void ibd_rdma_conns_exit(void);
struct ibd_conn *ibd_rdma_conn_of_request(struct ibd_ia *ia, const struct ibd_cm_ops *cm,
					  struct rdma_cm_id *id,
					  const struct rdma_conn_param *request);
void ibd_rdma_reject_id_busy(struct rdma_cm_id *id);
struct ibd_conn *ibd_rdma_create(struct ibd_ia *ia, const struct ibd_cm_ops *cm);
void ibd_rdma_connect(struct ibd_conn *conn);
void ibd_rdma_accept(struct ibd_conn *conn, const void *data, u8 size);
void ibd_rdma_reject(struct ibd_conn *conn, const void *data, u8 size);
void ibd_rdma_reject_busy(struct ibd_conn *conn);
ibd_time_t ibd_rdma_comm_est(struct ibd_conn *conn);
void ibd_rdma_cancel(struct ibd_conn *conn);
void ibd_rdma_disconnect(struct ibd_conn *conn);
void ibd_rdma_await_peer(struct ibd_conn *conn, unsigned long timeout);
bool ibd_rdma_holds_qp(struct ibd_conn *conn);
void ibd_rdma_release(struct ibd_conn *conn);
void ibd_rdma_free(struct ibd_conn *conn);

#endif /* IBD_CM_RDMA_CONN_H */
