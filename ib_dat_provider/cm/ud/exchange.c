// SPDX-License-Identifier: GPL-2.0-only
/*
 * Running the state machine: finding the exchange of a message, and doing what a step says.
 *
 * An exchange outlives its conn's EP and IA, so that a free never waits for a peer, and the
 * peer still hears of it when messages are lost. Only so many linger like that. Beyond it
 * the oldest is forgotten, and its peer gets the answers that any stranger would.
 */
#include "cm/ud/exchange.h"
#include "cm/ud/host.h"
#include "ep/state.h"

#define IBD_MAX_LINGERING	8192

static_assert(UCM_MAX_DATA <= IBD_PRIVATE_ROOM);

static void ibd_exchange_free(struct kref *kref)
{
	struct ibd_exchange *exchange = container_of(kref, struct ibd_exchange, kref);

	ibd_peer_put(exchange->peer);
	ibd_manager_put(exchange->manager);
	kfree(exchange);
}

void ibd_exchange_put(struct ibd_exchange *exchange)
{
	kref_put(&exchange->kref, ibd_exchange_free);
}

/* Has the timer's work run after @delay. The caller, or the table, has another reference. */
void ibd_exchange_kick(struct ibd_exchange *exchange, unsigned long delay)
{
	kref_get(&exchange->kref);
	if (mod_delayed_work(exchange->manager->qp.port->conn_wq, &exchange->timer, delay))
		ibd_exchange_put(exchange);
}

static void ibd_exchange_stop_timer(struct ibd_exchange *exchange)
{
	exchange->due = 0;
	if (cancel_delayed_work(&exchange->timer))
		ibd_exchange_put(exchange);
}

static u32 ibd_exchange_key(const struct ibd_av *av, u16 our_port, u16 their_port)
{
	return ibd_av_hash(av) ^ (our_port << 16 | their_port);
}

static bool ibd_ports_are_taken(struct ibd_manager *manager, const struct ibd_av *av, u16 ours,
				u16 theirs)
{
	struct ibd_exchange *other;

	hash_for_each_possible(manager->exchanges, other, by_ports,
			       ibd_exchange_key(av, ours, theirs))
		if (other->ours.from.port == ours && (u16)other->ours.to.port == theirs &&
		    ibd_av_same(&other->peer->av, av))
			return true;
	return false;
}

/*
 * A stock peer tells connections apart by their ports alone, so they are used in turn. If all
 * are taken, one is used twice, which our ids allow.
 */
static u16 ibd_choose_port(struct ibd_manager *manager, const struct ibd_av *av, u16 theirs)
{
	int tries = U16_MAX;

	do
		manager->next_port = manager->next_port % U16_MAX + 1;
	while (ibd_ports_are_taken(manager, av, manager->next_port, theirs) && --tries);
	return manager->next_port;
}

/* Gives the exchange its peer, or another one, and lets that peer's messages find it. */
void ibd_exchange_enter(struct ibd_exchange *exchange, struct ibd_peer *peer)
{
	struct ibd_manager *manager = exchange->manager;
	struct ucm_message *ours = &exchange->ours;

	lockdep_assert_held(&exchange->mutex);

	kref_get(&peer->kref);
	spin_lock(&manager->lock);
	if (hash_hashed(&exchange->by_ports))
		hash_del(&exchange->by_ports);
	else
		kref_get(&exchange->kref);
	if (!ours->from.port && !exchange->conn.passive)
		ours->from.port = ibd_choose_port(manager, &peer->av, ours->to.port);
	ours->from.manager_qpn = manager->qpn;
	/* RoCE has no LIDs. A stock peer must get back whichever it thinks that we have. */
	ours->from.lid = peer->own_lid ?: ours->from.lid;
	memcpy(ours->from.gid, &peer->own_gid, sizeof(ours->from.gid));
	ours->to.manager_qpn = peer->av.qpn;
	hash_add(manager->exchanges, &exchange->by_ports,
		 ibd_exchange_key(&peer->av, ours->from.port, ours->to.port));
	swap(exchange->peer, peer);
	spin_unlock(&manager->lock);
	ibd_peer_put(peer);
}

/* Returns it with a reference, or NULL. */
struct ibd_exchange *ibd_exchange_find(struct ibd_manager *manager, const struct ibd_av *from,
				       const struct ucm_message *message)
{
	struct ibd_exchange *exchange;

	spin_lock(&manager->lock);
	hash_for_each_possible(manager->exchanges, exchange, by_ports,
			       ibd_exchange_key(from, message->to.port, message->from.port)) {
		if (ucm_matches(&exchange->ours, exchange->conn.passive, message) &&
		    ibd_av_same(&exchange->peer->av, from)) {
			kref_get(&exchange->kref);
			break;
		}
	}
	spin_unlock(&manager->lock);
	return exchange;
}

