// SPDX-License-Identifier: GPL-2.0-only
/*
 * Connections, as iw_cm wants them from a driver. Both ends are on one device.
 *
 * A connection request is only the number of the QP that made it, so iw_cm may
 * drop or answer it at any time. An address that is not this machine's never
 * answers. iw_cm queues the events that it is given, and they are given under
 * the device lock, so each end sees them in order.
 */
#include <net/addrconf.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "strict.h"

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
			  const struct iw_cm_conn_param *param, enum strict_qp_state state)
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
	qp->state = STRICT_ERROR;
	strict_engine_kick(qp);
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

/* Moves @qp and its peer to the error state, from any other. Under the device lock. */
void strict_cm_close(struct strict_qp *qp, int status)
{
	if (qp->state == STRICT_CONNECTING) {
		strict_refuse(qp, -ECONNABORTED, NULL, 0);
	} else if (qp->state == STRICT_CONNECTED) {
		strict_hang_up(qp->peer, status);
		strict_hang_up(qp, status);
	} else if (qp->state == STRICT_IDLE) {
		strict_detach(qp);
	}
}

static void strict_connect_timeout(struct work_struct *work)
{
	struct strict_qp *qp = container_of(work, struct strict_qp, connect_timeout.work);
	struct strict_dev *dev = to_strict(dev, qp->ib.device);

	spin_lock_irq(&dev->lock);
	if (qp->state == STRICT_CONNECTING)
		strict_refuse(qp, -ETIMEDOUT, NULL, 0);
	spin_unlock_irq(&dev->lock);
}

void strict_cm_init_qp(struct strict_qp *qp)
{
	refcount_set(&qp->refs, 1);
	init_completion(&qp->released);
	INIT_DELAYED_WORK(&qp->connect_timeout, strict_connect_timeout);
}

static bool strict_is_local(const struct sockaddr_storage *addr)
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

	list_for_each_entry(listener, &dev->listeners, node)
		if (strict_listens_on(listener->cm_id, &event.local_addr))
			return listener->cm_id->event_handler(listener->cm_id, &event);
	return -ECONNREFUSED;
}

/* The QP that a connect or accept names, if it may go ahead. Under the device lock. */
static struct strict_qp *strict_idle_qp(struct strict_dev *dev,
					const struct iw_cm_conn_param *param, const char *verb)
{
	struct strict_qp *qp = xa_load(&dev->qps, param->qpn);

	if (strict_verb_fails(dev, verb))
		return ERR_PTR(-ENOMEM);
	if (param->ord > STRICT_MAX_READS || param->ird > STRICT_MAX_READS)
		return ERR_PTR(strict_violation(dev, "READ depth above the limit"));
	if (!qp || qp->state != STRICT_IDLE)
		return ERR_PTR(-EINVAL);
	return dev->port_up ? qp : ERR_PTR(-ENETDOWN);
}

static int strict_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	bool local = strict_is_local(&cm_id->m_remote_addr);
	struct strict_qp *qp;

	spin_lock_irq(&dev->lock);
	qp = strict_idle_qp(dev, param, "connect");
	if (!IS_ERR(qp)) {
		strict_attach(qp, cm_id, param, STRICT_CONNECTING);
		if (local && strict_request(dev, qp, param))
			strict_refuse(qp, -ECONNREFUSED, NULL, 0);
		else
			schedule_delayed_work(&qp->connect_timeout, STRICT_CONNECT_TIMEOUT);
	}
	spin_unlock_irq(&dev->lock);
	return PTR_ERR_OR_ZERO(qp);
}

/* The QP behind a connection request, if it is still waiting. Under the device lock. */
static struct strict_qp *strict_requester(struct strict_dev *dev, const struct iw_cm_id *cm_id)
{
	struct strict_qp *qp = xa_load(&dev->qps, xa_to_value(cm_id->provider_data));

	return qp && qp->state == STRICT_CONNECTING ? qp : NULL;
}

/* iw_cm sends no reject after a failed accept, so the request ends here either way. */
static int strict_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	struct strict_qp *active, *qp;
	int err = -ECONNRESET;

	spin_lock_irq(&dev->lock);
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
	strict_attach(qp, cm_id, param, STRICT_CONNECTED);
	qp->peer = active;
	active->peer = qp;
	active->state = STRICT_CONNECTED;
	cancel_delayed_work(&active->connect_timeout);
	strict_tell(qp, IW_CM_EVENT_ESTABLISHED, 0, NULL, 0);
unlock:
	spin_unlock_irq(&dev->lock);
	return err;
}

static int strict_reject(struct iw_cm_id *cm_id, const void *data, u8 size)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	bool fails = strict_verb_fails(dev, "reject");
	struct strict_qp *active;

	spin_lock_irq(&dev->lock);
	active = strict_requester(dev, cm_id);
	if (active)
		strict_refuse(active, fails ? -ECONNRESET : -ECONNREFUSED, data, fails ? 0 : size);
	spin_unlock_irq(&dev->lock);
	return fails ? -ENOMEM : 0;
}

static int strict_create_listen(struct iw_cm_id *cm_id, int backlog)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	struct strict_listener *listener;
	int err;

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
	spin_lock_irq(&dev->lock);
	list_add_tail(&listener->node, &dev->listeners);
	spin_unlock_irq(&dev->lock);
	return 0;
}

static int strict_destroy_listen(struct iw_cm_id *cm_id)
{
	struct strict_dev *dev = to_strict(dev, cm_id->device);
	struct strict_listener *listener = cm_id->provider_data;

	spin_lock_irq(&dev->lock);
	list_del(&listener->node);
	spin_unlock_irq(&dev->lock);
	kfree(listener);
	strict_put_object(dev, STRICT_LISTENER);
	return 0;
}

/* iw_cm holds a lock here that nests inside the device lock. */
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

const struct ib_device_ops strict_cm_ops = {
	.iw_accept = strict_accept,
	.iw_add_ref = strict_add_ref,
	.iw_connect = strict_connect,
	.iw_create_listen = strict_create_listen,
	.iw_destroy_listen = strict_destroy_listen,
	.iw_get_qp = strict_get_qp,
	.iw_reject = strict_reject,
	.iw_rem_ref = strict_rem_ref,
};
