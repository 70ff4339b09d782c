// SPDX-License-Identifier: GPL-2.0-only
/*
 * What this side does in an exchange: finding the peer, asking, answering and leaving.
 *
 * To a peer that is known, the request leaves within the connect. A peer that has restarted
 * has another QP, and the only sign of that is silence. So a request that goes unanswered
 * also has the peer looked up again.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <rdma/ib_addr.h>

#include "cm/ud/conn.h"
#include "cm/ud/host.h"
#include "ep/conn_work.h"

/* In resends of a request that have had no answer. */
#define IBD_LOOK_UP_EVERY	4
#define IBD_BELIEVE_LOOKUP	3
/* How long a QP's number is kept after a connection with a stock peer. */
#define IBD_STOCK_DREP_LIMIT	(4 * HZ)
#define IBD_PACKET_LIFE		HZ
/* Each takes one of the workers that all releases of the port need. */
#define IBD_MAX_HOLDING		256

static void ibd_exchange_lookup_failed(struct ibd_exchange *exchange, int err)
{
	ibd_dbg("exchange %#x: cannot find the peer: error %d", exchange->ours.from.id, err);
	if (err == -ECONNREFUSED)
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_NO_LISTENER,
				  "nobody listens there with the UD manager");
	else if (err == -ENOMEM)
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_LOCAL_FAULT, "cannot find the peer");
	else
		ibd_exchange_fail(exchange, IBD_END_UNREACHABLE, DAT_END_UNREACHABLE,
				  err == -EPFNOSUPPORT ?
				  "the UD manager works only in the port's first partition" :
				  "cannot find the peer");
}

/* Sends the request, unless that has gone to the same peer already. */
static void ibd_exchange_ask(struct ibd_exchange *exchange, struct ibd_peer *peer)
{
	struct ibd_conn *conn = &exchange->conn;
	bool first = !exchange->peer;
	int ifindex;

	if (peer == exchange->peer)
		return;
	exchange->path_mtu = min(exchange->path_mtu, ibd_peer_own_mtu(peer, &ifindex));
	exchange->ours.mtu = exchange->path_mtu;
	exchange->ours.to.lid = peer->av.lid ?: exchange->ours.to.lid;
	memcpy(exchange->ours.to.gid, &peer->av.remote_gid, sizeof(exchange->ours.to.gid));
	if (first && !exchange->machine.datagram && !ibd_exchange_init_qp(exchange))
		return ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_LOCAL_FAULT,
					 "cannot start the QP");
	ibd_exchange_enter(exchange, peer);
	if (!exchange->machine.datagram) {
		ibd_ep_lock(conn->ep);
		conn->ep->local_qual = exchange->ours.from.port;
		ibd_ep_unlock(conn->ep);
	}
	ibd_exchange_step(exchange, UCM_CONNECT);
}

/*
 * Takes the result of starting a lookup, or of its end. After the request has left, a failure
 * proves little: the consumer may have the request, and have stopped listening since.
 */
static void ibd_exchange_note_lookup(struct ibd_exchange *exchange, int err)
{
	exchange->waiting = err == -EINPROGRESS;
	if (exchange->waiting)
		kref_get(&exchange->kref);
	else if (exchange->peer)
		exchange->lookup_error = err == -ENOMEM ? 0 : err;
	else if (err)
		ibd_exchange_lookup_failed(exchange, err);
}

/* Goes as far as the caches allow, and starts the lookup of what they lack. */
static int ibd_exchange_find_peer(struct ibd_exchange *exchange)
{
	struct ibd_manager *manager = exchange->manager;
	struct ibd_conn_params *params = &exchange->conn.params;
	struct ibd_peer *peer;
	u8 mtu = IB_MTU_4096;
	int err = 0;

	if (exchange->by_ip && !ibd_host_find(manager, params, &exchange->wanted, &mtu))
		return ibd_host_look_up(manager, params, &exchange->waiter);
	/* On RoCE that was only our own link's, which may have changed. */
	if (!ibd_is_roce(manager->qp.port))
		exchange->path_mtu = min(exchange->path_mtu, mtu);
	while (!err && !(peer = ibd_peer_find(manager, &exchange->wanted)))
		err = ibd_peer_resolve(manager, &exchange->wanted, &exchange->waiter);
	if (!err) {
		ibd_exchange_ask(exchange, peer);
		ibd_peer_put(peer);
	}
	return err;
}

static bool ibd_exchange_needs_peer(const struct ibd_exchange *exchange)
{
	return exchange->machine.state <= UCM_AWAIT_REP && ibd_exchange_is_wanted(exchange);
}

static void ibd_exchange_lookup_done(struct ibd_waiter *waiter, int err)
{
	struct ibd_exchange *exchange = container_of(waiter, struct ibd_exchange, waiter);

	mutex_lock(&exchange->mutex);
	if (ibd_exchange_needs_peer(exchange))
		ibd_exchange_note_lookup(exchange, err ?: ibd_exchange_find_peer(exchange));
	ibd_exchange_unlock(exchange);
}

