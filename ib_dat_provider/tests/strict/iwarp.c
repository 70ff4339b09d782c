// SPDX-License-Identifier: GPL-2.0-only
/*
 * An iWARP port, and connections as iw_cm wants them. Both ends are on one device.
 *
 * A connection request is only the number of the QP that made it, so iw_cm may
 * drop or answer it at any time. An address that is not this machine's never
 * answers. iw_cm queues the events that it is given, and they are given under
 * strict_lock, so each end sees them in order.
 */
#include <net/addrconf.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "strict.h"

#define STRICT_CONNECT_TIMEOUT	(10 * HZ)

struct strict_listener {
	struct list_head node;
	struct iw_cm_id *cm_id;
};

static int strict_tell(struct strict_qp *qp, enum iw_cm_event_type type, int status,
		       const void *data, u8 size)
{
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = qp->cm_id->m_local_addr,
		.remote_addr = qp->cm_id->m_remote_addr,
		.private_data = size ? (void *)data : NULL,
		.private_data_len = size,
		.ord = qp->ord,
		.ird = qp->ird,
	};

	return qp->cm_id->event_handler(qp->cm_id, &event);
}

static void strict_attach(struct strict_qp *qp, struct iw_cm_id *cm_id,
			  const struct iw_cm_conn_param *param, enum ib_qp_state state)
{
	cm_id->add_ref(cm_id);
	qp->cm_id = cm_id;
	qp->ord = param->ord;
	qp->ird = param->ird;
	qp->state = state;
}

static void strict_detach(struct strict_qp *qp)
{
	if (qp->cm_id)
		qp->cm_id->rem_ref(qp->cm_id);
	qp->cm_id = NULL;
	qp->peer = NULL;
	strict_qp_fail(qp);
}

static void strict_refuse(struct strict_qp *qp, int status, const void *data, u8 size)
{
	/* iw_cm waits for this event, and needs memory only to copy the data. */
	if (strict_tell(qp, IW_CM_EVENT_CONNECT_REPLY, status, data, size))
		strict_tell(qp, IW_CM_EVENT_CONNECT_REPLY, status, NULL, 0);
	strict_detach(qp);
}

static void strict_hang_up(struct strict_qp *qp, int status)
{
	if (!status)
		strict_tell(qp, IW_CM_EVENT_DISCONNECT, 0, NULL, 0);
	strict_tell(qp, IW_CM_EVENT_CLOSE, status, NULL, 0);
	strict_detach(qp);
}

/* Moves @qp and its peer to the error state, from any other. Under strict_lock. */
void strict_iwarp_close(struct strict_qp *qp, int status)
{
	if (qp->state == IB_QPS_RTR) {
		strict_refuse(qp, -ECONNABORTED, NULL, 0);
	} else if (qp->state == IB_QPS_RTS) {
		strict_hang_up(qp->peer, status);
		strict_hang_up(qp, status);
	} else if (qp->state == IB_QPS_INIT) {
		strict_detach(qp);
	}
}

static void strict_connect_timeout(struct work_struct *work)
{
	struct strict_qp *qp = container_of(work, struct strict_qp, connect_timeout.work);

	spin_lock_irq(&strict_lock);
	if (qp->state == IB_QPS_RTR)
		strict_refuse(qp, -ETIMEDOUT, NULL, 0);
	spin_unlock_irq(&strict_lock);
}

void strict_iwarp_init_qp(struct strict_qp *qp)
{
	qp->state = IB_QPS_INIT;
	qp->access = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
	refcount_set(&qp->refs, 1);
	init_completion(&qp->released);
	INIT_DELAYED_WORK(&qp->connect_timeout, strict_connect_timeout);
}

void strict_iwarp_exit_qp(struct strict_qp *qp)
{
	cancel_delayed_work_sync(&qp->connect_timeout);
	if (!refcount_dec_and_test(&qp->refs))
		wait_for_completion(&qp->released);
}

/* iw_cm asks for SQD to close a connection in order, and for ERR to abort it. */
static int strict_iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
				  struct ib_udata *udata)
{
	struct strict_qp *qp = to_strict(qp, ibqp);
	int err = 0;

