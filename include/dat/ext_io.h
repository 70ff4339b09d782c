/* SPDX-License-Identifier: GPL-2.0-only */
/* Extensions to memory and to posts. Include <dat/ext.h>. */
#ifndef _DAT_EXT_IO_H
#define _DAT_EXT_IO_H

#include <linux/scatterlist.h>
#include <dat/dat.h>

/*
 * A completion flag: another post to the same queue of the EP follows at once,
 * so ring the adapter's doorbell with that one. If it fails or never comes, the
 * work starts all the same, within 10 ms.
 */
#define DAT_COMPLETION_MORE_FLAG	0x100

/*
 * An optimize flag of dat_lmr_kcreate(): the region's address is its offset
 * within its first page, so that the peer learns no kernel address.
 */
#define DAT_MEM_ZERO_BASED_FLAG		0x100

/* A privilege: the peer may apply atomic operations. */
#define DAT_IB_MEM_PRIV_REMOTE_ATOMIC	0x40

/**
 * dat_ia_dma_map() - map memory for DAT_MEM_TYPE_IA and DAT_MEM_TYPE_BYPASS
 * @ia: the IA
 * @buffer: kmalloc or page memory, not vmalloc
 * @length: its length
 * @dma_address: returns the adapter's address for it
 *
 * The mapping lasts until dat_ia_dma_unmap() or the IA's close.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_PARAMETER or DAT_LENGTH_ERROR unless it maps in one piece.
 */
u32 dat_ia_dma_map(struct dat_ia *ia, void *buffer, u64 length,
		   u64 *dma_address);

/**
 * dat_ia_dma_unmap() - undo dat_ia_dma_map()
 * @ia: the IA
 * @dma_address: what that returned
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE_LMR_IN_USE while an LMR lies in the mapping;
 * DAT_INVALID_PARAMETER if none starts at @dma_address.
 */
u32 dat_ia_dma_unmap(struct dat_ia *ia, u64 dma_address);

/**
 * dat_rmr_create_sized() - create an RMR for bindings of a chosen size
 * @pz: the PZ
 * @max_pages: the most pages that a binding spans, up to max_rmr_pages
 * @rmr: returns the RMR, unbound
 *
 * Context: Process context. May sleep.
 * Return: as dat_rmr_create().
 */
u32 dat_rmr_create_sized(struct dat_pz *pz, int max_pages,
			 struct dat_rmr **rmr);

/**
 * dat_rmr_bind_sg() - open a scatterlist to the peer, under a fresh key
 * @rmr: the RMR
 * @sgl: an unmapped list that breaks only between pages
 * @nents: its length
 * @privileges: the remote access to allow
 * @ep: as for dat_rmr_bind()
 * @cookie: as for dat_rmr_bind()
 * @flags: as for dat_rmr_bind()
 * @remote: returns the key, the zero-based address and the length, for the peer
 *
 * The list and its memory belong to the adapter until the binding ends. It ends
 * with the successful completion of dat_rmr_invalidate() or of another bind,
 * with a receive event that names the key, or on return from dat_rmr_revoke()
 * or dat_rmr_free(). No sync call is needed.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_rmr_bind(). DAT_INVALID_PARAMETER for a list with a gap.
 */
u32 dat_rmr_bind_sg(struct dat_rmr *rmr, struct scatterlist *sgl, int nents,
		    enum dat_mem_priv_flags privileges, struct dat_ep *ep,
		    union dat_context cookie, enum dat_completion_flags flags,
		    struct dat_rmr_triplet *remote);

/**
 * dat_rmr_invalidate() - end an RMR's binding, if it has one
 * @rmr: the RMR
 * @ep: as for dat_rmr_bind()
 * @cookie: as for dat_rmr_bind()
 * @flags: as for dat_rmr_bind()
 *
 * The bind must have completed first, and a peer's answer does not show that.
 * The completion of a later post on the EP does. If this call does not complete
 * with success, call dat_rmr_revoke().
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_rmr_bind().
 */
u32 dat_rmr_invalidate(struct dat_rmr *rmr, struct dat_ep *ep,
		       union dat_context cookie,
		       enum dat_completion_flags flags);

/**
 * dat_rmr_revoke() - end an RMR's binding now, with no need for a connection
 * @rmr: the RMR
 *
 * Like dat_rmr_free(), but the RMR can be bound again. It starts no I/O to find
 * memory, so a block driver can call it to recover.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_rmr_revoke(struct dat_rmr *rmr);

/**
 * dat_ep_post_send_sg() - send a scatterlist, with no registration
 * @ep: the EP
 * @sgl: an unmapped list, which is the provider's until the post completes
 * @nents: its length, up to the EP's max_request_iov
 * @cookie: comes back in the completion
 * @flags: DAT_COMPLETION_*
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send().
 */
