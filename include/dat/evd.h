/* SPDX-License-Identifier: GPL-2.0-only */
/* Events, and the event dispatcher (EVD) that hands them to the consumer. */
#ifndef _DAT_EVD_H
#define _DAT_EVD_H

#include <dat/types.h>

enum dat_event_number {
	DAT_DTO_COMPLETION_EVENT			= 0x00001,
	DAT_RMR_BIND_COMPLETION_EVENT			= 0x01001,
	DAT_CONNECTION_REQUEST_EVENT			= 0x02001,
	DAT_CONNECTION_EVENT_ESTABLISHED		= 0x04001,
	DAT_CONNECTION_EVENT_PEER_REJECTED		= 0x04002,
	DAT_CONNECTION_EVENT_NON_PEER_REJECTED		= 0x04003,
	DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR	= 0x04004,
	DAT_CONNECTION_EVENT_DISCONNECTED		= 0x04005,
	DAT_CONNECTION_EVENT_BROKEN			= 0x04006,
	DAT_CONNECTION_EVENT_TIMED_OUT			= 0x04007,
	DAT_CONNECTION_EVENT_UNREACHABLE		= 0x04008,
	DAT_ASYNC_ERROR_EVD_OVERFLOW			= 0x08001,
	DAT_ASYNC_ERROR_IA_CATASTROPHIC			= 0x08002,
	DAT_ASYNC_ERROR_EP_BROKEN			= 0x08003,
	DAT_ASYNC_ERROR_TIMED_OUT			= 0x08004,
	DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR		= 0x08005,
	DAT_SOFTWARE_EVENT				= 0x10001,

	/* Beyond DAT 1.2. These carry asynch_error_event_data. */
	DAT_ASYNC_WATERMARK_EVENT			= 0x08201,
	DAT_ASYNC_LINK_DOWN_EVENT			= 0x08202,
	DAT_ASYNC_LINK_UP_EVENT				= 0x08203,
};

enum dat_dto_completion_status {
	DAT_DTO_SUCCESS			= 0,
	DAT_DTO_ERR_FLUSHED		= 1,
	DAT_DTO_ERR_LOCAL_LENGTH	= 2,
	DAT_DTO_ERR_LOCAL_EP		= 3,
	DAT_DTO_ERR_LOCAL_PROTECTION	= 4,
	DAT_DTO_ERR_BAD_RESPONSE	= 5,
	DAT_DTO_ERR_REMOTE_ACCESS	= 6,
	DAT_DTO_ERR_REMOTE_RESPONDER	= 7,
	DAT_DTO_ERR_TRANSPORT		= 8,
	DAT_DTO_ERR_RECEIVER_NOT_READY	= 9,
	DAT_DTO_ERR_PARTIAL_PACKET	= 10,
	DAT_RMR_OPERATION_FAILED	= 11,

	DAT_DTO_LENGTH_ERROR		= DAT_DTO_ERR_LOCAL_LENGTH,
	DAT_DTO_FAILURE			= DAT_DTO_ERR_FLUSHED,
	DAT_RMR_BIND_SUCCESS		= DAT_DTO_SUCCESS,
	DAT_RMR_BIND_FAILURE		= DAT_DTO_ERR_FLUSHED,
};

/* Beyond DAT 1.2: what a DTO completion completes. Valid on failure too. */
enum dat_dto_operation {
	DAT_DTO_SEND			= 0,
	DAT_DTO_RDMA_WRITE		= 1,
	DAT_DTO_RDMA_READ		= 2,
	DAT_DTO_RECEIVE			= 3,
	DAT_DTO_RECEIVE_WITH_INVALIDATE	= 4,
	DAT_DTO_RECEIVE_IMMEDIATE	= 5,
	DAT_DTO_FETCH_AND_ADD		= 6,
	DAT_DTO_CMP_AND_SWAP		= 7,
};