	strict_verb_sleeps();
	if (strict_verb_fails(strict_dev_of(qp), "modify_qp"))
		return -EIO;
	if (!(mask & IB_QP_STATE))
		return 0;

	spin_lock_irq(&strict_lock);
	if (attr->qp_state == IB_QPS_ERR)
		strict_iwarp_close(qp, -ECONNRESET);
	else if (attr->qp_state == IB_QPS_SQD)
		strict_iwarp_close(qp, 0);
	else if (qp->state != IB_QPS_INIT || attr->qp_state == IB_QPS_RTS)
		err = -EINVAL;
	spin_unlock_irq(&strict_lock);
	return err;
}

/*
 * Returns the request's status. iWARP has no acknowledgement above TCP. A SEND or WRITE that
 * the peer refuses still succeeds here, and then the connection is reset. There is no retry
 * for a missing receive either.
 */
int strict_iwarp_execute(struct strict_qp *qp, struct strict_wqe *wqe)
{
	struct strict_outcome outcome = strict_transfer(qp, qp->peer, wqe);
	bool refused = outcome.refused || outcome.status == IB_WC_RNR_RETRY_EXC_ERR;

	if (!outcome.status)
		return IB_WC_SUCCESS;
	strict_qp_event(qp, IB_EVENT_QP_FATAL);
	strict_qp_event(qp->peer, outcome.peer_event ?: IB_EVENT_QP_FATAL);
	strict_iwarp_close(qp, -ECONNRESET);
	return refused && !strict_is_read(wqe->opcode) ? IB_WC_SUCCESS : outcome.status;
}

static bool strict_is_own_address(const struct sockaddr_storage *addr)
{
	const struct sockaddr_in6 *in6 = (const void *)addr;
	const struct sockaddr_in *in = (const void *)addr;

	if (addr->ss_family == AF_INET)
		return inet_addr_type(&init_net, in->sin_addr.s_addr) == RTN_LOCAL;
	return IS_ENABLED(CONFIG_IPV6) && ipv6_chk_addr(&init_net, &in6->sin6_addr, NULL, 0);
}

/* The port is at the same place in both families' addresses. */
static bool strict_listens_on(const struct iw_cm_id *cm_id, const struct sockaddr_storage *addr)
{
	const struct sockaddr_in6 *own6 = (const void *)&cm_id->m_local_addr;
	const struct sockaddr_in *own = (const void *)&cm_id->m_local_addr;
	const struct sockaddr_in6 *in6 = (const void *)addr;
	const struct sockaddr_in *in = (const void *)addr;

	if (own->sin_port != in->sin_port)
		return false;
	if (own->sin_family == AF_INET)
		return in->sin_family == AF_INET &&
		       (!own->sin_addr.s_addr || own->sin_addr.s_addr == in->sin_addr.s_addr);
	if (ipv6_addr_any(&own6->sin6_addr))
		return in->sin_family == AF_INET6 || !cm_id->afonly;
	return in->sin_family == AF_INET6 && ipv6_addr_equal(&own6->sin6_addr, &in6->sin6_addr);
}

static int strict_request(struct strict_dev *dev, struct strict_qp *qp,
			  const struct iw_cm_conn_param *param)
{
	struct iw_cm_event event = {
		.event = IW_CM_EVENT_CONNECT_REQUEST,
		.local_addr = qp->cm_id->m_remote_addr,
		.remote_addr = qp->cm_id->m_local_addr,
		.private_data = param->private_data_len ? (void *)param->private_data : NULL,
		.private_data_len = param->private_data_len,
		.provider_data = xa_mk_value(qp->ib.qp_num),
		.ord = qp->ord,
		.ird = qp->ird,
	};
	struct strict_listener *listener;

	if (strict_has(dev, REQUEST_HAS_OWN_DEPTH)) {
		event.ird = dev->model->reads_in;
		event.ord = 0;
	}
	list_for_each_entry(listener, &dev->listeners, node)
		if (strict_listens_on(listener->cm_id, &event.local_addr))
			return listener->cm_id->event_handler(listener->cm_id, &event);
	return -ECONNREFUSED;
}

