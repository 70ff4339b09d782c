// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kernel memory can be registered only by a work request, on a QP of the same PD that is ready
 * to send. So a PZ that needs an MR gets a registrar. On InfiniBand and RoCE that is one QP,
 * aimed at itself. On iWARP, and on an adapter that will not have that, it is a pair of QPs,
 * connected through whichever of the port's addresses works. They never carry data, and the
 * registrations outlive them. After any error the registrar is dropped, and made again on demand.
 *
 * Connecting and destroying the pair can block for as long as the network likes. So workers
 * do both, and a caller waits for the first only until its deadline, and never for the
 * second. That is why a registrar points to neither its PZ nor its IA.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "cm/rdma/id.h"
#include "cm/rdma/registrar.h"
#include "core/netns.h"
#include "mem/self_qp.h"

#define IBD_REGISTRAR_RESOLVE_MS	10000
#define IBD_REGISTRAR_DEPTH		2

enum { IBD_ACTIVE, IBD_PASSIVE, IBD_SIDES };

struct ibd_registrar {
	struct ibd_port *port;
	struct net *net;	/* referenced, in a pair */
	union ibd_addr address;
	struct ibd_pd *pd;
	struct ib_cq *cq;
	struct ib_cqe cqe;
	struct rdma_cm_id *ids[IBD_SIDES];
	struct ib_qp *qps[IBD_SIDES];
	u64 cookie;		/* tells our own request from a stranger's */
	struct ibd_connector connector;
	struct work_struct connect;
	struct work_struct release;

	/* A change of any of these wakes port->wait. */
	atomic_t steps_due;	/* events and completions that are being waited for */
	bool broken;
	bool tried;		/* the connect has ended, with this result */
	u32 result;
};

static void ibd_registrar_step(struct ibd_registrar *reg, bool succeeded)
{
	if (succeeded)
		atomic_dec(&reg->steps_due);
	else
		WRITE_ONCE(reg->broken, true);
	wake_up_all(&reg->port->wait);
}

/* A step may have come before it was asked for, so the count can be negative for a moment. */
static bool ibd_registrar_is_idle(struct ibd_registrar *reg)
{
	return atomic_read(&reg->steps_due) <= 0;
}

/* Only the worker waits like this. A caller that gives up marks the registrar as broken. */
static int ibd_registrar_await_steps(struct ibd_registrar *reg, int steps)
{
	atomic_add(steps, &reg->steps_due);
	wait_event_idle(reg->port->wait, ibd_registrar_is_idle(reg) || READ_ONCE(reg->broken));
	return READ_ONCE(reg->broken) ? -EIO : 0;
}

static struct rdma_conn_param ibd_registrar_param(struct ibd_registrar *reg, int side)
{
	return (struct rdma_conn_param){
		.qp_num = reg->qps[side]->qp_num,
		.responder_resources = 1,
		.initiator_depth = 1,
	};
}

static int ibd_registrar_request(struct ibd_registrar *reg, struct rdma_cm_id *id,
				 const struct rdma_conn_param *request)
{
	struct rdma_conn_param param = ibd_registrar_param(reg, IBD_PASSIVE);
	struct ib_qp *qp = reg->qps[IBD_PASSIVE];

	if (reg->ids[IBD_PASSIVE] || !ibd_id_is_on(id, reg->port) ||
	    request->private_data_len < sizeof(reg->cookie) ||
	    memcmp(request->private_data, &reg->cookie, sizeof(reg->cookie)))
		return -ECONNREFUSED;

	reg->ids[IBD_PASSIVE] = id;
	if (ibd_id_init_qp(id, qp) || ibd_id_ready_qp(id, qp, 1, 1, NULL) ||
	    rdma_accept(id, &param))
		ibd_registrar_step(reg, false);
	return 0;
}