u32 dat_ep_post_send_sg(struct dat_ep *ep, struct scatterlist *sgl, int nents,
			union dat_context cookie,
			enum dat_completion_flags flags);

/**
 * dat_ep_post_rdma_read_sg() - fetch the peer's memory into a scatterlist
 * @ep: the EP
 * @sgl: an unmapped list, which is the provider's until the post completes
 * @nents: its length, up to max_sg_per_rdma
 * @cookie: comes back in the one completion
 * @remote: the range to fetch
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_rdma_read().
 */
u32 dat_ep_post_rdma_read_sg(struct dat_ep *ep, struct scatterlist *sgl,
			     int nents, union dat_context cookie,
			     const struct dat_rmr_triplet *remote,
			     enum dat_completion_flags flags);

/**
 * dat_ep_post_rdma_write_sg() - store a scatterlist in the peer's memory
 * @ep: the EP
 * @sgl: an unmapped list, which is the provider's until the post completes
 * @nents: its length, up to max_sg_per_rdma
 * @cookie: comes back in the one completion
 * @remote: where to put it
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_rdma_write().
 */
u32 dat_ep_post_rdma_write_sg(struct dat_ep *ep, struct scatterlist *sgl,
			      int nents, union dat_context cookie,
			      const struct dat_rmr_triplet *remote,
			      enum dat_completion_flags flags);

/**
 * dat_ep_post_send_with_invalidate() - send, and end one of the peer's bindings
 * @ep: as for dat_ep_post_send()
 * @num_segments: as for dat_ep_post_send()
 * @local_iov: as for dat_ep_post_send()
 * @cookie: as for dat_ep_post_send()
 * @flags: as for dat_ep_post_send()
 * @invalidate: false makes this a plain send
 * @rmr_context: the key of a bound RMR of the peer; any other breaks the
 *	connection
 *
 * The peer's event is a DAT_DTO_RECEIVE_WITH_INVALIDATE, with the key.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send().
 */
u32 dat_ep_post_send_with_invalidate(struct dat_ep *ep, int num_segments,
				     const struct dat_lmr_triplet *local_iov,
				     union dat_context cookie,
				     enum dat_completion_flags flags,
				     bool invalidate, u32 rmr_context);

/**
 * dat_ib_post_rdma_write_immed() - write, and complete one of the peer's receives
 * @ep: as for dat_ep_post_rdma_write()
 * @num_segments: as for dat_ep_post_rdma_write()
 * @local_iov: as for dat_ep_post_rdma_write()
 * @cookie: as for dat_ep_post_rdma_write()
 * @remote: as for dat_ep_post_rdma_write()
 * @immediate_data: reaches the peer in host order, with the length written, in
 *	a DAT_DTO_RECEIVE_IMMEDIATE event
 * @flags: as for a send
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_rdma_write().
 */
u32 dat_ib_post_rdma_write_immed(struct dat_ep *ep, int num_segments,
				 const struct dat_lmr_triplet *local_iov,
				 union dat_context cookie,
				 const struct dat_rmr_triplet *remote,
				 u32 immediate_data,
				 enum dat_completion_flags flags);

/**
 * dat_ib_post_fetch_and_add() - add to a u64 of the peer, atomically
 * @ep: the EP
 * @add: the amount
 * @local: 8 writable bytes, which receive the old value
 * @cookie: comes back in the completion
 * @remote: 8 aligned bytes with DAT_IB_MEM_PRIV_REMOTE_ATOMIC
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_rdma_read(). DAT_INVALID_PARAMETER if @remote is not
 * aligned, or on hfi1 @local; DAT_LENGTH_ERROR if either range is under 8 bytes.
 */
u32 dat_ib_post_fetch_and_add(struct dat_ep *ep, u64 add,
			      const struct dat_lmr_triplet *local,
			      union dat_context cookie,
			      const struct dat_rmr_triplet *remote,
			      enum dat_completion_flags flags);

/**
 * dat_ib_post_cmp_and_swap() - replace a u64 of the peer if it is as expected
 * @ep: the EP
 * @compare: the expected value
 * @swap: the new value
 * @local: as for dat_ib_post_fetch_and_add()
 * @cookie: comes back in the completion
 * @remote: as for dat_ib_post_fetch_and_add()
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ib_post_fetch_and_add().
 */
u32 dat_ib_post_cmp_and_swap(struct dat_ep *ep, u64 compare, u64 swap,
			     const struct dat_lmr_triplet *local,
			     union dat_context cookie,
			     const struct dat_rmr_triplet *remote,
			     enum dat_completion_flags flags);

#endif /* _DAT_EXT_IO_H */
