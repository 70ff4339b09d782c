/* SPDX-License-Identifier: GPL-2.0-only */
/* A QP that is ready to send without a connection. */
#ifndef IBD_MEM_SELF_QP_H
#define IBD_MEM_SELF_QP_H

#include "core/adapter.h"

int ibd_qp_aim_at_itself(struct ibd_port *port, struct ib_qp *qp);

#endif /* IBD_MEM_SELF_QP_H */
