// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kernel memory can be registered only by a work request, on a connected QP of
 * the same PD. So a PZ that needs an MR gets a pair of QPs of its own, connected
 * through the port's own address. They never carry data, and the registrations
 * outlive them. After any error the pair is dropped, and made again on demand.
 */
#include <linux/random.h>

#include "conn.h"

#define IBD_REGISTRAR_TIMEOUT_MS	10000
#define IBD_REGISTRAR_DEPTH		2

enum { IBD_ACTIVE, IBD_PASSIVE };

struct ibd_registrar {
	struct ibd_pz *pz;
	struct ib_cq *cq;
	struct ib_cqe cqe;
	struct rdma_cm_id *ids[2];
	struct ib_qp *qps[2];
	u64 cookie;		/* tells our own request from a stranger's */
	unsigned int expected;	/* steps */
	atomic_t steps;
	bool broken;
};

static void ibd_registrar_step(struct ibd_registrar *reg, bool succeeded)
{
	struct ibd_ia *ia = ibd_ia(&reg->pz->obj);

	if (succeeded)
		atomic_inc(&reg->steps);
	else
		WRITE_ONCE(reg->broken, true);
	wake_up_all(&ia->wait);
}

static bool ibd_registrar_is_idle(struct ibd_registrar *reg)
{
	return atomic_read(&reg->steps) == reg->expected;
}

static int ibd_registrar_wait(struct ibd_registrar *reg, unsigned int steps)
{
	struct ibd_ia *ia = ibd_ia(&reg->pz->obj);

	reg->expected += steps;
	wait_event_timeout(ia->wait, ibd_registrar_is_idle(reg) ||
			   READ_ONCE(reg->broken) || READ_ONCE(ia->gone),
			   msecs_to_jiffies(IBD_REGISTRAR_TIMEOUT_MS));
	return ibd_registrar_is_idle(reg) ? 0 : -EIO;
}

static void ibd_registrar_done(struct ib_cq *cq, struct ib_wc *wc)
{
	ibd_registrar_step(container_of(wc->wr_cqe, struct ibd_registrar, cqe),
			   wc->status == IB_WC_SUCCESS);
}

static int ibd_registrar_add_qp(struct ibd_registrar *reg, int side,
				struct rdma_conn_param *param)
{
	struct ib_qp_init_attr attr = {
		.send_cq = reg->cq,
		.recv_cq = reg->cq,
		.cap = { IBD_REGISTRAR_DEPTH, 1, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = reg->ids[side]->port_num,
	};
	struct ib_qp *qp = ib_create_qp(reg->pz->pd, &attr);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	reg->qps[side] = qp;
	param->qp_num = qp->qp_num;
	param->responder_resources = 1;
	param->initiator_depth = 1;
	return ibd_qp_init(qp, reg->ids[side]);
}

static int ibd_registrar_request(struct ibd_registrar *reg, struct rdma_cm_id *id,
				 const struct rdma_conn_param *request)
{
	struct rdma_conn_param param = {};

	if (reg->ids[IBD_PASSIVE] || request->private_data_len < sizeof(reg->cookie) ||
	    memcmp(request->private_data, &reg->cookie, sizeof(reg->cookie)))
		return -ECONNREFUSED;

	reg->ids[IBD_PASSIVE] = id;
	if (ibd_registrar_add_qp(reg, IBD_PASSIVE, &param) ||
	    ibd_qp_ready(reg->qps[IBD_PASSIVE], id, 1, 1) || rdma_accept(id, &param))
		ibd_registrar_step(reg, false);
	return 0;
}

static int ibd_registrar_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_registrar *reg = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return ibd_registrar_request(reg, id, &event->param.conn);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		ibd_registrar_step(reg, !ibd_qp_ready(reg->qps[IBD_ACTIVE], id, 1, 1) &&
					!rdma_accept(id, NULL));
		break;
	default:
		ibd_registrar_step(reg, event->event == RDMA_CM_EVENT_ADDR_RESOLVED ||
					event->event == RDMA_CM_EVENT_ROUTE_RESOLVED ||
					event->event == RDMA_CM_EVENT_ESTABLISHED);
	}
	return 0;
}

static struct rdma_cm_id *ibd_registrar_create_id(struct ibd_registrar *reg)
{
	return rdma_create_id(&init_net, ibd_registrar_event, reg, RDMA_PS_TCP, IB_QPT_RC);
}

static int ibd_registrar_dial(struct ibd_registrar *reg, union ibd_addr *source,
			      struct sockaddr *listener)
{
	struct rdma_conn_param param = {
		.private_data = &reg->cookie,
		.private_data_len = sizeof(reg->cookie),
	};
	struct rdma_cm_id *id = ibd_registrar_create_id(reg);