/* Takes the exchange out of the table if nothing more is to be said in it. */
void ibd_exchange_settle(struct ibd_exchange *exchange)
{
	struct ibd_manager *manager = exchange->manager;
	u8 state = exchange->machine.state;
	bool over;

	lockdep_assert_held(&exchange->mutex);

	if (state == UCM_CONNECTED)
		ibd_exchange_stop_timer(exchange);
	if (state != UCM_DONE && !exchange->released)
		return;
	spin_lock(&manager->lock);
	/* Without an IA there is no listener, to which a late request could look new. */
	over = hash_hashed(&exchange->by_ports) &&
	       (state == UCM_DONE || exchange->evicted || manager->stopped ||
		(state == UCM_TIME_WAIT && !manager->users));
	if (over) {
		hash_del(&exchange->by_ports);
		ibd_age_list_del(&manager->lingering, &exchange->by_age);
	}
	spin_unlock(&manager->lock);
	if (over) {
		exchange->machine.state = UCM_DONE;
		ibd_exchange_stop_timer(exchange);
		ibd_exchange_put(exchange);
	}
}

/* The conn has been released, and the exchange is left to finish by itself. */
void ibd_exchange_linger(struct ibd_exchange *exchange)
{
	struct ibd_manager *manager = exchange->manager;
	struct ibd_age_list *ages = &manager->lingering;
	struct ibd_exchange *oldest;

	exchange->released = true;
	spin_lock(&manager->lock);
	if (hash_hashed(&exchange->by_ports))
		ibd_age_list_add(ages, &exchange->by_age);
	if (ages->count > IBD_MAX_LINGERING) {
		oldest = list_first_entry(&ages->list, struct ibd_exchange, by_age);
		ibd_age_list_del(ages, &oldest->by_age);
		oldest->evicted = true;
		ibd_exchange_kick(oldest, 0);
	}
	spin_unlock(&manager->lock);
	ibd_exchange_settle(exchange);
}

/* Has each lingering exchange look whether it is still needed. */
void ibd_exchanges_hurry(struct ibd_manager *manager)
{
	struct ibd_exchange *exchange;

	lockdep_assert_held(&manager->lock);

	list_for_each_entry(exchange, &manager->lingering.list, by_age)
		ibd_exchange_kick(exchange, 0);
}

static void ibd_exchange_resolve(struct ibd_exchange *exchange, enum dat_end_reason failure)
{
	struct ibd_resolution *resolution = &exchange->resolution;

	if (resolution->done)
		return;
	resolution->failure = failure;
	/* Whoever sees this sees the rest. */
	smp_store_release(&resolution->done, true);
	wake_up_all(&exchange->manager->qp.port->wait);
}

/* Ends the conn, whose teardown or release then closes the exchange. */
void ibd_exchange_fail(struct ibd_exchange *exchange, enum ibd_reason reason,
		       enum dat_end_reason cause, const char *what)
{
	if (exchange->machine.datagram)
		ibd_exchange_resolve(exchange, cause);
	else if (ibd_exchange_is_wanted(exchange))
		ibd_conn_fail(&exchange->conn, reason, cause, what);
}

static void ibd_exchange_established(struct ibd_exchange *exchange)
{
	struct ibd_conn *conn = &exchange->conn;

	if (exchange->machine.datagram)
		return ibd_exchange_resolve(exchange, DAT_END_NONE);
	if (!ibd_exchange_is_wanted(exchange))
		return;
	ibd_ep_lock(conn->ep);
	ibd_conn_establish(conn, conn->params.data, conn->passive ? 0 : conn->params.size);
	ibd_ep_unlock(conn->ep);
}

static void ibd_exchange_refused(struct ibd_exchange *exchange)
{
	u8 refusal = exchange->conn.passive ? UCM_GAVE_UP : exchange->refusal;

	if (refusal == UCM_BUSY) {
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_BACKLOG_FULL,
				  "the listener's backlog is full");
	} else if (refusal == UCM_NO_LISTENER) {
		/* The QP's number may by now be that of another namespace's manager. */
		if (exchange->by_ip)
			ibd_host_forget(exchange->manager, &exchange->conn.params);
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_NO_LISTENER, "nobody listens there");
	} else {
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_REFUSED,
				  "the request was refused or withdrawn");
	}
}