static int ibd_registrar_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_registrar *reg = id->context;
	unsigned int noio = memalloc_noio_save();
	int err = 0;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		err = ibd_registrar_request(reg, id, &event->param.conn);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		ibd_registrar_step(reg, !ibd_id_ready_qp(id, reg->qps[IBD_ACTIVE], 1, 1, NULL) &&
					!rdma_accept(id, NULL));
		break;
	default:
		ibd_registrar_step(reg, event->event == RDMA_CM_EVENT_ADDR_RESOLVED ||
					event->event == RDMA_CM_EVENT_ROUTE_RESOLVED ||
					event->event == RDMA_CM_EVENT_ESTABLISHED);
	}
	memalloc_noio_restore(noio);
	return err;
}

static int ibd_registrar_send_request(struct ibd_registrar *reg, struct rdma_cm_id *id)
{
	struct rdma_conn_param param = ibd_registrar_param(reg, IBD_ACTIVE);
	int err;

	param.private_data = &reg->cookie;
	param.private_data_len = sizeof(reg->cookie);
	rdma_lock_handler(id);
	err = ibd_connector_run(&reg->connector, id, &param);
	rdma_unlock_handler(id);
	return err;
}

static int ibd_registrar_connect_to(struct ibd_registrar *reg, union ibd_addr *source,
				    union ibd_addr *listener)
{
	struct rdma_cm_id *id = ibd_id_create(reg->net, ibd_registrar_event, reg);

	if (!id)
		return -ENOMEM;
	reg->ids[IBD_ACTIVE] = id;

	return ibd_id_bind_source(id, source) ?:
	       rdma_resolve_addr(id, &source->sa, &listener->sa, IBD_REGISTRAR_RESOLVE_MS) ?:
	       ibd_registrar_await_steps(reg, 1) ?:
	       (ibd_id_is_on(id, reg->port) ? 0 : -ENODEV) ?:
	       rdma_resolve_route(id, IBD_REGISTRAR_RESOLVE_MS) ?:
	       ibd_registrar_await_steps(reg, 1) ?:
	       ibd_id_init_qp(id, reg->qps[IBD_ACTIVE]) ?:
	       ibd_registrar_send_request(reg, id) ?:
	       ibd_registrar_await_steps(reg, IBD_SIDES);
}

static u32 ibd_registrar_connect(struct ibd_registrar *reg)
{
	struct rdma_cm_id *listener = ibd_id_create(reg->net, ibd_registrar_event, reg);
	struct ibd_netns_visit visit;
	int err;

	if (!listener)
		return DAT_OUT_OF(MEMORY);

	ibd_netns_enter(&visit, reg->net, reg->connector.quirks);
	err = rdma_bind_addr(listener, &reg->address.sa) ?: rdma_listen(listener, 1);
	ibd_netns_leave(&visit);
	err = err ?: ibd_registrar_connect_to(reg, &reg->address, ibd_id_local(listener));
	rdma_destroy_id(listener);
	if (err)
		ibd_dbg("cannot connect the QPs that register memory, on %pISc: error %d",
			&reg->address, err);
	return err ? DAT_OUT_OF(DEVICE) : DAT_SUCCESS;
}

static void ibd_registrar_connect_work(struct work_struct *work)
{
	struct ibd_registrar *reg = container_of(work, struct ibd_registrar, connect);
	unsigned int noio = memalloc_noio_save();

	reg->result = ibd_registrar_connect(reg);
	memalloc_noio_restore(noio);
	/* This pairs with ibd_registrar_start(), which goes on to read the result. */
	smp_store_release(&reg->tried, true);
	wake_up_all(&reg->port->wait);
}

static void ibd_registrar_release_work(struct work_struct *work)
{
	struct ibd_registrar *reg = container_of(work, struct ibd_registrar, release);
	int side;

	ibd_connector_cancel(&reg->connector);
	cancel_work_sync(&reg->connect);
	/* The ids go first, since their handlers use the QPs. */
	for (side = IBD_PASSIVE; side >= IBD_ACTIVE; side--)
		if (reg->ids[side])
			rdma_destroy_id(reg->ids[side]);
	for (side = IBD_PASSIVE; side >= IBD_ACTIVE; side--)
		if (reg->qps[side])
			ib_destroy_qp(reg->qps[side]);
	if (reg->cq)
		ib_free_cq(reg->cq);
	ibd_pd_put(reg->pd);
	if (reg->net)
		put_net(reg->net);
	kfree(reg);
}