/* The reasons overlap: the type of dat_handle tells which set applies. */
enum dat_async_error_reason {
	DAT_IA_CATASTROPHIC_ERROR		= 0,
	DAT_IA_OTHER_ERROR			= 1,
	DAT_EVD_OVERFLOW_ERROR			= 0,
	DAT_EVD_OTHER_ERROR			= 1,
	DAT_EP_TRANSFER_TO_ERROR		= 0,
	DAT_EP_OTHER_ERROR			= 1,
	DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT	= 2,
	DAT_SRQ_TRANSFER_TO_ERROR		= 0,
	DAT_SRQ_OTHER_ERROR			= 1,
	DAT_SRQ_LOW_WATERMARK_EVENT		= 2,
	DAT_LMR_OTHER_ERROR			= 0,
	DAT_RMR_OTHER_ERROR			= 0,
	DAT_PZ_OTHER_ERROR			= 0,
};

struct dat_dto_completion_event_data {
	struct dat_ep *ep_handle;
	union dat_context user_cookie;
	enum dat_dto_completion_status status;
	u64 transfered_length;	/* DAT's spelling; zero on failure */

	/* Beyond DAT 1.2. */
	enum dat_dto_operation operation;
	union {
		u32 rmr_context;	/* DAT_DTO_RECEIVE_WITH_INVALIDATE */
		u32 immediate_data;	/* DAT_DTO_RECEIVE_IMMEDIATE */
		u32 sender;		/* of a datagram, for dat_ib_ud_sender() */
	};
};

struct dat_rmr_bind_completion_event_data {
	struct dat_rmr *rmr_handle;
	union dat_context user_cookie;
	enum dat_dto_completion_status status;
};

union dat_sp_handle {
	struct dat_rsp *rsp_handle;
	struct dat_psp *psp_handle;
};

struct dat_cr_arrival_event_data {
	union dat_sp_handle sp_handle;
	struct sockaddr *local_ia_address_ptr;	/* lives as long as the CR */
	u64 conn_qual;
	struct dat_cr *cr_handle;
};

struct dat_connection_event_data {
	struct dat_ep *ep_handle;
	int private_data_size;	/* InfiniBand and RoCE pad it with zeros */
	void *private_data;	/* valid until the EP is reset or freed */
};

struct dat_asynch_error_event_data {
	void *dat_handle;
	int reason;
};

struct dat_software_event_data {
	void *pointer;
};

union dat_event_data {
	struct dat_dto_completion_event_data dto_completion_event_data;
	struct dat_rmr_bind_completion_event_data rmr_completion_event_data;
	struct dat_cr_arrival_event_data cr_arrival_event_data;
	struct dat_connection_event_data connect_event_data;
	struct dat_asynch_error_event_data asynch_error_event_data;
	struct dat_software_event_data software_event_data;
};

struct dat_event {
	enum dat_event_number event_number;
	struct dat_evd *evd_handle;
	union dat_event_data event_data;
};

enum dat_evd_flags {
	DAT_EVD_SOFTWARE_FLAG	= 0x001,
	DAT_EVD_CR_FLAG		= 0x010,
	DAT_EVD_DTO_FLAG	= 0x020,
	DAT_EVD_CONNECTION_FLAG	= 0x040,
	DAT_EVD_RMR_BIND_FLAG	= 0x080,
	DAT_EVD_ASYNC_FLAG	= 0x100,
	DAT_EVD_DEFAULT_FLAG	= 0x1f0,
};

enum dat_upcall_policy {
	DAT_UPCALL_TEARDOWN		= -1,
	DAT_UPCALL_DISABLE		= 0,
	DAT_UPCALL_SINGLE_INSTANCE	= 1,
	DAT_UPCALL_MANY			= 100,	/* one at a time all the same */
};

/*
 * An upcall receives each event once, already dequeued, in a temporary. It runs
 * in process context with no lock held, may sleep, and delays only its own EVD.
 * more_events hints that another event is queued. DAT_EVD_OPT_SOFTIRQ of
 * <dat/ext.h> changes the context.
 */
struct dat_upcall_object {
	void *instance_data;
	void (*upcall_func)(void *instance_data, const struct dat_event *event,
			    bool more_events);
};