/* The QP that a connect or accept names, if it may go ahead. Under strict_lock. */
static struct strict_qp *strict_idle_qp(struct strict_dev *dev,
					const struct iw_cm_conn_param *param, const char *verb)
{
	struct strict_qp *qp = xa_load(&dev->qps, param->qpn);

	if (strict_verb_fails(dev, verb))
		return ERR_PTR(-ENOMEM);
	if (param->ord > dev->model->reads_out || param->ird > dev->model->reads_in)
		return ERR_PTR(strict_violation(dev, "READ depth above the limit"));
	if (!qp || qp->state != IB_QPS_INIT)
		return ERR_PTR(-EINVAL);
	return dev->carrier ? qp : ERR_PTR(-ENETDOWN);
}

static bool strict_lacks_family(struct strict_dev *dev, const struct iw_cm_id *cm_id)
{
	return strict_has(dev, IWARP_IS_IPV4_ONLY) && cm_id->local_addr.ss_family != AF_INET;
}

static bool strict_is_loopback(struct iw_cm_id *cm_id)
{
	union ib_gid local, remote;

	rdma_ip2gid((struct sockaddr *)&cm_id->m_local_addr, &local);
	rdma_ip2gid((struct sockaddr *)&cm_id->m_remote_addr, &remote);
	return !memcmp(&local, &remote, sizeof(local));
}

static int strict_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	bool local = strict_is_own_address(&cm_id->m_remote_addr);
	struct strict_qp *qp;

	if (strict_lacks_family(dev, cm_id))
		return -EAFNOSUPPORT;
	if (READ_ONCE(strict_controls.no_loopback))
		local &= !strict_is_loopback(cm_id);
	spin_lock_irq(&strict_lock);
	qp = strict_idle_qp(dev, param, "connect");
	if (!IS_ERR(qp)) {
		strict_attach(qp, cm_id, param, IB_QPS_RTR);
		if (local && strict_request(dev, qp, param))
			strict_refuse(qp, -ECONNREFUSED, NULL, 0);
		else
			schedule_delayed_work(&qp->connect_timeout, STRICT_CONNECT_TIMEOUT);
	}
	spin_unlock_irq(&strict_lock);
	return PTR_ERR_OR_ZERO(qp);
}

/* The QP behind a connection request, if it is still waiting. Under strict_lock. */
static struct strict_qp *strict_requester(struct strict_dev *dev, const struct iw_cm_id *cm_id)
{
	struct strict_qp *qp = xa_load(&dev->qps, xa_to_value(cm_id->provider_data));

	return qp && qp->state == IB_QPS_RTR ? qp : NULL;
}

/* iw_cm sends no reject after a failed accept, so the request ends here either way. */
static int strict_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	struct strict_qp *active, *qp;
	int err = -ECONNRESET;

	spin_lock_irq(&strict_lock);
	active = strict_requester(dev, cm_id);
	if (!active)
		goto unlock;
	qp = strict_idle_qp(dev, param, "accept");
	err = PTR_ERR_OR_ZERO(qp) ?: strict_tell(active, IW_CM_EVENT_CONNECT_REPLY, 0,
						 param->private_data, param->private_data_len);
	if (err) {
		strict_refuse(active, -ECONNRESET, NULL, 0);
		goto unlock;
	}
	strict_attach(qp, cm_id, param, IB_QPS_RTS);
	qp->peer = active;
	active->peer = qp;
	active->state = IB_QPS_RTS;
	cancel_delayed_work(&active->connect_timeout);
	strict_tell(qp, IW_CM_EVENT_ESTABLISHED, 0, NULL, 0);
unlock:
	spin_unlock_irq(&strict_lock);
	return err;
}

static int strict_reject(struct iw_cm_id *cm_id, const void *data, u8 size)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	bool fails = strict_verb_fails(dev, "reject");
	struct strict_qp *active;

	spin_lock_irq(&strict_lock);
	active = strict_requester(dev, cm_id);
	if (active)
		strict_refuse(active, fails ? -ECONNRESET : -ECONNREFUSED, data, fails ? 0 : size);
	spin_unlock_irq(&strict_lock);
	return fails ? -ENOMEM : 0;
}

