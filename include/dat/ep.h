/* SPDX-License-Identifier: GPL-2.0-only */
/* The endpoint (EP): one end of a connection, and the work posted on it. */
#ifndef _DAT_EP_H
#define _DAT_EP_H

#include <dat/memory.h>
#include <dat/types.h>

/* No EP enters an UNCONFIGURED state: connect and accept name what it lacks. */
enum dat_ep_state {
	DAT_EP_STATE_UNCONNECTED			= 0,
	DAT_EP_STATE_UNCONFIGURED_UNCONNECTED		= 1,
	DAT_EP_STATE_RESERVED				= 2,
	DAT_EP_STATE_UNCONFIGURED_RESERVED		= 3,
	DAT_EP_STATE_PASSIVE_CONNECTION_PENDING		= 4,
	DAT_EP_STATE_UNCONFIGURED_PASSIVE		= 5,
	DAT_EP_STATE_ACTIVE_CONNECTION_PENDING		= 6,
	DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING	= 7,
	DAT_EP_STATE_UNCONFIGURED_TENTATIVE		= 8,
	DAT_EP_STATE_CONNECTED				= 9,
	DAT_EP_STATE_DISCONNECT_PENDING			= 10,
	DAT_EP_STATE_DISCONNECTED			= 11,
	DAT_EP_STATE_COMPLETION_PENDING			= 12,
	DAT_EP_STATE_ERROR = DAT_EP_STATE_DISCONNECTED,
};

enum dat_service_type {
	DAT_SERVICE_TYPE_RC	= 0,
	DAT_IB_SERVICE_TYPE_UD	= 1,	/* beyond DAT 1.2: see <dat/ext_ud.h> */
};

enum dat_connect_flags {
	DAT_CONNECT_DEFAULT_FLAG	= 0,
	DAT_CONNECT_MULTIPATH_FLAG	= 1,
};

/*
 * Each limit is enforced as given, up to what dat_ia_query() reports. A size of
 * zero means the IA's limit, and an RDMA iov count of zero max_request_iov. The
 * sizes limit only the EP's own requests, not what arrives.
 */
struct dat_ep_attr {
	enum dat_service_type service_type;
	union {
		u64 max_message_size;
		u64 max_mtu_size;
	};
	u64 max_rdma_size;
	enum dat_qos qos;	/* no effect: see dat_ep_connect() */
	/* DEFAULT, UNSIGNALLED or SOLICITED_WAIT */
	enum dat_completion_flags recv_completion_flags;
	/* Posts may use UNSIGNALLED only if it is set here. */
	enum dat_completion_flags request_completion_flags;
	int max_recv_dtos;
	int max_request_dtos;
	int max_recv_iov;
	int max_request_iov;
	int max_rdma_read_in;
	int max_rdma_read_out;
	int srq_soft_hw;	/* the first soft watermark; 0 for none */
	int max_rdma_read_iov;
	int max_rdma_write_iov;
	/* None is defined, and any that are given are ignored. */
	int ep_transport_specific_count;
	struct dat_named_attr *ep_transport_specific;
	int ep_provider_specific_count;
	struct dat_named_attr *ep_provider_specific;
};

/* The addresses live in the EP. The remote one is NULL until there is one. */
struct dat_ep_param {
	struct dat_ia *ia_handle;
	enum dat_ep_state ep_state;
	struct sockaddr *local_ia_address_ptr;
	u64 local_port_qual;
	struct sockaddr *remote_ia_address_ptr;
	u64 remote_port_qual;
	struct dat_pz *pz_handle;
	struct dat_evd *recv_evd_handle;
	struct dat_evd *request_evd_handle;
	struct dat_evd *connect_evd_handle;
	struct dat_srq *srq_handle;
	struct dat_ep_attr ep_attr;
};

