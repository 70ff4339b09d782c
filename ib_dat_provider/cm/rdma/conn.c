// SPDX-License-Identifier: GPL-2.0-only
/*
 * Setting up a conn over rdma_cm. The wire is plain rdma_cm, with no header of ours.
 *
 * Each step runs under the id's handler lock and the conn's mutex, most of them in the event
 * handler, which never destroys an id and never waits for a consumer. No step begins once
 * the conn has a reason to end, and from then on its EP and its IA may go at any time.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "cm/rdma/conn.h"
#include "ep/conn_work.h"
#include "ep/state.h"
#include "queue/trace.h"

#define IBD_MAX_NEW_PORTS	8
/* A passing state of the fabric is waited out in so many pauses. */
#define IBD_MAX_PAUSES		50
#define IBD_PAUSE		msecs_to_jiffies(200)
#define IBD_HANDSHAKE_GRACE	msecs_to_jiffies(200)

/* uDAPL starts a consumer's reject with this, and no other reject has it. */
#define IBD_REJECT_MARKER	"\x02\x00\x02\x00"
#define IBD_REJECT_MARKER_SIZE	4
/* This one is ours, for a full backlog. To any other peer it is a plain refusal. */
#define IBD_BUSY_MARKER		"busy"

static_assert(IBD_MAX_PRIVATE_DATA <= IBD_PRIVATE_ROOM);

struct ibd_rdma_conn {
	struct ibd_conn conn;

	struct mutex mutex;		/* protects all down to the gap */
	struct rdma_cm_id *id;
	unsigned long ep_id;		/* for logs and traces, which may outlast the EP */
	u8 new_ports;			/* numbers that were tried after the first */
	u8 resolves;			/* of the address, that have been started */
	u8 pauses;
	bool resolve_due;		/* the connect work is to start another */
	bool path_due;			/* a path query is under way; the release reads this */
	bool answer_due;		/* iw_cm keeps the QP until it comes */
	bool abandoned;			/* a request whose sender has given up */

	ibd_time_t notify_at;		/* only the conn's work uses this */
	struct completion begun;
	struct completion peer_left;
	struct ibd_connector connector;
	struct delayed_work connect;	/* for the steps that no handler may take */
};

/* kmalloc would waste over a quarter. */
static struct kmem_cache *ibd_rdma_conn_cache;

int ibd_rdma_conns_init(void)
{
	ibd_rdma_conn_cache = KMEM_CACHE(ibd_rdma_conn, SLAB_HWCACHE_ALIGN);
	return ibd_rdma_conn_cache ? 0 : -ENOMEM;
}

void ibd_rdma_conns_exit(void)
{
	kmem_cache_destroy(ibd_rdma_conn_cache);
}

static struct ibd_rdma_conn *to_rdma_conn(struct ibd_conn *conn)
{
	return container_of(conn, struct ibd_rdma_conn, conn);
}

static void ibd_rdma_fail(struct ibd_rdma_conn *rc, enum ibd_reason reason,
			  enum dat_end_reason cause, const char *what)
{
	lockdep_assert_held(&rc->mutex);

	ibd_conn_fail(&rc->conn, reason, cause, what);
}

/* InfiniBand and RoCE pad a reply far beyond what a consumer can have sent. */
static u8 ibd_private_size(u8 length)
{
	return min_t(u8, length, IBD_MAX_PRIVATE_DATA);
}

/* Ends the conn if a step has returned an error. */
static void ibd_rdma_check(struct ibd_rdma_conn *rc, int err, const char *what)
{
	bool unreachable = err == -EHOSTUNREACH || err == -ENETUNREACH ||
			   err == -ETIMEDOUT || err == -ENETDOWN || err == -ENODEV;

	if (!err)
		return;
	ibd_dbg("EP %#lx: %s: error %d", rc->ep_id, what, err);
	if (unreachable)
		ibd_rdma_fail(rc, IBD_END_UNREACHABLE, DAT_END_UNREACHABLE, what);
	else if (err == -ECONNREFUSED)
		ibd_rdma_fail(rc, IBD_END_FAULT, DAT_END_NO_LISTENER, "nobody listens there");
	else
		ibd_rdma_fail(rc, IBD_END_FAULT,
			      err == -ECONNRESET ? DAT_END_REFUSED : DAT_END_LOCAL_FAULT, what);
}

