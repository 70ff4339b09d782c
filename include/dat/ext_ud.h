/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Datagram endpoints, and the connection manager that works over datagrams. Include
 * <dat/ext.h>. iWARP has neither, and gives DAT_MODEL_NOT_SUPPORTED.
 *
 * dat_ep_create() with DAT_IB_SERVICE_TYPE_UD makes a datagram EP. It needs a PZ, and is
 * CONNECTED at once, with no event. Its max_message_size is at most the port's MTU, and its
 * max_recv_iov two less than the IA's limit. It has no SRQ, no RDMA, no binds and no
 * keepalive. A disconnect flushes it, and a reset then gives it a new address.
 */
#ifndef _DAT_EXT_UD_H
#define _DAT_EXT_UD_H

#include <dat/ext_control.h>

/* An address handle: one peer of one datagram EP. It is freed with the EP at the latest. */
struct dat_ib_ah;

#define DAT_IB_QP_TYPE_UD	4

/* ucm's 28 bytes, which name a datagram EP or the UD manager of an IA. */
struct dat_ib_address {
	sa_family_t family;	/* AF_INET6 */
	__be16 lid;		/* not used on RoCE */
	__be32 qpn;
	u8 gid[16];		/* on InfiniBand it may be zero */
	u16 reserved;
	u8 sl;
	u8 qp_type;		/* DAT_IB_QP_TYPE_UD */
};

/**
 * dat_ib_is_address() - tell a &struct dat_ib_address from an IP address
 * @address: either
 *
 * A connect over the UD manager takes either kind. Its EP and its request then
 * report the kind that it was given.
 *
 * Context: Any context.
 * Return: true if @address is a &struct dat_ib_address.
 */
static inline bool dat_ib_is_address(const struct sockaddr *address)
{
	const struct dat_ib_address *ib = (const struct dat_ib_address *)address;

	return ib->family == AF_INET6 && ib->qpn && ib->qp_type == DAT_IB_QP_TYPE_UD;
}

/**
 * dat_ia_set_cm() - choose the connection manager of an IA's later EPs and service points
 * @ia: the IA, which starts with DAT_CM_RDMA
 * @cm: the manager
 *
 * Both ends of a connection must use the same. Each manager has its own qualifiers.
 *
 * Context: Process context. May sleep.
 * Return: DAT_MODEL_NOT_SUPPORTED for DAT_CM_UD without DAT_EXT_UD_CM.
 */
u32 dat_ia_set_cm(struct dat_ia *ia, enum dat_cm cm);

/**
 * dat_ep_set_cm() - choose the connection manager of one EP
 * @ep: the EP, in any state; the setting outlasts a reset
 * @cm: the manager of its later connects, and of an RSP that is made for it
 *
 * Any EP can accept a request of either manager.
 *
 * Context: Process context. May sleep.
 * Return: as dat_ia_set_cm().
 */
u32 dat_ep_set_cm(struct dat_ep *ep, enum dat_cm cm);

struct dat_psp_attr {
	u64 conn_qual;			/* zero for any; dat_psp_query() tells which */
	struct dat_evd *evd;
	enum dat_psp_flags flags;
	const struct sockaddr *local;	/* or NULL for all */
	enum dat_cm cm;
	/* DAT_IB_SERVICE_TYPE_UD needs DAT_CM_UD and DAT_PSP_CONSUMER_FLAG. */
	enum dat_service_type service_type;
};

/**
 * dat_psp_create_attr() - listen with a chosen manager, for connections or for datagram EPs
 * @ia: the IA
 * @attr: the arguments of dat_psp_create_at(), and those choices
 * @psp: returns the PSP
 *
 * Context: Process context. May sleep.
 * Return: as dat_psp_create_at() and dat_ia_set_cm().
 */
u32 dat_psp_create_attr(struct dat_ia *ia, const struct dat_psp_attr *attr, struct dat_psp **psp);

/**
 * dat_ib_ia_address() - get the address of an IA's UD manager, to hand to a peer
 * @ia: the IA
 * @address: returns the address, which holds while the IA is open
 *
 * Context: Process context. May sleep.
 * Return: DAT_MODEL_NOT_SUPPORTED without DAT_EXT_UD_CM; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_ib_ia_address(struct dat_ia *ia, struct dat_ib_address *address);

/**
 * dat_ib_ud_ep_address() - get the address of a datagram EP, to hand to a peer
 * @ep: the EP
 * @address: returns the address, which holds until the EP is disconnected
 *
 * Context: Process context. May sleep.
 * Return: DAT_MODEL_NOT_SUPPORTED for any other EP; DAT_INVALID_STATE.
 */
u32 dat_ib_ud_ep_address(struct dat_ep *ep, struct dat_ib_address *address);

/**
 * dat_ib_ud_ah_create() - get an address handle for a peer whose address is known
 * @ep: a datagram EP
 * @address: the peer's EP
 * @ah: returns the handle
 *
 * An EP has one handle for each peer, which counts how often it was returned here
 * or by the next two calls. Nothing is sent.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_ADDRESS; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_ib_ud_ah_create(struct dat_ep *ep, const struct dat_ib_address *address,
			struct dat_ib_ah **ah);

#define DAT_IB_UD_PRIVATE_DATA	68	/* the most that a stock peer sends */