static void ibd_registrar_release(struct ibd_pz *pz)
{
	struct ibd_registrar *reg = pz->registrar;

	if (!reg)
		return;
	pz->registrar = NULL;
	ibd_registrar_step(reg, false);
	queue_work(reg->port->release_wq, &reg->release);
}

static void ibd_registrar_done(struct ib_cq *cq, struct ib_wc *wc)
{
	ibd_registrar_step(container_of(wc->wr_cqe, struct ibd_registrar, cqe),
			   wc->status == IB_WC_SUCCESS);
}

static u32 ibd_registrar_create_qps(struct ibd_registrar *reg, int sides)
{
	struct ib_cq *cq;

	cq = ib_alloc_cq(reg->port->device, NULL, 2 * IBD_REGISTRAR_DEPTH, 0, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return DAT_OUT_OF(TEVD);
	reg->cq = cq;

	for (int side = 0; side < sides; side++) {
		struct ib_qp_init_attr attr = {
			.send_cq = cq,
			.recv_cq = cq,
			.cap = { IBD_REGISTRAR_DEPTH, 1, 1, 1 },
			.sq_sig_type = IB_SIGNAL_REQ_WR,
			.qp_type = IB_QPT_RC,
			.port_num = reg->port->num,
		};
		struct ib_qp *qp = ib_create_qp(reg->pd->hw, &attr);

		if (IS_ERR(qp))
			return DAT_OUT_OF(DEVICE);
		reg->qps[side] = qp;
	}
	return DAT_SUCCESS;
}

/* Yields whether @condition came true before the deadline, and before the IA went. */
#define ibd_registrar_await(ia, condition, deadline) ({					\
	bool __met = false;								\
											\
	wait_event_timeout((ia)->port->wait,						\
			   (__met = __met || (condition)) || READ_ONCE((ia)->gone),	\
			   ibd_time_left(deadline));					\
	__met;										\
})

/* Makes a pair on @address, or a single QP if that is NULL. */
static u32 ibd_registrar_start(struct ibd_ia *ia, struct ibd_pz *pz, const union ibd_addr *address,
			       ibd_time_t deadline)
{
	struct ibd_registrar *reg = kzalloc(sizeof(*reg), GFP_KERNEL);
	u32 ret;

	if (!reg)
		return DAT_OUT_OF(MEMORY);
	reg->port = ia->port;
	reg->pd = ibd_pd_get(pz->pd);
	reg->cqe.done = ibd_registrar_done;
	reg->cookie = get_random_u64();
	ibd_connector_init(&reg->connector, ia->quirks);
	INIT_WORK(&reg->connect, ibd_registrar_connect_work);
	INIT_WORK(&reg->release, ibd_registrar_release_work);
	pz->registrar = reg;

	ret = ibd_registrar_create_qps(reg, address ? IBD_SIDES : 1);
	if (ret)
		return ret;
	if (!address)
		return ibd_qp_aim_at_itself(reg->port, reg->qps[IBD_ACTIVE]) ? DAT_OUT_OF(DEVICE) :
									       DAT_SUCCESS;
	reg->net = get_net(ia->net);
	reg->address = *address;
	queue_work(reg->port->registrar_wq, &reg->connect);
	/* This pairs with the worker. */
	if (!ibd_registrar_await(ia, smp_load_acquire(&reg->tried), deadline))
		return DAT_OUT_OF(DEVICE);
	return reg->result;
}

