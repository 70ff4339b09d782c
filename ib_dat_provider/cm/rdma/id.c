// SPDX-License-Identifier: GPL-2.0-only
/*
 * What all users of an rdma_cm id share: making one, moving a QP of our own through its
 * states with the id's attributes, and a connect that can be interrupted.
 */
#include <linux/delay.h>
#include <linux/sched/signal.h>

#include "cm/rdma/id.h"
#include "core/netns.h"

#define IBD_CONNECT_GRACE	msecs_to_jiffies(250)

/* These return NULL if there is no memory, which is all that can go wrong. */
struct rdma_cm_id *ibd_id_create(struct net *net, rdma_cm_event_handler handler, void *context)
{
	struct rdma_cm_id *id = rdma_create_id(net, handler, context, RDMA_PS_TCP, IB_QPT_RC);

	return IS_ERR(id) ? NULL : id;
}

/* For the datagram service, by which one UD manager finds another. */
struct rdma_cm_id *ibd_id_create_ud(struct net *net, rdma_cm_event_handler handler, void *context)
{
	struct rdma_cm_id *id = rdma_create_id(net, handler, context, RDMA_PS_UDP, IB_QPT_UD);

	return IS_ERR(id) ? NULL : id;
}

static int ibd_id_move_qp(struct rdma_cm_id *id, struct ib_qp *qp, enum ib_qp_state state, u8 reads,
			  const struct dat_ep_path *path)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	err = rdma_init_qp_attr(id, &attr, &mask);
	if (err)
		return err;
	attr.max_dest_rd_atomic = reads;
	attr.max_rd_atomic = reads;
	attr.min_rnr_timer = IBD_RNR_TIMER;
	if (path)
		ibd_apply_path(&attr, path);
	return ib_modify_qp(qp, &attr, mask);
}

/* Lets the QP take receives. On iWARP the driver does the rest when it connects. */
int ibd_id_init_qp(struct rdma_cm_id *id, struct ib_qp *qp)
{
	const int mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
		.port_num = id->port_num,
	};
	int err;

	if (!rdma_protocol_iwarp(id->device, id->port_num))
		return ibd_id_move_qp(id, qp, IB_QPS_INIT, 0, NULL);
	err = ib_modify_qp(qp, &attr, mask);
	attr.qp_state = IB_QPS_RTR;
	return err ?: ib_modify_qp(qp, &attr, mask);
}

/* Lets the QP send, once the peer's is known. Only then does INIT bring the access rights. */
int ibd_id_ready_qp(struct rdma_cm_id *id, struct ib_qp *qp, u8 reads_in, u8 reads_out,
		    const struct dat_ep_path *path)
{
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return 0;
	return ibd_id_move_qp(id, qp, IB_QPS_INIT, 0, NULL) ?:
	       ibd_id_move_qp(id, qp, IB_QPS_RTR, reads_in, path) ?:
	       ibd_id_move_qp(id, qp, IB_QPS_RTS, reads_out, path);
}

/* Connects from a worker that holds the id's handler lock. A signal ends a TCP connect. */
int ibd_connector_run(struct ibd_connector *connector, struct rdma_cm_id *id,
		      struct rdma_conn_param *param)
{
	struct ibd_netns_visit visit;
	int err = -ECANCELED;

	allow_signal(SIGINT);
	spin_lock(&connector->lock);
	connector->task = connector->cancelled ? NULL : current;
	connector->grace_ends = ibd_in(IBD_CONNECT_GRACE);
	spin_unlock(&connector->lock);

	if (connector->task) {
		ibd_netns_enter(&visit, ibd_id_net(id), connector->quirks);
		err = rdma_connect_locked(id, param);
		ibd_netns_leave(&visit);
	}

	spin_lock(&connector->lock);
	connector->task = NULL;
	spin_unlock(&connector->lock);
	/* This also drops a signal that came too late. */
	disallow_signal(SIGINT);
	return err;
}

/*
 * Makes the connect return soon, and keeps any other from starting. A siw listener dies, and
 * is later freed twice, if a client closes before siw has accepted its socket. So only a
 * connect that has slept long enough to be answered is interrupted.
 */
void ibd_connector_cancel(struct ibd_connector *connector)
{
	spin_lock(&connector->lock);
	connector->cancelled = true;
	while (connector->task) {
		if (compat_task_state(connector->task) == TASK_RUNNING) {
			connector->grace_ends = ibd_in(IBD_CONNECT_GRACE);
		} else if (ibd_is_due(connector->grace_ends)) {
			send_sig(SIGINT, connector->task, 1);
			break;
		}
		spin_unlock(&connector->lock);
		usleep_range(2000, 5000);
		spin_lock(&connector->lock);
	}
	spin_unlock(&connector->lock);
}