struct dat_ib_ud_reply {
	struct dat_ib_ah *ah;		/* NULL unless the peer has accepted */
	enum dat_end_reason reason;	/* why it has not */
	int private_data_size;		/* of its accept or its reject */
	u8 private_data[DAT_IB_UD_PRIVATE_DATA];
};

/**
 * dat_ib_ud_connect() - ask a service point for the address handle of a datagram EP
 * @ep: a datagram EP, of which the peer gets a handle in return
 * @remote: an IP address, or the &struct dat_ib_address of the peer's IA
 * @conn_qual: of a PSP for DAT_IB_SERVICE_TYPE_UD
 * @timeout: as for dat_ep_connect()
 * @private_size: as for dat_ep_connect()
 * @private_data: as for dat_ep_connect()
 * @reply: returns the answer
 *
 * This makes no connection and no event, and any number may run on one EP.
 *
 * Context: Process context. Sleeps until the timeout or a fatal signal at the latest.
 * Return: DAT_TIMEOUT_EXPIRED; DAT_INTERRUPTED_CALL; DAT_INVALID_ADDRESS_UNREACHABLE
 * for any refusal, whose reason is in @reply.
 */
u32 dat_ib_ud_connect(struct dat_ep *ep, const struct sockaddr *remote, u64 conn_qual, u32 timeout,
		      int private_size, const void *private_data, struct dat_ib_ud_reply *reply);

/**
 * dat_ib_ud_accept() - answer dat_ib_ud_connect() with a datagram EP
 * @cr: the request, which this frees if it succeeds
 * @ep: a datagram EP
 * @private_size: as for dat_cr_accept()
 * @private_data: as for dat_cr_accept()
 * @ah: returns a handle for the requester's EP
 *
 * Context: Process context. May sleep.
 * Return: DAT_MODEL_NOT_SUPPORTED unless @cr and @ep are both for datagrams.
 */
u32 dat_ib_ud_accept(struct dat_cr *cr, struct dat_ep *ep, int private_size,
		     const void *private_data, struct dat_ib_ah **ah);

/**
 * dat_ib_ud_ah_query() - get the address of the peer that a handle stands for
 * @ah: the handle
 * @address: returns the address
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ib_ud_ah_query(struct dat_ib_ah *ah, struct dat_ib_address *address);

/**
 * dat_ib_ud_ah_free() - give an address handle back
 * @ep: its EP
 * @ah: the handle
 *
 * Once it has been freed as often as it was returned, it is stale, unless a receive that
 * is yet to be handed out names it. Sends that have been posted go on.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ib_ud_ah_free(struct dat_ep *ep, struct dat_ib_ah *ah);

/**
 * dat_ib_ud_sender() - find out who sent a datagram
 * @event: the completion of a receive
 *
 * The handle is good for a reply at once, and need not be freed. It lasts until the
 * EP has heard from at least 1,024 other peers, or until the IA has no room for another.
 * To keep it for longer, give its address to dat_ib_ud_ah_create().
 *
 * Context: Any context.
 * Return: the handle. NULL for any other event, or if there was no room for one.
 */
struct dat_ib_ah *dat_ib_ud_sender(const struct dat_event *event);

/**
 * dat_ib_post_send_ud() - send one datagram
 * @ep: a datagram EP
 * @num_segments: as for dat_ep_post_send()
 * @local_iov: as for dat_ep_post_send()
 * @ah: the peer
 * @cookie: as for dat_ep_post_send()
 * @flags: as for dat_ep_post_send()
 *
 * Success only says that the datagram has left. A send that fails does so alone. On
 * RoCE the first to a peer waits for its link address, and those behind it wait too: for
 * a second if there is no such host, and then it fails with DAT_DTO_ERR_TRANSPORT.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send(). DAT_LENGTH_ERROR for more than the path's MTU.
 */
u32 dat_ib_post_send_ud(struct dat_ep *ep, int num_segments,
			const struct dat_lmr_triplet *local_iov, struct dat_ib_ah *ah,
			union dat_context cookie, enum dat_completion_flags flags);

/**
 * dat_ib_post_recv_ud() - post a buffer for one datagram
 * @ep: a datagram EP
 * @num_segments: as for dat_ep_post_recv()
 * @local_iov: as for dat_ep_post_recv()
 * @cookie: as for dat_ep_post_recv()
 * @flags: as for dat_ep_post_recv()
 *
 * This is dat_ep_post_recv(). The buffer and the reported length hold the message and no
 * header. A buffer that is too small fails alone, with DAT_DTO_ERR_LOCAL_LENGTH. A
 * datagram that finds none is lost.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_recv().
 */
static inline u32 dat_ib_post_recv_ud(struct dat_ep *ep, int num_segments,
				      const struct dat_lmr_triplet *local_iov,
				      union dat_context cookie, enum dat_completion_flags flags)
{
	return dat_ep_post_recv(ep, num_segments, local_iov, cookie, flags);
}

#endif /* _DAT_EXT_UD_H */