static int strict_create_listen(struct iw_cm_id *cm_id, int backlog)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	struct strict_listener *listener;
	int err;

	if (strict_lacks_family(dev, cm_id))
		return -EAFNOSUPPORT;
	err = strict_get_object(dev, STRICT_LISTENER, "listen");
	if (err)
		return err;
	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener) {
		strict_put_object(dev, STRICT_LISTENER);
		return -ENOMEM;
	}
	listener->cm_id = cm_id;
	cm_id->provider_data = listener;
	spin_lock_irq(&strict_lock);
	list_add_tail(&listener->node, &dev->listeners);
	spin_unlock_irq(&strict_lock);
	return 0;
}

static int strict_destroy_listen(struct iw_cm_id *cm_id)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	struct strict_listener *listener = cm_id->provider_data;

	spin_lock_irq(&strict_lock);
	list_del(&listener->node);
	spin_unlock_irq(&strict_lock);
	kfree(listener);
	strict_put_object(dev, STRICT_LISTENER);
	return 0;
}

/* iw_cm holds a lock here that nests inside strict_lock. */
static struct ib_qp *strict_get_qp(struct ib_device *ibdev, int qpn)
{
	struct strict_qp *qp = xa_load(&to_strict(dev, ibdev)->qps, qpn);

	return qp ? &qp->ib : NULL;
}

static void strict_add_ref(struct ib_qp *ibqp)
{
	refcount_inc(&to_strict(qp, ibqp)->refs);
}

static void strict_rem_ref(struct ib_qp *ibqp)
{
	struct strict_qp *qp = to_strict(qp, ibqp);

	if (refcount_dec_and_test(&qp->refs))
		complete(&qp->released);
}

static int strict_iwarp_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	strict_describe_port(to_strict(dev, ibdev), attr);
	attr->gid_tbl_len = 1;
	return 0;
}

static int strict_iwarp_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *imm)
{
	imm->core_cap_flags = RDMA_CORE_PORT_IWARP;
	imm->gid_tbl_len = 1;
	return 0;
}

/* rdma_cm matches an iWARP port to a link by the MAC address in its GID. */
static int strict_iwarp_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	memset(gid, 0, sizeof(*gid));
	memcpy(gid->raw, to_strict(dev, ibdev)->mac, ETH_ALEN);
	return 0;
}

static const struct ib_device_ops strict_iwarp_ops = {
	.get_port_immutable = strict_iwarp_immutable,
	.iw_accept = strict_accept,
	.iw_add_ref = strict_add_ref,
	.iw_connect = strict_connect,
	.iw_create_listen = strict_create_listen,
	.iw_destroy_listen = strict_destroy_listen,
	.iw_get_qp = strict_get_qp,
	.iw_reject = strict_reject,
	.iw_rem_ref = strict_rem_ref,
	.modify_qp = strict_iwarp_modify_qp,
	.query_gid = strict_iwarp_query_gid,
	.query_port = strict_iwarp_query_port,
};

static int strict_iwarp_init(struct strict_dev *dev)
{
	dev->ib.node_type = RDMA_NODE_RNIC;
	dev->port_caps = IB_PORT_CM_SUP;
	strscpy(dev->ib.iw_ifname, dev->link->name, sizeof(dev->ib.iw_ifname));
	ib_set_device_ops(&dev->ib, &strict_iwarp_ops);
	return 0;
}

/* A link that goes down resets every connection. */
static void strict_iwarp_link_changed(struct strict_dev *dev)
{
	struct strict_qp *qp;
	unsigned long qpn;

	strict_set_port_state(dev, dev->carrier ? IB_PORT_ACTIVE : IB_PORT_DOWN);
	if (dev->carrier)
		return;
	xa_for_each(&dev->qps, qpn, qp)
		if (qp->cm_id)
			strict_qp_fail(qp);
}

const struct strict_transport strict_iwarp = {
	.protocol = STRICT_IWARP,
	.init = strict_iwarp_init,
	.link_changed = strict_iwarp_link_changed,
};
