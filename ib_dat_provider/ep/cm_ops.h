/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The seam between DAT's rules for endpoints and a connection manager.
 *
 * A manager makes conns, exchanges the messages that set one up, and brings its QP to
 * the state where it can send. It reports in DAT's terms, through ibd_cr_arrive(),
 * ibd_conn_establish() and ibd_conn_end(). The teardown, not the manager, stops the QP.
 *
 * A manager has its own locks, which nest between ia->mutex and the EP's lock, and its
 * handlers never wait for ia->mutex. Only @release may wait for another host.
 */
#ifndef IBD_EP_CM_OPS_H
#define IBD_EP_CM_OPS_H

#include "core/av.h"

struct ibd_conn;
struct ibd_sp;

/* What the handshake of two datagram EPs has found out. */
struct ibd_resolution {
	struct ibd_av av;		/* of the peer's EP */
	u32 mtu;
	/* For the active side, which port->wait tells. conn->params has the answer's data. */
	enum dat_end_reason failure;
	bool done;
};

/**
 * struct ibd_cm_ops - a connection manager
 * @max_private_data: how many bytes a connect, an accept or a reject can carry
 * @create: makes a conn for a connect, or returns NULL. Under ia->mutex.
 * @aim: checks a connect's addresses, and puts them in conn->params. Under ia->mutex.
 * @connect: calls ibd_conn_attach() and starts to connect, by conn->params. A failure is
 *	reported through ibd_conn_end(). Under ia->mutex.
 * @accept: the same for the conn of a request. It may drop the mutex after the attach.
 * @reject: refuses a request on behalf of the consumer. Under ia->mutex.
 * @reject_busy: refuses a request for which there is no room. Under ia->mutex.
 * @listen: makes a service point listen on all that it should, and nothing else. If it has
 *	no qualifier, this chooses one. It may be called again. Under ia->mutex.
 * @unlisten: undoes @listen. No request arrives afterwards. Under ia->mutex.
 * @comm_est: a message has come before the end of the handshake, which may be lost.
 *	Returns when to call it again if the conn is still not established, or zero.
 * @cancel: the conn has a reason to end. This returns once no step of the set-up is
 *	running. From then on, the manager touches neither the EP nor the IA.
 * @disconnect: tells the peer of an established conn that it ends
 * @await_peer: waits for the peer to say the same, for at most @timeout jiffies
 * @holds_qp: after @cancel, whether the QP is to be destroyed only after @release
 * @release: lets go of the conn, and refuses it if it is an unanswered request. The IA may
 *	have been closed by now.
 * @free: frees the conn's memory, after @release
 * @offer: in place of @connect or @accept, gives the peer the number of a datagram QP. Only
 *	DAT_CM_UD has this and the next. Under ia->mutex.
 * @resolution: returns what such a conn knows of the peer, which for a request is all
 */
struct ibd_cm_ops {
	int max_private_data;
	struct ibd_conn *(*create)(struct ibd_ia *ia);
	u32 (*aim)(struct ibd_conn *conn, const struct dat_connect *connect);
	void (*connect)(struct ibd_conn *conn);
	void (*accept)(struct ibd_conn *conn, const void *data, u8 size);
	void (*reject)(struct ibd_conn *conn, const void *data, u8 size);
	void (*reject_busy)(struct ibd_conn *conn);
	u32 (*listen)(struct ibd_sp *sp);
	void (*unlisten)(struct ibd_sp *sp);
	ibd_time_t (*comm_est)(struct ibd_conn *conn);
	void (*cancel)(struct ibd_conn *conn);
	void (*disconnect)(struct ibd_conn *conn);
	void (*await_peer)(struct ibd_conn *conn, unsigned long timeout);
	bool (*holds_qp)(struct ibd_conn *conn);
	void (*release)(struct ibd_conn *conn);
	void (*free)(struct ibd_conn *conn);
	void (*offer)(struct ibd_conn *conn, u32 qpn, const void *data, u8 size);
	const struct ibd_resolution *(*resolution)(struct ibd_conn *conn);
};

#endif /* IBD_EP_CM_OPS_H */
