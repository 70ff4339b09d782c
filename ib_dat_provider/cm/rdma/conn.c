// SPDX-License-Identifier: GPL-2.0-only
/*
 * A conn's dealings with rdma_cm. Each step runs under conn->mutex, and most in
 * the event handler, which never destroys an id and never waits for a consumer.
 *
 * siw's rdma_connect() is a blocking TCP connect. So on iWARP a worker dials,
 * and a signal interrupts it when the conn ends.
 */
#include <linux/delay.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "conn.h"
#include "queue/trace.h"

#define IBD_RESOLVE_MS		5000
#define IBD_RETRIES		6	/* rxe takes 7 for infinity */
#define IBD_RNR_RETRIES		7	/* infinity */
#define IBD_ROCE_ACK_TIMEOUT	18	/* 4.096 us << 18, about a second */
#define IBD_MAX_REDIALS		8
#define IBD_DIAL_GRACE		msecs_to_jiffies(250)

static void ibd_cm_fail(struct ibd_conn *conn, enum ibd_reason reason, const char *what)
{
	spin_lock_bh(&conn->ep->lock);
	if (!conn->reason && what)
		ibd_ep_note_error(conn->ep, what);
	ibd_conn_end(conn, reason);
	spin_unlock_bh(&conn->ep->lock);
}

static void ibd_cm_check(struct ibd_conn *conn, int err, const char *what)
{
	bool unreachable = err == -EHOSTUNREACH || err == -ENETUNREACH ||
			   err == -ETIMEDOUT || err == -ENETDOWN || err == -ENODEV;

	if (!err)
		return;
	ibd_dbg("EP %#lx: %s: error %d", ibd_id(&conn->ep->obj), what, err);
	ibd_cm_fail(conn, unreachable ? IBD_END_UNREACHABLE : IBD_END_FAULT, what);
}

static void ibd_cm_tune(struct ibd_conn *conn, struct rdma_cm_id *id)
{
	if (conn->tos)
		rdma_set_service_type(id, conn->tos);
	if (conn->ia->limits.transport == DAT_TRANSPORT_ROCE)
		rdma_set_ack_timeout(id, IBD_ROCE_ACK_TIMEOUT);
}

struct rdma_cm_id *ibd_cm_create_id(struct ibd_conn *conn)
{
	struct rdma_cm_id *id = rdma_create_id(&init_net, ibd_cm_handler, conn,
					       RDMA_PS_TCP, IB_QPT_RC);

	if (IS_ERR(id))
		return NULL;
	ibd_cm_tune(conn, id);
	return id;
}

void ibd_cm_resolve(struct ibd_conn *conn)
{
	union ibd_addr remote = conn->hello.remote;

	lockdep_assert_held(&conn->mutex);

	ibd_addr_set_port(&remote, conn->hello.remote_port);
	ibd_cm_check(conn, rdma_resolve_addr(conn->id, &conn->hello.local.sa, &remote.sa,
					     IBD_RESOLVE_MS),
		     "cannot resolve the address");
}

static int ibd_cm_addr_resolved(struct ibd_conn *conn)
{
	struct rdma_cm_id *id = conn->id;

	if (!ibd_id_is_on(id, conn->ia->port))
		return -ENODEV;
	spin_lock_bh(&conn->ep->lock);
	conn->ep->local_qual = ibd_addr_port((union ibd_addr *)&id->route.addr.src_addr);
	spin_unlock_bh(&conn->ep->lock);
	return rdma_resolve_route(id, IBD_RESOLVE_MS);
}

/* The receives go first: iWARP ends a connection whose message finds none. */
static int ibd_cm_start_qp(struct ibd_conn *conn, enum ibd_phase phase)
{
	struct ibd_ep *ep = conn->ep;
	int err;

	if (conn->redials)
		return 0;
	err = ibd_qp_init(conn->qp, conn->id);
	if (err)
		return err;

	spin_lock_bh(&ep->lock);
	conn->phase = phase;
	if (!conn->reason)
		ep->recv.qp = conn->qp;
	ibd_recv_run(ep);
	spin_unlock_bh(&ep->lock);
	return 0;
}