/* A second try on this id would wait for its handler, so the connect work makes a new one. */
static void ibd_rdma_start_again(struct ibd_rdma_conn *rc, unsigned long delay)
{
	rc->resolve_due = true;
	queue_delayed_work(rc->conn.ia->port->connect_wq, &rc->connect, delay);
}

/* For a refusal that only says that the fabric is changing. */
static void ibd_rdma_wait_out(struct ibd_rdma_conn *rc, const char *what)
{
	if (rc->pauses++ < IBD_MAX_PAUSES)
		ibd_rdma_start_again(rc, IBD_PAUSE);
	else
		ibd_rdma_fail(rc, IBD_END_UNREACHABLE, DAT_END_UNREACHABLE, what);
}

static void ibd_rdma_tune(struct ibd_rdma_conn *rc)
{
	if (rc->conn.params.path.tos)
		rdma_set_service_type(rc->id, rc->conn.params.path.tos);
	if (rc->conn.ia->limits.transport == DAT_TRANSPORT_ROCE)
		rdma_set_ack_timeout(rc->id, IBD_ACK_TIMEOUT);
}

static void ibd_rdma_resolve(struct ibd_rdma_conn *rc)
{
	struct ibd_conn_params *params = &rc->conn.params;
	unsigned int msecs = rc->resolves++ ? IBD_RESOLVE_MS - IBD_FIRST_RESOLVE_MS :
					      IBD_FIRST_RESOLVE_MS;
	union ibd_addr remote = params->remote;

	ibd_rdma_tune(rc);
	ibd_addr_set_port(&remote, ibd_qual_to_port(params->remote_qual));
	ibd_rdma_check(rc, rdma_resolve_addr(rc->id, &params->local.sa, &remote.sa, msecs),
		       "cannot resolve the address");
}

static int ibd_rdma_addr_resolved(struct ibd_rdma_conn *rc)
{
	struct ibd_ep *ep = rc->conn.ep;
	int err;

	if (!ibd_id_is_on(rc->id, rc->conn.ia->port))
		return -ENODEV;
	ibd_ep_lock(ep);
	ep->local_qual = ibd_addr_port(ibd_id_local(rc->id));
	ibd_ep_unlock(ep);
	err = rdma_resolve_route(rc->id, IBD_RESOLVE_MS);
	WRITE_ONCE(rc->path_due, !err);
	if (err != -EAGAIN)
		return err;
	/* After an event of the port, the kernel has yet to learn where the subnet manager is. */
	ibd_rdma_wait_out(rc, "the port has no subnet manager");
	return 0;
}

static int ibd_rdma_start_qp(struct ibd_rdma_conn *rc, enum ibd_conn_state state)
{
	int err;

	/* An earlier id may have done this. */
	if (rc->conn.state != IBD_CONN_STARTING)
		return 0;
	err = ibd_id_init_qp(rc->id, rc->conn.qp.hw);
	if (!err)
		ibd_conn_take_receives(&rc->conn, state);
	return err;
}

static struct rdma_conn_param ibd_rdma_param(struct ibd_conn *conn, const void *data, u8 size)
{
	return (struct rdma_conn_param){
		.private_data = size ? data : NULL,
		.private_data_len = size,
		.responder_resources = conn->params.reads_in,
		.initiator_depth = conn->params.reads_out,
		.retry_count = IBD_RETRIES,
		.rnr_retry_count = IBD_RNR_RETRIES,
		.srq = !!conn->qp.srq,
		.qp_num = conn->qp.hw->qp_num,
	};
}

static int ibd_rdma_route_resolved(struct ibd_rdma_conn *rc)
{
	struct ibd_conn *conn = &rc->conn;
	struct rdma_conn_param param = ibd_rdma_param(conn, conn->params.data, conn->params.size);
	int err;

	if (!ibd_has_quirk(&conn->qp, CONNECT_BLOCKS))
		return ibd_rdma_start_qp(rc, IBD_CONN_HANDSHAKE) ?:
		       rdma_connect_locked(rc->id, &param);

	err = ibd_rdma_start_qp(rc, IBD_CONN_CONNECTING);
	if (!err)
		queue_delayed_work(conn->ia->port->connect_wq, &rc->connect, 0);
	return err;
}

