/* SPDX-License-Identifier: GPL-2.0-only */
/* A conn: one attempt to connect, and the connection if that succeeds. */
#ifndef IBD_EP_CONN_H
#define IBD_EP_CONN_H

#include "ep/cm_ops.h"
#include "ep/ep.h"

/* state.c has the legal steps, and queue/trace.h the names. */
enum ibd_conn_state {
	IBD_CONN_NEW,		/* no EP has it yet, as in a request */
	IBD_CONN_STARTING,	/* its QP is still in reset */
	IBD_CONN_CONNECTING,	/* a worker is in a connect that blocks */
	IBD_CONN_HANDSHAKE,	/* our request or reply is on its way */
	IBD_CONN_ESTABLISHED,
	IBD_CONN_CLOSED,	/* torn down; only its release is left */
};

/* Why a conn ends. Together with the state that it had reached, this gives the event. */
enum ibd_reason {
	IBD_ALIVE,
	IBD_END_LOCAL,
	IBD_END_PEER,
	IBD_END_FAULT,
	IBD_END_TIMEOUT,
	IBD_END_UNREACHABLE,
	IBD_END_REJECTED,	/* by the peer's consumer */
};

/* What a request carries, in either direction. */
struct ibd_conn_params {
	union ibd_addr local;
	union ibd_addr remote;
	u64 local_qual;
	u64 remote_qual;
	u8 reads_in;	/* as seen from here */
	u8 reads_out;
	struct dat_ep_path path;	/* without its option, tos is the QoS's */
	bool datagram;			/* it only asks for a datagram EP's address */
	u8 size;
	u8 data[IBD_PRIVATE_ROOM];
};

struct ibd_keepalive {
	ibd_time_t due;			/* to send the next */
	ibd_time_t silence_ends;	/* to give up on the one that is out */
	u32 progress;			/* at the last look */
};

/* Its manager embeds this in a structure of its own. */
struct ibd_conn {
	struct ibd_qp qp;
	const struct ibd_cm_ops *cm;
	struct ibd_ia *ia;
	struct ibd_ep *ep;		/* referenced from the attach to the teardown's end */
	struct ibd_conn_params params;
	bool passive;
	u16 path_mtu;			/* on RoCE, once it is established */

	/* Under the EP's lock. */
	u8 state;
	u8 reason;
	u8 private_size;		/* for the next event */
	u8 rx_wakeups;			/* that have been sent */
	bool doorbell_due;
	ibd_time_t deadline;		/* to connect, or to close gracefully */
	ibd_time_t send_hold_until;
	ibd_time_t rx_wakeup_at;
	struct ibd_keepalive keepalive;

	struct timer_list timer;
	struct work_struct work;
	struct work_struct release;
};

u32 ibd_conn_aim_by_ip(struct ibd_conn *conn, const struct dat_connect *connect);
void ibd_conn_attach(struct ibd_conn *conn);
void ibd_conn_take_receives(struct ibd_conn *conn, enum ibd_conn_state state);
void ibd_conn_establish(struct ibd_conn *conn, const void *data, u8 size);
void ibd_conn_fail(struct ibd_conn *conn, enum ibd_reason reason, enum dat_end_reason cause,
		   const char *what);
void ibd_conn_rejected(struct ibd_conn *conn, const void *data, u8 size);
void ibd_conn_first_messages(struct ibd_conn *conn);
void ibd_conn_close(struct ibd_conn *conn);
void ibd_conn_ring_later(struct ibd_conn *conn);
void ibd_conn_release(struct ibd_conn *conn);
void ibd_ep_begin_abort(struct ibd_ep *ep, enum ibd_reason reason);
void ibd_ep_abort(struct ibd_ep *ep);

/* The EP's conn, or NULL. The answer holds only under the EP's lock. */
static inline struct ibd_conn *ibd_ep_conn(const struct ibd_ep *ep)
{
	BUILD_BUG_ON(offsetof(struct ibd_conn, qp));
	return container_of(ep->queues.qp, struct ibd_conn, qp);
}

/* Has the conn's work look at all that is due. Any context. */
static inline void ibd_conn_kick(struct ibd_conn *conn)
{
	queue_work(conn->qp.owner_wq, &conn->work);
}

static inline void ibd_conn_kick_at(struct ibd_conn *conn, ibd_time_t time)
{
	if (time)
		timer_reduce(&conn->timer, time);
}

/* This is never zero if the adapter can read at all, since a keepalive may be a read. */
static inline u8 ibd_read_depth(int wanted, int limit)
{
	return min(max(wanted, 1), limit);
}

#endif /* IBD_EP_CONN_H */