#define DAT_EP_FIELD_IA_HANDLE					BIT_ULL(0)
#define DAT_EP_FIELD_EP_STATE					BIT_ULL(1)
#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR			BIT_ULL(2)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL				BIT_ULL(3)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR			BIT_ULL(4)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL				BIT_ULL(5)
#define DAT_EP_FIELD_PZ_HANDLE					BIT_ULL(6)
#define DAT_EP_FIELD_RECV_EVD_HANDLE				BIT_ULL(7)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE				BIT_ULL(8)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE				BIT_ULL(9)
#define DAT_EP_FIELD_SRQ_HANDLE					BIT_ULL(10)
#define DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE			BIT_ULL(12)
#define DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE			BIT_ULL(13)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE			BIT_ULL(14)
#define DAT_EP_FIELD_EP_ATTR_QOS				BIT_ULL(15)
#define DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS		BIT_ULL(16)
#define DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS		BIT_ULL(17)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS			BIT_ULL(18)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS			BIT_ULL(19)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV			BIT_ULL(20)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV			BIT_ULL(21)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN			BIT_ULL(22)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT			BIT_ULL(23)
#define DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW			BIT_ULL(24)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV			BIT_ULL(25)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV			BIT_ULL(26)
#define DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR			BIT_ULL(27)
#define DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR		BIT_ULL(28)
#define DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR			BIT_ULL(29)
#define DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR		BIT_ULL(30)
#define DAT_EP_FIELD_EP_ATTR_ALL				0x7ffff000ULL
#define DAT_EP_FIELD_ALL					0x7ffff7ffULL

/**
 * dat_ep_create() - create an endpoint
 * @ia: the IA
 * @pz: its PZ; may be NULL until it posts or connects
 * @recv_evd: a DTO EVD for receives, or NULL to drop their events
 * @request_evd: a DTO EVD for sends, RDMA and binds, or NULL to drop theirs
 * @connect_evd: a CONNECTION EVD; may be NULL until it connects
 * @attr: its limits, or NULL for 16 posts and 4 RDMA reads each way, of 4
 *	segments, as far as the IA allows
 * @ep: returns the EP
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_PARAMETER for a limit over the IA's, or if solicited-wait
 * receives would share an EVD with other events; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_ep_create(struct dat_ia *ia, struct dat_pz *pz,
		  struct dat_evd *recv_evd, struct dat_evd *request_evd,
		  struct dat_evd *connect_evd, const struct dat_ep_attr *attr,
		  struct dat_ep **ep);

/**
 * dat_ep_query() - report an EP's parameters
 * @ep: the EP
 * @mask: DAT_EP_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_query(struct dat_ep *ep, u64 mask, struct dat_ep_param *param);

/**
 * dat_ep_modify() - change the PZ, EVDs or limits of an EP before it connects
 * @ep: the EP
 * @mask: DAT_EP_FIELD_* of the fields to change
 * @param: their new values
 *
 * Posted receives are kept. After a change of PZ they fail with
 * DAT_DTO_ERR_LOCAL_PROTECTION.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_PARAMETER for a field that never changes, or limits too
 * small for the posted receives. DAT_INVALID_STATE if it is too late, which it is
 * for the PZ once an RSP holds the EP, and for recv_completion_flags once a
 * receive has been posted.
 */
u32 dat_ep_modify(struct dat_ep *ep, u64 mask,
		  const struct dat_ep_param *param);