static void ibd_rdma_established(struct ibd_rdma_conn *rc, const struct rdma_conn_param *reply)
{
	struct ibd_conn *conn = &rc->conn;

	if (conn->qp.quirks & IBD_QUIRKS_TCP_PEEK && !conn->qp.peek.sock)
		ibd_tcp_peek_open(&conn->qp.peek, ibd_id_net(rc->id), ibd_id_local(rc->id),
				  ibd_id_remote(rc->id), rc->id->route.addr.dev_addr.bound_dev_if);
	if (conn->ia->limits.transport == DAT_TRANSPORT_ROCE)
		conn->path_mtu = ib_mtu_enum_to_int(rc->id->route.path_rec->mtu);
	ibd_ep_lock(conn->ep);
	if (conn->passive)
		ibd_conn_establish(conn, NULL, 0);
	else
		ibd_conn_establish(conn, reply->private_data,
				   ibd_private_size(reply->private_data_len));
	ibd_ep_unlock(conn->ep);
}

/* With a QP of our own, the last message of the handshake is ours to send. */
static int ibd_rdma_response(struct ibd_rdma_conn *rc, const struct rdma_conn_param *reply)
{
	struct ibd_conn_params *params = &rc->conn.params;
	int err;

	params->reads_out = min(params->reads_out, reply->initiator_depth);
	err = ibd_id_ready_qp(rc->id, rc->conn.qp.hw, params->reads_in, params->reads_out,
			      &params->path) ?:
	      rdma_accept(rc->id, NULL);
	if (!err)
		ibd_rdma_established(rc, reply);
	return err;
}

static bool ibd_reject_has(const struct rdma_conn_param *reply, const char *marker)
{
	return reply->private_data_len >= IBD_REJECT_MARKER_SIZE &&
	       !memcmp(reply->private_data, marker, IBD_REJECT_MARKER_SIZE);
}

/* Only a marker tells who refused: a destroyed id and a failed accept have the same status. */
static void ibd_rdma_rejected(struct ibd_rdma_conn *rc, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *reply = &event->param.conn;
	struct ibd_conn *conn = &rc->conn;

	if (conn->state == IBD_CONN_ESTABLISHED) {
		ibd_rdma_fail(rc, IBD_END_PEER, DAT_END_NONE, NULL);
	} else if (!conn->passive && event->status == IB_CM_REJ_STALE_CONN) {
		/* Our QP has the number of one that the peer had not seen end. It ends that now. */
		ibd_rdma_wait_out(rc, "the peer keeps an old connection to this QP number");
	} else if (!conn->passive && ibd_reject_has(reply, IBD_BUSY_MARKER)) {
		ibd_rdma_fail(rc, IBD_END_FAULT, DAT_END_BACKLOG_FULL, "the listener's backlog is full");
	} else if (conn->passive || !ibd_reject_has(reply, IBD_REJECT_MARKER)) {
		bool nobody = event->status == IB_CM_REJ_INVALID_SERVICE_ID ||
			      event->status == -ECONNREFUSED;

		ibd_rdma_check(rc, nobody ? -ECONNREFUSED : -ECONNRESET,
			       "the request was refused or withdrawn");
	} else {
		ibd_conn_rejected(conn, reply->private_data + IBD_REJECT_MARKER_SIZE,
				  ibd_private_size(reply->private_data_len -
						   IBD_REJECT_MARKER_SIZE));
	}
}

static const char *ibd_route_error_text(const struct ibd_rdma_conn *rc, int status)
{
	if (rc->conn.ia->limits.transport != DAT_TRANSPORT_INFINIBAND)
		return rdma_event_msg(RDMA_CM_EVENT_ROUTE_ERROR);
	return status == -ETIMEDOUT ? "the subnet manager does not answer" :
	       "the subnet manager gives no path: check that one end is a full member of the partition";
}