static void ibd_exchange_doubt_peer(struct ibd_exchange *exchange)
{
	u8 silence = exchange->machine.silence;

	if (!exchange->by_ip || !ibd_exchange_needs_peer(exchange))
		return;
	if (exchange->lookup_error && silence > IBD_BELIEVE_LOOKUP)
		ibd_exchange_lookup_failed(exchange, exchange->lookup_error);
	else if (!exchange->waiting && !exchange->lookup_error && silence % IBD_LOOK_UP_EVERY == 1)
		ibd_exchange_note_lookup(exchange, ibd_host_look_up(exchange->manager,
								    &exchange->conn.params,
								    &exchange->waiter));
}

static void ibd_exchange_timer_work(struct work_struct *work)
{
	struct ibd_exchange *exchange = container_of(work, struct ibd_exchange, timer.work);
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&exchange->mutex);
	if (ibd_is_due(exchange->due)) {
		exchange->due = 0;
		ibd_exchange_step(exchange, UCM_TIMER);
		ibd_exchange_doubt_peer(exchange);
	} else {
		if (exchange->due)
			ibd_exchange_kick(exchange, ibd_time_left(exchange->due));
		ibd_exchange_settle(exchange);
	}
	ibd_exchange_unlock(exchange);
	memalloc_noio_restore(noio);
}

struct ibd_exchange *ibd_exchange_alloc(struct ibd_ia *ia, struct ibd_manager *manager)
{
	struct ibd_exchange *exchange = kzalloc(sizeof(*exchange), GFP_KERNEL);

	if (!exchange)
		return NULL;
	ibd_conn_init(&exchange->conn, ia, ia->cms[DAT_CM_UD]);
	exchange->manager = ibd_manager_get(manager);
	kref_init(&exchange->kref);
	mutex_init(&exchange->mutex);
	exchange->path_mtu = IB_MTU_4096;
	exchange->ours.extended = true;
	exchange->ours.from.id = get_random_u32() ?: 1;
	exchange->ours.psn = get_random_u32() & UCM_PSN_MASK;
	exchange->waiter.done = ibd_exchange_lookup_done;
	INIT_DELAYED_WORK(&exchange->timer, ibd_exchange_timer_work);
	init_completion(&exchange->peer_left);
	INIT_LIST_HEAD(&exchange->by_age);
	return exchange;
}

static void ibd_ip_to_wire(u8 *wire, union ibd_addr *addr)
{
	union ib_gid gid;

	rdma_ip2gid(&addr->sa, &gid);
	memcpy(wire, &gid, sizeof(gid));
}

static u32 ibd_exchange_aim_by_ip(struct ibd_exchange *exchange, const struct dat_connect *connect)
{
	struct ibd_conn_params *params = &exchange->conn.params;
	u32 ret = ibd_conn_aim_by_ip(&exchange->conn, connect);

	if (ret)
		return ret;
	exchange->by_ip = true;
	ibd_ip_to_wire(exchange->ours.from.ip, &params->local);
	ibd_ip_to_wire(exchange->ours.to.ip, &params->remote);
	return DAT_SUCCESS;
}

u32 ibd_ud_cm_aim(struct ibd_conn *conn, const struct dat_connect *connect)
{
	const struct dat_ib_address *remote = (const void *)connect->remote;
	struct ibd_exchange *exchange = to_exchange(conn);
	const struct sockaddr *local = connect->local;
	struct ibd_av own;
	u32 ret;

	exchange->ours.to.port = ibd_qual_to_port(connect->conn_qual);
	if (!dat_ib_is_address(connect->remote))
		return ibd_exchange_aim_by_ip(exchange, connect);

	/* A duplicate connect names the local address that is made here. */
	ret = ibd_av_of_address(&exchange->wanted, conn->ia, remote,
				local && !dat_ib_is_address(local) ? local : NULL);
	if (ret)
		return ret;
	exchange->ours.to.lid = be16_to_cpu(remote->lid);
	memcpy(&conn->params.remote, remote, sizeof(*remote));
	if (!ibd_is_roce(conn->ia->port))
		return ibd_own_ib_address(conn->ia, exchange->manager->qpn,
					  (void *)&conn->params.local);
	own = (struct ibd_av){ .remote_gid = exchange->wanted.local_gid,
			       .qpn = exchange->manager->qpn };
	ibd_av_export(&own, (void *)&conn->params.local);
	return DAT_SUCCESS;
}

static void ibd_exchange_set_data(struct ibd_exchange *exchange, const void *data, u8 size)
{
	exchange->ours.size = size;
	if (size)
		memcpy(exchange->ours.data, data, size);
}

/* Fills in what our request or reply says of this side's EP. */
static void ibd_exchange_describe(struct ibd_exchange *exchange, u32 qpn, const void *data, u8 size)
{
	const struct ibd_conn_params *params = &exchange->conn.params;
	struct ucm_message *ours = &exchange->ours;

	exchange->machine.datagram = params->datagram;
	exchange->machine.patient = exchange->conn.deadline;
	ours->from.qpn = qpn;
	ours->from.qp_type = params->datagram ? UCM_QP_UD : UCM_QP_RC;
	ours->reads_in = params->reads_in;
	ours->reads_out = params->reads_out;
	ours->tos = params->path.tos;
	ibd_exchange_set_data(exchange, data, size);
}