/**
 * dat_ep_connect() - start to connect
 * @ep: an unconnected EP, with a PZ and a connect EVD
 * @remote: the peer's IPv4 or IPv6 address; its port is ignored
 * @conn_qual: the peer's qualifier, as for dat_psp_create()
 * @timeout: in microseconds, not zero; or DAT_TIMEOUT_INFINITE
 * @private_size: up to max_private_data_size
 * @private_data: for the peer's dat_cr_query(); copied
 * @qos: sets the type of service of the connection's packets
 * @flags: DAT_CONNECT_DEFAULT_FLAG
 *
 * One event follows: ESTABLISHED, PEER_REJECTED, NON_PEER_REJECTED, UNREACHABLE
 * or TIMED_OUT. After ESTABLISHED, one more: DISCONNECTED or BROKEN. When the
 * last is queued, all posts have completed and the EP is DISCONNECTED.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE unless it is unconnected and has a PZ;
 * DAT_INVALID_HANDLE_EVD_CONN if it has no connect EVD; DAT_INVALID_ADDRESS;
 * DAT_MODEL_NOT_SUPPORTED for multipath or an unknown @qos;
 * DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_ep_connect(struct dat_ep *ep, const struct sockaddr *remote,
		   u64 conn_qual, u32 timeout, int private_size,
		   const void *private_data, enum dat_qos qos,
		   enum dat_connect_flags flags);

/**
 * dat_ep_dup_connect() - start to connect to the peer of another EP
 * @ep: as for dat_ep_connect()
 * @dup_ep: a connected EP, whose remote address and qualifier are used
 * @timeout: as for dat_ep_connect()
 * @private_size: as for dat_ep_connect()
 * @private_data: as for dat_ep_connect()
 * @qos: as for dat_ep_connect()
 *
 * Context: Process context. May sleep.
 * Return: as dat_ep_connect(). DAT_INVALID_STATE also if @dup_ep is not connected.
 */
u32 dat_ep_dup_connect(struct dat_ep *ep, struct dat_ep *dup_ep, u32 timeout,
		       int private_size, const void *private_data,
		       enum dat_qos qos);

/**
 * dat_ep_disconnect() - end a connection, or an attempt at one
 * @ep: the EP
 * @flags: graceful or abrupt
 *
 * A graceful disconnect returns at once and lets posted requests finish, for up
 * to ten seconds. An abrupt one returns with the EP DISCONNECTED. Either way
 * every post completes before the connection's last event.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE if the EP has not begun to connect or accept.
 */
u32 dat_ep_disconnect(struct dat_ep *ep, enum dat_close_flags flags);

/**
 * dat_ep_reset() - make a disconnected EP unconnected again
 * @ep: the EP
 *
 * Its undelivered events are discarded. An unconnected EP is left as it is.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE in any other state.
 */
u32 dat_ep_reset(struct dat_ep *ep);

/**
 * dat_ep_post_send() - send a message
 * @ep: the EP
 * @num_segments: length of @local_iov; may be zero
 * @local_iov: the data, in LMRs with local read access; the array is copied
 * @cookie: comes back in the completion
 * @flags: DAT_COMPLETION_*
 *
 * Every accepted post completes exactly once and in order, unless it succeeds
 * and is suppressed. It holds a place in the queue until its event is handed
 * out; a suppressed one, until a later request has completed at the latest. On
 * a disconnected EP it is flushed at once.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: DAT_INSUFFICIENT_RESOURCES if the queue is full; DAT_INVALID_STATE
 * unless the EP is connected or disconnected; DAT_PRIVILEGES_VIOLATION for a
 * dead LMR or a missing privilege; DAT_PROTECTION_VIOLATION for an LMR of
 * another PZ; DAT_INVALID_PARAMETER for a range outside its LMR, or too many;
 * DAT_LENGTH_ERROR over the EP's size limit.
 */
u32 dat_ep_post_send(struct dat_ep *ep, int num_segments,
		     const struct dat_lmr_triplet *local_iov,
		     union dat_context cookie, enum dat_completion_flags flags);