static void ibd_rdma_dispatch(struct ibd_rdma_conn *rc, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		ibd_rdma_check(rc, ibd_rdma_addr_resolved(rc), "cannot resolve the route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		ibd_rdma_check(rc, ibd_rdma_route_resolved(rc), "cannot connect");
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		ibd_rdma_check(rc, ibd_rdma_response(rc, &event->param.conn), "cannot start the QP");
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		ibd_rdma_established(rc, &event->param.conn);
		break;
	case RDMA_CM_EVENT_REJECTED:
		ibd_rdma_rejected(rc, event);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		/* Only a peer that was connected says so, even if its last message was lost. */
		if (rc->conn.passive && !rc->conn.ia->iwarp)
			ibd_rdma_established(rc, NULL);
		ibd_rdma_fail(rc, IBD_END_PEER, DAT_END_NONE, NULL);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (event->status == -ETIMEDOUT && rc->resolves == 1)
			ibd_rdma_start_again(rc, 0);
		else
			ibd_rdma_fail(rc, IBD_END_UNREACHABLE, DAT_END_UNREACHABLE,
				      rdma_event_msg(event->event));
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		ibd_rdma_fail(rc, IBD_END_UNREACHABLE, DAT_END_UNREACHABLE,
			      ibd_route_error_text(rc, event->status));
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
		ibd_rdma_fail(rc, IBD_END_UNREACHABLE, DAT_END_TIMEOUT, "the handshake got no answer");
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		ibd_rdma_fail(rc, IBD_END_FAULT, event->event == RDMA_CM_EVENT_ADDR_CHANGE ?
			      DAT_END_UNREACHABLE : DAT_END_ADAPTER_GONE,
			      rdma_event_msg(event->event));
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		ibd_rdma_fail(rc, IBD_END_FAULT, DAT_END_REFUSED, rdma_event_msg(event->event));
	}
}

static int ibd_rdma_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ibd_rdma_conn *rc = id->context;
	unsigned int noio;

	guard(mutex)(&rc->mutex);
	if (id != rc->id)
		return 0;
	if (READ_ONCE(rc->conn.state) == IBD_CONN_NEW) {
		rc->abandoned = true;
		return 0;
	}

	trace_dat_cm_event(rc->ep_id, event->event, event->status);
	ibd_dbg("EP %#lx: %s, status %d", rc->ep_id, rdma_event_msg(event->event), event->status);
	rc->answer_due = false;
	if (rc->path_due) {
		smp_store_mb(rc->path_due, false);	/* wake_up_var() needs the barrier */
		wake_up_var(&rc->path_due);
	}
	if (event->event == RDMA_CM_EVENT_DISCONNECTED || event->event == RDMA_CM_EVENT_REJECTED)
		complete(&rc->peer_left);
	if (READ_ONCE(rc->conn.reason) || rc->resolve_due)
		return 0;
	noio = memalloc_noio_save();
	ibd_rdma_dispatch(rc, event);
	memalloc_noio_restore(noio);
	return 0;
}

/* Starts again from the address. The connect work then destroys the old id. */
static int ibd_rdma_resolve_anew(struct ibd_rdma_conn *rc)
{
	struct rdma_cm_id *id = ibd_id_create(ibd_id_net(rc->id), ibd_rdma_event, rc);

	if (!id)
		return -ENOMEM;
	rc->id = id;
	reinit_completion(&rc->peer_left);
	ibd_rdma_resolve(rc);
	return 0;
}

/* rdma_cm picks a port number without asking TCP, which may still have it in TIME_WAIT. */
static bool ibd_rdma_try_new_id(struct ibd_rdma_conn *rc, int err)
{
	if ((err != -EADDRNOTAVAIL && err != -EADDRINUSE) || rc->new_ports == IBD_MAX_NEW_PORTS)
		return false;
	rc->new_ports++;
	return !ibd_rdma_resolve_anew(rc);
}

static void ibd_rdma_connect_blocking(struct ibd_rdma_conn *rc)
{
	struct ibd_conn *conn = &rc->conn;
	struct rdma_conn_param param = ibd_rdma_param(conn, conn->params.data, conn->params.size);
	int err = ibd_connector_run(&rc->connector, rc->id, &param);

	if (!err) {
		rc->answer_due = conn->ia->iwarp;
		ibd_ep_lock(conn->ep);
		if (conn->state != IBD_CONN_HANDSHAKE)
			ibd_conn_set_state(conn, IBD_CONN_HANDSHAKE);
		ibd_ep_unlock(conn->ep);
	} else if (!READ_ONCE(conn->reason) && !ibd_rdma_try_new_id(rc, err)) {
		ibd_rdma_check(rc, err, "cannot connect");
	}
}

