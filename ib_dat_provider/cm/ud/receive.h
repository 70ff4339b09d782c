/* SPDX-License-Identifier: GPL-2.0-only */
/* What a manager does with a message that has arrived. */
#ifndef IBD_CM_UD_RECEIVE_H
#define IBD_CM_UD_RECEIVE_H

#include "cm/ud/qp.h"

void ibd_manager_receive(struct ibd_cm_qp *qp, const struct ibd_av *from,
			 const struct ucm_message *message);

#endif /* IBD_CM_UD_RECEIVE_H */