/**
 * dat_ep_post_recv() - give a buffer for the next message
 * @ep: the EP, in any state
 * @num_segments: length of @local_iov; may be zero
 * @local_iov: the buffer, in LMRs with local write access; the array is copied
 * @cookie: comes back in the completion
 * @flags: DAT_COMPLETION_UNSIGNALLED_FLAG if the EP's recv_completion_flags has
 *	it, and DAT_COMPLETION_MORE_FLAG of <dat/ext.h>; or neither
 *
 * Post it before the peer sends. InfiniBand and RoCE wait for a late buffer,
 * but iWARP ends the connection. The buffer may be of any size. A message that
 * does not fit completes it with DAT_DTO_ERR_LOCAL_LENGTH and ends the connection.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send(), but never DAT_LENGTH_ERROR, and
 * DAT_INVALID_STATE only if the EP has an SRQ or no PZ.
 */
u32 dat_ep_post_recv(struct dat_ep *ep, int num_segments,
		     const struct dat_lmr_triplet *local_iov,
		     union dat_context cookie, enum dat_completion_flags flags);

/**
 * dat_ep_post_rdma_read() - fetch all of a range of the peer's memory
 * @ep: the EP
 * @num_segments: length of @local_iov
 * @local_iov: where to put it, in LMRs with local write access
 * @cookie: comes back in the completion
 * @remote: the range
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send(). DAT_LENGTH_ERROR if @local_iov is shorter than
 * @remote; DAT_MODEL_NOT_SUPPORTED if the connection allows no reads.
 */
u32 dat_ep_post_rdma_read(struct dat_ep *ep, int num_segments,
			  const struct dat_lmr_triplet *local_iov,
			  union dat_context cookie,
			  const struct dat_rmr_triplet *remote,
			  enum dat_completion_flags flags);

/**
 * dat_ep_post_rdma_write() - store data in the peer's memory
 * @ep: the EP
 * @num_segments: length of @local_iov
 * @local_iov: the data, in LMRs with local read access
 * @cookie: comes back in the completion
 * @remote: where to put it
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send(). DAT_LENGTH_ERROR if @remote is shorter than
 * the data.
 */
u32 dat_ep_post_rdma_write(struct dat_ep *ep, int num_segments,
			   const struct dat_lmr_triplet *local_iov,
			   union dat_context cookie,
			   const struct dat_rmr_triplet *remote,
			   enum dat_completion_flags flags);

/**
 * dat_ep_get_status() - take a snapshot of an EP
 * @ep: the EP
 * @state: returns its state; may be NULL
 * @recv_idle: returns whether no receive is unfinished; may be NULL
 * @request_idle: returns whether no request is unfinished; may be NULL
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_get_status(struct dat_ep *ep, enum dat_ep_state *state,
		      bool *recv_idle, bool *request_idle);

/**
 * dat_ep_recv_query() - count the receive buffers that an EP holds
 * @ep: the EP
 * @nbufs_allocated: returns the count; may be NULL
 * @bufs_alloc_span: returns the same, as messages arrive in order; may be NULL
 *
 * An EP holds its own receives from their post until they complete. It holds an
 * SRQ's buffer from its completion until that event is handed out.
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_recv_query(struct dat_ep *ep, int *nbufs_allocated,
		      int *bufs_alloc_span);

/**
 * dat_ep_set_watermark() - watch how many receive buffers an EP holds
 * @ep: the EP
 * @soft_high: holding more queues one DAT_ASYNC_WATERMARK_EVENT
 * @hard_high: holding more breaks the connection
 *
 * Buffers count as in dat_ep_recv_query(). DAT_WATERMARK_INFINITE turns a mark
 * off.
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_set_watermark(struct dat_ep *ep, int soft_high, int hard_high);

/**
 * dat_ep_free() - free an endpoint, ending its connection abruptly
 * @ep: the EP
 *
 * Afterwards the adapter no longer touches its buffers, and its undelivered
 * events are gone. It never waits for an upcall, so each of its EVDs may still
 * be in one upcall for an event that was handed out before.
 *
 * Context: Process context, the EP's own upcalls included. May sleep.
 * Return: DAT_INVALID_STATE while an RSP or a connection request holds it.
 */
u32 dat_ep_free(struct dat_ep *ep);

#endif /* _DAT_EP_H */
