/* SPDX-License-Identifier: GPL-2.0-only */
/* Extensions to EVDs and to connections. Include <dat/ext.h>. */
#ifndef _DAT_EXT_CONTROL_H
#define _DAT_EXT_CONTROL_H

#include <dat/dat.h>

/*
 * Make upcalls in softirq context, where they must not sleep. This is the fast
 * path, and needs no memory to make progress. Only for an EVD that takes
 * nothing but DTO and RMR bind completions.
 */
#define DAT_EVD_OPT_SOFTIRQ	BIT(0)
/* Make process-context upcalls on dat_evd_attr.cpu. */
#define DAT_EVD_OPT_CPU		BIT(1)
/* Take interrupts, and so softirq upcalls, on dat_evd_attr.comp_vector. */
#define DAT_EVD_OPT_VECTOR	BIT(2)

struct dat_evd_attr {
	int min_qlen;
	enum dat_evd_flags flags;
	enum dat_upcall_policy policy;
	struct dat_upcall_object upcall;
	u32 options;	/* DAT_EVD_OPT_* */
	int cpu;
	int comp_vector;
};

/**
 * dat_evd_kcreate_attr() - create an EVD, and choose where its upcalls run
 * @ia: the IA
 * @attr: the arguments of dat_evd_kcreate(), and the options
 * @evd: returns the EVD
 *
 * Context: Process context. May sleep.
 * Return: as dat_evd_kcreate(). DAT_INVALID_PARAMETER for an offline CPU, an
 * unknown vector, or DAT_EVD_OPT_SOFTIRQ with a CPU or with other streams.
 */
u32 dat_evd_kcreate_attr(struct dat_ia *ia, const struct dat_evd_attr *attr,
			 struct dat_evd **evd);

/**
 * dat_evd_dequeue_many() - take several events at once
 * @evd: the EVD
 * @events: returns them, oldest first
 * @max_events: length of @events, at least 1
 * @num_events: returns how many were taken
 *
 * Context: Process or softirq context, upcalls included.
 * Return: DAT_QUEUE_EMPTY if there is none.
 */
u32 dat_evd_dequeue_many(struct dat_evd *evd, struct dat_event *events,
			 int max_events, int *num_events);

/**
 * dat_evd_wait() - take the oldest event, sleeping until there is one
 * @evd: the EVD, normally with upcalls disabled
 * @timeout: in microseconds; may be zero or DAT_TIMEOUT_INFINITE
 * @event: returns the event
 *
 * Context: Process context. Sleeps until a fatal signal at the latest.
 * Return: DAT_TIMEOUT_EXPIRED; DAT_INTERRUPTED_CALL on a fatal signal;
 * DAT_ABORT if the EVD is freed or its IA closed meanwhile.
 */
u32 dat_evd_wait(struct dat_evd *evd, u32 timeout, struct dat_event *event);

/**
 * dat_evd_wait_interruptible() - the same, but any signal or kthread_stop() ends it
 * @evd: as for dat_evd_wait()
 * @timeout: as for dat_evd_wait()
 * @event: returns the event
 *
 * An event that is queued is returned first, so a thread under load must still
 * look at kthread_should_stop().
 *
 * Context: Process context. May sleep.
 * Return: as dat_evd_wait(). DAT_INTERRUPTED_CALL on a signal or a stop.
 */
u32 dat_evd_wait_interruptible(struct dat_evd *evd, u32 timeout,
			       struct dat_event *event);

/**
 * dat_ep_default_attr() - get the attributes that an EP made with NULL has
 * @ia: the IA, whose limits they respect
 * @attr: returns them, for the caller to change
 *
 * They are 16 posts each way, of 4 segments, and 4 RDMA reads each way. A zeroed
 * structure asks for queues of depth zero instead.
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_default_attr(struct dat_ia *ia, struct dat_ep_attr *attr);

/**
 * dat_ep_connect_from() - start to connect from a chosen address of the IA
 * @ep: as for dat_ep_connect()
 * @remote: as for dat_ep_connect()
 * @conn_qual: as for dat_ep_connect()
 * @timeout: as for dat_ep_connect()
 * @private_size: as for dat_ep_connect()
 * @private_data: as for dat_ep_connect()
 * @qos: as for dat_ep_connect()
 * @flags: as for dat_ep_connect()
 * @local: the address, or NULL to choose by route; its port is ignored
 *
 * Context: Process context. May sleep.
 * Return: as dat_ep_connect(). DAT_ERR_NO_ADDRESS if the IA lacks @local.
 */
u32 dat_ep_connect_from(struct dat_ep *ep, const struct sockaddr *remote,
			u64 conn_qual, u32 timeout, int private_size,
			const void *private_data, enum dat_qos qos,
			enum dat_connect_flags flags,
			const struct sockaddr *local);

/**
 * dat_psp_create_at() - listen on one address of the IA
 * @ia: the IA
 * @conn_qual: as for dat_psp_create()
 * @evd: as for dat_psp_create()
 * @flags: as for dat_psp_create()
 * @psp: returns the PSP
 * @local: the address, or NULL for all; its port is ignored
 *
 * Context: Process context. May sleep.
 * Return: as dat_psp_create(). DAT_ERR_NO_ADDRESS if the IA lacks @local.
 */
u32 dat_psp_create_at(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd,
		      enum dat_psp_flags flags, struct dat_psp **psp,
		      const struct sockaddr *local);