static void ibd_rdma_connect_work(struct work_struct *work)
{
	struct ibd_rdma_conn *rc = container_of(work, struct ibd_rdma_conn, connect.work);
	unsigned int noio = memalloc_noio_save();
	struct rdma_cm_id *id = rc->id;

	rdma_lock_handler(id);
	mutex_lock(&rc->mutex);
	if (!READ_ONCE(rc->conn.reason)) {
		if (rc->resolve_due)
			ibd_rdma_check(rc, ibd_rdma_resolve_anew(rc), "cannot make an id");
		else
			ibd_rdma_connect_blocking(rc);
	}
	rc->resolve_due = false;
	mutex_unlock(&rc->mutex);
	rdma_unlock_handler(id);

	if (id != rc->id)
		rdma_destroy_id(id);
	memalloc_noio_restore(noio);
}

static struct ibd_rdma_conn *ibd_rdma_conn_alloc(struct ibd_ia *ia, const struct ibd_cm_ops *cm)
{
	struct ibd_rdma_conn *rc = kmem_cache_zalloc(ibd_rdma_conn_cache, GFP_KERNEL);

	if (!rc)
		return NULL;
	ibd_conn_init(&rc->conn, ia, cm);
	mutex_init(&rc->mutex);
	init_completion(&rc->begun);
	init_completion(&rc->peer_left);
	ibd_connector_init(&rc->connector, ia->quirks);
	INIT_DELAYED_WORK(&rc->connect, ibd_rdma_connect_work);
	return rc;
}

/* Wraps the new id that a listener's handler was given, which then has its events. */
struct ibd_conn *ibd_rdma_conn_of_request(struct ibd_ia *ia, const struct ibd_cm_ops *cm,
					  struct rdma_cm_id *id,
					  const struct rdma_conn_param *request)
{
	struct ibd_rdma_conn *rc = ibd_rdma_conn_alloc(ia, cm);
	struct ibd_conn_params *params;

	if (!rc)
		return NULL;
	params = &rc->conn.params;
	ibd_addr_copy(&params->local, ibd_id_local(id));
	ibd_addr_copy(&params->remote, ibd_id_remote(id));
	params->remote_qual = ibd_addr_port(ibd_id_remote(id));
	params->reads_in = request->responder_resources;
	params->reads_out = request->initiator_depth;
	if (request->private_data) {
		params->size = ibd_private_size(request->private_data_len);
		memcpy(params->data, request->private_data, params->size);
	}
	rc->conn.passive = true;
	rc->id = id;
	id->context = rc;
	id->event_handler = ibd_rdma_event;
	return &rc->conn;
}

struct ibd_conn *ibd_rdma_create(struct ibd_ia *ia, const struct ibd_cm_ops *cm)
{
	struct ibd_rdma_conn *rc = ibd_rdma_conn_alloc(ia, cm);

	if (!rc)
		return NULL;
	rc->id = ibd_id_create(ia->net, ibd_rdma_event, rc);
	if (rc->id)
		return &rc->conn;
	ibd_rdma_free(&rc->conn);
	return NULL;
}

/*
 * Attaches the conn and takes its first step. It may then end at once, and an unlock uses
 * its mutex to the last. So the release waits until both locks have been left.
 */
static void ibd_rdma_begin(struct ibd_rdma_conn *rc, const void *data, u8 size)
{
	struct ibd_conn *conn = &rc->conn;
	struct rdma_conn_param param = ibd_rdma_param(conn, data, size);
	struct rdma_cm_id *id = rc->id;
	struct ibd_ia *ia = conn->ia;
	bool passive = conn->passive;

	rdma_lock_handler(id);
	mutex_lock(&rc->mutex);
	ibd_conn_attach(conn);
	rc->ep_id = ibd_id(&conn->ep->obj);
	if (passive) {
		/* Each change of the QP's state waits for the adapter's firmware. */
		ibd_wait_begin(ia);
		ibd_rdma_tune(rc);
		ibd_rdma_check(rc, rc->abandoned ? -ECONNRESET :
			       ibd_rdma_start_qp(rc, IBD_CONN_HANDSHAKE) ?:
			       ibd_id_ready_qp(id, conn->qp.hw, conn->params.reads_in,
					       conn->params.reads_out, &conn->params.path) ?:
			       rdma_accept(id, &param),
			       "cannot accept");
	} else {
		ibd_rdma_resolve(rc);
	}
	mutex_unlock(&rc->mutex);
	rdma_unlock_handler(id);
	complete(&rc->begun);
	if (passive)
		ibd_wait_end(ia);
}

