/* SPDX-License-Identifier: GPL-2.0-only */
/* The states of an EP and of its conn. */
#ifndef IBD_EP_STATE_H
#define IBD_EP_STATE_H

#include "ep/conn.h"

void ibd_ep_set_state(struct ibd_ep *ep, enum dat_ep_state state);
u32 ibd_ep_state_error(const struct ibd_ep *ep);
void ibd_conn_set_state(struct ibd_conn *conn, enum ibd_conn_state state);
void ibd_conn_end(struct ibd_conn *conn, enum ibd_reason reason);
void ibd_conn_keep_private(struct ibd_conn *conn, const void *data, u8 size);
void ibd_conn_announce(struct ibd_conn *conn, struct ibd_event_entry *entry,
		       enum dat_event_number number);

#endif /* IBD_EP_STATE_H */