void ibd_ud_cm_connect(struct ibd_conn *conn)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	ibd_conn_attach(conn);
	ibd_exchange_describe(exchange, conn->qp.hw->qp_num, conn->params.data, conn->params.size);
	if (ibd_exchange_is_wanted(exchange))
		ibd_exchange_note_lookup(exchange, ibd_exchange_find_peer(exchange));
	ibd_exchange_unlock(exchange);
}

void ibd_ud_cm_accept(struct ibd_conn *conn, const void *data, u8 size)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	ibd_conn_attach(conn);
	ibd_exchange_describe(exchange, conn->qp.hw->qp_num, data, size);
	if (exchange->machine.state == UCM_ABANDONED ||
	    (ibd_exchange_init_qp(exchange) && ibd_exchange_aim_qp(exchange)))
		ibd_exchange_step(exchange, UCM_ACCEPT);
	else
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_LOCAL_FAULT, "cannot accept");
	ibd_exchange_unlock(exchange);
}

void ibd_ud_cm_offer(struct ibd_conn *conn, u32 qpn, const void *data, u8 size)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	ibd_exchange_describe(exchange, qpn, data, size);
	if (conn->passive)
		ibd_exchange_step(exchange, UCM_ACCEPT);
	else
		ibd_exchange_note_lookup(exchange, ibd_exchange_find_peer(exchange));
	ibd_exchange_unlock(exchange);
}

const struct ibd_resolution *ibd_ud_cm_resolution(struct ibd_conn *conn)
{
	return &to_exchange(conn)->resolution;
}

static void ibd_exchange_count_refusal(struct ibd_exchange *exchange)
{
	exchange->refused = true;
	atomic_inc(&exchange->manager->refused);
}

void ibd_ud_cm_reject(struct ibd_conn *conn, const void *data, u8 size)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	ibd_exchange_set_data(exchange, data, size);
	ibd_exchange_step(exchange, UCM_DECLINE);
	ibd_exchange_count_refusal(exchange);
	ibd_exchange_unlock(exchange);
}

/* The release that follows sends this. */
void ibd_ud_cm_reject_busy(struct ibd_conn *conn)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	exchange->ours.refusal = UCM_BUSY;
	ibd_exchange_count_refusal(exchange);
	ibd_exchange_unlock(exchange);
}

static void ibd_ud_cm_input(struct ibd_conn *conn, unsigned int input)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	ibd_exchange_step(exchange, input);
	ibd_exchange_unlock(exchange);
}

ibd_time_t ibd_ud_cm_comm_est(struct ibd_conn *conn)
{
	ibd_ud_cm_input(conn, UCM_DATA);
	return 0;
}

/* This waits for a step that is under way. Any later one sees the reason. */
void ibd_ud_cm_cancel(struct ibd_conn *conn)
{
	ibd_exchange_unlock(ibd_exchange_lock(conn));
}

void ibd_ud_cm_disconnect(struct ibd_conn *conn)
{
	ibd_ud_cm_input(conn, UCM_CLOSE);
}

/* An acceptor that was never established has yet to say anything that the peer could answer. */
void ibd_ud_cm_await_peer(struct ibd_conn *conn, unsigned long timeout)
{
	ibd_ud_cm_input(conn, UCM_CLOSE);
	wait_for_completion_timeout(&to_exchange(conn)->peer_left, timeout);
}

/* After the cancel these no longer change. rc.c has the reason. */
bool ibd_ud_cm_holds_qp(struct ibd_conn *conn)
{
	return to_exchange(conn)->qp_aimed && to_exchange(conn)->stock;
}

/* Waits until no packet of a stock peer can be on its way, unless the adapter is removed. */
static void ibd_exchange_hold_qp(struct ibd_exchange *exchange)
{
	struct ibd_manager *manager = exchange->manager;
	ibd_time_t deadline = ibd_in(IBD_STOCK_DREP_LIMIT);

	if (!atomic_add_unless(&manager->holding, 1, IBD_MAX_HOLDING))
		return;
	while (!READ_ONCE(manager->stopped) && !ibd_is_due(deadline) &&
	       !wait_for_completion_timeout(&exchange->peer_left, HZ / 10))
		;
	wait_event_idle_timeout(manager->qp.port->wait, READ_ONCE(manager->stopped),
				IBD_PACKET_LIFE);
	atomic_dec(&manager->holding);
}

void ibd_ud_cm_release(struct ibd_conn *conn)
{
	struct ibd_exchange *exchange = ibd_exchange_lock(conn);

	if (exchange->refused)
		atomic_dec(&exchange->manager->refused);
	ibd_exchange_step(exchange, UCM_CLOSE);
	ibd_exchange_linger(exchange);
	ibd_exchange_unlock(exchange);
	if (ibd_ud_cm_holds_qp(conn))
		ibd_exchange_hold_qp(exchange);
}

void ibd_ud_cm_free(struct ibd_conn *conn)
{
	ibd_exchange_put(to_exchange(conn));
}