static void ibd_exchange_ended(struct ibd_exchange *exchange, enum ucm_outcome outcome)
{
	struct ibd_conn *conn = &exchange->conn;

	if (outcome == UCM_REFUSED)
		ibd_exchange_refused(exchange);
	else if (outcome == UCM_TIMED_OUT)
		ibd_exchange_fail(exchange, IBD_END_UNREACHABLE, DAT_END_TIMEOUT,
				  "the handshake got no answer");
	else if (outcome == UCM_DISCONNECTED)
		ibd_exchange_fail(exchange, IBD_END_PEER, DAT_END_NONE, NULL);
	else if (exchange->machine.datagram)
		ibd_exchange_resolve(exchange, DAT_END_REJECTED);
	else if (ibd_exchange_is_wanted(exchange))
		ibd_conn_rejected(conn, conn->params.data, conn->params.size);
}

/* The caller has a reference of its own. */
void ibd_exchange_step(struct ibd_exchange *exchange, unsigned int input)
{
	struct ucm_actions actions = ucm_step(&exchange->machine, input);

	lockdep_assert_held(&exchange->mutex);

	ibd_dbg("exchange %#x: input %u, state %u, sending %u", exchange->ours.from.id, input,
		exchange->machine.state, actions.send);
	if (actions.timer_ms) {
		exchange->due = ibd_in(msecs_to_jiffies(actions.timer_ms));
		ibd_exchange_kick(exchange, ibd_time_left(exchange->due));
	}
	/* Stock takes any message that it does not expect for a refusal. */
	if (actions.send && !(actions.send == UCM_WAIT && exchange->stock)) {
		exchange->ours.op = actions.send;
		exchange->ours.resends = exchange->machine.resends;
		ibd_peer_send(exchange->peer, &exchange->ours);
	}
	if (actions.established)
		ibd_exchange_established(exchange);
	if (actions.outcome)
		ibd_exchange_ended(exchange, actions.outcome);
	ibd_exchange_settle(exchange);
}

static void ibd_exchange_keep_data(struct ibd_exchange *exchange, const struct ucm_message *message)
{
	struct ibd_conn_params *params = &exchange->conn.params;

	params->size = message->size;
	memcpy(params->data, message->data, message->size);
}

/* Notes what the peer's request or reply says of it. The exchange has its peer. */
void ibd_exchange_learn(struct ibd_exchange *exchange, const struct ucm_message *offer)
{
	struct ibd_resolution *resolution = &exchange->resolution;

	spin_lock(&exchange->manager->lock);
	exchange->ours.to = offer->from;
	spin_unlock(&exchange->manager->lock);
	exchange->stock = !offer->extended;
	exchange->peer_psn = offer->psn;
	exchange->path_mtu = min(exchange->path_mtu, offer->mtu);
	ibd_exchange_keep_data(exchange, offer);

	resolution->av = exchange->peer->av;
	resolution->av.qpn = offer->from.qpn;
	resolution->mtu = ib_mtu_enum_to_int(exchange->path_mtu);
}

static void ibd_exchange_take_reply(struct ibd_exchange *exchange, const struct ucm_message *reply)
{
	struct ibd_conn_params *params = &exchange->conn.params;

	ibd_exchange_learn(exchange, reply);
	if (!ibd_exchange_is_wanted(exchange))
		return;
	params->reads_out = min(params->reads_out, reply->reads_in);
	if (reply->from.qp_type != exchange->ours.from.qp_type)
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_REFUSED,
				  "the peer has answered with another kind of EP");
	else if (!exchange->machine.datagram && !ibd_exchange_aim_qp(exchange))
		ibd_exchange_fail(exchange, IBD_END_FAULT, DAT_END_LOCAL_FAULT, "cannot start the QP");
	else
		ibd_exchange_step(exchange, UCM_QP_READY);
}

void ibd_exchange_receive(struct ibd_exchange *exchange, const struct ucm_message *message)
{
	/* A datagram EP's caller reads the answer without our mutex, once it has been given one. */
	bool asking;

	guard(mutex)(&exchange->mutex);
	asking = exchange->machine.state == UCM_AWAIT_REP && !exchange->resolution.done;
	if (message->op == UCM_DREQ || message->op == UCM_DREP || message->op == UCM_REFUSE)
		complete_all(&exchange->peer_left);
	exchange->refusal = message->op == UCM_REFUSE ? message->refusal : UCM_GAVE_UP;
	if (asking && message->op == UCM_REJECT)
		ibd_exchange_keep_data(exchange, message);
	ibd_exchange_step(exchange, message->op);
	if (asking && message->op == UCM_REP)
		ibd_exchange_take_reply(exchange, message);
}
