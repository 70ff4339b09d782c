/* SPDX-License-Identifier: GPL-2.0-only */
/* The end of a conn. */
#ifndef IBD_EP_TEARDOWN_H
#define IBD_EP_TEARDOWN_H

#include "ep/conn.h"

void ibd_conn_tear_down(struct ibd_conn *conn);

#endif /* IBD_EP_TEARDOWN_H */
