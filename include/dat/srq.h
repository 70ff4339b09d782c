/* SPDX-License-Identifier: GPL-2.0-only */
/* The shared receive queue (SRQ): one pool of buffers for many EPs. */
#ifndef _DAT_SRQ_H
#define _DAT_SRQ_H

#include <dat/ep.h>
#include <dat/types.h>

#define DAT_SRQ_LW_DEFAULT	0

enum dat_srq_state {
	DAT_SRQ_STATE_OPERATIONAL	= 0,
	DAT_SRQ_STATE_ERROR		= 1,
};

struct dat_srq_attr {
	int max_recv_dtos;
	int max_recv_iov;
	int low_watermark;
};

struct dat_srq_param {
	struct dat_ia *ia_handle;
	enum dat_srq_state srq_state;
	struct dat_pz *pz_handle;
	int max_recv_dtos;
	int max_recv_iov;
	int low_watermark;
	int available_dto_count;	/* posted and not completed */
	int outstanding_dto_count;	/* posted and not handed out */
};

#define DAT_SRQ_FIELD_IA_HANDLE			BIT(0)
#define DAT_SRQ_FIELD_SRQ_STATE			BIT(1)
#define DAT_SRQ_FIELD_PZ_HANDLE			BIT(2)
#define DAT_SRQ_FIELD_MAX_RECV_DTO		BIT(3)
#define DAT_SRQ_FIELD_MAX_RECV_IOV		BIT(4)
#define DAT_SRQ_FIELD_LOW_WATERMARK		BIT(5)
#define DAT_SRQ_FIELD_AVAILABLE_DTO_COUNT	BIT(6)
#define DAT_SRQ_FIELD_OUTSTANDING_DTO_COUNT	BIT(7)
#define DAT_SRQ_FIELD_ALL			0xff

/**
 * dat_srq_create() - create a shared receive queue
 * @ia: the IA
 * @pz: the PZ of its buffers and of its EPs
 * @attr: its limits; a low watermark other than the default fires at once
 * @srq: returns the SRQ
 *
 * Context: Process context. May sleep.
 * Return: DAT_MODEL_NOT_SUPPORTED if the adapter has none;
 * DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_srq_create(struct dat_ia *ia, struct dat_pz *pz,
		   const struct dat_srq_attr *attr, struct dat_srq **srq);

/**
 * dat_ep_create_with_srq() - create an endpoint that receives from an SRQ
 * @ia: the IA
 * @pz: the SRQ's PZ
 * @recv_evd: as for dat_ep_create()
 * @request_evd: as for dat_ep_create()
 * @connect_evd: as for dat_ep_create()
 * @srq: the SRQ
 * @attr: its limits, not NULL; max_recv_dtos and max_recv_iov are ignored
 * @ep: returns the EP
 *
 * Context: Process context. May sleep.
 * Return: as dat_ep_create(). DAT_INVALID_PARAMETER for another PZ.
 */
u32 dat_ep_create_with_srq(struct dat_ia *ia, struct dat_pz *pz,
			   struct dat_evd *recv_evd,
			   struct dat_evd *request_evd,
			   struct dat_evd *connect_evd, struct dat_srq *srq,
			   const struct dat_ep_attr *attr, struct dat_ep **ep);

/**
 * dat_srq_post_recv() - give a buffer for a message on any of the SRQ's EPs
 * @srq: the SRQ
 * @num_segments: as for dat_ep_post_recv()
 * @local_iov: as for dat_ep_post_recv()
 * @cookie: comes back on the receive EVD of the EP that takes the buffer
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_recv(). DAT_INVALID_STATE_SRQ_ERROR if it has failed
 * or its adapter has gone.
 */
u32 dat_srq_post_recv(struct dat_srq *srq, int num_segments,
		      const struct dat_lmr_triplet *local_iov,
		      union dat_context cookie);

/**
 * dat_srq_query() - report an SRQ's parameters
 * @srq: the SRQ
 * @mask: DAT_SRQ_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_srq_query(struct dat_srq *srq, u32 mask, struct dat_srq_param *param);

/**
 * dat_srq_resize() - change how many buffers an SRQ takes
 * @srq: the SRQ
 * @max_recv_dtos: the new number
 *
 * While any of its EPs has a connection, it can grow to four times its first
 * size or to 256, whichever is more. Otherwise only max_recv_per_srq limits it.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE below the outstanding count or the low watermark;
 * DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_srq_resize(struct dat_srq *srq, int max_recv_dtos);

/**
 * dat_srq_set_lw() - ask for one event when an SRQ runs low
 * @srq: the SRQ
 * @low_watermark: fewer available buffers queue a DAT_ASYNC_WATERMARK_EVENT
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_PARAMETER for a mark over max_recv_dtos.
 */
u32 dat_srq_set_lw(struct dat_srq *srq, int low_watermark);

/**
 * dat_srq_free() - free an SRQ
 * @srq: the SRQ
 *
 * Its remaining buffers are the consumer's again, with no event.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE_SRQ_IN_USE while an EP uses it.
 */
u32 dat_srq_free(struct dat_srq *srq);

#endif /* _DAT_SRQ_H */