/**
 * dat_cr_reject_with_data() - reject a request, and say why
 * @cr: as for dat_cr_reject()
 * @private_size: up to max_private_data_size
 * @private_data: for the peer's PEER_REJECTED event; copied
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_cr_reject_with_data(struct dat_cr *cr, int private_size,
			    const void *private_data);

/**
 * dat_ep_set_keepalive() - notice a lost peer on an idle connection
 * @ep: the EP, in any state; the setting outlasts a reset
 * @interval: microseconds between probes, or zero for none
 * @timeout: microseconds without an answer or other progress, after which the
 *	connection is BROKEN
 *
 * A probe is an empty RDMA transfer, which the peer's adapter answers by itself.
 * It queues behind earlier requests, such as a send that waits for a buffer. On
 * siw the answer is TCP's acknowledgement, and @timeout is at least 0.4 s.
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_PARAMETER for an interval with no timeout.
 */
u32 dat_ep_set_keepalive(struct dat_ep *ep, u32 interval, u32 timeout);

/* Which members of struct dat_ep_path are set. The others have their defaults. */
#define DAT_PATH_TOS		BIT(0)
#define DAT_PATH_ACK_TIMEOUT	BIT(1)
#define DAT_PATH_RETRY_COUNT	BIT(2)
#define DAT_PATH_RNR_RETRY_COUNT BIT(3)

/* iWARP leaves retries to TCP, and ignores the last three. */
struct dat_ep_path {
	u32 options;		/* DAT_PATH_* */
	u8 tos;			/* IP's type of service, in place of the connect's QoS */
	u8 ack_timeout;		/* 1 to 31, for 4.096 us << ack_timeout */
	u8 retry_count;		/* 0 to 7, after a timeout */
	u8 rnr_retry_count;	/* 0 to 7, when the peer has no receive; 7 is for ever */
};

/**
 * dat_ep_set_path() - set the type of service, the ACK timeout and the retry counts
 * @ep: the EP, in any state; the setting outlasts a reset
 * @path: the values, which replace all earlier ones; copied
 *
 * They hold for what this EP sends, from its next connect or accept on. Only on
 * RoCE can an accept choose the type of service.
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_PARAMETER for a value out of range.
 */
u32 dat_ep_set_path(struct dat_ep *ep, const struct dat_ep_path *path);

enum dat_end_reason {
	DAT_END_NONE		= 0,	/* nothing has ended since the last reset */
	DAT_END_LOCAL		= 1,	/* this side disconnected */
	DAT_END_PEER		= 2,	/* the peer disconnected */
	DAT_END_REJECTED	= 3,	/* by the peer's consumer */
	DAT_END_NO_LISTENER	= 4,
	DAT_END_BACKLOG_FULL	= 5,	/* the listener's EVD is */
	DAT_END_REFUSED		= 6,	/* the peer gave the handshake up, and no reason */
	DAT_END_UNREACHABLE	= 7,
	DAT_END_TIMEOUT		= 8,	/* a connect got no answer */
	DAT_END_KEEPALIVE	= 9,	/* the keepalive got none */
	DAT_END_RETRIES		= 10,	/* a request got none */
	DAT_END_NO_RECEIVE	= 11,	/* the peer posted none in time */
	DAT_END_BAD_KEY		= 12,	/* RDMA in either direction was refused */
	DAT_END_READ_UNANSWERED	= 13,	/* the peer closed instead: iWARP's sign of a bad key */
	DAT_END_PEER_FAULT	= 14,
	DAT_END_LOCAL_FAULT	= 15,
	DAT_END_QP_FAILED	= 16,	/* the adapter does not say whose fault that was */
	DAT_END_ADAPTER_GONE	= 17,	/* or the IA's namespace */
	DAT_END_MTU_MISMATCH	= 18,	/* probably: the first large packet got no answer */
};

#define DAT_END_TEXT_LENGTH	96	/* with the NUL */

struct dat_ep_end {
	enum dat_end_reason reason;
	int error;			/* a negative errno; zero with DAT_END_NONE */
	char text[DAT_END_TEXT_LENGTH];	/* for a person; any release may reword it */
};

/**
 * dat_ep_query_end() - ask why an EP's connect failed or its connection ended
 * @ep: the EP
 * @end: returns the reason, as far as the transport knows it
 *
 * The answer is there before the connection's last event, and until a reset.
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_query_end(struct dat_ep *ep, struct dat_ep_end *end);

/**
 * dat_ep_get_addresses() - copy out an EP's addresses, with their port numbers
 * @ep: the EP
 * @local: returns this end's; may be NULL
 * @remote: returns the peer's, or AF_UNSPEC if it has had none; may be NULL
 *
 * Unlike the pointers of dat_ep_query(), the copies outlast a reset and the free.
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ep_get_addresses(struct dat_ep *ep, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote);

/**
 * dat_cr_get_addresses() - copy out a request's addresses, with their port numbers
 * @cr: the request
 * @local: returns the one that it came to; may be NULL
 * @remote: returns its sender's; may be NULL
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_cr_get_addresses(struct dat_cr *cr, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote);

typedef void (*dat_free_fn)(void *context);

/**
 * dat_ep_free_notify() - free an EP, and hear when its last upcall has returned
 * @ep: as for dat_ep_free()
 * @done: called once if this succeeds, perhaps before it returns, when none of
 *	the EP's EVDs is in an upcall for it or will make one
 * @context: passed to @done, which may free it
 *
 * @done runs in process context and counts as an upcall: it may sleep, and
 * dat_ia_close() waits for it. It is called even if the IA closes first.
 *
 * Context: Process context, the EP's own upcalls included. May sleep.
 * Return: as dat_ep_free().
 */
u32 dat_ep_free_notify(struct dat_ep *ep, dat_free_fn done, void *context);

#endif /* _DAT_EXT_CONTROL_H */
