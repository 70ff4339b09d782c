/* SPDX-License-Identifier: GPL-2.0-only */
/* Conns of the UD manager. Each function but the first is a method of struct ibd_cm_ops. */
#ifndef IBD_CM_UD_CONN_H
#define IBD_CM_UD_CONN_H

#include "cm/ud/exchange.h"

struct ibd_exchange *ibd_exchange_alloc(struct ibd_ia *ia, struct ibd_manager *manager);
u32 ibd_ud_cm_aim(struct ibd_conn *conn, const struct dat_connect *connect);
void ibd_ud_cm_connect(struct ibd_conn *conn);
void ibd_ud_cm_accept(struct ibd_conn *conn, const void *data, u8 size);
void ibd_ud_cm_offer(struct ibd_conn *conn, u32 qpn, const void *data, u8 size);
const struct ibd_resolution *ibd_ud_cm_resolution(struct ibd_conn *conn);
void ibd_ud_cm_reject(struct ibd_conn *conn, const void *data, u8 size);
void ibd_ud_cm_reject_busy(struct ibd_conn *conn);
ibd_time_t ibd_ud_cm_comm_est(struct ibd_conn *conn);
void ibd_ud_cm_cancel(struct ibd_conn *conn);
void ibd_ud_cm_disconnect(struct ibd_conn *conn);
void ibd_ud_cm_await_peer(struct ibd_conn *conn, unsigned long timeout);
bool ibd_ud_cm_holds_qp(struct ibd_conn *conn);
void ibd_ud_cm_release(struct ibd_conn *conn);
void ibd_ud_cm_free(struct ibd_conn *conn);

#endif /* IBD_CM_UD_CONN_H */