	if (IS_ERR(id))
		return PTR_ERR(id);
	reg->ids[IBD_ACTIVE] = id;

	return rdma_resolve_addr(id, &source->sa, listener, IBD_REGISTRAR_TIMEOUT_MS) ?:
	       ibd_registrar_wait(reg, 1) ?:
	       (ibd_id_is_on(id, ibd_ia(&reg->pz->obj)->port) ? 0 : -ENODEV) ?:
	       rdma_resolve_route(id, IBD_REGISTRAR_TIMEOUT_MS) ?:
	       ibd_registrar_wait(reg, 1) ?:
	       ibd_registrar_add_qp(reg, IBD_ACTIVE, &param) ?:
	       rdma_connect(id, &param) ?:
	       ibd_registrar_wait(reg, ARRAY_SIZE(reg->ids));
}

static u32 ibd_registrar_connect(void *arg)
{
	struct ibd_registrar *reg = arg;
	struct rdma_cm_id *listener;
	union ibd_addr address;
	u32 ret;
	int err;

	ret = ibd_port_first_address(ibd_ia(&reg->pz->obj)->port, &address);
	if (ret)
		return ret;
	listener = ibd_registrar_create_id(reg);
	if (IS_ERR(listener))
		return DAT_OUT_OF(MEMORY);

	err = rdma_bind_addr(listener, &address.sa) ?: rdma_listen(listener, 1) ?:
	      ibd_registrar_dial(reg, &address,
				 (struct sockaddr *)&listener->route.addr.src_addr);
	rdma_destroy_id(listener);
	if (err)
		ibd_dbg("cannot connect the QPs that register memory: error %d", err);
	return err ? DAT_OUT_OF(DEVICE) : DAT_SUCCESS;
}

static u32 ibd_registrar_create(struct ibd_pz *pz)
{
	struct ibd_registrar *reg = kzalloc(sizeof(*reg), GFP_KERNEL);

	if (!reg)
		return DAT_OUT_OF(MEMORY);
	reg->cq = ib_alloc_cq(pz->pd->device, NULL, 2 * IBD_REGISTRAR_DEPTH, 0,
			      IB_POLL_SOFTIRQ);
	if (IS_ERR(reg->cq)) {
		kfree(reg);
		return DAT_OUT_OF(TEVD);
	}
	reg->pz = pz;
	reg->cqe.done = ibd_registrar_done;
	reg->cookie = get_random_u64();
	pz->registrar = reg;
	return ibd_call_in_worker(ibd_registrar_connect, reg);
}

/* The ids go first, since their handlers use the QPs. */
void ibd_registrar_destroy(struct ibd_pz *pz)
{
	struct ibd_registrar *reg = pz->registrar;
	int side;

	if (!reg)
		return;
	for (side = IBD_PASSIVE; side >= IBD_ACTIVE; side--)
		if (reg->ids[side])
			rdma_destroy_id(reg->ids[side]);
	for (side = IBD_PASSIVE; side >= IBD_ACTIVE; side--)
		if (reg->qps[side])
			ib_destroy_qp(reg->qps[side]);
	ib_free_cq(reg->cq);
	kfree(reg);
	pz->registrar = NULL;
}

static u32 ibd_registrar_post(struct ibd_registrar *reg, struct ib_mr *mr, int access)
{
	struct ib_reg_wr wr = {
		.wr.wr_cqe = &reg->cqe,
		.wr.opcode = IB_WR_REG_MR,
		.wr.send_flags = IB_SEND_SIGNALED,
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};

	if (ib_post_send(reg->qps[IBD_ACTIVE], &wr.wr, NULL) || ibd_registrar_wait(reg, 1))
		return DAT_OUT_OF(DEVICE);
	return DAT_SUCCESS;
}

/* Under ia->mutex. After a failure the MR's state is unknown, and nothing uses it. */
u32 ibd_register(struct ibd_pz *pz, struct ib_mr *mr, int access)
{
	u32 ret;

	if (READ_ONCE(ibd_ia(&pz->obj)->gone))
		return DAT_ERR_ADAPTER_GONE;
	if (pz->registrar && READ_ONCE(pz->registrar->broken))
		ibd_registrar_destroy(pz);

	ret = pz->registrar ? DAT_SUCCESS : ibd_registrar_create(pz);
	ret = ret ?: ibd_registrar_post(pz->registrar, mr, access);
	if (ret)
		ibd_registrar_destroy(pz);
	return ret;
}