static struct rdma_conn_param ibd_cm_param(struct ibd_conn *conn, const void *data, u8 size)
{
	return (struct rdma_conn_param){
		.private_data = size ? data : NULL,
		.private_data_len = size,
		.responder_resources = conn->hello.reads_in,
		.initiator_depth = conn->hello.reads_out,
		.retry_count = IBD_RETRIES,
		.rnr_retry_count = IBD_RNR_RETRIES,
		.srq = !!conn->srq,
		.qp_num = conn->qp->qp_num,
	};
}

static int ibd_cm_send_request(struct ibd_conn *conn)
{
	struct rdma_conn_param param = ibd_cm_param(conn, conn->hello.data, conn->hello.size);

	return rdma_connect_locked(conn->id, &param);
}

static int ibd_cm_route_resolved(struct ibd_conn *conn)
{
	bool iwarp = conn->ia->iwarp;
	int err = ibd_cm_start_qp(conn, iwarp ? IBD_DIALING : IBD_HANDSHAKE);

	if (err || !iwarp)
		return err ?: ibd_cm_send_request(conn);
	queue_work(ibd_dial_wq, &conn->dial);
	return 0;
}

static int ibd_cm_dial(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;
	int err = -ECANCELED;

	allow_signal(SIGINT);
	spin_lock_bh(&ep->lock);
	conn->dialer = conn->reason ? NULL : current;
	conn->dial_grace_ends = ibd_in(IBD_DIAL_GRACE);
	spin_unlock_bh(&ep->lock);

	if (conn->dialer)
		err = ibd_cm_send_request(conn);

	spin_lock_bh(&ep->lock);
	conn->dialer = NULL;
	if (!err)
		conn->phase = IBD_HANDSHAKE;
	spin_unlock_bh(&ep->lock);
	/* This also drops a signal that came too late. */
	disallow_signal(SIGINT);

	conn->answer_due = !err;
	return err;
}

/*
 * Once the conn has a reason. A siw listener dies, and is later freed twice, if a
 * client closes before siw has accepted its socket. So only a connect that has
 * had time to be answered is interrupted.
 */
void ibd_cm_stop_dial(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	spin_lock_bh(&ep->lock);
	while (conn->dialer) {
		if (compat_task_state(conn->dialer) == TASK_RUNNING) {
			conn->dial_grace_ends = ibd_in(IBD_DIAL_GRACE);
		} else if (ibd_is_due(conn->dial_grace_ends)) {
			send_sig(SIGINT, conn->dialer, 1);
			break;
		}
		spin_unlock_bh(&ep->lock);
		usleep_range(2000, 5000);
		spin_lock_bh(&ep->lock);
	}
	spin_unlock_bh(&ep->lock);
}

/* rdma_cm picks a port without asking TCP, which may still have it in TIME_WAIT. */
static bool ibd_cm_redial(struct ibd_conn *conn, int err)
{
	struct rdma_cm_id *id;

	if ((err != -EADDRNOTAVAIL && err != -EADDRINUSE) ||
	    conn->redials == IBD_MAX_REDIALS || READ_ONCE(conn->reason))
		return false;
	id = ibd_cm_create_id(conn);
	if (!id)
		return false;
	conn->redials++;
	conn->id = id;
	ibd_cm_resolve(conn);
	return true;
}

void ibd_cm_dial_work(struct work_struct *work)
{
	struct ibd_conn *conn = container_of(work, struct ibd_conn, dial);
	unsigned int noio = memalloc_noio_save();
	struct rdma_cm_id *id = conn->id;
	bool again;
	int err;

	rdma_lock_handler(id);
	mutex_lock(&conn->mutex);
	err = ibd_cm_dial(conn);
	again = ibd_cm_redial(conn, err);
	if (!again)
		ibd_cm_check(conn, err, "cannot connect");
	mutex_unlock(&conn->mutex);
	rdma_unlock_handler(id);

	if (again)
		rdma_destroy_id(id);
	memalloc_noio_restore(noio);
}

static void ibd_cm_established(struct ibd_conn *conn, const struct rdma_conn_param *reply)
{
	spin_lock_bh(&conn->ep->lock);
	conn->may_read = conn->hello.reads_out;
	if (conn->passive)
		ibd_conn_establish(conn, NULL, 0);
	else
		ibd_conn_establish(conn, reply->private_data, reply->private_data_len);
	spin_unlock_bh(&conn->ep->lock);
}

