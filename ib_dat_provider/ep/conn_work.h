/* SPDX-License-Identifier: GPL-2.0-only */
/* A conn's work items. */
#ifndef IBD_EP_CONN_WORK_H
#define IBD_EP_CONN_WORK_H

#include "ep/conn.h"

void ibd_conn_init(struct ibd_conn *conn, struct ibd_ia *ia, const struct ibd_cm_ops *cm);

#endif /* IBD_EP_CONN_WORK_H */
