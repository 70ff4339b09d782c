/* SPDX-License-Identifier: GPL-2.0-only */
/* The keepalive of a connection. */
#ifndef IBD_EP_KEEPALIVE_H
#define IBD_EP_KEEPALIVE_H

#include "ep/conn.h"

void ibd_keepalive_restart(struct ibd_conn *conn);
void ibd_keepalive_tick(struct ibd_conn *conn);
bool ibd_keepalive_is_unanswered(struct ibd_conn *conn);
u32 ibd_ep_set_keepalive(struct dat_object *obj, u32 interval, u32 timeout);

/* Is TCP's acknowledgement the answer to a keepalive, rather than its completion? */
static inline bool ibd_keepalive_by_tcp(const struct ibd_conn *conn)
{
	return ibd_has_quirk(&conn->qp, EMPTY_READ_UNSAFE) && conn->qp.peek.sock;
}

#endif /* IBD_EP_KEEPALIVE_H */