void ibd_rdma_connect(struct ibd_conn *conn)
{
	ibd_rdma_begin(to_rdma_conn(conn), NULL, 0);
}

void ibd_rdma_accept(struct ibd_conn *conn, const void *data, u8 size)
{
	ibd_rdma_begin(to_rdma_conn(conn), data, size);
}

/* If this fails, the sender has given up, or sees a plain refusal at the release. */
void ibd_rdma_reject(struct ibd_conn *conn, const void *data, u8 size)
{
	u8 message[IBD_REJECT_MARKER_SIZE + IBD_MAX_PRIVATE_DATA] = IBD_REJECT_MARKER;

	if (size)
		memcpy(message + IBD_REJECT_MARKER_SIZE, data, size);
	rdma_reject(to_rdma_conn(conn)->id, message, IBD_REJECT_MARKER_SIZE + size,
		    IB_CM_REJ_CONSUMER_DEFINED);
}

void ibd_rdma_reject_id_busy(struct rdma_cm_id *id)
{
	rdma_reject(id, IBD_BUSY_MARKER, IBD_REJECT_MARKER_SIZE, IB_CM_REJ_CONSUMER_DEFINED);
}

void ibd_rdma_reject_busy(struct ibd_conn *conn)
{
	ibd_rdma_reject_id_busy(to_rdma_conn(conn)->id);
}

/*
 * The handshake's last message is nearly always just behind the data, so we wait for it a
 * moment. If a disconnect meets rdma_notify(), ib_cm goes on repeating its reply for over a
 * minute, and the id cannot be destroyed until then.
 */
ibd_time_t ibd_rdma_comm_est(struct ibd_conn *conn)
{
	struct ibd_rdma_conn *rc = to_rdma_conn(conn);

	if (!conn->passive || conn->ia->iwarp)
		return 0;
	rc->notify_at = rc->notify_at ?: ibd_in(IBD_HANDSHAKE_GRACE);
	if (!ibd_is_due(rc->notify_at))
		return rc->notify_at;
	rdma_notify(rc->id, IB_EVENT_COMM_EST);
	return 0;
}

void ibd_rdma_cancel(struct ibd_conn *conn)
{
	struct ibd_rdma_conn *rc = to_rdma_conn(conn);

	ibd_connector_cancel(&rc->connector);
	/* This waits for a step that is under way. Any later one sees the reason. */
	mutex_lock(&rc->mutex);
	mutex_unlock(&rc->mutex);
}

void ibd_rdma_disconnect(struct ibd_conn *conn)
{
	rdma_disconnect(to_rdma_conn(conn)->id);
}

void ibd_rdma_await_peer(struct ibd_conn *conn, unsigned long timeout)
{
	wait_for_completion_timeout(&to_rdma_conn(conn)->peer_left, timeout);
}

/* Nothing can abort an iWARP request that TCP has delivered. siw gives up after 10 s. */
bool ibd_rdma_holds_qp(struct ibd_conn *conn)
{
	struct ibd_rdma_conn *rc = to_rdma_conn(conn);

	guard(mutex)(&rc->mutex);
	return rc->answer_due;
}

void ibd_rdma_release(struct ibd_conn *conn)
{
	struct ibd_rdma_conn *rc = to_rdma_conn(conn);

	if (conn->state != IBD_CONN_NEW)
		wait_for_completion(&rc->begun);
	cancel_delayed_work_sync(&rc->connect);
	wait_var_event_timeout(&rc->path_due, !READ_ONCE(rc->path_due),
			       msecs_to_jiffies(IBD_PATH_ANSWER_MS));
	rdma_destroy_id(rc->id);
}

void ibd_rdma_free(struct ibd_conn *conn)
{
	kmem_cache_free(ibd_rdma_conn_cache, to_rdma_conn(conn));
}
