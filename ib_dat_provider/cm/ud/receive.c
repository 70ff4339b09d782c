// SPDX-License-Identifier: GPL-2.0-only
/*
 * A message goes to its exchange. One that has none is a new request, or gets an answer that
 * takes no memory. Answers go to where the packet came from, whatever the message says.
 *
 * A flood costs bounded memory: only so many messages wait for the way back to be resolved,
 * and only so many requests for a place in the backlog or, once refused, for their release.
 */
#include <rdma/ib_addr.h>

#include "cm/ud/conn.h"
#include "cm/ud/receive.h"
#include "ep/cr.h"

#define IBD_MAX_PARKED		1024
#define IBD_MAX_REFUSED		1024
/* Each takes one of the port's workers, which connects need too. */
#define IBD_MAX_STRANGERS	256

/* A message that waits for its peer. */
struct ibd_parked {
	struct ibd_waiter waiter;
	struct ibd_manager *manager;
	struct ibd_av from;
	struct ucm_message message;
};

/* On RoCE the packet shows both addresses, so the sender's word is not needed. */
static void ibd_request_ip(union ibd_addr *addr, const struct ibd_peer *peer,
			   const union ib_gid *on_packet, const u8 *in_message, int ifindex)
{
	union ib_gid gid;

	memset(addr, 0, sizeof(*addr));
	memcpy(&gid, ibd_is_roce(peer->manager->qp.port) ? on_packet->raw : in_message,
	       sizeof(gid));
	rdma_gid2ip((struct sockaddr *)addr, &gid);
	if (ibd_addr_is_link_local(addr))
		addr->in6.sin6_scope_id = ifindex;
}

static void ibd_request_ib_address(union ibd_addr *addr, const struct ucm_end *end)
{
	struct ibd_av av = { .qpn = end->manager_qpn, .lid = end->lid, .sl = end->sl };

	memcpy(&av.remote_gid, end->gid, sizeof(av.remote_gid));
	ibd_av_export(&av, (struct dat_ib_address *)addr);
}

static struct ibd_sp *ibd_manager_find_sp(struct ibd_peer *peer, const struct ucm_message *request)
{
	u16 port = request->to.port;
	union ibd_addr local;
	struct ibd_sp *sp;

	lockdep_assert_held(&peer->manager->listen_mutex);

	ibd_request_ip(&local, peer, &peer->av.local_gid, request->to.ip, 0);
	hash_for_each_possible(peer->manager->sps, sp, by_port, port)
		if (ibd_qual_to_port(sp->conn_qual) == port &&
		    sp->datagram == (request->from.qp_type == UCM_QP_UD) &&
		    (!sp->one_address || ibd_addr_same(&sp->address, &local)))
			return sp;
	return NULL;
}

static void ibd_exchange_take_request(struct ibd_exchange *exchange, struct ibd_peer *peer,
				      const struct ucm_message *request)
{
	struct ibd_conn_params *params = &exchange->conn.params;
	struct ucm_message *ours = &exchange->ours;
	int ifindex;

	guard(mutex)(&exchange->mutex);
	exchange->conn.passive = true;
	exchange->path_mtu = ibd_peer_own_mtu(peer, &ifindex);
	ours->from.port = request->to.port;
	ours->from.lid = request->to.lid;
	ours->to = request->from;
	ibd_exchange_enter(exchange, peer);
	ibd_exchange_learn(exchange, request);
	ours->mtu = exchange->path_mtu;

	if (memchr_inv(request->to.ip, 0, sizeof(request->to.ip))) {
		ibd_request_ip(&params->local, peer, &peer->av.local_gid, request->to.ip, ifindex);
		ibd_request_ip(&params->remote, peer, &peer->av.remote_gid, request->from.ip,
			       ifindex);
	} else {
		struct ucm_end from = request->from;

		if (ibd_is_roce(peer->manager->qp.port))
			memcpy(from.gid, &peer->av.remote_gid, sizeof(from.gid));
		ibd_request_ib_address(&params->local, &ours->from);
		ibd_request_ib_address(&params->remote, &from);
	}
	params->remote_qual = (u16)request->from.port;
	params->reads_in = request->reads_out;
	params->reads_out = request->reads_in;
	params->path.tos = request->tos;
	params->datagram = request->from.qp_type == UCM_QP_UD;
	exchange->machine.datagram = params->datagram;
	ibd_exchange_step(exchange, UCM_REQ);
}

/* Returns true if the request is to be refused, and then sets the reason in @answer. */
static bool ibd_manager_request(struct ibd_peer *peer, const struct ucm_message *request,
				struct ucm_message *answer)
{
	struct ibd_manager *manager = peer->manager;
	struct ibd_exchange *exchange;
	struct ibd_sp *sp;

	guard(mutex)(&manager->listen_mutex);
	/* A copy that was parked may have come in just now. */
	exchange = ibd_exchange_find(manager, &peer->av, request);
	if (exchange) {
		ibd_exchange_put(exchange);
		return false;
	}
	sp = ibd_manager_find_sp(peer, request);
	if (!sp)
		return true;
	answer->refusal = UCM_BUSY;
	if (!ibd_cr_may_arrive(sp) || atomic_read(&manager->refused) >= IBD_MAX_REFUSED)
		return true;

	/* Without memory it counts as lost. */
	exchange = ibd_exchange_alloc(sp->ia, manager);
	if (exchange) {
		ibd_exchange_take_request(exchange, peer, request);
		ibd_cr_arrive(sp, &exchange->conn);
	}
	return false;
}

static void ibd_parked_done(struct ibd_waiter *waiter, int err)
{
	struct ibd_parked *parked = container_of(waiter, struct ibd_parked, waiter);
	struct ibd_manager *manager = parked->manager;

	spin_lock(&manager->lock);
	manager->parked--;
	spin_unlock(&manager->lock);
	if (!err)
		ibd_manager_receive(&manager->qp, &parked->from, &parked->message);
	kfree(parked);
}

/* Keeps the message until its sender can be answered. If that cannot be, it counts as lost. */
static void ibd_manager_park(struct ibd_manager *manager, const struct ibd_av *from,
			     const struct ucm_message *message)
{
	struct ibd_parked *parked = kmalloc(sizeof(*parked), GFP_KERNEL);
	int err = -EBUSY;
	bool room;

	if (!parked)
		return;
	*parked = (struct ibd_parked){ { .done = ibd_parked_done }, manager, *from, *message };
	spin_lock(&manager->lock);
	room = manager->parked++ < IBD_MAX_PARKED && manager->resolving < IBD_MAX_STRANGERS;
	spin_unlock(&manager->lock);
	if (room)
		err = ibd_peer_resolve(manager, from, &parked->waiter);
	if (err != -EINPROGRESS)
		ibd_parked_done(&parked->waiter, err);
}

void ibd_manager_receive(struct ibd_cm_qp *qp, const struct ibd_av *from,
			 const struct ucm_message *message)
{
	struct ibd_manager *manager = container_of(qp, struct ibd_manager, qp);
	struct ibd_exchange *exchange = ibd_exchange_find(manager, from, message);
	struct ucm_message answer;
	struct ibd_peer *peer;

	if (exchange) {
		ibd_exchange_receive(exchange, message);
		ibd_exchange_put(exchange);
		return;
	}
	if (!ucm_answer_stray(message, &answer))
		return;
	peer = ibd_peer_find(manager, from);
	if (!peer)
		return ibd_manager_park(manager, from, message);
	if (message->op != UCM_REQ || ibd_manager_request(peer, message, &answer))
		ibd_peer_send(peer, &answer);
	ibd_peer_put(peer);
}
