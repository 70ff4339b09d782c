/* SPDX-License-Identifier: GPL-2.0-only */
/* An exchange: the messages of one conn, from its request to the end of its time wait. */
#ifndef IBD_CM_UD_EXCHANGE_H
#define IBD_CM_UD_EXCHANGE_H

#include "cm/ud/machine.h"
#include "cm/ud/peer.h"
#include "ep/conn.h"

struct ibd_exchange {
	struct ibd_conn conn;
	struct ibd_manager *manager;	/* referenced */
	/* The conn has one, and so do the table, a queued timer, a lookup and each step. */
	struct kref kref;

	struct mutex mutex;		/* each step runs under this; it protects the rest */
	struct ucm_machine machine;
	/* What we send. Its ends change under the manager's lock too, as does the peer. */
	struct ucm_message ours;
	struct ibd_peer *peer;		/* referenced; NULL until it has been found */
	struct ibd_av wanted;		/* where the peer is to be looked for */
	bool by_ip;
	u8 path_mtu;			/* the least that we know of, as an enum ib_mtu */
	u32 peer_psn;
	bool stock;			/* the peer has none of our fields */
	bool qp_aimed;
	u8 refusal;			/* the peer's last */
	bool waiting;			/* for a lookup */
	int lookup_error;		/* of the last one that was only to make sure */
	bool refused;			/* it counts in manager->refused */
	bool released;
	ibd_time_t due;			/* the machine's timer */
	struct delayed_work timer;
	struct ibd_waiter waiter;
	struct completion peer_left;
	struct ibd_resolution resolution;

	/* Under the manager's lock. */
	struct hlist_node by_ports;
	struct list_head by_age;	/* once it has been released */
	bool evicted;
};

void ibd_exchange_put(struct ibd_exchange *exchange);
void ibd_exchange_kick(struct ibd_exchange *exchange, unsigned long delay);
void ibd_exchange_enter(struct ibd_exchange *exchange, struct ibd_peer *peer);
struct ibd_exchange *ibd_exchange_find(struct ibd_manager *manager, const struct ibd_av *from,
				       const struct ucm_message *message);
void ibd_exchange_learn(struct ibd_exchange *exchange, const struct ucm_message *offer);
void ibd_exchange_fail(struct ibd_exchange *exchange, enum ibd_reason reason,
		       enum dat_end_reason cause, const char *what);
void ibd_exchange_settle(struct ibd_exchange *exchange);
void ibd_exchange_step(struct ibd_exchange *exchange, unsigned int input);
void ibd_exchange_receive(struct ibd_exchange *exchange, const struct ucm_message *message);
void ibd_exchange_linger(struct ibd_exchange *exchange);
void ibd_exchanges_hurry(struct ibd_manager *manager);

/* rc.c */
bool ibd_exchange_init_qp(struct ibd_exchange *exchange);
bool ibd_exchange_aim_qp(struct ibd_exchange *exchange);

static inline struct ibd_exchange *to_exchange(struct ibd_conn *conn)
{
	return container_of(conn, struct ibd_exchange, conn);
}

/* A conn may end and be freed at any step, and an unlock uses its mutex to the last. */
static inline struct ibd_exchange *ibd_exchange_lock(struct ibd_conn *conn)
{
	struct ibd_exchange *exchange = to_exchange(conn);

	kref_get(&exchange->kref);
	mutex_lock(&exchange->mutex);
	return exchange;
}

static inline void ibd_exchange_unlock(struct ibd_exchange *exchange)
{
	mutex_unlock(&exchange->mutex);
	ibd_exchange_put(exchange);
}

/* Does anybody still wait for the handshake? Only then may a step touch the EP and its QP. */
static inline bool ibd_exchange_is_wanted(const struct ibd_exchange *exchange)
{
	lockdep_assert_held(&exchange->mutex);

	return !exchange->released && !READ_ONCE(exchange->conn.reason);
}

#endif /* IBD_CM_UD_EXCHANGE_H */