/* With a QP of our own, the last message of the handshake is ours to send. */
static int ibd_cm_response(struct ibd_conn *conn, const struct rdma_conn_param *reply)
{
	struct ibd_hello *hello = &conn->hello;
	int err;

	hello->reads_out = min(hello->reads_out, reply->initiator_depth);
	err = ibd_qp_ready(conn->qp, conn->id, hello->reads_in, hello->reads_out) ?:
	      rdma_accept(conn->id, NULL);
	if (!err)
		ibd_cm_established(conn, reply);
	return err;
}

/* The status cannot tell: a destroyed id and a failed accept give the same. */
static void ibd_cm_rejected(struct ibd_conn *conn, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;

	if (conn->phase == IBD_ESTABLISHED) {
		ibd_cm_fail(conn, IBD_END_PEER, NULL);
	} else if (conn->passive || param->private_data_len < IBD_REJECT_MARKER_SIZE ||
		   memcmp(param->private_data, IBD_REJECT_MARKER, IBD_REJECT_MARKER_SIZE)) {
		ibd_cm_fail(conn, IBD_END_FAULT, "the request was refused or withdrawn");
	} else {
		spin_lock_bh(&conn->ep->lock);
		if (!conn->reason)
			ibd_conn_keep_private(conn, param->private_data + IBD_REJECT_MARKER_SIZE,
					      param->private_data_len - IBD_REJECT_MARKER_SIZE);
		ibd_conn_end(conn, IBD_END_REJECTED);
		spin_unlock_bh(&conn->ep->lock);
	}
}

static void ibd_cm_dispatch(struct ibd_conn *conn, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		ibd_cm_check(conn, ibd_cm_addr_resolved(conn), "cannot resolve the route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		ibd_cm_check(conn, ibd_cm_route_resolved(conn), "cannot connect");
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		ibd_cm_check(conn, ibd_cm_response(conn, &event->param.conn),
			     "cannot start the QP");
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		ibd_cm_established(conn, &event->param.conn);
		break;
	case RDMA_CM_EVENT_REJECTED:
		ibd_cm_rejected(conn, event);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		/* Only a peer that was connected says so, whatever got lost. */
		if (conn->passive && !conn->ia->iwarp)
			ibd_cm_established(conn, NULL);
		ibd_cm_fail(conn, IBD_END_PEER, NULL);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		ibd_cm_fail(conn, IBD_END_UNREACHABLE, rdma_event_msg(event->event));
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		ibd_cm_fail(conn, IBD_END_FAULT, rdma_event_msg(event->event));
	}
}

int ibd_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_conn *conn = id->context;
	unsigned int noio;

	guard(mutex)(&conn->mutex);
	if (id != conn->id)
		return 0;
	if (!conn->ep) {
		conn->abandoned = true;
		return 0;
	}

	trace_dat_cm_event(conn->ep, event);
	ibd_dbg("EP %#lx: %s, status %d", ibd_id(&conn->ep->obj),
		rdma_event_msg(event->event), event->status);
	conn->answer_due = false;
	if (event->event == RDMA_CM_EVENT_DISCONNECTED || event->event == RDMA_CM_EVENT_REJECTED)
		complete(&conn->peer_left);
	if (READ_ONCE(conn->reason))
		return 0;
	noio = memalloc_noio_save();
	ibd_cm_dispatch(conn, event);
	memalloc_noio_restore(noio);
	return 0;
}

/* Under the handler lock and conn->mutex. A failure becomes the EP's event. */
void ibd_cm_accept(struct ibd_conn *conn, const void *data, u8 size)
{
	struct rdma_conn_param param = ibd_cm_param(conn, data, size);
	struct ibd_hello *hello = &conn->hello;

	ibd_cm_tune(conn, conn->id);
	ibd_cm_check(conn, conn->abandoned ? -ECONNRESET :
		     ibd_cm_start_qp(conn, IBD_HANDSHAKE) ?:
		     ibd_qp_ready(conn->qp, conn->id, hello->reads_in, hello->reads_out) ?:
		     rdma_accept(conn->id, &param),
		     "cannot accept");
}
