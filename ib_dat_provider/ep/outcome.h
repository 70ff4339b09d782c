/* SPDX-License-Identifier: GPL-2.0-only */
/* What a consumer is told of a conn's end. */
#ifndef IBD_EP_OUTCOME_H
#define IBD_EP_OUTCOME_H

#include "ep/conn.h"

enum dat_event_number ibd_conn_record_outcome(struct ibd_conn *conn);
u32 ibd_ep_query_end(struct dat_object *obj, struct dat_ep_end *end);

#endif /* IBD_EP_OUTCOME_H */
