// SPDX-License-Identifier: GPL-2.0-only
/* The connection manager that uses rdma_cm, as ep/ sees it. */
#include "cm/rdma/conn.h"
#include "cm/rdma/listen.h"
#include "cm/rdma/ops.h"

static struct ibd_conn *ibd_rdma_create_conn(struct ibd_ia *ia)
{
	return ibd_rdma_create(ia, &ibd_rdma_cm_ops);
}

const struct ibd_cm_ops ibd_rdma_cm_ops = {
	.max_private_data	= IBD_MAX_PRIVATE_DATA,
	.create			= ibd_rdma_create_conn,
	.aim			= ibd_conn_aim_by_ip,
	.connect		= ibd_rdma_connect,
	.accept			= ibd_rdma_accept,
	.reject			= ibd_rdma_reject,
	.reject_busy		= ibd_rdma_reject_busy,
	.listen			= ibd_rdma_listen,
	.unlisten		= ibd_rdma_unlisten,
	.comm_est		= ibd_rdma_comm_est,
	.cancel			= ibd_rdma_cancel,
	.disconnect		= ibd_rdma_disconnect,
	.await_peer		= ibd_rdma_await_peer,
	.holds_qp		= ibd_rdma_holds_qp,
	.release		= ibd_rdma_release,
	.free			= ibd_rdma_free,
};
