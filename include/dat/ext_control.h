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

#endif /* _DAT_EXT_CONTROL_H */
