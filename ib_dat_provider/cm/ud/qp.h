/* SPDX-License-Identifier: GPL-2.0-only */
/* The datagram QP that carries a manager's messages. */
#ifndef IBD_CM_UD_QP_H
#define IBD_CM_UD_QP_H

#include "cm/ud/wire.h"
#include "core/av.h"
#include "mem/buffers.h"

struct ibd_cm_wr;

struct ibd_cm_qp {
	/* The owner sets these. Both functions are called in process context, under no lock. */
	struct ibd_port *port;
	void (*received)(struct ibd_cm_qp *qp, const struct ibd_av *from,
			 const struct ucm_message *message);
	void (*sent)(void *cookie);

	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *hw;
	u32 num_receives;
	u32 num_sends;
	struct ibd_cm_wr *wrs;		/* the receives, and then the sends */
	struct ibd_buffers buffers;	/* one for each */
	struct delayed_work restart;
	wait_queue_head_t wait;		/* for completions, while it is not running */

	spinlock_t lock;		/* protects the rest, the work requests, and posting */
	struct list_head idle_sends;
	u32 posted_sends;
	u32 posted_receives;
	bool running;
	bool closing;
};

int ibd_cm_qp_open(struct ibd_cm_qp *qp);
void ibd_cm_qp_close(struct ibd_cm_qp *qp);
void ibd_cm_qp_send(struct ibd_cm_qp *qp, struct ib_ah *ah, u32 qpn,
		    const struct ucm_message *message, void *cookie);

#endif /* IBD_CM_UD_QP_H */