/* A firewall may silence any address, so each but the last gets half of the time that is left. */
static u32 ibd_registrar_start_pair(struct ibd_ia *ia, struct ibd_pz *pz, ibd_time_t deadline)
{
	struct ibd_address *list;
	int count = ibd_port_addresses(ia->port, ia->net, &list);
	u32 ret = READ_ONCE(ia->port->link_up) ? DAT_ERR_NO_ADDRESS : DAT_ERR_LINK_DOWN;

	if (count < 0)
		return DAT_OUT_OF(MEMORY);
	for (int i = 0; i < count && READ_ONCE(ia->port->link_up); i++) {
		ret = ibd_registrar_start(ia, pz, &list[i].addr, i == count - 1 ? deadline :
					  ibd_in(ibd_time_left(deadline) / 2));
		if (ret != DAT_OUT_OF(DEVICE) || READ_ONCE(ia->gone) || ibd_is_due(deadline))
			break;
		ibd_registrar_release(pz);
	}
	kvfree(list);
	return ret;
}

static u32 ibd_registrar_make(struct ibd_ia *ia, struct ibd_pz *pz, ibd_time_t deadline)
{
	u32 ret;

	if (!ia->iwarp && !pz->try_pair) {
		ret = ibd_registrar_start(ia, pz, NULL, deadline);
		if (ret != DAT_OUT_OF(DEVICE))
			return ret;
		ibd_registrar_release(pz);
	}
	return ibd_registrar_start_pair(ia, pz, deadline);
}

static u32 ibd_registrar_post(struct ibd_ia *ia, struct ibd_registrar *reg, struct ib_mr *mr,
			      int access, ibd_time_t deadline)
{
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	struct ib_qp *qp = reg->qps[IBD_ACTIVE];
	struct ib_reg_wr wr = {
		.wr.wr_cqe = &reg->cqe,
		.wr.opcode = IB_WR_REG_MR,
		.wr.send_flags = IB_SEND_SIGNALED,
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};

	atomic_set(&reg->steps_due, 1);
	if (ib_post_send(qp, &wr.wr, NULL))
		return DAT_OUT_OF(DEVICE);
	ibd_registrar_await(ia, ibd_registrar_is_idle(reg) || READ_ONCE(reg->broken), deadline);
	if (ibd_registrar_is_idle(reg))
		return DAT_SUCCESS;

	/* The MR is about to go, so this QP, which may name it, cannot wait for the release. */
	ib_modify_qp(qp, &error, IB_QP_STATE);
	ib_destroy_qp(qp);
	reg->qps[IBD_ACTIVE] = NULL;
	return DAT_OUT_OF(DEVICE);
}

/* The callers of one PZ take turns, each within its own deadline. */
static u32 ibd_registrar_register(struct ibd_pz *pz, struct ib_mr *mr, int access,
				  ibd_time_t deadline)
{
	struct ibd_ia *ia = ibd_ia(&pz->obj);
	u32 ret = DAT_SUCCESS;

	if (READ_ONCE(ia->gone))
		return DAT_ERR_ADAPTER_GONE;
	if (!ibd_registrar_await(ia, !atomic_xchg(&pz->registering, 1), deadline))
		return DAT_OUT_OF(DEVICE);

	if (pz->registrar && READ_ONCE(pz->registrar->broken))
		ibd_registrar_release(pz);
	if (!pz->registrar)
		ret = ibd_registrar_make(ia, pz, deadline);
	ret = ret ?: ibd_registrar_post(ia, pz->registrar, mr, access, deadline);
	/* If the single QP took no request, the caller's next try goes the other way. */
	pz->try_pair = ret && pz->registrar && !pz->registrar->net;
	if (ret)
		ibd_registrar_release(pz);

	atomic_set_release(&pz->registering, 0);
	if (wq_has_sleeper(&ia->port->wait))
		wake_up_all(&ia->port->wait);
	return ret;
}

const struct ibd_registrar_ops ibd_rdma_registrar_ops = {
	.register_mr	= ibd_registrar_register,
	.release	= ibd_registrar_release,
};