#define DAT_UPCALL_NULL	((struct dat_upcall_object){ NULL, NULL })
#define DAT_UPCALL_SAME	((const struct dat_upcall_object *)NULL)

struct dat_evd_param {
	struct dat_ia *ia_handle;
	int evd_qlen;
	enum dat_upcall_policy upcall_policy;
	struct dat_upcall_object upcall;
	enum dat_evd_flags evd_flags;
};

#define DAT_EVD_FIELD_IA_HANDLE			BIT(0)
#define DAT_EVD_FIELD_EVD_QLEN			BIT(1)
#define DAT_EVD_FIELD_UPCALL_POLICY		BIT(2)
#define DAT_EVD_FIELD_UPCALL			BIT(3)
#define DAT_EVD_FIELD_EVD_FLAGS			BIT(4)
#define DAT_EVD_FIELD_ALL			0x1f

/**
 * dat_evd_kcreate() - create an EVD
 * @ia: the IA
 * @min_qlen: room for connection requests, software events and async events, at
 *	least 1; completions and connection events always have room of their own
 * @policy: whether to make upcalls
 * @upcall: the upcall, which is copied; NULL for none
 * @flags: the streams that the EVD takes, in any mix
 * @evd: returns the EVD
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES, or a common error.
 */
u32 dat_evd_kcreate(struct dat_ia *ia, int min_qlen,
		    enum dat_upcall_policy policy,
		    const struct dat_upcall_object *upcall,
		    enum dat_evd_flags flags, struct dat_evd **evd);

/**
 * dat_evd_modify_upcall() - change an EVD's upcall or its policy
 * @evd: the EVD
 * @policy: the new policy
 * @upcall: the new upcall, or DAT_UPCALL_SAME
 *
 * Enabling upcalls delivers what is already queued. After DAT_UPCALL_DISABLE
 * one upcall may still run; DAT_UPCALL_TEARDOWN waits for it.
 *
 * Context: Process or softirq context. DAT_UPCALL_TEARDOWN sleeps, and needs
 * process context outside any upcall.
 * Return: DAT_INVALID_STATE for DAT_UPCALL_TEARDOWN from an upcall.
 */
u32 dat_evd_modify_upcall(struct dat_evd *evd, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall);

/**
 * dat_evd_query() - report an EVD's parameters
 * @evd: the EVD
 * @mask: DAT_EVD_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_evd_query(struct dat_evd *evd, u32 mask, struct dat_evd_param *param);

/**
 * dat_evd_resize() - change an EVD's queue length, losing no event
 * @evd: the EVD
 * @min_qlen: the new length
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE if more events than that are queued against it.
 */
u32 dat_evd_resize(struct dat_evd *evd, int min_qlen);

/**
 * dat_evd_post_se() - queue a software event
 * @evd: an EVD with DAT_EVD_SOFTWARE_FLAG
 * @event: a DAT_SOFTWARE_EVENT, of which only the pointer is copied
 *
 * Context: Process or softirq context.
 * Return: DAT_QUEUE_FULL if there is no room; DAT_INVALID_PARAMETER for another
 * kind of EVD or event.
 */
u32 dat_evd_post_se(struct dat_evd *evd, const struct dat_event *event);

/**
 * dat_evd_dequeue() - take the oldest event, polling the adapter if need be
 * @evd: the EVD
 * @event: returns the event
 *
 * Context: Process or softirq context, upcalls included.
 * Return: DAT_QUEUE_EMPTY if there is none.
 */
u32 dat_evd_dequeue(struct dat_evd *evd, struct dat_event *event);

/**
 * dat_evd_free() - free an EVD
 * @evd: the EVD
 *
 * Waits for a running upcall, and none runs afterwards. Queued events are lost,
 * and connection requests among them are refused.
 *
 * Context: Process context, outside any upcall. May sleep.
 * Return: DAT_INVALID_STATE from an upcall, or with
 * DAT_INVALID_STATE_EVD_IN_USE while an EP, a service point or an IA uses it.
 */
u32 dat_evd_free(struct dat_evd *evd);

#endif /* _DAT_EVD_H */
