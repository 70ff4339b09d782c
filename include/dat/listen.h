/* SPDX-License-Identifier: GPL-2.0-only */
/* Public and reserved service points (PSP, RSP) and connection requests (CR). */
#ifndef _DAT_LISTEN_H
#define _DAT_LISTEN_H

#include <dat/types.h>

/* Who supplies the EP for each request. */
enum dat_psp_flags {
	DAT_PSP_CONSUMER_FLAG	= 0,
	DAT_PSP_PROVIDER_FLAG	= 1,
};

struct dat_psp_param {
	struct dat_ia *ia_handle;
	u64 conn_qual;
	struct dat_evd *evd_handle;
	enum dat_psp_flags psp_flags;
};

#define DAT_PSP_FIELD_IA_HANDLE			BIT(0)
#define DAT_PSP_FIELD_CONN_QUAL			BIT(1)
#define DAT_PSP_FIELD_EVD_HANDLE		BIT(2)
#define DAT_PSP_FIELD_PSP_FLAGS			BIT(3)
#define DAT_PSP_FIELD_ALL			0x0f

struct dat_rsp_param {
	struct dat_ia *ia_handle;
	u64 conn_qual;
	struct dat_evd *evd_handle;
	struct dat_ep *ep_handle;
};

#define DAT_RSP_FIELD_IA_HANDLE			BIT(0)
#define DAT_RSP_FIELD_CONN_QUAL			BIT(1)
#define DAT_RSP_FIELD_EVD_HANDLE		BIT(2)
#define DAT_RSP_FIELD_EP_HANDLE			BIT(3)
#define DAT_RSP_FIELD_ALL			0x0f

/* The address and the private data live as long as the CR. */
struct dat_cr_param {
	struct sockaddr *remote_ia_address_ptr;
	u64 remote_port_qual;
	int private_data_size;	/* InfiniBand and RoCE pad it with zeros */
	void *private_data;
	struct dat_ep *local_ep_handle;
};

#define DAT_CR_FIELD_REMOTE_IA_ADDRESS_PTR	BIT(0)
#define DAT_CR_FIELD_REMOTE_PORT_QUAL		BIT(1)
#define DAT_CR_FIELD_PRIVATE_DATA_SIZE		BIT(2)
#define DAT_CR_FIELD_PRIVATE_DATA		BIT(3)
#define DAT_CR_FIELD_LOCAL_EP_HANDLE		BIT(4)
#define DAT_CR_FIELD_ALL			0x1f

/**
 * dat_psp_create() - listen on every address that the IA has, now or later
 * @ia: the IA
 * @conn_qual: a port number, not zero; above 65535, q becomes q % 32001 + 33534
 * @evd: a CR EVD, whose queue length is the backlog
 * @flags: with DAT_PSP_PROVIDER_FLAG each request comes with a new EP, to be
 *	given its PZ and EVDs by dat_ep_modify()
 * @psp: returns the PSP
 *
 * A request that does not fit is refused, and the first of a run queues
 * DAT_ASYNC_ERROR_EVD_OVERFLOW on the async EVD.
 *
 * Context: Process context. May sleep.
 * Return: DAT_CONN_QUAL_IN_USE; DAT_INVALID_ADDRESS if the IA has no address
 * left; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_psp_create(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd,
		   enum dat_psp_flags flags, struct dat_psp **psp);

/**
 * dat_psp_create_any() - listen on a free, unprivileged qualifier
 * @ia: the IA
 * @conn_qual: returns the qualifier
 * @evd: as for dat_psp_create()
 * @flags: as for dat_psp_create()
 * @psp: returns the PSP
 *
 * Context: Process context. May sleep.
 * Return: as dat_psp_create(), but DAT_CONN_QUAL_UNAVAILABLE if it finds none free.
 */
u32 dat_psp_create_any(struct dat_ia *ia, u64 *conn_qual, struct dat_evd *evd,
		       enum dat_psp_flags flags, struct dat_psp **psp);

/**
 * dat_psp_query() - report a PSP's parameters
 * @psp: the PSP
 * @mask: DAT_PSP_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_psp_query(struct dat_psp *psp, u32 mask, struct dat_psp_param *param);

/**
 * dat_psp_free() - stop listening
 * @psp: the PSP
 *
 * Requests that have reached the EVD, and connections, are left as they are.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_psp_free(struct dat_psp *psp);

/**
 * dat_rsp_create() - listen for one request, for one EP
 * @ia: the IA
 * @conn_qual: as for dat_psp_create()
 * @ep: an unconnected EP, or NULL to have one made with the request
 * @evd: a CR EVD
 * @rsp: returns the RSP, which lives until dat_rsp_free()
 *
 * Context: Process context. May sleep.
 * Return: as dat_psp_create(), or DAT_INVALID_STATE for @ep.
 */
u32 dat_rsp_create(struct dat_ia *ia, u64 conn_qual, struct dat_ep *ep,
		   struct dat_evd *evd, struct dat_rsp **rsp);

/**
 * dat_rsp_query() - report an RSP's parameters
 * @rsp: the RSP
 * @mask: DAT_RSP_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_rsp_query(struct dat_rsp *rsp, u32 mask, struct dat_rsp_param *param);

/**
 * dat_rsp_free() - free an RSP, and release its EP if no request came
 * @rsp: the RSP
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_rsp_free(struct dat_rsp *rsp);

/**
 * dat_cr_query() - report who asks to connect, and their private data
 * @cr: the request
 * @mask: DAT_CR_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_cr_query(struct dat_cr *cr, u32 mask, struct dat_cr_param *param);

/**
 * dat_cr_accept() - accept a request, and destroy it
 * @cr: the request
 * @ep: an unconnected EP; must be NULL if the request names its own
 * @private_size: up to max_private_data_size
 * @private_data: for the peer's ESTABLISHED event; copied
 *
 * ESTABLISHED or ACCEPT_COMPLETION_ERROR follows on the EP's connect EVD. If
 * the call fails, @cr can still be accepted or rejected.
 *
 * Context: Process context. May sleep.
 * Return: for the EP, as dat_ep_connect(); DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_cr_accept(struct dat_cr *cr, struct dat_ep *ep, int private_size,
		  const void *private_data);

/**
 * dat_cr_reject() - reject a request, and destroy it
 * @cr: the request
 *
 * The peer sees PEER_REJECTED. An RSP's EP is unconnected again, and one that
 * the provider made is freed.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_cr_reject(struct dat_cr *cr);

/**
 * dat_cr_handoff() - move a request to another service point of the same IA
 * @cr: the request, which is destroyed
 * @conn_qual: the qualifier of the service point, which gets a fresh one
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_PARAMETER if none listens there; DAT_QUEUE_FULL if its
 * backlog is full.
 */
u32 dat_cr_handoff(struct dat_cr *cr, u64 conn_qual);

#endif /* _DAT_LISTEN_H */
